#include "protocol/send/reception.h"

#include <math.h>

#define PERIOD_SLACK (100 * PGM_MS) /* covers the delay of a report, and a host that is busy */
#define LONGEST_TRIP (60 * PGM_SECOND)
#define PACE_GAIN 1.5
#define LOSSY_PACE_GAIN 1.15
#define MARKED_GROWTH 1.25
#define CREDIT_SECONDS 0.25 /* it is spent at a pace that would use it up in this time */

enum {
    LEAST_FLIGHT = 4,
    PACKETS_PER_PERIOD = 4, /* fewer say nothing of a rate */
    LOSS_MEMORY = 256,
    MOST_CREDIT = 2048, /* enough to tell 70% loss from 75% */

    /* Each lost packet adds 1 to the suspicion, and each that arrives takes its worth away. One
     * report adds so little that an outage alone makes nobody lossy. */
    WORTH_IF_WAITED_FOR = 3,
    WORTH_OTHERWISE = 15,
    SUSPICION_PER_REPORT = 12,
    LOSSY_SUSPICION = 32,
    MOST_SUSPICION = 48,

    REPAIRS_PER_ROUND = 4,
    FEWEST_ROUNDS = 4,
    TELLING_ARRIVALS = 14,
    LONGEST_RUN = 64, /* of lost SPMs; more is an outage */
    SMALLEST_MTU = 576
};

static uint64_t period_of(const pgm_reception *reception)
{
    return 2 * reception->shortest_trip + PERIOD_SLACK;
}

static void set_pace(pgm_reception *reception, double pace)
{
    /* One packet a second, or a round trip if that is longer, always goes. */
    reception->pace = fmax(pace, (double)PGM_SECOND / (double)pgm_max(reception->trip, PGM_SECOND));
    reception->repairs.us_per_unit = PGM_SECOND / reception->pace;
}

void pgm_reception_note_trip(pgm_reception *reception, const pgm_packet *packet, uint64_t now)
{
    reception->trip = pgm_clamp(pgm_age_of_echo(packet, now), 1, LONGEST_TRIP);
    if (reception->shortest_trip == 0 || reception->trip < reception->shortest_trip)
        reception->shortest_trip = reception->trip;
    reception->empty_trip =
        pgm_min(reception->trip, reception->empty_trip ? reception->empty_trip : PGM_LONGEST_TRIP);
}

static bool is_near_line(const pgm_context *context, uint64_t percent)
{
    return context->config->flow && percent < PGM_HOPELESS_PERCENT;
}

/* If more arrives whenever more is sent, and no queue forms, the losses are not the pace's doing.
 */
static void follow_growth(pgm_reception *reception, double rate)
{
    reception->best_rate = fmax(reception->best_rate, rate);
    if (reception->lossy_since) {
        reception->proven_rate = 0;
        return;
    }
    if (rate < MARKED_GROWTH * reception->proven_rate)
        return;
    reception->proven_rate = rate;
    const double sent =
        rate * (double)reception->period_passed / (double)pgm_max(reception->period_arrived, 1);
    if (reception->pace > 0 && reception->trip <= reception->empty_trip / 4 * 5 + PGM_MS)
        set_pace(reception, fmax(reception->pace, PACE_GAIN * fmin(reception->pace, sent)));
}

/* Chance makes a path near the line seem lossy now and then, and only more packets can clear it.
 * What it got while it was sound buys those. */
static void keep_credit(pgm_reception *reception, const pgm_context *context, uint64_t percent,
                        uint64_t passed, uint64_t arrived)
{
    if (!is_near_line(context, percent))
        reception->credit = 0;
    else if (!reception->lossy_since)
        reception->credit = fmin(reception->credit + (double)arrived, MOST_CREDIT);
    else
        reception->credit = fmax(reception->credit - (double)passed, 0);
}

/* A path that is overloaded recovers once it is sent no more than it has shown that it can take.
 * One that loses whatever the rate does not, and draws few repairs from then on. */
