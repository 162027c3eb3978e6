/* Joins replays to the live streams, so that the program gets each position of a durable stream
 * once and in order (docs/catching-up.md). It stands between a receiver's peers and its item.
 *
 * Its parts each call only those after it: splicer, sorting, absence, unnumbered, streams,
 * recovery, track and seeker. Like the rest of the protocol, it does no I/O, reads no clock and
 * takes no lock. */
#ifndef PGM_PROTOCOL_DURABLE_SPLICER_H
#define PGM_PROTOCOL_DURABLE_SPLICER_H

#include "base/places.h"
#include "protocol/durable/absence.h"
#include "protocol/durable/recovery.h"
#include "protocol/durable/unnumbered.h"

typedef struct pgm_splicer {
    pgm_splice splice;
    pgm_receiver *live;
    pgm_context *context;
    pgm_recovery recovery;
    pgm_node tracks;
    unsigned track_count;
    pgm_unnumbered unnumbered;
    pgm_absence absence;

    /* Where to start, and from then on how far the program has finished. */
    pgm_places *places;
    bool goes_by_source; /* each is wanted from its own first message, and only once it is met */
    bool has_history;    /* a stream that is not among them is new, and wanted from its start */

    uint64_t opened_at;
    uint64_t call_at;
    uint64_t called_at; /* by any receiver of the group */
    uint64_t call_interval;

    /* An item needs a peer. These stand in for what was held, and for what a replay brought. */
    pgm_peer holder;
    pgm_peer replayer;
    struct pgm_source_stats unseen_stats;
    pgm_track *presenter; /* whose message or loss the item is, if there is an item */
    bool is_replays_turn;
} pgm_splicer;

/* Takes its place in `live`. `places` outlives it. NULL when out of memory. */
pgm_splicer *pgm_splicer_new(pgm_receiver *live, pgm_receiver *replays, pgm_places *places,
                             uint64_t start_time);

/* Ends its replays. Call it before either receiver is freed. */
void pgm_splicer_free(pgm_splicer *splicer);

/* `from` is where a referral's server is. */
void pgm_splicer_take(pgm_splicer *splicer, const pgm_catch_up *message, const pgm_addr *from);

/* Whether packets with this TSI are of a replay that is wanted. */
bool pgm_splicer_expects(const pgm_splicer *splicer, const pgm_tsi_t *tsi);

/* Before and after the live receiver's own run. The second returns whether a place is new. */
void pgm_splicer_prepare(pgm_splicer *splicer);
bool pgm_splicer_run(pgm_splicer *splicer);
uint64_t pgm_splicer_deadline(const pgm_splicer *splicer);

/* The program has finished with all that it was given, or with one stream up to a position. Each
 * returns whether a place has moved. */
bool pgm_splicer_note_finished(pgm_splicer *splicer);
bool pgm_splicer_note_finished_with(pgm_splicer *splicer, uint64_t stream, uint64_t position);

/* For these two, a NULL `tsi` means every stream. The first comes before pgm_receiver_skip(). */
void pgm_splicer_skip(pgm_splicer *splicer, const pgm_tsi_t *tsi);
uint64_t pgm_splicer_backlog(const pgm_splicer *splicer, const pgm_tsi_t *tsi);

#define PGM_FOR_EACH_TRACK(track, splicer)                                                   \
    for (pgm_track *track = PGM_OWNER(pgm_chain_first(&(splicer)->tracks), pgm_track, link); \
         track;                                                                              \
         track = PGM_OWNER(pgm_chain_after(&(splicer)->tracks, &track->link), pgm_track, link))

#endif
