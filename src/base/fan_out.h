/* The order in which unicast copies leave. */
#ifndef PGM_BASE_FAN_OUT_H
#define PGM_BASE_FAN_OUT_H

#include "base/datagram.h"

#include <stddef.h>
#include <stdint.h>

/* Which of `count` destinations begins the next round. A queue that cannot hold a whole round drops
 * its end, so in a fixed order the same receivers would lose every packet and every repair. Steps
 * of the golden ratio spread evenly, also over every second or third round. A repair goes first
 * to whoever asked for it. */
static inline size_t pgm_fan_out_first(uint32_t *turn, size_t count, const pgm_outgoing *packet)
{
    if (packet->needed_by > 0 && packet->needed_by <= count)
        return packet->needed_by - 1U;
    *turn += UINT32_C(0x9e3779b9);
    return (size_t)((uint64_t)*turn * count >> 32);
}

/* How many destinations, from that one on, get the packet. */
static inline size_t pgm_fan_out_count(size_t count, const pgm_outgoing *packet)
{
    return packet->copies > 0 && packet->copies < count ? packet->copies : count;
}

#endif
