/* One source for multicast and unicast receivers, and receivers that fall back. */
#include "support.h"
#include "world/sealing.h"

#define FROM "from=10.1.0.1"
#define GROUP_OF_3 "--receivers 3 --options events=on --expect-all --for r1-2:options=" FROM " "
#define R1_CUT_OFF GROUP_OF_3 "--for r1:multicast=off "
#define STEADY "--messages 6000 --interval 1ms "

typedef struct arrivals {
    unsigned unicast[4][16]; /* by receiver and type */
    unsigned multicast[4][16];
    uint64_t last_unicast_data[4];
    unsigned sent_to_group; /* by receivers */
} arrivals;

static bool count_arrival(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                          void *data)
{
    arrivals *seen = data;
    const bool is_multicast = pgm_addr_is_multicast(&packet->to);
    seen->sent_to_group += stage == SIM_SENT && host->number > 1 && is_multicast;
    if (stage != SIM_ARRIVED || host->number == 1)
        return true;
    (is_multicast ? seen->multicast : seen->unicast)[host->number - 2][packet->pgm.type % 16]++;
    if (!is_multicast && packet->pgm.type == PGM_ODATA)
        seen->last_unicast_data[host->number - 2] = packet->time - SIM_START;
    return true;
}

static const run *watch(run *test, arrivals *seen)
{
    *seen = (arrivals){ 0 };
    sim_add_filter(test->world, count_arrival, seen);
    return complete(test);
}

static unsigned fallbacks(const node *receiver)
{
    return count_events(receiver, PGM_EVENT_UNICAST_FALLBACK);
}

TEST(only_the_receiver_without_multicast_gets_copies_and_says_so)
{
    arrivals seen;
    const run *done = watch(prepare(R1_CUT_OFF STEADY), &seen);
    assert_exactly(fallbacks(&done->receivers[0]), 1);
    const struct pgm_event *event = event_of(&done->receivers[0], PGM_EVENT_UNICAST_FALLBACK);
    assert_string_equal(event->address, "10.1.0.1");
    assert_at_most(event->time_us, 200 * SIM_MS);
    assert_exactly(done->receivers[0].stats.unicast_fallbacks, 1);
    assert_exactly(done->receivers[0].messages, 6000);
    assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_UNICAST);
    assert_exactly(done->sources[0].stats.subscribers, 1);
    assert_exactly(done->sources[0].stats.data_packets_sent, 6000);

    assert_exactly(fallbacks(&done->receivers[1]), 0);
    assert_exactly(seen.unicast[1][PGM_ODATA] + seen.unicast[2][PGM_ODATA], 0);
}

TEST(a_stream_of_one_message_is_not_missed)
{
    const char *const delays[] = { "100us", "20ms", "150ms" };
    for (size_t i = 0; i < G_N_ELEMENTS(delays); i++) {
        const run *done = simulate(R1_CUT_OFF "--messages 1 --delay %s", delays[i]);
        assert_exactly(done->receivers[0].messages, 1);
        assert_exactly(fallbacks(&done->receivers[0]), 1);
    }
}

TEST(multicast_dies_and_returns_and_nothing_is_lost)
{
    arrivals seen;
    const run *done = watch(prepare(GROUP_OF_3 STEADY "--at 1s+2s:r1:no-multicast"), &seen);
    const node *receiver = &done->receivers[0];
    assert_exactly(receiver->messages, 6000);
    assert_exactly(fallbacks(receiver), 1);
    assert_between(event_of(receiver, PGM_EVENT_UNICAST_FALLBACK)->time_us, 1e6, 1.25e6);
    assert_between(event_of(receiver, PGM_EVENT_MULTICAST_RESTORED)->time_us, 3e6, 4.1e6);
    assert_between(seen.last_unicast_data[0], 3e6, 4.1e6);
    assert_exactly(done->sources[0].stats.subscribers, 0);
    assert_exactly(receiver->stats.fallen_back, 0);
}

TEST(multicast_may_die_while_the_source_is_idle_or_just_before_its_end)
{
    for (unsigned ms = 3000; ms <= 4020; ms += 170) {
        const run *done =
            simulate(GROUP_OF_3 "--messages 3 --interval 2s --at %ums:r1:no-multicast", ms);
        assert_exactly(done->receivers[0].messages, 3);
    }
}

static bool drop_first_cancellation(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                                    void *data)
{
    (void)host;
    return stage != SIM_SENT || !(packet->pgm.has & PGM_HAS_SUBSCRIBE) ||
           packet->pgm.subscribe.step != PGM_SUBSCRIBE_CANCEL || ++*(unsigned *)data > 1;
}

