/* What holds a source back. */
#include "config/values.h"
#include "symptoms.h"

#include <inttypes.h>

enum { HELD_PERCENT = 50, LEAST_SECONDS = 1, MOST_MBIT = 1000000 };

/* Of those with that flag which are still waited for, the one with the most unread. */
static const receiver_view *slowest(const socket_view *socket, uint32_t flag)
{
    const uint32_t released =
        PGM_RECEIVER_EVICTED | PGM_RECEIVER_LEFT_BEHIND | PGM_RECEIVER_LEFT | PGM_RECEIVER_DONE;
    const receiver_view *worst = NULL;

    for (guint i = 0; i < socket->receivers->len; i++) {
        const receiver_view *each = &g_array_index(socket->receivers, receiver_view, i);
        if ((each->total.flags & (flag | released)) == flag &&
            (!worst || each->total.unread_packets > worst->total.unread_packets))
            worst = each;
    }
    return worst;
}

static void report_rate(const exam *self, double percent)
{
    const socket_view *socket = self->socket;
    const char *rate = socket_option(socket, "rate");
    const char *total = socket_option(socket, "total-rate");
    const uint64_t mbit = CLAMP(socket->lately.rate_limit / 12500, 10, MOST_MBIT);
    g_autofree char *option =
        total ? g_strdup_printf("rate=%" PRIu64 "Mbit&total-rate=unlimited", mbit)
              : g_strdup_printf("rate=%" PRIu64 "Mbit", mbit);
    finding *found =
        finding_add(self->findings, SEVERITY_NOTE, "rate-limited",
                    "The source's own rate limit holds it back %.0f%% of the time", percent);

    if (total)
        finding_cause(found,
                      "The program offers more than rate=%s and total-rate=%s (ZeroMQ's ZMQ_RATE) "
                      "let out. Neither the network nor a receiver slows it.",
                      rate ? rate : "unlimited", total);
    else
        finding_cause(found,
                      "The program offers more than its rate of %s. Neither the network nor a "
                      "receiver slows it.",
                      tool_rate((double)socket->lately.rate_limit).text);
    if (has_lossy_receivers(self))
        finding_fix(found, "# mend the loss first, for a higher rate may add to it");
    else
        advise_option(found, option, "source, if the network and the receivers can take that");
}

static void report_flow(const exam *self, double percent)
{
    const receiver_view *reader = slowest(self->socket, PGM_RECEIVER_FLOW);
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "flow-limited",
                                 "Flow control holds the source back %.0f%% of the time", percent);

    if (!reader) {
        finding_cause(found, "It waited for a receiver that is no longer waited for.");
        finding_fix(found, "# a shorter evict time lets go of such a receiver sooner");
        return;
    }
    finding_cause(found,
                  "It waits for %s, which is %s behind, and so every other receiver is slowed too. "
                  "That receiver reads slowly, waits for repairs, or has a window too small for "
                  "the round trip; it cannot be told from here which.",
                  reader->total.address, tool_duration(reader->backlog_seconds).text);
    finding_fix(found, "pgmtop --once  # on %s", reader->total.address);
}

const receiver_view *source_followed(const socket_view *socket)
{
    for (guint i = 0; i < socket->receivers->len; i++) {
        const receiver_view *each = &g_array_index(socket->receivers, receiver_view, i);
        if (each->total.flags & PGM_RECEIVER_ACKER)
            return each;
    }
    return NULL;
}

