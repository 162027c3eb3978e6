/* The main job: everything arrives, from the first message to the last, or the loss is told. */
#include "support.h"

static const char *const styles[] = { "poll", "blocking", "classic", "classic-blocking" };

TEST(a_perfect_network_needs_no_feedback)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate("--receivers 3 --size 0-20000 --messages 300 --api %s "
                                   "--options rate=100Mbit --expect-all",
                                   styles[i]);
        assert_exactly(done->receivers[2].messages, 300);
        assert_exactly(done->naks.packets + done->repairs.packets, 0);
    }
}

TEST(every_style_of_program_is_repaired)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done =
            simulate("--receivers 3 --size 0-20000 --messages 500 --api %s --loss 5%% "
                     "--options rate=100Mbit --hold 5s --expect-all",
                     styles[i]);
        assert_at_least(done->repairs.packets, 50);
    }
}

TEST(both_families_and_raw_ip)
{
    simulate("--ipv6 --size 0-5000 --messages 200 --loss 5%% --expect-all");
    simulate("--raw --size 0-5000 --messages 200 --loss 5%% --expect-all");
    simulate("--raw --ipv6 --size 0-5000 --messages 200 --loss 5%% --expect-all");
}

TEST(sizes_around_the_packet_boundary)
{
    for (unsigned size = 1420; size <= 1452; size++)
        simulate("--receivers 1 --messages 20 --size %u --loss 10%% --expect-all", size);
    simulate("--receivers 1 --size 1420-1460 --loss 5%% --expect-all");
}

TEST(the_largest_message)
{
    const run *done = simulate("--receivers 1 --messages 2 --size 16MiB --loss 2%% "
                               "--options rate=1Gbit --expect-all");
    assert_exactly(done->receivers[0].bytes, 2 * PGM_MAX_MESSAGE);
}

TEST(a_message_over_the_limit_is_reported_and_the_rest_arrive)
{
    const run *done =
        simulate("--receivers 1 --messages 100 --size 100-50000 --for r:options=max-message=10000");
    assert_has(done->receivers[0].loss_causes, PGM_LOSS_TOO_LARGE);
    assert_between(done->receivers[0].messages, 50, 99);
    assert_exactly(done->receivers[0].messages + done->receivers[0].messages_lost, 100);
}

TEST(sequence_numbers_wrap)
{
    simulate("--receivers 3 --size 0-9000 --loss 10%% --options first-sqn=4294967000 --expect-all");
    simulate("--receivers 3 --size 0-9000 --loss 10%% --options first-sqn=2147483000 --expect-all");
}

TEST(many_sources_reach_one_receiver)
{
    const run *done = simulate("--sources 100 --receivers 1 --messages 10 --size 0-4000 --loss 5%% "
                               "--expect-all");
    assert_exactly(done->receivers[0].messages, 1000);
}

TEST(the_first_message_arrives_when_its_first_copy_is_lost)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        run *test = prepare("--receivers 1 --messages 5 --api %s --expect-all", styles[i]);
        sim_drop(test->world, NULL, PGM_ODATA, 0, 1);
        assert_exactly(complete(test)->repairs.packets, 1);
    }
}

TEST(the_first_message_arrives_when_all_opening_packets_are_lost)
{
    const run *done =
        simulate("--receivers 2 --at 0+100ms:r1:cut --options events=on --expect-all");
    assert_exactly(event_of(&done->receivers[0], PGM_EVENT_SOURCE_STARTED)->code, 1);
    assert_exactly(done->receivers[0].messages, 1000);
}

TEST(a_receiver_that_opens_while_its_source_is_idle_is_owed_the_first_message)
{
    static const char *const ways[] = { "", "--options unicast=on --for r:options=from=10.1.0.1",
                                        "--seal", "--for r:options=join=live" };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        run *test = prepare("--receivers 1 --messages 50 --idle 200ms --for r:start=100ms "
                            "--at 150ms+100ms:r1:cut --expect-all %s",
                            ways[i]);
        sim_drop(test->world, NULL, PGM_SPM, SIM_ANY, 5);
        assert_exactly(complete(test)->receivers[0].messages, 50);
    }
}

