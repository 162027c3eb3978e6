/* Sends each of a link's unicast destinations its own copy of a packet. */
#ifndef PGM_LINK_UDP_COPIES_H
#define PGM_LINK_UDP_COPIES_H

#include "link/udp/destinations.h"
#include "link/udp/ip_link.h"

/* Each destination gets this many packets before the next has its turn. */
enum { PGM_FAN_OUT_PACKETS = 64 };

/* The packets of a round that filled the socket half way through the destinations. They are copied,
 * because the next that are offered may be others: a repair, an SPM, or these with a new header. */
typedef struct pgm_kept_round {
    pgm_outgoing packets[PGM_FAN_OUT_PACKETS];
    size_t count;
    uint8_t *bytes;
} pgm_kept_round;

/* Starts zeroed, but for the first two. */
typedef struct pgm_copies {
    pgm_ip_link *ip;
    pgm_writer *writer;
    pgm_addr usual_local; /* to send from, where a route names none; or AF_UNSPEC */
    pgm_destinations destinations;
    pgm_kept_round unfinished;
    uint32_t turn;
    size_t first;           /* of this round */
    size_t failed_in_a_row; /* destinations */
    bool has_warned_of_mtu;
} pgm_copies;

/* As a link's send() and pay(), and these keep its `owes_copies`. */
size_t pgm_copies_send(pgm_copies *copies, const pgm_outgoing *packets, size_t count);
bool pgm_copies_pay(pgm_copies *copies);

/* Takes packets that are already on their way to others, so that it cannot refuse them: what the
 * socket has no room for is owed. At most PGM_FAN_OUT_PACKETS, and only while nothing is owed. */
void pgm_copies_follow(pgm_copies *copies, const pgm_outgoing *packets, size_t count);

void pgm_copies_free(pgm_copies *copies);

#endif
