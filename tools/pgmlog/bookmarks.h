/* For sources without positions: the last message of each that a journal already holds. A recorder
 * that is restarted asks for all that the sources still have, and passes over what it had. */
#ifndef PGMLOG_BOOKMARKS_H
#define PGMLOG_BOOKMARKS_H

#include "pgmlog.h"

#include <pgm/ext.h>

/* Of the sources in the last 32 MiB or more. Exits if the journal cannot be read. */
GHashTable *bookmarks_find(const char *folder);

/* Forgets a source once it is past its bookmark. */
bool bookmarks_cover_message(GHashTable *bookmarks, const struct pgm_message *message);
bool bookmarks_cover_loss(GHashTable *bookmarks, const struct pgm_event *loss);

/* Whether nothing is missing before this PGM_EVENT_SOURCE_STARTED. */
bool bookmarks_reach(GHashTable *bookmarks, const struct pgm_event *start);

#endif
