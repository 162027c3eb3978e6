/* The gate at transmission. PGMCC leaves its pace alone, so these tests set it. */
#include "engine/sock.h"
#include "support.h"

static run *paced(run *test, double bytes_a_second)
{
    while (!test->sources[0].sock)
        sim_run_for(test->world, 10);
    test->sources[0].sock->source->congestion->pace = (uint64_t)bytes_a_second;
    return test;
}

static uint64_t bytes_sent(const run *test)
{
    return test->data.bytes + test->repairs.bytes + test->parity.bytes;
}

TEST(data_repairs_and_parity_share_the_pace)
{
    const char *styles[] = { "poll", "blocking", "classic", "classic-blocking" };
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        run *test =
            paced(prepare("--receivers 3 --messages 300 --size 2000-20000 --loss 2%% "
                          "--api %s --options congestion=pgmcc&fec=16+1 --hold 1s --expect-all",
                          styles[i]),
                  4 * MBIT);
        sim_run_for(test->world, SIM_SECOND);
        const uint64_t before = bytes_sent(test);
        sim_run_for(test->world, 2 * SIM_SECOND);
        assert_between(bytes_sent(test) - before, 7.6 * MBIT, 8.05 * MBIT);
        assert_at_least(complete(test)->repairs.packets + test->parity.packets, 100);
    }
}

TEST(the_fragments_of_a_message_leave_one_by_one)
{
    const run *done = complete(
        paced(prepare("--receivers 1 --messages 30 --size 20000 --bottleneck 1100kbit --queue 8KiB "
                      "--options congestion=pgmcc --expect-all"),
              MBIT));
    assert_at_most(done->repairs.packets, 15); /* the first left before there was a pace */
}

TEST(a_source_stays_until_its_pace_has_let_everything_go)
{
    const run *done =
        complete(paced(prepare("--receivers 1 --messages 3 --size 20000 --interval 1s "
                               "--options congestion=pgmcc&linger=1s --expect-all"),
                       2000));
    assert_at_least(done->data.last_time - done->data.first_time, 15 * SIM_SECOND);
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_fast_pace_is_reached)
{
    const run *done = complete(paced(
        prepare(
            "--receivers 1 --messages 40000 --delay 10us --options congestion=pgmcc --expect-all"),
        2000 * MBIT));
    assert_between(rate_of(&done->data), 1900 * MBIT, 2010 * MBIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(data_repairs_and_parity_share_the_pace),
        SIM_TEST(the_fragments_of_a_message_leave_one_by_one),
        SIM_TEST(a_source_stays_until_its_pace_has_let_everything_go),
        SIM_TEST(a_fast_pace_is_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
