/* How a receiver makes sure that a source allows for it (send/reach.h and send/ending.h): it echoes
 * the source's clock, greets a source that does not know how far away it is, and answers a last
 * call while it lacks data. */
#ifndef PGM_PROTOCOL_RECEIVE_PRESENCE_H
#define PGM_PROTOCOL_RECEIVE_PRESENCE_H

#include "protocol/receive/witness.h"
#include "wire/packet.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_presence {
    uint64_t least_delay; /* of an SPM, by the two wall clocks */
    uint64_t greet_at;    /* 0: not due */
    unsigned greetings;
    bool is_called;
    unsigned pleas;
    uint64_t pleading_since;
    pgm_witness witness;
} pgm_presence;

/* Acts on the OPT_TIMING that has just been stored. */
void pgm_peer_take_timing(pgm_peer *peer, bool is_first);

void pgm_peer_run_presence(pgm_peer *peer);
uint64_t pgm_peer_presence_deadline(const pgm_peer *peer);

#endif
