/* Questions to the kernel's routing layer. Any thread. Sends nothing on any network. */
#ifndef PGM_OS_NETLINK_H
#define PGM_OS_NETLINK_H

#include "base/addr.h"

/* Gives each message of the answer to `take_reply`, a callback of libmnl; none if asking fails. */
struct nlmsghdr;
void pgm_netlink_ask(const struct nlmsghdr *request,
                     int (*take_reply)(const struct nlmsghdr *, void *), void *data);

/* The index of the interface that packets for `destination` would leave by, or 0 for no route. */
uint32_t pgm_route_lookup(const pgm_addr *destination);

/* Calls `visit` for each host of `family` whose link address the kernel is seeking (`is_sought`)
 * or has failed to find. */
typedef void pgm_neighbour_visitor(const pgm_addr *host, bool is_sought, void *data);
void pgm_list_silent_neighbours(int family, pgm_neighbour_visitor *visit, void *data);

#endif
