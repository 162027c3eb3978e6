#include "protocol/send/rations.h"

#include "protocol/send/source.h"

#include <math.h>

#define LONGEST_DEFERRAL (10 * PGM_SECOND)
#define TIME_FOR_TRIES (3 * PGM_SECOND)
#define TRUST_INTERVAL (3 * PGM_SECOND)
#define READERS_TRUST_INTERVAL (200 * PGM_MS)
#define RETRIAL_INTERVAL PGM_SECOND

enum {
    NEEDY_SHARE = 10, /* one part in this of `total-rate`, or of the pace */
    HEAVY_LOSS = 45,  /* percent */
    HISTORY_BACKLOG = 32,
    REPAIRS_ON_TRUST = 16,
    WINDOWS_TO_PACE = 3,
    REPAIRS_PER_RETRIAL = 32, /* so retrials take little of a slow link */
    REPAIRS_PER_SPM = 64
};

void pgm_rations_init(pgm_rations *rations, const pgm_config *config)
{
    pgm_bucket_set_rate(&rations->needy, config->total_rate / NEEDY_SHARE);
}

static uint64_t oldest_request(const pgm_source *source, const pgm_member *member)
{
    return pgm_sqn_unwrap(pgm_roster_peek(member).sqn, source->sent_end);
}

/* Before any SPM tells a receiver how much it lost, all that shows is that nothing has reached it
 * since the repair that it asks for again. */
static bool loses_heavily(const pgm_source *source, const pgm_member *member, uint64_t sqn)
{
    const pgm_tx_packet *packet = pgm_txw_get(&source->txw, sqn);
    return member->who.stats->loss_percent >= HEAVY_LOSS ||
           (packet && member->reception.has_report &&
            member->reception.reached_at < packet->repaired_at);
}

static bool is_needy(const pgm_source *source, const pgm_member *member)
{
    const struct pgm_receiver_stats *stats = member->who.stats;
    return source->context->config->total_rate &&
           (stats->flags & PGM_RECEIVER_CRYBABY || stats->loss_percent >= HEAVY_LOSS ||
            (member->count > 0 && loses_heavily(source, member, oldest_request(source, member))) ||
            (member->count >= HISTORY_BACKLOG &&
             oldest_request(source, member) < member->history_end));
}

/* Rather than lose what a few tries would save, the others give way. */
static bool is_urgent(const pgm_source *source, const pgm_member *member, uint64_t sqn)
{
    const pgm_txw *txw = &source->txw;
    const pgm_config *config = source->context->config;
    const pgm_tx_packet *packet = pgm_txw_get(txw, sqn);
    if (!packet || loses_heavily(source, member, sqn))
        return !packet;
    const uint64_t age = source->context->now - packet->stored_at;
    const uint64_t capacity = pgm_min(txw->max_packets, txw->max_bytes / packet->block_size);
    const uint64_t to_come = capacity - pgm_min(capacity, txw->end - sqn);
    const double lasts = (double)to_come * (double)(source->packet_overhead + packet->length) *
                         source->total_rate.us_per_unit;
    return age >= LONGEST_DEFERRAL || to_come < capacity / 2 || lasts < (double)TIME_FOR_TRIES ||
           (config->txw_age && age + TIME_FOR_TRIES > config->txw_age);
}

static bool must_yield(const pgm_source *source, const pgm_member *member)
{
    return source->context->now < source->rations.data_waits_until && is_needy(source, member);
}

void pgm_rations_note_request(const pgm_source *source, pgm_member *member, uint64_t sqn)
{
    if (source->context->config->total_rate && is_urgent(source, member, sqn))
        member->urgent = member->count;
}

/* Every repair crosses every path, so the paces of receivers behind one link must not add up. */
static void charge_for_others(const pgm_source *source, pgm_member *member)
{
    pgm_bucket *pace = &member->reception.repairs;
    const pgm_rations *rations = &source->rations;
    if (member->repairs_seen == rations->repairs)
        return;
    pgm_bucket_charge(pace, rations->repairs - member->repairs_seen, rations->repaired_at);
    pgm_bucket_forgive(pace, rations->repaired_at + (uint64_t)pace->us_per_unit);
    member->repairs_seen = rations->repairs;
}

uint64_t pgm_rations_wait(pgm_source *source, pgm_member *member)
{
    const uint64_t now = source->context->now;
    if (pgm_rations_refuse(source, member,
                           pgm_txw_get(&source->txw, oldest_request(source, member))))
        return 0;
    if (source->congestion)
        charge_for_others(source, member);
    uint64_t wait = pgm_reception_wait(&member->reception, now);
    if (wait == 0 && source->congestion)
        wait = pgm_flight_wait_for(source, member);
    if (wait == 0 && must_yield(source, member) && member->urgent == 0 &&
        !is_urgent(source, member, oldest_request(source, member)))
        wait =
            pgm_min(pgm_bucket_wait(&source->rations.needy, now), source->rations.data_waits_until);
    return wait;
}

