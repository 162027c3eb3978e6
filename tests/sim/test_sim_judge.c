/* The judge objects to each kind of breach, and accepts each excuse. A filter is a fault that the
 * scenario does not show, so what it causes looks like the library's doing. */
#include "judge/judge.h"
#include "judge/witness.h"
#include "support.h"

#define BROKE(rule) (1U << RULE_##rule)

static scenario *plan;

static run *start(const char *flags)
{
    char *error = NULL;
    char *line = g_strconcat("--judge --receivers 2 --messages 200 ", flags, NULL);
    plan = scenario_from_line(line, &error);
    g_free(line);
    if (!plan)
        fail_msg("%s", error);
    return run_new(plan);
}

static run *finish(run *started)
{
    const char *failure = run_to_end(started);
    if (failure)
        fail_msg("%s", failure);
    return started;
}

static unsigned broken_rules(run *finished)
{
    verdict found = judge_and_free(finished);
    unsigned rules = 0;
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        if (found.breaches[rule]) {
            print_message("%s: %s\n", rule_name(rule), found.breaches[rule]);
            rules |= 1U << rule;
        }
    }
    verdict_clear(&found);
    scenario_free(plan);
    return rules;
}

static run *drop_packet_five(run *started, int64_t repairs)
{
    sim_drop(started->world, started->receivers[0].host, PGM_ODATA, 5, 1);
    sim_drop(started->world, started->receivers[0].host, PGM_RDATA, 5, repairs);
    return started;
}

TEST(a_loss_with_no_excuse_breaks_rule_one)
{
    assert_has(broken_rules(finish(drop_packet_five(start("--hold 30s"), INT32_MAX))), BROKE(LOSS));
}

TEST(a_limit_that_left_ample_time_is_no_excuse)
{
    static const char *const limits[] = { "--hold 30s --options window=150 --interval 50ms",
                                          "--hold 30s --options budget=8s", "--options linger=8s" };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        assert_has(broken_rules(finish(drop_packet_five(start(limits[i]), INT32_MAX))),
                   BROKE(LOSS));
}

static bool hide_the_stream(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    return stage != SIM_ARRIVED || host != data || packet->time < SIM_START + 100 * SIM_MS;
}

TEST(a_loss_that_nobody_reports_breaks_rule_one)
{
    run *started = start("");
    sim_add_filter(started->world, hide_the_stream, started->receivers[0].host);
    assert_exactly(finish(started)->receivers[0].loss_reports, 0);
    assert_exactly(broken_rules(started), BROKE(LOSS));
}

static void freeze(void *host)
{
    ((sim_host *)host)->frozen_until = SIM_START + 2 * SIM_SECOND;
}

TEST(a_receiver_that_is_faster_alone_breaks_rule_two)
{
    run *started = start("");
    sim_after(started->world, 100 * SIM_MS, freeze, started->sources[0].host);
    assert_exactly(broken_rules(finish(started)), BROKE(PACE));
}

static void stop_reading(void *receiver)
{
    sim_pause_watch(((node *)receiver)->watch, SIM_START + 100 * SIM_SECOND);
}

TEST(data_handed_over_long_after_the_end_breaks_rule_two)
{
    run *started = start("--receivers 1");
    sim_after(started->world, 100 * SIM_MS, stop_reading, &started->receivers[0]);
    started->receivers[0].busy_until = SIM_START + 100 * SIM_SECOND;
    assert_exactly(broken_rules(finish(started)), BROKE(PACE));
}

TEST(a_slow_reader_may_hold_up_those_who_chose_to_wait)
{
    run *finished = finish(start("--options 'flow=on&window=20' --for r1:read-time=50ms"));
    assert_at_least(finished->receivers[1].last_time - SIM_START, 5 * SIM_SECOND);
    assert_exactly(broken_rules(finished), 0);
}

TEST(congestion_control_may_be_as_slow_as_tcp_on_the_worst_path)
{
    run *finished = finish(start("--messages 1000 --size 200 --loss 10% --delay 20ms "
                                 "--for r2:delay=1s --options congestion=pgmcc"));
    assert_at_least(finished->receivers[0].last_time - SIM_START, 200 * SIM_SECOND);
    assert_exactly(broken_rules(finished), 0);
}

TEST(congestion_control_may_follow_a_narrow_link_down_to_its_floor)
{
    run *finished = finish(start("--options 'congestion=pgmcc&min-rate=100kbit' --queue 4KiB "
                                 "--for r1:bandwidth=100kbit --for r1:options=max-message=100"));
    assert_at_least(finished->receivers[0].loss_reports, 1);
    assert_at_least(finished->receivers[1].last_time - SIM_START, 10 * SIM_SECOND);
    assert_exactly(broken_rules(finished), 0);
}

