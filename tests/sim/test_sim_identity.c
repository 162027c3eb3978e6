/* Names and sequence numbers that come round again. The scripted peer speaks as OpenPGM does. */
#include "script.h"

static void say_numbers(const script *play, uint32_t first, uint32_t count, uint32_t trail)
{
    for (uint32_t i = 0; i < count; i++) {
        pgm_packet data = data_packet(play, PGM_ODATA, first + i);
        data.trail = trail;
        say(play, &data);
    }
}

static void expect_numbers(pgm_sock_t *sock, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        char text[16];
        g_snprintf(text, sizeof text, "%u", first + i);
        expect_text(sock, text);
    }
}

TEST(an_outage_of_any_length_is_one_report_and_then_data)
{
    const uint32_t jumps[] = { 1U << 30, (1U << 31) + 1000, 3U << 30, UINT32_MAX - (1U << 25) };
    for (size_t i = 0; i < G_N_ELEMENTS(jumps); i++) {
        script play = with_receiver("timeout=1s");
        say_spm(&play, 0);
        say_numbers(&play, 0, 10, 0);
        expect_numbers(play.sock, 0, 10);
        pass(&play, 60 * SIM_SECOND);
        for (uint32_t step = 0; step < 30; step++) {
            say_numbers(&play, jumps[i] + step, 1, jumps[i] + step - 100);
            pass(&play, 10 * SIM_MS);
        }
        const struct pgm_event loss = next_event(play.sock);
        assert_has(loss.causes, PGM_LOSS_OUT_OF_WINDOW);
        assert_exactly(loss.sqn, 10);
        assert_between(loss.count, jumps[i] - 10, jumps[i] + 5);
        const uint32_t resumed = (uint32_t)(10 + loss.count);
        expect_numbers(play.sock, resumed, jumps[i] + 30 - resumed);
    }
}

TEST(an_outage_of_nearly_a_whole_lap_is_shown_by_spms)
{
    script play = with_receiver("timeout=1s&join=live");
    pgm_packet spm = spm_packet(&play, 1000000);
    say(&play, &spm);
    say_numbers(&play, 1000000, 10, 0);
    expect_numbers(play.sock, 1000000, 10);
    pass(&play, 60 * SIM_SECOND);
    play.spm_sqn += 60;
    uint32_t end = 500000;
    for (int step = 0; step < 4; step++, end += 200) {
        spm = spm_packet(&play, end);
        spm.trail = end - 100;
        say(&play, &spm);
        pass(&play, 80 * SIM_MS);
    }
    say_numbers(&play, end, 1, end);
    assert_at_least(next_event(play.sock).count, UINT32_MAX - 500000);
    assert_true(g_str_has_suffix(read_all(play.sock), "500800"));
}

TEST(pgmcast_takes_over_the_name_of_a_killed_openpgm_source)
{
    for (int lost_spms = 0; lost_spms <= 3; lost_spms += 3) {
        script play = with_receiver("timeout=5s");
        sim_host *host = sim_add_host(play.world);
        pgm_sock_t *source = sim_open_classic(host, "", PGM_SENDER, AF_INET, 42);
        const pgm_tsi_t tsi = sim_tsi(source);
        host->out[0].is_cut = true;
        pass(&play, MOMENT);
        pgm_close(source, false);
        host->out[0].is_cut = false;
        pgm_packet packet = spm_packet(&play, 0);
        packet.tsi = tsi;
        say(&play, &packet);
        for (uint32_t sqn = 0; sqn < 300; sqn++) {
            packet = data_packet(&play, PGM_ODATA, sqn);
            packet.tsi = tsi;
            say(&play, &packet);
        }
        expect_numbers(play.sock, 0, 300);

        sim_drop(play.world, NULL, PGM_SPM, SIM_ANY, lost_spms);
        script heir = play;
        heir.sock = sim_open_classic(host, "service=thread", PGM_SENDER, AF_INET, 42);
        send_numbers(&heir, 100);
        expect_numbers(play.sock, 0, 100);
    }
}

