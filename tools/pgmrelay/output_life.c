#include "output_life.h"

#include "base/datagram.h"
#include "base/numbers.h"
#include "stream_state.h"

#define SHORT_LISTENING (300 * PGM_MS)
#define LONG_LISTENING (3 * PGM_SECOND)
#define REOPEN_INTERVAL PGM_SECOND
#define ABORT_TIME (2 * PGM_SECOND)     /* for its SPMs to get through */
#define BRIEF_ABORT_TIME (100 * PGM_MS) /* the next session tells of it too */

static pgm_sock_t *open_socket(relay_stream *stream, const relay_end *to, const pgm_config *config)
{
    relay_site *site = stream->site;
    pgm_sock_t *sock = site->host->open(site->host, &to->endpoint, config);
    if (sock)
        g_hash_table_insert(site->owners, sock, stream);
    return sock;
}

static void close_socket(relay_stream *stream, pgm_sock_t **sock)
{
    if (*sock && g_hash_table_remove(stream->site->owners, *sock))
        stream->site->host->close(stream->site->host, *sock);
    *sock = NULL;
}

void close_output(relay_stream *stream, relay_output *output)
{
    close_socket(stream, &output->listener);
    close_socket(stream, &output->sock);
    output_drop_queue(output);
    output->stage = OUTPUT_DONE;
}

static void complain_of(relay_stream *stream, relay_output *output, const char *reason)
{
    if (!output->has_complained)
        site_say(stream->site, true, "cannot relay %s to %s: %s", stream->name, output->to->name,
                 reason);
    output->has_complained = true;
}

static bool may_lead_back(const relay_output *output)
{
    bool has_been_there = false;
    for (size_t i = 0; i < output->route.count; i++)
        has_been_there |= output->to->place && output->route.steps[i].place == output->to->place;
    return has_been_there;
}

static bool is_behind_former(const relay_stream *stream, const relay_output *output)
{
    return stream->former && stream->former->outputs[output - stream->outputs].stage != OUTPUT_DONE;
}

void open_output(relay_stream *stream, relay_output *output)
{
    const relay_plan *plan = stream->site->plan;
    const pgm_config config =
        plan_output(plan, (size_t)(output - stream->outputs), &stream->tsi, &stream->upstream);
    const pgm_config listening = plan_listener(output->to);
    pgm_config finished = config;
    output->waits = pgm_config_finish(&finished, NULL) && finished.flow;
    output->stage = is_behind_former(stream, output) ? OUTPUT_BEHIND : OUTPUT_CLOSED;
    if (output->stage == OUTPUT_BEHIND)
        return;
    output->due_at = now_of(stream) + REOPEN_INTERVAL;
    if (plan_clashes_with_source(plan, output->to, &stream->upstream)) {
        complain_of(stream, output,
                    "its source is on this host with the same port; give the "
                    "output another");
        return;
    }
    if ((may_lead_back(output) &&
         !(output->listener = open_socket(stream, output->to, &listening))) ||
        !(output->sock = open_socket(stream, output->to, &config))) {
        complain_of(stream, output, pgm_last_error());
        close_socket(stream, &output->listener);
        return;
    }
    const uint64_t interval = stream->upstream.spm_interval;
    output->stage = OUTPUT_WAITING;
    output->due_at = now_of(stream) + pgm_clamp(interval ? interval + interval / 4 : PGM_NEVER,
                                                SHORT_LISTENING, LONG_LISTENING);
    output->route.request_port =
        config.unicast_port == config.multicast_port ? 0 : (uint16_t)config.unicast_port;
}

static bool hears_stream(const relay_stream *stream, pgm_sock_t *listener)
{
    pgm_upstream heard;
    return pgm_relay_describe(listener, &stream->tsi, &heard);
}

