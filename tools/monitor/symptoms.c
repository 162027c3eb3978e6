/* What a socket's counters say is wrong with it, its peers or the network between. */
#include "fields.h"
#include "stats/describe.h"
#include "tool.h"
#include "watch.h"

#include <inttypes.h>
#include <pgm/ext.h>
#include <string.h>

enum {
    PEERS_NAMED = 5,   /* a socket may have a thousand; the worst stand for them */
    NAKS_IN_VAIN = 5,  /* fewer may just be on their way */
    LOSSY_PERCENT = 1, /* repair hides less than this at little cost */
    LOSSY_PACKETS = 10,
    FULL_PERCENT = 80,
    LONELY_SECONDS = 5
};

typedef struct patient {
    socket_view *socket;
    GPtrArray *findings;
    int64_t now_us;
    char *endpoint; /* without options, and quoted for a shell */
    struct tool_text span;
} patient;

static void suggest_probe(const patient *self, finding *found)
{
    finding_fix(found, "pgmdoctor --listen %s  # here, and with --send on the source's host",
                self->endpoint);
}

static void suggest_option(finding *found, const char *option, const char *where)
{
    finding_fix(found, "export PGM_OPTIONS='%s'  # and restart the %s", option, where);
}

static void check_process(const patient *self)
{
    const socket_view *socket = self->socket;

    if (socket->is_stopped) {
        finding *found =
            finding_add(self->findings, SEVERITY_PROBLEM, "stopped", "The process is stopped");
        finding_cause(found, "It reads and repairs nothing, and its counters stand still.");
        finding_fix(found, "kill -CONT %d", socket->pid);
    }
    if (socket->total.link_down) {
        finding *found =
            finding_add(self->findings, SEVERITY_PROBLEM, "link-down", "The interface cannot send");
        finding_cause(found,
                      "It is down or has lost its address. Sending resumes when it is back.");
        finding_fix(found, "pgmdoctor %s", self->endpoint);
    }
    if (socket->is_cut)
        finding_add(self->findings, SEVERITY_NOTE, "too-many-peers",
                    "Only some of its peers are shown and counted");
}

static void check_kernel_drops(const patient *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;

    if (stats->kernel_drops == 0)
        return;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "kernel-drops",
                                 "This host, not the network, dropped %s packets in %s",
                                 tool_count((double)stats->kernel_drops).text, self->span.text);
    if (stats->receive_buffer < stats->receive_buffer_wanted) {
        finding_cause(found,
                      "The socket buffer overflowed while the program was not reading. It asked "
                      "for %s, and net.core.rmem_max clamped that to %s.",
                      tool_size(stats->receive_buffer_wanted).text,
                      tool_size(stats->receive_buffer).text);
        finding_fix(found, "sudo sysctl -w net.core.rmem_max=%" PRIu64 "  # and restart it",
                    stats->receive_buffer_wanted);
        return;
    }
    g_autofree char *option = g_strdup_printf("receive-buffer=%" PRIu64 "MiB",
                                              CLAMP(stats->receive_buffer >> 18, 8, 1024));
    finding_cause(found, "The socket buffer of %s overflowed while the program was not reading.",
                  tool_size(stats->receive_buffer).text);
    suggest_option(found, option, "receiver");
}

static void check_discards(const patient *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    uint64_t bad = stats->dropped_checksum + stats->dropped_malformed + stats->dropped_truncated;

    if (bad > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "bad-packets",
                                     "%s packets in %s were corrupt or not PGM",
                                     tool_count((double)bad).text, self->span.text);
        finding_cause(found,
                      "Another protocol uses this group and port, or a device damages data.");
        finding_fix(found, "sudo pgmdump -i any  # shows who sends them");
    }
    if (stats->dropped_source_limit > 0) {
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "source-limit",
                                     "New sources are being turned away");
        finding_cause(found, "The socket already tracks max-sources of them.");
        suggest_option(found, "max-sources=8192", "receiver");
    }
    if ((self->socket->roles & PGM_RECEIVER) && self->socket->total.packets_received == 0 &&
        self->now_us - (int64_t)self->socket->opened_us >
            (int64_t)LONELY_SECONDS * G_USEC_PER_SEC) {
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "nothing-heard",
                                     "No packet has ever arrived");
        finding_cause(found, "No source is running, or its packets do not get here.");
        finding_fix(found, "pgmdoctor %s", self->endpoint);
    }
}

