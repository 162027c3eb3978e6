#include "protocol/receive/lost_messages.h"

#include "protocol/receive/peer.h"

/* After so many packets of one message each, and no others, the missing are taken to be alike. */
enum { PACKETS_FOR_A_HABIT = 32 };

/* Accounts for packets up to `end`, which belong to no message of which a part was seen. */
static void count_unseen(pgm_peer *peer, uint64_t end)
{
    pgm_lost_messages *lost = &peer->delivery.lost_messages;
    if (end <= lost->counted_end)
        return;
    const uint64_t packets = end - lost->counted_end;
    lost->counted_end = end;
    /* With parity, a source skips the rest of a group whenever it falls idle. */
    if (peer->window.group_size > 1 && !peer->parity.is_offered) {
        lost->uncounted_packets += packets;
    } else if (!(lost->shapes & PGM_SKB_BUNDLE) &&
               peer->stats->data_packets >= PACKETS_FOR_A_HABIT &&
               (packets == 1 || !(lost->shapes & PGM_SKB_PIECE))) {
        lost->count += packets;
    } else {
        lost->count++;
        lost->uncounted_packets += packets;
    }
}

/* A message starts at `first`, and `bytes_left` of it follow `seen_end`, `size` to a packet. */
static void count_seen(pgm_peer *peer, uint64_t first, uint64_t seen_end, uint64_t bytes_left,
                       uint64_t size)
{
    pgm_lost_messages *lost = &peer->delivery.lost_messages;
    if (first >= lost->counted_end) {
        count_unseen(peer, first);
        lost->count++;
    }
    size = pgm_max(size, 1);
    lost->counted_end = seen_end + (bytes_left + size - 1) / size;
}

void pgm_lost_messages_begin(pgm_peer *peer, uint64_t first_sqn, const pgm_assembly *begun)
{
    pgm_lost_messages *lost = &peer->delivery.lost_messages;
    const uint64_t next = peer->window.next;
    if (begun->count == 0) {
        lost->counted_end = pgm_max(lost->counted_end, first_sqn);
        return;
    }
    lost->counted_end = first_sqn;
    count_seen(peer, first_sqn, next, begun->total - begun->length,
               begun->length / pgm_max(next - first_sqn, 1));
}

void pgm_lost_messages_add(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *packet = pgm_notes(skb);
    const uint64_t length = packet->is_hollow ? skb->len : packet->length;
    if (!(packet->flags & PGM_SKB_PIECE)) {
        count_seen(peer, packet->sqn, packet->sqn + 1, 0, 1);
        return;
    }
    const pgm_fragment *fragment = &packet->fragment;
    const uint64_t end = pgm_min((uint64_t)fragment->offset + length, fragment->total);
    count_seen(peer, pgm_sqn_unwrap(fragment->first_sqn, packet->sqn), packet->sqn + 1,
               fragment->total - end, length);
}

void pgm_lost_messages_add_gap(pgm_peer *peer, uint64_t sqn, const pgm_declared_gap *gap)
{
    pgm_lost_messages *lost = &peer->delivery.lost_messages;
    count_unseen(peer, sqn);
    lost->counted_end = sqn + 1;
    lost->count += gap->messages;
    lost->has_open_gap |= !gap->is_exact;
}

void pgm_lost_messages_report(pgm_peer *peer, uint64_t end, struct pgm_event *loss)
{
    pgm_lost_messages *lost = &peer->delivery.lost_messages;
    count_unseen(peer, end);
    if (pgm_peer_place_loss(peer, loss)) {
        lost->count = loss->end_position - loss->position;
        lost->uncounted_packets = 0;
    }
    loss->messages = lost->count;
    loss->code = lost->uncounted_packets == 0 && !lost->has_open_gap;
    lost->has_open_gap = false;
    peer->stats->messages_lost += lost->count;
    peer->stats->packets_uncounted += lost->uncounted_packets;
    lost->count = lost->uncounted_packets = 0;
}
