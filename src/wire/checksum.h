/* The Internet checksum (RFC 1071), on the fastest code that the processor runs.
 * Any alignment; lengths up to 65,535. */
#ifndef PGM_WIRE_CHECKSUM_H
#define PGM_WIRE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* The ones' complement sum of the bytes as native 16-bit words, folded to 16 bits and not
 * inverted. A packet with a right checksum sums to 0xffff. */
uint32_t pgm_checksum(const void *bytes, size_t length);

/* Copies and sums in one pass. */
uint32_t pgm_checksum_copy(void *to, const void *from, size_t length);

/* The sum of a block followed, `offset` bytes from its start, by another. */
static inline uint32_t pgm_checksum_join(uint32_t first, uint32_t second, size_t offset)
{
    const uint32_t sum = first + (offset & 1 ? (second >> 8 | second << 8) & 0xffff : second);
    return (sum & 0xffff) + (sum >> 16);
}

/* Folds a wider sum of native words, of 16 or 32 bits, to 16 bits. */
static inline uint32_t pgm_checksum_fold(uint64_t sum)
{
    /* Adding the halves to their own rotation leaves sum and carry in the upper half. */
    const uint32_t half = (uint32_t)((sum + (sum >> 32 | sum << 32)) >> 32);
    return (half + (half >> 16 | half << 16)) >> 16;
}

typedef struct pgm_checksum_variant {
    const char *name;
    uint32_t (*sum)(const void *bytes, size_t length);
    uint32_t (*copy)(void *to, const void *from, size_t length);
} pgm_checksum_variant;

/* For tests and benchmarks: the variants that this processor runs. The first is "scalar" and the
 * last is the one in use. */
const pgm_checksum_variant *pgm_checksum_variants(size_t *count);

#endif
