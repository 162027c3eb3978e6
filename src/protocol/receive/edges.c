#include "protocol/receive/edges.h"

#include "protocol/receive/peer.h"

#define KERNEL_DROP_MEMORY (50 * PGM_MS)
#define TIME_TO_REFUTE (100 * PGM_MS)

enum { BELIEVABLE_JUMP = 4096, WILD_JUMP = 1 << 20, FEW_OVERTAKEN = 8 };

uint64_t pgm_peer_unwrap_lead(const pgm_peer *peer, uint32_t wire_end)
{
    const uint64_t end = pgm_sqn_unwrap(wire_end, peer->window.end);
    return end + BELIEVABLE_JUMP < peer->spm.end ? end + (UINT64_C(1) << 32) : end;
}

bool pgm_peer_believe(pgm_peer *peer, uint64_t end)
{
    const uint64_t claimed = peer->edges.claimed_end;
    if (end <= peer->window.end + BELIEVABLE_JUMP)
        return true;
    peer->edges.claimed_end = end;
    const bool is_seconded =
        end + BELIEVABLE_JUMP >= claimed && end <= claimed + (uint64_t)BELIEVABLE_JUMP * 16;
    if (!is_seconded)
        peer->edges.claimed_at = peer->context->now;
    /* A false jump this far would end the real stream, so that gets time to speak up. */
    else if (end <= peer->window.end + WILD_JUMP ||
             peer->context->now >= peer->edges.claimed_at + TIME_TO_REFUTE)
        return true;
    /* Until a lap is believed, its packets are as likely to be old ones. */
    if (end - peer->window.end > (UINT64_C(1) << 31))
        peer->stats->duplicates++;
    else
        peer->context->stats->dropped_sequence_jump++;
    pgm_peer_want_spm(peer);
    return false;
}

static void blame_kernel(pgm_peer *peer, uint64_t from, uint64_t end)
{
    pgm_edges *edges = &peer->edges;
    const uint64_t unreported =
        peer->delivery.loss_causes ? peer->delivery.loss_from : peer->window.next;
    if (edges->kernel_drops_end <= unreported || from < edges->kernel_drops_from)
        edges->kernel_drops_from = from;
    edges->kernel_drops_end = pgm_max(edges->kernel_drops_end, end);
}

/* What the kernel dropped may have been a repair, or a packet that others had overtaken. */
void pgm_peer_check_kernel_drops(pgm_peer *peer)
{
    const pgm_gap *gap = pgm_rxw_oldest_gap(&peer->window);
    if (gap && peer->receiver->kernel_dropped_at > peer->edges.drops_checked_at)
        blame_kernel(peer, gap->sqn, peer->window.scanned);
    if (!peer->join.is_started)
        return;
    peer->edges.drops_checked_at = peer->life.heard_at;
    peer->edges.end_checked_at =
        pgm_max(peer->life.met_at, pgm_max(peer->parity.data_heard_at, peer->spm.at));
}

void pgm_peer_note_missing(pgm_peer *peer, uint64_t end)
{
    pgm_rxw *window = &peer->window;
    if (end <= window->end)
        return;
    peer->stats->gaps += end - window->end;
    const uint64_t dropped_at = peer->receiver->kernel_dropped_at;
    if (dropped_at && dropped_at + KERNEL_DROP_MEMORY > peer->edges.end_checked_at)
        blame_kernel(peer, window->end, end);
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
    const bool is_unasked = trail > window->end || peer->edges.overflow_end > window->stored_end;
    return !pgm_peer_wants_history(peer) && is_unasked &&
           trail > pgm_max(pgm_max(window->stored_end, window->next), window->lost_below);
}

static void time_window(pgm_peer *peer)
{
    pgm_edges *edges = &peer->edges;
    if (edges->timed_at)
        peer->naks.timing.window_lasts = peer->context->now - edges->timed_at;
    edges->timed_sqn = peer->window.end;
    edges->timed_at = peer->context->now;
}

void pgm_peer_note_trail(pgm_peer *peer, uint64_t trail)
{
    if (trail <= peer->edges.trail)
        return;
    peer->edges.trail = trail;
    if (trail >= peer->edges.timed_sqn)
        time_window(peer);
    if (trail > peer->window.next)
        pgm_rxw_give_up_below(&peer->window, trail, PGM_LOSS_OUT_OF_WINDOW);
}

bool pgm_peer_believe_data(pgm_peer *peer, uint64_t sqn, uint32_t wire_trail)
{
    pgm_rxw *window = &peer->window;
    if (!pgm_peer_believe(peer, sqn + 1))
        return false;
    if (sqn >= window->end && sqn < window->end + BELIEVABLE_JUMP)
        peer->edges.claimed_end = 0;

    const uint64_t trail = pgm_sqn_unwrap(wire_trail, sqn);
    if (trail > peer->edges.trail && trail <= sqn) {
        /* Chasing a moving trail would give a string of losses; the live edge gives one. A few
         * packets may only have been overtaken, though. */
        const bool is_outrun = pgm_peer_is_outrun(peer, trail) && sqn - window->end > FEW_OVERTAKEN;
        pgm_peer_note_missing(peer, sqn);
        pgm_peer_note_trail(peer, trail);
        if (is_outrun)
            pgm_rxw_give_up_below(window, sqn, PGM_LOSS_OUT_OF_WINDOW);
    }
    return true;
}
