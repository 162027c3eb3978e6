/* A key file, with its keys in memory that is locked where the system allows, left out of core
 * dumps, and wiped in a forked child. One thread at a time. */
#ifndef PGM_OS_KEY_FILE_H
#define PGM_OS_KEY_FILE_H

#include "config/keys.h"

#include <pgm/error.h>

typedef struct pgm_key_file pgm_key_file;

/* Waits up to 10 s for a pipe, which the process reads only once. On failure sets *error, in the
 * domain given, to the line and the cause. */
pgm_key_file *pgm_key_file_open(const char *path, int domain, pgm_error_t **error);

/* Wipes the keys. Takes NULL. */
void pgm_key_file_close(pgm_key_file *file);

/* The same pointer until the file is closed. */
const pgm_keys *pgm_key_file_keys(const pgm_key_file *file);

typedef enum pgm_key_news { PGM_KEYS_SAME, PGM_KEYS_CHANGED, PGM_KEYS_UNREADABLE } pgm_key_news;

/* Reads it again by its name, unless it was a pipe. A file that has gone bad leaves the keys as
 * they were, and is logged once. */
pgm_key_news pgm_key_file_review(pgm_key_file *file);

#endif
