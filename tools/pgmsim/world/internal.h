/* What the parts of the simulated world share. Hosts, sockets and waiters live as long as the
 * world, so that an event in the queue never needs to be taken out. */
#ifndef PGMSIM_INTERNAL_H
#define PGMSIM_INTERNAL_H

#include "base/chain.h"
#include "loop/worlds.h"
#include "world/sim.h"

#include <glib.h>

typedef struct sim_socket sim_socket;
typedef struct sim_task sim_task;
typedef struct sim_insider sim_insider;

typedef struct sim_datagram {
    sim_packet packet;
    unsigned references;
    bool is_raw;
    bool is_forwarded;
    uint8_t bytes[];
} sim_datagram;

typedef struct sim_event {
    uint64_t time;
    uint64_t order; /* events of one instant run as they were scheduled */
    void (*run)(void *target, sim_datagram *datagram);
    void *target;
    sim_datagram *datagram; /* a reference, or NULL */
} sim_event;

/* A timer that is cheap to move later, as the library does with nearly every packet. */
typedef struct sim_alarm {
    sim_world *world;
    uint64_t deadline;
    uint64_t scheduled;
    void (*ring)(void *data);
    void *data;
} sim_alarm;

/* Descriptors are numbers that no real one has. */
enum { SIM_FIRST_DESCRIPTOR = 1 << 30, SIM_DESCRIPTORS = PGM_FD_SEND + 1 };

/* Beside the bits of pgm_descriptor: packets wait, whatever the timer says. */
#define SIM_PACKETS (1U << 16)

struct sim_watch {
    sim_watch *next;
    sim_socket *socket; /* NULL while it watches none */
    unsigned descriptors;
    uint64_t paused_until;
    sim_alarm wake;
    bool (*on_ready)(void *data);
    void *data;
};

typedef struct sim_membership {
    pgm_addr group;
    bool is_exclusive; /* hears all but `sources` */
    GArray *sources;
} sim_membership;

typedef struct sim_socket_link {
    pgm_link public;
    sim_socket *socket;
    pgm_addr shut_out;
    uint64_t sent_until_ns; /* when its send buffer will be empty */
} sim_socket_link;

struct sim_socket {
    pgm_poller poller;
    pgm_link_factory factory;
    sim_socket_link links[PGM_MAX_PATHS];
    unsigned link_count;
    sim_world *world;
    sim_host *host;
    pgm_sock_t *sock;         /* if the world is to close it */
    const pgm_config *config; /* from bind to close */
    struct pgm_socket_stats *stats;
    sim_socket *companion; /* whose packets count as its own */
    sim_socket *owner;     /* the one whose companion it is */
    int family;
    bool is_raw;
    bool is_mute;
    unsigned index;
    uint16_t own_port; /* that its packets come from */

    GArray *memberships;
    pgm_addr send_group;
    GArray *destinations;
    uint32_t turn;
    size_t sent_by_first_link; /* of the packets that all links are being offered */
    bool is_full;
    sim_alarm writable;

    GQueue queue;
    size_t queued_bytes;
    /* As with SO_RXQ_OVFL, drops are learnt of with the next packet that was queued. */
    GQueue drops_before; /* for each in the queue */
    GQueue arrivals;     /* likewise: the low 32 bits of the time */
    unsigned untold_drops;
    GPtrArray *reading;   /* datagrams that the library has pointers into */
    GPtrArray *coalesced; /* and joined copies of them */
    GArray *incoming;

    unsigned signals;
    sim_alarm timer;
    uint64_t timer_deadline;
    sim_watch *watches;
    uint64_t last_wake;
    unsigned idle_wakes;
};

typedef struct sim_machine {
    sim_host host;
    GPtrArray *sockets; /* that are bound */
    sim_peer *peer;
    uint16_t next_port;
} sim_machine;

typedef struct sim_installed_filter {
    sim_filter *filter;
    void *data;
} sim_installed_filter;

typedef struct sim_groups {
    GHashTable *hosts; /* for each group */
    GArray *peers;     /* which hear every group */
} sim_groups;

struct sim_world {
    pgm_world hooks;
    uint64_t now;
    uint64_t wall_offset;
    uint64_t random;
    uint64_t clock_reads; /* since the last event */
    sim_event *events;    /* a heap */
    size_t event_count;
    size_t event_capacity;
    uint64_t event_order;

