#include "base/addr.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>

bool pgm_addr_is_multicast(const pgm_addr *addr)
{
    if (addr->family == AF_INET)
        return (addr->bytes[0] & 0xf0) == 0xe0;
    return addr->family == AF_INET6 && addr->bytes[0] == 0xff;
}

bool pgm_addr_is_loopback(const pgm_addr *addr)
{
    if (addr->family == AF_INET)
        return addr->bytes[0] == IN_LOOPBACKNET;
    return addr->family == AF_INET6 &&
           memcmp(addr->bytes, &in6addr_loopback, sizeof addr->bytes) == 0;
}

bool pgm_addr_is_unspecified(const pgm_addr *addr)
{
    static const uint8_t zeros[sizeof addr->bytes];

    return addr->family == AF_UNSPEC || memcmp(addr->bytes, zeros, sizeof zeros) == 0;
}

pgm_addr pgm_addr_from_sockaddr(const struct sockaddr *from)
{
    pgm_addr addr = { .family = AF_UNSPEC };

    if (from && from->sa_family == AF_INET) {
        struct sockaddr_in v4;
        memcpy(&v4, from, sizeof v4);
        memcpy(addr.bytes, &v4.sin_addr, sizeof v4.sin_addr);
        addr.port = ntohs(v4.sin_port);
        addr.family = AF_INET;
    } else if (from && from->sa_family == AF_INET6) {
        struct sockaddr_in6 v6;
        memcpy(&v6, from, sizeof v6);
        memcpy(addr.bytes, &v6.sin6_addr, sizeof v6.sin6_addr);
        addr.scope = v6.sin6_scope_id;
        addr.port = ntohs(v6.sin6_port);
        addr.family = AF_INET6;
    }
    return addr;
}

socklen_t pgm_addr_to_sockaddr(const pgm_addr *addr, struct sockaddr_storage *to)
{
    if (addr->family == AF_INET) {
        struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(addr->port) };
        memcpy(&v4.sin_addr, addr->bytes, sizeof v4.sin_addr);
        memcpy(to, &v4, sizeof v4);
        return sizeof v4;
    }
    if (addr->family == AF_INET6) {
        struct sockaddr_in6 v6 = { .sin6_family = AF_INET6,
                                   .sin6_port = htons(addr->port),
                                   .sin6_scope_id = addr->scope };
        memcpy(&v6.sin6_addr, addr->bytes, sizeof v6.sin6_addr);
        memcpy(to, &v6, sizeof v6);
        return sizeof v6;
    }
    to->ss_family = AF_UNSPEC;
    return 0;
}

/* Digits only, from 1 to `limit`; else 0. */
static uint32_t read_positive(const char *text, uint32_t limit)
{
    uint64_t value = 0;

    for (; *text; text++) {
        if (*text < '0' || *text > '9')
            return 0;
        value = value * 10 + (uint64_t)(*text - '0');
        if (value > limit)
            return 0;
    }
    return (uint32_t)value;
}

static bool read_ipv6(char *text, pgm_addr *addr)
{
    char *scope = strchr(text, '%');

    if (scope)
        *scope++ = '\0';
    if (inet_pton(AF_INET6, text, addr->bytes) != 1)
        return false;
    addr->family = AF_INET6;
    if (!scope)
        return true;
    addr->scope = read_positive(scope, INT32_MAX);
    if (!addr->scope)
        addr->scope = if_nametoindex(scope);
    return addr->scope != 0;
}

bool pgm_addr_parse(const char *text, pgm_addr *addr)
{
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE + sizeof "[]:65535"];
    pgm_addr parsed = { 0 };
    char *port = NULL;

    if (!text || strlen(text) >= sizeof host)
        return false;
    memcpy(host, text, strlen(text) + 1);

    char *colon = strchr(host, ':');
    if (host[0] == '[') {
        char *close = strchr(host, ']');
        if (!close || (close[1] && close[1] != ':'))
            return false;
        port = close[1] ? close + 2 : NULL;
        *close = '\0';
        if (!read_ipv6(host + 1, &parsed))
            return false;
    } else if (colon && strchr(colon + 1, ':')) {
        if (!read_ipv6(host, &parsed))
            return false;
    } else {
        if (colon) {
            *colon = '\0';
            port = colon + 1;
        }
        if (inet_pton(AF_INET, host, parsed.bytes) != 1)
            return false;
        parsed.family = AF_INET;
    }
    if (port) {
        parsed.port = (uint16_t)read_positive(port, UINT16_MAX);
        if (!parsed.port)
            return false;
    }
    *addr = parsed;
    return true;
}

char *pgm_addr_format(const pgm_addr *addr, char *text, size_t size)
{
    char whole[INET6_ADDRSTRLEN] = "";

    if (addr->family == AF_INET || addr->family == AF_INET6)
        inet_ntop(addr->family, addr->bytes, whole, sizeof whole);
    (void)snprintf(text, size, "%s", whole);
    return text;
}
