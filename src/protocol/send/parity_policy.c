#include "protocol/send/parity_policy.h"

#include "protocol/send/source.h"

#include <math.h>

#define VETO_TIME (60 * PGM_SECOND)
#define SHORTEST_PERIOD (50 * PGM_MS)
#define LOSER_MEMORY (10 * PGM_SECOND)
#define STALE (2 * PGM_SECOND)
#define FIRST_REST (2 * PGM_SECOND)
#define LONGEST_REST (64 * PGM_SECOND)

#define FAR_TRIP (10 * PGM_MS)
#define LONGEST_FILL (50 * PGM_MS) /* a receiver waits for a group's end before it asks */
#define SHORT_QUEUE (5 * PGM_MS)
#define REPORT_INTERVAL (100 * PGM_MS) /* between reports from any of the receivers */

#define LEAST_LOSS 0.002
#define MOST_LOSS 0.15
#define LOSS_RISE 0.03
#define WAITING_SHARE 0.01 /* of the messages may wait for a repair */
#define TRIPS_PER_REPAIR 2
#define LEAST_UNCOVERED 0.001
#define MOST_UNCOVERED 0.04
#define TOO_MANY_ASKED 0.2 /* of the losses; bursts defeat the parity */
#define FUTILE 0.6
#define MANY_REPAIRS (1.0 / 16) /* two in a group, so that one packet may serve for both */

enum {
    PACKETS_PER_PERIOD = 64,
    LOSS_MEMORY = 2048,  /* packets */
    REPAIR_MEMORY = 512, /* likewise */
    TELLING_PACKETS = 256,
    TELLING_LOSSES = 48,
    PACKETS_PER_REPORT = 256,
    SHORTEST_STRIDE = 4,
    MANY_RECEIVERS = 4,
    GROUPS_IN_WINDOW = 4,
    ANNOUNCEMENTS = 3
};

static bool is_in_force(const pgm_parity_policy *policy)
{
    return policy->proactive > 0 || policy->is_on_demand;
}

static void publish(pgm_source *source, enum pgm_parity_cause cause)
{
    const pgm_parity_policy *policy = &source->parity;
    struct pgm_socket_stats *stats = source->context->stats;
    stats->parity_group = policy->is_on_demand ? source->context->config->fec_group : 0;
    stats->parity_stride = policy->proactive ? policy->stride : 0;
    stats->parity_proactive = policy->proactive;
    stats->parity_cause = cause;
}

void pgm_parity_policy_init(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    pgm_parity_policy *policy = &source->parity;
    policy->stride = config->fec_group;
    policy->period.began = source->context->now;
    if (!config->fec_is_auto) {
        policy->proactive = config->fec_proactive;
        policy->is_on_demand = config->fec_on_demand;
        publish(source, config->fec_group ? PGM_PARITY_FIXED : PGM_PARITY_OFF);
        return;
    }
    const uint64_t window = (uint64_t)GROUPS_IN_WINDOW * config->fec_group;
    policy->is_automatic = source->sizes.can_offer_parity && config->txw_packets >= window &&
                           config->txw_bytes >= window * config->mtu;
    publish(source, policy->is_automatic ? PGM_PARITY_CLEAN : PGM_PARITY_NO_ROOM);
}

static void enforce(pgm_source *source, uint32_t proactive, uint32_t stride, bool is_on_demand)
{
    pgm_parity_policy *policy = &source->parity;
    const uint64_t end = source->txw.end;
    if (!is_in_force(policy) && (proactive > 0 || is_on_demand))
        policy->first = end;
    if (policy->proactive == 0)
        source->proactive.protected_end = end;
    if ((proactive > 0) != (policy->proactive > 0) || is_on_demand != policy->is_on_demand ||
        (proactive > 0 && stride != policy->stride))
        policy->announcements = ANNOUNCEMENTS;
    policy->proactive = proactive;
    policy->stride = stride;
    policy->is_on_demand = is_on_demand;
    policy->was_on_demand |= is_on_demand;
}

static bool is_vetoed(const pgm_source *source)
{
    return source->context->now < source->parity.vetoed_until;
}

