/* Data packets into a peer's window, and what they reveal about the packets around them. */
#include "protocol/receive/peer.h"
#include "wire/bundle.h"
#include "wire/layout.h"

#define KERNEL_DROP_MEMORY (50 * PGM_MS)
#define TIME_TO_REFUTE (100 * PGM_MS)

enum {
    BELIEVABLE_JUMP = 4096,
    WILD_JUMP = 1 << 20,
    REQUESTS_BEFORE_OVERFLOW = 6 /* for a gap that holds up a full window */
};

bool pgm_describe_data(pgm_receiver *receiver, pgm_skb *skb, const pgm_packet *packet,
                       size_t offset)
{
    pgm_skb_notes *notes = pgm_notes(skb);
    uint8_t *header = (uint8_t *)skb->head + offset;
    skb->sock = receiver->sock;
    skb->tstamp = receiver->context->now + receiver->context->wall_offset;
    skb->tsi = packet->tsi;
    skb->sequence = packet->sqn;
    skb->pgm_header = (struct pgm_header *)header;
    skb->pgm_data = (struct pgm_data *)(header + PGM_COMMON_HEADER_SIZE);
    pgm_skb_set_payload(skb, offset + packet->header_length, packet->payload_length);
    notes->flags = packet->type == PGM_RDATA ? PGM_SKB_REPAIR : 0;
    if (packet->flags & PGM_OPT_PARITY)
        return true;

    if (packet->has & PGM_HAS_FRAGMENT) {
        skb->pgm_opt_fragment = (struct pgm_opt_fragment *)(header + packet->fragment_at);
        notes->fragment = packet->fragment;
        notes->flags |= PGM_SKB_HAS_FRAGMENT;
        if (packet->fragment.total == packet->payload_length)
            return !packet->is_private;
        notes->flags |= PGM_SKB_PIECE;
        return !packet->is_private && packet->fragment.total > packet->payload_length &&
               (int32_t)(packet->sqn - packet->fragment.first_sqn) >= 0;
    }
    if (!packet->is_private)
        return true;
    notes->flags |= PGM_SKB_BUNDLE;
    return pgm_bundle_is_valid(pgm_skb_payload(skb), packet->payload_length);
}

bool pgm_peer_believe(pgm_peer *peer, uint64_t end)
{
    const uint64_t claimed = peer->claimed_end;
    if (end <= peer->window.end + BELIEVABLE_JUMP)
        return true;
    peer->claimed_end = end;
    const bool is_seconded =
        end + BELIEVABLE_JUMP >= claimed && end <= claimed + (uint64_t)BELIEVABLE_JUMP * 16;
    if (!is_seconded)
        peer->claimed_at = peer->context->now;
    /* A false jump this far would end the real stream, so that gets time to speak up. */
    else if (end <= peer->window.end + WILD_JUMP ||
             peer->context->now >= peer->claimed_at + TIME_TO_REFUTE)
        return true;
    peer->context->stats->dropped_sequence_jump++;
    pgm_peer_want_spm(peer);
    return false;
}

void pgm_peer_note_missing(pgm_peer *peer, uint64_t end)
{
    pgm_rxw *window = &peer->window;
    if (end <= window->end)
        return;
    peer->stats->gaps += end - window->end;
    const uint64_t dropped_at = peer->receiver->kernel_dropped_at;
    if (dropped_at && dropped_at + KERNEL_DROP_MEMORY > peer->context->now) {
        if (peer->kernel_drops_end <= window->next)
            peer->kernel_drops_from = window->end;
        peer->kernel_drops_end = end;
    }
    pgm_rxw_extend(window, end);
}

bool pgm_peer_is_at_end(const pgm_peer *peer, uint32_t end)
{
    const pgm_rxw *window = &peer->window;
    const uint64_t sqn = pgm_sqn_unwrap(end, window->end);
    return sqn == window->end ||
           (sqn == peer->parity.short_end && window->end - sqn < window->group_size &&
            window->end % window->group_size == 0);
}

bool pgm_peer_is_outrun(const pgm_peer *peer, uint64_t trail)
{
    const pgm_rxw *window = &peer->window;
    /* What is known of and has room is being asked for, and most of it may still come. */
    const bool is_unasked = trail > window->end || peer->overflow_end > window->stored_end;
    return peer->context->config->join != PGM_JOIN_OLDEST && is_unasked &&
           trail > pgm_max(pgm_max(window->stored_end, window->next), window->lost_below);
}

void pgm_peer_note_trail(pgm_peer *peer, uint64_t trail)
{
    if (trail <= peer->trail)
        return;
    peer->trail = trail;
    if (trail > peer->window.next)
        pgm_rxw_give_up_below(&peer->window, trail, PGM_LOSS_OUT_OF_WINDOW);
}

static pgm_insert_result insert_making_room(pgm_peer *peer, pgm_skb *skb)
{
    pgm_rxw *window = &peer->window;
    pgm_peer_pass_losses(peer);
    pgm_gap *head = pgm_rxw_gap(window, window->next);
    if (head && head->sqn != pgm_notes(skb)->sqn &&
        (head->requests >= REQUESTS_BEFORE_OVERFLOW || peer->context->config->passive ||
         !peer->has_spm) &&
        !pgm_rxw_has_room(window, pgm_notes(skb)->sqn)) {
        pgm_rxw_give_up(window, head, PGM_LOSS_OVERFLOW);
        pgm_peer_pass_losses(peer);
    }
    return pgm_rxw_insert(window, skb);
}

