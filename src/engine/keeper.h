/* A source's journal. It copies each message as that gets its position, and holds its packets back
 * in the window until it is written.
 *
 * One thread writes and another syncs, each without the socket's lock. While the program streams,
 * its own calls send what has been written; otherwise the writing thread takes the lock and does.
 * In the simulator the socket's timer stands in for both threads.
 *
 * Functions expect the socket's lock and, but for the first, a socket that has a keeper. */
#ifndef PGM_ENGINE_KEEPER_H
#define PGM_ENGINE_KEEPER_H

#include "engine/sock.h"

/* For a new source. Does nothing without `journal`. Leaves the folder's whole path in the
 * configuration. */
bool pgm_keeper_start(pgm_sock_t *sock, pgm_error_t **error);

/* Before the batcher looks at a send call. */
void pgm_keeper_note_call(pgm_sock_t *sock);

/* Before transmitting: unless the limit is 0, gives the journal all that is in the window. Returns
 * how many packets to send of those that it has written. */
size_t pgm_keeper_exchange(pgm_sock_t *sock, size_t data_limit);

void pgm_keeper_run(pgm_sock_t *sock);
uint64_t pgm_keeper_deadline(const pgm_sock_t *sock);

/* Tells the writing thread whether the program is sure to be back. Returns when to step if so. */
uint64_t pgm_keeper_settle(pgm_sock_t *sock);

/* For a source that is ending: writes all, with its ending, on this thread. Only a caller that
 * keeps others from closing the socket `may_unlock`. */
void pgm_keeper_write_now(pgm_sock_t *sock, bool may_unlock);

/* Syncs and closes the journal, unlocked. The caller keeps others from closing the socket. False
 * with pgm_last_error() set. */
bool pgm_keeper_stop(pgm_sock_t *sock);

/* In a child process, which must not keep the journal locked. Wants no lock. */
void pgm_keeper_disown(pgm_sock_t *sock);

#endif
