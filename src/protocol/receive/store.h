/* The one way into a peer's window, for a packet that came, was held or was rebuilt. */
#ifndef PGM_PROTOCOL_RECEIVE_STORE_H
#define PGM_PROTOCOL_RECEIVE_STORE_H

#include "buffer/skb_pool.h"

typedef struct pgm_peer pgm_peer;

/* Stores a described packet at its notes' sqn, or counts why not, and tells the parts that care:
 * NAKs, life and delivery. Takes over the caller's hold. Delivery must have started. */
void pgm_peer_store(pgm_peer *peer, pgm_skb *skb);

#endif
