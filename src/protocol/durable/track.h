/* One durable stream as a receiver follows it: the position that the program gets next, and what
 * has come live but is not yet due.
 *
 * A source accounts for its positions in *runs*, which a loss ends. Topics leave messages out of a
 * run, so it is a run that vouches for the positions before a message, and not the one before it.
 */
#ifndef PGM_PROTOCOL_DURABLE_TRACK_H
#define PGM_PROTOCOL_DURABLE_TRACK_H

#include "protocol/durable/seeker.h"
#include "protocol/receive/peer.h"

typedef enum pgm_track_state { PGM_UNSURE, PGM_CATCHING_UP, PGM_LIVE } pgm_track_state;

/* Accounts for the positions from .. end - 1, and ends in a message, a bundle or an event; or in
 * nothing, if its item has no peer. */
typedef struct pgm_stretch {
    pgm_node link;
    uint64_t from;
    uint64_t end;
    pgm_item item;
} pgm_stretch;

typedef struct pgm_replay_order {
    uint64_t ticket; /* 0 while there is none */
    pgm_addr server;
    uint64_t from;
    uint64_t request_at; /* PGM_NEVER once it is heard */
    unsigned requests;
    bool is_of_source;
} pgm_replay_order;

typedef struct pgm_track {
    pgm_node link;
    pgm_receiver *receiver;
    uint64_t stream;
    bool is_detached;
    bool is_ignored;
    uint64_t start; /* these two are 0 until that is settled */
    uint64_t next;
    uint64_t end;      /* every position before it is known to have been given out */
    uint64_t lost_end; /* of the latest loss that the program was told of */

    /* The live side */
    pgm_tsi_t tsi; /* of its latest source */
    uint64_t met_at;
    char address[PGM_ADDRESS_STRLEN];
    bool is_heard; /* that source is there, and neither silent nor at its end */
    bool is_silent;
    bool has_no_journal; /* that source says so, as a relay does */
    pgm_node held;       /* stretches, in order */
    uint64_t held_bytes;
    uint64_t bytes_per_message;
    uint64_t run_from; /* the latest run */
    uint64_t run_end;
    uint64_t dropped_end; /* something before this has come and was not kept */
    uint32_t live_causes; /* of the losses that a journal is to make good */

    /* The journals' side */
    pgm_search search;
    pgm_replay_order replay;
    uint64_t surveyed_until; /* the servers that are known are taken to be all there are */
    uint64_t look_at;        /* without a source, journals are asked for news */
    uint64_t look_interval;

    /* For absence.h */
    struct {
        uint64_t since; /* when the next three were as they stand here; 0 without a replay */
        uint64_t next;
        uint64_t end;
        uint64_t dropped_end;
        uint64_t stale_end;    /* a run that ends by this is from before an absence */
        uint64_t unheard_from; /* a sequence number, until a later one is heard; else 0 */
    } chase;

    /* What the program is yet to be told */
    pgm_track_state state;
    pgm_track_state told_state;
    bool is_news;
    bool starts_late;
    struct {
        uint64_t from; /* up to `next`; 0 if there is none */
        uint32_t causes;
        pgm_tsi_t tsi; /* if it is not the latest source's */
        bool is_vague; /* nobody knows how many messages it took */
    } loss;
} pgm_track;

/* NULL when out of memory. */
pgm_track *pgm_track_new(pgm_receiver *receiver, uint64_t stream, uint64_t next);
void pgm_track_free(pgm_track *track);

/* Notes that a run has got so far. True if that was due, so that nothing needs holding. */
bool pgm_track_note_run(pgm_track *track, uint64_t from, uint64_t end);

/* Keeps a stretch of the live stream, and takes over the buffers of any item. */
void pgm_track_hold(pgm_track *track, uint64_t from, uint64_t end, pgm_item *item);

/* The first stretch if it is due, for the caller to pgm_track_release(); else NULL. */
pgm_stretch *pgm_track_due(pgm_track *track);
void pgm_track_release(pgm_track *track, pgm_stretch *stretch);

/* Lets go of every stretch but an ending. */
void pgm_track_drop_held(pgm_track *track);

/* From where on the live side can go on; the track lacks all from `next` up to there. */
uint64_t pgm_track_resumption(const pgm_track *track);

/* Whether the live side has everything from `next` to `end`. */
bool pgm_track_has_met_live(const pgm_track *track);

/* Whether all is had but the source's ending. */
bool pgm_track_is_at_ending(const pgm_track *track);

/* Whether the program has been given all that is known of, endings too. */
bool pgm_track_is_drained(const pgm_track *track);

/* Whether a replay has so far to go that what comes live now will be of no use. */
bool pgm_track_is_far_behind(const pgm_track *track);

/* Whether what comes live during the rest of a replay can easily be held. */
bool pgm_track_is_near(const pgm_track *track);

/* Passes over the positions up to `end`, which are then to be reported. */
void pgm_track_lose(pgm_track *track, uint64_t end, uint32_t causes);

/* Has a loss of unknown size reported before `next`. */
void pgm_track_lose_some(pgm_track *track);

static inline bool pgm_track_has_notice(const pgm_track *track)
{
    return track->is_news || track->loss.from || track->state != track->told_state;
}

/* Takes the next of those, if there is any. */
bool pgm_track_take_notice(pgm_track *track, struct pgm_event *event);

#endif
