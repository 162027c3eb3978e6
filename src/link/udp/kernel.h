/* The kernel's transport, as its parts (kernel_*.c) see it.
 *
 * Multicast over UDP uses up to four sockets:
 *   group     any address, multicast port; on sockets that receive, and the only one that joins
 *   upstream  this host's address, unicast port, one a path; NAKs for a source
 *   relay     127.255.255.255, unicast port; NAKs that the kernel gave to another socket
 *   sender    this host's address, any port, one a path; never read
 * Raw mode has a group socket that hears everything, and the senders. Unicast mode over UDP has one
 * socket for both ways, so that replies find it, also through NAT. */
#ifndef PGM_LINK_UDP_KERNEL_H
#define PGM_LINK_UDP_KERNEL_H

#include "link/transport.h"
#include "os/interfaces.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdatomic.h>

enum {
    PGM_IP_PROTOCOL = 113,
    PGM_SIGNAL_COUNT = PGM_FD_STOP + 1,
    PGM_MAX_SIDE_INPUTS = PGM_MAX_PATHS + 1,
    PGM_RELAY_NOTES = 8,
    PGM_RECENT_ROUTES = 61
};

/* An interface is followed by name, because it may come back under another index. */
typedef struct pgm_device {
    char name[IF_NAMESIZE];
    uint32_t index; /* 0 while there is no such interface */
} pgm_device;

typedef struct pgm_path {
    pgm_device link;
    int sender;
    uint32_t joined_index; /* where the sender joined its own group, for TTL 0 */
    bool is_up;
    bool is_connected; /* to the send group */
    bool can_segment;
} pgm_path;

typedef enum pgm_reach {
    PGM_REACH_OPEN,
    PGM_REACH_SOUGHT,    /* the kernel is asking for its link address */
    PGM_REACH_PROBE_DUE, /* and gave up; one packet makes it ask again */
    PGM_REACH_PROBED
} pgm_reach;

typedef struct pgm_neighbours {
    uint64_t review_at;
    uint64_t awaited_until;
    bool has_silent;
    bool are_awaited; /* one has only just been found silent */
} pgm_neighbours;

typedef struct pgm_route {
    pgm_addr peer;
    pgm_addr local; /* AF_UNSPEC: the socket's address, or the kernel's choice */
    pgm_reach reach;
    uint16_t table_states; /* NUD_* bits, during a review */
} pgm_route;

typedef struct pgm_input {
    int fd;
    uint16_t port;
    bool hears_all_groups;
    uint32_t drops; /* the kernel's count, as last seen */
} pgm_input;

/* A flag that reaches its eventfd only while somebody may be polling that. */
typedef struct pgm_signal {
    int fd;
    atomic_bool is_raised;
    atomic_bool is_written;
    atomic_uint watchers;
} pgm_signal;

/* Where a relayed packet first came from, by the port of the socket that passed it on. */
typedef struct pgm_relay_note {
    pgm_addr origin;
    uint16_t relay_port;
    uint8_t path;
} pgm_relay_note;

/* How far packets got through the unicast destinations before the kernel had no more room. */
typedef struct pgm_fan_out {
    uint8_t head[24]; /* of the first packet, to know it again */
    size_t count;     /* 0: nothing is left over */
    size_t next_destination;
    size_t sent_to_next;
    size_t reached; /* the most that any destination took */
} pgm_fan_out;

typedef struct pgm_joined_group pgm_joined_group;
typedef struct pgm_kernel_outbox pgm_kernel_outbox;
typedef struct pgm_kernel_inbox pgm_kernel_inbox;

typedef struct pgm_kernel {
    pgm_transport public;
    const pgm_config *config;
    struct pgm_socket_stats *stats;
    int family;
    bool is_raw;
    bool is_local_only; /* the program named the loopback interface */

    pgm_path paths[PGM_MAX_PATHS];
    int monitor;          /* netlink: news of links and addresses */
    bool are_links_stale; /* there was news, but the interfaces could not be listed */
    pgm_joined_group *groups;
    bool have_groups_changed; /* since the main input was last seen empty */

    pgm_route to_group;
    pgm_route recent_routes[PGM_RECENT_ROUTES];
    pgm_route *destinations;
    size_t destination_count;
    pgm_fan_out unfinished;
    pgm_neighbours neighbours;
    bool has_warned_of_mtu;
    pgm_kernel_outbox *outbox;

    pgm_input main_input; /* where data arrives */
    pgm_input side_inputs[PGM_MAX_SIDE_INPUTS];
    unsigned side_count;
    atomic_bool is_side_ready; /* wait() saw a side input or the monitor readable */
    pgm_kernel_inbox *inbox;

    int relay_sender;
    uint16_t relay_port;
    pgm_relay_note relay_notes[PGM_RELAY_NOTES];

    pgm_signal signals[PGM_SIGNAL_COUNT];
    int timer;
    int receive_poller;
    int any_poller;
    uint64_t deadline;
    unsigned handed_out; /* 1 << pgm_descriptor */
} pgm_kernel;

