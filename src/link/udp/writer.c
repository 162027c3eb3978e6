#include "link/udp/writer.h"

#include "base/kernel_abi.h"
#include "base/log.h"
#include "os/system.h"

#include <glib.h>
#include <netinet/ip.h>
#include <stdalign.h>
#include <stdlib.h>

enum {
    MAX_MESSAGES = 64,
    MAX_VECTORS = 512,
    CONTROL_SIZE = 3 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(struct in6_pktinfo))
};

typedef struct pgm_write_batch {
    struct mmsghdr messages[MAX_MESSAGES];
    size_t ends[MAX_MESSAGES]; /* packets in this message and those before it */
    struct iovec vectors[MAX_VECTORS];
    alignas(struct cmsghdr) uint8_t controls[MAX_MESSAGES][CONTROL_SIZE];
    struct sockaddr_storage address;
    struct sockaddr *name; /* the address, or NULL where the socket is connected to it */
    socklen_t name_length;
    const pgm_addr *local;
    uint8_t heeded_flags;
} pgm_write_batch;

bool pgm_writer_init(pgm_writer *writer)
{
    *writer = (pgm_writer){ .fd = -1, .batch = calloc(1, sizeof(pgm_write_batch)) };
    return writer->batch != NULL;
}

void pgm_writer_free(pgm_writer *writer)
{
    pgm_close_descriptor(&writer->fd);
    free(writer->batch);
}

static void address_messages(pgm_writer *writer, const pgm_target *target)
{
    const pgm_config *config = writer->config;
    pgm_write_batch *batch = writer->batch;
    /* IPv6 lets only privileged programs add a router alert. */
    batch->heeded_flags =
        (config->router_alert && writer->family == AF_INET ? PGM_OUT_ROUTER_ALERT : 0) |
        (config->ttl > 1 && pgm_addr_is_multicast(&target->address) ? PGM_OUT_ONE_HOP : 0);
    batch->local = &target->local;
    batch->name = target->is_connected ? NULL : (struct sockaddr *)&batch->address;
    batch->name_length =
        target->is_connected ? 0 : pgm_addr_to_sockaddr(&target->address, &batch->address);
}

/* How many of the packets, from the first on, can leave as one run. */
static size_t first_run(const pgm_writer *writer, const pgm_outgoing *packets, size_t count)
{
    const size_t size = packets[0].length;
    if (count == 1 || !writer->can_segment)
        return 1;
    const size_t most = pgm_min(count, pgm_run_capacity(writer->config, size));
    size_t run = 1;
    while (run < most && packets[run - 1].length == size && packets[run].length <= size &&
           packets[run].length > 0 &&
           !((packets[run].flags ^ packets[0].flags) & writer->batch->heeded_flags))
        run++;
    return run;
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

static void add_controls(const pgm_writer *writer, struct msghdr *message,
                         const pgm_outgoing *first, size_t run)
{
    static const uint8_t router_alert[] = { IPOPT_RA, 4, 0, 0 };
    static const int one_hop = 1;
    const unsigned flags = first->flags & writer->batch->heeded_flags;
    if (run > 1)
        add_control(message, SOL_UDP, UDP_SEGMENT, &first->length, sizeof first->length);
    add_local_address(message, writer->batch->local);
    if (flags & PGM_OUT_ROUTER_ALERT)
        add_control(message, IPPROTO_IP, IP_RETOPTS, router_alert, sizeof router_alert);
    if (flags & PGM_OUT_ONE_HOP)
        add_control(message, writer->family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6,
                    writer->family == AF_INET ? IP_TTL : IPV6_HOPLIMIT, &one_hop, sizeof one_hop);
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
static unsigned fill_messages(pgm_writer *writer, const pgm_outgoing *packets, size_t count)
{
    pgm_write_batch *batch = writer->batch;
    unsigned made = 0;
    size_t vectors = 0;
    for (size_t at = 0;
         at < count && made < MAX_MESSAGES && vectors + PGM_MAX_RUN_PACKETS <= MAX_VECTORS;) {
        const size_t run = first_run(writer, &packets[at], count - at);
        struct msghdr *message = &batch->messages[made].msg_hdr;
        *message = (struct msghdr){
            .msg_name = batch->name,
            .msg_namelen = batch->name_length,
            .msg_iov = &batch->vectors[vectors],
            .msg_iovlen = gather(&batch->vectors[vectors], &packets[at], run),
            .msg_control = batch->controls[made],
        };
        add_controls(writer, message, &packets[at], run);
        vectors += message->msg_iovlen;
        at += run;
        batch->ends[made++] = at;
    }
    return made;
}

/* Returns how many packets left; if none, errno says why. */
static size_t post(pgm_writer *writer, unsigned count)
{
    pgm_write_batch *batch = writer->batch;
    const struct msghdr *first = &batch->messages[0].msg_hdr;
    int sent = 0;
    do {
        if (count > 1 || first->msg_controllen > 0)
            sent = sendmmsg(writer->fd, batch->messages, count, 0);
        else
            sent = sendto(writer->fd, first->msg_iov->iov_base, first->msg_iov->iov_len, 0,
                          batch->name, batch->name_length) >= 0;
    } while (sent <= 0 && errno == EINTR);
    if (sent <= 0)
        return 0;
    writer->stats->send_calls++;
    return batch->ends[sent - 1];
}

/* A run can fail for the device's sake or for its packets'. Its first packet, alone, tells which.
 */
static size_t retry_unsegmented(pgm_writer *writer, const pgm_outgoing *first)
{
    const int reason = errno;
    if (reason != EIO && reason != EINVAL && reason != EMSGSIZE && reason != EOPNOTSUPP)
        return 0;
    if (post(writer, fill_messages(writer, first, 1)) == 0)
        return 0;
    writer->can_segment = false;
    writer->stats->offload_fallbacks++;
    pgm_log(PGM_LOG_LEVEL_NORMAL, PGM_LOG_ROLE_NETWORK,
            "UDP segmentation is refused on %s (%s), so packets go one by one",
            writer->interface_name, g_strerror(reason));
    return 1;
}

size_t pgm_writer_send(pgm_writer *writer, const pgm_target *target, const pgm_outgoing *packets,
                       size_t count)
{
    address_messages(writer, target);
    size_t done = 0;
    while (done < count) {
        size_t sent = post(writer, fill_messages(writer, &packets[done], count - done));
        const size_t refused = writer->batch->ends[0];
        if (sent == 0 && refused > 1)
            sent = retry_unsegmented(writer, &packets[done]);
        if (sent == 0) {
            writer->stats->send_errors += errno != EAGAIN;
            if (errno != EPERM)
                break;
            sent = refused; /* this host's firewall, which is loss like any other */
            writer->stats->firewall_refusals += refused;
        }
        done += sent;
    }
    return done;
}
