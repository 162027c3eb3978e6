/* Decides how long a blocking receive looks for a packet before it sleeps.
 *
 * A sleep costs the receiver time, and whoever delivers the next packet must wake it. So each wait
 * that spinning ends earns what a sleep costs, and no more is spent than has been earned: a dense
 * stream never sleeps, and a sparse one hardly spins. Starts zeroed. */
#ifndef PGM_ENGINE_SPINNER_H
#define PGM_ENGINE_SPINNER_H

#include "base/numbers.h"

#include <stdbool.h>

enum { PGM_SLEEP_COST_US = 20, PGM_LONGEST_SPIN_US = 100 };

typedef struct pgm_spinner {
    uint64_t credit;
} pgm_spinner;

static inline uint64_t pgm_spinner_allowance(const pgm_spinner *spinner)
{
    return spinner->credit >= PGM_SLEEP_COST_US ? spinner->credit : 0;
}

/* A wait has ended after `time`. */
static inline void pgm_spinner_note(pgm_spinner *spinner, uint64_t time, bool has_slept)
{
    spinner->credit -= pgm_min(time, pgm_spinner_allowance(spinner));
    if (!has_slept)
        spinner->credit = pgm_min(spinner->credit + PGM_SLEEP_COST_US, PGM_LONGEST_SPIN_US);
    else if (time < PGM_LONGEST_SPIN_US)
        spinner->credit++; /* towards a trial */
}

#endif
