#include "link/udp/groups.h"

#include "base/log.h"
#include "os/system.h"

#include <glib.h>
#include <netinet/in.h>
#include <stdlib.h>

typedef struct source_filter {
    bool is_include; /* with no sources: not a member */
    pgm_addr_list sources;
} source_filter;

typedef struct pgm_joined_group {
    struct pgm_joined_group *next;
    pgm_follower interface;
    pgm_addr group;
    source_filter filter;
    bool is_in_kernel;
} pgm_joined_group;

static bool is_member(const source_filter *filter)
{
    return !filter->is_include || filter->sources.count > 0;
}

/* These return 0 or an errno. */
static int add_sources(pgm_addr_list *list, const pgm_addr *sources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (pgm_addr_list_find(list, &sources[i]) < list->count)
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
        const uint32_t at = pgm_addr_list_find(list, &sources[i]);
        if (at == list->count)
            return EADDRNOTAVAIL;
        list->items[at] = list->items[--list->count];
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

static bool set_option(const pgm_groups *groups, int option, const void *value, size_t size)
{
    return setsockopt(groups->fd, groups->family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6, option,
                      value, (socklen_t)size) == 0;
}

/* With no source, joins or leaves the whole group. */
static bool ask_kernel(const pgm_groups *groups, const pgm_joined_group *joined, uint32_t interface,
                       int option, const pgm_addr *source)
{
    struct group_source_req request = { .gsr_interface = interface };
    pgm_addr_to_sockaddr(&joined->group, &request.gsr_group);
    if (source)
        pgm_addr_to_sockaddr(source, &request.gsr_source);
    return set_option(groups, option, &request, source ? sizeof request : sizeof(struct group_req));
}

static bool set_kernel_filter(const pgm_groups *groups, const pgm_joined_group *joined,
                              const source_filter *filter)
{
    union {
        struct group_filter head;
        struct sockaddr_storage room[PGM_MAX_LISTED + 2];
    } request;
    const size_t first_source = offsetof(struct group_filter, gf_slist);
    memset(&request, 0, sizeof request);
    request.head.gf_interface = joined->interface.index;
    request.head.gf_fmode = filter->is_include ? MCAST_INCLUDE : MCAST_EXCLUDE;
    request.head.gf_numsrc = filter->sources.count;
    pgm_addr_to_sockaddr(&joined->group, &request.head.gf_group);
    struct sockaddr_storage *sources = (void *)((char *)&request + first_source);
    for (uint32_t i = 0; i < filter->sources.count; i++)
        pgm_addr_to_sockaddr(&filter->sources.items[i], &sources[i]);
    return set_option(groups, MCAST_MSFILTER, &request,
                      first_source + filter->sources.count * sizeof *sources);
}

static void leave(const pgm_groups *groups, pgm_joined_group *joined, uint32_t interface)
{
    const int reason = errno;
    if (joined->is_in_kernel)
        ask_kernel(groups, joined, interface, MCAST_LEAVE_GROUP, NULL);
    joined->is_in_kernel = false;
    errno = reason;
}

/* On failure the kernel is left as it was, and errno says why. */
static bool tell_kernel(const pgm_groups *groups, pgm_joined_group *joined,
                        const source_filter *filter)
{
    const uint32_t interface = joined->interface.index;
    if (groups->fd < 0 || interface == 0)
        return true;
    if (!is_member(filter)) {
        leave(groups, joined, interface);
        return true;
    }
    if (joined->is_in_kernel)
        return set_kernel_filter(groups, joined, filter);

    /* A source-specific member must never be announced as an any-source one. */
    const pgm_addr *first = filter->is_include ? &filter->sources.items[0] : NULL;
    joined->is_in_kernel = ask_kernel(groups, joined, interface,
                                      first ? MCAST_JOIN_SOURCE_GROUP : MCAST_JOIN_GROUP, first);
    if (joined->is_in_kernel && filter->sources.count > (first ? 1 : 0) &&
        !set_kernel_filter(groups, joined, filter))
        leave(groups, joined, interface);
    return joined->is_in_kernel;
}

/* The same. Shutting a source out is never worth a failure. */
static bool apply(const pgm_groups *groups, pgm_joined_group *joined, const source_filter *filter)
{
    source_filter narrower = *filter;
    const bool is_narrower =
        groups->shut_out.family != AF_UNSPEC && (filter->is_include ? remove_sources : add_sources)(
                                                    &narrower.sources, &groups->shut_out, 1) == 0;
    return (is_narrower && tell_kernel(groups, joined, &narrower)) ||
           tell_kernel(groups, joined, filter);
}

static pgm_joined_group **find_group(pgm_groups *groups, const char *interface,
                                     const pgm_addr *group)
{
    pgm_joined_group **at = &groups->first;
    while (*at && !(pgm_addr_same_host(&(*at)->group, group) &&
                    strcmp((*at)->interface.name, interface) == 0))
        at = &(*at)->next;
    return at;
}

static pgm_joined_group *new_group(const pgm_groups *groups, const char *interface,
                                   const pgm_addr *group)
{
    pgm_joined_group *joined = calloc(1, sizeof *joined);
    if (!joined)
        return NULL;
    joined->group = *group;
    joined->filter.is_include = true;
    g_strlcpy(joined->interface.name, interface, sizeof joined->interface.name);
    if (groups->fd >= 0) {
        const uint64_t mark = pgm_monitor_mark(groups->monitor);
        joined->interface.index = pgm_interface_index(groups->fd, interface);
        pgm_follow(&joined->interface, groups->monitor, groups->poller, mark);
    }
    return joined;
}

static void forget_group(pgm_joined_group **at)
{
    pgm_joined_group *joined = *at;
    *at = joined->next;
    pgm_unfollow(&joined->interface);
    free(joined);
}

/* Returns 0 or an errno. */
static int change_on(pgm_groups *groups, const char *interface, const pgm_membership *request)
{
    pgm_joined_group **at = find_group(groups, interface, &request->group);
    if (!*at && !(*at = new_group(groups, interface, &request->group)))
        return errno;
    pgm_joined_group *joined = *at;
    source_filter filter = joined->filter;
    int reason = edit_filter(&filter, request, &groups->config->sources);
    if (reason == 0 && !apply(groups, joined, &filter))
        reason = errno;
    if (reason == 0)
        joined->filter = filter;
    if (!is_member(&joined->filter))
        forget_group(at);
    return reason;
}

static const char *explain(const pgm_groups *groups, int reason)
{
    switch (reason) {
    case ENOBUFS:
        return groups->family == AF_INET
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

static bool check_sources(const pgm_groups *groups, const pgm_addr *sources, size_t count,
                          pgm_error_t **error)
{
    for (size_t i = 0; i < count; i++) {
        if (sources[i].family != groups->family || pgm_addr_is_multicast(&sources[i])) {
            char text[PGM_ADDRESS_STRLEN];
            errno = EAFNOSUPPORT;
            return pgm_system_fail(error, "source \"%s\" must be a host's IPv%d address",
                                   pgm_addr_format(&sources[i], text, sizeof text),
                                   groups->family == AF_INET ? 4 : 6);
        }
    }
    return true;
}

bool pgm_groups_change(pgm_groups *groups, const pgm_membership *request, const char *usual,
                       pgm_error_t **error)
{
    const pgm_addr_list *only = &groups->config->sources;
    if (!check_sources(groups, request->sources, request->source_count, error) ||
        !check_sources(groups, only->items, only->count, error))
        return false;

    char named[IF_NAMESIZE];
    if (request->interface && !pgm_interface_name(request->interface, named))
        return pgm_system_fail(error, "cannot find the interface with index %u",
                               request->interface);
    const char *interface = request->interface ? named : usual;
    const int reason = change_on(groups, interface, request);
    if (reason == 0)
        return true;
    char text[PGM_ADDRESS_STRLEN];
    pgm_addr_format(&request->group, text, sizeof text);
    errno = reason;
    return pgm_system_fail(error, "cannot change the membership of %s on %s: %s", text, interface,
                           explain(groups, reason));
}

static void join_again(const pgm_groups *groups, pgm_joined_group *joined)
{
    if (!apply(groups, joined, &joined->filter) && errno != ENODEV)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK, "cannot join again on %s: %s",
                joined->interface.name, g_strerror(errno));
}

void pgm_groups_shut_out(pgm_groups *groups, const pgm_addr *source)
{
    groups->shut_out = *source;
    groups->shut_out.port = 0;
    for (pgm_joined_group *joined = groups->first; joined; joined = joined->next)
        join_again(groups, joined);
}

bool pgm_groups_review(pgm_groups *groups)
{
    bool had_news = false;
    for (pgm_joined_group *joined = groups->first; joined; joined = joined->next) {
        const uint32_t old_index = joined->interface.index;
        pgm_interface_state state;
        if (!pgm_follower_review(&joined->interface, NULL, NULL, &state))
            continue;
        had_news = true;
        if (state.is_new)
            leave(groups, joined, old_index);
        if (!joined->is_in_kernel)
            join_again(groups, joined);
    }
    return had_news;
}

bool pgm_groups_admit(const pgm_groups *groups, const pgm_incoming *datagram, uint32_t interface)
{
    for (const pgm_joined_group *joined = groups->first; joined; joined = joined->next) {
        const pgm_addr_list *sources = &joined->filter.sources;
        if ((joined->interface.index == interface || interface == 0) &&
            pgm_addr_same_host(&joined->group, &datagram->to))
            return joined->is_in_kernel &&
                   joined->filter.is_include ==
                       (pgm_addr_list_find(sources, &datagram->from) < sources->count);
    }
    return false;
}

void pgm_groups_free(pgm_groups *groups)
{
    while (groups->first)
        forget_group(&groups->first);
}
