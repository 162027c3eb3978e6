/* The table through which a socket reaches the world: the kernel, or the simulator.
 *
 * Calls come in the order create, bind, membership, connect, and under the socket's lock, but for
 * wait(), which several threads may be in, and signal(), which is safe in a signal handler. */
#ifndef PGM_LINK_TRANSPORT_H
#define PGM_LINK_TRANSPORT_H

#include "base/datagram.h"
#include "config/config.h"

#include <pgm/stats.h>

typedef struct pgm_transport pgm_transport;

typedef enum pgm_send_result {
    PGM_SENT,           /* also when a firewall or a missing neighbour ate the packet */
    PGM_SEND_FULL,      /* try again once PGM_FD_SEND is writable */
    PGM_SEND_NO_BUFFER, /* try again shortly */
    PGM_SEND_LINK_DOWN, /* no path can reach the group; try again later */
    PGM_SEND_TOO_BIG    /* this packet will never fit the path */
} pgm_send_result;

/* The signals are flags that stay readable from signal(true) to signal(false). */
typedef enum pgm_descriptor {
    PGM_FD_PENDING, /* signal: a receive call has something to return */
    PGM_FD_REPAIR,  /* signal: repairs can go out */
    PGM_FD_ACK,     /* signal: congestion or flow control lets data through */
    PGM_FD_STOP,    /* signal: ends every wait() */
    PGM_FD_TIMER,   /* readable from the time given to set_timer() until it is called again */
    PGM_FD_RECEIVE, /* readable when receive() has work or the timer is; lifelong */
    PGM_FD_ANY,     /* readable when PGM_FD_RECEIVE, _PENDING or _STOP is; lifelong */
    PGM_FD_SEND     /* writable when send() would not say PGM_SEND_FULL; lifelong */
} pgm_descriptor;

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
    uint32_t interface; /* 0: the socket's */
    pgm_addr group;
    const pgm_addr *sources;
    size_t source_count;
} pgm_membership;

typedef struct pgm_transport_ops {
    /* Takes the interface by address if there is one, else by index, else the one that can reach
     * a group. Fills in the public fields of the transport. config and stats outlive it. */
    bool (*bind)(pgm_transport *self, const pgm_config *config, struct pgm_socket_stats *stats,
                 uint32_t interface, const pgm_addr *address, pgm_error_t **error);

    /* Before or after connect. A join heeds config->sources, ->redundant and ->unicast. */
    bool (*membership)(pgm_transport *self, const pgm_membership *request, pgm_error_t **error);

    bool (*connect)(pgm_transport *self, const pgm_addr *send_group, pgm_error_t **error);

    /* In unicast mode, replaces those who get the group's packets. Copies the list. */
    bool (*set_destinations)(pgm_transport *self, const pgm_addr *destinations, size_t count);

    /* Sends in order and never blocks. Returns how many are dealt with; if that is not all,
     * *result says why the next one is not, and errno has the kernel's reason. A packet with its
     * own address that cannot be reached is counted and dropped, and holds up nothing. */
    size_t (*send)(pgm_transport *self, const pgm_outgoing *packets, size_t count,
                   pgm_send_result *result);

    /* Never blocks. Points *datagrams at what it read, valid until the next call, and returns how
     * many. Sets *more if the kernel may hold more. Keeps stats->kernel_drops. */
    size_t (*receive)(pgm_transport *self, const pgm_incoming **datagrams, bool *more);

    /* Offers a unicast packet that is for another source to the other sockets of this host. */
    void (*relay)(pgm_transport *self, const pgm_incoming *origin, const uint8_t *bytes,
                  size_t length);

    uint64_t (*now)(pgm_transport *self);
    uint64_t (*wall_clock)(pgm_transport *self); /* microseconds since 1970 */

    /* Sleeps until the deadline, a packet, PGM_FD_STOP or one of `descriptors`, a set of
     * 1 << PGM_FD_PENDING, _ACK and _SEND. May return early, and leaves EINTR in errno if that was
     * for a signal handler. The timer does not end it. */
    void (*wait)(pgm_transport *self, unsigned descriptors, uint64_t deadline);

    void (*set_timer)(pgm_transport *self, uint64_t deadline);
    void (*signal)(pgm_transport *self, pgm_descriptor which, bool raised);
    int (*descriptor)(pgm_transport *self, pgm_descriptor which);

    /* Closes descriptors and frees. Changes nothing that a parent process shares after fork. */
    void (*destroy)(pgm_transport *self);
} pgm_transport_ops;

struct pgm_transport {
    const pgm_transport_ops *ops;
    uint64_t seed; /* for all of the socket's random numbers; set at creation */
    unsigned path_count;
    pgm_addr addresses[PGM_MAX_PATHS]; /* this host's, on each path */
    uint32_t interface_mtu;            /* the smallest of the paths */
    char interface_name[16];
};

/* The kernel's transport. Raw sockets are opened here, while the process may still have the right
 * to. Returns NULL with *error set. */
pgm_transport *pgm_kernel_transport_new(int family, bool is_raw, pgm_error_t **error);

#endif
