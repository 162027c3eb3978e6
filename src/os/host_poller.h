/* The poller of a socket on this host. It has no descriptor until a program asks for one. */
#ifndef PGM_OS_HOST_POLLER_H
#define PGM_OS_HOST_POLLER_H

#include "base/chain.h"
#include "os/poller.h"

#include <pgm/error.h>

/* NULL with *error set. */
pgm_poller *pgm_host_poller_new(pgm_error_t **error);

/* Whoever serves a socket for its program, and keeps its time by means of their own. */
typedef struct pgm_timekeeper {
    pgm_node node;
    void (*set_timer)(struct pgm_timekeeper *self, uint64_t deadline); /* from any thread */
} pgm_timekeeper;

/* Tells it the deadline now, and each time that it changes. These two need no lock. */
void pgm_host_poller_add_timekeeper(pgm_poller *poller, pgm_timekeeper *keeper);
void pgm_host_poller_remove_timekeeper(pgm_poller *poller, pgm_timekeeper *keeper);

#endif
