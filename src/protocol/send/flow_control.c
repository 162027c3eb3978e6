#include "protocol/send/flow_control.h"

#define TRIAL_TIME PGM_SECOND
#define ROLL_CALL (3 * PGM_SECOND) /* the longest round trip, and time to repeat a report */
#define LONGEST_ROLL_CALL (12 * PGM_SECOND)
#define LAST_CHANCE (600 * PGM_MS) /* readers report at least every 500 ms */
#define LINK_PATIENCE (12 * PGM_SECOND)
#define OWN_PATIENCE (200 * PGM_MS)

/* A small window is chosen to save memory or to stay in the cache, so it grows only this far:
 * what 20 Mbit/s sends during the longest round trip. */
enum { ROLL_CALL_BYTES = 5 << 20 };

/* Time for repairs that fail again and again, or for a packet to cross a very slow link. */
enum { TRIPS_FOR_A_PACKET = 16, QUEUES_FOR_A_PACKET = 4, MOST_DOUBLINGS = 8 };

#define NOT_WAITED_FOR ((uint32_t)(PGM_RECEIVER_EVICTED | PGM_RECEIVER_LEFT_BEHIND))
#define HOPELESS ((uint32_t)(PGM_RECEIVER_LOSSY | PGM_RECEIVER_SMALL_MTU))

/* Over ipc, any more would let the source overtake a reader that it is waiting for. */
static uint64_t roll_call_bytes(const pgm_config *config)
{
    const uint64_t bytes = pgm_min(ROLL_CALL_BYTES, config->max_memory);
    return pgm_config_is_local(config) ? pgm_min(bytes, config->ipc_size / 2) : bytes;
}

void pgm_flow_init(pgm_flow_control *flow, pgm_context *context, const pgm_txw *txw,
                   const uint64_t *tally)
{
    *flow = (pgm_flow_control){
        .context = context,
        .txw = txw,
        .tally = tally,
        .read_end = UINT64_MAX,
        .room_end = UINT64_MAX,
        .opened_at = context->now,
        .roll_call_bytes = roll_call_bytes(context->config),
        .roll_call_ends = context->config->flow ? context->now + ROLL_CALL : 0,
    };
    pgm_chain_init(&flow->readers);
}

static bool is_calling_roll(const pgm_flow_control *flow)
{
    return flow->context->now < flow->roll_call_ends;
}

void pgm_flow_expect_stranger(pgm_flow_control *flow)
{
    if (is_calling_roll(flow))
        flow->roll_call_ends =
            pgm_min(flow->context->now + ROLL_CALL, flow->opened_at + LONGEST_ROLL_CALL);
}

/* The thread that would read for it may be the one that is waiting. */
static bool is_own_socket(const pgm_flow_control *flow, const pgm_member *member)
{
    return member->id == flow->context->receiver_id;
}

static void set_failed(pgm_flow_control *flow, pgm_member *member, bool has_failed)
{
    flow->failures += (uint32_t)has_failed - member->reader.has_failed;
    member->reader.has_failed = has_failed;
}

/* Each time that it is let go, it must stay out for longer, so that it cannot halt the others
 * again and again. */
static void dismiss(pgm_flow_control *flow, pgm_member *member, bool is_too_slow)
{
    pgm_context *context = flow->context;
    pgm_reader *reader = &member->reader;
    pgm_node_remove(&member->in_flow);
    if (is_own_socket(flow, member))
        return;
    set_failed(flow, member, true);
    const uint64_t terms = (UINT64_C(1) << reader->dismissals) - !is_too_slow;
    reader->barred_until = pgm_later(context->now, terms * context->config->evict);
    reader->dismissals += reader->dismissals < MOST_DOUBLINGS;
    if (is_too_slow) {
        pgm_leave_behind(context, &member->who);
        return;
    }
    member->who.stats->flags |= PGM_RECEIVER_EVICTED;
    pgm_announce_own(context, PGM_EVENT_RECEIVER_EVICTED, &member->who.address,
                     member->who.stats->flags & HOPELESS);
}

