/* Holding a share of a bottleneck whose queue others keep full. TCP fills any room that is left to
 * it, so a source that went on yielding to the queue would starve.
 *
 * A queue that stands is put to a test: the source sends a quarter less than arrives. Sources like
 * itself see the same queue and do the same, and it drains. If it stops falling, it is a rival's.
 * The source then sends at a steady part of the bottleneck's rate, which it learns from trains of
 * packets, until the queue is gone. Later tests begin by the time of day, so that sources which
 * took each other for rivals make them together. Starts zeroed. */
#ifndef PGM_PROTOCOL_CONGESTION_RIVALRY_H
#define PGM_PROTOCOL_CONGESTION_RIVALRY_H

#include "protocol/congestion/samples.h"

/* Times are in microseconds. */
typedef struct pgm_rivalry_round {
    pgm_sample sample; /* over the whole round */
    double length;
    double queue; /* the least in it */
    double trip;  /* likewise */
    double fall;  /* of the queue, from its start to its end */
    double noise; /* a shorter queue may be none */
    double estimate;
    double line_rate; /* by the latest train, or 0 */
    uint64_t time_of_day;
} pgm_rivalry_round;

typedef struct pgm_rivalry {
    bool is_on;
    unsigned test_rounds; /* 0 unless a test is on */
    bool has_drained;     /* in that test */
    double pace;          /* during either; else 0 */
    double line_rate;     /* 0: not known */
    double calm_rate;     /* the estimate when there last was no queue */
    unsigned trains;
    double latest_train;
    double former_trip;
    double former_rate; /* that arrived in the round before, if that had a queue; else 0 */
    double test_time;
    double pace_before_test;
    double loss;
    unsigned standing_rounds;
    unsigned empty_rounds;
    double empty_time;
    uint64_t age;
    uint64_t time_of_day;
} pgm_rivalry;

void pgm_rivalry_take(pgm_rivalry *rivalry, const pgm_rivalry_round *round);

/* Trains overflow a full queue, so once the line's rate is known they are few. */
uint64_t pgm_rivalry_train_interval(const pgm_rivalry *rivalry);

#endif
