/* The calls of receiver.h that measure or drop the backlogs of several sources. */
#include "protocol/receive/lag.h"
#include "protocol/receive/peer.h"

bool pgm_receiver_lag(pgm_receiver *receiver, const pgm_tsi_t *tsi, struct pgm_lag *lag)
{
    const pgm_peer *named = tsi ? pgm_peer_find(receiver, tsi) : NULL;
    for (const pgm_peer *peer = named; peer; peer = peer->life.predecessor)
        pgm_peer_add_lag(peer, lag);
    for (uint32_t i = 0; !tsi && i < receiver->peers.heap.count; i++) {
        const pgm_peer *peer = pgm_peer_at(&receiver->peers, i);
        if (!peer->life.is_ignored)
            pgm_peer_add_lag(peer, lag);
    }
    return !tsi || (named && !named->life.is_ignored);
}

static void skip_all(pgm_receiver *receiver, uint32_t cause, bool has_lost_newest)
{
    for (uint32_t i = 0; i < receiver->peers.heap.count; i++)
        pgm_peer_skip(pgm_peer_at(&receiver->peers, i), cause, has_lost_newest);
}

bool pgm_receiver_skip(pgm_receiver *receiver, const pgm_tsi_t *tsi, bool has_lost_newest)
{
    pgm_peer *named = tsi ? pgm_peer_find(receiver, tsi) : NULL;
    for (pgm_peer *peer = named; peer; peer = peer->life.predecessor)
        pgm_peer_skip(peer, PGM_LOSS_SKIPPED, has_lost_newest);
    if (!tsi)
        skip_all(receiver, PGM_LOSS_SKIPPED, has_lost_newest);
    return !tsi || (named && !named->life.is_ignored);
}

void pgm_receiver_skip_stale(pgm_receiver *receiver, bool has_lost_newest)
{
    const pgm_node *touched = &receiver->touched;
    for (pgm_node *node = pgm_chain_first(touched); node; node = pgm_chain_after(touched, node))
        pgm_peer_check_age(PGM_OWNER(node, pgm_peer, in_touched));
    if (receiver->item.peer)
        pgm_peer_check_age(receiver->item.peer);
    bool has_skipped = false;
    for (pgm_node *node; (node = pgm_chain_first(&receiver->stale));) {
        pgm_peer *peer = PGM_OWNER(node, pgm_peer, skip.in_stale);
        pgm_node_remove(node);
        if (pgm_peer_is_stale(peer)) {
            pgm_peer_skip(peer, PGM_LOSS_TOO_OLD, has_lost_newest);
            has_skipped = true;
        } else if (!peer->life.is_ignored) {
            pgm_peer_touch(peer);
        }
    }
    /* Nothing tells whose packets the kernel dropped meanwhile, and as repairs they would pass
     * for fresh. */
    if (has_skipped && has_lost_newest)
        skip_all(receiver, PGM_LOSS_TOO_OLD, true);
}

bool pgm_receiver_peeks_stale(pgm_receiver *receiver)
{
    const pgm_item *item = pgm_receiver_peek(receiver);
    return item && !item->is_event && pgm_peer_is_stale(item->peer);
}
