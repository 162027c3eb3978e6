/* The exchange by which a unicast receiver (receive/subscriptions.h) enters a source's audience
 * (send/audience.h) and stays in it. */
#ifndef PGM_PROTOCOL_HANDSHAKE_H
#define PGM_PROTOCOL_HANDSHAKE_H

#include "protocol/context.h"

#define PGM_SUBSCRIPTION_RENEWAL PGM_SECOND
#define PGM_SUBSCRIPTION_LIFE (10 * PGM_SECOND)

/* In place of a cookie, from a receiver that has none: the source is to wait for a newcomer; or is
 * only asked whether it is there. */
enum { PGM_COOKIE_OF_NEWCOMER = 0, PGM_COOKIE_OF_PROBE = 1 };

/* Queues one step of the exchange. `source` is NULL unless that multicasts: those may share a port,
 * and so have to be told apart. */
void pgm_post_subscription(pgm_context *context, const pgm_tsi_t *source, uint8_t step,
                           uint64_t cookie, const pgm_addr *to);

#endif
