#include "device.h"

#include "tool.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    RING_LASTS_US = 5000, /* how long a busy kernel may leave the ring alone */
    AMPLE_RING = 1024,
    SLOW_INTERRUPT_US = 100,
    MOST_FEATURES = 256
};

static const struct {
    const char *name;
    const char *purpose;
} features[FEATURE_COUNT] = {
    [FEATURE_GRO] = { "rx-gro", "takes in a run of packets at the cost of one" },
    [FEATURE_SEGMENTATION] = { "tx-udp-segmentation", "lets the card cut up a run of packets" },
    [FEATURE_CHECKSUM] = { "tx-checksum-ip-generic", "is needed to send runs of packets at once" },
    [FEATURE_GATHER] = { "tx-scatter-gather", "saves a copy of each run of packets" },
};

/* Every request used here only reads. */
static bool ask(int fd, const char *interface, uint32_t command, void *answer)
{
    struct ifreq request = { .ifr_data = answer };

    memcpy(answer, &command, sizeof command);
    g_strlcpy(request.ifr_name, interface, sizeof request.ifr_name);
    return ioctl(fd, SIOCETHTOOL, &request) >= 0;
}

static uint32_t count_features(int fd, const char *interface)
{
    const size_t size = sizeof(struct ethtool_sset_info) + sizeof(uint32_t);
    struct ethtool_sset_info *sets = g_alloca(size);

    memset(sets, 0, size);
    sets->sset_mask = 1ULL << ETH_SS_FEATURES;
    return ask(fd, interface, ETHTOOL_GSSET_INFO, sets) && sets->sset_mask ? sets->data[0] : 0;
}

static feature_state state_of(const struct ethtool_get_features_block *block, uint32_t bit)
{
    if (block->active & bit)
        return FEATURE_ON;
    return block->available & bit ? FEATURE_OFF : FEATURE_ABSENT;
}

static void read_features(int fd, const char *interface, device *card)
{
    uint32_t count = count_features(fd, interface);
    const size_t names_size =
        sizeof(struct ethtool_gstrings) + (size_t)MOST_FEATURES * ETH_GSTRING_LEN;
    const size_t states_size = sizeof(struct ethtool_gfeatures) +
                               MOST_FEATURES / 32 * sizeof(struct ethtool_get_features_block);
    struct ethtool_gstrings *names = g_alloca(names_size);
    struct ethtool_gfeatures *states = g_alloca(states_size);

    memset(names, 0, names_size);
    memset(states, 0, states_size);
    names->string_set = ETH_SS_FEATURES;
    states->size = MOST_FEATURES / 32;
    if (count == 0 || count > MOST_FEATURES || !ask(fd, interface, ETHTOOL_GSTRINGS, names) ||
        !ask(fd, interface, ETHTOOL_GFEATURES, states))
        return;
    for (size_t i = 0; i < count; i++)
        for (size_t known = 0; known < FEATURE_COUNT; known++)
            if (strncmp((const char *)names->data + i * ETH_GSTRING_LEN, features[known].name,
                        ETH_GSTRING_LEN) == 0)
                card->features[known] = state_of(&states->features[i / 32], 1U << (i % 32));
}

static void judge_speed(patient *self, const struct ethtool_cmd *link)
{
    const char *name = self->interface.name;
    double speed = ethtool_cmd_speed(link) * 1e6 / 8;

    if (link->duplex == DUPLEX_HALF) {
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "half-duplex",
                                     "%s runs at half duplex", name);
        finding_cause(found, "Negotiation failed, and NAKs collide with data.");
        finding_fix(found, "sudo ethtool -s %s autoneg on  # and likewise on the switch", name);
    } else if ((double)self->config.rate > speed) {
        g_autofree char *rate = g_strdup_printf("%.0fMbit", ethtool_cmd_speed(link) * 0.8);
        finding *found =
            finding_add(self->findings, SEVERITY_PROBLEM, "link-too-slow",
                        "The rate of %s is over the %s of %s",
                        tool_rate((double)self->config.rate).text, tool_rate(speed).text, name);
        finding_cause(found, "The excess is dropped, and repairs need room too.");
        suggest_option(self, found, "rate", rate);
    } else {
        finding_add(self->findings, SEVERITY_OK, "speed", "%s runs at %s", name,
                    tool_rate(speed).text);
    }
}

