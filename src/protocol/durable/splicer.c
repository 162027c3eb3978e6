#include "protocol/durable/splicer.h"

#include "config/catching_up.h"
#include "protocol/durable/sorting.h"
#include "protocol/durable/streams.h"

#define FIRST_CALL_INTERVAL (20 * PGM_MS)
#define CALL_SPACING (40 * PGM_MS)
#define LONGEST_CALL_INTERVAL (5 * PGM_SECOND)

static pgm_splicer *splicer_of(pgm_splice *splice)
{
    return PGM_OWNER(splice, pgm_splicer, splice);
}

/* A source under flow control hears that its stream was read only once the program has it all. */
static void confirm(const pgm_splicer *splicer, const pgm_track *track, pgm_peer *source)
{
    if (!source->life.is_over || source->numbering.splicing != PGM_STILL_SPLICING ||
        splicer->live->item.peer || !pgm_track_is_drained(track))
        return;
    const bool is_whole = pgm_max(track->start, track->lost_end) <= pgm_streams_first(source);
    source->numbering.splicing = is_whole ? PGM_SPLICED_WHOLE : PGM_SPLICED_PART;
    source->reports.at = splicer->context->now;
    pgm_peer_touch(source);
}

static void watch_source(pgm_splicer *splicer, pgm_track *track)
{
    pgm_peer *source = pgm_streams_source(splicer, track);
    const bool has_ended = !source || source->life.ending != PGM_NOT_ENDING;
    track->is_silent = !has_ended && source->life.is_silent;
    track->is_heard = !has_ended && !source->life.is_silent;
    track->has_no_journal = source && source->spm.has_come && !source->numbering.has_journal;
    if (source && source->life.is_ignored && !track->is_ignored) {
        track->is_ignored = true;
        pgm_recovery_end_replay(&splicer->recovery, track);
        pgm_track_drop_held(track);
    } else if (source && !track->is_ignored && splicer->live->item.peer != source) {
        pgm_sort_progress(splicer, track, source);
        confirm(splicer, track, source);
    }
}

static bool take_from_tracks(pgm_splicer *splicer)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        watch_source(splicer, track);
        if (pgm_sort_held(splicer, track))
            return true;
    }
    if (pgm_sort_replayed(splicer))
        return true;
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->replay.ticket && splicer->live->topics && pgm_sort_held(splicer, track))
            return true;
    }
    return false;
}

/* Live sources are read dry before a replay gets its turn, so that none of them is kept waiting. */
static pgm_item *peek(pgm_splice *splice)
{
    pgm_splicer *splicer = splicer_of(splice);
    pgm_item *item = &splicer->live->item;
    if (item->peer && splicer->unnumbered.waits_until == 0)
        return item;
    if (!item->peer && splicer->is_replays_turn) {
        splicer->is_replays_turn = false;
        if (take_from_tracks(splicer))
            return item;
    }
    splicer->unnumbered.waits_until = 0;
    while (pgm_receiver_peek_peers(splicer->live)) {
        const bool came_live = splicer->unnumbered.comes_live;
        const pgm_handling handling = pgm_sort_live(splicer);
        if (handling == PGM_WITHHOLD)
            return NULL;
        if (handling == PGM_HAND_OVER) {
            splicer->is_replays_turn = splicer->track_count > (splicer->presenter ? 1U : 0U);
            return item;
        }
        if (splicer->unnumbered.comes_live != came_live && take_from_tracks(splicer))
            return item;
    }
    return take_from_tracks(splicer) ? item : NULL;
}

