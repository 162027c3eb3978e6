/* Staying away from a live source while its replay needs the whole path. On a path that the two
 * share evenly, a replay could never reach a stream that takes half of it.
 *
 * The receiver shuts the source's address out, asks the journal how far the stream has got, and
 * listens again once it can hold what comes during the rest of the replay. */
#ifndef PGM_PROTOCOL_DURABLE_ABSENCE_H
#define PGM_PROTOCOL_DURABLE_ABSENCE_H

#include "protocol/durable/track.h"

typedef struct pgm_splicer pgm_splicer;

/* From one source at a time. Starts zeroed. */
typedef struct pgm_absence {
    pgm_addr shut_out[PGM_MAX_PATHS]; /* for the links; AF_UNSPEC for nobody */
    bool has_changed;                 /* the owner clears this */
    const pgm_track *track;           /* or NULL */
    uint64_t ends_at;
    uint64_t ask_at;
} pgm_absence;

/* Before the live receiver's run, which would take the source for silent. */
void pgm_absence_prepare(pgm_splicer *splicer);

/* After the track's own run. */
void pgm_absence_run(pgm_splicer *splicer, pgm_track *track);
uint64_t pgm_absence_deadline(const pgm_splicer *splicer);

/* Whether the packets that this source's window now lacks are those that were shut out. */
bool pgm_absence_explains_gap(pgm_track *track, const pgm_peer *source);

#endif
