#include "sheet.h"

#include "tool.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 16, GAP = 2, WIDEST_CELL = 64 };

static void clear_line(gpointer line)
{
    g_free(((sheet_line *)line)->text);
}

sheet sheet_new(int width)
{
    sheet page = { g_array_new(FALSE, FALSE, sizeof(sheet_line)), width };

    g_array_set_clear_func(page.lines, clear_line);
    return page;
}

void sheet_free(sheet *page)
{
    g_clear_pointer(&page->lines, g_array_unref);
}

sheet_line *sheet_add(sheet *page, style look, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    sheet_line line = { g_strdup_vprintf(format, arguments), look, NULL };
    va_end(arguments);
    g_array_append_val(page->lines, line);
    return &g_array_index(page->lines, sheet_line, page->lines->len - 1);
}

void sheet_add_wrapped(sheet *page, style look, const char *label, const char *text)
{
    int indent = text_width(label);
    g_auto(GStrv) lines = wrap_text(text, page->width - indent);

    for (char **line = lines; *line; line++)
        sheet_add(page, look, "%*s%s", indent, line == lines ? label : "", *line);
}

style style_of(severity level)
{
    static const style styles[] = { STYLE_PLAIN, STYLE_PLAIN, STYLE_WARNING, STYLE_PROBLEM };
    return styles[level];
}

static int character_width(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int text_width(const char *text)
{
    int width = 0;

    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

char *text_cut(const char *text, int width)
{
    const char *end = text;

    if (text_width(text) <= width)
        return g_strdup(text);
    for (int used = 1; used + character_width(end) <= width; end = g_utf8_next_char(end))
        used += character_width(end);
    return g_strdup_printf("%.*s~", (int)(end - text), text);
}

table table_new(const column *columns)
{
    table grid = { columns, g_ptr_array_new_with_free_func(g_free),
                   g_array_new(FALSE, FALSE, sizeof(sheet_line)) };

    table_row(&grid, STYLE_FAINT, NULL);
    for (const column *each = columns; each->title; each++)
        table_cell(&grid, "%s", each->title);
    return grid;
}

void table_row(table *grid, style look, const socket_view *socket)
{
    sheet_line row = { NULL, look, socket };
    g_array_append_val(grid->rows, row);
}

void table_cell(table *grid, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(grid->cells, text_cut(text, WIDEST_CELL));
}

void table_count(table *grid, double count)
{
    if (count > 0 && count < 0.95)
        table_cell(grid, "%.1f", MAX(count, 0.1));
    else
        table_cell(grid, "%s", count > 0 ? tool_count(count).text : ".");
}

/* Gives a column that has to go a width of 0. */
static void fit_columns(const table *grid, guint count, int room, int *widths)
{
    int needed = -GAP;

    for (guint i = 0; i < count; i++) {
        widths[i] = abs(grid->columns[i].least_width);
        for (guint cell = i; cell < grid->cells->len; cell += count)
            widths[i] = MAX(widths[i], text_width(grid->cells->pdata[cell]));
        needed += widths[i] + GAP;
    }
    for (int rank = MAX_COLUMNS; rank > 0; rank--) {
        for (guint i = 0; i < count && needed > room; i++) {
            if (grid->columns[i].expendable == rank) {
                needed -= widths[i] + GAP;
                widths[i] = 0;
            }
        }
    }
}

void table_finish(table *grid, sheet *page)
{
    guint count = grid->cells->len / grid->rows->len;
    int widths[MAX_COLUMNS] = { 0 };
    g_autoptr(GString) text = g_string_new(NULL);

    fit_columns(grid, count, page->width, widths);
    for (guint row = 0; row < grid->rows->len; row++) {
        const sheet_line *line = &g_array_index(grid->rows, sheet_line, row);
        g_string_truncate(text, 0);
        for (guint i = 0; i < count; i++) {
            const char *cell = grid->cells->pdata[row * count + i];
            int padding = widths[i] - text_width(cell);
            int before = grid->columns[i].least_width < 0 ? 0 : padding;
            if (widths[i] > 0)
                g_string_append_printf(text, "%*s%s%*s", before, "", cell, padding - before + GAP,
                                       "");
        }
        sheet_add(page, line->style, "%s", g_strchomp(text->str))->socket = line->socket;
    }
    g_ptr_array_unref(grid->cells);
    g_array_unref(grid->rows);
}
