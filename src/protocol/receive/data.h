/* Data and parity as they come from the network: what each reveals about the packets around it,
 * and what it may let us rebuild. Both calls take over the caller's hold on a described buffer. */
#ifndef PGM_PROTOCOL_RECEIVE_DATA_H
#define PGM_PROTOCOL_RECEIVE_DATA_H

#include "buffer/skb_pool.h"
#include "wire/packet.h"

typedef struct pgm_peer pgm_peer;

/* Only once delivery has started; until then see join.h. */
void pgm_peer_take_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);
void pgm_peer_take_parity(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);

#endif
