/* Congestion control, which follows the path, and flow control, which follows the reader. */
#include "support.h"

TEST(a_sender_finds_the_bottleneck)
{
    const struct {
        unsigned megabits;
        const char *path;
    } cases[] = {
        { 100, "--messages 15000 --delay 100us" },
        { 100, "--messages 15000 --delay 5ms" },
        { 10, "--messages 8000 --delay 20ms --queue 64KiB" },
        { 1, "--messages 1500 --delay 1ms --queue 32KiB" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done = simulate("--receivers 2 %s --bottleneck %uMbit --options congestion=on "
                                   "--expect-all",
                                   cases[i].path, cases[i].megabits);
        assert_at_least(run_goodput(&done->receivers[1]), 0.8 * cases[i].megabits * MBIT);
        assert_at_most(done->repairs.packets, (double)done->data.packets / 10);
    }
}

TEST(a_long_fast_path_is_filled_within_a_second)
{
    run *test = prepare("--receivers 1 --messages 50000 --bottleneck 500Mbit --delay 20ms "
                        "--queue 2MiB --options congestion=on --expect-all");
    sim_run_for(test->world, SIM_SECOND);
    const uint64_t early_bytes = test->data.bytes;
    sim_run_for(test->world, SIM_SECOND / 2);
    assert_at_least(2 * (test->data.bytes - early_bytes), 400 * MBIT);
    assert_at_most(complete(test)->repairs.packets, 500);
}

TEST(classic_sockets_follow_congestion_too)
{
    const run *done = simulate("--receivers 2 --messages 3000 --size 100-9000 --bottleneck 20Mbit "
                               "--queue 64KiB --api classic --options congestion=on --hold 2s "
                               "--expect-all");
    assert_at_least(run_goodput(&done->receivers[1]), 14 * MBIT);
    assert_at_most(done->repairs.packets, (double)done->data.packets / 10);
}

TEST(the_slowest_receiver_sets_the_pace)
{
    run *test = prepare("--receivers 4 --messages 6000 --bandwidth 100Mbit --queue 64KiB "
                        "--for r3:bandwidth=10Mbit --options congestion=on --expect-all");
    /* Until its first NAK is heard, the source follows another and overruns it. */
    sim_run_for(test->world, 2 * SIM_SECOND);
    const uint64_t early_repairs = test->repairs.packets;
    const run *done = complete(test);
    assert_between(rate_of(&done->data), 8 * MBIT, 11 * MBIT);
    assert_has(flags_of(&done->receivers[2]), PGM_RECEIVER_ACKER);
    assert_at_most(early_repairs, 1000);
    assert_at_most(done->repairs.packets - early_repairs, (double)done->data.packets / 100);
}

TEST(two_senders_share_a_link)
{
    run *test = prepare("--sources 2 --receivers 1 --messages 8000 --bandwidth 20Mbit --delay 5ms "
                        "--queue 64KiB --options congestion=on --expect-all");
    sim_run_for(test->world, 6 * SIM_SECOND);
    assert_between((double)test->sources[0].messages / (double)test->sources[1].messages, 0.5, 2);
    assert_at_least(run_goodput(&complete(test)->receivers[0]), 16 * MBIT);
}

TEST(a_set_rate_is_still_the_ceiling)
{
    const run *done = simulate("--receivers 2 --messages 3000 --options congestion=on&rate=5Mbit");
    assert_between(rate_of(&done->data), 4.7 * MBIT, 5.15 * MBIT);
}

TEST(the_group_goes_on_when_the_acker_dies)
{
    const char *const fates[] = { "kill", "cut", "mute" };
    for (size_t i = 0; i < G_N_ELEMENTS(fates); i++) {
        const run *done =
            simulate("--receivers 3 --messages 6000 --bottleneck 50Mbit --queue 64KiB "
                     "--for r1:bandwidth=10Mbit --at 1s:r1:%s "
                     "--options congestion=on&flow=off",
                     fates[i]);
        assert_exactly(done->receivers[2].messages, 6000);
        assert_at_most(done->receivers[2].last_time - SIM_START, 4 * SIM_SECOND);
    }
}

TEST(the_floor_holds_and_names_who_is_left_behind)
{
    const run *done = simulate("--receivers 3 --messages 10000 --bandwidth 100Mbit --queue 64KiB "
                               "--for r2:bandwidth=2Mbit --options min-rate=20Mbit&events=on");
    assert_at_least(rate_of(&done->data), 19 * MBIT);
    assert_string_equal(event_of(&done->sources[0], PGM_EVENT_RECEIVER_LEFT_BEHIND)->address,
                        "10.1.0.3");
    assert_has(flags_of(&done->receivers[1]), PGM_RECEIVER_LEFT_BEHIND);
    assert_false(flags_of(&done->receivers[0]) & PGM_RECEIVER_LEFT_BEHIND);
    assert_exactly(done->receivers[0].messages, 10000);
}

TEST(one_left_behind_does_not_slow_the_repairs_of_others)
{
    const run *done = simulate("--receivers 2 --messages 6000 --for r1:loss=3%% --queue 64KiB "
                               "--for r2:bandwidth=2Mbit --options min-rate=20Mbit");
    assert_exactly(done->receivers[0].messages, 6000);
    assert_at_most(done->receivers[0].longest_delay, 200 * SIM_MS);
    assert_at_most(done->naks.packets, 2 * done->data.packets);
}

TEST(a_floor_below_the_bottleneck_leaves_nobody_behind)
{
    const run *done = simulate("--receivers 2 --messages 5000 --bottleneck 20Mbit --queue 64KiB "
                               "--options min-rate=2Mbit&events=on --expect-all");
    assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_LEFT_BEHIND), 0);
}