TEST(a_gap_waits_for_an_spm_before_it_spends_retries)
{
    run *test = prepare("--receivers 1 --messages 5 --hold 20s --options retries=2 --expect-all");
    sim_drop(test->world, NULL, PGM_ODATA, 2, 1);
    sim_drop(test->world, NULL, PGM_SPM, SIM_ANY, 15);
    complete(test);
}

TEST(a_lost_last_message_is_found_quickly)
{
    run *test = prepare("--receivers 1 --messages 200 --interval 2ms --hold 5s --expect-all");
    sim_drop(test->world, NULL, PGM_ODATA, 199, 1);
    assert_at_most(complete(test)->receivers[0].longest_delay, 20 * SIM_MS);
}

TEST(closing_lingers_to_repair_the_last_message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        run *test = prepare("--receivers 2 --messages 5 --api %s --expect-all", styles[i]);
        sim_drop(test->world, NULL, PGM_ODATA, 4, 1);
        sim_drop(test->world, NULL, PGM_RDATA, 4, 2);
        assert_true(complete(test)->sources[0].has_finished_well);
    }
}

TEST(lingering_is_short_when_nobody_asks)
{
    assert_at_most(simulate("--messages 5 --hold 2s --expect-all")->sources[0].finish_time,
                   SIM_SECOND / 2);
}

TEST(lingering_is_bounded_when_somebody_never_stops_asking)
{
    run *test = prepare("--receivers 1 --messages 5 --options linger=700ms&retries=255");
    sim_drop(test->world, NULL, PGM_ODATA, 4, 1);
    sim_drop(test->world, NULL, PGM_RDATA, 4, SIM_ANY);
    const run *done = complete(test);
    assert_at_most(done->sources[0].finish_time, 710 * SIM_MS);
    assert_false(done->sources[0].has_finished_well);
    assert_exactly(done->receivers[0].messages_lost, 1);
}

TEST(a_source_that_only_sends_still_repairs)
{
    sim_world *world = new_world(1);
    sim_host *far = sim_add_host(world);
    pgm_sock_t *receiver = must_open(far, "", PGM_RECEIVER);
    pgm_sock_t *source = sim_open_classic(sim_add_host(world), "", PGM_SENDER, AF_INET, 0);
    struct pgm_source_stats totals;
    sim_drop(world, far, PGM_ODATA, 3, 1);
    for (int i = 0; i < 100; i++) {
        send_text(source, "tick");
        sim_run_for(world, SIM_MS);
    }
    assert_true(pgm_get_source_totals(receiver, &totals, sizeof totals));
    assert_exactly(totals.repairs_received, 1);
}

TEST(what_cannot_be_repaired_is_reported_and_delivery_goes_on)
{
    run *test = prepare("--receivers 1 --messages 50 --hold 60s --options retries=3");
    sim_drop(test->world, NULL, PGM_ODATA, 20, 1);
    sim_drop(test->world, NULL, PGM_RDATA, 20, SIM_ANY);
    const node *receiver = &complete(test)->receivers[0];
    const struct pgm_event *loss = event_of(receiver, PGM_EVENT_LOSS);
    assert_exactly(loss->sqn, 20);
    assert_exactly(loss->count, 1);
    assert_exactly(loss->causes, PGM_LOSS_RETRIES_SPENT);
    assert_string_equal(loss->address, "10.1.0.1");
    assert_exactly(receiver->messages, 49);
}

TEST(a_lost_fragment_costs_its_message_only)
{
    for (int sqn = 4; sqn < 8; sqn++) {
        run *test = prepare("--receivers 2 --messages 3 --size 5000 --options retries=2 "
                            "--for r2:options=order=arrival");
        sim_drop(test->world, NULL, PGM_ODATA, sqn, 1);
        sim_drop(test->world, NULL, PGM_RDATA, sqn, SIM_ANY);
        const run *done = complete(test);
        assert_exactly(done->receivers[0].messages, 2);
        assert_exactly(done->receivers[0].loss_reports, 1);
        assert_exactly(done->receivers[1].messages, 2);
    }
}

