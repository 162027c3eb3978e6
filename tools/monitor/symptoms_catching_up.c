/* Receivers that read from a journal, and the sockets that serve one. */
#include "symptoms.h"

#include <inttypes.h>

static void check_behind(const exam *self)
{
    const socket_view *socket = self->socket;
    const bool is_stuck = socket->lately.positions_replayed == 0 && socket->lately_seconds >= 1;
    const struct tool_text behind = tool_count((double)socket->total.positions_behind);
    if (!is_stuck) {
        finding_add(self->findings, SEVERITY_NOTE, "catching-up",
                    "Catching up from a journal, %s positions behind", behind.text);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "catch-up-stalled",
                                 "%s positions behind, and none came from a journal in %s",
                                 behind.text, self->span.text);
    finding_cause(found, "The program is not reading; or no source or recorder answers on its "
                         "catch-up-port, or has room for this receiver.");
    finding_fix(found, "# run pgmtop on the source or recorder, and let its catch-up-port through "
                       "any firewall");
}

void check_catching_up(const exam *self)
{
    const socket_view *socket = self->socket;
    if (socket->total.streams_catching_up > 0)
        check_behind(self);
    if (socket->total.cursor_failing) {
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "cursor-failing",
                                     "The cursor cannot be written");
        finding_cause(found, "Its disk is full or failing, so after a restart messages will come "
                             "again. The program's log has the reason.");
        finding_fix(found, "df -h  # and free some room on the cursor's disk");
    }
    if (socket->lately.replays_refused > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "catch-up-limit",
                                     "Receivers are waiting for their turn to catch up");
        finding_cause(found, "The journal already serves catch-up-receivers of them.");
        g_autofree char *option = g_strdup_printf("catch-up-receivers=%" PRIu64,
                                                  MIN(4 * MAX(socket->total.replays, 1), 1024));
        advise_option(found, option, "source or recorder");
    } else if (socket->total.replays > 0) {
        finding_add(self->findings, SEVERITY_NOTE, "serving-catch-up",
                    "%" PRIu64 " catching up from this socket's journal", socket->total.replays);
    }
}