/* A plain SPMR tells nothing: every receiver sends those before it knows its source. */
bool pgm_parity_policy_hear(pgm_source *source, const pgm_packet *packet)
{
    pgm_parity_policy *policy = &source->parity;
    const bool is_unable = packet->has & PGM_HAS_RECEIVER
                               ? !(packet->receiver.flags & PGM_RECEIVER_READS_PARITY)
                               : packet->type == PGM_NAK || packet->type == PGM_ACK;
    if (!policy->is_automatic || !is_unable)
        return false;
    const bool was_in_force = is_in_force(policy);
    policy->vetoed_until = source->context->now + VETO_TIME;
    enforce(source, 0, policy->stride, false);
    publish(source, PGM_PARITY_OLD_RECEIVER);
    return was_in_force;
}

static void add_to_pool(const pgm_source *source, pgm_loss_pool *pool, uint64_t due,
                        uint64_t missed)
{
    /* One report may cover hours. */
    const double weight = fmin(1, LOSS_MEMORY / (double)due);
    const double kept = exp(-weight * (double)due / LOSS_MEMORY);
    pool->due = pool->due * kept + weight * (double)due;
    pool->missed = pool->missed * kept + weight * (double)pgm_min(missed, due);
    pool->heard_at = source->context->now;
    pool->heard_sqn = source->sent_end;
}

static double loss_of(const pgm_loss_pool *pool)
{
    return pool->missed / fmax(pool->due, TELLING_PACKETS);
}

/* Receivers that lose nothing say nothing. */
static void fade_if_stale(const pgm_source *source, pgm_loss_pool *pool)
{
    if (pool->missed == 0 || source->context->now < pool->heard_at + STALE ||
        source->sent_end < pool->heard_sqn + LOSS_MEMORY)
        return;
    add_to_pool(source, pool, LOSS_MEMORY, 0);
}

/* Those that lose nothing would water the loss down, and one on a hopeless path would have the
 * whole group pay for it. */
static bool counts(const pgm_member *member)
{
    return member->who.stats->naks > 0 && !member->reception.lossy_since &&
           !(member->who.stats->flags & (PGM_RECEIVER_CRYBABY | PGM_RECEIVER_SMALL_MTU));
}

static bool is_far(const pgm_member *member)
{
    return member->reception.empty_trip >= FAR_TRIP;
}

void pgm_parity_policy_note_loss(pgm_source *source, const pgm_member *member, uint64_t due,
                                 uint64_t missed)
{
    pgm_parity_policy *policy = &source->parity;
    const pgm_reception *reception = &member->reception;
    if (!policy->is_automatic || due == 0 || !counts(member) ||
        (missed == 0 && source->context->now >= member->asked_at + LOSER_MEMORY))
        return;
    add_to_pool(source, &policy->all, due, missed);
    if (!is_far(member))
        return;
    add_to_pool(source, &policy->far, due, missed);
    policy->period.far_due += due;
    policy->period.far_missed += pgm_min(missed, due);
    const double gain =
        policy->trip > 0 ? fmin(fmax((double)due / REPAIR_MEMORY, 1.0 / 8), 0.5) : 1;
    const uint64_t queue = reception->trip - pgm_min(reception->trip, reception->empty_trip);
    policy->trip += gain * ((double)reception->empty_trip - policy->trip);
    policy->queue += gain * ((double)queue - policy->queue);
}

void pgm_parity_policy_note_requests(pgm_source *source, const pgm_member *member, uint64_t count)
{
    if (source->parity.is_automatic && counts(member) && is_far(member))
        source->parity.period.far_asked += count;
}

void pgm_parity_policy_pass_over(pgm_source *source, uint64_t end)
{
    source->parity.first = pgm_max(source->parity.first, end);
    source->parity.misfits++;
}

static void begin_rest(pgm_parity_rest *rest, uint64_t now)
{
    const bool is_relapse = rest->until && now < rest->until + LONGEST_REST;
    rest->length = is_relapse ? pgm_min(2 * rest->length, LONGEST_REST) : FIRST_REST;
    rest->until = now + rest->length;
}

/* The least parity for a stride that leaves few random losses unrepaired. A lost packet stays lost
 * if `count` or more of the others in its block are lost too. */
static unsigned parity_for(double loss, unsigned stride, double packets_per_trip)
{
    const double held_up = loss * packets_per_trip * TRIPS_PER_REPAIR;
    const double uncovered = fmin(fmax(WAITING_SHARE / held_up, LEAST_UNCOVERED), MOST_UNCOVERED);
    for (unsigned count = 1; count < stride / 2; count++) {
        const unsigned others = stride + count - 1;
        double chance = pow(1 - loss, others);
        double fewer = 0;
        for (unsigned lost = 0; lost < count; lost++) {
            fewer += chance;
            chance *= loss / (1 - loss) * (others - lost) / (lost + 1);
        }
        if (1 - fewer <= uncovered)
            return count;
    }
    return stride / 2;
}

