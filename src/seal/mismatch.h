/* Packets that are dropped because the two sides disagree, counted and named in the log. */
#ifndef PGM_SEAL_MISMATCH_H
#define PGM_SEAL_MISMATCH_H

#include "protocol/context.h"

typedef enum pgm_mismatch {
    PGM_MISMATCH_UNSEALED, /* only this side has a key */
    PGM_MISMATCH_SEALED,   /* only the other has */
    PGM_MISMATCH_KEY,
    PGM_MISMATCH_CLOCK /* by stats->clock_skew_ms */
} pgm_mismatch;

void pgm_note_mismatch(pgm_context *context, pgm_mismatch mismatch, const pgm_addr *from);

#endif
