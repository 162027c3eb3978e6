/* Drawn scenarios that once broke a rule, one for each kind of fault. */
#include "judge/judge.h"
#include "support.h"

static void assert_keeps_the_rules(const char *flags)
{
    g_autofree char *error = NULL;
    g_autofree char *line =
        with_chosen_controller(g_strconcat("--judge --options max-message=16MiB ", flags, NULL));
    scenario *plan = scenario_from_line(line, &error);
    if (!plan)
        fail_msg("%s", error);
    run *test = run_new(plan);
    const char *failure = run_to_end(test);
    if (failure)
        fail_msg("%s\nreplay: pgmsim %s", failure, line);
    verdict found = judge_and_free(test);
    g_autofree char *breaches = verdict_text(&found);
    verdict_clear(&found);
    scenario_free(plan);
    if (breaches)
        fail_msg("%s\nreplay: pgmsim %s", breaches, line);
}

TEST(many_sources_do_not_swamp_a_narrow_link_with_their_spms)
{
    assert_keeps_the_rules(
        "--seed 8545 --sources 11 --receivers 1 --messages 27 --size 1400 --options "
        "rate=100kbit&congestion=on --for r1:bandwidth=10kbit --queue 4KiB --loss 0.2% "
        "--shared-loss 5% --delay 5ms --for r1:delay=300ms --api blocking --for r:api=poll --for "
        "r:read-time=1ms --for r:buffer=16KiB");
}

TEST(unicast_copies_of_spms_do_not_swamp_a_narrow_link)
{
    assert_keeps_the_rules(
        "--seed 93943 --receivers 4 --messages 8 --size 0-1500 --interval 0-128ms --options "
        "rate=1kbit&congestion=on --bottleneck 1kbit --queue 4KiB --delay 50ms --api poll "
        "--early-wake 30% --options unicast=on --for r:options=from=10.1.0.1 --at "
        "17329ms+106ms:s1:cut");
}

TEST(a_round_of_unicast_copies_is_no_standing_queue)
{
    assert_keeps_the_rules(
        "--seed 20204 --sources 2 --receivers 4 --messages 32 --size 0-5000 --hold 20s --options "
        "rate=10kbit&congestion=on&evict=3s&repair-rate=2kbit --bottleneck 1kbit --queue 16KiB "
        "--loss 0.2% --ipv6 --api poll --options events=on&unicast=on&fec=16 --for "
        "r:options=from=fd00:1::1,fd00:1::2");
}

TEST(a_cookie_outlasts_a_queue_of_minutes)
{
    assert_keeps_the_rules(
        "--seed 38272 --sources 3 --receivers 4 --messages 10 --size 1400 --options "
        "rate=1kbit&congestion=on --bottleneck 1kbit --queue 16KiB --for r1:delay=5ms --for "
        "r2:loss=20% --jitter 2ms --duplicate 30% --api blocking --for r4:buffer=208KiB --options "
        "events=on&unicast=on --for r:options=from=10.1.0.1,10.1.0.2,10.1.0.3 --for "
        "r2:options=order=arrival");
}

TEST(a_reader_behind_the_queue_of_other_sources_is_not_evicted)
{
    assert_keeps_the_rules(
        "--seed 2177 --sources 8 --receivers 3 --messages 1 --size 2000-20000 --interval 1024ms "
        "--options rate=1kbit&congestion=on --for r1:bandwidth=1kbit --queue 16KiB --loss 0.2% "
        "--delay 1ms --api blocking");
}

TEST(a_late_receiver_behind_a_full_queue_keeps_asking)
{
    assert_keeps_the_rules(
        "--seed 86222 --receivers 1 --messages 106 --size 0-1500 --hold 2s --options "
        "rate=10kbit&congestion=on&repair-rate=10kbit --for r1:bandwidth=1kbit --queue 4KiB "
        "--loss 1% --ipv6 --api blocking --options events=on --for r1:start=3732ms --options "
        "first-sqn=12345&mtu=1280&history=on --at 13940ms+210ms:s1:down --at 9342ms+245ms:s1:down");
}

TEST(spms_that_the_user_timed_let_a_queue_drain)
{
    assert_keeps_the_rules(
        "--seed 52222 --receivers 2 --messages 1 --size 2000-20000 --interval 256ms --options "
        "rate=1kbit --bottleneck 1kbit --queue 4KiB --loss 5% --delay 20ms --duplicate 2% --ipv6 "
        "--api blocking --options events=on&spm=100ms");
}