/* What lies ahead of the program was sifted by the former prefixes, so it is fetched again. */
static void change_topics(pgm_splice *splice)
{
    pgm_splicer *splicer = splicer_of(splice);
    pgm_recovery *recovery = &splicer->recovery;
    const bool has_sifted = recovery->replays->topics != NULL;
    recovery->replays->topics = splicer->live->topics;
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (!has_sifted || !track->replay.ticket)
            continue;
        if (pgm_recovery_peer(recovery, track))
            pgm_recovery_end_replay(recovery, track);
        pgm_track_drop_held(track);
        const pgm_peer *source = pgm_streams_source(splicer, track);
        const uint64_t newest =
            source ? pgm_peer_position_at(source, source->window.stored_end - 1) : 0;
        track->dropped_end = pgm_max(track->dropped_end, pgm_max(track->run_end, newest + 1));
    }
}

static void init_stand_in(pgm_splicer *splicer, pgm_peer *peer, pgm_receiver *receiver)
{
    peer->receiver = receiver;
    peer->context = splicer->context;
    peer->stats = &splicer->unseen_stats;
    peer->is_stand_in = true;
}

pgm_splicer *pgm_splicer_new(pgm_receiver *live, pgm_receiver *replays, pgm_places *places,
                             uint64_t start_time)
{
    pgm_splicer *splicer = calloc(1, sizeof *splicer);
    if (!splicer)
        return NULL;
    splicer->splice = (pgm_splice){ .peek = peek, .change_topics = change_topics };
    replays->topics = live->topics;
    splicer->live = live;
    splicer->context = splicer->recovery.seeker.live = live->context;
    splicer->recovery.seeker.replays = replays->context;
    splicer->recovery.replays = replays;
    splicer->recovery.start_time = start_time;
    splicer->places = places;
    splicer->has_history = places->count > 0;
    splicer->opened_at = splicer->call_at = live->context->now;
    pgm_chain_init(&splicer->tracks);
    init_stand_in(splicer, &splicer->holder, live);
    init_stand_in(splicer, &splicer->replayer, replays);
    const pgm_config *config = live->context->config;
    splicer->goes_by_source = config->chooses && !pgm_config_needs_journal(config);
    /* A recorder that followed another's numbering would only copy its losses. */
    splicer->unnumbered.comes_live = config->catch_up_journal[0] != '\0' || splicer->goes_by_source;
    live->splice = &splicer->splice;
    replays->sock = live->sock;
    return splicer;
}

/* The program may be reading earlier messages of the same bundle. */
static void withdraw(pgm_splicer *splicer)
{
    pgm_item *item = &splicer->live->item;
    for (unsigned i = 0; i < item->message.count; i++)
        pgm_skb_queue_push(&item->peer->receiver->lent, item->message.parts[i]);
    item->message.count = 0;
    item->peer = NULL;
}

void pgm_splicer_free(pgm_splicer *splicer)
{
    if (!splicer)
        return;
    if (splicer->live->item.peer && splicer->live->item.peer->is_stand_in)
        withdraw(splicer);
    for (pgm_node *node; (node = pgm_chain_first(&splicer->tracks));) {
        pgm_track *track = PGM_OWNER(node, pgm_track, link);
        pgm_recovery_end_replay(&splicer->recovery, track);
        pgm_track_free(track);
    }
    splicer->recovery.replays->topics = NULL;
    splicer->live->splice = NULL;
    free(splicer);
}

static void take_answer(pgm_splicer *splicer, const pgm_catch_up *answer, const pgm_addr *from)
{
    pgm_seeker *seeker = &splicer->recovery.seeker;
    const pgm_server *known = pgm_seeker_find(seeker, from);
    const bool has_new_cookie = known && known->answer.cookie != answer->cookie;
    const bool has_new_stream = known && known->answer.stream != answer->stream;
    const bool is_detached = answer->flags & PGM_CATCH_UP_DETACHED;
    pgm_server *server = pgm_seeker_take_answer(seeker, answer, from);
    if (!server || answer->stream == 0 || (is_detached && splicer->unnumbered.comes_live))
        return;
    pgm_track *track = splicer->goes_by_source
                           ? pgm_streams_find(splicer, answer->stream)
                           : pgm_streams_follow(splicer, answer->stream, is_detached);
    splicer->splice.has_journal = true;
    if (!track)
        return;
    if (track->met_at == 0 && track->told_state == PGM_UNSURE) {
        if (!pgm_tsi_is_nobody(&answer->source) && !is_detached)
            track->tsi = answer->source;
        pgm_addr_format(from, track->address, sizeof track->address);
    }
    pgm_recovery_take_answer(&splicer->recovery, track, server, has_new_cookie || has_new_stream);
    pgm_recovery_run(&splicer->recovery, track);
}

