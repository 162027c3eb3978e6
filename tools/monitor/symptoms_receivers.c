/* What a source can tell of its receivers from their NAKs.
 *
 * The first NAK for a packet silences the others, so who asks most does not show who misses most.
 * That takes the counts that receivers put in their NAKs, or their answer when the source asks.
 * Other implementations give neither. */
#include "symptoms.h"

#include <inttypes.h>

enum { ENOUGH_PACKETS = 50, STANDS_OUT = 4, HEAVY_PERCENT = 5, BY_CHANCE = 2 };

static const receiver_view *receiver_at(const exam *self, guint index)
{
    return &g_array_index(self->socket->receivers, receiver_view, index);
}

static double missed_percent(const struct pgm_receiver_stats *receiver)
{
    return 100 * (double)receiver->packets_missed / MAX((double)receiver->packets_due, 1);
}

/* Whether it needs far more than fails to reach it. Its requests would overstate that need, for it
 * repeats them while it waits. */
static bool drops_its_own(const struct pgm_receiver_stats *receiver)
{
    const double needed = (double)receiver->repairs_sent + (double)receiver->requests_late;

    return receiver->packets_due >= ENOUGH_PACKETS &&
           (double)receiver->packets_missed * STANDS_OUT < needed;
}

/* Each packet that goes missing anywhere draws a repair. So receivers that each miss about as many
 * as there are repairs miss the same ones. That fails with parity, of which one packet makes up
 * for different ones, and under loss so heavy that most packets are missed by chance. */
static finding *find_alike(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    unsigned alike = 0;
    double percent = 0;

    if (stats->repairs_sent < ENOUGH_PACKETS || stats->parity_sent > 0 ||
        stats->repairs_sent < stats->data_packets_sent / 100)
        return NULL;
    for (guint i = 0; i < self->socket->receivers->len; i++) {
        const struct pgm_receiver_stats *receiver = &receiver_at(self, i)->lately;
        double share = (double)receiver->packets_missed / (double)stats->repairs_sent;
        if (share >= 0.8 && share <= 1.25 && missed_percent(receiver) < 35) {
            alike++;
            percent += missed_percent(receiver);
        }
    }
    if (alike < 2)
        return NULL;
    return finding_add(self->findings, SEVERITY_WARNING, "shared-loss",
                       "%u receivers miss the same %.1f%% of packets", alike, percent / alike);
}

static finding *check_shared_loss(const exam *self)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    finding *found = find_alike(self);

    if (!found && stats->shared_losses > 0 && stats->parity_sent == 0)
        found = finding_add(self->findings, SEVERITY_WARNING, "shared-loss",
                            "Receivers miss the same packets, and one asks for them all");
    if (!found)
        return NULL;
    finding_cause(found,
                  "No one of them is at fault for those. Either a part of the path that they "
                  "share loses them (this host's queue or card, its link, or a switch), or "
                  "the stream is too fast for all their links, which a lower rate cures.");
    finding_fix(found, "pgmdoctor %s", self->endpoint);
    return found;
}

/* Of the other receivers whose NAKs say what they miss. One that seldom asks has told of fewer
 * packets, so only shares can be compared. */
typedef struct company {
    double missed;
    double expected; /* if they missed as much as this one */
} company;

static company company_of(const exam *self, const receiver_view *receiver)
{
    company others = { 0 };

    for (guint i = 0; i < self->socket->receivers->len; i++) {
        const receiver_view *other = receiver_at(self, i);
        if (other != receiver && other->lately.packets_due >= ENOUGH_PACKETS) {
            others.missed += (double)other->lately.packets_missed;
            others.expected +=
                (double)other->lately.packets_due * missed_percent(&receiver->lately) / 100;
        }
    }
    return others;
}

static bool stands_out_from(company others)
{
    return others.expected >= STANDS_OUT * (others.missed + BY_CHANCE);
}

static bool misses_much(const struct pgm_receiver_stats *receiver)
{
    return receiver->packets_due >= ENOUGH_PACKETS && missed_percent(receiver) >= HEAVY_PERCENT;
}