    GPtrArray *machines;
    sim_groups groups;
    GPtrArray *sockets;
    GHashTable *socket_by_sock;
    GPtrArray *tasks;
    GPtrArray *tcp_flows;
    GPtrArray *blocks; /* to g_free() at the end */
    GArray *filters;
    sim_insider *insider; /* NULL until a packet is sealed */
    sim_host *current_host;
    sim_task *current_task;
    char *failure;
    char *open_error;
    bool is_ending;
    bool is_tracing;
    bool has_classic_sockets;
};

static inline sim_machine *sim_machine_of(sim_host *host)
{
    return (sim_machine *)host;
}

static inline bool sim_is_over(const sim_world *world)
{
    return world->failure || world->is_ending;
}

/* clock.c */
void sim_schedule(sim_world *world, uint64_t time, void (*run)(void *, sim_datagram *),
                  void *target, sim_datagram *datagram);
bool sim_step(sim_world *world, uint64_t limit);
void sim_discard_events(sim_world *world);
void sim_alarm_init(sim_alarm *alarm, sim_world *world, void (*ring)(void *), void *data);
void sim_alarm_set(sim_alarm *alarm, uint64_t deadline);
uint64_t sim_deadline(const sim_world *world, uint64_t duration);

/* world.c */
void *sim_allocate(sim_world *world, size_t size);
sim_socket *sim_socket_of(sim_world *world, pgm_sock_t *sock);

/* task.c */
void sim_block(sim_world *world, sim_socket *socket, unsigned descriptors, uint64_t deadline);
void sim_end_tasks(sim_world *world);

/* readiness.c */
unsigned sim_socket_ready(const sim_socket *socket);
void sim_socket_notify(sim_socket *socket);
void sim_socket_count_wake(sim_socket *socket);
sim_watch *sim_watch_new(sim_socket *socket, unsigned descriptors, bool (*on_ready)(void *),
                         void *data);
void sim_watch_attach(sim_watch *watch, sim_socket *socket, unsigned descriptors);
void sim_watch_detach(sim_watch *watch);

/* packet.c */
sim_datagram *sim_datagram_new(const sim_packet *envelope, const void *bytes, size_t length);
sim_datagram *sim_datagram_copy(const sim_datagram *original);
void sim_datagram_parse(sim_datagram *datagram);
void sim_datagram_release(void *datagram);
void sim_datagrams_release(GQueue *queue);
bool sim_passes_filters(const sim_packet *packet, enum sim_stage stage, sim_host *host);
void sim_trace_packet(const sim_packet *packet, const char *fate, const sim_host *host);

/* network.c */
size_t sim_header_size(int family, bool is_raw);
void sim_transmit(sim_datagram *datagram, uint64_t departure);
void sim_loop_back(sim_datagram *datagram);

/* Moves *time to when so many bytes are across. False if they are lost. */
bool sim_link_carry(sim_host *host, sim_link *link, unsigned path, size_t bytes, uint64_t *time);

/* tcp.c */
void sim_tcp_free(void *data);

/* membership.c */
bool sim_socket_change_membership(sim_socket *socket, const pgm_membership *request,
                                  pgm_error_t **error);
bool sim_socket_is_member(const sim_socket *socket, const sim_packet *packet);
void sim_socket_leave_all(sim_socket *socket);

/* groups.c */
void sim_groups_init(sim_groups *groups);
void sim_groups_clear(sim_groups *groups);
void sim_groups_add_member(sim_groups *groups, const pgm_addr *group, const sim_host *host);
void sim_groups_add_peer(sim_groups *groups, const sim_host *host);

/* The numbers, rising, of the peers and of all hosts that have ever joined the group. */
const GArray *sim_groups_hosts(const sim_groups *groups, const pgm_addr *group);

/* poller.c */
sim_socket *sim_socket_new(sim_host *host);

/* link.c */
pgm_link_factory *sim_socket_link_factory(sim_socket *socket, int family, int protocol);
void sim_socket_enqueue(sim_socket *socket, sim_datagram *datagram);

/* peer.c */
void sim_peer_capture(sim_peer *peer, const sim_datagram *datagram);
void sim_peer_free(sim_peer *peer);

#endif
