/* Atomic 32-bit counters. None of these blocks or fails; any thread. */
#ifndef PGM_ATOMIC_H
#define PGM_ATOMIC_H

#include <pgm/types.h>

/* NOLINTBEGIN(readability-non-const-parameter): the builtins do write through `counter`. */

/* Adds, modulo 2^32, and returns the value from before. A full barrier, as are the next three. */
static inline uint32_t pgm_atomic_exchange_and_add32(volatile uint32_t *counter, uint32_t amount)
{
    return __atomic_fetch_add(counter, amount, __ATOMIC_SEQ_CST);
}

static inline void pgm_atomic_add32(volatile uint32_t *counter, uint32_t amount)
{
    (void)pgm_atomic_exchange_and_add32(counter, amount);
}

static inline void pgm_atomic_inc32(volatile uint32_t *counter)
{
    pgm_atomic_add32(counter, 1);
}

static inline void pgm_atomic_dec32(volatile uint32_t *counter)
{
    (void)__atomic_fetch_sub(counter, 1, __ATOMIC_SEQ_CST);
}

static inline uint32_t pgm_atomic_read32(const volatile uint32_t *counter)
{
    return __atomic_load_n(counter, __ATOMIC_ACQUIRE);
}

static inline void pgm_atomic_write32(volatile uint32_t *counter, uint32_t value)
{
    __atomic_store_n(counter, value, __ATOMIC_RELEASE);
}

/* NOLINTEND(readability-non-const-parameter) */

#endif
