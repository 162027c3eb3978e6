#include "stream.h"

#include "base/datagram.h"
#include "base/numbers.h"
#include "output_life.h"
#include "stream_state.h"

#define MEETING_TIME (2 * PGM_SECOND)
#define POLL_INTERVAL (50 * PGM_MS)
#define SHORT_ASKING (300 * PGM_MS)
#define LONG_ASKING (1500 * PGM_MS) /* a subscriber comes back within a second */
#define BUSY_INTERVAL (10 * PGM_MS)
#define IDLE_INTERVAL (200 * PGM_MS)

enum { MOST_FORMER_SESSIONS = 8 };

static void enter_stage(relay_stream *stream, stream_stage stage)
{
    stream->stage = stage;
    stream->stage_began = now_of(stream);
}

static void take_ending(relay_stream *stream, const struct pgm_event *ending)
{
    stream->ending = *ending;
    FOR_EACH_OUTPUT(output, stream)
    output_take_end(output, ending->sqn);
    enter_stage(stream, ENDING);
}

/* Returns what there is left to wait for, or NULL. */
static relay_stream *supersede(relay_stream *stream)
{
    if (stream->stage < FLOWING) {
        relay_stream *former = g_steal_pointer(&stream->former);
        stream_free(stream);
        return former;
    }
    if (stream->stage == FLOWING)
        take_ending(stream, &(struct pgm_event){ .type = PGM_EVENT_SOURCE_GONE,
                                                 .sqn = stream->upstream.end });
    stream->is_superseded = stream->is_followed = stream->has_verdict = true;
    relay_stream **oldest = &stream->former;
    for (int count = 1; *oldest && count < MOST_FORMER_SESSIONS; count++)
        oldest = &(*oldest)->former;
    if (*oldest)
        site_say(stream->site, true,
                 "%s restarts faster than an output sends it, so the rest of a session is dropped",
                 stream->name);
    g_clear_pointer(oldest, stream_free);
    return stream;
}

relay_stream *stream_new(relay_site *site, const pgm_tsi_t *tsi, relay_stream *former)
{
    relay_stream *stream = g_malloc0(sizeof *stream + site->plan->count * sizeof *stream->outputs);
    *stream =
        (relay_stream){ .site = site, .tsi = *tsi, .is_held = true, .count = site->plan->count };
    stream->in_site.data = stream;
    g_queue_push_tail_link(&site->streams, &stream->in_site);
    stream->former = former ? supersede(former) : NULL;
    pgm_tsi_print_r(tsi, stream->name, sizeof stream->name);
    for (size_t i = 0; i < stream->count; i++)
        stream->outputs[i] = (relay_output){ .to = &site->plan->to[i], .is_whole = true };
    enter_stage(stream, MEETING);
    return stream;
}

void stream_free(relay_stream *stream)
{
    while (stream) {
        relay_stream *former = stream->former;
        FOR_EACH_OUTPUT(output, stream)
        close_output(stream, output);
        g_queue_unlink(&stream->site->streams, &stream->in_site);
        g_free(stream);
        stream = former;
    }
}

bool stream_has_ended(const relay_stream *stream)
{
    return stream->stage == ENDING;
}

/* ---- Holding the input back ---- */

static bool is_waited_for(const relay_stream *stream, const relay_output *output)
{
    return stream->upstream.waits && output->waits && output->stage != OUTPUT_DONE &&
           output->stage != OUTPUT_CLOSED && !output->state.is_link_down;
}

/* The input waits for a full queue, and fills none while no output is ready for more. */
static void review_hold(relay_stream *stream)
{
    bool is_full = false;
    bool is_any_waited_for = false;
    bool is_any_ready = false;
    FOR_EACH_OUTPUT(output, stream)
    {
        const bool counts = is_waited_for(stream, output);
        is_full |= counts && output->queue_bytes >= QUEUE_BYTES;
        is_any_waited_for |= counts;
        is_any_ready |= output->stage == OUTPUT_SENDING && output->queue.length == 0;
    }
    const bool must_hold =
        stream->stage < FLOWING ||
        (stream->stage == FLOWING && (is_full || (is_any_waited_for && !is_any_ready)));
    if (must_hold != stream->is_held && !stream->is_superseded)
        pgm_relay_hold(stream->site->input, &stream->tsi, must_hold);
    stream->is_held = must_hold;
}

/* ---- Meeting ---- */

static const char *find_fault_in_route(const relay_stream *stream)
{
    const pgm_route *route = &stream->upstream.route;
    for (size_t i = 0; i < route->count; i++) {
        if (route->steps[i].relay == stream->site->plan->id)
            return "it has been through this relay before, so the relays form a loop";
    }
    return route->count == PGM_MAX_RELAYS ? "it has been through 16 relays, which is the limit"
                                          : NULL;
}

static void start_flowing(relay_stream *stream)
{
    stream->first_sqn = stream->upstream.next;
    stream->is_whole = stream->upstream.is_from_first || stream->has_claims;
    enter_stage(stream, FLOWING);
}

