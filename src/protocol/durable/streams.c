#include "protocol/durable/streams.h"

#include "base/log.h"

pgm_track *pgm_streams_find(const pgm_splicer *splicer, uint64_t stream)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->stream == stream)
            return track;
    }
    return NULL;
}

/* Its place stays, so it can be taken up again. */
static bool make_room(pgm_splicer *splicer)
{
    if (splicer->track_count < PGM_MAX_STREAMS)
        return true;
    PGM_FOR_EACH_TRACK(track, splicer) {
        const pgm_place *place = pgm_places_find(splicer->places, track->stream);
        if (!track->is_heard && !track->replay.ticket && !pgm_chain_first(&track->held) &&
            !pgm_track_has_notice(track) && track != splicer->presenter &&
            track != splicer->absence.track && (!place || place->next == track->next)) {
            pgm_track_free(track);
            splicer->track_count--;
            return true;
        }
    }
    if (splicer->context->stats->streams_refused++ == 0)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "a durable stream is only followed live, because %d others are followed already",
                PGM_MAX_STREAMS);
    return false;
}

static bool has_read_another(const pgm_splicer *splicer)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->told_state != PGM_UNSURE)
            return true;
    }
    return splicer->has_history;
}

pgm_track *pgm_streams_follow(pgm_splicer *splicer, uint64_t stream, bool is_detached)
{
    const pgm_config *config = splicer->context->config;
    pgm_track *track = pgm_streams_find(splicer, stream);
    if (track || !make_room(splicer) || !(track = pgm_track_new(splicer->live, stream, 0)))
        return track;
    const pgm_place *place = pgm_places_find(splicer->places, stream);
    track->is_detached = is_detached;
    track->is_news = !place && has_read_another(splicer);
    if (place) {
        track->next = place->next;
    } else if (splicer->has_history) {
        track->next = 1;
    } else if (config->join == PGM_JOIN_POSITION) {
        track->next = config->join_position;
        splicer->has_history = true;
    }
    pgm_chain_append(&splicer->tracks, &track->link);
    splicer->track_count++;
    return track;
}

pgm_peer *pgm_streams_source(const pgm_splicer *splicer, const pgm_track *track)
{
    pgm_peer *peer = pgm_peer_find(splicer->live, &track->tsi);
    return peer && peer->numbering.stream == track->stream ? peer : NULL;
}

uint64_t pgm_streams_first(const pgm_peer *source)
{
    const pgm_numbering *numbering = &source->numbering;
    if (numbering->first.position)
        return numbering->first.position;
    return source->join.is_from_first ? numbering->run_from : 0;
}

/* What is left of the stream's former source is lost, unless the program has refused that one. */
static void begin_with_source(pgm_splicer *splicer, pgm_track *track, const pgm_peer *source)
{
    const uint64_t first = pgm_streams_first(source);
    const uint64_t start = first ? first : source->numbering.run_from;
    pgm_recovery_end_replay(&splicer->recovery, track);
    if (track->next && start > track->next && !track->is_ignored) {
        pgm_track_lose(track, start, PGM_LOSS_SOURCE_GONE);
        track->loss.tsi = track->tsi;
    }
    track->next = pgm_max(track->next, start);
    if (first == 0)
        pgm_track_lose_some(track);
}

pgm_track *pgm_streams_meet(pgm_splicer *splicer, pgm_peer *peer)
{
    const uint64_t stream = peer->numbering.stream;
    if (stream == 0 ||
        (splicer->goes_by_source && !pgm_streams_first(peer) && !peer->numbering.run_from))
        return NULL;
    pgm_track *track = pgm_streams_follow(splicer, stream, false);
    if (!track || (track->met_at == peer->life.met_at &&
                   memcmp(&track->tsi, &peer->tsi, sizeof peer->tsi) == 0))
        return track;
    if (peer->life.met_at >= track->met_at) {
        if (splicer->goes_by_source)
            begin_with_source(splicer, track, peer);
        peer->numbering.splicing = PGM_STILL_SPLICING;
        track->tsi = peer->tsi;
        track->met_at = peer->life.met_at;
        track->is_ignored = false;
        track->search.ticket = 0;
        track->surveyed_until = track->chase.unheard_from = 0;
        memcpy(track->address, peer->stats->address, sizeof track->address);
    }
    return track;
}
