/* Each wait follows from the path, the rate and what the other side has said. */
#include "script.h"

static void expect_all_for_seeds(unsigned last_seed, const char *flags)
{
    for (unsigned seed = 1; seed <= last_seed; seed++)
        simulate("--expect-all --seed %u %s", seed, flags);
}

static uint64_t time_to_close(const char *flags)
{
    const run *done = simulate("--expect-all %s", flags);
    assert_true(done->sources[0].has_finished_well);
    return done->sources[0].finish_time;
}

TEST(a_closing_source_outlasts_the_back_off_of_a_crowd)
{
    expect_all_for_seeds(
        20, "--receivers 30 --delay 50ms --loss 5% --messages 300 --options rate=20Mbit");
}

TEST(a_closing_source_waits_for_a_receiver_that_it_has_yet_to_hear)
{
    expect_all_for_seeds(10, "--receivers 1 --messages 20 --delay 160ms --loss 5% "
                             "--options linger=60s");
    expect_all_for_seeds(10, "--receivers 1 --messages 20 --delay 1s --loss 10%");
    expect_all_for_seeds(1, "--receivers 1 --messages 20 --delay 1s --api classic "
                            "--options unicast=on --for r:options=from=10.1.0.1");
    expect_all_for_seeds(10, "--receivers 2 --messages 20 --for r2:delay=300ms --for r2:loss=10%");
    expect_all_for_seeds(10, "--receivers 2 --messages 20 --for r2:delay=1s --for r2:loss=10% "
                             "--options linger=60s");
}

TEST(a_far_receiver_makes_itself_known_before_it_loses_anything)
{
    run *test =
        prepare("--receivers 3 --messages 100 --interval 50ms --for r3:delay=1s --expect-all");
    sim_drop(test->world, test->receivers[2].host, PGM_ODATA, 99, 1);
    assert_exactly(complete(test)->repairs.packets, 1);
}

TEST(a_far_receiver_makes_itself_known_on_the_path_that_works)
{
    expect_all_for_seeds(5, "--receivers 1 --messages 300 --loss 5% --shared-loss 5% --delay 1s "
                            "--options redundant=eth1&rate=2Mbit --at 1005ms:r1:cut1");
}

TEST(a_source_that_was_paused_does_not_cost_a_receiver_its_budget)
{
    expect_all_for_seeds(20, "--receivers 1 --messages 200 --loss 10% --delay 5ms "
                             "--options rate=1Gbit&linger=60s --for r:options=budget=5s "
                             "--at 13ms+2s:s1:freeze");
}

TEST(a_close_on_a_local_network_is_quick)
{
    assert_at_most(time_to_close("--messages 1 --options ttl=1"), 950 * SIM_MS);
    assert_at_most(time_to_close("--messages 2000"), 350 * SIM_MS);
    assert_at_most(time_to_close("--messages 3000 --loss 5%"), 750 * SIM_MS);
    assert_at_most(time_to_close("--messages 1 --api classic --options ttl=1"), 350 * SIM_MS);
    assert_at_most(time_to_close("--messages 1 --for r:options=passive=on"), 2350 * SIM_MS);
}

TEST(a_source_that_knows_its_audience_waits_for_no_stranger)
{
    assert_at_most(time_to_close("--receivers 3 --messages 1 --options flow=on&audience=3"),
                   350 * SIM_MS);
    assert_at_least(time_to_close("--receivers 3 --messages 1 --options flow=on&audience=4"),
                    2200 * SIM_MS);
}

TEST(a_receiver_that_was_paused_is_not_taken_for_a_far_one)
{
    const char *const controls[] = { "flow=on", "congestion=on", "flow=off" };
    for (size_t i = 0; i < G_N_ELEMENTS(controls); i++) {
        g_autofree char *flags = g_strdup_printf("--receivers 2 --messages 1000 --interval 10ms "
                                                 "--options %s --for r:options=flow=%s "
                                                 "--at 1s+8s:r1:freeze",
                                                 controls[i], i < 2 ? "on" : "off");
        assert_at_most(time_to_close(flags), 750 * SIM_MS);
    }
    /* The source waits out this pause at the end, and leaves soon after. */
    assert_at_most(time_to_close("--receivers 2 --messages 1400 --at 200ms+18s:r1:freeze "
                                 "--options flow=on&evict=30s"),
                   18 * SIM_SECOND);
}

TEST(few_of_a_large_group_greet_the_source)
{
    assert_at_most(simulate("--receivers 1000 --messages 5")->feedback.packets, 20);
    run *test = prepare("--receivers 1000 --messages 0 --hold 1s");
    sim_drop(test->world, NULL, PGM_SPM, 3, 1);
    assert_at_most(complete(test)->feedback.packets, 100);
}

TEST(a_passive_receiver_waits_for_the_parity_of_a_slow_stream)
{
    expect_all_for_seeds(1, "--receivers 1 --messages 3000 --loss 1% "
                            "--options fec=16+4&passive=on&rate=100kbit");
    expect_all_for_seeds(3, "--receivers 1 --messages 40 --size 20000 --loss 1% "
                            "--options fec=64+8&passive=on&rate=100kbit");
}

