/* The payload of a bundle: a 16-bit count, that many messages, each after its 16-bit length, and
 * then any number of zero bytes. With OPT_SENT it ends with each message's delay after that time,
 * in 32 bits of microseconds, the first message's last. Big-endian. */
#ifndef PGM_WIRE_BUNDLE_H
#define PGM_WIRE_BUNDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PGM_BUNDLE_PREFIX = 2, PGM_BUNDLE_DELAY = 4 };

/* Where a message's delay lies, in a payload of this length. */
static inline size_t pgm_bundle_delay_at(size_t length, size_t index)
{
    return length - PGM_BUNDLE_DELAY * (index + 1);
}

static inline uint16_t pgm_bundle_read_prefix(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline void pgm_bundle_write_prefix(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

/* True if there is at least one message and all of them lie inside the payload. */
static inline bool pgm_bundle_is_valid(const uint8_t *payload, size_t length)
{
    if (length < PGM_BUNDLE_PREFIX)
        return false;
    const unsigned count = pgm_bundle_read_prefix(payload);
    size_t at = PGM_BUNDLE_PREFIX;
    for (unsigned i = 0; i < count; i++) {
        if (at + PGM_BUNDLE_PREFIX > length)
            return false;
        at += PGM_BUNDLE_PREFIX + (size_t)pgm_bundle_read_prefix(payload + at);
    }
    return count > 0 && at <= length;
}

#endif
