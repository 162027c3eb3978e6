/* Memory for blocks that are freed in about the order in which they were taken, as a transmit
 * window's are. They lie end to end in chunks of the size of a huge page, so a window that is
 * larger than the caches costs few page faults and misses of the TLB, and can be fetched ahead. A
 * chunk is reused once all of its blocks are back. Takes no lock. Starts zeroed. */
#ifndef PGM_BUFFER_ARENA_H
#define PGM_BUFFER_ARENA_H

#include <stdbool.h>
#include <stddef.h>

enum { PGM_ARENA_CHUNK = 2 << 20, PGM_ARENA_ALIGNMENT = 64 };

typedef struct pgm_chunk pgm_chunk;

typedef struct pgm_arena {
    pgm_chunk *current;
    pgm_chunk *spare;
    size_t used; /* of the current one */
    /* Set by the owner. A huge page is cheaper than its small ones, but its whole price is paid at
     * once, which a paced feed would feel. */
    bool fills_fast;
} pgm_arena;

/* `size` is a multiple of the alignment, and far less than a chunk. NULL when out of memory. */
void *pgm_arena_take(pgm_arena *arena, size_t size);

/* Gives back the last `size` bytes of the block that was taken last. */
static inline void pgm_arena_shorten(pgm_arena *arena, size_t size)
{
    arena->used -= size;
}

void pgm_arena_put(pgm_arena *arena, void *block);

/* Once every block is back. */
void pgm_arena_free(pgm_arena *arena);

#endif
