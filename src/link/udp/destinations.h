/* The hosts that a unicast link sends to, and what it knows of the way to each. */
#ifndef PGM_LINK_UDP_DESTINATIONS_H
#define PGM_LINK_UDP_DESTINATIONS_H

#include "base/datagram.h"

#include <stddef.h>

enum { PGM_RECENT_ROUTES = 61 };

typedef enum pgm_reach {
    PGM_REACH_OPEN,
    PGM_REACH_SOUGHT,    /* the kernel is asking for its link address */
    PGM_REACH_PROBE_DUE, /* and gave up; one packet makes it ask again */
    PGM_REACH_PROBED
} pgm_reach;

typedef struct pgm_destination {
    pgm_addr peer;
    pgm_addr local; /* that the peer knows this host by, or AF_UNSPEC */
    size_t owed;    /* of the last packets of a round, those that it has yet to get */
    pgm_reach reach;
    bool is_sought; /* these two are what the neighbour table says, during a review */
    bool is_given_up;
} pgm_destination;

/* Starts zeroed. */
typedef struct pgm_destinations {
    pgm_destination *each;
    size_t count;
    pgm_destination recent[PGM_RECENT_ROUTES];

    uint64_t review_at;
    uint64_t awaited_until;
    bool has_silent;
    bool are_awaited; /* one has only just been found silent */
} pgm_destinations;

/* False when out of memory. */
bool pgm_destinations_set(pgm_destinations *destinations, const pgm_addr *peers, size_t count);
void pgm_destinations_free(pgm_destinations *destinations);

/* Left alone, the kernel answers from an interface's first address. A peer that wrote to another,
 * and any firewall or NAT on its way, would take that for a stranger. So each datagram is noted. */
void pgm_destinations_note(pgm_destinations *destinations, const pgm_incoming *datagram);
pgm_destination pgm_destination_for(const pgm_destinations *destinations, const pgm_addr *peer);

/* The kernel keeps 208 KiB of packets for each host that does not answer ARP or neighbour
 * discovery, for three seconds at a time, and charges them to the socket that all destinations
 * share. A few would fill it and stop the stream. So when packets pile up in `fd`, this reads the
 * neighbour table and renews each destination's `reach`. */
void pgm_destinations_review(pgm_destinations *destinations, int fd, int family);

#endif
