/* Unicast, and redundant paths. */
#include "support.h"

#define SUBSCRIBED "--options unicast=on --for r:options=from=10.1.0.1"

static bool block_multicast(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    (void)host;
    (void)data;
    return stage != SIM_ARRIVED || !pgm_addr_is_multicast(&packet->to);
}

static const run *complete_without_multicast(run *test)
{
    sim_add_filter(test->world, block_multicast, NULL);
    return complete(test);
}

TEST(a_source_sends_to_a_list)
{
    const run *done = complete_without_multicast(
        prepare("--receivers 3 --size 0-9000 --loss 5%% --options unicast=on --expect-all "
                "--for s:options=to=10.1.0.2,10.1.0.3,10.1.0.4"));
    assert_exactly(done->receivers[2].messages, 1000);
}

TEST(receivers_subscribe_and_get_the_first_message)
{
    const run *done = complete_without_multicast(prepare(
        "--receivers 3 --size 0-9000 --loss 5%% --return-loss 5%% --expect-all " SUBSCRIBED));
    assert_exactly(done->receivers[2].messages, 1000);
    assert_exactly(done->sources[0].stats.subscribers, 3);
}

TEST(subscriptions_work_with_congestion_control_and_fec)
{
    complete_without_multicast(prepare("--receivers 3 --loss 5%% --bottleneck 100Mbit --expect-all "
                                       "--options congestion=on&fec=16 " SUBSCRIBED));
}

TEST(no_data_flows_until_the_round_trip_is_confirmed)
{
    run *test = prepare("--receivers 1 " SUBSCRIBED);
    sim_host *receiver = test->receivers[0].host;
    receiver->in[0].is_cut = true;
    complete(test);
    assert_at_least(receiver->out[0].packets, 1);
    assert_at_most(receiver->in[0].packets, receiver->out[0].packets);
}

TEST(subscribers_are_capped)
{
    const run *done = simulate("--receivers 5 --for s:options=subscribers=3 " SUBSCRIBED);
    unsigned served = 0;
    for (int i = 0; i < 5; i++)
        served += done->receivers[i].messages > 0;
    assert_exactly(served, 3);
}

TEST(a_subscription_expires_unless_it_is_renewed)
{
    const run *done = simulate("--receivers 2 --messages 600 --interval 1s --at 5s:r1:kill "
                               "--expect-all " SUBSCRIBED);
    assert_exactly(done->sources[0].stats.subscribers, 1);
    assert_at_most(done->receivers[0].host->in[0].packets,
                   (double)done->receivers[1].host->in[0].packets / 5);
}

TEST(a_subscriber_finds_a_restarted_source)
{
    const run *done = simulate("--receivers 1 --messages 200 --interval 50ms "
                               "--at 3s+1s:s1:restart --expect-all " SUBSCRIBED);
    assert_at_least(done->receivers[0].messages, 250);
}

TEST(cutting_one_of_two_paths_loses_nothing_and_needs_no_nak)
{
    for (int path = 1; path <= 2; path++) {
        const run *done = simulate("--receivers 2 --size 0-9000 --at 300ms:r1:cut%d "
                                   "--options redundant=eth1 --expect-all",
                                   path);
        const struct pgm_socket_stats *stats = &done->receivers[0].stats;
        assert_exactly(done->naks.packets, 0);
        assert_at_least(path == 1 ? stats->path2_packets : stats->path1_packets,
                        2 * (path == 1 ? stats->path1_packets : stats->path2_packets));
    }
}

TEST(the_first_copy_wins)
{
    run *test = prepare("--receivers 1 --interval 2ms --options redundant=eth1 --expect-all");
    test->receivers[0].host->in[0].delay = 30 * SIM_MS;
    const node *receiver = &complete(test)->receivers[0];
    assert_exactly(receiver->totals.path2_first, 1000);
    assert_at_most(receiver->longest_delay, SIM_MS);
}

TEST(two_lossy_paths_need_few_repairs)
{
    const run *done =
        simulate("--receivers 1 --messages 4000 --loss 5%% --options redundant=eth1 --expect-all");
    assert_at_most(done->repairs.packets, 30);
}

TEST(naks_use_the_path_that_works)
{
    for (int path = 1; path <= 2; path++) {
        const run *done = simulate("--receivers 1 --messages 3000 --loss 5%% --at 300ms:r1:cut%d "
                                   "--options redundant=eth1 --expect-all",
                                   path);
        assert_at_most(done->receivers[0].longest_delay, 100 * SIM_MS);
    }
}

TEST(naks_avoid_a_path_that_works_one_way_only)
{
    for (int path = 0; path < 2; path++) {
        run *test =
            prepare("--receivers 1 --shared-loss 20%% --options redundant=eth1 --expect-all");
        test->receivers[0].host->out[path].is_cut = true;
        assert_at_least(complete(test)->repairs.packets, 20);
    }
}

TEST(a_source_with_one_link_down_goes_on)
{
    run *test = prepare("--receivers 1 --loss 5%% --options redundant=eth1&events=on --expect-all");
    sim_run_for(test->world, 300 * SIM_MS);
    test->sources[0].host->is_down[0] = true;
    assert_exactly(count_events(&complete(test)->sources[0], PGM_EVENT_LINK_DOWN), 0);
}

TEST(a_receiver_on_one_path_is_served_too)
{
    simulate("--receivers 2 --loss 5%% --for s:options=redundant=eth1 "
             "--for r1:options=redundant=eth1 --expect-all");
}

static bool passes_unless_spm_on_second_path(const sim_packet *packet,
                                             G_GNUC_UNUSED enum sim_stage stage,
                                             G_GNUC_UNUSED sim_host *host, G_GNUC_UNUSED void *data)
{
    return packet->pgm.type != PGM_SPM || packet->path == 0;
}

TEST(an_opening_spm_that_lags_on_the_other_path_is_no_restart)
{
    run *test =
        prepare("--receivers 1 --messages 5 --options redundant=eth1 --hold 3s --expect-all");
    test->receivers[0].host->in[0].delay = 500 * SIM_MS;
    sim_add_filter(test->world, passes_unless_spm_on_second_path, NULL);
    assert_exactly(complete(test)->receivers[0].messages, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_source_sends_to_a_list),
        SIM_TEST(receivers_subscribe_and_get_the_first_message),
        SIM_TEST_OF_BOTH_CONTROLLERS(subscriptions_work_with_congestion_control_and_fec),
        SIM_TEST(no_data_flows_until_the_round_trip_is_confirmed),
        SIM_TEST(subscribers_are_capped),
        SIM_TEST(a_subscription_expires_unless_it_is_renewed),
        SIM_TEST(a_subscriber_finds_a_restarted_source),
        SIM_TEST(cutting_one_of_two_paths_loses_nothing_and_needs_no_nak),
        SIM_TEST(the_first_copy_wins),
        SIM_TEST(an_opening_spm_that_lags_on_the_other_path_is_no_restart),
        SIM_TEST(two_lossy_paths_need_few_repairs),
        SIM_TEST(naks_use_the_path_that_works),
        SIM_TEST(naks_avoid_a_path_that_works_one_way_only),
        SIM_TEST(a_source_with_one_link_down_goes_on),
        SIM_TEST(a_receiver_on_one_path_is_served_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
