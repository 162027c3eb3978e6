/* A rate limit, kept as the time up to which the traffic so far is paid for.
 *
 * Sending may run a little ahead of the clock, and once refused waits until the debt is paid, so a
 * fast stream leaves in runs rather than waking for every packet. A packet of any size passes a
 * bucket that is not in debt. Starts zeroed, which is no limit. */
#ifndef PGM_PROTOCOL_TOKEN_BUCKET_H
#define PGM_PROTOCOL_TOKEN_BUCKET_H

#include "base/numbers.h"

#include <stdbool.h>

enum {
    PGM_BUCKET_ADVANCE_US = 250,
    PGM_BUCKET_DEPTH_US = 10000 /* time not used can be made up for this long */
};

typedef struct pgm_bucket {
    double us_per_unit;
    double paid_until;
} pgm_bucket;

/* 0 lifts the limit. */
static inline void pgm_bucket_set_rate(pgm_bucket *bucket, uint64_t units_per_second)
{
    bucket->us_per_unit = units_per_second ? 1e6 / (double)units_per_second : 0;
}

/* 0 if sending may go on now, else when to try again. */
static inline uint64_t pgm_bucket_wait(const pgm_bucket *bucket, uint64_t now)
{
    return bucket->paid_until <= (double)(now + PGM_BUCKET_ADVANCE_US)
               ? 0
               : (uint64_t)bucket->paid_until;
}

static inline void pgm_bucket_charge(pgm_bucket *bucket, uint64_t units, uint64_t now)
{
    if (bucket->us_per_unit == 0)
        return;
    const double earliest = (double)now - (bucket->paid_until == 0 ? 0 : PGM_BUCKET_DEPTH_US);
    if (bucket->paid_until < earliest)
        bucket->paid_until = earliest;
    bucket->paid_until += (double)units * bucket->us_per_unit;
}

/* Forgets any debt beyond `until`. */
static inline void pgm_bucket_forgive(pgm_bucket *bucket, uint64_t until)
{
    if (bucket->paid_until > (double)until)
        bucket->paid_until = (double)until;
}

#endif
