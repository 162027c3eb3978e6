/* The programs that have the endpoint open now, as pgmtop sees them. */
#include "patient.h"
#include "watch.h"

#include <pgm/ext.h>
#include <sys/stat.h>

static bool is_on_endpoint(const patient *self, const socket_view *socket)
{
    pgm_endpoint other;
    pgm_addr group;
    struct stat network;

    if (strchr(self->endpoint.local_name, '/')) {
        g_autofree char *here = g_get_current_dir();
        const char *name = self->endpoint.local_name;
        g_autofree char *path =
            name[0] == '/'
                ? g_strdup(name)
                : g_build_filename(here, name + (g_str_has_prefix(name, "./") ? 2 : 0), NULL);
        return g_str_has_prefix(socket->endpoint, "ipc://") &&
               g_str_equal(socket->endpoint + strlen("ipc://"), path);
    }
    if (stat("/proc/self/ns/net", &network) == 0 && socket->network != network.st_ino)
        return false;
    if (!pgm_endpoint_split(socket->endpoint, &other, NULL) || other.port != self->endpoint.port ||
        other.is_raw != self->endpoint.is_raw ||
        !g_str_equal(other.local_name, self->endpoint.local_name))
        return false;
    if (!pgm_addr_parse(other.group, &group))
        return true; /* a name, which is not ours to look up */
    for (guint i = 0; i < self->groups->len; i++)
        if (pgm_addr_same_host(&group, &g_array_index(self->groups, pgm_addr, i)))
            return true;
    return false;
}

/* A socket that also sends may be meant to hear nobody. */
static bool is_deaf(const socket_view *socket)
{
    const struct pgm_socket_stats *stats = &socket->total;
    const uint64_t mismatches = stats->dropped_sealed + stats->dropped_unsealed +
                                stats->dropped_wrong_key + stats->dropped_clock_skew +
                                stats->sources_unproven;

    return has_heard_nothing(socket) && stats->data_packets_sent == 0 && mismatches == 0;
}

static void adopt(patient *self, const socket_view *socket, const finding *symptom)
{
    finding *found = finding_add(self->findings, symptom->severity, symptom->id, "%s (%d): %s",
                                 socket->program, socket->pid, symptom->summary);

    found->cause = g_strdup(symptom->cause);
    found->fix = g_strdup(symptom->fix);
    /* Where the advice is to run us here, what is left is the probe. */
    if (!found->fix || !g_str_has_prefix(found->fix, "pgmdoctor '") || strchr(found->fix, '#'))
        return;
    if (socket->total.data_packets_sent > 0 && !pgm_config_is_local(&self->config))
        finding_fix(found, "pgmdoctor --send %s  # here, and with --listen on receivers' hosts",
                    self->quoted);
    else
        suggest_probe(self, found);
}

/* Whoever asks about an endpoint expects a stream on it, unless they are about to send a probe. */
static void check_deaf(patient *self, const socket_view *socket, bool is_probing)
{
    const finding *symptom = findings_find(socket->findings, "nothing-heard");
    finding *found =
        finding_add(self->findings, symptom && !is_probing ? SEVERITY_WARNING : SEVERITY_NOTE,
                    "nothing-heard", "%s (%d) has it open and has heard no source%s",
                    socket->program, socket->pid, symptom ? "" : " yet");

    finding_cause(found, "%s", symptom ? symptom->cause : "It opened only a moment ago.");
    if (symptom && !g_str_has_prefix(symptom->fix, "sudo pgmdoctor"))
        finding_fix(found, "%s", symptom->fix);
    else
        suggest_probe(self, found);
    if (socket->total.packets_received == 0 || socket->total.dropped_foreign > 0)
        self->deaf = found;
}

static void check_socket(patient *self, const socket_view *socket, bool is_probing)
{
    if (is_deaf(socket))
        check_deaf(self, socket, is_probing);
    else if (findings_worst(socket->findings) == SEVERITY_OK)
        finding_add(self->findings, SEVERITY_OK, "socket", "%s (%d) has it open and shows no fault",
                    socket->program, socket->pid);
    for (guint i = 0; i < socket->findings->len; i++) {
        const finding *symptom = socket->findings->pdata[i];
        if (!g_str_equal(symptom->id, "nothing-heard"))
            adopt(self, socket, symptom);
    }
    if ((socket->roles & PGM_RECEIVER) &&
        (self->smallest_buffer == 0 || socket->total.receive_buffer < self->smallest_buffer)) {
        self->smallest_buffer = socket->total.receive_buffer;
        self->buffer_wanted = socket->total.receive_buffer_wanted;
    }
    for (guint i = 0; i < socket->sources->len; i++) {
        pgm_addr source;
        if (pgm_addr_parse(g_array_index(socket->sources, source_view, i).total.address, &source))
            patient_add_peer(self, &source);
    }
}

bool has_deaf_socket(const patient *self)
{
    host_view *host = host_view_scan();
    bool has_one = false;

    for (guint i = 0; i < host->sockets->len; i++)
        has_one |=
            is_deaf(host->sockets->pdata[i]) && is_on_endpoint(self, host->sockets->pdata[i]);
    host_view_unref(host);
    return has_one;
}

void check_sockets(patient *self, bool is_probing)
{
    watch host = { 0 };

    watch_advance(&host, host_view_scan());
    for (guint i = 0; i < host.latest->sockets->len; i++)
        if (is_on_endpoint(self, host.latest->sockets->pdata[i]))
            check_socket(self, host.latest->sockets->pdata[i], is_probing);
    if (host.latest->hidden > 0) {
        finding *found =
            finding_add(self->findings, SEVERITY_NOTE, "sockets-hidden",
                        "Sockets of other users were not examined: %u", host.latest->hidden);
        finding_cause(found, "Only its owner and root can read a socket's statistics.");
        finding_fix(found, "sudo pgmdoctor %s", self->quoted);
    }
    watch_clear(&host);
}
