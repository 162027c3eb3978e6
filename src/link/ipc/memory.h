/* Memory that processes share through a descriptor. It has no name, so it goes with its last user,
 * and it is sealed, so that no user can shrink it under another. A forked child has none of it. */
#ifndef PGM_LINK_IPC_MEMORY_H
#define PGM_LINK_IPC_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct pgm_ipc_memory {
    void *bytes; /* NULL for none */
    size_t size;
} pgm_ipc_memory;

/* Makes zeroed memory, which the caller can write, with all its pages in place. Returns the
 * descriptor to give to others, or -1 with errno set. */
int pgm_ipc_memory_create(pgm_ipc_memory *memory, size_t size, bool may_others_write);

/* Maps what another process made, if it has at most `largest` bytes. False with errno set, to
 * EPROTO if it is not safe to touch. */
bool pgm_ipc_memory_map(pgm_ipc_memory *memory, int fd, size_t largest, bool is_to_write);

void pgm_ipc_memory_unmap(pgm_ipc_memory *memory);

#endif
