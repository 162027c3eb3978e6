/* Hands packets for one address to the kernel in as few system calls as it allows.
 *
 * A run is a series of packets of one length, of which the last may be shorter. It crosses the
 * network stack as one message, and UDP_SEGMENT cuts it up again as late as possible. */
#include "link/udp/kernel.h"

#include "base/log.h"

#include <glib.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
    MAX_MESSAGES = 64,
    MAX_RUN_PACKETS = 64,  /* the kernel's limit before Linux 6.9 */
    MAX_RUN_BYTES = 65400, /* one IP packet, less its headers */
    MAX_VECTORS = 512,
    CONTROL_SIZE = 3 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(struct in6_pktinfo))
};

struct pgm_kernel_outbox {
    struct mmsghdr messages[MAX_MESSAGES];
    size_t ends[MAX_MESSAGES]; /* packets in this message and those before it */
    struct iovec vectors[MAX_VECTORS];
    alignas(struct cmsghdr) uint8_t controls[MAX_MESSAGES][CONTROL_SIZE];
    struct sockaddr_storage address;
    struct sockaddr *name; /* the address, or NULL where the socket is connected to it */
    socklen_t name_length;
    const pgm_addr *local;
    uint8_t heeded_flags;
};

pgm_kernel_outbox *pgm_kernel_outbox_new(void)
{
    return calloc(1, sizeof(pgm_kernel_outbox));
}

static void address_outbox(pgm_kernel *kernel, const pgm_path *path, const pgm_route *route)
{
    const pgm_config *config = kernel->config;
    pgm_kernel_outbox *outbox = kernel->outbox;
    const pgm_addr *to = &route->peer;
    const bool is_send_group = route == &kernel->to_group;
    const bool is_group = is_send_group || pgm_addr_is_multicast(to);
    /* IPv6 lets only privileged programs add a router alert. */
    outbox->heeded_flags =
        (config->router_alert && kernel->family == AF_INET ? PGM_OUT_ROUTER_ALERT : 0) |
        (is_group && config->ttl > 1 ? PGM_OUT_ONE_HOP : 0);
    outbox->local = &route->local;
    if (is_send_group && path->is_connected) {
        outbox->name = NULL;
        outbox->name_length = 0;
        return;
    }

    pgm_addr target = *to;
    if (kernel->is_raw)
        target.port = 0;
    else if (config->unicast)
        target.port = to->port ? to->port : (uint16_t)config->multicast_port;
    else
        target.port = (uint16_t)(is_group ? config->multicast_port : config->unicast_port);
    /* The kernel reads the scope of link-local addresses only, and an SPM carries none. */
    if (!config->unicast || target.scope == 0)
        target.scope = path->link.index;
    outbox->name = (struct sockaddr *)&outbox->address;
    outbox->name_length = pgm_addr_to_sockaddr(&target, &outbox->address);
}

static size_t run_length(const pgm_outgoing *packets, size_t most, uint8_t heeded_flags)
{
    const size_t size = packets[0].length;
    size_t bytes = size;
    size_t count = 1;
    while (count < most) {
        const pgm_outgoing *next = &packets[count];
        bytes += next->length;
        if (next->length > size || next->length == 0 || bytes > MAX_RUN_BYTES ||
            ((next->flags ^ packets[0].flags) & heeded_flags))
            break;
        count++;
        if (next->length < size)
            break;
    }
    return count;
}

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
    struct cmsghdr *control =
        (struct cmsghdr *)((uint8_t *)message->msg_control + message->msg_controllen);
    *control =
        (struct cmsghdr){ .cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type };
    memcpy(CMSG_DATA(control), value, size);
    message->msg_controllen += CMSG_SPACE(size);
}

