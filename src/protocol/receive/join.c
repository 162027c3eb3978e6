/* Where in a source's stream delivery starts.
 *
 * A receiver that was listening before the source began is owed everything, and any other starts
 * at the live edge or in the history, as `join` says. Only an SPM can tell the two apart, so data
 * that is not plainly the first waits a moment for one. */
#include "protocol/receive/peer.h"

#define HOLD_TIME (250 * PGM_MS)

/* Data that is further apart than this cannot all be the stream's. */
enum { MAX_HELD_SPAN = 1 << 20 };

static void begin(pgm_peer *peer, uint64_t start, bool is_from_first)
{
    const pgm_config *config = peer->context->config;
    const uint32_t group_size = peer->window.group_size;
    pgm_rxw_init(&peer->window, &peer->receiver->pool, start, config->rxw_packets,
                 config->rxw_bytes);
    peer->window.group_size = group_size;
    peer->is_started = true;
    peer->is_from_first = is_from_first;
    peer->joined_late = !is_from_first;
    peer->start = peer->loss_from = start;
    pgm_peer_mark_ready(peer);
}

static void store_held(pgm_peer *peer)
{
    for (pgm_skb *skb; (skb = pgm_skb_queue_pop(&peer->held.packets));) {
        pgm_notes(skb)->sqn = pgm_sqn_unwrap(skb->sequence, peer->window.end);
        if (pgm_notes(skb)->sqn < peer->window.end + MAX_HELD_SPAN) {
            pgm_peer_store(peer, skb);
        } else {
            peer->context->stats->dropped_sequence_jump++;
            pgm_skb_release(&peer->receiver->pool, skb);
        }
    }
}

static bool was_listening_first(const pgm_peer *peer)
{
    const uint64_t age = peer->session.age_ms * PGM_MS;
    return peer->has_session && !(peer->session.flags & PGM_SESSION_WRAPPED) &&
           peer->session.age_ms < UINT32_MAX &&
           pgm_later(peer->receiver->listening_since, age) <= peer->context->now;
}

void pgm_peer_join_by_spm(pgm_peer *peer, const pgm_packet *spm)
{
    const enum pgm_join join = peer->context->config->join;
    const uint64_t end = pgm_sqn_origin(spm->lead + 1);
    const uint64_t trail = pgm_sqn_unwrap(spm->trail, end);
    /* libpgm numbers from 0. */
    const uint64_t first = pgm_sqn_unwrap(peer->has_session ? peer->session.first_sqn : 0, end);
    uint64_t start = end;
    if (peer->held.packets.first) {
        const uint64_t lowest = pgm_sqn_unwrap((uint32_t)peer->held.lowest, end);
        start = lowest + MAX_HELD_SPAN > trail ? pgm_min(lowest, end) : end;
    }
    const uint64_t live = start;
    if (was_listening_first(peer))
        start = pgm_min(start, first);
    else if (join == PGM_JOIN_OLDEST)
        start = pgm_min(start, trail);
    else if (join == PGM_JOIN_AUTO && spm->has & PGM_HAS_JOIN)
        start = pgm_min(start, pgm_max(pgm_sqn_unwrap(spm->join_min, end), trail));
    if (!was_listening_first(peer))
        peer->stats->history_gaps += live - start;

    begin(peer, start,
          start == first && !(peer->has_session && peer->session.flags & PGM_SESSION_WRAPPED));
    peer->trail = 0;
    pgm_peer_note_missing(peer, end);
    pgm_peer_note_trail(peer, trail);
    store_held(peer);
}

void pgm_peer_join_without_spm(pgm_peer *peer)
{
    uint64_t start = peer->held.lowest ? peer->held.lowest : pgm_sqn_origin(0);
    if (peer->context->config->join == PGM_JOIN_OLDEST && peer->trail && peer->trail < start) {
        peer->stats->history_gaps += start - peer->trail;
        start = peer->trail;
    }
    begin(peer, start, false);
    store_held(peer);
}

void pgm_peer_review_join(pgm_peer *peer)
{
    if (peer->is_from_first || !was_listening_first(peer))
        return;
    const uint64_t first = pgm_sqn_unwrap(peer->session.first_sqn, peer->start);
    peer->joined_late = false;
    peer->is_from_first = first >= peer->start;
    if (!peer->is_from_first)
        peer->missed = (uint32_t)(peer->start - first);
    pgm_peer_mark_ready(peer);
}

void pgm_peer_take_first_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    const pgm_config *config = peer->context->config;
    const bool is_alone = peer->held.packets.first == NULL;
    const uint64_t sqn =
        is_alone ? pgm_sqn_origin(packet->sqn) : pgm_sqn_unwrap(packet->sqn, peer->held.lowest);
    if (is_alone) {
        peer->held.until =
            peer->context->now + (config->budget ? pgm_min(config->budget, HOLD_TIME) : HOLD_TIME);
        pgm_peer_want_spm(peer);
    }
    if (is_alone || (sqn < peer->held.lowest && sqn + MAX_HELD_SPAN > peer->held.lowest))
        peer->held.lowest = sqn;
    peer->trail = pgm_min(pgm_sqn_unwrap(packet->trail, sqn), sqn);
    peer->held.bytes += skb->truesize;
    pgm_skb_queue_push(&peer->held.packets, skb);
    pgm_peer_hear(peer);

    const bool is_oldest = packet->sqn == packet->trail;
    if (sqn == peer->held.lowest &&
        (packet->has & PGM_HAS_SYN || (is_oldest && packet->sqn == 0))) {
        begin(peer, sqn, true);
        store_held(peer);
    } else if ((is_oldest && !config->events) || config->passive ||
               peer->held.bytes > config->rxw_bytes / 2 ||
               !pgm_skb_pool_allows(&peer->receiver->pool, peer->held.bytes, 0)) {
        pgm_peer_join_without_spm(peer);
    }
}