static inline pgm_kernel *pgm_kernel_of(pgm_transport *self)
{
    return (pgm_kernel *)self;
}

static inline int pgm_kernel_ip_level(const pgm_kernel *kernel)
{
    return kernel->family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
}

/* kernel.c */

/* Sets *error to the text and errno's reason, with a code that libzmq accepts. Returns false. */
bool pgm_kernel_fail(pgm_error_t **error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void pgm_close_descriptor(int *fd);

/* kernel_sockets.c */
bool pgm_sockets_open_raw(pgm_kernel *kernel, pgm_error_t **error);
bool pgm_sockets_bind(pgm_kernel *kernel, pgm_error_t **error);

/* Sets what a program may still change between bind and connect: TTL, loop, TOS and buffers. */
bool pgm_sockets_tune(pgm_kernel *kernel, pgm_error_t **error);
void pgm_sockets_close(pgm_kernel *kernel);

/* Has the kernel give an IPv4 socket every group of the host, to be filtered here. Then no packet
 * is for just one socket of the port, and so none goes astray. */
void pgm_input_hear_all_groups(pgm_input *input);
bool pgm_set_int_option(int fd, int level, int name, int value);

/* Points the path's multicast at its interface, as that is now. False with errno set. */
bool pgm_sockets_aim(pgm_kernel *kernel, pgm_path *path);

/* kernel_links.c */
bool pgm_links_choose(pgm_kernel *kernel, uint32_t interface, const pgm_addr *address,
                      pgm_error_t **error);

/* Acts on whatever the monitor has to tell. */
void pgm_links_check(pgm_kernel *kernel);

/* kernel_groups.c */
bool pgm_groups_change(pgm_transport *self, const pgm_membership *request, pgm_error_t **error);

/* Joins again where an interface has a new index, or had the index `deleted` (UINT32_MAX: any). */
void pgm_groups_renew(pgm_kernel *kernel, uint32_t deleted);

/* Whether the socket asked for this multicast datagram on the interface with this index. */
bool pgm_groups_admit(pgm_kernel *kernel, const pgm_incoming *datagram, uint32_t index);

/* Whether the index is that of a path, or of an interface on which a group is joined. */
bool pgm_groups_use_interface(const pgm_kernel *kernel, uint32_t index);
bool pgm_groups_check_address(const pgm_kernel *kernel, const pgm_addr *group, pgm_error_t **error);
void pgm_groups_free(pgm_kernel *kernel);

/* kernel_routes.c */
bool pgm_kernel_set_destinations(pgm_transport *self, const pgm_addr *destinations, size_t count);
void pgm_routes_note(pgm_kernel *kernel, const pgm_incoming *datagram);
pgm_route pgm_route_to(const pgm_kernel *kernel, const pgm_addr *peer);

/* kernel_neighbours.c */

/* Renews each destination's `reach`, if there is cause to. */
void pgm_neighbours_review(pgm_kernel *kernel);

/* kernel_transmit.c */
pgm_kernel_outbox *pgm_kernel_outbox_new(void); /* release with free() */

/* Sends packets to one address, whatever their own `to` and `path`. Returns how many are dealt
 * with; if that is not all, errno says why. */
size_t pgm_transmit(pgm_kernel *kernel, pgm_path *path, const pgm_route *route,
                    const pgm_outgoing *packets, size_t count);

/* kernel_send.c */
size_t pgm_kernel_send(pgm_transport *self, const pgm_outgoing *packets, size_t count,
                       pgm_send_result *result);

/* kernel_receive.c */
pgm_kernel_inbox *pgm_kernel_inbox_new(void); /* release with free() */
size_t pgm_kernel_receive(pgm_transport *self, const pgm_incoming **datagrams, bool *more);

/* kernel_relay.c */
extern const pgm_addr pgm_relay_address;
void pgm_kernel_relay(pgm_transport *self, const pgm_incoming *origin, const uint8_t *bytes,
                      size_t length);

/* Restores the origin of a datagram that came to pgm_relay_address. False if it is to be dropped.
 */
bool pgm_relay_accept(pgm_kernel *kernel, pgm_incoming *datagram);

/* kernel_wait.c */
bool pgm_readiness_open(pgm_kernel *kernel, pgm_error_t **error);
void pgm_readiness_close(pgm_kernel *kernel);

/* Adds sockets that were just bound to the pollers that are handed out. */
bool pgm_readiness_update(pgm_kernel *kernel);
uint64_t pgm_kernel_now(pgm_transport *self);
uint64_t pgm_kernel_wall_clock(pgm_transport *self);
void pgm_kernel_wait(pgm_transport *self, unsigned descriptors, uint64_t deadline);
void pgm_kernel_set_timer(pgm_transport *self, uint64_t deadline);
void pgm_kernel_signal(pgm_transport *self, pgm_descriptor which, bool raised);
int pgm_kernel_descriptor(pgm_transport *self, pgm_descriptor which);

#endif