TEST(a_far_receiver_is_heard_beside_near_ones)
{
    assert_keeps_the_rules(
        "--seed 11175 --sources 12 --receivers 4 --messages 4 --size 0-64KiB --hold 100ms "
        "--options rate=1000000kbit --loss 10% --shared-loss 5% --burst 2 --for r4:delay=1s "
        "--reorder 2% --api blocking --options events=on&history=on --for r:options=join=live "
        "--for r1:options=retries=1000");
}

TEST(a_libpgm_program_stays_for_a_far_receiver_too)
{
    assert_keeps_the_rules(
        "--seed 35540 --sources 12 --receivers 3 --messages 9 --size 2000-20000 --options "
        "rate=20000kbit&flow=on&evict=60s --loss 2% --delay 10us --for r1:delay=300ms --api "
        "classic --for r:api=blocking --for r3:read-time=1ms --options "
        "events=on&redundant=eth1&bundle=on&holdoff=100us&window=5s --at 13ms+1352ms:r1:cut2");
}

TEST(a_closing_source_stays_for_a_receiver_that_comes_back)
{
    assert_keeps_the_rules(
        "--seed 77703 --receivers 1 --messages 36 --size 2000-20000 --options rate=100000kbit "
        "--loss 5% --return-loss 2% --api poll --no-buffer 20% --options "
        "first-sqn=4294967200&batch=on&fec=2&mtu=1280&history=on --for r:options=order=arrival "
        "--at 20ms+2207ms:r1:cut --at 17ms+10ms:s1:down");
}

TEST(the_start_of_a_stream_waits_out_a_pause_of_its_source)
{
    assert_keeps_the_rules(
        "--seed 60106 --receivers 2 --messages 193 --size 0-1500 --options "
        "rate=20000kbit&flow=on&repair-rate=40000kbit --loss 10% --return-loss 2% --burst 4 "
        "--reorder 30% --api blocking --options "
        "events=on&first-sqn=4294967295&fec=16&history=on&linger=500ms --for "
        "r:options=max-memory=4MiB --at 12ms+267ms:s1:freeze");
}

TEST(a_window_that_has_wrapped_to_zero_is_no_beginning)
{
    assert_keeps_the_rules(
        "--seed 97535 --receivers 3 --messages 29 --size 200 --options rate=1kbit --burst 2 --for "
        "r2:loss=90% --api blocking --options events=on&first-sqn=4294967295 --for "
        "r3:options=order=arrival --options repair-age=1s --for r:options=max-memory=1MiB --at "
        "40171ms+17ms:s1:cut --at 36960ms+13ms:s1:down");
}

TEST(a_path_that_brings_hardly_an_spm_is_found_hopeless)
{
    assert_keeps_the_rules(
        "--seed 73508 --receivers 3 --messages 3 --size 100000 --interval 32ms --options "
        "rate=20000kbit&flow=on&total-rate=160000kbit --loss 0.2% --shared-loss 5% --for "
        "r2:loss=97% --corrupt 2% --api blocking --for r:read-time=1ms --options window=100 --at "
        "125ms+10ms:r2:freeze");
}

TEST(repairs_on_their_way_are_no_sign_of_a_better_path)
{
    assert_keeps_the_rules(
        "--seed 75456 --receivers 4 --messages 175 --size 200 --options rate=100000kbit --loss 2% "
        "--delay 400ms --for r2:loss=97% --api poll --for r:read-time=10ms --for "
        "r2:options=service=off --options mtu=1280 --for r:options=join=oldest --at "
        "11ms+412ms:r3:down");
}

TEST(a_hopeless_receiver_does_not_silence_the_others)
{
    assert_keeps_the_rules(
        "--seed 66402 --receivers 16 --messages 51 --size 1400 --options "
        "rate=1000kbit&repair-rate=2000kbit&total-rate=4000kbit --loss 2% --delay 160ms --for "
        "r2:loss=97% --api poll --for r:api=poll --options holdoff=100us --for "
        "r14:options=order=arrival --for r16:options=join=oldest --for "
        "r10:options=max-memory=1MiB");
}

TEST(waiting_for_the_total_rate_draws_no_parity)
{
    assert_keeps_the_rules(
        "--seed 17028 --sources 2 --receivers 4 --messages 68 --size 0-1500 --options "
        "rate=10kbit&total-rate=10kbit --for r2:loss=97% --duplicate 30% --api classic --for "
        "r2:api=poll --early-wake 30% --options profile=video&repair-age=10ms");
}

