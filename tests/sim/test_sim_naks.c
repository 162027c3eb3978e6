/* NAK timers: quick in a small group, quiet in a large one, and calm on an untidy network. */
#include "support.h"

static double requests_per_shared_loss(const run *done)
{
    assert_at_least(run_shared_losses(done), 5);
    return (double)done->requests / (double)run_shared_losses(done);
}

TEST(repair_on_a_lan_takes_about_a_millisecond)
{
    const run *done =
        simulate("--receivers 1 --messages 20000 --size 64 --interval 100us --loss 1%% "
                 "--delay 50us --options rate=100Mbit --expect-all");
    assert_at_most(run_delivery_time(done, 0.99), 1500);
}

TEST(timers_stretch_to_a_long_path)
{
    for (uint64_t delay = 50; delay <= 450; delay += 200) {
        run *test = prepare("--receivers 1 --messages 10000 --loss 2%% --delay %ums --expect-all",
                            (unsigned)delay);
        const sim_link *link = &test->receivers[0].host->in[0];
        sim_run_for(test->world, 5 * SIM_SECOND);
        const uint64_t early_repairs = test->repairs.packets;
        const uint64_t early_losses = link->dropped;
        const run *done = complete(test);
        assert_at_most(done->repairs.packets - early_repairs,
                       1.25 * (double)(link->dropped - early_losses));
        const struct pgm_source_stats *totals = &done->receivers[0].totals;
        assert_at_most((double)totals->repair_time_us / (double)totals->repairs_received,
                       3 * delay * SIM_MS);
    }
}

TEST(repair_over_a_long_path_seldom_takes_a_third_round_trip)
{
    for (int seed = 1; seed <= 3; seed++) {
        const run *done = simulate(
            "--seed %d --receivers 1 --messages 60000 --interval 50us --size 100 --loss 2%% "
            "--return-loss 2%% --delay 20ms --options rate=1Gbit --expect-all",
            seed);
        const struct pgm_source_stats *totals = &done->receivers[0].totals;
        assert_at_most(run_delivery_time(done, 0.99), 130 * SIM_MS);
        assert_at_most(totals->repair_time_us, 45 * SIM_MS * totals->repairs_received);
        assert_at_most(done->repairs.packets, 1.1 * (double)totals->gaps);
        assert_at_most(done->sources[0].stats.repair_requests, 1.1 * (double)totals->gaps);
    }
}

TEST(the_low_latency_profile_shows_a_loss_at_once_and_costs_a_clean_path_nothing)
{
    const char *const feed =
        "--receivers 1 --messages 10000 --interval 100us --delay 10us "
        "--expect-all --options profile=low-latency&rate=unlimited&service=off";
    const uint64_t late =
        run_delivery_time(simulate("%s&loss-heartbeat=none --loss 3%%", feed), 0.99);
    assert_at_most(run_delivery_time(simulate("%s --loss 3%%", feed), 0.99), late - 60);
    assert_at_most(simulate("%s", feed)->receivers[0].totals.spms_received, 100);
}

TEST(timers_follow_a_path_that_gets_longer)
{
    run *test = prepare("--receivers 1 --messages 10000 --loss 2%% --expect-all");
    sim_run_for(test->world, 2 * SIM_SECOND);
    test->receivers[0].host->in[0].delay = test->receivers[0].host->out[0].delay = 50 * SIM_MS;
    const run *done = complete(test);
    assert_at_most(done->repairs.packets, 1.5 * (double)done->receivers[0].totals.gaps);
}

TEST(timers_that_the_program_sets_do_not_adapt)
{
    const run *done = simulate("--receivers 1 --messages 2000 --interval 100ms --loss 10%% "
                               "--options nak-backoff=40ms&order=arrival --hold 2s");
    const struct pgm_source_stats *totals = &done->receivers[0].totals;
    assert_between((double)totals->repair_time_us / (double)totals->repairs_received, 15 * SIM_MS,
                   35 * SIM_MS);
}

TEST(reordering_causes_no_storm)
{
    const run *done =
        simulate("--messages 5000 --reorder 20%% --options rate=100Mbit --expect-all");
    assert_at_least(done->receivers[0].totals.reordered, 500);
    assert_at_most(done->repairs.packets, 0.02 * 5000);
    assert_at_most(done->naks.packets, 0.05 * 5000);
}

TEST(duplication_causes_no_storm)
{
    const run *done = simulate("--messages 3000 --duplicate 50%% --expect-all");
    assert_at_least(done->receivers[0].totals.duplicates, 1000);
    assert_exactly(done->naks.packets, 0);
    const uint64_t plain = simulate("--messages 3000 --loss 1%%")->repairs.packets;
    done = simulate("--messages 3000 --loss 1%% --duplicate 50%% --expect-all");
    assert_at_most(done->repairs.packets, 1.5 * (double)plain);
}

