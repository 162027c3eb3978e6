/* The steps of a send call, which all the public ones share. Statuses are PGM_IO_STATUS_*. */
#ifndef PGM_ENGINE_ADMISSION_H
#define PGM_ENGINE_ADMISSION_H

#include "engine/sock.h"

typedef struct pgm_send_call {
    pgm_sock_t *sock;
    bool had_batch; /* data was held back when it last looked */
    bool is_blind;  /* it only adds to a batch, and has not read the clock */
    bool has_fresh_time;
    bool has_looked; /* at the network, since the last packet was admitted */
    bool has_admitted;
    bool was_woken;
    uint64_t looked_at_end;
    uint64_t gives_up_at; /* 0 until it first waits */
} pgm_send_call;

/* A whole call, for the message of a fast stream that only adds to the open bundle. Takes the lock
 * itself. If it returns false, it has done nothing. */
bool pgm_send_into_bundle(pgm_sock_t *sock, const struct pgm_iovec *message);

/* Locks the socket and waits for the caller's turn. Only after NORMAL must the call be ended. */
int pgm_send_begin(pgm_send_call *call, pgm_sock_t *sock);

/* Takes one message, waiting if the socket blocks. After a status for which the call may be
 * repeated, nothing of it is taken. */
int pgm_send_message(pgm_send_call *call, const struct pgm_iovec *pieces, size_t length);

/* Between the messages of one call, so that runs leave while they are still in the cache. */
void pgm_send_full_runs(pgm_send_call *call);

/* Returns NORMAL once no earlier data stands in the way, so that the next position is known. */
int pgm_send_clear_way(pgm_send_call *call);

/* Declares a gap, as pgm_send_message() takes a message. */
int pgm_send_gap(pgm_send_call *call, const pgm_declared_gap *gap);

/* The second takes a message at once, into the room in the backlog that the first has made. */
int pgm_send_make_room(pgm_send_call *call, size_t size);
void pgm_send_later(pgm_send_call *call, const struct pgm_iovec *pieces, size_t length);

/* pgm_send_message() for each message from messages[*done] on, counting them there. */
int pgm_send_each(pgm_send_call *call, const struct pgm_iovec *messages, size_t count,
                  size_t *done);

static inline bool pgm_send_may_repeat(int status)
{
    return status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_RATE_LIMITED ||
           status == PGM_IO_STATUS_CONGESTION;
}

/* Deals with a refusal. NORMAL means: offer again. */
int pgm_send_make_way(pgm_send_call *call, pgm_admission admission);

/* Sends or holds what is in the window, unlocks, and returns the call's final status. */
int pgm_send_end(pgm_send_call *call, int status);

/* For calls that use the source but send no message: these two only lock and take a turn. */
bool pgm_take_turn(pgm_sock_t *sock);
void pgm_end_turn(pgm_sock_t *sock);

/* Hands the kernel all unsent packets, waiting if the socket blocks. */
int pgm_send_drain(pgm_send_call *call);

#endif
