#include "os/network_string.h"

#include "os/interfaces.h"
#include "os/resolve.h"

#include <glib.h>

enum { MAX_GROUPS = 1024 };

typedef struct fields {
    const char *interface;
    const char *groups;
    const char *send_group;
} fields;

typedef struct network {
    bool leaves_default_open;
    int family;
    uint32_t index; /* 0: the default */
    pgm_addr address;
    pgm_addr send_group;
    uint32_t group_count;
    pgm_addr *groups;
} network;

static bool refuse(pgm_error_t **error, int code, const char *text, const char *reason)
{
    pgm_set_error(error, PGM_ERROR_DOMAIN_IF, code, "\"%s\": %s", text, reason);
    return false;
}

static bool check_characters(const char *text, pgm_error_t **error)
{
    for (const char *at = text; *at; at++) {
        if (g_ascii_isalnum(*at) || strchr("._-:%/[],", *at))
            continue;
        g_autofree char *shown = g_strescape(text, NULL);
        return refuse(error, PGM_ERROR_INVAL, shown,
                      "an address or a name has only letters, digits and . _ - : % / [ ]");
    }
    return true;
}

/* A leading group means that the interface was left out. */
static bool starts_with_group(const char *field)
{
    g_autofree char *first = g_strndup(field, strcspn(field, ","));
    pgm_resolved resolved;

    return *first && !pgm_interface_exists(first) && pgm_resolve_local(first, &resolved) == 0 &&
           pgm_addr_is_multicast(resolved.items);
}

static bool assign_fields(const char *text, char **parts, fields *out, pgm_error_t **error)
{
    const char **slots[] = { &out->interface, &out->groups, &out->send_group };

    *out = (fields){ "", "", "" };
    for (char **part = parts; *part; part++) {
        if (!(part == parts && pgm_interface_exists(*part)) && !check_characters(*part, error))
            return false;
    }
    for (size_t slot = *parts && starts_with_group(*parts) ? 1 : 0; *parts; parts++, slot++) {
        if (slot == G_N_ELEMENTS(slots))
            return refuse(error, PGM_ERROR_INVAL, text,
                          "too many parts; write interface;receive groups;send group");
        *slots[slot] = *parts;
    }
    if (strchr(out->interface, ','))
        return refuse(error, PGM_ERROR_NODEV, out->interface, "name one interface only");
    if (strchr(out->send_group, ','))
        return refuse(error, PGM_ERROR_NONAME, out->send_group, "name one send group only");
    return true;
}

/* The first group settles the family, and a group's scope settles the interface. */
static bool read_group(const char *text, network *net, pgm_addr *group, pgm_error_t **error)
{
    if (!pgm_resolve_group(text, net->family, group, error))
        return false;
    if (group->scope && net->index && group->scope != net->index)
        return refuse(error, PGM_ERROR_INVAL, text, "another group has a different scope");
    net->family = group->family;
    if (group->scope)
        net->index = group->scope;
    group->scope = 0;
    return true;
}

static bool read_groups(const fields *given, network *net, pgm_error_t **error)
{
    g_auto(GStrv) names = g_strsplit(given->groups, ",", MAX_GROUPS + 1);

    net->group_count = g_strv_length(names);
    net->groups = g_new0(pgm_addr, net->group_count + 1);
    if (net->group_count > MAX_GROUPS) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL, "more than %d groups",
                      MAX_GROUPS);
        return false;
    }
    for (uint32_t i = 0; i < net->group_count; i++) {
        if (!read_group(names[i], net, &net->groups[i], error))
            return false;
    }
    return !*given->send_group || read_group(given->send_group, net, &net->send_group, error);
}

static void use_interface(network *net, const pgm_interface *interface)
{
    net->family = interface->address.family;
    net->index = interface->index;
    net->address = interface->address;
}

/* The index stays 0, as in libpgm, where binding to 0 picks the same interface. Having no default
 * fails here already, because libzmq aborts when a bind fails. */