static void add_local_address(struct msghdr *message, const pgm_addr *local)
{
    if (local->family == AF_INET) {
        struct in_pktinfo info = { 0 };
        memcpy(&info.ipi_spec_dst, local->bytes, sizeof info.ipi_spec_dst);
        add_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
    } else if (local->family == AF_INET6) {
        struct in6_pktinfo info = { 0 };
        memcpy(&info.ipi6_addr, local->bytes, sizeof info.ipi6_addr);
        add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
}

static void add_controls(const pgm_kernel *kernel, struct msghdr *message,
                         const pgm_outgoing *first, size_t run)
{
    static const uint8_t router_alert[] = { IPOPT_RA, 4, 0, 0 };
    static const int one_hop = 1;
    const unsigned flags = first->flags & kernel->outbox->heeded_flags;
    if (run > 1)
        add_control(message, SOL_UDP, UDP_SEGMENT, &first->length, sizeof first->length);
    add_local_address(message, kernel->outbox->local);
    if (flags & PGM_OUT_ROUTER_ALERT)
        add_control(message, IPPROTO_IP, IP_RETOPTS, router_alert, sizeof router_alert);
    if (flags & PGM_OUT_ONE_HOP)
        add_control(message, pgm_kernel_ip_level(kernel),
                    kernel->family == AF_INET ? IP_TTL : IPV6_HOPLIMIT, &one_hop, sizeof one_hop);
}

/* Packets that lie end to end share a vector. Returns how many vectors it used. */
static size_t gather(struct iovec *vectors, const pgm_outgoing *packets, size_t count)
{
    size_t used = 0;
    const uint8_t *end = NULL;
    for (size_t i = 0; i < count; i++) {
        if (used > 0 && packets[i].bytes == end)
            vectors[used - 1].iov_len += packets[i].length;
        else
            vectors[used++] = (struct iovec){ (void *)packets[i].bytes, packets[i].length };
        end = packets[i].bytes + packets[i].length;
    }
    return used;
}

/* Returns how many messages it made, of as many packets as fit. */
static unsigned fill_outbox(pgm_kernel *kernel, const pgm_outgoing *packets, size_t count,
                            size_t longest_run)
{
    pgm_kernel_outbox *outbox = kernel->outbox;
    unsigned made = 0;
    size_t vectors = 0;
    for (size_t at = 0;
         at < count && made < MAX_MESSAGES && vectors + longest_run <= MAX_VECTORS;) {
        const size_t run =
            run_length(&packets[at], MIN(count - at, longest_run), outbox->heeded_flags);
        struct msghdr *message = &outbox->messages[made].msg_hdr;
        *message = (struct msghdr){
            .msg_name = outbox->name,
            .msg_namelen = outbox->name_length,
            .msg_iov = &outbox->vectors[vectors],
            .msg_iovlen = gather(&outbox->vectors[vectors], &packets[at], run),
            .msg_control = outbox->controls[made],
        };
        add_controls(kernel, message, &packets[at], run);
        vectors += message->msg_iovlen;
        at += run;
        outbox->ends[made++] = at;
    }
    return made;
}

/* Returns how many packets left; if none, errno says why. */
static size_t post(pgm_kernel *kernel, int fd, unsigned count)
{
    pgm_kernel_outbox *outbox = kernel->outbox;
    const struct msghdr *first = &outbox->messages[0].msg_hdr;
    int sent = 0;
    do {
        if (count > 1 || first->msg_controllen > 0)
            sent = sendmmsg(fd, outbox->messages, count, 0);
        else
            sent = sendto(fd, first->msg_iov->iov_base, first->msg_iov->iov_len, 0, outbox->name,
                          outbox->name_length) >= 0;
    } while (sent <= 0 && errno == EINTR);
    if (sent <= 0)
        return 0;
    kernel->stats->send_calls++;
    return outbox->ends[sent - 1];
}

/* A run can fail for the device's sake or for its packets'. Its first packet, alone, tells which.
 */
static size_t retry_unsegmented(pgm_kernel *kernel, pgm_path *path, const pgm_outgoing *first)
{
    const int reason = errno;
    if (reason != EIO && reason != EINVAL && reason != EMSGSIZE && reason != EOPNOTSUPP)
        return 0;
    if (post(kernel, path->sender, fill_outbox(kernel, first, 1, 1)) == 0)
        return 0;
    path->can_segment = false;
    kernel->stats->offload_fallbacks++;
    pgm_log(PGM_LOG_LEVEL_NORMAL, PGM_LOG_ROLE_NETWORK,
            "UDP segmentation is refused on %s (%s), so packets go one by one", path->link.name,
            g_strerror(reason));
    return 1;
}

size_t pgm_transmit(pgm_kernel *kernel, pgm_path *path, const pgm_route *route,
                    const pgm_outgoing *packets, size_t count)
{
    address_outbox(kernel, path, route);
    size_t done = 0;
    while (done < count) {
        const size_t longest_run =
            path->can_segment ? CLAMP(kernel->config->burst, 1, MAX_RUN_PACKETS) : 1;
        const unsigned messages = fill_outbox(kernel, &packets[done], count - done, longest_run);
        const size_t first_run = kernel->outbox->ends[0];
        size_t sent = post(kernel, path->sender, messages);
        if (sent == 0 && first_run > 1)
            sent = retry_unsegmented(kernel, path, &packets[done]);
        if (sent == 0) {
            kernel->stats->send_errors += errno != EAGAIN;
            if (errno != EPERM)
                break;
            sent = first_run; /* this host's firewall, which is loss like any other */
        }
        done += sent;
    }
    return done;
}
