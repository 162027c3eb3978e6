/* What the program is told of a packet, and of a source. */
#ifndef PGM_PROTOCOL_RECEIVE_DESCRIBE_H
#define PGM_PROTOCOL_RECEIVE_DESCRIBE_H

#include "buffer/skb_pool.h"
#include "protocol/context.h"

typedef struct pgm_receiver pgm_receiver;
typedef struct pgm_peer pgm_peer;

/* Fills in the notes and public fields of a buffer whose packet starts at `offset`. False if the
 * packet contradicts itself. */
bool pgm_describe_data(pgm_receiver *receiver, pgm_skb *skb, const pgm_packet *packet,
                       size_t offset);

/* Adds the notes of a parity packet. False if it is malformed. */
bool pgm_describe_parity(const pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);

/* Starts an event about the peer, at the place that the reader has reached. */
void pgm_peer_describe(const pgm_peer *peer, uint32_t type, struct pgm_event *event);

#endif
