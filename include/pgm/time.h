/* Times, in microseconds. */
#ifndef PGM_TIME_H
#define PGM_TIME_H

#include <inttypes.h>
#include <time.h>

#include <pgm/types.h>

PGM_BEGIN_DECLS

typedef uint64_t pgm_time_t;

#define PGM_TIME_FORMAT PRIu64

/* From a unit to pgm_time_t. */
#define pgm_secs(count) ((uint64_t)(count)*1000000U)
#define pgm_msecs(count) ((uint64_t)(count)*1000U)
#define pgm_usecs(count) ((uint64_t)(count))
#define pgm_nsecs(count) ((uint64_t)((count) / 1000UL))

/* From pgm_time_t to a unit, rounded down. */
#define pgm_to_secs(time) ((uint64_t)((time) / 1000000UL))
#define pgm_to_msecs(time) ((uint64_t)((time) / 1000UL))
#define pgm_to_usecs(time) (time)
#define pgm_to_nsecs(time) ((uint64_t)((time)*1000UL))

/* The same, as a double. */
#define pgm_to_secsf(time) ((double)(time) / 1e6)
#define pgm_to_msecsf(time) ((double)(time) / 1e3)
#define pgm_to_usecsf(time) ((double)(time))
#define pgm_to_nsecsf(time) ((double)(time)*1e3)

typedef void (*pgm_time_since_epoch_func)(const pgm_time_t *stamp, time_t *seconds);

/* Turns a socket buffer's `tstamp` into seconds since 1970. Never blocks; any thread. */
extern pgm_time_since_epoch_func pgm_time_since_epoch;

PGM_END_DECLS

#endif
