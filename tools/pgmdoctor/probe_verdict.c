/* What a listener's record says about the path. */
#include "probe.h"
#include "tool.h"

#include <stdlib.h>

enum {
    ARP_DELAY_US = 20000, /* well above the noise, and about a receiver's first NAK time-out */
    ARP_LOST_NAKS = 5,
    SETTLED_NAKS = 3,
    MEMBERSHIP_LASTS_S = 260 /* the default of RFC 3376, section 8.4 */
};

static struct tool_text rounds_text(uint32_t rounds)
{
    return tool_duration(rounds * (PROBE_ROUND_US / 1e6));
}

static struct tool_text time_text(int64_t us)
{
    return tool_duration((double)us / G_USEC_PER_SEC);
}

static void judge_silence(patient *self, const probe_record *record)
{
    finding *found = NULL;

    if (record->other_packets > 0) {
        found = finding_add(self->findings, SEVERITY_WARNING, "no-probe",
                            "%s packets of other streams arrived, but no probe",
                            tool_count((double)record->other_packets).text);
        finding_cause(found, "The group reaches this host. Either no probe was sent, or the fault "
                             "is near that sender.");
        finding_fix(found, "pgmdoctor --send %s  # on the source's host", self->quoted);
        return;
    }
    found = finding_add(self->findings, SEVERITY_PROBLEM, "nothing-arrives",
                        "Nothing arrived in %s", tool_duration(record->waited_seconds).text);
    finding_cause(found, "It cannot be told from here which it is: no sender ran; it used another "
                         "group or port; or multicast does not get here, for a firewall, another "
                         "VLAN, a router or a TTL in the way, or a cloud or Wi-Fi network that "
                         "carries none. There, give receivers the source's address with from=.");
    finding_fix(found,
                "sudo pgmdump -i %s  # meanwhile: if it shows packets, this host's firewall drops "
                "them; if not, the network does",
                self->interface.name);
}

static void judge_stop(patient *self, const probe_record *record, uint32_t rounds)
{
    if (record->stopped_after == 0) {
        if (rounds * (PROBE_ROUND_US / 1e6) > MEMBERSHIP_LASTS_S) {
            finding_add(self->findings, SEVERITY_OK, "lasting", "Traffic lasted for %s",
                        rounds_text(rounds).text);
            return;
        }
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "short-probe",
                                     "%s is too short to show traffic that stops after minutes",
                                     rounds_text(rounds).text);
        finding_cause(found, "A switch with no querier forgets a membership after about 260 s.");
        finding_fix(found, "pgmdoctor --send --duration 6min %s", self->quoted);
        return;
    }
    finding *found =
        finding_add(self->findings, SEVERITY_PROBLEM, "traffic-stops", "Traffic stopped after %s%s",
                    rounds_text(record->stopped_after).text,
                    record->is_cured_by_joining ? ", and a fresh join brought it back" : "");
    if (!record->is_cured_by_joining) {
        finding_cause(
            found,
            "%s It cannot be told from here whether the sender was killed or the "
            "path failed.",
            record->has_rejoined
                ? "A fresh join did not bring it back, so no switch had forgotten this host."
                : "The probe ended before a fresh join could test for a lapsed membership.");
        suggest_probe(self, found);
        return;
    }
    finding_cause(found,
                  "Almost surely, a switch does %s snooping with no querier, so nobody asks this "
                  "host to renew its membership and the switch forgets it.",
                  self->family == AF_INET ? "IGMP" : "MLD");
    finding_fix(found, "sudo ip link set BRIDGE type bridge mcast_querier 1  # on a Linux bridge; "
                       "on a switch, turn on the snooping querier");
}

