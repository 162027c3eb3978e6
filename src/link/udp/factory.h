/* Chooses a socket's interfaces, and opens a link through each. */
#ifndef PGM_LINK_UDP_FACTORY_H
#define PGM_LINK_UDP_FACTORY_H

#include "link/link.h"

/* `family` is AF_INET or AF_INET6, and `protocol` IPPROTO_UDP or IPPROTO_PGM. NULL with *error set.
 */
pgm_link_factory *pgm_ip_factory_new(int family, int protocol, pgm_error_t **error);

#endif
