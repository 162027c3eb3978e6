/* A program written for OpenPGM 5.3. Sends COUNT patterned messages and then serves repairs until
 * SIGTERM; or receives and checks them; or says of each message whether it is one of the pattern.
 *
 *   interop_classic send|recv|list epgm|pgm NETWORK PORT COUNT
 */
#include "pattern.h"

#include <netinet/in.h>
#include <poll.h>
#include <string.h>

#include <pgm/pgm.h>

enum { MS = 1000, LONGEST_WAIT_MS = 20, ANNOUNCE_US = 200 * MS };

static void set_int(pgm_sock_t *sock, int option, int value)
{
    require(pgm_setsockopt(sock, IPPROTO_PGM, option, &value, sizeof value), "option %#x", option);
}

static void check(bool succeeded, pgm_error_t *const *error)
{
    require(succeeded, "%s", *error != NULL ? (*error)->message : "no error object");
}

/* OpenPGM's checksum-and-copy crashes unless both of its buffers are aligned alike. So fragments
 * are a multiple of 16 bytes here, and send_one() places each message to match. */
static int sending_mtu(sa_family_t family, bool is_udp)
{
    const int headers = (family == AF_INET ? 20 : 40) + (is_udp ? 8 : 0) + 44;
    return headers + (1500 - headers) / 16 * 16;
}

static void configure_sender(pgm_sock_t *sock, int mtu)
{
    static const int heartbeats[] = { 10 * MS, 10 * MS, 10 * MS, 20 * MS };
    set_int(sock, PGM_SEND_ONLY, 1);
    set_int(sock, PGM_MTU, mtu);
    set_int(sock, PGM_TXW_SQNS, 20000);
    /* OpenPGM never lets through a message that is over a millisecond of its rate. */
    set_int(sock, PGM_ODATA_MAX_RTE, 30000000);
    set_int(sock, PGM_AMBIENT_SPM, 30 * MS);
    require(pgm_setsockopt(sock, IPPROTO_PGM, PGM_HEARTBEAT_SPM, heartbeats, sizeof heartbeats),
            "heartbeats");
}

static void configure_receiver(pgm_sock_t *sock)
{
    set_int(sock, PGM_RECV_ONLY, 1);
    set_int(sock, PGM_MTU, 1500);
    set_int(sock, PGM_RXW_SQNS, 20000);
    set_int(sock, PGM_PEER_EXPIRY, 300000 * MS);
    set_int(sock, PGM_SPMR_EXPIRY, 10 * MS);
    set_int(sock, PGM_NAK_BO_IVL, 10 * MS);
    set_int(sock, PGM_NAK_RPT_IVL, 50 * MS);
    set_int(sock, PGM_NAK_RDATA_IVL, 50 * MS);
    set_int(sock, PGM_NAK_DATA_RETRIES, 200);
    set_int(sock, PGM_NAK_NCF_RETRIES, 200);
}

static void attach(pgm_sock_t *sock, const struct pgm_addrinfo_t *network, uint16_t port)
{
    pgm_error_t *error = NULL;
    struct pgm_sockaddr_t address = { .sa_port = port };
    const struct pgm_interface_req_t interface = { .ir_interface =
                                                       network->ai_recv_addrs->gsr_interface };
    check(pgm_gsi_create_from_string(&address.sa_addr.gsi, "interop", -1), &error);
    check(pgm_bind3(sock, &address, sizeof address, &interface, sizeof interface, &interface,
                    sizeof interface, &error),
          &error);
    require(pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, network->ai_recv_addrs,
                           sizeof(struct group_req)) &&
                pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, network->ai_send_addrs,
                               sizeof(struct group_req)),
            "groups");
    set_int(sock, PGM_MULTICAST_LOOP, 0);
    set_int(sock, PGM_NOBLOCK, 1);
    check(pgm_connect(sock, &error), &error);
}

static pgm_sock_t *open_socket(bool sends, bool is_udp, const char *text, uint16_t port)
{
    pgm_error_t *error = NULL;
    pgm_sock_t *sock = NULL;
    struct pgm_addrinfo_t *network = NULL;
    check(pgm_init(&error), &error);
    check(pgm_getaddrinfo(text, NULL, &network, &error), &error);
    const sa_family_t family = network->ai_send_addrs->gsr_group.ss_family;
    check(pgm_socket(&sock, family, SOCK_SEQPACKET, is_udp ? IPPROTO_UDP : IPPROTO_PGM, &error),
          &error);
    if (is_udp) {
        set_int(sock, PGM_UDP_ENCAP_UCAST_PORT, port);
        set_int(sock, PGM_UDP_ENCAP_MCAST_PORT, port);
    }
    if (sends)
        configure_sender(sock, sending_mtu(family, is_udp));
    else
        configure_receiver(sock);
    attach(sock, network, port);
    pgm_freeaddrinfo(network);
    return sock;
}

