#include "protocol/send/audience.h"

#include "protocol/handshake.h"

#include <stdlib.h>

#define STILL_SERVED (3 * PGM_SUBSCRIPTION_RENEWAL)
#define ECHO_TIME (5 * PGM_MS)

enum { SLOW_COOKIE_PERIODS = 16 };

bool pgm_audience_init(pgm_audience *audience, pgm_context *context)
{
    const pgm_config *config = context->config;
    *audience = (pgm_audience){ .context = context, .deadline = PGM_NEVER };
    if (config->max_subscribers == 0 && config->to.count == 0)
        return true;
    const size_t capacity = (size_t)config->to.count + config->max_subscribers;
    audience->destinations = calloc(capacity, sizeof *audience->destinations);
    audience->times = calloc(capacity, sizeof *audience->times);
    if (!audience->destinations || !audience->times)
        return false;
    audience->count = config->to.count;
    memcpy(audience->destinations, config->to.items, config->to.count * sizeof(pgm_addr));
    return true;
}

void pgm_audience_free(pgm_audience *audience)
{
    free(audience->destinations);
    free(audience->times);
}

/* On a path so slow that answers are rationed, a cookie may spend minutes in a queue. */
static bool is_cookie_good(const pgm_context *context, const pgm_packet *packet,
                           const pgm_addr *from, uint64_t spacing)
{
    return pgm_cookie_is_good(context, packet->subscribe.cookie, from,
                              spacing >= PGM_SECOND ? SLOW_COOKIE_PERIODS : 2);
}

static void set_count(pgm_audience *audience, size_t count)
{
    audience->count = count;
    audience->context->stats->subscribers = count - audience->context->config->to.count;
    audience->has_changed = true;
}

static void remove_at(pgm_audience *audience, size_t at)
{
    set_count(audience, audience->count - 1);
    audience->destinations[at] = audience->destinations[audience->count];
    audience->times[at] = audience->times[audience->count];
}

static void answer(pgm_context *context, uint8_t step, uint64_t cookie, const pgm_addr *to)
{
    pgm_post_subscription(context, context->config->unicast ? NULL : &context->tsi, step, cookie,
                          to);
}

size_t pgm_audience_find(const pgm_audience *audience, const pgm_addr *address, size_t first)
{
    size_t at = first;
    while (at < audience->count && !(pgm_addr_same_host(&audience->destinations[at], address) &&
                                     (audience->destinations[at].port == address->port ||
                                      audience->destinations[at].port == 0)))
        at++;
    return at;
}

/* A receiver asks ten times a second until it is answered, which is more than a slow link carries.
 * Two that share a slot only draw more answers, so nobody can keep another out. */
static void challenge(pgm_audience *audience, uint64_t cookie, const pgm_addr *to, uint64_t pause)
{
    pgm_context *context = audience->context;
    struct pgm_challenge *last = &audience->recent[cookie % PGM_RECENT_CHALLENGES];
    if (last->cookie == cookie && context->now < last->sent_at + pause)
        return;
    *last = (struct pgm_challenge){ cookie, context->now };
    answer(context, PGM_SUBSCRIBE_CHALLENGE, cookie, to);
}

bool pgm_audience_take(pgm_audience *audience, const pgm_packet *packet, const pgm_addr *from,
                       uint64_t spacing)
{
    pgm_context *context = audience->context;
    const pgm_config *config = context->config;
    const uint64_t cookie = pgm_cookie_for(context, from);
    const bool is_request = packet->subscribe.step == PGM_SUBSCRIBE_REQUEST;
    const size_t at = pgm_audience_find(audience, from, config->to.count);
    const bool is_new = at >= audience->count;
    /* A request that names nobody reaches every source on the port, and its forwarder twice. Those
     * that already serve its sender leave it to the others. */
    const bool is_shared = !config->unicast && pgm_tsi_is_nobody(&packet->tsi);
    const bool is_for_others =
        is_shared && !is_new && context->now < audience->times[at].renewed_at + STILL_SERVED;
    if (!is_cookie_good(context, packet, from, spacing)) {
        if (is_request && !is_for_others)
            challenge(audience, cookie, from, pgm_max(spacing / 4, is_shared ? ECHO_TIME : 0));
        return false;
    }

    if (!is_request) {
        if (!is_new)
            remove_at(audience, at);
        return false;
    }
    if (is_new && context->stats->subscribers >= config->max_subscribers) {
        context->stats->subscriptions_refused++;
        answer(context, PGM_SUBSCRIBE_FULL, cookie, from);
        return false;
    }
    if (is_new) {
        audience->destinations[at] = *from;
        set_count(audience, at + 1);
    }
    audience->times[at].renewed_at = context->now;
    audience->deadline = pgm_min(audience->deadline, context->now + PGM_SUBSCRIPTION_LIFE);
    const uint64_t turn =
        pgm_min(spacing * audience->count,
                spacing >= PGM_SECOND ? 2 * PGM_COOKIE_PERIOD : PGM_COOKIE_PERIOD / 4);
    if (is_new || context->now >= audience->times[at].accepted_at + turn) {
        audience->times[at].accepted_at = context->now;
        answer(context, PGM_SUBSCRIBE_ACCEPTED, cookie, from);
    }
    return is_new;
}

uint16_t pgm_audience_place_of(const pgm_audience *audience, const pgm_addr *host)
{
    for (size_t at = 0; at < audience->count; at++) {
        if (pgm_addr_same_host(&audience->destinations[at], host))
            return (uint16_t)(at + 1);
    }
    return 0;
}

void pgm_audience_run(pgm_audience *audience)
{
    const pgm_context *context = audience->context;
    if (context->now < audience->deadline)
        return;
    audience->deadline = PGM_NEVER;
    for (size_t at = audience->count; at-- > context->config->to.count;) {
        const uint64_t end = audience->times[at].renewed_at + PGM_SUBSCRIPTION_LIFE;
        if (end <= context->now)
            remove_at(audience, at);
        else
            audience->deadline = pgm_min(audience->deadline, end);
    }
}