static void judge_sizes(patient *self, const probe_record *record, uint32_t rounds)
{
    uint16_t sizes[PROBE_MOST_SIZES];
    size_t count = probe_sizes(record->mtu, sizes);
    size_t passing = count;
    double arrived = 0;

    while (passing > 1 && record->arrived[passing - 1] == 0)
        passing--;
    /* Under heavy loss, a size can be missing by chance. */
    if (record->arrived[passing - 1] < rounds / 2)
        passing = count;
    if (passing < count) {
        g_autofree char *mtu = g_strdup_printf("%u", sizes[passing - 1]);
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "large-packets-lost",
                                     "Packets of %u bytes arrive, but none of %u or more",
                                     sizes[passing - 1], sizes[passing]);
        finding_cause(found, "A link or a tunnel on the path has a small MTU, and multicast gets "
                             "no word of that. Raise it, or have the source send smaller packets.");
        suggest_option(self, found, "mtu", mtu);
    }
    for (size_t i = 0; i < passing; i++)
        arrived += record->arrived[i];

    /* The first and last rounds may be cut by our starting or stopping. */
    double lost_percent = 100 * (1 - arrived / ((rounds - 2.0) * (double)passing));
    if (lost_percent < 1) {
        finding_add(self->findings, SEVERITY_OK, "data-arrives",
                    "Packets of up to %u bytes arrive from %s", sizes[passing - 1],
                    address_text(&record->sender).text);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "path-loss",
                                 "About %.0f%% of the probes were lost",
                                 100 * (1 - arrived / ((double)rounds * (double)passing)));
    finding_cause(found, "They are too few to overload anything, so a link on the path is faulty "
                         "or full of other traffic.");
    finding_fix(found, "pgmdump --compare A.pcap B.pcap  # captures from two points find the link");
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median(int64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* Compares the first NAK's way up with that of the last few, so the clocks cancel out. Returns how
 * many NAKs went unanswered at the start for this reason. */
static uint32_t judge_first_nak(patient *self, const probe_record *record, uint32_t answered)
{
    int64_t settled = G_MININT64;
    uint32_t first = 0;

    while (!record->naks[first].is_answered)
        first++;
    for (uint32_t i = record->nak_count - 1, seen = 0; i > first && seen < SETTLED_NAKS; i--) {
        if (record->naks[i].is_answered) {
            settled = seen++ ? MIN(settled, record->naks[i].up_us) : record->naks[i].up_us;
        }
    }
    if (answered <= SETTLED_NAKS)
        return 0;

    bool were_lost = first >= ARP_LOST_NAKS && answered * 10 >= (record->nak_count - first) * 9;
    int64_t delay = record->naks[first].up_us - settled;
    if (delay < ARP_DELAY_US && !were_lost)
        return 0;
    const struct address_text sender = address_text(&record->sender);
    delay += record->naks[first].sent_us - record->naks[0].sent_us;
    finding *found =
        finding_add(self->findings, SEVERITY_WARNING, "first-nak-delayed",
                    "The first NAK was held up for %s; later ones were not", time_text(delay).text);
    finding_cause(found,
                  "Receiving multicast does not teach a host the source's MAC address, so "
                  "the first NAK after a quiet spell waits for %s, which is slow here.",
                  self->family == AF_INET ? "ARP" : "neighbour discovery");
    finding_fix(found,
                "sudo ip neighbour replace %s dev %s managed  # its router, if it has one; "
                "needs Linux 5.16",
                sender.text, self->interface.name);
    return first;
}

static void judge_times(patient *self, const probe_record *record)
{
    int64_t trips[PROBE_MOST_NAKS];
    int64_t downs[PROBE_MOST_NAKS];
    size_t count = 0;

    for (uint32_t i = 0; i < record->nak_count; i++) {
        if (record->naks[i].is_answered) {
            trips[count] = record->naks[i].up_us + record->naks[i].down_us;
            downs[count++] = record->naks[i].down_us;
        }
    }
    int64_t trip = MAX(median(trips, count), 1);
    int64_t down = median(downs, count);
    finding_add(self->findings, SEVERITY_OK, "naks-return", "NAKs return; the round trip is %s",
                time_text(trip).text);
    finding *found = finding_add(self->findings, SEVERITY_NOTE, "clock-skew",
                                 "One way takes %s by the two hosts' clocks, which may disagree",
                                 time_text(down).text);
    finding_cause(found,
                  "A one-way time includes the skew between the clocks. If both directions "
                  "are equally fast, that is %s here. Trust the round trip.",
                  time_text(llabs(down - trip / 2)).text);
    finding_fix(found, "chronyc tracking  # on both; times in microseconds need PTP");
}

static void judge_naks(patient *self, const probe_record *record)
{
    const struct address_text sender = address_text(&record->sender);
    uint32_t answered = 0;

    for (uint32_t i = 0; i < record->nak_count; i++)
        answered += record->naks[i].is_answered;
    if (record->refused_naks > 0) {
        finding *found =
            finding_add(self->findings, answered ? SEVERITY_WARNING : SEVERITY_PROBLEM,
                        "own-firewall", "This host's firewall refused %s of %u NAKs",
                        tool_count((double)record->refused_naks).text, record->nak_count);
        finding_cause(found, "The kernel answered \"Operation not permitted\", so they never left "
                             "this host. The source's host is not at fault.");
        advise_own_firewall(found);
        return;
    }
    if (record->nak_count < SETTLED_NAKS)
        return;
    if (answered > 0) {
        uint32_t expected = record->nak_count - judge_first_nak(self, record, answered);
        judge_times(self, record);
        if (answered * 2 >= expected)
            return;
    }
    g_autofree char *match = self->endpoint.is_raw
                                 ? g_strdup("ip proto 113 or ip6 proto 113")
                                 : g_strdup_printf("udp dst port %u", self->endpoint.port);
    finding *found =
        finding_add(self->findings, answered ? SEVERITY_WARNING : SEVERITY_PROBLEM, "naks-blocked",
                    "Data arrives, but NAKs do not return: %s answered %u of %u", sender.text,
                    answered, record->nak_count);
    finding_cause(found, "NAKs are unicast to the source, and without them no loss is repaired. It "
                         "cannot be told from here whether the source's firewall stops them, or "
                         "something on the way: a firewall, NAT or a wrong route.");
    finding_fix(found,
                "sudo pgmdump -i any --type NAK %s  # on %s, during a probe: if it shows NAKs from "
                "here, let them in through that host's firewall; if not, look on the way",
                match, sender.text);
}

void judge_probe(patient *subject, const probe_record *record)
{
    uint32_t rounds = record->last_round - record->first_round + 1 - record->stopped_rounds;

    if (!record->is_heard) {
        judge_silence(subject, record);
        return;
    }
    if (rounds >= PROBE_LEAST_ROUNDS) {
        judge_sizes(subject, record, rounds);
        judge_naks(subject, record);
    } else if (record->stopped_after == 0) {
        finding *found = finding_add(subject->findings, SEVERITY_WARNING, "inconclusive",
                                     "Probes arrive, but %s of them is too little to judge by",
                                     rounds_text(rounds).text);
        finding_cause(found, "The listener started late, or one end was interrupted.");
        finding_fix(found, "pgmdoctor --listen %s  # again, before --send", subject->quoted);
        return;
    }
    judge_stop(subject, record, rounds);
}

static void drop_if_explained(patient *subject, finding *guess, const char *cause_id)
{
    const finding *cause = findings_find(subject->findings, cause_id);

    if (!guess || !cause || cause->severity != SEVERITY_PROBLEM)
        return;
    if (guess == subject->deaf)
        subject->deaf = NULL;
    g_ptr_array_remove(subject->findings, guess);
}

void drop_explained(patient *subject)
{
    drop_if_explained(subject, subject->deaf, "rp-filter");
    drop_if_explained(subject, findings_find(subject->findings, "nothing-arrives"), "rp-filter");
    drop_if_explained(subject, findings_find(subject->findings, "naks-blocked"), "no-route-back");
}
