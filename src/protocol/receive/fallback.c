#include "protocol/receive/fallback.h"

#include "protocol/handshake.h"
#include "protocol/receive/nak_timing.h"

#include <pgm/event.h>
#include <stdlib.h>

/* A closing source calls for 300 ms, and must hear from us within that. */
#define SHORTEST_PAUSE (100 * PGM_MS)
#define DOUBT_SPACING (15 * PGM_MS) /* a source answers requests for an SPM 10 ms apart */
#define USUAL_BEAT (50 * PGM_MS)
#define PROBATION PGM_SECOND
#define GOOD_SPELL (60 * PGM_SECOND)
#define MEMORY (PGM_SUBSCRIPTION_LIFE + 5 * PGM_SECOND)

enum {
    TELLING_DOUBTS = 3,
    TELLING_COPIES = 4,
    EAGER_PROBES = 10,
    FEWEST_ON_PROBATION = 3,
    MOST_RELAPSES = 5,
    MOST_STREAMS = 1024
};

void pgm_fallback_init(pgm_fallback *fallback, pgm_context *context,
                       pgm_subscriptions *subscriptions)
{
    *fallback =
        (pgm_fallback){ .context = context, .subscriptions = subscriptions, .deadline = PGM_NEVER };
}

void pgm_fallback_free(pgm_fallback *fallback)
{
    free(fallback->streams);
}

static void ask_at(pgm_fallback *fallback, pgm_stream_way *stream, uint64_t time)
{
    stream->subscription.request_at = time;
    fallback->deadline = pgm_min(fallback->deadline, time);
}

/* Random, so that of many receivers a few probe, and the SPM that they draw spares the rest. */
static void choose_pause(pgm_fallback *fallback, pgm_stream_way *stream)
{
    const double least = (double)pgm_max(SHORTEST_PAUSE, 2 * stream->subscription.beat);
    stream->pause = (uint64_t)(least * (1 + pgm_late_fraction(fallback->context) / 2));
}

static bool is_named(const pgm_stream_way *stream, const pgm_tsi_t *tsi)
{
    return memcmp(&stream->tsi, tsi, sizeof *tsi) == 0;
}

static pgm_stream_way *find(pgm_fallback *fallback, const pgm_tsi_t *tsi, const pgm_addr *from)
{
    for (size_t i = 0, at = fallback->latest; i < fallback->count; i++, at++) {
        at = at < fallback->count ? at : 0;
        pgm_stream_way *stream = &fallback->streams[at];
        if (is_named(stream, tsi) && pgm_addr_same_host(&stream->source, from)) {
            fallback->latest = at;
            return stream;
        }
    }
    return NULL;
}

static bool make_room(pgm_fallback *fallback)
{
    if (fallback->count < fallback->capacity)
        return true;
    const size_t capacity = fallback->capacity ? 2 * fallback->capacity : 1;
    pgm_stream_way *streams =
        capacity <= MOST_STREAMS ? realloc(fallback->streams, capacity * sizeof *streams) : NULL;
    if (!streams)
        return false;
    fallback->streams = streams;
    fallback->capacity = capacity;
    return true;
}

static pgm_stream_way *meet(pgm_fallback *fallback, const pgm_tsi_t *tsi, const pgm_addr *from)
{
    pgm_stream_way *stream = find(fallback, tsi, from);
    if (stream)
        return stream;
    struct pgm_subscription *host = pgm_subscriptions_find(fallback->subscriptions, from);
    if (!host || !make_room(fallback))
        return NULL;
    const uint64_t now = fallback->context->now;
    stream = &fallback->streams[fallback->count++];
    *stream = (pgm_stream_way){ .tsi = *tsi,
                                .source = *from,
                                .host = host,
                                .heard_at = now,
                                .is_subscribed = !fallback->context->config->tries_multicast };
    choose_pause(fallback, stream);
    ask_at(fallback, stream, now);
    return stream;
}

void pgm_fallback_expect(pgm_fallback *fallback, const pgm_tsi_t *tsi, const pgm_addr *from)
{
    meet(fallback, tsi, from);
}

