/* Where sockets come to life: on this host, or in the simulator. */
#ifndef PGM_ENGINE_WORLD_H
#define PGM_ENGINE_WORLD_H

#include "link/transport.h"

#include <pgm/socket.h>

typedef struct pgm_world pgm_world;

struct pgm_world {
    /* As pgm_getaddrinfo(), for pgm_open(). The result goes to pgm_freeaddrinfo(). */
    bool (*resolve)(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error);

    pgm_transport *(*new_transport)(pgm_world *self, int family, bool is_raw, pgm_error_t **error);

    /* Until stop_service(), has pgm_sock_serve() called whenever PGM_FD_RECEIVE is readable.
     * Called under the socket's lock. Returns a handle for stop_service(), or NULL with *error set.
     */
    void *(*start_service)(pgm_world *self, pgm_sock_t *sock, pgm_error_t **error);
    void (*stop_service)(pgm_world *self, void *service);

    /* Statistics stay private, and the process's exit flushes nothing. */
    bool is_simulated;
};

typedef enum pgm_service_advice {
    PGM_WATCH_PACKETS,
    PGM_WATCH_TIMER,  /* the program reads the packets for now; the timer fires when it stops */
    PGM_WATCH_NOTHING /* the socket is closed */
} pgm_service_advice;

/* One step on the program's behalf. Takes the lock. */
pgm_service_advice pgm_sock_serve(pgm_sock_t *sock);

/* While retained, a closed socket keeps its memory and its descriptors. Need no lock. */
void pgm_sock_retain(pgm_sock_t *sock);
void pgm_sock_release(pgm_sock_t *sock);

extern pgm_world pgm_host_world;

/* Sockets made from now on live in `world`, or on this host again for NULL. Not thread-safe. */
void pgm_use_world(pgm_world *world);
pgm_world *pgm_current_world(void);

#endif