TEST(openpgm_takes_over_the_name_of_a_killed_pgmcast_source)
{
    script play = with_receiver("timeout=5s");
    script old = play;
    old.sock = sim_open_classic(sim_add_host(play.world), "", PGM_SENDER, AF_INET, 42);
    const pgm_tsi_t tsi = sim_tsi(old.sock);
    send_numbers(&old, 300);
    expect_numbers(play.sock, 0, 300);
    sim_crash(play.world, old.sock);
    pass(&play, 2 * SIM_SECOND);
    pgm_packet packet = spm_packet(&play, 0);
    packet.tsi = tsi;
    say(&play, &packet);
    for (uint32_t sqn = 0; sqn < 100; sqn++) {
        packet = data_packet(&play, PGM_ODATA, sqn);
        packet.tsi = tsi;
        say(&play, &packet);
    }
    expect_numbers(play.sock, 0, 100);
}

TEST(the_old_session_of_a_restarted_publisher_is_gone)
{
    for (uint64_t pause = 1; pause <= 9; pause += 8) {
        const run *done = simulate("--receivers 1 --messages 100 --interval 100ms --expect-all "
                                   "--at 1s+%us:s1:restart --options events=on",
                                   (unsigned)pause);
        const node *receiver = &done->receivers[0];
        const struct pgm_event *gone = event_of(receiver, PGM_EVENT_SOURCE_GONE);
        assert_true(pgm_tsi_equal(&gone->tsi, &event_of(receiver, PGM_EVENT_SOURCE_STARTED)->tsi));
        assert_at_most(gone->time_us, MAX(pause, 4) * SIM_SECOND + 1100 * SIM_MS);
        assert_exactly(count_events(receiver, PGM_EVENT_SOURCE_GONE), 1);
    }
}

TEST(a_new_source_on_another_host_says_nothing_of_a_silent_one)
{
    const run *done = simulate("--receivers 1 --sources 2 --messages 100 --interval 100ms "
                               "--at 1s:s1:kill --for s2:start=2s --options events=on");
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_SILENT), 1);
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_GONE), 0);
}

TEST(sources_beyond_the_limit_are_turned_away_and_a_dead_one_makes_room)
{
    const run *done = simulate("--receivers 4 --messages 40 --sources 5 --for s3-5:start=4s "
                               "--for r:options=max-sources=2 --at 12ms:s1:kill --loss 5%% "
                               "--interval 1ms");
    for (int i = 0; i < 4; i++) {
        assert_between(done->receivers[i].messages, 3 * 40, 3 * 40 + 2);
        assert_at_least(done->receivers[i].stats.dropped_source_limit, 30);
    }
}

TEST(a_forgotten_session_that_is_heard_again_repeats_nothing)
{
    const run *done =
        simulate("--receivers 2 --messages 100 --at 0+200s:r2:stall --at 2s+100s:r1:cut "
                 "--options flow=on&evict=10min&join=oldest&peer-expiry=2s&events=on");
    assert_exactly(count_events(&done->receivers[0], PGM_EVENT_SOURCE_STARTED), 2);
    assert_exactly(done->receivers[0].messages, 100);
}

TEST(a_forgotten_session_that_returns_with_a_repair_repeats_nothing)
{
    script play = with_receiver("peer-expiry=2s");
    pgm_packet spm = spm_packet(&play, 0);
    spm.has = PGM_HAS_SESSION;
    spm.session = (pgm_session){ .nonce = 7, .ambient_ms = 1000 };
    say(&play, &spm);
    say_numbers(&play, 0, 3, 0);
    spm.sqn++;
    spm.lead = 2;
    spm.has |= PGM_HAS_FIN;
    say(&play, &spm);
    assert_reads(&play, "0 1 2");
    pass(&play, 100 * SIM_SECOND);
    say_data(&play, PGM_RDATA, 1);
    pass(&play, 10 * SIM_SECOND);
    assert_reads(&play, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(an_outage_of_any_length_is_one_report_and_then_data),
        SIM_TEST(an_outage_of_nearly_a_whole_lap_is_shown_by_spms),
        SIM_TEST(pgmcast_takes_over_the_name_of_a_killed_openpgm_source),
        SIM_TEST(openpgm_takes_over_the_name_of_a_killed_pgmcast_source),
        SIM_TEST(the_old_session_of_a_restarted_publisher_is_gone),
        SIM_TEST(a_new_source_on_another_host_says_nothing_of_a_silent_one),
        SIM_TEST(sources_beyond_the_limit_are_turned_away_and_a_dead_one_makes_room),
        SIM_TEST(a_forgotten_session_that_is_heard_again_repeats_nothing),
        SIM_TEST(a_forgotten_session_that_returns_with_a_repair_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
