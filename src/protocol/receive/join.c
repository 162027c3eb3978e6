#include "protocol/receive/join.h"

#include "protocol/receive/peer.h"
#include "protocol/receive/store.h"

#define SHORTEST_HOLD (250 * PGM_MS)
#define PASSIVE_HOLD (5 * PGM_MS)      /* it cannot ask, but the opening may have been overtaken */
#define PATIENT_HOLD (11 * PGM_SECOND) /* outlasts a path that is down and not dead */
#define LONGEST_HOLD (PGM_LONGEST_TRIP + PGM_SECOND)

#define SECOND_OPINION (40 * PGM_MS)

/* Data that is further apart than this cannot all be the stream's. */
enum { MAX_HELD_SPAN = 1 << 20 };
enum { MAX_OVERTAKERS = 256 };

static void begin(pgm_peer *peer, uint64_t start, bool is_from_first)
{
    const pgm_config *config = peer->context->config;
    const uint32_t group_size = peer->window.group_size;
    pgm_rxw_init(&peer->window, &peer->receiver->pool, start, config->rxw_packets,
                 config->rxw_bytes);
    peer->window.group_size = group_size;
    peer->join.is_started = true;
    peer->join.is_from_first = is_from_first;
    peer->join.is_late = !is_from_first;
    peer->join.start = peer->delivery.loss_from = start;
    pgm_peer_mark_ready(peer);
}

static void store_held(pgm_peer *peer)
{
    for (pgm_skb *skb; (skb = pgm_skb_queue_pop(&peer->join.held.packets));) {
        pgm_notes(skb)->sqn = pgm_sqn_unwrap(skb->sequence, peer->window.end);
        if (pgm_notes(skb)->sqn < peer->window.end + MAX_HELD_SPAN) {
            pgm_peer_store(peer, skb);
        } else {
            peer->context->stats->dropped_sequence_jump++;
            pgm_skb_release(&peer->receiver->pool, skb);
        }
    }
}

static const pgm_bookmark *bookmark_of(const pgm_peer *peer)
{
    return peer->spm.has_session
               ? pgm_forgotten_find(&peer->receiver->forgotten, peer->spm.session.nonce)
               : NULL;
}

static bool was_listening_first(const pgm_peer *peer)
{
    const uint64_t age = peer->spm.session.age_ms * PGM_MS;
    return peer->spm.has_session && !(peer->spm.session.flags & PGM_SESSION_WRAPPED) &&
           peer->spm.session.age_ms < UINT32_MAX && !bookmark_of(peer) &&
           pgm_later(peer->life.listening_since, age) <= peer->context->now;
}

/* An SPM that was read late makes its source seem younger, so it takes a second one to believe that
 * a source whose end is the first thing that we hear began after we did. */
void pgm_peer_note_meeting(pgm_peer *peer, const pgm_packet *spm)
{
    if (peer->stats->met != PGM_MET_UNKNOWN)
        return;
    const bool has_ended = spm->has & (PGM_HAS_FIN | PGM_HAS_RST);
    if (has_ended && !was_listening_first(peer))
        peer->stats->met = PGM_MET_AFTER_END;
    else if (!has_ended || peer->context->now >= peer->life.met_at + SECOND_OPINION)
        peer->stats->met = PGM_MET_IN_TIME;
}

void pgm_peer_join_by_spm(pgm_peer *peer, const pgm_packet *spm)
{
    const enum pgm_join join =
        peer->numbering.has_journal ? PGM_JOIN_LIVE : peer->context->config->join;
    const uint64_t end = pgm_sqn_origin(spm->lead + 1);
    const uint64_t trail = pgm_sqn_unwrap(spm->trail, end);
    /* libpgm numbers from 0. */
    const uint64_t first =
        pgm_sqn_unwrap(peer->spm.has_session ? peer->spm.session.first_sqn : 0, end);
    uint64_t start = end;
    if (peer->join.held.packets.first) {
        const uint64_t lowest = pgm_sqn_unwrap((uint32_t)peer->join.held.lowest, end);
        start = lowest + MAX_HELD_SPAN > trail ? pgm_min(lowest, end) : end;
    }
    const uint64_t live = start;
    if (was_listening_first(peer) || peer->relayed.is_spliced)
        start = pgm_min(start, first);
    else if (join == PGM_JOIN_OLDEST || (peer->spm.follows_restart && !peer->spm.has_session))
        start = pgm_min(start, trail);
    else if (join == PGM_JOIN_AUTO && spm->has & PGM_HAS_JOIN)
        start = pgm_min(start, pgm_max(pgm_sqn_unwrap(spm->join_min, end), trail));
    const pgm_bookmark *earlier = bookmark_of(peer);
    if (earlier)
        start = pgm_max(start, pgm_min(pgm_sqn_unwrap(earlier->next_sqn, end), end));
    if (!was_listening_first(peer))
        peer->stats->history_gaps += live - pgm_min(start, live);

    begin(peer, start,
          start == first &&
              !(peer->spm.has_session && peer->spm.session.flags & PGM_SESSION_WRAPPED));
    peer->edges.trail = 0;
    pgm_peer_note_missing(peer, end);
    pgm_peer_note_trail(peer, trail);
    store_held(peer);
}

