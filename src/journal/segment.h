/* Finds the valid blocks of one segment, through a window on its file.
 *
 * A sector that cannot be read counts as damage. Any other failure stays in `failure`, and the
 * file then seems to end. */
#ifndef PGM_JOURNAL_SEGMENT_H
#define PGM_JOURNAL_SEGMENT_H

#include "journal/folder.h"

/* Set `folder` and `salt`, and the rest to 0. */
typedef struct pgm_segment {
    const pgm_folder *folder;
    uint64_t salt;
    uint64_t first;
    char *path; /* NULL while none is open */
    int file;
    int failure;
    bool has_bad_sector;

    uint8_t *window;
    size_t capacity;
    size_t length;
    uint64_t start;
} pgm_segment;

typedef struct pgm_found_block {
    pgm_block block;
    uint64_t offset;
    const uint8_t *body; /* until the window next moves */
} pgm_found_block;

static inline uint64_t pgm_block_end(const pgm_found_block *found)
{
    return found->offset + PGM_BLOCK_HEAD + found->block.length;
}

/* In place of the one that is open. Returns a disk's result; a failure changes nothing. */
int pgm_segment_open(pgm_segment *segment, uint64_t first);
void pgm_segment_close(pgm_segment *segment);

/* False, with *error set, if there was a failure. Forgets it. */
bool pgm_segment_check(pgm_segment *segment, pgm_error_t **error);

uint64_t pgm_segment_size(pgm_segment *segment);

/* The block at exactly this offset. The second looks only in the window. */
bool pgm_segment_get(pgm_segment *segment, uint64_t offset, pgm_found_block *found);
bool pgm_segment_peek(pgm_segment *segment, uint64_t offset, pgm_found_block *found);

/* The first block at or after this offset. */
bool pgm_segment_find(pgm_segment *segment, uint64_t offset, pgm_found_block *found);

/* The last block that the index knows to lie before both that position and that time. */
bool pgm_segment_look_up(pgm_segment *segment, uint64_t position, uint64_t time_ns,
                         pgm_found_block *found);

/* Its `body` is not valid. */
bool pgm_segment_find_last(pgm_segment *segment, pgm_found_block *found);

/* Whether the file ends at this offset, or with only the start of a block: all that the death of a
 * writer's process can leave. */
bool pgm_segment_breaks_off_at(pgm_segment *segment, uint64_t offset);

#endif
