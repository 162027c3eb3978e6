/* Reaches paths beneath a folder one name at a time, and follows no symbolic link on the way or at
 * the end. It remembers the latest folders, so one of these serves one thread. Failures set errno.
 */
#ifndef PGMSYNC_BENEATH_H
#define PGMSYNC_BENEATH_H

#include "logic/paths.h"

#include <stdint.h>
#include <sys/stat.h>

struct open_folder {
    int fd;
    size_t length; /* of its path */
};

struct beneath {
    int root; /* the caller's */
    unsigned depth;
    struct open_folder open[16]; /* on the way to the latest, which is last */
    char path[LONGEST_PATH + 1];
};

void beneath_init(struct beneath *beneath, int root);

/* Also call it after removing a folder. */
void beneath_forget(struct beneath *beneath);

/* The folder that holds `path`, for the *at() calls until the next call here; or -1. */
int beneath_parent(struct beneath *beneath, const char *path);

/* The empty path is the root. */
bool beneath_stat(struct beneath *beneath, const char *path, struct stat *status);
int beneath_open(struct beneath *beneath, const char *path, int flags);

/* Opens a regular file to read, and nothing else. */
int beneath_open_file(struct beneath *beneath, const char *path);

/* The names in a folder, in the order of strcmp(); or NULL. */
GPtrArray *beneath_list(struct beneath *beneath, const char *path);

/* To g_free(). */
char *path_join(const char *folder, const char *name);

/* A file that ends too soon gives ENODATA. */
bool read_exactly(int fd, void *data, size_t length, uint64_t offset);
bool write_exactly(int fd, const void *data, size_t length, uint64_t offset);

/* Sets *fd to -1, and keeps errno. */
void close_if_open(int *fd);

#endif
