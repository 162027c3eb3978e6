/* The interface that a name, an address or a network stands for. */
#include "os/interfaces.h"
#include "os/resolve.h"

#include <glib.h>
#include <netdb.h>
#include <netinet/in.h>

typedef enum match { NO_MATCH, WITHIN_PREFIX, SAME_NETWORK, SAME_ADDRESS } match;

static pgm_addr masked(pgm_addr address, unsigned prefix)
{
    for (unsigned i = 0; i < sizeof address.bytes; i++) {
        const unsigned kept = prefix > i * 8 ? MIN(prefix - i * 8, 8) : 0;
        address.bytes[i] &= (uint8_t)(0xff00U >> kept);
    }
    return address;
}

static match compare(const pgm_interface *item, const pgm_addr *wanted, int prefix)
{
    const unsigned bits = prefix == PGM_NO_PREFIX ? 128 : (unsigned)prefix;
    const pgm_addr wanted_network = masked(*wanted, bits);
    const pgm_addr own_network = masked(item->address, item->prefix);
    const pgm_addr own_part = masked(item->address, bits);

    if (wanted->scope && wanted->scope != item->index)
        return NO_MATCH;
    if (pgm_addr_same_host(&item->address, wanted))
        return SAME_ADDRESS;
    if (pgm_addr_same_host(&own_network, &wanted_network))
        return SAME_NETWORK;
    return pgm_addr_same_host(&own_part, &wanted_network) ? WITHIN_PREFIX : NO_MATCH;
}

/* Of equal matches the first wins, as in libpgm, except where that would be a blind guess. */
static const pgm_interface *closest(const pgm_interfaces *list, const pgm_addr *wanted, int prefix,
                                    bool *is_ambiguous)
{
    const pgm_interface *best = NULL;
    match best_match = NO_MATCH;

    for (size_t i = 0; i < list->count; i++) {
        const pgm_interface *item = &list->items[i];
        const match quality = compare(item, wanted, prefix);
        if (quality > best_match) {
            best = item;
            best_match = quality;
            *is_ambiguous = false;
        } else if (best && quality == best_match && item->index != best->index &&
                   (quality == WITHIN_PREFIX || item->address.scope)) {
            *is_ambiguous = true;
        }
    }
    return best;
}

static bool take_by_address(const pgm_interfaces *list, const char *text,
                            const pgm_resolved *wanted, int family, pgm_interface *found,
                            pgm_error_t **error)
{
    const int preferred = family == AF_UNSPEC ? AF_INET : family;
    const pgm_interface *best = NULL;
    bool is_ambiguous = false;

    for (size_t i = 0; i < wanted->count && (!best || best->address.family != preferred); i++) {
        const pgm_interface *item = closest(list, &wanted->items[i], wanted->prefix, &is_ambiguous);
        if (item && (!best || item->address.family == preferred))
            best = item;
    }
    if (!best || is_ambiguous) {
        g_autofree char *all = pgm_interfaces_describe(list);
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, best ? PGM_ERROR_NOTUNIQ : PGM_ERROR_NODEV,
                      "%s interface matches \"%s\"; this host has %s",
                      best ? "more than one" : "no", text, all);
        return false;
    }
    /* An IPv4 address may name the interface of an IPv6 group, and the other way round. */
    if (family != AF_UNSPEC && best->address.family != family)
        return pgm_interfaces_take(list, best->index, family, found, error);
    *found = *best;
    return true;
}

static const pgm_interface *find_label(const pgm_interfaces *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    }
    return NULL;
}

/* This also knows alternative names. The kernel would take any eth0:N for eth0. */
static uint32_t index_of_device(const char *name)
{
    return strchr(name, ':') ? 0 : if_nametoindex(name);
}

bool pgm_interface_exists(const char *name)
{
    pgm_interfaces list;

    if (!strchr(name, ':'))
        return index_of_device(name) != 0;
    if (!pgm_interfaces_list(&list, NULL))
        return false;
    const bool exists = find_label(&list, name) != NULL;
    pgm_interfaces_free(&list);
    return exists;
}

static bool take_by_text(const pgm_interfaces *list, const char *text, int family,
                         pgm_interface *found, pgm_error_t **error)
{
    const uint32_t index = index_of_device(text);
    const pgm_interface *label = find_label(list, text);
    pgm_resolved wanted = { .count = 1, .prefix = PGM_NO_PREFIX };

    if (index)
        return pgm_interfaces_take(list, index, family, found, error);
    if (label) {
        wanted.items[0] = label->address;
    } else if (pgm_resolve_local(text, &wanted) == EAI_AGAIN) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_AGAIN,
                      "\"%s\" names no interface, and DNS did not answer for it", text);
        return false;
    }
    return take_by_address(list, text, &wanted, family, found, error);
}

bool pgm_interface_find(const char *text, int family, pgm_interface *found, pgm_error_t **error)
{
    pgm_interfaces list;

    if (!text || !*text)
        return pgm_interface_default(family, NULL, found, error);
    if (!pgm_interfaces_list(&list, error))
        return false;
    const bool is_found = take_by_text(&list, text, family, found, error);
    pgm_interfaces_free(&list);
    return is_found;
}

bool pgm_interface_select(uint32_t index, const pgm_addr *address, int family, pgm_interface *found,
                          pgm_error_t **error)
{
    const bool has_address = address && !pgm_addr_is_unspecified(address);
    pgm_interfaces list;
    bool is_found;

    if (!has_address && !index)
        return pgm_interface_default(family, NULL, found, error);
    if (!pgm_interfaces_list(&list, error))
        return false;
    if (has_address) {
        pgm_resolved wanted = { .count = 1, .items = { *address }, .prefix = PGM_NO_PREFIX };
        bool is_ambiguous = false;
        char text[INET6_ADDRSTRLEN];

        /* Where two interfaces share the address, the index tells them apart. */
        if (!address->scope)
            wanted.items[0].scope = index;
        if (!closest(&list, wanted.items, PGM_NO_PREFIX, &is_ambiguous))
            wanted.items[0].scope = address->scope;
        pgm_addr_format(address, text, sizeof text);
        is_found = take_by_address(&list, text, &wanted, family, found, error);
    } else {
        is_found = pgm_interfaces_take(&list, index, family, found, error);
    }
    pgm_interfaces_free(&list);
    return is_found;
}
