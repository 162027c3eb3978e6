/* The receivers that a multicast link serves by unicast, beside its group.
 *
 * Their copies leave from the socket that takes their requests. That costs no descriptor, it is the
 * address that they and any NAT expect, and its buffer is not the group's. */
#ifndef PGM_LINK_UDP_GUESTS_H
#define PGM_LINK_UDP_GUESTS_H

#include "link/udp/copies.h"

typedef struct pgm_guests {
    pgm_copies copies;
    pgm_writer writer; /* borrows all that it has from the link */
} pgm_guests;

/* For a zeroed struct. */
void pgm_guests_init(pgm_guests *guests, pgm_ip_link *link);

static inline bool pgm_guests_are_present(const pgm_guests *guests)
{
    return guests->copies.destinations.count > 0 || guests->copies.ip->public.owes_copies;
}

/* As a link's send(): the first for packets with a `to`, the second for those that go to the group,
 * to all guests, or to both. */
size_t pgm_guests_send_to_one(pgm_guests *guests, const pgm_outgoing *packets, size_t count);
size_t pgm_guests_send_with_group(pgm_guests *guests, const pgm_target *group,
                                  const pgm_outgoing *packets, size_t count);

bool pgm_guests_pay(pgm_guests *guests);

#endif
