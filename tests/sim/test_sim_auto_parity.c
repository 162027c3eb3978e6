/* fec=auto. */
#include "support.h"

#ifndef SEEDS
#define SEEDS 3
#endif

#define FEED "--interval 200us --options rate=200Mbit --expect-all "
#define FAR_FEED "--receivers 1 --messages 15000 --delay 20ms " FEED
#define AUTO " --options fec=auto"

static uint64_t cause_of(const run *done)
{
    return done->sources[0].stats.parity_cause;
}

static double recovery_packets(const run *done)
{
    return (double)(done->repairs.packets + done->parity.packets);
}

TEST(a_clean_path_carries_the_same_bytes_in_the_same_time)
{
    const char *const streams[] = { "--size 1448 --options rate=1Gbit",
                                    "--size 0-1400 --delay 20ms --interval 100us",
                                    "--size 0-20000 --options congestion=on&flow=on" };
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        const run plain = *simulate("--receivers 4 --messages 2000 %s", streams[i]);
        const run *done = simulate("--receivers 4 --messages 2000 %s" AUTO, streams[i]);
        assert_exactly(done->parity.packets, 0);
        assert_exactly(done->data.bytes, plain.data.bytes);
        assert_exactly(done->data.last_time, plain.data.last_time);
        assert_exactly(done->spms.bytes, plain.spms.bytes);
        assert_exactly(done->feedback.bytes, plain.feedback.bytes);
        assert_exactly(cause_of(done), PGM_PARITY_CLEAN);
    }
}

TEST(one_near_receiver_gets_plain_repairs)
{
    const run *done = simulate("--receivers 1 --messages 5000 --loss 5%% " FEED AUTO);
    assert_exactly(done->parity.packets, 0);
    assert_exactly(cause_of(done), PGM_PARITY_NEAR);
}

TEST(many_receivers_share_parity_on_demand)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        const char *flags = "--receivers 30 --messages 5000 --loss 2% " FEED;
        const double plain = recovery_packets(simulate("%s --seed %d", flags, seed));
        const run *done = simulate("%s --seed %d" AUTO, flags, seed);
        assert_at_most(recovery_packets(done), plain / 3);
        assert_exactly(cause_of(done), PGM_PARITY_MANY_RECEIVERS);
        assert_exactly(done->sources[0].stats.parity_group, 32);
        assert_exactly(done->sources[0].stats.parity_proactive, 0);
    }
}

TEST(near_receivers_that_lose_the_same_packets_get_plain_repairs)
{
    const run *done = simulate("--receivers 10 --messages 5000 --shared-loss 10%% " FEED AUTO);
    assert_at_most(done->parity.packets, (double)done->repairs.packets / 4);
    assert_exactly(cause_of(done), PGM_PARITY_NEAR);
}

TEST(a_long_path_gets_proactive_parity_that_follows_its_loss)
{
    double former_share = 0;
    for (int loss = 1; loss <= 9; loss *= 3) {
        const run *done = simulate(FAR_FEED "--loss %d%%" AUTO, loss);
        const double share = (double)done->parity.packets / (double)done->data.packets;
        assert_between(share, former_share * 1.2, 0.12 + 0.04 * loss);
        assert_at_most(done->repairs.packets, 0.25 * loss / 100 * 15000);
        assert_exactly(cause_of(done), PGM_PARITY_LONG_PATH);
        former_share = share;
    }
}

TEST(most_messages_on_a_long_path_wait_for_no_repair)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        const char *flags = FAR_FEED "--loss 2% --messages 30000";
        assert_at_least(run_delivery_time(simulate("%s --seed %d", flags, seed), 0.75),
                        50 * SIM_MS);
        assert_at_most(run_delivery_time(simulate("%s --seed %d" AUTO, flags, seed), 0.75),
                       26 * SIM_MS);
    }
}

