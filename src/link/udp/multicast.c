#include "link/udp/multicast.h"

#include "base/log.h"
#include "link/udp/forwarding.h"
#include "link/udp/guests.h"
#include "os/clock.h"
#include "os/memberships.h"
#include "os/system.h"

#include <glib.h>

enum { LOOK_INTERVAL_US = 40000 };

typedef struct multicast_link {
    pgm_ip_link ip;
    pgm_interface_monitor *monitor;
    pgm_follower interface;
    bool (*follow_address)(pgm_ip_link *link);
    bool (*start_listening)(pgm_ip_link *link, const pgm_addr *group); /* NULL unless a listener */
    bool is_up;
    bool lacks_only_carrier;
    bool has_local_receivers; /* as of `looked_at`, while there is no carrier */
    uint64_t looked_at;
    pgm_target group;
    uint32_t joined_index; /* where the writer joined its own group, for TTL 0 */
    pgm_forwarding forwarding;
    pgm_guests guests;
} multicast_link;

/* Traffic that stays on the host needs no carrier. */
static bool can_carry(const multicast_link *link, unsigned flags)
{
    return (flags & IFF_UP) && ((flags & IFF_RUNNING) || link->ip.config->ttl == 0);
}

static pgm_addr with_port(const multicast_link *link, pgm_addr address)
{
    const pgm_config *config = link->ip.config;
    const uint32_t port =
        pgm_addr_is_multicast(&address) ? config->multicast_port : config->unicast_port;
    /* A relay may name a port of its own for requests. */
    const bool is_named = address.port && !pgm_addr_is_multicast(&address);
    address.port = !link->ip.has_ports ? 0 : is_named ? address.port : (uint16_t)port;
    /* The kernel reads the scope of link-local addresses only, and an SPM carries none. */
    address.scope = link->interface.index;
    return address;
}

/* Linux lets TTL 0 out onto the wire unless the host is a member of the group. */
static bool join_own_group(multicast_link *link)
{
    const int fd = link->ip.writer.fd;
    const int level = pgm_ip_level(link->ip.family);
    struct group_req request = { .gr_interface = link->joined_index };
    pgm_addr_to_sockaddr(&link->group.address, &request.gr_group);
    if (link->joined_index != 0)
        (void)setsockopt(fd, level, MCAST_LEAVE_GROUP, &request, sizeof request);
    request.gr_interface = link->joined_index = link->interface.index;
    return setsockopt(fd, level, MCAST_JOIN_GROUP, &request, sizeof request) == 0;
}

/* This only makes sends cheaper. IPv6 does without, because connecting can tie a socket to an
 * interface index for good. */
static void connect_to_group(multicast_link *link)
{
    struct sockaddr_storage name;
    const socklen_t length = pgm_addr_to_sockaddr(&link->group.address, &name);
    link->group.is_connected = link->ip.family == AF_INET && link->ip.has_ports &&
                               link->group.local.family == AF_UNSPEC &&
                               connect(link->ip.writer.fd, (struct sockaddr *)&name, length) == 0;
}

/* Points the link's multicast at its interface, as that is now. False with errno set. */
static bool aim(multicast_link *link)
{
    if (link->group.address.family == AF_UNSPEC)
        return true;
    const int fd = link->ip.writer.fd;
    const struct ip_mreqn interface = { .imr_ifindex = (int)link->interface.index };
    link->group.address = with_port(link, link->group.address);
    if (link->ip.family == AF_INET
            ? setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &interface, sizeof interface) != 0
            : !pgm_set_int_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, interface.imr_ifindex))
        return false;
    if (link->ip.config->ttl == 0 && !join_own_group(link))
        return false;
    connect_to_group(link);
    return true;
}

/* The writer stays bound to the first address, so each packet names the new one. */
static void move_to(multicast_link *link, const pgm_addr *address)
{
    char text[PGM_ADDRESS_STRLEN];
    pgm_link *self = &link->ip.public;
    self->address = *address;
    link->group.local =
        pgm_addr_same_host(address, &link->ip.first_address) ? (pgm_addr){ 0 } : *address;
    self->has_moved = true;
    pgm_addr_format(address, text, sizeof text);
    if (link->follow_address(&link->ip))
        pgm_log(PGM_LOG_LEVEL_NORMAL, PGM_LOG_ROLE_NETWORK,
                "going on from %s, the new address of %s", text, self->interface_name);
    else
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "cannot listen for NAKs on %s, the new address of %s: %s", text,
                self->interface_name, g_strerror(errno));
}

