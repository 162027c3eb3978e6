#include "protocol/send/relief.h"

#include <math.h>

#define BLOATED_QUEUE (4 * PGM_SECOND) /* too long even if it drops nothing */
#define SHORTEST_SAMPLE PGM_SECOND
#define LONGEST_SAMPLE (20 * PGM_SECOND)
#define ENOUGH_ARRIVES 0.7
#define HEADROOM 0.8
#define DEEPEST_FIRST_CUT 0.25
#define DEEPEST_CUT 0.4
#define GROWTH 1.5

enum {
    FEWEST_PACKETS = 4, /* fewer say nothing of a path */
    LEAST_PACE = 8,     /* sixteen sources at this fill 1 kbit/s */
    MOST_PACE = 250000  /* beyond this, control packets are of no account */
};

static uint64_t count_of(const pgm_effort *effort)
{
    return effort->packets + effort->spms;
}

static uint64_t floor_of(const pgm_context *context)
{
    return pgm_max(context->config->min_rate, LEAST_PACE);
}

static void set_pace(pgm_relief *relief, const pgm_context *context, const pgm_effort *effort,
                     double pace)
{
    relief->pace = pace > MOST_PACE ? 0 : pgm_max((uint64_t)pace, floor_of(context));
    relief->changed_at = context->now;
    relief->changed_after = count_of(effort);
    relief->longest_trip = 0;
}

static double bytes_in(const pgm_effort *effort, uint64_t packets, uint64_t spms)
{
    return (double)packets * effort->packet_size + (double)spms * effort->spm_size;
}

static void judge(pgm_relief *relief, const pgm_relief_sample *sample,
                  const pgm_reception *reception, const pgm_context *context,
                  const pgm_effort *effort)
{
    const pgm_effort *before = &sample->effort;
    const double seconds = (double)(context->now - sample->began) / PGM_SECOND;
    const double sent =
        bytes_in(effort, effort->packets - before->packets, effort->spms - before->spms) / seconds;
    const double got = bytes_in(effort, (uint32_t)(reception->latest.arrived - sample->arrived),
                                (uint16_t)(reception->latest.spms_heard - sample->spms_heard)) /
                       seconds;
    if (got > MOST_PACE / 2.0 || sent > 4.0 * MOST_PACE || HEADROOM * got > sent ||
        (got >= ENOUGH_ARRIVES * sent && pgm_reception_queue(reception) < BLOATED_QUEUE))
        return;
    const double present = relief->pace ? (double)relief->pace : sent;
    const double least = present * (relief->pace ? DEEPEST_CUT : DEEPEST_FIRST_CUT);
    set_pace(relief, context, effort, fmax(HEADROOM * fmin(got, present), least));
    relief->cut_at = context->now;
}

void pgm_relief_take(pgm_relief *relief, pgm_relief_sample *sample, pgm_reception *reception,
                     const pgm_context *context, const pgm_effort *effort)
{
    const uint64_t now = context->now;
    const uint64_t queue = pgm_reception_queue(reception);
    relief->longest_trip = pgm_max(relief->longest_trip, reception->trip);
    /* Under `min-rate`, a receiver that cannot take even that much is not the source's doing. */
    const bool can_relieve = context->config->min_rate == 0 || relief->pace != floor_of(context);
    reception->is_swamped = queue >= PGM_LONG_QUEUE && can_relieve;
    /* A round of copies is a queue in itself. Only the first of them can show that none stands. */
    if (effort->sends_copies && sample->was_queued && queue < PGM_LONG_QUEUE)
        relief->drained_at = now;
    sample->was_queued = queue >= PGM_LONG_QUEUE;
    /* What arrives within a round trip of a cut was sent before it. */
    if (queue < PGM_LONG_QUEUE || (relief->cut_at && now < relief->cut_at + reception->trip)) {
        sample->began = 0;
        return;
    }
    if (sample->began > pgm_max(relief->cut_at, relief->drained_at)) {
        if (now < sample->began + pgm_clamp(queue, SHORTEST_SAMPLE, LONGEST_SAMPLE) ||
            count_of(effort) < count_of(&sample->effort) + FEWEST_PACKETS)
            return;
        judge(relief, sample, reception, context, effort);
    }
    *sample = (pgm_relief_sample){ .began = now,
                                   .effort = *effort,
                                   .arrived = reception->latest.arrived,
                                   .spms_heard = reception->latest.spms_heard,
                                   .was_queued = true };
}

void pgm_relief_run(pgm_relief *relief, const pgm_context *context, const pgm_effort *effort)
{
    if (relief->pace && count_of(effort) >= relief->changed_after + FEWEST_PACKETS &&
        context->now >= relief->changed_at + SHORTEST_SAMPLE + 3 * relief->longest_trip)
        set_pace(relief, context, effort, GROWTH * (double)relief->pace);
}
