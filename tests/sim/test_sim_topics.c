/* Topics and positions: each message keeps its own, and a loss names those that it took. */
#include "numbered.h"

#include "world/sealing.h"

static const struct {
    const char *options;
    size_t longest;
} shapes[] = {
    { "rate=1Gbit", 1500 },
    { "rate=1Gbit", 40000 },
    { "rate=1Gbit&order=arrival", 5000 },
    { "bundle=on&bundle-delay=5ms", 200 },
    { "bundle=on&bundle-delay=5ms&order=arrival&send-timestamps=on", 100 },
    { "rate=1Gbit&bundle=on&bundle-delay=5ms", 1600 },
    { "rate=1Gbit&fec=8+2", 5000 },
    { "rate=1Gbit&fec=8&send-timestamps=on", 1500 },
    { "rate=1Gbit&fec=4+1&bundle=on&bundle-delay=2ms", 500 },
    { "congestion=on&fec=8+2&mtu=500", 1000 },
    { "rate=20Mbit&nonblock=on", 60000 },
};

static numbered_reader *listen_on(sim_host *host, const numbered_feed *feed, const char *options,
                                  const char *more)
{
    g_autofree char *all = g_strdup_printf("%s&%s", options, more);
    return numbered_listen(feed, host, all);
}

TEST(each_reader_gets_its_topics_through_repairs_parity_bundles_fragments_and_keys)
{
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(shapes); i++) {
        sim_world *world = new_world(i);
        g_autofree char *options =
            g_strdup_printf("%s%s%s", shapes[i / 2].options, i % 4 == 3 ? "&" : "",
                            i % 4 == 3 ? sim_key_option() : "");
        numbered_feed feed = { shapes[i / 2].longest, true, i % 2, i % 2 ? 77 : 0, 0 };
        sim_host *hosts[] = { sim_add_host(world), sim_add_host(world) };
        numbered_reader *all = listen_on(hosts[0], &feed, options, "");
        numbered_reader *some = listen_on(hosts[1], &feed, options, "topics=a,c/,d");
        pgm_sock_t *source = must_open(sim_add_host(world), options, PGM_SENDER);
        hosts[0]->in[0].loss = hosts[1]->in[0].loss = 0.15;
        numbered_run(&feed, world, source, feed.longest > 5000 ? 60 : 400, 300);
        sim_run_for(world, 3 * SIM_SECOND);
        numbered_check(all, NULL);
        numbered_check(some, "ac");
        assert_exactly(all->events[PGM_EVENT_LOSS] + some->events[PGM_EVENT_LOSS], 0);
        const struct pgm_source_stats stats = totals_of(some->sock);
        assert_exactly(stats.messages_delivered + stats.messages_filtered, feed.sent);
        assert_at_least(strstr(options, "fec") ? stats.rebuilt_from_parity : stats.repairs_received,
                        1);
    }
}

TEST(topics_are_chosen_in_bundles_of_hundreds_of_messages)
{
    sim_world *world = new_world(1);
    const char *options = "bundle=on&bundle-delay=1s&mtu=9000";
    numbered_feed feed = { 9, true, false, 0, 0 };
    sim_host *hosts[] = { sim_add_host(world), sim_add_host(world) };
    hosts[0]->mtu = hosts[1]->mtu = 9000;
    const numbered_reader *some = listen_on(hosts[0], &feed, options, "topics=a,c/");
    numbered_run(&feed, world, must_open(hosts[1], options, PGM_SENDER), 2000, 100);
    sim_run_for(world, 2 * SIM_SECOND);
    numbered_check(some, "ac");
    const struct pgm_source_stats stats = totals_of(some->sock);
    assert_at_most(stats.data_packets, 10);
    assert_exactly(stats.messages_delivered + stats.messages_filtered, feed.sent);
}

TEST(a_loss_names_exactly_the_positions_that_it_took)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        sim_world *world = new_world(i);
        numbered_feed feed = { shapes[i].longest, true, true, 5, 0 };
        sim_host *host = sim_add_host(world);
        numbered_reader *all = listen_on(host, &feed, shapes[i].options, "passive=on");
        numbered_reader *some = listen_on(host, &feed, shapes[i].options, "passive=on&topics=b");
        pgm_sock_t *source = must_open(sim_add_host(world), shapes[i].options, PGM_SENDER);
        numbered_run(&feed, world, source, 1, 20 * SIM_MS);
        host->in[0].loss = feed.longest > 5000 ? 0.03 : 0.25;
        numbered_run(&feed, world, source, feed.longest > 5000 ? 60 : 400, 300);
        sim_run_for(world, 20 * SIM_SECOND);
        numbered_check(all, NULL);
        numbered_check(some, "b");
        assert_at_least(all->lost, 1);
        assert_exactly(all->delivered + all->lost, feed.sent);
        assert_exactly(all->inexact_reports, 0);
        assert_exactly(all->loss.stream, 5);
    }
}

