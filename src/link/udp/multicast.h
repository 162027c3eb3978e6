/* The link to a group through one interface, which it follows as that goes down and comes back. */
#ifndef PGM_LINK_UDP_MULTICAST_H
#define PGM_LINK_UDP_MULTICAST_H

#include "link/udp/ip_link.h"

/* NULL with *error set. */
pgm_link *pgm_multicast_link_open(const pgm_ip_plan *plan, pgm_error_t **error);

#endif
