/* One way for a socket's packets to come and go: multicast on an interface, or unicast, over UDP
 * or raw IP, shared memory, or the simulator's. A link moves packets and nothing else. Calls come
 * under the socket's lock and never block. */
#ifndef PGM_LINK_LINK_H
#define PGM_LINK_LINK_H

#include "base/datagram.h"
#include "base/numbers.h"
#include "config/config.h"
#include "os/poller.h"

#include <errno.h>
#include <pgm/stats.h>

typedef struct pgm_link pgm_link;

typedef enum pgm_send_result {
    PGM_SENT,           /* also when a firewall or a missing neighbour ate the packet */
    PGM_SEND_FULL,      /* try again once PGM_FD_SEND is writable */
    PGM_SEND_NO_BUFFER, /* try again shortly */
    PGM_SEND_LINK_DOWN, /* the address cannot be reached; try again later */
    PGM_SEND_TOO_BIG    /* this packet will never fit the path */
} pgm_send_result;

/* What the errno of a refused send means. */
static inline pgm_send_result pgm_send_result_of(int reason)
{
    switch (reason) {
    case EAGAIN:
        return PGM_SEND_FULL;
    case ENOBUFS:
    case ENOMEM:
        return PGM_SEND_NO_BUFFER;
    case EMSGSIZE:
        return PGM_SEND_TOO_BIG;
    default:
        return PGM_SEND_LINK_DOWN;
    }
}

typedef enum pgm_membership_change {
    PGM_MEMBER_JOIN,
    PGM_MEMBER_LEAVE,
    PGM_MEMBER_JOIN_SOURCE,
    PGM_MEMBER_LEAVE_SOURCE,
    PGM_MEMBER_BLOCK,
    PGM_MEMBER_UNBLOCK,
    PGM_MEMBER_INCLUDE_ONLY, /* replaces the group's source filter */
    PGM_MEMBER_EXCLUDE_ONLY
} pgm_membership_change;

typedef struct pgm_membership {
    pgm_membership_change change;
    uint32_t interface; /* 0: the link's */
    pgm_addr group;
    const pgm_addr *sources;
    size_t source_count;
} pgm_membership;

/* What one read gave. The datagrams are valid until the link's next read. */
typedef struct pgm_arrivals {
    const pgm_incoming *datagrams;
    size_t count;
    bool may_have_more;
    bool has_newcomer;             /* a receiver has connected */
    const pgm_departure *departed; /* after these datagrams */
    size_t departed_count;
} pgm_arrivals;

/* Those marked optional may be NULL. */
typedef struct pgm_link_ops {
    /* Before or after connect. A join heeds config->sources. */
    bool (*membership)(pgm_link *self, const pgm_membership *request, pgm_error_t **error);
    bool (*connect)(pgm_link *self, const pgm_addr *send_group, pgm_error_t **error);

    /* Optional: asks the network for none of this host's multicast, beside what the memberships
     * say and in place of any earlier such host. AF_UNSPEC ends that. */
    void (*shut_out)(pgm_link *self, const pgm_addr *source);

    /* Optional: replaces those who get a copy each of the group's packets. Copies the list. */
    bool (*set_destinations)(pgm_link *self, const pgm_addr *destinations, size_t count);

    /* Sends packets that have the same `to`, in order. Returns how many are dealt with; if that is
     * not all, errno says why the next one is not. */
    size_t (*send)(pgm_link *self, const pgm_outgoing *packets, size_t count);

    /* Optional: goes on with the copies that it owes. False, with errno, while some are left. */
    bool (*pay)(pgm_link *self);

    /* Keeps stats->kernel_drops. A caller that `is_spinning` is back at once, and need not be shown
     * everything each time. */
    pgm_arrivals (*receive)(pgm_link *self, bool is_spinning);

    /* Optional: adds to stats->kernel_drops those that no packet has told of yet. */
    void (*count_drops)(pgm_link *self);

    /* Optional, for a link whose descriptors show packets only when asked. The first tells whether
     * a read would give some, with no system call. The second asks, until the next read, and
     * returns false if some are there already. */
    bool (*has_input)(const pgm_link *self);
    bool (*arm)(pgm_link *self);

    /* Optional: offers a unicast packet for another source to the other sockets of this host. */
    void (*forward)(pgm_link *self, const pgm_incoming *origin, const uint8_t *bytes,
                    size_t length);

    /* Optional: acts on any change to its interfaces. False, with pgm_last_error() set, if it
     * must be asked again. */
    bool (*review)(pgm_link *self);
    bool (*is_up)(const pgm_link *self);

    /* Optional: in a forked child, closes its descriptors, and does nothing else. */
    void (*disown)(pgm_link *self);

    /* Changes nothing that a parent process shares after fork. */
    void (*destroy)(pgm_link *self);
} pgm_link_ops;

struct pgm_link {
    const pgm_link_ops *ops;
    const char *scheme;     /* as in an endpoint */
    const char *local_name; /* of a link through shared memory, once connected */
    pgm_link_traits traits;
    pgm_addr address;     /* this host's */
    uint16_t port;        /* that a unicast link in UDP hears on */
    uint32_t mtu;         /* with the headers */
    uint32_t header_size; /* of IP and UDP */
    uint32_t interface;   /* its index when the link was opened */
    char interface_name[16];
    pgm_poll_set descriptors;
    bool owes_copies;        /* of packets that send() has dealt with */
    bool has_moved;          /* to a new address; the owner clears this */
    bool has_unlisted_input; /* opened after `descriptors` were handed out, so nobody polls it */
};

typedef struct pgm_link_request {
    const pgm_config *config; /* these four outlive the links */
    struct pgm_socket_stats *stats;
    pgm_poller *poller;
    const uint64_t *now; /* the socket's time, which is fresh in a send */
    uint16_t port;
    /* The interface is taken by address if there is one, else by index, else it is the one that
     * can reach a group. */
    uint32_t interface;
    pgm_addr address;
} pgm_link_request;

/* Opens a socket's links once its options are known. It is made earlier, with the socket, because a
 * program may give up the right to open raw sockets in between. */
typedef struct pgm_link_factory pgm_link_factory;
struct pgm_link_factory {
    /* Returns how many it opened, or 0 with *error set, after which it may be asked again. */
    unsigned (*open)(pgm_link_factory *self, const pgm_link_request *request,
                     pgm_link *links[PGM_MAX_PATHS], pgm_error_t **error);
    void (*destroy)(pgm_link_factory *self);

    /* Optional: a link that hears, once connected, the group of a unicast link. NULL if there can
     * be none. It `must_wait` to be connected if it could take the port from a source of this host
     * that does not multicast, and has yet to open. */
    pgm_link *(*open_listener)(pgm_link_factory *self, const pgm_link_request *request,
                               const pgm_link *beside, bool *must_wait);
};

static inline uint32_t pgm_ip_header_size(int family)
{
    return family == AF_INET6 ? 40 : 20;
}

enum {
    PGM_UDP_HEADER_SIZE = 8,
    PGM_MAX_RUN_PACKETS = 63, /* Linux before 5.16 can refuse exactly 64 */
    PGM_MAX_RUN_BYTES = 65400 /* one IP packet, less its headers */
};

/* A run is a series of packets of one size, which crosses the network stack as one. Returns how
 * many of this size make a full one. */
static inline size_t pgm_run_capacity(const pgm_config *config, size_t packet_size)
{
    return pgm_clamp(PGM_MAX_RUN_BYTES / (uint32_t)pgm_max(packet_size, 1), 1,
                     pgm_clamp(config->burst, 1, PGM_MAX_RUN_PACKETS));
}

#endif
