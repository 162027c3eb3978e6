/* The table of sources whose messages carry their time of sending. */
#include "fields.h"
#include "tool.h"
#include "views.h"

static void add_row(table *grid, const socket_view *socket, const struct pgm_source_stats *source)
{
    const uint64_t times[] = { source->delivery_p50_us, source->delivery_p90_us,
                               source->delivery_p99_us, source->delivery_p999_us,
                               source->delivery_max_us };

    table_row(grid, source->clock_doubts ? STYLE_WARNING : STYLE_PLAIN, socket);
    table_cell(grid, "%d", socket->pid);
    table_cell(grid, "%s", source->address);
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        table_cell(grid, "%s", tool_duration((double)times[i] / G_USEC_PER_SEC).text);
    table_cell(grid, "%s", source->clock_doubts ? "untrusted" : "trusted");
    table_cell(grid, "%s", tsi_text(&source->tsi).text);
}

void view_delivery_times(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "PID", 5, 0 }, { "SOURCE", -9, 0 }, { "P50", 7, 0 },
        { "P90", 7, 2 }, { "P99", 7, 0 },     { "P99.9", 7, 1 },
        { "MAX", 7, 0 }, { "CLOCKS", -9, 0 }, { "TSI", -3, 3 },
        { 0 },
    };
    table grid = { 0 };

    for (guint i = 0; i < host->sockets->len; i++) {
        const socket_view *socket = host->sockets->pdata[i];
        for (guint at = 0; at < socket->sources->len; at++) {
            const source_view *source = &g_array_index(socket->sources, source_view, at);
            if (source->total.messages_timed == 0)
                continue;
            if (!grid.columns)
                grid = table_new(columns);
            add_row(&grid, socket, &source->total);
        }
    }
    if (!grid.columns)
        return;
    sheet_add(page, STYLE_TITLE, "Their delivery times, from the send call to the receive call");
    table_finish(&grid, page);
}
