/* Group memberships and their source filters.
 *
 * The kernel forgets them when an interface is deleted, so the list here is the record: a change is
 * worked out on the list, and the resulting filter is then given to the kernel whole. */
#include "link/udp/kernel.h"

#include "base/log.h"

#include <glib.h>
#include <stdlib.h>

typedef struct source_filter {
    bool is_include; /* with no sources: not a member */
    pgm_addr_list sources;
} source_filter;

struct pgm_joined_group {
    pgm_joined_group *next;
    pgm_device link;
    pgm_addr group;
    source_filter filter;
    bool is_in_kernel;
};

static bool is_member(const source_filter *filter)
{
    return !filter->is_include || filter->sources.count > 0;
}

static pgm_addr *find_source(pgm_addr_list *list, const pgm_addr *source)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (pgm_addr_same_host(&list->items[i], source))
            return &list->items[i];
    return NULL;
}

/* These return 0 or an errno. */
static int add_sources(pgm_addr_list *list, const pgm_addr *sources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (find_source(list, &sources[i]))
            continue;
        if (list->count == PGM_MAX_LISTED)
            return ENOBUFS;
        list->items[list->count++] = sources[i];
    }
    return 0;
}

static int remove_sources(pgm_addr_list *list, const pgm_addr *sources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pgm_addr *found = find_source(list, &sources[i]);
        if (!found)
            return EADDRNOTAVAIL;
        *found = list->items[--list->count];
    }
    return 0;
}

static int edit_filter(source_filter *filter, const pgm_membership *request,
                       const pgm_addr_list *only)
{
    pgm_addr_list *list = &filter->sources;
    switch (request->change) {
    case PGM_MEMBER_JOIN:
        if (!is_member(filter))
            *filter = (source_filter){ .is_include = only->count > 0, .sources = *only };
        return 0;
    case PGM_MEMBER_LEAVE:
        if (!is_member(filter))
            return EADDRNOTAVAIL;
        *filter = (source_filter){ .is_include = true };
        return 0;
    case PGM_MEMBER_JOIN_SOURCE:
        if (!filter->is_include && list->count > 0)
            return EINVAL;
        filter->is_include = true;
        return add_sources(list, request->sources, request->source_count);
    case PGM_MEMBER_LEAVE_SOURCE:
        return filter->is_include ? remove_sources(list, request->sources, request->source_count)
                                  : EINVAL;
    case PGM_MEMBER_BLOCK:
        return filter->is_include ? EINVAL
                                  : add_sources(list, request->sources, request->source_count);
    case PGM_MEMBER_UNBLOCK:
        return filter->is_include ? EINVAL
                                  : remove_sources(list, request->sources, request->source_count);
    case PGM_MEMBER_INCLUDE_ONLY:
    case PGM_MEMBER_EXCLUDE_ONLY:
        *filter = (source_filter){ .is_include = request->change == PGM_MEMBER_INCLUDE_ONLY };
        return add_sources(list, request->sources, request->source_count);
    }
    return EINVAL;
}

/* With no source, joins or leaves the whole group. */
static bool ask_kernel(const pgm_kernel *kernel, const pgm_joined_group *joined, int option,
                       const pgm_addr *source)
{
    struct group_source_req request = { .gsr_interface = joined->link.index };
    pgm_addr_to_sockaddr(&joined->group, &request.gsr_group);
    if (source)
        pgm_addr_to_sockaddr(source, &request.gsr_source);
    return setsockopt(kernel->main_input.fd, pgm_kernel_ip_level(kernel), option, &request,
                      source ? sizeof request : sizeof(struct group_req)) == 0;
}

