/* What the calls that make, set up and end a socket need of it, without its insides. */
#ifndef PGM_ENGINE_CONTROL_H
#define PGM_ENGINE_CONTROL_H

#include "engine/world.h"

#include <pgm/socket.h>

typedef enum pgm_stage { PGM_CREATED, PGM_BOUND, PGM_CONNECTED, PGM_CLOSED } pgm_stage;

/* These four take the lock themselves. `protocol` is IPPROTO_UDP or IPPROTO_PGM. */
pgm_sock_t *pgm_sock_new(pgm_world *world, int family, int protocol, const pgm_config *config,
                         pgm_error_t **error);
bool pgm_sock_close(pgm_sock_t *sock, bool flush);
void pgm_sock_interrupt(pgm_sock_t *sock);
void pgm_sock_wake(pgm_sock_t *sock, int roles);

/* For the last pgm_shutdown(): closes each socket that has the habit. */
void pgm_close_at_shutdown(void);

/* Locks the socket for the calls below. Returns false, with pgm_last_error() set, if it is NULL,
 * closed or inherited through fork. */
bool pgm_sock_enter(pgm_sock_t *sock);
void pgm_sock_leave(pgm_sock_t *sock);

pgm_stage pgm_sock_stage(const pgm_sock_t *sock);
int pgm_sock_family(const pgm_sock_t *sock);

/* Once bound, only `nonblocking`, `abort_on_reset`, the calls' timeouts and, until connect, the
 * network's fields (ttl, tos, loop, router_alert, buffers) and the timers still take effect. */
pgm_config *pgm_sock_config(pgm_sock_t *sock);

/* Each fails at any other stage than its own, and then sets only pgm_last_error(). The interface
 * is as in a pgm_link_request. */
bool pgm_sock_bind(pgm_sock_t *sock, const struct pgm_sockaddr_t *name, uint32_t interface,
                   const pgm_addr *address, pgm_error_t **error);
bool pgm_sock_connect(pgm_sock_t *sock, pgm_error_t **error);

/* Once bound; in network order. */
struct pgm_sockaddr_t pgm_sock_name(const pgm_sock_t *sock);

/* At any stage; requests made before bind are carried out then. Sets pgm_last_error(). */
bool pgm_sock_change_membership(pgm_sock_t *sock, const pgm_membership *request);

/* Until connect. The getter gives AF_UNSPEC for none. */
void pgm_sock_set_send_group(pgm_sock_t *sock, const pgm_addr *group, uint32_t interface);
const pgm_addr *pgm_sock_send_group(const pgm_sock_t *sock);

/* Once bound: PGM_MSSS, PGM_MSS and PGM_PDU. */
void pgm_sock_sizes(const pgm_sock_t *sock, size_t *whole, size_t *fragment, size_t *message);

/* Once bound. Opens it if need be, and so may return -1, with errno and pgm_last_error() set. */
int pgm_sock_descriptor(pgm_sock_t *sock, pgm_descriptor which);

/* Once connected: microseconds for PGM_TIME_REMAIN and PGM_RATE_REMAIN. */
uint64_t pgm_sock_time_remain(pgm_sock_t *sock);
uint64_t pgm_sock_rate_remain(pgm_sock_t *sock);

#endif
