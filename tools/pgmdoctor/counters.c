/* The kernel's drop counters. What moves while we watch is a warning; the past is a note. */
#include "patient.h"
#include "tool.h"
#include "watch.h"

/* Interfaces also count frames of protocols that the host does not speak, such as LLDP. */
enum { STRAY_FRAMES_A_SECOND = 10 };

static guint64 number_at(char **words, guint index, guint base)
{
    return index < g_strv_length(words) ? g_ascii_strtoull(words[index], NULL, base) : 0;
}

/* For files in which a line of names is followed by a line of values. */
static guint64 column_value(const GPtrArray *lines, const char *section, const char *name)
{
    for (guint i = 0; i + 1 < lines->len; i += 2) {
        char **names = lines->pdata[i];
        for (guint at = 1; g_strcmp0(names[0], section) == 0 && names[at]; at++)
            if (strcmp(names[at], name) == 0)
                return number_at(lines->pdata[i + 1], at, 10);
    }
    return 0;
}

static char **find_row(const GPtrArray *lines, const char *name)
{
    static char *none[] = { NULL };

    for (guint i = 0; i < lines->len; i++)
        if (g_strcmp0(((char **)lines->pdata[i])[0], name) == 0)
            return lines->pdata[i];
    return none;
}

static guint64 udp_counter(const GPtrArray *lines, int family, const char *name)
{
    g_autofree char *row = g_strconcat("Udp6", name, NULL);
    return family == AF_INET ? column_value(lines, "Udp:", name)
                             : number_at(find_row(lines, row), 1, 10);
}

static void read_link(const patient *self, drop_counters *counters)
{
    enum { ERRORS = 3, DROPPED = 4, FIFO = 5, SENT = 10, SEND_DROPPED = 12 };
    g_autoptr(GPtrArray) lines = read_words("/proc/net/dev");
    g_autofree char *label = g_strconcat(self->interface.name, ":", NULL);
    char **row = find_row(lines, label);

    counters->link_errors = number_at(row, ERRORS, 10);
    counters->link_dropped = number_at(row, DROPPED, 10);
    counters->link_missed = number_at(row, FIFO, 10);
    counters->link_sent = number_at(row, SENT, 10);
    counters->link_send_dropped = number_at(row, SEND_DROPPED, 10);
}

static guint64 after_colon(const char *word)
{
    const char *colon = strchr(word, ':');
    return colon ? g_ascii_strtoull(colon + 1, NULL, 16) : 0;
}

static void read_port(const patient *self, drop_counters *counters)
{
    enum { LOCAL = 1, QUEUES = 4, DROPS = 12 };
    g_autoptr(GPtrArray) lines =
        read_words(self->family == AF_INET ? "/proc/net/udp" : "/proc/net/udp6");

    for (guint i = 1; i < lines->len && !self->endpoint.is_raw; i++) {
        char **words = lines->pdata[i];
        counters->has_unsent |= number_at(words, QUEUES, 16) > 0;
        if (g_strv_length(words) <= DROPS || after_colon(words[LOCAL]) != self->endpoint.port)
            continue;
        counters->port_drops += number_at(words, DROPS, 10);
        counters->port_queued = MAX(counters->port_queued, after_colon(words[QUEUES]));
    }
}

drop_counters read_drop_counters(const patient *self)
{
    g_autoptr(GPtrArray) udp =
        read_words(self->family == AF_INET ? "/proc/net/snmp" : "/proc/net/snmp6");
    g_autoptr(GPtrArray) ip = read_words("/proc/net/netstat");
    g_autoptr(GPtrArray) processors = read_words("/proc/net/softnet_stat");
    drop_counters counters = {
        .time_us = g_get_monotonic_time(),
        .udp_no_room = udp_counter(udp, self->family, "RcvbufErrors"),
        .udp_send_no_room = udp_counter(udp, self->family, "SndbufErrors"),
        .udp_checksum = udp_counter(udp, self->family, "InCsumErrors"),
        .reverse_path = column_value(ip, "TcpExt:", "IPReversePathFilter"),
    };

    for (guint i = 0; i < processors->len; i++)
        counters.backlog += number_at(processors->pdata[i], 1, 16);
    read_link(self, &counters);
    read_port(self, &counters);
    read_queue(self, &counters);
    return counters;
}

