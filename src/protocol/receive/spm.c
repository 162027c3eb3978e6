#include "protocol/receive/spm.h"

#include "protocol/receive/peer.h"

#define RESTART_QUIET (100 * PGM_MS)
#define MAX_SPM_DELAY PGM_SECOND
#define OVERDUE (100 * PGM_MS)

enum { OPENING_SPMS = 3, MAX_SPMS_OVERTAKEN = 16, MAX_SPMS_MISSED = 100 };

static bool is_behind(const pgm_peer *peer, const pgm_packet *spm)
{
    return peer->spm.has_come && (int32_t)(spm->sqn - peer->spm.sqn) < 0;
}

/* No network delays an SPM by so much and leaves its lead current: the number before was false. */
static bool is_stale(const pgm_peer *peer, const pgm_packet *spm)
{
    return is_behind(peer, spm) &&
           (peer->spm.sqn - spm->sqn <= MAX_SPMS_OVERTAKEN ||
            peer->context->now < peer->spm.at + MAX_SPM_DELAY ||
            pgm_sqn_unwrap(spm->lead + 1, peer->window.end) < peer->window.end);
}

/* True for an SPM that the stream before a restart left on the way. */
static bool is_straggler(const pgm_peer *peer, const pgm_packet *spm)
{
    if (spm->has & PGM_HAS_SESSION)
        return peer->spm.former_nonce && spm->session.nonce == peer->spm.former_nonce;
    return peer->spm.follows_restart && peer->spm.has_session && spm->sqn >= OPENING_SPMS &&
           peer->context->now < peer->life.met_at + MAX_SPM_DELAY;
}

/* An SPM that the data overtook may have waited in the socket through a pause of our own. */
static uint64_t quiet_while_listening(const pgm_peer *peer)
{
    const uint64_t until = pgm_min(peer->context->now, peer->entry.deadline.time);
    return until - pgm_min(until, pgm_max(peer->life.heard_at, peer->spm.woke_at));
}

static bool is_restart(const pgm_peer *peer, const pgm_packet *spm)
{
    const uint64_t now = peer->context->now;
    const bool has_session = spm->has & PGM_HAS_SESSION;
    /* Data that came before this source began was another's. */
    if (!peer->spm.has_come)
        return has_session && spm->session.age_ms < UINT32_MAX &&
               quiet_while_listening(peer) > RESTART_QUIET + spm->session.age_ms * PGM_MS * 9 / 8 &&
               pgm_sqn_unwrap(spm->lead + 1, peer->window.end) < peer->window.end &&
               peer->join.is_started;
    /* One implementation has taken the place of the other. */
    if (has_session != peer->spm.has_session)
        return true;
    if (has_session)
        return spm->session.nonce != peer->spm.session.nonce;
    /* Without a nonce, only numbers that begin again after a pause tell. */
    if (!is_behind(peer, spm) || spm->has & PGM_HAS_FIN)
        return false;
    const bool is_opening = spm->sqn < OPENING_SPMS && spm->trail == spm->lead + 1;
    if (peer->life.is_over || is_opening)
        return now >= peer->life.heard_at + RESTART_QUIET;
    return now >= peer->life.heard_at + PGM_LONGEST_TRIP &&
           pgm_sqn_unwrap(spm->lead + 1, peer->window.end) < peer->spm.end;
}

/* A first SPM that is older than the data shows a restart only if it came the same way, and tells
 * of all that was sent. */
static bool may_only_lag(const pgm_peer *peer, const pgm_packet *spm, const pgm_incoming *origin)
{
    return !peer->spm.has_come && (peer->paths.each[origin->path].source.family == AF_UNSPEC ||
                                   spm->session.flags & PGM_SESSION_SPREADING);
}

/* What a relay's new session takes over from its old one, which will end at the mark. */
typedef struct inheritance {
    pgm_relayed relayed;
    bool is_chosen;
    bool told_silent;
} inheritance;

static inheritance hand_over(pgm_peer *old, const pgm_packet *spm)
{
    const pgm_hop_mark mark =
        spm->has & PGM_HAS_ROUTE ? pgm_peer_final_mark(old, &spm->route) : (pgm_hop_mark){ 0 };
    if (!mark.is_known)
        return (inheritance){ 0 };
    old->relayed.cut = pgm_max(mark.sqn, 1);
    const bool has_told_end = old->life.is_over || old->relayed.has_told_end;
    return (inheritance){
        .relayed = { .mark = { true, mark.hop, 0, mark.position },
                     .is_spliced = true,
                     .is_resuming = true,
                     .has_missed =
                         !has_told_end && (old->relayed.has_missed ||
                                           (int32_t)(spm->session.first_sqn - mark.hop.sqn) > 0),
                     .was_incomplete = !pgm_peer_began_at_first(old) || old->relayed.was_incomplete,
                     .has_told_end = has_told_end,
                     .is_held = old->relayed.is_held,
                     .owes_splice = pgm_peer_feeds_relay(old) && !has_told_end,
                     .verdict = old->relayed.verdict },
        .is_chosen = old->life.is_chosen,
        .told_silent = old->delivery.told_silent
    };
}

