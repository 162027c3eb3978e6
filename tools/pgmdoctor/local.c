/* An ipc:// endpoint, which is examined by attaching to it as a reader that disturbs nobody. */
#include "patient.h"
#include "tool.h"

#include <pgm/ext.h>

enum { MOST_SOURCES = 64 };

static void report_refusal(patient *self, const pgm_error_t *error)
{
    const bool is_denied = error->code == PGM_ERROR_PERM;
    finding *found =
        finding_add(self->findings, SEVERITY_PROBLEM, is_denied ? "ipc-denied" : "cannot-open",
                    "This user cannot read ipc://%s", self->endpoint.local_name);
    finding_cause(found, "%s", error->message);
    finding_fix(found, is_denied ? "# run both sides as one user, or give both ipc-access=group"
                                 : "# choose another name, or a path in a folder that exists");
}

static size_t count_sources(pgm_sock_t *sock, gint64 duration_us)
{
    struct pgm_source_stats sources[MOST_SOURCES];
    const gint64 end_us = g_get_monotonic_time() + duration_us;
    size_t count = 0;
    do {
        g_usleep(20000);
        count = pgm_get_sources(sock, sources, MOST_SOURCES, sizeof *sources);
    } while (count == 0 && g_get_monotonic_time() < end_us && !tool_stopping());
    return count;
}

static void report_absence(patient *self, const struct pgm_socket_stats *stats)
{
    finding *found = finding_add(self->findings, SEVERITY_NOTE, "nothing-heard",
                                 "No source is heard on ipc://%s", self->endpoint.local_name);
    if (stats->packets_received > 0)
        finding_cause(found, "Packets come, but their key or lack of one is not this endpoint's.");
    else if (strchr(self->endpoint.local_name, '/'))
        finding_cause(found, "None is running at this path, or it is stopped or has no room.");
    else
        finding_cause(found, "None is running under this name, or it is stopped, has no room, or "
                             "keeps this user out. A name does not reach into another network "
                             "namespace, such as a container's; a path does.");
    finding_fix(found, "pgmtop --once  # lists this host's sockets");
}

void check_local(patient *self, gint64 duration_us)
{
    g_autofree char *endpoint = g_strdup_printf(
        "ipc://%s?%s&stats=off&flow=off&join=live&service=thread&receive-window=64KiB"
        "&cursor=none&catch-up-journal=none%s",
        self->endpoint.local_name, self->endpoint.options,
        self->config.key_file[0] ? "" : "&passive=on");
    pgm_error_t *error = NULL;
    pgm_sock_t *sock = pgm_open(endpoint, PGM_RECEIVER, &error);
    if (!sock) {
        report_refusal(self, error);
        pgm_error_free(error);
        return;
    }
    struct pgm_socket_stats stats = { 0 };
    const size_t count = count_sources(sock, duration_us);
    (void)pgm_get_stats(sock, &stats, sizeof stats);
    pgm_close(sock, false);
    if (count > 0)
        finding_add(self->findings, SEVERITY_OK, "ipc", "This user can read %zu source%s there",
                    count, count == 1 ? "" : "s");
    check_sockets(self, true);
    if (count == 0)
        report_absence(self, &stats);
}
