/* Sources that are no longer heard, and sockets that never heard one. */
#include "config/endpoint.h"
#include "symptoms.h"

#include <pgm/ext.h>
#include <string.h>

enum {
    LONELY_SECONDS = 5,
    /* A switch forgets a membership after 260 s unless it is set otherwise. */
    SOONEST_LAPSE_SECONDS = 100,
    LATEST_LAPSE_SECONDS = 600
};

/* The sources that were heard after this one fell silent. */
typedef struct survivors {
    bool any;
    bool is_on_its_host;
    bool is_its_successor; /* one there was first heard only then */
} survivors;

static survivors find_survivors(const socket_view *socket, const struct pgm_source_stats *silent)
{
    survivors found = { 0 };

    for (guint i = 0; silent->last_heard_us && i < socket->sources->len; i++) {
        const struct pgm_source_stats *other =
            &g_array_index(socket->sources, source_view, i).total;
        bool is_new = other->first_heard_us > silent->last_heard_us;
        bool is_neighbour = strcmp(other->address, silent->address) == 0;
        if (!is_new && (other->state != PGM_SOURCE_ACTIVE ||
                        other->last_heard_us < silent->last_heard_us + G_USEC_PER_SEC))
            continue;
        found.any = true;
        found.is_on_its_host |= is_neighbour;
        found.is_its_successor |= is_neighbour && is_new;
    }
    return found;
}

static void explain_lone_silence(const exam *self, const struct pgm_source_stats *source,
                                 finding *found)
{
    double lasted = ((double)source->last_heard_us - (double)self->socket->opened_us) / 1e6;

    if (lasted >= SOONEST_LAPSE_SECONDS && lasted <= LATEST_LAPSE_SECONDS)
        finding_cause(found,
                      "It cannot be told from here whether it died or the path did. If it still "
                      "runs: traffic stopped %s after this socket joined, which is when a switch "
                      "that snoops IGMP with no querier forgets a member.",
                      tool_duration(lasted).text);
    else
        finding_cause(found, "It cannot be told from here whether it died or the path did. See "
                             "first whether it still runs.");
    advise_probe(self, found);
}

void check_silence(const exam *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->total;

    if (stats->state != PGM_SOURCE_SILENT && stats->state != PGM_SOURCE_GONE)
        return;
    const survivors others = find_survivors(self->socket, stats);
    /* The socket remembers such a source for good, but it is news only for a while. */
    if (stats->state == PGM_SOURCE_GONE && others.any &&
        seconds_since(stats->last_heard_us, self->host->time_us) > self->socket->lately_seconds)
        return;
    if (others.is_its_successor) {
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "source-restarted",
                                     "The source on %s was restarted", stats->address);
        finding_cause(found,
                      "Its session %s stopped without closing, as when a program is killed, and a "
                      "new one began on the same host. The path works.",
                      tsi_text(&stats->tsi).text);
        finding_fix(found, "# if that was not meant, find out on %s why it ended", stats->address);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "source-silent",
                                 "%s has gone silent", stats->address);
    if (!others.any) {
        explain_lone_silence(self, stats, found);
        return;
    }
    finding_cause(found, others.is_on_its_host
                             ? "Another source on its host is still heard, so the path works: its "
                               "process died, or is stopped or stuck."
                             : "Other sources of the group are still heard, so this host is still "
                               "a member: that source died, or its own host or link did.");
    finding_fix(found, "pgmtop --once  # on %s", stats->address);
}

static bool carries_a_stream(const socket_view *socket)
{
    return socket->total.spms_sent > 0 || socket->received.total.spms_received > 0;
}

/* A socket in the same network whose endpoint is a slip of the pen away, and which works. */
static const socket_view *find_near_miss(const exam *self)
{
    pgm_endpoint ours;
    pgm_endpoint theirs;

    if (!pgm_endpoint_split(self->socket->endpoint, &ours, NULL))
        return NULL;
    for (guint i = 0; i < self->host->sockets->len; i++) {
        const socket_view *other = self->host->sockets->pdata[i];
        if (other->network != self->socket->network || !carries_a_stream(other) ||
            !pgm_endpoint_split(other->endpoint, &theirs, NULL))
            continue;
        int differences = (ours.port != theirs.port) + (ours.is_raw != theirs.is_raw) +
                          (strcmp(ours.group, theirs.group) != 0) +
                          (strcmp(ours.interface, theirs.interface) != 0);
        if (differences == 1)
            return other;
    }
    return NULL;
}

void check_nothing_heard(const exam *self)
{
    const socket_view *socket = self->socket;
    const double age = seconds_since(socket->opened_us, self->host->time_us);

    if (!has_heard_nothing(socket) || age < LONELY_SECONDS || socket->total.data_packets_sent > 0 ||
        socket->total.positions_replayed > 0)
        return;
    const socket_view *other = find_near_miss(self);
    finding *found = finding_add(self->findings, SEVERITY_NOTE, "nothing-heard",
                                 "No source has been heard in %s", tool_duration(age).text);
    const bool is_local = g_str_has_prefix(socket->endpoint, "ipc://");
    if (is_local)
        finding_fix(found, "pgmdoctor %s", self->endpoint);
    else
        finding_fix(found, "sudo pgmdoctor %s  # looks for PGM on other ports and groups",
                    self->endpoint);
    if (socket->total.dropped_filtered > 0) {
        finding_cause(found, "Packets arrive, and the source or block option turns them away.");
        advise_option(found, "source=none&block=none", "receiver, or correct those lists");
    } else if (socket->total.dropped_on_purpose > 0) {
        finding_cause(found, "Packets arrive, and the drop option discards them on purpose.");
        advise_option(found, "drop=0", "receiver");
    } else if (is_local) {
        finding_cause(found, "No source that lets this user in has that name.");
    } else if (other) {
        g_autofree char *quoted = g_shell_quote(other->endpoint);
        finding_cause(found, "PGM does flow on %s, which %s (%d) on this host has open.",
                      other->endpoint, other->program, other->pid);
        finding_fix(found, "# if that is the stream, use the endpoint %s", quoted);
    } else if (socket->total.dropped_foreign > 0) {
        finding_cause(found, "PGM arrives on its UDP port, but for another PGM port or group.");
    } else {
        finding_cause(found, "It cannot be told from here whether no source is running, the group "
                             "or the port is wrong, or the packets do not get here.");
    }
}