static bool use_default_interface(network *net, pgm_error_t **error)
{
    const pgm_addr *group = net->send_group.family ? &net->send_group : net->groups;
    pgm_interface chosen;
    pgm_interface usual;

    if (!pgm_interface_default(net->family, group, &chosen,
                               net->leaves_default_open ? NULL : error)) {
        net->family = net->family == AF_UNSPEC ? AF_INET : net->family;
        return net->leaves_default_open;
    }
    use_interface(net, &chosen);
    if (pgm_interface_default(net->family, NULL, &usual, NULL) && usual.index == chosen.index) {
        net->index = 0;
        if (net->leaves_default_open)
            net->address = (pgm_addr){ 0 };
    }
    return true;
}

static bool read_interface(const char *text, int hinted_family, network *net, pgm_error_t **error)
{
    pgm_resolved literal;
    pgm_interface found;

    if (!*text && !net->index)
        return use_default_interface(net, error);
    if (hinted_family != AF_UNSPEC && pgm_resolve_network_literal(text, &literal) &&
        literal.items[0].family != hinted_family)
        return refuse(error, PGM_ERROR_INVAL, text, "not of the address family in the hints");
    if (!(*text ? pgm_interface_find(text, net->family, &found, error)
                : pgm_interface_select(net->index, NULL, net->family, &found, error)))
        return false;
    if (net->index && net->index != found.index)
        return refuse(error, PGM_ERROR_INVAL, text, "the group's scope names another interface");
    use_interface(net, &found);
    return true;
}

static void fill_request(struct pgm_group_source_req *request, const network *net,
                         const pgm_addr *group)
{
    request->gsr_interface = net->index;
    pgm_addr_to_sockaddr(group, &request->gsr_group);
    pgm_addr_to_sockaddr(group, &request->gsr_source);
    pgm_addr_to_sockaddr(&net->address, &request->gsr_addr);
}

/* One block, because some programs release it with pgm_free(). */
static struct pgm_addrinfo_t *build_result(network *net)
{
    if (!net->group_count)
        net->groups[net->group_count++] = pgm_default_group(net->family);

    const uint32_t count = net->group_count;
    struct pgm_addrinfo_t *info =
        g_malloc0(sizeof *info + (count + 1) * sizeof(struct pgm_group_source_req));
    info->ai_recv_addrs_len = count;
    info->ai_recv_addrs = (struct pgm_group_source_req *)(info + 1);
    info->ai_send_addrs_len = 1;
    info->ai_send_addrs = info->ai_recv_addrs + count;
    for (uint32_t i = 0; i < count; i++)
        fill_request(&info->ai_recv_addrs[i], net, &net->groups[i]);
    fill_request(info->ai_send_addrs, net, net->send_group.family ? &net->send_group : net->groups);
    return info;
}

static bool read_network(const char *text, network net, struct pgm_addrinfo_t **result,
                         pgm_error_t **error)
{
    const int hinted_family = net.family;
    g_auto(GStrv) parts = g_strsplit(text, ";", 4);
    fields given;

    const bool is_read = assign_fields(text, parts, &given, error) &&
                         read_groups(&given, &net, error) &&
                         read_interface(given.interface, hinted_family, &net, error);
    if (is_read)
        *result = build_result(&net);
    g_free(net.groups);
    return is_read;
}

bool pgm_read_endpoint_network(const char *text, struct pgm_addrinfo_t **result,
                               pgm_error_t **error)
{
    return read_network(text, (network){ .leaves_default_open = true }, result, error);
}

bool pgm_read_network(const char *text, int family, struct pgm_addrinfo_t **result,
                      pgm_error_t **error)
{
    if (!text || !result)
        return refuse(error, PGM_ERROR_INVAL, "NULL", "a string and a result are needed");
    if (family != AF_UNSPEC && family != AF_INET && family != AF_INET6)
        return refuse(error, PGM_ERROR_AFNOSUPPORT, text,
                      "the family in the hints must be AF_UNSPEC, AF_INET or AF_INET6");
    return read_network(text, (network){ .family = family }, result, error);
}
