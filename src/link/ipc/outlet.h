/* A source's half of an ipc link: its ring, its seat, and the readers that it has let in. */
#ifndef PGM_LINK_IPC_OUTLET_H
#define PGM_LINK_IPC_OUTLET_H

#include "link/ipc/hub.h"

typedef struct pgm_ipc_outlet pgm_ipc_outlet;

/* Takes one of the first `seats` seats, and gives the ring to the readers that are waiting.
 * NULL with *error set. */
pgm_ipc_outlet *pgm_ipc_outlet_open(pgm_ipc_hub *hub, unsigned seats, pgm_error_t **error);
void pgm_ipc_outlet_close(pgm_ipc_outlet *outlet);

/* In a forked child: closes its descriptors, and does nothing else. */
void pgm_ipc_outlet_disown(pgm_ipc_outlet *outlet);

/* Takes them all, and makes a system call only for a reader that sleeps. */
void pgm_ipc_outlet_send(pgm_ipc_outlet *outlet, const pgm_outgoing *packets, size_t count);

/* Lets in the readers that have called. */
void pgm_ipc_outlet_admit(pgm_ipc_outlet *outlet);

#endif
