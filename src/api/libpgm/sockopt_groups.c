/* The socket options that name groups and sources. */
#include "api/libpgm/sockopt.h"
#include "base/log.h"

#include <netinet/in.h>

/* Programs pass these structures at any alignment, and some pass a longer one. */
static bool read_address(pgm_sock_t *sock, const pgm_libpgm_option *option, const void *value,
                         size_t offset, bool is_group, pgm_addr *addr)
{
    struct sockaddr_storage storage;
    memcpy(&storage, (const char *)value + offset, sizeof storage);
    *addr = pgm_addr_from_sockaddr((const struct sockaddr *)&storage);
    addr->port = 0;

    const char *noun = is_group ? "group" : "source";
    char text[INET6_ADDRSTRLEN];
    if (addr->family != pgm_sock_family(sock))
        return pgm_fail("%s: the %s is not an %s address, as the socket needs", option->name, noun,
                        pgm_sock_family(sock) == AF_INET ? "IPv4" : "IPv6");
    if (pgm_addr_is_multicast(addr) != is_group)
        return pgm_fail("%s: the %s %s is %s multicast address", option->name, noun,
                        pgm_addr_format(addr, text, sizeof text), is_group ? "not a" : "a");
    return true;
}

/* All of the structures start as group_req does. */
static bool read_group(pgm_sock_t *sock, const pgm_libpgm_option *option, const void *value,
                       pgm_membership *request)
{
    memcpy(&request->interface, value, sizeof request->interface);
    return read_address(sock, option, value, offsetof(struct group_req, gr_group), true,
                        &request->group);
}

static bool set_send_group(pgm_sock_t *sock, const pgm_membership *request)
{
    if (pgm_sock_stage(sock) != PGM_BOUND)
        return pgm_fail("PGM_SEND_GROUP is set after pgm_bind() and before pgm_connect()");
    pgm_sock_set_send_group(sock, &request->group, request->interface);
    return true;
}

static bool change_group(pgm_sock_t *sock, const pgm_libpgm_option *option, const void *value,
                         socklen_t length)
{
    if (length != sizeof(struct group_req) && length != sizeof(struct pgm_group_source_req)) {
        (void)pgm_check_length(option->name, length, sizeof(struct group_req));
        /* libpgm takes any length for these two, and does nothing. */
        return option->number != PGM_LEAVE_GROUP && pgm_sock_stage(sock) < PGM_CONNECTED;
    }
    pgm_membership request = { .change = option->number == PGM_LEAVE_GROUP ? PGM_MEMBER_LEAVE
                                                                           : PGM_MEMBER_JOIN };
    if (!read_group(sock, option, value, &request))
        return false;
    if (option->number == PGM_SEND_GROUP)
        return set_send_group(sock, &request);
    return pgm_sock_change_membership(sock, &request);
}

static bool change_source(pgm_sock_t *sock, const pgm_libpgm_option *option, const void *value,
                          socklen_t length, pgm_membership_change change)
{
    pgm_addr source;
    pgm_membership request = { .change = change, .sources = &source, .source_count = 1 };
    return pgm_check_length(option->name, length, sizeof(struct group_source_req)) &&
           read_group(sock, option, value, &request) &&
           read_address(sock, option, value, offsetof(struct group_source_req, gsr_source), false,
                        &source) &&
           pgm_sock_change_membership(sock, &request);
}

static bool set_filter(pgm_sock_t *sock, const pgm_libpgm_option *option, const void *value,
                       socklen_t length)
{
    struct group_filter filter;
    const size_t head = offsetof(struct group_filter, gf_slist);
    if (length < head)
        return pgm_check_length(option->name, length, head);
    memcpy(&filter, value, head);
    if (filter.gf_numsrc > PGM_MAX_LISTED)
        return pgm_fail("PGM_MSFILTER has %u sources; give at most %d", filter.gf_numsrc,
                        PGM_MAX_LISTED);
    if (length < GROUP_FILTER_SIZE(filter.gf_numsrc))
        return pgm_check_length(option->name, length, GROUP_FILTER_SIZE(filter.gf_numsrc));
    if (filter.gf_fmode != MCAST_INCLUDE && filter.gf_fmode != MCAST_EXCLUDE)
        return pgm_fail("PGM_MSFILTER has the mode %u; give MCAST_INCLUDE or MCAST_EXCLUDE",
                        filter.gf_fmode);

    pgm_addr sources[PGM_MAX_LISTED];
    pgm_membership request = { .change = filter.gf_fmode == MCAST_INCLUDE ? PGM_MEMBER_INCLUDE_ONLY
                                                                          : PGM_MEMBER_EXCLUDE_ONLY,
                               .sources = sources,
                               .source_count = filter.gf_numsrc };
    for (size_t i = 0; i < request.source_count; i++) {
        if (!read_address(sock, option, value, GROUP_FILTER_SIZE(i), false, &sources[i]))
            return false;
    }
    return read_group(sock, option, value, &request) && pgm_sock_change_membership(sock, &request);
}

bool pgm_sockopt_set_membership(pgm_sock_t *sock, const pgm_libpgm_option *option,
                                const void *value, socklen_t length)
{
    switch (option->number) {
    case PGM_BLOCK_SOURCE:
        return change_source(sock, option, value, length, PGM_MEMBER_BLOCK);
    case PGM_UNBLOCK_SOURCE:
        return change_source(sock, option, value, length, PGM_MEMBER_UNBLOCK);
    case PGM_JOIN_SOURCE_GROUP:
        return change_source(sock, option, value, length, PGM_MEMBER_JOIN_SOURCE);
    case PGM_LEAVE_SOURCE_GROUP:
        return change_source(sock, option, value, length, PGM_MEMBER_LEAVE_SOURCE);
    case PGM_MSFILTER:
        return set_filter(sock, option, value, length);
    default:
        return change_group(sock, option, value, length);
    }
}

bool pgm_sockopt_get_send_group(pgm_sock_t *sock, void *value, socklen_t length)
{
    struct group_req request;
    if (!pgm_check_length("PGM_SEND_GROUP", length, sizeof request))
        return false;
    memset(&request, 0, sizeof request);
    request.gr_interface = (uint32_t)pgm_config_libpgm(pgm_sock_config(sock), PGM_SEND_GROUP);
    if (pgm_sock_send_group(sock)->family != AF_UNSPEC)
        (void)pgm_addr_to_sockaddr(pgm_sock_send_group(sock), &request.gr_group);
    memcpy(value, &request, sizeof request);
    return true;
}