TEST(a_skipped_backlog_is_reported_in_positions)
{
    for (size_t i = 0; i < 6; i++) {
        sim_world *world = new_world(i);
        numbered_feed feed = { shapes[i].longest, true, true, 0, 0 };
        numbered_reader *reader = numbered_listen(&feed, sim_add_host(world), shapes[i].options);
        pgm_sock_t *source = must_open(sim_add_host(world), shapes[i].options, PGM_SENDER);
        numbered_run(&feed, world, source, 20, 300);
        sim_pause_watch(reader->watch, sim_now(world) + 100 * SIM_MS);
        numbered_run(&feed, world, source, 50, 300);
        assert_true(pgm_skip_backlog(reader->sock, NULL));
        numbered_run(&feed, world, source, 20, 300);
        sim_run_for(world, SIM_SECOND);
        numbered_check(reader, NULL);
        assert_between(reader->lost, 20, 70);
        assert_exactly(reader->delivered + reader->lost, feed.sent);
    }
}

TEST(a_jump_in_positions_is_one_exact_loss_report)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        sim_world *world = new_world(i);
        numbered_feed feed = { shapes[i].longest, true, true, 9, 0 };
        sim_host *host = sim_add_host(world);
        numbered_reader *reader = numbered_listen(&feed, host, shapes[i].options);
        pgm_sock_t *source = must_open(sim_add_host(world), shapes[i].options, PGM_SENDER);
        host->in[0].loss = 0.1;
        numbered_run(&feed, world, source, 10, 300);
        feed.sent += 5000;
        numbered_run(&feed, world, source, 10, 300);
        sim_run_for(world, 3 * SIM_SECOND);
        numbered_check(reader, NULL);
        assert_exactly(reader->events[PGM_EVENT_LOSS], 1);
        assert_exactly(reader->loss.position, 11);
        assert_exactly(reader->loss.messages, 5000);
        assert_exactly(reader->loss.code, 1);
        assert_exactly(reader->loss.causes, PGM_LOSS_DECLARED);
    }
}

TEST(a_stream_without_positions_can_declare_a_gap_too)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "", PGM_SENDER);
    for (int is_exact = 0; is_exact < 2; is_exact++) {
        assert_int_equal(pgm_declare_gap(source, 12, is_exact, PGM_LOSS_OVERFLOW),
                         PGM_IO_STATUS_NORMAL);
        send_text(source, "after");
        const struct pgm_event loss = next_event(receiver);
        assert_exactly(loss.causes, PGM_LOSS_DECLARED | PGM_LOSS_OVERFLOW);
        assert_exactly(loss.messages, 12);
        assert_exactly(loss.code, is_exact);
        assert_exactly(loss.position + loss.end_position, 0);
        expect_text(receiver, "after");
    }
}

