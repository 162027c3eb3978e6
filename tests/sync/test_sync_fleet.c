/* A sender and its fleet, in virtual time. */
#include "rehearsal.h"

#include <stdlib.h>

#define FLEET_TEST(name) cmocka_unit_test_teardown(name, end_rehearsal)

enum { CHUNK_SIZE = 64 << 10 };

static double times_sent(const struct rehearsal *rehearsal)
{
    return (double)rehearsal->campaign.sent_bytes / rehearsal->manifest->chunks->len /
           rehearsal->chunk_size;
}

static void expect_all_whole(const struct rehearsal *rehearsal)
{
    assert_true(campaign_has_succeeded(&rehearsal->campaign));
    assert_int_equal(rehearsal->campaign.fleet.hosts->len, rehearsal->count);
    for (unsigned i = 0; i < rehearsal->count; i++)
        assert_int_equal(rehearsal->players[i].has.count, rehearsal->players[i].has.size);
}

static void run_until_sent(struct rehearsal *rehearsal, double share)
{
    for (int step = 0; step < 10000 && times_sent(rehearsal) < share; step++)
        sim_run_for(rehearsal->world, SIM_MS);
    assert_at_least(times_sent(rehearsal), share);
}

TEST(a_thousand_hosts_with_loss_late_starts_and_restarts_all_end_whole)
{
    const char *asked = g_getenv("SYNC_CHUNKS");
    const uint32_t chunks = asked != NULL ? (uint32_t)strtoul(asked, NULL, 10) : 10;
    struct rehearsal *rehearsal = rehearsal_new(1000, chunks, 32 << 10);
    for (unsigned i = 0; i < rehearsal->count; i++) {
        rehearsal->players[i].host->in[0].loss = asked != NULL || i % 50 == 0 ? 0.01 : 0;
        rehearsal->players[i].host->out[0].loss = 0.01;
    }
    players_start(rehearsal, 0, 980);
    rehearsal_send(rehearsal, (struct terms){ .receivers = 1000 });
    run_until_sent(rehearsal, 0.5);
    players_start(rehearsal, 980, 1000);
    for (unsigned i = 0; i < 20; i++)
        player_kill(&rehearsal->players[i]);
    players_start(rehearsal, 0, 20);
    rehearsal_complete(rehearsal);

    expect_all_whole(rehearsal);
    assert_int_equal(host_of(&rehearsal->players[0])->restarts, 1);
    const double seconds = (double)(sim_now(rehearsal->world) - rehearsal->began_at) / SECOND;
    print_message("%.2f s, %.2f times the chunks, %.1f replies a host\n", seconds,
                  times_sent(rehearsal), (double)rehearsal->replies / rehearsal->count);
    assert_at_most(times_sent(rehearsal), 3);
    assert_at_most(seconds, 8 + chunks / 20.0);
    assert_at_most(rehearsal->replies, rehearsal->count * (10 + 2 * seconds));
}

TEST(a_hundred_hosts_on_a_slow_stream_with_parity_end_and_report_sparingly)
{
    struct rehearsal *rehearsal = rehearsal_new(100, 16, CHUNK_SIZE);
    rehearsal->options = "fec=64&rate=4Mbit&";
    for (unsigned i = 0; i < rehearsal->count; i++)
        rehearsal->players[i].host->in[0].loss = 0.01;
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = rehearsal->count });
    run_until_sent(rehearsal, 0.25);
    const uint64_t before = counters_of(rehearsal->sock).packets_received;
    sim_run_for(rehearsal->world, SIM_SECOND);
    assert_between(counters_of(rehearsal->sock).packets_received - before, 1000, 4000);
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
    assert_at_most(seconds_of(&rehearsal->players[0]), 4);
}

TEST(only_the_union_of_what_hosts_lack_is_sent_and_only_once)
{
    struct rehearsal *rehearsal = rehearsal_new(20, 3000, 64);
    rehearsal->key = write_keys(0, "1");
    for (unsigned i = 0; i < rehearsal->count; i++) {
        rehearsal->players[i].host->out[0].loss = 0.3;
        rehearsal->players[i].host->in[0].delay = i * SIM_MS;
        for (uint32_t chunk = 0; chunk < 3000; chunk++)
            bits_set(&rehearsal->players[i].has, chunk, chunk % 6 != i % 3 * 2);
    }
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = rehearsal->count });
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
    assert_exactly(times_sent(rehearsal), 0.5);
}

TEST(a_late_host_costs_only_what_it_missed)
{
    struct rehearsal *rehearsal = rehearsal_new(2, 400, CHUNK_SIZE);
    player_start(&rehearsal->players[0]);
    rehearsal_send(rehearsal, (struct terms){ .receivers = 2 });
    run_until_sent(rehearsal, 0.25);
    player_start(&rehearsal->players[1]);
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
    assert_int_equal(rehearsal->campaign.chunks.passes, 2);
    assert_between(times_sent(rehearsal), 1.25, 1.5);
}

TEST(slow_hosts_hold_nobody_up_and_finish_in_a_later_pass)
{
    /* The others alone would take 3.5 s, and at the slow ones' pace 70 s. */
    struct rehearsal *rehearsal = rehearsal_new(6, 640, CHUNK_SIZE);
    for (unsigned i = 0; i < 2; i++) {
        rehearsal->players[i].host->in[0].rate = (uint64_t)(5 * MBIT);
        rehearsal->players[i].host->in[0].queue = 50000;
    }
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = rehearsal->count });
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
    print_message("quick %.1f s, slow %.1f s\n", seconds_of(&rehearsal->players[2]),
                  seconds_of(&rehearsal->players[0]));
    for (unsigned i = 0; i < rehearsal->count; i++)
        assert_at_most(seconds_of(&rehearsal->players[i]), i < 2 ? 130 : 12);
}

