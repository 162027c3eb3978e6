/* PGM inside UDP. A multicast link opens with up to four sockets:
 *   group      any address, multicast port; if it receives, and the only one that joins
 *   upstream   this host's address, unicast port; NAKs for a source
 *   forwarded  127.255.255.255, unicast port; NAKs that the kernel gave to another socket
 *   writer     this host's address, any port; never read
 * A unicast link has one for both ways, so that replies find it, also through NAT. A listener
 * has one, bound to its group. */
#include "link/udp/encapsulations.h"

#include "base/chain.h"
#include "base/kernel_abi.h"
#include "base/log.h"
#include "link/udp/forwarding.h"
#include "os/system.h"

static int open_socket(int family)
{
    const int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && family == AF_INET6)
        pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    return fd;
}

typedef bool binder(pgm_input *input, const pgm_addr *address);

static bool bind_alone(pgm_input *input, const pgm_addr *address)
{
    return pgm_bind_socket(input->fd, address, input->port);
}

/* Linux has two ways to share a port, and OpenPGM uses SO_REUSEPORT alone. Among sockets bound that
 * way, an IPv4 multicast packet that just one of them wants may be given to any of them. So a
 * socket binds the other way if it can, and sets that flag afterwards only to let others in. */
static bool bind_shared(pgm_input *input, const pgm_addr *address)
{
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEADDR, 1);
    const bool is_bound = bind_alone(input, address);
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (is_bound)
        return true;
    if (address->family == AF_INET && pgm_addr_is_unspecified(address))
        pgm_input_hear_all_groups(input);
    return bind_alone(input, address);
}

static bool bind_later(pgm_input *input, const pgm_addr *address)
{
    (void)input;
    (void)address;
    return true;
}

static bool is_port_free_at(const pgm_addr *address, uint16_t port)
{
    int fd = open_socket(address->family);
    const bool is_free = fd >= 0 && pgm_bind_socket(fd, address, port);
    pgm_close_descriptor(&fd);
    return is_free;
}

/* As bind_alone(), but beside listeners, which are bound to their groups and take no unicast. */
static bool bind_beside_listeners(pgm_input *input, const pgm_addr *address)
{
    if (bind_alone(input, address))
        return true;
    const pgm_ip_link *link = PGM_OWNER(input, pgm_ip_link, reader.data);
    if (errno != EADDRINUSE)
        return false;
    if (!is_port_free_at(&link->public.address, input->port)) {
        errno = EADDRINUSE;
        return false;
    }
    pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEADDR, 1);
    return bind_alone(input, address) && pgm_set_int_option(input->fd, SOL_SOCKET, SO_REUSEADDR, 0);
}

static bool open_input(const pgm_ip_link *link, pgm_input *input, const pgm_addr *address,
                       uint32_t port, binder *bind_input)
{
    *input = (pgm_input){ .fd = open_socket(address->family), .port = (uint16_t)port };
    if (input->fd < 0)
        return false;
    pgm_input_prepare(input, address->family, link->config);
    if (!bind_input(input, address))
        pgm_close_descriptor(&input->fd);
    return input->fd >= 0;
}

static bool open_data_input(pgm_ip_link *link, const pgm_addr *address, uint32_t port,
                            binder *bind_input)
{
    if (!open_input(link, &link->reader.data, address, port, bind_input))
        return false;
    if (link->config->offload && link->config->can_receive &&
        !pgm_set_int_option(link->reader.data.fd, SOL_UDP, UDP_GRO, 1))
        link->stats->offload_fallbacks++;
    return true;
}

static bool open_side_input(pgm_ip_link *link, const pgm_addr *address)
{
    pgm_reader *reader = &link->reader;
    const bool is_open = open_input(link, &reader->sides[reader->side_count], address,
                                    link->config->unicast_port, bind_shared);
    reader->side_count += is_open;
    return is_open;
}

