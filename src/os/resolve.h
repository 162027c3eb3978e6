/* From literals and names to addresses. Any thread. */
#ifndef PGM_OS_RESOLVE_H
#define PGM_OS_RESOLVE_H

#include "base/addr.h"

#include <pgm/error.h>

enum { PGM_MAX_RESOLVED = 16, PGM_NO_PREFIX = -1 };

typedef struct pgm_resolved {
    size_t count;
    pgm_addr items[PGM_MAX_RESOLVED];
    int prefix; /* bits, if the text gave them */
} pgm_resolved;

/* 239.192.0.1, or ff08::1 for AF_INET6. */
pgm_addr pgm_default_group(int family);

/* "IPv4", "IPv6", or "IP" for any other family. */
const char *pgm_family_name(int family);

/* Reads 10.0.0.1, 10.0.0, 10/8, fd00::/64, [fd00::1] or fe80::1%eth0. Never blocks. */
bool pgm_resolve_network_literal(const char *text, pgm_resolved *result);

/* Those, or a name in the networks file (PGM_NETDB or /etc/networks), or a host name. A name that
 * might be an interface's is looked for in /etc/hosts only: it must neither leak to DNS nor wait
 * for it. Returns 0 or a getaddrinfo() code. */
int pgm_resolve_local(const char *text, pgm_resolved *result);

/* A multicast group, by literal or name, of `family` unless that is AF_UNSPEC. May block for a
 * name. Errors are of domain IF. */
bool pgm_resolve_group(const char *text, int family, pgm_addr *group, pgm_error_t **error);

#endif
