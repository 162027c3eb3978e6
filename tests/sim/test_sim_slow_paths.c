/* Congestion control floods no path, and one bad path does not hurt the group. */
#include "support.h"

#include <string.h>

static uint64_t finish_of(const node *receiver)
{
    return receiver->last_time - SIM_START;
}

TEST(a_deep_queue_does_not_hide_a_slow_receiver)
{
    const run *done = simulate("--receivers 2 --messages 20000 --options congestion=on "
                               "--for r1:bandwidth=2Mbit --card 1Gbit --expect-all");
    assert_exactly(done->receivers[0].host->in[0].dropped, 0);
    assert_at_least(run_goodput(&done->receivers[0]), 1.8 * MBIT);
    assert_at_most(done->receivers[0].longest_delay, 500 * SIM_MS);
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_slow_bottleneck_is_not_flooded)
{
    const struct {
        unsigned kilobits;
        const char *rest;
    } cases[] = {
        { 100, "--messages 500" },
        { 100, "--messages 500 --for r:options=flow=off" },
        { 100, "--messages 500 --queue 4KiB" },
        { 100, "--messages 500 --delay 300ms" },
        { 10, "--messages 100" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done =
            simulate("--receivers 1 --options congestion=on --bottleneck %ukbit %s --expect-all",
                     cases[i].kilobits, cases[i].rest);
        assert_at_least(run_goodput(&done->receivers[0]), 0.6 * cases[i].kilobits * MBIT / 1000);
        assert_at_most(done->repairs.packets, (double)done->data.packets / 2);
    }
}

TEST(repairs_keep_to_the_path_of_whoever_asks)
{
    const char *const backlogs[] = { "--options flow=off", "--at 11ms+3s:r1:cut" };
    for (size_t i = 0; i < G_N_ELEMENTS(backlogs); i++) {
        const run *done = simulate("--receivers 2 --messages 5000 --options congestion=on %s "
                                   "--for r1:bandwidth=2Mbit --card 1Gbit --expect-all",
                                   backlogs[i]);
        assert_between(done->repairs.packets, 4000, 7500);
        assert_at_most(finish_of(&done->receivers[0]), 40 * SIM_SECOND);
    }
}

TEST(a_path_that_the_rate_overloads_is_waited_for)
{
    const run *done = simulate("--receivers 2 --messages 10000 --for r1:bandwidth=5Mbit "
                               "--options flow=on&rate=100Mbit&window=1000 --expect-all");
    assert_at_least(run_goodput(&done->receivers[0]), 3 * MBIT);
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_receiver_that_gets_almost_nothing_is_evicted)
{
    const char *const controls[] = { "flow=on&rate=100Mbit", "congestion=on&rate=100Mbit" };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(controls); i++) {
        const run *done = simulate("--receivers 3 --messages 30000 --at 11ms:r1:loss=%u%% "
                                   "--options %s&window=5000&events=on",
                                   i % 2 ? 90 : 97, controls[i / 2]);
        assert_exactly(done->receivers[1].messages, 30000);
        assert_at_most(finish_of(&done->receivers[1]), 20 * SIM_SECOND);
        assert_at_most(done->repairs.packets, done->data.packets);
        assert_at_most(done->sources[0].finish_time, 20 * SIM_SECOND);
        assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_EVICTED | PGM_RECEIVER_LOSSY);
        assert_exactly(event_of(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED)->code,
                       PGM_RECEIVER_LOSSY);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_SMALL_MTU), 0);
    }
}

TEST(a_packet_is_not_repaired_without_end)
{
    const run *done = simulate("--receivers 2 --messages 50 --for r1:loss=97%% --hold 20s");
    assert_between(done->repairs.packets, 50, 17 * 50);
}

TEST(spms_leave_a_very_slow_link_to_the_data)
{
    const run *done = simulate("--receivers 2 --messages 30 --options congestion=on "
                               "--bottleneck 2kbit --queue 16KiB --loss 5%% --expect-all");
    assert_at_most(done->spms.bytes, done->data.bytes);
}

TEST(a_receiver_that_gets_half_is_waited_for)
{
    const run *done = simulate("--receivers 2 --messages 5000 --for r1:loss=50%% "
                               "--options flow=on&rate=100Mbit&window=200&evict=3s --expect-all");
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_reader_is_not_evicted_for_a_repair_that_the_source_withholds)
{
    run *test = prepare("--receivers 2 --messages 6000 --expect-all "
                        "--options flow=on&rate=100Mbit&window=200&spm=10s");
    sim_drop(test->world, test->receivers[0].host, PGM_ODATA, 5000, 1);
    sim_drop(test->world, test->receivers[0].host, PGM_RDATA, 5000, 24);
    assert_true(complete(test)->sources[0].has_finished_well);
}

