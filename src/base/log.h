/* The library's two ways to explain itself: log lines, and the text of pgm_last_error().
 * Any thread; errno is kept. */
#ifndef PGM_BASE_LOG_H
#define PGM_BASE_LOG_H

#include <pgm/error.h>
#include <pgm/messages.h>
#include <stdbool.h>
#include <stdio.h>

/* Room for a line of the log, or for pgm_last_error(). */
enum { PGM_TEXT_SIZE = 1024 };

/* Gives one line, with control characters escaped, to the program's log handler. With no handler
 * it prints to standard error only if the user asked for that with PGM_MIN_LOG_LEVEL. */
void pgm_log(int level, int role, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Sets this thread's pgm_last_error(), logs it as a warning and returns false. */
bool pgm_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets this thread's pgm_last_error(), and logs nothing. pgm_set_error() calls it. */
void pgm_set_last_error(const char *text);

/* For a call that has failed: unless *error is set, makes it from pgm_last_error(). Returns false.
 */
bool pgm_explain_failure(pgm_error_t **error, int domain, int code);

/* For text that the user asked to see: as pgm_log(), but with no handler it goes to `stream`. */
void pgm_log_or_print(FILE *stream, int level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
