#include "heap.h"

#include <malloc.h>
#include <stdbool.h>

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *block, size_t size) __asm__("__real_realloc");
void real_free(void *block) __asm__("__real_free");
void *watched_malloc(size_t size) __asm__("__wrap_malloc");
void *watched_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *watched_realloc(void *block, size_t size) __asm__("__wrap_realloc");
void watched_free(void *block) __asm__("__wrap_free");

heap_watch heap;

static bool must_fail(void)
{
    const bool fails = heap.calls >= heap.fail_from && heap.calls < heap.fail_until;
    heap.calls++;
    heap.failures += fails;
    return fails;
}

static void *counted(void *block)
{
    heap.bytes += (int64_t)malloc_usable_size(block);
    if (heap.bytes > heap.peak)
        heap.peak = heap.bytes;
    return block;
}

void *watched_malloc(size_t size)
{
    return must_fail() ? NULL : counted(real_malloc(size));
}

void *watched_calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(real_calloc(count, size));
}

void *watched_realloc(void *block, size_t size)
{
    if (must_fail())
        return NULL;
    heap.bytes -= (int64_t)malloc_usable_size(block);
    return counted(real_realloc(block, size));
}

void watched_free(void *block)
{
    heap.bytes -= (int64_t)malloc_usable_size(block);
    real_free(block);
}
