/* The sockets that the library opens for itself, to take and to serve replays. They speak unicast
 * UDP whatever their owner does, and heed only those of its options that concern the path. */
#ifndef PGM_ENGINE_INNER_H
#define PGM_ENGINE_INNER_H

#include "engine/sock.h"

/* `options` are as in an endpoint. */
void pgm_inner_configure(pgm_config *config, const pgm_config *owner, pgm_part part,
                         const char *options);

/* A bound socket on the owner's interface, or NULL with *error set. Only a server is in the
 * registry, and has a lock of any use. A `ticket` other than 0 is its TSI. */
pgm_sock_t *pgm_inner_bind(const pgm_sock_t *owner, pgm_world *world, const pgm_config *config,
                           uint64_t ticket, pgm_error_t **error);

/* Frees one that has no service thread, and says nothing to its peers. Takes NULL. */
void pgm_inner_free(pgm_sock_t *sock);

/* Whether an arriving packet goes on into this inner socket. If not, it has been dealt with. */
bool pgm_inner_admit(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                     const pgm_incoming *origin);

/* For any socket: a verified packet of wire/catch_up.h. */
void pgm_sock_take_catch_up(pgm_sock_t *sock, const pgm_catch_up *message,
                            const pgm_incoming *origin);

#endif
