/* Where a received stream goes. A regular file is written under another name, and takes its own
 * only when it is whole; anything else is written as the data comes. */
#ifndef PGMCAT_OUTPUT_H
#define PGMCAT_OUTPUT_H

#include "pgmcat.h"

#include <sys/types.h>
#include <sys/uio.h>

struct output {
    int fd;
    bool is_terminal;
    size_t pipe_size; /* 0 unless it is a pipe */
    size_t appetite;  /* bytes, going by how long writes have taken */
    const char *name; /* for messages */
    char *partial;    /* the file's name until it is whole, or NULL */
    pid_t keeper;     /* the process that renames or removes it */
    int keeper_fd;
};

enum output_fate { OUTPUT_DISCARD, OUTPUT_KEEP_PARTIAL, OUTPUT_COMMIT };

/* NULL is standard output. Forks, so call it before any socket or thread exists. Exits if it
 * fails. */
void output_open(struct output *output, const char *path);

/* How many bytes a write is likely to take without a long wait. A sender sees a receiver's progress
 * only as it reads, so a slow output must be fed in small bites. */
size_t output_appetite(const struct output *output);

/* These say why when they return false, unless a signal asked to stop. */

/* Changes `pieces`. */
bool output_write(struct output *output, struct iovec *pieces, size_t count);

/* Passes over missing bytes: zeros in a file, nothing in a pipe. */
bool output_skip(struct output *output, uint64_t length);

bool output_close(struct output *output, enum output_fate fate);

#endif
