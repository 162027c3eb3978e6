/* Network strings: [interface][;[group{,group}][;send group]]. A result is one block, for g_free().
 * Any thread; blocks only to look up a name. */
#ifndef PGM_OS_NETWORK_STRING_H
#define PGM_OS_NETWORK_STRING_H

#include <pgm/socket.h>

/* `family` may be AF_UNSPEC. */
bool pgm_read_network(const char *text, int family, struct pgm_addrinfo_t **result,
                      pgm_error_t **error);

/* The same, but leaves the default interface to the bind, which knows the options: unicast needs
 * none that can multicast. */
bool pgm_read_endpoint_network(const char *text, struct pgm_addrinfo_t **result,
                               pgm_error_t **error);

#endif
