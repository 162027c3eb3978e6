/* Replays on paths that are narrow, or that the live stream half fills. */
#include "parties.h"

enum { HEAD_START = 5000, LENGTH = 1200, HALF_RATE_INTERVAL = 205 };

static bool has_gone_live(void *data)
{
    return ((party *)data)->live_at > 0;
}

static party *publish_at_half_rate(uint64_t count, const char *options)
{
    shortest = longest = LENGTH;
    party *publisher = start_publisher(new_party(), options);
    publish(publisher, HEAD_START);
    sim_run_for(world, SIM_SECOND);
    begin_publishing(publisher, count, HALF_RATE_INTERVAL);
    return publisher;
}

static party *chaser(const char *options)
{
    g_autofree char *all = g_strconcat("join=oldest&receive-window=2MiB&", options, NULL);
    party *late = new_party();
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
        late->host->in[path].rate = (uint64_t)(100 * MBIT);
    return start_subscriber(late, all);
}

static struct pgm_source_stats totals_of(const party *reader)
{
    struct pgm_source_stats totals;
    assert_true(pgm_get_source_totals(reader->sock, &totals, sizeof totals));
    return totals;
}

TEST(a_stream_at_half_of_the_link_is_reached_from_afar)
{
    static const char *const ways[] = { "", "silence=100ms&service=off", "redundant=eth1" };
    for (unsigned seed = 0; seed < G_N_ELEMENTS(ways); seed++) {
        reseed(seed);
        party *publisher = publish_at_half_rate(18000, seed == 2 ? ways[seed] : "");
        party *late = chaser(ways[seed]);
        assert_true(sim_run_until(world, has_gone_live, late, 3 * SIM_SECOND));
        await_position(late, publisher->last);
        assert_story_like(late, "catching-up 1-\\d+ live \\d+-23000");
        assert_exactly(late->silences, 0);
        /* Repairs go to the whole group, so what was shut out is not asked for. */
        assert_at_most(stats_of(publisher).repairs_sent, 500);
    }
}

TEST(a_source_that_ends_during_the_chase_is_heard_to_end)
{
    party *publisher = publish_at_half_rate(2000, "");
    party *late = chaser("");
    publish(publisher, 0);
    assert_at_most(totals_of(late).data_packets, 1900);
    close_party(publisher);
    await_position(late, 7000);
    assert_story(late, "catching-up 1-7000 live ended");
}

TEST(a_source_may_restart_at_any_moment_of_a_lossy_chase)
{
    const char *rounds = g_getenv("CATCH_UP_SEEDS");
    for (uint64_t seed = 1; seed <= (rounds ? g_ascii_strtoull(rounds, NULL, 10) : 2); seed++) {
        uint64_t dice = seed;
        reseed(seed);
        party *publisher = publish_at_half_rate(20000, seed % 2 ? "window=100" : "fec=8+1");
        party *late = chaser(seed % 3 ? "" : "service=off");
        late->host->in[0].loss = late->host->out[0].loss = 0.01 * (double)(seed % 4);
        late->host->in[0].delay = sim_random(&dice) % (10 * SIM_MS);
        sim_run_for(world, sim_random(&dice) % (2 * SIM_SECOND));
        kill_party(publisher);
        sim_run_for(world, sim_random(&dice) % SIM_SECOND);
        begin_publishing(start_publisher(publisher, NULL), 3000, HALF_RATE_INTERVAL);
        await_position(late, publisher->last);
        assert_exactly(late->messages, publisher->last);
        assert_exactly(late->lost, 0);
    }
}

TEST(a_source_is_not_shut_out_if_it_waits_or_its_host_has_another)
{
    for (unsigned seed = 0; seed < 2; seed++) {
        reseed(seed);
        party *publisher = publish_at_half_rate(5000, seed ? "flow=on" : "");
        if (seed == 0)
            must_open(publisher->host, "", PGM_SENDER);
        party *late = chaser("flow=on");
        sim_run_for(world, SIM_SECOND);
        assert_at_least(totals_of(late).data_packets, 3000);
        await_position(late, publisher->last);
    }
}

static void take_processor_away(void *data)
{
    static uint64_t dice;
    party *reader = data;
    const uint64_t pause = 10 * SIM_MS + sim_random(&dice) % (60 * SIM_MS);
    reader->host->frozen_until = sim_now(world) + pause;
    sim_after(world, pause + 100, take_processor_away, reader);
}

TEST(a_receiver_that_waits_for_its_processor_is_not_taken_for_a_slow_path)
{
    shortest = longest = LENGTH;
    publish(start_publisher(new_party(), ""), 10000);
    party *late = start_subscriber(new_party(), "join=1");
    const uint64_t began = sim_now(world);
    take_processor_away(late);
    await_position(late, 10000);
    assert_at_most(sim_now(world) - began, 2 * SIM_SECOND);
}

TEST(a_slow_replay_does_not_go_through_what_was_held_of_the_live_stream)
{
    shortest = longest = LENGTH;
    party *publisher = start_publisher(new_party(), "catch-up-rate=4Mbit&window=10");
    publish(publisher, 500);
    party *late = start_subscriber(new_party(), "join=1");
    await_position(late, 1);
    publish(publisher, 3000);
    cut_off(late, true);
    publish(publisher, 100);
    cut_off(late, false);
    publish(publisher, 10);
    await_position(late, 3610);
    assert_exactly(late->messages, 3610);
    assert_at_most(stats_of(publisher).replay_messages_sent, 1000);
}

TEST(a_path_that_drops_full_packets_gets_smaller_ones)
{
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 3000);
    party *late = new_party();
    late->host->in[0].mtu = 1400;
    await_position(start_subscriber(late, "join=1"), 3000);
    assert_story(late, "catching-up 1-3000 live");
}

TEST(a_replay_that_gets_nowhere_does_not_keep_a_closing_source)
{
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 3000);
    party *late = new_party();
    late->host->in[0].mtu = 400;
    start_subscriber(late, "join=1");
    sim_run_for(world, SIM_SECOND);
    const uint64_t began = sim_now(world);
    close_party(publisher);
    assert_null(sim_failure(world));
    assert_between(sim_now(world) - began, 10 * SIM_SECOND, 61 * SIM_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(a_stream_at_half_of_the_link_is_reached_from_afar),
        CATCH_UP_TEST(a_source_that_ends_during_the_chase_is_heard_to_end),
        CATCH_UP_TEST(a_source_may_restart_at_any_moment_of_a_lossy_chase),
        CATCH_UP_TEST(a_source_is_not_shut_out_if_it_waits_or_its_host_has_another),
        CATCH_UP_TEST(a_receiver_that_waits_for_its_processor_is_not_taken_for_a_slow_path),
        CATCH_UP_TEST(a_slow_replay_does_not_go_through_what_was_held_of_the_live_stream),
        CATCH_UP_TEST(a_path_that_drops_full_packets_gets_smaller_ones),
        CATCH_UP_TEST(a_replay_that_gets_nowhere_does_not_keep_a_closing_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
