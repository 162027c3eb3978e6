/* Relief for a slow link that the source swamps, under any congestion controller.
 *
 * A controller limits data. Where SPMs, NCFs and repairs are enough to keep a queue full, as with
 * many sources or many unicast copies on one narrow link, hardly any data gets through and no
 * controller learns a rate. So when a receiver shows a standing queue, and gets much less than is
 * sent, the source sets a pace (pace.h) below what arrives, and its timers stretch to fit. The pace
 * then grows until it is of no account, and is lifted. Starts zeroed. */
#ifndef PGM_PROTOCOL_SEND_RELIEF_H
#define PGM_PROTOCOL_SEND_RELIEF_H

#include "protocol/send/reception.h"

/* What a source has sent so far. */
typedef struct pgm_effort {
    uint64_t packets; /* its tally */
    uint64_t spms;
    uint32_t packet_size; /* the mean */
    uint32_t spm_size;
    bool sends_copies; /* one for each of several destinations */
} pgm_effort;

/* One receiver's, from when its queue became long. */
typedef struct pgm_relief_sample {
    uint64_t began; /* 0 while there is no queue */
    pgm_effort effort;
    uint32_t arrived;
    uint16_t spms_heard;
    bool was_queued; /* at its latest report */
} pgm_relief_sample;

typedef struct pgm_relief {
    uint64_t pace; /* 0: none */
    uint64_t changed_at;
    uint64_t changed_after; /* so many packets and SPMs */
    uint64_t cut_at;
    uint64_t drained_at;   /* when a queue of its own copies was last seen to be gone */
    uint64_t longest_trip; /* since the change */
} pgm_relief;

/* After the reception has taken a report. */
void pgm_relief_take(pgm_relief *relief, pgm_relief_sample *sample, pgm_reception *reception,
                     const pgm_context *context, const pgm_effort *effort);

/* Lets the pace grow, if that is due. It needs no timer, for only sending makes it due. */
void pgm_relief_run(pgm_relief *relief, const pgm_context *context, const pgm_effort *effort);

#endif
