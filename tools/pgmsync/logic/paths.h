/* Rules for the paths of a tree, which are relative to its folder and may hold any byte but NUL. */
#ifndef PGMSYNC_PATHS_H
#define PGMSYNC_PATHS_H

#include <glib.h>
#include <stdbool.h>

enum { LONGEST_PATH = 4095, LONGEST_NAME = 255, DEEPEST_PATH = 256 };

/* Where a receiver keeps unfinished files, at the top of its folder and of any mount in it. */
#define PARTIAL_FOLDER ".pgmsync-partial"

/* NULL, or what is wrong with the path, as in "is absolute". */
const char *path_fault(const char *path);

/* As strcmp(), but what is in a folder comes straight after it. */
int path_compare(const char *one, const char *other);

const char *path_name(const char *path);

/* At any depth. Nothing is within NULL. */
bool path_is_within(const char *path, const char *folder);

/* The length of its folder's path, which is 0 at the top. */
size_t path_folder_length(const char *path);

/* Whether a symbolic link at `path` could lead out of the tree. Only leading ".." are safe, because
 * any name before one might be a link itself. */
bool link_leads_out(const char *path, const char *target);

/* A pattern is a shell's. With a slash before its end it must match the whole path, and otherwise
 * the last name. With a slash at its end it matches only folders. It matches bytes, whatever the
 * locale, so that every host comes to the same result. */
bool path_is_excluded(const GPtrArray *patterns, const char *path, bool is_folder);

#endif