static pgm_peer *replace(pgm_peer *old, const pgm_packet *spm, const pgm_incoming *origin)
{
    const inheritance legacy = hand_over(old, spm);
    const pgm_tsi_t tsi = old->tsi;
    const uint32_t nonce = old->spm.session.nonce;
    pgm_peer_detach(old);
    if (old->life.ending == PGM_NOT_ENDING)
        pgm_peer_abandon(old);
    else
        pgm_rxw_give_up_below(&old->window, old->window.end, PGM_LOSS_SOURCE_GONE);
    pgm_receiver *receiver = old->receiver;
    pgm_peer *unread = old->life.is_over ? NULL : old;
    if (old->life.is_over && !pgm_node_is_chained(&old->in_ready))
        pgm_peer_remove(old);
    else
        pgm_peer_mark_ready(old);
    pgm_peer *peer = pgm_peer_add(receiver, &tsi, origin);
    if (!peer)
        return NULL;
    peer->spm.former_nonce = nonce;
    peer->spm.follows_restart = true;
    peer->relayed = legacy.relayed;
    peer->life.is_chosen = legacy.is_chosen;
    peer->delivery.told_started = legacy.relayed.is_spliced;
    peer->delivery.told_silent = legacy.told_silent;
    peer->life.predecessor = unread;
    if (unread)
        unread->life.successor = peer;
    return peer;
}

/* After an outage longer than the source's window, what it still holds is worth asking for only if
 * it stays put, and it takes a second SPM to see that. Returns false while that is awaited. */
static bool learn_edges(pgm_peer *peer, const pgm_packet *spm)
{
    const uint64_t end = pgm_peer_unwrap_lead(peer, spm->lead + 1);
    const uint64_t trail = pgm_sqn_unwrap(spm->trail, end);
    const uint64_t claimed = peer->edges.claimed_end;
    if (!pgm_peer_believe(peer, end))
        return false;
    const bool is_outrun = pgm_peer_is_outrun(peer, trail) && !(spm->has & PGM_HAS_FIN);
    if (is_outrun && claimed == 0 && !peer->context->config->passive) {
        peer->edges.claimed_end = end;
        pgm_peer_want_spm(peer);
        return false;
    }
    if (end > peer->window.end && peer->life.ending != PGM_NOT_ENDING)
        pgm_peer_end(peer, PGM_NOT_ENDING);
    peer->edges.claimed_end = 0;
    pgm_peer_note_missing(peer, end);
    pgm_peer_note_trail(peer, trail);
    if (is_outrun && end != claimed)
        pgm_rxw_give_up_below(&peer->window, end, PGM_LOSS_OUT_OF_WINDOW);
    return true;
}

static void learn_ending(pgm_peer *peer, const pgm_packet *spm)
{
    if (spm->has & PGM_HAS_RST && peer->life.ending != PGM_BY_RST && !peer->life.is_over) {
        peer->life.abort_code = spm->rst_code;
        pgm_peer_end(peer, PGM_BY_RST);
    } else if (spm->has & PGM_HAS_FIN && peer->life.ending == PGM_NOT_ENDING &&
               pgm_peer_is_at_end(peer, spm->lead + 1)) {
        pgm_peer_end(peer, PGM_BY_FIN);
    }
}

void pgm_peer_notice_pause(pgm_peer *peer)
{
    if (peer->context->now > pgm_later(peer->entry.deadline.time, OVERDUE))
        peer->spm.woke_at = peer->context->now;
}

/* An SPM that was due during a pause is taken to have come on time. If its wait went into the echo,
 * the source would take this receiver for a far one, and slow the whole group's timers. */
static uint64_t arrival_of(const pgm_peer *peer, const pgm_packet *spm)
{
    const pgm_spms_heard *heard = &peer->spm;
    const uint64_t due =
        heard->arrived_at + (uint32_t)(spm->timing.clock_us - heard->timing.clock_us);
    return heard->has_timing && due < heard->woke_at ? due : peer->context->now;
}

/* A queue that was there before the first SPM shows only on the wall clocks. Those may disagree, so
 * they count only once the path has shown itself slow, here or to the source. */
static uint64_t queue_towards_us(const pgm_peer *peer)
{
    const uint64_t seen = peer->naks.timing.steady_queued;
    const uint64_t reach = peer->spm.timing.reach_ms * PGM_MS;
    const uint64_t told = reach - pgm_min(reach, PGM_LONGEST_TRIP);
    const uint64_t proven = pgm_max(pgm_max(seen, told), peer->receiver->crowding.queue);
    const uint64_t delay = peer->presence.least_delay;
    const uint64_t standing = delay - pgm_min(delay, PGM_LONGEST_TRIP / 2);
    return seen + (proven >= PGM_LONG_QUEUE && standing <= PGM_LONGEST_QUEUE ? standing : 0);
}

