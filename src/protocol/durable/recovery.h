/* Getting what a track lacks: the search for a journal that holds it, the replay, and giving up.
 *
 * A replay is an ordinary unicast stream to a receiver of its own. It has no holes: it ends where
 * its journal has one, or ends, and the search then begins again. So whatever one journal lacks is
 * looked for in the others, and is lost only if none that answers has it. */
#ifndef PGM_PROTOCOL_DURABLE_RECOVERY_H
#define PGM_PROTOCOL_DURABLE_RECOVERY_H

#include "protocol/durable/track.h"

typedef struct pgm_recovery {
    pgm_seeker seeker;
    pgm_receiver *replays;
    uint64_t start_time; /* with join=TIME, in microseconds since 1970 */
    bool wants_call;     /* the servers that are known will not do; the owner clears this */
} pgm_recovery;

/* Does what is due for the track, and settles its state. */
void pgm_recovery_run(pgm_recovery *recovery, pgm_track *track);
uint64_t pgm_recovery_deadline(const pgm_track *track);

/* For an answer that names the track's stream. */
void pgm_recovery_take_answer(pgm_recovery *recovery, pgm_track *track, pgm_server *server,
                              bool has_new_cookie);

/* NULL until the track's replay is heard. */
pgm_peer *pgm_recovery_peer(const pgm_recovery *recovery, const pgm_track *track);

/* Tells its server. Does nothing if there is none. */
void pgm_recovery_end_replay(pgm_recovery *recovery, pgm_track *track);

#endif
