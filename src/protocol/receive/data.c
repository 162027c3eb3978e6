#include "protocol/receive/data.h"

#include "protocol/receive/describe.h"
#include "protocol/receive/peer.h"
#include "protocol/receive/rebuild.h"
#include "protocol/receive/store.h"

void pgm_peer_take_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    pgm_rxw *window = &peer->window;
    const uint64_t sqn = packet->type == PGM_ODATA ? pgm_unwrap_original(packet->sqn, window->end)
                                                   : pgm_sqn_unwrap(packet->sqn, window->end);
    pgm_notes(skb)->sqn = sqn;
    const unsigned flags = pgm_notes(skb)->flags;
    if (!pgm_peer_believe_data(peer, sqn, packet->trail)) {
        pgm_skb_release(window->pool, skb);
        return;
    }
    if (packet->type == PGM_ODATA)
        peer->parity.data_heard_at = peer->context->now;
    else
        peer->naks.repair_heard_at = peer->context->now;

    if (packet->has & PGM_HAS_PGMCC_DATA)
        pgm_peer_take_congestion_option(peer, packet);

    pgm_peer_store(peer, skb);
    if (packet->has & PGM_HAS_CURR_TGSIZE)
        pgm_peer_close_group(peer, sqn + 1, packet->current_group_size);
    if (peer->parity.count > 0)
        pgm_peer_rebuild(peer, sqn, flags);
    if (packet->has & PGM_HAS_FIN && peer->life.ending == PGM_NOT_ENDING &&
        pgm_peer_is_at_end(peer, packet->sqn + 1))
        pgm_peer_end(peer, PGM_BY_FIN);
}

void pgm_peer_take_parity(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    pgm_rxw *window = &peer->window;
    const pgm_skb_notes *notes = pgm_notes(skb);
    peer->stats->parity_received++;
    bool is_usable = peer->join.is_started && window->group_size > 1;
    if (is_usable && !pgm_describe_parity(peer, skb, packet)) {
        peer->context->stats->dropped_malformed++;
        is_usable = false;
    }
    const uint64_t group = notes->sqn;
    const uint64_t end = group + notes->parity.members;
    if (is_usable && peer->life.is_over && end > window->end)
        pgm_peer_end(peer, PGM_NOT_ENDING);
    if (is_usable && pgm_peer_believe(peer, end)) {
        pgm_peer_note_missing(peer, end);
        if (!packet->is_private)
            pgm_peer_close_group(peer, end, notes->parity.members);
        if (packet->type == PGM_RDATA)
            peer->naks.repair_heard_at = peer->context->now;
        pgm_peer_mark_ready(peer);
        if (pgm_peer_hold_parity(peer, skb)) {
            pgm_peer_rebuild(peer, group, notes->flags);
            return;
        }
    }
    pgm_skb_release(&peer->receiver->pool, skb);
}