TEST(the_reports_of_a_large_group_stay_few)
{
    const run *done = simulate("--receivers 300 --messages 4000 --size 100 --delay 20ms "
                               "--shared-loss 2%% --interval 500us --expect-all" AUTO);
    const struct traffic feedback = done->feedback;
    assert_exactly(cause_of(done), PGM_PARITY_LONG_PATH);
    const run *plain = simulate("--receivers 300 --messages 4000 --size 100 --delay 20ms "
                                "--shared-loss 2%% --interval 500us --expect-all");
    assert_at_most(feedback.packets, (double)plain->feedback.packets + 0.01 * 4000);
}

TEST(bursts_draw_more_parity_than_random_loss)
{
    for (int seed = 1; seed <= SEEDS; seed++) {
        const char *flags = FAR_FEED "--loss 2% --messages 30000" AUTO;
        const double random = (double)simulate("%s --seed %d", flags, seed)->parity.packets;
        const run *done = simulate("%s --seed %d --burst 3", flags, seed);
        assert_at_least(done->parity.packets, 1.2 * random);
        assert_at_least(done->receivers[0].totals.rebuilt_from_parity, done->repairs.packets);
    }
}

TEST(parity_ends_when_the_loss_does)
{
    const run *done =
        simulate(FAR_FEED "--messages 90000 --size 100 --loss 2%% --at 2s:r1:loss=0%%" AUTO);
    assert_between(done->parity.last_time - done->data.first_time, 2000 * SIM_MS, 12000 * SIM_MS);
    assert_exactly(cause_of(done), PGM_PARITY_CLEAN);
}

TEST(a_source_that_is_held_back_spends_nothing_on_proactive_parity)
{
    const char *const limits[] = { "rate=50Mbit", "congestion=on" };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        const run *done = simulate(
            "--receivers 1 --messages 4000 --delay 20ms --loss 2%% --expect-all --options %s" AUTO,
            limits[i]);
        assert_exactly(done->parity.packets, 0);
        assert_exactly(cause_of(done), PGM_PARITY_BUSY);
    }
}

/* The stream takes 58 Mbit/s, so the path has room for its repairs and not for parity. */
TEST(parity_does_not_feed_congestion)
{
    const char *const limits[] = { "--bandwidth 61Mbit --queue 512KiB",
                                   "--bandwidth 61Mbit --queue 16KiB", "--policer 61Mbit" };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        const run *done = simulate(FAR_FEED "--messages 50000 --loss 2%% %s" AUTO, limits[i]);
        assert_between(done->parity.packets, 1, 0.04 * 50000);
        assert_at_most(done->repairs.packets, 0.035 * 50000);
    }
}

TEST(every_kind_of_packet_is_rebuilt)
{
    const char *const kinds[] = { "--size 1448",
                                  "--size 0-1400",
                                  "--size 0-9000",
                                  "--size 20000 --options batch=off",
                                  "--size 0-3000 --options bundle=on",
                                  "--size 0-3000 --seal",
                                  "--size 0-3000 --options send-timestamps=on&bundle=on",
                                  "--size 0-3000 --ipv6 --options first-sqn=4294966000" };
    const char *const groups[] = { "--receivers 1 --delay 20ms", "--receivers 6" };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds) * G_N_ELEMENTS(groups); i++) {
        const run *done = simulate("--messages 1500 --loss 3%% --interval 1ms --options rate=1Gbit "
                                   "--expect-all --judge %s %s" AUTO,
                                   kinds[i / 2], groups[i % 2]);
        assert_at_least(done->receivers[0].totals.rebuilt_from_parity, 10);
    }
}

TEST(groups_whose_parity_would_pass_the_mtu_get_plain_repairs)
{
    const run *done =
        simulate("--receivers 10 --messages 5000 --size 1440-1448 --loss 3%% " FEED AUTO);
    assert_at_most(done->parity.packets, (double)done->repairs.packets / 10);
    assert_at_most(run_delivery_time(done, 1), 200 * SIM_MS);
}

