/* Opens the sockets that kernel.h lists, and sets their options. */
#include "link/udp/kernel.h"

#include "base/log.h"

#include <glib.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <netinet/udp.h>
#include <unistd.h>

enum {
    LEAST_RECEIVE_BUFFER = 4 << 20,
    /* Fewer packets than a device's queue holds: a full socket pushes back, a full queue drops. */
    LEAST_SEND_BUFFER = 1 << 20,
    MOST_BUFFER = 1 << 29
};

bool pgm_set_int_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static bool set_ip_option(const pgm_kernel *kernel, int fd, int name4, int name6, int value)
{
    return pgm_set_int_option(fd, pgm_kernel_ip_level(kernel),
                              kernel->family == AF_INET ? name4 : name6, value);
}

static int open_udp(int family)
{
    const int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && family == AF_INET6)
        pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    return fd;
}

static int open_raw(const pgm_kernel *kernel)
{
    const int fd = socket(kernel->family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, PGM_IP_PROTOCOL);
    if (fd >= 0)
        set_ip_option(kernel, fd, IP_MULTICAST_ALL, IPV6_MULTICAST_ALL, 0);
    return fd;
}

static void refuse_input(int fd)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog program = { .len = 1, .filter = &drop };
    (void)setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

bool pgm_sockets_open_raw(pgm_kernel *kernel, pgm_error_t **error)
{
    int fd = kernel->main_input.fd = open_raw(kernel);
    for (unsigned i = 0; i < PGM_MAX_PATHS && fd >= 0; i++) {
        fd = kernel->paths[i].sender = open_raw(kernel);
        if (fd >= 0)
            refuse_input(fd);
    }
    if (fd >= 0)
        return true;
    if (errno == EPERM || errno == EACCES)
        return pgm_kernel_fail(error, "pgm:// uses raw sockets, which need CAP_NET_RAW; "
                                      "epgm:// runs over UDP and needs no privilege");
    return pgm_kernel_fail(error, "cannot open a raw socket");
}

static bool bind_to(int fd, const pgm_addr *address, uint16_t port)
{
    pgm_addr local = *address;
    local.port = port;
    struct sockaddr_storage name;
    const socklen_t length = pgm_addr_to_sockaddr(&local, &name);
    /* An IPv6 address is refused until duplicate detection ends, which takes a second or two. */
    if (address->family == AF_INET6)
        pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1);
    return bind(fd, (struct sockaddr *)&name, length) == 0;
}

/* What the options call for, as opposed to what is merely good to have. */
static uint64_t buffer_needed(const pgm_config *config, uint32_t set)
{
    const double for_stall = (double)config->rate * (double)config->stall / 1e6;
    return (uint64_t)MIN(set ? set : for_stall, MOST_BUFFER);
}

/* Returns the size granted, in the unit of the request: the kernel reports twice that. */
static uint64_t size_buffer(int fd, int option, uint64_t wanted)
{
    int granted = 0;
    socklen_t length = sizeof granted;
    pgm_set_int_option(fd, SOL_SOCKET, option, (int)wanted);
    (void)getsockopt(fd, SOL_SOCKET, option, &granted, &length);
    return (uint64_t)granted / 2;
}

static void size_receive_buffer(pgm_kernel *kernel, int fd)
{
    const pgm_config *config = kernel->config;
    const uint64_t needed = buffer_needed(config, config->receive_buffer);
    const uint64_t wanted = config->receive_buffer ? needed : MAX(needed, LEAST_RECEIVE_BUFFER);
    const uint64_t granted = size_buffer(fd, SO_RCVBUF, wanted);
    const bool is_first = kernel->stats->receive_buffer == 0;
    kernel->stats->receive_buffer = granted;
    kernel->stats->receive_buffer_wanted = wanted;
    if (is_first && config->can_receive && granted < wanted)
        pgm_log(granted < needed ? PGM_LOG_LEVEL_WARNING : PGM_LOG_LEVEL_MINOR,
                PGM_LOG_ROLE_NETWORK,
                "the kernel gave a receive buffer of %" PRIu64 " bytes, not %" PRIu64
                "; raise the limit with: sysctl -w net.core.rmem_max=%" PRIu64,
                granted, wanted, wanted);
}

static void size_send_buffer(const pgm_kernel *kernel, int fd)
{
    const pgm_config *config = kernel->config;
    const uint64_t needed = buffer_needed(config, config->send_buffer);
    const uint64_t wanted = config->send_buffer ? needed : MAX(needed, LEAST_SEND_BUFFER);
    const uint64_t granted = size_buffer(fd, SO_SNDBUF, wanted);
    if (config->send_buffer && granted < wanted)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the kernel gave a send buffer of %" PRIu64 " bytes, not %" PRIu64
                "; raise the limit with: sysctl -w net.core.wmem_max=%" PRIu64,
                granted, wanted, wanted);
}