static uint32_t recent_loss_causes(const patient *self, const source_view *source)
{
    const GArray *losses = self->socket->losses;
    double since_us = (double)self->now_us - self->socket->lately_seconds * G_USEC_PER_SEC;
    uint32_t causes = 0;

    for (guint i = 0; i < losses->len; i++) {
        const struct pgm_event *loss = &g_array_index(losses, struct pgm_event, i);
        if ((double)loss->time_us >= since_us &&
            memcmp(&loss->tsi, &source->total.tsi, sizeof loss->tsi) == 0)
            causes |= loss->causes;
    }
    return causes;
}

static void suggest_cure_for_loss(const patient *self, finding *found, uint32_t causes)
{
    static const struct {
        uint32_t cause;
        const char *option;
        const char *where;
    } cures[] = {
        { PGM_LOSS_TOO_LARGE, "max-message=16MiB", "receiver" },
        { PGM_LOSS_PASSIVE, "passive=off", "receiver" },
        { PGM_LOSS_BUDGET, "fec=16+4", "source, unless OpenPGM receives it" },
        { PGM_LOSS_OUT_OF_WINDOW, "window=256MiB", "source" },
        { PGM_LOSS_OVERFLOW, "receive-window=512MiB", "receiver" },
        { PGM_LOSS_SOURCE_GONE, "linger=30s", "source" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cures); i++) {
        if (causes & cures[i].cause) {
            suggest_option(found, cures[i].option, cures[i].where);
            return;
        }
    }
    suggest_probe(self, found);
}

static void check_loss(const patient *self, const source_view *source)
{
    if (source->lately.packets_lost == 0)
        return;
    uint32_t causes = recent_loss_causes(self, source);
    g_autoptr(GString) reasons = g_string_new(NULL);
    finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "data-lost",
                                 "%s packets from %s were lost for good in %s",
                                 tool_count((double)source->lately.packets_lost).text,
                                 source->total.address, self->span.text);

    for (const pgm_cause_words *cause = pgm_loss_causes; cause->bit; cause++)
        if (causes & cause->bit)
            g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "", cause->explanation);
    finding_cause(found, "The loss log says: %s.", reasons->len ? reasons->str : "nothing");
    suggest_cure_for_loss(self, found, causes);
}

/* Returns whether repair has stopped working. */
static bool check_repair(const patient *self, const struct pgm_source_stats *source)
{
    if (source->state != PGM_SOURCE_ACTIVE || source->naks_sent < NAKS_IN_VAIN ||
        source->repairs_received + source->rebuilt_from_parity > 0)
        return false;

    finding *found = NULL;
    if (source->ncfs_received == 0) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "naks-unanswered",
                            "%s has answered none of %s NAKs", source->address,
                            tool_count((double)source->naks_sent).text);
        finding_cause(found, "Data arrives, but NAKs, which are unicast, do not get back: a "
                             "firewall, or no route to the source.");
    } else {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "repairs-missing",
                            "%s confirms NAKs, but no repair arrives", source->address);
        finding_cause(found, "Small packets pass and large ones do not, as with a small MTU on "
                             "the path; or the source no longer holds the data.");
    }
    suggest_probe(self, found);
    return true;
}

static void check_network_loss(const patient *self, const struct pgm_source_stats *source)
{
    const struct pgm_socket_stats *socket = &self->socket->lately;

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
        suggest_option(found, "drop=0", "receiver");
        return;
    }
    finding_cause(found, "The socket buffer dropped none, so it is a link, a switch or this "
                         "host's network card.");
    finding_fix(found, "pgmdoctor %s", self->endpoint);
}

