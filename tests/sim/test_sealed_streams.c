/* Sealed streams among friends: starts, crowds, paths, changes of keys, and mismatches. */
#include "engine/sock.h"
#include "sealed_support.h"

static sim_world *world;

static pgm_sock_t *open_alone(const char *options, int roles)
{
    return open_sealed(sim_add_host(world), options, roles);
}

TEST(the_start_of_a_stream_needs_no_repair_however_long_the_challenge_takes)
{
    const run *played = simulate("--seal --receivers 2 --for r2:delay=300ms --messages 2000 "
                                 "--options rate=100Mbit --hold 1s --expect-all");
    assert_exactly(played->naks.packets, 0);
    assert_exactly(played->data.packets, 2000);
}

TEST(a_receiver_gets_what_is_sent_the_moment_after_it_opens)
{
    world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = open_sealed(host, "", PGM_SENDER);
    send_text(source, "too early");
    sim_run_for(world, 10 * SIM_SECOND);
    pgm_sock_t *receiver = open_alone("", PGM_RECEIVER);
    send_text(source, "in time");
    host->frozen_until = sim_now(world) + 300 * SIM_MS;
    sim_run_for(world, SIM_SECOND);
    expect_text(receiver, "in time");
    assert_exactly(drain(receiver), 0);
}

TEST(a_crowd_is_answered_in_few_packets)
{
    const run *played = simulate("--seal --receivers 1000 --messages 10 --expect-all");
    const struct pgm_socket_stats *stats = &played->sources->stats;
    assert_exactly(stats->challenges_answered, 1000);
    assert_exactly(stats->key_derivations, 1000);
    assert_exactly(stats->dropped_seal_limit, 0);
    assert_at_most(played->receivers->stats.packets_received, 120);
}

TEST(a_path_that_lags_far_behind_still_stands_in_for_the_other)
{
    run *played = prepare("--seal --receivers 1 --messages 30000 --size 100 --expect-all "
                          "--options 'redundant=eth1&rate=200Mbit&nak-backoff=2s' "
                          "--at 150ms+20ms:r1:cut1");
    played->receivers->host->in[1].delay = 100 * SIM_MS;
    complete(played);
    assert_at_least(played->receivers->totals.path2_first, 1000);
    assert_exactly(played->receivers->stats.dropped_replayed, 0);
}

TEST(a_stream_crosses_epochs_and_the_wrap_of_its_echo_with_repairs_on_the_way)
{
    world = new_world(1);
    sim_audit_sealing(world);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *receiver = open_sealed(host, "", PGM_RECEIVER);
    pgm_sock_t *source = open_alone("", PGM_SENDER);
    host->in[0].loss = host->in[0].reorder = 0.2;
    for (uint64_t edge = UINT64_C(1) << 30; edge <= UINT64_C(5) << 30; edge += UINT64_C(1) << 30) {
        source->seal->own.latest.count = edge - 50;
        receiver->seal->own.latest.count = edge - 5;
        for (int i = 0; i < 100; i++) {
            send_text(source, "message");
            sim_run_for(world, 200);
        }
        sim_run_for(world, 5 * SIM_SECOND);
        assert_exactly(drain(receiver), 100);
        assert_at_least(receiver->seal->own.latest.count, edge);
    }
    assert_exactly(counters_of(source).dropped_forged + counters_of(receiver).dropped_forged, 0);
}

TEST(a_socket_that_cannot_seal_fails_its_sends_and_its_end_with_the_cause)
{
    world = new_world(1);
    pgm_sock_t *source = open_alone("batch=off&linger=100ms", PGM_SENDER);
    source->seal->own.latest.count = (UINT64_C(1) << PGM_COUNT_BITS) - 1;
    send_text(source, "kept");
    assert_int_equal(pgm_send(source, "refused", 7, NULL), PGM_IO_STATUS_ERROR);
    assert_non_null(strstr(pgm_last_error(), "2^48"));
    assert_false(pgm_finish(source));
    assert_non_null(strstr(pgm_last_error(), "2^48"));
    assert_false(pgm_setsockopt(source, IPPROTO_PGM, -1, NULL, 0));
    assert_false(pgm_finish(source));
    assert_non_null(strstr(pgm_last_error(), "2^48"));
    assert_exactly(counters_of(source).data_packets_sent, 0);
}

