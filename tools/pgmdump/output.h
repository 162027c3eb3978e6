/* Standard output, without printf's cost for each field. */
#ifndef PGMDUMP_OUTPUT_H
#define PGMDUMP_OUTPUT_H

#include "base/addr.h"
#include "tool_json.h"

#include <glib.h>
#include <pgm/tsi.h>

void output_use_json(bool json);
bool output_is_json(void);

/* Once output has failed, the rest is dropped. */
void output_flush(void);
bool output_has_failed(void);

/* Takes the place of tool_finish(). */
int output_finish(int status);

void output_text(const char *text);
void output_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints a document as one line, and frees it. */
void output_json(tool_json *document);
void add_json_time(tool_json *json, const char *key, int64_t time_ns);
void add_json_real(tool_json *json, const char *key, double value);

/* A packet's line, for which the same calls give key=value text or a JSON object. A document for
 * each packet would take eight times as long, so the fields go straight to the buffer. Numbers must
 * be finite, and keys and words must need no escaping: none comes from the network. */
void output_begin_line(void);
void output_end_line(void);

/* In each of these, a NULL key gives a bare value: an item of a list, or a word of a text line. */
void output_begin_object(const char *key);
void output_end_object(void);
void output_begin_list(const char *key);
void output_end_list(void);
void output_number(const char *key, uint64_t value);
void output_real(const char *key, double value);
void output_word(const char *key, const char *word);
void output_hex(const char *key, const uint8_t *bytes, size_t length);
/* Any bytes, as a word in which %XX stands for all but letters, digits and -._/:+@ */
void output_escaped(const char *key, const uint8_t *bytes, size_t length);
void output_address(const char *key, const pgm_addr *address);
void output_tsi(const char *key, const pgm_tsi_t *tsi);
/* In text, the key alone, and only if it is set. */
void output_flag(const char *key, bool is_set);
/* Seconds since 1970 in JSON; the local time of day in text. */
void output_time(const char *key, int64_t time_ns);

/* Returned by value, for use with %s. */
struct label {
    char text[64];
};

struct label address_label(const pgm_addr *address); /* with the port, unless that is 0 */
struct label tsi_label(const pgm_tsi_t *tsi);
struct label time_label(int64_t time_ns);

#endif
