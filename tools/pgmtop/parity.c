/* The table of the parity that sources have in force. */
#include "tool.h"
#include "views.h"
#include "watch.h"

#include <inttypes.h>

static const char *word_for(uint64_t cause)
{
    static const char *const words[] = {
        [PGM_PARITY_OFF] = "off",
        [PGM_PARITY_FIXED] = "fixed",
        [PGM_PARITY_CLEAN] = "clean",
        [PGM_PARITY_NEAR] = "near",
        [PGM_PARITY_LONG_PATH] = "long-path",
        [PGM_PARITY_MANY_RECEIVERS] = "many-receivers",
        [PGM_PARITY_BUSY] = "busy",
        [PGM_PARITY_CONGESTED] = "congested",
        [PGM_PARITY_BURSTS] = "bursts",
        [PGM_PARITY_OLD_RECEIVER] = "old-receiver",
        [PGM_PARITY_NO_ROOM] = "no-room",
    };
    return cause < G_N_ELEMENTS(words) ? words[cause] : "unknown";
}

static void add_row(table *grid, const socket_view *socket)
{
    const struct pgm_socket_stats *stats = &socket->total;

    table_row(grid, STYLE_PLAIN, NULL);
    table_cell(grid, "%d", socket->pid);
    if (stats->parity_proactive)
        table_cell(grid, "%" PRIu64 "+%" PRIu64, stats->parity_stride, stats->parity_proactive);
    else
        table_cell(grid, ".");
    table_count(grid, (double)stats->parity_group);
    table_count(grid, per_second(socket, socket->recent.parity_sent));
    table_cell(grid, "%s", word_for(stats->parity_cause));
}

void view_parity(sheet *page, const socket_view *const *sockets, guint count)
{
    static const column columns[] = {
        { "PID", 5, 0 },      { "PROACTIVE", 9, 0 }, { "ON-DEMAND", 9, 0 },
        { "PARITY/S", 8, 1 }, { "BECAUSE", -7, 0 },  { 0 },
    };
    table grid = { 0 };

    for (guint i = 0; i < count; i++) {
        if (sockets[i]->total.parity_cause == PGM_PARITY_OFF)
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
