/* The interface, the routes to the group and back to peers, and the reverse-path filter. */
#include "os/netlink.h"
#include "patient.h"
#include "tool.h"

#include <errno.h>
#include <unistd.h>

enum { STRICT = 1, PGM_PROTOCOL = 113 };

struct interface_name {
    char text[IF_NAMESIZE];
};

/* The device's own name: an address may have a label such as eth0:1. */
static struct interface_name name_of(uint32_t index)
{
    struct interface_name name = { "?" };

    if_indextoname(index, name.text);
    return name;
}

static const char *route_command(const patient *self)
{
    return self->family == AF_INET ? "sudo ip route replace" : "sudo ip -6 route replace";
}

/* Returns whether the interface can carry packets. */
static bool check_state(patient *self, const pgm_interface *link)
{
    const char *name = link->name;
    finding *found = NULL;

    if (!(link->flags & IFF_UP)) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "interface-down", "%s is down", name);
        finding_cause(found, "It was never brought up, or was taken down.");
        finding_fix(found, "sudo ip link set %s up", name);
    } else if (!(link->flags & IFF_RUNNING)) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "no-carrier", "%s has no link", name);
        finding_cause(found, "The cable is out, or the switch's port is down.");
        finding_fix(found, "# plug it in or enable the port, then check with: ethtool %s", name);
    } else if (link->address.family != self->family) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "no-address", "%s has no %s address",
                            name, self->family == AF_INET ? "IPv4" : "IPv6");
        finding_cause(found,
                      "A source needs one to get NAKs at, and a receiver to send them from.");
        finding_fix(found, "sudo ip address add ADDRESS/PREFIX dev %s", name);
    } else if (!(link->flags & (IFF_MULTICAST | IFF_LOOPBACK)) && !self->config.unicast) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "no-multicast",
                            "Multicast is off on %s", name);
        finding_cause(found, "The interface lacks the MULTICAST flag. If its network cannot carry "
                             "multicast, give receivers the source's address with from=.");
        finding_fix(found, "sudo ip link set %s multicast on", name);
    }
    return found == NULL;
}

static void check_link(patient *self, const pgm_interface *link)
{
    if (!check_state(self, link))
        return;
    if (self->config.mtu > link->mtu) {
        g_autofree char *mtu = g_strdup_printf("%u", link->mtu);
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "mtu",
                                     "mtu=%u is over the %u bytes that %s carries",
                                     self->config.mtu, link->mtu, link->name);
        finding_cause(found, "Full packets cannot leave or arrive.");
        suggest_option(self, found, "mtu", mtu);
        return;
    }
    finding_add(self->findings, SEVERITY_OK, "interface", "%s is up, with %s and an MTU of %u",
                link->name, address_text(&link->address).text, link->mtu);
    if (link->flags & IFF_LOOPBACK) {
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "loopback",
                                     "%s reaches this host only", link->name);
        finding_cause(found, "It is the loopback interface; name another to reach other hosts.");
    } else if (link->mtu < 1500 && self->config.mtu == 0) {
        g_autofree char *mtu = g_strdup_printf("%u", link->mtu);
        finding *found =
            finding_add(self->findings, SEVERITY_WARNING, "small-mtu",
                        "The MTU of %s is %u, under the usual 1500", link->name, link->mtu);
        finding_cause(found, "A source on another host sends up to 1500 bytes unless told not to, "
                             "and those packets never get here. Give every host the same mtu.");
        suggest_option(self, found, "mtu", mtu);
    }
}

/* The library finds usable interfaces only; a broken one of that name is what we are after. */
static bool find_by_name(const char *name, int family, pgm_interface *found)
{
    pgm_interfaces all = { 0 };
    bool exists = false;

    pgm_interfaces_list(&all, NULL);
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i].name, name) == 0 &&
            (!exists || all.items[i].address.family == family)) {
            *found = all.items[i];
            exists = true;
        }
    }
    pgm_interfaces_free(&all);
    return exists;
}

