/* Packets as they pass between the protocol and the network, which do not know each other. */
#ifndef PGM_BASE_DATAGRAM_H
#define PGM_BASE_DATAGRAM_H

#include "base/addr.h"

/* Times are microseconds on a monotonic clock, and always above 0. */
#define PGM_NEVER UINT64_MAX

enum { PGM_MAX_PATHS = 2, PGM_ALL_PATHS = 0xff };

/* All that the protocol knows of the kind of link that carries it. */
typedef struct pgm_link_traits {
    /* A receiver can send to the group, so its SPM request keeps its neighbours from asking too. */
    bool receivers_hear_each_other;
    /* Requests go to the address that SPMs name, which may be a router's, not to their sender. */
    bool spms_name_the_way_back;
    /* A source reads the port that its packets leave from. If not, the link chooses the port. */
    bool sources_read_their_sending_port;
    /* Nothing can damage a packet, so it needs no checksum. */
    bool keeps_packets_intact;
    /* All that comes is for this socket, whatever port it names. */
    bool has_no_ports;
} pgm_link_traits;

enum pgm_outgoing_flag {
    PGM_OUT_ROUTER_ALERT = 1, /* carries the IP router alert, if the socket asks for those */
    PGM_OUT_ONE_HOP = 2,      /* multicast with a TTL of at most 1 */
    /* For a multicast link that also has unicast destinations, and a packet with no `to`: */
    PGM_OUT_GROUP_ONLY = 4,
    PGM_OUT_COPIES_ONLY = 8,
    PGM_OUT_LATER_COPIES = 16 /* other destinations have had this packet already */
};

typedef struct pgm_outgoing {
    const uint8_t *bytes; /* a whole PGM packet */
    const pgm_addr *to;   /* NULL: the send group, if any, and each unicast destination */
    uint16_t length;
    uint8_t flags;
    uint8_t path;       /* an index, or PGM_ALL_PATHS */
    uint16_t needed_by; /* the unicast destination that most needs it, counted from 1; or 0 */
    uint16_t copies;    /* it is only for so many destinations, from that one on; 0: for all */
} pgm_outgoing;

/* One PGM packet, or several from one sender that the kernel coalesced. */
typedef struct pgm_incoming {
    const uint8_t *bytes; /* past any IP header */
    uint32_t length;
    uint32_t segment; /* the length of each packet but the last; `length` for a single one */
    pgm_addr from;
    pgm_addr to;         /* the group, or this host's address */
    uint64_t arrival_ns; /* the kernel's wall-clock stamp, or 0 */
    uint64_t sent_us;    /* on the socket's clock, if the link knows that; else 0 */
    uint8_t path;
    bool is_forwarded; /* by another socket of this host; never forward it again */
    bool is_intact;    /* so its checksum, which may be wrong, is not looked at */
} pgm_incoming;

/* A process whose connection has ended, so that nothing more can come from it. */
typedef struct pgm_departure {
    pgm_addr address;
    bool is_source; /* else a reader */
    bool has_died;  /* of a reader: it did not close */
} pgm_departure;

#endif
