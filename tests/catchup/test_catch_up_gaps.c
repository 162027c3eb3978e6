/* Falling behind, the journals that make that good, and the loss that none can. */
#include "parties.h"

static party *subscriber(const char *options)
{
    return start_subscriber(new_party(), options);
}

static void publish_unheard(party *publisher, party *deaf, uint64_t count)
{
    cut_off(deaf, true);
    publish(publisher, count);
    cut_off(deaf, false);
}

TEST(one_that_falls_out_of_the_window_goes_back_to_the_journal)
{
    party *reader = subscriber("cursor=/cursor");
    party *publisher = start_publisher(new_party(), "window=50");
    publish(publisher, 100);
    publish_unheard(publisher, reader, 1000);
    begin_publishing(publisher, 1000, SIM_MS);
    await_position(reader, 2100);
    assert_story_like(reader, "live 1-100 catching-up 101-\\d+ live \\d+-2100");
    struct pgm_source_stats totals;
    struct pgm_event logged;
    pgm_get_source_totals(reader->sock, &totals, sizeof totals);
    assert_exactly(totals.messages_delivered, 2100);
    assert_exactly(totals.packets_lost + totals.messages_lost + totals.loss_reports, 0);
    assert_exactly(pgm_get_loss_log(reader->sock, &logged, 1), 0);
}

TEST(a_program_that_stalls_loses_nothing)
{
    for (unsigned seed = 0; seed < 2; seed++) {
        reseed(seed);
        party *reader =
            subscriber(seed ? "join=oldest&window=64KiB&service=off&receive-buffer=64KiB"
                            : "join=oldest&window=64KiB");
        party *publisher = start_publisher(new_party(), "window=64KiB");
        begin_publishing(publisher, 12000, 5 * SIM_MS);
        await_position(reader, 100);
        pause_reading(reader, 20 * SIM_SECOND);
        await_position(reader, 1000);
        pause_reading(reader, 30 * SIM_SECOND);
        await_position(reader, 12000);
        assert_exactly(reader->messages, 12000);
    }
}

TEST(a_slow_program_holds_up_neither_the_source_nor_the_others)
{
    shortest = longest = 1000;
    party *live = subscriber("flow=on");
    party *publisher = start_publisher(new_party(), "flow=on&window=256KiB");
    publish(publisher, 3000);
    party *slow = new_party();
    slow->time_per_batch = 10 * SIM_MS;
    start_subscriber(slow, "join=oldest&flow=on&receive-window=1MiB");
    const uint64_t began = sim_now(world);
    begin_publishing(publisher, 5000, 100);
    await_position(live, 8000);
    assert_at_most(sim_now(world) - began, 600 * SIM_MS);
    await_position(slow, 8000);
    assert_exactly(slow->messages, 8000);
}

TEST(ten_that_catch_up_cost_the_live_receivers_nothing)
{
    shortest = longest = 1000;
    party *live = subscriber("");
    party *publisher = start_publisher(new_party(), "window=4MiB");
    publish(publisher, 2000);
    publisher->host->out[0].rate = (uint64_t)(200 * MBIT);
    party *late[10];
    for (size_t i = 0; i < G_N_ELEMENTS(late); i++)
        late[i] = subscriber("join=oldest");
    const uint64_t began = sim_now(world);
    begin_publishing(publisher, 8000, 250);
    await_position(live, 10000);
    assert_at_most(sim_now(world) - began, 2100 * SIM_MS);
    assert_story(live, "1-10000");
    for (size_t i = 0; i < G_N_ELEMENTS(late); i++) {
        await_position(late[i], 10000);
        assert_exactly(late[i]->messages, 10000);
    }
}

