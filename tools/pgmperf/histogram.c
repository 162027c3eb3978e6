#include "histogram.h"

enum { STEPS = 1 << HISTOGRAM_BITS };

static unsigned bucket_of(uint64_t value)
{
    const unsigned shift = (unsigned)(63 - HISTOGRAM_BITS - __builtin_clzll(value | STEPS));
    return shift * STEPS + (unsigned)(value >> shift);
}

uint64_t histogram_bucket_top(unsigned bucket)
{
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
    histogram->buckets[bucket_of(value)] += times;
    histogram->count += times;
    histogram->sum += (double)value * (double)times;
    if (value > histogram->max)
        histogram->max = value;
}

uint64_t histogram_percentile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (unsigned bucket = 0; histogram_bucket_top(bucket) < histogram->max; bucket++) {
        seen += histogram->buckets[bucket];
        if (seen > 0 && (double)seen >= share * (double)histogram->count)
            return histogram_bucket_top(bucket);
    }
    return histogram->max;
}