TEST(jitter_causes_no_naks)
{
    assert_exactly(simulate("--jitter 20ms --interval 0-5ms --expect-all")->naks.packets, 0);
}

TEST(a_burst_of_loss_is_asked_for_in_lists)
{
    const run *done =
        simulate("--receivers 1 --messages 2000 --at 200ms+700ms:r1:cut --expect-all");
    assert_at_least(done->repairs.packets, 550);
    assert_at_most(done->repairs.packets, 1.05 * (double)done->receivers[0].totals.gaps);
    assert_at_most(done->naks.packets, (double)done->repairs.packets / 10);
}

TEST(lists_fit_a_small_mtu)
{
    const run *done = simulate("--receivers 1 --messages 2000 --size 100 --options mtu=200 "
                               "--at 50ms+50ms:r1:cut --expect-all");
    assert_at_least(done->repairs.packets, 200);
}

TEST(receivers_that_share_a_loss_send_under_ten_naks)
{
    for (int receivers = 10; receivers <= 1000; receivers *= 10) {
        const run *done = simulate("--receivers %d --messages 150 --size 100 --interval 20ms "
                                   "--shared-loss 15%% --delay 250us --expect-all",
                                   receivers);
        assert_at_most(requests_per_shared_loss(done), 9.99);
        assert_at_most(done->repairs.packets, 1.6 * (double)run_shared_losses(done));
        assert_at_least(done->receivers[0].totals.naks_suppressed, 5);
    }
}

TEST(a_thousand_receivers_that_join_at_once_share_an_spm)
{
    const run *done = simulate("--receivers 1000 --messages 100 --size 100 --interval 1500us "
                               "--for r:start=100ms --delay 250us --expect-all");
    assert_at_most(done->feedback.packets, 20);
}

TEST(a_deaf_source_is_asked_ever_more_slowly)
{
    const run *done = simulate("--receivers 1 --messages 3000 --loss 5%% --at 1s+2s:r1:mute "
                               "--expect-all");
    assert_at_most(done->naks.packets, 2000);
}

TEST(a_slow_queue_of_repairs_draws_few_repeated_naks)
{
    const run *done = simulate("--receivers 1 --messages 2000 --at 200ms+1500ms:r1:cut --hold 3min "
                               "--options repair-rate=100kbit --expect-all");
    assert_at_most(done->requests, 20 * done->repairs.packets);
}

TEST(the_counters_name_the_source_and_the_receiver)
{
    const run *done = simulate("--sources 2 --receivers 3 --for r2:loss=20%% --expect-all");
    for (int i = 0; i < 2; i++) {
        const GArray *known = done->sources[i].receivers;
        assert_exactly(known->len, 1);
        assert_string_equal(g_array_index(known, struct pgm_receiver_stats, 0).address, "10.1.0.4");
    }
    assert_exactly(done->sources[0].stats.repairs_sent + done->sources[1].stats.repairs_sent,
                   done->repairs.packets);
    assert_exactly(done->receivers[1].totals.naks_sent, done->naks.packets);
    assert_exactly(done->receivers[1].totals.packets_requested, done->requests);
    assert_exactly(done->receivers[1].totals.messages_delivered, 2000);
    assert_between(done->receivers[1].totals.gaps, 320, 480);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(repair_on_a_lan_takes_about_a_millisecond),
        SIM_TEST(timers_stretch_to_a_long_path),
        SIM_TEST(repair_over_a_long_path_seldom_takes_a_third_round_trip),
        SIM_TEST(the_low_latency_profile_shows_a_loss_at_once_and_costs_a_clean_path_nothing),
        SIM_TEST(timers_follow_a_path_that_gets_longer),
        SIM_TEST(timers_that_the_program_sets_do_not_adapt),
        SIM_TEST(reordering_causes_no_storm),
        SIM_TEST(duplication_causes_no_storm),
        SIM_TEST(jitter_causes_no_naks),
        SIM_TEST(a_burst_of_loss_is_asked_for_in_lists),
        SIM_TEST(lists_fit_a_small_mtu),
        SIM_TEST(receivers_that_share_a_loss_send_under_ten_naks),
        SIM_TEST(a_thousand_receivers_that_join_at_once_share_an_spm),
        SIM_TEST(a_deaf_source_is_asked_ever_more_slowly),
        SIM_TEST(a_slow_queue_of_repairs_draws_few_repeated_naks),
        SIM_TEST(the_counters_name_the_source_and_the_receiver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
