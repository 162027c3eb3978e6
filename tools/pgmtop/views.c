#include "views.h"

#include "fields.h"
#include "tool.h"
#include "watch.h"

#include <inttypes.h>
#include <pgm/ext.h>
#include <string.h>

enum { MOST_LOSSES = 500, LOSSES_PRINTED = 10 };

/* A source, a receiver, a finding or a loss, with the socket that has it. */
typedef struct entry {
    const socket_view *socket;
    const void *record;
} entry;

const char *view_name(view which)
{
    static const char *const names[] = { "Overview", "Sockets", "Sources", "Receivers",
                                         "Findings", "Losses",  "History" };
    return names[which];
}

char *view_time(uint64_t time_us)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_unix_local((gint64)(time_us / G_USEC_PER_SEC));
    g_autoptr(GDateTime) now = g_date_time_new_now_local();

    if (!then)
        return g_strdup("?");
    bool is_today = g_date_time_get_day_of_year(then) == g_date_time_get_day_of_year(now) &&
                    g_date_time_get_year(then) == g_date_time_get_year(now);
    return g_date_time_format(then, is_today ? "%T" : "%F %T");
}

char *view_headline(const host_view *host)
{
    g_autofree char *name = tool_printable(g_get_host_name(), -1);
    g_autofree char *short_name = text_cut(name, 16);
    g_autofree char *time = view_time((uint64_t)host->time_us);
    double sent = 0;
    double received = 0;

    for (guint i = 0; i < host->sockets->len; i++) {
        const socket_view *socket = host->sockets->pdata[i];
        sent += per_second(socket, socket->recent.data_bytes_sent);
        received += per_second(socket, socket->received.recent.data_bytes);
    }
    return g_strdup_printf("%s  %s  %u socket%s  out %s  in %s", short_name, time,
                           host->sockets->len, host->sockets->len == 1 ? "" : "s",
                           tool_rate(sent).text, tool_rate(received).text);
}

static void rate_cell(table *grid, const socket_view *socket, uint64_t bytes)
{
    table_cell(grid, "%s", bytes ? tool_rate(per_second(socket, bytes)).text : ".");
}

static void time_cell(table *grid, double seconds)
{
    table_cell(grid, "%s", seconds > 0 ? tool_duration(seconds).text : ".");
}

static void percent_cell(table *grid, double percent)
{
    if (percent > 0)
        table_cell(grid, "%.*f%%", percent < 9.95 ? 1 : 0, MAX(percent, 0.1));
    else
        table_cell(grid, ".");
}

static void limited_cell(table *grid, const socket_view *socket)
{
    static const char *const names[] = {
        [BRAKE_RATE] = "rate", [BRAKE_FLOW] = "flow", [BRAKE_CONGESTION] = "cong"
    };
    const braking held = source_braking(&socket->recent, socket->recent_seconds);

    if (held.percent > 0)
        table_cell(grid, "%.0f%% %s", MAX(held.percent, 1), names[held.by]);
    else
        table_cell(grid, ".");
}

static void lost_messages_cell(table *grid, const struct pgm_source_stats *stats)
{
    if (stats->packets_lost == 0)
        table_cell(grid, ".");
    else if (stats->messages_lost == 0)
        table_cell(grid, "?");
    else
        table_cell(grid, "%s%s", tool_count((double)stats->messages_lost).text,
                   stats->packets_uncounted ? "+" : "");
}

static const char *short_role(const socket_view *socket)
{
    if (socket->total.is_relay)
        return socket->roles == PGM_RECEIVER ? "from" : "to";
    return socket->roles == PGM_RECEIVER ? "recv" : roles_name(socket->roles);
}

void view_socket_row(table *grid, style look, const socket_view *socket)
{
    const char *endpoint = socket->endpoint;

    if (g_str_has_prefix(endpoint, "epgm://"))
        endpoint += strlen("epgm://");
    table_row(grid, look, socket);
    table_cell(grid, "%d", socket->pid);
    table_cell(grid, "%s", socket->program);
    table_cell(grid, "%s", short_role(socket));
    table_cell(grid, "%.*s", (int)strcspn(endpoint, "?"), endpoint);
}

