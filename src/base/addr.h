/* An IPv4 or IPv6 address with a UDP port, small enough to copy and compare freely. */
#ifndef PGM_BASE_ADDR_H
#define PGM_BASE_ADDR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

typedef struct pgm_addr {
    uint8_t bytes[16]; /* network order; IPv4 uses the first four and the rest are zero */
    uint32_t scope;    /* interface index of a link-local IPv6 address; see also below; else 0 */
    uint16_t port;     /* host order; 0 where the socket's usual port is meant */
    uint16_t family;   /* AF_INET, AF_INET6, or AF_UNSPEC for none */
} pgm_addr;

/* Ignores port and scope. */
static inline bool pgm_addr_same_host(const pgm_addr *a, const pgm_addr *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

/* A process that is reached through shared memory: 127.0.0.1, and a number in the scope. */
static inline pgm_addr pgm_addr_of_process(uint32_t number)
{
    return (pgm_addr){ .bytes = { 127, 0, 0, 1 }, .scope = number, .family = AF_INET };
}

static inline bool pgm_addr_is_process(const pgm_addr *addr, const pgm_addr *process)
{
    return addr->scope == process->scope && pgm_addr_same_host(addr, process);
}

bool pgm_addr_is_multicast(const pgm_addr *addr);
bool pgm_addr_is_loopback(const pgm_addr *addr);

/* True for no address, 0.0.0.0 and ::. */
bool pgm_addr_is_unspecified(const pgm_addr *addr);

/* Any other family gives AF_UNSPEC. */
pgm_addr pgm_addr_from_sockaddr(const struct sockaddr *from);

/* Returns the length of what it stored. */
socklen_t pgm_addr_to_sockaddr(const pgm_addr *addr, struct sockaddr_storage *to);

/* Reads a literal: 10.0.0.1, 10.0.0.1:7500, fd00::1, fe80::1%eth0 or [fd00::1]:7500. */
bool pgm_addr_parse(const char *text, pgm_addr *addr);

/* Writes the address without port or scope ("" for none) and returns text. */
char *pgm_addr_format(const pgm_addr *addr, char *text, size_t size);

#endif