typedef struct comparison {
    patient *patient;
    double seconds;
} comparison;

/* Returns a finding, to be explained, if the counter is not zero. */
static finding *report(const comparison *self, const char *id, guint64 before, guint64 after,
                       double harmless_rate, const char *who, const char *why)
{
    GPtrArray *findings = self->patient->findings;
    double gained = after > before ? (double)(after - before) : 0;

    if (gained > harmless_rate * MAX(self->seconds, 1))
        return finding_add(findings, SEVERITY_WARNING, id, "%s dropped %s packets in %s %s", who,
                           tool_count(gained).text, tool_duration(self->seconds).text, why);
    if (after > 0)
        return finding_add(findings, SEVERITY_NOTE, id, "%s dropped %s packets in the past %s", who,
                           tool_count((double)after).text, why);
    return NULL;
}

static void explain(finding *found, const char *cause, const char *fix, const char *interface)
{
    if (!found)
        return;
    g_autofree char *command = tool_replaced(fix, "INTERFACE", interface);
    finding_cause(found, "%s", cause);
    finding_fix(found, "%s", command);
}

/* Unlike a socket's own count, this one moves while its program is stalled. */
static void check_port(const comparison *self, const drop_counters *before,
                       const drop_counters *after)
{
    g_autofree char *who = g_strdup_printf("A socket on port %u", self->patient->endpoint.port);
    finding *found = report(self, "stalled-reader", before->port_drops, after->port_drops, 0, who,
                            "for a full buffer");
    const patient *subject = self->patient;
    const gint64 limit = read_setting("net/core/rmem_max");
    const uint64_t size = subject->smallest_buffer;

    if (!found)
        return;
    if (after->port_queued > 0 && after->port_queued == before->port_queued)
        found->severity = SEVERITY_WARNING;
    finding_cause(found,
                  "The network delivered them, but the program was stalled or too slow for its "
                  "socket buffer%s%s. %s lie unread now.",
                  size ? " of " : ", whose size cannot be told from here",
                  size ? tool_size(size).text : "", tool_size(after->port_queued).text);
    if (size)
        advise_larger_buffer(found, size, subject->buffer_wanted, (uint64_t)MAX(limit, 0));
    else
        finding_fix(found,
                    "sudo ss -uamp sport = :%u  # if rb is under twice net.core.rmem_max, have the "
                    "program ask for more; if not, raise that too",
                    subject->endpoint.port);
}

/* UDP has one counter for sends that must wait for room in their socket, those that a queue drops,
 * and those that a filter on the interface drops. This is for when the queue dropped none. */
static void check_failed_sends(const comparison *self, const drop_counters *before,
                               const drop_counters *after)
{
    const char *name = self->patient->interface.name;
    const guint64 failed = after->udp_send_no_room - before->udp_send_no_room;
    const struct tool_text count = tool_count((double)failed);

    if (before->has_unsent || after->has_unsent) {
        finding_add(
            self->patient->findings, SEVERITY_OK, "back-pressure",
            "UDP sends met a full socket %s times, but %s dropped none: the sender only waits",
            count.text, name);
        return;
    }
    const bool little_leaves = failed > 4 * (after->link_sent - before->link_sent + 1);
    explain(finding_add(self->patient->findings, little_leaves ? SEVERITY_WARNING : SEVERITY_NOTE,
                        "udp-sends-fail", "%s UDP sends in %s did not go through", count.text,
                        tool_duration(self->seconds).text),
            "No socket is full now, and the interface's queue dropped none. It cannot be told from "
            "here whether a socket was full for a moment, which loses nothing, or an egress filter "
            "or another interface dropped them.",
            "sudo nft -a list ruleset; tc filter show dev INTERFACE egress  # look for a rule that "
            "drops",
            name);
}