void pgm_splicer_take(pgm_splicer *splicer, const pgm_catch_up *message, const pgm_addr *from)
{
    if (message->step == PGM_CATCH_UP_CALL) {
        splicer->called_at = splicer->context->now;
    } else if (message->step == PGM_CATCH_UP_REFERRAL) {
        splicer->splice.has_journal = true;
        pgm_seeker_take_referral(&splicer->recovery.seeker, message, *from);
    } else if (message->step == PGM_CATCH_UP_ANSWER) {
        take_answer(splicer, message, from);
    }
}

bool pgm_splicer_expects(const pgm_splicer *splicer, const pgm_tsi_t *tsi)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->replay.ticket && track->replay.ticket == pgm_ticket_of(tsi))
            return true;
    }
    return false;
}

void pgm_splicer_prepare(pgm_splicer *splicer)
{
    const pgm_node *touched = &splicer->live->touched;
    pgm_absence_prepare(splicer);
    for (pgm_node *node = pgm_chain_first(touched); node; node = pgm_chain_after(touched, node)) {
        pgm_peer *peer = PGM_OWNER(node, pgm_peer, in_touched);
        pgm_track *track = peer->life.is_ignored ? NULL : pgm_streams_meet(splicer, peer);
        /* Repairs go to the whole group, and would be dropped here. */
        if (track && (pgm_absence_explains_gap(track, peer) || pgm_track_is_far_behind(track))) {
            pgm_rxw_give_up_below(&peer->window, peer->window.end, PGM_LOSS_OUT_OF_WINDOW);
            pgm_peer_mark_ready(peer);
        }
    }
}

static bool is_all_quiet(const pgm_splicer *splicer)
{
    const pgm_config *config = splicer->context->config;
    const bool is_patient = config->join != PGM_JOIN_OLDEST || config->cursor[0] != '\0' ||
                            config->catch_up_from.count > 0;
    return splicer->track_count == 0 &&
           !(splicer->unnumbered.met_at && splicer->unnumbered.comes_live) &&
           (is_patient || splicer->call_interval < PGM_SEARCH_ROUND);
}

/* Every referral goes to the whole group, so one receiver's call serves the others too. */
static void call(pgm_splicer *splicer)
{
    pgm_context *context = splicer->context;
    pgm_seeker *seeker = &splicer->recovery.seeker;
    pgm_seeker_call(seeker,
                    !splicer->called_at || context->now >= splicer->called_at + CALL_SPACING);
    PGM_FOR_EACH_TRACK(track, splicer) {
        const pgm_peer *source = pgm_streams_source(splicer, track);
        const bool is_wanted = track->search.ticket && source && source->spm.has_come;
        for (unsigned path = 0; is_wanted && path < context->path_count; path++) {
            if (source->paths.each[path].source.family != AF_UNSPEC)
                pgm_seeker_call_source(seeker, source->paths.each[path].source, source->port,
                                       (uint8_t)path);
        }
    }
}

static void run_calls(pgm_splicer *splicer)
{
    const uint64_t now = splicer->context->now;
    if (!splicer->recovery.wants_call && now < splicer->call_at)
        return;
    splicer->recovery.wants_call = false;
    call(splicer);
    if (now < splicer->call_at)
        return;
    splicer->call_interval =
        pgm_clamp(2 * splicer->call_interval, FIRST_CALL_INTERVAL, LONGEST_CALL_INTERVAL);
    /* Under loss, one call may have reached some servers only. */
    const bool goes_on = splicer->call_interval < PGM_SEARCH_ROUND / 4
                             ? splicer->unnumbered.met_at == 0 || !splicer->unnumbered.comes_live
                             : is_all_quiet(splicer);
    splicer->call_at = goes_on ? now + splicer->call_interval : PGM_NEVER;
}

