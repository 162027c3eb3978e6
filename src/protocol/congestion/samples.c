#include "protocol/congestion/samples.h"

static uint64_t time_between(const pgm_mark *first, const pgm_mark *last)
{
    return pgm_max(last->sent_at - first->sent_at,
                   (uint32_t)(last->arrived_at - first->arrived_at));
}

static double rate(uint64_t bytes, uint64_t time)
{
    return (double)bytes * 1e6 / (double)pgm_max(time, 1);
}

pgm_sample pgm_sample_between(const pgm_mark *first, const pgm_mark *last)
{
    const uint64_t sent = last->sent - first->sent;
    const uint64_t arrived = pgm_min((uint32_t)(last->arrived - first->arrived), sent);
    return (pgm_sample){
        .sent_rate = rate(sent, last->sent_at - first->sent_at),
        .delivered = rate(arrived, time_between(first, last)),
        .drained = rate(arrived, (uint32_t)(last->arrived_at - first->arrived_at)),
        .loss = (double)(sent - arrived) / (double)pgm_max(sent, 1),
        .lost_bytes = sent - arrived,
        .least_queue = pgm_min(first->queue, last->queue),
    };
}

static const pgm_mark *mark_before(const pgm_sampler *sampler, unsigned age)
{
    return &sampler->marks[(sampler->count - 1 - age) % PGM_MARKS];
}

bool pgm_sampler_take(pgm_sampler *sampler, const pgm_mark *mark, uint64_t span, uint64_t bytes,
                      pgm_sample *sample)
{
    bool has_sample = false;
    for (unsigned age = 0; !has_sample && age < pgm_min(sampler->count, PGM_MARKS); age++) {
        const pgm_mark *first = mark_before(sampler, age);
        has_sample = time_between(first, mark) >= span && mark->sent - first->sent >= bytes;
        if (has_sample)
            *sample = pgm_sample_between(first, mark);
    }
    /* Marks are kept far enough apart for the ring to cover two samples. */
    const pgm_mark *newest = mark_before(sampler, 0);
    if (sampler->count == 0 || (time_between(newest, mark) >= span / (PGM_MARKS / 2) &&
                                mark->sent - newest->sent >= bytes / (PGM_MARKS / 2)))
        sampler->marks[sampler->count++ % PGM_MARKS] = *mark;
    return has_sample;
}
