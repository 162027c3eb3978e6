/* What the option calls and pgm_open() need of a socket, without its insides. */
#ifndef PGM_ENGINE_CONTROL_H
#define PGM_ENGINE_CONTROL_H

#include "link/transport.h"

#include <pgm/socket.h>

typedef enum pgm_stage { PGM_CREATED, PGM_BOUND, PGM_CONNECTED, PGM_CLOSED } pgm_stage;

/* pgm_socket() with a ready configuration. */
pgm_sock_t *pgm_sock_new(int family, bool is_raw, const pgm_config *config, pgm_error_t **error);

/* Locks the socket for the calls below. Returns false, with pgm_last_error() set, if it is NULL,
 * closed or inherited through fork. */
bool pgm_sock_enter(pgm_sock_t *sock);
void pgm_sock_leave(pgm_sock_t *sock);

pgm_stage pgm_sock_stage(const pgm_sock_t *sock);
int pgm_sock_family(const pgm_sock_t *sock);

/* Once bound, only `nonblocking`, `abort_on_reset` and, until connect, the network's fields (ttl,
 * tos, loop, router_alert, buffers) and the timers still take effect. */
pgm_config *pgm_sock_config(pgm_sock_t *sock);

/* At any stage; requests made before bind are carried out then. Sets pgm_last_error(). */
bool pgm_sock_change_membership(pgm_sock_t *sock, const pgm_membership *request);

/* Until connect. The getter gives AF_UNSPEC for none. */
void pgm_sock_set_send_group(pgm_sock_t *sock, const pgm_addr *group);
const pgm_addr *pgm_sock_send_group(const pgm_sock_t *sock);

/* Once bound: PGM_MSSS, PGM_MSS and PGM_PDU. */
void pgm_sock_sizes(const pgm_sock_t *sock, size_t *whole, size_t *fragment, size_t *message);

/* Once bound. */
int pgm_sock_descriptor(pgm_sock_t *sock, pgm_descriptor which);

/* Once connected: microseconds for PGM_TIME_REMAIN and PGM_RATE_REMAIN. */
uint64_t pgm_sock_time_remain(pgm_sock_t *sock);
uint64_t pgm_sock_rate_remain(pgm_sock_t *sock);

/* For the last pgm_shutdown(): closes each socket from pgm_socket() that is still open. */
void pgm_close_classic_sockets(void);

#endif
