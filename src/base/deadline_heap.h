/* A binary heap of deadlines, the earliest first, whose entries live inside their owners. */
#ifndef PGM_BASE_DEADLINE_HEAP_H
#define PGM_BASE_DEADLINE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pgm_deadline {
    uint64_t time;
    uint32_t place;
} pgm_deadline;

/* Starts zeroed. */
typedef struct pgm_deadline_heap {
    pgm_deadline **entries;
    uint32_t count;
    uint32_t capacity;
} pgm_deadline_heap;

/* False when out of memory. */
bool pgm_heap_add(pgm_deadline_heap *heap, pgm_deadline *entry, uint64_t time);
void pgm_heap_move(pgm_deadline_heap *heap, pgm_deadline *entry, uint64_t time);
void pgm_heap_remove(pgm_deadline_heap *heap, pgm_deadline *entry);
void pgm_heap_free(pgm_deadline_heap *heap);

/* UINT64_MAX if the heap is empty. */
static inline uint64_t pgm_heap_earliest(const pgm_deadline_heap *heap)
{
    return heap->count > 0 ? heap->entries[0]->time : UINT64_MAX;
}

#endif
