/* A message as the buffers that hold it. Up to 16 fragments stay where they are; a longer message
 * is copied into one buffer that grows with what has really arrived, whatever length it claims.
 * Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_ASSEMBLY_H
#define PGM_PROTOCOL_RECEIVE_ASSEMBLY_H

#include "buffer/skb_pool.h"

typedef struct pgm_assembly {
    unsigned count; /* 0 if there is no message */
    bool is_copy;   /* parts[0] is not a packet but the copy, which may exceed 65,535 bytes */
    uint32_t length;
    uint32_t total;
    uint64_t first_sqn;
    uint64_t arrival_ns;
    uint64_t whole_at; /* pgm_skb_arrival() of its last packet */
    pgm_skb *parts[PGM_MAX_FRAGMENTS];
} pgm_assembly;

/* Has the pool keep room for the copy of the message that this is a piece of, if it needs one. */
void pgm_assembly_foresee(pgm_skb_pool *pool, const pgm_skb_notes *piece);

/* Adds a packet's payload, which must not take the length past the total, and takes its own hold.
 * False, with nothing changed, when out of memory; if the caller `can_wait`, when it is short. */
bool pgm_assembly_add(pgm_assembly *assembly, pgm_skb_pool *pool, pgm_skb *skb, bool can_wait);

/* Leaves the whole message in parts[0]. False, with nothing changed, when out of memory. */
bool pgm_assembly_flatten(pgm_assembly *assembly, pgm_skb_pool *pool);

void pgm_assembly_clear(pgm_assembly *assembly, pgm_skb_pool *pool);

#endif
