/* Sources with no durable stream, such as OpenPGM's. A recorder gives their messages positions of
 * its own, which nothing in the live stream can be matched with. So a receiver takes them either
 * all from that recorder, or all live; and their first message waits until it is known which. */
#ifndef PGM_PROTOCOL_DURABLE_UNNUMBERED_H
#define PGM_PROTOCOL_DURABLE_UNNUMBERED_H

#include "protocol/receive/peer.h"

typedef struct pgm_splicer pgm_splicer;

typedef struct pgm_unnumbered {
    uint64_t met_at;      /* when the first such message came, or 0 */
    uint64_t waits_until; /* while the item is one that waits; else 0 */
    bool comes_live;      /* for good */
} pgm_unnumbered;

typedef enum pgm_handling { PGM_HAND_OVER, PGM_WITHHOLD, PGM_TAKEN } pgm_handling;

/* For a message or a loss of this source's. PGM_TAKEN leaves it to the caller to drop it. */
pgm_handling pgm_unnumbered_judge(pgm_splicer *splicer, const pgm_peer *peer);

#endif
