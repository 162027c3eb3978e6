#include "config/text.h"

#include <stdbool.h>
#include <string.h>

/* Returns the length of the character at `at`, and 0 in *c for a byte that is not UTF-8. */
static size_t next_character(const char *at, gunichar *c)
{
    *c = g_utf8_get_char_validated(at, -1);
    if (*c < (gunichar)-2)
        return (size_t)(g_utf8_next_char(at) - at);
    *c = 0;
    return 1;
}

static char plain_form(gunichar c)
{
    if (g_unichar_isspace(c))
        return ' ';
    if (c >= 0x2010 && c <= 0x2013)
        return '-';
    if (c == 0x2018 || c == 0x2019)
        return '\'';
    if (c == 0x201c || c == 0x201d)
        return '"';
    return 0;
}

char *pgm_tidy(const char *text)
{
    GString *copy = g_string_new(NULL);
    while (*text != '\0') {
        gunichar c;
        size_t length = next_character(text, &c);
        if (plain_form(c) != 0)
            g_string_append_c(copy, plain_form(c));
        else if (g_unichar_type(c) != G_UNICODE_FORMAT)
            g_string_append_len(copy, text, (gssize)length);
        text += length;
    }
    char *tidy = g_strstrip(g_string_free(copy, FALSE));
    size_t length = strlen(tidy);
    if (length >= 2 && (tidy[0] == '"' || tidy[0] == '\'') && tidy[length - 1] == tidy[0])
        tidy[0] = tidy[length - 1] = ' ';
    return g_strstrip(tidy);
}

pgm_quoted pgm_quote(const char *text)
{
    pgm_quoted quoted = { "\"" };
    size_t used = 1;
    while (*text != '\0' && used < sizeof quoted.text - sizeof "\\xNN...\"") {
        gunichar c;
        size_t length = next_character(text, &c);
        if (g_unichar_isprint(c) && c != 0x2028 && c != 0x2029) {
            memcpy(quoted.text + used, text, length);
            used += length;
            text += length;
        } else {
            used += (size_t)g_snprintf(quoted.text + used, 5, "\\x%02x", (guchar)*text++);
        }
    }
    g_strlcpy(quoted.text + used, *text != '\0' ? "...\"" : "\"", sizeof quoted.text - used);
    return quoted;
}

unsigned pgm_edit_distance(const char *a, const char *b)
{
    enum { LIMIT = 32 };
    unsigned cost[LIMIT][LIMIT];
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    if (rows >= LIMIT || columns >= LIMIT)
        return G_MAXUINT;

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
            cost[i][j] = swapped ? MIN(best, cost[i - 2][j - 2] + 1) : best;
        }
    }
    return cost[rows][columns];
}