static bool check_named(patient *self, const char *name, pgm_interface *link)
{
    pgm_error_t *error = NULL;
    bool exists = pgm_interface_find(name, self->family, link, &error) ||
                  find_by_name(name, self->family, link);

    if (exists) {
        check_link(self, link);
    } else {
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "no-interface",
                                     "No interface matches %s", name);
        finding_cause(found, "%s", error->message);
        finding_fix(found, "ip -brief address  # and name one of those in the endpoint");
    }
    pgm_error_free(error);
    return exists;
}

static const char *all_groups(const patient *self)
{
    return self->family == AF_INET ? "224.0.0.0/4" : "multicast ff00::/8 table local metric 1";
}

/* A route for the one group outranks any that leads elsewhere, and leaves other groups alone. In
 * IPv6 every interface has a multicast route of its own, in the local table with metric 256. */
static void suggest_group_route(const patient *self, finding *found, const pgm_addr *group)
{
    const bool is_ipv4 = self->family == AF_INET;

    finding_fix(found, "%s %s%s%s dev %s", route_command(self), is_ipv4 ? "" : "multicast ",
                address_text(group).text, is_ipv4 ? "" : " table local metric 1",
                self->interface.name);
}

static bool check_unnamed(patient *self)
{
    const pgm_addr *group = &g_array_index(self->groups, pgm_addr, 0);
    pgm_error_t *error = NULL;

    if (pgm_interface_default(self->family, group, &self->interface, &error)) {
        check_link(self, &self->interface);
        return true;
    }
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "no-route",
                                 "No route leads to %s, and the endpoint names no interface",
                                 address_text(group).text);
    finding_cause(found, "%s", error->message);
    finding_fix(found, "%s %s dev INTERFACE  # or name it in the endpoint", route_command(self),
                all_groups(self));
    pgm_error_free(error);
    return false;
}

static void check_raw_sockets(patient *self)
{
    int fd = socket(self->family, SOCK_RAW | SOCK_CLOEXEC, PGM_PROTOCOL);

    if (fd >= 0) {
        close(fd);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "no-raw-socket",
                                 "This user cannot open raw sockets: %s", g_strerror(errno));
    finding_cause(found, "pgm:// needs CAP_NET_RAW. epgm:// runs over UDP and needs nothing.");
    finding_fix(found, "sudo setcap cap_net_raw+ep PROGRAM  # or use epgm:// on every host");
}

void check_interface(patient *self)
{
    pgm_interface second;

    self->has_interface = self->endpoint.interface[0]
                              ? check_named(self, self->endpoint.interface, &self->interface)
                              : check_unnamed(self);
    if (self->has_interface)
        g_strlcpy(self->interface.name, name_of(self->interface.index).text, IF_NAMESIZE);
    if (self->config.redundant[0])
        check_named(self, self->config.redundant, &second);
    if (self->endpoint.is_raw)
        check_raw_sockets(self);
}

static void check_group_route(patient *self)
{
    const pgm_addr *group = &g_array_index(self->groups, pgm_addr, 0);
    const char *name = self->interface.name;
    uint32_t index = pgm_route_lookup(group);
    finding *found = NULL;

    if (index == self->interface.index) {
        finding_add(self->findings, SEVERITY_OK, "route", "%s is routed through %s",
                    address_text(group).text, name);
        return;
    }
    if (index == 0) {
        found = finding_add(self->findings, SEVERITY_WARNING, "no-route", "No route leads to %s",
                            address_text(group).text);
        finding_cause(found,
                      "There is neither a multicast route nor a default route. pgmcast uses %s "
                      "regardless, but other programs that name no interface cannot send or join.",
                      name);
        finding_fix(found, "%s %s dev %s", route_command(self), all_groups(self), name);
    } else {
        found = finding_add(self->findings, SEVERITY_NOTE, "route-elsewhere",
                            "%s is routed through %s, not %s", address_text(group).text,
                            name_of(index).text, name);
        finding_cause(found, "This endpoint uses %s; a program that names no interface does not.",
                      name);
        suggest_group_route(self, found, group);
    }
}