TEST(an_outage_longer_than_the_window_gives_one_report)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate("--receivers 2 --messages 3000 --interval 2ms --api %s "
                                   "--options window=200 --at 1s+3s:r1:cut",
                                   styles[i]);
        assert_exactly(done->receivers[0].loss_reports, 1);
        assert_has(done->receivers[0].loss_causes, PGM_LOSS_OUT_OF_WINDOW);
        assert_between(done->receivers[0].messages_lost, 1300, 1510);
        assert_exactly(done->receivers[1].messages, 3000);
    }
}

static bool knows_of_a_gap(void *receiver)
{
    struct pgm_source_stats totals;
    return pgm_get_source_totals(receiver, &totals, sizeof totals) && totals.missing > 0;
}

TEST(a_source_that_wakes_after_an_outage_costs_only_what_leaves_its_window)
{
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *receiver = must_open(host, "timeout=5s", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "window=100", PGM_SENDER);
    sim_run_for(world, 10 * SIM_MS);
    host->in[0].is_cut = true;
    for (int i = 0; i < 300; i++)
        send_text(source, "old");
    sim_run_for(world, SIM_SECOND);
    host->in[0].is_cut = false;
    assert_true(sim_run_until(world, knows_of_a_gap, receiver, 5 * SIM_SECOND));
    send_text(source, "new");

    const struct pgm_event loss = next_event(receiver);
    assert_exactly(loss.count, 201);
    for (int i = 0; i < 99; i++)
        expect_text(receiver, "old");
    expect_text(receiver, "new");
}

TEST(a_run_of_500_lost_packets_is_repaired_for_all)
{
    simulate("--messages 2000 --size 2000 --at 500ms+420ms:s1:cut "
             "--options repair-rate=1Mbit&retries=5 --hold 20s --expect-all");
}

TEST(a_gap_that_never_fills_is_given_up_when_memory_runs_short)
{
    run *test = prepare("--receivers 1 --messages 5000 "
                        "--options rate=1Gbit&retries=255&receive-window=1MiB");
    sim_drop(test->world, NULL, PGM_ODATA, 20, 1);
    sim_drop(test->world, NULL, PGM_RDATA, 20, SIM_ANY);
    const node *receiver = &complete(test)->receivers[0];
    assert_has(receiver->loss_causes, PGM_LOSS_OVERFLOW);
    assert_exactly(receiver->messages_lost, 1);
}

TEST(a_passive_receiver_is_told_of_kernel_drops)
{
    const run *done = simulate("--receivers 1 --messages 1500 --buffer 208KiB --at 0+50ms:r1:stall "
                               "--options rate=unlimited --for r:options=passive=on&service=off");
    assert_has(done->receivers[0].loss_causes, PGM_LOSS_PASSIVE | PGM_LOSS_KERNEL_DROPS);
    assert_exactly(done->naks.packets + done->feedback.packets, 0);
}

TEST(paused_readers_always_resume)
{
    simulate("--receivers 3 --messages 20000 --size 200 --interval 10us --api classic --hold 5s "
             "--at 30ms+20ms:r1:stall --at 80ms+60ms:r2:stall --at 100ms+300ms:r3:freeze "
             "--at 150ms+10ms:r:stall --expect-all");
}

TEST(enobufs_and_eintr_lose_nothing)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++)
        simulate("--receivers 2 --size 0-9000 --messages 300 --loss 5%% --no-buffer 30%% "
                 "--early-wake 50%% --api %s --hold 5s --expect-all",
                 styles[i]);
}

