/* A limit on how often something costly happens, which saves up for a burst. */
#ifndef PGM_SEAL_ALLOWANCE_H
#define PGM_SEAL_ALLOWANCE_H

#include "base/numbers.h"

#include <stdbool.h>

typedef struct pgm_allowance {
    uint64_t interval;
    uint64_t burst;
    uint64_t paid_until;
} pgm_allowance;

static inline bool pgm_allowance_take(pgm_allowance *allowance, uint64_t now)
{
    const uint64_t until = pgm_max(allowance->paid_until, now) + allowance->interval;
    if (until > now + allowance->burst * allowance->interval)
        return false;
    allowance->paid_until = until;
    return true;
}

static inline void pgm_allowance_refund(pgm_allowance *allowance)
{
    allowance->paid_until -= pgm_min(allowance->paid_until, allowance->interval);
}

#endif
