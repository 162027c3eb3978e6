/* The tables of what has been: the last minutes as rows of bars, and sockets that have ended. */
#include "fields.h"
#include "tool.h"
#include "views.h"
#include "watch.h"

#include <math.h>
#include <string.h>

enum { NARROW_STEPS = 30, WIDE_STEPS = 50, WIDE_SCREEN = 100, LEVELS = 8 };

static char *draw_bars(const double *steps, int count, double highest)
{
    static const char *const blocks[LEVELS] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const digits[LEVELS] = { "1", "2", "3", "4", "5", "6", "7", "8" };
    const char *const *bars = g_get_charset(NULL) ? blocks : digits;
    GString *text = g_string_new(NULL);

    for (int i = 0; i < count; i++) {
        if (steps[i] > 0)
            g_string_append(text,
                            bars[CLAMP((int)ceil(LEVELS * steps[i] / highest), 1, LEVELS) - 1]);
        else
            g_string_append_c(text, isnan(steps[i]) ? ' ' : '.');
    }
    return g_string_free(text, FALSE);
}

static void peak_cell(table *grid, trend which, double highest)
{
    if (which == TREND_SENT || which == TREND_RECEIVED)
        table_cell(grid, "%s", tool_rate(highest).text);
    else if (which == TREND_BACKLOG)
        table_cell(grid, "%s", tool_duration(highest).text);
    else
        table_count(grid, highest);
}

/* `socket` is NULL for the host. What has been zero all the time gets no row. */
static void add_trends(table *grid, int count, const history *past, const socket_view *socket)
{
    static const char *const names[TREND_COUNT] = { "data out", "data in", "repair/s", "lost/s",
                                                    "backlog" };
    double steps[WIDE_STEPS];

    for (trend which = 0; past && which < TREND_COUNT; which++) {
        const double highest = history_read(past, which, steps, count);
        if (highest <= 0)
            continue;
        g_autofree char *bars = draw_bars(steps, count, highest);
        table_row(grid, which == TREND_LOST ? STYLE_PROBLEM : STYLE_PLAIN, socket);
        if (socket)
            table_cell(grid, "%d", socket->pid);
        else
            table_cell(grid, "all");
        table_cell(grid, "%s", socket ? socket->program : "");
        table_cell(grid, "%s", names[which]);
        table_cell(grid, "%s", bars);
        peak_cell(grid, which, highest);
    }
}

void view_history(sheet *page, const history *all, const socket_view *const *sockets, guint count)
{
    const int steps = page->width >= WIDE_SCREEN ? WIDE_STEPS : NARROW_STEPS;
    g_autofree char *axis = g_strdup_printf("%-*sNOW", steps - (int)strlen("NOW"), "5 MIN AGO");
    const column columns[] = {
        { "PID", 5, 0 },     { "PROGRAM", -7, 1 }, { "", -8, 0 },
        { axis, -steps, 0 }, { "PEAK", 11, 0 },    { 0 },
    };
    table grid = table_new(columns);

    add_trends(&grid, steps, all, NULL);
    for (guint i = 0; i < count; i++)
        add_trends(&grid, steps, sockets[i]->history, sockets[i]);
    table_finish(&grid, page);
}

void view_ended(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "PID", 5, 0 },     { "PROGRAM", -7, 0 }, { "ROLE", -4, 2 },     { "ENDPOINT", -8, 0 },
        { "ENDED", 8, 0 },   { "LASTED", 7, 6 },   { "MESSAGES", 5, 0 },  { "DATA", 7, 3 },
        { "REPAIRS", 5, 4 }, { "LOST", 5, 0 },     { "HOST-DROP", 5, 5 }, { 0 },
    };
    table grid = table_new(columns);

    for (guint i = 0; i < host->ended->len; i++) {
        const socket_view *socket = host->ended->pdata[i];
        const struct pgm_socket_stats *out = &socket->total;
        const struct pgm_source_stats *in = &socket->received.total;
        g_autofree char *ended = view_time(socket->ended_us);

        view_socket_row(&grid, in->packets_lost ? STYLE_PROBLEM : STYLE_PLAIN, socket);
        table_cell(&grid, "%s", ended);
        table_cell(&grid, "%s",
                   tool_duration(seconds_since(socket->opened_us, (int64_t)socket->ended_us)).text);
        table_count(&grid, (double)out->messages_sent + (double)in->messages_delivered);
        table_cell(&grid, "%s", tool_size(out->data_bytes_sent + in->data_bytes).text);
        table_count(&grid, (double)out->repairs_sent + (double)in->repairs_received);
        table_count(&grid, (double)in->packets_lost);
        table_count(&grid, (double)out->kernel_drops);
    }
    table_finish(&grid, page);
}
