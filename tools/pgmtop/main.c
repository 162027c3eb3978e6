/* pgmtop: every pgmcast socket on the host, live. */
#include "formats.h"
#include "screen.h"
#include "tool.h"
#include "views.h"
#include "web.h"

#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { PIPE_WIDTH = 160 };

static gboolean as_json;
static gboolean as_metrics;
static gboolean once;
static gboolean follow;
static int count;
static char *interval_text;
static char *http;

static const GOptionEntry options[] = {
    { "interval", 'i', 0, G_OPTION_ARG_STRING, &interval_text,
      "Time between updates, such as 500ms (default 1s)", "TIME" },
    { "once", '1', 0, G_OPTION_ARG_NONE, &once, "Print one report, as into a pipe", NULL },
    { "count", 'n', 0, G_OPTION_ARG_INT, &count, "Print N reports, one each interval", "N" },
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print each report as one line of JSON", NULL },
    { "follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Print reports until interrupted", NULL },
    { "metrics", 0, 0, G_OPTION_ARG_NONE, &as_metrics, "Print Prometheus metrics once", NULL },
    { "http", 0, 0, G_OPTION_ARG_STRING, &http,
      "Serve live graphs and /metrics, on loopback unless ADDRESS is given", "[ADDRESS:]PORT" },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmtop",
    .arguments = "",
    .summary = "Shows every pgmcast socket on this host, with the worst first, and says what is\n"
               "wrong with it. Other users' sockets need root.",
    .examples = "  pgmtop                      watch; press ? for keys and columns\n"
                "  pgmtop --once               print one report, with causes and fixes\n"
                "  pgmtop --json | jq '.sockets[].findings'\n"
                "  pgmtop --json -f -i 10s >>pgm.jsonl\n"
                "  pgmtop --http 9464          graphs at http://127.0.0.1:9464/\n",
    .options = options,
};

static gint64 parse_interval(void)
{
    gint64 interval_us =
        interval_text ? tool_parse_time("--interval", interval_text) : G_USEC_PER_SEC;

    if (interval_us < 10 * G_TIME_SPAN_MILLISECOND || interval_us > G_TIME_SPAN_HOUR)
        tool_usage_error("--interval %s: give a time from 10ms to 1h", interval_text);
    return interval_us;
}

static void print_text(const host_view *host)
{
    struct winsize size = { 0 };
    g_autofree char *headline = view_headline(host);
    sheet page = sheet_new(
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : PIPE_WIDTH);

    view_lay_out(&page, host, VIEW_OVERVIEW, 0);
    printf("%s\n\n", headline);
    for (guint i = 0; i < page.lines->len; i++)
        puts(g_array_index(page.lines, sheet_line, i).text);
    if (follow || count > 1)
        putchar('\n');
    sheet_free(&page);
}

static void print_report(const host_view *host)
{
    if (as_json || as_metrics) {
        g_autoptr(GString) text = as_json ? format_json(host) : format_metrics(host);
        (void)fputs(text->str, stdout);
    } else {
        print_text(host);
    }
}

/* Returns false if asked to stop first. */
static bool wait_until(gint64 deadline_us)
{
    struct pollfd stop = { tool_stop_fd(), POLLIN, 0 };

    for (gint64 now = 0; !tool_stopping() && (now = g_get_monotonic_time()) < deadline_us;)
        poll(&stop, 1, (int)((deadline_us - now + 999) / 1000));
    return !tool_stopping();
}

/* Each report covers the interval before it. Metrics hold no rates, so they need none. */
static int print_reports(gint64 interval_us)
{
    watch host = { 0 };
    gint64 next_look = g_get_monotonic_time();

    if (!as_metrics) {
        watch_advance(&host, host_view_scan());
        next_look = host.latest->uptime_us + interval_us;
    }
    for (gint64 left = MAX(count, 1); (follow || left > 0) && wait_until(next_look); left--) {
        watch_advance(&host, host_view_scan());
        next_look = MAX(next_look + interval_us, host.latest->uptime_us + interval_us / 2);
        print_report(host.latest);
        if (!tool_flush())
            break;
    }
    watch_clear(&host);
    return TOOL_OK;
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    gint64 interval_us = parse_interval();
    bool prints = as_json || as_metrics || once || follow || count;

    if (argc > 1)
        tool_usage_error("%s: pgmtop takes options only, and shows every socket", argv[1]);
    if (count < 0)
        tool_usage_error("--count %d: give a number of reports", count);
    if (once + follow + (count > 0) > 1)
        tool_usage_error("choose one of --once, --count and --follow");
    if ((http && prints) || (as_metrics && (as_json || follow || count)))
        tool_usage_error("%s goes with no other kind of output", http ? "--http" : "--metrics");
    if (!g_file_test("/proc/self/fd", G_FILE_TEST_IS_DIR))
        tool_fail("/proc is not mounted, and sockets are found through it");

    if (http)
        return tool_finish(web_serve(http, interval_us));
    tool_catch_signals();
    if (prints || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return tool_finish(print_reports(interval_us));
    return tool_finish(screen_run(interval_us));
}
