/* The steps of a receive call, which all the public ones share. Statuses are PGM_IO_STATUS_*. */
#ifndef PGM_ENGINE_DELIVERY_H
#define PGM_ENGINE_DELIVERY_H

#include "engine/sock.h"

/* On a locked socket: takes back the last call's buffers and waits, if the call may, for something
 * to return. NORMAL if a message is next. RESET or EVENT takes the event, into last_event. */
int pgm_receive_await(pgm_sock_t *sock, int flags, pgm_error_t **error);

/* The next item if it is a message and not too old, else NULL. Take it with pgm_receiver_consume().
 */
static inline pgm_item *pgm_receive_peek(pgm_sock_t *sock)
{
    pgm_item *item = pgm_receiver_peek(sock->receiver);
    if (sock->config.max_age && pgm_receiver_peeks_stale(sock->receiver))
        return NULL;
    return item && !item->is_event ? item : NULL;
}

/* Sets *error, and returns ERROR. */
int pgm_receive_fail_for_memory(pgm_error_t **error);

/* Unlocks, and returns `status`. */
int pgm_receive_end(pgm_sock_t *sock, int status);

#endif