TEST(replays_keep_to_their_rate_and_their_number)
{
    shortest = longest = 1000;
    party *publisher = start_publisher(new_party(), "catch-up-rate=8Mbit&catch-up-receivers=2");
    publish(publisher, 5000);
    party *late[] = { subscriber("join=1&catch-up-wait=2s"), subscriber("join=1&catch-up-wait=2s"),
                      subscriber("join=1&catch-up-wait=2s") };
    sim_run_for(world, 6 * SIM_SECOND);
    assert_exactly(stats_of(publisher).replays, 2);
    assert_at_least(stats_of(publisher).replays_refused, 1);
    assert_between(stats_of(publisher).replay_messages_sent, 4300, 5700);
    for (size_t i = 0; i < G_N_ELEMENTS(late); i++)
        assert_at_most(late[i]->messages, 3200);
    for (size_t i = 0; i < G_N_ELEMENTS(late); i++) {
        await_position(late[i], 5000);
        assert_story(late[i], "catching-up 1-5000 live");
    }
    assert_exactly(stats_of(publisher).replays, 0);
}

TEST(a_source_that_closes_stays_for_those_who_catch_up)
{
    party *publisher = start_publisher(new_party(), "catch-up-rate=500kbit&window=10");
    publish(publisher, 5000);
    party *late = subscriber("join=oldest");
    await_position(late, 1);
    close_party(publisher);
    assert_story(late, "catching-up 1-5000 live ended");
}

TEST(a_restarted_source_is_the_same_stream)
{
    party *reader = subscriber("cursor=/cursor");
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 100);
    publish_unheard(publisher, reader, 100);
    kill_party(publisher);
    sim_run_for(world, 30 * SIM_SECOND);
    publish(start_publisher(publisher, NULL), 100);
    await_position(reader, 300);
    assert_story_like(reader, "live 1-100 catching-up 101-2\\d\\d live 2\\d\\d-300");
}

TEST(a_replay_outlives_its_server)
{
    party *publisher = start_publisher(new_party(), "catch-up-rate=1Mbit");
    publish(publisher, 5000);
    party *late = subscriber("join=oldest");
    await_position(late, 1000);
    kill_party(publisher);
    sim_run_for(world, 60 * SIM_SECOND);
    start_publisher(publisher, NULL);
    await_position(late, 5000);
    assert_story(late, "catching-up 1-5000 live");
}

TEST(a_recorder_serves_when_the_source_is_gone)
{
    party *recorder = start_recorder(new_party(), "/recorder", "");
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 1000);
    kill_party(publisher);
    party *late = subscriber("cursor=/cursor");
    await_position(late, 1000);
    assert_story(late, "catching-up 1-1000 live");
    assert_exactly(stats_of(recorder).replay_messages_sent, 1000);
    publish(start_publisher(publisher, NULL), 10);
    assert_story(late, "1001-1010");
}

/* The source serves nothing. The first recorder misses 101-200, and the second 151-300. */
static party *leave_holes(void)
{
    party *first = start_recorder(new_party(), "/first", "");
    party *second = start_recorder(new_party(), "/second", "");
    party *publisher = start_publisher(new_party(), "catch-up-receivers=0&repair-age=1ms");
    publish(publisher, 100);
    cut_off(first, true);
    publish(publisher, 50);
    cut_off(second, true);
    publish(publisher, 50);
    cut_off(first, false);
    publish(publisher, 100);
    cut_off(second, false);
    publish(publisher, 100);
    sim_run_for(world, SIM_SECOND);
    return publisher;
}

TEST(what_one_journal_lacks_another_gives_and_the_rest_is_one_exact_loss)
{
    leave_holes();
    party *late = subscriber("join=1");
    await_position(late, 400);
    assert_story(late, "catching-up 1-150 lost:151-200 201-400 live");
    assert_has(late->loss.causes, PGM_LOSS_NOT_KEPT);
    struct pgm_event logged[2];
    assert_exactly(pgm_get_loss_log(late->sock, logged, 2), 1);
    assert_exactly(logged->messages, 50);
}

