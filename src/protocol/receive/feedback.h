/* What a receiver sends besides NAKs: SPM requests, poll responses, the ACKs of congestion control
 * and the reports of flow control. A passive receiver sends none of it. */
#ifndef PGM_PROTOCOL_RECEIVE_FEEDBACK_H
#define PGM_PROTOCOL_RECEIVE_FEEDBACK_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

/* Each `at` is when the next is due, or 0 if none is. */
typedef struct pgm_feedback {
    struct {
        uint64_t at;
        unsigned tries;
    } spmr;
    struct {
        uint64_t at;
        uint64_t next; /* as last reported */
        uint64_t sent_at;
    } progress;
    struct {
        bool is_active;
        bool is_acker;
        uint32_t highest;
        uint32_t bitmap;
        uint32_t loss; /* in 2^24ths */
        uint32_t timestamp;
        uint64_t stamped_at;
        unsigned unacked;
        uint64_t at;
    } acks;
    struct {
        bool has_round_zero;
        uint32_t sqn;
        uint16_t round;
        pgm_addr to;
        uint64_t at;
    } poll;
} pgm_feedback;

/* Starts a packet for the source, with our identity if it understands that. */
void pgm_peer_begin_request(pgm_peer *peer, pgm_packet *packet, uint8_t type);

/* Queues it for the current path. */
void pgm_peer_post(pgm_peer *peer, const pgm_packet *packet, uint8_t flags);

/* Asks after a back-off, and again until an SPM comes. A neighbour's request serves as our first.
 */
void pgm_peer_want_spm(pgm_peer *peer);
void pgm_peer_overhear_spmr(pgm_peer *peer);

void pgm_peer_take_poll(pgm_peer *peer, const pgm_packet *poll);
void pgm_peer_take_congestion_option(pgm_peer *peer, const pgm_packet *data);

/* Whether both ends want flow control. */
bool pgm_peer_reports_progress(const pgm_peer *peer);

void pgm_peer_run_feedback(pgm_peer *peer);
uint64_t pgm_peer_feedback_deadline(const pgm_peer *peer);

/* Tells a source that waits for this receiver to stop waiting. */
void pgm_peer_take_leave(pgm_peer *peer);

#endif