static void end_period(pgm_reception *reception, const pgm_context *context, uint64_t flight)
{
    const uint64_t now = context->now;
    const double seconds = (double)(now - reception->period_began) / PGM_SECOND;
    if (reception->lossy_since && reception->lossy_since <= reception->period_began) {
        reception->poor_rate =
            fmax(reception->poor_rate, (double)reception->period_arrived / seconds);
        const double on_credit =
            reception->credit / fmax(CREDIT_SECONDS, 2.0 * (double)reception->trip / PGM_SECOND);
        set_pace(reception, fmax(reception->poor_rate, fmin(on_credit, reception->best_rate)));
    } else if (reception->pace > 0 && reception->suspicion == 0 && !context->config->congestion) {
        set_pace(reception, fmax(reception->pace,
                                 LOSSY_PACE_GAIN * (double)reception->period_passed / seconds));
    }
    follow_growth(reception, (double)reception->period_arrived / seconds);
    if (reception->was_flight_full) {
        reception->flight = pgm_max(flight, reception->flight / 2);
        /* So few packets make no queue: the path has grown longer, or others fill it. */
        if (reception->flight < (uint64_t)2 * LEAST_FLIGHT)
            reception->shortest_trip = reception->trip;
    }
    reception->period_began = now;
    reception->period_passed = reception->period_arrived = 0;
    reception->was_flight_full = false;
}

/* What arrives in a period is about twice what the path holds, so both limits double until the path
 * is full, and then allow a queue of one round trip and the slack. */
static void measure(pgm_reception *reception, const pgm_context *context, uint64_t passed,
                    uint64_t arrived)
{
    const uint64_t now = context->now;
    const uint64_t period = period_of(reception);
    const uint64_t elapsed = now - reception->period_began;
    reception->period_passed += passed;
    reception->period_arrived += arrived;
    const double rate =
        (double)reception->period_arrived * PGM_SECOND / (double)pgm_max(elapsed, period);
    const uint64_t flight = LEAST_FLIGHT + (uint64_t)(rate * (double)period / PGM_SECOND);
    reception->flight = pgm_max(reception->flight, flight);
    if (reception->pace > 0 && !reception->lossy_since && PACE_GAIN * rate > reception->pace)
        set_pace(reception, PACE_GAIN * rate);
    if (elapsed >= period && reception->period_passed >= PACKETS_PER_PERIOD)
        end_period(reception, context, flight);
}

static uint64_t loss_percent(pgm_reception *reception, uint64_t passed, uint64_t arrived)
{
    const double kept = (double)LOSS_MEMORY / (double)(LOSS_MEMORY + passed);
    reception->recent_passed = reception->recent_passed * kept + (double)passed;
    reception->recent_arrived = reception->recent_arrived * kept + (double)arrived;
    return reception->recent_passed > reception->recent_arrived
               ? (uint64_t)(100.5 - 100 * reception->recent_arrived / reception->recent_passed)
               : 0;
}

enum { SPMS_OVERDUE = 4 };

/* A path that brings the odd packet, but none of several SPMs, has lost what it cannot tell of. */
static bool misses_spms(pgm_reception *reception, const pgm_context *context)
{
    const uint64_t sent = context->stats->spms_sent;
    if (reception->reached_at != context->now || sent < reception->spms_at_spm + SPMS_OVERDUE ||
        context->now < reception->spm_heard_at + 2 * reception->trip + PGM_SECOND)
        return false;
    reception->spms_at_spm = sent + 1 - SPMS_OVERDUE;
    return true;
}

static void note_spm_heard(pgm_reception *reception, const pgm_context *context)
{
    reception->repairs_at_spm = context->stats->repairs_sent;
    reception->spms_at_spm = context->stats->spms_sent;
    reception->spms_when_heard = context->stats->spms_sent;
    reception->spm_heard_at = context->now;
}

/* A receiver learns that repairs were lost only from the next SPM. Until it has heard one, good
 * news counts only if it would hold with all of them lost. */
