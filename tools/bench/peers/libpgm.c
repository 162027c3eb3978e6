/* pgmperf on the classic libpgm API. It is built against OpenPGM, and the same binary runs on
 * pgmcast through LD_LIBRARY_PATH. Options, with times in microseconds:
 *
 *   window        packets                 serve-every   sends between a sender's receive calls
 *   nak-backoff, nak-repeat, heartbeat    spin          1: never sleep while receiving
 */
#include "peer.h"
#include "perf.h"
#include "tool.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include <pgm/pgm.h>

enum { READ_BATCH = 64, SOCKET_BUFFER = 4 << 20, DESCRIPTORS = 8 };
#define SETTLE_NS (NS_PER_SECOND / 50)
#define LINGER_NS (NS_PER_SECOND * 2)

struct classic_link {
    struct link link;
    pgm_sock_t *sock;
    int roles;
    bool spins;
    int serve_every;
    int unserved;
    struct pgm_msgv_t vectors[READ_BATCH];
};

static void must(bool succeeded, const char *call, pgm_error_t *const *error)
{
    if (!succeeded)
        tool_fail("%s failed: %s", call, error && *error ? (*error)->message : "no reason given");
}

/* OpenPGM has no thread: timers and repairs advance only in receive calls. */
static void serve(struct link *link)
{
    struct classic_link *self = (struct classic_link *)link;
    size_t bytes = 0;
    if (!(self->roles & LINK_RECEIVES))
        must(pgm_recvmsgv(self->sock, self->vectors, 1, MSG_DONTWAIT, &bytes, NULL) !=
                 PGM_IO_STATUS_ERROR,
             "pgm_recvmsgv", NULL);
    self->unserved = 0;
}

static void serve_for(struct link *link, uint64_t duration)
{
    (void)perf_wait(link, perf_now() + duration, 0);
}

static void finish(struct link *link)
{
    ((struct classic_link *)link)->roles = LINK_SENDS;
    serve_for(link, LINGER_NS);
}

static size_t send_messages(struct link *link, const struct iovec *messages, size_t count)
{
    struct classic_link *self = (struct classic_link *)link;
    size_t done = 0;
    while (done < count && !tool_stopping()) {
        const int status =
            pgm_send(self->sock, messages[done].iov_base, messages[done].iov_len, NULL);
        must(status != PGM_IO_STATUS_ERROR, "pgm_send", NULL);
        done += status == PGM_IO_STATUS_NORMAL;
        if (++self->unserved >= self->serve_every)
            serve(link);
    }
    return done;
}

static void await_input(const struct classic_link *self, int status)
{
    struct pollfd descriptors[DESCRIPTORS];
    int count = DESCRIPTORS;
    struct timeval remaining = { 1, 0 };
    socklen_t size = sizeof remaining;
    if (status == PGM_IO_STATUS_TIMER_PENDING)
        (void)pgm_getsockopt(self->sock, IPPROTO_PGM, PGM_TIME_REMAIN, &remaining, &size);
    const long microseconds = remaining.tv_sec > 0 ? G_MAXLONG : remaining.tv_usec;
    const struct timespec timeout = { 0, MIN(microseconds, LINK_WAIT_MS * 1000L) * 1000 };
    must(pgm_poll_info(self->sock, descriptors, &count, POLLIN) > 0, "pgm_poll_info", NULL);
    (void)ppoll(descriptors, (nfds_t)count, &timeout, NULL);
}

/* The benchmark gives this driver only messages that fit one packet. */
static size_t receive_messages(struct link *link, struct arrival *arrivals)
{
    struct classic_link *self = (struct classic_link *)link;
    const size_t capacity = self->roles & LINK_SENDS ? 1 : READ_BATCH;
    size_t bytes = 0;
    const int status =
        pgm_recvmsgv(self->sock, self->vectors, capacity, MSG_DONTWAIT, &bytes, NULL);
    must(status != PGM_IO_STATUS_ERROR, "pgm_recvmsgv", NULL);
    if (status != PGM_IO_STATUS_NORMAL) {
        if (!self->spins && status != PGM_IO_STATUS_RESET)
            await_input(self, status);
        return 0;
    }
    size_t count = 0;
    for (; bytes > 0; count++) {
        const struct pgm_sk_buff_t *packet = self->vectors[count].msgv_skb[0];
        must(self->vectors[count].msgv_len == 1, "reading a message in one piece", NULL);
        arrivals[count] = (struct arrival){ packet->data, packet->len, 0 };
        bytes -= packet->len;
    }
    return count;
}

static void set_int(pgm_sock_t *sock, int name, int value)
{
    const int level = name == SO_SNDBUF || name == SO_RCVBUF ? SOL_SOCKET : IPPROTO_PGM;
    must(pgm_setsockopt(sock, level, name, &value, sizeof value), "pgm_setsockopt", NULL);
}

