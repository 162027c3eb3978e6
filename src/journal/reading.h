/* What reader.c and survey.c share. */
#ifndef PGM_JOURNAL_READING_H
#define PGM_JOURNAL_READING_H

#include "journal/reader.h"
#include "journal/segment.h"

struct pgm_journal_reader {
    pgm_folder folder;
    pgm_journal_state state;
    bool has_lost_state;

    uint64_t wanted; /* records before this are passed over */
    bool is_placed;

    pgm_segment segment;
    uint64_t offset;   /* of the next block */
    uint64_t position; /* of the next record */
    bool has_bad_head; /* and has yet to say so */
    bool has_told_tail;
    bool is_in_last_segment; /* by a listing that nothing has put in doubt since */
    uint64_t loose_bytes;

    /* The block of messages that is being read */
    const uint8_t *next;
    const uint8_t *body_end;
    uint64_t block_offset;
    uint64_t block_end_position;
    pgm_record latest;

    pgm_journal_damage damage;
    char *damaged_path;
};

/* Reads the state again. */
bool pgm_reader_refresh(pgm_journal_reader *reader, pgm_error_t **error);

#endif