static void note_refusal(pgm_peer *peer, pgm_insert_result result, uint64_t sqn, unsigned flags)
{
    pgm_rxw *window = &peer->window;
    if (result == PGM_INSERT_DUPLICATE) {
        peer->stats->duplicates++;
        if (sqn == peer->naks.repaired_sqn && !(flags & PGM_SKB_REPAIR)) {
            pgm_nak_timing_reordered(&peer->naks.timing,
                                     peer->context->now - peer->naks.repaired_found_at);
            peer->naks.repaired_sqn = 0;
        }
        return;
    }
    pgm_peer_hear(peer);
    if (result == PGM_INSERT_NO_MEMORY) {
        peer->context->stats->dropped_no_memory++;
        return;
    }
    peer->context->stats->dropped_window_full++;
    peer->overflow_end = pgm_max(peer->overflow_end, sqn + 1);
    /* A reader so far behind that data is already lost resumes at the live edge. */
    if (window->lost_below > pgm_max(window->stored_end, window->next) &&
        peer->context->config->join != PGM_JOIN_OLDEST)
        pgm_rxw_give_up_below(window, sqn + 1, PGM_LOSS_OVERFLOW);
}

void pgm_peer_store(pgm_peer *peer, pgm_skb *skb)
{
    pgm_rxw *window = &peer->window;
    const pgm_skb_notes *notes = pgm_notes(skb);
    const uint64_t sqn = notes->sqn;
    const bool is_new = sqn >= window->end;
    pgm_peer_note_missing(peer, sqn);
    const pgm_gap *open = is_new ? NULL : pgm_rxw_gap(window, sqn);
    pgm_gap gap;
    if (open)
        gap = *open;

    pgm_insert_result result = pgm_rxw_insert(window, skb);
    if (result == PGM_INSERT_FULL)
        result = insert_making_room(peer, skb);
    if (is_new && peer->ending != PGM_NOT_ENDING)
        pgm_peer_end(peer, PGM_NOT_ENDING);
    pgm_peer_mark_ready(peer);
    if (result != PGM_INSERTED) {
        note_refusal(peer, result, sqn, notes->flags);
        pgm_skb_release(window->pool, skb);
        return;
    }

    struct pgm_source_stats *stats = peer->stats;
    stats->data_packets++;
    stats->data_bytes += notes->length;
    if (notes->flags & PGM_SKB_REBUILT)
        stats->rebuilt_from_parity++;
    else
        ++*(notes->path == 0 ? &stats->path1_first : &stats->path2_first);
    if (!is_new && !(notes->flags & PGM_SKB_REBUILT))
        ++*(notes->flags & PGM_SKB_REPAIR ? &stats->repairs_received : &stats->reordered);
    if (open)
        pgm_peer_note_filled(peer, &gap, notes->flags);
    pgm_peer_hear(peer);
    if (peer->context->config->order == PGM_ORDER_ARRIVAL)
        pgm_peer_offer_early(peer, skb);
}

void pgm_peer_take_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    pgm_rxw *window = &peer->window;
    const uint64_t sqn = pgm_notes(skb)->sqn = pgm_sqn_unwrap(packet->sqn, window->end);
    const unsigned flags = pgm_notes(skb)->flags;
    if (!pgm_peer_believe(peer, sqn + 1)) {
        pgm_skb_release(window->pool, skb);
        return;
    }
    if (sqn >= window->end && sqn < window->end + BELIEVABLE_JUMP)
        peer->claimed_end = 0;
    if (packet->type == PGM_ODATA)
        peer->data_heard_at = peer->context->now;
    else
        peer->naks.repair_heard_at = peer->context->now;

    if (packet->has & PGM_HAS_PGMCC_DATA)
        pgm_peer_take_congestion_option(peer, packet);

    const uint64_t trail = pgm_sqn_unwrap(packet->trail, sqn);
    if (trail > peer->trail && trail <= sqn) {
        /* Chasing a moving trail would give a string of losses; the live edge gives one. */
        const bool is_outrun = pgm_peer_is_outrun(peer, trail);
        pgm_peer_note_missing(peer, sqn);
        pgm_peer_note_trail(peer, trail);
        if (is_outrun)
            pgm_rxw_give_up_below(window, sqn, PGM_LOSS_OUT_OF_WINDOW);
    }
    pgm_peer_store(peer, skb);
    if (packet->has & PGM_HAS_CURR_TGSIZE)
        pgm_peer_close_group(peer, sqn + 1, packet->current_group_size);
    if (peer->parity.count > 0)
        pgm_peer_rebuild(peer, sqn, flags);
    if (packet->has & PGM_HAS_FIN && peer->ending == PGM_NOT_ENDING &&
        pgm_peer_is_at_end(peer, packet->sqn + 1))
        pgm_peer_end(peer, PGM_BY_FIN);
}
