/* Prints "what => result" for the calls that set up, send, receive and wait. A source and a
 * receiver share this process, and hear each other through multicast loopback. */
#include "classic.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#ifndef PGM_SOCKET_H
size_t pgm_pkt_offset(bool is_fragment, sa_family_t pgmcc_family);
#endif

/* OpenPGM's checksum crashes unless data lies as this MTU and these offsets make it lie. */
enum { MTU = 1496, WHOLE_OFFSET = 0, FRAGMENTED_OFFSET = 4, UNTOUCHED = 424242 };

static const char NETWORK[] = "10.77.0.1;239.192.0.1";
static classic source = { NETWORK, SENDS, .mtu = MTU, .source_port = CLASSIC_SOURCE_PORT };
static classic receiver = { NETWORK, RECEIVES, .mtu = MTU };
static _Alignas(16) uint8_t pattern[70000];

static void print_outcome(const char *what, bool is_done, pgm_error_t **error)
{
    printf("%s => %s", what, is_done ? "done" : "failed");
    if (*error)
        printf(", error %d/%d", (*error)->domain, (*error)->code);
    printf("\n");
    pgm_clear_error(error);
}

static void out_of_order(void)
{
    struct pgm_sockaddr_t address = { CLASSIC_PORT, { PGM_GSI_INIT, CLASSIC_PORT } };
    socklen_t length = sizeof address;
    classic self = { NETWORK, SENDS | RECEIVES, .source_port = CLASSIC_SOURCE_PORT };
    pgm_error_t **error = &self.error;
    struct pollfd fds[4];
    int count = 4;
    char byte = 0;

    print_outcome("socket of AF_UNIX",
                  pgm_socket(&self.sock, AF_UNIX, SOCK_SEQPACKET, IPPROTO_UDP, error), error);
    print_outcome("stream socket", pgm_socket(&self.sock, AF_INET, SOCK_STREAM, IPPROTO_UDP, error),
                  error);
    print_outcome("TCP socket", pgm_socket(&self.sock, AF_INET, SOCK_SEQPACKET, IPPROTO_TCP, error),
                  error);
    REQUIRE(classic_create(&self));
    classic_configure(&self, 0);
    printf("send unbound => %s\n", classic_status(pgm_send(self.sock, &byte, 1, NULL)));
    printf("recv unbound => %s\n", classic_status(pgm_recv(self.sock, &byte, 1, 0, NULL, NULL)));
    printf("poll unbound => %d\n", pgm_poll_info(self.sock, fds, &count, POLLIN));
    print_outcome("connect unbound", pgm_connect(self.sock, error), error);
    print_outcome("bind with equal ports", pgm_bind(self.sock, &address, length, error), error);
    print_outcome("bind with a short address", pgm_bind(self.sock, &address, 4, error), error);
    print_outcome("bind", classic_bind(&self), error);
    print_outcome("bind twice", classic_bind(&self), error);
    print_outcome("getsockname", pgm_getsockname(self.sock, &address, &length), error);
    printf("name => %s port %u\n", pgm_tsi_print(&address.sa_addr), ntohs(address.sa_port));
    print_outcome("connect with no group", pgm_connect(self.sock, error), error);
    REQUIRE(classic_join(&self));
    print_outcome("connect", pgm_connect(self.sock, error), error);
    print_outcome("connect twice", pgm_connect(self.sock, error), error);
    printf("close of NULL => %d\n", pgm_close(NULL, false));
    printf("send to NULL => %s\n", classic_status(pgm_send(NULL, &byte, 1, NULL)));
    printf("send of NULL => %s\n", classic_status(pgm_send(self.sock, NULL, 1, NULL)));
    classic_close(&self, false);

    /* As OpenPGM's C++ classes do. */
    REQUIRE(classic_create(&self));
    classic_configure(&self, 0);
    address = (struct pgm_sockaddr_t){ CLASSIC_PORT, { { { 1, 2, 3, 4, 5, 6 } }, 0 } };
    print_outcome("pointer's size as the length",
                  pgm_bind(self.sock, &address, sizeof(void *), error), error);
    classic_close(&self, false);
}

static void open_pair(void)
{
    REQUIRE(classic_open(&receiver) && classic_open(&source));
}

static void print_sent(const char *what, int status, const size_t *sent)
{
    printf("%s => %s %zu\n", what, classic_status(status), *sent);
}

