/* Serves catching up from a journal: a source's own, or with `catch-up-journal` one that somebody
 * else writes, as a recorder does. The server is an inner socket with a lock and a service thread
 * of its own, so neither the disk nor a replay holds up the socket that owns it. That one only
 * answers calls, with a referral to the server's port. */
#ifndef PGM_ENGINE_REPLAY_SERVER_H
#define PGM_ENGINE_REPLAY_SERVER_H

#include "engine/sock.h"

/* Under the owner's lock. */

/* At connect. Does nothing for a socket that has no journal to serve. */
bool pgm_replay_server_start(pgm_sock_t *owner, pgm_error_t **error);
void pgm_replay_server_hear_call(pgm_sock_t *owner);
void pgm_replay_server_refer(pgm_sock_t *owner);

/* Until when a source that closes should stay for those who are catching up. */
uint64_t pgm_replay_server_needed_until(const pgm_replay_server *server);

/* Under no lock. Waits for its thread. Takes NULL. */
void pgm_replay_server_stop(pgm_replay_server *server);

pgm_sock_t *pgm_replay_server_socket(const pgm_replay_server *server);

/* Under the server's lock. */

/* As pgm_inner_admit(). */
bool pgm_replay_server_admit(pgm_replay_server *server, const pgm_tsi_t *tsi, const uint8_t *bytes,
                             size_t length, const pgm_incoming *origin);
void pgm_replay_server_take(pgm_replay_server *server, const pgm_catch_up *message,
                            const pgm_addr *from);
void pgm_replay_server_run(pgm_replay_server *server);
uint64_t pgm_replay_server_deadline(const pgm_replay_server *server);
void pgm_replay_server_end_replays(pgm_replay_server *server);

#endif
