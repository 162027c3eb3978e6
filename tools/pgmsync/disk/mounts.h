/* What is mounted inside a folder. A bind mount may have the folder's own device, so that only the
 * kernel's table shows it. Without /proc, none is found. */
#ifndef PGMSYNC_MOUNTS_H
#define PGMSYNC_MOUNTS_H

#include "beneath.h"

/* The set of their paths within the root, whose canonical path is `folder`. */
GHashTable *mounts_find(struct beneath *beneath, const char *folder);

bool mounts_are_at_or_within(GHashTable *mounts, const char *path);

#endif
