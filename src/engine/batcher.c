#include "engine/batcher.h"

#include "base/numbers.h"

enum {
    FIRST_STREAK = 8,
    STREAK_LOST_TO_A_PAUSE = 4,
    PROVEN_CALLS = 16, /* a stream of so many was worth a timer at its end */
    STEADY_CALLS = 8,  /* a batch of so many is followed by another, even after a pause */
    CALLS_PER_STRIDE = 32,
    LONGEST_STRIDE = 64,
    TICK_US = 1, /* any two readings of the clock may differ by this */
    SHORTEST_PAUSE_US = 3,
    IDLE_US = 100,
    LEAST_PATIENCE_US = 40,
    SIXTEENTHS = 16
};

void pgm_batcher_init(pgm_batcher *batcher)
{
    *batcher = (pgm_batcher){ .stride = 1 };
    for (unsigned kind = 0; kind < PGM_STREAK_KINDS; kind++)
        batcher->streaks[kind].needed = FIRST_STREAK;
}

static uint64_t lone_time(const pgm_batcher *batcher)
{
    return pgm_max(batcher->lone_time / SIXTEENTHS, SHORTEST_PAUSE_US);
}

/* A request and its answer, a short burst or a paced feed looked like a stream: be slower to think
 * so. The calls of a streak cost time too, which a program that is behind cannot spare for long. */
static void judge_stream(pgm_batcher *batcher)
{
    static const unsigned longest[] = { [PGM_BACK_AT_ONCE] = 64, [PGM_BACK_SOON] = 2048 };
    pgm_streak *streak = &batcher->streaks[batcher->believed];
    streak->needed = batcher->stream_calls >= PROVEN_CALLS
                         ? FIRST_STREAK
                         : (unsigned)pgm_min(4ULL * streak->needed, longest[batcher->believed]);
}

static void stop_holding(pgm_batcher *batcher)
{
    if (batcher->is_holding)
        judge_stream(batcher);
    batcher->is_holding = false;
    batcher->blind_calls = 0;
    batcher->stride = 1;
    batcher->busy_time = 0;
    for (unsigned kind = 0; kind < PGM_STREAK_KINDS; kind++)
        batcher->streaks[kind].length = 0;
}

static void start_holding(pgm_batcher *batcher, unsigned kind)
{
    batcher->is_holding = true;
    batcher->has_caught_up = false;
    batcher->believed = kind;
    batcher->stream_calls = batcher->batch_calls = batcher->quick_calls = 1;
}

static void look_for_stream(pgm_batcher *batcher, uint64_t pause)
{
    const bool fits[PGM_STREAK_KINDS] = {
        [PGM_BACK_AT_ONCE] = pause <= TICK_US, [PGM_BACK_SOON] = pause < lone_time(batcher)
    };
    if (!fits[PGM_BACK_SOON])
        batcher->busy_time = 0;
    for (unsigned kind = 0; kind < PGM_STREAK_KINDS && !batcher->is_holding; kind++) {
        pgm_streak *streak = &batcher->streaks[kind];
        /* A stream whose thread shares a processor has pauses too, so one does not undo it all. */
        if (!fits[kind])
            streak->length -= (unsigned)pgm_min(streak->length, STREAK_LOST_TO_A_PAUSE);
        else if (++streak->length >= streak->needed)
            start_holding(batcher, kind);
    }
}

