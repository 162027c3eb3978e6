/* The table of the journals that sources keep. */
#include "tool.h"
#include "views.h"
#include "watch.h"

#include <inttypes.h>

static void add_row(table *grid, const socket_view *socket)
{
    const struct pgm_socket_stats *stats = &socket->total;

    table_row(grid, stats->journal_failing ? STYLE_PROBLEM : STYLE_PLAIN, NULL);
    table_cell(grid, "%d", socket->pid);
    table_cell(grid, "%s", tool_size(stats->journal_bytes).text);
    table_cell(grid, "%" PRIu64, stats->journal_first);
    table_cell(grid, "%" PRIu64, stats->journal_written);
    table_count(grid, (double)(stats->journal_written -
                               MIN(stats->journal_synced, stats->journal_written)));
    table_cell(grid, "%.0f%%",
               MIN(per_second(socket, socket->recent.journal_limited_us) / 1e4, 100));
    table_cell(grid, "%s", stats->journal_failing ? "failing" : "ok");
}

void view_journals(sheet *page, const socket_view *const *sockets, guint count)
{
    static const column columns[] = {
        { "PID", 5, 0 },      { "JOURNAL", 8, 0 },   { "OLDEST", 10, 1 }, { "NEWEST", 10, 0 },
        { "UNSYNCED", 8, 1 }, { "DISK-WAIT", 9, 1 }, { "DISK", -7, 0 },   { 0 },
    };
    table grid = { 0 };

    for (guint i = 0; i < count; i++) {
        if (sockets[i]->total.journal_epoch == 0)
            continue;
        if (!grid.columns)
            grid = table_new(columns);
        add_row(&grid, sockets[i]);
    }
    if (!grid.columns)
        return;
    sheet_add(page, STYLE_PLAIN, "%s", "");
    table_finish(&grid, page);
}
