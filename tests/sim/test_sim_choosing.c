/* A receiver that chooses its sources, and what it can know of one before any data. */
#include "support.h"

static struct pgm_receiver_stats only_receiver(pgm_sock_t *source)
{
    struct pgm_receiver_stats stats = { 0 };
    assert_at_most(pgm_get_receivers(source, &stats, 1, sizeof stats), 1);
    return stats;
}

static uint64_t met(pgm_sock_t *receiver)
{
    struct pgm_source_stats stats = { 0 };
    assert_int_equal(pgm_get_sources(receiver, &stats, 1, sizeof stats), 1);
    return stats.met;
}

TEST(a_source_counts_a_choosing_receiver_only_once_it_is_followed)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver =
        must_open(sim_add_host(world), "flow=on&choose=on&events=on", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "flow=on&label=16909060", PGM_SENDER);
    const struct pgm_event started = next_event(receiver);
    assert_memory_equal(started.tsi.gsi.identifier, "\1\2\3\4", 4);
    sim_run_for(world, 2 * SIM_SECOND);
    assert_false(only_receiver(source).flags & PGM_RECEIVER_FLOW);

    assert_true(pgm_follow_source(receiver, &started.tsi));
    sim_run_for(world, SIM_MS);
    assert_has(only_receiver(source).flags, PGM_RECEIVER_FLOW);
    const uint64_t reports = only_receiver(source).reports;
    sim_run_for(world, 2 * SIM_SECOND);
    assert_at_least(only_receiver(source).reports, reports + 1);

    assert_false(pgm_follow_source(receiver, NULL));
    assert_false(pgm_follow_source(receiver, &(pgm_tsi_t){ .sport = 1 }));
    assert_true(pgm_ignore_source(receiver, &started.tsi));
    assert_false(pgm_follow_source(receiver, &started.tsi));
}

static void send_and_finish(void *source)
{
    send_text(source, "all");
    (void)pgm_finish(source);
}

/* A receiver that does not read keeps it there. */
static void start_lingering_source(sim_world *world)
{
    must_open(sim_add_host(world), "flow=on&events=on", PGM_RECEIVER);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, "flow=on", PGM_SENDER);
    sim_run_for(world, 10 * SIM_MS);
    sim_spawn(host, send_and_finish, source);
    sim_run_for(world, 10 * SIM_MS);
}

TEST(a_source_that_had_ended_is_known_as_such_even_if_its_spm_is_read_late)
{
    for (uint64_t stall = 0; stall <= 400 * SIM_MS; stall += 50 * SIM_MS) {
        sim_world *world = new_world(1);
        start_lingering_source(world);
        sim_host *host = sim_add_host(world);
        pgm_sock_t *late = must_open(host, "join=oldest", PGM_RECEIVER);
        host->frozen_until = sim_now(world) + stall;
        sim_run_for(world, SIM_SECOND);
        assert_int_equal(met(late), PGM_MET_AFTER_END);
    }
}

TEST(a_receiver_that_was_there_first_is_in_time_though_it_hears_only_the_end)
{
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *early = must_open(host, "", PGM_RECEIVER);
    sim_run_for(world, 5 * SIM_MS);
    host->in[0].is_cut = true;
    start_lingering_source(world);
    host->in[0].is_cut = false;
    sim_run_for(world, SIM_SECOND);
    assert_int_equal(met(early), PGM_MET_IN_TIME);
}

TEST(a_receiver_that_hears_data_before_any_spm_is_in_time)
{
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, "", PGM_SENDER);
    sim_run_for(world, 100 * SIM_MS);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    sim_spawn(host, send_and_finish, source);
    sim_run_for(world, 100 * SIM_MS);
    assert_int_equal(met(receiver), PGM_MET_IN_TIME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_source_counts_a_choosing_receiver_only_once_it_is_followed),
        SIM_TEST(a_source_that_had_ended_is_known_as_such_even_if_its_spm_is_read_late),
        SIM_TEST(a_receiver_that_was_there_first_is_in_time_though_it_hears_only_the_end),
        SIM_TEST(a_receiver_that_hears_data_before_any_spm_is_in_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