TEST(waits_stretch_to_the_lowest_rate)
{
    expect_all_for_seeds(20, "--receivers 2 --messages 20 --options rate=1kbit --loss 10%");
    expect_all_for_seeds(5, "--receivers 2 --messages 20 --options total-rate=1kbit --loss 10%");
    expect_all_for_seeds(3, "--receivers 1 --messages 1 --size 1MiB --loss 40% "
                            "--options rate=100kbit&repair-rate=25kbit");
}

TEST(a_long_round_trip_is_learnt)
{
    const run *done = simulate("--receivers 1 --messages 300 --interval 50ms --delay 1s --loss 5%% "
                               "--expect-all");
    assert_between(done->receivers[0].totals.round_trip_us, 2 * SIM_SECOND, 2.1 * SIM_SECOND);
    assert_at_most(done->repairs.packets, 1.5 * (double)done->receivers[0].totals.gaps);
}

TEST(a_source_that_speaks_rarely_is_neither_silent_nor_gone)
{
    const char *const intervals[] = { "30s", "10min" };
    for (size_t i = 0; i < G_N_ELEMENTS(intervals); i++) {
        const run *done = simulate("--receivers 1 --messages 2 --interval 30min --expect-all "
                                   "--options events=on&spm=%s",
                                   intervals[i]);
        assert_exactly(done->receivers[0].events->len, 2);
    }
}

TEST(a_source_that_has_left_is_the_cause_and_not_the_retries)
{
    const char *const endings[] = { "--options linger=0", "--options linger=0 --api classic",
                                    "--at 300ms:s1:kill", "--at 300ms+1s:s1:restart --hold 5s" };
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        const run *done =
            simulate("--receivers 1 --messages 400 --delay 160ms --loss 5%% %s", endings[i]);
        assert_exactly(done->receivers[0].loss_causes, PGM_LOSS_SOURCE_GONE);
    }
}

TEST(a_source_that_is_heard_but_never_answers_spends_the_retries)
{
    const run *done = simulate("--receivers 1 --loss 5%% --at 10ms:r1:mute --hold 60s");
    assert_exactly(done->receivers[0].loss_causes, PGM_LOSS_RETRIES_SPENT);
}

TEST(a_full_queue_on_the_path_spends_no_retries)
{
    const run *done = simulate("--receivers 1 --messages 200 --size 200 --loss 5%% --expect-all "
                               "--bandwidth 5kbit --queue 64KiB --options rate=10kbit");
    assert_at_least(done->receivers[0].longest_delay, 30 * SIM_SECOND);
    assert_at_most(done->repairs.packets, 3 * done->receivers[0].totals.gaps);
}

TEST(the_first_naks_on_a_long_path_are_not_repeated_early)
{
    const run *done = simulate("--receivers 1 --messages 100 --delay 1s --loss 5%% --expect-all "
                               "--options retries=3");
    assert_at_most(done->requests, 1.5 * (double)done->receivers[0].totals.gaps);
}

TEST(an_outage_just_after_the_fin_is_waited_out)
{
    expect_all_for_seeds(5, "--receivers 3 --messages 20 --loss 20% --at 12ms+7s:s1:down "
                            "--options rate=1Gbit");
}

TEST(a_far_source_that_was_killed_is_given_up_in_20_seconds)
{
    const run *done = simulate("--receivers 1 --messages 5000 --delay 1s --loss 5%% "
                               "--at 4s:s1:kill");
    assert_exactly(done->receivers[0].loss_causes, PGM_LOSS_SOURCE_GONE);
    assert_at_most(done->receivers[0].last_time - SIM_START, 28 * SIM_SECOND);
}

TEST(kernel_drops_are_named_however_late_the_gap_shows)
{
    const run *done = simulate("--receivers 1 --sources 2 --messages 200 --size 64 "
                               "--interval 0-200ms --buffer 16KiB --at 1s+8s:r1:freeze "
                               "--options passive=on");
    for (guint i = 0; i < done->receivers[0].events->len; i++)
        assert_has(g_array_index(done->receivers[0].events, struct pgm_event, i).causes,
                   PGM_LOSS_KERNEL_DROPS);
    assert_exactly(done->receivers[0].loss_reports, 2);
}

TEST(a_nak_that_cannot_leave_spends_no_retry)
{
    const char *flags = "--receivers 1 --messages 100 --interval 10ms --hold 40s --delay 5ms "
                        "--options retries=3";
    run *test = prepare("%s --at 107ms+15s:r1:down --expect-all", flags);
    sim_drop(test->world, NULL, PGM_ODATA, 8, 1);
    assert_exactly(complete(test)->receivers[0].messages, 100);
    test = prepare("%s --at 107ms+30s:r1:down", flags);
    sim_drop(test->world, NULL, PGM_ODATA, 8, 1);
    assert_exactly(complete(test)->receivers[0].loss_causes, PGM_LOSS_LINK_DOWN);
}

