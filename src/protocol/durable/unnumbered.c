#include "protocol/durable/unnumbered.h"

#include "base/log.h"
#include "protocol/durable/streams.h"

#define GLANCE (50 * PGM_MS)

static bool wants_only_oldest(const pgm_config *config)
{
    return config->join == PGM_JOIN_OLDEST && config->cursor[0] == '\0';
}

static const pgm_place *detached_place(const pgm_splicer *splicer)
{
    for (unsigned i = splicer->places->count; i-- > 0;) {
        if (splicer->places->each[i].is_detached)
            return &splicer->places->each[i];
    }
    return NULL;
}

static uint64_t end_of_wait(const pgm_splicer *splicer, const pgm_peer *peer)
{
    const pgm_config *config = splicer->context->config;
    const uint64_t met_at = splicer->unnumbered.met_at;
    if (detached_place(splicer))
        return pgm_later(met_at, config->catch_up_wait);
    if (pgm_seeker_knows(&splicer->recovery.seeker, 0) || !wants_only_oldest(config))
        return met_at + pgm_min(PGM_SEARCH_ROUND, config->catch_up_wait);
    return peer->join.is_from_first ? 0 : splicer->opened_at + GLANCE;
}

static bool is_recorded(const pgm_splicer *splicer)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->is_detached && pgm_seeker_knows(&splicer->recovery.seeker, track->stream))
            return true;
    }
    return false;
}

/* Returns whether there is a loss to tell first. */
static bool go_live(pgm_splicer *splicer)
{
    const pgm_place *place = detached_place(splicer);
    bool has_lost = false;
    if (place)
        pgm_streams_follow(splicer, place->stream, true);
    splicer->unnumbered.comes_live = true;
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (!track->is_detached)
            continue;
        pgm_recovery_end_replay(&splicer->recovery, track);
        track->is_ignored = has_lost = true;
        track->next = pgm_max(track->next, 1);
        pgm_track_lose_some(track);
    }
    if (!wants_only_oldest(splicer->context->config))
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "a source has no journal and no recorder answers for it, so it is followed live, "
                "and neither `cursor` nor `join` holds for it");
    return has_lost;
}

pgm_handling pgm_unnumbered_judge(pgm_splicer *splicer, const pgm_peer *peer)
{
    pgm_unnumbered *self = &splicer->unnumbered;
    const uint64_t now = splicer->context->now;
    self->waits_until = 0;
    if (self->met_at == 0 && !self->comes_live &&
        (!wants_only_oldest(splicer->context->config) ||
         pgm_seeker_knows(&splicer->recovery.seeker, 0))) {
        splicer->call_at = now;
        splicer->call_interval = 0;
    }
    self->met_at = self->met_at ? self->met_at : now;
    if (self->comes_live)
        return PGM_HAND_OVER;
    if (is_recorded(splicer))
        return PGM_TAKEN;
    if (now < end_of_wait(splicer, peer)) {
        self->waits_until = end_of_wait(splicer, peer);
        return PGM_WITHHOLD;
    }
    /* The item is in the way of the report, and so becomes a part of the loss. */
    return go_live(splicer) ? PGM_TAKEN : PGM_HAND_OVER;
}
