/* Who gets a source's packets by unicast: its `to` list, and receivers that subscribe.
 *
 * A request is answered with a cookie that only its true sender can see, and nothing else is
 * sent until the cookie comes back, so the source cannot be turned on a stranger. */
#ifndef PGM_PROTOCOL_SEND_AUDIENCE_H
#define PGM_PROTOCOL_SEND_AUDIENCE_H

#include "protocol/context.h"

enum { PGM_RECENT_CHALLENGES = 64 };

typedef struct pgm_audience {
    pgm_context *context;
    pgm_addr *destinations; /* the `to` list comes first */
    struct {
        uint64_t renewed_at;
        uint64_t accepted_at;
    } * times;
    struct pgm_challenge {
        uint64_t cookie;
        uint64_t sent_at;
    } recent[PGM_RECENT_CHALLENGES];
    size_t count;
    uint64_t deadline;
    bool has_changed; /* cleared by whoever passes the list on */
} pgm_audience;

bool pgm_audience_init(pgm_audience *audience, pgm_context *context);
void pgm_audience_free(pgm_audience *audience);

/* Takes a request or a cancellation. Returns true for a new subscriber. Renewals are answered about
 * `spacing` apart, all subscribers taken together, and a challenge is repeated after a quarter of
 * it. */
bool pgm_audience_take(pgm_audience *audience, const pgm_packet *packet, const pgm_addr *from,
                       uint64_t spacing);

/* Where that host first is among the destinations, counted from 1; 0 if it is not. */
uint16_t pgm_audience_place_of(const pgm_audience *audience, const pgm_addr *host);

/* The place of the destination with this address and port, from `first` on; else `count`. */
size_t pgm_audience_find(const pgm_audience *audience, const pgm_addr *address, size_t first);

/* Ends the subscriptions that were not renewed. */
void pgm_audience_run(pgm_audience *audience);

#endif