TEST(answers_to_others_do_not_spend_a_far_receivers_retries)
{
    assert_keeps_the_rules(
        "--seed 80230 --receivers 3 --messages 45 --size 0-5000 --options congestion=on&evict=1s "
        "--bottleneck 40000kbit --queue 256KiB --loss 10% --for r1:delay=1s --api poll --options "
        "first-sqn=4294967295&batch=on&profile=low-latency --for r3:options=join=oldest --for "
        "r1:options=max-memory=4MiB --for r:options=retries=1");
}

TEST(answers_to_others_do_not_stretch_a_receivers_timeout)
{
    assert_keeps_the_rules(
        "--seed 40335 --sources 3 --receivers 23 --messages 6 --size 2000-20000 --options "
        "rate=20000kbit&total-rate=40000kbit --loss 10% --delay 1s --for r18:delay=300ms --api "
        "blocking --options history=on --for r:options=join=live --options window=256KiB --at "
        "28ms:r15:cut --at 18ms:r17:kill");
}

TEST(a_pause_is_not_taken_for_a_round_trip)
{
    assert_keeps_the_rules(
        "--seed 72261 --receivers 3 --messages 5 --size 100000 --options rate=200000kbit --loss "
        "10% --api blocking --for r2:read-time=1ms --options fec=8&window=5s --at "
        "26ms+1819ms:r3:freeze");
}

TEST(a_link_that_is_down_gets_its_time_however_old_the_gap)
{
    assert_keeps_the_rules(
        "--seed 35052 --receivers 3 --messages 101 --size 0-5000 --options rate=10kbit "
        "--bottleneck 8kbit --queue 4KiB --loss 2% --delay 1s --raw --api blocking --for "
        "r3:api=blocking --options events=on&unicast=on --for "
        "s:options=to=10.1.0.2,10.1.0.3,10.1.0.4 --options mtu=1280&history=on --at "
        "42997ms+7737ms:r3:down");
}

TEST(a_unicast_repair_goes_first_to_whoever_asked)
{
    g_autoptr(GString) hosts = g_string_new("10.1.0.2");
    for (int host = 3; host <= 29; host++)
        g_string_append_printf(hosts, ",10.1.0.%d", host);
    g_autofree char *flags = g_strdup_printf(
        "--seed 14443 --receivers 28 --messages 1 --size 100000 --options rate=20000kbit "
        "--bottleneck 64000kbit --queue 16KiB --shared-loss 5%% --api poll --for "
        "r16:read-time=100ms --for r:options=service=off --options events=on --for r28:start=27ms "
        "--options unicast=on --for s:options=to=%s --options window=1000",
        hosts->str);
    assert_keeps_the_rules(flags);
}

TEST(a_stale_round_trip_does_not_keep_a_source_slow)
{
    assert_keeps_the_rules(
        "--seed 2576 --receivers 2 --messages 164 --size 1400 --interval 0-8ms --options "
        "congestion=on --bottleneck 200kbit --queue 256KiB --loss 1% --return-loss 2% --for "
        "r2:loss=97% --duplicate 30% --ipv6 --api blocking --for r:api=poll --options "
        "events=on&fec=16+4 --for r1:options=join=live --options window=50ms");
}

TEST(a_slow_reader_is_not_taken_for_a_swamped_link)
{
    assert_keeps_the_rules(
        "--seed 3241 --sources 2 --receivers 3 --messages 113 --size 0-64 --options "
        "rate=1000000kbit&repair-rate=1000000kbit --loss 2% --api classic-blocking --for "
        "r:read-time=100ms --options redundant=eth1 --at 11ms+19ms:r2:restart");
}

TEST(a_source_that_does_not_linger_is_soon_taken_for_gone)
{
    assert_keeps_the_rules(
        "--seed 80267 --receivers 1 --messages 8 --size 200 --options rate=1kbit&total-rate=2kbit "
        "--loss 5% --return-loss 10% --api blocking --for r:options=service=off --options "
        "unicast=on --for r:options=from=10.1.0.1 --options window=16&linger=0 --for "
        "r1:options=retries=3 --at 3522ms+9ms:s1:restart");
}

static bool hide_early_spms(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    const bool is_hidden = packet->pgm.type == PGM_SPM ? packet->time < SIM_START + 100 * SIM_SECOND
                                                       : packet->pgm.sqn == 0;
    return stage != SIM_SENT || host != data || !is_hidden;
}

TEST(a_missed_start_is_reported_though_another_source_was_forgotten)
{
    run *test = prepare(
        "--sources 2 --receivers 1 --for s1:messages=1 --for s2:messages=120 --interval 1s");
    sim_add_filter(test->world, hide_early_spms, test->sources[1].host);
    assert_exactly(complete(test)->receivers[0].messages_lost, 1);
}