void pgm_rations_charge(pgm_source *source, pgm_member *member, uint16_t payload, size_t bytes)
{
    pgm_rations *rations = &source->rations;
    const uint64_t now = source->context->now;
    member->repairs_seen = ++rations->repairs;
    rations->repaired_at = now;
    if (must_yield(source, member)) {
        pgm_bucket_forgive(&rations->needy, now + PGM_BUCKET_DEPTH_US);
        pgm_bucket_charge(&rations->needy, bytes, now);
    }
    if (source->fin_sent_at && !member->reception.lossy_since &&
        rations->late_repairs++ < WINDOWS_TO_PACE * (source->txw.end - source->txw.trail))
        rations->late_time += (uint64_t)member->reception.repairs.us_per_unit;
    /* On a slow link, even the one repair a second that always goes would crowd out the data. */
    if (source->pace.rate && member->reception.lossy_since && pgm_is_written_off(source, member))
        member->reception.repairs.paid_until =
            fmax(member->reception.repairs.paid_until,
                 (double)(now + NEEDY_SHARE * pgm_repair_interval(source)));
    if (payload >= member->reception.trial.payload)
        member->tried_large_at = now;
    /* Only the next tally shows a receiver that repairs were lost. */
    rations->since_spm += member->reception.has_report;
    if (pgm_reception_charge(&member->reception, now, payload, bytes,
                             source->tally + source->repairs.staged_count) ||
        rations->since_spm >= REPAIRS_PER_SPM) {
        rations->since_spm = 0;
        pgm_spm_request(source);
    }
}

bool pgm_rations_are_short(const pgm_source *source, const pgm_member *member)
{
    return member->rests_until || member->reception.lossy_since || is_needy(source, member);
}

static uint64_t retrial_interval(const pgm_source *source)
{
    return pgm_max(RETRIAL_INTERVAL, REPAIRS_PER_RETRIAL * pgm_repair_interval(source));
}

/* The whole group may be waiting for this packet, and the reader's time to eviction is running. */
static uint64_t trust_interval(const pgm_source *source, const pgm_member *member)
{
    if (member->who.stats->flags & PGM_RECEIVER_SMALL_MTU)
        return pgm_max(TRUST_INTERVAL, retrial_interval(source));
    const bool is_waited_for = pgm_node_is_chained(&member->in_flow) &&
                               !member->reception.lossy_since && member->reader.held_since;
    return is_waited_for ? pgm_min(READERS_TRUST_INTERVAL + pgm_reach_trip(source), TRUST_INTERVAL)
                         : TRUST_INTERVAL;
}

/* A path that loses three packets in four needs four times the tries. */
static uint64_t repairs_on_trust(const pgm_member *member)
{
    const uint64_t loss =
        pgm_node_is_chained(&member->in_flow) ? member->who.stats->loss_percent : 0;
    return loss < PGM_HOPELESS_PERCENT ? (uint64_t)REPAIRS_ON_TRUST * 100 / (100 - loss)
                                       : REPAIRS_ON_TRUST;
}

bool pgm_rations_are_spent(const pgm_source *source, pgm_member *member,
                           const pgm_tx_packet *packet)
{
    const pgm_reception *reception = &member->reception;
    const uint64_t now = source->context->now;
    const bool may_not_fit =
        reception->trial.has_failed && packet->length > reception->latest.largest;
    if (packet->repairs < repairs_on_trust(member) || !reception->has_report ||
        (reception->suspicion == 0 && reception->reached_at > packet->repaired_at && !may_not_fit))
        return false;
    if (now < pgm_max(member->trusted_at, packet->repaired_at) + trust_interval(source, member))
        return true;
    member->trusted_at = now;
    return false;
}

bool pgm_is_written_off(const pgm_source *source, const pgm_member *member)
{
    const uint64_t since = member->reception.lossy_since;
    const uint32_t flags = member->who.stats->flags;
    const bool is_hopeless = (since && flags & PGM_RECEIVER_EVICTED) ||
                             pgm_has_stayed_lossy(&member->reception, source->context);
    /* Behind a queue that the source fills, giving it up would only bring the flood back. */
    return flags & (PGM_RECEIVER_SMALL_MTU | PGM_RECEIVER_EXCUSED) ||
           (is_hopeless && !member->reception.is_swamped);
}

bool pgm_is_dismissed(const pgm_source *source, const pgm_member *member)
{
    const uint64_t grace = member->who.stats->flags & PGM_RECEIVER_SMALL_MTU
                               ? 0
                               : pgm_time_to_recover(&member->reception);
    return source->fin_sent_at && !pgm_node_is_chained(&member->in_flow) &&
           pgm_is_written_off(source, member) &&
           source->context->now >= source->fin_sent_at + grace;
}

bool pgm_rations_refuse(const pgm_source *source, const pgm_member *member,
                        const pgm_tx_packet *packet)
{
    return pgm_is_dismissed(source, member) ||
           (packet && member->who.stats->flags & PGM_RECEIVER_SMALL_MTU &&
            packet->length >= member->reception.trial.payload &&
            source->context->now < member->tried_large_at + retrial_interval(source));
}
