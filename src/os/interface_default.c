/* The interface to use when the program names none. */
#include "base/log.h"
#include "os/interfaces.h"
#include "os/netlink.h"
#include "os/resolve.h"

#include <glib.h>
#include <netinet/in.h>

static bool can_multicast(const pgm_interface *item)
{
    return (item->flags & (IFF_UP | IFF_MULTICAST | IFF_LOOPBACK)) == (IFF_UP | IFF_MULTICAST);
}

static bool has_carrier(const pgm_interface *item)
{
    return item->flags & IFF_RUNNING;
}

static bool is_routable(const pgm_interface *item)
{
    return item->address.scope == 0;
}

static bool is_loopback(const pgm_interface *item)
{
    return (item->flags & (IFF_UP | IFF_LOOPBACK)) == (IFF_UP | IFF_LOOPBACK);
}

/* Keeps those that pass, unless none does. */
static bool narrow(pgm_interfaces *candidates, bool (*passes)(const pgm_interface *))
{
    size_t kept = 0;

    for (size_t i = 0; i < candidates->count; i++) {
        if (passes(&candidates->items[i]))
            candidates->items[kept++] = candidates->items[i];
    }
    if (kept)
        candidates->count = kept;
    return kept > 0;
}

static bool has_outside_address(const pgm_interfaces *list, int family)
{
    for (size_t i = 0; i < list->count; i++) {
        const pgm_interface *item = &list->items[i];
        if (!(item->flags & IFF_LOOPBACK) && item->address.family == family)
            return true;
    }
    return false;
}

/* One entry for each interface that could carry the group. */
static pgm_interfaces find_candidates(const pgm_interfaces *list, int family)
{
    pgm_interfaces candidates = { g_new(pgm_interface, list->count + 1), 0 };

    for (size_t i = 0; i < list->count; i++) {
        if (pgm_interfaces_best(list, list->items[i].index, family) == &list->items[i])
            candidates.items[candidates.count++] = list->items[i];
    }
    if (narrow(&candidates, can_multicast)) {
        narrow(&candidates, has_carrier);
        narrow(&candidates, is_routable);
    } else if (has_outside_address(list, AF_INET) || has_outside_address(list, AF_INET6) ||
               !narrow(&candidates, is_loopback)) {
        /* Loopback would work, and silently keep the data from the network. */
        candidates.count = 0;
    }
    return candidates;
}

static void explain(const pgm_interfaces *list, const pgm_interfaces *candidates,
                    const pgm_addr *group, pgm_error_t **error)
{
    g_autofree char *names = pgm_interfaces_describe(candidates->count ? candidates : list);
    char address[INET6_ADDRSTRLEN];

    pgm_addr_format(group, address, sizeof address);
    if (candidates->count)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NOTUNIQ,
                      "no route says which interface to use for multicast; name one, as in "
                      "\"%s;%s\": %s",
                      candidates->items[0].name, address, names);
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NODEV,
                      "no interface is up, can multicast and has an %s address; this host has %s",
                      pgm_family_name(group->family), names);
}

static bool choose(const pgm_interfaces *list, const pgm_addr *group, pgm_interface *found,
                   pgm_error_t **error)
{
    const pgm_interface *chosen = pgm_interfaces_best(list, pgm_route_lookup(group), group->family);
    pgm_interfaces candidates = find_candidates(list, group->family);

    /* IPv6 routes groups through every interface, even one that nobody has configured. */
    if (candidates.count == 1 && (!chosen || !is_routable(chosen))) {
        chosen = &candidates.items[0];
        if (is_loopback(chosen))
            pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                    "only %s has an address, so no other host can take part", chosen->name);
    }
    if (chosen)
        *found = *chosen;
    else
        explain(list, &candidates, group, error);
    pgm_interfaces_free(&candidates);
    return chosen != NULL;
}

bool pgm_interface_default(int family, const pgm_addr *group, pgm_interface *found,
                           pgm_error_t **error)
{
    const bool has_group = group && group->family != AF_UNSPEC;
    pgm_interfaces list;

    if (!pgm_interfaces_list(&list, error))
        return false;
    if (family == AF_UNSPEC && !has_outside_address(&list, AF_INET) &&
        has_outside_address(&list, AF_INET6))
        family = AF_INET6;

    const pgm_addr target = has_group ? *group : pgm_default_group(family);
    const bool is_found = target.scope
                              ? pgm_interfaces_take(&list, target.scope, AF_INET6, found, error)
                              : choose(&list, &target, found, error);
    pgm_interfaces_free(&list);
    return is_found;
}
