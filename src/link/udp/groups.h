/* A link's group memberships and their source filters.
 *
 * The kernel forgets them when an interface is deleted, so the list here is the record: a change is
 * worked out on the list, and the resulting filter is then given to the kernel whole. */
#ifndef PGM_LINK_UDP_GROUPS_H
#define PGM_LINK_UDP_GROUPS_H

#include "link/link.h"
#include "os/interface_monitor.h"

typedef struct pgm_groups {
    int family;
    const pgm_config *config;
    int fd; /* the socket that joins; with -1 only the record is kept, and these two are unused */
    pgm_interface_monitor *monitor;
    pgm_poller *poller;
    struct pgm_joined_group *first;
    pgm_addr shut_out;
} pgm_groups;

/* `usual` names the interface of a request that names none. */
bool pgm_groups_change(pgm_groups *groups, const pgm_membership *request, const char *usual,
                       pgm_error_t **error);

/* As a link's shut_out(). */
void pgm_groups_shut_out(pgm_groups *groups, const pgm_addr *source);

/* Joins again where an interface has come back. Returns whether there was news of any. */
bool pgm_groups_review(pgm_groups *groups);

/* Whether this multicast datagram was asked for on the interface with this index, or on any for 0.
 */
bool pgm_groups_admit(const pgm_groups *groups, const pgm_incoming *datagram, uint32_t interface);

void pgm_groups_free(pgm_groups *groups);

#endif
