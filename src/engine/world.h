/* Where sockets come to life: on this host, or in the simulator. */
#ifndef PGM_ENGINE_WORLD_H
#define PGM_ENGINE_WORLD_H

#include "link/link.h"
#include "os/disk.h"

#include <pgm/socket.h>

typedef struct pgm_world pgm_world;

struct pgm_world {
    /* As pgm_getaddrinfo(), for pgm_open(). The result goes to g_free(). */
    bool (*resolve)(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error);

    /* These two are called in turn, for each socket. `protocol` is IPPROTO_UDP or IPPROTO_PGM. */
    pgm_poller *(*new_poller)(pgm_world *self, pgm_error_t **error);
    pgm_link_factory *(*new_link_factory)(pgm_world *self, pgm_poller *poller, int family,
                                          int protocol, pgm_error_t **error);

    /* Until stop_service(), has pgm_sock_serve() called for packets and for the timer.
     * Called under the socket's lock. Returns a handle for stop_service(), or NULL with *error set.
     */
    void *(*start_service)(pgm_world *self, pgm_sock_t *sock, pgm_error_t **error);
    void (*stop_service)(pgm_world *self, void *service);

    /* Optional, and likewise: has a thread read the news of interfaces, and do nothing else. */
    void *(*start_news)(pgm_world *self);
    void (*stop_news)(pgm_world *self, void *news);

    /* Optional: the link through shared memory. NULL with *error set. */
    pgm_link *(*open_local_link)(const pgm_link_request *request, pgm_error_t **error);

    pgm_disk *disk; /* for journals and cursors */

    /* Statistics stay private, and the process's exit flushes nothing. */
    bool is_simulated;
};

typedef enum pgm_service_advice {
    PGM_WATCH_PACKETS,
    PGM_WATCH_TIMER,    /* the program reads the packets for now; the timer fires when it stops */
    PGM_COME_BACK_SOON, /* a call holds the socket for long; other sockets must not wait for it */
    PGM_WATCH_NOTHING   /* the socket is closed */
} pgm_service_advice;

/* One step on the program's behalf. Takes the lock. */
pgm_service_advice pgm_sock_serve(pgm_sock_t *sock);

/* While retained, a closed socket keeps its memory and its descriptors. Need no lock. */
void pgm_sock_retain(pgm_sock_t *sock);
void pgm_sock_release(pgm_sock_t *sock);

#endif
