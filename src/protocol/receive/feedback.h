/* What a receiver sends besides NAKs and reports: SPM requests, poll responses and the ACKs of
 * congestion control. A passive receiver sends none of it. */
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
void pgm_peer_begin_ack(pgm_peer *peer, pgm_packet *ack);

/* Queues it for the current path. */
void pgm_peer_post(pgm_peer *peer, const pgm_packet *packet, uint8_t flags);
void pgm_peer_post_on_all_paths(pgm_peer *peer, const pgm_packet *packet);

/* Asks after a back-off, and again until an SPM comes. A neighbour's request serves as our first.
 */
void pgm_peer_want_spm(pgm_peer *peer);
void pgm_peer_overhear_spmr(pgm_peer *peer);

void pgm_peer_take_poll(pgm_peer *peer, const pgm_packet *poll);
void pgm_peer_take_congestion_option(pgm_peer *peer, const pgm_packet *data);

void pgm_peer_run_feedback(pgm_peer *peer);
uint64_t pgm_peer_feedback_deadline(const pgm_peer *peer);

/* A program's reply, on all paths. False if it is too long for a packet. */
bool pgm_peer_post_reply(pgm_peer *peer, const void *data, size_t length);

#endif
