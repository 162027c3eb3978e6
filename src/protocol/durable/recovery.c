#include "protocol/durable/recovery.h"

#define REQUEST_INTERVAL (100 * PGM_MS)
#define SHUNNING (500 * PGM_MS)
#define FIRST_LOOK (20 * PGM_MS)
#define LONGEST_LOOK (5 * PGM_SECOND)
#define SURVEY_LIFE (10 * PGM_SECOND)

/* An idle source shows itself only once a second, and its journal may reach further back. */
#define START_ROUNDS (3 * PGM_SEARCH_ROUND)

enum { MOST_REQUESTS = 8, MOST_REPEATED_BYTES = 512 << 10 };

static pgm_context *context_of(const pgm_recovery *recovery)
{
    return recovery->seeker.live;
}

pgm_peer *pgm_recovery_peer(const pgm_recovery *recovery, const pgm_track *track)
{
    const pgm_tsi_t tsi = pgm_tsi_of_ticket(track->replay.ticket);
    return track->replay.ticket ? pgm_peer_find(recovery->replays, &tsi) : NULL;
}

void pgm_recovery_end_replay(pgm_recovery *recovery, pgm_track *track)
{
    const uint64_t now = context_of(recovery)->now;
    if (!track->replay.ticket)
        return;
    pgm_peer *peer = pgm_recovery_peer(recovery, track);
    pgm_server *server = pgm_seeker_find(&recovery->seeker, &track->replay.server);
    if (server && track->next == track->replay.from) {
        server->shunned_until = now + SHUNNING;
        server->has_narrow_path |= peer && peer->stats->gaps > 0;
    }
    if (peer) {
        pgm_receiver_ignore(recovery->replays, &peer->tsi);
        pgm_peer_remove(peer);
    }
    track->replay.ticket = 0;
    track->look_interval = FIRST_LOOK;
    track->look_at = now;
}

/* What was held can carry the track far past its replay, and a new one is then the quicker. */
static bool is_overtaken(const pgm_recovery *recovery, const pgm_track *track)
{
    const pgm_peer *peer = pgm_recovery_peer(recovery, track);
    const uint64_t reached =
        pgm_max(track->replay.from, peer ? peer->numbering.passed.position : 0);
    return track->next - pgm_min(track->next, reached) >
           MOST_REPEATED_BYTES / pgm_max(track->bytes_per_message, 1);
}

static void run_replay(pgm_recovery *recovery, pgm_track *track)
{
    pgm_replay_order *replay = &track->replay;
    const uint64_t now = context_of(recovery)->now;
    if (!track->is_detached && (pgm_track_has_met_live(track) || pgm_track_is_at_ending(track) ||
                                is_overtaken(recovery, track))) {
        pgm_recovery_end_replay(recovery, track);
        return;
    }
    if (now < replay->request_at)
        return;
    const pgm_server *server = pgm_seeker_find(&recovery->seeker, &replay->server);
    const pgm_peer *peer = pgm_recovery_peer(recovery, track);
    if (peer && peer->join.is_started) {
        replay->request_at = PGM_NEVER;
    } else if (server && replay->requests < MOST_REQUESTS) {
        pgm_seeker_request(&recovery->seeker, server, replay->ticket, replay->from);
        replay->request_at = now + ++replay->requests * REQUEST_INTERVAL;
    } else {
        pgm_recovery_end_replay(recovery, track);
    }
}

static void begin_replay(pgm_recovery *recovery, pgm_track *track, const pgm_server *server)
{
    track->search.ticket = 0;
    track->live_causes = 0;
    track->replay =
        (pgm_replay_order){ .ticket = pgm_seeker_draw_ticket(&recovery->seeker),
                            .server = server->address,
                            .from = track->next,
                            .is_of_source = server->answer.flags & PGM_CATCH_UP_OF_SOURCE };
    context_of(recovery)->stats->replays_asked++;
    run_replay(recovery, track);
}

/* Whether it is no use to wait for a journal that holds more than those that have answered. */
static bool is_settled(const pgm_recovery *recovery, const pgm_track *track,
                       const pgm_findings *found)
{
    const pgm_context *context = context_of(recovery);
    const uint64_t waited = track->search.waited;
    if (waited >= context->config->catch_up_wait)
        return true;
    if (found->is_awaited)
        return false;
    if (context->now < track->surveyed_until)
        return (found->end && !found->may_grow) || waited >= PGM_SEARCH_ROUND;
    if (found->has_source || (track->has_no_journal && track->next == 0))
        return waited >= PGM_SEARCH_ROUND;
    return track->next == 0 && found->end && waited >= START_ROUNDS;
}

/* The lowest position from which a journal or the live side can go on; 0 if neither can. */
static uint64_t way_on(const pgm_track *track, const pgm_findings *found)
{
    const bool has_live = pgm_chain_first(&track->held) || track->is_heard || found->has_source;
    const uint64_t live = has_live ? pgm_track_resumption(track) : 0;
    /* A source's journal gets all that it sends after its answer. */
    const uint64_t growth = found->has_source && found->end > track->next ? found->end : 0;
    const uint64_t journal = found->best ? found->best->answer.position : growth;
    return live && journal ? pgm_min(live, journal) : pgm_max(live, journal);
}

