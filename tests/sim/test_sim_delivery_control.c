/* The delivery controller: a short case of each target in docs/congestion.md, and its safety.
 * tools/pgmsim/congestion_table.py has the long ones. */
#include "support.h"

#define DELIVERY "--options congestion=delivery "

static const figures *measure(const char *link, const char *more)
{
    return meter_whole(simulate(DELIVERY "--receivers 1 %s %s --expect-all", link, more)->meter);
}

static struct pgm_socket_stats stats_now(const run *test)
{
    struct pgm_socket_stats stats;
    assert_true(pgm_get_stats(test->sources[0].sock, &stats, sizeof stats));
    return stats;
}

/* Bytes a second of data and repairs over the next while. */
static double rate_over(run *test, uint64_t time)
{
    const uint64_t before = test->data.bytes + test->repairs.bytes;
    sim_run_for(test->world, time);
    return (double)(test->data.bytes + test->repairs.bytes - before) * 1e6 / (double)time;
}

TEST(a_transfer_over_a_long_lossy_path_fills_it)
{
    const run *done = simulate(DELIVERY "--receivers 1 --messages 25000 --bottleneck 100Mbit "
                                        "--delay 20ms --loss 2%% --expect-all");
    assert_at_least(run_goodput(&done->receivers[0]), 75 * MBIT);
}

TEST(loss_costs_only_what_is_lost)
{
    const char *const paths[] = { "--delay 50us --measure 500ms --until 4s",
                                  "--delay 20ms --measure 1s --until 6s",
                                  "--delay 150ms --measure 8s --until 16s" };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const figures *random = measure("--bottleneck 10Mbit --loss 5%", paths[i]);
        assert_at_least(random->flows[0].goodput, 0.8 * 0.95 * 10 * MBIT);
        const figures *bursts = measure("--bottleneck 10Mbit --loss 5% --burst 10", paths[i]);
        assert_at_least(bursts->flows[0].goodput, 0.8 * 0.95 * 10 * MBIT);
    }
}

TEST(a_deep_queue_stays_short)
{
    const char *link = "--bottleneck 20Mbit --queue 4MiB --measure 1s --until 4s";
    const figures *near = measure(link, "--delay 100us");
    assert_at_least(near->flows[0].goodput, 18 * MBIT);
    assert_at_most(near->queue_median, 5 * SIM_MS);
    const figures *far = measure(link, "--delay 20ms");
    assert_at_least(far->flows[0].goodput, 18 * MBIT);
    assert_at_most(far->queue_median, 10 * SIM_MS);
}

TEST(tcp_and_the_source_each_get_a_share)
{
    const char *const rivals[] = { "--tcp cubic --tcp-start 1s --delay 100us",
                                   "--tcp cubic --for s:start=1s --delay 20ms --queue 50000",
                                   "--tcp bbr --for s:start=1s --delay 100us",
                                   "--tcp bbr --tcp-start 1s --delay 20ms" };
    for (size_t i = 0; i < G_N_ELEMENTS(rivals); i++)
        assert_between(
            measure("--bottleneck 10Mbit --measure 3s --until 12s", rivals[i])->flows[0].share,
            0.25, 0.75);
}

TEST(the_link_is_taken_back_when_tcp_ends)
{
    run *test =
        prepare(DELIVERY "--receivers 1 --bottleneck 10Mbit --delay 10ms --tcp cubic --until 8s");
    sim_run_for(test->world, 4 * SIM_SECOND);
    assert_exactly(stats_now(test).congestion_cause, PGM_CAUSE_OTHERS);
    sim_stop_tcp(test->receivers[0].tcp);
    sim_run_for(test->world, 2500 * SIM_MS);
    assert_at_least(rate_over(test, SIM_SECOND), 9 * MBIT);
    assert_exactly(stats_now(test).congestion_cause, PGM_CAUSE_QUEUE);
}

TEST(sources_that_start_apart_share_equally_and_keep_the_queue_short)
{
    const figures *shared =
        measure("--sources 4 --bandwidth 20Mbit --delay 10ms --measure 6s --until 18s",
                "--for s2:start=1s --for s3:start=2s --for s4:start=3s");
    assert_at_least(shared->fairness, 0.9);
    assert_at_most(shared->queue_median, 20 * SIM_MS);
}

TEST(a_lone_receiver_that_draws_a_high_rank_is_no_crowd)
{
    const figures *shared = measure("--sources 2 --bandwidth 20Mbit --queue 125000 --seed 2",
                                    "--for s2:start=2s --measure 3s --until 5s");
    assert_at_least(shared->fairness, 0.9);
}

