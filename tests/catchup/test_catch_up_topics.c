/* Topics beside journals, cursors and replays. Of each six positions, 3 to 5 are "odd". */
#include "parties.h"

static party *publisher_with(uint64_t count, const char *options)
{
    has_topics = true;
    party *publisher = start_publisher(new_party(), options);
    publish(publisher, count);
    return publisher;
}

static party *subscriber(const char *options)
{
    return start_subscriber(new_party(), options);
}

static void want(party *reader, const char *prefix)
{
    const struct pgm_iovec one = { (void *)prefix, strlen(prefix) };
    assert_true(pgm_set_topics(reader->sock, &one, 1));
}

TEST(topics_leave_no_gaps_to_fill)
{
    for (unsigned seed = 0; seed < 2; seed++) {
        reseed(seed);
        has_topics = true;
        longest = 2000;
        party *publisher = publisher_with(600, seed ? "bundle=on" : "");
        party *reader = subscriber("cursor=/cursor&topics=odd");
        begin_publishing(publisher, 2400, SIM_MS);
        sim_run_for(world, 3 * SIM_SECOND);
        assert_exactly(reader->messages, 1500);
        assert_exactly(reader->lost, 0);
        assert_exactly(stats_of(reader).replays_asked, 1);
    }
}

TEST(a_cursor_passes_what_is_not_wanted_and_nothing_else)
{
    for (unsigned seed = 0; seed < 6; seed++) {
        reseed(seed);
        longest = seed % 3 ? 100 : 4000;
        party *recorder = start_recorder(new_party(), "/recorder", "");
        party *publisher = publisher_with(600, seed % 2 ? "bundle=on&window=30" : "window=30");
        party *reader = new_party();
        reader->host->in[0].loss = 0.03;
        start_subscriber(reader, "cursor=/cursor&topics=odd");
        begin_publishing(publisher, 2400, SIM_MS);
        for (int restart = 0; restart < 4; restart++) {
            sim_run_for(world, 300 * SIM_MS);
            assert_true(pgm_save_cursor(reader->sock, NULL));
            kill_party(reader);
            sim_run_for(world, 300 * SIM_MS);
            if (restart == 3) {
                sim_run_for(world, SIM_SECOND);
                kill_party(seed < 3 ? publisher : recorder);
            }
            start_subscriber(reader, NULL);
        }
        await_position(reader, 2999);
        assert_exactly(reader->messages, 1500);
        assert_exactly(reader->lost, 0);
    }
}

TEST(a_stream_with_nothing_wanted_is_caught_up_with)
{
    party *publisher = publisher_with(30000, "");
    party *reader = subscriber("cursor=/cursor&topics=neither");
    sim_run_for(world, SIM_SECOND);
    assert_story(reader, "catching-up live");
    close_party(reader);
    publish(publisher, 10);
    await_position(start_subscriber(reader, "cursor=/cursor"), 30010);
    assert_story(reader, "catching-up 30001-30010 live");
}

TEST(a_prefix_that_is_added_holds_from_one_position_on)
{
    for (unsigned seed = 0; seed < 2; seed++) {
        reseed(seed);
        party *publisher = publisher_with(3000, seed ? "bundle=on" : "");
        party *reader = new_party();
        reader->time_per_batch = 20 * SIM_MS;
        begin_publishing(publisher, 2000, SIM_MS);
        await_position(start_subscriber(reader, "join=1&topics=odd"), 500);
        want(reader, "");
        await_position(reader, reader->end + 50);
        const uint64_t from = reader->end;
        const uint64_t had = reader->messages;
        assert_at_most(from, 2000);
        await_position(reader, 5000);
        assert_exactly(reader->messages - had, 5001 - from);
    }
}

TEST(prefixes_may_change_in_the_middle_of_a_replayed_bundle)
{
    longest = 20;
    publisher_with(3000, "");
    party *reader = subscriber("join=1");
    sim_pause_watch(reader->watch, PGM_NEVER);
    for (uint64_t taken = 0, last = 0; taken < 100;) {
        struct pgm_message message;
        struct pgm_message_info info;
        size_t count = 0;
        if (pgm_recv_batch(reader->sock, &message, 1, 0, &count) != PGM_IO_STATUS_NORMAL)
            continue;
        pgm_get_message_info(&message, &info, sizeof info);
        assert_int_equal(info.topic[0], taken % 2 ? 'o' : 'e');
        assert_at_least(info.position, last + 1);
        last = info.position;
        want(reader, ++taken % 2 ? "odd" : "even");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(topics_leave_no_gaps_to_fill),
        CATCH_UP_TEST(a_cursor_passes_what_is_not_wanted_and_nothing_else),
        CATCH_UP_TEST(a_stream_with_nothing_wanted_is_caught_up_with),
        CATCH_UP_TEST(a_prefix_that_is_added_holds_from_one_position_on),
        CATCH_UP_TEST(prefixes_may_change_in_the_middle_of_a_replayed_bundle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
