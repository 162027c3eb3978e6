/* Answers a source that asks whether anyone else misses what one receiver keeps asking for
 * (send/inquiry.h). Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_WITNESS_H
#define PGM_PROTOCOL_RECEIVE_WITNESS_H

#include <stdint.h>

typedef struct pgm_peer pgm_peer;

typedef struct pgm_witness_counts {
    uint64_t packets;
    uint64_t silenced; /* missed, and asked for by another first */
    uint64_t requested;
    uint64_t unneeded; /* repairs for others */
} pgm_witness_counts;

typedef struct pgm_witness {
    pgm_witness_counts older, newer; /* the statistics at two earlier SPMs */
    uint64_t answer_at;              /* 0: not due */
} pgm_witness;

/* Acts on the OPT_TIMING that has just been stored. */
void pgm_peer_hear_inquiry(pgm_peer *peer);

#endif