congestion_reason source_congestion_reason(const struct pgm_socket_stats *gained, double seconds)
{
    static const congestion_reason reasons[] = {
        [PGM_CAUSE_NONE] = { "starting", "" },
        [PGM_CAUSE_STARTING] = { "starting", " It is still speeding up." },
        [PGM_CAUSE_QUEUE] = { "bottleneck", " Sending more only fills a queue." },
        [PGM_CAUSE_DROPS] = { "drops", " Sending more only loses more, as behind a policer, a "
                                       "short queue or a full receive buffer." },
        [PGM_CAUSE_OTHERS] = { "shared",
                               " Other traffic keeps the queue full, so it holds a share." },
        [PGM_CAUSE_HEAVY_LOSS] = { "heavy-loss", " Over a quarter of the packets are lost." },
    };
    const braking held = source_braking(gained, seconds);
    if (gained->congestion_state == PGM_CONGESTION_NO_FEEDBACK)
        return (congestion_reason){ "no-feedback", "" };
    if (gained->congestion_state == PGM_CONGESTION_AT_FLOOR)
        return (congestion_reason){ "min-rate", " That is less than min-rate, which it keeps to." };
    if (held.percent < 1)
        return (congestion_reason){ "program", "" };
    if (held.by != BRAKE_CONGESTION)
        return (congestion_reason){ held.by == BRAKE_RATE ? "rate" : "flow", "" };
    if (gained->congestion_controller == PGM_CONTROLLER_PGMCC)
        return (congestion_reason){ "loss", " PGMCC takes every loss for congestion." };
    return reasons[gained->congestion_cause < G_N_ELEMENTS(reasons) ? gained->congestion_cause : 0];
}

static void report_congestion(const exam *self, double percent)
{
    const receiver_view *acker = source_followed(self->socket);
    finding *found =
        finding_add(self->findings, SEVERITY_NOTE, "congestion-limited",
                    "Congestion control holds the source back %.0f%% of the time", percent);

    finding_cause(
        found, "It sends what the path to %s can carry, which is the slowest.%s",
        acker ? acker->total.address : "one receiver",
        source_congestion_reason(&self->socket->lately, self->socket->lately_seconds).sentence);
    finding_fix(found, "# min-rate sets a floor, and leaves slower receivers behind");
}

/* Repairs that are as fast as the data and still fall behind have a path that is too slow, and one
 * receiver's own queue is no reason for more of them. */
static void check_repair_rate(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    const char *text = socket_option(self->socket, "repair-rate");
    const double seconds = self->socket->lately_seconds;
    const double needed =
        (double)stats->repairs_queued * seconds / MAX((double)stats->repairs_sent, 1);
    uint64_t limit = 0;

    if (!text || pgm_parse_rate(text, &limit) != NULL || needed < LEAST_SECONDS ||
        (double)stats->repair_bytes_sent < (double)limit * seconds / 2 ||
        (double)stats->data_bytes_sent < 2 * (double)limit * seconds ||
        findings_find(self->findings, "crybaby"))
        return;
    g_autofree char *option =
        g_strdup_printf("repair-rate=%.0fkbit", (double)stats->data_bytes_sent / seconds / 125 + 1);
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "repairs-limited",
                                 "%s of repairs are waiting", tool_duration(needed).text);
    finding_cause(found, "Receivers miss more than repair-rate=%s can make up for.", text);
    advise_option(found, option, "source, if the network can take that");
}

void check_sending(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    const braking held = source_braking(stats, self->socket->lately_seconds);

    check_repair_rate(self);
    if (stats->congestion_state == PGM_CONGESTION_NO_FEEDBACK && stats->data_packets_sent > 0) {
        if (stats->firewall_refusals > 0)
            return;
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "no-feedback",
                                     "Congestion control hears no receiver, so it sends at "
                                     "fallback-rate");
        finding_cause(found, "Nobody is listening, or ACKs do not get back.");
        finding_fix(found, "pgmdoctor --send %s  # here, and with --listen on a receiver",
                    self->endpoint);
        return;
    }
    if (held.percent < HELD_PERCENT || self->socket->lately_seconds < LEAST_SECONDS ||
        self->socket->total.data_packets_sent == 0)
        return;
    if (held.by == BRAKE_RATE)
        report_rate(self, held.percent);
    else if (held.by == BRAKE_FLOW)
        report_flow(self, held.percent);
    else
        report_congestion(self, held.percent);
}