TEST(keys_change_under_load_with_no_packet_refused)
{
    static const char *const steps[] = { "12", "21", "2" };
    world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *socks[] = { open_alone(write_keys(0, "1"), PGM_SENDER),
                            open_sealed(host, write_keys(1, "1"), PGM_RECEIVER) };
    host->in[0].loss = 0.05;
    unsigned sent = 0;
    for (unsigned turn = 0; turn < 2 * G_N_ELEMENTS(steps); turn++) {
        write_keys(turn % 2, steps[turn / 2]);
        for (int i = 0; i < 1000; i++, sent++) {
            send_text(socks[0], "message");
            sim_run_for(world, 2 * SIM_MS);
        }
    }
    sim_run_for(world, 5 * SIM_SECOND);
    assert_exactly(drain(socks[1]), sent);
    for (int side = 0; side < 2; side++) {
        const struct pgm_socket_stats stats = counters_of(socks[side]);
        assert_exactly(stats.key_changes, 3);
        assert_exactly(stats.dropped_wrong_key + stats.dropped_forged, 0);
    }

    send_text(open_alone(write_keys(2, "1"), PGM_SENDER), "under the old key");
    sim_run_for(world, SIM_SECOND);
    assert_exactly(drain(socks[1]), 0);
    assert_at_least(counters_of(socks[1]).dropped_wrong_key, 4);
}

TEST(a_key_file_that_goes_bad_leaves_the_keys_in_force)
{
    world = new_world(1);
    pgm_sock_t *receiver = open_alone(write_keys(1, "1"), PGM_RECEIVER);
    pgm_sock_t *source = open_alone(write_keys(0, "1"), PGM_SENDER);
    static const char *const contents[] = { "", "2x", "1" };
    for (size_t i = 0; i < G_N_ELEMENTS(contents); i++) {
        write_keys(0, contents[i]);
        sim_run_for(world, 2 * SIM_SECOND);
        send_text(source, "message");
        sim_run_for(world, SIM_MS);
        assert_exactly(drain(receiver), 1);
        assert_exactly(counters_of(source).key_file_failing, i < 2);
    }
}

TEST(removing_a_key_ends_the_sessions_under_it)
{
    world = new_world(1);
    pgm_sock_t *receiver = open_alone(write_keys(1, "1"), PGM_RECEIVER);
    pgm_sock_t *source = open_alone(write_keys(0, "1"), PGM_SENDER);
    send_text(source, "before");
    sim_run_for(world, SIM_MS);
    write_keys(1, "2");
    sim_run_for(world, 2 * SIM_SECOND);
    send_text(source, "after");
    sim_run_for(world, SIM_MS);
    assert_exactly(drain(receiver), 1);
}

TEST(each_mismatch_has_its_counter_and_draws_no_answer)
{
    world = new_world(1);
    pgm_sock_t *keyed = open_alone(write_keys(0, "1"), PGM_RECEIVER);
    pgm_sock_t *bare = must_open(sim_add_host(world), "source=10.1.0.3", PGM_RECEIVER);
    send_text(open_alone(write_keys(1, "2"), PGM_SENDER), "under another key");
    send_text(must_open(sim_add_host(world), "", PGM_SENDER), "in the clear");
    sim_run_for(world, SIM_SECOND);
    assert_exactly(drain(keyed) + drain(bare), 0);
    assert_at_least(counters_of(keyed).dropped_wrong_key, 4);
    assert_at_least(counters_of(keyed).dropped_unsealed, 4);
    assert_at_least(counters_of(bare).dropped_sealed, 4);
    assert_exactly(counters_of(keyed).send_calls + counters_of(bare).send_calls, 0);
}

TEST(clocks_that_disagree_matter_only_to_a_passive_receiver)
{
    world = new_world(1);
    pgm_sock_t *active = open_alone("", PGM_RECEIVER);
    pgm_sock_t *passive = open_alone("passive=on", PGM_RECEIVER);
    pgm_sock_t *lenient = open_alone("passive=on&max-skew=2min", PGM_RECEIVER);
    sim_step_wall_clock(world, 60 * SIM_SECOND); /* which a socket sees only after a second */
    send_text(open_alone("", PGM_SENDER), "from the future");
    sim_run_for(world, 10 * SIM_MS);
    assert_exactly(drain(active), 1);
    assert_exactly(drain(lenient), 1);
    assert_exactly(drain(passive), 0);
    assert_between(counters_of(passive).clock_skew_ms, 59990, 60010);
}

