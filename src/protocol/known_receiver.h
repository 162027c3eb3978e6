/* What flow control and congestion control both know of a receiver that has spoken to a source. */
#ifndef PGM_PROTOCOL_KNOWN_RECEIVER_H
#define PGM_PROTOCOL_KNOWN_RECEIVER_H

#include "protocol/context.h"

typedef struct pgm_known_receiver {
    pgm_addr address;
    uint16_t serial;
    /* While its flags hold PGM_RECEIVER_ACKER, the source does not forget it, and a pointer to this
     * struct stays valid. */
    struct pgm_receiver_stats *stats;
} pgm_known_receiver;

/* Flags and announces a receiver that is slower than `min-rate`, once. */
static inline void pgm_leave_behind(pgm_context *context, pgm_known_receiver *receiver)
{
    if (receiver->stats->flags & PGM_RECEIVER_LEFT_BEHIND)
        return;
    receiver->stats->flags |= PGM_RECEIVER_LEFT_BEHIND;
    pgm_announce_own(context, PGM_EVENT_RECEIVER_LEFT_BEHIND, &receiver->address, 0);
}

#endif