TEST(a_cursor_passes_a_loss_once_it_is_told)
{
    party *publisher = leave_holes();
    party *late = subscriber("cursor=/cursor&abort-on-reset=on&join=120");
    sim_pause_watch(late->watch, PGM_NEVER);
    char byte = 0;
    while (pgm_recv(late->sock, &byte, 1, 0, NULL, NULL) != PGM_IO_STATUS_RESET)
        continue;
    assert_int_equal(pgm_recv(late->sock, &byte, 1, 0, NULL, NULL), PGM_IO_STATUS_RESET);
    close_party(late);
    await_position(start_subscriber(late, "cursor=/cursor"), 400);
    assert_story(late, "catching-up lost:151-200 201-400 live");
    close_party(late);
    publish(publisher, 1);
    await_position(start_subscriber(late, NULL), 401);
    assert_story(late, "catching-up 401-401 live");
}

TEST(what_has_expired_is_one_exact_loss)
{
    party *publisher = start_publisher(new_party(), "retain=1min&window=10");
    publish(publisher, 100);
    sim_run_for(world, 600 * SIM_SECOND);
    publish(publisher, 100);
    party *by_position = subscriber("join=40");
    party *by_time = subscriber("join=1h ago");
    party *oldest = subscriber("join=oldest");
    sim_run_for(world, 3 * SIM_SECOND);
    assert_story(by_position, "catching-up lost:40-100 101-200 live");
    assert_story(by_time, "catching-up-late 101-200 live");
    assert_story(oldest, "catching-up 101-200 live");
}

TEST(with_no_journal_in_reach_the_live_stream_goes_on_after_the_wait)
{
    party *publisher = start_publisher(new_party(), "catch-up-receivers=0");
    publish(publisher, 100);
    party *late = subscriber("join=11&catch-up-wait=3s");
    begin_publishing(publisher, 500, 10 * SIM_MS);
    sim_run_for(world, 2900 * SIM_MS);
    assert_story(late, "catching-up");
    await_position(late, 600);
    assert_story_like(late, "lost:11-10[01] live 10[12]-600");
}

TEST(an_outage_of_its_own_link_costs_nothing)
{
    party *publisher = start_publisher(new_party(), "catch-up-rate=1Mbit&window=10");
    publish(publisher, 3000);
    party *late = subscriber("join=1");
    begin_publishing(publisher, 700, 100 * SIM_MS);
    await_position(late, 1000);
    cut_off(late, true);
    sim_run_for(world, 60 * SIM_SECOND);
    cut_off(late, false);
    await_position(late, 3700);
    assert_exactly(late->messages, 3700);
}

TEST(a_power_cut_is_a_loss_of_unknown_size)
{
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 100);
    sim_run_for(world, 5 * SIM_SECOND);
    kill_party(publisher);
    sim_disk_cut_power(sim_disk_of(world));
    publish(start_publisher(publisher, NULL), 10);
    party *late = subscriber("join=1");
    await_position(late, publisher->last);
    assert_true(g_str_has_prefix(story_of(late), "catching-up 1-100 lost:some "));
    assert_exactly(late->messages, 110);
    assert_exactly(late->loss.end_position, publisher->last - 9);
}

TEST(damage_is_never_delivered_and_a_recorder_makes_it_good)
{
    party *recorder = start_recorder(new_party(), "/recorder", "");
    party *publisher = start_publisher(new_party(), "");
    for (int i = 0; i < 3; i++)
        publish(publisher, 100);
    GByteArray *segment = sim_disk_file(sim_disk_of(world), "/source/00000000000000000001.seg");
    segment->data[segment->len / 2] ^= 1;
    party *helped = subscriber("join=1");
    await_position(helped, 300);
    assert_story(helped, "catching-up 1-300 live");
    kill_party(recorder);
    party *alone = subscriber("join=1");
    await_position(alone, 300);
    assert_story_like(alone, "catching-up 1-\\d+ lost:\\d+-\\d+ \\d+-300 live");
    assert_exactly(alone->messages + alone->lost, 300);
}

