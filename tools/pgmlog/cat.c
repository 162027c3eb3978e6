/* pgmlog cat: a line a message. */
#include "walk.h"

#include <stdio.h>
#include <unistd.h>

struct printer {
    struct walk walk;
    GString *text;
    bool is_terminal;
    bool has_told_of_escapes;
    bool has_holes;
};

static void print_record(struct printer *printer, const pgm_record *record)
{
    const struct request *request = printer->walk.request;
    if (pgm_record_is_hole(record)) {
        tool_flush();
        printer->has_holes |= walk_tell_of_hole(&printer->walk, record);
    }
    if (request->is_json) {
        if (record->kind == PGM_RECORD_MESSAGE || pgm_record_is_hole(record))
            tool_json_finish(record_as_json(printer->walk.reader, record), printer->text);
    } else if (record->kind != PGM_RECORD_MESSAGE) {
        return;
    } else if (request->is_raw) {
        g_string_append_len(printer->text, record->data, (gssize)record->length);
    } else if (tool_append_line(printer->text, record->data, record->length,
                                printer->is_terminal) &&
               !printer->has_told_of_escapes) {
        tool_error("a message holds a line feed; each such is written as \\x0a");
        printer->has_told_of_escapes = true;
    }
}

int print_messages(const struct request *request)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct printer printer = { .text = text, .is_terminal = isatty(STDOUT_FILENO) };
    struct walk *walk = &printer.walk;
    if (request->is_raw && printer.is_terminal)
        tool_usage_error("--raw writes bytes that could upset a terminal; send them to a file");
    walk_open(walk, request);
    if (request->follows)
        tool_catch_signals();
    while (!walk->is_over && !tool_stopping() && !ferror(stdout)) {
        const size_t count = walk_next(walk);
        for (size_t i = 0; i < count; i++)
            print_record(&printer, &walk->records[i]);
        (void)fwrite(text->str, 1, text->len, stdout);
        g_string_truncate(text, 0);
        if ((count == 0 || ferror(stdout)) && tool_flush() && !walk->is_over)
            walk_wait();
    }
    walk_close(walk);
    return printer.has_holes || walk->is_cut_short ? PGMLOG_INCOMPLETE : TOOL_OK;
}
