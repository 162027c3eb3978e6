#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { REDRAW_US = 150000, NARROWEST_BAR = 8, WIDEST_BAR = 60 };

static GMutex lock;
static struct {
    bool quiet;
    bool enabled;
    bool running;
    bool drawn;
    uint64_t total;
    uint64_t done;
    int64_t started;
    int64_t stopped;
    int64_t drawn_at;
    double rate;
} bar;

void progress_init(bool quiet, int data_fd)
{
    bar.quiet = quiet;
    bar.enabled = !quiet && isatty(STDERR_FILENO) && !isatty(data_fd) &&
                  g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static void erase(void)
{
    if (bar.drawn)
        (void)fputs("\r\033[K", stderr);
    bar.drawn = false;
}

static int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void prepend_bar(GString *line, double share, int room)
{
    int width = MIN(room, WIDEST_BAR);
    if (width < NARROWEST_BAR)
        return;
    g_string_prepend(line, "] ");
    for (int cell = width; cell > 0; cell--)
        g_string_prepend_c(line, cell <= (int)(share * width) ? '#' : '-');
    g_string_prepend_c(line, '[');
}

static void draw(void)
{
    /* Leaves room for an echoed ^C, which would otherwise wrap and strand the bar. */
    const int columns = MAX(terminal_width() - 3, 1);
    g_autoptr(GString) line = g_string_new(NULL);
    if (bar.total == UINT64_MAX || bar.total == 0 || bar.done > bar.total) {
        g_string_printf(line, "%7s  %11s", tool_size(bar.done).text, tool_rate(bar.rate).text);
    } else {
        const double share = (double)bar.done / (double)bar.total;
        const double left = (double)(bar.total - bar.done) / MAX(bar.rate, 1);
        g_string_printf(line, "%3d%%  %7s of %s  %11s  %7s left", (int)(share * 100),
                        tool_size(bar.done).text, tool_size(bar.total).text,
                        tool_rate(bar.rate).text, bar.rate < 1 ? "-" : tool_duration(left).text);
        prepend_bar(line, share, columns - (int)line->len - 3);
    }
    (void)fprintf(stderr, "\r%.*s\033[K", columns, line->str);
    bar.drawn = true;
}

void progress_start(uint64_t total)
{
    g_mutex_lock(&lock);
    bar.total = total;
    bar.done = 0;
    bar.started = bar.drawn_at = g_get_monotonic_time();
    bar.running = true;
    g_mutex_unlock(&lock);
}

void progress_set_total(uint64_t total)
{
    g_mutex_lock(&lock);
    bar.total = total;
    g_mutex_unlock(&lock);
}

void progress_update(uint64_t done)
{
    if (!bar.enabled)
        return;
    g_mutex_lock(&lock);
    const int64_t now = g_get_monotonic_time();
    if (bar.running && now - bar.drawn_at >= REDRAW_US) {
        const double rate = (double)(done - bar.done) * 1e6 / (double)(now - bar.drawn_at);
        bar.rate = bar.done == 0 ? rate : 0.75 * bar.rate + 0.25 * rate;
        bar.done = done;
        bar.drawn_at = now;
        if (!in_background())
            draw();
    }
    g_mutex_unlock(&lock);
}

void progress_stop(void)
{
    g_mutex_lock(&lock);
    if (bar.running)
        bar.stopped = g_get_monotonic_time();
    bar.running = false;
    erase();
    g_mutex_unlock(&lock);
}

void progress_summarise(const char *verb, uint64_t bytes, uint64_t repairs)
{
    const double seconds = (double)MAX(bar.stopped - bar.started, 1) / 1e6;
    say("%s %s in %s (%s), %" PRIu64 " packet%s repaired", verb, tool_size(bytes).text,
        tool_duration(seconds).text, tool_rate((double)bytes / seconds).text, repairs,
        repairs == 1 ? "" : "s");
}

static G_GNUC_PRINTF(1, 0) void print_line(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_mutex_lock(&lock);
    erase();
    tool_error("%s", message);
    g_mutex_unlock(&lock);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!bar.quiet)
        print_line(format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}