/* The source calls nobody a crybaby while some loss is shared, though one may have more besides. */
static bool misses_far_more(const exam *self, const receiver_view *receiver)
{
    return misses_much(&receiver->lately) && stands_out_from(company_of(self, receiver));
}

static bool is_like_the_others(const exam *self, const receiver_view *receiver)
{
    const company others = company_of(self, receiver);

    return others.expected < 1.5 * others.missed;
}

static void check_crybaby(const exam *self, const receiver_view *receiver)
{
    const struct pgm_receiver_stats *stats = &receiver->lately;
    const company others = company_of(self, receiver);
    const bool can_compare =
        others.expected >= STANDS_OUT * BY_CHANCE && stats->packets_due >= ENOUGH_PACKETS;

    if (can_compare && !drops_its_own(stats) && !stands_out_from(others))
        return;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "crybaby",
                                 "Receiver %s makes %.0f%% of all repair requests", stats->address,
                                 receiver_share_percent(self->socket, receiver));
    finding_fix(found, "pgmdoctor %s  # on %s", self->endpoint, stats->address);
    if (drops_its_own(stats))
        finding_cause(found,
                      "Most of what it asks for had reached it, so the network is not losing "
                      "it. That receiver drops it, as when its window is full.");
    else if (can_compare)
        finding_cause(found,
                      "It misses %.1f%% of packets and the others far fewer, so the fault is on "
                      "that host or its link. It gets no more than its share of repairs.",
                      missed_percent(stats));
    else if (self->socket->options)
        finding_cause(found, "The source asked, and no other receiver misses the same packets. So "
                             "if there are others, the fault is on that host or its link. If there "
                             "are none, or they are passive or on another library, it cannot be "
                             "told from here where on the path it is.");
    else
        finding_cause(found, "This release of the library cannot tell whether only this one misses "
                             "packets, or all do and it asks first. MISSED in pgmtop on another "
                             "receiver tells which.");
}

static void check_path(const exam *self, const struct pgm_receiver_stats *stats)
{
    finding *found = NULL;

    if (stats->flags & PGM_RECEIVER_SMALL_MTU) {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "receiver-small-mtu",
                            "No packet of %" PRIu64 " bytes or more reaches %s", stats->lost_size,
                            stats->address);
        finding_cause(found, "Small packets do, so its path has a small MTU. Raise that, or give "
                             "the source the mtu that the probe measures.");
    } else {
        found = finding_add(self->findings, SEVERITY_PROBLEM, "receiver-lossy",
                            "Receiver %s misses %" PRIu64 "%% of what is sent", stats->address,
                            stats->loss_percent);
        finding_cause(found, "It cannot be told from here whether its path is faulty or too slow "
                             "for this rate. It gets few repairs until it recovers.");
    }
    finding_fix(found, "pgmdoctor --send %s  # here, and with --listen on %s", self->endpoint,
                stats->address);
}

static void check_released(const exam *self, const struct pgm_receiver_stats *stats)
{
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "receiver-behind",
                                 "Receiver %s is no longer waited for", stats->address);

    finding_cause(found, stats->flags & PGM_RECEIVER_EVICTED
                             ? "It held the source up for the whole evict time."
                             : "It is slower than min-rate.");
    finding_fix(found, "pgmdoctor %s  # on %s", self->endpoint, stats->address);
}

/* Returns how many late requests it has explained. */
static uint64_t check_late_reader(const exam *self, const struct pgm_receiver_stats *stats)
{
    if (stats->requests_late == 0 || !drops_its_own(stats))
        return 0;
    finding *found = finding_add(self->findings, SEVERITY_WARNING, "receiver-overflows",
                                 "Receiver %s asked too late for %s packets that had reached it",
                                 stats->address, tool_count((double)stats->requests_late).text);
    finding_cause(found, "It had no room for them, as when its program reads too slowly. A larger "
                         "window here would only put the loss off.");
    finding_fix(found, "pgmtop --once  # on %s", stats->address);
    return stats->requests_late;
}