static void lay_out_sockets(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "PID", 5, 0 },       { "PROGRAM", -7, 0 },
        { "ROLE", -4, 1 },     { "ENDPOINT", -8, 0 },
        { "DATA", 11, 0 },     { "MSG/S", 5, 4 },
        { "REPAIR/S", 5, 3 },  { "LOST", 5, 0 },
        { "HOST-DROP", 5, 2 }, { "BACKLOG", 7, 6 },
        { "WINDOW", 4, 8 },    { "LIMITED", 9, 7 },
        { "FINDING", -7, 5 },  { 0 },
    };
    table grid = table_new(columns);

    for (guint i = 0; i < host->sockets->len; i++) {
        const socket_view *socket = host->sockets->pdata[i];
        const struct pgm_socket_stats *out = &socket->recent;
        const struct pgm_source_stats *in = &socket->received.recent;
        const finding *first = socket->findings->len ? socket->findings->pdata[0] : NULL;

        view_socket_row(&grid, style_of(findings_worst(socket->findings)), socket);
        rate_cell(&grid, socket, out->data_bytes_sent + in->data_bytes);
        table_count(&grid, per_second(socket, out->messages_sent + in->messages_delivered));
        table_count(&grid, per_second(socket, out->repairs_sent + in->repairs_received));
        table_count(&grid, (double)socket->received.total.packets_lost);
        table_count(&grid, (double)socket->total.kernel_drops);
        time_cell(&grid, socket->received.backlog_seconds);
        percent_cell(&grid, (double)MAX(out->window_percent, in->window_percent));
        limited_cell(&grid, socket);
        table_cell(&grid, "%s", first ? first->id : "");
    }
    table_finish(&grid, page);
    view_parity(page, (const socket_view *const *)host->sockets->pdata, host->sockets->len);
    view_congestion(page, (const socket_view *const *)host->sockets->pdata, host->sockets->len);
    view_journals(page, (const socket_view *const *)host->sockets->pdata, host->sockets->len);
}

GPtrArray *view_open_and_ended(const host_view *host)
{
    GPtrArray *sockets = g_ptr_array_new();

    for (guint i = 0; i < host->sockets->len; i++)
        g_ptr_array_add(sockets, host->sockets->pdata[i]);
    for (guint i = 0; i < host->ended->len; i++)
        g_ptr_array_add(sockets, host->ended->pdata[i]);
    return sockets;
}

static GArray *gather(const host_view *host, view which, GCompareFunc order)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(entry));
    g_autoptr(GPtrArray) sockets = view_open_and_ended(host);

    for (guint i = 0; i < sockets->len; i++) {
        const socket_view *socket = sockets->pdata[i];
        GArray *records = socket->losses;
        if (which != VIEW_LOSSES)
            records = which == VIEW_SOURCES ? socket->sources : socket->receivers;
        for (size_t at = 0; at < records->len; at++) {
            entry found = { socket, records->data + at * g_array_get_element_size(records) };
            g_array_append_val(entries, found);
        }
    }
    g_array_sort(entries, order);
    return entries;
}

static int worst_source_first(gconstpointer a, gconstpointer b)
{
    return compare_sources(((const entry *)a)->record, ((const entry *)b)->record);
}

static int worst_receiver_first(gconstpointer a, gconstpointer b)
{
    return compare_receivers(((const entry *)a)->record, ((const entry *)b)->record);
}

static int latest_loss_first(gconstpointer first, gconstpointer second)
{
    const struct pgm_event *a = ((const entry *)first)->record;
    const struct pgm_event *b = ((const entry *)second)->record;

    return (a->time_us < b->time_us) - (a->time_us > b->time_us);
}

static style source_style(const struct pgm_source_stats *lately)
{
    if (lately->packets_lost > 0)
        return STYLE_PROBLEM;
    bool is_unwell = lately->state == PGM_SOURCE_SILENT || source_missed_percent(lately) >= 1;
    return is_unwell ? STYLE_WARNING : STYLE_PLAIN;
}