static bool has_recovered(const pgm_flow_control *flow, const pgm_member *member,
                          const pgm_packet *report)
{
    const pgm_txw *txw = flow->txw;
    const pgm_reader *reader = &member->reader;
    if (flow->context->now < reader->barred_until)
        return false;
    if (!(member->who.stats->flags & PGM_RECEIVER_EVICTED) && !is_own_socket(flow, member))
        return txw->end - reader->read_end <=
               pgm_min(txw->end - txw->trail, report->progress.window) / 4;
    /* A stalled program's socket still stores packets, and passes over those that are lost. */
    return report->has & PGM_HAS_INTAKE ? report->intake.flags & PGM_INTAKE_READING
                                        : reader->read_end > txw->trail;
}

static void admit(pgm_flow_control *flow, pgm_member *member)
{
    uint32_t *flags = &member->who.stats->flags;
    if (!(*flags & PGM_RECEIVER_FLOW) || *flags & NOT_WAITED_FOR)
        pgm_announce_own(flow->context,
                         *flags & PGM_RECEIVER_FLOW ? PGM_EVENT_RECEIVER_READMITTED
                                                    : PGM_EVENT_RECEIVER_JOINED,
                         &member->who.address, 0);
    *flags = (*flags & ~NOT_WAITED_FOR) | PGM_RECEIVER_FLOW;
    flow->has_heard_reader |= !is_own_socket(flow, member);
    set_failed(flow, member, false);
    if (!(*flags & PGM_RECEIVER_EXCUSED))
        pgm_chain_append(&flow->readers, &member->in_flow);
}

void pgm_flow_excuse(pgm_flow_control *flow, pgm_member *member, bool is_excused)
{
    uint32_t *flags = &member->who.stats->flags;
    *flags = is_excused ? *flags | PGM_RECEIVER_EXCUSED : *flags & ~(uint32_t)PGM_RECEIVER_EXCUSED;
    member->reader.held_since = member->reader.last_chance = 0;
    if (is_excused) {
        pgm_node_remove(&member->in_flow);
        set_failed(flow, member, false);
    } else if (*flags & PGM_RECEIVER_FLOW && !(*flags & (NOT_WAITED_FOR | PGM_RECEIVER_LEFT)) &&
               !member->reader.is_through) {
        admit(flow, member);
    }
}

static bool blocks(const pgm_txw *txw, uint64_t read_end, uint64_t room_end)
{
    return txw->end >= room_end || (read_end <= txw->trail && pgm_txw_is_full(txw));
}

/* The repair that it needs may be queued at another's request. */
static bool waits_for_source(const pgm_flow_control *flow, const pgm_member *member)
{
    const pgm_reception *reception = &member->reception;
    if (!reception->has_report)
        return member->count > 0;
    return reception->latest.flags & PGM_INTAKE_LACKING &&
           flow->context->stats->repairs_queued > 0 &&
           reception->reached_at >= member->reader.held_since;
}

/* Returns whether the reader has got further. */
static bool note_progress(const pgm_flow_control *flow, pgm_member *member,
                          const pgm_packet *report, uint64_t read_end)
{
    pgm_reader *reader = &member->reader;
    const uint16_t gains = report->has & PGM_HAS_INTAKE ? report->intake.gains : reader->gains;
    const bool has_moved = read_end > reader->read_end || gains != reader->gains;
    reader->gains = gains;
    reader->read_end = pgm_max(reader->read_end, read_end);
    reader->room_end = reader->read_end + pgm_max(report->progress.window, 1);
    if (member->who.stats->flags & HOPELESS)
        return false;
    if (has_moved || waits_for_source(flow, member))
        reader->held_since = reader->last_chance = 0;
    return has_moved;
}