static void post(pgm_fallback *fallback, const pgm_stream_way *stream, uint8_t step,
                 uint64_t cookie)
{
    pgm_post_subscription(fallback->context, &stream->tsi, step, cookie, &stream->source);
}

static void announce(pgm_fallback *fallback, pgm_stream_way *stream, bool has_fallen_back)
{
    struct pgm_socket_stats *stats = fallback->context->stats;
    struct pgm_event event = { .type = has_fallen_back ? PGM_EVENT_UNICAST_FALLBACK
                                                       : PGM_EVENT_MULTICAST_RESTORED,
                               .tsi = stream->tsi };
    stream->has_fallen_back = has_fallen_back;
    stats->unicast_fallbacks += has_fallen_back;
    stats->fallen_back = has_fallen_back ? stats->fallen_back + 1 : stats->fallen_back - 1;
    pgm_addr_format(&stream->source, event.address, sizeof event.address);
    pgm_announce(fallback->context, &event);
}

static void unsubscribe(pgm_fallback *fallback, pgm_stream_way *stream)
{
    const uint64_t now = fallback->context->now;
    post(fallback, stream, PGM_SUBSCRIBE_CANCEL, stream->subscription.cookie);
    stream->is_subscribed = false;
    stream->probation_began = 0;
    stream->subscription.answered_at = now;
    ask_at(fallback, stream, now + stream->pause);
    if (stream->has_fallen_back) {
        stream->restored_at = now;
        announce(fallback, stream, false);
    }
}

/* Multicast that comes and goes, or loses much, is worse than unicast. Each relapse doubles the
 * time for which it must hold. */
static void judge_probation(pgm_fallback *fallback, pgm_stream_way *stream)
{
    const uint64_t now = fallback->context->now;
    if (stream->probation_began == 0) {
        stream->probation_began = now;
        stream->by_multicast = stream->by_unicast = 0;
    }
    if (now < stream->probation_began + (PROBATION << stream->relapses) ||
        stream->by_multicast < FEWEST_ON_PROBATION)
        return;
    if (stream->by_multicast >= stream->by_unicast - stream->by_unicast / 8)
        unsubscribe(fallback, stream);
    stream->probation_began = 0;
}

static void hear_multicast(pgm_fallback *fallback, pgm_stream_way *stream, bool is_for_all)
{
    const uint64_t now = fallback->context->now;
    stream->multicast_at = now;
    stream->doubts = stream->copies = 0;
    stream->host->search_after = pgm_max(stream->host->search_after, now + 2 * stream->pause);
    if (!stream->is_subscribed) {
        stream->subscription.request_at = now + stream->pause;
    } else if (!stream->has_fallen_back) {
        unsubscribe(fallback, stream);
    } else {
        stream->by_multicast += is_for_all;
        judge_probation(fallback, stream);
    }
}

static void hear_unicast(pgm_fallback *fallback, pgm_stream_way *stream, bool is_for_all)
{
    const uint64_t now = fallback->context->now;
    stream->by_unicast += is_for_all;
    if (!stream->is_subscribed) {
        /* Our cancellation may have been lost. */
        if (stream->subscription.cookie &&
            now >= stream->subscription.answered_at + SHORTEST_PAUSE) {
            stream->subscription.answered_at = now;
            post(fallback, stream, PGM_SUBSCRIBE_CANCEL, stream->subscription.cookie);
        }
        return;
    }
    if (stream->has_fallen_back || !fallback->context->config->tries_multicast ||
        ++stream->copies < (stream->multicast_at ? TELLING_COPIES : 1))
        return;
    const bool is_relapse = stream->restored_at && now < stream->restored_at + GOOD_SPELL;
    stream->relapses = is_relapse ? (unsigned)pgm_min(stream->relapses + 1, MOST_RELAPSES) : 0;
    announce(fallback, stream, true);
}

