/* The two ways in which PGM lies in IP. End either with its destroy(). */
#ifndef PGM_LINK_UDP_ENCAPSULATIONS_H
#define PGM_LINK_UDP_ENCAPSULATIONS_H

#include "link/udp/ip_link.h"

/* in_udp.c */
pgm_encapsulation *pgm_in_udp(void);

/* in_raw_ip.c: opens its sockets now, while the process may still have the right to. NULL with
 * *error set. */
pgm_encapsulation *pgm_in_raw_ip(int family, pgm_error_t **error);

#endif
