#include "protocol/durable/absence.h"

#include "config/local.h"
#include "protocol/durable/streams.h"

#define TRIAL (200 * PGM_MS)
#define ASK_INTERVAL (20 * PGM_MS)

/* Switches take up to two seconds to stop a stream. A source that starts on the same host meanwhile
 * is met no later than this. */
#define LONGEST_ABSENCE (5 * PGM_SECOND)

static bool has_neighbour(const pgm_receiver *live, const pgm_peer *source)
{
    for (uint32_t place = 0; place < live->peers.heap.count; place++) {
        const pgm_peer *other = pgm_peer_at(&live->peers, place);
        if (other == source || other->life.is_over)
            continue;
        for (unsigned path = 0; path < live->context->path_count; path++) {
            const pgm_addr *address = &source->paths.each[path].source;
            if (address->family && pgm_addr_same_host(address, &other->paths.each[path].source))
                return true;
        }
    }
    return false;
}

/* A source that serves the replay stays until that is over, so its ending cannot be missed. One
 * that heeds this receiver's reports must go on getting them. */
static bool can_do_without(const pgm_splicer *splicer, const pgm_track *track,
                           const pgm_peer *source)
{
    return track->replay.ticket && track->replay.is_of_source && track->is_heard && source &&
           !pgm_peer_may_be_waited_for(source) && !source->gauge.is_followed &&
           !source->feedback.acks.is_acker && !has_neighbour(splicer->live, source);
}

static bool hears_by_multicast(const pgm_context *context)
{
    return context->link.receivers_hear_each_other && !pgm_config_is_local(context->config);
}

static void begin_trial(pgm_track *track, uint64_t now)
{
    track->chase.since = now;
    track->chase.next = track->next;
    track->chase.end = track->end;
    track->chase.dropped_end = track->dropped_end;
}

/* What came live could not all be held, and the replay went less than half as fast again. */
static bool is_losing_chase(const pgm_track *track)
{
    const uint64_t gained = track->next - track->chase.next;
    const uint64_t grown = track->end - track->chase.end;
    return track->dropped_end > pgm_max(track->chase.dropped_end, track->next) && gained > 0 &&
           gained / 3 < grown / 2;
}

static void leave(pgm_splicer *splicer, pgm_track *track, const pgm_peer *source)
{
    pgm_absence *absence = &splicer->absence;
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
        absence->shut_out[path] = source->paths.each[path].source;
    absence->has_changed = true;
    absence->track = track;
    absence->ends_at = splicer->context->now + LONGEST_ABSENCE;
    absence->ask_at = splicer->context->now;
    track->chase.stale_end = track->chase.unheard_from = UINT64_MAX;
}

static void come_back(pgm_splicer *splicer, pgm_track *track, const pgm_peer *source)
{
    splicer->absence = (pgm_absence){ .has_changed = true };
    track->chase.stale_end = track->run_end;
    track->chase.unheard_from = source ? source->window.end : 0;
    begin_trial(track, splicer->context->now);
}

static void ask_for_end(pgm_splicer *splicer, const pgm_track *track)
{
    pgm_seeker *seeker = &splicer->recovery.seeker;
    pgm_server *server = pgm_seeker_find(seeker, &track->replay.server);
    if (server)
        pgm_search_ask(seeker, &(pgm_search){ .stream = track->stream, .wanted = UINT64_MAX },
                       server);
    splicer->absence.ask_at = splicer->context->now + ASK_INTERVAL;
}

void pgm_absence_prepare(pgm_splicer *splicer)
{
    const pgm_track *track = splicer->absence.track;
    pgm_peer *source = track ? pgm_streams_source(splicer, track) : NULL;
    if (source && source->life.ending == PGM_NOT_ENDING)
        pgm_peer_hear(source);
}

void pgm_absence_run(pgm_splicer *splicer, pgm_track *track)
{
    const uint64_t now = splicer->context->now;
    if (splicer->absence.track == track) {
        const pgm_peer *source = pgm_streams_source(splicer, track);
        if (now >= splicer->absence.ends_at || pgm_track_is_near(track) ||
            !can_do_without(splicer, track, source))
            come_back(splicer, track, source);
        else if (now >= splicer->absence.ask_at)
            ask_for_end(splicer, track);
    } else if (!track->replay.ticket) {
        track->chase.since = 0;
    } else if (track->chase.since == 0) {
        begin_trial(track, now);
    } else if (now >= track->chase.since + TRIAL) {
        const pgm_peer *source = pgm_streams_source(splicer, track);
        if (!splicer->absence.track && hears_by_multicast(splicer->context) &&
            is_losing_chase(track) && can_do_without(splicer, track, source))
            leave(splicer, track, source);
        begin_trial(track, now);
    }
}

uint64_t pgm_absence_deadline(const pgm_splicer *splicer)
{
    const pgm_track *track = splicer->absence.track;
    if (!track)
        return PGM_NEVER;
    return track->replay.ticket && !pgm_track_is_near(track) ? splicer->absence.ask_at
                                                             : splicer->context->now;
}

bool pgm_absence_explains_gap(pgm_track *track, const pgm_peer *source)
{
    const uint64_t from = track->chase.unheard_from;
    if (from == 0 || memcmp(&source->tsi, &track->tsi, sizeof track->tsi) != 0)
        return false;
    if (source->window.end > from)
        track->chase.unheard_from = 0;
    return true;
}