TEST(no_feedback_means_the_fallback_rate)
{
    run *test = prepare("--receivers 2 --messages 3000 --at 0:r:mute "
                        "--options congestion=on&fallback-rate=4Mbit --expect-all");
    struct pgm_socket_stats stats;
    sim_run_for(test->world, 4 * SIM_SECOND);
    assert_true(pgm_get_stats(test->sources[0].sock, &stats, sizeof stats));
    assert_exactly(stats.congestion_state, PGM_CONGESTION_NO_FEEDBACK);
    assert_between(rate_of(&complete(test)->data), 3.5 * MBIT, 4.12 * MBIT);
}

TEST(feedback_that_returns_ends_the_fallback)
{
    const run *done = simulate("--receivers 2 --messages 8000 --bottleneck 50Mbit --at 0+2s:r:mute "
                               "--options congestion=on&fallback-rate=1Mbit --expect-all");
    assert_at_most(done->receivers[0].last_time - SIM_START, 5.5 * SIM_SECOND);
}

TEST(random_loss_does_not_choke_a_lan_transfer)
{
    const run *done = simulate("--receivers 3 --messages 8000 --loss 5%% --bottleneck 1Gbit "
                               "--options congestion=on --expect-all");
    assert_at_least(run_goodput(&done->receivers[0]), 30 * MBIT);
}

TEST(a_slow_reader_slows_the_source_and_loses_nothing)
{
    const char *const styles[] = { "poll", "blocking", "classic" };
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate("--receivers 2 --messages 5000 --for r1:read-time=2ms --api %s "
                                   "--options flow=on&rate=20Mbit&window=500 --expect-all",
                                   styles[i]);
        assert_between(done->receivers[0].last_time - SIM_START, 10 * SIM_SECOND, 11 * SIM_SECOND);
        assert_at_least(done->sources[0].stats.congested_us, SIM_SECOND);
        assert_true(done->sources[0].has_finished_well);
        assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_FLOW | PGM_RECEIVER_DONE);
    }
}

TEST(without_flow_control_a_slow_reader_loses_data)
{
    const run *done = simulate("--receivers 2 --messages 5000 --for r1:read-time=2ms "
                               "--options rate=20Mbit&window=500");
    assert_at_least(done->receivers[0].messages_lost, 1000);
    assert_exactly(done->receivers[1].messages, 5000);
}

TEST(flow_control_outlasts_loss_and_a_stall)
{
    simulate("--receivers 3 --messages 2000 --size 0-30000 --loss 10%% --return-loss 10%% "
             "--at 200ms+5s:r2:stall --options congestion=on&window=300 --expect-all");
}

