#include "base/deadline_heap.h"

#include <stdlib.h>

static void put(pgm_deadline_heap *heap, pgm_deadline *entry, uint32_t place)
{
    heap->entries[place] = entry;
    entry->place = place;
}

void pgm_heap_move(pgm_deadline_heap *heap, pgm_deadline *entry, uint64_t time)
{
    pgm_deadline **entries = heap->entries;
    uint32_t place = entry->place;
    entry->time = time;
    for (; place > 0 && entries[(place - 1) / 2]->time > time; place = (place - 1) / 2)
        put(heap, entries[(place - 1) / 2], place);
    for (uint32_t child; (child = 2 * place + 1) < heap->count; place = child) {
        if (child + 1 < heap->count && entries[child + 1]->time < entries[child]->time)
            child++;
        if (entries[child]->time >= time)
            break;
        put(heap, entries[child], place);
    }
    put(heap, entry, place);
}

bool pgm_heap_add(pgm_deadline_heap *heap, pgm_deadline *entry, uint64_t time)
{
    if (heap->count == heap->capacity) {
        const uint32_t capacity = 2 * heap->capacity + 4;
        pgm_deadline **entries = realloc((void *)heap->entries, capacity * sizeof(pgm_deadline *));
        if (!entries)
            return false;
        heap->entries = entries;
        heap->capacity = capacity;
    }
    entry->place = heap->count++;
    pgm_heap_move(heap, entry, time);
    return true;
}

void pgm_heap_remove(pgm_deadline_heap *heap, pgm_deadline *entry)
{
    pgm_deadline *last = heap->entries[--heap->count];
    if (last == entry)
        return;
    last->place = entry->place;
    pgm_heap_move(heap, last, last->time);
}

void pgm_heap_free(pgm_deadline_heap *heap)
{
    free((void *)heap->entries);
    *heap = (pgm_deadline_heap){ 0 };
}