static void judge_ring(patient *self, const struct ethtool_ringparam *ring)
{
    const pgm_config *config = &self->config;
    double packet_rate = (double)config->rate / (config->mtu ? config->mtu : 1500);
    double needed = config->rate ? packet_rate * RING_LASTS_US / G_USEC_PER_SEC : AMPLE_RING;

    if (ring->rx_pending >= needed || ring->rx_pending >= ring->rx_max_pending) {
        finding_add(self->findings, SEVERITY_OK, "ring", "The receive ring holds %u of %u packets",
                    ring->rx_pending, ring->rx_max_pending);
        return;
    }
    finding *found = finding_add(self->findings, config->rate ? SEVERITY_WARNING : SEVERITY_NOTE,
                                 "small-ring", "The receive ring holds %u packets of a possible %u",
                                 ring->rx_pending, ring->rx_max_pending);
    finding_cause(found, "At this rate it overflows if the kernel is busy for a few milliseconds. "
                         "Changing it takes the link down for a moment.");
    finding_fix(found, "sudo ethtool -G %s rx %u", self->interface.name, ring->rx_max_pending);
}

static void judge_coalescing(patient *self, const struct ethtool_coalesce *coalescing)
{
    const struct tool_text delay = tool_duration(coalescing->rx_coalesce_usecs / 1e6);
    bool is_adaptive = coalescing->use_adaptive_rx_coalesce;

    if (!is_adaptive && coalescing->rx_coalesce_usecs < SLOW_INTERRUPT_US) {
        finding_add(self->findings, SEVERITY_OK, "interrupts", "Interrupts wait at most %s",
                    delay.text);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_NOTE, "coalescing", "Interrupts wait %s",
                                 is_adaptive ? "longer under load" : delay.text);
    finding_cause(found, "That saves processor time, and delays every packet, NAK and repair.");
    finding_fix(found, "sudo ethtool -C %s %srx-usecs 10  # if latency matters more",
                self->interface.name, is_adaptive ? "adaptive-rx off " : "");
}

static void judge_pause(patient *self, const struct ethtool_pauseparam *pause)
{
    if (!pause->rx_pause && !pause->tx_pause) {
        finding_add(self->findings, SEVERITY_OK, "pause", "Pause frames are off");
        return;
    }
    finding *found =
        finding_add(self->findings, SEVERITY_NOTE, "pause-frames", "Pause frames are on");
    finding_cause(found, "If the switch heeds them, one slow receiver can stop the source, and "
                         "with it the whole group.");
    finding_fix(found, "sudo ethtool -A %s autoneg off rx off tx off", self->interface.name);
}

static void judge_features(patient *self, const feature_state *states)
{
    g_autoptr(GString) on = g_string_new(NULL);

    for (size_t i = 0; i < FEATURE_COUNT && self->config.offload && !self->endpoint.is_raw; i++) {
        if (states[i] == FEATURE_ON)
            g_string_append_printf(on, "%s%s", on->len ? ", " : "", features[i].name);
        if (states[i] != FEATURE_OFF ||
            !(i == FEATURE_GRO ? self->config.can_receive : self->config.can_send))
            continue;
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "offload-off", "%s is off",
                                     features[i].name);
        finding_cause(found, "When on, it %s. That matters at high rates.", features[i].purpose);
        finding_fix(found, "sudo ethtool -K %s %s on", self->interface.name, features[i].name);
    }
    if (on->len)
        finding_add(self->findings, SEVERITY_OK, "offloads", "Offloads on: %s", on->str);
}

void judge_device(patient *self, const device *card)
{
    g_autoptr(GString) untold = g_string_new(NULL);
    uint32_t megabits = ethtool_cmd_speed(&card->speed);

    if (card->has_speed && megabits != 0 && megabits != (uint32_t)SPEED_UNKNOWN)
        judge_speed(self, &card->speed);
    else
        g_string_append(untold, ", speed");
    if (card->has_ring && card->ring.rx_max_pending)
        judge_ring(self, &card->ring);
    else
        g_string_append(untold, ", ring size");
    if (card->has_coalescing)
        judge_coalescing(self, &card->coalescing);
    else
        g_string_append(untold, ", coalescing");
    if (card->has_pause)
        judge_pause(self, &card->pause);
    else
        g_string_append(untold, ", pause frames");
    judge_features(self, card->features);
    if (untold->len)
        finding_add(self->findings, SEVERITY_NOTE, "device-silent", "%s does not tell its %s",
                    self->interface.name, untold->str + strlen(", "));
}

void check_device(patient *self)
{
    const char *name = self->interface.name;
    device card = { 0 };

    if (self->interface.flags & IFF_LOOPBACK)
        return;
    int fd = socket(self->family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        card.has_speed = ask(fd, name, ETHTOOL_GSET, &card.speed);
        card.has_ring = ask(fd, name, ETHTOOL_GRINGPARAM, &card.ring);
        card.has_coalescing = ask(fd, name, ETHTOOL_GCOALESCE, &card.coalescing);
        card.has_pause = ask(fd, name, ETHTOOL_GPAUSEPARAM, &card.pause);
        read_features(fd, name, &card);
        close(fd);
    }
    judge_device(self, &card);
}
