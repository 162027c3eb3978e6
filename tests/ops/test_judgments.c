/* pgmdoctor's judgment of what no testbed can stage: real cards, far clocks and long runs. */
#include "device.h"
#include "probe.h"

#include <pgm/ext.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static int set_up(void **state)
{
    patient *self = *state = g_new(patient, 1);

    patient_init(self, "epgm://239.192.0.1:7500?rate=2Gbit", PGM_SENDER | PGM_RECEIVER);
    g_strlcpy(self->interface.name, "eth9", IF_NAMESIZE);
    return 0;
}

static int tear_down(void **state)
{
    patient_clear(*state);
    g_free(*state);
    return 0;
}

/* Checks, and then forgets, the findings of that severity or worse. */
static void expect(patient *self, severity least, const char *ids, const char *in_last_fix)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    const char *fix = "";

    for (guint i = 0; i < self->findings->len; i++) {
        const finding *found = self->findings->pdata[i];
        if (found->severity >= least) {
            g_string_append_printf(seen, "%s%s", seen->len ? " " : "", found->id);
            fix = found->fix ? found->fix : "";
        }
    }
    assert_string_equal(seen->str, ids);
    assert_non_null(strstr(fix, in_last_fix));
    g_ptr_array_set_size(self->findings, 0);
}

static const device good_card = {
    .has_speed = true,
    .has_ring = true,
    .has_coalescing = true,
    .has_pause = true,
    .speed = { .speed = 10000, .duplex = DUPLEX_FULL },
    .ring = { .rx_pending = 1024, .rx_max_pending = 4096 },
    .coalescing.rx_coalesce_usecs = 8,
    .features = { FEATURE_ON, FEATURE_ABSENT, FEATURE_ON, FEATURE_UNKNOWN },
};

#define EXPECT_OF_CARD(change, ids, fix)         \
    do {                                         \
        device card = good_card;                 \
        card.change;                             \
        judge_device(*state, &card);             \
        expect(*state, SEVERITY_NOTE, ids, fix); \
    } while (0)

static void each_setting_of_a_card_is_judged(void **state)
{
    EXPECT_OF_CARD(ring.rx_pending = 4096, "", "");
    EXPECT_OF_CARD(ring.rx_pending = 256, "small-ring", "ethtool -G eth9 rx 4096");
    EXPECT_OF_CARD(speed.speed = 1000, "link-too-slow", ":7500?rate=800Mbit'");
    EXPECT_OF_CARD(speed.duplex = DUPLEX_HALF, "half-duplex", "autoneg on");
    EXPECT_OF_CARD(coalescing.rx_coalesce_usecs = 500, "coalescing", "-C eth9 rx-usecs");
    EXPECT_OF_CARD(coalescing.use_adaptive_rx_coalesce = 1, "coalescing", "adaptive-rx off");
    EXPECT_OF_CARD(pause.tx_pause = 1, "pause-frames", "ethtool -A eth9");
    EXPECT_OF_CARD(features[FEATURE_GRO] = FEATURE_OFF, "offload-off", "-K eth9 rx-gro on");
    EXPECT_OF_CARD(has_pause = false, "device-silent", "");
}

static void drops_of_the_past_are_notes_and_present_ones_warnings(void **state)
{
    const drop_counters before = { .udp_no_room = 5, .link_errors = 5 };
    drop_counters after = { .time_us = 1000000, .udp_no_room = 5, .link_errors = 5 };

    after.link_dropped = 2;
    check_drops(*state, &before, &after);
    expect(*state, SEVERITY_WARNING, "", "");
    check_drops(*state, &before, &after);
    expect(*state, SEVERITY_NOTE, "udp-drops interface-drops interface-errors", "show eth9");
    after.link_dropped = after.backlog = after.udp_checksum = 500;
    check_drops(*state, &before, &after);
    expect(*state, SEVERITY_WARNING, "udp-checksum interface-drops", "netdev_max_backlog");
}

static probe_record healthy_probe(uint32_t rounds, int64_t skew_us)
{
    probe_record record = {
        .is_heard = true, .mtu = 1500, .last_round = rounds - 1, .rounds = rounds, .nak_count = 40
    };

    for (size_t i = 0; i < PROBE_MOST_SIZES; i++)
        record.arrived[i] = rounds;
    for (uint32_t i = 0; i < record.nak_count; i++)
        record.naks[i] =
            (nak_record){ (int64_t)i * PROBE_ROUND_US, true, 80000 - skew_us, 80000 + skew_us };
    return record;
}

static void neither_distance_nor_skew_looks_like_arp(void **state)
{
    for (int64_t skew_us = -5000000; skew_us <= 5000000; skew_us += 5000000) {
        probe_record record = healthy_probe(3600, skew_us);
        judge_probe(*state, &record);
        expect(*state, SEVERITY_NOTE, "clock-skew", "");
        record.naks[0].up_us += 50000;
        judge_probe(*state, &record);
        expect(*state, SEVERITY_WARNING, "first-nak-delayed", "ip neighbour");
    }
}

static void naks_dropped_while_arp_fails_are_not_a_firewall(void **state)
{
    probe_record record = healthy_probe(50, 0);

    for (size_t i = 0; i < 30; i++)
        record.naks[i].is_answered = false;
    judge_probe(*state, &record);
    expect(*state, SEVERITY_WARNING, "first-nak-delayed", "");
}

static void even_loss_is_not_a_small_mtu(void **state)
{
    probe_record record = healthy_probe(50, 0);

    for (size_t i = 0; i < PROBE_MOST_SIZES; i++)
        record.arrived[i] = i < 9 ? 3 : 0;
    judge_probe(*state, &record);
    expect(*state, SEVERITY_WARNING, "path-loss", "");
    record = healthy_probe(3, 0);
    judge_probe(*state, &record);
    expect(*state, SEVERITY_OK, "inconclusive", "");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_setting_of_a_card_is_judged),
        TEST(drops_of_the_past_are_notes_and_present_ones_warnings),
        TEST(neither_distance_nor_skew_looks_like_arp),
        TEST(naks_dropped_while_arp_fails_are_not_a_firewall),
        TEST(even_loss_is_not_a_small_mtu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
