/* What a program hears of sources that start, end, fall silent, vanish and come back. */
#include "support.h"

TEST(a_source_starts_and_ends)
{
    const run *done = simulate("--receivers 1 --messages 100 --loss 20%% --options events=on");
    const node *receiver = &done->receivers[0];
    assert_exactly(receiver->events->len, 2);
    assert_exactly(event_of(receiver, PGM_EVENT_SOURCE_STARTED)->code, 1);
    assert_at_least(SIM_START + event_of(receiver, PGM_EVENT_SOURCE_ENDED)->time_us,
                    receiver->last_time);
}

TEST(an_empty_stream_starts_and_ends)
{
    const run *done = simulate("--receivers 1 --messages 0 --options events=on");
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_STARTED), 1);
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_ENDED), 1);
}

TEST(only_losses_are_told_unless_events_are_on)
{
    assert_null(simulate("--receivers 1 --at 100ms+10s:r1:cut --hold 20s")->receivers[0].events);
}

TEST(a_late_receiver_knows_that_it_is_late)
{
    const run *done = simulate("--receivers 1 --for r:start=500ms --options events=on");
    const struct pgm_event *start = event_of(&done->receivers[0], PGM_EVENT_SOURCE_STARTED);
    assert_exactly(start->code, 0);
    assert_exactly(start->sqn + done->receivers[0].messages, 1000);
    assert_between(start->sqn, 350, 500);
}

TEST(an_abort_is_told_with_its_code)
{
    const run *done = simulate("--receivers 1 --loss 10%% --at 300ms:s1:abort --options events=on");
    assert_exactly(event_of(&done->receivers[0], PGM_EVENT_SOURCE_ABORTED)->code, 1);
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_ENDED), 0);
}

TEST(silence_is_told_and_so_is_its_end)
{
    const run *done = simulate("--receivers 1 --messages 100 --interval 100ms --at 2s+5s:r1:cut "
                               "--options events=on&silence=1s --expect-all");
    const node *receiver = &done->receivers[0];
    assert_exactly(count_events(receiver, PGM_EVENT_SOURCE_SILENT), 1);
    assert_between(event_of(receiver, PGM_EVENT_SOURCE_SILENT)->time_us, 2.9e6, 3.05e6);
    assert_between(event_of(receiver, PGM_EVENT_SOURCE_RESUMED)->time_us, 7e6, 7.1e6);
}

TEST(an_idle_source_is_not_silent)
{
    const run *done =
        simulate("--receivers 1 --messages 1 --hold 10min --options events=on&spm=30s");
    assert_exactly(done->receivers[0].events->len, 2);
}

TEST(an_idle_socket_wakes_only_for_spms)
{
    sim_world *world = new_world(1);
    sim_host *near = sim_add_host(world);
    sim_host *far = sim_add_host(world);
    pgm_sock_t *receiver = must_open(far, "", PGM_RECEIVER);
    sim_run_for(world, 100 * SIM_SECOND);
    assert_exactly(far->wakes, 0);
    send_text(must_open(near, "", PGM_SENDER), "hello");
    expect_text(receiver, "hello");
    sim_run_for(world, 5 * SIM_SECOND);
    near->wakes = far->wakes = 0;
    sim_run_for(world, 100 * SIM_SECOND);
    assert_between(near->wakes, 99, 101);
    assert_between(far->wakes, 99, 101);
}

TEST(a_killed_source_expires)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver =
        must_open(sim_add_host(world), "events=on&peer-expiry=20s", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "", PGM_SENDER);
    send_text(source, "hello");
    assert_exactly(next_event(receiver).type, PGM_EVENT_SOURCE_STARTED);
    sim_crash(world, source);
    assert_exactly(next_event(receiver).type, PGM_EVENT_SOURCE_SILENT);
    assert_exactly(next_event(receiver).type, PGM_EVENT_SOURCE_GONE);
    assert_between(sim_now(world) - SIM_START, 20 * SIM_SECOND, 21 * SIM_SECOND);
    struct pgm_source_stats stats;
    sim_run_for(world, 60 * SIM_SECOND);
    assert_exactly(pgm_get_sources(receiver, &stats, 1, sizeof stats), 1);
    assert_exactly(stats.state, PGM_SOURCE_GONE);
    assert_exactly(stats.window_bytes, 0);
}

TEST(gaps_left_by_a_killed_source_are_reported)
{
    const run *done = simulate("--receivers 3 --loss 30%% --delay 20ms --at 300ms:s1:kill");
    assert_at_least(done->receivers[0].messages_lost, 1);
}

