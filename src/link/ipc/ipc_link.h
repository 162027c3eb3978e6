/* The link through shared memory: all that an ipc:// socket has, or what `ipc` adds to a source.
 *
 * Each part has a header with its contract, and calls only those on later lines:
 *
 *   ipc_link
 *   inlet, outlet
 *   feeds
 *   hub, seat
 *   place, greeting, memory, ring */
#ifndef PGM_LINK_IPC_IPC_LINK_H
#define PGM_LINK_IPC_IPC_LINK_H

#include "link/link.h"

/* It takes its name at connect, when the group is known. NULL with *error set. */
pgm_link *pgm_ipc_link_open(const pgm_link_request *request, pgm_error_t **error);

#endif