static int await(struct pgm_msgv_t *messages, size_t count, int flags, size_t *bytes,
                 pgm_error_t **error)
{
    for (;;) {
        const int status = pgm_recvmsgv(receiver.sock, messages, count, flags, bytes, error);
        if (!classic_is_idle(status))
            return status;
        classic_wait(receiver.sock, status);
    }
}

static void print_next(const char *what, const uint8_t *expected)
{
    struct pgm_msgv_t message = { 0 };
    size_t bytes = UNTOUCHED;
    const int status = await(&message, 1, 0, &bytes, NULL);
    bool is_intact = true;

    printf("%s arrives => %s %zu:", what, classic_status(status), bytes);
    for (uint32_t i = 0; i < message.msgv_len; i++) {
        const struct pgm_sk_buff_t *skb = message.msgv_skb[i];
        printf(" #%u %u", skb->sequence, skb->len);
        is_intact = is_intact && pgm_skb_is_valid(skb) && !memcmp(skb->data, expected, skb->len);
        expected += skb->len;
    }
    printf(", %s\n", is_intact ? "intact" : "DAMAGED");
}

static void send_and_print(const char *what, size_t offset, size_t length)
{
    size_t sent = UNTOUCHED;
    const int status = pgm_send(source.sock, pattern + offset, length, &sent);

    print_sent(what, status, &sent);
    if (status == PGM_IO_STATUS_NORMAL)
        print_next(what, pattern + offset);
}

static void sizes(void)
{
    open_pair();
    const size_t longest = (size_t)classic_get(source.sock, PGM_PDU);
    send_and_print("one byte", WHOLE_OFFSET, 1);
    send_and_print("a full packet", WHOLE_OFFSET, (size_t)classic_get(source.sock, PGM_MSSS));
    send_and_print("5000 bytes", FRAGMENTED_OFFSET, 5000);
    send_and_print("the longest message", FRAGMENTED_OFFSET, longest);
    send_and_print("a byte too many", FRAGMENTED_OFFSET, longest + 1);
    send_and_print("no bytes", WHOLE_OFFSET, 0);
}

static void vectors(void)
{
    uint8_t *start = pattern + FRAGMENTED_OFFSET;
    struct pgm_iovec pieces[PGM_MAX_FRAGMENTS + 1] = { { start, 1600 }, { start + 1600, 3200 } };
    size_t sent = UNTOUCHED;

    open_pair();
    print_sent("17 pieces", pgm_sendv(source.sock, pieces, 17, true, &sent), &sent);
    print_sent("pieces as one", pgm_sendv(source.sock, pieces, 2, true, &sent), &sent);
    print_next("pieces as one", start);
    print_sent("pieces apart", pgm_sendv(source.sock, pieces, 2, false, &sent), &sent);
    print_next("first piece", start);
    print_next("second piece", start + 1600);
}

static void fill_buffers(struct pgm_sk_buff_t **buffers, size_t count, bool is_fragment)
{
    for (size_t i = 0; i < count; i++) {
        buffers[i] = pgm_alloc_skb(MTU);
        pgm_skb_reserve(buffers[i], (uint16_t)pgm_pkt_offset(is_fragment, 0));
        memcpy(pgm_skb_put(buffers[i], 1000), pattern + i * 1000, 1000);
    }
}

static void zero_copy(void)
{
    struct pgm_sk_buff_t *buffers[3];
    size_t sent = UNTOUCHED;

    open_pair();
    fill_buffers(buffers, 1, false);
    struct pgm_sk_buff_t *held = pgm_skb_get(buffers[0]);
    print_sent("one buffer", pgm_send_skbv(source.sock, buffers, 1, true, &sent), &sent);
    print_next("one buffer", pattern);
    fill_buffers(buffers, 2, false);
    print_sent("buffers apart", pgm_send_skbv(source.sock, buffers, 2, false, &sent), &sent);
    print_next("first buffer", pattern);
    print_next("second buffer", pattern + 1000);
    fill_buffers(buffers, 3, true);
    print_sent("buffers as one", pgm_send_skbv(source.sock, buffers, 3, true, &sent), &sent);
    print_next("buffers as one", pattern);
    classic_close(&source, false);
    printf("references after close => %u\n", held->users);
    pgm_free_skb(held);
}

static void send_small(size_t length)
{
    REQUIRE(pgm_send(source.sock, pattern, length, NULL) == PGM_IO_STATUS_NORMAL);
}

