/* What a socket's counters say is wrong with it as a whole, and the order of the other checks. */
#include "symptoms.h"

#include <inttypes.h>
#include <string.h>

enum { MIB = 1 << 20, USUAL_BUFFER = 4 * MIB, MOST_BUFFER = 1024 * MIB };

void advise_probe(const exam *self, finding *found)
{
    finding_fix(found, "pgmdoctor --listen %s  # here, and with --send on the source's host",
                self->endpoint);
}

/* The variable may hold other options, and of a key given twice the last counts. */
void advise_option(finding *found, const char *option, const char *where)
{
    finding_fix(found, "export PGM_OPTIONS=\"$PGM_OPTIONS&%s\"  # and restart the %s", option,
                where);
}

static void check_process(const exam *self)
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

finding *check_firewall(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    double refused = (double)stats->firewall_refusals;
    double offered = (double)stats->data_packets_sent + (double)stats->repairs_sent +
                     (double)self->socket->received.lately.naks_sent;

    if (refused == 0)
        return NULL;
    finding *found =
        finding_add(self->findings, 2 * refused >= offered ? SEVERITY_PROBLEM : SEVERITY_WARNING,
                    "own-firewall", "This host's firewall refused %s packets in %s",
                    tool_count(refused).text, self->span.text);
    finding_cause(found,
                  "The kernel answered \"Operation not permitted\", so %s never left this "
                  "host. No other host is at fault for that.",
                  stats->data_packets_sent + stats->spms_sent > 0
                      ? "those packets"
                      : "those NAKs and other requests");
    advise_own_firewall(found);
    return found;
}

void advise_larger_buffer(finding *found, uint64_t size, uint64_t wanted, uint64_t limit)
{
    if (size < wanted) {
        finding_fix(found, "sudo sysctl -w net.core.rmem_max=%" PRIu64 "  # and restart it",
                    wanted);
        return;
    }
    uint64_t better = CLAMP(MIN(size, MOST_BUFFER) * 4, USUAL_BUFFER, MOST_BUFFER);

    /* Where the limit leaves room enough, the program's own option is all that stands in the way.
     */
    if (limit / 2 >= size)
        better = MIN(better, limit);
    g_autofree char *option = g_strdup_printf("receive-buffer=%" PRIu64 "KiB", better >> 10);
    advise_option(found, option, "receiver");
    if (better <= limit)
        return;
    g_autofree char *second = g_strdup(found->fix);
    finding_fix(found, "sudo sysctl -w net.core.rmem_max=%" PRIu64 "; %s", better, second);
}

finding *check_kernel_drops(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    const char *set = socket_option(self->socket, "receive-buffer");

    if (stats->kernel_drops == 0)
        return NULL;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "kernel-drops",
                                 "This host, not the network, dropped %s packets in %s",
                                 tool_count((double)stats->kernel_drops).text, self->span.text);
    if (g_str_has_prefix(self->socket->endpoint, "ipc://")) {
        finding_cause(found, "The source went round its ring before this reader had read it.");
        finding_fix(found, "# give both sides flow=on, or the source a larger ipc-size");
        return found;
    }
    advise_larger_buffer(found, stats->receive_buffer, stats->receive_buffer_wanted,
                         self->host->rmem_max);
    if (stats->receive_buffer < stats->receive_buffer_wanted) {
        finding_cause(found,
                      "More came at once, or while the program was not reading, than the socket "
                      "buffer holds. It asked for %s, and net.core.rmem_max clamped that to %s.",
                      tool_size(stats->receive_buffer_wanted).text,
                      tool_size(stats->receive_buffer).text);
        return found;
    }
    finding_cause(found,
                  "More came at once, or while the program was not reading, than the socket buffer "
                  "of %s holds.%s%s%s",
                  tool_size(stats->receive_buffer).text,
                  set ? " The program chose that size, with receive-buffer=" : "", set ? set : "",
                  set ? "." : "");
    return found;
}

static void check_discards(const exam *self)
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
        guint known = self->socket->sources->len;
        g_autofree char *option = g_strdup_printf("max-sources=%u", MAX(4 * known, 8192));
        finding *found = finding_add(self->findings, SEVERITY_PROBLEM, "source-limit",
                                     "New sources are being turned away");
        finding_cause(found, "The socket already tracks max-sources of them.");
        advise_option(found, option, "receiver");
    }
}

/* Packets that this host drops look like loss on the way, and their repairs like repairs that
 * fail. So the nearest fault is sought first, and explains what follows from it. */
static void check_source(const exam *self, const source_view *source, const finding *firewall,
                         finding *kernel)
{
    const finding *reader = check_reader(self, source);
    const finding *root = source->lately.unread_drops > 0 && reader ? reader : NULL;

    /* With no thread to empty it, the socket buffer is where a slow reader's backlog ends up. */
    if (reader && kernel && g_strcmp0(socket_option(self->socket, "service"), "off") == 0) {
        finding_cause(kernel, "The program is too slow to empty the socket buffer, and a larger "
                              "one would only put that off.");
        finding_fix(kernel, "%s", reader->fix);
        root = reader;
    }
    if (!root)
        root = firewall ? firewall : check_repair(self, source);
    if (!root)
        check_network_loss(self, source);
    check_loss(self, source, root, kernel);
    check_silence(self, source);
    check_clocks(self, source);
    check_fallback(self, source);
}

static int worst_first(gconstpointer a, gconstpointer b)
{
    return (int)(*(finding *const *)b)->severity - (int)(*(finding *const *)a)->severity;
}

void find_symptoms(socket_view *socket, const host_view *host)
{
    g_autofree char *bare = g_strndup(socket->endpoint, strcspn(socket->endpoint, "?"));
    g_autofree char *quoted = g_shell_quote(bare);
    const exam self = { socket, host, socket->findings, quoted,
                        tool_duration(socket->lately_seconds) };

    check_process(&self);
    const finding *firewall = check_firewall(&self);
    finding *kernel = check_kernel_drops(&self);
    for (guint i = 0; i < socket->sources->len && socket->findings->len < 3 * PEERS_NAMED; i++)
        check_source(&self, &g_array_index(socket->sources, source_view, i), firewall, kernel);
    if (!firewall)
        check_receivers(&self);
    check_sending(&self);
    check_journal(&self);
    check_guests(&self);
    check_relaying(&self);
    check_catching_up(&self);
    check_discards(&self);
    if (!check_sealing(&self))
        check_nothing_heard(&self);
    g_ptr_array_sort(socket->findings, worst_first);
}