static bool hide_early_packets(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                               void *data)
{
    return stage != SIM_SENT || host != data || packet->time >= SIM_START + 100 * SIM_SECOND;
}

TEST(a_source_that_is_first_heard_after_another_was_forgotten_is_owed_from_its_start)
{
    run *test = prepare("--sources 2 --receivers 1 --for s1:messages=1 --for s2:messages=120 "
                        "--interval 1s --expect-all");
    sim_add_filter(test->world, hide_early_packets, test->sources[1].host);
    assert_exactly(complete(test)->receivers[0].messages, 121);
}

TEST(packets_turned_away_before_any_spm_are_reported)
{
    assert_keeps_the_rules(
        "--seed 2378 --sources 1 --receivers 2 --messages 127 --size 2000-20000 --options "
        "rate=100000kbit --options flow=on --delay 10us --for r2:loss=90% --jitter 20ms --reorder "
        "30% --api poll --options events=on --options linger=0 --for "
        "r2:options=receive-window=128KiB --for r1:options=budget=100ms --at 71ms+15198ms:s1:cut");
}

TEST(repairs_in_a_queue_that_has_just_grown_are_not_sent_again)
{
    assert_keeps_the_rules(
        "--seed 4739 --sources 1 --receivers 1 --messages 14 --size 100000 --hold 100ms --options "
        "rate=1000000kbit --options flow=on --card 100Mbit --loss 1% --burst 4 --for r1:delay=5ms "
        "--ipv6 --api poll --for r1:read-time=100ms --options events=on --options bundle=on "
        "--options fec=2 --options history=on --options profile=low-latency --at "
        "16ms+1974ms:r1:stall --at 12ms+9ms:r1:cut");
}

TEST(a_hopeless_receiver_takes_little_of_a_slow_total_rate)
{
    assert_keeps_the_rules(
        "--seed 9893 --sources 1 --receivers 3 --messages 9 --size 1400 --options rate=1kbit "
        "--options total-rate=1kbit --delay 50ms --for r2:loss=97% --api blocking --options "
        "events=on --options history=on --for r2:options=join=live");
}

TEST(a_finished_receiver_answers_each_rare_spm_several_times)
{
    assert_keeps_the_rules(
        "--seed 4095 --sources 1 --receivers 18 --messages 1 --size 100000 --options rate=10kbit "
        "--options congestion=on --bottleneck 1kbit --queue 16KiB --return-loss 10% --burst 4 "
        "--api blocking --options events=on --for r18:start=72513ms --for "
        "r13:options=receive-window=128KiB --for s:options=congestion=pgmcc");
}

TEST(a_source_waits_while_the_messages_of_others_hold_the_memory)
{
    assert_keeps_the_rules(
        "--seed 29298 --sources 11 --receivers 2 --messages 1 --size 100000 --options rate=10kbit "
        "--options congestion=on --loss 5% --raw --api blocking --for r:api=blocking --for "
        "r1:buffer=208KiB --options first-sqn=4294967200 --options window=100 --for "
        "r:options=receive-window=8 --for r:options=max-memory=1MiB --for "
        "r1:options=peer-expiry=2s --for s:options=congestion=pgmcc");
}

TEST(an_outage_of_the_source_does_not_collapse_its_rate)
{
    assert_keeps_the_rules(
        "--seed 2111 --sources 1 --receivers 2 --messages 488 --size 1400 --options "
        "rate=100000kbit --options congestion=on --for r1:bandwidth=10000kbit --queue 256KiB "
        "--card 100Mbit --loss 10% --return-loss 2% --ipv6 --api classic-blocking --options "
        "events=on --options fec=16 --at 32ms+6210ms:s1:cut --at 20ms+2ms:r1:down");
}

TEST(a_queue_draws_out_the_wait_for_a_source_that_has_left)
{
    assert_keeps_the_rules(
        "--seed 19641 --sources 4 --receivers 2 --messages 91 --size 200 --options rate=100kbit "
        "--options congestion=on --options congestion=floor --options min-rate=20kbit --for "
        "r1:bandwidth=20kbit --queue 4KiB --loss 0.2% --shared-loss 1% --delay 10us --api poll "
        "--options profile=low-latency --for r:options=receive-window=200 --for "
        "r1:options=max-memory=1MiB --for r:options=retries=1 --for s:options=congestion=pgmcc");
}

