/* A source's comings and goings: heard, silent, ended, gone.
 *
 * An ending is first only known (pgm_peer_end), and new data can undo it. Once the program has read
 * up to it, the peer is over (pgm_peer_retire), and after a while it can be forgotten. */
#ifndef PGM_PROTOCOL_RECEIVE_LIFE_H
#define PGM_PROTOCOL_RECEIVE_LIFE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pgm_peer pgm_peer;

typedef enum pgm_ending { PGM_NOT_ENDING, PGM_BY_FIN, PGM_BY_RST, PGM_BY_ABSENCE } pgm_ending;

typedef struct pgm_life {
    uint64_t met_at;
    uint64_t listening_since; /* the receiver's then; forgetting another source moves that on */
    uint64_t heard_at;
    pgm_ending ending;
    uint8_t abort_code;
    bool is_silent;
    bool has_heir; /* it is silent, and its host has since begun another stream */
    bool is_over;  /* the program has had the ending */
    bool is_ignored;
    bool is_chosen; /* by pgm_follow_source() */
    /* After a restart under the same TSI, the new stream waits until the old one is read. */
    pgm_peer *predecessor;
    pgm_peer *successor;
} pgm_life;

typedef enum pgm_fate {
    PGM_PEER_STAYS,
    PGM_PEER_FELL_SILENT,     /* for the caller to pgm_peer_look_for_heir() */
    PGM_PEER_EXPIRED,         /* for the caller to pgm_peer_abandon() */
    PGM_PEER_CAN_BE_FORGOTTEN /* for the caller to pgm_peer_forget() */
} pgm_fate;

/* Notes a packet that shows the source to be alive. */
void pgm_peer_hear(pgm_peer *peer);

/* PGM_NOT_ENDING undoes an ending. Delivery must have started. */
void pgm_peer_end(pgm_peer *peer, pgm_ending ending);

/* The program has read to the end. */
void pgm_peer_retire(pgm_peer *peer);

/* What each wait for the source is drawn out by, on a link that is swamped (crowding.h). */
uint64_t pgm_peer_extra_patience(const pgm_peer *peer);

/* Since any packet came; 0 unless the source counts as silent. */
uint64_t pgm_peer_silent_for(const pgm_peer *peer);

/* True if the source has said nothing at all for so much of this time that it has probably left. */
bool pgm_peer_seems_gone(const pgm_peer *peer, uint64_t since);

pgm_fate pgm_peer_run_life(pgm_peer *peer);
uint64_t pgm_peer_life_deadline(const pgm_peer *peer);

#endif
