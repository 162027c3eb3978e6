/* Dropping a source's backlog to go on at its live edge, at the program's word or for `max-age`.
 *
 * The links must be read first, so that the window ends at that edge. A kernel whose buffer was
 * full has dropped the newest packets, and then the skip seeks the edge: it also takes in whatever
 * the source's next packet shows to be missing, which would otherwise come back as repairs. */
#ifndef PGM_PROTOCOL_RECEIVE_SKIP_H
#define PGM_PROTOCOL_RECEIVE_SKIP_H

#include "base/chain.h"

#include <pgm/event.h>

typedef struct pgm_peer pgm_peer;

enum { PGM_SKIP_CAUSES = PGM_LOSS_SKIPPED | PGM_LOSS_TOO_OLD };

typedef struct pgm_skip {
    uint64_t end; /* nothing below this is delivered any more */
    uint32_t cause;
    uint64_t at;
    bool is_seeking;
    uint64_t seeks_from;
    uint64_t report_at; /* while it seeks, its report waits until then */
    pgm_node in_stale;
} pgm_skip;

/* `has_lost_newest`: the kernel has dropped packets since the last that it kept. */
void pgm_peer_skip(pgm_peer *peer, uint32_t cause, bool has_lost_newest);

/* Whether its backlog has outlived `max-age`. */
bool pgm_peer_is_stale(const pgm_peer *peer);

/* Enters it in the receiver's list of such sources, if it is one. */
void pgm_peer_check_age(pgm_peer *peer);

/* Call at each run, before gaps are opened. */
void pgm_peer_run_skip(pgm_peer *peer);
uint64_t pgm_peer_skip_deadline(const pgm_peer *peer);

#endif
