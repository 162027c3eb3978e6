#include "protocol/receive/store.h"

#include "protocol/receive/peer.h"

enum { REQUESTS_BEFORE_OVERFLOW = 6 }; /* for a gap that holds up a full window */

static pgm_insert_result insert_making_room(pgm_peer *peer, pgm_skb *skb)
{
    pgm_rxw *window = &peer->window;
    pgm_peer_pass_losses(peer);
    pgm_gap *head = pgm_rxw_gap(window, window->next);
    /* A source that waits for us keeps what we turn away. */
    if (head && !pgm_peer_may_be_waited_for(peer) && head->sqn != pgm_notes(skb)->sqn &&
        (head->requests >= REQUESTS_BEFORE_OVERFLOW || peer->context->config->passive ||
         !peer->spm.has_come) &&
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
        pgm_peer_note_duplicate(peer, sqn, flags);
        return;
    }
    pgm_peer_hear(peer);
    if (result == PGM_INSERT_NO_MEMORY) {
        peer->context->stats->dropped_no_memory++;
        return;
    }
    peer->context->stats->dropped_window_full++;
    peer->stats->unread_drops += pgm_peer_unread_since(peer) != 0;
    peer->edges.overflow_end = pgm_max(peer->edges.overflow_end, sqn + 1);
    /* A reader so far behind that data is already lost resumes at the live edge. */
    if (window->lost_below > pgm_max(window->stored_end, window->next) &&
        !pgm_peer_wants_history(peer))
        pgm_rxw_give_up_below(window, sqn + 1, PGM_LOSS_OVERFLOW);
}

void pgm_peer_store(pgm_peer *peer, pgm_skb *skb)
{
    pgm_rxw *window = &peer->window;
    const pgm_skb_notes *notes = pgm_notes(skb);
    const uint64_t sqn = notes->sqn;
    const bool is_new = sqn >= window->end;
    if (sqn > window->end)
        pgm_peer_note_missing(peer, sqn);
    const pgm_gap *open = is_new ? NULL : pgm_rxw_gap(window, sqn);
    pgm_gap gap;
    if (open)
        gap = *open;

    if (notes->flags & PGM_SKB_PIECE && notes->fragment.total > window->pool->aside_for)
        pgm_peer_foresee_message(peer, notes);
    pgm_insert_result result = pgm_rxw_insert(window, skb);
    if (result == PGM_INSERT_FULL)
        result = insert_making_room(peer, skb);
    if (is_new && peer->life.ending != PGM_NOT_ENDING)
        pgm_peer_end(peer, PGM_NOT_ENDING);
    pgm_peer_mark_ready(peer);
    if (result != PGM_INSERTED) {
        note_refusal(peer, result, sqn, notes->flags);
        pgm_skb_release(window->pool, skb);
        return;
    }

    struct pgm_source_stats *stats = peer->stats;
    stats->data_packets++;
    stats->data_bytes += skb->len;
    stats->largest_packet = pgm_max(stats->largest_packet, skb->len);
    peer->delivery.lost_messages.shapes |= notes->is_gap ? 0 : notes->flags;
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