/* False if the stream is not to be relayed. */
static bool meet(relay_stream *stream)
{
    const relay_plan *plan = stream->site->plan;
    const pgm_upstream *upstream = &stream->upstream;
    char address[PGM_ADDRESS_STRLEN];
    pgm_addr_format(&upstream->address, address, sizeof address);
    const char *fault = find_fault_in_route(stream);
    if (fault) {
        site_say(stream->site, true, "not relaying %s from %s: %s", stream->name, address, fault);
        (void)pgm_ignore_source(stream->site->input, &stream->tsi);
        return false;
    }
    site_say(stream->site, false, "relaying %s from %s", stream->name, address);
    stream->end_when_met = upstream->end;
    FOR_EACH_OUTPUT(output, stream)
    {
        pgm_route *route = &output->route;
        *route = upstream->route;
        route->steps[route->count++] = (struct pgm_route_step){ plan->id, plan->from.place };
        route->token = plan_token(plan, (size_t)(output - stream->outputs), upstream->nonce);
        route->flags = upstream->is_from_first ? 0 : PGM_ROUTE_LATE;
        open_output(stream, output);
    }
    if (upstream->is_from_first)
        start_flowing(stream);
    else
        enter_stage(stream, ASKING);
    return true;
}

/* ---- Going on where a former run left off ---- */

static void poll_output(relay_stream *stream, relay_output *output, bool *needs_longer)
{
    const pgm_claims claims = pgm_relay_ask(output->sock, &output->route);
    const pgm_config *config = &output->to->finished;
    *needs_longer |= config->unicast || (claims.count == 0 && !pgm_config_is_local(config));
    if (claims.count == 0)
        return;
    /* Such a source has no nonce, so only this shows that it has itself begun again. */
    if (!stream->upstream.is_pgmcast && (int32_t)(claims.highest - stream->upstream.end) > 0) {
        output->route.token += claims.highest;
        return;
    }
    stream->has_claims = true;
    pgm_relay_rewind(stream->site->input, &stream->tsi, claims.lowest);
}

static void ask(relay_stream *stream)
{
    const uint64_t now = now_of(stream);
    bool needs_longer = false;
    if (now < stream->polled_at + POLL_INTERVAL)
        return;
    stream->polled_at = now;
    FOR_EACH_OUTPUT(output, stream)
    {
        if (output->stage == OUTPUT_WAITING)
            poll_output(stream, output, &needs_longer);
    }
    if (now >= stream->stage_began + (needs_longer ? LONG_ASKING : SHORT_ASKING) &&
        pgm_relay_describe(stream->site->input, &stream->tsi, &stream->upstream))
        start_flowing(stream);
}

/* ---- Flowing ---- */

static void note_position(relay_stream *stream, const pgm_facts *facts)
{
    if (facts->stream == 0 || facts->position == 0)
        return;
    stream->latest_position = facts->position;
    if (stream->durable_id)
        return;
    stream->durable_id = facts->stream;
    stream->first_position = facts->position;
    FOR_EACH_OUTPUT(output, stream)
    output->yields = must_yield(stream, output);
}

void stream_take(relay_stream *stream, const pgm_parcel *parcels, size_t count)
{
    note_position(stream, &parcels->facts);
    bool has_queue = stream->stage != FLOWING;
    FOR_EACH_OUTPUT(output, stream)
    {
        const uint64_t dropped = output->dropped;
        output_take(output, parcels, count, !is_waited_for(stream, output));
        if (dropped == 0 && output->dropped > 0)
            site_say(stream->site, true, "%s is too slow for %s, and its receivers lose messages",
                     output->to->name, stream->name);
        has_queue |= output->queue.length > 0;
    }
    if (has_queue)
        review_hold(stream);
}

void stream_flush(relay_stream *stream)
{
    FOR_EACH_OUTPUT(output, stream)
    output_flush(output);
}

static void take_loss(relay_stream *stream, const struct pgm_event *loss)
{
    const bool is_placed = loss->position && loss->end_position;
    const pgm_parcel gap = { .facts = { .has = PGM_FACT_GAP,
                                        .position = is_placed ? loss->position : 0,
                                        .stream = loss->stream,
                                        .hop.sqn = loss->sqn + (uint32_t)loss->count,
                                        .gap = { is_placed ? loss->end_position - loss->position
                                                           : loss->messages,
                                                 loss->causes, loss->code == 1 } } };
    stream->is_whole = false;
    stream_take(stream, &gap, 1);
}

static void take_splice(relay_stream *stream)
{
    if (!pgm_relay_describe(stream->site->input, &stream->tsi, &stream->upstream))
        return;
    for (size_t i = 0; i < stream->count; i++)
        output_take_token(&stream->outputs[i],
                          plan_token(stream->site->plan, i, stream->upstream.nonce));
}

