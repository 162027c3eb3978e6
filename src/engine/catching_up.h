/* A receiver that catches up: its splicer, the inner socket that replays come to, and its cursor.
 * The program's socket steps that socket under its own lock, and polls its descriptor. */
#ifndef PGM_ENGINE_CATCHING_UP_H
#define PGM_ENGINE_CATCHING_UP_H

#include "engine/sock.h"
#include "journal/cursor.h"
#include "protocol/durable/splicer.h"

struct pgm_catching_up {
    pgm_sock_t *reader;
    pgm_splicer *splicer;   /* while connected */
    uint64_t expects_until; /* packets at the reader */
    pgm_places places;
    pgm_cursor *cursor;
    uint64_t saved_at;
    bool is_unsaved;
};

/* At bind and at connect. They do nothing for a socket that does not catch up. */
bool pgm_catching_up_bind(pgm_sock_t *sock, pgm_error_t **error);
bool pgm_catching_up_connect(pgm_sock_t *sock, pgm_error_t **error);

/* Before the receiver goes, and with the socket's descriptors. */
void pgm_catching_up_stop(pgm_sock_t *sock);
void pgm_catching_up_free(pgm_catching_up *self);

/* In a forked child. */
void pgm_catching_up_disown(pgm_catching_up *self);

/* `sock` is the program's socket or the reader. */
void pgm_catching_up_take(pgm_sock_t *sock, const pgm_catch_up *message,
                          const pgm_incoming *origin);

/* The reader's part of a step. Returns true if the kernel may hold more. */
bool pgm_catching_up_read(pgm_sock_t *sock, bool has_read_live);

/* After the live receiver's run. */
void pgm_catching_up_run(pgm_sock_t *sock);
uint64_t pgm_catching_up_deadline(const pgm_sock_t *sock);

/* Whether a receive call has left something to send at once. */
bool pgm_catching_up_is_touched(const pgm_sock_t *sock);

/* A receive call begins, so the program has finished with what the last one gave, unless that was
 * a loss at which it stops. */
void pgm_catching_up_reclaim(pgm_sock_t *sock, bool has_finished);

/* Writes the places to the cursor, if they have moved. False with pgm_last_error() set. */
bool pgm_catching_up_save(pgm_sock_t *sock);

#endif