static uint64_t next_position(pgm_sock_t *receiver)
{
    struct pgm_message message;
    struct pgm_message_info info;
    size_t count;
    assert_int_equal(pgm_recv_batch(receiver, &message, 1, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_true(pgm_get_message_info(&message, &info, sizeof info));
    assert_null(info.topic);
    return info.position;
}

TEST(every_send_call_counts_on_from_a_position)
{
    static const char large[5000];
    for (int has_bundles = 0; has_bundles < 2; has_bundles++) {
        sim_world *world = new_world(1);
        pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
        pgm_sock_t *source = must_open(sim_add_host(world),
                                       has_bundles ? "bundle=on&bundle-delay=1ms" : "", PGM_SENDER);
        const struct pgm_send_info info = { .topic = "x", .topic_length = 1, .position = 100 };
        const struct pgm_iovec three[] = { { "a", 1 }, { "b", 1 }, { "c", 1 } };
        void *room;
        send_text(source, "before");
        assert_int_equal(pgm_send_messages(source, NULL, 0, &info, sizeof info, NULL),
                         PGM_IO_STATUS_NORMAL);
        send_text(source, "one");
        pgm_send_batch(source, three, 3, NULL);
        pgm_send(source, large, sizeof large, NULL);
        pgm_send_reserve(source, 1428, &room);
        memset(room, 0, 1428);
        pgm_send_commit(source, 1428);
        pgm_sendv(source, three, 3, false, NULL);
        assert_exactly(next_position(receiver), 0);
        for (uint64_t position = 100; position < 109; position++)
            assert_exactly(next_position(receiver), position);
    }
}

static void expect_refusal(pgm_sock_t *source, struct pgm_send_info info, const char *cause)
{
    size_t sent = 1;
    assert_int_equal(
        pgm_send_messages(source, &(struct pgm_iovec){ "x", 1 }, 1, &info, sizeof info, &sent),
        PGM_IO_STATUS_ERROR);
    assert_exactly(sent, 0);
    assert_non_null(strstr(pgm_last_error(), cause));
}

TEST(what_cannot_be_sent_or_asked_for_is_refused_with_its_cause)
{
    static const char topic[PGM_MAX_TOPIC + 1];
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, "mtu=200", PGM_SENDER);
    pgm_send_messages(source, NULL, 0, &(struct pgm_send_info){ .position = 7, .stream = 1 },
                      sizeof(struct pgm_send_info), NULL);
    expect_refusal(source, (struct pgm_send_info){ .position = 6 }, "the next is 7");
    expect_refusal(source, (struct pgm_send_info){ .position = UINT64_MAX }, "at most");
    expect_refusal(source, (struct pgm_send_info){ .stream = 2 }, "another stream");
    expect_refusal(source, (struct pgm_send_info){ .topic_length = 1 }, "NULL");
    expect_refusal(source, (struct pgm_send_info){ .topic = topic, .topic_length = 201 }, "limit");
    expect_refusal(source, (struct pgm_send_info){ .topic = topic, .topic_length = 200 }, "mtu");
    assert_false(pgm_set_topics(source, NULL, 0));
    assert_false(pgm_set_topics(must_open(host, "", PGM_RECEIVER),
                                &(struct pgm_iovec){ (void *)topic, sizeof topic }, 1));
    const char *mistakes[] = { "topics=", "topics=,", "topics=a.*", "topics=5%", "topics=*,a" };
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
        assert_null(sim_open(host, mistakes[i], PGM_RECEIVER));
    assert_non_null(strstr(sim_open_error(world), "wildcard"));
}

TEST(prefixes_change_at_any_moment_and_cost_no_loss)
{
    const struct pgm_iovec prefixes[] = { { "a", 1 }, { "b/", 2 }, { "", 0 } };
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        sim_world *world = new_world(i);
        numbered_feed feed = { shapes[i].longest, true, true, 0, 0 };
        sim_host *host = sim_add_host(world);
        numbered_reader *reader = listen_on(host, &feed, shapes[i].options, "topics=c");
        pgm_sock_t *source = must_open(sim_add_host(world), shapes[i].options, PGM_SENDER);
        host->in[0].loss = 0.05;
        for (size_t step = 0; step < 100; step++) {
            numbered_run(&feed, world, source, 1, 1000);
            assert_true(pgm_set_topics(reader->sock, prefixes, step % 4));
        }
        sim_run_for(world, 2 * SIM_SECOND);
        assert_true(pgm_set_topics(reader->sock, prefixes + 1, 1));
        numbered_run(&feed, world, source, 30, 1000);
        sim_run_for(world, 2 * SIM_SECOND);
        for (uint64_t number = 101; number <= feed.sent; number++)
            assert_exactly(reader->fates[number] == DELIVERED, numbered_letter(number) == 'b');
        assert_exactly(reader->events[PGM_EVENT_LOSS], 0);
    }
}

static bool fail_on_waking(void *data)
{
    (void)data;
    fail_msg("the program was woken");
    return false;
}

TEST(unwanted_messages_wake_no_program_fill_no_memory_and_hold_up_no_source)
{
    sim_world *world = new_world(1);
    numbered_feed feed = { 30000, true, false, 0, 0 };
    pgm_sock_t *receiver = must_open(sim_add_host(world), "topics=z&flow=on", PGM_RECEIVER);
    sim_add_watch(world, receiver, SIM_FD(RESULT), fail_on_waking, NULL);
    pgm_sock_t *source =
        must_open(sim_add_host(world), "rate=1Gbit&flow=on&window=200", PGM_SENDER);
    numbered_run(&feed, world, source, 200, 10);
    assert_true(pgm_finish(source));
    assert_exactly(totals_of(receiver).messages_filtered, 200);

    /* Behind a gap they must be kept, and that takes only their headers. */
    pgm_sock_t *stuck = must_open(sim_add_host(world), "topics=z", PGM_RECEIVER);
    source = must_open(sim_add_host(world), "rate=1Gbit", PGM_SENDER);
    sim_drop(world, NULL, PGM_ODATA, 0, 1);
    sim_drop(world, NULL, PGM_RDATA, 0, SIM_ANY);
    numbered_run(&feed, world, source, 100, 100);
    const struct pgm_source_stats stats = totals_of(stuck);
    assert_between(stats.window_bytes, 1, (double)stats.data_bytes / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NUMBERED_TEST(
            each_reader_gets_its_topics_through_repairs_parity_bundles_fragments_and_keys),
        NUMBERED_TEST(topics_are_chosen_in_bundles_of_hundreds_of_messages),
        NUMBERED_TEST(a_loss_names_exactly_the_positions_that_it_took),
        NUMBERED_TEST(a_skipped_backlog_is_reported_in_positions),
        NUMBERED_TEST(a_jump_in_positions_is_one_exact_loss_report),
        NUMBERED_TEST(a_stream_without_positions_can_declare_a_gap_too),
        NUMBERED_TEST(every_send_call_counts_on_from_a_position),
        NUMBERED_TEST(what_cannot_be_sent_or_asked_for_is_refused_with_its_cause),
        NUMBERED_TEST(prefixes_change_at_any_moment_and_cost_no_loss),
        NUMBERED_TEST(unwanted_messages_wake_no_program_fill_no_memory_and_hold_up_no_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
