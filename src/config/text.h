/* Text from people: tidied before it is read, and quoted before it is shown. */
#ifndef PGM_CONFIG_TEXT_H
#define PGM_CONFIG_TEXT_H

#include <glib.h>

/* A copy without what pasting adds: space and quotation marks around it, and invisible characters.
 * Unicode's other spaces and hyphens become ASCII's. Free it with g_free(). */
char *pgm_tidy(const char *text);

typedef struct pgm_quoted {
    char text[160];
} pgm_quoted;

/* The text in quotation marks, cut short if it is long, with unprintable bytes as \xNN. */
pgm_quoted pgm_quote(const char *text);

/* How many characters must be added, removed, changed or swapped to turn one word into the other.
 * G_MAXUINT if either has more than 31. */
unsigned pgm_edit_distance(const char *a, const char *b);

#endif
