/* How far a receiver has come in each durable stream that it follows. */
#ifndef PGM_BASE_PLACES_H
#define PGM_BASE_PLACES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { PGM_MAX_STREAMS = 64 };

typedef struct pgm_place {
    uint64_t stream;
    uint64_t next;    /* the program has finished with every position before it */
    bool is_detached; /* a recorder gave the positions, and the live stream has none */
} pgm_place;

/* Starts zeroed. The one that has been still for longest comes first. */
typedef struct pgm_places {
    unsigned count;
    pgm_place each[PGM_MAX_STREAMS];
} pgm_places;

static inline const pgm_place *pgm_places_find(const pgm_places *places, uint64_t stream)
{
    for (unsigned i = places->count; i-- > 0;) {
        if (places->each[i].stream == stream)
            return &places->each[i];
    }
    return NULL;
}

/* Moves a stream on, but never back, and returns whether anything changed. In a full list a new
 * stream takes the place of the first. */
static inline bool pgm_places_advance(pgm_places *places, pgm_place place)
{
    const pgm_place *known = pgm_places_find(places, place.stream);
    if (known && known->next >= place.next)
        return false;
    if (known || places->count == PGM_MAX_STREAMS) {
        const size_t at = known ? (size_t)(known - places->each) : 0;
        places->count--;
        memmove(&places->each[at], &places->each[at + 1], (places->count - at) * sizeof place);
    }
    places->each[places->count++] = place;
    return true;
}

#endif