TEST(an_outage_that_only_one_spm_showed_is_reported_when_the_source_is_gone)
{
    const run *done = simulate("--receivers 1 --messages 1000 --hold 5s --at 100ms+1500ms:r1:cut "
                               "--at 1600ms:r1:mute --at 2500ms:s1:kill "
                               "--options window=100&peer-expiry=10s");
    assert_exactly(done->receivers[0].messages + done->receivers[0].messages_lost, 1000);
}

TEST(a_source_that_expired_and_returns_repeats_nothing)
{
    const run *done = simulate("--receivers 1 --messages 300 --interval 100ms --at 2s+15s:r1:cut "
                               "--options events=on&peer-expiry=5s");
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_GONE), 1);
    assert_at_least(done->receivers[0].messages, 145);
}

TEST(a_source_that_ended_and_was_forgotten_repeats_nothing)
{
    const run *done = simulate("--receivers 2 --messages 100 --at 0+8s:r2:stall --at 1s+3s:r1:cut "
                               "--options flow=on&peer-expiry=2s");
    assert_exactly(done->receivers[0].messages, 100);
}

TEST(a_restarted_source_is_a_new_stream)
{
    const run *done = simulate("--receivers 2 --at 300ms+100ms:s1:restart --options events=on "
                               "--expect-all");
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_STARTED), 2);
    assert_at_least(done->receivers[0].messages, 1200);
}

TEST(a_source_that_restarts_under_the_same_name_is_heard_afresh)
{
    for (int closes = 0; closes <= 1; closes++) {
        sim_world *world = new_world(1);
        sim_host *host = sim_add_host(world);
        pgm_sock_t *receiver = must_open(sim_add_host(world), "timeout=10s", PGM_RECEIVER);
        for (int life = 0; life < 3; life++) {
            pgm_sock_t *source = sim_open_classic(host, "service=thread", PGM_SENDER, AF_INET, 42);
            const char *const texts[] = { "first", "second", "third" };
            for (int i = 0; i < 20; i++)
                send_text(source, texts[life]);
            for (int i = 0; i < 20; i++)
                expect_text(receiver, texts[life]);
            if (!closes)
                sim_crash(world, source);
            pgm_close(source, closes);
            sim_run_for(world, 100 * SIM_MS);
        }
    }
}

TEST(what_a_source_sent_before_it_restarted_is_read_first)
{
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "timeout=10s", PGM_RECEIVER);
    const char *const texts[] = { "first", "second", "third" };
    for (int life = 0; life < 3; life++) {
        pgm_sock_t *source = sim_open_classic(host, "service=thread", PGM_SENDER, AF_INET, 42);
        for (int i = 0; i < 5; i++)
            send_text(source, texts[life]);
        pgm_close(source, false);
        sim_run_for(world, 100 * SIM_MS);
    }
    for (int i = 0; i < 15; i++)
        expect_text(receiver, texts[i / 5]);
}

TEST(a_restarted_receiver_goes_on_from_the_live_edge)
{
    const run *done = simulate("--receivers 1 --at 300ms+300ms:r1:restart --expect-all");
    assert_between(done->receivers[0].messages, 700, 800);
}

TEST(a_link_that_goes_down_is_one_event_and_sending_resumes)
{
    const char *const styles[] = { "poll", "blocking", "classic" };
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate("--receivers 1 --interval 2ms --at 300ms+5s:s1:down --api %s "
                                   "--options events=on --expect-all",
                                   styles[i]);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_LINK_DOWN), 1);
        assert_exactly(count_events(&done->sources[0], PGM_EVENT_LINK_UP), 1);
        assert_exactly(done->receivers[0].messages, 1000);
        assert_at_most(done->sources[0].stats.send_errors, 1000);
    }
}

TEST(a_path_that_shrinks_is_told)
{
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, "events=on&timeout=5s", PGM_SENDER);
    const char message[1400] = { 0 };
    host->mtu = 1000;
    pgm_send(source, message, sizeof message, NULL);
    assert_exactly(next_event(source).type, PGM_EVENT_PATH_MTU);
}

TEST(a_blocking_receive_times_out)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "timeout=250ms", PGM_RECEIVER);
    struct pgm_message message;
    size_t count = 0;
    assert_exactly(pgm_recv_batch(receiver, &message, 1, 0, &count), PGM_IO_STATUS_WOULD_BLOCK);
    assert_between(sim_now(world) - SIM_START, 250 * SIM_MS, 251 * SIM_MS);
}

