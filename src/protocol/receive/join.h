/* Where in a source's stream delivery starts.
 *
 * A receiver that was listening before the first data is owed everything, and any other starts
 * at the live edge or in the history, as `join` says. Only an SPM can tell the two apart, so data
 * that is not plainly the first waits a moment for one. */
#ifndef PGM_PROTOCOL_RECEIVE_JOIN_H
#define PGM_PROTOCOL_RECEIVE_JOIN_H

#include "buffer/skb_pool.h"
#include "wire/packet.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_joining {
    bool is_started;    /* until then the window is empty, and data is held */
    bool is_from_first; /* delivery starts at the source's first packet */
    bool is_late;       /* so the rest of a message cut by `start` is not a loss */
    uint64_t start;
    uint32_t missed; /* packets before `start` that were owed, and await their report */
    struct {
        pgm_skb_queue packets;
        uint64_t bytes;
        uint64_t lowest;
        uint64_t refused_end; /* of those that found no room */
        uint64_t until;
    } held;
} pgm_joining;

/* Holds data that comes before the start, or starts with it. Takes over the caller's hold. */
void pgm_peer_take_first_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);

/* Settles, if this SPM can, whether the source had ended before the receiver began to listen. */
void pgm_peer_note_meeting(pgm_peer *peer, const pgm_packet *spm);

/* Both start delivery, and store what was held. Call one of them, once. */
void pgm_peer_join_by_spm(pgm_peer *peer, const pgm_packet *spm);
void pgm_peer_join_without_spm(pgm_peer *peer);

/* Moves the start back to that packet, or to the oldest that the source holds. Does nothing once
 * any packet has left the window. */
void pgm_peer_join_earlier(pgm_peer *peer, uint32_t wanted);

/* The first SPM came after delivery began. */
void pgm_peer_review_join(pgm_peer *peer);

#endif
