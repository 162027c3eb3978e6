/* What a journal holds. docs/journal-format.md has the format.
 *
 * Positions count messages from 1. Records come in their order, and each starts where the one
 * before it ended: at position + count. Times never go back. */
#ifndef PGM_JOURNAL_RECORD_H
#define PGM_JOURNAL_RECORD_H

#include <pgm/tsi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PGM_JOURNAL_MAX_TOPIC = 255, PGM_JOURNAL_MAX_MESSAGE = 16 << 20 };

typedef enum pgm_record_kind {
    PGM_RECORD_MESSAGE = 1, /* count is 1 */

    /* These take no position: count is 0, and `position` is that of the next message. */
    PGM_RECORD_STARTED = 2, /* a writer opened the journal; `code` is its epoch */
    PGM_RECORD_ENDED = 3,   /* the source closed; it may start again */
    PGM_RECORD_ABORTED = 4, /* `code` is that of pgm_abort() */

    /* Holes: `count` positions of which the journal has no message. */
    PGM_RECORD_LOST = 5,     /* they never reached the recorder; `code` has PGM_LOSS_* bits */
    PGM_RECORD_RESERVED = 6, /* passed over after a power cut; a few, or none, had been used */

    /* Holes that a reader finds, and no file stores. */
    PGM_RECORD_EXPIRED = 7, /* before the oldest that is kept */
    PGM_RECORD_DAMAGED = 8  /* count is 0 if the damage cost no message */
} pgm_record_kind;

typedef struct pgm_record {
    pgm_record_kind kind;
    uint32_t code;
    uint64_t position;
    uint64_t count;
    uint64_t time_ns; /* since 1970 */
    pgm_tsi_t source;
    bool is_estimate; /* of a hole: `count` is not the number of messages that were lost */

    /* Of a message. The topic does not end in a 0. */
    uint8_t topic_length;
    uint16_t index; /* with `code`: see pgm_journal_set_packet() */
    const char *topic;
    const void *data;
    size_t length;
} pgm_record;

static inline bool pgm_record_is_hole(const pgm_record *record)
{
    return record->kind >= PGM_RECORD_LOST;
}

#endif
