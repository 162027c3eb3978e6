/* A smoothed round-trip time and its variation, as in RFC 6298. Starts zeroed. */
#ifndef PGM_PROTOCOL_ROUND_TRIP_H
#define PGM_PROTOCOL_ROUND_TRIP_H

#include "base/numbers.h"

/* What to allow for a path that has not been measured: a second each way, and a little more. */
#define PGM_LONGEST_TRIP (2200 * PGM_MS)

/* From here on, a spare packet is cheaper than another round trip. */
#define PGM_LONG_TRIP (10 * PGM_MS)
/* A window must hold the data of so many round trips for repairs that fail a few times in a row. */
enum { PGM_TRIPS_IN_A_WINDOW = 12 };

/* A queue that takes this long belongs to a link that may be swamped. */
#define PGM_LONG_QUEUE (300 * PGM_MS)

/* How long it may take for something to get through such a queue, while all who fill it back off.
 */
static inline uint64_t pgm_time_to_get_through(uint64_t queue)
{
    return queue < PGM_LONG_QUEUE ? 0 : pgm_min(32 * queue, 120 * PGM_SECOND + 8 * queue);
}

typedef struct pgm_round_trip {
    uint64_t smoothed; /* 0 until measured */
    uint64_t variation;
} pgm_round_trip;

static inline void pgm_round_trip_add(pgm_round_trip *trip, uint64_t sample)
{
    sample = pgm_max(sample, 1);
    if (trip->smoothed == 0) {
        *trip = (pgm_round_trip){ .smoothed = sample, .variation = sample / 2 };
        return;
    }
    const uint64_t error = pgm_max(sample, trip->smoothed) - pgm_min(sample, trip->smoothed);
    trip->variation = (3 * trip->variation + error) / 4;
    trip->smoothed = (7 * trip->smoothed + sample) / 8;
}

/* An answer that takes longer than this was probably lost. */
static inline uint64_t pgm_round_trip_timeout(const pgm_round_trip *trip)
{
    return trip->smoothed + pgm_max(4 * trip->variation, trip->smoothed / 4);
}

#endif