static void check_source(const patient *self, const source_view *source)
{
    const struct pgm_source_stats *stats = &source->lately;

    if (!check_repair(self, stats))
        check_network_loss(self, stats);
    check_loss(self, source);
    if (stats->state == PGM_SOURCE_SILENT) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "source-silent",
                                     "%s has gone silent", stats->address);
        finding_cause(found, "It died, or the path did. After a few minutes of good traffic, "
                             "suspect IGMP snooping with no querier.");
        suggest_probe(self, found);
    }
    if (stats->window_percent >= FULL_PERCENT) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "slow-reader",
                                     "The window for %s is %" PRIu64 "%% full", stats->address,
                                     stats->window_percent);
        finding_cause(found, "The program reads more slowly than the source sends, or waits "
                             "behind a gap. Without flow control, a full window loses data.");
        suggest_option(found, "flow=on", "source and the receiver");
    }
}

static void check_receiver(const patient *self, const receiver_view *receiver)
{
    const struct pgm_receiver_stats *stats = &receiver->lately;
    finding *found = NULL;

    if (stats->flags & PGM_RECEIVER_LEFT)
        return;
    if ((stats->flags & PGM_RECEIVER_CRYBABY) && stats->repair_requests > 0) {
        found = finding_add(self->findings, SEVERITY_WARNING, "crybaby",
                            "Receiver %s makes %.0f%% of all repair requests", stats->address,
                            receiver_share_percent(self->socket, receiver));
        finding_cause(found, "The fault is on that host or its link. It gets no more than its "
                             "share of repairs, so the others are safe.");
    } else if (stats->flags & (PGM_RECEIVER_EVICTED | PGM_RECEIVER_LEFT_BEHIND)) {
        found = finding_add(self->findings, SEVERITY_WARNING, "receiver-behind",
                            "Receiver %s is no longer waited for", stats->address);
        finding_cause(found, stats->flags & PGM_RECEIVER_EVICTED
                                 ? "It held the source up for the whole evict time."
                                 : "It is slower than min-rate.");
    }
    if (found)
        finding_fix(found, "pgmdoctor %s  # on %s", self->endpoint, stats->address);
}

static void check_sending(const patient *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;

    if (stats->requests_out_of_window > 0) {
        finding *found =
            finding_add(self->findings, SEVERITY_WARNING, "window-too-small",
                        "%s repair requests in %s came too late",
                        tool_count((double)stats->requests_out_of_window).text, self->span.text);
        finding_cause(found, "The data had left the window of %s, or was older than repair-age.",
                      tool_size(stats->window_bytes).text);
        g_autofree char *option =
            g_strdup_printf("window=%" PRIu64 "MiB", CLAMP(stats->window_bytes >> 18, 64, 4096));
        suggest_option(found, option, "source");
    }
    if (stats->congestion_state == PGM_CONGESTION_NO_FEEDBACK && stats->data_packets_sent > 0) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "no-feedback",
                                     "Congestion control hears no receiver, so it sends at "
                                     "fallback-rate");
        finding_cause(found, "Nobody is listening, or ACKs do not get back.");
        finding_fix(found, "pgmdoctor --send %s  # here, and with --listen on a receiver",
                    self->endpoint);
    }
}

static int worst_first(gconstpointer a, gconstpointer b)
{
    return (int)(*(finding *const *)b)->severity - (int)(*(finding *const *)a)->severity;
}

void find_symptoms(socket_view *socket, int64_t now_us)
{
    g_autofree char *bare = g_strndup(socket->endpoint, strcspn(socket->endpoint, "?"));
    g_autofree char *quoted = g_shell_quote(bare);
    const patient self = { socket, socket->findings, now_us, quoted,
                           tool_duration(socket->lately_seconds) };

    check_process(&self);
    check_kernel_drops(&self);
    for (guint i = 0; i < socket->sources->len && socket->findings->len < 3 * PEERS_NAMED; i++)
        check_source(&self, &g_array_index(socket->sources, source_view, i));
    for (guint i = 0; i < MIN(socket->receivers->len, PEERS_NAMED); i++)
        check_receiver(&self, &g_array_index(socket->receivers, receiver_view, i));
    check_sending(&self);
    check_discards(&self);
    g_ptr_array_sort(socket->findings, worst_first);
}
