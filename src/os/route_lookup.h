/* Asks the kernel's routing table. Sends nothing on any network. */
#ifndef PGM_OS_ROUTE_LOOKUP_H
#define PGM_OS_ROUTE_LOOKUP_H

#include "base/addr.h"

/* The index of the interface that packets for `destination` would leave by, or 0 for no route. */
uint32_t pgm_route_lookup(const pgm_addr *destination);

#endif