TEST(a_message_over_the_limit_is_lost_alone)
{
    party *publisher = start_publisher(new_party(), "");
    party *live = subscriber("join=1&max-message=1000");
    for (int round = 0; round < 3; round++) {
        g_autofree char *large = g_malloc0(50000);
        if (round == 1 && ++publisher->last && ++publisher->next)
            assert_int_equal(pgm_send(publisher->sock, large, 50000, NULL), PGM_IO_STATUS_NORMAL);
        else
            publish(publisher, 10);
    }
    party *late = subscriber("join=1&max-message=1000");
    await_position(late, 21);
    assert_story(live, "live 1-10 lost:11-11 12-21");
    assert_story(late, "catching-up 1-10 lost:11-11 12-21 live");
    assert_has(late->loss.causes, PGM_LOSS_TOO_LARGE);
}

TEST(the_largest_messages_are_replayed)
{
    shortest = longest = 16 << 20;
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 2);
    sim_run_for(world, SIM_SECOND);
    party *late = subscriber("join=1");
    await_position(late, 2);
    assert_story(late, "catching-up 1-2 live");
}

TEST(a_skip_leaves_the_journal_for_the_live_edge)
{
    party *publisher = start_publisher(new_party(), "catch-up-rate=1Mbit");
    publish(publisher, 5000);
    party *late = subscriber("join=1");
    await_position(late, 100);
    pause_reading(late, SIM_SECOND);
    publish(publisher, 100);
    struct pgm_lag lag;
    assert_true(pgm_get_lag(late->sock, NULL, &lag, sizeof lag));
    assert_between(lag.messages, 5000 - late->messages, 5100 - late->messages);
    assert_true(pgm_skip_backlog(late->sock, NULL));
    publish(publisher, 10);
    await_position(late, 5110);
    assert_story_like(late, "catching-up 1-\\d+ lost:\\d+-5100 live 5101-5110");
    assert_exactly(late->loss.causes, PGM_LOSS_SKIPPED);
    assert_exactly(late->messages + late->lost, 5110);
}

TEST(a_stream_with_no_positions_is_followed_through_its_recorder)
{
    party *recorder = start_recorder(new_party(), "/recorder", "");
    party *publisher = start_publisher(new_party(), "!window=10");
    publish(publisher, 500);
    begin_publishing(publisher, 1000, SIM_MS);
    party *reader = subscriber("cursor=/cursor");
    party *oldest = subscriber("join=oldest");
    await_position(reader, 1500);
    kill_party(reader);
    publish(publisher, 500);
    await_position(start_subscriber(reader, NULL), 2000);
    assert_exactly(reader->messages, 2000);
    assert_exactly(oldest->messages, 2000);

    story_of(reader);
    kill_party(recorder);
    begin_publishing(publisher, 300, 100 * SIM_MS);
    await_position(reader, 2300);
    assert_story_like(reader, "lost:some \\d+-2300");
}

TEST(a_recorder_out_of_the_groups_reach_is_named)
{
    start_recorder(new_party(), "/recorder", "catch-up-port=7600");
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 100);
    party *far = new_party();
    far->host->in[0].blocks_multicast = far->host->out[0].blocks_multicast = true;
    await_position(start_subscriber(far, "cursor=/cursor&catch-up-from=10.1.0.1:7600"), 100);
    publish(publisher, 100);
    await_position(far, 200);
    assert_exactly(far->messages, 200);
}

static void check_story(party *reader, uint64_t *next, uint64_t seed)
{
    g_auto(GStrv) words = g_strsplit(story_of(reader), " ", -1);
    for (char **word = words; *word; word++) {
        char *rest = NULL;
        const uint64_t first = g_ascii_strtoull(*word, &rest, 10);
        if (g_str_has_prefix(*word, "lost") || (first && first != *next && *next))
            fail_msg("seed %ju: %s after %ju", (uintmax_t)seed, *word, (uintmax_t)*next - 1);
        *next = first ? g_ascii_strtoull(rest + 1, NULL, 10) + 1 : *next;
    }
}

