#include "protocol/receive/nak_timing.h"

#include <math.h>

#define FIRST_TIMEOUT (20 * PGM_MS)
#define MIN_TIMEOUT 300
#define MAX_TIMEOUT (60 * PGM_SECOND)
#define USUAL_PATIENCE (200 * PGM_MS)
#define HURRIED_PATIENCE (40 * PGM_MS)
#define MAX_REORDERING (100 * PGM_MS)
#define MAX_BACKOFF PGM_SECOND
#define SHORTEST_SLEEP 25 /* a timer costs more than it would wait */

#define LONGEST_REPAIR_INTERVAL (120 * PGM_SECOND)
#define ONE_READ PGM_MS
#define TWIN_MEMORY (10 * PGM_SECOND)

enum { CLOCK_DRIFT = 2000 }; /* two clocks differ by less than one part in this */

/* About the logarithm of the largest group that the back-off is to serve. */
#define BIAS 10.0
#define MAX_SPREAD 32.0

void pgm_nak_timing_init(pgm_nak_timing *timing, const pgm_config *config)
{
    *timing =
        (pgm_nak_timing){ .caution = config->first_backoff, .timeout = FIRST_TIMEOUT, .spread = 1 };
}

void pgm_nak_timing_answered(pgm_nak_timing *timing, uint64_t elapsed)
{
    const bool is_first = timing->round_trip.smoothed == 0;
    pgm_round_trip_add(&timing->round_trip, elapsed);
    /* A first sample leaves much room for error, unless the source has measured the same. */
    if (is_first && elapsed >= PGM_LONG_TRIP && timing->reach &&
        timing->reach <= elapsed + elapsed / 8)
        timing->round_trip.variation = elapsed / 16;
    timing->timeout =
        pgm_clamp(pgm_round_trip_timeout(&timing->round_trip), MIN_TIMEOUT, MAX_TIMEOUT);
    /* Answers that vary widely, as when some were meant for others, still come within the reach. */
    if (timing->reach >= elapsed - elapsed / 8)
        timing->timeout = pgm_min(timing->timeout, timing->reach * 3 / 2 + USUAL_PATIENCE);
    /* What is left is a step of one of the clocks. */
    if (timing->queued > elapsed) {
        timing->least_offset += (uint32_t)(timing->queued - elapsed);
        timing->queued = timing->steady_queued = elapsed;
    }
    timing->caution /= 4;
    timing->was_answered = true;
}

/* That only bounds the round trip, but with the bound the next request can be timed. */
void pgm_nak_timing_answered_late(pgm_nak_timing *timing, uint64_t elapsed)
{
    if (!timing->was_answered)
        timing->timeout = pgm_max(timing->timeout, pgm_min(elapsed, PGM_LONGEST_TRIP) / 4 * 5);
    timing->was_answered = true;
}

/* An answer to a repeated request cannot be timed, so the timeout grows until one comes in time.
 * It passes the usual patience only while repairs show that the path is long, and not dead. */
void pgm_nak_timing_timed_out(pgm_nak_timing *timing)
{
    const uint64_t usual = pgm_max(USUAL_PATIENCE, 4 * timing->round_trip.smoothed);
    const uint64_t longest = timing->reach && timing->was_answered
                                 ? pgm_min(2 * timing->reach, PGM_LONGEST_TRIP)
                                 : PGM_LONGEST_TRIP;
    const uint64_t limit = pgm_clamp(timing->had_repair ? pgm_max(usual, longest) : usual,
                                     timing->timeout, MAX_TIMEOUT);
    timing->timeout = pgm_min(timing->timeout * 3 / 2, limit);
    timing->had_repair = false;
}

bool pgm_nak_waited_its_turn(const pgm_nak_timing *timing, uint64_t elapsed)
{
    return timing->was_answered && timing->reach && elapsed > 2 * timing->reach + USUAL_PATIENCE;
}

void pgm_nak_timing_reordered(pgm_nak_timing *timing, uint64_t lateness)
{
    timing->reordering = pgm_clamp(lateness + lateness / 4, timing->reordering, MAX_REORDERING);
}

void pgm_nak_timing_repaired(pgm_nak_timing *timing)
{
    timing->had_repair = true;
    timing->reordering -= (timing->reordering + 63) / 64;
}

void pgm_nak_timing_hear(pgm_nak_timing *timing, const pgm_session *session)
{
    const double naks = session->duplicates / 16.0;
    timing->crowd = session->crowd;
    /* The number of NAKs is exponential in round trip / back-off. */
    if (naks >= 4)
        timing->spread = fmin(timing->spread * fmin(log(naks), 4), MAX_SPREAD);
    else if (naks > 0 && naks < 2)
        timing->spread = fmax(timing->spread * 0.8, 1);
}

