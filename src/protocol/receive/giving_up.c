#include "protocol/receive/giving_up.h"

#include "config/options.h"
#include "protocol/receive/peer.h"

#define PASSIVE_WAIT (200 * PGM_MS) /* for a repair that someone else asked for */
#define PASSIVE_PARITY_WAIT PGM_SECOND
#define SPM_WAIT (10 * PGM_SECOND)
#define ENDURANCE (12 * PGM_SECOND)       /* outlasts a path that is down and not dead */
#define LONGEST_SPACING (12 * PGM_SECOND) /* of full packets at 1 kbit/s */
#define LONGEST_SILENCE (20 * PGM_SECOND)

enum { TURNS_TO_WAIT = 32 };

/* The mean so far, which takes in the times when the source was idle. */
static uint64_t spacing_of_data(const pgm_peer *peer)
{
    const uint64_t heard_for =
        pgm_max(peer->parity.data_heard_at, peer->life.met_at) - peer->life.met_at;
    return pgm_min(heard_for / pgm_max(peer->stats->data_packets, 1), LONGEST_SPACING);
}

/* When a passive receiver stops hoping for a repair that someone else asked for, or for parity. */
static uint64_t passive_expiry(const pgm_peer *peer, const pgm_gap *gap)
{
    const uint64_t fixed = peer->context->config->nak_data_wait;
    const pgm_nak_timing *timing = &peer->naks.timing;
    const bool has_parity = peer->parity.modes & PGM_PARITY_PRM_PRO;
    const uint64_t others = 2 * (peer->spm.timing.reach_ms * PGM_MS + timing->repair_interval);
    /* The copy on the other path may be in a longer queue. */
    const uint64_t lag = peer->context->path_count > 1 ? peer->receiver->crowding.queue : 0;
    const uint64_t wait =
        fixed ? fixed : PASSIVE_WAIT + lag + (peer->spm.timing.reach_ms ? others : 0);
    const uint64_t expiry =
        pgm_later(gap->found_at, pgm_max(wait, has_parity ? PASSIVE_PARITY_WAIT : 0));
    if (fixed || !pgm_peer_is_parity_to_come(peer, gap->sqn))
        return expiry;
    /* A message leaves in one burst, and the source then pauses to keep to its rate. */
    const uint64_t pause = peer->window.group_size * timing->repair_interval;
    const uint64_t spacing = pgm_max(spacing_of_data(peer), timing->repair_interval);
    return pgm_max(expiry, pgm_max(peer->parity.data_heard_at, gap->found_at) +
                               pgm_max(PASSIVE_PARITY_WAIT, PGM_MISSED_IN_A_ROW * spacing + pause));
}

/* When a gap is given up whatever its retries, and why. */
static uint64_t expiry_of(const pgm_peer *peer, const pgm_gap *gap, uint32_t *cause)
{
    const pgm_config *config = peer->context->config;
    const uint64_t limit =
        peer->spm.has_come ? PGM_NEVER : SPM_WAIT + pgm_peer_extra_patience(peer);
    if (config->budget && (config->budget < limit || config->passive)) {
        *cause = PGM_LOSS_BUDGET | (config->passive ? PGM_LOSS_PASSIVE : 0U);
        return pgm_later(gap->found_at, config->budget);
    }
    *cause = config->passive ? PGM_LOSS_PASSIVE : PGM_LOSS_NO_SPM;
    return config->passive ? passive_expiry(peer, gap) : pgm_later(gap->found_at, limit);
}

uint64_t pgm_peer_gap_expiry(const pgm_peer *peer, const pgm_gap *gap)
{
    uint32_t cause;
    return expiry_of(peer, gap, &cause);
}

