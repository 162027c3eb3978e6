/* Turns one receiver's reports into samples of what its path delivers. Each sample reaches back
 * from the latest report over a span that the caller chooses. Starts zeroed. */
#ifndef PGM_PROTOCOL_CONGESTION_SAMPLES_H
#define PGM_PROTOCOL_CONGESTION_SAMPLES_H

#include "base/numbers.h"

#include <stdbool.h>

/* One report, as of the newest packet that had reached the receiver. */
typedef struct pgm_mark {
    uint64_t sent_at;
    uint64_t sent;       /* bytes that the source had sent by then */
    uint32_t arrived_at; /* by the receiver's clock */
    uint32_t arrived;
    uint64_t queue; /* the time that packets spent in queues */
    uint64_t round_trip;
    double line_rate; /* 0: not measured */
} pgm_mark;

/* Rates are in bytes a second. */
typedef struct pgm_sample {
    double sent_rate;
    double delivered; /* no more than sent_rate, however packets bunched up on the way */
    double drained;   /* by the receiver's clock alone, which holds behind a queue */
    double loss;
    uint64_t lost_bytes;
    uint64_t least_queue;
} pgm_sample;

enum { PGM_MARKS = 16 };

typedef struct pgm_sampler {
    pgm_mark marks[PGM_MARKS];
    unsigned count;
} pgm_sampler;

/* What passed between two reports. */
pgm_sample pgm_sample_between(const pgm_mark *first, const pgm_mark *last);

/* Takes reports in order. False until they cover `span` and `bytes`. */
bool pgm_sampler_take(pgm_sampler *sampler, const pgm_mark *mark, uint64_t span, uint64_t bytes,
                      pgm_sample *sample);

#endif