TEST(a_change_is_followed_within_a_second)
{
    const struct {
        const char *flags;
        double megabits;
    } changes[] = {
        { "--at 2s:r1:bandwidth=10Mbit", 10 },
        { "--at 2s:r1:bandwidth=40Mbit", 40 },
        { "--at 2s:r1:bandwidth=100Mbit --at 2s:r2:bandwidth=10Mbit", 10 },
        { "--at 2s:r1:bandwidth=100Mbit --at 2s:r2:bandwidth=10Mbit --options flow=off", 10 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        const run *done =
            simulate(DELIVERY "--receivers 2 --bandwidth 100Mbit --for r1:bandwidth=20Mbit "
                              "--delay 15ms --measure 3s --until 3500ms %s --expect-all",
                     changes[i].flags);
        const figures *after = meter_whole(done->meter);
        assert_at_least(after->flows[0].goodput, 0.8 * changes[i].megabits * MBIT);
        assert_at_most(after->queue_median, 30 * SIM_MS);
        assert_at_most(after->loss, 0.01);
    }
}

TEST(a_policer_drops_little)
{
    const char *const paths[] = { "--delay 100us", "--delay 20ms --policer-burst 1MiB" };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const figures *policed = measure("--policer 20Mbit --measure 2s --until 8s", paths[i]);
        assert_at_most(policed->loss, 0.05);
        assert_at_least(policed->flows[0].goodput, 17 * MBIT);
    }
}

TEST(a_start_that_a_policer_lets_through_is_soon_stopped)
{
    const run *done = simulate(DELIVERY "--receivers 1 --policer 100Mbit --policer-burst 1MiB "
                                        "--until 100ms --expect-all");
    assert_at_most(done->repairs.packets, 8000);
}

TEST(a_burst_of_losses_does_not_end_the_start)
{
    const figures *early = measure("--bottleneck 100Mbit --delay 150ms --loss 5% --burst 10",
                                   "--measure 7s --until 8s --seed 3");
    assert_at_least(early->flows[0].goodput, 75 * MBIT);
}

