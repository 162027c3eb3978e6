/* Counts of nanosecond times, in buckets that are under 1% wide. Starts as all zeros. */
#ifndef PGMPERF_HISTOGRAM_H
#define PGMPERF_HISTOGRAM_H

#include <stdint.h>

enum { HISTOGRAM_BITS = 7, HISTOGRAM_BUCKETS = (64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS };

struct histogram {
    uint64_t count;
    uint64_t max;
    double sum;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

/* The largest value that falls in a bucket. */
uint64_t histogram_bucket_top(unsigned bucket);

/* A value that at least `share` (0 to 1) of the samples do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double share);

#endif
