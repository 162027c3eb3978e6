/* The exchange by which a unicast receiver (receive/subscriptions.h) enters a source's audience
 * (send/audience.h) and stays in it. */
#ifndef PGM_PROTOCOL_HANDSHAKE_H
#define PGM_PROTOCOL_HANDSHAKE_H

#include "protocol/context.h"

#define PGM_SUBSCRIPTION_RENEWAL PGM_SECOND
#define PGM_SUBSCRIPTION_LIFE (10 * PGM_SECOND)

/* Queues one step of the exchange. */
void pgm_post_subscription(pgm_context *context, uint8_t step, uint64_t cookie, const pgm_addr *to);

#endif