static void lay_out_sources(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "PID", 5, 0 },      { "SOURCE", -9, 0 },    { "STATE", -6, 0 },
        { "DATA", 11, 0 },    { "MISSED", 5, 0 },     { "NAK/S", 5, 1 },
        { "REPAIR/S", 5, 3 }, { "REPAIR-P99", 7, 2 }, { "LOST", 5, 0 },
        { "LOST-MSG", 6, 5 }, { "DUP/S", 5, 7 },      { "BACKLOG", 7, 4 },
        { "WINDOW", 4, 6 },   { "TSI", -3, 8 },       { 0 },
    };
    g_autoptr(GArray) entries = gather(host, VIEW_SOURCES, worst_source_first);
    table grid = table_new(columns);

    for (guint i = 0; i < entries->len; i++) {
        const socket_view *socket = g_array_index(entries, entry, i).socket;
        const source_view *source = g_array_index(entries, entry, i).record;
        table_row(&grid, source_style(&source->lately), socket);
        table_cell(&grid, "%d", socket->pid);
        table_cell(&grid, "%s", source->total.address);
        const bool has_fallen_back =
            source->total.by_unicast && source->total.state == PGM_SOURCE_ACTIVE;
        table_cell(&grid, "%s",
                   has_fallen_back ? "unicast" : source_state_name(source->total.state));
        rate_cell(&grid, socket, source->recent.data_bytes);
        percent_cell(&grid, source_missed_percent(&source->lately));
        table_count(&grid, per_second(socket, source->recent.naks_sent));
        table_count(&grid, per_second(socket, source->recent.repairs_received));
        time_cell(&grid, source_repair_quantile(&source->lately, 0.99));
        table_count(&grid, (double)source->total.packets_lost);
        lost_messages_cell(&grid, &source->total);
        table_count(&grid, per_second(socket, source->recent.duplicates));
        time_cell(&grid, source->backlog_seconds);
        percent_cell(&grid, (double)source->total.window_percent);
        table_cell(&grid, "%s", tsi_text(&source->total.tsi).text);
    }
    table_finish(&grid, page);
    view_delivery_times(page, host);
}

static void lay_out_receivers(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "PID", 5, 0 },
        { "RECEIVER", -9, 0 },
        { "SHARE", 4, 0 },
        { "ASKED/S", 5, 0 },
        { "REPAIR/S", 5, 2 },
        { "ASKED", 5, 3 },
        { "REFUSED", 5, 5 },
        { "RTT", 7, 1 },
        { "UNREAD", 5, 4 },
        { "BACKLOG", 7, 6 },
        { "ID", 8, 7 },
        { "FLAGS", -5, 0 },
        { 0 },
    };
    g_autoptr(GArray) entries = gather(host, VIEW_RECEIVERS, worst_receiver_first);
    table grid = table_new(columns);

    for (guint i = 0; i < entries->len; i++) {
        const socket_view *socket = g_array_index(entries, entry, i).socket;
        const receiver_view *receiver = g_array_index(entries, entry, i).record;
        g_autofree char *flags = receiver_flag_names(receiver->total.flags);
        table_row(&grid, receiver->total.flags & TROUBLED_RECEIVER ? STYLE_WARNING : STYLE_PLAIN,
                  socket);
        table_cell(&grid, "%d", socket->pid);
        table_cell(&grid, "%s", receiver->total.address);
        percent_cell(&grid, receiver_share_percent(socket, receiver));
        table_count(&grid, per_second(socket, receiver->recent.repair_requests));
        table_count(&grid, per_second(socket, receiver->recent.repairs_sent));
        table_count(&grid, (double)receiver->total.repair_requests);
        table_count(&grid, (double)receiver->total.requests_refused);
        time_cell(&grid, (double)receiver->total.round_trip_us / G_USEC_PER_SEC);
        table_count(&grid, (double)receiver->total.unread_packets);
        time_cell(&grid, receiver->backlog_seconds);
        table_cell(&grid, "%" PRIu32, receiver->total.id);
        table_cell(&grid, "%s", flags);
    }
    table_finish(&grid, page);
}

