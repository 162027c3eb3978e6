/* The ways back to a source, one for each network that it is heard on, and which of them to use. */
#ifndef PGM_PROTOCOL_RECEIVE_PATHS_H
#define PGM_PROTOCOL_RECEIVE_PATHS_H

#include "protocol/context.h"

typedef struct pgm_path_back {
    pgm_addr upstream; /* where requests go; AF_UNSPEC until known */
    pgm_addr source;
    uint64_t heard_at;
} pgm_path_back;

typedef struct pgm_paths {
    pgm_addr group;
    pgm_path_back each[PGM_MAX_PATHS];
    uint8_t current; /* for requests */
} pgm_paths;

/* For a zeroed struct, from the source's first packet. */
void pgm_paths_init(pgm_paths *paths, const pgm_context *context, const pgm_incoming *origin);
void pgm_paths_learn(pgm_paths *paths, const pgm_context *context, const pgm_packet *spm,
                     const pgm_incoming *origin);

/* Turns to the other path if it looks better. `went_unanswered`: a NAK has just drawn no NCF. */
void pgm_paths_choose(pgm_paths *paths, uint64_t now, bool went_unanswered);

#endif