bool pgm_splicer_run(pgm_splicer *splicer)
{
    struct pgm_socket_stats *stats = splicer->context->stats;
    uint64_t catching_up = 0;
    bool has_new_place = false;
    pgm_sort_renew_stand_in(splicer);
    PGM_FOR_EACH_TRACK(track, splicer) {
        watch_source(splicer, track);
        pgm_recovery_run(&splicer->recovery, track);
        pgm_absence_run(splicer, track);
        /* A program that dies before its first message must still get that one. */
        if (track->start && !pgm_places_find(splicer->places, track->stream))
            has_new_place |= pgm_places_advance(
                splicer->places, (pgm_place){ track->stream, track->start, track->is_detached });
        catching_up += track->state == PGM_CATCHING_UP && !track->is_ignored;
    }
    stats->streams_catching_up = catching_up;
    stats->positions_behind = catching_up ? pgm_splicer_backlog(splicer, NULL) : 0;
    run_calls(splicer);
    return has_new_place;
}

uint64_t pgm_splicer_deadline(const pgm_splicer *splicer)
{
    uint64_t deadline = splicer->recovery.wants_call ? splicer->context->now : splicer->call_at;
    deadline = pgm_min(deadline, pgm_absence_deadline(splicer));
    if (splicer->unnumbered.waits_until)
        deadline = pgm_min(deadline, splicer->unnumbered.waits_until);
    PGM_FOR_EACH_TRACK(track, splicer)
        deadline = pgm_min(deadline, pgm_recovery_deadline(track));
    return deadline;
}

static uint64_t first_untaken(const pgm_splicer *splicer, const pgm_track *track)
{
    pgm_item *item = &splicer->live->item;
    if (item->peer && splicer->presenter == track)
        return pgm_item_position(item);
    return track->loss.from ? track->loss.from : track->next;
}

bool pgm_splicer_note_finished(pgm_splicer *splicer)
{
    bool has_moved = false;
    PGM_FOR_EACH_TRACK(track, splicer) {
        const pgm_place place = { track->stream, first_untaken(splicer, track),
                                  track->is_detached };
        has_moved |= place.next && pgm_places_advance(splicer->places, place);
    }
    return has_moved;
}

bool pgm_splicer_note_finished_with(pgm_splicer *splicer, uint64_t stream, uint64_t position)
{
    const pgm_track *track = pgm_streams_find(splicer, stream);
    return track && position < first_untaken(splicer, track) &&
           pgm_places_advance(splicer->places,
                              (pgm_place){ stream, position + 1, track->is_detached });
}

static bool is_named(const pgm_track *track, const pgm_tsi_t *tsi)
{
    return !track->is_ignored && (!tsi || memcmp(&track->tsi, tsi, sizeof *tsi) == 0);
}

void pgm_splicer_skip(pgm_splicer *splicer, const pgm_tsi_t *tsi)
{
    pgm_item *item = &splicer->live->item;
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (!is_named(track, tsi))
            continue;
        if (item->peer && splicer->presenter == track && !item->is_event) {
            track->loss.from = pgm_item_position(item);
            track->loss.causes |= PGM_LOSS_SKIPPED;
            withdraw(splicer);
        }
        pgm_recovery_end_replay(&splicer->recovery, track);
        pgm_track_drop_held(track);
        pgm_track_lose(track, track->end, PGM_LOSS_SKIPPED);
    }
}

uint64_t pgm_splicer_backlog(const pgm_splicer *splicer, const pgm_tsi_t *tsi)
{
    uint64_t positions = 0;
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (is_named(track, tsi) && track->next)
            positions += track->end - pgm_min(track->end, track->next);
    }
    return positions;
}
