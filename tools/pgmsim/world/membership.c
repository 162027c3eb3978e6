/* The groups that a socket has joined, with their source filters (RFC 3678). */
#include "world/internal.h"

static sim_membership *find_group(const sim_socket *socket, const pgm_addr *group)
{
    for (unsigned i = 0; i < socket->memberships->len; i++) {
        sim_membership *membership = &g_array_index(socket->memberships, sim_membership, i);
        if (pgm_addr_same_host(&membership->group, group))
            return membership;
    }
    return NULL;
}

static int find_source(const sim_membership *membership, const pgm_addr *source)
{
    for (unsigned i = 0; i < membership->sources->len; i++)
        if (pgm_addr_same_host(&g_array_index(membership->sources, pgm_addr, i), source))
            return (int)i;
    return -1;
}

static sim_membership *join(sim_socket *socket, const pgm_addr *group, bool is_exclusive)
{
    const sim_membership added = { *group, is_exclusive,
                                   g_array_new(false, false, sizeof(pgm_addr)) };
    g_array_append_val(socket->memberships, added);
    sim_groups_add_member(&socket->world->groups, group, socket->host);
    return find_group(socket, group);
}

static void leave(sim_socket *socket, sim_membership *membership)
{
    g_array_unref(membership->sources);
    g_array_remove_index(socket->memberships,
                         (guint)(membership - (sim_membership *)(void *)socket->memberships->data));
}

bool sim_socket_change_membership(sim_socket *socket, const pgm_membership *request,
                                  pgm_error_t **error)
{
    const pgm_membership_change change = request->change;
    sim_membership *membership = find_group(socket, &request->group);
    if (!membership && (change == PGM_MEMBER_JOIN || change == PGM_MEMBER_JOIN_SOURCE))
        membership = join(socket, &request->group, change == PGM_MEMBER_JOIN);
    if (!membership) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL, "the group is not joined");
        return false;
    }
    if (change == PGM_MEMBER_LEAVE) {
        leave(socket, membership);
        return true;
    }
    if (change == PGM_MEMBER_INCLUDE_ONLY || change == PGM_MEMBER_EXCLUDE_ONLY) {
        membership->is_exclusive = change == PGM_MEMBER_EXCLUDE_ONLY;
        g_array_set_size(membership->sources, 0);
    }
    const bool removes = change == PGM_MEMBER_LEAVE_SOURCE || change == PGM_MEMBER_UNBLOCK;
    for (size_t i = 0; i < request->source_count; i++) {
        const int at = find_source(membership, &request->sources[i]);
        if (removes && at >= 0)
            g_array_remove_index(membership->sources, (guint)at);
        else if (!removes && at < 0)
            g_array_append_vals(membership->sources, &request->sources[i], 1);
    }
    if (!membership->is_exclusive && membership->sources->len == 0)
        leave(socket, membership);
    return true;
}

bool sim_socket_is_member(const sim_socket *socket, const sim_packet *packet)
{
    const sim_membership *membership = find_group(socket, &packet->to);
    return membership && socket->config->can_receive &&
           !pgm_addr_same_host(&socket->links[packet->path].shut_out, &packet->from) &&
           (!socket->config->unicast || socket->config->tries_multicast) &&
           membership->is_exclusive == (find_source(membership, &packet->from) < 0);
}

void sim_socket_leave_all(sim_socket *socket)
{
    while (socket->memberships->len > 0)
        leave(socket, &g_array_index(socket->memberships, sim_membership, 0));
}