static void lay_out_losses(sheet *page, const host_view *host)
{
    static const column columns[] = {
        { "TIME", -12, 0 },  { "PID", 5, 0 },      { "SOURCE", -9, 0 }, { "FIRST", 6, 1 },
        { "PACKETS", 5, 0 }, { "MESSAGES", 5, 2 }, { "CAUSE", -5, 0 },  { 0 },
    };
    g_autoptr(GArray) entries = gather(host, VIEW_LOSSES, latest_loss_first);
    table grid = table_new(columns);

    for (guint i = 0; i < MIN(entries->len, MOST_LOSSES); i++) {
        const socket_view *socket = g_array_index(entries, entry, i).socket;
        const struct pgm_event *loss = g_array_index(entries, entry, i).record;
        g_autofree char *time = view_time(loss->time_us);
        g_autofree char *causes = loss_cause_names(loss->causes);
        table_row(&grid, STYLE_PLAIN, socket);
        table_cell(&grid, "%s.%03" PRIu64, time, loss->time_us % G_USEC_PER_SEC / 1000);
        table_cell(&grid, "%d", socket->pid);
        table_cell(&grid, "%s", loss->address);
        table_cell(&grid, "%" PRIu32, loss->sqn);
        table_cell(&grid, "%" PRIu64, loss->count);
        if (loss->messages > 0 || loss->code)
            table_cell(&grid, "%" PRIu64 "%s", loss->messages, loss->code ? "" : "+");
        else
            table_cell(&grid, "?");
        table_cell(&grid, "%s", causes);
    }
    table_finish(&grid, page);
}

static void lay_out_findings(sheet *page, const host_view *host, bool in_full)
{
    for (int level = SEVERITY_PROBLEM; level > SEVERITY_OK; level--) {
        for (guint i = 0; i < host->sockets->len; i++) {
            const socket_view *socket = host->sockets->pdata[i];
            for (guint at = 0; at < socket->findings->len; at++) {
                const finding *found = socket->findings->pdata[at];
                if ((int)found->severity != level)
                    continue;
                if (in_full)
                    view_finding(page, socket, found);
                else
                    sheet_add(page, style_of(found->severity), "%5d  %-7s  %s", socket->pid,
                              severity_name(found->severity), found->summary)
                        ->socket = socket;
            }
        }
    }
}

static void lay_out_history(sheet *page, const host_view *host, bool in_full)
{
    g_autoptr(GPtrArray) sockets = view_open_and_ended(host);

    view_history(page, host->history, (const socket_view *const *)sockets->pdata,
                 in_full ? sockets->len : 0);
}

/* Returns whether there is anything to show. */
static bool lay_out_section(sheet *page, const host_view *host, view which, bool in_full)
{
    guint start = page->lines->len;

    if (which == VIEW_FINDINGS) {
        lay_out_findings(page, host, in_full);
        return page->lines->len > start;
    }
    if (which == VIEW_SOCKETS)
        lay_out_sockets(page, host);
    else if (which == VIEW_SOURCES)
        lay_out_sources(page, host);
    else if (which == VIEW_RECEIVERS)
        lay_out_receivers(page, host);
    else if (which == VIEW_HISTORY)
        lay_out_history(page, host, in_full);
    else if (which == VIEW_ENDED)
        view_ended(page, host);
    else
        lay_out_losses(page, host);
    if (page->lines->len == start + 1)
        g_array_set_size(page->lines, start);
    return page->lines->len > start;
}

static const char *const titles[VIEW_COUNT] = {
    [VIEW_SOCKETS] = "Sockets on this host, worst first",
    [VIEW_SOURCES] = "Sources that they hear, worst first",
    [VIEW_RECEIVERS] = "Receivers that they answer, worst first",
    [VIEW_FINDINGS] = "Findings",
    [VIEW_LOSSES] = "Data lost for good, latest first",
    [VIEW_HISTORY] = "The last five minutes",
    [VIEW_ENDED] = "Sockets that have ended, with their final counts",
};

enum { SECTIONS = VIEW_COUNT - 1 };
static const view screen_order[SECTIONS] = { VIEW_SOCKETS,   VIEW_ENDED,    VIEW_SOURCES,
                                             VIEW_RECEIVERS, VIEW_FINDINGS, VIEW_LOSSES,
                                             VIEW_HISTORY };
/* The findings come last, so that they stay on a terminal that scrolls. */
static const view printed_order[SECTIONS] = { VIEW_SOCKETS,   VIEW_ENDED,   VIEW_SOURCES,
                                              VIEW_RECEIVERS, VIEW_HISTORY, VIEW_LOSSES,
                                              VIEW_FINDINGS };

