/* A network in virtual time, on which the real library runs through its public API.
 *
 *     sim_world *world = sim_new(seed);
 *     pgm_sock_t *sock = sim_open(sim_add_host(world), "rate=1Mbit", PGM_SENDER);
 *     pgm_send(sock, "hello", 5, NULL);
 *     sim_run_for(world, 10 * SIM_MS);
 *     sim_free(world);
 *
 * Time passes only in sim_run_*(), sim_sleep(), sim_poll() and library calls that block; computing
 * takes none. A program, and a socket's service thread, wakes only when a descriptor is ready or
 * its own timer is due. The same seed and calls give the same run. There is one world at a time,
 * on one thread. The world owns all that these calls return. Times are microseconds. */
#ifndef PGMSIM_SIM_H
#define PGMSIM_SIM_H

#include "config/endpoint.h"
#include "link/link.h"
#include "wire/packet.h"
#include "world/disk.h"

#include <pgm/ext.h>

#define SIM_MS UINT64_C(1000)
#define SIM_SECOND UINT64_C(1000000)

/* The clock of a new world. */
#define SIM_START (1000 * SIM_SECOND)

/* Where sim_open() and its kin send and listen. SIM_PORT is the PGM port and both UDP ports. */
#define SIM_GROUP "239.192.0.1"
#define SIM_GROUP6 "ff08::1"
enum { SIM_PORT = 7500, SIM_MAX_HOSTS = 250000 };

typedef struct sim_world sim_world;

/* ---- The world and its clock ---- */

sim_world *sim_new(uint64_t seed);

/* Interrupts and closes the sockets from sim_open*() that are open, and runs tasks to their end.
 * Close sockets that you made with pgm_socket() or pgm_open() first. */
void sim_free(sim_world *world);

uint64_t sim_now(const sim_world *world);
void sim_run_for(sim_world *world, uint64_t duration);

/* Runs until done(data), which is asked after each event; false if `limit` passes first. */
bool sim_run_until(sim_world *world, bool (*done)(void *data), void *data, uint64_t limit);

/* Calls back once, `delay` from now. The callback should not block. */
void sim_after(sim_world *world, uint64_t delay, void (*callback)(void *data), void *data);

void sim_step_wall_clock(sim_world *world, int64_t step);

/* The one disk, which all hosts share. */
sim_disk *sim_disk_of(sim_world *world);

/* NULL, or why the world has stopped: a socket spun, a call blocked for ever, a packet was over
 * the MTU, or sim_fail() was called. From then on time stands still and sockets are interrupted. */