static void note_ending(pgm_flow_control *flow, pgm_member *member, uint8_t told)
{
    uint32_t *flags = &member->who.stats->flags;
    *flags |= (told & PGM_PROGRESS_DONE ? PGM_RECEIVER_DONE : 0U) |
              (told & PGM_PROGRESS_INCOMPLETE ? PGM_RECEIVER_INCOMPLETE : 0U) |
              (told & PGM_PROGRESS_LEAVING ? PGM_RECEIVER_LEFT : 0U);
    const bool was_through = member->reader.is_through;
    member->reader.is_through |= (told & (PGM_PROGRESS_DONE | PGM_PROGRESS_HOLDS_ALL)) != 0;
    if (!member->reader.is_through && !(*flags & PGM_RECEIVER_LEFT))
        return;
    const bool has_all = member->reader.is_through && !(*flags & PGM_RECEIVER_INCOMPLETE);
    flow->confirmations += has_all && !was_through && !is_own_socket(flow, member);
    if (has_all && *flags & PGM_RECEIVER_EVICTED)
        admit(flow, member);
    pgm_node_remove(&member->in_flow);
    set_failed(flow, member, !has_all && !(*flags & PGM_RECEIVER_EXCUSED));
}

void pgm_flow_report(pgm_flow_control *flow, pgm_member *member, const pgm_packet *packet)
{
    const uint64_t read_end = pgm_sqn_unwrap(packet->progress.next_sqn, flow->txw->end);
    const pgm_reader *reader = &member->reader;
    if (!flow->context->config->flow || member->id == 0 || read_end > flow->txw->end)
        return;
    member->who.stats->reports++;
    const bool has_moved = note_progress(flow, member, packet, read_end);
    if (!(member->who.stats->flags & PGM_RECEIVER_FLOW) ||
        (has_moved && !pgm_node_is_chained(&member->in_flow) && !reader->is_through &&
         !(member->who.stats->flags & PGM_RECEIVER_LEFT) && has_recovered(flow, member, packet)))
        admit(flow, member);
    member->who.stats->unread_packets = flow->txw->end - reader->read_end;
    note_ending(flow, member, packet->progress.flags);
    if (!pgm_node_is_chained(&member->in_flow))
        return;
    if (member->who.stats->flags & PGM_RECEIVER_SMALL_MTU) {
        dismiss(flow, member, false);
        return;
    }
    flow->read_end = pgm_min(flow->read_end, reader->read_end);
    flow->room_end = pgm_min(flow->room_end, reader->room_end);
}

void pgm_flow_lose(pgm_flow_control *flow, pgm_member *member)
{
    if (pgm_node_is_chained(&member->in_flow))
        note_ending(flow, member, PGM_PROGRESS_LEAVING);
}

/* True once the source has spent most of a trial waiting, and fell below the floor for it. */
static bool is_below_floor(pgm_flow_control *flow)
{
    const pgm_context *context = flow->context;
    const uint64_t elapsed = context->now - flow->trial_began;
    if (context->config->min_rate == 0 || elapsed < TRIAL_TIME)
        return false;
    const uint64_t bytes =
        context->stats->data_bytes_sent +
        context->stats->data_packets_sent * (context->ip_overhead + PGM_DATA_HEADER_SIZE);
    const bool is_below =
        (flow->trial_held + context->now - pgm_max(flow->held_since, flow->trial_began)) * 2 >
            elapsed &&
        (double)(bytes - flow->trial_bytes) * 1e6 <
            (double)context->config->min_rate * (double)elapsed;
    flow->trial_began = context->now;
    flow->trial_bytes = bytes;
    flow->trial_held = 0;
    return is_below;
}

static uint64_t most_patience(const pgm_flow_control *flow, const pgm_member *member)
{
    const uint64_t since = member->reception.lossy_since;
    if (is_own_socket(flow, member))
        return OWN_PATIENCE;
    const bool is_beyond_help = since && (member->who.stats->flags & PGM_RECEIVER_INCOMPLETE ||
                                          pgm_has_stayed_lossy(&member->reception, flow->context));
    return is_beyond_help ? pgm_time_to_recover(&member->reception) : PGM_NEVER;
}

/* The reader knows of the queue that other sources fill, even if nothing of ours gets through it.
 */
static uint64_t time_behind_queue(const pgm_flow_control *flow, const pgm_member *member)
{
    const pgm_reception *reception = &member->reception;
    const uint64_t told = member->who.stats->round_trip_us;
    if (!flow->context->config->congestion || reception->lossy_since)
        return 0;
    return pgm_time_to_get_through(pgm_max(told - pgm_min(told, reception->empty_trip),
                                           pgm_reception_queue(reception))) +
           TRIPS_FOR_A_PACKET * flow->packet_time;
}