/* Parity must come well before a repair would. A stride changes only when it is clearly wrong. */
static uint32_t choose_stride(const pgm_source *source, double spacing)
{
    const pgm_parity_policy *policy = &source->parity;
    const uint32_t group = source->context->config->fec_group;
    const double most = policy->trip / 2 / spacing;
    if (policy->proactive > 0 && policy->stride <= most * 1.25 && policy->stride > most / 2.5)
        return policy->stride;
    uint32_t stride = group;
    while (stride > SHORTEST_STRIDE && stride > most)
        stride /= 2;
    return stride;
}

/* Quicker than a pool to show loss that has just begun. */
static double loss_in_period(const pgm_parity_policy *policy)
{
    return (double)policy->period.far_missed /
           (double)pgm_max(policy->period.far_due, PACKETS_PER_PERIOD);
}

/* Loss in bursts needs more than its rate suggests. What receivers still ask for shows how much.
 * False if no parity that is worth sending will do. */
static bool follow_bursts(pgm_parity_policy *policy)
{
    policy->missed += (double)policy->period.far_missed;
    policy->asked += (double)policy->period.far_asked;
    if (policy->missed < TELLING_LOSSES)
        return true;
    const double uncovered = policy->asked / policy->missed;
    const bool is_at_most = policy->proactive >= policy->stride / 2;
    policy->missed = policy->asked = 0;
    if (uncovered > TOO_MANY_ASKED && !is_at_most)
        policy->extra += 1 + policy->proactive / 4;
    else if (uncovered < MOST_UNCOVERED && policy->extra > 0)
        policy->extra--;
    return !is_at_most || uncovered < FUTILE;
}

/* PGM_PARITY_LONG_PATH if proactive parity pays, else why it does not. */
static enum pgm_parity_cause judge_proactive(pgm_source *source, double held_share)
{
    pgm_parity_policy *policy = &source->parity;
    const bool is_on = policy->proactive > 0;
    const double loss = loss_of(&policy->far);
    if (loss < (is_on ? LEAST_LOSS / 2 : LEAST_LOSS))
        return loss_of(&policy->all) < LEAST_LOSS / 2 ? PGM_PARITY_CLEAN : PGM_PARITY_NEAR;
    /* The first reports are still of packets that had no parity. */
    if (policy->is_new) {
        policy->is_new = false;
        policy->loss_before = fmax(policy->loss_before, loss_in_period(policy));
        policy->period.far_missed = policy->period.far_asked = 0;
    }
    if (source->context->now < policy->proactive_rest.until)
        return policy->rest_cause;
    if (held_share > (is_on ? 0.5 : 0.125))
        return PGM_PARITY_BUSY;
    if (loss > MOST_LOSS || policy->queue > fmax(policy->trip / 4, SHORT_QUEUE) ||
        (is_on && loss > 1.5 * policy->loss_before + LOSS_RISE))
        return PGM_PARITY_CONGESTED;
    if (!is_on && policy->far.due < TELLING_PACKETS)
        return PGM_PARITY_CLEAN;
    return !is_on || follow_bursts(policy) ? PGM_PARITY_LONG_PATH : PGM_PARITY_BURSTS;
}

/* Where all miss the same packets, there are no more repairs than any one of them needs. Parity
 * brings the repairs down towards that too, so it takes less to keep it than to begin. */
static bool pays_on_demand(pgm_source *source, double spacing, uint64_t repairs)
{
    pgm_parity_policy *policy = &source->parity;
    const pgm_config *config = source->context->config;
    const bool is_on = policy->is_on_demand;
    if (is_on && (uint64_t)policy->misfits * 16 > repairs)
        begin_rest(&policy->on_demand_rest, source->context->now);
    return config->fec_on_demand && source->context->now >= policy->on_demand_rest.until &&
           pgm_roster_crowd(&source->roster) >= MANY_RECEIVERS &&
           spacing * config->fec_group <= LONGEST_FILL * (is_on ? 2 : 1) &&
           policy->repair_share >= (is_on ? MANY_REPAIRS / 4 : MANY_REPAIRS) &&
           (is_on || policy->repair_share >= 2 * loss_of(&policy->all));
}

