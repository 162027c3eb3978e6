/* libpgm's allocator, which is the C heap. Nothing here blocks; any thread. */
#ifndef PGM_MEM_H
#define PGM_MEM_H

#include <alloca.h>
#include <stdlib.h>

#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Makes pgm_alloc_skb() clear its buffers. pgm_init() sets it if PGM_DEBUG has "gc-friendly". */
extern bool pgm_mem_gc_friendly;

/* The caller frees each result with pgm_free(). Size 0 gives NULL. Programs written for libpgm do
 * not check, so these five log and abort when memory runs out. The 0 forms clear the memory. */
void *pgm_malloc(size_t size) PGM_GNUC_MALLOC PGM_GNUC_ALLOC_SIZE(1);
void *pgm_malloc0(size_t size) PGM_GNUC_MALLOC PGM_GNUC_ALLOC_SIZE(1);
void *pgm_malloc_n(size_t count, size_t size) PGM_GNUC_MALLOC PGM_GNUC_ALLOC_SIZE2(1, 2);
void *pgm_malloc0_n(size_t count, size_t size) PGM_GNUC_MALLOC PGM_GNUC_ALLOC_SIZE2(1, 2);
void *pgm_memdup(const void *memory, size_t size) PGM_GNUC_MALLOC;

/* As realloc(): NULL on failure, with the old block untouched. */
void *pgm_realloc(void *memory, size_t size) PGM_GNUC_WARN_UNUSED_RESULT;

/* NULL is allowed. */
void pgm_free(void *memory);

PGM_END_DECLS

#define pgm_new(type, count) ((type *)pgm_malloc_n((size_t)(count), sizeof(type)))
#define pgm_new0(type, count) ((type *)pgm_malloc0_n((size_t)(count), sizeof(type)))

/* On the caller's stack. */
#define pgm_alloca(size) alloca(size)
#define pgm_newa(type, count) ((type *)pgm_alloca((size_t)(count) * sizeof(type)))

#endif