TEST(arrival_times_come_from_the_kernel)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "timestamps=on", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "", PGM_SENDER);
    struct pgm_message messages[2];
    size_t count = 0;
    for (int i = 0; i < 2; i++) {
        sim_run_for(world, 70 * SIM_MS);
        send_text(source, "tick");
    }
    sim_run_for(world, SIM_SECOND);
    assert_exactly(pgm_recv_batch(receiver, messages, 2, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_exactly(count, 2);
    assert_between(messages[1].arrival_ns - messages[0].arrival_ns, 69.9e6, 70.1e6);
}

TEST(two_sources_on_one_host_each_get_their_naks)
{
    sim_world *world = new_world(1);
    sim_host *shared = sim_add_host(world);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "timeout=5s", PGM_RECEIVER);
    pgm_sock_t *sources[] = { must_open(shared, "", PGM_SENDER),
                              must_open(shared, "", PGM_SENDER) };
    sim_drop(world, NULL, PGM_ODATA, SIM_ANY, SIM_ANY);
    for (int i = 0; i < 2; i++) {
        send_text(sources[i], i ? "second" : "first");
        expect_text(receiver, i ? "second" : "first");
    }
}

TEST(sockets_that_send_and_receive_converse_through_loss)
{
    sim_world *world = new_world(1);
    pgm_sock_t *socks[2];
    for (int i = 0; i < 2; i++) {
        sim_host *host = sim_add_host(world);
        host->in[0].loss = 0.2;
        socks[i] = must_open(host, "timeout=30s&bundle=on&loop=off", PGM_SENDER | PGM_RECEIVER);
    }
    for (int turn = 0; turn < 500; turn++) {
        char text[16];
        g_snprintf(text, sizeof text, "turn %d", turn);
        send_text(socks[turn % 2], text);
        expect_text(socks[1 - turn % 2], text);
    }
    assert_at_most(sim_now(world) - SIM_START, 5 * SIM_SECOND);
}

TEST(source_filters_keep_a_sender_out)
{
    sim_world *world = new_world(1);
    sim_host *hosts[] = { sim_add_host(world), sim_add_host(world) };
    pgm_sock_t *chooser = must_open(sim_add_host(world), "source=10.1.0.2", PGM_RECEIVER);
    pgm_sock_t *blocker = must_open(sim_add_host(world), "block=10.1.0.1", PGM_RECEIVER);
    send_text(must_open(hosts[0], "", PGM_SENDER), "unwanted");
    sim_run_for(world, SIM_SECOND);
    send_text(must_open(hosts[1], "", PGM_SENDER), "wanted");
    expect_text(chooser, "wanted");
    expect_text(blocker, "wanted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_source_starts_and_ends),
        SIM_TEST(an_empty_stream_starts_and_ends),
        SIM_TEST(only_losses_are_told_unless_events_are_on),
        SIM_TEST(a_late_receiver_knows_that_it_is_late),
        SIM_TEST(an_abort_is_told_with_its_code),
        SIM_TEST(silence_is_told_and_so_is_its_end),
        SIM_TEST(an_idle_source_is_not_silent),
        SIM_TEST(an_idle_socket_wakes_only_for_spms),
        SIM_TEST(a_killed_source_expires),
        SIM_TEST(gaps_left_by_a_killed_source_are_reported),
        SIM_TEST(an_outage_that_only_one_spm_showed_is_reported_when_the_source_is_gone),
        SIM_TEST(a_source_that_expired_and_returns_repeats_nothing),
        SIM_TEST(a_source_that_ended_and_was_forgotten_repeats_nothing),
        SIM_TEST(a_restarted_source_is_a_new_stream),
        SIM_TEST(a_source_that_restarts_under_the_same_name_is_heard_afresh),
        SIM_TEST(what_a_source_sent_before_it_restarted_is_read_first),
        SIM_TEST(a_restarted_receiver_goes_on_from_the_live_edge),
        SIM_TEST(a_link_that_goes_down_is_one_event_and_sending_resumes),
        SIM_TEST(a_path_that_shrinks_is_told),
        SIM_TEST(a_blocking_receive_times_out),
        SIM_TEST(arrival_times_come_from_the_kernel),
        SIM_TEST(two_sources_on_one_host_each_get_their_naks),
        SIM_TEST(sockets_that_send_and_receive_converse_through_loss),
        SIM_TEST(source_filters_keep_a_sender_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
