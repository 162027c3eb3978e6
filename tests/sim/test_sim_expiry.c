/* peer-expiry=auto, which pgmcat uses. */
#include "support.h"

static uint64_t state_of_source(pgm_sock_t *receiver)
{
    struct pgm_source_stats stats = { 0 };
    assert_int_equal(pgm_get_sources(receiver, &stats, 1, sizeof stats), 1);
    return stats.state;
}

static void expect_gone_after(const char *source_options, uint64_t seconds)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "peer-expiry=auto", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), source_options, PGM_SENDER);
    for (int second = 0; second < 100; second++) {
        sim_run_for(world, SIM_SECOND);
        assert_int_equal(state_of_source(receiver), PGM_SOURCE_ACTIVE);
    }
    send_text(source, "last");
    expect_text(receiver, "last");
    sim_crash(world, source);
    sim_run_for(world, (seconds - 1) * SIM_SECOND);
    assert_int_equal(state_of_source(receiver), PGM_SOURCE_SILENT);
    sim_run_for(world, 2 * SIM_SECOND);
    assert_int_equal(state_of_source(receiver), PGM_SOURCE_GONE);
}

TEST(a_source_is_gone_after_15_seconds_or_seven_of_its_spm_intervals)
{
    expect_gone_after("", 15);
    expect_gone_after("spm=30s", 210);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_source_is_gone_after_15_seconds_or_seven_of_its_spm_intervals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
