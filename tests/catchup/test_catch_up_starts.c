/* Where a receiver starts, and how it gets from a journal to the live stream. */
#include "parties.h"

static party *publisher_with(uint64_t count, const char *options)
{
    party *publisher = start_publisher(new_party(), options);
    publish(publisher, count);
    return publisher;
}

static party *subscriber(const char *options)
{
    return start_subscriber(new_party(), options);
}

TEST(the_oldest_comes_from_the_journal_and_then_the_stream_is_live)
{
    party *publisher = publisher_with(5000, "window=100");
    party *late = subscriber("join=oldest");
    await_position(late, 5000);
    publish(publisher, 100);
    close_party(publisher);
    assert_story(late, "catching-up 1-5000 live 5001-5100 ended");
    assert_exactly(stats_of(late).positions_replayed, 5000);
    assert_exactly(stats_of(late).streams_catching_up, 0);
}

TEST(history_is_private)
{
    party *publisher = publisher_with(5000, "");
    party *other = subscriber("");
    begin_publishing(publisher, 2000, 100);
    await_position(subscriber("join=oldest"), 7000);
    assert_exactly(stats_of(publisher).repairs_sent, 0);
    assert_at_most(stats_of(other).packets_received, 2100);
}

static bool has_gone_live(void *data)
{
    return ((party *)data)->live_at > 0;
}

TEST(a_running_stream_is_reached_with_no_gap_or_repeat)
{
    static const char *const sources[] = { "", "bundle=on", "fec=8+1", "send-timestamps=on",
                                           "mtu=400" };
    for (unsigned seed = 0; seed < 2 * G_N_ELEMENTS(sources); seed++) {
        reseed(seed);
        longest = seed % 2 ? 4000 : 100;
        party *publisher = publisher_with(2000, sources[seed / 2]);
        party *late = new_party();
        late->host->in[0].loss = late->host->out[0].loss = 0.02;
        late->host->in[0].delay = seed * SIM_MS;
        begin_publishing(publisher, 3000, SIM_MS);
        start_subscriber(late, "join=1");
        assert_true(sim_run_until(world, has_gone_live, late, 60 * SIM_SECOND));
        assert_at_most(late->end, 4900);
        await_position(late, 5000);
        assert_exactly(late->messages, 5000);
        assert_story_like(late, "catching-up 1-\\d+ live \\d+-5000");
    }
}

TEST(a_position_may_lie_in_a_bundle_or_ahead)
{
    party *publisher = publisher_with(1000, "bundle=on");
    party *behind = subscriber("join=417");
    party *ahead = subscriber("join=1,013");
    await_position(behind, 1000);
    publish(publisher, 100);
    assert_story(behind, "catching-up 417-1000 live 1001-1100");
    assert_story(ahead, "live 1013-1100");
}

TEST(a_time_starts_at_the_first_message_since)
{
    party *publisher = publisher_with(100, "");
    sim_run_for(world, 60 * SIM_SECOND);
    publish(publisher, 100);
    sim_run_for(world, 60 * SIM_SECOND);
    party *relative = subscriber("join=90s ago");
    party *absolute = subscriber("join=2023-11-14T23:13:50+01:00");
    party *present = subscriber("join=now");
    party *early = subscriber("join=2020-01-01");
    sim_run_for(world, 2 * SIM_SECOND);
    publish(publisher, 10);
    assert_story(relative, "catching-up 101-200 live 201-210");
    assert_story(absolute, "catching-up 101-200 live 201-210");
    assert_story(present, "live 201-210");
    assert_story(early, "catching-up 1-200 live 201-210");
}

TEST(one_that_listened_first_asks_for_no_replay)
{
    party *first = subscriber("cursor=/cursor");
    sim_run_for(world, SIM_SECOND);
    publisher_with(100, "");
    assert_story(first, "live 1-100");
    assert_exactly(stats_of(first).replays_asked, 0);
}

TEST(a_cursor_goes_on_where_the_program_had_finished)
{
    party *publisher = publisher_with(100, "window=10");
    party *reader = subscriber("cursor=/var/{group}-{port}");
    await_position(reader, 100);
    kill_party(reader);
    publish(publisher, 900);
    await_position(start_subscriber(reader, NULL), 1000);
    assert_story(reader, "catching-up 1-100 live catching-up 101-1000 live");
    assert_non_null(sim_disk_file(sim_disk_of(world), "/var/" SIM_GROUP "-7500"));
}

TEST(join_holds_only_for_a_new_cursor)
{
    party *publisher = publisher_with(100, "");
    party *reader = subscriber("cursor=/cursor&join=live");
    pause_reading(reader, 10 * SIM_SECOND);
    sim_run_for(world, 2 * SIM_SECOND);
    kill_party(reader);
    publish(publisher, 50);
    await_position(start_subscriber(reader, NULL), 150);
    assert_story(reader, "catching-up 101-150 live");
}