static void check_queue(const comparison *self, const drop_counters *before,
                        const drop_counters *after)
{
    const patient *subject = self->patient;
    g_autofree char *who = g_strdup_printf("The queue of %s", subject->interface.name);
    finding *found = report(self, "udp-send-drops", before->queue_drops, after->queue_drops, 0, who,
                            "while sending");
    double drained = (double)(after->queue_bytes - before->queue_bytes) / MAX(self->seconds, 1e-3);

    if (found && found->severity == SEVERITY_WARNING) {
        g_autofree char *rate = g_strdup_printf("%.0fkbit", MAX(0.8 * drained / 125, 1));
        finding_cause(found,
                      "This host's programs together sent more than the %s that it passed on.",
                      tool_rate(drained).text);
        suggest_option(subject, found, "rate", rate);
    } else if (found) {
        explain(found, "This host's programs sent more than it could pass on.",
                "tc -s qdisc show dev INTERFACE  # shows its limits", subject->interface.name);
    }
    if (after->udp_send_no_room > before->udp_send_no_room &&
        after->queue_drops == before->queue_drops)
        check_failed_sends(self, before, after);
}

static void check_udp(const comparison *self, const drop_counters *before,
                      const drop_counters *after)
{
    const char *name = self->patient->interface.name;

    check_port(self, before, after);
    if (after->port_drops == 0)
        explain(report(self, "udp-drops", before->udp_no_room, after->udp_no_room, 0, "UDP",
                       "for full socket buffers"),
                "A program on this host read too slowly. None that now has this port did.",
                "sudo ss -uamp  # the d in skmem counts each socket's drops", name);
    explain(report(self, "udp-checksum", before->udp_checksum, after->udp_checksum, 0, "UDP",
                   "for bad checksums"),
            "A device damages packets, or checksum offload is at fault.",
            "sudo ethtool -K INTERFACE rx off  # to rule offload out", name);
}

static void check_link(const comparison *self, const drop_counters *before,
                       const drop_counters *after)
{
    const char *name = self->patient->interface.name;
    finding *dropped = report(self, "interface-drops", before->link_dropped, after->link_dropped,
                              STRAY_FRAMES_A_SECOND, name, "on arrival");

    if (after->backlog > before->backlog)
        explain(dropped, "The kernel's queue between the driver and IP overflowed.",
                "sudo sysctl -w net.core.netdev_max_backlog=10000", name);
    else
        explain(dropped,
                "Its ring was full, or they were too long for its MTU, or of a protocol or VLAN "
                "that this host does not use.",
                "ethtool -S INTERFACE | grep -Ei 'drop|miss|discard'  # tells which", name);
    explain(report(self, "interface-overruns", before->link_missed, after->link_missed, 0, name,
                   "in overruns"),
            "The card filled up before the kernel emptied it.",
            "sudo ethtool -G INTERFACE rx 4096  # ethtool -g shows the most it takes", name);
    explain(report(self, "interface-errors", before->link_errors, after->link_errors, 0, name,
                   "as damaged"),
            "A bad cable, optic or port, or frames longer than its MTU.",
            "ip -s -s link show INTERFACE  # tells which", name);
    explain(report(self, "interface-send-drops", before->link_send_dropped,
                   after->link_send_dropped, 0, name, "while sending"),
            "The link was down, or the other end refused them.",
            "ip -s -s link show INTERFACE  # tells which", name);
}

void check_drops(patient *self, const drop_counters *before, const drop_counters *after)
{
    const comparison both = { self, (double)(after->time_us - before->time_us) / G_USEC_PER_SEC };
    guint earlier = self->findings->len;

    if (!self->endpoint.is_raw)
        check_udp(&both, before, after);
    check_queue(&both, before, after);
    check_link(&both, before, after);
    if (self->findings->len == earlier)
        finding_add(self->findings, SEVERITY_OK, "drops", "%s%s dropped no packet",
                    self->interface.name, self->endpoint.is_raw ? " has" : " and UDP have");
}
