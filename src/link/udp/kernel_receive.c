/* Reads datagrams in batches, and makes sense of what the kernel says about each. */
#include "link/udp/kernel.h"

#include <netinet/ip.h>
#include <netinet/udp.h>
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

struct pgm_kernel_inbox {
    unsigned batch_slots;
    unsigned calls_since_side_check;
    unsigned filled; /* slots */
    unsigned count;  /* datagrams kept */
    pgm_incoming datagrams[SLOTS];
    struct mmsghdr messages[SLOTS];
    struct iovec vectors[SLOTS];
    struct sockaddr_in6 names[SLOTS];
    alignas(struct cmsghdr) uint8_t controls[SLOTS][CONTROL_SIZE];
    uint8_t slots[]; /* mostly never touched, and so never resident */
};

static void reset_slot(pgm_kernel_inbox *inbox, unsigned slot)
{
    inbox->messages[slot].msg_hdr.msg_namelen = sizeof inbox->names[slot];
    inbox->messages[slot].msg_hdr.msg_controllen = sizeof inbox->controls[slot];
}

pgm_kernel_inbox *pgm_kernel_inbox_new(void)
{
    pgm_kernel_inbox *inbox = malloc(sizeof *inbox + (size_t)SLOTS * SLOT_SIZE);
    if (!inbox)
        return NULL;
    memset(inbox, 0, sizeof *inbox);
    inbox->batch_slots = SLOTS;
    for (unsigned i = 0; i < SLOTS; i++) {
        inbox->vectors[i] = (struct iovec){ &inbox->slots[(size_t)i * SLOT_SIZE], SLOT_SIZE };
        inbox->messages[i].msg_hdr = (struct msghdr){ .msg_name = &inbox->names[i],
                                                      .msg_iov = &inbox->vectors[i],
                                                      .msg_iovlen = 1,
                                                      .msg_control = inbox->controls[i] };
        reset_slot(inbox, i);
    }
    return inbox;
}

static void read_socket_control(pgm_kernel *kernel, pgm_input *input, struct cmsghdr *control,
                                pgm_incoming *datagram)
{
    if (control->cmsg_type == SO_RXQ_OVFL) {
        uint32_t drops = 0;
        memcpy(&drops, CMSG_DATA(control), sizeof drops);
        /* Processors queue in any order, so the count can step back. */
        if ((int32_t)(drops - input->drops) > 0) {
            kernel->stats->kernel_drops += drops - input->drops;
            input->drops = drops;
        }
    } else if (control->cmsg_type == SCM_TIMESTAMPNS) {
        struct timespec stamp;
        memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
        datagram->arrival_ns = (uint64_t)stamp.tv_sec * 1000000000 + (uint64_t)stamp.tv_nsec;
    }
}

/* Returns the index of the interface that the datagram came in on. */
static uint32_t read_controls(pgm_kernel *kernel, pgm_input *input, struct msghdr *message,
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
            read_socket_control(kernel, input, control, datagram);
        }
    }
    return interface;
}

/* Multicast that was not asked for. IPv6 gives a member its group from every interface on which any
 * socket has joined it. Over IPv4 it is left over from a group that was left, or else it was taken
 * from a socket that has since bound the port with SO_REUSEPORT. */
static void note_stray(pgm_kernel *kernel, pgm_input *input)
{
    kernel->stats->dropped_foreign++;
    if (kernel->family == AF_INET && !input->hears_all_groups && !kernel->have_groups_changed)
        pgm_input_hear_all_groups(input);
}

