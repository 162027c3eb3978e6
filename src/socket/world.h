/* Where sockets come to life: on this host, or in the simulator. */
#ifndef PGM_SOCKET_WORLD_H
#define PGM_SOCKET_WORLD_H

#include "net/transport.h"

#include <pgm/socket.h>

typedef struct pgm_world pgm_world;

struct pgm_world {
    /* As pgm_getaddrinfo(), for pgm_open(). The result goes to pgm_freeaddrinfo(). */
    bool (*resolve)(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error);

    pgm_transport *(*new_transport)(pgm_world *self, int family, bool is_raw, pgm_error_t **error);

    /* Until stop_service(), has pgm_service() called whenever PGM_FD_RECEIVE is readable.
     * Returns a handle for stop_service(), or NULL with *error set. */
    void *(*start_service)(pgm_world *self, pgm_sock_t *sock, pgm_error_t **error);
    void (*stop_service)(pgm_world *self, void *service);

    /* Statistics stay private, and the process's exit flushes nothing. */
    bool is_simulated;
};

extern pgm_world pgm_host_world;

/* Sockets made from now on live in `world`, or on this host again for NULL. Not thread-safe. */
void pgm_use_world(pgm_world *world);
pgm_world *pgm_current_world(void);

#endif
