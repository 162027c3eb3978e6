/* What sets a relay's source apart. It is silent until it begins, which is after it has asked the
 * receivers of its former run how far they got. From then on its SPMs tell the stream's route. */
#ifndef PGM_PROTOCOL_SEND_RELAYING_H
#define PGM_PROTOCOL_SEND_RELAYING_H

#include "wire/packet.h"

typedef struct pgm_source pgm_source;

/* Packets on the relay's input at which receivers want to go on. */
typedef struct pgm_claims {
    uint32_t count;
    uint32_t lowest;
    uint32_t highest;
} pgm_claims;

typedef struct pgm_relaying {
    pgm_route route; /* `count` is 0 in any other source */
    pgm_claims claims;
    unsigned unpacked; /* messages that it has taken of a bundle that is to be offered again */
    bool is_sparse;
    bool is_waiting; /* to begin */
    bool is_hushed;  /* the stream's own source is silent, so SPMs must not say otherwise */
    bool is_idle;    /* nothing is on its way in, and so route.reached holds once all is sent */
} pgm_relaying;

static inline bool pgm_relaying_is_silent(const pgm_relaying *relaying)
{
    return relaying->is_waiting || relaying->is_hushed;
}

/* Queues a poll. */
void pgm_relaying_ask(pgm_source *source);
void pgm_relaying_take_claim(pgm_source *source, const pgm_packet *answer);

/* Adds OPT_ROUTE to a relay's SPM. */
void pgm_relaying_describe(const pgm_source *source, pgm_packet *spm);

#endif
