/* The GSource behind both pgm_gsource_new() and the service thread. */
#ifndef PGM_LOOP_SOCKET_SOURCE_H
#define PGM_LOOP_SOCKET_SOURCE_H

#include <pgm/gsource.h>

/* A source that serves the socket on the program's behalf, and stands back while the program does
 * that itself. Its callback is called once the socket is closed. Call with the socket locked.
 * NULL if there are no descriptors. */
GSource *pgm_service_source_new(pgm_sock_t *sock);

#endif