static void judge_loss(pgm_reception *reception, const pgm_context *context,
                       struct pgm_receiver_stats *stats, unsigned spms_heard, unsigned spms_missed,
                       uint64_t untold)
{
    const pgm_config *config = context->config;
    const int64_t worth =
        config->flow || config->congestion ? WORTH_IF_WAITED_FOR : WORTH_OTHERWISE;
    const uint64_t passed = reception->unjudged_passed;
    const uint64_t arrived = reception->unjudged_arrived;
    int64_t change = (int64_t)(passed - pgm_min(passed, arrived) + spms_missed) -
                     worth * (int64_t)(arrived + spms_heard);
    if (spms_heard > 0)
        note_spm_heard(reception, context);
    else if (misses_spms(reception, context))
        change += (int64_t)untold;
    const uint64_t in_doubt = pgm_max(context->stats->repairs_sent - reception->repairs_at_spm,
                                      reception->suspicion > 0 ? untold : 0);
    if (change <= 0 && change + (int64_t)in_doubt > 0)
        return;
    if (reception->is_swamped && change > 0)
        change = 0;
    reception->unjudged_passed = reception->unjudged_arrived = 0;
    stats->loss_percent = loss_percent(reception, passed, arrived);
    if (reception->suspicion == 0)
        reception->suspected_since = context->now;
    const int64_t suspicion =
        reception->suspicion + (change < SUSPICION_PER_REPORT ? change : SUSPICION_PER_REPORT);
    /* Just beyond the line, a short memory would let every run of luck clear it. */
    const uint64_t most = MOST_SUSPICION + (is_near_line(context, stats->loss_percent)
                                                ? pgm_min(reception->arrived, MOST_CREDIT) / 8
                                                : 0);
    reception->suspicion = suspicion < 0 ? 0 : (int64_t)pgm_min((uint64_t)suspicion, most);
    if (reception->suspicion == 0) {
        reception->lossy_since = 0;
        reception->poor_rate = 0;
    } else if (reception->suspicion >= LOSSY_SUSPICION && !reception->lossy_since) {
        reception->lossy_since = context->now;
    }
}

/* The SPMs show how many of the large packets should have arrived, had size not mattered. */
static bool is_proof(const pgm_size_trial *trial)
{
    return trial->rounds >= FEWEST_ROUNDS &&
           (uint64_t)trial->rounds * REPAIRS_PER_ROUND * trial->spms_heard >=
               TELLING_ARRIVALS * (trial->spms_heard + trial->spms_missed);
}

static void judge_sizes(pgm_reception *reception, unsigned spms_heard, unsigned spms_missed)
{
    pgm_size_trial *trial = &reception->trial;
    if (reception->latest.largest >= trial->payload) {
        *trial = (pgm_size_trial){ 0 };
        return;
    }
    trial->spms_heard += spms_heard;
    trial->spms_missed += pgm_min(spms_missed, LONGEST_RUN);
    if (!trial->has_failed && trial->tried == REPAIRS_PER_ROUND &&
        reception->passed >= trial->tally && trial->spms_heard > trial->rounds) {
        trial->rounds++;
        trial->tried = 0;
        trial->has_failed = is_proof(trial);
    }
}

static void publish(const pgm_reception *reception, pgm_context *context, pgm_known_receiver *who)
{
    struct pgm_receiver_stats *stats = who->stats;
    const bool has_small_mtu = reception->trial.has_failed;
    if (has_small_mtu && !(stats->flags & PGM_RECEIVER_SMALL_MTU))
        pgm_announce_own(context, PGM_EVENT_RECEIVER_SMALL_MTU, &who->address,
                         reception->trial.bytes);
    stats->lost_size = has_small_mtu ? reception->trial.bytes : 0;
    stats->flags &= ~(uint32_t)(PGM_RECEIVER_SMALL_MTU | PGM_RECEIVER_LOSSY);
    if (has_small_mtu || reception->lossy_since)
        stats->flags |= has_small_mtu ? PGM_RECEIVER_SMALL_MTU : PGM_RECEIVER_LOSSY;
}

/* One report may tell of more arrivals than packets, and a counter only grows. */
static void count_missed(pgm_reception *reception, struct pgm_receiver_stats *stats,
                         uint64_t passed, uint64_t arrived)
{
    stats->packets_due += passed;
    reception->arrived += arrived;
    if (stats->packets_due > reception->arrived + stats->packets_missed)
        stats->packets_missed = stats->packets_due - reception->arrived;
}

