#include "protocol/receive/skip.h"

#include "protocol/receive/lag.h"
#include "protocol/receive/peer.h"

#define LONGEST_SEARCH (100 * PGM_MS)

static uint64_t start_of_message(pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    return notes->flags & PGM_SKB_PIECE ? pgm_sqn_unwrap(notes->fragment.first_sqn, notes->sqn)
                                        : notes->sqn;
}

/* A message that is still arriving lies on the live side. */
static uint64_t live_edge(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    const pgm_assembly *begun = &peer->delivery.assembly;
    if (peer->life.ending != PGM_NOT_ENDING)
        return window->end;
    if (window->next == window->end)
        return begun->count > 0 ? begun->first_sqn : window->end;
    pgm_skb *newest = pgm_rxw_packet(window, window->end - 1);
    const pgm_skb_notes *notes = newest ? pgm_notes(newest) : NULL;
    const bool is_unfinished =
        notes && (notes->flags & (PGM_SKB_PIECE | PGM_SKB_DELIVERED)) == PGM_SKB_PIECE &&
        (uint64_t)notes->fragment.offset + notes->length < notes->fragment.total;
    return is_unfinished ? start_of_message(newest) : window->end;
}

static void skip_to(pgm_peer *peer, uint64_t edge)
{
    peer->skip.end = pgm_max(peer->skip.end, edge);
    pgm_rxw_give_up_below(&peer->window, edge, peer->skip.cause);
    pgm_peer_pass_skipped(peer);
    pgm_peer_mark_ready(peer);
}

void pgm_peer_skip(pgm_peer *peer, uint32_t cause, bool has_lost_newest)
{
    pgm_skip *skip = &peer->skip;
    if (!peer->join.is_started && peer->join.held.packets.first)
        pgm_peer_join_without_spm(peer);
    if (!peer->join.is_started || peer->life.is_ignored)
        return;
    skip->cause = cause;
    skip->at = peer->context->now;
    pgm_peer_check_kernel_drops(peer);
    pgm_peer_withdraw_messages(peer);
    skip_to(peer, live_edge(peer));
    pgm_peer_touch(peer);
    skip->is_seeking = peer->life.ending == PGM_NOT_ENDING &&
                       (has_lost_newest || peer->receiver->kernel_dropped_at > peer->life.heard_at);
    skip->seeks_from = peer->window.end;
    skip->report_at = skip->is_seeking ? skip->at + LONGEST_SEARCH : 0;
    if (skip->is_seeking)
        pgm_peer_want_spm(peer);
}

static void seek_edge(pgm_peer *peer)
{
    pgm_skip *skip = &peer->skip;
    const pgm_rxw *window = &peer->window;
    if (window->end == skip->seeks_from && peer->spm.at <= skip->at)
        return;
    skip->is_seeking = false;
    skip->report_at = 0;
    uint64_t sqn = skip->seeks_from;
    if (sqn == window->end || sqn < window->next || pgm_rxw_packet(window, sqn))
        return;
    while (sqn < window->stored_end && !pgm_rxw_packet(window, sqn))
        sqn++;
    pgm_skb *first = pgm_rxw_packet(window, sqn);
    const uint64_t edge = first ? start_of_message(first) : window->end;
    if (edge > skip->seeks_from)
        skip_to(peer, edge);
}

/* What a skip has left, the start of a message, does not call for another at once. */
static uint64_t age_of_backlog(const pgm_peer *peer)
{
    return pgm_min(pgm_peer_backlog_age(peer), peer->context->now - peer->skip.at);
}

bool pgm_peer_is_stale(const pgm_peer *peer)
{
    const uint64_t limit = peer->context->config->max_age;
    return limit && age_of_backlog(peer) >= limit;
}

void pgm_peer_check_age(pgm_peer *peer)
{
    if (pgm_peer_is_stale(peer))
        pgm_chain_append(&peer->receiver->stale, &peer->skip.in_stale);
}

void pgm_peer_run_skip(pgm_peer *peer)
{
    if (peer->skip.is_seeking)
        seek_edge(peer);
    if (peer->context->now >= peer->skip.report_at)
        peer->skip.report_at = 0;
    pgm_peer_check_age(peer);
}

uint64_t pgm_peer_skip_deadline(const pgm_peer *peer)
{
    const uint64_t limit = peer->context->config->max_age;
    const uint64_t report_at = peer->skip.report_at ? peer->skip.report_at : PGM_NEVER;
    if (limit == 0 || pgm_node_is_chained(&peer->skip.in_stale) ||
        (peer->window.unread_messages == 0 && !pgm_peer_peeked_message(peer)))
        return report_at;
    return pgm_min(report_at, pgm_later(peer->context->now, limit - age_of_backlog(peer)));
}
