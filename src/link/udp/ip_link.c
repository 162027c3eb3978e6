#include "link/udp/ip_link.h"

#include "base/kernel_abi.h"
#include "base/log.h"
#include "os/system.h"

#include <glib.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <stdlib.h>

enum {
    LEAST_RECEIVE_BUFFER = 4 << 20,
    /* NAKs for each dead host wait in it for ARP, up to 208 KiB of them. */
    RECEIVERS_SEND_BUFFER = 1 << 20,
    MOST_SOURCES_BUFFER = 208 << 10,
    LEAST_SOURCES_BUFFER = 32 << 10,
    LEAST_PACKET_COST = 384, /* of a send buffer, which the kernel doubles */
    MOST_BUFFER = 1 << 29
};

static bool set_ip_option(const pgm_ip_link *link, int fd, int name4, int name6, int value)
{
    return pgm_set_int_option(fd, pgm_ip_level(link->family),
                              link->family == AF_INET ? name4 : name6, value);
}

void pgm_refuse_input(int fd)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog program = { .len = 1, .filter = &drop };
    (void)setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

bool pgm_bind_socket(int fd, const pgm_addr *address, uint16_t port)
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

static void size_receive_buffer(pgm_ip_link *link, int fd)
{
    const pgm_config *config = link->config;
    const uint64_t needed = buffer_needed(config, config->receive_buffer);
    const uint64_t wanted = config->receive_buffer ? needed : MAX(needed, LEAST_RECEIVE_BUFFER);
    const uint64_t granted = size_buffer(fd, SO_RCVBUF, wanted);
    const bool is_first = link->stats->receive_buffer == 0;
    link->stats->receive_buffer = granted;
    link->stats->receive_buffer_wanted = wanted;
    if (is_first && config->can_receive && granted < wanted)
        pgm_log(granted < needed ? PGM_LOG_LEVEL_WARNING : PGM_LOG_LEVEL_MINOR,
                PGM_LOG_ROLE_NETWORK,
                "the kernel gave a receive buffer of %" PRIu64 " bytes, not %" PRIu64
                "; raise the limit with: sysctl -w net.core.rmem_max=%" PRIu64,
                granted, wanted, wanted);
}

/* Fewer packets than the interface's queue holds: a full socket pushes back, a full queue drops. */
static uint64_t automatic_send_buffer(const pgm_ip_link *link, int fd)
{
    if (!link->config->can_send)
        return RECEIVERS_SEND_BUFFER;
    const uint64_t queue = pgm_interface_queue_length(fd, link->public.interface_name);
    return queue ? pgm_clamp(queue * LEAST_PACKET_COST, LEAST_SOURCES_BUFFER, MOST_SOURCES_BUFFER)
                 : MOST_SOURCES_BUFFER;
}

static void size_send_buffer(const pgm_ip_link *link, int fd)
{
    const pgm_config *config = link->config;
    const uint64_t wanted = config->send_buffer ? MIN(config->send_buffer, MOST_BUFFER)
                                                : automatic_send_buffer(link, fd);
    const uint64_t granted = size_buffer(fd, SO_SNDBUF, wanted);
    if (config->send_buffer && granted < wanted)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the kernel gave a send buffer of %" PRIu64 " bytes, not %" PRIu64
                "; raise the limit with: sysctl -w net.core.wmem_max=%" PRIu64,
                granted, wanted, wanted);
}

static bool tune_writer(pgm_ip_link *link, pgm_error_t **error)
{
    const pgm_config *config = link->config;
    const int fd = link->writer.fd;
    size_send_buffer(link, fd);
    if (!set_ip_option(link, fd, IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS, config->ttl))
        return pgm_system_fail(error, "cannot set ttl=%d", config->ttl);
    if (config->tos >= 0 && !set_ip_option(link, fd, IP_TOS, IPV6_TCLASS, config->tos))
        return pgm_system_fail(error, "cannot set the type of service to 0x%x", config->tos);
    /* IPv6 keeps a packet with no hops on the host only if it also loops it back. */
    const int loop = config->ttl == 0 && link->family == AF_INET6 ? 1 : config->loop;
    if (loop >= 0)
        set_ip_option(link, fd, IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP, loop != 0);
    if (!config->habits.sends_ip_fragments)
        set_ip_option(link, fd, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_DO);

    /* A kernel without segmentation would ignore the request and send one huge datagram. */
    if (config->offload && config->can_send && link->has_ports) {
        link->writer.can_segment = pgm_set_int_option(fd, SOL_UDP, UDP_SEGMENT, 0);
        link->stats->offload_fallbacks += !link->writer.can_segment;
    }
    return true;
}