TEST(a_small_window_gets_no_parity)
{
    const run *done =
        simulate("--messages 2000 --loss 3%% --interval 1ms --options window=100" AUTO);
    assert_exactly(done->parity.packets, 0);
    assert_exactly(cause_of(done), PGM_PARITY_NO_ROOM);
}

/* A receiver of another kind, which asks for one packet and is otherwise silent. */
typedef struct stranger {
    sim_peer *peer;
    uint32_t options;
    uint64_t asked_at;
    bool is_repaired;
    unsigned parity_before;
    unsigned confirmations;
    uint64_t resumed_at;
} stranger;

enum { WANTED = 2000 };

static bool watch_for_stranger(const sim_packet *sent, enum sim_stage stage, sim_host *host,
                               void *data)
{
    (void)host;
    stranger *old = data;
    const pgm_packet *packet = &sent->pgm;
    if (stage != SIM_SENT || packet->type == PGM_NAK)
        return true;
    assert_false(packet->has & PGM_HAS_PARITY_PRM);
    if (packet->flags & PGM_OPT_PARITY) {
        assert_true(packet->is_private);
        old->confirmations += packet->type == PGM_NCF;
        old->parity_before += old->asked_at == 0;
        if (old->is_repaired && old->resumed_at == 0)
            old->resumed_at = sent->time;
    } else if (packet->type == PGM_ODATA && packet->sqn == WANTED) {
        pgm_packet nak = sim_peer_packet(old->peer, PGM_NAK);
        nak.tsi = packet->tsi;
        nak.nla = sent->from;
        nak.sqn = WANTED;
        nak.has = old->options;
        nak.receiver.id = 7;
        sim_peer_send(old->peer, &sent->from, &nak);
        old->asked_at = sent->time;
    } else if (packet->type == PGM_RDATA && packet->sqn == WANTED) {
        old->is_repaired = true;
    }
    return true;
}

TEST(an_old_receiver_ends_parity_for_a_minute)
{
    const uint32_t options[] = { 0, PGM_HAS_RECEIVER };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        run *test = prepare("--receivers 6 --messages 64000 --size 10 --interval 1ms --delay 10ms "
                            "--loss 5%% --burst 3 --expect-all --options first-sqn=0" AUTO);
        stranger old = { .peer = sim_add_peer(test->world, AF_INET), .options = options[i] };
        sim_add_filter(test->world, watch_for_stranger, &old);
        complete(test);
        assert_at_least(old.parity_before, 50);
        assert_at_least(old.confirmations, 1);
        assert_true(old.is_repaired);
        assert_between(old.resumed_at - old.asked_at, 60000 * SIM_MS, 61000 * SIM_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_clean_path_carries_the_same_bytes_in_the_same_time),
        SIM_TEST(one_near_receiver_gets_plain_repairs),
        SIM_TEST(many_receivers_share_parity_on_demand),
        SIM_TEST(near_receivers_that_lose_the_same_packets_get_plain_repairs),
        SIM_TEST(a_long_path_gets_proactive_parity_that_follows_its_loss),
        SIM_TEST(most_messages_on_a_long_path_wait_for_no_repair),
        SIM_TEST(the_reports_of_a_large_group_stay_few),
        SIM_TEST(bursts_draw_more_parity_than_random_loss),
        SIM_TEST(parity_ends_when_the_loss_does),
        SIM_TEST(a_source_that_is_held_back_spends_nothing_on_proactive_parity),
        SIM_TEST(parity_does_not_feed_congestion),
        SIM_TEST(every_kind_of_packet_is_rebuilt),
        SIM_TEST(groups_whose_parity_would_pass_the_mtu_get_plain_repairs),
        SIM_TEST(a_small_window_gets_no_parity),
        SIM_TEST(an_old_receiver_ends_parity_for_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