static void begin_proactive(pgm_parity_policy *policy)
{
    policy->loss_before = fmax(loss_of(&policy->far), loss_in_period(policy));
    policy->missed = policy->asked = policy->extra = 0;
    policy->is_new = true;
}

static void decide(pgm_source *source, double spacing, double held_share, uint64_t repairs)
{
    pgm_parity_policy *policy = &source->parity;
    enum pgm_parity_cause cause = judge_proactive(source, held_share);
    const uint32_t stride = choose_stride(source, spacing);
    const double loss = loss_of(&policy->far);
    uint32_t proactive = 0;
    if (cause == PGM_PARITY_LONG_PATH) {
        if (policy->proactive == 0)
            begin_proactive(policy);
        proactive = (uint32_t)pgm_min(
            parity_for(loss, stride, policy->trip / spacing) + policy->extra, stride / 2);
    } else if (policy->proactive > 0 && cause != PGM_PARITY_CLEAN && cause != PGM_PARITY_NEAR) {
        begin_rest(&policy->proactive_rest, source->context->now);
        policy->rest_cause = cause;
    }
    policy->report_interval = pgm_max(REPORT_INTERVAL, (uint64_t)(PACKETS_PER_REPORT * spacing));
    const bool is_on_demand = pays_on_demand(source, spacing, repairs);
    if (is_on_demand && proactive == 0)
        cause = PGM_PARITY_MANY_RECEIVERS;
    enforce(source, proactive, stride, is_on_demand);
    publish(source, cause);
}

bool pgm_parity_policy_run(pgm_source *source)
{
    pgm_parity_policy *policy = &source->parity;
    if (!policy->is_automatic)
        return false;
    const struct pgm_socket_stats *stats = source->context->stats;
    const uint64_t elapsed = source->context->now - policy->period.began;
    const uint64_t data = stats->data_packets_sent - policy->period.data;
    if (elapsed < pgm_max(SHORTEST_PERIOD, (uint64_t)policy->trip) || data < PACKETS_PER_PERIOD)
        return false;
    const uint64_t repairs = stats->repairs_sent - policy->period.repairs;
    const uint64_t held_us = stats->rate_limited_us + stats->congested_us;
    policy->repair_share += -expm1(-(double)data / REPAIR_MEMORY) *
                            ((double)repairs / (double)data - policy->repair_share);
    fade_if_stale(source, &policy->all);
    fade_if_stale(source, &policy->far);
    /* The quiet after the last data is no time to spare. */
    if (!is_vetoed(source) && !source->is_finishing)
        decide(source, (double)elapsed / (double)data,
               (double)(held_us - policy->period.held_us) / (double)elapsed, repairs);
    policy->period.began = source->context->now;
    policy->period.data = stats->data_packets_sent;
    policy->period.repairs = stats->repairs_sent;
    policy->period.held_us = held_us;
    policy->period.far_due = policy->period.far_missed = policy->period.far_asked = 0;
    policy->misfits = 0;
    /* A full queue drops parity first, and only an SPM's tally shows a receiver that it did. */
    if (policy->announcements == 0)
        return policy->proactive > 0;
    policy->announcements--;
    return true;
}

void pgm_parity_policy_describe(const pgm_source *source, pgm_packet *spm)
{
    const pgm_parity_policy *policy = &source->parity;
    spm->parity_group_size = source->context->config->fec_group;
    spm->parity_modes = (uint8_t)((policy->proactive ? PGM_PARITY_PRM_PRO : 0) |
                                  (policy->is_on_demand ? PGM_PARITY_PRM_OND : 0));
    spm->offer.stride = (uint16_t)policy->stride;
    spm->offer.report_ms = (uint32_t)pgm_min(
        policy->report_interval / PGM_MS * pgm_max(source->roster.count, 1), UINT32_MAX);
    spm->offer.first_sqn = (uint32_t)pgm_max(policy->first, source->txw.trail);
    if (policy->is_automatic && is_in_force(policy))
        spm->has |= PGM_HAS_PARITY_OFFER;
}

bool pgm_parity_policy_serves(const pgm_source *source)
{
    const pgm_parity_policy *policy = &source->parity;
    return policy->is_on_demand || (policy->was_on_demand && !is_vetoed(source));
}