TEST(a_full_send_buffer_loses_nothing_and_nobody_spins)
{
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate("--receivers 1 --size 0-20000 --loss 2%% --api %s --hold 5s "
                                   "--card 100Mbit --options rate=unlimited&send-buffer=32KiB "
                                   "--expect-all",
                                   styles[i]);
        assert_at_least(rate_of(&done->data), 85 * MBIT);
        assert_at_most(done->sources[0].host->wakes, done->data.packets);
    }
}

TEST(closing_an_interrupted_socket_does_not_spin_on_a_full_kernel)
{
    sim_host *host = sim_add_host(new_world(1));
    pgm_sock_t *source = must_open(host, "nonblock=on", PGM_SENDER);
    host->no_buffer = 1;
    send_text(source, "stuck");
    pgm_interrupt(source);
    assert_true(pgm_close(source, false));
    assert_at_most(host->wakes, 1);
}

TEST(a_step_of_the_wall_clock_changes_nothing)
{
    const char *flags = "--receivers 2 --loss 5% --options budget=1s --expect-all";
    const uint64_t undisturbed = simulate("%s", flags)->receivers[0].last_time;
    for (int64_t hours = -1; hours <= 1; hours += 2) {
        run *test = prepare("%s", flags);
        sim_run_for(test->world, 300 * SIM_MS);
        sim_step_wall_clock(test->world, hours * 3600 * (int64_t)SIM_SECOND);
        assert_exactly(complete(test)->receivers[0].last_time, undisturbed);
    }
}

TEST(damaged_packets_are_counted_and_repaired)
{
    const run *done = simulate("--receivers 1 --size 0-5000 --corrupt 10%% --hold 5s --expect-all");
    assert_at_least(done->receivers[0].stats.dropped_checksum, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_perfect_network_needs_no_feedback),
        SIM_TEST(every_style_of_program_is_repaired),
        SIM_TEST(both_families_and_raw_ip),
        SIM_TEST(sizes_around_the_packet_boundary),
        SIM_TEST(the_largest_message),
        SIM_TEST(a_message_over_the_limit_is_reported_and_the_rest_arrive),
        SIM_TEST(sequence_numbers_wrap),
        SIM_TEST(many_sources_reach_one_receiver),
        SIM_TEST(the_first_message_arrives_when_its_first_copy_is_lost),
        SIM_TEST(the_first_message_arrives_when_all_opening_packets_are_lost),
        SIM_TEST(a_receiver_that_opens_while_its_source_is_idle_is_owed_the_first_message),
        SIM_TEST(a_gap_waits_for_an_spm_before_it_spends_retries),
        SIM_TEST(a_lost_last_message_is_found_quickly),
        SIM_TEST(closing_lingers_to_repair_the_last_message),
        SIM_TEST(lingering_is_short_when_nobody_asks),
        SIM_TEST(lingering_is_bounded_when_somebody_never_stops_asking),
        SIM_TEST(a_source_that_only_sends_still_repairs),
        SIM_TEST(what_cannot_be_repaired_is_reported_and_delivery_goes_on),
        SIM_TEST(a_lost_fragment_costs_its_message_only),
        SIM_TEST(an_outage_longer_than_the_window_gives_one_report),
        SIM_TEST(a_source_that_wakes_after_an_outage_costs_only_what_leaves_its_window),
        SIM_TEST(a_run_of_500_lost_packets_is_repaired_for_all),
        SIM_TEST(a_gap_that_never_fills_is_given_up_when_memory_runs_short),
        SIM_TEST(a_passive_receiver_is_told_of_kernel_drops),
        SIM_TEST(paused_readers_always_resume),
        SIM_TEST(enobufs_and_eintr_lose_nothing),
        SIM_TEST(a_full_send_buffer_loses_nothing_and_nobody_spins),
        SIM_TEST(closing_an_interrupted_socket_does_not_spin_on_a_full_kernel),
        SIM_TEST(a_step_of_the_wall_clock_changes_nothing),
        SIM_TEST(damaged_packets_are_counted_and_repaired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