/* When to look again at a reader that holds the source up; 0 if its time has run out. */
static uint64_t patience_for(const pgm_flow_control *flow, pgm_member *member)
{
    pgm_reader *reader = &member->reader;
    const uint64_t now = flow->context->now;
    const uint64_t evict = pgm_min(flow->context->config->evict, most_patience(flow, member));
    if (reader->held_since == 0)
        reader->held_since = now;
    const pgm_reception *reception = &member->reception;
    const bool awaits_packets =
        reception->latest.flags & (PGM_INTAKE_LACKING | PGM_INTAKE_READING) ||
        reception->passed < *flow->tally;
    const uint64_t trips =
        awaits_packets && !reception->lossy_since
            ? TRIPS_FOR_A_PACKET * (reception->shortest_trip + flow->repair_time) +
                  QUEUES_FOR_A_PACKET * (reception->trip - reception->shortest_trip)
            : 0;
    /* One that has stopped reporting has used up its time in silence. */
    const uint64_t crowded = awaits_packets ? time_behind_queue(flow, member) : 0;
    const uint64_t limit =
        pgm_later(pgm_min(reader->held_since + trips + crowded, member->heard_at), evict);
    /* It may be the source that was away, so the last of that time must pass while it listens. */
    const uint64_t last = pgm_min(evict / 4, LAST_CHANCE);
    if (now + last < limit || (flow->context->stats->link_down && now < limit + LINK_PATIENCE)) {
        reader->last_chance = 0;
        return now + last < limit ? limit - last : now + last;
    }
    if (reader->last_chance == 0)
        reader->last_chance = now + last;
    return now < reader->last_chance ? reader->last_chance : 0;
}

/* Renews the marks and lets go of readers that have held the source up for too long. Returns when
 * to look again at those that still do, or 0 if none does. */
static uint64_t review(pgm_flow_control *flow, bool is_at_end)
{
    if (flow->held_since == 0)
        flow->held_since = flow->context->now;
    const bool is_too_slow = !is_at_end && is_below_floor(flow);
    uint64_t deadline = 0;
    flow->read_end = flow->room_end = UINT64_MAX;
    for (pgm_node *link = pgm_chain_first(&flow->readers); link;) {
        pgm_member *member = PGM_OWNER(link, pgm_member, in_flow);
        pgm_reader *reader = &member->reader;
        link = pgm_chain_after(&flow->readers, link);
        member->who.stats->unread_packets = flow->txw->end - reader->read_end;
        if (is_at_end || blocks(flow->txw, reader->read_end, reader->room_end)) {
            const uint64_t limit = patience_for(flow, member);
            if (limit == 0 || is_too_slow) {
                dismiss(flow, member, limit != 0);
                continue;
            }
            deadline = deadline ? pgm_min(deadline, limit) : limit;
        } else if (!member->reception.lossy_since) {
            reader->held_since = reader->last_chance = 0;
        }
        flow->read_end = pgm_min(flow->read_end, reader->read_end);
        flow->room_end = pgm_min(flow->room_end, reader->room_end);
    }
    return deadline;
}

uint64_t pgm_flow_wait(pgm_flow_control *flow)
{
    const pgm_context *context = flow->context;
    if (!flow->has_heard_reader && is_calling_roll(flow) && pgm_txw_is_full(flow->txw) &&
        !context->config->min_rate)
        return flow->roll_call_ends;
    if (context->now < flow->guest_due_at && is_calling_roll(flow) && pgm_txw_is_full(flow->txw) &&
        flow->txw->bytes + context->config->mtu >= flow->roll_call_bytes &&
        !context->config->min_rate)
        return flow->guest_due_at;
    const uint64_t deadline =
        blocks(flow->txw, flow->read_end, flow->room_end) ? review(flow, false) : 0;
    if (deadline == 0 && flow->held_since) {
        flow->trial_held += context->now - pgm_max(flow->held_since, flow->trial_began);
        flow->held_since = 0;
    }
    return deadline && context->config->min_rate ? pgm_min(deadline, flow->trial_began + TRIAL_TIME)
                                                 : deadline;
}

uint64_t pgm_flow_wait_for_end(pgm_flow_control *flow)
{
    return review(flow, true);
}