TEST(copies_at_a_low_set_rate_do_not_delay_repairs_or_the_end)
{
    assert_keeps_the_rules("--seed 36710 --sources 3 --receivers 4 --messages 10 --size 1380-1480 "
                           "--hold 100ms --options rate=1kbit --loss 5% --shared-loss 1% --for "
                           "r:delay=60ms --api blocking --for r1:read-time=10us --options "
                           "unicast=on --for s:options=to=10.1.0.4,10.1.0.5,10.1.0.6,10.1.0.7 "
                           "--for r4:options=receive-window=128KiB --at 75779ms+18795ms:s2:freeze");
}

TEST(a_killed_source_excuses_a_message_of_which_it_sent_one_packet)
{
    assert_keeps_the_rules(
        "--seed 35756 --sources 1 --receivers 2 --messages 1 --size 2000-20000 --hold 2s --options "
        "rate=1kbit --options congestion=on --for r1:bandwidth=1kbit --queue 4KiB --loss 0.2% "
        "--shared-loss 5% --for r2:loss=20% --api poll --for r:read-time=10us --options events=on "
        "--for r2:options=join=live --at 53598ms+72ms:s1:restart --at 25573ms+137ms:r2:stall");
}

TEST(a_source_with_rare_spms_is_missed_late)
{
    assert_keeps_the_rules(
        "--seed 38901 --sources 1 --receivers 3 --messages 16 --size 2000-20000 --options "
        "rate=10kbit --options flow=on --options repair-rate=2kbit --options total-rate=10kbit "
        "--loss 5% --delay 5ms --reorder 30% --ipv6 --api classic --for r3:api=blocking --for "
        "r:options=service=off --no-buffer 20% --for r3:start=39752ms --options spm=30s --for "
        "r1:options=join=live --at 84558ms+132ms:r1:cut --at 43280ms+112ms:s1:restart");
}

TEST(an_overtaken_spm_that_is_read_after_a_pause_shows_no_restart)
{
    assert_keeps_the_rules(
        "--seed 42349 --sources 16 --receivers 4 --messages 29 --size 0-64 --options rate=2000kbit "
        "--options total-rate=2000kbit --loss 5% --for r2:delay=1s --reorder 30% --duplicate 2% "
        "--api blocking --for r:api=poll --for r:read-time=100ms --for r:options=service=off "
        "--no-buffer 20% --options bundle=on --options profile=low-latency --at 11ms:r3:kill");
}

TEST(a_report_from_before_an_outage_does_not_set_the_rate)
{
    assert_keeps_the_rules(
        "--seed 54346 --sources 1 --receivers 1 --messages 834 --size 0-1500 --hold 20s --options "
        "congestion=on --for r1:bandwidth=100000kbit --queue 16KiB --delay 50ms --ipv6 --api "
        "blocking --early-wake 30% --options redundant=eth1 --for r1:options=budget=5s --at "
        "18ms+42ms:s1:cut1 --at 14ms+4604ms:r1:cut");
}

TEST(a_reader_is_not_evicted_before_its_repair_was_tried)
{
    assert_keeps_the_rules(
        "--seed 48003 --sources 2 --receivers 2 --messages 4 --size 1380-1480 --interval 0-128ms "
        "--options rate=1kbit --options congestion=on --loss 10% --return-loss 10% --for "
        "r2:delay=5ms --for r2:loss=40% --api blocking --for r:read-time=100ms --options "
        "history=on --options linger=0 --for s:options=congestion=pgmcc");
}

TEST(a_lossy_path_may_miss_many_packets_of_a_slow_source)
{
    assert_keeps_the_rules(
        "--seed 70168 --sources 8 --receivers 4 --messages 11 --size 0-64KiB --options rate=10kbit "
        "--options congestion=on --for r1:bandwidth=8kbit --queue 16KiB --loss 0.2% --shared-loss "
        "1% --for r2:loss=40% --corrupt 2% --api classic-blocking --for r:api=blocking --options "
        "events=on --options first-sqn=4294967295 --options mtu=576");
}

TEST(retrials_of_a_small_mtu_do_not_fill_a_slow_link)
{
    assert_keeps_the_rules(
        "--seed 71825 --sources 2 --receivers 2 --messages 212 --size 0-1500 --hold 20s --options "
        "rate=10kbit --options congestion=on --for r1:bandwidth=4kbit --queue 4KiB --return-loss "
        "10% --delay 1ms --for r2:delay=300ms --api blocking --options events=on --for "
        "r2:options=join=live --options linger=500ms --for r2:port-mtu=1400");
}