static void learn_timing(pgm_peer *peer, const pgm_packet *spm)
{
    pgm_spms_heard *heard = &peer->spm;
    const bool is_first = !heard->has_timing;
    const uint64_t step = is_first ? 1 : pgm_min(spm->sqn - heard->sqn, MAX_SPMS_MISSED);
    heard->sent_per_heard = (7 * heard->sent_per_heard + 16 * step) / 8;
    if (!(heard->timing.flags & PGM_TIMING_LAST_CALL))
        heard->called_since = peer->context->now;
    pgm_peer_notice_pause(peer);
    heard->arrived_at = arrival_of(peer, spm);
    const bool is_apart = is_first || peer->context->now >= peer->life.heard_at + PGM_MS;
    heard->has_timing = true;
    heard->timing = spm->timing;
    heard->timed_at = peer->context->now;
    pgm_nak_timing_hear_pace(&peer->naks.timing, &spm->timing, peer->context->now);
    pgm_peer_take_timing(peer, is_first);
    pgm_crowding *crowding = &peer->receiver->crowding;
    const bool is_networks =
        pgm_crowding_explains(crowding, peer->naks.timing.queued, peer->context->now);
    heard->came_alone = is_apart && is_networks && heard->woke_at != peer->context->now;
    pgm_crowding_note(crowding, is_networks ? queue_towards_us(peer) : 0, peer->context->now);
}

void pgm_peer_take_spm(pgm_peer *peer, const pgm_packet *spm, const pgm_incoming *origin)
{
    const bool has_session = spm->has & PGM_HAS_SESSION;
    if (is_straggler(peer, spm))
        return;
    if (is_restart(peer, spm) &&
        (may_only_lag(peer, spm, origin) || !(peer = replace(peer, spm, origin))))
        return;
    peer->stats->spms_received++;
    if (is_stale(peer, spm)) {
        /* The slower of two paths may never bring the newest. */
        if (peer->paths.each[origin->path].upstream.family == AF_UNSPEC)
            pgm_paths_learn(&peer->paths, peer->context, spm, origin);
        return;
    }

    const bool is_first = !peer->spm.has_come;
    if (has_session && (is_first || spm->sqn != peer->spm.sqn)) {
        peer->spm.session = spm->session;
        peer->spm.has_session = true;
        pgm_nak_timing_hear(&peer->naks.timing, &spm->session);
    }
    if (spm->has & PGM_HAS_TIMING && has_session && (is_first || spm->sqn != peer->spm.sqn))
        learn_timing(peer, spm);
    if (spm->has & PGM_HAS_CLOCK)
        pgm_peer_take_clock(peer, &spm->clock, origin);
    pgm_intake_take_spm(&peer->intake, spm);
    pgm_subscriptions_hear_beat(&peer->receiver->subscriptions, &origin->from,
                                peer->spm.timing.beat_ms * PGM_MS);
    if (is_first && spm->has & PGM_HAS_ROUTE)
        peer->relayed.route = spm->route;
    peer->spm.has_come = true;
    peer->feedback.spmr.at = 0;
    pgm_paths_learn(&peer->paths, peer->context, spm, origin);
    pgm_peer_set_parity(peer, spm);
    pgm_peer_note_meeting(peer, spm);
    pgm_peer_learn_of_journal(peer, spm);
    pgm_peer_hear(peer);
    if (is_first && peer->join.is_started) {
        pgm_peer_review_join(peer);
        /* All who waited for this SPM must not speak at once. */
        pgm_peer_delay_naks(peer);
    }
    if (is_first)
        peer->spm.sqn = spm->sqn;
    if (!peer->join.is_started)
        pgm_peer_join_by_spm(peer, spm);
    else if (!learn_edges(peer, spm))
        return;
    peer->spm.sqn = spm->sqn;
    peer->spm.at = peer->context->now;
    peer->spm.end = pgm_sqn_unwrap(spm->lead + 1, peer->window.end);
    if (spm->has & PGM_HAS_ROUTE)
        pgm_peer_take_route(peer, spm);
    if (spm->has & PGM_HAS_POSITIONS)
        pgm_peer_take_positions(peer, &spm->positions);
    peer->feedback.spmr.tries = 0;
    if (spm->has & PGM_HAS_CURR_TGSIZE)
        pgm_peer_close_group(peer, pgm_sqn_unwrap(spm->lead + 1, peer->window.end),
                             spm->current_group_size);
    learn_ending(peer, spm);
    pgm_peer_mark_ready(peer);

    /* A source that sends nothing else may be waiting for our report. But a slow stream has an SPM
     * after each packet, and a crowd that answered them all would slow it further. */
    if (is_first || peer->life.is_over ||
        (peer->reports.next != peer->window.next && !pgm_peer_reports_sparingly(peer)))
        peer->reports.at = peer->context->now;
}