static void follow_stream(pgm_batcher *batcher, uint64_t elapsed)
{
    const uint64_t pause = elapsed / batcher->stride;
    const uint64_t usual = batcher->batch_calls
                               ? (batcher->looked_at - batcher->flushed_at) / batcher->batch_calls
                               : pause;
    const bool was_idle = elapsed > IDLE_US + batcher->stride;
    const bool is_slow = was_idle || pause >= lone_time(batcher);
    /* A fast stream outlasts one pause, which may be the scheduler's. */
    if (is_slow && batcher->quick_calls < PROVEN_CALLS &&
        (was_idle || batcher->batch_calls < STEADY_CALLS)) {
        stop_holding(batcher);
        return;
    }
    if (was_idle)
        batcher->busy_time = 0;
    batcher->has_caught_up = is_slow || (pause >= SHORTEST_PAUSE_US && pause > 2 * usual + TICK_US);
    batcher->batch_calls += batcher->stride;
    batcher->stream_calls += batcher->stride;
    batcher->quick_calls = pause > TICK_US ? 0 : batcher->quick_calls + batcher->stride;
    batcher->stride =
        (unsigned)pgm_clamp(batcher->quick_calls / CALLS_PER_STRIDE, 1, LONGEST_STRIDE);
    batcher->blind_calls = batcher->stride - 1;
}

void pgm_batcher_look(pgm_batcher *batcher, uint64_t now)
{
    const uint64_t elapsed = now - batcher->looked_at;
    if (batcher->was_held_up) {
        batcher->was_held_up = batcher->has_caught_up = false;
        if (!batcher->is_holding)
            start_holding(batcher, PGM_BACK_AT_ONCE);
        batcher->stream_calls = pgm_max(batcher->stream_calls, PROVEN_CALLS);
        batcher->busy_time += elapsed;
        batcher->flushed_at = now;
    } else if (batcher->is_holding) {
        follow_stream(batcher, elapsed);
    } else {
        look_for_stream(batcher, elapsed);
    }
    batcher->looked_at = now;
}

bool pgm_batcher_holds(const pgm_batcher *batcher, uint64_t now)
{
    /* A message a microsecond is more than any path takes one by one. */
    return batcher->is_holding && !batcher->has_caught_up &&
           now <= batcher->began_at + pgm_max(batcher->kernel_time, batcher->batch_calls);
}

uint64_t pgm_batcher_deadline(const pgm_batcher *batcher, uint64_t longest)
{
    if (!batcher->is_holding)
        return batcher->began_at;
    return pgm_min(batcher->began_at + longest,
                   batcher->looked_at + pgm_max(batcher->busy_time, LEAST_PATIENCE_US));
}

uint64_t pgm_batcher_foresee(const pgm_batcher *batcher, size_t packets)
{
    const size_t flushed = pgm_max(batcher->flushed, 1);
    return batcher->kernel_time * pgm_max(packets, flushed) / flushed;
}

void pgm_batcher_flushed(pgm_batcher *batcher, uint64_t started, uint64_t ended, size_t packets)
{
    const uint64_t time = ended - started;
    /* A run can fill up between two looks. */
    if (started > batcher->looked_at + TICK_US + (batcher->stride - batcher->blind_calls) * 2ULL)
        batcher->quick_calls = 0;
    batcher->stride = 1;
    batcher->blind_calls = 0;
    batcher->kernel_time = time;
    batcher->flushed = packets;
    batcher->busy_time += time;
    batcher->flushed_at = batcher->looked_at = batcher->began_at = ended;
    batcher->batch_calls = 0;
    batcher->has_caught_up = false;
    if (packets != 1)
        return;
    /* It follows the quicker sends, since the slow ones were interrupted or found cold caches. */
    const uint64_t sample = time * SIXTEENTHS;
    if (batcher->lone_time == 0)
        batcher->lone_time = sample;
    else if (sample < batcher->lone_time)
        batcher->lone_time -= (batcher->lone_time - sample + 3) / 4;
    else
        batcher->lone_time += pgm_min(sample - batcher->lone_time, batcher->lone_time) / SIXTEENTHS;
}

void pgm_batcher_excuse(pgm_batcher *batcher, uint64_t time)
{
    batcher->began_at += time;
    batcher->looked_at += time;
    batcher->flushed_at += time;
}

void pgm_batcher_held_up(pgm_batcher *batcher)
{
    batcher->was_held_up = true;
    batcher->blind_calls = 0;
}

void pgm_batcher_end(pgm_batcher *batcher)
{
    stop_holding(batcher);
}