bool pgm_ip_link_tune(pgm_ip_link *link, pgm_error_t **error)
{
    const pgm_poll_set *own = &link->public.descriptors;
    for (unsigned i = 0; i < own->input_count; i++)
        size_receive_buffer(link, own->inputs[i]);
    return link->writer.fd < 0 || tune_writer(link, error);
}

void pgm_ip_link_tune_for_copies(const pgm_ip_link *link, int fd)
{
    const pgm_config *config = link->config;
    size_send_buffer(link, fd);
    set_ip_option(link, fd, IP_TTL, IPV6_UNICAST_HOPS, MAX(config->ttl, 1));
    if (config->tos >= 0)
        set_ip_option(link, fd, IP_TOS, IPV6_TCLASS, config->tos);
    if (!config->habits.sends_ip_fragments)
        set_ip_option(link, fd, IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_DO);
}

bool pgm_ip_link_bind_writer(pgm_ip_link *link, pgm_error_t **error)
{
    pgm_refuse_input(link->writer.fd);
    return pgm_bind_socket(link->writer.fd, &link->public.address, 0) ||
           pgm_system_fail(error, "cannot send from the address of %s",
                           link->public.interface_name);
}

void *pgm_ip_link_new(size_t size, const pgm_link_ops *ops, const pgm_ip_plan *plan,
                      pgm_error_t **error)
{
    pgm_ip_link *link = calloc(1, size);
    const bool can_read = link && pgm_reader_init(&link->reader);
    if (!link || !pgm_writer_init(&link->writer) || !can_read) {
        pgm_system_fail(error, "cannot make a socket's buffers");
        if (link)
            pgm_ip_link_free(link);
        return NULL;
    }
    const int family = plan->interface.address.family;
    link->public = (pgm_link){
        .ops = ops,
        .scheme = plan->encapsulation->scheme,
        .address = plan->interface.address,
        .mtu = plan->interface.mtu,
        .header_size = pgm_ip_header_size(family) + plan->encapsulation->header_size,
        .interface = plan->interface.index,
    };
    link->public.address.port = 0;
    link->first_address = link->public.address;
    char *name = link->public.interface_name;
    g_strlcpy(name, plan->interface.name, sizeof link->public.interface_name);
    name[strcspn(name, ":")] = '\0'; /* the rest labels an address */

    link->config = link->writer.config = plan->request->config;
    link->stats = link->reader.stats = link->writer.stats = plan->request->stats;
    link->family = link->writer.family = family;
    link->path_count = plan->path_count;
    link->is_local_only = plan->is_local_only;
    link->has_ports = plan->encapsulation->has_ports;
    link->reader.path = plan->path;
    link->writer.interface_name = name;
    link->groups = (pgm_groups){ .family = family, .config = link->config, .fd = -1 };
    return link;
}

void pgm_ip_link_disown(pgm_link *self)
{
    pgm_ip_link *link = (pgm_ip_link *)self;
    if (link->writer.fd == link->reader.data.fd)
        link->writer.fd = -1;
    pgm_close_descriptor(&link->writer.fd);
    pgm_reader_close_inputs(&link->reader);
}

void pgm_ip_link_free(pgm_ip_link *link)
{
    pgm_ip_link_disown(&link->public);
    pgm_groups_free(&link->groups);
    pgm_reader_free(&link->reader);
    pgm_writer_free(&link->writer);
    free(link);
}

void pgm_ip_link_list_descriptors(pgm_ip_link *link)
{
    const pgm_reader *reader = &link->reader;
    pgm_poll_set *own = &link->public.descriptors;
    *own = (pgm_poll_set){ .output = link->writer.fd, .interface_news = -1 };
    if (reader->data.fd >= 0)
        own->inputs[own->input_count++] = reader->data.fd;
    for (unsigned i = 0; i < reader->side_count; i++)
        own->inputs[own->input_count++] = reader->sides[i].fd;
}

pgm_arrivals pgm_ip_link_receive(pgm_link *self, bool is_spinning)
{
    return pgm_reader_read(&((pgm_ip_link *)self)->reader, is_spinning);
}

void pgm_ip_link_count_drops(pgm_link *self)
{
    pgm_reader_count_drops(&((pgm_ip_link *)self)->reader);
}

bool pgm_ip_link_check_group(const pgm_ip_link *link, const pgm_addr *group, bool is_fit,
                             pgm_error_t **error)
{
    if (group->family == link->family && is_fit)
        return true;
    char text[PGM_ADDRESS_STRLEN];
    pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_XDEV, "\"%s\" is not %s",
                  pgm_addr_format(group, text, sizeof text),
                  link->family == AF_INET ? "an IPv4 multicast group, such as 239.192.0.1"
                                          : "an IPv6 multicast group, such as ff18::8000:1");
    return false;
}