static void begin(pgm_reception *reception, const pgm_context *context, const pgm_intake *intake,
                  uint64_t passed)
{
    reception->has_report = true;
    reception->latest = *intake;
    reception->passed = passed;
    reception->period_began = context->now;
    note_spm_heard(reception, context);
    reception->flight = PGM_FIRST_FLIGHT;
    if (context->config->congestion)
        set_pace(reception, (double)PGM_FIRST_FLIGHT * PGM_SECOND / (double)period_of(reception));
}

void pgm_reception_take(pgm_reception *reception, pgm_context *context, pgm_known_receiver *who,
                        const pgm_packet *packet, uint64_t tally)
{
    const pgm_intake *intake = &packet->intake;
    const int32_t on_the_way = (int32_t)((uint32_t)tally - intake->passed);
    const uint64_t passed_end = tally - pgm_min(on_the_way > 0 ? (uint64_t)on_the_way : 0, tally);
    if (!reception->has_report)
        begin(reception, context, intake, passed_end);
    const int32_t arrived = (int32_t)(intake->arrived - reception->latest.arrived);
    const int16_t heard = (int16_t)(intake->spms_heard - reception->latest.spms_heard);
    const uint16_t missed = (uint16_t)(intake->spms_missed - reception->latest.spms_missed);
    const uint64_t passed = passed_end - pgm_min(passed_end, reception->passed);
    if (passed == 0 && (arrived < 0 || heard < 0)) /* overtaken on the way */
        return;
    const uint64_t got = arrived > 0 ? (uint64_t)arrived : 0;
    const unsigned spms = heard > 0 ? (unsigned)heard : 0;
    reception->latest = *intake;
    reception->passed += passed;
    if (got + spms > 0)
        reception->reached_at = context->now;
    if (passed > 0)
        reception->stuck_since = 0;

    count_missed(reception, who->stats, passed, got);
    reception->unjudged_passed += passed;
    reception->unjudged_arrived += got;
    /* SPMs that wait behind a queue of data are late, and not lost. */
    if (packet->has & PGM_HAS_DELIVERY && packet->delivery.queue_us >= PGM_LONG_QUEUE && got > 0)
        reception->spms_at_spm = context->stats->spms_sent;
    judge_loss(reception, context, who->stats, spms, missed, tally - reception->passed);
    reception->is_trip_stale =
        context->stats->spms_sent >= reception->spms_when_heard + 2 * (uint64_t)SPMS_OVERDUE &&
        context->now >= reception->spm_heard_at + reception->trip + PGM_SECOND;
    keep_credit(reception, context, who->stats->loss_percent, passed, got);
    measure(reception, context, passed, got);
    judge_sizes(reception, spms, missed);
    publish(reception, context, who);
}

static bool is_in_trial(const pgm_size_trial *trial)
{
    return !trial->has_failed && trial->tried < REPAIRS_PER_ROUND;
}

bool pgm_reception_charge(pgm_reception *reception, uint64_t now, uint16_t payload, size_t bytes,
                          uint64_t tally)
{
    pgm_size_trial *trial = &reception->trial;
    pgm_bucket_charge(&reception->repairs, 1, now);
    if (!reception->has_report || payload <= reception->latest.largest || bytes <= SMALLEST_MTU ||
        !is_in_trial(trial))
        return false;
    if (trial->payload == 0 || payload < trial->payload) {
        trial->payload = payload;
        trial->bytes = (uint16_t)bytes;
    }
    trial->tally = tally;
    return ++trial->tried == REPAIRS_PER_ROUND;
}

uint64_t pgm_reception_wait(const pgm_reception *reception, uint64_t now)
{
    /* Where nothing has arrived, the pace would leave no time for a trial. */
    if (reception->trial.rounds > 0 && is_in_trial(&reception->trial))
        return 0;
    return pgm_bucket_wait(&reception->repairs, now);
}
