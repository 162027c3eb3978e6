/* Forward error correction. */
#include "support.h"

TEST(parity_on_demand_halves_the_repairs_of_a_group)
{
    const char *flags =
        "--receivers 50 --messages 2000 --loss 2% --options rate=100Mbit --expect-all";
    const uint64_t plain = simulate("%s", flags)->repairs.packets;
    const run *done = simulate("%s --options fec=16", flags);
    assert_at_least(done->parity.packets, 100);
    assert_at_most(done->parity.packets + done->repairs.packets, (double)plain / 2);
}

TEST(parity_on_demand_costs_nothing_without_loss)
{
    assert_exactly(simulate("--options fec=16 --expect-all")->parity.packets, 0);
}

TEST(proactive_parity_cuts_the_tail_on_a_long_path)
{
    const char *flags = "--receivers 1 --messages 10000 --loss 2% --delay 20ms --interval 200us "
                        "--options rate=100Mbit --expect-all";
    const uint64_t plain = run_delivery_time(simulate("%s", flags), 0.99);
    const run *done = simulate("%s --options fec=16+6", flags);
    assert_at_most(run_delivery_time(done, 0.99), (double)plain / 4);
    assert_between(done->parity.packets, 3750, 3850);
    assert_at_most(done->naks.packets, 10);
}

TEST(a_passive_receiver_recovers_from_parity_alone)
{
    const char *const sizes[] = { "1400", "0-1400", "0-20000", "12-50 --options bundle=on" };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const run *done =
            simulate("--receivers 3 --messages 3000 --size %s --loss 2%% --at 0:r:mute "
                     "--options fec=16+6&rate=100Mbit --for r:options=passive=on "
                     "--expect-all",
                     sizes[i]);
        assert_exactly(done->naks.packets + done->feedback.packets, 0);
        assert_at_least(done->receivers[0].totals.rebuilt_from_parity +
                            done->receivers[1].totals.rebuilt_from_parity,
                        1);
    }
}

TEST(any_two_of_a_group_are_rebuilt_from_two_parity_packets)
{
    for (int first = 0; first < 8; first++) {
        for (int second = first + 1; second < 8; second++) {
            run *test = prepare("--receivers 1 --messages 16 --size 1-4000 --seed %d --expect-all "
                                "--options fec=8+2&rate=1Gbit --for r:options=passive=on",
                                8 * first + second);
            sim_drop(test->world, NULL, PGM_ODATA, first, 1);
            sim_drop(test->world, NULL, PGM_ODATA, second, 1);
            assert_exactly(complete(test)->receivers[0].totals.rebuilt_from_parity, 2);
        }
    }
}

TEST(a_passive_receiver_reports_what_parity_cannot_rebuild)
{
    run *test = prepare("--receivers 1 --messages 64 --options fec=8+2 --for r:options=passive=on");
    for (int sqn = 9; sqn < 12; sqn++)
        sim_drop(test->world, NULL, PGM_ODATA, sqn, 1);
    const node *receiver = &complete(test)->receivers[0];
    assert_exactly(receiver->messages_lost, 3);
    assert_has(receiver->loss_causes, PGM_LOSS_PASSIVE);
}

TEST(a_last_group_that_never_fills_is_protected)
{
    const char *const holds[] = { "0", "5s" };
    for (int last = 16; last < 31; last += 7) {
        for (size_t i = 0; i < G_N_ELEMENTS(holds); i++) {
            run *test = prepare("--receivers 1 --messages %d --size 1-1400 --hold %s --expect-all "
                                "--options fec=16+2 --for r:options=passive=on",
                                last + 1, holds[i]);
            sim_drop(test->world, NULL, PGM_ODATA, last, 1);
            assert_at_most(complete(test)->receivers[0].longest_delay, 20 * SIM_MS);
        }
    }
}

TEST(a_loss_in_a_last_group_is_repaired_on_demand)
{
    run *test = prepare("--receivers 3 --messages 21 --hold 5s --options fec=16 --expect-all");
    sim_drop(test->world, NULL, PGM_ODATA, 18, 1);
    assert_at_most(complete(test)->receivers[0].longest_delay, 50 * SIM_MS);
}

TEST(a_group_goes_on_filling_after_a_pause)
{
    simulate("--receivers 3 --size 0-5000 --interval 0-12ms --loss 1%% --options fec=16+4 "
             "--for r1:options=passive=on --for r2-3:loss=15%% --expect-all");
}

TEST(parity_repairs_fragments_and_lengths_that_vary)
{
    const run *done = simulate("--messages 400 --size 0-30000 --loss 5%% "
                               "--options fec=8&rate=100Mbit --expect-all");
    assert_at_least(done->receivers[0].totals.rebuilt_from_parity, 20);
}

TEST(every_group_size_works_across_the_wrap)
{
    for (int size = 2; size <= 128; size *= 2)
        simulate("--receivers 3 --messages 500 --size 0-3000 --loss 10%% --expect-all "
                 "--options fec=%d+1&first-sqn=4294967001",
                 size);
}

TEST(a_late_receiver_is_repaired_in_the_middle_of_a_group)
{
    for (int start = 100; start < 140; start += 3)
        simulate("--receivers 2 --messages 300 --loss 20%% --for r1:start=%dms --options fec=64 "
                 "--hold 5s --expect-all",
                 start);
}

TEST(heavy_loss_outlasts_the_supply_of_parity)
{
    simulate("--messages 512 --size 100 --loss 60%% --options fec=128 --hold 30s --expect-all");
}

TEST(parity_keeps_to_the_rate)
{
    const run *done =
        simulate("--receivers 1 --messages 2000 --options fec=16+4&total-rate=10Mbit");
    traffic all = done->data;
    all.bytes += done->parity.bytes;
    assert_between(rate_of(&all), 9.6 * MBIT, 10.3 * MBIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(parity_on_demand_halves_the_repairs_of_a_group),
        SIM_TEST(parity_on_demand_costs_nothing_without_loss),
        SIM_TEST(proactive_parity_cuts_the_tail_on_a_long_path),
        SIM_TEST(a_passive_receiver_recovers_from_parity_alone),
        SIM_TEST(any_two_of_a_group_are_rebuilt_from_two_parity_packets),
        SIM_TEST(a_passive_receiver_reports_what_parity_cannot_rebuild),
        SIM_TEST(a_last_group_that_never_fills_is_protected),
        SIM_TEST(a_loss_in_a_last_group_is_repaired_on_demand),
        SIM_TEST(a_group_goes_on_filling_after_a_pause),
        SIM_TEST(parity_repairs_fragments_and_lengths_that_vary),
        SIM_TEST(every_group_size_works_across_the_wrap),
        SIM_TEST(a_late_receiver_is_repaired_in_the_middle_of_a_group),
        SIM_TEST(heavy_loss_outlasts_the_supply_of_parity),
        SIM_TEST(parity_keeps_to_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