static void print_buffer(const char *what, const struct pgm_sk_buff_t *skb)
{
    time_t seconds = 0;

    pgm_time_since_epoch(&skb->tstamp, &seconds);
    printf("%s => from %s, own socket %d, recent %d, type %d, sqn %u, length %u, of %u\n", what,
           pgm_tsi_print(&skb->tsi), skb->sock == receiver.sock, llabs(time(NULL) - seconds) < 30,
           skb->pgm_header ? skb->pgm_header->pgm_type : -1,
           skb->pgm_data ? ntohl(skb->pgm_data->data_sqn) : UNTOUCHED,
           skb->pgm_header ? ntohs(skb->pgm_header->pgm_tsdu_length) : 0U,
           skb->pgm_opt_fragment ? ntohl(skb->of_apdu_len) : 0U);
}

static void kept_buffers(void)
{
    struct pgm_msgv_t message;

    open_pair();
    send_small(100);
    REQUIRE(await(&message, 1, 0, NULL, NULL) == PGM_IO_STATUS_NORMAL);
    struct pgm_sk_buff_t *held = pgm_skb_get(message.msgv_skb[0]);
    struct pgm_sk_buff_t *copy = pgm_skb_copy(held);
    REQUIRE(pgm_send(source.sock, pattern + FRAGMENTED_OFFSET, 3000, NULL) == PGM_IO_STATUS_NORMAL);
    REQUIRE(await(&message, 1, 0, NULL, NULL) == PGM_IO_STATUS_NORMAL);
    print_buffer("a fragment", message.msgv_skb[1]);
    print_buffer("a held buffer", held);
    print_buffer("a copied buffer", copy);
    classic_close(&receiver, false);
    printf("both outlive the socket => %d\n",
           !memcmp(held->data, pattern, 100) && !memcmp(copy->data, pattern, 100));
    pgm_free_skb(held);
    pgm_free_skb(copy);
}

static void receiving(void)
{
    struct pgm_sockaddr_t from = { 0 };
    socklen_t length = sizeof from;
    struct pgm_msgv_t messages[4];
    size_t bytes = UNTOUCHED;
    uint8_t buffer[100];

    receiver.is_blocking = true;
    REQUIRE(classic_open(&receiver));
    print_sent("no source yet", pgm_recvmsg(receiver.sock, messages, MSG_DONTWAIT, &bytes, NULL),
               &bytes);
    REQUIRE(classic_open(&source));
    for (size_t size = 10; size <= 60; size += 10)
        send_small(size);
    print_sent("recv", pgm_recv(receiver.sock, buffer, sizeof buffer, 0, &bytes, NULL), &bytes);
    print_sent("recv into 5 bytes", pgm_recv(receiver.sock, buffer, 5, 0, &bytes, NULL), &bytes);
    print_sent("recvfrom",
               pgm_recvfrom(receiver.sock, buffer, sizeof buffer, 0, &bytes, &from, &length, NULL),
               &bytes);
    printf("from => %s, ports %u and %u\n", pgm_gsi_print(&from.sa_addr.gsi), from.sa_addr.sport,
           from.sa_port);
    for (size_t left = 40 + 50 + 60; left; left -= bytes) {
        REQUIRE(pgm_recvmsgv(receiver.sock, messages, 2, 0, &bytes, NULL) == PGM_IO_STATUS_NORMAL);
        for (size_t i = 0, seen = 0; seen < bytes; seen += messages[i++].msgv_skb[0]->len)
            printf("recvmsgv of %u bytes => fits %d\n", messages[i].msgv_skb[0]->len, i < 2);
    }
    bytes = UNTOUCHED;
    print_sent("nothing left", pgm_recvmsg(receiver.sock, messages, MSG_DONTWAIT, &bytes, NULL),
               &bytes);
    print_sent("recv on a source", pgm_recvmsg(source.sock, messages, 0, &bytes, NULL), &bytes);
}

static void rate_limit(void)
{
    struct timeval remain = { 0 };
    socklen_t length = sizeof remain;
    size_t sent;
    int status;

    source.rate = 2000;
    open_pair();
    do {
        sent = UNTOUCHED;
        status = pgm_send(source.sock, pattern, 1400, &sent);
    } while (status == PGM_IO_STATUS_NORMAL);
    print_sent("over the rate", status, &sent);
    REQUIRE(pgm_getsockopt(source.sock, IPPROTO_PGM, PGM_RATE_REMAIN, &remain, &length));
    printf("wait is under 2 s => %d\n", remain.tv_sec < 2);
    while ((status = pgm_send(source.sock, pattern, 1400, &sent)) == PGM_IO_STATUS_RATE_LIMITED)
        usleep(10000);
    print_sent("after waiting", status, &sent);
}