TEST(a_message_larger_than_the_flow_window_does_not_deadlock)
{
    simulate("--receivers 2 --messages 3 --size 2MB --options flow=on&rate=100Mbit "
             "--for s:options=window=300 --expect-all");
}

TEST(only_receivers_that_ask_are_waited_for)
{
    const run *done = simulate("--receivers 2 --messages 3000 --for r1:read-time=10ms "
                               "--options window=300 --for s:options=flow=on "
                               "--for r2:options=flow=on");
    assert_at_least(rate_of(&done->data), 9.5 * MBIT);
}

TEST(a_reader_that_stops_is_evicted)
{
    const char *const fates[] = { "500ms+30s:r1:stall", "500ms:r1:kill" };
    for (size_t i = 0; i < G_N_ELEMENTS(fates); i++) {
        const run *done = simulate("--receivers 2 --messages 3000 --at %s "
                                   "--options flow=on&window=300&evict=2s&events=on",
                                   fates[i]);
        const struct pgm_event *eviction = event_of(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_JOINED), 2);
        assert_string_equal(eviction->address, "10.1.0.2");
        assert_between(eviction->time_us, 2.4 * SIM_SECOND, 3.2 * SIM_SECOND);
        assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_EVICTED);
        assert_has(flags_of(&done->receivers[1]), PGM_RECEIVER_DONE);
        assert_false(done->sources[0].has_finished_well);
        assert_exactly(done->receivers[1].messages, 3000);
    }
}

TEST(a_late_receiver_is_not_counted_as_complete)
{
    const run *done = simulate("--receivers 2 --for r2:start=500ms --options flow=on");
    assert_has(flags_of(&done->receivers[1]), PGM_RECEIVER_INCOMPLETE);
    assert_false(flags_of(&done->receivers[0]) & PGM_RECEIVER_INCOMPLETE);
}

TEST(a_receiver_that_closes_is_not_waited_for)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "flow=on", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "flow=on&window=50", PGM_SENDER);
    send_text(source, "hello");
    expect_text(receiver, "hello");
    sim_run_for(world, 100 * SIM_MS);
    pgm_close(receiver, true);
    for (int i = 0; i < 500; i++)
        send_text(source, "anybody?");
    assert_at_most(sim_now(world) - SIM_START, SIM_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST_OF_BOTH_CONTROLLERS(a_sender_finds_the_bottleneck),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_long_fast_path_is_filled_within_a_second),
        SIM_TEST_OF_BOTH_CONTROLLERS(classic_sockets_follow_congestion_too),
        SIM_TEST_OF_BOTH_CONTROLLERS(the_slowest_receiver_sets_the_pace),
        SIM_TEST_OF_BOTH_CONTROLLERS(two_senders_share_a_link),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_set_rate_is_still_the_ceiling),
        SIM_TEST_OF_BOTH_CONTROLLERS(the_group_goes_on_when_the_acker_dies),
        SIM_TEST_OF_BOTH_CONTROLLERS(the_floor_holds_and_names_who_is_left_behind),
        SIM_TEST_OF_BOTH_CONTROLLERS(one_left_behind_does_not_slow_the_repairs_of_others),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_floor_below_the_bottleneck_leaves_nobody_behind),
        SIM_TEST_OF_BOTH_CONTROLLERS(no_feedback_means_the_fallback_rate),
        SIM_TEST_OF_BOTH_CONTROLLERS(feedback_that_returns_ends_the_fallback),
        SIM_TEST_OF_BOTH_CONTROLLERS(random_loss_does_not_choke_a_lan_transfer),
        SIM_TEST(a_slow_reader_slows_the_source_and_loses_nothing),
        SIM_TEST(without_flow_control_a_slow_reader_loses_data),
        SIM_TEST_OF_BOTH_CONTROLLERS(flow_control_outlasts_loss_and_a_stall),
        SIM_TEST(a_message_larger_than_the_flow_window_does_not_deadlock),
        SIM_TEST(only_receivers_that_ask_are_waited_for),
        SIM_TEST(a_reader_that_stops_is_evicted),
        SIM_TEST(a_late_receiver_is_not_counted_as_complete),
        SIM_TEST(a_receiver_that_closes_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
