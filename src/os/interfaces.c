/* The list of interfaces. */
#include "os/interfaces.h"

#include "os/resolve.h"

#include <errno.h>
#include <glib.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <unistd.h>

uint32_t pgm_interface_index(int fd, const char *name)
{
    struct ifreq request = { 0 };

    g_strlcpy(request.ifr_name, name, sizeof request.ifr_name);
    return ioctl(fd, SIOCGIFINDEX, &request) == 0 ? (uint32_t)request.ifr_ifindex : 0;
}

unsigned pgm_interface_queue_length(int fd, const char *name)
{
    struct ifreq request = { 0 };

    g_strlcpy(request.ifr_name, name, sizeof request.ifr_name);
    return ioctl(fd, SIOCGIFTXQLEN, &request) == 0 ? (unsigned)request.ifr_qlen : 0;
}

/* False if the interface has gone since it was listed. */
static bool read_entry(int fd, const struct ifaddrs *entry, pgm_interface *item)
{
    struct ifreq request = { 0 };

    *item = (pgm_interface){ .flags = entry->ifa_flags,
                             .address = pgm_addr_from_sockaddr(entry->ifa_addr) };
    g_strlcpy(item->name, entry->ifa_name, sizeof item->name);
    g_strlcpy(request.ifr_name, entry->ifa_name, sizeof request.ifr_name);
    item->index = pgm_interface_index(fd, entry->ifa_name);
    if (item->index == 0)
        return false;
    if (ioctl(fd, SIOCGIFMTU, &request) == 0)
        item->mtu = (unsigned)request.ifr_mtu;

    const pgm_addr mask = pgm_addr_from_sockaddr(entry->ifa_netmask);
    for (size_t i = 0; i < sizeof mask.bytes; i++)
        item->prefix += (unsigned)__builtin_popcount(mask.bytes[i]);
    return true;
}

static bool is_listed(const pgm_interfaces *list, uint32_t index)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].index == index)
            return true;
    }
    return false;
}

static void add_entries(pgm_interfaces *list, int fd, const struct ifaddrs *entries,
                        bool with_address)
{
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        pgm_interface item;
        if ((pgm_addr_from_sockaddr(entry->ifa_addr).family != AF_UNSPEC) == with_address &&
            read_entry(fd, entry, &item) && (with_address || !is_listed(list, item.index)))
            list->items[list->count++] = item;
    }
}

/* Any socket takes the ioctls, but a sandbox may forbid some families. */
static int open_any_socket(void)
{
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return fd >= 0 ? fd : socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

bool pgm_interface_name(uint32_t index, char name[IF_NAMESIZE])
{
    struct ifreq request = { .ifr_ifindex = (int)index };
    const int fd = open_any_socket();

    if (fd < 0)
        return false;
    const bool is_found = ioctl(fd, SIOCGIFNAME, &request) == 0;
    close(fd);
    g_strlcpy(name, request.ifr_name, IF_NAMESIZE);
    errno = ENODEV;
    return is_found;
}

bool pgm_interfaces_list(pgm_interfaces *list, pgm_error_t **error)
{
    struct ifaddrs *entries = NULL;
    const int fd = getifaddrs(&entries) == 0 ? open_any_socket() : -1;
    size_t room = 1;

    *list = (pgm_interfaces){ 0 };
    if (fd >= 0) {
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
            room++;
        list->items = g_try_new0(pgm_interface, room); /* a running socket lists them too */
    }
    if (list->items) {
        add_entries(list, fd, entries, true);
        add_entries(list, fd, entries, false);
    } else {
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF,
                      errno == EMFILE ? PGM_ERROR_MFILE : PGM_ERROR_SYSTEM,
                      "cannot list the network interfaces: %s", g_strerror(errno));
    }
    if (entries)
        freeifaddrs(entries);
    if (fd >= 0)
        close(fd);
    return list->items != NULL;
}

void pgm_interfaces_free(pgm_interfaces *list)
{
    g_free(list->items);
    *list = (pgm_interfaces){ 0 };
}

static void describe_addresses(GString *text, const pgm_interfaces *list, uint32_t index)
{
    const char *separator = "";

    for (size_t i = 0; i < list->count; i++) {
        char address[INET6_ADDRSTRLEN];
        if (list->items[i].index != index)
            continue;
        pgm_addr_format(&list->items[i].address, address, sizeof address);
        g_string_append_printf(text, "%s%s", separator, *address ? address : "no address");
        separator = ", ";
    }
}

char *pgm_interfaces_describe(const pgm_interfaces *list)
{
    GString *text = g_string_new(list->count ? "" : "none");

    for (size_t i = 0; i < list->count; i++) {
        const pgm_interfaces earlier = { list->items, i };
        const pgm_interface *item = &list->items[i];
        if (is_listed(&earlier, item->index))
            continue;
        g_string_append_printf(text, "%s%s (", i ? ", " : "", item->name);
        describe_addresses(text, list, item->index);
        g_string_append(text, item->flags & IFF_UP ? ")" : "; down)");
    }
    return g_string_free(text, FALSE);
}

/* A link-local address comes last, because NAKs from beyond the link cannot reach it. */
static int preference(const pgm_addr *address)
{
    if (address->family == AF_INET)
        return address->bytes[0] == 169 && address->bytes[1] == 254 ? 2 : 4;
    return address->scope ? 1 : 3;
}

bool pgm_address_can_replace(const pgm_addr *candidate, const pgm_addr *gone)
{
    return candidate->family == gone->family && preference(candidate) >= preference(gone);
}

const pgm_interface *pgm_interfaces_best(const pgm_interfaces *list, uint32_t index, int family)
{
    const pgm_interface *best = NULL;

    for (size_t i = 0; i < list->count; i++) {
        const pgm_interface *item = &list->items[i];
        if (item->index != index || item->address.family == AF_UNSPEC ||
            (family != AF_UNSPEC && item->address.family != family))
            continue;
        if (!best || preference(&item->address) > preference(&best->address))
            best = item;
    }
    return best;
}

bool pgm_interfaces_take(const pgm_interfaces *list, uint32_t index, int family,
                         pgm_interface *found, pgm_error_t **error)
{
    const pgm_interface *best = pgm_interfaces_best(list, index, family);
    char name[IF_NAMESIZE];

    if (best) {
        *found = *best;
        return true;
    }
    g_autofree char *all = pgm_interfaces_describe(list);
    if (pgm_interface_name(index, name))
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NODEV,
                      "interface %s has no %s address; this host has %s", name,
                      pgm_family_name(family), all);
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NODEV,
                      "no interface has the index %u; this host has %s", index, all);
    return false;
}
