/* The durable streams that a splicer follows, where each of them starts, and who sends it now. */
#ifndef PGM_PROTOCOL_DURABLE_STREAMS_H
#define PGM_PROTOCOL_DURABLE_STREAMS_H

#include "protocol/durable/splicer.h"

pgm_track *pgm_streams_find(const pgm_splicer *splicer, uint64_t stream);

/* Finds the stream's track, or starts one. NULL for want of room. */
pgm_track *pgm_streams_follow(pgm_splicer *splicer, uint64_t stream, bool is_detached);

/* The same for the stream of a live source, which becomes its source if it is the latest. NULL
 * also if that has no durable stream. */
pgm_track *pgm_streams_meet(pgm_splicer *splicer, pgm_peer *peer);

/* The position of the source's own first message, or 0 if that is not known. */
uint64_t pgm_streams_first(const pgm_peer *source);

/* NULL if it is not known, or no longer. */
pgm_peer *pgm_streams_source(const pgm_splicer *splicer, const pgm_track *track);

#endif