TEST(a_lost_cancellation_is_repeated)
{
    arrivals seen;
    unsigned cancellations = 0;
    run *test = prepare(GROUP_OF_3 STEADY "--at 1s+1s:r1:no-multicast");
    sim_add_filter(test->world, drop_first_cancellation, &cancellations);
    watch(test, &seen);
    assert_exactly(cancellations, 2);
    assert_at_most(seen.last_unicast_data[0], 3.3e6);
}

static bool spoil_multicast(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    return stage != SIM_ARRIVED || host->number != 2 || !pgm_addr_is_multicast(&packet->to) ||
           !sim_chance(data, 0.5);
}

TEST(multicast_that_returns_with_heavy_loss_is_not_taken_up)
{
    uint64_t random = 1;
    run *test = prepare(GROUP_OF_3 STEADY "--at 0ms+1s:r1:no-multicast");
    sim_add_filter(test->world, spoil_multicast, &random);
    complete(test);
    assert_exactly(fallbacks(&test->receivers[0]), 1);
    assert_exactly(count_events(&test->receivers[0], PGM_EVENT_MULTICAST_RESTORED), 0);
}

TEST(a_quiet_late_paused_or_dead_source_is_not_taken_for_broken_multicast)
{
    const char *const cases[] = { "--messages 4 --interval 40s --options spm=30s",
                                  "--messages 4 --interval 20s --loss 5% --return-loss 5%",
                                  "--messages 4 --interval 5s --delay 300ms",
                                  "--for s:start=30s",
                                  STEADY "--at 1s+3s:s1:freeze",
                                  STEADY "--at 1s+3s:r1:freeze",
                                  STEADY "--at 1s+3s:s1:cut",
                                  STEADY "--at 1s+3s:r1:cut",
                                  STEADY "--at 1s+3s:s1:restart",
                                  STEADY "--at 1s:s1:kill" };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done =
            simulate("--receivers 2 --options events=on --for r:options=" FROM " %s", cases[i]);
        assert_exactly(fallbacks(&done->receivers[0]) + fallbacks(&done->receivers[1]), 0);
    }
}

TEST(a_crowd_probes_an_idle_source_hardly_more_than_one_receiver)
{
    const run *done = simulate("--receivers 300 --messages 3 --interval 10s --for r:options=" FROM);
    assert_at_most(done->sources[0].stats.packets_received, 300 * 4 + 20 * 50);
    assert_exactly(done->sources[0].stats.subscribers, 0);
}

TEST(repairs_and_ncfs_go_only_to_those_who_asked)
{
    const char *const parities[] = { "", "--options fec=16" };
    for (size_t i = 0; i < G_N_ELEMENTS(parities); i++) {
        arrivals seen;
        const char *line = "--receivers 3 --expect-all --for r1-2:options=unicast=on&" FROM
                           " --for s:start=0 --for s:interval=1ms --messages 3000";
        run *test = prepare("%s %s --at 500ms:r1:loss=10%%", line, parities[i]);
        watch(test, &seen);
        assert_at_least(seen.unicast[0][PGM_RDATA], 200);
        assert_at_least(seen.unicast[0][PGM_NCF], 50);
        assert_at_most(seen.unicast[1][PGM_RDATA] + seen.unicast[1][PGM_NCF], 10);
        assert_exactly(seen.multicast[2][PGM_RDATA] + seen.multicast[2][PGM_NCF], 0);

        watch(prepare("%s %s --at 500ms:r3:loss=10%%", line, parities[i]), &seen);
        assert_at_least(seen.multicast[2][PGM_RDATA], 200);
        assert_at_most(seen.unicast[0][PGM_RDATA] + seen.unicast[0][PGM_NCF], 10);
    }
}

TEST(repairs_for_others_do_not_pass_for_loss)
{
    const char *const lossy[] = { "r1", "r3" };
    for (size_t i = 0; i < G_N_ELEMENTS(lossy); i++) {
        const run *done =
            simulate(R1_CUT_OFF STEADY "--options flow=on --for %s:loss=30%%", lossy[i]);
        const GArray *known = done->sources[0].receivers;
        const char *healthy = i == 0 ? "10.1.0.4" : "10.1.0.2";
        assert_exactly(known->len, 3);
        for (guint k = 0; k < known->len; k++) {
            const struct pgm_receiver_stats *each =
                &g_array_index(known, struct pgm_receiver_stats, k);
            if (strcmp(each->address, healthy) != 0)
                continue;
            assert_at_least(each->packets_due, 6000);
            assert_at_most(each->packets_missed, 200);
        }
    }
}