TEST(parity_that_overflows_a_buffer_is_needed_again)
{
    assert_keeps_the_rules(
        "--seed 64714 --sources 15 --receivers 3 --messages 4 --size 0-64KiB --options "
        "rate=100000kbit --options flow=on --options evict=3s --loss 1% --return-loss 2% --delay "
        "10us --for r2:loss=20% --api classic --for r:read-time=100ms --for r3:buffer=16KiB "
        "--options events=on --options fec=16");
}

TEST(packets_that_were_only_overtaken_cause_no_skip)
{
    assert_keeps_the_rules(
        "--seed 75880 --sources 3 --receivers 3 --messages 121 --size 1380-1480 --hold 100ms "
        "--options rate=2000kbit --options total-rate=2000kbit --for r1:bandwidth=3200kbit --queue "
        "16KiB --loss 5% --return-loss 2% --delay 1ms --reorder 30% --api poll --for "
        "r:read-time=100ms --options batch=off --options mtu=576 --options window=5s --options "
        "linger=60s --at 630ms+13519ms:s3:down");
}

TEST(a_receiver_behind_a_flooded_queue_is_not_written_off)
{
    assert_keeps_the_rules(
        "--seed 80478 --sources 3 --receivers 1 --messages 52 --size 2000-20000 --options "
        "rate=100kbit --options congestion=on --for r1:bandwidth=10kbit --queue 16KiB --duplicate "
        "30% --ipv6 --api poll --for r:read-time=10ms --options holdoff=100us --for "
        "r:options=order=arrival --at 10725ms+10571ms:r1:stall --for s:options=congestion=pgmcc");
}

TEST(repairs_for_a_hopeless_receiver_leave_a_slow_link_to_the_others)
{
    assert_keeps_the_rules(
        "--seed 25057 --sources 1 --receivers 2 --messages 145 --size 0-64KiB --interval 4ms "
        "--options rate=100kbit --options congestion=on --bottleneck 10kbit --for "
        "r1:bandwidth=10kbit --queue 4KiB --loss 2% --shared-loss 1% --delay 160ms --for "
        "r2:loss=90% --api blocking --for r:options=service=off --early-wake 30% --options "
        "first-sqn=12345 --options fec=4+1");
}

TEST(a_run_of_lost_pleas_is_an_outage)
{
    assert_keeps_the_rules(
        "--seed 93467 --sources 9 --receivers 4 --messages 11 --size 0-64KiB --interval 2048ms "
        "--options rate=1000000kbit --options total-rate=1000000kbit --loss 10% --return-loss 10% "
        "--burst 4 --delay 50ms --api poll --for r4:start=18124ms --options mtu=1280");
}

TEST(an_outage_of_the_source_leaves_no_receiver_healthy)
{
    assert_keeps_the_rules(
        "--seed 98726 --sources 1 --receivers 4 --messages 309 --size 0-64 --options "
        "rate=1000000kbit --jitter 2ms --api poll --for r:api=poll --for r:buffer=208KiB --options "
        "events=on --early-wake 30% --options fec=4+1 --at 14ms+17354ms:s1:down");
}

TEST(a_receiver_that_starts_behind_a_full_queue_waits_for_its_sources)
{
    assert_keeps_the_rules(
        "--seed 83959 --sources 8 --receivers 2 --messages 16 --size 0-64KiB --interval 32ms "
        "--options rate=100kbit --options congestion=on --options repair-rate=25kbit --options "
        "total-rate=800kbit --for r1:bandwidth=10kbit --queue 4KiB --loss 10% --shared-loss 5% "
        "--delay 20ms --for r2:loss=90% --jitter 20ms --api poll --for r2:read-time=10ms --for "
        "r2:options=service=off --options events=on --options first-sqn=12345 --options fec=16 "
        "--for r2:options=join=oldest --options repair-age=10ms --for r2:options=max-memory=1MiB "
        "--at 7334ms+15ms:r1:restart");
}

TEST(an_spm_that_lags_its_spread_copies_is_no_restart)
{
    assert_keeps_the_rules(
        "--seed 196579 --sources 1 --receivers 4 --messages 3 --size 1400 --hold 20s --options "
        "rate=10kbit --options congestion=on --bottleneck 4kbit --for r1:bandwidth=8kbit --queue "
        "16KiB --loss 0.2% --reorder 2% --api poll --for r:api=blocking --for r:read-time=1ms "
        "--for r4:options=service=off --options unicast=on --for "
        "s:options=to=10.1.0.2,10.1.0.3,10.1.0.4,10.1.0.5 --options bundle=on --options history=on "
        "--options window=100 --at 183ms:r3:kill --at 1666ms+2839ms:r4:restart");
}

