#include "stream.h"

#include "base/datagram.h"
#include "base/numbers.h"

#define MEETING_TIME (2 * PGM_SECOND)
#define POLL_INTERVAL (50 * PGM_MS)
#define SHORT_ASKING (300 * PGM_MS)
#define LONG_ASKING (1500 * PGM_MS) /* a subscriber comes back within a second */
#define SHORT_LISTENING (300 * PGM_MS)
#define LONG_LISTENING (3 * PGM_SECOND)
#define REOPEN_INTERVAL PGM_SECOND
#define ABORT_TIME (2 * PGM_SECOND)     /* for its SPMs to get through */
#define BRIEF_ABORT_TIME (100 * PGM_MS) /* the next session tells of it too */
#define BUSY_INTERVAL (10 * PGM_MS)
#define IDLE_INTERVAL (200 * PGM_MS)

enum { MOST_FORMER_SESSIONS = 8 };

typedef enum stream_stage { MEETING, ASKING, FLOWING, ENDING } stream_stage;

struct relay_stream {
    relay_site *site;
    GList in_site;
    pgm_tsi_t tsi;
    relay_stream *former; /* while it has something left to send */
    bool is_superseded;   /* so what the input knows under that TSI is no longer of this */
    char name[PGM_TSISTRLEN];
    stream_stage stage;
    uint64_t stage_began;
    uint64_t polled_at;
    pgm_upstream upstream;
    uint32_t first_sqn;
    uint32_t end_when_met;
    uint64_t durable_id; /* with the next two, 0 until a message has told it */
    uint64_t first_position;
    uint64_t latest_position;
    bool is_held;
    bool is_followed;
    bool is_silent;
    bool is_whole; /* on the input, or else for the receivers of a former run */
    bool has_claims;
    bool has_verdict;
    bool has_told_rival;
    struct pgm_event ending;
    size_t count;
    relay_output outputs[];
};

#define FOR_EACH_OUTPUT(output, stream)               \
    for (relay_output * (output) = (stream)->outputs; \
         (output) < (stream)->outputs + (stream)->count; (output)++)

void site_say(const relay_site *site, bool is_trouble, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    site->host->say(site->host, is_trouble, line);
}

static uint64_t now_of(const relay_stream *stream)
{
    return stream->site->host->now(stream->site->host);
}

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

static void close_output(relay_stream *stream, relay_output *output)
{
    close_socket(stream, &output->listener);
    close_socket(stream, &output->sock);
    output_drop_queue(output);
    output->stage = OUTPUT_DONE;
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

static void complain_of(relay_stream *stream, relay_output *output, const char *reason)
{
    if (!output->has_complained)
        site_say(stream->site, true, "cannot relay %s to %s: %s", stream->name, output->to->name,
                 reason);
    output->has_complained = true;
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

/* ---- Opening outputs ---- */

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

static void open_output(relay_stream *stream, relay_output *output)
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

/* A run that ended is through once its receivers have had their repairs. */
static bool is_through(const relay_stream *stream, const relay_output *output)
{
    return output->stage == OUTPUT_DONE || (output_is_idle(output) && !stream->is_held &&
                                            stream->ending.type != PGM_EVENT_SOURCE_ENDED);
}

static bool must_yield(const relay_stream *stream, const relay_output *output)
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

static void run_output(relay_stream *stream, relay_output *output)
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
