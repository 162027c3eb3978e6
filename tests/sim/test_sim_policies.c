/* Rates, fairness of repair, ordering, budgets, joining and bundling. */
#include "support.h"

#include <inttypes.h>

TEST(rates_hold_within_three_percent)
{
    const uint64_t kilobits[] = { 10, 100, 1000, 10000, 100000, 1000000, 8000000 };
    const char *const styles[] = { "poll", "blocking", "classic", "classic-blocking" };
    for (size_t i = 0; i < G_N_ELEMENTS(kilobits); i++) {
        for (size_t style = 0; style < G_N_ELEMENTS(styles); style++) {
            const run *done =
                simulate("--receivers 1 --messages %d --size %s --api %s --options rate=%" PRIu64
                         "kbit --expect-all",
                         kilobits[i] > 100000 ? 8000 : 1500, style % 2 ? "1400" : "500-3000",
                         styles[style], kilobits[i]);
            assert_between(rate_of(&done->data) / (125.0 * (double)kilobits[i]), 0.97, 1.03);
        }
    }
}

TEST(the_default_rate_is_ten_megabits)
{
    assert_between(rate_of(&simulate("--receivers 1")->data), 9.7 * MBIT, 10.3 * MBIT);
}

TEST(waiting_for_the_rate_does_not_spin)
{
    const run *done =
        simulate("--receivers 1 --messages 200 --api blocking --options rate=100kbit");
    assert_at_most(done->sources[0].host->wakes, 3 * (200 + done->spms.packets));
}

TEST(repairs_keep_to_their_own_rate)
{
    const run *done = simulate("--receivers 4 --messages 8000 --loss 10%% --hold 60s "
                               "--options rate=50Mbit&repair-rate=2Mbit --expect-all");
    assert_between(rate_of(&done->repairs), 1.7 * MBIT, 2.06 * MBIT);
    assert_between(rate_of(&done->data), 48.5 * MBIT, 51.5 * MBIT);
}

TEST(repairs_go_first_under_a_total_rate)
{
    const run *done = simulate("--receivers 4 --messages 3000 --loss 5%% "
                               "--options rate=unlimited&total-rate=10Mbit --expect-all");
    traffic all = done->data;
    all.bytes += done->repairs.bytes;
    assert_between(rate_of(&all), 9.3 * MBIT, 10.3 * MBIT);
    assert_at_most(run_delivery_time(done, 0.99), 100 * SIM_MS);
}

TEST(a_crybaby_is_named_and_costs_the_clean_ones_nothing)
{
    const char *flags = "--receivers 9 --messages 5000 --options rate=50Mbit&repair-rate=5Mbit";
    const double undisturbed = run_goodput(&simulate("%s", flags)->receivers[1]);
    const run *done = simulate("%s --for r1:loss=50%%", flags);
    assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_CRYBABY);
    assert_at_most(rate_of(&done->repairs), 5.15 * MBIT);
    for (int i = 1; i < 9; i++) {
        assert_exactly(done->receivers[i].messages, 5000);
        assert_at_least(run_goodput(&done->receivers[i]), 0.95 * undisturbed);
    }
}

TEST(a_crybaby_cannot_use_up_the_repairs_of_others)
{
    const run *done = simulate("--receivers 5 --messages 8000 --loss 1%% --for r1:loss=50%% "
                               "--options rate=50Mbit&repair-rate=5Mbit&window=2000");
    assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_CRYBABY);
    for (int i = 1; i < 5; i++) {
        assert_exactly(done->receivers[i].messages, 8000);
        assert_at_most(done->receivers[i].longest_delay, 200 * SIM_MS);
        assert_false(flags_of(&done->receivers[i]) & PGM_RECEIVER_CRYBABY);
    }
}

TEST(equal_loss_names_no_crybaby)
{
    const run *done = simulate("--receivers 8 --messages 3000 --loss 5%% --options rate=50Mbit");
    for (int i = 0; i < 8; i++)
        assert_false(flags_of(&done->receivers[i]) & PGM_RECEIVER_CRYBABY);
}

static pgm_packet open_source_and_aim(sim_peer *peer, const char *options, uint8_t type)
{
    sim_host *host = sim_add_host(sim_peer_host(peer)->world);
    pgm_sock_t *source = must_open(host, options, PGM_SENDER);
    pgm_packet request = sim_peer_packet(peer, type);
    request.tsi = sim_tsi(source);
    request.nla = sim_host_address(host, AF_INET, 0);
    send_text(source, "hello");
    sim_run_for(host->world, 100 * SIM_MS);
    sim_peer_clear(peer);
    return request;
}

static void repeat(sim_peer *peer, const pgm_packet *request, int times, uint64_t interval)
{
    for (int i = 0; i < times; i++) {
        sim_peer_send(peer, &request->nla, request);
        sim_run_for(sim_peer_host(peer)->world, interval);
    }
}