TEST(anybody_may_die_at_any_time_under_loss)
{
    const char *rounds = g_getenv("CATCH_UP_SEEDS");
    for (uint64_t seed = 1; seed <= (rounds ? g_ascii_strtoull(rounds, NULL, 10) : 8); seed++) {
        uint64_t dice = seed;
        reseed(seed);
        longest = seed % 3 ? 200 : 5000;
        party *recorder = start_recorder(new_party(), "/recorder", "");
        party *reader = subscriber(seed % 4 ? "cursor=/cursor" : "cursor=/cursor&service=off");
        party *publisher =
            start_publisher(new_party(), seed % 2 ? "window=30" : "window=30&bundle=on");
        party *all[] = { recorder, reader, publisher };
        for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
            all[i]->host->in[0].loss = all[i]->host->out[0].loss = 0.02 * (double)(seed % 5);
            all[i]->host->in[0].delay = sim_random(&dice) % (20 * SIM_MS);
            all[i]->host->in[0].reorder = all[i]->host->in[0].duplicate = 0.01;
        }
        uint64_t next = 1;
        begin_publishing(publisher, 1 << 20, 4 * SIM_MS);
        for (int kills = 0; kills < 20; kills++) {
            party *victim = all[sim_random(&dice) % G_N_ELEMENTS(all)];
            sim_run_for(world, sim_random(&dice) % SIM_SECOND);
            kill_party(victim);
            sim_run_for(world, sim_random(&dice) % SIM_SECOND);
            check_story(reader, &next, seed);
            if (victim == publisher) {
                begin_publishing(start_publisher(victim, NULL), 1 << 20, 4 * SIM_MS);
            } else if (victim == recorder) {
                start_recorder(victim, "/recorder", NULL);
            } else {
                const uint64_t had = reader->end;
                await_position(start_subscriber(victim, NULL), 1);
                const uint64_t again =
                    g_ascii_strtoull(strpbrk(story_of(reader), "0123456789"), NULL, 10);
                assert_at_most(again, MAX(had, next));
                assert_exactly(reader->lost, 0);
                next = reader->end;
            }
        }
        publisher->last = publisher->next - 1;
        await_position(reader, publisher->last);
        check_story(reader, &next, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(one_that_falls_out_of_the_window_goes_back_to_the_journal),
        CATCH_UP_TEST(a_program_that_stalls_loses_nothing),
        CATCH_UP_TEST(a_slow_program_holds_up_neither_the_source_nor_the_others),
        CATCH_UP_TEST(ten_that_catch_up_cost_the_live_receivers_nothing),
        CATCH_UP_TEST(replays_keep_to_their_rate_and_their_number),
        CATCH_UP_TEST(a_source_that_closes_stays_for_those_who_catch_up),
        CATCH_UP_TEST(a_restarted_source_is_the_same_stream),
        CATCH_UP_TEST(a_replay_outlives_its_server),
        CATCH_UP_TEST(a_recorder_serves_when_the_source_is_gone),
        CATCH_UP_TEST(what_one_journal_lacks_another_gives_and_the_rest_is_one_exact_loss),
        CATCH_UP_TEST(a_cursor_passes_a_loss_once_it_is_told),
        CATCH_UP_TEST(what_has_expired_is_one_exact_loss),
        CATCH_UP_TEST(with_no_journal_in_reach_the_live_stream_goes_on_after_the_wait),
        CATCH_UP_TEST(an_outage_of_its_own_link_costs_nothing),
        CATCH_UP_TEST(a_power_cut_is_a_loss_of_unknown_size),
        CATCH_UP_TEST(damage_is_never_delivered_and_a_recorder_makes_it_good),
        CATCH_UP_TEST(a_message_over_the_limit_is_lost_alone),
        CATCH_UP_TEST(the_largest_messages_are_replayed),
        CATCH_UP_TEST(a_skip_leaves_the_journal_for_the_live_edge),
        CATCH_UP_TEST(a_stream_with_no_positions_is_followed_through_its_recorder),
        CATCH_UP_TEST(a_recorder_out_of_the_groups_reach_is_named),
        CATCH_UP_TEST(anybody_may_die_at_any_time_under_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