TEST(hosts_that_share_a_bottleneck_lose_nothing_by_the_search_for_a_slow_one)
{
    struct rehearsal *rehearsal = rehearsal_new(4, 320, CHUNK_SIZE);
    rehearsal->host->out[0].rate = (uint64_t)(20 * MBIT);
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = rehearsal->count });
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
    assert_at_least(rehearsal->stragglers.last_step, 1);
    assert_exactly(times_sent(rehearsal), 1);
    assert_at_most(seconds_of(&rehearsal->players[0]), 1.25 * 320 * CHUNK_SIZE / (20 * MBIT));
}

TEST(hosts_that_die_fail_or_never_come_are_named_and_hold_nobody_up)
{
    struct rehearsal *rehearsal = rehearsal_new(5, 400, CHUNK_SIZE);
    struct player *players = rehearsal->players;
    char *names[] = { "HOST1", "host2.example", "10.1.0.4", "host1", "host5.example", NULL };
    players[2].failure = "the disk is full";
    players_start(rehearsal, 0, 4);
    rehearsal_send(rehearsal, (struct terms){ .names = names, .timeout = 20 * SECOND });
    run_until_sent(rehearsal, 0.25);
    player_kill(&players[1]);
    rehearsal_complete(rehearsal);

    assert_false(campaign_has_succeeded(&rehearsal->campaign));
    assert_at_most(seconds_of(&players[0]), 8);
    assert_at_most(sim_now(rehearsal->world) - rehearsal->began_at, 30 * SECOND);
    assert_int_equal(host_of(&players[1])->standing, HOST_SILENT);
    assert_string_equal(host_of(&players[2])->status.outcome.cause, "the disk is full");
    assert_false(host_of(&players[3])->is_expected);
    assert_true(g_hash_table_contains(rehearsal->campaign.fleet.unanswered, "host5.example"));
    const struct census census = fleet_count(&rehearsal->campaign.fleet);
    assert_memory_equal(&census, (&(struct census){ .whole = 1, .failed = 2, .absent = 1 }),
                        sizeof census);
}

TEST(twenty_hosts_that_die_together_cost_no_more_time_than_one)
{
    struct rehearsal *rehearsal = rehearsal_new(21, 32, CHUNK_SIZE);
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = 21, .timeout = 5 * SECOND });
    run_until_sent(rehearsal, 0.25);
    for (unsigned i = 1; i < rehearsal->count; i++)
        player_kill(&rehearsal->players[i]);
    rehearsal_complete(rehearsal);
    assert_at_most(seconds_of(&rehearsal->players[0]), 3);
}

TEST(a_host_counts_once_however_often_it_restarts)
{
    struct rehearsal *rehearsal = rehearsal_new(1, 4, CHUNK_SIZE);
    rehearsal_send(rehearsal, (struct terms){ .receivers = 2, .timeout = 5 * SECOND });
    for (int start = 0; start < 5; start++) {
        player_start(&rehearsal->players[0]);
        sim_run_for(rehearsal->world, 3 * SIM_SECOND);
        player_kill(&rehearsal->players[0]);
    }
    rehearsal_complete(rehearsal);
    assert_false(campaign_has_succeeded(&rehearsal->campaign));
    assert_int_equal(rehearsal->campaign.census.whole, 1);
    assert_int_equal(host_of(&rehearsal->players[0])->restarts, 4);
    assert_exactly(times_sent(rehearsal), 1);
}

TEST(clones_of_one_machine_count_apart_while_they_run_side_by_side)
{
    struct rehearsal *rehearsal = rehearsal_new(4, 16, CHUNK_SIZE);
    for (unsigned i = 0; i < rehearsal->count; i++)
        rehearsal->players[i].id = 1;
    players_start(rehearsal, 0, rehearsal->count);
    rehearsal_send(rehearsal, (struct terms){ .receivers = rehearsal->count });
    rehearsal_complete(rehearsal);
    expect_all_whole(rehearsal);
}

TEST(a_host_that_only_small_packets_reach_is_given_up)
{
    struct rehearsal *rehearsal = rehearsal_new(2, 8, CHUNK_SIZE);
    rehearsal->players[1].host->in[0].mtu = 1000;
    players_start(rehearsal, 0, 2);
    rehearsal_send(rehearsal, (struct terms){ .receivers = 2, .timeout = 10 * SECOND });
    rehearsal_complete(rehearsal);
    assert_at_most(seconds_of(&rehearsal->players[0]), 3);
    assert_int_equal(host_of(&rehearsal->players[1])->standing, HOST_STUCK);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(a_thousand_hosts_with_loss_late_starts_and_restarts_all_end_whole),
        FLEET_TEST(a_hundred_hosts_on_a_slow_stream_with_parity_end_and_report_sparingly),
        FLEET_TEST(only_the_union_of_what_hosts_lack_is_sent_and_only_once),
        FLEET_TEST(a_late_host_costs_only_what_it_missed),
        FLEET_TEST(slow_hosts_hold_nobody_up_and_finish_in_a_later_pass),
        FLEET_TEST(hosts_that_share_a_bottleneck_lose_nothing_by_the_search_for_a_slow_one),
        FLEET_TEST(hosts_that_die_fail_or_never_come_are_named_and_hold_nobody_up),
        FLEET_TEST(twenty_hosts_that_die_together_cost_no_more_time_than_one),
        FLEET_TEST(a_host_counts_once_however_often_it_restarts),
        FLEET_TEST(clones_of_one_machine_count_apart_while_they_run_side_by_side),
        FLEET_TEST(a_host_that_only_small_packets_reach_is_given_up),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
