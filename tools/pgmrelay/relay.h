/* A relay: one socket that receives, and for each stream that it hears a source on each output,
 * with the stream's own TSI. It runs in one thread, and never blocks. */
#ifndef PGMRELAY_RELAY_H
#define PGMRELAY_RELAY_H

#include "plan.h"

typedef struct relay relay;

/* Opens the input, and takes over the plan. NULL, with a reason to g_free() in *problem, if that or
 * a trial of any output fails. */
relay *relay_new(relay_host *host, relay_plan *plan, char **problem);

/* Sends no ending, so that to sources and receivers it is an outage. */
void relay_free(relay *self);

/* For a socket whose descriptor is readable. True if that did some good. */
bool relay_attend(relay *self, pgm_sock_t *sock);

/* Call relay_run() by the deadline, which relay_attend() may bring forward. */
uint64_t relay_deadline(const relay *self);
void relay_run(relay *self);

#endif