static void configure(pgm_sock_t *sock, const char *endpoint, int roles, int port)
{
    const int heartbeats[] = {
        peer_option(endpoint, "heartbeat", 1000), 2000, 4000, 10000, 50000, 100000, 1000000
    };
    const int window = peer_option(endpoint, "window", 8192);
    const int repeat = peer_option(endpoint, "nak-repeat", 1000);
    const int options[][2] = {
        { PGM_UDP_ENCAP_UCAST_PORT, port },
        { PGM_UDP_ENCAP_MCAST_PORT, port },
        { SO_SNDBUF, SOCKET_BUFFER },
        { SO_RCVBUF, SOCKET_BUFFER },
        { PGM_MTU, 1500 },
        { PGM_MULTICAST_HOPS, 16 }, /* unset, OpenPGM sends data with TTL 0 after an SPMR */
        { PGM_TXW_SQNS, window },
        { PGM_RXW_SQNS, window },
        { PGM_AMBIENT_SPM, 1000000 },
        { PGM_PEER_EXPIRY, 300000000 },
        { PGM_SPMR_EXPIRY, 1000 },
        { PGM_NAK_BO_IVL, peer_option(endpoint, "nak-backoff", 200) },
        { PGM_NAK_RPT_IVL, repeat },
        { PGM_NAK_RDATA_IVL, repeat },
        { PGM_NAK_DATA_RETRIES, 255 },
        { PGM_NAK_NCF_RETRIES, 255 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        set_int(sock, options[i][0], options[i][1]);
    if (roles != (LINK_SENDS | LINK_RECEIVES))
        set_int(sock, roles == LINK_SENDS ? PGM_SEND_ONLY : PGM_RECV_ONLY, 1);
    must(pgm_setsockopt(sock, IPPROTO_PGM, PGM_HEARTBEAT_SPM, heartbeats, sizeof heartbeats),
         "pgm_setsockopt", NULL);
}

static void attach(pgm_sock_t *sock, const char *network, int port)
{
    pgm_error_t *error = NULL;
    struct pgm_addrinfo_t *found = NULL;
    must(pgm_getaddrinfo(network, NULL, &found, &error), "pgm_getaddrinfo", &error);
    const struct pgm_interface_req_t interface = { .ir_interface =
                                                       found->ai_recv_addrs[0].gsr_interface };
    struct pgm_sockaddr_t address = { .sa_port = (uint16_t)port };
    g_autofree char *identity = g_uuid_string_random();
    must(pgm_gsi_create_from_string(&address.sa_addr.gsi, identity, -1), "making a GSI", NULL);
    must(pgm_bind3(sock, &address, sizeof address, &interface, sizeof interface, &interface,
                   sizeof interface, &error),
         "pgm_bind3", &error);
    const socklen_t size = sizeof(struct group_req);
    must(pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, found->ai_recv_addrs, size) &&
             pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, found->ai_send_addrs, size),
         "joining the group", NULL);
    pgm_freeaddrinfo(found);
    set_int(sock, PGM_MULTICAST_LOOP, 0);
    must(pgm_connect(sock, &error), "pgm_connect", &error);
}

static struct link *open_link(const char *endpoint, int roles)
{
    g_autofree char *address = peer_address(endpoint);
    char *colon = strrchr(address, ':');
    if (!g_str_has_prefix(address, "epgm://") || colon == strchr(address, ':'))
        tool_usage_error("the endpoint must be epgm://NETWORK:PORT");
    *colon = '\0';
    const int port = (int)strtol(colon + 1, NULL, 10);

    pgm_error_t *error = NULL;
    struct classic_link *self = g_new0(struct classic_link, 1);
    self->link = (struct link){ send_messages, receive_messages, serve, .finish = finish };
    self->roles = roles;
    self->spins = peer_option(endpoint, "spin", 1) != 0;
    self->serve_every = peer_option(endpoint, "serve-every", 64);
    pgm_min_log_level = PGM_LOG_LEVEL_ERROR;
    must(pgm_init(&error), "pgm_init", &error);
    must(pgm_socket(&self->sock, AF_INET, SOCK_SEQPACKET, IPPROTO_UDP, &error), "pgm_socket",
         &error);
    configure(self->sock, endpoint, roles, port);
    attach(self->sock, address + strlen("epgm://"), port);
    /* An OpenPGM receiver can ask for nothing until it has heard an SPM. */
    if (roles == LINK_SENDS)
        serve_for(&self->link, SETTLE_NS);
    return &self->link;
}

int main(int argc, char **argv)
{
    return perf_main("perf_libpgm", open_link, argc, argv);
}
