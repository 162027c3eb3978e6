/* A message as a line. */
#include "tool.h"

#include <string.h>

/* Tabs stay, and the carriage return of a CRLF line does no harm by going. */
static void append_for_terminal(GString *text, const char *line, size_t length)
{
    const char *end = line + length - (length > 0 && line[length - 1] == '\r');
    for (const char *tab; line < end; line = tab + 1) {
        tab = memchr(line, '\t', (size_t)(end - line));
        g_autofree char *safe = tool_printable(line, (tab != NULL ? tab : end) - line);
        g_string_append(text, safe);
        if (tab == NULL)
            break;
        g_string_append_c(text, '\t');
    }
}

/* One message must not pass for several lines. */
static bool append_for_file(GString *text, const char *line, size_t length)
{
    const char *const start = line;
    const char *end = line + length;
    for (const char *feed; (feed = memchr(line, '\n', (size_t)(end - line))); line = feed + 1) {
        g_string_append_len(text, line, feed - line);
        g_string_append(text, "\\x0a");
    }
    g_string_append_len(text, line, end - line);
    return line != start;
}

bool tool_append_line(GString *text, const char *message, size_t length, bool is_for_terminal)
{
    bool has_escaped = false;
    /* Other programs often end a message with a line feed of their own. */
    length -= length > 0 && message[length - 1] == '\n';
    if (is_for_terminal)
        append_for_terminal(text, message, length);
    else
        has_escaped = append_for_file(text, message, length);
    g_string_append_c(text, '\n');
    return has_escaped;
}