static void suggest_no_filter(const patient *self, finding *found)
{
    const char *name = self->interface.name;

    /* With slashes, since the name of a VLAN has a dot. */
    finding_fix(found, "sudo sysctl -w net/ipv4/conf/all/rp_filter=0 net/ipv4/conf/%s/rp_filter=0",
                name);
}

/* Returns whether the filter drops that peer's packets. */
static bool check_peer(patient *self, const pgm_addr *peer, gint64 filter)
{
    uint32_t index = pgm_route_lookup(peer);
    bool is_elsewhere = index != self->interface.index && index != if_nametoindex("lo") &&
                        !self->config.redundant[0];
    bool is_filtered = filter > 0 && (index == 0 || (filter == STRICT && is_elsewhere));
    const struct address_text address = address_text(peer);
    finding *found = NULL;

    if (is_filtered) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "rp-filter",
                            "The reverse-path filter drops all that %s sends", address.text);
        finding_cause(found,
                      "rp_filter is %d, and the route back to it does not leave by %s. "
                      "tcpdump shows its packets, but no socket gets them.",
                      (int)filter, self->interface.name);
        suggest_no_filter(self, found);
    }
    if (index == 0) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "no-route-back",
                            "No route leads to %s", address.text);
        finding_cause(found, "NAKs go to the source by unicast, so nothing can be repaired.");
        finding_fix(found, "%s %s dev %s  # add via ROUTER if it is behind one",
                    route_command(self), address.text, self->interface.name);
    } else if (!is_filtered) {
        finding_add(self->findings, SEVERITY_OK, "route-back", "%s is routed through %s",
                    address.text, name_of(index).text);
    }
    return is_filtered;
}

/* With no peer to go by, judges from where the default route leads. */
static void check_filter_setting(patient *self, gint64 filter)
{
    const pgm_addr far_away = { .family = AF_INET, .bytes = { 198, 51, 100, 1 } };
    uint32_t index = pgm_route_lookup(&far_away);
    const char *name = self->interface.name;

    if (filter == 0 || self->peers->len > 0 || index == self->interface.index ||
        (filter != STRICT && index != 0)) {
        finding_add(self->findings, SEVERITY_OK, "rp-filter-passes",
                    "The reverse-path filter lets sources in (rp_filter is %d)", (int)filter);
        return;
    }
    finding *found =
        finding_add(self->findings, index ? SEVERITY_WARNING : SEVERITY_NOTE, "rp-filter",
                    "The reverse-path filter drops sources that are not routed through %s", name);
    finding_cause(found,
                  "rp_filter is %d, and %s has no default route. Sources on its own "
                  "network pass; --peer ADDRESS checks any other.",
                  (int)filter, name);
    suggest_no_filter(self, found);
}

void check_routes(patient *self, const drop_counters *before, const drop_counters *after)
{
    guint64 filtered = after->reverse_path - before->reverse_path;
    bool is_named = false;
    gint64 filter = -1;

    if (!(self->interface.flags & IFF_RUNNING) || (self->interface.flags & IFF_LOOPBACK))
        return;
    if (self->family == AF_INET) {
        gint64 for_all = read_setting("net/ipv4/conf/all/rp_filter");
        gint64 for_one = read_setting("net/ipv4/conf/%s/rp_filter", self->interface.name);
        filter = MAX(for_all, for_one);
    }
    if (!self->config.unicast)
        check_group_route(self);
    for (guint i = 0; i < self->peers->len; i++)
        is_named |= check_peer(self, &g_array_index(self->peers, pgm_addr, i), filter);
    if (is_named || filter < 0)
        return;
    if (filter == 0 || filtered == 0) {
        check_filter_setting(self, filter);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "rp-filter",
                                 "The reverse-path filter dropped %s packets just now",
                                 tool_count((double)filtered).text);
    finding_cause(found,
                  "rp_filter is %d, and the route back to their sender does not leave by the "
                  "interface that they came in on. --peer ADDRESS tells if that is yours.",
                  (int)filter);
    suggest_no_filter(self, found);
}
