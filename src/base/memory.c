/* libpgm's allocator. Only programs use it: the library's own allocations are allowed to fail. */
#include "base/log.h"

#include <pgm/mem.h>
#include <string.h>

bool pgm_mem_gc_friendly;

static void *allocate(size_t count, size_t size, bool is_cleared)
{
    void *memory = NULL;

    if (!count || !size)
        return NULL;
    if (count <= PTRDIFF_MAX / size)
        memory = is_cleared ? calloc(count, size) : malloc(count * size);
    if (!memory) {
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_FATAL, "cannot allocate %zu x %zu bytes", count,
                         size);
        abort();
    }
    return memory;
}

void *pgm_malloc(size_t size)
{
    return allocate(1, size, false);
}

void *pgm_malloc0(size_t size)
{
    return allocate(1, size, true);
}

void *pgm_malloc_n(size_t count, size_t size)
{
    return allocate(count, size, false);
}

void *pgm_malloc0_n(size_t count, size_t size)
{
    return allocate(count, size, true);
}

void *pgm_memdup(const void *memory, size_t size)
{
    return memory && size ? memcpy(allocate(1, size, false), memory, size) : NULL;
}

void *pgm_realloc(void *memory, size_t size)
{
    return realloc(memory, size);
}

void pgm_free(void *memory)
{
    free(memory);
}