static void settle_start(pgm_recovery *recovery, pgm_track *track, const pgm_findings *found)
{
    const bool is_by_time = track->search.is_by_time;
    const uint64_t journal = found->best ? found->best->answer.position : found->end;
    const bool is_sure = is_by_time
                             ? !found->is_cut_short && (found->has_source || track->is_detached)
                             : journal == 1;
    if (context_of(recovery)->config->join == PGM_JOIN_LIVE) {
        track->next = found->end;
        return;
    }
    if (!is_sure && !is_settled(recovery, track, found))
        return;
    const uint64_t onward = way_on(track, found);
    track->next = (is_by_time && !found->is_cut_short) || onward == 0 ? journal : onward;
    track->starts_late = is_by_time && found->is_cut_short;
    if (track->next)
        track->search.ticket = 0;
}

static void fill_or_give_up(pgm_recovery *recovery, pgm_track *track, const pgm_findings *found)
{
    const uint64_t now = context_of(recovery)->now;
    const pgm_server *best = found->best;
    if (best && best->answer.position == track->next) {
        track->search.waited = 0;
        if (pgm_server_is_fit(best, now))
            begin_replay(recovery, track, best);
    } else if (is_settled(recovery, track, found) && way_on(track, found) > track->next) {
        pgm_track_lose(track, way_on(track, found), PGM_LOSS_NOT_KEPT | track->live_causes);
        track->loss.is_vague |= found->is_estimate;
        track->live_causes = 0;
        track->search.ticket = 0;
        track->surveyed_until = now + SURVEY_LIFE;
    }
}

static bool lacks_some(const pgm_track *track)
{
    return track->next == 0 || pgm_track_resumption(track) > track->next;
}

static void end_look(pgm_recovery *recovery, pgm_track *track)
{
    track->search.ticket = 0;
    track->look_at = context_of(recovery)->now + track->look_interval;
    track->look_interval = pgm_clamp(2 * track->look_interval, FIRST_LOOK, LONGEST_LOOK);
}

static void run_search(pgm_recovery *recovery, pgm_track *track)
{
    pgm_seeker *seeker = &recovery->seeker;
    pgm_search *search = &track->search;
    const bool is_by_time = track->next == 0 && recovery->start_time;
    const uint64_t wanted = is_by_time ? recovery->start_time : pgm_max(track->next, 1);
    if (!search->ticket || search->wanted != wanted)
        pgm_search_begin(seeker, search, track->stream, wanted, is_by_time);
    const bool has_asked = pgm_search_run(seeker, search);
    const pgm_findings found = pgm_search_review(seeker, search);
    track->end = pgm_max(track->end, found.end);
    recovery->wants_call |= has_asked && (search->waited > 0 || !found.is_awaited);
    /* It may be our own link that is down. */
    if (track->is_silent && found.end == 0 && lacks_some(track))
        search->waited = 0;

    if (track->next == 0) {
        settle_start(recovery, track, &found);
    } else if (lacks_some(track)) {
        fill_or_give_up(recovery, track, &found);
    } else if (track->is_detached && found.end == track->next &&
               pgm_server_is_fit(found.last, context_of(recovery)->now)) {
        /* Its journal is all that the stream has, so the replay waits there for what comes. */
        begin_replay(recovery, track, found.last);
    } else if ((found.end && !found.is_awaited) || search->waited >= PGM_SEARCH_ROUND / 4) {
        recovery->wants_call = true;
        end_look(recovery, track);
    }
    if (found.end && track->next >= track->end && track->state == PGM_UNSURE)
        track->state = PGM_LIVE;
}

static void settle_state(pgm_track *track)
{
    if (track->next == 0)
        return;
    if (track->start == 0)
        track->start = track->loss.from ? track->loss.from : track->next;
    const bool is_replaying = track->replay.ticket && !track->is_detached;
    const bool is_through = track->next >= track->end || pgm_track_has_met_live(track);
    if (lacks_some(track) || is_replaying)
        track->state = PGM_CATCHING_UP;
    else if (track->state == PGM_UNSURE ? track->run_from != 0 : is_through)
        track->state = PGM_LIVE;
}

static bool is_looking(const pgm_track *track)
{
    return !track->is_heard && !pgm_chain_first(&track->held);
}

void pgm_recovery_run(pgm_recovery *recovery, pgm_track *track)
{
    if (track->replay.ticket)
        run_replay(recovery, track);
    for (uint64_t before = ~track->next; !track->replay.ticket && before != track->next;) {
        before = track->next;
        if (!track->is_ignored &&
            (lacks_some(track) ||
             (is_looking(track) && context_of(recovery)->now >= track->look_at)))
            run_search(recovery, track);
        else
            track->search.ticket = 0;
    }
    if (!track->is_ignored)
        settle_state(track);
}

uint64_t pgm_recovery_deadline(const pgm_track *track)
{
    if (track->replay.ticket)
        return track->replay.request_at;
    if (track->search.ticket)
        return track->search.ask_at;
    return is_looking(track) && !track->is_ignored ? track->look_at : PGM_NEVER;
}

void pgm_recovery_take_answer(pgm_recovery *recovery, pgm_track *track, pgm_server *server,
                              bool has_new_cookie)
{
    if (track->replay.ticket && server->answer.flags & PGM_CATCH_UP_OF_SOURCE)
        track->end = pgm_max(track->end, server->answer.end);
    if (track->replay.ticket && server->answer.ticket == track->replay.ticket && !has_new_cookie)
        pgm_recovery_end_replay(recovery, track);
    else if (track->search.ticket && has_new_cookie && server->answer.position == 0)
        pgm_search_ask(&recovery->seeker, &track->search, server);
    else if (!track->search.ticket && server->answer.ticket == 0)
        track->look_at = context_of(recovery)->now;
}
