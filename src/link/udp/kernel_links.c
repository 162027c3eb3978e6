/* Chooses a socket's interfaces, and follows them as they go down, vanish and return. */
#include "link/udp/kernel.h"

#include "base/log.h"

#include <glib.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <unistd.h>

/* Without it a socket still works, but learns of changes only when a send fails. */
static int open_monitor(int family)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    const struct sockaddr_nl subjects = {
        .nl_family = AF_NETLINK,
        .nl_groups = RTMGRP_LINK | (family == AF_INET ? RTMGRP_IPV4_IFADDR : RTMGRP_IPV6_IFADDR),
    };
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&subjects, sizeof subjects) != 0)
        pgm_close_descriptor(&fd);
    return fd;
}

/* This host's address on the route to a peer, or none. Sends nothing. */
static pgm_addr address_towards(pgm_addr peer)
{
    struct sockaddr_storage name;
    peer.port = 1;
    socklen_t length = pgm_addr_to_sockaddr(&peer, &name);
    pgm_addr local = { 0 };
    int fd = socket(peer.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&name, length) == 0 &&
        getsockname(fd, (struct sockaddr *)&name, &length) == 0)
        local = pgm_addr_from_sockaddr((struct sockaddr *)&name);
    pgm_close_descriptor(&fd);
    return local;
}

/* Unicast follows the routing table, so its interface only lends an address and an MTU. */
static bool guess_unicast_interface(const pgm_kernel *kernel, pgm_interface *found)
{
    const pgm_config *config = kernel->config;
    const pgm_addr_list *peers = config->to.count ? &config->to : &config->from;
    const pgm_addr local = peers->count ? address_towards(peers->items[0]) : (pgm_addr){ 0 };
    if (local.family == kernel->family &&
        pgm_interface_select(0, &local, kernel->family, found, NULL))
        return true;
    if (pgm_interface_default(kernel->family, NULL, found, NULL))
        return true;

    pgm_interfaces list;
    if (!pgm_interfaces_list(&list, NULL))
        return false;
    bool has_one = false;
    for (size_t i = 0; i < list.count; i++) {
        const pgm_interface *item = &list.items[i];
        if (item->address.family == kernel->family && (item->flags & IFF_UP) &&
            (!has_one || (found->flags & IFF_LOOPBACK))) {
            *found = *item;
            has_one = true;
        }
    }
    pgm_interfaces_free(&list);
    return has_one;
}

/* Traffic that stays on the host needs no carrier. */
static bool can_carry(const pgm_kernel *kernel, unsigned flags)
{
    return (flags & IFF_UP) && ((flags & IFF_RUNNING) || kernel->config->ttl == 0);
}

static bool add_path(pgm_kernel *kernel, const pgm_interface *interface, pgm_error_t **error)
{
    pgm_transport *self = &kernel->public;
    pgm_path *path = &kernel->paths[self->path_count];
    if (interface->address.family != kernel->family) {
        errno = EADDRNOTAVAIL;
        return pgm_kernel_fail(error, "interface %s has no IPv%d address", interface->name,
                               kernel->family == AF_INET ? 4 : 6);
    }
    if (self->path_count > 0 && interface->index == kernel->paths[0].link.index) {
        errno = EADDRINUSE;
        return pgm_kernel_fail(error, "redundant=%s is the first interface again; name another",
                               kernel->config->redundant);
    }
    path->link.index = interface->index;
    g_strlcpy(path->link.name, interface->name, sizeof path->link.name);
    path->link.name[strcspn(path->link.name, ":")] = '\0';
    path->is_up = kernel->config->unicast || can_carry(kernel, interface->flags);
    self->addresses[self->path_count] = interface->address;
    self->addresses[self->path_count].port = 0;
    if (self->path_count == 0 || interface->mtu < self->interface_mtu)
        self->interface_mtu = interface->mtu;
    self->path_count++;
    return true;
}

