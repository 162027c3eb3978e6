#include "link/udp/reader.h"

#include "base/kernel_abi.h"
#include "os/system.h"

#include <linux/sock_diag.h>
#include <poll.h>
#include <stdalign.h>
#include <stdlib.h>
#include <time.h>

enum {
    SLOTS = 32,
    SLOTS_A_SIDE_INPUT = 8,
    /* Coalesced datagrams are read a few at a time, to be still in the cache when they are used. */
    BYTES_A_BATCH = 192 << 10,
    /* Past the largest datagram, so that the slots fall on different cache sets. */
    SLOT_SIZE = 65536 + 1600,
    CONTROL_SIZE = CMSG_SPACE(sizeof(struct in6_pktinfo)) + CMSG_SPACE(sizeof(struct timespec)) +
                   2 * CMSG_SPACE(sizeof(int)),
    CALLS_BETWEEN_SIDE_CHECKS = 32
};

typedef struct pgm_slots {
    unsigned batch_slots;
    unsigned calls_since_side_check;
    unsigned filled; /* slots */
    unsigned count;  /* datagrams kept */
    pgm_incoming datagrams[SLOTS];
    struct mmsghdr messages[SLOTS];
    struct iovec vectors[SLOTS];
    struct sockaddr_in6 names[SLOTS];
    alignas(struct cmsghdr) uint8_t controls[SLOTS][CONTROL_SIZE];
    uint8_t bytes[]; /* mostly never touched, and so never resident */
} pgm_slots;

static void reset_slot(pgm_slots *slots, unsigned slot)
{
    slots->messages[slot].msg_hdr.msg_namelen = sizeof slots->names[slot];
    slots->messages[slot].msg_hdr.msg_controllen = sizeof slots->controls[slot];
}

bool pgm_reader_init(pgm_reader *reader)
{
    pgm_slots *slots = malloc(sizeof *slots + (size_t)SLOTS * SLOT_SIZE);
    *reader = (pgm_reader){ .data.fd = -1, .slots = slots };
    if (!slots)
        return false;
    memset(slots, 0, sizeof *slots);
    slots->batch_slots = SLOTS;
    for (unsigned i = 0; i < SLOTS; i++) {
        slots->vectors[i] = (struct iovec){ &slots->bytes[(size_t)i * SLOT_SIZE], SLOT_SIZE };
        slots->messages[i].msg_hdr = (struct msghdr){ .msg_name = &slots->names[i],
                                                      .msg_iov = &slots->vectors[i],
                                                      .msg_iovlen = 1,
                                                      .msg_control = slots->controls[i] };
        reset_slot(slots, i);
    }
    return true;
}

void pgm_reader_close_inputs(pgm_reader *reader)
{
    pgm_close_descriptor(&reader->data.fd);
    while (reader->side_count > 0)
        pgm_close_descriptor(&reader->sides[--reader->side_count].fd);
}

void pgm_reader_free(pgm_reader *reader)
{
    pgm_reader_close_inputs(reader);
    free(reader->slots);
}