void pgm_peer_expire_gaps(pgm_peer *peer)
{
    pgm_rxw *window = &peer->window;
    uint32_t cause = 0;
    for (const pgm_gap *gap; (gap = pgm_rxw_oldest_gap(window)) &&
                             peer->context->now >= expiry_of(peer, gap, &cause);) {
        /* All that was missing as long goes with it, but for what may yet get its parity. */
        const uint64_t newest_group = (window->end - 1) & ~(uint64_t)(window->group_size - 1);
        const bool spares_newest = cause == PGM_LOSS_PASSIVE && gap->sqn < newest_group &&
                                   pgm_peer_is_parity_to_come(peer, newest_group);
        pgm_rxw_give_up_below(
            window, spares_newest ? pgm_min(gap->known_end, newest_group) : gap->known_end, cause);
    }
}

static bool are_retries_set(const pgm_config *config, bool lacks_ncf)
{
    const int option = lacks_ncf ? PGM_SO_NCF_RETRIES : PGM_SO_DATA_RETRIES;
    return pgm_config_origin(config, option) != PGM_FROM_DEFAULT ||
           pgm_config_origin(config, PGM_SO_RETRIES) != PGM_FROM_DEFAULT;
}

bool pgm_peer_has_set_retries(const pgm_peer *peer)
{
    const pgm_config *config = peer->context->config;
    return are_retries_set(config, true) || are_retries_set(config, false);
}

/* On a long path the retries would otherwise go on for minutes after the source has left. */
static bool is_beyond_hope(const pgm_peer *peer)
{
    const pgm_nak_timing *timing = &peer->naks.timing;
    /* A path that loses two packets in five may lose ten in a row. */
    const uint64_t turns = 2 + (pgm_clamp(peer->spm.sent_per_heard, 16, 32) - 16) * 3 / 4;
    return pgm_peer_silent_for(peer) >= LONGEST_SILENCE + turns * timing->repair_interval +
                                            2 * timing->steady_queued +
                                            pgm_peer_extra_patience(peer);
}

/* Retries that the user did not set are not spent before the path and the rate have had time. */
static bool must_endure(const pgm_peer *peer, const pgm_gap *gap, bool lacks_ncf)
{
    const pgm_nak_timing *timing = &peer->naks.timing;
    if (are_retries_set(peer->context->config, lacks_ncf))
        return false;
    const uint64_t age = peer->context->now - gap->found_at;
    if (age < pgm_peer_extra_patience(peer) ||
        peer->context->now < peer->naks.served_at + pgm_peer_extra_patience(peer))
        return true;
    /* A source that waits for us keeps the packet. Repairs show that its turn will come, and a long
     * reach that a full queue may drop it several times. */
    if (pgm_peer_reports_progress(peer) &&
        (peer->context->now < peer->naks.served_at + ENDURANCE ||
         age < ENDURANCE + peer->spm.timing.reach_ms * PGM_MS * 2 * PGM_MISSED_IN_A_ROW))
        return true;
    /* While a source works through our backlog, each try waits for all of that. */
    if (peer->context->now < peer->naks.served_at + ENDURANCE &&
        age < PGM_MISSED_IN_A_ROW * timing->repair_interval * peer->naks.most_gaps)
        return true;
    /* On a very slow link, each receiver's turn at such a source may be many minutes apart. */
    if (pgm_peer_reports_progress(peer) && !peer->life.is_silent &&
        peer->context->now <
            pgm_max(peer->naks.served_at, gap->found_at) +
                TURNS_TO_WAIT * timing->repair_interval * pgm_max(timing->crowd, 1))
        return true;
    if (peer->life.is_silent && !pgm_peer_seems_gone(peer, gap->found_at) && age < PGM_QUEUE_WAIT)
        return true;
    if (peer->spm.has_timing)
        return age < ENDURANCE + PGM_MISSED_IN_A_ROW *
                                     (timing->repair_interval + pgm_nak_answer_time(timing));
    return !lacks_ncf &&
           peer->context->now < pgm_max(gap->found_at, peer->naks.repair_heard_at) +
                                    PGM_MISSED_IN_A_ROW * spacing_of_data(peer) &&
           age < PGM_MISSED_IN_A_ROW * PGM_QUEUE_WAIT;
}

/* With its retries spent, a gap still waits, and asks no more, while the answer to its first NAK
 * may be on the way; and while silence after a FIN may mean that the source has left, which would
 * be the true cause. */