TEST(a_nearly_full_window_asks_for_no_more_than_it_can_hold)
{
    assert_keeps_the_rules(
        "--seed 130814 --sources 1 --receivers 1 --messages 1163 --size 1400 --interval 0-2ms "
        "--options congestion=on --options repair-rate=500000kbit --for r1:bandwidth=400000kbit "
        "--queue 64KiB --loss 1% --burst 2 --delay 5ms --api blocking --for r1:api=poll --for "
        "r1:read-time=100ms --for r1:start=1958ms --options history=on --for "
        "r:options=max-memory=1MiB --for r1:options=retries=1000");
}

TEST(a_busy_program_asks_for_no_more_than_its_kernel_can_hold)
{
    assert_keeps_the_rules(
        "--seed 145618 --sources 1 --receivers 1 --messages 614 --size 1400 --options "
        "rate=100000kbit --options flow=on --options evict=3s --options repair-rate=200000kbit "
        "--bottleneck 640000kbit --queue 256KiB --burst 2 --delay 20ms --raw --api blocking --for "
        "r1:read-time=100ms --for r:options=service=off --for r1:buffer=16KiB --options events=on "
        "--options spm=5s --for r1:options=join=oldest");
}

TEST(parity_rebuilds_the_whole_group_at_the_head_of_a_full_window)
{
    assert_keeps_the_rules(
        "--seed 164853 --sources 1 --receivers 2 --messages 688 --size 1380-1480 --interval 0-4ms "
        "--hold 100ms --options rate=1000000kbit --options congestion=on --loss 0.2% --shared-loss "
        "1% --reorder 30% --duplicate 2% --corrupt 2% --api blocking --options events=on --options "
        "fec=2 --for r:options=join=oldest --options window=256KiB --at 1005ms+1270ms:r2:restart "
        "--for s:options=congestion=pgmcc");
}

TEST(retries_outlast_several_turns_of_a_long_backlog)
{
    assert_keeps_the_rules(
        "--seed 156626 --sources 1 --receivers 4 --messages 1276 --size 200 --options rate=100kbit "
        "--options repair-rate=25kbit --loss 5% --return-loss 10% --delay 20ms --for r2:loss=40% "
        "--api poll --options first-sqn=2147483600 --for r:options=order=arrival");
}

TEST(a_repair_does_not_clear_the_kernel_of_later_losses)
{
    assert_keeps_the_rules(
        "--seed 180404 --sources 2 --receivers 4 --messages 665 --size 0-64 --options rate=100kbit "
        "--bottleneck 640kbit --queue 4KiB --loss 10% --return-loss 10% --for r3:delay=300ms --for "
        "r2:loss=90% --api blocking --for r:buffer=16KiB --options events=on --options fec=8 --at "
        "1948ms:r3:mute --at 598ms+19243ms:r3:freeze");
}

TEST(parity_that_comes_just_before_the_first_spm_is_of_no_use)
{
    assert_keeps_the_rules(
        "--seed 42823 --sources 1 --receivers 4 --messages 296 --size 1400 --options "
        "rate=1000000kbit --for r:options=passive=on --loss 0.2% --jitter 20ms --api blocking "
        "--early-wake 30% --options bundle=on --options fec=16+4 --options mtu=576 --options "
        "profile=low-latency --at 14ms+785ms:r1:restart --for r1:start=20ms --idle 700ms");
}

