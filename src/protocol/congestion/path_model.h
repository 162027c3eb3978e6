/* What a path can carry, and how fast to send on it (docs/congestion.md). It follows BBR
 * (draft-ietf-ccwg-bbr): the estimate is the best delivery rate of the last rounds, so loss that
 * does not depend on the rate costs only itself. Unlike BBR it has no window, as reports are few.
 * It drains a queue by the delay that the receiver measures.
 *
 *   climbing   sends well above the estimate for as long as that raises it
 *   cruising   sends at the estimate, or below while there is a queue
 *   probing    sends above it for one period, and climbs if all of that arrives
 *
 * An estimate that no climb has proved, or that has collapsed since, may only be what the program
 * sent or what survived a bad moment. The first calm round then starts a climb.
 *
 * A round lasts for a round trip or a period, whichever is longer. Rates are in bytes a second. */
#ifndef PGM_PROTOCOL_CONGESTION_PATH_MODEL_H
#define PGM_PROTOCOL_CONGESTION_PATH_MODEL_H

#include "protocol/congestion/rivalry.h"

#include <pgm/stats.h>

enum { PGM_MODEL_ROUNDS = 12 };

typedef struct pgm_path_model {
    /* The caller's to set. */
    double packet; /* bytes in a usual one */
    double most_rate;
    double lossy_rate;       /* heavy loss with no queue takes it no lower, if TCP would not go */
    double packets_a_report; /* at the least */
    uint64_t wall_offset;
    uint64_t trains_end; /* when the latest train left, which makes samples too high */

    enum { PGM_CLIMBING, PGM_CRUISING, PGM_PROBING } phase;
    enum pgm_congestion_cause cause;
    bool is_opening; /* in its first climb */
    double gain;
    double estimate;
    double proven; /* the best estimate since a climb last overloaded the path; 0 if none has */
    double best[PGM_MODEL_ROUNDS]; /* the newest round first */
    double empty_trip;
    double usual_loss;
    pgm_sampler sampler;
    pgm_mark latest;
    uint64_t taken_at;
    double latest_rate;
    bool is_flooding; /* the latest sample lost most of many packets */
    double dip_gain;
    uint64_t dip_ends;

    struct {
        pgm_mark first;
        uint64_t began;
        double estimate; /* when it began */
        double least_pace;
        uint64_t least_queue;
        uint64_t longest_queue;
        uint64_t least_trip;
    } round;
    unsigned strained_rounds; /* in a row, with a queue or more loss than usual */
    unsigned heavy_rounds;    /* in a row, with heavy loss */
    double heavy_best;        /* delivered in this spell of heavy loss, with no queue; or 0 */
    unsigned flat_rounds;
    unsigned climbed_rounds;
    uint64_t pushed_until; /* the end of the latest climb or probe */
    uint64_t lossy_since;  /* in a climb; 0 if it is not */

    struct {
        unsigned rounds_to_wait;
        uint64_t ends;
        double estimate; /* when it began */
        double loss;
        uint64_t new_queue;
        uint64_t queue; /* the longest in the probe before */
        bool is_gentle;
    } probe;

    pgm_rivalry rivalry;
} pgm_path_model;

/* Forgets all but the caller's settings. */
void pgm_model_restart(pgm_path_model *model);

/* Reports will now be another receiver's. */
void pgm_model_change_receiver(pgm_path_model *model);

/* Takes reports in order. `chance` is a random fraction. */
void pgm_model_take(pgm_path_model *model, const pgm_mark *mark, uint64_t now, double chance);

/* These need a report. */
double pgm_model_pace(const pgm_path_model *model, uint64_t now);
uint64_t pgm_model_deadline(const pgm_path_model *model, uint64_t now);
double pgm_model_report_interval(const pgm_path_model *model);

/* The longest queue that the model's own probing explains. */
double pgm_model_probe_queue(const pgm_path_model *model);

#endif