static void check_window(const exam *self, uint64_t explained)
{
    const struct pgm_socket_stats *stats = &self->socket->lately;
    const char *age = socket_option(self->socket, "repair-age");

    if (stats->requests_out_of_window <= explained)
        return;
    finding *found = finding_add(
        self->findings, SEVERITY_WARNING, "window-too-small",
        "%s repair requests in %s came too late",
        tool_count((double)(stats->requests_out_of_window - explained)).text, self->span.text);
    if (age && stats->window_percent < 99) {
        const char *window = socket_option(self->socket, "window");
        finding_cause(found, "The window is not full, but keeps data for only %s.", age);
        advise_option(found, g_strcmp0(window, age) ? "repair-age=none" : "window=64MiB", "source");
        return;
    }
    g_autofree char *option =
        g_strdup_printf("window=%" PRIu64 "MiB", CLAMP(stats->window_bytes >> 18, 64, 1 << 20));
    finding_cause(found,
                  "The data had left the window of %s, which holds %s of the stream. A larger one "
                  "helps a receiver that was cut off or paused, but not one that is always too "
                  "slow; pgmtop on the receiver tells which.",
                  tool_size(stats->window_bytes).text,
                  tool_duration((double)stats->window_packets * self->socket->lately_seconds /
                                MAX((double)stats->data_packets_sent, 1))
                      .text);
    advise_option(found, option, "source");
}

/* Parity, and loss so heavy that most packets are missed by chance, hide whether it is shared. */
static void check_unplaced_loss(const exam *self)
{
    unsigned count = 0;
    double percent = 0;

    for (guint i = 0; i < self->socket->receivers->len; i++) {
        const struct pgm_receiver_stats *receiver = &receiver_at(self, i)->lately;
        if (misses_much(receiver)) {
            count++;
            percent += missed_percent(receiver);
        }
    }
    if (count == 0)
        return;
    finding *found =
        finding_add(self->findings, SEVERITY_WARNING, "path-loss", "%u %s %.1f%% of packets", count,
                    count == 1 ? "receiver misses" : "receivers miss", percent / count);
    finding_cause(found, "It cannot be told from here whether they are lost near this host, on a "
                         "link that receivers share, or on each one's own. A rate that is too high "
                         "for the path looks the same.");
    finding_fix(found, "pgmdoctor %s  # here, and on a receiver", self->endpoint);
}

bool has_lossy_receivers(const exam *self)
{
    static const char *const ids[] = { "shared-loss", "path-loss", "crybaby", "receiver-lossy",
                                       "receiver-small-mtu" };

    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        if (findings_find(self->findings, ids[i]))
            return true;
    return false;
}

void check_receivers(const exam *self)
{
    uint64_t explained = 0;
    finding *shared = check_shared_loss(self);

    for (guint i = 0; i < MIN(self->socket->receivers->len, PEERS_NAMED); i++) {
        const receiver_view *receiver = receiver_at(self, i);
        const struct pgm_receiver_stats *stats = &receiver->lately;
        const uint64_t late = check_late_reader(self, stats);
        explained += late;
        if (late > 0 || (stats->flags & PGM_RECEIVER_LEFT))
            continue;
        const bool stands_out = shared && misses_far_more(self, receiver);
        if (shared && (stats->flags & PGM_RECEIVER_LOSSY) && is_like_the_others(self, receiver))
            shared->severity = SEVERITY_PROBLEM;
        else if (stats->flags & (PGM_RECEIVER_SMALL_MTU | PGM_RECEIVER_LOSSY))
            check_path(self, stats);
        else if (stats->flags & (PGM_RECEIVER_EVICTED | PGM_RECEIVER_LEFT_BEHIND))
            check_released(self, stats);
        else if ((stands_out || (stats->flags & PGM_RECEIVER_CRYBABY)) &&
                 stats->repair_requests > 0)
            check_crybaby(self, receiver);
    }
    if (!has_lossy_receivers(self))
        check_unplaced_loss(self);
    check_window(self, explained);
}
