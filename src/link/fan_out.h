/* The order in which unicast copies leave. */
#ifndef PGM_LINK_FAN_OUT_H
#define PGM_LINK_FAN_OUT_H

#include <stddef.h>
#include <stdint.h>

/* Which of `count` destinations begins the next round. A queue that cannot hold a whole round drops
 * its end, so in a fixed order the same receivers would lose every packet and every repair. Steps
 * of the golden ratio spread evenly, also over every second or third round. */
static inline size_t pgm_fan_out_first(uint32_t *turn, size_t count)
{
    *turn += UINT32_C(0x9e3779b9);
    return (size_t)((uint64_t)*turn * count >> 32);
}

#endif