TEST(one_spm_that_waited_out_our_own_pause_shows_no_queue)
{
    assert_keeps_the_rules(
        "--seed 204054 --sources 1 --receivers 1 --messages 703 --size 200 --interval 2ms "
        "--options rate=200000kbit --bottleneck 320000kbit --queue 256KiB --card 1Gbit --loss 10% "
        "--delay 1ms --api poll --for r1:buffer=16KiB --at 614ms+8820ms:s1:freeze --at "
        "882ms+17618ms:r1:freeze");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST_OF_BOTH_CONTROLLERS(many_sources_do_not_swamp_a_narrow_link_with_their_spms),
        SIM_TEST_OF_BOTH_CONTROLLERS(unicast_copies_of_spms_do_not_swamp_a_narrow_link),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_round_of_unicast_copies_is_no_standing_queue),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_cookie_outlasts_a_queue_of_minutes),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_reader_behind_the_queue_of_other_sources_is_not_evicted),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_late_receiver_behind_a_full_queue_keeps_asking),
        cmocka_unit_test(spms_that_the_user_timed_let_a_queue_drain),
        cmocka_unit_test(a_far_receiver_is_heard_beside_near_ones),
        cmocka_unit_test(a_libpgm_program_stays_for_a_far_receiver_too),
        cmocka_unit_test(a_closing_source_stays_for_a_receiver_that_comes_back),
        cmocka_unit_test(the_start_of_a_stream_waits_out_a_pause_of_its_source),
        cmocka_unit_test(a_window_that_has_wrapped_to_zero_is_no_beginning),
        cmocka_unit_test(a_path_that_brings_hardly_an_spm_is_found_hopeless),
        cmocka_unit_test(repairs_on_their_way_are_no_sign_of_a_better_path),
        cmocka_unit_test(a_hopeless_receiver_does_not_silence_the_others),
        cmocka_unit_test(waiting_for_the_total_rate_draws_no_parity),
        SIM_TEST_OF_BOTH_CONTROLLERS(answers_to_others_do_not_spend_a_far_receivers_retries),
        cmocka_unit_test(answers_to_others_do_not_stretch_a_receivers_timeout),
        cmocka_unit_test(a_pause_is_not_taken_for_a_round_trip),
        cmocka_unit_test(a_link_that_is_down_gets_its_time_however_old_the_gap),
        cmocka_unit_test(a_unicast_repair_goes_first_to_whoever_asked),
        SIM_TEST_OF_BOTH_CONTROLLERS(a_stale_round_trip_does_not_keep_a_source_slow),
        cmocka_unit_test(a_slow_reader_is_not_taken_for_a_swamped_link),
        cmocka_unit_test(a_source_that_does_not_linger_is_soon_taken_for_gone),
        SIM_TEST(a_missed_start_is_reported_though_another_source_was_forgotten),
        SIM_TEST(a_source_that_is_first_heard_after_another_was_forgotten_is_owed_from_its_start),
        SIM_TEST(packets_turned_away_before_any_spm_are_reported),
        SIM_TEST(repairs_in_a_queue_that_has_just_grown_are_not_sent_again),
        SIM_TEST(a_hopeless_receiver_takes_little_of_a_slow_total_rate),
        SIM_TEST(a_finished_receiver_answers_each_rare_spm_several_times),
        SIM_TEST(a_source_waits_while_the_messages_of_others_hold_the_memory),
        SIM_TEST(an_outage_of_the_source_does_not_collapse_its_rate),
        SIM_TEST(a_queue_draws_out_the_wait_for_a_source_that_has_left),
        SIM_TEST(copies_at_a_low_set_rate_do_not_delay_repairs_or_the_end),
        SIM_TEST(a_killed_source_excuses_a_message_of_which_it_sent_one_packet),
        SIM_TEST(a_source_with_rare_spms_is_missed_late),
        SIM_TEST(an_overtaken_spm_that_is_read_after_a_pause_shows_no_restart),
        SIM_TEST(a_report_from_before_an_outage_does_not_set_the_rate),
        SIM_TEST(a_reader_is_not_evicted_before_its_repair_was_tried),
        SIM_TEST(a_lossy_path_may_miss_many_packets_of_a_slow_source),
        SIM_TEST(retrials_of_a_small_mtu_do_not_fill_a_slow_link),
        SIM_TEST(parity_that_overflows_a_buffer_is_needed_again),
        SIM_TEST(packets_that_were_only_overtaken_cause_no_skip),
        SIM_TEST(a_receiver_behind_a_flooded_queue_is_not_written_off),
        SIM_TEST(repairs_for_a_hopeless_receiver_leave_a_slow_link_to_the_others),
        SIM_TEST(a_run_of_lost_pleas_is_an_outage),
        SIM_TEST(an_outage_of_the_source_leaves_no_receiver_healthy),
        SIM_TEST(a_receiver_that_starts_behind_a_full_queue_waits_for_its_sources),
        SIM_TEST(an_spm_that_lags_its_spread_copies_is_no_restart),
        SIM_TEST(a_nearly_full_window_asks_for_no_more_than_it_can_hold),
        SIM_TEST(a_busy_program_asks_for_no_more_than_its_kernel_can_hold),
        SIM_TEST(parity_rebuilds_the_whole_group_at_the_head_of_a_full_window),
        SIM_TEST(retries_outlast_several_turns_of_a_long_backlog),
        SIM_TEST(a_repair_does_not_clear_the_kernel_of_later_losses),
        SIM_TEST(parity_that_comes_just_before_the_first_spm_is_of_no_use),
        SIM_TEST(one_spm_that_waited_out_our_own_pause_shows_no_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
