/* How far the program is behind a source. */
#ifndef PGM_PROTOCOL_RECEIVE_LAG_H
#define PGM_PROTOCOL_RECEIVE_LAG_H

#include <stdint.h>

typedef struct pgm_peer pgm_peer;
struct pgm_lag;

/* How long the oldest unread data has been on this host; 0 if there is none. */
uint64_t pgm_peer_backlog_age(const pgm_peer *peer);

/* Adds the counts, and keeps the longer time. */
void pgm_peer_add_lag(const pgm_peer *peer, struct pgm_lag *lag);

#endif
