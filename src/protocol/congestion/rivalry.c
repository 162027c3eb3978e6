#include "protocol/congestion/rivalry.h"

#include "base/datagram.h"

#include <math.h>

#define SHARE 0.45
#define GROWTH 1.12
#define SHRINKING 0.8
#define OVERLOAD_LOSS 0.05
#define BEARABLE_LOSS 0.2 /* the first BBR causes so much in a short queue */
#define UNBEARABLE_LOSS 0.4
#define FIRST_TEST_GAIN 0.85
#define SQUEEZE 0.75
#define TEST_GAIN 0.75
#define LEAST_FALL 0.06 /* of the time that passes */
#define EMPTY_TIME 1e6  /* CUBIC leaves a short queue empty for a while after a loss */
#define LEAST_TEST_TIME 150e3
#define FIRST_TRAIN_INTERVAL (100 * PGM_MS)
#define TRAIN_INTERVAL (500 * PGM_MS)
#define FIRST_TEST_INTERVAL (500 * PGM_MS)
#define TEST_INTERVAL (4 * PGM_SECOND)

enum {
    LOSS_MEMORY = 16,
    TRAINS_TO_KNOW = 4,
    STANDING_ROUNDS = 4,
    EMPTY_ROUNDS = 4,
    LEAST_TEST_ROUNDS = 3,
    ROUNDS_BETWEEN_TESTS = 12
};

static void note_line_rate(pgm_rivalry *rivalry, double rate)
{
    const double known = rivalry->line_rate;
    if (rate == 0 || rate == rivalry->latest_train)
        return;
    rivalry->latest_train = rate;
    rivalry->trains += rivalry->trains < TRAINS_TO_KNOW;
    rivalry->line_rate = known > 0 ? known * pow(rate / known, 1.0 / rivalry->trains) : rate;
}

uint64_t pgm_rivalry_train_interval(const pgm_rivalry *rivalry)
{
    if (!rivalry->is_on && (rivalry->test_rounds == 0 || rivalry->line_rate > 0))
        return PGM_NEVER;
    return rivalry->trains < TRAINS_TO_KNOW ? FIRST_TRAIN_INTERVAL : TRAIN_INTERVAL;
}

static bool is_falling(const pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    return rivalry->former_trip - round->trip >= LEAST_FALL * round->length;
}

/* A queue of its own would drain at a steady rate, and by as much as it sends less. */
static bool is_squeezed(const pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    return round->sample.sent_rate < SQUEEZE * rivalry->former_rate &&
           round->fall < (1 - SQUEEZE) * round->length;
}

/* The share shrinks to nothing as loss becomes heavy, whoever causes that. */
static void hold_share(pgm_rivalry *rivalry)
{
    const double whole = rivalry->line_rate > 0 ? rivalry->line_rate : rivalry->calm_rate;
    const double kept = (UNBEARABLE_LOSS - rivalry->loss) / (UNBEARABLE_LOSS - BEARABLE_LOSS);
    const double share = SHARE * whole * fmin(kept, 1);
    rivalry->pace = fmin(fmax(share, rivalry->pace * SHRINKING),
                         fmax(rivalry->pace * GROWTH, fmin(2 * rivalry->pace, share / 3)));
}

static void begin_test(pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    rivalry->test_rounds = 1;
    rivalry->test_time = 0;
    rivalry->pace_before_test = rivalry->pace;
    rivalry->has_drained = false;
    rivalry->standing_rounds = 0;
    /* A round in which the source was held up says little of what it could have delivered. */
    const double rate = fmax(round->sample.delivered, rivalry->former_rate / 2);
    rivalry->pace = (rivalry->is_on ? TEST_GAIN : FIRST_TEST_GAIN) * fmax(rate, 1);
}

static void end_rivalry(pgm_rivalry *rivalry)
{
    rivalry->is_on = false;
    rivalry->test_rounds = rivalry->standing_rounds = 0;
    rivalry->pace = 0;
    rivalry->trains = 0;
}

static void judge_test(pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    rivalry->test_rounds++;
    rivalry->test_time += round->length;
    rivalry->has_drained |= round->queue <= round->noise;
    rivalry->standing_rounds = is_falling(rivalry, round) ? 0 : rivalry->standing_rounds + 1;
    const double care = rivalry->is_on ? 1 : 2;
    if (rivalry->standing_rounds > 0 && rivalry->has_drained) {
        end_rivalry(rivalry);
    } else if (rivalry->standing_rounds >= care &&
               rivalry->test_rounds > care * LEAST_TEST_ROUNDS &&
               rivalry->test_time >= care * LEAST_TEST_TIME) {
        rivalry->test_rounds = 0;
        rivalry->is_on = true;
        rivalry->pace = fmax(rivalry->pace, rivalry->pace_before_test);
        hold_share(rivalry);
    }
}

/* Sources that take each other for rivals fill the queue. A test would empty a short one anyway. */
static bool seems_overloaded(const pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    return round->queue > round->trip / 3 || rivalry->loss > OVERLOAD_LOSS;
}

/* Intervals are powers of two, so that those of sources with unequal round trips still meet. */
static bool is_time_for_test(const pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    uint64_t interval = rivalry->age < TEST_INTERVAL / 2 ? FIRST_TEST_INTERVAL : TEST_INTERVAL;
    while ((double)interval < ROUNDS_BETWEEN_TESTS * round->length)
        interval *= 2;
    return round->time_of_day / interval != rivalry->time_of_day / interval;
}

void pgm_rivalry_take(pgm_rivalry *rivalry, const pgm_rivalry_round *round)
{
    const bool is_empty = round->queue <= round->noise;
    const bool is_standing = !is_empty && !is_falling(rivalry, round);
    rivalry->loss += (round->sample.loss - rivalry->loss) / LOSS_MEMORY;
    rivalry->age = rivalry->is_on ? rivalry->age + (uint64_t)round->length : 0;
    rivalry->empty_rounds = is_empty ? rivalry->empty_rounds + 1 : 0;
    rivalry->empty_time = is_empty ? rivalry->empty_time + round->length : 0;
    if (rivalry->test_rounds == 0)
        rivalry->standing_rounds = is_empty ? 0 : rivalry->standing_rounds + is_standing;
    if (rivalry->pace > 0)
        note_line_rate(rivalry, round->line_rate);
    else if (is_empty || rivalry->calm_rate == 0)
        rivalry->calm_rate = round->estimate;

    if (rivalry->test_rounds > 0)
        judge_test(rivalry, round);
    else if (rivalry->is_on
                 ? !is_empty && seems_overloaded(rivalry, round) && is_time_for_test(rivalry, round)
                 : rivalry->standing_rounds >= STANDING_ROUNDS ||
                       (is_standing && is_squeezed(rivalry, round)))
        begin_test(rivalry, round);
    else if (rivalry->empty_rounds >= EMPTY_ROUNDS &&
             rivalry->empty_time >= fmin(EMPTY_TIME, (double)rivalry->age / 4))
        end_rivalry(rivalry);
    else if (rivalry->is_on)
        hold_share(rivalry);
    rivalry->former_trip = round->trip;
    rivalry->former_rate = is_empty ? 0 : round->sample.delivered;
    rivalry->time_of_day = round->time_of_day;
}
