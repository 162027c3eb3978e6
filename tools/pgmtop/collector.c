#include "collector.h"

#include "formats.h"
#include "tool.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FORGET_AFTER_US = 300 * G_USEC_PER_SEC };

static bool transfer(int channel, void *bytes, size_t length, bool is_sending)
{
    for (char *at = bytes; length > 0;) {
        ssize_t done =
            is_sending ? send(channel, at, length, MSG_NOSIGNAL) : recv(channel, at, length, 0);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return false;
        at += done;
        length -= (size_t)done;
    }
    return true;
}

static void refresh(watch *host, gint64 interval_us)
{
    gint64 age = host->latest ? g_get_monotonic_time() - host->latest->uptime_us : G_MAXINT64;

    /* Half, so that a client that asks once an interval never gets the same look twice. */
    if (age < interval_us / 2)
        return;
    if (age > MAX(FORGET_AFTER_US, 2 * interval_us))
        watch_clear(host);
    watch_advance(host, host_view_scan());
}

/* Goes on looking while somebody has asked lately, for a socket may come and go between two
 * scrapes.
 */
static void await_request(int channel, watch *host, gint64 interval_us)
{
    const gint64 end_us = g_get_monotonic_time() + FORGET_AFTER_US;
    struct pollfd request = { channel, POLLIN, 0 };

    while (host->latest && host->latest->uptime_us + interval_us < end_us) {
        const gint64 wait_us = host->latest->uptime_us + interval_us - g_get_monotonic_time();
        if (poll(&request, 1, (int)(MAX(wait_us + 999, 0) / 1000)) != 0)
            return;
        watch_advance(host, host_view_scan());
    }
}

static void serve(int channel, gint64 interval_us)
{
    watch host = { 0 };
    char wanted = 0;
    bool connected = true;

    while (connected && transfer(channel, &wanted, 1, false)) {
        refresh(&host, interval_us);
        g_autoptr(GString) text =
            wanted == DOCUMENT_METRICS ? format_metrics(host.latest) : format_json(host.latest);
        connected = transfer(channel, &text->len, sizeof text->len, true) &&
                    transfer(channel, text->str, text->len, true);
        if (connected)
            await_request(channel, &host, interval_us);
    }
    watch_clear(&host);
}

int collector_start(gint64 interval_us)
{
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;

    if (child < 0)
        tool_fail("cannot start the collecting process: %s", g_strerror(errno));
    if (child == 0) {
        close(ends[0]);
        serve(ends[1], interval_us);
        _exit(TOOL_OK);
    }
    close(ends[1]);
    return ends[0];
}

GBytes *collector_fetch(int channel, document wanted)
{
    char request = (char)wanted;
    gsize length = 0;

    if (!transfer(channel, &request, 1, true) || !transfer(channel, &length, sizeof length, false))
        return NULL;
    g_autofree char *text = g_malloc(length);
    return transfer(channel, text, length, false) ? g_bytes_new_take(g_steal_pointer(&text), length)
                                                  : NULL;
}
