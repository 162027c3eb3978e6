/* The link that sends a copy of the group's packets to each of a list of hosts. It follows the
 * routing table, so its interface only lends it an address and an MTU. */
#ifndef PGM_LINK_UDP_UNICAST_H
#define PGM_LINK_UDP_UNICAST_H

#include "link/udp/ip_link.h"

/* NULL with *error set. */
pgm_link *pgm_unicast_link_open(const pgm_ip_plan *plan, pgm_error_t **error);

#endif
