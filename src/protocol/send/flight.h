/* What holds under any congestion controller. A controller follows one receiver, and finds the
 * slowest only once that has lost packets; a deep queue hides that for seconds. So the source also
 * keeps no more packets on their way to that one, or to any under flow control, than that receiver
 * has shown that it can take, and sends only a few before it has heard of anyone. `min-rate`
 * overrides both.
 */
#ifndef PGM_PROTOCOL_SEND_FLIGHT_H
#define PGM_PROTOCOL_SEND_FLIGHT_H

#include "protocol/send/roster.h"

typedef struct pgm_source pgm_source;

typedef struct pgm_flight {
    pgm_node members;
    /* The least tally that fills someone's flight. The receivers are walked only when it is
     * reached. */
    uint64_t end;
    uint64_t silent_until;  /* how long the first flight waits for a word; 0 until it does */
    uint64_t in_vain_since; /* when the latest wait began that ran out */
    pgm_bucket floor;

    /* The longest queue that a receiver has lately reported, as the time that it takes */
    uint64_t queued;
    uint64_t queued_at;
    uint16_t queued_for;
} pgm_flight;

void pgm_flight_init(pgm_flight *flight, const pgm_config *config);

/* After feedback from the member. */
void pgm_flight_hear(pgm_flight *flight, pgm_member *member, uint64_t now);

/* No controller paces SPMs and NCFs, and on a very slow link they alone can fill the queue. This is
 * the least time between two that keeps them to a part of such a link; 0 on any other. */
static inline uint64_t pgm_flight_control_spacing(const pgm_flight *flight, size_t copies)
{
    const uint64_t usual_queue = 200 * PGM_MS;
    const uint64_t packets_in_smallest_queue = 16;
    const uint64_t excess = flight->queued - pgm_min(flight->queued, usual_queue);
    return pgm_min(excess * pgm_max(copies, 1) / packets_in_smallest_queue, 2 * PGM_SECOND);
}

/* 0 if another packet may enter the window, else the latest time at which to ask again. */
uint64_t pgm_flight_wait(pgm_source *source);

/* The same for a packet to one member. */
uint64_t pgm_flight_wait_for(pgm_source *source, pgm_member *member);

static inline void pgm_flight_charge(pgm_flight *flight, size_t bytes, uint64_t now)
{
    pgm_bucket_forgive(&flight->floor, now + PGM_BUCKET_DEPTH_US);
    pgm_bucket_charge(&flight->floor, bytes, now);
}

#endif