/* The kernel gives every NAK to the first of them. */
TEST(sources_of_one_host_hand_on_naks_whatever_their_keys)
{
    const char *const keys[] = { write_keys(0, "1"), write_keys(1, "2"), "" };
    for (size_t first = 0; first < G_N_ELEMENTS(keys); first++) {
        world = new_world(first);
        sim_host *shared = sim_add_host(world);
        pgm_sock_t *receivers[G_N_ELEMENTS(keys)];
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            receivers[i] = must_open(sim_add_host(world), keys[i], PGM_RECEIVER);
        sim_drop(world, NULL, PGM_ODATA, 0, 3);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            send_text(must_open(shared, keys[(first + i) % 3], PGM_SENDER), "needs a repair");
        sim_run_for(world, SIM_SECOND);
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            assert_exactly(drain(receivers[i]), 1);
    }
}

TEST(a_subscriber_finds_its_source_again_after_a_restart)
{
    const run *played = simulate("--seal --receivers 2 --options unicast=on --interval 10ms "
                                 "--for r:options=from=10.1.0.1 --at 1s+100ms:s1:restart");
    assert_at_least(played->receivers->messages, played->sources->messages - 2);
}

TEST(a_socket_with_both_roles_hears_itself_and_its_peer)
{
    world = new_world(1);
    pgm_sock_t *one = open_alone("loop=on", PGM_SENDER | PGM_RECEIVER);
    pgm_sock_t *other = open_alone("loop=off", PGM_SENDER | PGM_RECEIVER);
    send_text(one, "ping");
    send_text(other, "pong");
    sim_run_for(world, 10 * SIM_MS);
    assert_exactly(drain(one), 2);
    assert_exactly(drain(other), 1);
}

TEST(the_smallest_mtu_that_opens_carries_every_packet)
{
    world = new_world(1);
    g_autofree char *tiny = g_strconcat(sim_key_option(), "&mtu=128&flow=on", NULL);
    assert_null(sim_open(sim_add_host(world), tiny, PGM_SENDER));
    simulate("--seal --receivers 40 --messages 20 --size 4 --loss 5%% --options mtu=128 "
             "--hold 2s --expect-all");
    simulate("--seal --ipv6 --receivers 40 --messages 20 --size 4 --loss 5%% --options mtu=%d "
             "--hold 2s --expect-all",
             128 + PGM_SEAL_OVERHEAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEALED_TEST(the_start_of_a_stream_needs_no_repair_however_long_the_challenge_takes),
        SEALED_TEST(a_receiver_gets_what_is_sent_the_moment_after_it_opens),
        SEALED_TEST(a_crowd_is_answered_in_few_packets),
        SEALED_TEST(a_path_that_lags_far_behind_still_stands_in_for_the_other),
        SEALED_TEST(a_stream_crosses_epochs_and_the_wrap_of_its_echo_with_repairs_on_the_way),
        SEALED_TEST(a_socket_that_cannot_seal_fails_its_sends_and_its_end_with_the_cause),
        SEALED_TEST(keys_change_under_load_with_no_packet_refused),
        SEALED_TEST(a_key_file_that_goes_bad_leaves_the_keys_in_force),
        SEALED_TEST(removing_a_key_ends_the_sessions_under_it),
        SEALED_TEST(each_mismatch_has_its_counter_and_draws_no_answer),
        SEALED_TEST(clocks_that_disagree_matter_only_to_a_passive_receiver),
        SEALED_TEST(sources_of_one_host_hand_on_naks_whatever_their_keys),
        SEALED_TEST(a_subscriber_finds_its_source_again_after_a_restart),
        SEALED_TEST(a_socket_with_both_roles_hears_itself_and_its_peer),
        SEALED_TEST(the_smallest_mtu_that_opens_carries_every_packet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
