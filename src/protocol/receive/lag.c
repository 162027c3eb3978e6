#include "protocol/receive/lag.h"

#include "protocol/receive/peer.h"

#include <pgm/ext.h>

enum { SLOTS_SEARCHED = 64 };

static uint64_t time_since(const pgm_peer *peer, uint64_t time_of_day)
{
    const uint64_t now = pgm_time_of_day(peer->context);
    return now - pgm_min(now, time_of_day);
}

static uint64_t age_of(const pgm_peer *peer, pgm_skb *skb)
{
    return skb ? time_since(peer, pgm_skb_arrival(skb)) : 0;
}

static uint64_t age_in_window(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    const uint64_t end = pgm_min(window->stored_end, window->next + SLOTS_SEARCHED);
    if (window->unread_messages == 0)
        return 0;
    for (uint64_t sqn = window->next; sqn < end; sqn++) {
        pgm_skb *skb = pgm_rxw_packet(window, sqn);
        if (skb && !(pgm_notes(skb)->flags & PGM_SKB_DELIVERED))
            return age_of(peer, skb);
    }
    /* What waits behind a long gap came when the gap was found. */
    const pgm_gap *gap = pgm_rxw_oldest_gap(window);
    return gap && peer->context->config->order == PGM_ORDER_SEQUENCE
               ? peer->context->now - gap->found_at
               : 0;
}

/* A ring loses its oldest packets, so the gap and its repairs are younger than what lies behind. */
static uint64_t age_of_newest(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    if (window->unread_messages == 0 || window->stored_end <= window->next)
        return 0;
    pgm_skb *skb = pgm_rxw_packet(window, window->stored_end - 1);
    return skb && !(pgm_notes(skb)->flags & PGM_SKB_DELIVERED) ? age_of(peer, skb) : 0;
}

uint64_t pgm_peer_backlog_age(const pgm_peer *peer)
{
    const pgm_item *item = pgm_peer_peeked_message(peer);
    const uint64_t in_window = pgm_max(age_in_window(peer), age_of_newest(peer));
    return pgm_max(pgm_max(in_window, age_of(peer, peer->delivery.early.first)),
                   item ? time_since(peer, item->message.whole_at) : 0);
}

static void add_peeked(const pgm_item *item, struct pgm_lag *lag)
{
    if (item->bundled == 0) {
        lag->messages++;
        lag->bytes += item->length;
        return;
    }
    pgm_skb *bundle = item->message.parts[0];
    lag->messages += item->bundled - item->index;
    lag->bytes += (uint64_t)(pgm_skb_payload(bundle) + pgm_notes(bundle)->length - item->data);
}

static void add_held(const pgm_peer *peer, struct pgm_lag *lag)
{
    pgm_skb *skb = peer->join.held.packets.first;
    lag->time_us = pgm_max(lag->time_us, age_of(peer, skb));
    for (; skb; skb = pgm_skb_queue_next(skb)) {
        lag->messages += pgm_skb_messages(skb);
        lag->bytes += pgm_notes(skb)->length;
        lag->packets++;
    }
}

void pgm_peer_add_lag(const pgm_peer *peer, struct pgm_lag *lag)
{
    const pgm_rxw *window = &peer->window;
    const pgm_assembly *begun = &peer->delivery.assembly;
    const pgm_item *item = pgm_peer_peeked_message(peer);
    uint64_t first = window->next;
    if (item) {
        add_peeked(item, lag);
        first = pgm_min(first, item->message.first_sqn);
    }
    if (begun->count > 0) {
        lag->messages++;
        lag->bytes += begun->length;
        first = begun->first_sqn;
    }
    lag->messages += window->unread_messages;
    lag->bytes += window->unread_bytes;
    lag->packets += window->end - first;
    lag->time_us = pgm_max(lag->time_us, pgm_peer_backlog_age(peer));
    add_held(peer, lag);
}