TEST(a_slow_receivers_backlog_is_repaired_at_the_rate_of_its_link)
{
    const struct {
        const char *flags;
        double megabits;
    } cases[] = {
        { "--for r2:bandwidth=1Mbit --delay 10ms --loss 2% --seed 32", 1 },
        { "--for r2:bandwidth=20Mbit --delay 50us", 20 },
        { "--for r2:bandwidth=20Mbit --delay 50us --options flow=off", 20 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done =
            simulate("--receivers 2 --messages 5000 --bottleneck 1Gbit --for r2:start=100ms "
                     "--for r2:options=join=oldest --options congestion=on %s",
                     cases[i].flags);
        assert_exactly(done->receivers[1].messages, 5000);
        assert_at_least(run_goodput(&done->receivers[1]), 0.78 * cases[i].megabits * MBIT);
        assert_at_most(done->naks.packets, 5000);
    }
}

/* A passing delay looks like a queue, and all that a slow feed can then show is its own rate. */
TEST(a_slow_feed_that_turns_fast_soon_fills_the_link)
{
    run *test = prepare(DELIVERY "--receivers 1 --bottleneck 20Mbit --delay 5ms --interval 40ms "
                                 "--until 25s --at 5s:r1:delay=300ms --at 6s:r1:delay=5ms");
    sim_run_for(test->world, 20 * SIM_SECOND);
    ((node_plan *)test->sources[0].plan)->interval = (range){ 0 };
    sim_run_for(test->world, 2500 * SIM_MS);
    assert_at_least(rate_over(test, 500 * SIM_MS), 17 * MBIT);
}

TEST(a_crowd_says_little)
{
    const run *done =
        simulate(DELIVERY "--receivers 800 --size 100 --bottleneck 2Mbit --options flow=off "
                          "--measure 300ms --until 700ms --expect-all");
    assert_at_most(meter_whole(done->meter)->feedback, 0.01);
    assert_at_least(meter_whole(done->meter)->flows[0].goodput, 0.9 * MBIT);
}

TEST(a_lossy_receiver_does_not_hide_a_narrow_one)
{
    const run *done = simulate(DELIVERY "--receivers 2 --for r1:loss=5%% --for r2:bandwidth=20Mbit "
                                        "--delay 10ms --measure 1s --until 4s --expect-all");
    assert_has(flags_of(&done->receivers[1]), PGM_RECEIVER_ACKER);
    assert_at_least(meter_whole(done->meter)->flows[0].goodput, 16 * MBIT);
    assert_at_most(meter_whole(done->meter)->queue_median, 10 * SIM_MS);
}

TEST(when_feedback_stops_it_falls_to_the_fallback_rate_and_then_recovers)
{
    run *test = prepare(DELIVERY "--receivers 2 --bottleneck 50Mbit --delay 5ms --until 7s "
                                 "--at 1s+4s:r:mute --options fallback-rate=2Mbit&flow=off");
    sim_run_for(test->world, 1500 * SIM_MS);
    assert_at_most(rate_over(test, 1500 * SIM_MS), 2.1 * MBIT);
    assert_between(rate_over(test, 1500 * SIM_MS), 1.8 * MBIT, 2.1 * MBIT);
    assert_exactly(stats_now(test).congestion_state, PGM_CONGESTION_NO_FEEDBACK);
    sim_run_for(test->world, 1500 * SIM_MS);
    assert_at_least(rate_over(test, 500 * SIM_MS), 45 * MBIT);
}

TEST(it_backs_off_under_heavy_loss_and_then_recovers)
{
    run *test = prepare(DELIVERY "--receivers 1 --bottleneck 50Mbit --delay 10ms --until 10s "
                                 "--at 1s:r1:loss=40%% --at 4s:r1:loss=0%% --expect-all");
    sim_run_for(test->world, 3 * SIM_SECOND);
    assert_between(rate_over(test, SIM_SECOND), 0.5 * MBIT, 5 * MBIT);
    sim_run_for(test->world, 5 * SIM_SECOND);
    assert_at_least(rate_over(test, 500 * SIM_MS), 45 * MBIT);
    complete(test);
}

TEST(lucky_rounds_do_not_let_heavy_loss_take_it_ever_lower)
{
    for (int seed = 1; seed <= 3; seed++) {
        const run *done =
            simulate(DELIVERY "--receivers 1 --messages 1500 --bandwidth 1Mbit --delay 5ms "
                              "--loss 40%% --seed %d --expect-all",
                     seed);
        assert_at_least(run_goodput(&done->receivers[0]), 0.25 * MBIT);
    }
}

TEST(a_receiver_on_a_terrible_path_is_left_behind_and_named)
{
    const run *done =
        simulate(DELIVERY "--receivers 3 --bottleneck 20Mbit --delay 5ms --for r2:loss=90%% "
                          "--options evict=2s&window=2000&events=on --until 10s");
    assert_string_equal(event_of(&done->sources[0], PGM_EVENT_RECEIVER_EVICTED)->address,
                        "10.1.0.3");
    assert_has(flags_of(&done->receivers[1]), PGM_RECEIVER_LOSSY);
    assert_false(flags_of(&done->receivers[1]) & PGM_RECEIVER_ACKER);
    assert_exactly(done->receivers[0].messages, done->sources[0].messages);
    assert_at_least(run_goodput(&done->receivers[0]), 8 * MBIT);
}

typedef struct liar {
    sim_peer *peer;
    pgm_packet latest;
    uint64_t random;
    uint32_t id;
} liar;

static bool overhear(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    (void)host;
    if (stage == SIM_SENT && packet->pgm.has & PGM_HAS_PACE)
        ((liar *)data)->latest = packet->pgm;
    return true;
}

/* Each field is true, too good to be true, or anything. */
static uint32_t bend(liar *self, uint32_t truth)
{
    const uint64_t draw = sim_random(&self->random);
    const uint32_t choices[] = { truth, truth,      truth + (1U << draw % 31),
                                 0,     UINT32_MAX, (uint32_t)(draw >> 32) };
    return choices[(draw >> 8) % G_N_ELEMENTS(choices)];
}

static void tell(liar *self, const pgm_addr *source, pgm_delivery_report story)
{
    pgm_packet report = sim_peer_packet(self->peer, PGM_SPMR);
    report.tsi = self->latest.tsi;
    report.has = PGM_HAS_RECEIVER | PGM_HAS_DELIVERY;
    report.receiver.id = self->id;
    report.delivery = story;
    sim_peer_send(self->peer, source, &report);
    sim_peer_clear(self->peer);
}

static void lie(liar *self, const pgm_addr *source)
{
    const pgm_pace_stamp *stamp = &self->latest.pace;
    const pgm_delivery_report story = {
        bend(self, stamp->clock_us), bend(self, 0),
        bend(self, stamp->sent),     bend(self, stamp->sent),
        bend(self, stamp->clock_us), bend(self, 0),
        (uint16_t)bend(self, 0),     (uint8_t)bend(self, 0),
        (uint8_t)bend(self, 0),
    };
    tell(self, source, story);
}

TEST(no_report_takes_it_past_its_rate_or_below_its_floor)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        run *test = prepare(DELIVERY "--receivers 1 --for r1:options=passive=on --until 3s "
                                     "--options rate=8Mbit&min-rate=1Mbit");
        liar self = { .peer = sim_add_peer(test->world, AF_INET), .random = seed, .id = 7 };
        const pgm_addr source = sim_host_address(test->sources[0].host, AF_INET, 0);
        sim_add_filter(test->world, overhear, &self);
        for (int stretch = 0; stretch < 10; stretch++) {
            double rate = 0;
            for (int i = 0; i < 250; i++) {
                rate += rate_over(test, SIM_MS) / 250;
                lie(&self, &source);
            }
            assert_between(rate, 0.9 * MBIT, 8.5 * MBIT);
        }
        assert_at_most(stats_now(test).congestion_rate, 8 * MBIT);
        complete(test);
        end_simulation(NULL);
    }
}