static bool set_kernel_filter(const pgm_kernel *kernel, const pgm_joined_group *joined,
                              const source_filter *filter)
{
    struct sockaddr_storage group;
    struct sockaddr_storage sources[PGM_MAX_LISTED] = { 0 };
    const socklen_t length = pgm_addr_to_sockaddr(&joined->group, &group);
    for (uint32_t i = 0; i < filter->sources.count; i++)
        pgm_addr_to_sockaddr(&filter->sources.items[i], &sources[i]);
    return setsourcefilter(kernel->main_input.fd, joined->link.index, (struct sockaddr *)&group,
                           length, filter->is_include ? MCAST_INCLUDE : MCAST_EXCLUDE,
                           filter->sources.count, sources) == 0;
}

static void leave(const pgm_kernel *kernel, pgm_joined_group *joined)
{
    const int reason = errno;
    if (joined->is_in_kernel)
        ask_kernel(kernel, joined, MCAST_LEAVE_GROUP, NULL);
    joined->is_in_kernel = false;
    errno = reason;
}

/* On failure the kernel is left as it was, and errno says why. */
static bool apply(const pgm_kernel *kernel, pgm_joined_group *joined, const source_filter *filter)
{
    if (!kernel->config->can_receive || kernel->config->unicast || joined->link.index == 0)
        return true;
    if (!is_member(filter)) {
        leave(kernel, joined);
        return true;
    }
    if (joined->is_in_kernel)
        return set_kernel_filter(kernel, joined, filter);

    /* A source-specific member must never be announced as an any-source one. */
    const pgm_addr *first = filter->is_include ? &filter->sources.items[0] : NULL;
    joined->is_in_kernel =
        ask_kernel(kernel, joined, first ? MCAST_JOIN_SOURCE_GROUP : MCAST_JOIN_GROUP, first);
    if (joined->is_in_kernel && filter->sources.count > (first ? 1 : 0) &&
        !set_kernel_filter(kernel, joined, filter))
        leave(kernel, joined);
    return joined->is_in_kernel;
}

static pgm_joined_group **find_group(pgm_kernel *kernel, const pgm_device *link,
                                     const pgm_addr *group)
{
    pgm_joined_group **at = &kernel->groups;
    while (*at &&
           !(pgm_addr_same_host(&(*at)->group, group) && strcmp((*at)->link.name, link->name) == 0))
        at = &(*at)->next;
    return at;
}

/* Returns 0 or an errno. */
static int change_on_link(pgm_kernel *kernel, const pgm_device *link, const pgm_membership *request)
{
    pgm_joined_group **at = find_group(kernel, link, &request->group);
    if (!*at) {
        *at = malloc(sizeof **at);
        if (!*at)
            return ENOMEM;
        **at = (pgm_joined_group){ .link = *link, .group = request->group };
        (*at)->filter.is_include = true;
    }
    pgm_joined_group *joined = *at;
    source_filter filter = joined->filter;
    int reason = edit_filter(&filter, request, &kernel->config->sources);
    if (reason == 0 && !apply(kernel, joined, &filter))
        reason = errno;
    if (reason == 0)
        joined->filter = filter;
    if (!is_member(&joined->filter)) {
        *at = joined->next;
        free(joined);
    }
    return reason;
}

static const char *explain(const pgm_kernel *kernel, int reason)
{
    switch (reason) {
    case ENOBUFS:
        return kernel->family == AF_INET
                   ? "too many groups or sources; the limits are net.ipv4.igmp_max_memberships, "
                     "net.ipv4.igmp_max_msf and 64 sources"
                   : "too many sources; the limits are net.ipv6.mld_max_msf and 64";
    case EADDRNOTAVAIL:
        return "that group or source is not among the socket's";
    case EINVAL:
        return "sources can be blocked only in a group joined for any source, and joined or left "
               "only in a group with none blocked";
    default:
        return "the kernel refused";
    }
}

bool pgm_groups_check_address(const pgm_kernel *kernel, const pgm_addr *group, pgm_error_t **error)
{
    if (group->family == kernel->family &&
        (pgm_addr_is_multicast(group) || kernel->config->unicast))
        return true;
    char text[PGM_ADDRESS_STRLEN];
    pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_XDEV, "\"%s\" is not %s",
                  pgm_addr_format(group, text, sizeof text),
                  kernel->family == AF_INET ? "an IPv4 multicast group, such as 239.192.0.1"
                                            : "an IPv6 multicast group, such as ff18::8000:1");
    return false;
}