static const char *descriptor_name(pgm_sock_t *sock, int fd)
{
    static const char *const names[] = { "send", "recv", "repair", "pending" };

    for (int i = 0; i < 4; i++) {
        if (classic_get(sock, PGM_SEND_SOCK + i) == fd)
            return names[i];
    }
    return "other";
}

static void print_descriptors(const char *role, pgm_sock_t *sock)
{
    static const short wanted[] = { POLLIN, POLLOUT, POLLIN | POLLOUT };
    fd_set sets[2];
    int nfds = 0;

    for (size_t i = 0; i < PGM_N_ELEMENTS(wanted); i++) {
        struct pollfd fds[4];
        int count = 4;
        printf("poll %d on a %s => %d:", wanted[i], role,
               pgm_poll_info(sock, fds, &count, wanted[i]));
        for (int k = 0; k < count; k++)
            printf(" %s %d", descriptor_name(sock, fds[k].fd), fds[k].events);
        printf("\n");
    }
    memset(sets, 0, sizeof sets);
    const int result = pgm_select_info(sock, &sets[0], &sets[1], &nfds);
    printf("select on a %s => returns nfds %d:", role, result == nfds);
    for (int i = 0; i < 4; i++) {
        const int fd = classic_get(sock, PGM_SEND_SOCK + i);
        for (int set = 0; set < 2; set++) {
            if (fd >= 0 && fd < nfds && FD_ISSET(fd, &sets[set]))
                printf(" %s %s", descriptor_name(sock, fd), set ? "out" : "in");
        }
    }
    printf("\n");
}

static void waiting(void)
{
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct pgm_msgv_t message;
    struct epoll_event event;

    open_pair();
    print_descriptors("source", source.sock);
    print_descriptors("receiver", receiver.sock);
    printf("epoll add => %d\n", pgm_epoll_ctl(receiver.sock, epoll, EPOLL_CTL_ADD, EPOLLIN));
    printf("epoll add twice => %d\n", pgm_epoll_ctl(receiver.sock, epoll, EPOLL_CTL_ADD, EPOLLIN));
    printf("epoll modify => %d\n", pgm_epoll_ctl(receiver.sock, epoll, EPOLL_CTL_MOD, EPOLLIN));
    send_small(10);
    send_small(20);
    for (int i = 1; i <= 2; i++) {
        const bool is_woken = epoll_wait(epoll, &event, 1, 10000) == 1;
        printf("epoll wakes for message %d => %d\n", i,
               is_woken && event.data.ptr == receiver.sock);
        REQUIRE(await(&message, 1, 0, NULL, NULL) == PGM_IO_STATUS_NORMAL);
    }
    close(epoll);

    const int output = epoll_create1(EPOLL_CLOEXEC);
    REQUIRE(pgm_epoll_ctl(source.sock, output, EPOLL_CTL_ADD, EPOLLOUT | EPOLLONESHOT) == 0);
    printf("epoll for output => %d\n", epoll_wait(output, &event, 1, 10000));
    printf("epoll after one shot => %d\n", epoll_wait(output, &event, 1, 0));
    close(output);
}

/* Plays a source whose window holds only the packet at hand, so that each gap is beyond repair. */
static void send_lone_packet(uint32_t sqn)
{
    struct {
        struct pgm_header header;
        struct pgm_data data;
        uint8_t payload[8];
    } packet = { { htons(CLASSIC_SOURCE_PORT),
                   htons(CLASSIC_PORT),
                   PGM_ODATA,
                   0,
                   0,
                   { 9, 9, 9, 9, 9, 9 },
                   htons(8) },
                 { htonl(sqn), htonl(sqn) },
                 { 0 } };
    const struct sockaddr_in group = {
        AF_INET, htons(CLASSIC_PORT), { inet_addr("239.192.0.1") }, { 0 }
    };
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    uint16_t words[sizeof packet / 2];
    uint32_t sum = 0;

    memcpy(packet.payload, pattern, sizeof packet.payload);
    memcpy(words, &packet, sizeof words);
    for (size_t i = 0; i < PGM_N_ELEMENTS(words); i++)
        sum += words[i];
    packet.header.pgm_checksum = (uint16_t)(0xffff - sum % 0xffff);
    REQUIRE(sendto(fd, &packet, sizeof packet, 0, (const struct sockaddr *)&group, sizeof group) >
            0);
    close(fd);
}

