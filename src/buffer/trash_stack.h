/* Recycles heap blocks, last in first out, so that the next packet gets the block that is likeliest
 * to be in cache and a steady stream never calls malloc. Takes no lock. Starts zeroed. */
#ifndef PGM_BUFFER_TRASH_STACK_H
#define PGM_BUFFER_TRASH_STACK_H

#include <stddef.h>
#include <stdlib.h>

enum {
    PGM_TRASH_FINE_STEP = 64,
    PGM_TRASH_COARSE_STEP = 2048,
    PGM_TRASH_FINE_CLASSES = PGM_TRASH_COARSE_STEP / PGM_TRASH_FINE_STEP,
    PGM_TRASH_CLASSES = PGM_TRASH_FINE_CLASSES + 34, /* the last one holds any datagram */
    PGM_TRASH_MAX_BYTES = 8 << 20
};

typedef struct pgm_trash_stack {
    void *tops[PGM_TRASH_CLASSES];
    size_t bytes;
    size_t more_bytes; /* that it may keep for now, beyond the usual */
} pgm_trash_stack;

static inline void pgm_fetch(const void *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += PGM_TRASH_FINE_STEP)
        __builtin_prefetch((const char *)bytes + at);
}

/* The size of the block that serves a request for `size` bytes. */
static inline size_t pgm_trash_round(size_t size)
{
    const size_t step = size <= PGM_TRASH_COARSE_STEP ? PGM_TRASH_FINE_STEP : PGM_TRASH_COARSE_STEP;
    return (size + step - 1) & ~(step - 1);
}

static inline size_t pgm_trash_class(size_t rounded)
{
    return rounded <= PGM_TRASH_COARSE_STEP
               ? rounded / PGM_TRASH_FINE_STEP - 1
               : PGM_TRASH_FINE_CLASSES - 2 + rounded / PGM_TRASH_COARSE_STEP;
}

/* `rounded` comes from pgm_trash_round(). The block may also go to free(). NULL when out of
 * memory. */
static inline void *pgm_trash_take(pgm_trash_stack *trash, size_t rounded)
{
    const size_t kind = pgm_trash_class(rounded);
    if (kind >= PGM_TRASH_CLASSES || !trash->tops[kind])
        return malloc(rounded);
    void **block = trash->tops[kind];
    trash->tops[kind] = *block;
    trash->bytes -= rounded;
    return block;
}

static inline void pgm_trash_put(pgm_trash_stack *trash, void *block, size_t rounded)
{
    const size_t kind = pgm_trash_class(rounded);
    if (kind >= PGM_TRASH_CLASSES ||
        trash->bytes + rounded > PGM_TRASH_MAX_BYTES + trash->more_bytes) {
        free(block);
        return;
    }
    *(void **)block = trash->tops[kind];
    trash->tops[kind] = block;
    trash->bytes += rounded;
}

/* Brings the block that would next serve this size into the cache. */
static inline void pgm_trash_fetch(const pgm_trash_stack *trash, size_t rounded)
{
    if (rounded <= PGM_TRASH_COARSE_STEP && trash->tops[pgm_trash_class(rounded)])
        pgm_fetch(trash->tops[pgm_trash_class(rounded)], rounded);
}

/* Frees up to `most` blocks of those that are over the usual limit. */
void pgm_trash_shrink(pgm_trash_stack *trash, size_t most);

/* Frees every block that waits. */
void pgm_trash_empty(pgm_trash_stack *trash);

#endif
