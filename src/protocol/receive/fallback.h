/* How each multicasting source in `from` reaches a receiver, and the switch between the two ways.
 *
 *   listening    multicast is taken to work. When it pauses, the source is probed, which draws an
 *                answer by unicast and an SPM by multicast. A quiet source sends both and an absent
 *                one neither, so only several answers with no SPM lead on.
 *   subscribed   the source sends copies. Both ways feed the one window, until multicast has
 *                brought nearly all that unicast did for a while, and the subscription is ended.
 *
 * With unicast=on every stream is subscribed for good. Sources that do not multicast name no TSI in
 * their answers; they, and the search for streams, are left to subscriptions.h. */
#ifndef PGM_PROTOCOL_RECEIVE_FALLBACK_H
#define PGM_PROTOCOL_RECEIVE_FALLBACK_H

#include "protocol/receive/subscriptions.h"

typedef struct pgm_stream_way {
    pgm_tsi_t tsi;
    pgm_addr source;
    struct pgm_subscription *host;
    struct pgm_subscription subscription;
    uint64_t heard_at; /* in any way */
    uint64_t multicast_at;
    uint64_t pause;      /* in its multicast that calls for a probe */
    unsigned unanswered; /* requests in a row */
    unsigned doubts;     /* answers since its last multicast */
    unsigned copies;     /* packets by unicast since then */
    bool is_subscribed;
    bool has_fallen_back; /* and the program was told */

    /* Multicast on probation */
    uint64_t probation_began; /* or 0 */
    uint32_t by_multicast;
    uint32_t by_unicast;
    unsigned relapses;
    uint64_t restored_at;
} pgm_stream_way;

typedef struct pgm_fallback {
    pgm_context *context;
    pgm_subscriptions *subscriptions;
    pgm_stream_way *streams;
    size_t count;
    size_t capacity;
    size_t latest; /* the likeliest to be looked for */
    uint64_t deadline;
    bool has_met_multicaster;
} pgm_fallback;

void pgm_fallback_init(pgm_fallback *fallback, pgm_context *context,
                       pgm_subscriptions *subscriptions);
void pgm_fallback_free(pgm_fallback *fallback);

/* Notes a packet from a source. Returns whether that comes by unicast for want of multicast. */
bool pgm_fallback_hear(pgm_fallback *fallback, const pgm_packet *packet,
                       const pgm_incoming *origin);

/* Takes a source's answer, which names its TSI. False if it is from nobody on the list. */
bool pgm_fallback_take(pgm_fallback *fallback, const pgm_packet *packet, const pgm_addr *from);

/* A sealed source has proved itself, and only from now on can be asked anything. */
void pgm_fallback_expect(pgm_fallback *fallback, const pgm_tsi_t *tsi, const pgm_addr *from);

void pgm_fallback_run(pgm_fallback *fallback);
void pgm_fallback_cancel(pgm_fallback *fallback);

#endif
