/* The fingerprints of one folder's files, kept in the user's cache between runs. An index that is
 * lost or damaged costs only the time to read the files again. */
#ifndef PGMSYNC_INDEX_H
#define PGMSYNC_INDEX_H

#include "beneath.h"
#include "logic/fingerprint.h"

#include <stdatomic.h>

struct index {
    char *file;
    GTree *fingerprints;
    bool has_changed;
};

/* `folder` is its canonical path. */
void index_load(struct index *index, const char *folder);
void index_clear(struct index *index);

/* NULL unless the file is as it was. The index owns the result. */
struct fingerprint *index_find(struct index *index, const char *path, const struct stat *file);

/* Takes over `print`, and frees any that the path had. */
void index_put(struct index *index, const char *path, struct fingerprint *print);

/* Leaves out files that have changed or gone. Says so, once, if it cannot write. */
void index_save(struct index *index, struct beneath *beneath);

/* Reads a file, for any thread. NULL with errno on failure: ESTALE if the file keeps changing, and
 * ECANCELED once *is_cancelled. */
struct fingerprint *fingerprint_read(struct beneath *beneath, const char *path,
                                     const atomic_bool *is_cancelled);

#endif
