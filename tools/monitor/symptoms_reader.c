/* A receiving program that does not keep up. */
#include "symptoms.h"

#include <inttypes.h>

enum { FULL_PERCENT = 80, BEHIND_SECONDS = 1 };

static finding *check_attendance(const exam *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->lately;

    if (self->socket->is_stopped || self->socket->total.link_down ||
        findings_find(self->findings, "not-reading") ||
        !source_is_unattended(stats, self->host->time_us))
        return NULL;
    finding *found =
        finding_add(self->findings, SEVERITY_WARNING, "not-reading",
                    "The program has not called the library for %s or more",
                    tool_duration(seconds_since(stats->timer_due_us, self->host->time_us)).text);
    finding_cause(found, "It is blocked or busy elsewhere. Meanwhile its counters stand still, "
                         "nothing is repaired, and what arrives waits in the socket buffer until "
                         "that overflows.");
    finding_fix(found, "# make %s receive again; service=thread would keep its repairs going",
                self->socket->program);
    return found;
}

/* A window also fills while a quick reader waits for a repair. */
static bool overflows_unread(const exam *self, const source_view *source)
{
    return source->lately.unread_drops > 0 && self->socket->received.lately.unread_drops >
                                                  self->socket->lately.dropped_window_full / 2;
}

static void explain_slow_reader(const exam *self, const source_view *source, finding *found)
{
    const socket_view *socket = self->socket;
    const bool has_flow = socket_option(socket, "flow") != NULL;
    const bool overflows = overflows_unread(self, source);
    const char *outlook = "Data is lost if the window fills.";

    if (has_flow && overflows)
        outlook = "It has flow=on, yet its window overflows: the source lacks flow=on, or has "
                  "stopped waiting for it.";
    else if (has_flow)
        outlook = "It has flow=on, so a source that has too waits for it once the window is full, "
                  "which slows every other receiver to its pace.";
    else if (overflows)
        outlook = "Its window overflows, and a larger one would only put that off. Unless the "
                  "program can be made faster, flow=on ends the loss, but slows the source and "
                  "every other receiver to its pace.";
    finding_cause(found,
                  "The data reaches this host. In the last %s the program took %s messages a "
                  "second, and its window is %" PRIu64 "%% full. %s",
                  tool_duration(socket->recent_seconds).text,
                  tool_count(per_second(socket, source->recent.messages_delivered)).text,
                  source->lately.window_percent, outlook);
    if (overflows && !has_flow)
        advise_option(found, "flow=on", "source and the receiver");
    else
        finding_fix(found, "# make %s read faster, or have the source send less", socket->program);
}

static void check_full_window(const exam *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->lately;

    if (!self->socket->options) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "slow-reader",
                                     "The window for %s is %" PRIu64 "%% full", stats->address,
                                     stats->window_percent);
        finding_cause(found, "The program reads too slowly, or waits behind a gap. Its release of "
                             "the library cannot tell which.");
        finding_fix(found, "pgmtop --json  # a source's \"missing\" is 0 if no gap holds it up");
    } else if (stats->missing > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "window-behind-gap",
                                     "The window for %s is %" PRIu64 "%% full behind a gap",
                                     stats->address, stats->window_percent);
        finding_cause(found, "The program has read all that it can. The window holds too little "
                             "for the time that a repair takes.");
        advise_larger_window(found, stats);
    }
}

void advise_larger_window(finding *found, const struct pgm_source_stats *source)
{
    uint64_t mib = CLAMP(source->window_bytes >> 18, 512, 1 << 18);
    g_autofree char *option =
        g_strdup_printf("receive-window=%" PRIu64 "MiB&max-memory=%" PRIu64 "MiB", mib, 4 * mib);

    advise_option(found, option, "receiver");
}

finding *check_reader(const exam *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->lately;
    const bool is_full = stats->window_percent >= FULL_PERCENT;
    finding *found = check_attendance(self, source);

    if (found || self->socket->is_stopped)
        return found;
    if (source->backlog_seconds >= BEHIND_SECONDS || (is_full && stats->unread_since_us))
        found = finding_add(self->findings, SEVERITY_WARNING, "slow-reader",
                            "The program is %s behind %s",
                            tool_duration(source->backlog_seconds).text, stats->address);
    else if (overflows_unread(self, source))
        found = finding_add(self->findings, SEVERITY_WARNING, "slow-reader",
                            "The program fell a whole window behind %s", stats->address);
    else if (is_full)
        check_full_window(self, source);
    if (found)
        explain_slow_reader(self, source, found);
    return found;
}
