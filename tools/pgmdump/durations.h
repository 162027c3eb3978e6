/* A histogram of durations, with buckets a sixteenth of their value wide. */
#ifndef PGMDUMP_DURATIONS_H
#define PGMDUMP_DURATIONS_H

#include <stdint.h>

enum { DURATION_BUCKETS = 32 * 16 };

struct durations {
    uint64_t count;
    uint64_t longest_us;
    uint64_t buckets[DURATION_BUCKETS];
};

void durations_add(struct durations *durations, int64_t ns);

/* In seconds: the time within which that share of them fell. */
double durations_quantile(const struct durations *durations, double share);

#endif