void pgm_input_prepare(const pgm_input *input, int family, const pgm_config *config)
{
    if (family == AF_INET) {
        pgm_set_int_option(input->fd, IPPROTO_IP, IP_PKTINFO, 1);
        pgm_set_int_option(input->fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    } else {
        pgm_set_int_option(input->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
        pgm_set_int_option(input->fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
    }
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
    if (config->timestamps)
        pgm_set_int_option(input->fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

void pgm_input_hear_all_groups(pgm_input *input)
{
    input->hears_all_groups = pgm_set_int_option(input->fd, IPPROTO_IP, IP_MULTICAST_ALL, 1);
}

/* Processors queue in any order, so the kernel's count can step back. */
static void note_drops(pgm_reader *reader, pgm_input *input, uint32_t drops)
{
    if ((int32_t)(drops - input->drops) > 0) {
        reader->stats->kernel_drops += drops - input->drops;
        input->drops = drops;
    }
}

void pgm_reader_count_drops(pgm_reader *reader)
{
    uint32_t counts[SK_MEMINFO_VARS] = { 0 };
    socklen_t size = sizeof counts;
    if (getsockopt(reader->data.fd, SOL_SOCKET, SO_MEMINFO, counts, &size) == 0)
        note_drops(reader, &reader->data, counts[SK_MEMINFO_DROPS]);
}

static void read_socket_control(pgm_reader *reader, pgm_input *input, struct cmsghdr *control,
                                pgm_incoming *datagram)
{
    if (control->cmsg_type == SO_RXQ_OVFL) {
        uint32_t drops = 0;
        memcpy(&drops, CMSG_DATA(control), sizeof drops);
        note_drops(reader, input, drops);
    } else if (control->cmsg_type == SCM_TIMESTAMPNS) {
        struct timespec stamp;
        memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
        datagram->arrival_ns = (uint64_t)stamp.tv_sec * 1000000000 + (uint64_t)stamp.tv_nsec;
    }
}

/* Returns the index of the interface that the datagram came in on. */
static uint32_t read_controls(pgm_reader *reader, pgm_input *input, struct msghdr *message,
                              pgm_incoming *datagram)
{
    uint32_t interface = 0;
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
            struct in_pktinfo info;
            memcpy(&info, CMSG_DATA(control), sizeof info);
            memcpy(datagram->to.bytes, &info.ipi_addr, sizeof info.ipi_addr);
            interface = (uint32_t)info.ipi_ifindex;
        } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
            struct in6_pktinfo info;
            memcpy(&info, CMSG_DATA(control), sizeof info);
            memcpy(datagram->to.bytes, &info.ipi6_addr, sizeof info.ipi6_addr);
            interface = info.ipi6_ifindex;
        } else if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
            memcpy(&datagram->segment, CMSG_DATA(control), sizeof datagram->segment);
        } else if (control->cmsg_level == SOL_SOCKET) {
            read_socket_control(reader, input, control, datagram);
        }
    }
    return interface;
}

/* Returns false for a datagram that is not for the protocol. */
static bool describe(pgm_reader *reader, pgm_input *input, struct mmsghdr *message,
                     pgm_incoming *datagram)
{
    *datagram = (pgm_incoming){ .bytes = message->msg_hdr.msg_iov->iov_base,
                                .length = message->msg_len,
                                .from = pgm_addr_from_sockaddr(message->msg_hdr.msg_name) };
    datagram->to.family = datagram->from.family;
    datagram->to.port = input->port;
    const uint32_t interface = read_controls(reader, input, &message->msg_hdr, datagram);
    datagram->path = reader->path;
    if (input->has_ip_header) {
        /* The kernel has checked it. */
        const uint32_t header = (datagram->bytes[0] & 0x0fU) * 4;
        datagram->bytes += header;
        datagram->length -= header;
    }
    if (datagram->length == 0) {
        reader->stats->dropped_truncated++;
        return false;
    }
    if (datagram->segment == 0 || datagram->segment > datagram->length)
        datagram->segment = datagram->length;
    return reader->admit(reader, input, datagram, interface);
}

static int read_messages(int fd, struct mmsghdr *messages, unsigned most)
{
    if (most > 1)
        return recvmmsg(fd, messages, most, 0, NULL);
    const ssize_t length = recvmsg(fd, &messages->msg_hdr, 0);
    messages->msg_len = (unsigned)length;
    return length < 0 ? -1 : 1;
}

/* Returns whether the kernel may hold more. */
static bool read_input(pgm_reader *reader, pgm_input *input, unsigned most)
{
    pgm_slots *slots = reader->slots;
    if (most > SLOTS - slots->filled)
        most = SLOTS - slots->filled;
    const int count = read_messages(input->fd, &slots->messages[slots->filled], most);
    if (count < 0)
        return errno == EINTR;
    for (int i = 0; i < count; i++) {
        const unsigned slot = slots->filled++;
        slots->count +=
            describe(reader, input, &slots->messages[slot], &slots->datagrams[slots->count]);
        reset_slot(slots, slot);
    }
    return (unsigned)count == most;
}

static bool read_data_input(pgm_reader *reader, bool is_after_empty_spin)
{
    pgm_slots *slots = reader->slots;
    /* What ends a spin is most likely alone, and looking for a second datagram would delay it. */
    if (is_after_empty_spin) {
        read_input(reader, &reader->data, 1);
        return false;
    }
    const bool more = read_input(reader, &reader->data, slots->batch_slots);
    reader->was_data_drained |= !more;
    if (slots->filled > 0) {
        const unsigned fit = BYTES_A_BATCH / (slots->messages[slots->filled - 1].msg_len + 1);
        slots->batch_slots = fit < SLOTS ? fit : SLOTS;
    }
    return more;
}

static bool read_side_inputs(pgm_reader *reader)
{
    struct pollfd polled[PGM_MAX_SIDE_INPUTS];
    const unsigned count = reader->side_count;
    for (unsigned i = 0; i < count; i++)
        polled[i] = (struct pollfd){ .fd = reader->sides[i].fd, .events = POLLIN };
    if (poll(polled, count, 0) < 0)
        return errno == EINTR;

    bool more = false;
    for (unsigned i = 0; i < count; i++)
        if (polled[i].revents)
            more |= read_input(reader, &reader->sides[i], SLOTS_A_SIDE_INPUT);
    return more;
}

pgm_arrivals pgm_reader_read(pgm_reader *reader, bool is_spinning)
{
    pgm_slots *slots = reader->slots;
    const bool was_empty = slots->filled == 0;
    const bool has_data_input = reader->data.fd >= 0;
    bool more = false;
    slots->filled = slots->count = 0;

    /* Nearly every turn of a program that spins is one read of the data input. Any other may sleep
     * on an edge next, and must have been shown everything. */
    if (reader->side_count > 0 && (!is_spinning || !has_data_input ||
                                   ++slots->calls_since_side_check >= CALLS_BETWEEN_SIDE_CHECKS)) {
        more = read_side_inputs(reader);
        slots->calls_since_side_check = more ? CALLS_BETWEEN_SIDE_CHECKS : 0;
    }
    if (has_data_input)
        more |= read_data_input(reader, is_spinning && was_empty);
    return (pgm_arrivals){ .datagrams = slots->datagrams,
                           .count = slots->count,
                           .may_have_more = more };
}
