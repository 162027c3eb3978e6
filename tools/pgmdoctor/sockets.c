/* The programs that have the endpoint open now, as pgmtop sees them. */
#include "patient.h"
#include "watch.h"

#include <sys/stat.h>

static bool is_on_endpoint(const patient *self, const socket_view *socket)
{
    pgm_endpoint other;
    pgm_addr group;
    struct stat network;

    if (stat("/proc/self/ns/net", &network) == 0 && socket->network != network.st_ino)
        return false;
    if (!pgm_endpoint_split(socket->endpoint, &other, NULL) || other.port != self->endpoint.port ||
        other.is_raw != self->endpoint.is_raw)
        return false;
    if (!pgm_addr_parse(other.group, &group))
        return true; /* a name, which is not ours to look up */
    for (guint i = 0; i < self->groups->len; i++)
        if (pgm_addr_same_host(&group, &g_array_index(self->groups, pgm_addr, i)))
            return true;
    return false;
}

static void check_socket(patient *self, const socket_view *socket)
{
    if (findings_worst(socket->findings) == SEVERITY_OK)
        finding_add(self->findings, SEVERITY_OK, "socket", "%s (%d) has it open and shows no fault",
                    socket->program, socket->pid);
    for (guint i = 0; i < socket->findings->len; i++) {
        const finding *symptom = socket->findings->pdata[i];
        finding *found = finding_add(self->findings, symptom->severity, symptom->id, "%s (%d): %s",
                                     socket->program, socket->pid, symptom->summary);
        found->cause = g_strdup(symptom->cause);
        found->fix = g_strdup(symptom->fix);
        /* Where the advice is to run us here, what is left is the probe. */
        if (found->fix && g_str_has_prefix(found->fix, "pgmdoctor '") && !strchr(found->fix, '#'))
            finding_fix(found,
                        "pgmdoctor --listen %s  # here, and with --send on the source's host",
                        self->quoted);
    }
    for (guint i = 0; i < socket->sources->len; i++) {
        pgm_addr source;
        if (pgm_addr_parse(g_array_index(socket->sources, source_view, i).total.address, &source))
            patient_add_peer(self, &source);
    }
}

void check_sockets(patient *self)
{
    watch host = { 0 };

    watch_advance(&host, host_view_scan());
    for (guint i = 0; i < host.latest->sockets->len; i++)
        if (is_on_endpoint(self, host.latest->sockets->pdata[i]))
            check_socket(self, host.latest->sockets->pdata[i]);
    if (host.latest->hidden > 0) {
        finding *found =
            finding_add(self->findings, SEVERITY_NOTE, "sockets-hidden",
                        "Sockets of other users were not examined: %u", host.latest->hidden);
        finding_cause(found, "Only its owner and root can read a socket's statistics.");
        finding_fix(found, "sudo pgmdoctor %s", self->quoted);
    }
    watch_clear(&host);
}
