/* Delivery times that rest on clocks which may disagree. */
#include "symptoms.h"

void check_clocks(const exam *self, const source_view *source)
{
    static const char *const reasons[] = {
        "Packets seem to arrive before they are sent, so its clock is ahead of this host's.",
        "Its quickest packets seem to take longer than a round trip, so its clock is behind.",
        "Its kernel has not said that its clock is synchronised.",
        "This host's kernel has not said that its clock is synchronised.",
    };
    const uint64_t doubts = source->total.clock_doubts;
    const bool is_proven = doubts & (PGM_CLOCK_NEGATIVE_TIMES | PGM_CLOCK_OVER_ROUND_TRIP);

    if (doubts == 0 || source->lately.messages_timed == 0)
        return;
    finding *found = finding_add(self->findings, is_proven ? SEVERITY_WARNING : SEVERITY_NOTE,
                                 "clocks-untrusted", "Delivery times from %s cannot be trusted",
                                 source->total.address);
    g_autoptr(GString) cause = g_string_new(NULL);
    for (size_t bit = 0; bit < G_N_ELEMENTS(reasons); bit++)
        if (doubts >> bit & 1)
            g_string_append_printf(cause, "%s%s", cause->len ? " " : "", reasons[bit]);
    finding_cause(found, "%s", cause->str);
    finding_fix(found, "# synchronise both hosts with chrony or PTP; timedatectl shows the state");
}
