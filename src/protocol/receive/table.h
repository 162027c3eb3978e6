/* Where peers live: a hash table by TSI, a heap by deadline, and the choice of whom to forget. */
#ifndef PGM_PROTOCOL_RECEIVE_TABLE_H
#define PGM_PROTOCOL_RECEIVE_TABLE_H

#include "base/chain.h"
#include "base/deadline_heap.h"
#include "base/hash_index.h"
#include "protocol/context.h"

typedef struct pgm_receiver pgm_receiver;
typedef struct pgm_peer pgm_peer;

typedef struct pgm_peer_table {
    pgm_hash_index index;
    pgm_deadline_heap heap; /* of all peers */
    pgm_peer *last_found;
    pgm_node unproven; /* heard only briefly, oldest first */
    pgm_node retired;  /* ended or gone, and read to the end */
} pgm_peer_table;

/* A peer's place in the table. */
typedef struct pgm_table_entry {
    pgm_hashed hashed;
    pgm_node in_standing; /* unproven or retired */
    pgm_deadline deadline;
} pgm_table_entry;

/* False when out of memory; it must be freed even so. */
bool pgm_peer_table_init(pgm_receiver *receiver);
void pgm_peer_table_free(pgm_receiver *receiver);
pgm_peer *pgm_peer_find(pgm_receiver *receiver, const pgm_tsi_t *tsi);

/* May forget or abandon others to make room. NULL, with the drop counted, at the limit or when out
 * of memory. */
pgm_peer *pgm_peer_add(pgm_receiver *receiver, const pgm_tsi_t *tsi, const pgm_incoming *origin);

/* Stops waiting for the source. What came from it, even if only held so far, is still delivered. */
void pgm_peer_abandon(pgm_peer *peer);

/* For a source that has fallen silent: notes whether its program seems to have started again. */
void pgm_peer_look_for_heir(pgm_peer *old);

/* Packets no longer find it; it stays until it is read. */
void pgm_peer_detach(pgm_peer *peer);

/* Both free the peer. The second is for one that may yet be heard again. */
void pgm_peer_remove(pgm_peer *peer);
void pgm_peer_forget(pgm_peer *peer);

/* From 0 to below heap.count; the first has the earliest deadline. */
pgm_peer *pgm_peer_at(const pgm_peer_table *table, uint32_t place);

void pgm_peer_set_deadline(pgm_peer *peer, uint64_t deadline);

#endif
