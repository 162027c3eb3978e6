/* Who gets a unicast source's packets: its `to` list, and receivers that subscribe.
 *
 * A request is answered with a cookie that only its true sender can see, and nothing is stored or
 * sent until the cookie comes back, so the source cannot be turned on a stranger. */
#ifndef PGM_PROTOCOL_SEND_SUBSCRIBERS_H
#define PGM_PROTOCOL_SEND_SUBSCRIBERS_H

#include "protocol/context.h"

#define PGM_SUBSCRIPTION_RENEWAL PGM_SECOND
#define PGM_SUBSCRIPTION_LIFE (10 * PGM_SECOND)

typedef struct pgm_subscribers {
    pgm_context *context;
    pgm_addr *destinations; /* the `to` list comes first */
    uint64_t *renewed_at;
    size_t count;
    uint64_t deadline;
    bool has_changed; /* cleared by whoever passes the list on */
} pgm_subscribers;

bool pgm_subscribers_init(pgm_subscribers *subscribers, pgm_context *context);
void pgm_subscribers_free(pgm_subscribers *subscribers);

/* Takes a request or a cancellation. Returns true for a new subscriber. */
bool pgm_subscribers_take(pgm_subscribers *subscribers, const pgm_packet *packet,
                          const pgm_addr *from);

/* Ends the subscriptions that were not renewed. */
void pgm_subscribers_run(pgm_subscribers *subscribers);

/* Queues one step of the exchange. */
void pgm_post_subscription(pgm_context *context, uint8_t step, uint64_t cookie, const pgm_addr *to);

#endif