static void prepare_input(const pgm_kernel *kernel, int fd, int family)
{
    if (family == AF_INET) {
        pgm_set_int_option(fd, IPPROTO_IP, IP_PKTINFO, 1);
        pgm_set_int_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    } else {
        pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
        pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
    }
    pgm_set_int_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
    if (kernel->config->timestamps)
        pgm_set_int_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

static void prepare_raw_input(const pgm_kernel *kernel)
{
    const pgm_addr *address = kernel->public.addresses;
    prepare_input(kernel, kernel->main_input.fd, kernel->family);
    /* IPv6 heeds a raw socket's memberships only once that is bound. */
    if (kernel->family == AF_INET6 && kernel->public.path_count == 1 && !kernel->config->unicast &&
        address->scope == 0)
        bind_to(kernel->main_input.fd, address, 0);
}

/* Linux has two ways to share a port, and OpenPGM uses SO_REUSEPORT alone. Among sockets bound that
 * way, an IPv4 multicast packet that just one of them wants may be given to any of them. So a
 * socket binds the other way if it can, and sets that flag afterwards only to let others in. */
static bool bind_shared(pgm_input *input, const pgm_addr *address)
{
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEADDR, 1);
    const bool is_bound = bind_to(input->fd, address, input->port);
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (is_bound)
        return true;
    if (address->family == AF_INET && pgm_addr_is_unspecified(address))
        pgm_input_hear_all_groups(input);
    return bind_to(input->fd, address, input->port);
}

void pgm_input_hear_all_groups(pgm_input *input)
{
    input->hears_all_groups = pgm_set_int_option(input->fd, IPPROTO_IP, IP_MULTICAST_ALL, 1);
}

/* Port 0 is any. */
static bool open_input(pgm_kernel *kernel, pgm_input *input, const pgm_addr *address, uint16_t port)
{
    *input = (pgm_input){ .fd = open_udp(address->family), .port = port };
    if (input->fd < 0)
        return false;
    prepare_input(kernel, input->fd, address->family);
    if (kernel->config->unicast ? bind_to(input->fd, address, port) : bind_shared(input, address))
        return true;
    const int reason = errno;
    pgm_close_descriptor(&input->fd);
    errno = reason;
    return false;
}

static bool open_main_input(pgm_kernel *kernel, uint16_t port)
{
    const pgm_addr any = { .family = (uint16_t)kernel->family };
    const bool is_private = kernel->config->unicast && kernel->is_local_only;
    if (!open_input(kernel, &kernel->main_input, is_private ? kernel->public.addresses : &any,
                    port))
        return false;
    if (kernel->config->offload && kernel->config->can_receive &&
        !pgm_set_int_option(kernel->main_input.fd, SOL_UDP, UDP_GRO, 1))
        kernel->stats->offload_fallbacks++;
    return true;
}

static bool open_multicast_inputs(pgm_kernel *kernel, pgm_error_t **error)
{
    const pgm_config *config = kernel->config;
    if (config->can_receive && !open_main_input(kernel, (uint16_t)config->multicast_port))
        return pgm_kernel_fail(error, "cannot listen on UDP port %u", config->multicast_port);
    if (!config->can_send)
        return true;

    const uint16_t port = (uint16_t)config->unicast_port;
    for (unsigned i = 0; i < kernel->public.path_count; i++) {
        if (!open_input(kernel, &kernel->side_inputs[i], &kernel->public.addresses[i], port))
            return pgm_kernel_fail(error, "cannot listen for NAKs on UDP port %u of %s", port,
                                   kernel->paths[i].link.name);
        kernel->side_count++;
    }
    if (kernel->family == AF_INET && config->can_receive && port == config->multicast_port)
        return true; /* the group socket hears what is relayed */
    if (open_input(kernel, &kernel->side_inputs[kernel->side_count], &pgm_relay_address, port))
        kernel->side_count++;
    else
        pgm_log(PGM_LOG_LEVEL_MINOR, PGM_LOG_ROLE_NETWORK,
                "without IPv4 on loopback, a second source on UDP port %u can take this one's NAKs",
                port);
    return true;
}

static bool open_unicast_input(pgm_kernel *kernel, pgm_error_t **error)
{
    const pgm_config *config = kernel->config;
    const bool takes_subscriptions = config->can_send && config->max_subscribers > 0;
    const bool is_listed = config->can_receive && config->from.count == 0;
    const uint16_t port = takes_subscriptions || is_listed ? (uint16_t)config->multicast_port : 0;
    if (open_main_input(kernel, port))
        return true;
    return pgm_kernel_fail(error, "cannot listen on UDP port %u%s", port,
                           errno == EADDRINUSE ? ": a unicast port serves one socket, but any "
                                                 "number of receivers can subscribe with from="
                                               : "");
}

