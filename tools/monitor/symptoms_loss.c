/* Packets that a receiver misses, repairs that fail, and data that is lost for good. */
#include "stats/describe.h"
#include "symptoms.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAKS_IN_VAIN = 5,  /* fewer may just be on their way */
    FAILING = 8,       /* times fewer answers than the path's loss would let through */
    LOSSY_PERCENT = 1, /* repair hides less than this at little cost */
    LOSSY_PACKETS = 10,
    FULL_PAYLOAD = 1400 /* with its headers, more than tunnels and the like let through */
};

static uint32_t recent_loss_causes(const exam *self, const source_view *source)
{
    const GArray *losses = self->socket->losses;
    double since_us = (double)self->host->time_us - self->socket->lately_seconds * G_USEC_PER_SEC;
    uint32_t causes = 0;

    for (guint i = 0; i < losses->len; i++) {
        const struct pgm_event *loss = &g_array_index(losses, struct pgm_event, i);
        if ((double)loss->time_us >= since_us &&
            memcmp(&loss->tsi, &source->total.tsi, sizeof loss->tsi) == 0)
            causes |= loss->causes;
    }
    return causes;
}

/* Returns false if no option would help. */
static bool advise_by_cause(const exam *self, const struct pgm_source_stats *source,
                            uint32_t causes, finding *found)
{
    const bool is_missing = source_missed(source) > 0;

    if (causes & PGM_LOSS_DECLARED)
        finding_fix(found, "# run pgmtop on %s, which did not have them to send", source->address);
    else if ((causes & PGM_LOSS_TOO_LARGE) &&
             (!self->socket->options || socket_option(self->socket, "max-message")))
        advise_option(found, "max-message=16MiB", "receiver");
    else if (causes & PGM_LOSS_TOO_LARGE)
        finding_fix(found, "# keep messages within max-message, which is 16MiB at most");
    else if (causes & PGM_LOSS_NO_MEMORY)
        finding_fix(found, "# give the receiver more memory, or a larger max-memory");
    else if (causes & PGM_LOSS_TOO_OLD)
        finding_fix(found, "# have the program read sooner, or raise max-age");
    else if (causes & PGM_LOSS_SKIPPED)
        finding_fix(found, "# have the program read faster, so that it need not skip");
    else if (causes & PGM_LOSS_LINK_DOWN)
        finding_fix(found, "pgmdoctor %s", self->endpoint);
    else if (causes & PGM_LOSS_PASSIVE)
        advise_option(found, "passive=off", "receiver");
    else if ((causes & PGM_LOSS_BUDGET) && is_missing && source->parity_received == 0)
        advise_option(found, "fec=16+4", "source, unless OpenPGM receives it");
    else if (causes & PGM_LOSS_BUDGET)
        finding_fix(found, "# raise budget here, or have the source send more parity unasked");
    else if (causes & PGM_LOSS_OVERFLOW)
        advise_larger_window(found, source);
    else if (causes & PGM_LOSS_OUT_OF_WINDOW)
        advise_option(found, "window=256MiB", "source, unless pgmtop there gives other advice");
    else if ((causes & PGM_LOSS_SOURCE_GONE) && source->state == PGM_SOURCE_ENDED)
        advise_option(found, "linger=30s", "source");
    else if (causes & PGM_LOSS_SOURCE_GONE)
        finding_fix(found, "# find out on %s why the source did not close normally",
                    source->address);
    else
        return false;
    return true;
}

static char *describe_amount(const struct pgm_source_stats *source)
{
    const struct tool_text packets = tool_count((double)source->packets_lost);

    if (source->messages_lost == 0)
        return g_strdup_printf("%s packets", packets.text);
    return g_strdup_printf("%s%s messages (%s packets)",
                           source->packets_uncounted ? "At least " : "",
                           tool_count((double)source->messages_lost).text, packets.text);
}

void check_loss(const exam *self, const source_view *source, const finding *root,
                const finding *kernel)
{
    const uint32_t whatever_else = PGM_LOSS_TOO_LARGE | PGM_LOSS_NO_MEMORY | PGM_LOSS_SKIPPED |
                                   PGM_LOSS_TOO_OLD | PGM_LOSS_DECLARED;

    if (source->lately.packets_lost == 0)
        return;
    uint32_t causes = recent_loss_causes(self, source);
    g_autoptr(GString) reasons = g_string_new(NULL);
    g_autofree char *amount = describe_amount(&source->lately);
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "data-lost",
                                 "%s from %s were lost for good in %s", amount,
                                 source->total.address, self->span.text);

    for (const pgm_cause_words *cause = pgm_loss_causes; cause->bit; cause++)
        if (causes & cause->bit)
            g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "", cause->explanation);
    const char *logged = reasons->len ? reasons->str : "nothing";
    if (!root && (causes & PGM_LOSS_KERNEL_DROPS))
        root = kernel;
    if (root && !(causes & whatever_else)) {
        finding_cause(found, "%s [%s]. The loss log says how it ended: %s.", root->summary,
                      root->id, logged);
        finding_fix(found, "%s", root->fix);
        return;
    }
    finding_cause(found, "The loss log says: %s.", logged);
    if (!advise_by_cause(self, &source->lately, causes, found))
        advise_probe(self, found);
}

