/* A unicast receiver's subscriptions to the sources of its `from` list. See handshake.h.
 * Its requests name no TSI, so they are also its search for those that multicast (fallback.h). */
#ifndef PGM_PROTOCOL_RECEIVE_SUBSCRIPTIONS_H
#define PGM_PROTOCOL_RECEIVE_SUBSCRIPTIONS_H

#include "protocol/context.h"

typedef struct pgm_subscriptions {
    pgm_context *context;
    uint64_t deadline;
    struct pgm_subscription {
        uint64_t cookie;
        uint64_t request_at;
        uint64_t answered_at;
        uint64_t beat; /* of the source's SPMs, which shows how slow its path is */
        bool was_refused;

        /* Of sources at this address that multicast */
        uint64_t search_after; /* until then, a new one would be heard too */
        uint64_t stream_answered_at;
    } each[PGM_MAX_LISTED];
} pgm_subscriptions;

void pgm_subscriptions_init(pgm_subscriptions *subscriptions, pgm_context *context);

/* NULL if the address is not on the list. */
struct pgm_subscription *pgm_subscriptions_find(pgm_subscriptions *subscriptions,
                                                const pgm_addr *from);

/* For any one subscription: takes its answer; and tells how long to wait for one. */
void pgm_subscription_take(struct pgm_subscription *subscription, const pgm_context *context,
                           const pgm_packet *packet, const pgm_addr *from);
uint64_t pgm_subscription_retry(const struct pgm_subscription *subscription);

/* Takes a source's answer. False if it is from nobody on the list. */
bool pgm_subscriptions_take(pgm_subscriptions *subscriptions, const pgm_packet *packet,
                            const pgm_addr *from);

/* A source on a slow path answers few renewals, so they are then repeated less. */
void pgm_subscriptions_hear_beat(pgm_subscriptions *subscriptions, const pgm_addr *from,
                                 uint64_t beat);

void pgm_subscriptions_run(pgm_subscriptions *subscriptions);
void pgm_subscriptions_cancel(pgm_subscriptions *subscriptions);

/* Asks the source at this address now, because earlier requests could not reach it. */
void pgm_subscriptions_hurry(pgm_subscriptions *subscriptions, const pgm_addr *from);

#endif