static bool listen_for_requests(pgm_ip_link *link, pgm_error_t **error)
{
    const pgm_config *config = link->config;
    const pgm_addr any = { .family = AF_INET };
    /* An IPv4 socket on any address hears what is forwarded too, which spares a descriptor. But one
     * on this host's own address gets a NAK ahead of the receivers that share its port. */
    const bool hears_forwarded =
        link->family == AF_INET && config->can_receive &&
        (link->path_count == 1 || config->unicast_port == config->multicast_port);
    const bool takes_any = hears_forwarded && config->unicast_port != config->multicast_port;
    if (!open_side_input(link, takes_any ? &any : &link->public.address))
        return pgm_system_fail(error, "cannot listen for NAKs on UDP port %u of %s",
                               config->unicast_port, link->public.interface_name);
    if (!hears_forwarded && link->reader.path == 0 &&
        !open_side_input(link, &pgm_forwarding_address))
        pgm_log(PGM_LOG_LEVEL_MINOR, PGM_LOG_ROLE_NETWORK,
                "without IPv4 on loopback, a second source on UDP port %u can take this one's NAKs",
                config->unicast_port);
    return true;
}

static bool open_for_multicast(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    (void)self;
    const pgm_config *config = link->config;
    const pgm_addr any = { .family = (uint16_t)link->family };
    if (config->can_receive && !open_data_input(link, &any, config->multicast_port, bind_shared))
        return pgm_system_fail(error, "cannot listen on UDP port %u", config->multicast_port);
    if (config->can_send && !listen_for_requests(link, error))
        return false;
    link->writer.fd = open_socket(link->family);
    return link->writer.fd >= 0 ? pgm_ip_link_bind_writer(link, error)
                                : pgm_system_fail(error, "cannot open a UDP socket");
}

/* A socket cannot be bound again, and programs poll the first one, so it stays beside the new. */
static bool follow_address(pgm_ip_link *link)
{
    pgm_reader *reader = &link->reader;
    if (!link->config->can_send)
        return true;
    if (link->public.has_unlisted_input)
        pgm_close_descriptor(&reader->sides[--reader->side_count].fd);
    link->public.has_unlisted_input = false;
    if (pgm_addr_same_host(&link->public.address, &link->first_address))
        return true;
    if (!open_side_input(link, &link->public.address))
        return false;
    pgm_set_int_option(reader->sides[reader->side_count - 1].fd, SOL_SOCKET, SO_RCVBUF,
                       (int)link->stats->receive_buffer);
    link->public.has_unlisted_input = true;
    return true;
}

static bool open_for_unicast(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    (void)self;
    const pgm_config *config = link->config;
    const pgm_addr any = { .family = (uint16_t)link->family };
    const bool takes_subscriptions = config->can_send && config->max_subscribers > 0;
    const bool is_listed = config->can_receive && config->from.count == 0;
    const uint32_t port = takes_subscriptions || is_listed ? config->multicast_port : 0;
    if (!open_data_input(link, link->is_local_only ? &link->public.address : &any, port,
                         bind_beside_listeners))
        return pgm_system_fail(error, "cannot listen on UDP port %u%s", port,
                               errno == EADDRINUSE ? ": a unicast port serves one socket, but any "
                                                     "number of receivers can subscribe with from="
                                                   : "");
    link->writer.fd = link->reader.data.fd;
    struct sockaddr_storage name = { 0 };
    if (getsockname(link->writer.fd, (struct sockaddr *)&name, &(socklen_t){ sizeof name }) == 0)
        link->public.port = pgm_addr_from_sockaddr((struct sockaddr *)&name).port;
    return true;
}

static bool open_for_listening(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    (void)self;
    return open_data_input(link, &link->public.address, link->config->multicast_port, bind_later) ||
           pgm_system_fail(error, "cannot open a UDP socket");
}

static bool start_listening(pgm_ip_link *link, const pgm_addr *group)
{
    return bind_shared(&link->reader.data, group);
}

static void keep(pgm_encapsulation *self)
{
    (void)self;
}

pgm_encapsulation *pgm_in_udp(void)
{
    static pgm_encapsulation udp = { .scheme = "epgm",
                                     .header_size = PGM_UDP_HEADER_SIZE,
                                     .has_ports = true,
                                     .open_for_multicast = open_for_multicast,
                                     .open_for_unicast = open_for_unicast,
                                     .open_for_listening = open_for_listening,
                                     .start_listening = start_listening,
                                     .follow_address = follow_address,
                                     .destroy = keep };
    return &udp;
}
