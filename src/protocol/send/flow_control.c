#include "protocol/send/flow_control.h"

#define TRIAL_TIME PGM_SECOND

void pgm_flow_init(pgm_flow_control *flow, pgm_context *context, const pgm_txw *txw)
{
    *flow = (pgm_flow_control){
        .context = context, .txw = txw, .read_end = UINT64_MAX, .room_end = UINT64_MAX
    };
    pgm_chain_init(&flow->readers);
}

static void release(pgm_flow_control *flow, pgm_member *member)
{
    pgm_node_remove(&member->in_flow);
    if (!(member->who.stats->flags & PGM_RECEIVER_DONE) ||
        member->who.stats->flags & PGM_RECEIVER_INCOMPLETE)
        flow->has_failed = true;
}

void pgm_flow_report(pgm_flow_control *flow, pgm_member *member, const pgm_packet *packet)
{
    pgm_context *context = flow->context;
    const uint64_t read_end = pgm_sqn_unwrap(packet->progress.next_sqn, flow->txw->end);
    uint32_t *flags = &member->who.stats->flags;
    if (!context->config->flow || member->id == 0 || read_end > flow->txw->end)
        return;
    if (!(*flags & PGM_RECEIVER_FLOW)) {
        *flags |= PGM_RECEIVER_FLOW;
        pgm_chain_append(&flow->readers, &member->in_flow);
        pgm_announce_own(context, PGM_EVENT_RECEIVER_JOINED, &member->who.address, 0);
    }
    member->who.stats->reports++;
    if (read_end > member->read_end) {
        member->read_end = read_end;
        member->progressed_at = context->now;
    }
    member->room_end = member->read_end + pgm_max(packet->progress.window, 1);
    member->who.stats->unread_packets = flow->txw->end - member->read_end;
    *flags |= (packet->progress.flags & PGM_PROGRESS_DONE ? PGM_RECEIVER_DONE : 0U) |
              (packet->progress.flags & PGM_PROGRESS_INCOMPLETE ? PGM_RECEIVER_INCOMPLETE : 0U) |
              (packet->progress.flags & PGM_PROGRESS_LEAVING ? PGM_RECEIVER_LEFT : 0U);
    if (!pgm_node_is_chained(&member->in_flow))
        return;
    flow->read_end = pgm_min(flow->read_end, member->read_end);
    flow->room_end = pgm_min(flow->room_end, member->room_end);
    if (*flags & (PGM_RECEIVER_DONE | PGM_RECEIVER_LEFT))
        release(flow, member);
}

static bool blocks(const pgm_txw *txw, uint64_t read_end, uint64_t room_end)
{
    return txw->end >= room_end || (read_end <= txw->trail && pgm_txw_is_full(txw));
}

/* True once the source has spent most of a trial waiting, and fell below the floor for it. */
static bool is_below_floor(pgm_flow_control *flow)
{
    const pgm_context *context = flow->context;
    const uint64_t elapsed = context->now - flow->trial_began;
    if (context->config->congestion != PGM_FOLLOW_TO_FLOOR || elapsed < TRIAL_TIME)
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

/* Renews the marks and lets go of readers that have held the source up for too long. Returns when
 * the next of those that still do runs out of time, or 0 if none does. */
static uint64_t review(pgm_flow_control *flow, bool is_at_end)
{
    pgm_context *context = flow->context;
    if (flow->held_since == 0)
        flow->held_since = context->now;
    const bool is_too_slow = !is_at_end && is_below_floor(flow);
    uint64_t deadline = 0;
    flow->read_end = flow->room_end = UINT64_MAX;
    for (pgm_node *link = pgm_chain_first(&flow->readers); link;) {
        pgm_member *member = PGM_OWNER(link, pgm_member, in_flow);
        link = pgm_chain_after(&flow->readers, link);
        member->who.stats->unread_packets = flow->txw->end - member->read_end;
        if (is_at_end || blocks(flow->txw, member->read_end, member->room_end)) {
            /* One that has stopped reporting has used up its time in silence. */
            const uint64_t since =
                pgm_min(pgm_max(member->progressed_at, flow->held_since), member->heard_at);
            const uint64_t limit = pgm_later(since, context->config->evict);
            if (context->now >= limit) {
                member->who.stats->flags |= PGM_RECEIVER_EVICTED;
                pgm_announce_own(context, PGM_EVENT_RECEIVER_EVICTED, &member->who.address, 0);
            } else if (is_too_slow) {
                pgm_leave_behind(context, &member->who);
            }
            if (context->now >= limit || is_too_slow) {
                release(flow, member);
                continue;
            }
            deadline = deadline ? pgm_min(deadline, limit) : limit;
        }
        flow->read_end = pgm_min(flow->read_end, member->read_end);
        flow->room_end = pgm_min(flow->room_end, member->room_end);
    }
    return deadline;
}

uint64_t pgm_flow_wait(pgm_flow_control *flow)
{
    const pgm_context *context = flow->context;
    const uint64_t deadline =
        blocks(flow->txw, flow->read_end, flow->room_end) ? review(flow, false) : 0;
    if (deadline == 0 && flow->held_since) {
        flow->trial_held += context->now - pgm_max(flow->held_since, flow->trial_began);
        flow->held_since = 0;
    }
    return deadline && context->config->congestion == PGM_FOLLOW_TO_FLOOR
               ? pgm_min(deadline, flow->trial_began + TRIAL_TIME)
               : deadline;
}

uint64_t pgm_flow_wait_for_end(pgm_flow_control *flow)
{
    return review(flow, true);
}
