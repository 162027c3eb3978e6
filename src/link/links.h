/* All the links of a socket, used as one. A packet for the group goes out on each, and the best of
 * them sets the pace. A packet's `path` is a link's place here. */
#ifndef PGM_LINK_LINKS_H
#define PGM_LINK_LINKS_H

#include "link/link.h"

/* Starts zeroed. */
typedef struct pgm_links {
    pgm_link *each[PGM_MAX_PATHS];
    unsigned count;
    /* The link through shared memory, or NULL. It is the only one; or it is no path of its own, and
     * repeats for this host what the others have taken for the group. */
    pgm_link *local;
    bool repeats_locally;
    /* Hears the group for a unicast receiver that tries multicast, and is no path either; or NULL.
     */
    pgm_link *listener;
    bool listener_waits; /* for pgm_links_start_listener() */

    bool owes_review; /* the last pgm_links_review() has failed */
} pgm_links;

/* Also tells the request's poller of their descriptors. */
bool pgm_links_open(pgm_links *links, pgm_link_factory *factory, const pgm_link_request *request,
                    pgm_error_t **error);

/* Takes the link, after any others. */
void pgm_links_add_local(pgm_links *links, pgm_link *local, pgm_poller *poller);
void pgm_links_close(pgm_links *links);

/* The link with the smallest MTU. */
const pgm_link *pgm_links_narrowest(const pgm_links *links);

/* A request for the first link's interface, or for none, is for every link on its own. */
bool pgm_links_change_membership(pgm_links *links, const pgm_membership *request,
                                 pgm_error_t **error);
bool pgm_links_connect(pgm_links *links, const pgm_addr *send_group, pgm_error_t **error);

/* As each link's shut_out(), with an address for each path. */
void pgm_links_shut_out(pgm_links *links, const pgm_addr sources[PGM_MAX_PATHS]);

/* If it cannot start, the log says why, and the socket does without it. */
void pgm_links_start_listener(pgm_links *links, const pgm_addr *group);
bool pgm_links_set_destinations(pgm_links *links, const pgm_addr *destinations, size_t count);

/* Sends in order. Returns how many are dealt with; if that is not all, *result says why the next
 * one is not, and errno has the kernel's reason. A packet with its own address that cannot be
 * reached is dropped, and holds up nothing. */
size_t pgm_links_send(pgm_links *links, const pgm_outgoing *packets, size_t count,
                      pgm_send_result *result);

bool pgm_links_are_down(const pgm_links *links);

/* Has the links send the copies that they owe. PGM_SENT once there are none. */
pgm_send_result pgm_links_pay(pgm_links *links);

static inline bool pgm_links_owe(const pgm_links *links)
{
    return links->each[0]->owes_copies; /* a link with destinations is the only path */
}

/* In a forked child. */
void pgm_links_disown(pgm_links *links);

/* As a link's forward(), unless the packet was forwarded to us. */
void pgm_links_forward(pgm_links *links, const pgm_incoming *origin, const uint8_t *bytes,
                       size_t length);

/* Answers PGM_FD_REVIEW, and lowers it. Also reads any news that nobody has read. */
void pgm_links_review(pgm_links *links, pgm_poller *poller);

#endif
