/* Decides whether a message leaves at once, or waits to share a system call with the next.
 *
 * The kernel sends on the caller's time, so a program that outruns it shows by being back as soon
 * as a send ends: its messages came up while the kernel was busy. Only those are held. They leave
 * when the program has caught up, or has taken as long as the kernel last did. A timer is left only
 * for the end of a long burst. Reads no clock. Set it up with pgm_batcher_init(). */
#ifndef PGM_ENGINE_BATCHER_H
#define PGM_ENGINE_BATCHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Calls in a row that suggest a stream, and how many it takes to believe them. */
typedef struct pgm_streak {
    unsigned length;
    unsigned needed;
} pgm_streak;

/* A program that is back at once is surely behind. One that pauses for less than a send takes may
 * be flat out, or may be paced, and only holding a message tells which. */
enum { PGM_BACK_AT_ONCE, PGM_BACK_SOON, PGM_STREAK_KINDS };

typedef struct pgm_batcher {
    bool is_holding;
    bool has_caught_up;
    bool was_held_up;
    unsigned blind_calls; /* that may yet pass without a look at the clock */
    unsigned stride;      /* calls from one look to the next */
    uint64_t batch_calls;
    uint64_t stream_calls; /* since holding began */
    uint64_t quick_calls;  /* since the program last took any time over one */
    pgm_streak streaks[PGM_STREAK_KINDS];
    unsigned believed; /* the kind of streak that began the holding */

    uint64_t began_at; /* of the batch */
    uint64_t looked_at;
    uint64_t flushed_at;
    uint64_t kernel_time; /* of the latest flush, which had `flushed` packets */
    size_t flushed;
    uint64_t lone_time; /* the kernel's for one packet, in sixteenths */
    uint64_t busy_time; /* the kernel's since the program last paused */
} pgm_batcher;

void pgm_batcher_init(pgm_batcher *batcher);

/* Counts a call, if the stream is so fast that reading the clock for it would be a waste. */
static inline bool pgm_batcher_pass(pgm_batcher *batcher)
{
    if (batcher->blind_calls == 0)
        return false;
    batcher->blind_calls--;
    return true;
}

/* Any other call, as it starts. */
void pgm_batcher_look(pgm_batcher *batcher, uint64_t now);

/* The first message of a batch is in. */
static inline void pgm_batcher_begin(pgm_batcher *batcher, uint64_t now)
{
    batcher->began_at = now;
}

/* Whether the batch is to wait for the next call. */
bool pgm_batcher_holds(const pgm_batcher *batcher, uint64_t now);

/* When to stop waiting for a call that does not come. No batch waits for more than `longest`. */
uint64_t pgm_batcher_deadline(const pgm_batcher *batcher, uint64_t longest);

/* A guess at the kernel's time for so many packets. */
uint64_t pgm_batcher_foresee(const pgm_batcher *batcher, size_t packets);

/* The kernel took that time for `packets`. */
void pgm_batcher_flushed(pgm_batcher *batcher, uint64_t started, uint64_t ended, size_t packets);

/* The library has spent that time since the latest look or flush, which is not the program's. */
void pgm_batcher_excuse(pgm_batcher *batcher, uint64_t time);

/* The program had to wait for a limit, so the pause was not its own. */
void pgm_batcher_held_up(pgm_batcher *batcher);

/* The next call did not come, or the program has turned to waiting. */
void pgm_batcher_end(pgm_batcher *batcher);

#endif
