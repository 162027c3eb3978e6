/* Rebuilding lost packets from the parity that is held (RFC 3208, appendix A). */
#ifndef PGM_PROTOCOL_RECEIVE_REBUILD_H
#define PGM_PROTOCOL_RECEIVE_REBUILD_H

#include <stdint.h>

typedef struct pgm_peer pgm_peer;

/* Rebuilds and stores what the group of `sqn` lacks, if there is now enough of it. `flags` (enum
 * pgm_skb_flag) are those of the packet that has just come. Call it only while parity is held. */
void pgm_peer_rebuild(pgm_peer *peer, uint64_t sqn, unsigned flags);

#endif
