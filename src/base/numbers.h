/* Arithmetic on sequence numbers and times. */
#ifndef PGM_BASE_NUMBERS_H
#define PGM_BASE_NUMBERS_H

#include <stdint.h>

#define PGM_MS UINT64_C(1000)
#define PGM_SECOND UINT64_C(1000000)

static inline uint64_t pgm_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t pgm_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t pgm_clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return pgm_min(pgm_max(value, low), high);
}

/* Adds without wrapping, so that a wait of "for ever" stays that. */
static inline uint64_t pgm_later(uint64_t time, uint64_t wait)
{
    return wait > UINT64_MAX - time ? UINT64_MAX : time + wait;
}

/* Inside the library sequence numbers have 64 bits and never wrap; the wire carries the low 32.
 * They start high enough that looking back never passes zero. */
static inline uint64_t pgm_sqn_origin(uint32_t sqn)
{
    return UINT64_C(1) << 34 | sqn;
}

/* The number with these low bits that is nearest to `near`. */
static inline uint64_t pgm_sqn_unwrap(uint32_t sqn, uint64_t near)
{
    return near + (uint64_t)(int64_t)(int32_t)(sqn - (uint32_t)near);
}

#endif
