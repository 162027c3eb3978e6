/* Links so slow, or queues so short, that control packets or unicast copies alone can fill them. */
#include "support.h"

TEST(spms_do_not_keep_a_slow_queue_full)
{
    const run *done = simulate("--receivers 1 --messages 83 --size 1380-1480 --bottleneck 1kbit "
                               "--options rate=10kbit&congestion=on --queue 16KiB --loss 1%% "
                               "--delay 400ms --expect-all");
    assert_at_most(done->spms.bytes, (double)done->data.bytes);
}

TEST(spms_that_the_user_timed_give_way_to_congestion_control)
{
    const run *done = simulate("--receivers 2 --messages 80 --bottleneck 4kbit --queue 4KiB "
                               "--options rate=10kbit&congestion=on&spm=100ms --expect-all");
    assert_true(done->sources[0].has_finished_well);
}

TEST(a_queue_shorter_than_a_round_of_copies_starves_nobody)
{
    const run *done = simulate("--receivers 8 --messages 100 --bottleneck 2Mbit --queue 8KiB "
                               "--options unicast=on&congestion=on --for r:options=from=10.1.0.1 "
                               "--expect-all");
    assert_true(done->sources[0].has_finished_well);
}

TEST(answers_to_subscribers_do_not_fill_a_slow_link)
{
    const run *done = simulate("--receivers 2 --messages 5 --size 20 --bottleneck 1kbit --delay 1s "
                               "--options unicast=on&rate=1kbit&congestion=on "
                               "--for r:options=from=10.1.0.1 --expect-all");
    assert_at_most(done->receivers[0].last_time - SIM_START, 40 * SIM_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST_OF_BOTH_CONTROLLERS(spms_do_not_keep_a_slow_queue_full),
        SIM_TEST_OF_BOTH_CONTROLLERS(spms_that_the_user_timed_give_way_to_congestion_control),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_queue_shorter_than_a_round_of_copies_starves_nobody),
        SIM_TEST_OF_BOTH_CONTROLLERS(answers_to_subscribers_do_not_fill_a_slow_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
