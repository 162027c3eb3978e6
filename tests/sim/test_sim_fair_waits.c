/* Heavy loss and pauses cost the time that they need, and no more. */
#include "support.h"

static uint64_t finish_of(const node *receiver)
{
    return receiver->last_time - SIM_START;
}

TEST(a_reader_that_misses_the_first_spms_keeps_its_place)
{
    const char *const windows[] = { "window=200", "window=256KiB" };
    for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
        for (uint32_t lost = 0; lost < 2; lost++) {
            run *test = prepare("--receivers 2 --messages 2000 --expect-all "
                                "--options flow=on&rate=1Gbit&%s",
                                windows[i]);
            sim_drop(test->world, test->receivers[0].host, PGM_ODATA, lost, 1);
            for (uint32_t sqn = 0; sqn < 8; sqn++)
                sim_drop(test->world, test->receivers[0].host, PGM_SPM, sqn, 1);
            assert_true(complete(test)->sources[0].has_finished_well);
        }
    }
    simulate("--receivers 2 --messages 5000 --for r1:loss=50%% --seed 26 --expect-all "
             "--options flow=on&rate=100Mbit&window=200&evict=3s");
}

/* The stream takes 1.2 s without loss. */
static const run *with_loss(unsigned percent, unsigned seed)
{
    return simulate("--receivers 2 --messages 10000 --for r1:loss=%u%% --seed %u "
                    "--options flow=on&rate=100Mbit&window=2000",
                    percent, seed);
}

TEST(heavy_loss_costs_the_group_no_more_than_its_repairs_need)
{
    for (unsigned seed = 1; seed <= 2; seed++) {
        for (unsigned percent = 60; percent <= 70; percent += 10) {
            const run *done = with_loss(percent, seed);
            const double tries = 100.0 / (100 - percent);
            assert_exactly(done->receivers[0].messages, 10000);
            assert_at_most(finish_of(&done->receivers[1]), tries * 1200 * SIM_MS);
            assert_at_most(done->repairs.packets, 1.1 * (tries - 1) * 10000);
        }
    }
}

TEST(a_receiver_near_the_line_costs_at_most_twice_the_wait_for_eviction)
{
    for (unsigned percent = 74; percent <= 82; percent += 4) {
        const uint64_t limit = (percent < 75 ? 8 : 22) * SIM_SECOND;
        assert_at_most(finish_of(&with_loss(percent, 2)->receivers[1]), limit);
    }
}

TEST(a_source_does_not_take_its_own_pause_for_a_round_trip)
{
    const run *done = simulate("--receivers 2 --messages 3000 --options flow=on&rate=10Mbit "
                               "--at 500ms+5s:s1:freeze --expect-all");
    assert_at_most(done->sources[0].finish_time, 400 * SIM_MS);
}

/* The second reader needs 5 s, and its confirmation 1 s more. */
TEST(a_last_call_that_is_complete_stays_so_while_a_reader_is_waited_for)
{
    const run *done = simulate("--receivers 2 --messages 100 --delay 1s --options flow=on "
                               "--for r2:read-time=50ms --expect-all");
    assert_at_most(done->sources[0].finish_time, finish_of(&done->receivers[1]) + 1200 * SIM_MS);
}

TEST(later_drops_do_not_take_the_kernel_out_of_a_report_that_is_open)
{
    simulate("--judge --seed 215 --sources 2 --receivers 2 --messages 400 --interval 0-1ms "
             "--size 100-40000 --for r1:read-time=1ms --at 100ms+150ms:r2:stall --buffer 64KiB "
             "--reorder 5%% --skip-at 10ms --options "
             "rate=1Gbit&order=arrival&flow=on&service=off&batch=off&send-timestamps=on");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_reader_that_misses_the_first_spms_keeps_its_place),
        SIM_TEST(heavy_loss_costs_the_group_no_more_than_its_repairs_need),
        SIM_TEST(a_receiver_near_the_line_costs_at_most_twice_the_wait_for_eviction),
        SIM_TEST(a_source_does_not_take_its_own_pause_for_a_round_trip),
        SIM_TEST(a_last_call_that_is_complete_stays_so_while_a_reader_is_waited_for),
        SIM_TEST(later_drops_do_not_take_the_kernel_out_of_a_report_that_is_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