TEST(many_repairs_of_one_loss_break_rule_three)
{
    assert_exactly(broken_rules(finish(drop_packet_five(start("--options retries=100"), 2))), 0);
    assert_has(
        broken_rules(finish(drop_packet_five(start("--hold 10s --options retries=100"), 40))),
        BROKE(REPAIRS));
}

TEST(each_untrue_cause_breaks_rule_four)
{
    for (uint32_t cause = 1; cause <= PGM_LOSS_LINK_DOWN; cause <<= 1) {
        run *started = start("--hold 5s --options passive=on");
        sim_drop(started->world, NULL, PGM_ODATA, 5, 1);
        const run *finished = finish(started);
        const view *seen = finished->receivers[0].party->views->pdata[0];
        assert_exactly(seen->reports->len, 1);
        g_array_index(seen->reports, loss_report, 0).causes = cause;
        assert_exactly(broken_rules(started), cause == PGM_LOSS_PASSIVE ? 0 : BROKE(CAUSE));
    }
}

TEST(limits_and_dead_paths_excuse_what_they_cost)
{
    static const char *const excuses[] = {
        "--options window=20 --at 50ms+100ms:r1:cut",
        "--options budget=5ms --delay 20ms --loss 5%",
        "--options passive=on --loss 5%",
        "--options 'retries=0&nak-repeat=10ms' --loss 30% --interval 50ms --hold 5s",
        "--for r1:options=max-message=100",
        "--options linger=0 --delay 100ms --loss 5%",
        "--at 100ms:s1:kill --delay 100ms --loss 5%",
        "--at 100ms:r1:cut",
        "--at 10ms:r1:mute --loss 5%",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(excuses); i++) {
        run *finished = finish(start(excuses[i]));
        assert_at_most(finished->receivers[0].messages, finished->sources[0].messages - 1);
        if (broken_rules(finished) & BROKE(LOSS))
            fail_msg("no excuse was found in %s", excuses[i]);
    }
}

static bool hide_the_first_source(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                                  void *data)
{
    const run *started = data;
    return stage != SIM_ARRIVED || host != started->receivers[0].host ||
           packet->sender != started->sources[0].host;
}

static bool is_hidden_source_excused(const char *flags)
{
    run *started = start(flags);
    sim_add_filter(started->world, hide_the_first_source, started);
    return !(broken_rules(finish(started)) & BROKE(LOSS));
}

TEST(a_source_is_crowded_out_only_by_others_on_a_limited_link)
{
    assert_true(is_hidden_source_excused("--sources 2 --for r1:bandwidth=1Gbit --hold 3s"));
    assert_false(is_hidden_source_excused("--sources 2 --hold 3s"));
    assert_false(is_hidden_source_excused("--for r1:bandwidth=1Gbit --hold 3s"));
}

TEST(dead_multicast_is_no_excuse_where_unicast_could_stand_in)
{
    assert_true(is_hidden_source_excused("--for s:start=2s --at 5ms:r1:no-multicast"));
    assert_false(is_hidden_source_excused(
        "--for s:start=2s --at 5ms:r1:no-multicast --for r1:options=from=10.1.0.1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_with_no_excuse_breaks_rule_one),
        cmocka_unit_test(a_limit_that_left_ample_time_is_no_excuse),
        cmocka_unit_test(a_loss_that_nobody_reports_breaks_rule_one),
        cmocka_unit_test(a_receiver_that_is_faster_alone_breaks_rule_two),
        cmocka_unit_test(data_handed_over_long_after_the_end_breaks_rule_two),
        cmocka_unit_test(a_slow_reader_may_hold_up_those_who_chose_to_wait),
        cmocka_unit_test(congestion_control_may_be_as_slow_as_tcp_on_the_worst_path),
        cmocka_unit_test(congestion_control_may_follow_a_narrow_link_down_to_its_floor),
        cmocka_unit_test(many_repairs_of_one_loss_break_rule_three),
        cmocka_unit_test(each_untrue_cause_breaks_rule_four),
        cmocka_unit_test(limits_and_dead_paths_excuse_what_they_cost),
        cmocka_unit_test(a_source_is_crowded_out_only_by_others_on_a_limited_link),
        cmocka_unit_test(dead_multicast_is_no_excuse_where_unicast_could_stand_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