static bool check_sources(const pgm_kernel *kernel, const pgm_addr *sources, size_t count,
                          pgm_error_t **error)
{
    for (size_t i = 0; i < count; i++) {
        if (sources[i].family != kernel->family || pgm_addr_is_multicast(&sources[i])) {
            char text[PGM_ADDRESS_STRLEN];
            errno = EAFNOSUPPORT;
            return pgm_kernel_fail(error, "source \"%s\" must be a host's IPv%d address",
                                   pgm_addr_format(&sources[i], text, sizeof text),
                                   kernel->family == AF_INET ? 4 : 6);
        }
    }
    return true;
}

bool pgm_groups_change(pgm_transport *self, const pgm_membership *request, pgm_error_t **error)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (!kernel->config) {
        errno = ENOTCONN;
        return pgm_kernel_fail(error, "bind the socket before it joins a group");
    }
    const pgm_addr_list *only = &kernel->config->sources;
    if (!pgm_groups_check_address(kernel, &request->group, error) ||
        !check_sources(kernel, request->sources, request->source_count, error) ||
        !check_sources(kernel, only->items, only->count, error))
        return false;

    kernel->have_groups_changed = true;
    pgm_device links[PGM_MAX_PATHS] = { kernel->paths[0].link, kernel->paths[1].link };
    unsigned count = self->path_count;
    if (request->interface != 0 && request->interface != links[0].index) {
        links[0].index = request->interface;
        count = 1;
        if (!if_indextoname(request->interface, links[0].name)) {
            errno = ENODEV;
            return pgm_kernel_fail(error, "no interface has the index %u", request->interface);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        const int reason = change_on_link(kernel, &links[i], request);
        if (reason != 0) {
            char text[PGM_ADDRESS_STRLEN];
            pgm_addr_format(&request->group, text, sizeof text);
            errno = reason;
            return pgm_kernel_fail(error, "cannot change the membership of %s on %s: %s", text,
                                   links[i].name, explain(kernel, reason));
        }
    }
    return true;
}

void pgm_groups_renew(pgm_kernel *kernel, uint32_t deleted)
{
    kernel->have_groups_changed = true;
    for (pgm_joined_group *joined = kernel->groups; joined; joined = joined->next) {
        const uint32_t index = if_nametoindex(joined->link.name);
        if (index != joined->link.index || deleted == index || deleted == UINT32_MAX)
            leave(kernel, joined);
        joined->link.index = index;
        if (!joined->is_in_kernel && !apply(kernel, joined, &joined->filter) && errno != ENODEV)
            pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK, "cannot join again on %s: %s",
                    joined->link.name, g_strerror(errno));
    }
}

bool pgm_groups_admit(pgm_kernel *kernel, const pgm_incoming *datagram, uint32_t index)
{
    for (pgm_joined_group *joined = kernel->groups; joined; joined = joined->next)
        if (joined->link.index == index && pgm_addr_same_host(&joined->group, &datagram->to))
            return joined->is_in_kernel &&
                   joined->filter.is_include ==
                       (find_source(&joined->filter.sources, &datagram->from) != NULL);
    return false;
}

bool pgm_groups_use_interface(const pgm_kernel *kernel, uint32_t index)
{
    for (unsigned i = 0; i < kernel->public.path_count; i++)
        if (kernel->paths[i].link.index == index)
            return true;
    for (const pgm_joined_group *joined = kernel->groups; joined; joined = joined->next)
        if (joined->link.index == index)
            return true;
    return false;
}

void pgm_groups_free(pgm_kernel *kernel)
{
    while (kernel->groups) {
        pgm_joined_group *next = kernel->groups->next;
        free(kernel->groups);
        kernel->groups = next;
    }
}