TEST(a_small_mtu_is_named_and_costs_the_others_nothing)
{
    const char *const streams[] = {
        "--messages 2200 --options congestion=on",
        "--messages 3 --size 1MB --options congestion=on&max-message=1MB",
        "--messages 6000 --options flow=on&rate=100Mbit&window=1000",
        "--messages 6000 --size 100-1440 --options flow=on&rate=100Mbit&window=1000",
        "--messages 6000 --options rate=100Mbit",
        "--messages 6000 --options flow=on&rate=100Mbit&fec=16",
        "--messages 1 --options flow=on",
        "--messages 6000 --options flow=on&rate=100Mbit --for r1:loss=20%",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        const run *done =
            simulate("--receivers 2 --for r1:port-mtu=1400 --options events=on %s", streams[i]);
        const struct pgm_event *event = event_of(&done->sources[0], PGM_EVENT_RECEIVER_SMALL_MTU);
        char text[300];
        assert_string_equal(event->address, "10.1.0.2");
        assert_between(event->code, 1401, 1500);
        assert_non_null(strstr(pgm_event_describe(event, text, sizeof text), "MTU"));
        assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_SMALL_MTU);
        assert_exactly(done->receivers[1].messages, done->sources[0].messages);
        assert_at_most(finish_of(&done->receivers[1]), 1.2 * SIM_SECOND);
        assert_at_most(done->sources[0].finish_time, 4 * SIM_SECOND);
        assert_at_most(done->repairs.packets, 20 + (double)done->data.packets / 10);
    }
}

static void set_port_mtu(run *test, uint64_t mtu)
{
    test->receivers[0].host->in[0].mtu = mtu;
}

TEST(an_mtu_that_shrinks_and_is_mended_loses_nothing)
{
    run *test = prepare("--receivers 2 --messages 8000 --options flow=on&events=on --expect-all");
    sim_run_for(test->world, SIM_SECOND);
    set_port_mtu(test, 1400);
    sim_run_for(test->world, 3 * SIM_SECOND);
    set_port_mtu(test, 0);
    const run *done = complete(test);
    assert_exactly(event_of(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED)->code,
                   PGM_RECEIVER_SMALL_MTU);
    assert_exactly(flags_of(&done->receivers[0]) & (PGM_RECEIVER_SMALL_MTU | PGM_RECEIVER_EVICTED),
                   0);
    assert_true(done->sources[0].has_finished_well);
}

TEST(other_losses_are_not_taken_for_a_small_mtu)
{
    const char *const faults[] = { "--loss 40% --burst 4", "--at 0+2s:r:cut", "--loss 90%",
                                   "--bandwidth 1Mbit --queue 4KiB" };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        const run *done = simulate("--receivers 10 --messages 300 --size 100-1440 %s "
                                   "--options flow=on&events=on",
                                   faults[i]);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_SMALL_MTU), 0);
    }
}

TEST(the_healthy_keep_most_of_the_total_rate)
{
    const char *const sick[] = { "r1:loss=90%", "r1:loss=50%", "r1-2:loss=90%", "r1:loss=97%",
                                 "r1:loss=25%" };
    for (size_t i = 0; i < G_N_ELEMENTS(sick); i++) {
        const run *done = simulate("--receivers 3 --messages 8000 --for %s "
                                   "--options rate=20Mbit&total-rate=20Mbit",
                                   sick[i]);
        assert_exactly(done->receivers[2].messages, 8000);
        assert_at_least(run_goodput(&done->receivers[2]), 0.85 * 20 * MBIT);
    }
}

TEST(the_total_rate_does_not_cost_a_receiver_what_can_be_saved)
{
    simulate("--receivers 2 --messages 20000 --for r1:loss=25%% "
             "--options total-rate=20Mbit&window=2000 --expect-all");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST_OF_BOTH_CONTROLLERS(a_deep_queue_does_not_hide_a_slow_receiver),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_slow_bottleneck_is_not_flooded),
        SIM_TEST_OF_BOTH_CONTROLLERS(repairs_keep_to_the_path_of_whoever_asks),
        SIM_TEST(a_path_that_the_rate_overloads_is_waited_for),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_receiver_that_gets_almost_nothing_is_evicted),
        SIM_TEST(a_packet_is_not_repaired_without_end),
        SIM_TEST_OF_BOTH_CONTROLLERS(spms_leave_a_very_slow_link_to_the_data),
        SIM_TEST(a_receiver_that_gets_half_is_waited_for),
        SIM_TEST(a_reader_is_not_evicted_for_a_repair_that_the_source_withholds),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_small_mtu_is_named_and_costs_the_others_nothing),
        SIM_TEST(an_mtu_that_shrinks_and_is_mended_loses_nothing),
        SIM_TEST(other_losses_are_not_taken_for_a_small_mtu),
        SIM_TEST(the_healthy_keep_most_of_the_total_rate),
        SIM_TEST(the_total_rate_does_not_cost_a_receiver_what_can_be_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
