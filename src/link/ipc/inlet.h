/* A reader's half of an ipc link: it finds the sources of a name, present and to come.
 *
 * Sources call at its door. Those in another network namespace cannot, so for a path it also
 * watches the folder. Only if the host has no door or no watch to spare does it look on a timer. */
#ifndef PGM_LINK_IPC_INLET_H
#define PGM_LINK_IPC_INLET_H

#include "link/ipc/feeds.h"

typedef struct pgm_ipc_inlet {
    pgm_ipc_feeds feeds;
    pgm_ipc_watch door;
    pgm_ipc_watch folder;
    bool must_search;
} pgm_ipc_inlet;

/* Fails if the name has sources, and none that this process may read. Close it in either case. */
bool pgm_ipc_inlet_open(pgm_ipc_inlet *inlet, pgm_ipc_hub *hub, pgm_error_t **error);
void pgm_ipc_inlet_close(pgm_ipc_inlet *inlet);

/* In a forked child: closes its descriptors, and does nothing else. */
void pgm_ipc_inlet_disown(pgm_ipc_inlet *inlet);

/* After the hub's handlers have run: tries the seats again, if they or `must_search` ask for it. */
void pgm_ipc_inlet_review(pgm_ipc_inlet *inlet);

#endif
