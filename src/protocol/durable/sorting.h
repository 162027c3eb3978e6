/* Items on their way to the program: from live sources, from what a track holds, and from replays.
 * All three go through the live receiver's item. */
#ifndef PGM_PROTOCOL_DURABLE_SORTING_H
#define PGM_PROTOCOL_DURABLE_SORTING_H

#include "protocol/durable/splicer.h"

/* For the item, which a live source has filled. PGM_TAKEN has emptied it. */
pgm_handling pgm_sort_live(pgm_splicer *splicer);

/* Takes note of what the track's source has accounted for without an item. */
void pgm_sort_progress(pgm_splicer *splicer, pgm_track *track, const pgm_peer *source);

/* Each fills the empty item if it can, and returns whether it has. */
bool pgm_sort_held(pgm_splicer *splicer, pgm_track *track);
bool pgm_sort_replayed(pgm_splicer *splicer);

/* The source whose statistics the item's stand-in had may have been forgotten. */
void pgm_sort_renew_stand_in(pgm_splicer *splicer);

/* The first position of a message or a loss that the program has yet to take from the item. */
uint64_t pgm_item_position(pgm_item *item);

#endif
