/* Sources that share a host and a UDP port.
 *
 * The kernel gives a unicast NAK to just one of their sockets. That socket forwards it, unchanged,
 * to the broadcast address of the loopback network, where all of them hear it, OpenPGM's too.
 * That loses the sender's address, so a note goes first, which is not PGM and which others drop. */
#ifndef PGM_LINK_UDP_FORWARDING_H
#define PGM_LINK_UDP_FORWARDING_H

#include "base/datagram.h"

#include <stddef.h>

enum { PGM_ORIGIN_NOTES = 8 };

/* Starts zeroed. */
typedef struct pgm_forwarding {
    struct pgm_forwarder *forwarder; /* the process's, from the first use on */

    /* Where a packet first came from, by the port of the socket that forwarded it. */
    struct pgm_noted_origin {
        pgm_addr address;
        uint16_t forwarder_port;
        uint8_t path;
    } origins[PGM_ORIGIN_NOTES];
} pgm_forwarding;

extern const pgm_addr pgm_forwarding_address;

bool pgm_forward(pgm_forwarding *forwarding, const pgm_incoming *origin, const uint8_t *bytes,
                 size_t length);

/* Restores the sender and the path of a datagram that came to pgm_forwarding_address. False if it
 * was a note. */
bool pgm_forwarding_restore(pgm_forwarding *forwarding, pgm_incoming *datagram);

void pgm_forwarding_free(pgm_forwarding *forwarding);

#endif
