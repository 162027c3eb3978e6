/* A receiver's cursor file (docs/catching-up.md has the format). It holds two copies, which are
 * written in turn, so a write that is torn leaves the one before. One thread at a time. */
#ifndef PGM_JOURNAL_CURSOR_H
#define PGM_JOURNAL_CURSOR_H

#include "base/places.h"
#include "os/disk.h"

#include <pgm/error.h>

typedef struct pgm_cursor pgm_cursor;

/* Makes the file and its folder if need be, locks it, and reads it into *places. NULL with *error
 * set, and the file untouched, if it has a user or is anything but a cursor. */
pgm_cursor *pgm_cursor_open(pgm_disk *disk, const char *path, pgm_places *places,
                            pgm_error_t **error);

/* Syncs only when a stream is new to the file: after a power cut an older place is safe, but a
 * missing one is not. */
bool pgm_cursor_save(pgm_cursor *cursor, const pgm_places *places, pgm_error_t **error);

/* In a forked child: closes the file, and does nothing else. */
void pgm_cursor_disown(pgm_cursor *cursor);

/* Writes nothing. Takes NULL. */
void pgm_cursor_close(pgm_cursor *cursor);

#endif