void pgm_peer_join_without_spm(pgm_peer *peer)
{
    uint64_t start = peer->join.held.lowest ? peer->join.held.lowest : pgm_sqn_origin(0);
    if (peer->context->config->join == PGM_JOIN_OLDEST && peer->edges.trail &&
        peer->edges.trail < start) {
        peer->stats->history_gaps += start - peer->edges.trail;
        start = peer->edges.trail;
    }
    begin(peer, start, false);
    store_held(peer);
    /* No SPM may ever come to tell of them. */
    pgm_peer_note_missing(peer, peer->join.held.refused_end);
}

void pgm_peer_join_earlier(pgm_peer *peer, uint32_t wanted)
{
    pgm_rxw *window = &peer->window;
    const uint64_t end = window->end;
    const uint64_t start = pgm_max(pgm_sqn_unwrap(wanted, end), peer->edges.trail);
    if (start >= window->next || window->next != peer->join.start || peer->life.ending > PGM_BY_FIN)
        return;
    for (uint64_t sqn = window->next; sqn < window->stored_end; sqn++) {
        pgm_skb *skb = pgm_rxw_packet(window, sqn);
        if (!skb)
            continue;
        pgm_skb_queue_push(&peer->join.held.packets, pgm_skb_hold(skb));
        peer->stats->data_packets--;
        peer->stats->data_bytes -= skb->len;
    }
    peer->stats->history_gaps += window->next - start;
    peer->stats->gaps += window->next - start;
    peer->numbering.passed = (pgm_landmark){ 0 };
    pgm_rxw_clear(window);
    begin(peer, start, false);
    pgm_rxw_extend(window, end);
    store_held(peer);
    pgm_peer_touch(peer);
}

void pgm_peer_review_join(pgm_peer *peer)
{
    if (peer->join.is_from_first || !was_listening_first(peer))
        return;
    const uint64_t first = pgm_sqn_unwrap(peer->spm.session.first_sqn, peer->join.start);
    peer->join.is_late = false;
    peer->join.is_from_first = first >= peer->join.start;
    if (!peer->join.is_from_first)
        peer->join.missed = (uint32_t)(peer->join.start - first);
    pgm_peer_mark_ready(peer);
}

/* Long enough to ask for an SPM. If we are owed the start, it took this packet no longer to come
 * than we have been listening, and that bounds the round trip. It is worth waiting out an outage
 * for a stream that has only just begun, and for a subscriber, whose source will answer. */
static uint64_t hold_time(const pgm_peer *peer, const pgm_packet *packet)
{
    const uint64_t budget = peer->context->config->budget;
    const uint64_t listened = peer->context->now - peer->receiver->listening_since;
    uint64_t time = pgm_clamp(4 * listened, SHORTEST_HOLD, LONGEST_HOLD);
    if (peer->context->config->passive)
        time = PASSIVE_HOLD;
    else if (peer->context->config->from.count > 0 || packet->sqn - packet->trail <= MAX_OVERTAKERS)
        time = PATIENT_HOLD + pgm_peer_extra_patience(peer);
    return budget ? pgm_min(budget, time) : time;
}

static bool can_hold(const pgm_peer *peer, uint64_t bytes)
{
    return bytes <= peer->context->config->rxw_bytes / 2 &&
           pgm_skb_pool_allows(&peer->receiver->pool, bytes, 0);
}

void pgm_peer_take_first_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    const pgm_config *config = peer->context->config;
    const bool is_alone = peer->join.held.packets.first == NULL;
    const uint64_t sqn = is_alone ? pgm_sqn_origin(packet->sqn)
                                  : pgm_sqn_unwrap(packet->sqn, peer->join.held.lowest);
    /* A source that waits for us keeps what we turn away, but a wrong start cannot be undone. */
    const bool can_wait = pgm_peer_may_be_waited_for(peer);
    if (can_wait && !is_alone && !can_hold(peer, peer->join.held.bytes + skb->truesize)) {
        peer->context->stats->dropped_window_full++;
        if (sqn < peer->join.held.lowest + MAX_HELD_SPAN)
            peer->join.held.refused_end = pgm_max(peer->join.held.refused_end, sqn + 1);
        pgm_skb_release(&peer->receiver->pool, skb);
        pgm_peer_hear(peer);
        return;
    }
    if (is_alone) {
        peer->join.held.until = peer->context->now + hold_time(peer, packet);
        pgm_peer_want_spm(peer);
    }
    if (is_alone || (sqn < peer->join.held.lowest && sqn + MAX_HELD_SPAN > peer->join.held.lowest))
        peer->join.held.lowest = sqn;
    if (packet->type == PGM_ODATA)
        peer->stats->met = PGM_MET_IN_TIME;
    peer->edges.trail = pgm_min(pgm_sqn_unwrap(packet->trail, sqn), sqn);
    peer->join.held.bytes += skb->truesize;
    pgm_skb_queue_push(&peer->join.held.packets, skb);
    pgm_peer_hear(peer);

    const bool is_oldest = packet->sqn == packet->trail;
    if (sqn == peer->join.held.lowest &&
        (packet->has & PGM_HAS_SYN || (is_oldest && packet->sqn == 0))) {
        begin(peer, sqn, true);
        store_held(peer);
    } else if ((is_oldest && !config->events) ||
               (config->passive && packet->sqn - packet->trail > MAX_OVERTAKERS) ||
               !can_hold(peer, peer->join.held.bytes)) {
        pgm_peer_join_without_spm(peer);
    }
}
