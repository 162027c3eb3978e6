/* Which of a sender's latest counts have been seen. The caller holds the bits, in a number of words
 * that is a power of two, and both start zeroed. Counts start at 1. */
#ifndef PGM_SEAL_WINDOW_H
#define PGM_SEAL_WINDOW_H

#include "base/numbers.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum pgm_novelty { PGM_COUNT_NEW, PGM_COUNT_SEEN, PGM_COUNT_TOO_OLD } pgm_novelty;

typedef struct pgm_count_window {
    uint64_t highest;
    uint64_t *words;
    size_t size;
} pgm_count_window;

static inline pgm_novelty pgm_window_judge(const pgm_count_window *window, uint64_t count)
{
    if (count > window->highest)
        return PGM_COUNT_NEW;
    if (count == 0 || window->highest / 64 - count / 64 >= window->size)
        return PGM_COUNT_TOO_OLD;
    return window->words[count / 64 & (window->size - 1)] >> count % 64 & 1 ? PGM_COUNT_SEEN
                                                                            : PGM_COUNT_NEW;
}

/* For a count that was judged new, once its packet has been opened. */
static inline void pgm_window_note(pgm_count_window *window, uint64_t count)
{
    if (count > window->highest) {
        const uint64_t passed = pgm_min(count / 64 - window->highest / 64, window->size);
        for (uint64_t i = 0; i < passed; i++)
            window->words[(count / 64 - i) & (window->size - 1)] = 0;
        window->highest = count;
    }
    window->words[count / 64 & (window->size - 1)] |= UINT64_C(1) << count % 64;
}

#endif
