/* What congestion control does for each source. */
#include "tool.h"
#include "views.h"
#include "watch.h"

static void add_row(table *grid, const socket_view *socket)
{
    const struct pgm_socket_stats *stats = &socket->recent;
    const receiver_view *followed = source_followed(socket);
    const double queue = (double)stats->congestion_queue_us / G_USEC_PER_SEC;

    table_row(grid, STYLE_PLAIN, NULL);
    table_cell(grid, "%d", socket->pid);
    table_cell(grid, "%s",
               stats->congestion_controller == PGM_CONTROLLER_PGMCC ? "pgmcc" : "delivery");
    table_cell(grid, "%s", tool_rate((double)stats->congestion_rate).text);
    table_cell(grid, "%s", followed ? followed->total.address : ".");
    table_cell(grid, "%s", queue > 0 ? tool_duration(queue).text : ".");
    table_cell(grid, "%s", source_congestion_reason(stats, socket->recent_seconds).word);
}

void view_congestion(sheet *page, const socket_view *const *sockets, guint count)
{
    static const column columns[] = {
        { "PID", 5, 0 },
        { "CONTROLLER", -10, 0 },
        { "ALLOWS", 11, 0 },
        { "FOLLOWS", -9, 0 },
        { "QUEUE", 7, 1 },
        { "WHY", -3, 0 },
        { 0 },
    };
    guint first = 0;

    while (first < count && sockets[first]->recent.congestion_controller == PGM_CONTROLLER_NONE)
        first++;
    if (first == count)
        return;
    table grid = table_new(columns);
    for (guint i = first; i < count; i++) {
        if (sockets[i]->recent.congestion_controller != PGM_CONTROLLER_NONE)
            add_row(&grid, sockets[i]);
    }
    sheet_add(page, STYLE_PLAIN, "%s", "");
    table_finish(&grid, page);
}
