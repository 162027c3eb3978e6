/* The positions of a source's messages, as far as they are needed to say which a loss took. Each
 * packet tells its own, and an SPM those at the two ends of the session. */
#ifndef PGM_PROTOCOL_RECEIVE_NUMBERING_H
#define PGM_PROTOCOL_RECEIVE_NUMBERING_H

#include "protocol/receive/assembly.h"
#include <pgm/event.h>

typedef struct pgm_peer pgm_peer;

/* The position at which a packet starts; 0 if none is known. */
typedef struct pgm_landmark {
    uint64_t sqn;
    uint64_t position;
} pgm_landmark;

typedef struct pgm_numbering {
    uint64_t stream;
    pgm_landmark passed; /* just after what has left the window's head */
    pgm_landmark lead;   /* just after the latest SPM's lead */
    pgm_landmark first;
    uint64_t run_from;  /* nothing has been lost from here on; a splice renews it at each loss */
    uint64_t lost_from; /* the first position of the open loss report, or 0 */
    bool is_sparse;
    bool has_journal; /* from which this receiver can catch up */

    /* A splice reads ahead and makes losses good, so it alone knows what the program has had. */
    enum { PGM_NOT_SPLICED, PGM_STILL_SPLICING, PGM_SPLICED_WHOLE, PGM_SPLICED_PART } splicing;
} pgm_numbering;

/* Call after spm.end is set. */
void pgm_peer_take_positions(pgm_peer *peer, const pgm_positions *positions);

/* For a packet with facts that leaves the window's head. */
void pgm_peer_pass_facts(pgm_peer *peer, pgm_skb *skb);

/* For every SPM, before delivery starts by it. */
void pgm_peer_learn_of_journal(pgm_peer *peer, const pgm_packet *spm);

/* Whether all that the source's window still holds is to be asked for. */
bool pgm_peer_wants_history(const pgm_peer *peer);

/* The position at which the packet with this number starts, or would start; 0 if it is not known.
 */
uint64_t pgm_peer_position_at(const pgm_peer *peer, uint64_t sqn);

/* Whether the open loss report could be exact if only it knew where it ends. */
bool pgm_peer_loss_lacks_end(const pgm_peer *peer);

/* Gives its positions to the open report, which ends at the head. True if they count its messages.
 */
bool pgm_peer_place_loss(pgm_peer *peer, struct pgm_event *loss);

#endif