TEST(duplicate_naks_within_the_holdoff_cost_nothing)
{
    sim_peer *peer = sim_add_peer(new_world(1), AF_INET);
    const pgm_packet nak = open_source_and_aim(peer, "holdoff=50ms", PGM_NAK);
    repeat(peer, &nak, 45, SIM_MS);
    assert_exactly(sim_peer_count(peer, PGM_RDATA), 1);
    repeat(peer, &nak, 10, SIM_MS);
    assert_exactly(sim_peer_count(peer, PGM_RDATA), 2);
}

TEST(confirmations_and_spm_replies_are_bounded)
{
    sim_peer *peer = sim_add_peer(new_world(1), AF_INET);
    pgm_packet request = open_source_and_aim(peer, "", PGM_NAK);
    repeat(peer, &request, 10000, 10);
    assert_between(sim_peer_count(peer, PGM_NCF), 1, 1000);
    request.type = PGM_SPMR;
    repeat(peer, &request, 10000, 10);
    assert_between(sim_peer_count(peer, PGM_SPM), 1, 200);
}

TEST(a_source_declines_to_repair_old_data)
{
    const run *done = simulate("--receivers 1 --interval 2ms --loss 10%% --at 500ms+600ms:r1:mute "
                               "--options repair-age=200ms");
    const struct pgm_event *loss = event_of(&done->receivers[0], PGM_EVENT_LOSS);
    assert_between(done->receivers[0].messages_lost, 10, 35);
    assert_has(loss->causes, PGM_LOSS_OUT_OF_WINDOW);
    assert_between(loss->time_us - 10 * SIM_MS - 2 * SIM_MS * loss->sqn, 200 * SIM_MS,
                   210 * SIM_MS);
}

TEST(arrival_order_does_not_wait_and_still_repairs)
{
    const char *flags = "--receivers 1 --size 100-3000 --interval 2ms --delay 10ms --loss 3% "
                        "--duplicate 5% --expect-all";
    const run *done = simulate("%s", flags);
    assert_exactly(done->receivers[0].overtakes, 0);
    assert_at_least(run_delivery_time(done, 0.9), 20 * SIM_MS);
    done = simulate("%s --options order=arrival", flags);
    assert_at_least(done->receivers[0].overtakes, 10);
    assert_at_most(run_delivery_time(done, 0.9), 13 * SIM_MS);
}

TEST(a_budget_bounds_the_wait_behind_a_gap)
{
    const char *const extras[] = { "", "&bundle=on", "&fec=16", "&order=arrival" };
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        const run *done = simulate("--receivers 2 --size 100 --messages 3000 --interval 200us "
                                   "--delay 20ms --loss 2%% --options budget=5ms%s",
                                   extras[i]);
        assert_exactly(done->receivers[0].loss_causes, PGM_LOSS_BUDGET);
        assert_at_most(done->receivers[0].longest_delay, (20 + 5 + 3) * SIM_MS);
        assert_at_least(done->receivers[0].messages, 2850);
    }
}

TEST(a_budget_holds_while_naks_cannot_leave)
{
    const run *done = simulate("--receivers 1 --size 100 --interval 3ms --loss 10%% "
                               "--for r:no-buffer=100%% --options budget=300us");
    assert_at_least(done->receivers[0].messages_lost, 50);
    assert_at_most(done->receivers[0].longest_delay, 100 + 300 + 50);
}

TEST(a_budget_still_repairs_what_it_can)
{
    const run *done = simulate("--receivers 3 --size 100 --messages 5000 --interval 100us "
                               "--loss 1%% --options budget=5ms");
    assert_at_most(done->receivers[0].messages_lost, 3);
}

TEST(join_chooses_where_a_late_receiver_starts)
{
    const run *done = simulate("--receivers 3 --size 3000 --messages 400 --for r:start=500ms "
                               "--for r1:options=join=oldest --for r2:options=join=live "
                               "--loss 2%% --expect-all");
    assert_exactly(done->receivers[0].messages, 400);
    assert_between(done->receivers[1].messages, 180, 220);
    assert_between(done->receivers[2].messages, 180, 220);
}

TEST(the_oldest_data_is_what_the_window_holds)
{
    const run *done = simulate("--receivers 1 --messages 500 --for r:start=1s --hold 3s "
                               "--options window=100&join=oldest");
    assert_exactly(done->receivers[0].messages, 100);
    assert_exactly(done->receivers[0].loss_reports, 0);
}

TEST(a_source_can_offer_its_history)
{
    const run *done = simulate("--receivers 2 --for r:start=500ms --for s:options=history=on "
                               "--for r2:options=join=live");
    assert_exactly(done->receivers[0].messages, 1000);
    assert_at_most(done->receivers[1].messages, 650);
}

