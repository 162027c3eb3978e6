/* When a receiver stops hoping for a missing packet, and the cause that it then names. */
#ifndef PGM_PROTOCOL_RECEIVE_GIVING_UP_H
#define PGM_PROTOCOL_RECEIVE_GIVING_UP_H

#include "protocol/receive/receive_window.h"

#define PGM_QUEUE_WAIT (30 * PGM_SECOND) /* in a source's queue that is seen to move */

/* Packets of a slow source, before it is taken to have stopped. */
enum { PGM_MISSED_IN_A_ROW = 8 };

typedef struct pgm_peer pgm_peer;

typedef enum pgm_gap_prospect {
    PGM_GAP_ASK_AGAIN,
    PGM_GAP_ONLY_WAIT,
    PGM_GAP_GIVEN_UP /* and freed */
} pgm_gap_prospect;

/* Counts a try that drew no NCF, or else no repair. */
pgm_gap_prospect pgm_peer_spend_try(pgm_peer *peer, pgm_gap *gap, bool lacks_ncf);

/* When a gap is given up whatever its retries; pgm_peer_expire_gaps() does that. */
uint64_t pgm_peer_gap_expiry(const pgm_peer *peer, const pgm_gap *gap);
void pgm_peer_expire_gaps(pgm_peer *peer);

/* Whether the user has limited them, so that asking sooner would mean giving up sooner. */
bool pgm_peer_has_set_retries(const pgm_peer *peer);

#endif
