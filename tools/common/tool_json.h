/* JSON output for all programs. Make a document, add to it, and print it.
 *
 * Each call that takes a parent and a key adds a member to an object or, with a NULL key, an item
 * to an array. The parent owns what is added. A key is not copied, so it must outlive the document,
 * and it should be new to its object. Running out of memory ends the program. */
#ifndef PGMCAST_TOOL_JSON_H
#define PGMCAST_TOOL_JSON_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_BEGIN_DECLS

typedef struct json_object tool_json;

/* An empty object, for tool_json_finish() or tool_json_print(). */
tool_json *tool_json_new(void);

/* Appends the document as one line, and frees it. The text is safe in a terminal and in <script>.
 */
void tool_json_finish(tool_json *document, GString *text);

/* The same, to standard output. */
void tool_json_print(tool_json *document);

/* Each returns the new, empty container. */
tool_json *tool_json_object(tool_json *parent, const char *key);
tool_json *tool_json_array(tool_json *parent, const char *key);

/* Adds a whole document, and frees it. The parent keeps only its text, which takes far less memory:
 * use this for the items of a long array. */
void tool_json_embed(tool_json *parent, const char *key, tool_json *document);

void tool_json_bool(tool_json *parent, const char *key, bool value);

/* Exact over the whole range. */
void tool_json_count(tool_json *parent, const char *key, uint64_t value);

/* Exactly value / 10^decimals, such as a time in nanoseconds as seconds. 1 to 19 decimals. */
void tool_json_fixed(tool_json *parent, const char *key, uint64_t value, int decimals);

/* Rounded by a format such as "%.6g". NaN and the infinities, which JSON lacks, become null. */
void tool_json_real(tool_json *parent, const char *key, double value, const char *format);

/* Copies the text. Each byte that is not UTF-8 becomes U+FFFD, and NULL becomes null. */
void tool_json_text(tool_json *parent, const char *key, const char *text);

G_END_DECLS

#endif
