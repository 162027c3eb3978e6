/* The life of a gap (RFC 3208, section 6.3): back off, ask, wait for the NCF, wait for the data,
 * and again, until it is filled or given up. */
#ifndef PGM_PROTOCOL_RECEIVE_NAKS_H
#define PGM_PROTOCOL_RECEIVE_NAKS_H

#include "protocol/receive/nak_timing.h"
#include "protocol/receive/receive_window.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_naks {
    pgm_nak_timing timing;
    uint64_t not_before;
    uint64_t tickets;
    uint64_t served_ticket;
    uint64_t served_at;        /* when a repair last filled a gap of ours */
    uint64_t backlog_found_at; /* the oldest gap that was repaired lately, and when */
    uint64_t backlog_served_at;
    uint64_t repair_heard_at; /* anyone's */
    uint64_t probe_sqn;       /* the request being timed */
    uint64_t probe_at;
    bool is_probe_repeated;
    uint64_t asked_at;     /* when the latest NAK left */
    uint64_t most_gaps;    /* at once, since there were last none */
    uint64_t repaired_sqn; /* to see if its original still comes */
    uint64_t repaired_found_at;
} pgm_naks;

/* Learns from a gap that `flags` (enum pgm_skb_flag) say how it was filled. */
void pgm_peer_note_filled(pgm_peer *peer, const pgm_gap *gap, unsigned flags);

/* Learns from an original that comes after its repair. */
void pgm_peer_note_duplicate(pgm_peer *peer, uint64_t sqn, unsigned flags);

/* Sends no NAK for one back-off. */
void pgm_peer_delay_naks(pgm_peer *peer);

/* Takes an NCF, or another receiver's NAK. */
void pgm_peer_take_ncf(pgm_peer *peer, const pgm_packet *ncf);

/* Opens gaps for what is missing, gives up some, and queues the NAKs that are due and fit. */
void pgm_peer_run_naks(pgm_peer *peer);
uint64_t pgm_peer_nak_deadline(const pgm_peer *peer);

#endif
