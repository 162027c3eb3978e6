/* The union of what hosts have asked for, which goes out in passes from the lowest number up.
 *
 * A request names the latest call that its host had heard. What was sent after that call was still
 * on its way, so the request does not count for it. */
#ifndef PGMSYNC_CAROUSEL_H
#define PGMSYNC_CAROUSEL_H

#include "bits.h"

struct carousel {
    struct bits wanted;
    uint32_t *sent_after; /* for each item, the latest call before it left; 0 if it never has */
    uint32_t cursor;
    uint32_t passes; /* begun */
};

struct carousel carousel_new(uint32_t size);
void carousel_free(struct carousel *carousel);

/* Returns whether the item was added. */
bool carousel_want(struct carousel *carousel, uint32_t item, uint32_t call);

/* The next item of this pass, or `wanted.size` at its end. */
uint32_t carousel_peek(const struct carousel *carousel);

/* Starts a pass, unless one is under way. Something must be wanted. */
void carousel_turn(struct carousel *carousel);

/* Takes the next item, and returns whether it has been sent before. It cannot be asked for again
 * until it is noted as sent. */
bool carousel_take(struct carousel *carousel);
void carousel_note_sent(struct carousel *carousel, uint32_t item, uint32_t call);

#endif
