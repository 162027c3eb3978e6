/* From a frame, through the link, IP and UDP headers, to bytes that may be PGM. */
#ifndef PGMDUMP_DATAGRAM_H
#define PGMDUMP_DATAGRAM_H

#include "base/addr.h"
#include "capture.h"

struct datagram {
    pgm_addr from; /* with UDP ports, if is_udp */
    pgm_addr to;
    bool is_udp;
    uint8_t ttl;
    struct span data;
};

struct reassembly;

bool datagram_knows_link(int link_type);

/* True if the frame holds, or completes, a datagram of UDP or of IP protocol 113. */
bool datagram_from_frame(const struct frame *frame, struct reassembly *reassembly,
                         struct datagram *datagram);

#endif
