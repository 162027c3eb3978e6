/* A journal's folder: the names of its files, and its state. Any thread. */
#ifndef PGM_JOURNAL_FOLDER_H
#define PGM_JOURNAL_FOLDER_H

#include "journal/format.h"
#include "os/disk.h"

#include <glib.h>
#include <pgm/error.h>

typedef struct pgm_folder {
    pgm_disk *disk;
    char *path;
} pgm_folder;

#define PGM_SEGMENT_SUFFIX ".seg"
#define PGM_INDEX_SUFFIX ".idx"

/* Both are for g_free(). A segment is named after its first position. */
char *pgm_state_path(const pgm_folder *folder);
char *pgm_segment_path(const pgm_folder *folder, uint64_t first, const char *suffix);

/* Sets *error to "cannot VERB PATH" and the reason in a disk's `result`. Returns false. */
bool pgm_disk_fail(pgm_error_t **error, int64_t result, const char *verb, const char *path);
bool pgm_fail_too_new(pgm_error_t **error, const char *path);

/* The first position of each segment, as uint64_t and in order. NULL with *error set. */
GArray *pgm_list_segments(const pgm_folder *folder, pgm_error_t **error);

static inline uint64_t pgm_segment_at(const GArray *segments, size_t place)
{
    return g_array_index(segments, uint64_t, place);
}

/* The place of the last segment that starts before `position`, or else 0. */
size_t pgm_segment_before(const GArray *segments, uint64_t position);

/* False while it is empty. */
bool pgm_segment_exists(const pgm_folder *folder, uint64_t first);

/* With its index. 0 if it is not there. */
uint64_t pgm_segment_bytes(const pgm_folder *folder, uint64_t first);

/* A file that cannot be read counts as bad. */
pgm_head_verdict pgm_read_segment_head(const pgm_folder *folder, uint64_t first,
                                       pgm_segment_head *head);

/* Sets *is_found, and *state if so. False with *error set if the file is unreadable or too new. */
bool pgm_read_state(const pgm_folder *folder, pgm_journal_state *state, bool *is_found,
                    pgm_error_t **error);

/* For a journal that has lost its state: the identity in the last segment that still has one. */
bool pgm_salvage_identity(const pgm_folder *folder, const GArray *segments,
                          pgm_journal_identity *identity, pgm_error_t **error);

#endif
