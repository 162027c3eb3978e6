/* Flow control loses nothing, and waits for whoever gets further and for nobody else. */
#include "support.h"

static void expect_all_confirmed(const run *done)
{
    for (uint64_t i = 0; i < done->plan->sources; i++) {
        assert_exactly(count_events(&done->sources[i], PGM_EVENT_RECEIVER_EVICTED), 0);
        assert_true(done->sources[i].has_finished_well);
    }
}

TEST(nothing_is_dropped_before_the_first_reports)
{
    const char *const groups[] = {
        "--receivers 1 --read-time 1ms --delay 20ms --loss 2%",
        "--receivers 2 --for r2:delay=1s --for r2:read-time=1ms --loss 2%",
        "--receivers 2 --at 0+200ms:r2:mute --loss 2%",
        "--receivers 2 --delay 400ms --loss 2% --options unicast=on --for r:options=from=10.1.0.1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        expect_all_confirmed(simulate("%s --messages 3000 --expect-all "
                                      "--options flow=on&window=100&rate=1Gbit&events=on",
                                      groups[i]));
}

TEST(a_source_with_no_readers_waits_only_for_the_roll_call)
{
    const run *done = simulate("--receivers 1 --messages 3000 --options window=100&rate=100Mbit "
                               "--for s:options=flow=on --expect-all");
    assert_between(done->receivers[0].last_time - SIM_START, 3 * SIM_SECOND, 3.5 * SIM_SECOND);
    assert_at_most(done->sources[0].peak_window_bytes, 200000);
}

TEST(sources_share_the_memory)
{
    const char *const loads[] = {
        "--sources 2 --size 1MiB --messages 40 --read-time 100ms --options max-memory=32MiB",
        "--sources 16 --messages 500 --read-time 1ms --options max-memory=4MiB",
        "--sources 16 --size 100000 --messages 10 --read-time 50ms --options max-memory=1MiB",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++) {
        const run *done = simulate(
            "--receivers 1 %s --options rate=200Mbit&flow=on&events=on --expect-all", loads[i]);
        expect_all_confirmed(done);
        assert_at_most(done->repairs.packets, (double)done->data.packets / 4);
    }
}

TEST(a_message_of_half_the_memory_fits)
{
    const char *const loads[] = {
        "--messages 2",
        "--messages 3 --read-time 2s --options flow=on",
        "--messages 1 --sources 3 --read-time 1s --loss 1% --options flow=on",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        simulate("--receivers 1 --size 16MiB %s --expect-all "
                 "--options rate=200Mbit&max-memory=32MiB&max-message=16MiB",
                 loads[i]);
}

TEST(congestion_control_leaves_flow_control_its_promises)
{
    const char *const loads[] = {
        "--messages 3000 --read-time 1ms --delay 20ms --loss 2% --options window=100&rate=1Gbit",
        "--sources 2 --size 1MiB --messages 20 --read-time 100ms --options max-memory=16MiB",
        "--sources 16 --messages 200 --read-time 1ms --options max-memory=2MiB",
        "--messages 1 --size 16MiB --options max-memory=32MiB&max-message=16MiB",
        "--messages 300 --size 1000 --read-time 100ms --options window=50&evict=2s",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        expect_all_confirmed(
            simulate("--receivers 1 %s --options congestion=on&events=on --expect-all", loads[i]));
}

TEST(a_reader_that_paused_is_waited_for_again_under_congestion_control)
{
    const run *done = simulate("--receivers 2 --messages 20000 --bottleneck 20Mbit "
                               "--at 1s+2s:r1:stall "
                               "--options congestion=on&window=300&evict=1s&events=on");
    assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED), 1);
    assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_READMITTED), 1);
    assert_exactly(done->receivers[1].messages, 20000);
}

TEST(a_full_window_gives_nothing_up_while_the_source_waits)
{
    simulate("--receivers 2 --messages 1500 --size 0-20000 --loss 30%% --burst 3 --read-time 1ms "
             "--options flow=on&rate=100Mbit&receive-window=8 --expect-all");
}

TEST(reports_take_the_path_that_works)
{
    const char *const controls[] = { "flow=on", "congestion=on" };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(controls); i++) {
        run *test = prepare("--receivers 1 --messages 3000 --read-time 10ms %s --expect-all "
                            "--options redundant=eth1&%s&window=200&events=on",
                            i % 2 ? "" : "--at 500ms:r1:cut1", controls[i / 2]);
        sim_run_for(test->world, SIM_SECOND);
        test->receivers[0].host->out[0].is_cut = true;
        expect_all_confirmed(complete(test));
        assert_at_most(test->receivers[0].last_time - SIM_START, 31 * SIM_SECOND);
    }
}

TEST(a_reader_that_recovers_is_waited_for_again)
{
    const char *const pauses[] = { "stall", "freeze", "cut" };
    for (size_t i = 0; i < G_N_ELEMENTS(pauses); i++) {
        const run *done =
            simulate("--receivers 2 --messages 12000 --for r1:read-time=2ms "
                     "--at 4s+6s:r1:%s --options flow=on&window=300&evict=2s&events=on",
                     pauses[i]);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED), 1);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_READMITTED), 1);
        assert_between(done->receivers[0].messages_lost, 1, 4000);
        assert_exactly(flags_of(&done->receivers[0]) & PGM_RECEIVER_EVICTED, 0);
        assert_false(done->sources[0].has_finished_well);
    }
}

