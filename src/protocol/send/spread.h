/* Unicast copies, spread out in time.
 *
 * One packet for many destinations is a burst that can be several times the queue of the source's
 * uplink, which then drops most of it however low the rate is. So a *round* goes to a few
 * destinations at a time, over the time that the pace or the rate gives to its packets. It counts
 * as sent with its first slice, and the rest leave at once if the next round is ready early. A
 * source with no pace does this only while receivers lose packets, since it delays the last.
 * Starts zeroed. */
#ifndef PGM_PROTOCOL_SEND_SPREAD_H
#define PGM_PROTOCOL_SEND_SPREAD_H

#include "base/datagram.h"

#include <stddef.h>

typedef struct pgm_source pgm_source;

enum { PGM_MAX_SPREAD_PACKETS = 32 };

/* How far a source had got. */
typedef struct pgm_progress_mark {
    uint64_t sent_end;
    uint64_t tally;
    uint64_t position; /* of the next message */
} pgm_progress_mark;

typedef struct pgm_spread {
    pgm_outgoing packets[PGM_MAX_SPREAD_PACKETS];
    size_t count; /* 0 unless a round is unfinished */
    uint8_t *bytes;
    size_t capacity;
    size_t round_bytes; /* of one destination's copies, on the wire */
    size_t first;       /* the destination that the round began with */
    size_t served;
    size_t destinations;
    size_t slice;      /* destinations being served; 0 between slices */
    size_t slice_sent; /* packets that they have had */
    size_t last_slice;
    uint64_t served_at;
    uint64_t holds_repairs_until;
    bool is_awaited; /* by a flush, so nothing is admitted until the round is over */
    uint32_t turn;
    pgm_progress_mark before;
} pgm_spread;

/* Whether some destinations have yet to get the latest round. */
static inline bool pgm_spread_is_unfinished(const pgm_spread *spread)
{
    return spread->count > 0;
}

void pgm_spread_free(pgm_spread *spread);

/* Whether the packets just collected make another round, which the unfinished one must not trail.
 */
bool pgm_spread_is_overtaken(const pgm_source *source, size_t count);

/* Narrows the packets just collected to their first slice, if they are worth spreading. There must
 * be several destinations, and no unfinished round. */
void pgm_spread_plan(pgm_source *source, size_t count);

/* If that set a `slice`: keeps those that the network took. Call it before they are accounted for.
 */
void pgm_spread_begin(pgm_source *source, size_t count);

/* The packets of the slice that is due, or with `is_hurried` of all that is left. NULL if there are
 * none. Call pgm_spread_sent() next. */
const pgm_outgoing *pgm_spread_collect(pgm_source *source, bool is_hurried, size_t *count);
void pgm_spread_sent(pgm_source *source, size_t count);

/* When the next slice is due. */
uint64_t pgm_spread_deadline(const pgm_source *source);

/* What every destination has been sent, which is all that an SPM may tell of. */
pgm_progress_mark pgm_spread_progress(const pgm_source *source);

#endif
