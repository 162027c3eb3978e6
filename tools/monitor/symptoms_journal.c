/* A source's journal, when its disk fails or is slow. */
#include "symptoms.h"

enum { HELD_PERCENT = 50, LEAST_SECONDS = 1 };

void check_journal(const exam *self)
{
    const socket_view *socket = self->socket;
    if (socket->total.journal_failing) {
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "journal-failing",
                                     "The journal cannot be written, so every send fails");
        finding_cause(found, "Its disk is full or failing, or the process may not write there. The "
                             "error of the send names the file and the reason.");
        finding_fix(found, "# free some space and it goes on; retain bounds the journal's size");
        return;
    }
    if (socket->lately_seconds < LEAST_SECONDS)
        return;
    const double percent = (double)socket->lately.journal_limited_us / socket->lately_seconds / 1e4;
    if (percent < HELD_PERCENT)
        return;
    finding *found =
        finding_add(self->findings, SEVERITY_WARNING, "journal-limited",
                    "The journal holds the source back %.0f%% of the time", MIN(percent, 100));
    if (g_strcmp0(socket_option(socket, "sync"), "always") == 0) {
        finding_cause(found, "With sync=always, nothing is sent until the disk has it.");
        advise_option(found, "sync=100ms", "source, if a power cut may take that much");
    } else {
        finding_cause(found,
                      "The disk, or the thread that writes to it, is slower than the stream.");
        finding_fix(found, "# use a faster disk, or leave a processor free for that thread");
    }
}
