/* Where the latest sessions that a receiver forgot had got to, so that one that is heard again
 * repeats nothing. Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_FORGOTTEN_H
#define PGM_PROTOCOL_RECEIVE_FORGOTTEN_H

#include "base/numbers.h"

#include <pgm/tsi.h>
#include <stdbool.h>
#include <string.h>

enum { PGM_FORGOTTEN_SESSIONS = 64 };

typedef struct pgm_bookmark {
    pgm_tsi_t tsi;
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

/* Whether a session of that name had got past this packet. */
static inline bool pgm_forgotten_had(const pgm_forgotten *forgotten, const pgm_tsi_t *tsi,
                                     uint32_t sqn)
{
    for (uint64_t i = 0; i < pgm_min(forgotten->count, PGM_FORGOTTEN_SESSIONS); i++) {
        const pgm_bookmark *mark = &forgotten->ring[i];
        if (memcmp(&mark->tsi, tsi, sizeof *tsi) == 0 && (int32_t)(sqn - mark->next_sqn) < 0)
            return true;
    }
    return false;
}

#endif
