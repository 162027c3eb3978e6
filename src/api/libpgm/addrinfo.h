/* Network strings, for pgm_open(). */
#ifndef PGM_API_LIBPGM_ADDRINFO_H
#define PGM_API_LIBPGM_ADDRINFO_H

#include <pgm/socket.h>

/* As pgm_getaddrinfo(), but leaves the default interface to the bind, which knows the options:
 * unicast needs none that can multicast. */
bool pgm_read_endpoint_network(const char *text, struct pgm_addrinfo_t **result,
                               pgm_error_t **error);

#endif
