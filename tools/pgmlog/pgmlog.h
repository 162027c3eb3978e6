/* What pgmlog's commands share. Each returns an exit status. */
#ifndef PGMLOG_PGMLOG_H
#define PGMLOG_PGMLOG_H

#include "journal/reader.h"
#include "tool.h"
#include "tool_json.h"

#include "config/config.h"

enum { PGMLOG_INCOMPLETE = 3, NS_PER_US = 1000 };

/* A place in a journal, as --from and --to give it. Both are 0 if it was not given. */
struct bound {
    uint64_t position;
    uint64_t time_ns;
};

struct request {
    const char *folder;
    const char *endpoint;
    const char *retain;
    const char *sync;
    const char *topic; /* a prefix, or NULL */
    struct bound from;
    struct bound to;
    uint64_t count; /* 0: no limit */
    double speed;   /* 0: flat out */
    bool follows;
    bool is_raw;
    bool is_json;
    bool is_quiet;
};

int record_stream(const struct request *request);
int print_messages(const struct request *request);
int play_messages(const struct request *request);
int print_info(const struct request *request);
int verify_journal(const struct request *request);

/* words.c */

/* Exits with the error's message. */
G_GNUC_NORETURN void fail_with(const pgm_error_t *error);

/* "2026-03-01T09:30:00.000000Z" */
struct tool_text time_text(uint64_t time_ns);
struct tool_text stream_text(uint64_t stream);

/* One sentence about a hole that `reader` has just given. Free it with g_free(). */
char *describe_hole(const pgm_journal_reader *reader, const pgm_record *hole);

/* Any record that it has just given. */
tool_json *record_as_json(const pgm_journal_reader *reader, const pgm_record *record);

#endif