/* Deals out lines one at a time, so that what a short section leaves goes to the long ones. */
static void share_lines(const sheet *sections, int room, guint *shares)
{
    for (bool wanted = true; wanted;) {
        wanted = false;
        for (int i = VIEW_SOCKETS; i < VIEW_COUNT; i++) {
            /* The first share is a title, a heading and a row, or nothing. */
            guint step = shares[i] ? 1 : MIN(2, sections[i].lines->len);
            int cost = (int)step + (shares[i] == 0);
            if (shares[i] < sections[i].lines->len && cost <= room) {
                shares[i] += step;
                room -= cost;
                wanted = true;
            }
        }
    }
}

static void add_section_title(sheet *page, view which, guint left_out, bool is_printed)
{
    const int key = (which == VIEW_ENDED ? VIEW_SOCKETS : (int)which) + 1;

    if (is_printed)
        sheet_add(page, STYLE_TITLE, "%s%s", titles[which], left_out ? " (--json has more)" : "");
    else if (left_out)
        sheet_add(page, STYLE_TITLE, "%s (%u more: press %d)", titles[which], left_out, key);
    else if (which == VIEW_FINDINGS)
        sheet_add(page, STYLE_TITLE, "%s (causes and fixes: press %d)", titles[which], key);
    else if (which == VIEW_HISTORY)
        sheet_add(page, STYLE_TITLE, "%s (each socket: press %d)", titles[which], key);
    else
        sheet_add(page, STYLE_TITLE, "%s", titles[which]);
}

static void lay_out_overview(sheet *page, const host_view *host, int height)
{
    sheet sections[VIEW_COUNT];
    guint shares[VIEW_COUNT] = { 0 };
    bool is_roomy = height == 0 || height > 30;
    int room = height ? height - (int)page->lines->len : G_MAXINT;
    int gaps = -1;
    const guint start = page->lines->len;

    for (int i = VIEW_SOCKETS; i < VIEW_COUNT; i++) {
        sections[i] = sheet_new(page->width);
        if (i != VIEW_HISTORY || height > 0) /* reports that follow each other are their own */
            gaps += lay_out_section(&sections[i], host, (view)i, height == 0);
    }
    is_roomy |= gaps < 3;
    share_lines(sections, room - (is_roomy ? gaps : 0), shares);
    if (height == 0)
        shares[VIEW_LOSSES] = MIN(shares[VIEW_LOSSES], 1 + LOSSES_PRINTED);
    for (size_t place = 0; place < SECTIONS; place++) {
        const view i = (height ? screen_order : printed_order)[place];
        if (shares[i] && is_roomy && page->lines->len > start)
            sheet_add(page, STYLE_PLAIN, "%s", "");
        if (shares[i])
            add_section_title(page, i, sections[i].lines->len - shares[i], height == 0);
        for (guint at = 0; at < shares[i]; at++) {
            const sheet_line *line = &g_array_index(sections[i].lines, sheet_line, at);
            sheet_add(page, line->style, "%s", line->text)->socket = line->socket;
        }
        sheet_free(&sections[i]);
    }
}

void view_lay_out(sheet *page, const host_view *host, view which, int height)
{
    if (host->hidden)
        sheet_add(page, STYLE_WARNING, "Sockets of other users: %u. Run with sudo to see them.",
                  host->hidden);
    if (host->unknown)
        sheet_add(page, STYLE_WARNING, "Sockets of a later release: %u. Update pgmtop to see them.",
                  host->unknown);
    if (host->sockets->len + host->ended->len == 0) {
        sheet_add(page, STYLE_TITLE, "No pgmcast socket to show.");
        sheet_add_wrapped(page, STYLE_PLAIN, "",
                          "A socket appears here as soon as a program opens it, unless it has "
                          "stats=off. A program built for OpenPGM or ZeroMQ appears when "
                          "LD_LIBRARY_PATH names pgmcast's compat folder.");
    } else if (which == VIEW_OVERVIEW) {
        lay_out_overview(page, host, height);
    } else {
        sheet_add(page, STYLE_TITLE, "%s", titles[which]);
        if (!lay_out_section(page, host, which, true))
            sheet_add(page, STYLE_PLAIN, "None.");
        if (which == VIEW_SOCKETS && host->ended->len > 0) {
            sheet_add(page, STYLE_PLAIN, "%s", "");
            sheet_add(page, STYLE_TITLE, "%s", titles[VIEW_ENDED]);
            view_ended(page, host);
        }
    }
}