static bool prepare_sender(pgm_kernel *kernel, pgm_path *path, pgm_error_t **error)
{
    const pgm_config *config = kernel->config;
    const int fd = path->sender;
    /* A receiver needs it too: NAKs for each dead host wait here for ARP, up to 208 KiB of them. */
    size_send_buffer(kernel, fd);
    if (!set_ip_option(kernel, fd, IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS, config->ttl))
        return pgm_kernel_fail(error, "cannot set ttl=%d", config->ttl);
    if (config->tos >= 0 && !set_ip_option(kernel, fd, IP_TOS, IPV6_TCLASS, config->tos))
        return pgm_kernel_fail(error, "cannot set the type of service to 0x%x", config->tos);
    /* IPv6 keeps a packet with no hops on the host only if it also loops it back. */
    const int loop = config->ttl == 0 && kernel->family == AF_INET6 ? 1 : config->loop;
    if (loop >= 0)
        set_ip_option(kernel, fd, IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP, loop != 0);
    if (!config->habits.sends_ip_fragments)
        set_ip_option(kernel, fd, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_DO);

    /* A kernel without segmentation would ignore the request and send one huge datagram. */
    if (config->offload && config->can_send && !kernel->is_raw) {
        path->can_segment = pgm_set_int_option(fd, SOL_UDP, UDP_SEGMENT, 0);
        kernel->stats->offload_fallbacks += !path->can_segment;
    }
    return true;
}

static bool open_sender(pgm_kernel *kernel, unsigned index, pgm_error_t **error)
{
    pgm_path *path = &kernel->paths[index];
    const bool is_unicast = kernel->config->unicast;
    if (!kernel->is_raw) {
        path->sender = is_unicast ? kernel->main_input.fd : open_udp(kernel->family);
        if (path->sender < 0)
            return pgm_kernel_fail(error, "cannot open a UDP socket");
        if (!is_unicast)
            refuse_input(path->sender);
    }
    if (!is_unicast && !bind_to(path->sender, &kernel->public.addresses[index], 0))
        return pgm_kernel_fail(error, "cannot send from the address of %s", path->link.name);
    return true;
}

bool pgm_sockets_bind(pgm_kernel *kernel, pgm_error_t **error)
{
    if (kernel->is_raw) {
        prepare_raw_input(kernel);
    } else {
        pgm_sockets_close(kernel); /* what a failed bind left */
        if (!(kernel->config->unicast ? open_unicast_input : open_multicast_inputs)(kernel, error))
            return false;
    }
    for (unsigned i = 0; i < kernel->public.path_count; i++)
        if (!open_sender(kernel, i, error))
            return false;
    for (unsigned i = kernel->public.path_count; i < PGM_MAX_PATHS; i++)
        pgm_close_descriptor(&kernel->paths[i].sender);
    return true;
}

bool pgm_sockets_tune(pgm_kernel *kernel, pgm_error_t **error)
{
    if (kernel->main_input.fd >= 0)
        size_receive_buffer(kernel, kernel->main_input.fd);
    for (unsigned i = 0; i < kernel->side_count; i++)
        size_receive_buffer(kernel, kernel->side_inputs[i].fd);
    for (unsigned i = 0; i < kernel->public.path_count; i++)
        if (!prepare_sender(kernel, &kernel->paths[i], error))
            return false;
    return true;
}

/* Linux lets TTL 0 out onto the wire unless the host is a member of the group. */
static bool join_own_group(const pgm_kernel *kernel, pgm_path *path)
{
    struct group_req request = { .gr_interface = path->joined_index };
    pgm_addr_to_sockaddr(&kernel->to_group.peer, &request.gr_group);
    const int level = pgm_kernel_ip_level(kernel);
    if (path->joined_index != 0)
        (void)setsockopt(path->sender, level, MCAST_LEAVE_GROUP, &request, sizeof request);
    request.gr_interface = path->joined_index = path->link.index;
    return setsockopt(path->sender, level, MCAST_JOIN_GROUP, &request, sizeof request) == 0;
}

/* This only makes sends cheaper. IPv6 does without, because connecting can tie a socket to an
 * interface index for good. */
static void connect_to_group(const pgm_kernel *kernel, pgm_path *path)
{
    pgm_addr group = kernel->to_group.peer;
    group.port = (uint16_t)kernel->config->multicast_port;
    struct sockaddr_storage name;
    const socklen_t length = pgm_addr_to_sockaddr(&group, &name);
    path->is_connected = kernel->family == AF_INET && !kernel->is_raw &&
                         connect(path->sender, (struct sockaddr *)&name, length) == 0;
}

bool pgm_sockets_aim(pgm_kernel *kernel, pgm_path *path)
{
    if (kernel->config->unicast || kernel->to_group.peer.family == AF_UNSPEC)
        return true;
    const int fd = path->sender;
    const struct ip_mreqn interface = { .imr_ifindex = (int)path->link.index };
    if (kernel->family == AF_INET
            ? setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &interface, sizeof interface) != 0
            : !pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface.imr_ifindex))
        return false;
    if (kernel->config->ttl == 0 && !join_own_group(kernel, path))
        return false;
    connect_to_group(kernel, path);
    return true;
}

void pgm_sockets_close(pgm_kernel *kernel)
{
    if (kernel->paths[0].sender == kernel->main_input.fd)
        kernel->paths[0].sender = -1;
    pgm_close_descriptor(&kernel->main_input.fd);
    for (unsigned i = 0; i < PGM_MAX_PATHS; i++)
        pgm_close_descriptor(&kernel->paths[i].sender);
    while (kernel->side_count > 0)
        pgm_close_descriptor(&kernel->side_inputs[--kernel->side_count].fd);
}
