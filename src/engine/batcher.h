/* Decides how many packets to gather for one system call.
 *
 * A lone message leaves at once. Only a program that comes back, time after time, sooner than the
 * kernel took to send is batched, and the batch then doubles for as long as filling it is quick
 * beside sending it. Reads no clock. Set it up with pgm_batcher_init(). */
#ifndef PGM_ENGINE_BATCHER_H
#define PGM_ENGINE_BATCHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pgm_batcher {
    size_t target; /* packets; 1 while not batching */
    unsigned streak;
    unsigned streak_needed;
    bool is_backlogged;
    uint64_t began_at;
    uint64_t flushed_at;
    uint64_t kernel_time; /* of the latest flush */
} pgm_batcher;

void pgm_batcher_init(pgm_batcher *batcher);

/* The first packet of a batch is in the window. */
void pgm_batcher_begin(pgm_batcher *batcher, uint64_t now);

/* The batch reached its target and was sent. `run` is the most that one call should carry. */
void pgm_batcher_flushed(pgm_batcher *batcher, uint64_t started, uint64_t ended, size_t run);

/* The program had to wait for a limit, so the pause was not its own. */
void pgm_batcher_held_up(pgm_batcher *batcher);

/* The batch did not fill in time. */
void pgm_batcher_timed_out(pgm_batcher *batcher);

#endif