static void follow_interface(multicast_link *link)
{
    pgm_interface_state state;
    if (!pgm_follower_review(&link->interface, &link->ip.first_address, &link->ip.public.address,
                             &state))
        return;
    const bool has_address = state.address.family != AF_UNSPEC;
    const bool moves = has_address && !pgm_addr_same_host(&state.address, &link->ip.public.address);
    if (moves)
        move_to(link, &state.address);
    bool is_usable = has_address && (state.flags & IFF_UP);
    if (is_usable && (!link->is_up || state.is_new || moves))
        is_usable = aim(link);
    const bool is_up = is_usable && can_carry(link, state.flags);
    link->lacks_only_carrier = is_usable && !is_up;
    /* A source with one link reports this itself, as an event. */
    if (is_up != link->is_up && (link->ip.path_count > 1 || !link->ip.config->can_send))
        pgm_log(is_up ? PGM_LOG_LEVEL_NORMAL : PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the path through %s is %s", link->interface.name, is_up ? "back" : "down");
    link->is_up = is_up;
}

static bool review(pgm_link *self)
{
    multicast_link *link = (multicast_link *)self;
    const bool is_read = pgm_monitor_read(link->monitor);
    follow_interface(link);
    if (link->ip.groups.fd >= 0 && pgm_groups_review(&link->ip.groups))
        link->ip.reader.was_data_drained = false;
    return is_read;
}

static bool is_up(const pgm_link *self)
{
    return ((const multicast_link *)self)->is_up;
}

static bool change_membership(pgm_link *self, const pgm_membership *request, pgm_error_t **error)
{
    pgm_ip_link *link = (pgm_ip_link *)self;
    link->reader.was_data_drained = false;
    return pgm_ip_link_check_group(link, &request->group, pgm_addr_is_multicast(&request->group),
                                   error) &&
           pgm_groups_change(&link->groups, request, self->interface_name, error);
}

static void shut_out(pgm_link *self, const pgm_addr *source)
{
    pgm_ip_link *link = (pgm_ip_link *)self;
    link->reader.was_data_drained = false;
    pgm_groups_shut_out(&link->groups, source);
}

static bool needs_named_sources(const pgm_addr *group)
{
    return group->family == AF_INET ? group->bytes[0] == 232 : group->bytes[1] >> 4 == 3;
}

static bool listen_to(multicast_link *link, const pgm_addr *group, pgm_error_t **error)
{
    const pgm_config *config = link->ip.config;
    pgm_membership join = { .change = PGM_MEMBER_JOIN, .group = *group };
    if (needs_named_sources(group) && config->sources.count == 0) {
        join.change = PGM_MEMBER_INCLUDE_ONLY;
        join.sources = config->from.items;
        join.source_count = config->from.count;
    }
    const pgm_addr name = with_port(link, *group);
    return (link->start_listening(&link->ip, &name) ||
            pgm_system_fail(error, "cannot listen on UDP port %u", config->multicast_port)) &&
           change_membership(&link->ip.public, &join, error) && pgm_ip_link_tune(&link->ip, error);
}

static bool connect_link(pgm_link *self, const pgm_addr *send_group, pgm_error_t **error)
{
    multicast_link *link = (multicast_link *)self;
    if (link->start_listening)
        return listen_to(link, send_group, error);
    if (!pgm_ip_link_check_group(&link->ip, send_group, pgm_addr_is_multicast(send_group), error) ||
        !pgm_ip_link_tune(&link->ip, error))
        return false;
    link->group.address = *send_group;
    return !(link->is_up || link->lacks_only_carrier) || aim(link) ||
           pgm_system_fail(error, "cannot send multicast on %s", self->interface_name);
}

static void suspect_interface(multicast_link *link)
{
    const int reason = errno;
    pgm_follower_suspect(&link->interface);
    follow_interface(link);
    errno = reason;
}

/* With no carrier a source waits, so that nobody loses data. It cannot wait for those on its own
 * host, which still hear it. */
static bool can_deliver_locally(multicast_link *link, const pgm_outgoing *packet)
{
    const pgm_config *config = link->ip.config;
    if (!link->lacks_only_carrier || link->ip.path_count > 1)
        return false;
    if (packet->to)
        return pgm_addr_same_host(packet->to, &link->ip.public.address);
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    if (config->loop != 0 && now >= link->looked_at + LOOK_INTERVAL_US) {
        link->looked_at = now;
        const unsigned own = config->can_receive ? 1 : 0;
        link->has_local_receivers =
            pgm_group_members(link->interface.index, &link->group.address) > own &&
            (!link->ip.has_ports || pgm_port_listeners(&link->group.address) > own);
    }
    return link->has_local_receivers;
}

static size_t hand_to_kernel(multicast_link *link, const pgm_outgoing *packets, size_t count)
{
    const pgm_addr *to = packets->to;
    if (!to)
        return pgm_guests_are_present(&link->guests) || link->ip.config->relay.has_only_guests
                   ? pgm_guests_send_with_group(&link->guests, &link->group, packets, count)
                   : pgm_writer_send(&link->ip.writer, &link->group, packets, count);
    /* A request for another source names no port. */
    const bool is_for_guest = link->ip.config->can_send && !pgm_addr_is_multicast(to) &&
                              (link->ip.has_ports ? to->port != 0 : !link->ip.config->can_receive);
    if (is_for_guest)
        return pgm_guests_send_to_one(&link->guests, packets, count);
    const pgm_target target = { .address = with_port(link, *to), .local = link->group.local };
    return pgm_writer_send(&link->ip.writer, &target, packets, count);
}

static size_t send_packets(pgm_link *self, const pgm_outgoing *packets, size_t count)
{
    multicast_link *link = (multicast_link *)self;
    /* Beside a link that works, there is no hurry to learn that this one is back. */
    if (!link->is_up && link->ip.path_count == 1)
        suspect_interface(link);
    if (!link->is_up && !can_deliver_locally(link, packets)) {
        errno = ENETDOWN;
        return 0;
    }
    const size_t sent = hand_to_kernel(link, packets, count);
    if (sent < count && !packets->to && pgm_send_result_of(errno) == PGM_SEND_LINK_DOWN)
        suspect_interface(link);
    return sent;
}

static bool set_destinations(pgm_link *self, const pgm_addr *destinations, size_t count)
{
    multicast_link *link = (multicast_link *)self;
    return pgm_destinations_set(&link->guests.copies.destinations, destinations, count);
}

static bool pay(pgm_link *self)
{
    return pgm_guests_pay(&((multicast_link *)self)->guests);
}

static void forward(pgm_link *self, const pgm_incoming *origin, const uint8_t *bytes, size_t length)
{
    multicast_link *link = (multicast_link *)self;
    if (link->ip.has_ports && !pgm_forward(&link->forwarding, origin, bytes, length))
        link->ip.stats->send_errors++;
}

static bool admit_forwarded(multicast_link *link, pgm_incoming *datagram)
{
    if (!link->ip.config->can_send || link->ip.reader.path > 0 ||
        !pgm_forwarding_restore(&link->forwarding, datagram))
        return false;
    if (datagram->path >= link->ip.path_count)
        datagram->path = 0;
    datagram->to = with_port(link, link->ip.public.address);
    return datagram->from.family == link->ip.family;
}

/* Multicast that was not asked for. IPv6 gives a member its group from every interface on which any
 * socket has joined it, another link of ours included. Over IPv4 it is left over from a group that
 * was left, or else it was taken from a socket that has since bound the port with SO_REUSEPORT. */
static void note_stray(pgm_ip_link *link, pgm_input *input, const pgm_incoming *datagram)
{
    if (link->path_count == 1 || !pgm_groups_admit(&link->groups, datagram, 0))
        link->stats->dropped_foreign++;
    if (link->family == AF_INET && !input->hears_all_groups && link->reader.was_data_drained)
        pgm_input_hear_all_groups(input);
}

static bool admit(pgm_reader *reader, pgm_input *input, pgm_incoming *datagram, uint32_t interface)
{
    multicast_link *link = PGM_OWNER(reader, multicast_link, ip.reader);
    if (pgm_addr_is_multicast(&datagram->to)) {
        if (input == &reader->data && pgm_groups_admit(&link->ip.groups, datagram, interface))
            return true;
        note_stray(&link->ip, input, datagram);
        return false;
    }
    if (link->start_listening)
        return false;
    if (pgm_addr_same_host(&datagram->to, &pgm_forwarding_address))
        return admit_forwarded(link, datagram);
    return !input->hears_every_address || link->ip.path_count == 1 ||
           pgm_addr_same_host(&datagram->to, &link->ip.public.address);
}

static void destroy(pgm_link *self)
{
    multicast_link *link = (multicast_link *)self;
    pgm_interface_monitor *monitor = link->monitor;
    pgm_forwarding_free(&link->forwarding);
    pgm_copies_free(&link->guests.copies);
    pgm_unfollow(&link->interface);
    pgm_ip_link_free(&link->ip);
    pgm_monitor_put(monitor);
}

static bool open_sockets(multicast_link *link, const pgm_ip_plan *plan, pgm_error_t **error)
{
    pgm_encapsulation *kind = plan->encapsulation;
    pgm_guests_init(&link->guests, &link->ip);
    if (plan->is_listener) {
        link->start_listening = kind->start_listening;
        return kind->open_for_listening(kind, &link->ip, error);
    }
    const pgm_addr_list *to = &link->ip.config->to;
    if (to->count > 0 && !set_destinations(&link->ip.public, to->items, to->count))
        return pgm_system_fail(error, "cannot keep the list of destinations");
    return kind->open_for_multicast(kind, &link->ip, error);
}

pgm_link *pgm_multicast_link_open(const pgm_ip_plan *plan, pgm_error_t **error)
{
    static const pgm_link_ops ops = { .membership = change_membership,
                                      .connect = connect_link,
                                      .shut_out = shut_out,
                                      .set_destinations = set_destinations,
                                      .send = send_packets,
                                      .pay = pay,
                                      .receive = pgm_ip_link_receive,
                                      .count_drops = pgm_ip_link_count_drops,
                                      .forward = forward,
                                      .review = review,
                                      .is_up = is_up,
                                      .disown = pgm_ip_link_disown,
                                      .destroy = destroy };
    multicast_link *link = pgm_ip_link_new(sizeof *link, &ops, plan, error);
    if (!link)
        return NULL;
    pgm_link *self = &link->ip.public;
    link->monitor = pgm_monitor_get();
    if (!link->monitor)
        pgm_system_fail(error, "cannot follow the interfaces");
    if (!link->monitor || !open_sockets(link, plan, error)) {
        destroy(self);
        return NULL;
    }
    pgm_ip_link_list_descriptors(&link->ip);
    self->descriptors.interface_news = pgm_monitor_descriptor(link->monitor);
    self->traits =
        (pgm_link_traits){ .receivers_hear_each_other = true, .spms_name_the_way_back = true };
    link->ip.reader.admit = admit;
    link->ip.groups.fd = link->ip.config->can_receive ? link->ip.reader.data.fd : -1;
    link->ip.groups.monitor = link->monitor;
    link->ip.groups.poller = plan->request->poller;

    link->follow_address = plan->encapsulation->follow_address;
    link->is_up = can_carry(link, plan->interface.flags);
    link->lacks_only_carrier = !link->is_up && (plan->interface.flags & IFF_UP);
    if (!link->is_up && !plan->is_listener)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "interface %s is down or has no carrier; it is used once that changes",
                self->interface_name);
    link->interface.index = self->interface;
    g_strlcpy(link->interface.name, self->interface_name, sizeof link->interface.name);
    pgm_follow(&link->interface, link->monitor, plan->request->poller, plan->monitor_mark);
    return self;
}
