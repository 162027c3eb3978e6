/* Sealed streams whose two sides disagree, and packets that an intruder may have sent. */
#include "symptoms.h"

static severity severity_of(const socket_view *socket)
{
    return has_heard_nothing(socket) ? SEVERITY_PROBLEM : SEVERITY_WARNING;
}

/* A quiet source may send nothing for a while, and the fault stays for as long as none is heard. */
static const struct pgm_socket_stats *evidence_of(const socket_view *socket)
{
    return has_heard_nothing(socket) ? &socket->total : &socket->lately;
}

static void check_keys(const exam *self, const struct pgm_socket_stats *stats)
{
    const severity level = severity_of(self->socket);
    finding *found = NULL;

    if (stats->dropped_sealed > 0) {
        found = finding_add(self->findings, level, "key-missing",
                            "Sealed packets arrive, and this socket has no key");
        finding_cause(found, "The other side has a key-file. Both need the same one.");
        advise_option(found, "key-file=PATH", "program");
    }
    if (stats->dropped_unsealed > 0) {
        found = finding_add(self->findings, level, "peer-unsealed",
                            "Packets arrive that are not sealed, and this socket has a key");
        finding_cause(found, "The other side has no key-file, or runs on OpenPGM or release 1.0.0, "
                             "which cannot seal. What it sends can be read by anyone.");
        finding_fix(found, "sudo pgmdump -i any  # shows who sends them");
    }
    if (stats->dropped_wrong_key > 0) {
        found = finding_add(self->findings, level, "wrong-key",
                            "Packets arrive that are sealed with a key that this socket lacks");
        finding_cause(found,
                      "The other side's first key is not in this socket's key file. While "
                      "keys change, every host needs the new one before any moves it first.");
        finding_fix(found, "# add that key to the key file here; it takes effect within a second");
    }
}

static void check_freshness(const exam *self, const struct pgm_socket_stats *stats)
{
    const severity level = severity_of(self->socket);
    finding *found = NULL;

    if (stats->dropped_clock_skew > 0) {
        found = finding_add(self->findings, level, "clock-skew",
                            "A sealed source's clock is %s away from this host's",
                            tool_duration((double)self->socket->total.clock_skew_ms / 1e3).text);
        finding_cause(found, "A passive receiver takes a source only within max-skew of its own "
                             "time. One of the clocks is wrong, or the packets are a recording.");
        finding_fix(found, "timedatectl  # here, and on the source's host");
    }
    if (stats->sources_unproven > 0) {
        found = finding_add(self->findings, level, "source-unproven",
                            "A sealed source does not answer, so nothing of it is delivered");
        finding_cause(found, "It cannot be told from here whether it is a recording, has left, "
                             "lacks this socket's first key, or does not get this host's packets. "
                             "On a one-way path the receiver needs passive=on.");
        advise_probe(self, found);
    }
}

bool check_sealing(const exam *self)
{
    const guint before = self->findings->len;
    const uint64_t forged = self->socket->lately.dropped_forged;

    check_keys(self, evidence_of(self->socket));
    check_freshness(self, evidence_of(self->socket));
    const bool has_mismatch = self->findings->len > before;
    if (forged > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "forged-packets",
                                     "%s sealed packets in %s failed authentication",
                                     tool_count((double)forged).text, self->span.text);
        finding_cause(found, "They were damaged or altered on the way, or were made for an earlier "
                             "run of a source. None of them had any effect.");
        finding_fix(found, "sudo pgmdump -i any --key-file PATH  # shows who sends them");
    }
    if (self->socket->total.key_file_failing) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "key-file-bad",
                                     "The key file can no longer be read, so the old keys stay");
        finding_cause(found, "It is missing or malformed, or the program has given up the right "
                             "to read it. A change of keys would pass this socket by.");
        finding_fix(found, "pgmdoctor ENDPOINT  # with its key-file, and as the program's user");
    }
    return has_mismatch;
}