/* Returns false for a datagram that is not for the protocol. */
static bool describe(pgm_kernel *kernel, pgm_input *input, struct mmsghdr *message,
                     pgm_incoming *datagram)
{
    *datagram = (pgm_incoming){ .bytes = message->msg_hdr.msg_iov->iov_base,
                                .length = message->msg_len,
                                .from = pgm_addr_from_sockaddr(message->msg_hdr.msg_name) };
    datagram->to.family = datagram->from.family;
    datagram->to.port = input->port;
    const uint32_t interface = read_controls(kernel, input, &message->msg_hdr, datagram);
    datagram->path = kernel->public.path_count > 1 && interface == kernel->paths[1].link.index;

    if (kernel->is_raw && kernel->family == AF_INET) {
        /* The kernel has checked the header, and hands it over only for IPv4. */
        const uint32_t header = (datagram->bytes[0] & 0x0fU) * 4;
        datagram->bytes += header;
        datagram->length -= header;
    }
    if (datagram->length == 0) {
        kernel->stats->dropped_truncated++;
        return false;
    }
    if (datagram->segment == 0 || datagram->segment > datagram->length)
        datagram->segment = datagram->length;
    if (pgm_addr_same_host(&datagram->to, &pgm_relay_address))
        return pgm_relay_accept(kernel, datagram);
    if (kernel->config->unicast && kernel->config->can_send)
        pgm_routes_note(kernel, datagram);
    if (!pgm_addr_is_multicast(&datagram->to) || pgm_groups_admit(kernel, datagram, interface))
        return true;
    note_stray(kernel, input);
    return false;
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
static bool read_input(pgm_kernel *kernel, pgm_input *input, unsigned most)
{
    pgm_kernel_inbox *inbox = kernel->inbox;
    if (most > SLOTS - inbox->filled)
        most = SLOTS - inbox->filled;
    const int count = read_messages(input->fd, &inbox->messages[inbox->filled], most);
    if (count < 0)
        return errno == EINTR;
    for (int i = 0; i < count; i++) {
        const unsigned slot = inbox->filled++;
        inbox->count +=
            describe(kernel, input, &inbox->messages[slot], &inbox->datagrams[inbox->count]);
        reset_slot(inbox, slot);
    }
    return (unsigned)count == most;
}

static bool read_main_input(pgm_kernel *kernel, bool is_after_empty_spin)
{
    pgm_kernel_inbox *inbox = kernel->inbox;
    /* What ends a spin is most likely alone, and looking for a second datagram would delay it. */
    if (is_after_empty_spin) {
        read_input(kernel, &kernel->main_input, 1);
        return false;
    }
    const bool more = read_input(kernel, &kernel->main_input, inbox->batch_slots);
    kernel->have_groups_changed &= more;
    if (inbox->filled > 0) {
        const unsigned fit = BYTES_A_BATCH / (inbox->messages[inbox->filled - 1].msg_len + 1);
        inbox->batch_slots = fit < SLOTS ? fit : SLOTS;
    }
    return more;
}

static bool read_side_inputs(pgm_kernel *kernel)
{
    struct pollfd polled[PGM_MAX_SIDE_INPUTS + 1];
    const unsigned count = kernel->side_count;
    for (unsigned i = 0; i < count; i++)
        polled[i] = (struct pollfd){ .fd = kernel->side_inputs[i].fd, .events = POLLIN };
    polled[count] = (struct pollfd){ .fd = kernel->monitor, .events = POLLIN };
    kernel->inbox->calls_since_side_check = 0;
    atomic_store_explicit(&kernel->is_side_ready, false, memory_order_relaxed);
    if (poll(polled, count + 1, 0) < 0)
        return errno == EINTR;

    bool more = false;
    for (unsigned i = 0; i < count; i++)
        if (polled[i].revents)
            more |= read_input(kernel, &kernel->side_inputs[i], SLOTS_A_SIDE_INPUT);
    if (polled[count].revents || kernel->are_links_stale)
        pgm_links_check(kernel);
    if (more)
        atomic_store_explicit(&kernel->is_side_ready, true, memory_order_relaxed);
    return more;
}

size_t pgm_kernel_receive(pgm_transport *self, const pgm_incoming **datagrams, bool *more)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    pgm_kernel_inbox *inbox = kernel->inbox;
    const bool was_empty = inbox->filled == 0;
    inbox->filled = inbox->count = 0;
    *datagrams = inbox->datagrams;
    *more = false;

    /* A program that spins calls again at once, so its every turn is one read of the main input.
     * Any other may sleep on an edge next, and must have been shown everything. */
    const bool has_main = kernel->main_input.fd >= 0;
    const bool is_spinning = has_main && kernel->config->busy_poll > 0;
    const bool has_sides = kernel->side_count > 0 || kernel->monitor >= 0;
    const bool is_side_due = ++inbox->calls_since_side_check >= CALLS_BETWEEN_SIDE_CHECKS ||
                             atomic_load_explicit(&kernel->is_side_ready, memory_order_relaxed) ||
                             (kernel->side_count > 0 && !is_spinning);
    if (has_sides && is_side_due)
        *more = read_side_inputs(kernel);
    if (has_main)
        *more |= read_main_input(kernel, is_spinning && was_empty);
    if (has_sides && !is_side_due && !is_spinning && inbox->filled == 0)
        *more |= read_side_inputs(kernel);
    return inbox->count;
}
