/* Lines of text for a screen or a pipe, and tables that fit them to a width. */
#ifndef PGMTOP_SHEET_H
#define PGMTOP_SHEET_H

#include "reader.h"

typedef enum style { STYLE_PLAIN, STYLE_FAINT, STYLE_TITLE, STYLE_WARNING, STYLE_PROBLEM } style;

typedef struct sheet_line {
    char *text;
    style style;
    const socket_view *socket; /* what the line is about, or NULL */
} sheet_line;

typedef struct sheet {
    GArray *lines; /* of sheet_line */
    int width;
} sheet;

sheet sheet_new(int width);
void sheet_free(sheet *page);
sheet_line *sheet_add(sheet *page, style look, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Adds text on as many lines as it takes, with `label` before the first and spaces before the
 * others. */
void sheet_add_wrapped(sheet *page, style look, const char *label, const char *text);

style style_of(severity level);

/* How many terminal cells printable text takes. */
int text_width(const char *text);

/* The start of text that fits, ending in "~" if that is not all. Free with g_free(). */
char *text_cut(const char *text, int width);

typedef struct column {
    const char *title;
    int least_width; /* keeps columns still as numbers change; negative to align left */
    int expendable;  /* on a narrow screen the highest goes first; 0 stays */
} column;

typedef struct table {
    const column *columns; /* ends with an entry that has no title */
    GPtrArray *cells;
    GArray *rows; /* of sheet_line, without text */
} table;

table table_new(const column *columns);

/* Starts a row, whose cells follow one by one. */
void table_row(table *grid, style look, const socket_view *socket);
void table_cell(table *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A count or a rate, where zero is shown as a dot so that the rest stands out. */
void table_count(table *grid, double count);

/* Adds the heading and the rows to the page, and frees the table. */
void table_finish(table *grid, sheet *page);

#endif