const char *sim_failure(const sim_world *world);
void sim_fail(sim_world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The next of the stream of numbers that *state, at first a seed, stands for. */
uint64_t sim_random(uint64_t *state);
bool sim_chance(uint64_t *state, double probability);

/* ---- Hosts and links ---- */

/* How long packets waited in a queue. Bucket i counts times up to 2^(i / SIM_WAIT_STEPS) us. */
enum { SIM_WAIT_STEPS = 16, SIM_WAIT_BUCKETS = 32 * SIM_WAIT_STEPS };
typedef struct sim_waits {
    uint32_t counts[SIM_WAIT_BUCKETS];
} sim_waits;

/* One direction between a host and the switch. Change any field at any time. Loss on a source's
 * `out` link is shared by all receivers; on their `in` links it is independent. */
typedef struct sim_link {
    uint64_t delay;
    uint64_t jitter;        /* up to this much more, in order */
    double loss;            /* probabilities are from 0 to 1 */
    double burst;           /* mean length of a run of losses; up to 1 for independent ones */
    double reorder;         /* holds a packet back, by up to reorder_delay */
    uint64_t reorder_delay; /* at first 1 ms */
    double duplicate;
    double corrupt;        /* flips one bit */
    uint64_t rate;         /* a bottleneck in bytes a second, IP headers included; 0: none */
    uint64_t queue;        /* bytes that may wait for it; at first 256 KiB */
    uint64_t mtu;          /* larger packets are dropped, and nobody is told; 0: any size passes */
    bool blocks_multicast; /* drops that alone, and tells nobody */
    bool is_cut;           /* drops everything, and tells nobody */

    /* A policer: a token bucket that drops what exceeds it, and delays nothing. 0: none. */
    uint64_t policed_rate;
    uint64_t policed_burst;

    uint64_t packets; /* offered so far */
    uint64_t dropped;
    sim_waits *waits; /* the caller's, or NULL */

    bool is_in_burst;
    uint64_t busy_until_ns;
    uint64_t policed_until_ns;
    uint64_t last_arrival;
} sim_link;

/* Host n, counted from 1, is 10.1.0.n and fd00:1::n on its first path, and 10.2.0.n and fd00:2::n
 * on the second, which sockets with `redundant` use. From host 65,536 on, the networks are 3 and 4,
 * and so on. Change the settings at any time. */
typedef struct sim_host {
    sim_world *world;
    unsigned number;
    sim_link in[PGM_MAX_PATHS]; /* at first 25 us each way, and perfect */
    sim_link out[PGM_MAX_PATHS];
    bool is_down[PGM_MAX_PATHS]; /* as is_cut both ways, but sending says PGM_SEND_LINK_DOWN */
    double no_buffer;            /* probability of ENOBUFS for each packet */
    double early_wake;           /* probability that a blocking call is woken for nothing (EINTR) */
    uint32_t mtu;                /* at first 1500 */
    uint64_t card_rate;          /* bytes a second that leave send buffers; at first 10 Gbit/s */
    uint32_t max_receive_buffer; /* as rmem_max, for new sockets; at first no limit */
    uint64_t wake_delay;         /* from readiness to running; at first 5 us */
    uint64_t frozen_until;       /* nothing on the host runs before this time, as after SIGSTOP */
    int64_t clock_error;         /* how far its time of day is ahead */
    bool is_unsynchronised;      /* what its kernel says of that, whatever the truth */
    uint64_t overflows;          /* packets that a full receive buffer turned away */
    uint64_t wakes;              /* how often a socket has woken a program or service thread */
} sim_host;

sim_host *sim_add_host(sim_world *world);
pgm_addr sim_host_address(const sim_host *host, int family, unsigned path);
unsigned sim_host_number(const pgm_addr *address);

/* ---- Competing traffic ---- */

/* A model of a TCP flow that starts now, always has data, and crosses the hosts' first links. */
enum sim_tcp_kind { SIM_NO_TCP, SIM_TCP_CUBIC, SIM_TCP_BBR };
typedef struct sim_tcp sim_tcp;
sim_tcp *sim_add_tcp(sim_host *from, sim_host *to, enum sim_tcp_kind kind);
void sim_stop_tcp(sim_tcp *flow);

/* Payload that has been acknowledged. */
uint64_t sim_tcp_bytes(const sim_tcp *flow);

/* ---- Sockets ---- */

/* Sockets that pgm_socket() and pgm_open() make from now on live on this host. Any interface name
 * stands for the host's first path. `busy-poll` is refused, as spinning takes no virtual time. */
void sim_use_host(sim_host *host);

/* pgm_open() of "epgm://SIM_GROUP:SIM_PORT?options", or of `options` alone if it has "://".
 * Returns NULL, with the cause in sim_open_error(), if the library refuses. */
pgm_sock_t *sim_open(sim_host *host, const char *options, int roles);

/* The same for pgm_open_configured(). */
pgm_sock_t *sim_open_configured(sim_host *host, const pgm_endpoint *endpoint,
                                const pgm_config *config);

/* The same through libpgm's calls, with no service thread, and the timers that libzmq sets, but
 * SPMs each second. `options` then go to pgm_configure(). A source_port of 0 picks one. */
pgm_sock_t *sim_open_classic(sim_host *host, const char *options, int roles, int family,
                             uint16_t source_port);
const char *sim_open_error(const sim_world *world);

pgm_tsi_t sim_tsi(pgm_sock_t *sock);

/* As if the process were killed: the socket sends nothing more, and its calls return EOF.
 * It still needs pgm_close(), or sim_free(). */
void sim_crash(sim_world *world, pgm_sock_t *sock);

/* ---- Programs ---- */

/* Sets of descriptors. pgm_fd() is SIM_FD(RESULT) with the service thread, and SIM_FD(ANY) without.
 * SIM_FD(SEND) asks if it is writable. */
#define SIM_FD(name) (1U << PGM_FD_##name)

/* Starts a program with a stack of its own, so that several can be in blocking calls at once.
 * It must return when its calls say EOF or sim_sleep() or sim_poll() says false. */
void sim_spawn(sim_host *host, void (*program)(void *data), void *data);

/* These block a task, or outside any task run the world. False if the world is ending. */
bool sim_sleep(sim_world *world, uint64_t duration);
bool sim_poll(sim_world *world, pgm_sock_t *sock, unsigned descriptors, uint64_t deadline);

/* Says that a blocking call on a socket from sim_open*() got something, and so was no spin. */
void sim_note_progress(sim_world *world, pgm_sock_t *sock);

/* Which of `descriptors` are ready now. */
unsigned sim_ready(sim_world *world, pgm_sock_t *sock, unsigned descriptors);

/* A cheaper program: as a level-triggered event loop, calls on_ready while any of the descriptors
 * is ready, until the socket closes. It must not block, and returns whether it got something. */
typedef struct sim_watch sim_watch;
sim_watch *sim_add_watch(sim_world *world, pgm_sock_t *sock, unsigned descriptors,
                         bool (*on_ready)(void *data), void *data);

/* Stops looking at the descriptors until that time. */
void sim_pause_watch(sim_watch *watch, uint64_t until);

/* ---- Looking at packets, and dropping them ---- */

typedef struct sim_packet {
    uint64_t time; /* when it was sent; in a peer's capture, when it arrived */
    sim_host *sender;
    pgm_addr from;
    pgm_addr to;
    uint8_t path;
    uint8_t flags; /* enum pgm_outgoing_flag */
    const uint8_t *bytes;
    size_t length;
    uint8_t *plain; /* what is inside, if a socket sealed it; the next two then tell of that */
    bool is_valid;  /* it parses, and its checksum is right */
    pgm_packet pgm; /* if so; else zero */
} sim_packet;

enum sim_stage {
    SIM_SENT,    /* once for each packet, whatever the paths and destinations; `host` sends it */
    SIM_ARRIVED, /* it has crossed the links, and is about to reach the sockets of `host` */
    SIM_READ     /* the library reads it on `host`; too late to drop */
};

/* Returns false to drop the packet. Must not call the library, whose lock may be held. */
typedef bool sim_filter(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data);

/* Filters see a packet in the order that they were added, until one drops it. */
void sim_add_filter(sim_world *world, sim_filter *filter, void *data);

/* Drops `times` packets of a type (PGM_ODATA, ...) and number, or SIM_ANY of either, as they
 * arrive at `host`; if that is NULL, as they are sent. */
#define SIM_ANY (-1)
void sim_drop(sim_world *world, sim_host *host, int type, int64_t sqn, int64_t times);

/* One line about a packet, to free with g_free(). */
char *sim_describe(const sim_packet *packet);

/* Prints each packet sent or lost on standard error. PGMSIM_TRACE=1 does so for every world. */
void sim_trace(sim_world *world);

/* ---- A scripted peer ---- */

/* A new host with no library on it. It captures all that is sent to it or to any group. */
typedef struct sim_peer sim_peer;
sim_peer *sim_add_peer(sim_world *world, int family);
sim_host *sim_peer_host(const sim_peer *peer);
pgm_addr sim_peer_address(const sim_peer *peer);

/* SIM_GROUP or SIM_GROUP6. */
pgm_addr sim_group(int family);

/* Sends any bytes to a host or a group, or for NULL to sim_group(). They arrive as time passes. */
void sim_peer_send_bytes(sim_peer *peer, const pgm_addr *to, const void *bytes, size_t length);

/* Builds the packet, with packet->payload_length bytes from packet->payload, and sends it. */
void sim_peer_send(sim_peer *peer, const pgm_addr *to, const pgm_packet *packet);

/* A zeroed packet of a type, with SIM_PORT, a TSI of the peer's own, its address as `nla` and
 * sim_group() as `group`. For a NAK, replace `tsi` and `nla` with the source's. */
pgm_packet sim_peer_packet(const sim_peer *peer, uint8_t type);

/* The next captured packet of a type, or SIM_ANY, running the world for up to `limit` until there
 * is one; else NULL. Each is returned once; those of other types stay to be asked for. */
const sim_packet *sim_peer_expect(sim_peer *peer, int type, uint64_t limit);

/* How many of a type are captured and not yet returned. */
size_t sim_peer_count(const sim_peer *peer, int type);

/* Forgets the capture, and frees the packets that sim_peer_expect() returned. */
void sim_peer_clear(sim_peer *peer);

#endif
