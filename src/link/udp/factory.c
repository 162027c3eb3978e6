#include "link/udp/factory.h"

#include "link/udp/encapsulations.h"
#include "link/udp/multicast.h"
#include "link/udp/unicast.h"
#include "os/system.h"

#include <stdlib.h>

typedef struct ip_factory {
    pgm_link_factory public;
    int family;
    pgm_encapsulation *encapsulation;
} ip_factory;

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

static bool guess_unicast_interface(int family, const pgm_config *config, pgm_interface *found)
{
    const pgm_addr_list *peers = config->to.count ? &config->to : &config->from;
    const pgm_addr local = peers->count ? address_towards(peers->items[0]) : (pgm_addr){ 0 };
    if (local.family == family && pgm_interface_select(0, &local, family, found, NULL))
        return true;
    if (pgm_interface_default(family, NULL, found, NULL))
        return true;

    pgm_interfaces list;
    if (!pgm_interfaces_list(&list, NULL))
        return false;
    bool has_one = false;
    for (size_t i = 0; i < list.count; i++) {
        const pgm_interface *item = &list.items[i];
        if (item->address.family == family && (item->flags & IFF_UP) &&
            (!has_one || (found->flags & IFF_LOOPBACK))) {
            *found = *item;
            has_one = true;
        }
    }
    pgm_interfaces_free(&list);
    return has_one;
}

static bool check_family(const pgm_interface *interface, int family, pgm_error_t **error)
{
    errno = EADDRNOTAVAIL;
    return interface->address.family == family ||
           pgm_system_fail(error, "interface %s has no IPv%d address", interface->name,
                           family == AF_INET ? 4 : 6);
}

static bool choose_first(int family, const pgm_link_request *request, pgm_interface *chosen,
                         pgm_error_t **error)
{
    return pgm_interface_select(request->interface, &request->address, family, chosen, error) &&
           check_family(chosen, family, error);
}

static bool choose_second(int family, const char *name, pgm_interface chosen[2],
                          pgm_error_t **error)
{
    if (!pgm_interface_find(name, family, &chosen[1], error) ||
        !check_family(&chosen[1], family, error))
        return false;
    errno = EADDRINUSE;
    return chosen[1].index != chosen[0].index ||
           pgm_system_fail(error, "redundant=%s is the first interface again; name another", name);
}

static unsigned open_unicast(int family, pgm_ip_plan *plan, pgm_link *links[], pgm_error_t **error)
{
    const pgm_link_request *request = plan->request;
    const bool is_named = request->interface != 0 || !pgm_addr_is_unspecified(&request->address);
    if ((is_named || !guess_unicast_interface(family, request->config, &plan->interface)) &&
        !choose_first(family, request, &plan->interface, error))
        return 0;
    plan->path_count = 1;
    plan->is_local_only = is_named && (plan->interface.flags & IFF_LOOPBACK);
    links[0] = pgm_unicast_link_open(plan, error);
    return links[0] != NULL;
}

static unsigned open_multicast(int family, pgm_ip_plan *plan, pgm_link *links[],
                               pgm_error_t **error)
{
    const pgm_config *config = plan->request->config;
    pgm_interface chosen[PGM_MAX_PATHS] = { 0 };
    plan->path_count = config->redundant[0] ? 2 : 1;
    if (!choose_first(family, plan->request, chosen, error) ||
        (plan->path_count > 1 && !choose_second(family, config->redundant, chosen, error)))
        return 0;
    if (!config->habits.binds_while_link_is_down &&
        !((chosen[0].flags | chosen[1].flags) & IFF_UP)) {
        errno = ENETDOWN;
        return pgm_system_fail(error, "interface %s is down; try: ip link set %.*s up",
                               chosen->name, (int)strcspn(chosen->name, ":"), chosen->name);
    }
    for (plan->path = 0; plan->path < plan->path_count; plan->path++) {
        plan->interface = chosen[plan->path];
        links[plan->path] = pgm_multicast_link_open(plan, error);
        if (!links[plan->path]) {
            while (plan->path-- > 0)
                links[plan->path]->ops->destroy(links[plan->path]);
            return 0;
        }
    }
    return plan->path_count;
}

static unsigned open_links(pgm_link_factory *factory, const pgm_link_request *request,
                           pgm_link *links[PGM_MAX_PATHS], pgm_error_t **error)
{
    const ip_factory *self = (ip_factory *)factory;
    pgm_ip_plan plan = { .request = request, .encapsulation = self->encapsulation };
    if (request->config->unicast)
        return open_unicast(self->family, &plan, links, error);

    /* Listening starts before looking, so that no change falls between the two. */
    pgm_interface_monitor *monitor = pgm_monitor_get();
    if (!monitor)
        return pgm_system_fail(error, "cannot follow the interfaces");
    plan.monitor_mark = pgm_monitor_mark(monitor);
    const unsigned count = open_multicast(self->family, &plan, links, error);
    pgm_monitor_put(monitor);
    return count;
}

static bool has_source_on_this_host(const pgm_config *config)
{
    for (uint32_t i = 0; i < config->from.count; i++) {
        const pgm_addr *source = &config->from.items[i];
        const pgm_addr local = address_towards(*source);
        if (pgm_addr_is_loopback(source) || pgm_addr_same_host(&local, source))
            return true;
    }
    return false;
}

static pgm_link *open_listener(pgm_link_factory *factory, const pgm_link_request *request,
                               const pgm_link *beside, bool *must_wait)
{
    const ip_factory *self = (ip_factory *)factory;
    pgm_ip_plan plan = { .request = request,
                         .encapsulation = self->encapsulation,
                         .path_count = 1,
                         .is_listener = true };
    pgm_interface_monitor *monitor = pgm_monitor_get();
    if (!monitor)
        return NULL;
    plan.monitor_mark = pgm_monitor_mark(monitor);
    pgm_link *link = NULL;
    if (pgm_interface_select(beside->interface, &beside->address, self->family, &plan.interface,
                             NULL))
        link = pgm_multicast_link_open(&plan, NULL);
    pgm_monitor_put(monitor);
    *must_wait = has_source_on_this_host(request->config);
    return link;
}

static void destroy(pgm_link_factory *factory)
{
    ip_factory *self = (ip_factory *)factory;
    self->encapsulation->destroy(self->encapsulation);
    free(self);
}

pgm_link_factory *pgm_ip_factory_new(int family, int protocol, pgm_error_t **error)
{
    ip_factory *self = calloc(1, sizeof *self);
    if (!self) {
        pgm_system_fail(error, "cannot make a socket");
        return NULL;
    }
    *self = (ip_factory){
        .public = { .open = open_links, .destroy = destroy, .open_listener = open_listener },
        .family = family,
        .encapsulation = protocol == IPPROTO_PGM ? pgm_in_raw_ip(family, error) : pgm_in_udp(),
    };
    if (self->encapsulation)
        return &self->public;
    free(self);
    return NULL;
}