static void measure_queue(pgm_nak_timing *timing, uint32_t source_clock, uint64_t now)
{
    const uint32_t offset = (uint32_t)now - source_clock;
    const uint64_t elapsed = now - timing->clock_heard_at;
    timing->least_offset += (uint32_t)(now / CLOCK_DRIFT - timing->clock_heard_at / CLOCK_DRIFT);
    if (timing->clock_heard_at == 0 || (int32_t)(offset - timing->least_offset) < 0)
        timing->least_offset = offset;
    const uint64_t queued = pgm_min(offset - timing->least_offset, PGM_LONGEST_QUEUE);
    timing->steady_queued =
        pgm_min(queued, elapsed >= ONE_READ ? timing->queued : timing->steady_queued);
    timing->queued = queued;
    timing->clock_heard_at = now;
}

void pgm_nak_timing_hear_pace(pgm_nak_timing *timing, const pgm_timing *told, uint64_t now)
{
    measure_queue(timing, told->clock_us, now);
    timing->repair_interval = pgm_min(told->repair_us, LONGEST_REPAIR_INTERVAL);
    /* A source that has heard us knows a better bound. */
    timing->reach = told->reach_ms * PGM_MS;
    if (timing->round_trip.smoothed == 0 && timing->reach)
        timing->timeout = pgm_min(timing->timeout, pgm_max(FIRST_TIMEOUT, 2 * timing->reach));
}

/* Clocks that disagree make the guess too long, but only until the source tells its reach. */
void pgm_nak_timing_guess(pgm_nak_timing *timing, uint64_t delay)
{
    const uint64_t trip = timing->reach ? pgm_min(2 * delay, timing->reach) : 2 * delay;
    if (!timing->was_answered && trip <= PGM_LONGEST_TRIP)
        timing->timeout = pgm_max(timing->timeout, trip / 8 * 9);
}

uint64_t pgm_nak_backoff_limit(const pgm_nak_timing *timing, const pgm_config *config)
{
    if (config->nak_backoff)
        return config->nak_backoff;
    const uint64_t trip = timing->round_trip.smoothed;
    /* Caution is no use once the data is gone. */
    const uint64_t caution = timing->window_lasts
                                 ? pgm_min(timing->caution, timing->window_lasts / 32)
                                 : timing->caution;
    const uint64_t among_few = timing->crowd <= 1 ? trip / 16 : trip / 4;
    const uint64_t floor = timing->crowd <= 2 ? among_few : (timing->crowd <= 8 ? trip : 6 * trip);
    const double limit = (double)pgm_max(caution, floor) * timing->spread;
    return pgm_min((uint64_t)limit, pgm_max(MAX_BACKOFF, config->first_backoff));
}

double pgm_late_fraction(pgm_context *context)
{
    return log1p(pgm_random_fraction(context) * expm1(BIAS)) / BIAS;
}

uint64_t pgm_nak_backoff(const pgm_nak_timing *timing, pgm_context *context)
{
    const pgm_config *config = context->config;
    uint64_t limit = pgm_nak_backoff_limit(timing, config);
    if (config->nak_backoff)
        return 1 + (uint64_t)(pgm_random_fraction(context) * (double)limit);
    if (config->budget)
        limit = pgm_min(limit, config->budget / 4);
    return limit < SHORTEST_SLEEP ? 0 : (uint64_t)(pgm_late_fraction(context) * (double)limit);
}

uint64_t pgm_nak_patience(const pgm_nak_timing *timing, uint64_t fixed, uint64_t age,
                          bool is_hurried)
{
    if (fixed)
        return fixed;
    const uint64_t usual = pgm_min(age / 2, is_hurried ? HURRIED_PATIENCE : USUAL_PATIENCE);
    return pgm_max(pgm_max(timing->timeout, usual), pgm_min(age, pgm_nak_answer_time(timing)));
}

uint64_t pgm_nak_repair_patience(const pgm_nak_timing *timing)
{
    if (timing->repair_lag.smoothed == 0 || timing->round_trip.smoothed == 0)
        return PGM_NEVER;
    return pgm_max(2 * pgm_round_trip_timeout(&timing->repair_lag) + timing->reordering,
                   pgm_max(timing->round_trip.smoothed / 16, MIN_TIMEOUT));
}

bool pgm_nak_wants_twin(const pgm_nak_timing *timing, bool is_repeat, uint64_t now)
{
    const uint64_t trip = timing->round_trip.smoothed;
    const bool are_lost = timing->unanswered_at && now < timing->unanswered_at + TWIN_MEMORY;
    return (is_repeat || are_lost) && trip >= PGM_LONG_TRIP && timing->crowd <= 2 &&
           timing->queued + timing->repair_interval < trip / 16;
}
