/* A stream that comes through relays, under its source's own TSI.
 *
 * A loop of relays brings the same TSI by a second route, and that is a *rival*, which is dropped.
 *
 * A relay that restarts begins a new session, with other sequence numbers. Each message names its
 * hop (wire/facts.h), which is the same in both. So the receiver keeps a *mark*, the hop of the
 * first message that it lacks, tells that to the relay when it is polled, and passes over what lies
 * below the mark in the new session. The program sees one stream. */
#ifndef PGM_PROTOCOL_RECEIVE_RELAYED_H
#define PGM_PROTOCOL_RECEIVE_RELAYED_H

#include "protocol/context.h"
#include "protocol/receive/delivery.h"

typedef struct pgm_hop_mark {
    bool is_known;
    pgm_hop hop;
    uint64_t sqn;      /* of this session, where that message will begin */
    uint64_t position; /* or 0 */
} pgm_hop_mark;

/* What a relay's input says of a stream's outputs to a source that waits for it. */
typedef enum pgm_verdict { PGM_NO_VERDICT, PGM_ALL_DELIVERED, PGM_NOT_ALL_DELIVERED } pgm_verdict;

typedef struct pgm_relayed {
    pgm_route route; /* `count` is 0 if the stream comes straight from its source */
    pgm_addr rival;
    pgm_hop_mark mark;
    uint64_t reached_sqn; /* the end of the session for which route.reached was said; or 0 */
    uint64_t cut;         /* unless 0: from here on a later session has taken over */
    struct {
        uint64_t answer_at;
        uint32_t sqn;
        uint8_t answers;
        uint8_t path;
        bool is_from_restart; /* so data is of a session that no SPM has told of yet */
        pgm_addr from;
    } poll;

    /* In a session that takes over */
    bool is_resuming; /* it has yet to reach the mark */
    bool has_missed;  /* it began beyond the mark, and that is yet to be reported */
    bool is_spliced;
    bool was_incomplete; /* before it */
    bool has_told_end;

    /* On a relay's input */
    bool is_held;
    bool owes_splice; /* an event */
    pgm_verdict verdict;
} pgm_relayed;

/* Whether a packet with this peer's TSI is not of its session, and must be dropped. */
bool pgm_peer_is_rival(pgm_peer *peer, const pgm_packet *packet, const pgm_incoming *origin);

/* Call after spm.end is set. */
void pgm_peer_take_route(pgm_peer *peer, const pgm_packet *spm);

void pgm_peer_take_resume_poll(pgm_peer *peer, const pgm_packet *poll, const pgm_incoming *origin);

/* Fills in an answer to that poll if one is due. */
bool pgm_peer_answer_resume_poll(pgm_peer *peer, pgm_packet *answer);

/* The mark beyond all that the peer holds without a gap, if a session with this route can go on
 * from there. */
pgm_hop_mark pgm_peer_final_mark(const pgm_peer *peer, const pgm_route *route);

/* For a packet that leaves the window's head. */
void pgm_peer_move_mark(pgm_peer *peer, pgm_skb *skb);

/* While it is resuming: how many of the messages that begin in this packet, or whether this gap,
 * the session before has already given. */
unsigned pgm_peer_count_repeats(pgm_peer *peer, pgm_skb *skb);

#endif
