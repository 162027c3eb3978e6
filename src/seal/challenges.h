/* How a receiver learns that a sealed source is live, and not a recording: it sends a token, which
 * the source repeats in an answer. A token is a random number of the receiver's and the time for
 * which it has listened, so the receiver keeps nothing for it. Both packets go through the outbox.
 */
#ifndef PGM_SEAL_CHALLENGES_H
#define PGM_SEAL_CHALLENGES_H

#include "seal/sessions.h"

typedef struct pgm_challenger {
    pgm_context *context;
    pgm_sessions *sessions;
    uint8_t id[PGM_TOKEN_ID_SIZE];
    uint64_t listening_since;
    uint64_t deadline;
    struct pgm_knock {
        uint64_t at;
        unsigned tries;
    } knocks[PGM_MAX_LISTED]; /* for each address of `from` */
} pgm_challenger;

/* Challenges unproven sessions, and gives up on them. A source of `from` that is unknown or silent
 * gets a *knock*: a challenge that names no session. */
void pgm_challenger_run(pgm_challenger *challenger);

typedef struct pgm_proof {
    uint64_t challenged_at;
    uint64_t reach; /* how long before the answer a packet may have been sealed */
} pgm_proof;

/* Whether an opened packet answers a recent challenge of ours. */
bool pgm_challenger_is_answered(const pgm_challenger *challenger, const uint8_t *bytes,
                                size_t length, pgm_proof *proof);

/* Starts zeroed but for the context. */
typedef struct pgm_answerer {
    pgm_context *context;
    uint8_t tokens[PGM_MAX_CONTROL_SIZE - PGM_COMMON_HEADER_SIZE];
    size_t used;
    uint64_t next_at;
} pgm_answerer;

/* Where all receivers hear the same packets, one answer serves many. */
void pgm_answerer_take(pgm_answerer *answerer, const uint8_t *challenge, const pgm_incoming *origin,
                       bool is_knock);
void pgm_answerer_run(pgm_answerer *answerer);

static inline uint64_t pgm_answerer_deadline(const pgm_answerer *answerer)
{
    return answerer->used ? pgm_max(answerer->next_at, 1) : PGM_NEVER;
}

#endif
