/* Where the latest sessions that a receiver forgot had got to, so that one that is heard again
 * repeats nothing. Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_FORGOTTEN_H
#define PGM_PROTOCOL_RECEIVE_FORGOTTEN_H

#include "base/numbers.h"

#include <stddef.h>

enum { PGM_FORGOTTEN_SESSIONS = 64 };

typedef struct pgm_bookmark {
    uint32_t nonce;
    uint32_t next_sqn;
} pgm_bookmark;

typedef struct pgm_forgotten {
    pgm_bookmark ring[PGM_FORGOTTEN_SESSIONS];
    uint64_t count;
} pgm_forgotten;

static inline void pgm_forgotten_add(pgm_forgotten *forgotten, pgm_bookmark mark)
{
    forgotten->ring[forgotten->count++ % PGM_FORGOTTEN_SESSIONS] = mark;
}

/* The newest for that session, or NULL. */
static inline const pgm_bookmark *pgm_forgotten_find(const pgm_forgotten *forgotten, uint32_t nonce)
{
    for (uint64_t age = 1; age <= pgm_min(forgotten->count, PGM_FORGOTTEN_SESSIONS); age++) {
        const pgm_bookmark *mark =
            &forgotten->ring[(forgotten->count - age) % PGM_FORGOTTEN_SESSIONS];
        if (mark->nonce == nonce)
            return mark;
    }
    return NULL;
}

#endif
