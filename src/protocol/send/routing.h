/* Where repairs and NCFs go when a source has several guests, which are the receivers that
 * it serves by unicast, or a group beside them: to the group, to one guest, to all guests, or to
 * both kinds, by who asked.
 *
 * The counts by which receivers measure their loss take in every repair. So each report is credited
 * with the repairs that its sender was spared, as if they had arrived. Starts zeroed. */
#ifndef PGM_PROTOCOL_SEND_ROUTING_H
#define PGM_PROTOCOL_SEND_ROUTING_H

#include "protocol/send/audience.h"
#include "protocol/send/roster.h"
#include "protocol/send/transmit_window.h"

/* Zeroed, it is everyone. */
typedef struct pgm_recipients {
    pgm_addr guest; /* AF_UNSPEC unless it is that one alone */
    uint8_t flags;  /* PGM_OUT_GROUP_ONLY, PGM_OUT_COPIES_ONLY or 0 */
} pgm_recipients;

typedef struct pgm_routing {
    struct pgm_narrow_repair *log; /* a ring of the latest that did not go to everyone */
    uint64_t logged;
} pgm_routing;

void pgm_routing_free(pgm_routing *routing);

static inline bool pgm_has_guests(const pgm_audience *audience)
{
    return audience->count > (audience->context->config->unicast ? 1U : 0U);
}

static inline bool pgm_recipients_equal(const pgm_recipients *a, const pgm_recipients *b)
{
    return a->flags == b->flags && a->guest.port == b->guest.port &&
           pgm_addr_same_host(&a->guest, &b->guest);
}

/* Learns from where a receiver speaks whether it is a guest. */
void pgm_routing_place(const pgm_audience *audience, pgm_member *member, const pgm_addr *from);

/* Whether the latest repair of this packet went to that receiver. */
bool pgm_routing_has_reached(const pgm_audience *audience, const pgm_member *member,
                             const pgm_tx_packet *packet);

/* Adds the receiver to those whom the next repair of this packet is for. `is_shared`: it has only
 * just been repaired for another. Call it before the packet notes who asked. */
void pgm_routing_add(const pgm_audience *audience, const pgm_member *member, pgm_tx_packet *packet,
                     bool is_shared);

pgm_recipients pgm_recipients_of_ncf(const pgm_audience *audience, const pgm_member *asker);

/* `member` is the one from whose queue it leaves. */
pgm_recipients pgm_recipients_of_repair(const pgm_audience *audience, const pgm_member *member,
                                        const pgm_tx_packet *packet);

/* Notes a repair that has left, as the one after `tally` packets and `sent_bytes`. */
void pgm_routing_note_sent(pgm_routing *routing, const pgm_recipients *recipients, uint64_t tally,
                           uint64_t sent_bytes, size_t bytes);

/* Adds to the arrivals in a receiver's report those repairs that were not sent to it. */
void pgm_routing_credit(const pgm_routing *routing, pgm_member *member, pgm_packet *report);

#endif