/* Returns whether the packet after the gap has been received. */
static bool lose_three(const char *what, int flags)
{
    struct pgm_msgv_t message = { 0 };
    pgm_error_t *error = NULL;

    send_lone_packet(0);
    REQUIRE(await(&message, 1, flags, NULL, NULL) == PGM_IO_STATUS_NORMAL);
    send_lone_packet(4);
    int status = await(&message, 1, flags, NULL, &error);
    printf("%s comes => %s the next data\n", what,
           status == PGM_IO_STATUS_NORMAL ? "after" : "before");
    const bool is_next_taken = status == PGM_IO_STATUS_NORMAL;
    if (is_next_taken)
        status = await(&message, 1, flags, NULL, &error);
    printf("%s => %s, error %d/%d\n", what, classic_status(status), error ? error->domain : -1,
           error ? error->code : -1);
    pgm_clear_error(&error);
    if (flags && status == PGM_IO_STATUS_RESET) {
        struct pgm_sk_buff_t *report = message.msgv_skb[0];
        printf("loss report => %u buffer of %u bytes from %s\n", message.msgv_len, report->len,
               pgm_tsi_print(&report->tsi));
        printf("packets lost => %u\n", report->sequence);
        pgm_free_skb(report);
    }
    return is_next_taken;
}

static void loss_as_error(void)
{
    struct pgm_msgv_t message;

    REQUIRE(classic_open(&receiver));
    if (!lose_three("a loss", 0))
        REQUIRE(await(&message, 1, 0, NULL, NULL) == PGM_IO_STATUS_NORMAL);
    send_lone_packet(5);
    print_next("after a loss, data", pattern);
}

static void loss_as_buffer(void)
{
    REQUIRE(classic_open(&receiver));
    lose_three("a loss with MSG_ERRQUEUE", MSG_ERRQUEUE);
}

static void loss_as_end(void)
{
    struct pgm_msgv_t message;

    REQUIRE(classic_create(&receiver));
    classic_configure(&receiver, 0);
    REQUIRE(classic_set(receiver.sock, PGM_ABORT_ON_RESET, 1) && classic_bind(&receiver));
    REQUIRE(classic_join(&receiver) && pgm_connect(receiver.sock, NULL));
    lose_three("a loss with ABORT_ON_RESET", 0);
    send_lone_packet(5);
    printf("and after it => %s\n", classic_status(await(&message, 1, 0, NULL, NULL)));
}

static void on_alarm(int number)
{
    static volatile sig_atomic_t alarms;

    if (++alarms == 200)
        _exit(number);
}

/* A program that sets a flag on SIGINT counts on getting back to look at it. */
static void signal_while_blocked(void)
{
    const struct itimerval often = { { 0, 10000 }, { 0, 10000 } };
    const struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };
    char byte = 0;

    receiver.is_blocking = true;
    REQUIRE(classic_open(&receiver) && sigaction(SIGALRM, &action, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &often, NULL) == 0);
    const int status = pgm_recv(receiver.sock, &byte, 1, 0, NULL, &receiver.error);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL) == 0);
    printf("a signal during a blocking receive => %s\n", classic_status(status));
    print_outcome("that receive", false, &receiver.error);
}

static void close_pair(void)
{
    classic_close(&source, false);
    classic_close(&receiver, false);
}

int main(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(i % 251);
    classic_start();
    REQUIRE(atexit(close_pair) == 0);
    classic_isolate("out of order", out_of_order);
    classic_isolate("sizes", sizes);
    classic_isolate("vectors", vectors);
    classic_isolate("zero copy", zero_copy);
    classic_isolate("kept buffers", kept_buffers);
    classic_isolate("receiving", receiving);
    classic_isolate("rate limit", rate_limit);
    classic_isolate("waiting", waiting);
    classic_isolate("loss as an error", loss_as_error);
    classic_isolate("loss as a buffer", loss_as_buffer);
    classic_isolate("loss as the end", loss_as_end);
    classic_isolate("a signal", signal_while_blocked);
    return !pgm_shutdown();
}