bool pgm_fallback_hear(pgm_fallback *fallback, const pgm_packet *packet, const pgm_incoming *origin)
{
    const bool is_multicast = pgm_is_tried_multicast(fallback->context, origin);
    pgm_stream_way *stream = is_multicast ? meet(fallback, &packet->tsi, &origin->from)
                                          : find(fallback, &packet->tsi, &origin->from);
    if (!stream)
        return false;
    stream->heard_at = fallback->context->now;
    stream->unanswered = 0;
    if (packet->type == PGM_SPM && packet->has & PGM_HAS_TIMING) {
        stream->subscription.beat = packet->timing.beat_ms * PGM_MS;
        choose_pause(fallback, stream);
    }
    const bool is_for_all = packet->type == PGM_ODATA || packet->type == PGM_SPM;
    (is_multicast ? hear_multicast : hear_unicast)(fallback, stream, is_for_all);
    return stream->has_fallen_back;
}

/* The SPM that a probe draws may have overtaken the answer. */
static void doubt(pgm_fallback *fallback, pgm_stream_way *stream)
{
    const uint64_t now = fallback->context->now;
    const uint64_t beat = stream->subscription.beat;
    const uint64_t spacing = DOUBT_SPACING + beat - pgm_min(beat, USUAL_BEAT);
    if ((stream->multicast_at && now < stream->multicast_at + stream->pause) ||
        (stream->doubts > 0 && now < stream->subscription.answered_at + spacing / 2))
        return;
    stream->doubts++;
    stream->subscription.answered_at = now;
    ask_at(fallback, stream, now + spacing);
}

bool pgm_fallback_take(pgm_fallback *fallback, const pgm_packet *packet, const pgm_addr *from)
{
    pgm_stream_way *stream = meet(fallback, &packet->tsi, from);
    if (!stream)
        return false;
    fallback->has_met_multicaster = true;
    stream->heard_at = stream->host->stream_answered_at = fallback->context->now;
    stream->unanswered = 0;
    stream->source = *from;
    if (stream->is_subscribed) {
        pgm_subscription_take(&stream->subscription, fallback->context, packet, from);
        ask_at(fallback, stream, stream->subscription.request_at);
    } else {
        stream->subscription.cookie = packet->subscribe.cookie;
        doubt(fallback, stream);
    }
    return true;
}

static void ask(pgm_fallback *fallback, pgm_stream_way *stream)
{
    const uint64_t now = fallback->context->now;
    stream->is_subscribed |= stream->doubts >= TELLING_DOUBTS;
    const uint64_t no_cookie = stream->doubts > 0 ? PGM_COOKIE_OF_NEWCOMER : PGM_COOKIE_OF_PROBE;
    post(fallback, stream, PGM_SUBSCRIBE_REQUEST,
         stream->is_subscribed ? stream->subscription.cookie : no_cookie);
    const bool is_absent = ++stream->unanswered > EAGER_PROBES;
    stream->subscription.request_at =
        now +
        (is_absent ? PGM_SUBSCRIPTION_RENEWAL : pgm_subscription_retry(&stream->subscription));
}

void pgm_fallback_run(pgm_fallback *fallback)
{
    pgm_context *context = fallback->context;
    if (context->now < fallback->deadline)
        return;
    fallback->deadline = PGM_NEVER;
    context->lacks_multicast = false;
    for (size_t at = fallback->count; at-- > 0;) {
        pgm_stream_way *stream = &fallback->streams[at];
        /* One that does not multicast has taken the address, and is served as a whole. */
        const bool is_displaced = stream->host->answered_at >= stream->heard_at;
        if (is_displaced ||
            (stream->unanswered > EAGER_PROBES &&
             context->now >= stream->heard_at + MEMORY + 8 * stream->subscription.beat)) {
            context->stats->fallen_back -= stream->has_fallen_back;
            *stream = fallback->streams[--fallback->count];
            continue;
        }
        if (context->now >= stream->subscription.request_at && !pgm_outbox_is_full(context))
            ask(fallback, stream);
        context->lacks_multicast |= stream->is_subscribed;
        fallback->deadline =
            pgm_min(fallback->deadline, pgm_max(stream->subscription.request_at, context->now));
    }
}

void pgm_fallback_cancel(pgm_fallback *fallback)
{
    for (size_t at = 0; at < fallback->count; at++) {
        const pgm_stream_way *stream = &fallback->streams[at];
        if (stream->is_subscribed)
            post(fallback, stream, PGM_SUBSCRIBE_CANCEL, stream->subscription.cookie);
    }
}