static uint64_t take_batch(pgm_sock_t *sock, struct pgm_message *messages, size_t capacity)
{
    struct pgm_message_info info;
    size_t count = 0;
    assert_int_equal(pgm_recv_batch(sock, messages, capacity, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_int_equal(count, capacity);
    pgm_get_message_info(messages, &info, sizeof info);
    return info.position;
}

TEST(a_cursor_never_passes_what_the_program_still_holds)
{
    longest = 8;
    publisher_with(1000, "");
    sim_host *host = sim_add_host(world);
    struct pgm_message messages[10];
    pgm_sock_t *sock = must_open(host, "cursor=/cursor", PGM_RECEIVER);
    assert_exactly(take_batch(sock, messages, 10), 1);
    assert_exactly(take_batch(sock, messages, 10), 11);
    sim_run_for(world, SIM_SECOND);
    pgm_close(sock, true);

    sock = must_open(host, "cursor=/cursor", PGM_RECEIVER);
    assert_exactly(take_batch(sock, messages, 10), 11);
    assert_true(pgm_save_cursor(sock, &messages[3]));
    pgm_close(sock, false);

    sock = must_open(host, "cursor=/cursor", PGM_RECEIVER);
    assert_exactly(take_batch(sock, messages, 10), 15);
    assert_true(pgm_save_cursor(sock, NULL));
    pgm_close(sock, false);
    assert_exactly(take_batch(must_open(host, "cursor=/cursor", PGM_RECEIVER), messages, 1), 25);
    assert_false(pgm_save_cursor(must_open(host, "", PGM_RECEIVER), NULL));
}

TEST(a_wiped_journal_is_a_new_stream_from_its_start)
{
    party *publisher = publisher_with(100, "");
    party *with_cursor = subscriber("cursor=/cursor");
    party *running = subscriber("join=oldest");
    await_position(with_cursor, 100);
    g_autofree char *place =
        g_strdup_printf("join=101@%" G_GINT64_MODIFIER "x", with_cursor->stream);
    close_party(with_cursor);
    close_party(publisher);
    wipe("/source");
    publish(start_publisher(publisher, NULL), 150);
    story_of(with_cursor);
    await_position(start_subscriber(with_cursor, NULL), 150);
    party *with_place = subscriber(place);
    await_position(with_place, 150);
    assert_story(with_cursor, "new-stream catching-up 1-150 live");
    assert_story(with_place, "new-stream catching-up 1-150 live");
    assert_story(running, "catching-up 1-100 live ended new-stream live 1-150");
}

TEST(one_cursor_follows_several_streams)
{
    party *first = publisher_with(100, "journal=/first");
    party *second = publisher_with(200, "journal=/second");
    party *reader = subscriber("cursor=/cursor");
    sim_run_for(world, 3 * SIM_SECOND);
    assert_exactly(reader->messages, 300);
    kill_party(reader);
    publish(first, 10);
    publish(second, 20);
    start_subscriber(reader, NULL);
    sim_run_for(world, 3 * SIM_SECOND);
    assert_exactly(reader->messages, 330);
}

static void close_flushing(void *sock)
{
    pgm_close(sock, true);
}

TEST(a_socket_that_also_sends_may_hear_of_journals_while_it_closes)
{
    party *publisher = publisher_with(10, "");
    sim_host *host = sim_add_host(world);
    pgm_sock_t *both = must_open(host, "join=oldest", PGM_SENDER | PGM_RECEIVER);
    sim_spawn(host, close_flushing, both);
    party *late = subscriber("join=oldest");
    await_position(late, 10);
    sim_run_for(world, 10 * SIM_SECOND);
    assert_at_least(stats_of(publisher).replays_served, 1);
}

TEST(without_a_journal_the_oldest_is_the_windows)
{
    party *publisher = publisher_with(1000, "!window=100");
    party *late = subscriber("join=oldest");
    party *with_cursor = subscriber("cursor=/cursor");
    await_position(late, 1000);
    publish(publisher, 10);
    await_position(with_cursor, 1010);
    assert_story(late, "901-1010");
    assert_story(with_cursor, "1001-1010");
}

TEST(a_libpgm_program_catches_up_through_the_environment)
{
    shortest = longest = 3000;
    party *publisher = publisher_with(300, "window=10");
    g_setenv("PGM_OPTIONS", "cursor=/cursor", true);
    pgm_sock_t *sock = sim_open_classic(sim_add_host(world), "", PGM_RECEIVER, AF_INET, 0);
    begin_publishing(publisher, 200, 10 * SIM_MS);
    pgm_tsi_t first = { 0 };
    for (uint64_t position = 1; position <= 500; position++) {
        struct pgm_msgv_t message;
        size_t length = 0;
        assert_int_equal(pgm_recvmsg(sock, &message, 0, &length, NULL), PGM_IO_STATUS_NORMAL);
        assert_int_equal(length, 3000);
        assert_memory_equal(message.msgv_skb[0]->data, &position, sizeof position);
        first = position == 1 ? message.msgv_skb[0]->tsi : first;
        assert_true(pgm_tsi_equal(&first, &message.msgv_skb[0]->tsi));
    }
}

TEST(it_works_over_ipv6_raw_ip_and_unicast)
{
    static const char *const ends[][2] = {
        { "epgm://[" SIM_GROUP6 "]:7500?", "epgm://[" SIM_GROUP6 "]:7500?" },
        { "pgm://" SIM_GROUP ":7500?", "pgm://" SIM_GROUP ":7500?" },
        { "unicast=on&", "unicast=on&from=10.1.0.1&" },
        { "to=10.1.0.2&", "unicast=on&" },
        { "", "from=10.1.0.1&" },
        { "redundant=sim1&", "redundant=sim1&" },
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(ends); i++) {
        reseed(i);
        g_autofree char *sending = g_strconcat(ends[i][0], "journal=/source&window=10", NULL);
        g_autofree char *receiving = g_strconcat(ends[i][1], "cursor=/cursor&timeout=5s", NULL);
        pgm_sock_t *source = must_open(sim_add_host(world), sending, PGM_SENDER);
        sim_host *host = sim_add_host(world);
        for (int sent = 0; sent < 100; sent++)
            send_text(source, "old");
        sim_run_for(world, SIM_SECOND);
        pgm_sock_t *sock = must_open(host, receiving, PGM_RECEIVER);
        for (int got = 0; got < 100; got++)
            expect_text(sock, "old");
        send_text(source, "new");
        expect_text(sock, "new");
    }
}

TEST(what_cannot_work_is_refused_at_open)
{
    static const char *const cases[][2] = {
        { "cursor=/c&passive=on", "passive" },
        { "join=5&order=arrival", "order=arrival" },
        { "join=1h ago&max-age=1s", "max-age" },
        { "cursor=/c&profile=video", "budget" },
        { "join=01/02/2026", "day or the month" },
        { "join=soon", "oldest, a position, or a time" },
        { "join=5@xyz", "hexadecimal" },
        { "join=9223372036854775808", "at most" },
        { "join=1&catch-up-from=10.0.0.1", "catch-up-port" },
        { "cursor=/{grup}", "placeholders in cursor" },
        { "catch-up-journal=/{name}", "placeholders in catch-up-journal" },
        { "cursor=/taken", "another receiver" },
    };
    sim_host *host = sim_add_host(world);
    must_open(host, "cursor=/taken", PGM_RECEIVER);
    must_open(host, "join=oldest&passive=on", PGM_RECEIVER);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        if (sim_open(host, cases[i][0], PGM_RECEIVER) ||
            !strstr(sim_open_error(world), cases[i][1]))
            fail_msg("%s: %s", cases[i][0], sim_open_error(world));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(the_oldest_comes_from_the_journal_and_then_the_stream_is_live),
        CATCH_UP_TEST(history_is_private),
        CATCH_UP_TEST(a_running_stream_is_reached_with_no_gap_or_repeat),
        CATCH_UP_TEST(a_position_may_lie_in_a_bundle_or_ahead),
        CATCH_UP_TEST(a_time_starts_at_the_first_message_since),
        CATCH_UP_TEST(one_that_listened_first_asks_for_no_replay),
        CATCH_UP_TEST(a_cursor_goes_on_where_the_program_had_finished),
        CATCH_UP_TEST(join_holds_only_for_a_new_cursor),
        CATCH_UP_TEST(a_cursor_never_passes_what_the_program_still_holds),
        CATCH_UP_TEST(a_wiped_journal_is_a_new_stream_from_its_start),
        CATCH_UP_TEST(one_cursor_follows_several_streams),
        CATCH_UP_TEST(a_socket_that_also_sends_may_hear_of_journals_while_it_closes),
        CATCH_UP_TEST(without_a_journal_the_oldest_is_the_windows),
        CATCH_UP_TEST(a_libpgm_program_catches_up_through_the_environment),
        CATCH_UP_TEST(it_works_over_ipv6_raw_ip_and_unicast),
        CATCH_UP_TEST(what_cannot_work_is_refused_at_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
