/* What a sender has to send: the manifest of a folder or of one file, and its troubles. */
#ifndef PGMSYNC_TREE_H
#define PGMSYNC_TREE_H

#include "index.h"
#include "logic/manifest.h"

struct problem {
    char *path;
    char *cause;
};

struct tree {
    int root;
    char *folder;    /* canonical */
    char *only_name; /* of the one file to send, or NULL */
    struct index index;
    struct manifest *manifest;
    GPtrArray *fingerprints; /* for each entry that is a file; the index owns them */
    GArray *problems;
    uint32_t files;
    uint64_t bytes; /* holes aside */
    uint32_t files_read;
};

/* Both exit with the cause if there is nothing that they can do. A scan that is cancelled leaves no
 * manifest. */
void tree_open(struct tree *tree, const char *path);
void tree_scan(struct tree *tree, const GPtrArray *patterns, const atomic_bool *is_cancelled);

/* Saves the index. */
void tree_close(struct tree *tree);

/* Tells the user too. For one thread at a time. */
void tree_add_problem(struct tree *tree, const char *path, const char *cause);

/* Adds the problem, once, that this entry's file is no longer what the manifest says. */
void tree_note_change(struct tree *tree, uint32_t entry, const char *cause);

/* Whether the file was written to, or replaced, since the scan. */
bool tree_is_stale(const struct tree *tree, uint32_t entry, const struct stat *file);

/* Notes every file that has changed since the scan. */
void tree_check_again(struct tree *tree);

#define CHANGED_WHILE_SENT "changed while it was being sent"

#endif
