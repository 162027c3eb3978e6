#include "engine/batcher.h"

#include "base/numbers.h"

enum {
    FIRST_STREAK = 4,
    LONGEST_STREAK = 1024,
    PROVEN_TARGET = 16,
    IDLE_US = 100,
    ALWAYS_WORTH_US = 25, /* a batch that fills this fast costs no latency that matters */
    NEVER_SHRINK_US = 60
};

void pgm_batcher_init(pgm_batcher *batcher)
{
    *batcher = (pgm_batcher){ .target = 1, .streak_needed = FIRST_STREAK };
}

void pgm_batcher_begin(pgm_batcher *batcher, uint64_t now)
{
    const uint64_t pause = now - batcher->flushed_at;
    batcher->began_at = now;
    if (batcher->is_backlogged) {
        batcher->is_backlogged = false;
        batcher->target = SIZE_MAX;
    } else if (pause > IDLE_US || (batcher->target == 1 && 2 * pause > batcher->kernel_time)) {
        /* A stream whose thread shares a processor has pauses too, so one does not undo it all. */
        batcher->target = 1;
        batcher->streak -= (unsigned)pgm_min(batcher->streak, FIRST_STREAK);
    } else if (batcher->target == 1 && ++batcher->streak >= batcher->streak_needed) {
        batcher->target = 2;
    }
}

void pgm_batcher_flushed(pgm_batcher *batcher, uint64_t started, uint64_t ended, size_t run)
{
    const uint64_t filling = started - pgm_min(batcher->began_at, started);
    const size_t target = pgm_min(batcher->target, run);
    batcher->kernel_time = ended - started;
    batcher->flushed_at = batcher->began_at = ended;
    if (batcher->target == 1)
        return;
    if (filling < ALWAYS_WORTH_US || 2 * filling < batcher->kernel_time)
        batcher->target = 2 * target;
    else if (filling > NEVER_SHRINK_US && filling > 2 * batcher->kernel_time)
        batcher->target = pgm_max(target / 2, 1);
    batcher->streak = 0;
    if (target >= PROVEN_TARGET)
        batcher->streak_needed = FIRST_STREAK;
}

void pgm_batcher_held_up(pgm_batcher *batcher)
{
    batcher->is_backlogged = true;
}

void pgm_batcher_timed_out(pgm_batcher *batcher)
{
    /* A request and its answer, or a short burst, looked like a stream: be slower to think so. */
    if (batcher->target < PROVEN_TARGET)
        batcher->streak_needed = (unsigned)pgm_min(4ULL * batcher->streak_needed, LONGEST_STREAK);
    batcher->target = 1;
    batcher->streak = 0;
}