TEST(one_report_of_an_endless_round_trip_does_not_deafen_it)
{
    run *test =
        prepare(DELIVERY "--receivers 1 --bandwidth 2Mbit --delay 5ms --until 80s "
                         "--at 60s:r1:bandwidth=1Mbit --options flow=off&fallback-rate=200kbit");
    liar self = { .peer = sim_add_peer(test->world, AF_INET), .id = 7 };
    const pgm_addr source = sim_host_address(test->sources[0].host, AF_INET, 0);
    sim_add_filter(test->world, overhear, &self);
    sim_run_for(test->world, SIM_SECOND);
    const pgm_pace_stamp old = self.latest.pace;
    sim_run_for(test->world, 58 * SIM_SECOND);
    tell(&self, &source,
         (pgm_delivery_report){
             .stamp_us = old.clock_us, .sent = old.sent, .queue_us = SIM_SECOND });
    sim_run_for(test->world, SIM_SECOND / 2);
    assert_exactly(stats_now(test).congestion_queue_us, SIM_SECOND);
    sim_run_for(test->world, 13 * SIM_SECOND);
    assert_at_most(stats_now(test).congestion_queue_us, 200 * SIM_MS);
    assert_between(rate_over(test, 2 * SIM_SECOND), 0.8 * MBIT, 1.1 * MBIT);
}

TEST(two_receivers_with_one_tag_report_half_as_often)
{
    run *test = prepare(DELIVERY "--receivers 1 --bandwidth 2Mbit --until 5s");
    liar self = { .peer = sim_add_peer(test->world, AF_INET) };
    const pgm_addr source = sim_host_address(test->sources[0].host, AF_INET, 0);
    sim_add_filter(test->world, overhear, &self);
    sim_run_for(test->world, 2 * SIM_SECOND);
    const pgm_pace_stamp before = self.latest.pace;
    self.id = before.followed - 1U + UINT16_MAX;
    tell(&self, &source, (pgm_delivery_report){ .stamp_us = before.clock_us, .sent = before.sent });
    sim_run_for(test->world, SIM_SECOND);
    assert_exactly(self.latest.pace.followed, before.followed);
    assert_between(self.latest.pace.interval - before.interval, 3, 5); /* 4 steps double it */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_transfer_over_a_long_lossy_path_fills_it),
        SIM_TEST(loss_costs_only_what_is_lost),
        SIM_TEST(a_deep_queue_stays_short),
        SIM_TEST(tcp_and_the_source_each_get_a_share),
        SIM_TEST(the_link_is_taken_back_when_tcp_ends),
        SIM_TEST(sources_that_start_apart_share_equally_and_keep_the_queue_short),
        SIM_TEST(a_lone_receiver_that_draws_a_high_rank_is_no_crowd),
        SIM_TEST(a_change_is_followed_within_a_second),
        SIM_TEST(a_policer_drops_little),
        SIM_TEST(a_start_that_a_policer_lets_through_is_soon_stopped),
        SIM_TEST(a_burst_of_losses_does_not_end_the_start),
        SIM_TEST(a_slow_receivers_backlog_is_repaired_at_the_rate_of_its_link),
        SIM_TEST(a_slow_feed_that_turns_fast_soon_fills_the_link),
        SIM_TEST(a_crowd_says_little),
        SIM_TEST(a_lossy_receiver_does_not_hide_a_narrow_one),
        SIM_TEST(when_feedback_stops_it_falls_to_the_fallback_rate_and_then_recovers),
        SIM_TEST(it_backs_off_under_heavy_loss_and_then_recovers),
        SIM_TEST(lucky_rounds_do_not_let_heavy_loss_take_it_ever_lower),
        SIM_TEST(a_receiver_on_a_terrible_path_is_left_behind_and_named),
        SIM_TEST(no_report_takes_it_past_its_rate_or_below_its_floor),
        SIM_TEST(one_report_of_an_endless_round_trip_does_not_deafen_it),
        SIM_TEST(two_receivers_with_one_tag_report_half_as_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
