/* The exchange by which a unicast receiver (receive/subscriptions.h) enters a source's audience
 * (send/audience.h) and stays in it; and what catching up shares with that. */
#ifndef PGM_PROTOCOL_HANDSHAKE_H
#define PGM_PROTOCOL_HANDSHAKE_H

#include "protocol/context.h"
#include "wire/catch_up.h"

#define PGM_SUBSCRIPTION_RENEWAL PGM_SECOND
#define PGM_SUBSCRIPTION_LIFE (10 * PGM_SECOND)

/* In place of a cookie, from a receiver that has none: the source is to wait for a newcomer; or is
 * only asked whether it is there. */
enum { PGM_COOKIE_OF_NEWCOMER = 0, PGM_COOKIE_OF_PROBE = 1 };

/* Queues one step of the exchange. `source` is NULL unless that multicasts: those may share a port,
 * and so have to be told apart. */
void pgm_post_subscription(pgm_context *context, const pgm_tsi_t *source, uint8_t step,
                           uint64_t cookie, const pgm_addr *to);

/* Queues a step of catching up. `port` is as in a packet, and a NULL `to` as for pgm_post(). */
void pgm_post_catch_up(pgm_context *context, const pgm_catch_up *message, uint16_t port,
                       const pgm_addr *to, uint8_t path);

/* A cookie shows that whoever returns it hears at the address that it was sent to. It is good if it
 * is from the last so many periods. */
#define PGM_COOKIE_PERIOD (60 * PGM_SECOND)
uint64_t pgm_cookie_for(const pgm_context *context, const pgm_addr *address);
bool pgm_cookie_is_good(const pgm_context *context, uint64_t cookie, const pgm_addr *address,
                        unsigned periods);

#endif
