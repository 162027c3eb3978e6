#include "durations.h"

#include <glib.h>

enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS };

void durations_add(struct durations *durations, int64_t ns)
{
    const uint64_t us = (uint64_t)MAX(ns, 0) / 1000;
    const unsigned shift = g_bit_storage(us >> STEP_BITS | 1) - 1;
    durations->buckets[MIN((uint64_t)shift * STEPS + (us >> shift), DURATION_BUCKETS - 1)]++;
    durations->longest_us = MAX(durations->longest_us, us);
    durations->count++;
}

static uint64_t top_of(unsigned bucket)
{
    const unsigned shift = bucket < 2 * STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

double durations_quantile(const struct durations *durations, double share)
{
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < DURATION_BUCKETS - 1; bucket++) {
        seen += durations->buckets[bucket];
        if ((double)seen >= share * (double)durations->count)
            return (double)MIN(top_of(bucket), durations->longest_us) / 1e6;
    }
    return (double)durations->longest_us / 1e6;
}
