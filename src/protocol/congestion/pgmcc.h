/* The source's half of PGMCC (draft-ietf-rmt-bb-pgmcc-03): a window that opens and closes as
 * TCP's does, driven by the ACKs of the receiver with the worst path, the acker.
 *
 * With no acker, data asks for one and flows at `fallback-rate`, so nothing ever stalls. Under a
 * floor, data that the window refuses still flows at `min-rate`. */
#ifndef PGM_PROTOCOL_CONGESTION_PGMCC_H
#define PGM_PROTOCOL_CONGESTION_PGMCC_H

#include "protocol/round_trip.h"
#include "protocol/send/roster.h"
#include "protocol/send/token_bucket.h"

typedef struct pgm_congestion_control {
    pgm_context *context;
    pgm_member *acker; /* NULL during an election */
    pgm_addr acker_address;
    uint16_t former_serial; /* of the acker before, whose ACKs are still on their way */
    double acker_slowness;
    uint64_t acker_since; /* the first packet that names it */
    uint64_t electing_since;

    double window; /* packets */
    double threshold;
    uint64_t acked_end;
    uint64_t judged_end; /* losses below this have had their effect */
    uint64_t probes;     /* packets allowed past the window to draw an ACK */
    uint64_t heard_at;
    uint64_t timeout_at;
    unsigned timeouts;
    pgm_round_trip round_trip;
    uint64_t shortest_trip;

    pgm_bucket fallback;
    pgm_bucket floor;
    pgm_bucket repairs; /* in packets */
    unsigned floor_score;
} pgm_congestion_control;

void pgm_congestion_init(pgm_congestion_control *control, pgm_context *context, uint64_t first_sqn);

/* 0 if the packet numbered `sqn` may be sent now, else the latest time at which to ask again. */
uint64_t pgm_congestion_wait(const pgm_congestion_control *control, uint64_t sqn);

void pgm_congestion_charge(pgm_congestion_control *control, uint64_t sqn, size_t bytes);

/* Takes an ACK, or a NAK with feedback. `sent_end` is past the last packet sent. */
void pgm_congestion_feedback(pgm_congestion_control *control, pgm_member *member,
                             const pgm_packet *packet, uint64_t sent_end);

/* Call whenever data was sent, and at timeout_at. */
void pgm_congestion_run(pgm_congestion_control *control, uint64_t sent_end);

/* Flags and announces a receiver that is slower than `min-rate`, once. */
void pgm_leave_behind(pgm_context *context, pgm_member *member);

#endif