TEST(flow_control_waits_for_either_kind)
{
    for (unsigned slow = 1; slow <= 3; slow += 2) {
        const run *done =
            simulate(R1_CUT_OFF "--messages 9000 --options flow=on&window=200&rate=500Mbit "
                                "--for r%u:read-time=1ms",
                     slow);
        assert_exactly(done->receivers[slow - 1].messages, 9000);
        assert_exactly(done->receivers[0].messages, 9000);
    }
}

TEST(congestion_control_follows_either_kind)
{
    for (unsigned slow = 1; slow <= 3; slow += 2) {
        const run *done = simulate(
            R1_CUT_OFF "--messages 20000 --options congestion=on --delay 2ms --for s:card=100Mbit "
                       "--for r%u:bandwidth=20Mbit",
            slow);
        const sim_link *link = &done->receivers[slow - 1].host->in[0];
        assert_between(rate_of(&done->data), 14 * MBIT, 21 * MBIT);
        assert_at_most(link->dropped, (double)link->packets / 10);
    }
}

TEST(heavy_repair_for_one_kind_does_not_slow_a_source_that_follows_the_other)
{
    const run *done = simulate(
        R1_CUT_OFF "--messages 30000 --options congestion=on&window=256MiB --delay 2ms "
                   "--for r1:bandwidth=40Mbit --for r3:start=3s --for r3:options=join=oldest");
    const double seconds = (double)done->receivers[0].last_time / 1e6 - (double)SIM_START / 1e6;
    assert_at_most(seconds, 15);
}

TEST(other_capabilities_survive_both_switches)
{
    const char *const cases[] = { "--seal",
                                  "--intruder",
                                  "--raw",
                                  "--options fec=16+2 --loss 3%",
                                  "--options bundle=on --size 0-9000 --loss 3%",
                                  "--options congestion=on --seal --loss 1%",
                                  "--api classic --for s:options=unicast=off&subscribers=2" };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done = simulate(R1_CUT_OFF STEADY "--at 1s+1s:r2:no-multicast %s", cases[i]);
        assert_exactly(done->receivers[0].messages + done->receivers[1].messages, 12000);
        assert_exactly(done->receivers[0].stats.unicast_fallbacks, 1);
        assert_exactly(done->receivers[1].stats.unicast_fallbacks, 1);
        assert_exactly(count_events(&done->receivers[1], PGM_EVENT_MULTICAST_RESTORED), 1);
        if (strcmp(cases[i], "--seal") == 0)
            assert_exactly(done->receivers[1].stats.dropped_replayed, 0);
    }
    const run *done = simulate("--ipv6 --receivers 1 --for r:options=from=fd00:1::1 "
                               "--multicast off --expect-all");
    assert_exactly(done->receivers[0].messages, 1000);
}

TEST(unicast_on_never_touches_multicast)
{
    arrivals seen;
    const run *done = watch(prepare("--receivers 2 --options events=on --expect-all --loss 2%% "
                                    "--for r:options=unicast=on&" FROM),
                            &seen);
    assert_exactly(done->receivers[0].messages, 1000);
    assert_exactly(seen.multicast[0][PGM_ODATA] + seen.sent_to_group, 0);
    assert_exactly(fallbacks(&done->receivers[0]), 0);

    done = watch(prepare(GROUP_OF_3 "--for r3:options=" FROM " --for s:options=unicast=on"), &seen);
    assert_exactly(done->receivers[0].messages, 1000);
    assert_exactly(seen.multicast[0][PGM_ODATA] + seen.multicast[0][PGM_SPM], 0);
    assert_exactly(fallbacks(&done->receivers[0]), 0);
}

TEST(a_multicast_source_can_also_have_a_list)
{
    const run *done = simulate("--receivers 2 --expect-all --loss 3%% --for r1:options=unicast=on "
                               "--for s:options=unicast=off&to=10.1.0.2");
    assert_exactly(done->receivers[0].messages + done->receivers[1].messages, 2000);
}

TEST(a_receiver_hears_only_the_sources_that_it_names)
{
    sim_world *world = new_world(1);
    pgm_sock_t *named = must_open(sim_add_host(world), "", PGM_SENDER);
    pgm_sock_t *other = must_open(sim_add_host(world), "", PGM_SENDER);
    pgm_sock_t *receiver = must_open(sim_add_host(world), FROM, PGM_RECEIVER);
    sim_run_for(world, SIM_SECOND);
    send_text(other, "unwanted");
    sim_run_for(world, SIM_SECOND);
    send_text(named, "wanted");
    expect_text(receiver, "wanted");
}

