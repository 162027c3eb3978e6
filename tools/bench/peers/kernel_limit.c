/* The most that the kernel's UDP path carries from one host to another, with no protocol on top:
 * the ceiling for any library that uses sockets. For the testbed only: it sends on eth0.
 *
 *   kernel_limit send sendto|sendmmsg|gso BYTES[-BYTES] SECONDS
 *   kernel_limit recv spin|sleep WARMUP_SECONDS     prints what arrived, as JSON
 *   kernel_limit ping SECONDS WARMUP | pong         prints round-trip percentiles, busy-polling
 */
#include "base/kernel_abi.h"
#include "perf.h"
#include "tool.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 64, DATAGRAM_MAX = 65000, PORT = 7400, PING_BYTES = 64, ENDS = 3 };
#define PATIENCE_NS (5 * NS_PER_SECOND)

static char buffers[BATCH][65536];
static struct mmsghdr messages[BATCH];
static struct iovec vectors[BATCH];

static void must(int result, const char *call)
{
    if (result < 0)
        tool_fail("%s: %s", call, g_strerror(errno));
}

static void set_int(int fd, int level, int name, int value)
{
    must(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

static int open_socket(uint16_t port, bool sending)
{
    const int fd = socket(AF_INET, SOCK_DGRAM, 0);
    must(fd, "socket");
    struct sockaddr_in group = { .sin_family = AF_INET, .sin_port = g_htons(port) };
    inet_pton(AF_INET, "239.192.0.1", &group.sin_addr);
    set_int(fd, SOL_SOCKET, sending ? SO_SNDBUF : SO_RCVBUF, 4 << 20);
    set_int(fd, IPPROTO_IP, IP_MULTICAST_LOOP, 0);
    if (sending) {
        must(connect(fd, (void *)&group, sizeof group), "connect");
        return fd;
    }
    const struct ip_mreqn membership = { group.sin_addr, { 0 }, (int)if_nametoindex("eth0") };
    const struct timeval patience = { PATIENCE_NS / NS_PER_SECOND, 0 };
    must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt");
    must(bind(fd, (void *)&group, sizeof group), "bind");
    must(setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &membership, sizeof membership), "join");
    tool_error("listening");
    return fd;
}

static void point_at_buffers(size_t smallest, size_t largest)
{
    for (uint32_t i = 0; i < BATCH; i++) {
        vectors[i] = (struct iovec){ buffers[i], message_length(i, smallest, largest) };
        messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &vectors[i], .msg_iovlen = 1 } };
    }
}

/* An empty datagram ends a run. */
static void send_end(int fd)
{
    for (int i = 0; i < ENDS; i++) {
        (void)send(fd, "", 0, 0);
        g_usleep(10000);
    }
}

static void run_sender(const char *how, const char *sizes, uint64_t duration)
{
    char *rest = NULL;
    const size_t bytes = strtoul(sizes, &rest, 10);
    const size_t largest = *rest == '-' ? strtoul(rest + 1, NULL, 10) : bytes;
    const bool gso = strcmp(how, "gso") == 0;
    const bool many = strcmp(how, "sendmmsg") == 0;
    if (bytes == 0 || largest < bytes || largest > DATAGRAM_MAX || (largest != bytes && !many))
        tool_usage_error("sizes are from 1 to %d, and only sendmmsg takes a range", DATAGRAM_MAX);
    const int fd = open_socket(PORT, true);
    const size_t run = gso ? bytes * MIN(DATAGRAM_MAX / bytes, BATCH) : bytes;
    point_at_buffers(bytes, largest);
    memset(buffers[0], 1, run);
    if (gso)
        set_int(fd, SOL_UDP, UDP_SEGMENT, (int)bytes);
    for (const uint64_t end = perf_now() + duration; perf_now() < end;)
        must(many ? sendmmsg(fd, messages, BATCH, 0) : (int)send(fd, buffers[0], run, 0), how);
    send_end(fd);
}

static unsigned packets_in(struct mmsghdr *message)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr);
    unsigned segment = 0;
    if (control == NULL)
        return 1;
    memcpy(&segment, CMSG_DATA(control), sizeof segment);
    return (message->msg_len + segment - 1) / segment;
}

static void run_receiver(bool spins, uint64_t warmup, struct report *report)
{
    static _Alignas(struct cmsghdr) char controls[BATCH][CMSG_SPACE(sizeof(int))];
    const int fd = open_socket(PORT, false);
    struct meter meter = { .last_ns = perf_now() };
    point_at_buffers(sizeof buffers[0], sizeof buffers[0]);
    set_int(fd, SOL_UDP, UDP_GRO, 1);
    for (int count = BATCH; perf_now() - meter.last_ns < PATIENCE_NS;) {
        for (int i = 0; i < count; i++) {
            messages[i].msg_hdr.msg_control = controls[i];
            messages[i].msg_hdr.msg_controllen = sizeof controls[i];
        }
        count = recvmmsg(fd, messages, BATCH, spins ? MSG_DONTWAIT : MSG_WAITFORONE, NULL);
        if (count <= 0)
            continue;
        if (messages[count - 1].msg_len == 0)
            break;
        uint64_t packets = 0;
        uint64_t bytes = 0;
        for (int i = 0; i < count; i++) {
            packets += packets_in(&messages[i]);
            bytes += messages[i].msg_len;
        }
        meter_add(&meter, warmup, perf_now(), packets, bytes);
    }
    meter_report(&meter, report);
}

static bool spin_for_packet(int fd)
{
    for (const uint64_t end = perf_now() + PATIENCE_NS; perf_now() < end;) {
        const ssize_t length = recv(fd, buffers[0], PING_BYTES, MSG_DONTWAIT);
        if (length >= 0)
            return length > 0;
    }
    return false;
}

static void run_ping(uint64_t duration, uint64_t warmup, struct report *report)
{
    static struct histogram trips;
    const int out = open_socket(PORT, true);
    const int in = open_socket(PORT + 1, false);
    const uint64_t began = perf_now();
    for (uint64_t start = began; start < began + duration; start = perf_now()) {
        must((int)send(out, buffers[0], PING_BYTES, 0), "send");
        if (!spin_for_packet(in))
            tool_fail("no answer");
        if (start >= began + warmup)
            histogram_add(&trips, perf_now() - start, 1);
    }
    send_end(out);
    report_times(report, "round_trip_ns", NULL, &trips);
}

static void run_pong(void)
{
    const int out = open_socket(PORT + 1, true);
    const int in = open_socket(PORT, false);
    while (spin_for_packet(in))
        must((int)send(out, buffers[0], PING_BYTES, 0), "send");
}

static uint64_t nanoseconds(const char *seconds)
{
    return (uint64_t)(CLAMP(g_ascii_strtod(seconds, NULL), 0, 3600) * 1e9);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    struct report report;
    g_set_prgname("kernel_limit");
    report_begin(&report, mode, true, false);
    if (argc == 5 && strcmp(mode, "send") == 0)
        run_sender(argv[2], argv[3], nanoseconds(argv[4]));
    else if (argc == 4 && strcmp(mode, "recv") == 0)
        run_receiver(strcmp(argv[2], "spin") == 0, nanoseconds(argv[3]), &report);
    else if (argc == 4 && strcmp(mode, "ping") == 0)
        run_ping(nanoseconds(argv[2]), nanoseconds(argv[3]), &report);
    else if (argc == 2 && strcmp(mode, "pong") == 0)
        run_pong();
    else
        tool_fail("usage: see the top of kernel_limit.c");
    report_end(&report);
    return tool_finish(TOOL_OK);
}
