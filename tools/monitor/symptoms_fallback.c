/* Streams that go by unicast because multicast does not arrive. */
#include "symptoms.h"

#include <inttypes.h>

void check_fallback(const exam *self, const source_view *source)
{
    if (!source->total.by_unicast || source->total.state != PGM_SOURCE_ACTIVE)
        return;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "unicast-fallback",
                                 "No multicast arrives from %s, so its stream comes by unicast",
                                 source->total.address);
    finding_cause(found,
                  "Nothing is lost by that, but the source must send this receiver a copy of "
                  "its own. It goes back to multicast once that works.");
    advise_probe(self, found);
}

void check_guests(const exam *self)
{
    const socket_view *socket = self->socket;
    const uint64_t guests = socket->total.subscribers;

    if (socket->lately.subscriptions_refused == 0)
        return;
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "subscriber-limit",
                                 "Receivers that ask for unicast are being turned away");
    finding_cause(found,
                  "The source already serves as many as subscribers allows, which is %" PRIu64 ".",
                  guests);
    finding_fix(found, "# raise subscribers on the source; with unicast=off if it is to go on "
                       "multicasting");
}
