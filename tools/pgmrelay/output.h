/* One stream on one output: its socket, and what waits for that.
 *
 * What the socket cannot take yet is copied to a queue, so that the input and the other outputs go
 * on. Once the queue is full, messages are counted instead, and leave as one declared gap. */
#ifndef PGMRELAY_OUTPUT_H
#define PGMRELAY_OUTPUT_H

#include "plan.h"

enum { QUEUE_BYTES = 64 << 20, PARCELS_AT_ONCE = 256 };

typedef enum output_stage {
    OUTPUT_CLOSED,  /* it has no socket yet */
    OUTPUT_BEHIND,  /* nor may have, while an earlier session with that TSI is still leaving */
    OUTPUT_WAITING, /* that is silent */
    OUTPUT_SENDING,
    OUTPUT_DONE
} output_stage;

typedef struct relay_output {
    const relay_end *to;
    output_stage stage;
    pgm_sock_t *sock;
    pgm_sock_t *listener; /* while it makes sure that the stream is not there already */
    uint64_t due_at;      /* to open again, to stop listening, or to close after an abort */
    pgm_route route;
    pgm_output_state state;
    bool waits;    /* for its receivers, under flow control */
    bool is_whole; /* nothing is known to have gone missing on this output */
    bool yields;   /* it keeps all that it is given, until an earlier session has left */
    bool has_aborted;
    bool has_complained;
    bool has_unflushed;

    GQueue queue;
    size_t queue_bytes;
    pgm_facts overflow; /* the gap for what was dropped; `has` is 0 while nothing is */
    uint64_t dropped;
} relay_output;

/* Sends or keeps those that its topics match. With `may_drop`, it keeps no more than a full queue.
 */
void output_take(relay_output *output, const pgm_parcel *parcels, size_t count, bool may_drop);

/* Later parcels are of another session of the input. */
void output_take_token(relay_output *output, uint32_t token);

/* No more parcels follow the packet below `end`. */
void output_take_end(relay_output *output, uint32_t end);

/* Sends what waits, as far as the socket takes it. True if it took some. */
bool output_drain(relay_output *output);

/* The input has run dry, so nothing is to wait in a batch or a bundle. */
void output_flush(relay_output *output);

static inline bool output_is_idle(const relay_output *output)
{
    return output->queue.length == 0 && !output->overflow.has;
}

void output_drop_queue(relay_output *output);

#endif