TEST(bundles_fill_packets_and_are_repaired)
{
    const run *done = simulate("--receivers 3 --messages 20000 --size 12-50 --loss 5%% "
                               "--options bundle=on --expect-all");
    assert_at_most(done->data.packets, 20000.0 / 40);
}

TEST(a_bundle_leaves_after_its_delay)
{
    const run *done = simulate("--receivers 1 --messages 100 --size 20 --interval 50ms "
                               "--options bundle=on&bundle-delay=3ms");
    assert_at_most(done->receivers[0].longest_delay, 3200);
}

TEST(a_bundle_waits_only_if_its_delay_is_given)
{
    const char *feed =
        "--receivers 1 --messages 100 --size 20 --interval 300us --options bundle=on";
    assert_at_most(simulate("%s", feed)->receivers[0].longest_delay, 120);
    assert_at_most(simulate("%s&profile=low-latency", feed)->receivers[0].longest_delay, 120);
    assert_at_most(simulate("%s&bundle-delay=3ms", feed)->data.packets, 11);
}

TEST(a_rate_too_low_for_lone_messages_carries_them_in_bundles)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "timeout=1ms", PGM_RECEIVER);
    pgm_sock_t *source =
        must_open(sim_add_host(world), "bundle=on&rate=200kbit&nonblock=on", PGM_SENDER);
    char text[100];
    unsigned received = 0;
    for (int i = 0; i < 1000; i++) {
        assert_exactly(pgm_send(source, "ten bytes.", 10, NULL), PGM_IO_STATUS_NORMAL);
        while (pgm_recv(receiver, text, sizeof text, 0, NULL, NULL) == PGM_IO_STATUS_NORMAL)
            received++;
    }
    assert_in_range(received, 990, 1000);
}

TEST(a_bundle_leaves_at_its_size_or_on_a_flush)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    pgm_sock_t *source =
        must_open(sim_add_host(world), "bundle=on&bundle-size=100&bundle-delay=1s", PGM_SENDER);
    for (int i = 0; i < 12; i++)
        send_text(source, "ten bytes.");
    expect_text(receiver, "ten bytes.");
    assert_exactly(pgm_flush(source), PGM_IO_STATUS_NORMAL);
    for (int i = 1; i < 12; i++)
        expect_text(receiver, "ten bytes.");
    assert_at_most(sim_now(world) - SIM_START, 5 * SIM_MS);
}

TEST(batching_does_not_delay_a_lone_message)
{
    const run *done = simulate("--receivers 1 --messages 100 --size 64 --interval 5ms");
    assert_at_most(done->receivers[0].longest_delay, 120);
}

TEST(every_profile_works)
{
    simulate("--loss 2%% --size 0-9000 --options profile=low-latency --expect-all");
    simulate("--loss 2%% --size 0-9000 --options profile=bulk --expect-all");
    const run *done = simulate("--loss 2%% --options profile=video");
    assert_at_least(done->parity.packets, 2 * 1000.0 / 16);
    assert_at_least(done->receivers[0].messages, 995);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(rates_hold_within_three_percent),
        SIM_TEST(the_default_rate_is_ten_megabits),
        SIM_TEST(waiting_for_the_rate_does_not_spin),
        SIM_TEST(repairs_keep_to_their_own_rate),
        SIM_TEST(repairs_go_first_under_a_total_rate),
        SIM_TEST(a_crybaby_is_named_and_costs_the_clean_ones_nothing),
        SIM_TEST(a_crybaby_cannot_use_up_the_repairs_of_others),
        SIM_TEST(equal_loss_names_no_crybaby),
        SIM_TEST(duplicate_naks_within_the_holdoff_cost_nothing),
        SIM_TEST(confirmations_and_spm_replies_are_bounded),
        SIM_TEST(a_source_declines_to_repair_old_data),
        SIM_TEST(arrival_order_does_not_wait_and_still_repairs),
        SIM_TEST(a_budget_bounds_the_wait_behind_a_gap),
        SIM_TEST(a_budget_holds_while_naks_cannot_leave),
        SIM_TEST(a_budget_still_repairs_what_it_can),
        SIM_TEST(join_chooses_where_a_late_receiver_starts),
        SIM_TEST(the_oldest_data_is_what_the_window_holds),
        SIM_TEST(a_source_can_offer_its_history),
        SIM_TEST(bundles_fill_packets_and_are_repaired),
        SIM_TEST(a_bundle_leaves_after_its_delay),
        SIM_TEST(a_bundle_waits_only_if_its_delay_is_given),
        SIM_TEST(a_rate_too_low_for_lone_messages_carries_them_in_bundles),
        SIM_TEST(a_bundle_leaves_at_its_size_or_on_a_flush),
        SIM_TEST(batching_does_not_delay_a_lone_message),
        SIM_TEST(every_profile_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
