/* Relays whose outputs cannot keep up, and relays that form a loop. */
#include "symptoms.h"

void check_relaying(const exam *self)
{
    const socket_view *socket = self->socket;

    if (socket->lately.relay_messages_dropped > 0) {
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "relay-overflow",
                                     "%s messages were dropped for this output in %s",
                                     tool_count((double)socket->lately.relay_messages_dropped).text,
                                     self->span.text);
        finding_cause(found,
                      "The output is slower than the stream, and the relay's queue for it is "
                      "full. Its receivers are told of the gap.");
        finding_fix(found, "# raise this output's rate, give it fewer topics, or have the source "
                           "wait with flow=on");
    }
    if (socket->lately.dropped_looped > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "relay-loop",
                                     "A stream arrives by two routes, and one copy is dropped");
        finding_cause(found, "Relays form a loop, or two of them carry the same stream here.");
        finding_fix(
            found, "# stop one of the relays; pgmdump shows the address that each copy comes from");
    }
}