/* A stream that is sending shows within a moment, and an idle one with its next SPM. */
static void review_listening(relay_stream *stream, relay_output *output)
{
    const uint64_t now = now_of(stream);
    if (stream->upstream.is_ending || stream->upstream.end != stream->end_when_met)
        output->due_at = pgm_min(output->due_at, now + SHORT_LISTENING);
    if (hears_stream(stream, output->listener)) {
        complain_of(stream, output, "it is there already, so the relays form a loop");
        close_output(stream, output);
        output->waits = false;
    } else if (now >= output->due_at) {
        close_socket(stream, &output->listener);
    }
}

static void begin_output(relay_stream *stream, relay_output *output)
{
    const bool is_sparse = output->to->topics || stream->site->plan->from.finished.topics;
    if (pgm_relay_begin(output->sock, &output->route, stream->first_sqn, is_sparse)) {
        output->stage = OUTPUT_SENDING;
        output_drain(output);
    } else {
        complain_of(stream, output, pgm_last_error());
        close_output(stream, output);
        output->is_whole = false;
    }
}

/* A run that ended is through once its receivers have had their repairs. */
static bool is_through(const relay_stream *stream, const relay_output *output)
{
    return output->stage == OUTPUT_DONE || (output_is_idle(output) && !stream->is_held &&
                                            stream->ending.type != PGM_EVENT_SOURCE_ENDED);
}

bool must_yield(const relay_stream *stream, const relay_output *output)
{
    for (const GList *link = stream->in_site.prev; link; link = link->prev) {
        const relay_stream *earlier = link->data;
        if (earlier->durable_id == stream->durable_id &&
            earlier->latest_position < stream->first_position &&
            !is_through(earlier, &earlier->outputs[output - stream->outputs]))
            return true;
    }
    return false;
}

static void end_output(relay_stream *stream, relay_output *output)
{
    const uint32_t audience = output->to->finished.audience;
    bool went_well = true;
    if (stream->ending.type != PGM_EVENT_SOURCE_ENDED) {
        if (!output->has_aborted) {
            pgm_relay_abort(output->sock, stream->ending.code,
                            stream->ending.type == PGM_EVENT_SOURCE_GONE);
            output->due_at = now_of(stream) + ABORT_TIME;
        }
        output->has_aborted = true;
        if (stream->is_superseded)
            output->due_at = pgm_min(output->due_at, now_of(stream) + BRIEF_ABORT_TIME);
        if (now_of(stream) < output->due_at)
            return;
    } else if (!pgm_relay_finish(output->sock, &went_well)) {
        return;
    }
    if (!went_well)
        site_say(stream->site, true, "%s on %s: %s", stream->name, output->to->name,
                 pgm_last_error());
    output->is_whole &= went_well;
    output->is_whole &=
        pgm_relay_update(output->sock, &(pgm_output_news){ 0 }).confirmations >= audience;
    close_output(stream, output);
}

void run_output(relay_stream *stream, relay_output *output)
{
    if (output->stage == OUTPUT_BEHIND && !is_behind_former(stream, output))
        open_output(stream, output);
    if (output->stage == OUTPUT_CLOSED && stream->stage == ENDING) {
        close_output(stream, output);
        output->is_whole = false;
        output->waits = true;
    } else if (output->stage == OUTPUT_CLOSED && now_of(stream) >= output->due_at) {
        open_output(stream, output);
    }
    if (output->listener)
        review_listening(stream, output);
    if (output->stage == OUTPUT_WAITING && !output->listener && stream->stage >= FLOWING)
        begin_output(stream, output);
    if (output->stage != OUTPUT_SENDING)
        return;
    output->yields = output->yields && must_yield(stream, output);
    const bool is_drained = stream->stage == FLOWING && stream->upstream.is_drained;
    if (is_drained && output->queue.length == 0)
        output_take_end(output, stream->upstream.next);
    output_drain(output);
    const pgm_output_news news = { .is_idle = is_drained && output_is_idle(output),
                                   .reached = stream->upstream.next,
                                   .is_silent = stream->is_silent,
                                   .queue_bytes = output->queue_bytes,
                                   .messages_dropped = output->dropped };
    output->state = pgm_relay_update(output->sock, &news);
    if (stream->stage == ENDING && output_is_idle(output))
        end_output(stream, output);
}
