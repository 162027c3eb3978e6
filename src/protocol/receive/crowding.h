/* How long the queue towards this host has lately been, as the SPMs of any source show.
 *
 * On a narrow link that others fill, a source can go unheard for many times that long, and the link
 * is all that is wrong. So each wait that ends in giving up on a source or a packet is drawn out by
 * pgm_crowding_patience(). Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_CROWDING_H
#define PGM_PROTOCOL_RECEIVE_CROWDING_H

#include "protocol/round_trip.h"

#include <stdbool.h>

enum { PGM_FEW_AT_ONCE = 4 }; /* a narrow link brings no more between two reads */

typedef struct pgm_crowding {
    uint64_t backlog_read_at; /* when more were last read; the engine sets it */
    uint64_t queue;           /* 0 unless it is long */
    uint64_t seen_at;
    uint64_t lasts_until; /* when it counts as drained, unless an SPM shows it again */
} pgm_crowding;

static inline uint64_t pgm_crowding_patience(const pgm_crowding *crowding)
{
    return pgm_time_to_get_through(crowding->queue);
}

/* False if a packet that came this late may have spent the time in our own socket. */
static inline bool pgm_crowding_explains(const pgm_crowding *crowding, uint64_t delay, uint64_t now)
{
    return crowding->backlog_read_at == 0 || now > crowding->backlog_read_at + delay;
}

static inline void pgm_crowding_note(pgm_crowding *crowding, uint64_t queue, uint64_t now)
{
    if (queue >= crowding->queue || now >= crowding->seen_at + pgm_crowding_patience(crowding)) {
        crowding->queue = queue >= PGM_LONG_QUEUE ? queue : 0;
        crowding->seen_at = now;
    }
    if (queue >= PGM_LONG_QUEUE)
        crowding->lasts_until = now + queue + 2 * PGM_SECOND;
}

#endif