TEST(guests_are_bounded_and_some_sources_take_none)
{
    const run *done = simulate("--receivers 5 --for r:options=" FROM " --for r:multicast=off "
                               "--for s:options=unicast=off&subscribers=3");
    assert_exactly(done->sources[0].stats.subscribers, 3);
    assert_at_least(done->sources[0].stats.subscriptions_refused, 2);

    const char *const closed[] = { "options=subscribers=0", "options=ttl=0", "api=classic",
                                   "options=block=10.1.0.2" };
    for (size_t i = 0; i < G_N_ELEMENTS(closed); i++) {
        done = simulate("--receivers 1 --for r:options=" FROM " --for r:multicast=off --for s:%s",
                        closed[i]);
        assert_exactly(done->receivers[0].host->in[0].packets, 0);
    }
}

TEST(an_address_that_is_not_proved_draws_no_more_than_it_sends)
{
    run *test = prepare("--receivers 1 --for r:multicast=off --for r:options=unicast=on&" FROM);
    sim_host *receiver = test->receivers[0].host;
    receiver->in[0].is_cut = true;
    complete(test);
    assert_between(receiver->in[0].packets, 1, receiver->out[0].packets);
    assert_exactly(test->sources[0].stats.subscribers, 0);
}

static void serve_from_one_port(const char *key)
{
    sim_world *world = new_world(1);
    sim_host *home = sim_add_host(world);
    sim_host *away = sim_add_host(world);
    away->in[0].blocks_multicast = true;
    g_autofree char *options = g_strdup_printf(FROM "&timeout=3s&%s", key);
    pgm_sock_t *receiver = must_open(away, options, PGM_RECEIVER);
    pgm_sock_t *sources[3];
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        sources[i] = must_open(home, key, PGM_SENDER);
        send_text(sources[i], "first");
        expect_text(receiver, "first");
    }
    sim_run_for(world, 5 * SIM_SECOND);
    const uint64_t before = away->out[0].packets;
    sim_run_for(world, 100 * SIM_SECOND);
    assert_at_most(away->out[0].packets - before, 100 * 30);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        send_text(sources[i], "later");
        expect_text(receiver, "later");
    }
}

TEST(sources_that_share_a_host_and_port_all_serve_a_receiver)
{
    serve_from_one_port("rate=1Mbit");
    serve_from_one_port(sim_key_option());
}

TEST(pairs_that_cannot_work_are_refused)
{
    const char *const refused[][2] = { { "unicast=off&" FROM, "unicast is off" },
                                       { "redundant=eth1&" FROM, "redundant" },
                                       { "redundant=eth1&unicast=off&subscribers=4", "redundant" },
                                       { "ttl=0&unicast=off&subscribers=4", "ttl=0" } };
    sim_host *host = sim_add_host(new_world(1));
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        assert_null(sim_open(host, refused[i][0], i < 2 ? PGM_RECEIVER : PGM_SENDER));
        assert_non_null(strstr(sim_open_error(host->world), refused[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(only_the_receiver_without_multicast_gets_copies_and_says_so),
        SIM_TEST(a_stream_of_one_message_is_not_missed),
        SIM_TEST(multicast_dies_and_returns_and_nothing_is_lost),
        SIM_TEST(multicast_may_die_while_the_source_is_idle_or_just_before_its_end),
        SIM_TEST(a_lost_cancellation_is_repeated),
        SIM_TEST(multicast_that_returns_with_heavy_loss_is_not_taken_up),
        SIM_TEST(a_quiet_late_paused_or_dead_source_is_not_taken_for_broken_multicast),
        SIM_TEST(a_crowd_probes_an_idle_source_hardly_more_than_one_receiver),
        SIM_TEST(repairs_and_ncfs_go_only_to_those_who_asked),
        SIM_TEST(repairs_for_others_do_not_pass_for_loss),
        SIM_TEST(flow_control_waits_for_either_kind),
        SIM_TEST_OF_BOTH_CONTROLLERS(congestion_control_follows_either_kind),
        SIM_TEST_OF_BOTH_CONTROLLERS(
            heavy_repair_for_one_kind_does_not_slow_a_source_that_follows_the_other),
        SIM_TEST_OF_BOTH_CONTROLLERS(other_capabilities_survive_both_switches),
        SIM_TEST(unicast_on_never_touches_multicast),
        SIM_TEST(a_multicast_source_can_also_have_a_list),
        SIM_TEST(a_receiver_hears_only_the_sources_that_it_names),
        SIM_TEST(guests_are_bounded_and_some_sources_take_none),
        SIM_TEST(an_address_that_is_not_proved_draws_no_more_than_it_sends),
        SIM_TEST(sources_that_share_a_host_and_port_all_serve_a_receiver),
        SIM_TEST(pairs_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
