/* Who on this host listens to a group. Any thread. */
#ifndef PGM_OS_MEMBERSHIPS_H
#define PGM_OS_MEMBERSHIPS_H

#include "base/addr.h"

/* How many sockets have joined it on the interface with this index; 0 without /proc. */
unsigned pgm_group_members(uint32_t interface, const pgm_addr *group);

/* How many UDP sockets listen on the group's port, on any address; 0 without /proc. */
unsigned pgm_port_listeners(const pgm_addr *group);

#endif