TEST(receivers_that_ask_at_different_times_do_not_slow_each_other)
{
    const run *done = simulate("--receivers 3 --messages 366 --size 200 --interval 2ms --loss 5%% "
                               "--delay 20ms --options receive-window=8 --expect-all");
    assert_at_most(done->receivers[0].totals.nak_backoff_us, 100 * SIM_MS);
    assert_at_most(done->receivers[0].last_time - SIM_START, 8 * SIM_SECOND);
}

TEST(a_passive_receiver_gets_an_opening_that_was_overtaken)
{
    expect_all_for_seeds(20, "--receivers 4 --messages 100 --size 200 --reorder 60% "
                             "--options passive=on&rate=1Gbit");
}

TEST(a_close_waits_for_a_link_that_is_down_and_for_one_that_is_slow)
{
    expect_all_for_seeds(1, "--receivers 1 --messages 1 --size 100000 --api classic "
                            "--at 36ms+9s:s1:down --options rate=2Mbit&max-message=1MiB");
    run *test = prepare("--receivers 1 --messages 1 --size 15000 --bottleneck 2kbit --expect-all "
                        "--options rate=1kbit");
    sim_drop(test->world, NULL, PGM_ODATA, 9, 1);
    complete(test);
}

TEST(renewals_of_subscriptions_do_not_fill_a_slow_link)
{
    const run *done = simulate("--receivers 4 --messages 100 --size 200 --bottleneck 10kbit "
                               "--queue 8KiB --loss 2%% --options rate=1kbit&unicast=on "
                               "--for r:options=from=10.1.0.1 --expect-all");
    assert_at_most(done->sources[0].host->out[0].packets, 1000);
}

TEST(repairs_for_others_do_not_crowd_a_small_window)
{
    const run *done = simulate("--receivers 4 --messages 500 --loss 2%% --delay 50ms --expect-all "
                               "--options rate=1Gbit --for r4:options=receive-window=128KiB "
                               "--for r1-3:loss=20%%");
    assert_at_most(done->receivers[3].last_time - SIM_START, 4 * SIM_SECOND);
}

TEST(the_spms_that_end_a_stream_make_way_for_repairs)
{
    const run *done = simulate("--seed 57153 --receivers 4 --messages 11 --size 200 --loss 10%% "
                               "--bottleneck 10kbit --queue 4KiB --at 159ms+1498ms:s1:freeze "
                               "--options rate=100kbit&congestion=on&unicast=on --expect-all "
                               "--for s:options=to=10.1.0.2,10.1.0.3,10.1.0.4,10.1.0.5");
    assert_at_most(done->repairs.packets, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_closing_source_outlasts_the_back_off_of_a_crowd),
        SIM_TEST(a_closing_source_waits_for_a_receiver_that_it_has_yet_to_hear),
        SIM_TEST(a_far_receiver_makes_itself_known_before_it_loses_anything),
        SIM_TEST(a_far_receiver_makes_itself_known_on_the_path_that_works),
        SIM_TEST(a_source_that_was_paused_does_not_cost_a_receiver_its_budget),
        SIM_TEST(a_close_on_a_local_network_is_quick),
        SIM_TEST(a_source_that_knows_its_audience_waits_for_no_stranger),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_receiver_that_was_paused_is_not_taken_for_a_far_one),
        SIM_TEST(few_of_a_large_group_greet_the_source),
        SIM_TEST(a_passive_receiver_waits_for_the_parity_of_a_slow_stream),
        SIM_TEST(waits_stretch_to_the_lowest_rate),
        SIM_TEST(a_long_round_trip_is_learnt),
        SIM_TEST(a_source_that_speaks_rarely_is_neither_silent_nor_gone),
        SIM_TEST(a_source_that_has_left_is_the_cause_and_not_the_retries),
        SIM_TEST(a_source_that_is_heard_but_never_answers_spends_the_retries),
        SIM_TEST(a_full_queue_on_the_path_spends_no_retries),
        SIM_TEST(the_first_naks_on_a_long_path_are_not_repeated_early),
        SIM_TEST(an_outage_just_after_the_fin_is_waited_out),
        SIM_TEST(a_far_source_that_was_killed_is_given_up_in_20_seconds),
        SIM_TEST(kernel_drops_are_named_however_late_the_gap_shows),
        SIM_TEST(a_nak_that_cannot_leave_spends_no_retry),
        SIM_TEST(receivers_that_ask_at_different_times_do_not_slow_each_other),
        SIM_TEST(a_passive_receiver_gets_an_opening_that_was_overtaken),
        SIM_TEST(a_close_waits_for_a_link_that_is_down_and_for_one_that_is_slow),
        SIM_TEST(renewals_of_subscriptions_do_not_fill_a_slow_link),
        SIM_TEST(repairs_for_others_do_not_crowd_a_small_window),
        SIM_TEST_OF_BOTH_CONTROLLERS(the_spms_that_end_a_stream_make_way_for_repairs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
