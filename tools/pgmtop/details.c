/* Everything about one socket. */
#include "fields.h"
#include "tool.h"
#include "views.h"
#include "watch.h"

#include <inttypes.h>
#include <math.h>

enum { BAR_WIDTH = 40 };

void view_finding(sheet *page, const socket_view *socket, const finding *found)
{
    guint first = page->lines->len;
    g_autofree char *label = g_strdup_printf("%-8s ", severity_name(found->severity));
    g_autofree char *summary = g_strdup_printf("%s (%d): %s [%s]", socket->program, socket->pid,
                                               found->summary, found->id);

    sheet_add_wrapped(page, style_of(found->severity), label, summary);
    g_array_index(page->lines, sheet_line, first).socket = socket;
    if (found->cause)
        sheet_add_wrapped(page, STYLE_PLAIN, "  cause  ", found->cause);
    if (found->fix)
        sheet_add_wrapped(page, STYLE_PLAIN, "  fix    ", found->fix);
}

static void add_title(sheet *page, const char *title)
{
    sheet_add(page, STYLE_PLAIN, "%s", "");
    sheet_add(page, STYLE_TITLE, "%s", title);
}

static void add_fields(sheet *page, const socket_view *socket, const field *fields,
                       const void *total, const void *recent)
{
    static const column columns[] = {
        { "NAME", -22, 0 }, { "VALUE", 12, 0 }, { "PER-SEC", 5, 0 }, { "MEANING", -7, 0 }, { 0 },
    };
    table grid = table_new(columns);

    for (const field *each = fields; each->name; each++) {
        if (field_value(each, total) == 0)
            continue;
        table_row(&grid, STYLE_PLAIN, NULL);
        table_cell(&grid, "%s", each->name);
        table_cell(&grid, "%" PRIu64, field_value(each, total));
        table_count(&grid, each->is_counter ? per_second(socket, field_value(each, recent)) : 0);
        table_cell(&grid, "%s", each->help);
    }
    table_finish(&grid, page);
}

static void add_repair_times(sheet *page, const uint64_t *buckets)
{
    uint64_t most = 0;

    for (int i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        most = MAX(most, buckets[i]);
    if (most > 0)
        add_title(page, "Time from finding a gap to filling it");
    for (int i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++) {
        if (buckets[i] == 0)
            continue;
        bool is_last = i == PGM_REPAIR_TIME_BUCKETS - 1;
        g_autofree char *bar =
            g_strnfill((gsize)ceil(BAR_WIDTH * (double)buckets[i] / (double)most), '#');
        sheet_add(page, STYLE_PLAIN, "%-5s %8s %6s  %s", is_last ? "over" : "under",
                  tool_duration(ldexp(1e-6, i - is_last)).text, tool_count((double)buckets[i]).text,
                  bar);
    }
}

void view_details(sheet *page, const socket_view *socket)
{
    g_autofree char *opened = view_time(socket->opened_us);

    sheet_add(page, STYLE_TITLE, "%s (%d), role: %s", socket->program, socket->pid,
              roles_name(socket->roles));
    sheet_add(page, STYLE_PLAIN, "%s", socket->endpoint);
    if (socket->total.keys > 0)
        sheet_add(page, STYLE_PLAIN, "Sealed, with %" PRIu64 " key%s", socket->total.keys,
                  socket->total.keys == 1 ? "" : "s");
    if (socket->options) {
        g_autofree char *options = g_strjoinv(" ", socket->options);
        sheet_add_wrapped(page, STYLE_PLAIN, "Options ", options);
    }
    sheet_add(page, STYLE_PLAIN, "TSI %s, opened %s", tsi_text(&socket->tsi).text, opened);
    if (socket->ended_us) {
        g_autofree char *ended = view_time(socket->ended_us);
        sheet_add(page, STYLE_WARNING, "It had ended by %s. These counts are final.", ended);
    }
    view_parity(page, &socket, 1);
    view_congestion(page, &socket, 1);
    view_journals(page, &socket, 1);
    if (socket->findings->len > 0)
        add_title(page, "Findings");
    for (guint i = 0; i < socket->findings->len; i++)
        view_finding(page, socket, socket->findings->pdata[i]);
    add_title(page, "The socket (values of 0 are left out)");
    add_fields(page, socket, socket_fields, &socket->total, &socket->recent);
    if (socket->received.total.data_packets + socket->received.total.spms_received > 0) {
        add_title(page, "All its sources together");
        add_fields(page, socket, source_fields, &socket->received.total, &socket->received.recent);
    }
    add_repair_times(page, socket->received.total.repair_times);
}