void stream_take_event(relay_stream *stream, const struct pgm_event *event)
{
    switch (event->type) {
    case PGM_EVENT_LOSS:
        take_loss(stream, event);
        break;
    case PGM_EVENT_SOURCE_SILENT:
        stream->is_silent = true;
        break;
    case PGM_EVENT_SOURCE_RESUMED:
        stream->is_silent = false;
        if (event->code == 1)
            take_splice(stream);
        break;
    case PGM_EVENT_SOURCE_ENDED:
    case PGM_EVENT_SOURCE_ABORTED:
    case PGM_EVENT_SOURCE_GONE:
        take_ending(stream, event);
        break;
    default:
        break;
    }
}

static void hand_on_replies(const relay_stream *stream, pgm_sock_t *sock)
{
    for (struct pgm_reply reply; pgm_recv_reply(sock, &reply, sizeof reply);)
        (void)pgm_send_reply(stream->site->input, &stream->tsi, reply.data, reply.length);
}

/* Takes a socket's events, and whatever a listener hears. */
static bool read_socket(relay_stream *stream, const relay_output *output, pgm_sock_t *sock)
{
    struct pgm_message messages[PARCELS_AT_ONCE];
    struct pgm_event event;
    size_t count = 0;
    char text[512];
    const int status = pgm_recv_batch(sock, messages, G_N_ELEMENTS(messages), 0, &count);
    const bool has_event =
        status == PGM_IO_STATUS_EVENT && sock == output->sock && pgm_last_event(sock, &event);
    if (has_event && event.type == PGM_EVENT_REPLY)
        hand_on_replies(stream, sock);
    else if (has_event && event.type != PGM_EVENT_RECEIVER_JOINED)
        site_say(stream->site, true, "%s: %s", output->to->name,
                 pgm_event_describe(&event, text, sizeof text));
    return count > 0 || status == PGM_IO_STATUS_EVENT || status == PGM_IO_STATUS_RESET;
}

bool stream_attend(relay_stream *stream, pgm_sock_t *sock)
{
    bool has_helped = false;
    FOR_EACH_OUTPUT(output, stream)
    {
        if (sock != output->sock && sock != output->listener)
            continue;
        has_helped = read_socket(stream, output, sock);
        has_helped |= output_drain(output);
    }
    review_hold(stream);
    return has_helped;
}

/* ---- Ending ---- */

/* The source hears that the stream arrived only once the receivers behind this relay have said so.
 */
static void review_verdict(relay_stream *stream)
{
    bool has_all_arrived = stream->is_whole;
    FOR_EACH_OUTPUT(output, stream)
    {
        if (is_waited_for(stream, output))
            return;
        has_all_arrived &= !output->waits || (output->is_whole && output->stage == OUTPUT_DONE);
    }
    stream->has_verdict = true;
    pgm_relay_confirm(stream->site->input, &stream->tsi, has_all_arrived);
}

/* ---- Time ---- */

/* A source that waits for so many receivers counts this relay once its own audience is there. */
static void review_following(relay_stream *stream)
{
    FOR_EACH_OUTPUT(output, stream)
    {
        if (stream->upstream.is_from_first && is_waited_for(stream, output) &&
            output->state.readers < output->to->finished.audience)
            return;
    }
    stream->is_followed = true;
    (void)pgm_follow_source(stream->site->input, &stream->tsi);
}

static void tell_of_rival(relay_stream *stream)
{
    char address[PGM_ADDRESS_STRLEN];
    stream->has_told_rival = true;
    site_say(stream->site, true,
             "%s also comes from %s, so the relays form a loop; that copy is dropped", stream->name,
             pgm_addr_format(&stream->upstream.rival, address, sizeof address));
}

static uint64_t run_session(relay_stream *stream)
{
    const uint64_t now = now_of(stream);
    if (!stream->is_superseded &&
        !pgm_relay_describe(stream->site->input, &stream->tsi, &stream->upstream) &&
        stream->stage != ENDING)
        return 0;
    if (stream->stage == MEETING) {
        if (!stream->upstream.has_spoken && now < stream->stage_began + MEETING_TIME)
            return now + BUSY_INTERVAL;
        if (!meet(stream))
            return 0;
    }
    if (stream->stage == ASKING)
        ask(stream);
    bool is_steady = stream->stage == FLOWING && stream->is_followed && !stream->former;
    bool is_over = stream->stage == ENDING;
    FOR_EACH_OUTPUT(output, stream)
    {
        run_output(stream, output);
        is_steady &= output->stage != OUTPUT_WAITING && !output->yields;
        is_over &= output->stage == OUTPUT_DONE;
    }
    if (!stream->is_followed)
        review_following(stream);
    if (stream->upstream.rival.family && !stream->has_told_rival)
        tell_of_rival(stream);
    if (stream->stage == ENDING && !stream->has_verdict)
        review_verdict(stream);
    review_hold(stream);
    return is_over ? 0 : now + (is_steady ? IDLE_INTERVAL : BUSY_INTERVAL);
}

uint64_t stream_run(relay_stream *stream)
{
    for (relay_stream *later = stream; later->former; later = later->former) {
        if (run_session(later->former) == 0) {
            g_clear_pointer(&later->former, stream_free);
            break;
        }
    }
    return run_session(stream);
}