bool pgm_links_choose(pgm_kernel *kernel, uint32_t interface, const pgm_addr *address,
                      pgm_error_t **error)
{
    pgm_transport *self = &kernel->public;
    const pgm_config *config = kernel->config;
    /* Listening starts before looking, so that no change falls between the two. */
    if (kernel->monitor < 0 && !config->unicast)
        kernel->monitor = open_monitor(kernel->family);

    pgm_interface first;
    pgm_interface second = { 0 };
    const bool is_named = interface != 0 || (address && !pgm_addr_is_unspecified(address));
    const bool is_guessed = config->unicast && !is_named && guess_unicast_interface(kernel, &first);
    self->path_count = 0;
    if (!is_guessed && !pgm_interface_select(interface, address, kernel->family, &first, error))
        return false;
    if (!add_path(kernel, &first, error))
        return false;
    if (config->redundant[0] &&
        !(pgm_interface_find(config->redundant, kernel->family, &second, error) &&
          add_path(kernel, &second, error)))
        return false;
    if (!config->habits.binds_while_link_is_down && !config->unicast &&
        !((first.flags | second.flags) & IFF_UP)) {
        errno = ENETDOWN;
        return pgm_kernel_fail(error, "interface %s is down; try: ip link set %s up", first.name,
                               kernel->paths[0].link.name);
    }
    for (unsigned i = 0; i < self->path_count; i++)
        if (!kernel->paths[i].is_up)
            pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                    "interface %s is down or has no carrier; it is used once that changes",
                    kernel->paths[i].link.name);
    kernel->is_local_only = is_named && (first.flags & IFF_LOOPBACK);
    g_strlcpy(self->interface_name, kernel->paths[0].link.name, sizeof self->interface_name);
    if (config->habits.sends_ip_fragments && config->can_send && config->mtu > self->interface_mtu)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "an MTU of %u is more than the %u of %s, so full packets leave as IP fragments",
                config->mtu, self->interface_mtu, self->interface_name);
    return true;
}

static void refresh_path(pgm_kernel *kernel, unsigned number, const pgm_interfaces *list,
                         uint32_t deleted)
{
    pgm_path *path = &kernel->paths[number];
    const uint32_t index = if_nametoindex(path->link.name);
    bool is_up = false;
    for (size_t i = 0; i < list->count && !is_up; i++) {
        const pgm_interface *item = &list->items[i];
        is_up = item->index == index && can_carry(kernel, item->flags) &&
                pgm_addr_same_host(&item->address, &kernel->public.addresses[number]);
    }
    const bool is_same = index == path->link.index && deleted != index && deleted != UINT32_MAX;
    path->link.index = index;
    if (is_up && !(path->is_up && is_same))
        is_up = pgm_sockets_aim(kernel, path);
    /* A source with one path reports this itself, as an event. */
    if (is_up != path->is_up && (kernel->public.path_count > 1 || !kernel->config->can_send))
        pgm_log(is_up ? PGM_LOG_LEVEL_NORMAL : PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the path through %s is %s", path->link.name, is_up ? "back" : "down");
    path->is_up = is_up;
}

/* Returns whether anything changed. *deleted becomes the index of an interface of ours that was
 * deleted, or UINT32_MAX if there were several or news was lost. */
static bool read_news(const pgm_kernel *kernel, uint32_t *deleted)
{
    bool has_news = false;
    for (;;) {
        /* Each datagram is one notice, and its head says enough. */
        struct {
            struct nlmsghdr header;
            struct ifinfomsg link;
        } notice = { 0 };
        const ssize_t length = recv(kernel->monitor, &notice, sizeof notice, 0);
        if (length < 0 && errno == ENOBUFS) {
            *deleted = UINT32_MAX;
        } else if (length < 0) {
            return has_news;
        } else if (notice.header.nlmsg_type == RTM_DELLINK && notice.link.ifi_family == AF_UNSPEC &&
                   pgm_groups_use_interface(kernel, (uint32_t)notice.link.ifi_index)) {
            *deleted = *deleted ? UINT32_MAX : (uint32_t)notice.link.ifi_index;
        }
        has_news = true;
    }
}

void pgm_links_check(pgm_kernel *kernel)
{
    uint32_t deleted = 0;
    if (kernel->config->unicast)
        return;
    if (kernel->monitor >= 0 && !read_news(kernel, &deleted) && !kernel->are_links_stale)
        return;
    pgm_interfaces list;
    if (kernel->are_links_stale)
        deleted = UINT32_MAX;
    kernel->are_links_stale = !pgm_interfaces_list(&list, NULL);
    if (kernel->are_links_stale)
        return;
    for (unsigned i = 0; i < kernel->public.path_count; i++)
        refresh_path(kernel, i, &list, deleted);
    pgm_interfaces_free(&list);
    pgm_groups_renew(kernel, deleted);
}