static void wait_after(pgm_sock_t *sock, int status)
{
    struct pollfd descriptors[8];
    int count = G_N_ELEMENTS(descriptors);
    struct timeval remain = { 0, (long)LONGEST_WAIT_MS * MS };
    socklen_t length = sizeof remain;
    if (status == PGM_IO_STATUS_TIMER_PENDING)
        pgm_getsockopt(sock, IPPROTO_PGM, PGM_TIME_REMAIN, &remain, &length);
    else if (status == PGM_IO_STATUS_RATE_LIMITED)
        pgm_getsockopt(sock, IPPROTO_PGM, PGM_RATE_REMAIN, &remain, &length);
    const long milliseconds = remain.tv_sec * 1000 + remain.tv_usec / MS;
    require(pgm_poll_info(sock, descriptors, &count, POLLIN) > 0, "poll_info");
    (void)poll(descriptors, (nfds_t)count, (int)CLAMP(milliseconds, 1, LONGEST_WAIT_MS));
}

static int serve(pgm_sock_t *sock)
{
    char unused[16];
    size_t length = 0;
    return pgm_recv(sock, unused, sizeof unused, 0, &length, NULL);
}

static void send_one(pgm_sock_t *sock, uint32_t number)
{
    static _Alignas(16) uint8_t buffer[PATTERN_LARGEST + 16];
    int whole = 0;
    socklen_t length = sizeof whole;
    require(pgm_getsockopt(sock, IPPROTO_PGM, PGM_MSSS, &whole, &length), "MSSS");
    const size_t size = pattern_size(number);
    uint8_t *message = buffer + (size > (size_t)whole ? 4 : 0);
    pattern_fill(message, size, number);
    for (;;) {
        const int status = pgm_send(sock, message, size, NULL);
        require(status != PGM_IO_STATUS_ERROR, "cannot send message %u", number);
        serve(sock);
        if (status == PGM_IO_STATUS_NORMAL)
            return;
        wait_after(sock, status);
    }
}

static void send_all(pgm_sock_t *sock, uint32_t count)
{
    /* A receiver of OpenPGM's asks for nothing that came before the first SPM that it heard. */
    for (gint64 end = g_get_monotonic_time() + ANNOUNCE_US; g_get_monotonic_time() < end;)
        wait_after(sock, serve(sock));
    for (uint32_t number = 0; number < count; number++)
        send_one(sock, number);
    printf("sent %u\n", count);
    while (!stopping)
        wait_after(sock, serve(sock));
}

static bool is_in_pattern(const uint8_t *bytes, size_t size, uint32_t count)
{
    for (uint32_t number = 0; number < count; number++)
        if (size == pattern_size(number) && pattern_matches(bytes, size, number))
            return true;
    return false;
}

static void receive_all(pgm_sock_t *sock, uint32_t count, bool only_list)
{
    static uint8_t buffer[65536];
    uint32_t number = 0;
    while (!stopping && (only_list || number < count)) {
        size_t size = 0;
        const int status = pgm_recv(sock, buffer, sizeof buffer, 0, &size, NULL);
        require(status != PGM_IO_STATUS_ERROR, "cannot receive message %u", number);
        require(status != PGM_IO_STATUS_RESET || only_list, "loss before message %u", number);
        if (status == PGM_IO_STATUS_RESET)
            puts("loss");
        else if (status != PGM_IO_STATUS_NORMAL)
            wait_after(sock, status);
        else if (only_list)
            puts(is_in_pattern(buffer, size, count) ? "known" : "not a message");
        else
            require_message(buffer, size, number++);
    }
    printf("received %u\n", number);
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage: send|recv|list epgm|pgm NETWORK PORT COUNT");
    start_peer();
    const bool sends = strcmp(argv[1], "send") == 0;
    const uint32_t count = (uint32_t)strtoul(argv[5], NULL, 10);
    pgm_sock_t *sock = open_socket(sends, strcmp(argv[2], "epgm") == 0, argv[3],
                                   (uint16_t)strtoul(argv[4], NULL, 10));
    puts("ready");
    if (sends)
        send_all(sock, count);
    else
        receive_all(sock, count, strcmp(argv[1], "list") == 0);
    pgm_close(sock, true);
    pgm_shutdown();
    return 0;
}
