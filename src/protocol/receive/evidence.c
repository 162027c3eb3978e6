#include "protocol/receive/evidence.h"

#include "protocol/receive/peer.h"

void pgm_peer_publish_hearing(pgm_peer *peer)
{
    struct pgm_source_stats *stats = peer->stats;
    if (peer->life.heard_at == peer->evidence.heard_at)
        return;
    peer->evidence.heard_at = peer->life.heard_at;
    stats->first_heard_us = peer->life.met_at + peer->context->wall_offset;
    stats->last_heard_us = peer->life.heard_at + peer->context->wall_offset;
    stats->naks_while_alive = stats->naks_sent;
}

void pgm_peer_publish_deadline(pgm_peer *peer)
{
    const uint64_t deadline = peer->entry.deadline.time;
    peer->stats->timer_due_us = deadline == PGM_NEVER ? 0 : deadline + peer->context->wall_offset;
}

uint64_t pgm_peer_unread_since(const pgm_peer *peer)
{
    const pgm_item *item = &peer->receiver->item;
    if (item->peer == peer && item->message.count > 0)
        return item->message.parts[0]->tstamp;
    const pgm_skb *next = pgm_rxw_packet(&peer->window, peer->window.next);
    return next ? next->tstamp : 0;
}
