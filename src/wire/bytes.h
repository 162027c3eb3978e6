/* Big-endian numbers and network-layer addresses, at any alignment. */
#ifndef PGM_WIRE_BYTES_H
#define PGM_WIRE_BYTES_H

#include "base/addr.h"

#include <endian.h>

enum { PGM_AFI_IPV4 = 1, PGM_AFI_IPV6 = 2, PGM_NLA_HEAD_SIZE = 4 };

static inline uint16_t pgm_get16(const uint8_t *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return be16toh(value);
}

static inline uint32_t pgm_get32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return be32toh(value);
}

static inline uint64_t pgm_get64(const uint8_t *at)
{
    return (uint64_t)pgm_get32(at) << 32 | pgm_get32(at + 4);
}

/* Each writer returns the end of what it wrote. */
static inline uint8_t *pgm_put16(uint8_t *at, uint16_t value)
{
    value = htobe16(value);
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

static inline uint8_t *pgm_put32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

static inline uint8_t *pgm_put64(uint8_t *at, uint64_t value)
{
    return pgm_put32(pgm_put32(at, (uint32_t)(value >> 32)), (uint32_t)value);
}

/* An NLA is a 16-bit family, 16 spare bits and the address. No address travels as 0.0.0.0. */
static inline size_t pgm_nla_size(const pgm_addr *addr)
{
    return PGM_NLA_HEAD_SIZE + (addr->family == AF_INET6 ? 16U : 4U);
}

static inline uint8_t *pgm_put_nla(uint8_t *at, const pgm_addr *addr, uint16_t spare)
{
    pgm_put16(at, addr->family == AF_INET6 ? PGM_AFI_IPV6 : PGM_AFI_IPV4);
    pgm_put16(at + 2, spare);
    memcpy(at + PGM_NLA_HEAD_SIZE, addr->bytes, pgm_nla_size(addr) - PGM_NLA_HEAD_SIZE);
    return at + pgm_nla_size(addr);
}

/* Returns the size of the NLA, or 0 if its family is unknown. A size above `room` means that it
 * is cut short, and *addr is then untouched. */
static inline size_t pgm_get_nla(const uint8_t *at, size_t room, pgm_addr *addr)
{
    if (room < PGM_NLA_HEAD_SIZE)
        return PGM_NLA_HEAD_SIZE;
    const uint16_t afi = pgm_get16(at);
    if (afi != PGM_AFI_IPV4 && afi != PGM_AFI_IPV6)
        return 0;
    const pgm_addr blank = { .family = afi == PGM_AFI_IPV6 ? AF_INET6 : AF_INET };
    const size_t size = pgm_nla_size(&blank);
    if (size <= room) {
        *addr = blank;
        memcpy(addr->bytes, at + PGM_NLA_HEAD_SIZE, size - PGM_NLA_HEAD_SIZE);
    }
    return size;
}

#endif