static bool awaits_last_word(const pgm_peer *peer, const pgm_gap *gap, uint64_t asked_at)
{
    const bool is_trip_unknown =
        !peer->naks.timing.was_answered && !peer->context->config->nak_repeat;
    if (is_trip_unknown && peer->context->now < gap->found_at + PGM_LONGEST_TRIP)
        return true;
    const uint64_t on_the_way =
        pgm_max(is_trip_unknown ? PGM_LONGEST_TRIP : pgm_nak_answer_time(&peer->naks.timing),
                peer->spm.timing.reach_ms * PGM_MS);
    return peer->life.ending == PGM_BY_FIN && peer->life.heard_at < asked_at + on_the_way;
}

/* Answers to nearer receivers pass for answers to us, and make a long path seem short. */
static bool is_answer_too_far(const pgm_peer *peer, const pgm_gap *gap)
{
    const pgm_config *config = peer->context->config;
    const uint64_t trip = peer->presence.least_delay * 9 / 4;
    return !config->nak_repeat && !config->nak_data_wait && trip > PGM_LONG_QUEUE / 8 &&
           peer->context->now <
               pgm_max(gap->asked_at, gap->found_at) + pgm_min(trip, PGM_LONGEST_TRIP);
}

pgm_gap_prospect pgm_peer_spend_try(pgm_peer *peer, pgm_gap *gap, bool lacks_ncf)
{
    const pgm_config *config = peer->context->config;
    const pgm_outbox *outbox = &peer->context->outbox;
    /* A source that waits for us sits out an outage for `evict`, and keeps the packet. */
    if (pgm_peer_reports_progress(peer) && !are_retries_set(config, lacks_ncf) &&
        config->evict > ENDURANCE && peer->life.is_silent &&
        pgm_peer_silent_for(peer) < config->evict)
        return PGM_GAP_ASK_AGAIN;
    const bool has_not_left =
        outbox->is_cut_off || (lacks_ncf && outbox->stuck_at >= gap->asked_at);
    if (has_not_left &&
        peer->context->now < pgm_max(gap->found_at, outbox->cut_off_at) + LONGEST_SILENCE)
        return PGM_GAP_ASK_AGAIN;
    if (outbox->is_cut_off && !are_retries_set(config, lacks_ncf)) {
        pgm_rxw_give_up(&peer->window, gap, PGM_LOSS_LINK_DOWN);
        return PGM_GAP_GIVEN_UP;
    }
    const bool is_spent = lacks_ncf ? ++gap->ncf_tries > config->ncf_retries
                                    : ++gap->data_tries > config->data_retries;
    if (!are_retries_set(config, lacks_ncf) && is_beyond_hope(peer)) {
        pgm_rxw_give_up_below(&peer->window, peer->window.end, PGM_LOSS_SOURCE_GONE);
        return PGM_GAP_GIVEN_UP;
    }
    if (!is_spent || must_endure(peer, gap, lacks_ncf))
        return PGM_GAP_ASK_AGAIN;
    if (lacks_ncf && gap->spent_at == 0)
        gap->spent_at = peer->context->now;
    const uint32_t cause = outbox->is_cut_off                         ? PGM_LOSS_LINK_DOWN
                           : pgm_peer_seems_gone(peer, gap->found_at) ? PGM_LOSS_SOURCE_GONE
                                                                      : PGM_LOSS_RETRIES_SPENT;
    if (is_answer_too_far(peer, gap) || (lacks_ncf && awaits_last_word(peer, gap, gap->spent_at)))
        return PGM_GAP_ONLY_WAIT;
    /* If nobody answers, what waits behind for a placeholder need not wait as long again. */
    if (lacks_ncf && peer->window.gap_count == peer->window.max_gaps &&
        peer->naks.served_at < gap->found_at)
        pgm_rxw_give_up_below(&peer->window, gap->known_end, cause);
    else
        pgm_rxw_give_up(&peer->window, gap, cause);
    return PGM_GAP_GIVEN_UP;
}