static finding *report_unanswered(const exam *self, const struct pgm_source_stats *source)
{
    const struct pgm_socket_stats *socket = &self->socket->lately;
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "naks-unanswered",
                                 "%s, while still heard, left %s NAKs unanswered", source->address,
                                 tool_count((double)source->naks_sent).text);

    if (socket->send_errors > 0) {
        finding_cause(found, "This host's kernel refused to send them: %s.",
                      self->socket->options ? "no route to the source, or a link that was down"
                                            : "its firewall, or no route to the source");
        finding_fix(found, "pgmdoctor --peer %s %s", source->address, self->endpoint);
        return found;
    }
    finding_cause(found, "Data arrives, but NAKs, which are unicast, do not get back. It cannot be "
                         "told from here what stops them: a filter on this host's interface, a "
                         "firewall on the way or at the source, NAT, or a wrong route.");
    advise_probe(self, found);
    return found;
}

static finding *report_missing_repairs(const exam *self, const struct pgm_source_stats *source)
{
    const char *mtu = socket_option(self->socket, "mtu");
    finding *found =
        finding_add(self->findings, SEVERITY_PROBLEM, "repairs-missing",
                    "%s confirms NAKs, but the repairs do not arrive", source->address);

    if (source->largest_packet >= FULL_PAYLOAD)
        finding_cause(
            found,
            "Packets with %" PRIu64 " bytes have arrived, so an MTU is the cause only if it has "
            "shrunk since, or the stream has larger ones. It cannot be told from here whether "
            "that, a filter or the source's repair-rate holds the repairs back; pgmtop on the "
            "source's host names a small MTU.",
            source->largest_packet);
    else if (self->socket->options && source->largest_packet == 0)
        finding_cause(
            found,
            "Small packets pass both ways, but no data has ever arrived. That points to a "
            "small MTU on the path (this socket has mtu=%s), which the probe measures.",
            mtu ? mtu : "auto");
    else if (self->socket->options)
        finding_cause(found,
                      "Small packets pass both ways, but none with over %" PRIu64 " bytes of data "
                      "has ever arrived. That points to a small MTU on the path (this socket has "
                      "mtu=%s), which the probe measures.",
                      source->largest_packet, mtu ? mtu : "auto");
    else
        finding_cause(found, "Small packets pass and large ones do not, as with a small MTU on "
                             "the path; or the source no longer holds the data.");
    advise_probe(self, found);
    return found;
}

/* A gap that is given up before its answer can come says nothing of NAKs or repairs, and a source
 * confirms even requests for what it no longer holds. Where there was time, each gap is asked for
 * again and again. */
static bool was_given_no_time(const exam *self, const source_view *source)
{
    const uint32_t hasty = PGM_LOSS_OUT_OF_WINDOW | PGM_LOSS_BUDGET | PGM_LOSS_OVERFLOW;

    return (recent_loss_causes(self, source) & hasty) && source->total.data_packets > 0 &&
           source->lately.packets_requested / 2 < source_missed(&source->lately);
}

finding *check_repair(const exam *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->lately;
    const bool tells_more = self->socket->options != NULL;
    const double filled = (double)stats->repairs_received + (double)stats->rebuilt_from_parity;
    const double passing = 1 - source_missed_percent(stats) / 100;
    /* NCFs and repairs go to the group, so some that come are for other receivers. */
    const double confirmed =
        (double)(tells_more ? stats->requests_confirmed : stats->ncfs_received);
    /* NAKs to a source that has died or left say nothing of the path. */
    const uint64_t naks = tells_more ? stats->naks_while_alive
                                     : stats->naks_sent * (stats->state == PGM_SOURCE_ACTIVE);
    const double asked_of_living =
        (double)stats->packets_requested * (double)naks / MAX((double)stats->naks_sent, 1);

    if (naks < NAKS_IN_VAIN || (stats->ncfs_received > 0 && was_given_no_time(self, source)))
        return NULL;
    /* A source that has found the path too small answers only now and then. An NCF that another
     * receiver drew would have been followed by its repair. */
    const bool is_heard = confirmed >= NAKS_IN_VAIN && filled * FAILING <= confirmed * passing;
    if (!is_heard && MAX(confirmed, filled) * FAILING <= asked_of_living * passing)
        return report_unanswered(self, stats);
    if (filled * FAILING > confirmed * passing || self->socket->lately.kernel_drops > 0)
        return NULL;
    return report_missing_repairs(self, stats);
}

/* Others ask first for much that we miss, and for little else. */
static bool is_loss_shared(const struct pgm_source_stats *source)
{
    const uint64_t quarter = source_missed(source) / 4;
    return source->naks_suppressed > quarter && source->duplicates < quarter;
}

void check_network_loss(const exam *self, const source_view *view)
{
    const struct pgm_socket_stats *socket = &self->socket->lately;
    const struct pgm_source_stats *source = &view->lately;

    /* One drop of the kernel's can be a whole run of coalesced packets, so none may be blamed on
     * the network while there are any. */
    if (socket->kernel_drops + socket->dropped_window_full > 0 ||
        source_missed(source) < LOSSY_PACKETS || source_missed_percent(source) < LOSSY_PERCENT)
        return;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "network-loss",
                                 "%.1f%% of packets from %s went missing on the way",
                                 source_missed_percent(source), source->address);
    if (socket->dropped_on_purpose > 0) {
        finding_cause(found, "The drop option discards them on purpose.");
        advise_option(found, "drop=0", "receiver");
        return;
    }
    if (is_loss_shared(source)) {
        finding_cause(found,
                      "Other receivers miss the same packets, so the fault is not this host's "
                      "alone: a link that they share loses them, such as the source's, or "
                      "the stream is too fast for them all.");
        finding_fix(found, "pgmdoctor %s  # on %s", self->endpoint, source->address);
        return;
    }
    finding_cause(found, "The socket buffer dropped none. It cannot be told from here where "
                         "between the source and this host's firewall they go; pgmtop on the "
                         "source's host shows whether other receivers miss them too.");
    finding_fix(found, "pgmdoctor %s", self->endpoint);
}