TEST(an_eviction_that_lost_nothing_is_no_failure)
{
    const run *done = simulate("--receivers 2 --messages 8000 --at 1s+3s:r1:stall --expect-all "
                               "--options flow=on&receive-window=300&evict=2s&events=on");
    assert_exactly(count_events(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED), 1);
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_reader_cannot_halt_the_group_again_and_again)
{
    const run *done =
        simulate("--receivers 2 --messages 30000 --for r1:read-time=1500ms "
                 "--for r1:api=classic --options flow=on&window=100&evict=1s&events=on");
    assert_between(count_events(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED), 2, 6);
    assert_at_most(done->receivers[1].last_time - SIM_START, 48 * SIM_SECOND);
}

TEST(a_steady_slow_reader_is_not_evicted)
{
    const char *const loads[] = {
        "--messages 600 --size 8 --read-time 100ms --options bundle=on",
        "--sources 8 --messages 10 --read-time 300ms",
        "--messages 1 --size 100000 --read-time 1ms --options congestion=on --bandwidth 100kbit",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++)
        expect_all_confirmed(simulate(
            "--receivers 1 %s --options flow=on&evict=2s&events=on --expect-all", loads[i]));
}

TEST(a_slow_reader_with_no_thread_reads_its_repairs_before_it_asks_again)
{
    const run *done = simulate("--receivers 1 --messages 250 --loss 5%% --read-time 100ms "
                               "--options flow=on&rate=200Mbit --for r:options=service=off "
                               "--expect-all");
    assert_between(done->repairs.packets, 1, 35);
}

static bool lose_first_confirmations(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                                     void *data)
{
    unsigned *to_lose = data;
    const bool confirms =
        packet->pgm.has & PGM_HAS_PROGRESS && packet->pgm.progress.flags & PGM_PROGRESS_DONE;
    (void)host;
    if (stage != SIM_ARRIVED || !confirms || *to_lose == 0)
        return true;
    --*to_lose;
    return false;
}

TEST(a_confirmation_is_repeated_to_a_source_that_speaks_rarely)
{
    unsigned to_lose = 7;
    run *test = prepare("--receivers 1 --messages 5 --size 200 --expect-all "
                        "--options flow=on&rate=1kbit&events=on");
    sim_add_filter(test->world, lose_first_confirmations, &to_lose);
    expect_all_confirmed(complete(test));
    assert_exactly(to_lose, 0);
}

TEST(a_source_that_was_away_blames_nobody)
{
    const char *const absences[] = { "freeze", "down" };
    for (size_t i = 0; i < G_N_ELEMENTS(absences); i++)
        expect_all_confirmed(
            simulate("--receivers 2 --messages 3000 --read-time 2ms --at 4s+5s:s1:%s --expect-all "
                     "--options flow=on&window=100&evict=2s&events=on",
                     absences[i]));
}

TEST(a_socket_does_not_wait_for_itself)
{
    const unsigned counts[] = { 5, 500 };
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        sim_world *world = new_world(1);
        pgm_sock_t *sock = must_open(sim_add_host(world),
                                     "congestion=on&timeout=1s&window=100&receive-window=1000",
                                     PGM_SENDER | PGM_RECEIVER);
        sim_run_for(world, 4 * SIM_SECOND);
        for (unsigned sent = 0; sent < counts[i]; sent++)
            send_text(sock, "to myself");
        assert_true(pgm_finish(sock));
        assert_at_most(sim_now(world) - SIM_START, 6 * SIM_SECOND);
        for (unsigned read = 0; read < counts[i]; read++)
            expect_text(sock, "to myself");
    }
}

typedef struct talker {
    pgm_sock_t *sock;
    bool has_finished_well;
} talker;

static void talk_and_finish(void *data)
{
    talker *self = data;
    send_text(self->sock, "goodbye");
    self->has_finished_well = pgm_finish(self->sock);
}

TEST(two_sockets_that_finish_together_do_not_wait_for_each_other)
{
    sim_world *world = new_world(1);
    sim_host *hosts[] = { sim_add_host(world), sim_add_host(world) };
    talker talkers[2];
    for (int i = 0; i < 2; i++)
        talkers[i] =
            (talker){ must_open(hosts[i], "congestion=on", PGM_SENDER | PGM_RECEIVER), false };
    sim_run_for(world, 100 * SIM_MS);
    for (int i = 0; i < 2; i++)
        sim_spawn(hosts[i], talk_and_finish, &talkers[i]);
    sim_run_for(world, 3 * SIM_SECOND);
    assert_true(talkers[0].has_finished_well && talkers[1].has_finished_well);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(nothing_is_dropped_before_the_first_reports),
        SIM_TEST(a_source_with_no_readers_waits_only_for_the_roll_call),
        SIM_TEST(sources_share_the_memory),
        SIM_TEST(a_message_of_half_the_memory_fits),
        SIM_TEST_OF_BOTH_CONTROLLERS(congestion_control_leaves_flow_control_its_promises),
        SIM_TEST_OF_BOTH_CONTROLLERS(
            a_reader_that_paused_is_waited_for_again_under_congestion_control),
        SIM_TEST(a_full_window_gives_nothing_up_while_the_source_waits),
        SIM_TEST_OF_BOTH_CONTROLLERS(reports_take_the_path_that_works),
        SIM_TEST(a_reader_that_recovers_is_waited_for_again),
        SIM_TEST(an_eviction_that_lost_nothing_is_no_failure),
        SIM_TEST(a_reader_cannot_halt_the_group_again_and_again),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_steady_slow_reader_is_not_evicted),
        SIM_TEST(a_slow_reader_with_no_thread_reads_its_repairs_before_it_asks_again),
        SIM_TEST(a_confirmation_is_repeated_to_a_source_that_speaks_rarely),
        SIM_TEST(a_source_that_was_away_blames_nobody),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_socket_does_not_wait_for_itself),
        SIM_TEST_OF_BOTH_CONTROLLERS(two_sockets_that_finish_together_do_not_wait_for_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
