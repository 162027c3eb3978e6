/* Whether a source's time of day and ours can be subtracted. Its SPMs tell what its kernel thinks,
 * and how long the quickest of them seem to take: never less than nothing, and never more than a
 * round trip, if the clocks agree. Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_CLOCKS_H
#define PGM_PROTOCOL_RECEIVE_CLOCKS_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_clocks {
    pgm_clock_state source;
    uint64_t samples;
    uint64_t sampled_at;
    int64_t least_transit[2]; /* in this stretch of samples, and in the one before */
} pgm_clocks;

void pgm_peer_take_clock(pgm_peer *peer, const pgm_source_clock *told, const pgm_incoming *origin);

bool pgm_peer_shares_clock(const pgm_peer *peer);

/* Bits of enum pgm_clock_doubt, as things stand. */
uint32_t pgm_peer_clock_doubts(const pgm_peer *peer);

#endif
