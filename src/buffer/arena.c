#include "buffer/arena.h"

#include <stdint.h>
#include <sys/mman.h>

enum { FETCH_AHEAD = 4096, LONGEST_FETCH = 2048 };

/* At the start of its memory, which is aligned to its size. */
struct pgm_chunk {
    size_t blocks;
};

static pgm_chunk *map_chunk(bool is_huge)
{
    char *mapped = mmap(NULL, (size_t)2 * PGM_ARENA_CHUNK, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)mapped % PGM_ARENA_CHUNK;
    char *chunk = mapped + before;
    if (before > 0)
        munmap(mapped, before);
    munmap(chunk + PGM_ARENA_CHUNK, PGM_ARENA_CHUNK - before);
    if (is_huge)
        (void)madvise(chunk, PGM_ARENA_CHUNK, MADV_HUGEPAGE);
    return (pgm_chunk *)chunk;
}

static void unmap_chunk(pgm_chunk *chunk)
{
    if (chunk)
        munmap(chunk, PGM_ARENA_CHUNK);
}

static void retire(pgm_arena *arena, pgm_chunk *chunk)
{
    unmap_chunk(arena->spare);
    arena->spare = chunk;
}

static bool turn_to_new_chunk(pgm_arena *arena)
{
    pgm_chunk *full = arena->current;
    pgm_chunk *next = arena->spare ? arena->spare : map_chunk(arena->fills_fast);
    if (!next)
        return false;
    arena->current = next;
    arena->spare = NULL;
    arena->used = PGM_ARENA_ALIGNMENT;
    if (full && full->blocks == 0)
        retire(arena, full);
    return true;
}

void *pgm_arena_take(pgm_arena *arena, size_t size)
{
    if ((!arena->current || arena->used + size > PGM_ARENA_CHUNK) && !turn_to_new_chunk(arena))
        return NULL;
    char *block = (char *)arena->current + arena->used;
    arena->current->blocks++;
    arena->used += size;
    if (arena->used + FETCH_AHEAD <= PGM_ARENA_CHUNK) {
        for (size_t at = 0; at < size && at < LONGEST_FETCH; at += PGM_ARENA_ALIGNMENT)
            __builtin_prefetch(block + FETCH_AHEAD + at, 1);
    }
    return block;
}

void pgm_arena_put(pgm_arena *arena, void *block)
{
    pgm_chunk *chunk = (pgm_chunk *)((char *)block - (uintptr_t)block % PGM_ARENA_CHUNK);
    if (--chunk->blocks == 0 && chunk != arena->current)
        retire(arena, chunk);
}

void pgm_arena_free(pgm_arena *arena)
{
    unmap_chunk(arena->current);
    unmap_chunk(arena->spare);
    *arena = (pgm_arena){ 0 };
}
