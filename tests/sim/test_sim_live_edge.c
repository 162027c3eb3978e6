/* pgm_skip_backlog(), max-age and pgm_get_lag(). */
#include "script.h"

typedef struct pair {
    sim_world *world;
    sim_host *host; /* of the receiver */
    pgm_sock_t *receiver;
    pgm_sock_t *source;
} pair;

static const char *const services[] = { "service=thread", "service=off" };

static pair open_pair(const char *source_options, const char *service, const char *options)
{
    g_autofree char *joined = g_strconcat(service, *options ? "&" : "", options, NULL);
    pair both = { .world = new_world(1) };
    both.host = sim_add_host(both.world);
    both.receiver = must_open(both.host, joined, PGM_RECEIVER);
    both.source = must_open(sim_add_host(both.world), source_options, PGM_SENDER);
    send_text(both.source, "first");
    expect_text(both.receiver, "first");
    return both;
}

/* Messages of ten bytes, a millisecond apart. */
static void feed(const pair *both, pgm_sock_t *source, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        send_text(source, "0123456789");
        sim_run_for(both->world, SIM_MS);
    }
}

static struct pgm_lag lag_of(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    struct pgm_lag lag;
    assert_true(pgm_get_lag(sock, tsi, &lag, sizeof lag));
    return lag;
}

static struct pgm_event expect_loss(pgm_sock_t *sock, uint32_t sqn, uint64_t count)
{
    struct pgm_message message;
    struct pgm_event loss;
    size_t taken;
    assert_int_equal(pgm_recv_batch(sock, &message, 1, 0, &taken), PGM_IO_STATUS_RESET);
    assert_true(pgm_last_event(sock, &loss));
    assert_exactly(loss.sqn, sqn);
    assert_exactly(loss.count, count);
    return loss;
}

static void expect_live(const pair *both)
{
    send_text(both->source, "live");
    expect_text(both->receiver, "live");
    sim_run_for(both->world, SIM_SECOND);
    assert_string_equal(read_all(both->receiver), "");
}

TEST(the_lag_counts_what_the_library_and_the_kernel_hold)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        const pair both = open_pair("", services[i], "timestamps=on");
        feed(&both, both.source, 100);
        struct pgm_lag lag = lag_of(both.receiver, NULL);
        assert_exactly(lag.messages, 100);
        assert_exactly(lag.packets, 100);
        assert_exactly(lag.bytes, 1000);
        assert_between(lag.time_us, 99 * SIM_MS, 100 * SIM_MS);
        for (int read = 0; read < 60; read++)
            expect_text(both.receiver, "0123456789");
        lag = lag_of(both.receiver, NULL);
        assert_exactly(lag.messages, 40);
        assert_between(lag.time_us, 39 * SIM_MS, 40 * SIM_MS);
        read_all(both.receiver);
        lag = lag_of(both.receiver, NULL);
        assert_exactly(lag.messages + lag.packets + lag.bytes + lag.time_us, 0);
    }
}

TEST(the_lag_counts_messages_in_bundles_and_fragments)
{
    static const char long_message[50000];
    const pair both = open_pair("bundle=on&bundle-delay=1s&rate=1Gbit", services[0], "");
    feed(&both, both.source, 20);
    assert_int_equal(pgm_send(both.source, long_message, sizeof long_message, NULL),
                     PGM_IO_STATUS_NORMAL);
    sim_run_for(both.world, 10 * SIM_MS);
    expect_text(both.receiver, "0123456789");
    const struct pgm_lag lag = lag_of(both.receiver, NULL);
    assert_exactly(lag.messages, 20);
    assert_between(lag.bytes, 50190, 50230);
    assert_between(lag.packets, 36, 37);
}

TEST(a_skip_gives_one_report_and_then_the_live_edge)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        const pair both = open_pair("", services[i], "");
        feed(&both, both.source, 500);
        assert_true(pgm_skip_backlog(both.receiver, NULL));
        assert_exactly(lag_of(both.receiver, NULL).packets, 0);
        const struct pgm_event loss = expect_loss(both.receiver, 1, 500);
        assert_exactly(loss.causes, PGM_LOSS_SKIPPED);
        assert_exactly(loss.messages, 500);
        assert_exactly(loss.code, 1);
        expect_live(&both);
        assert_exactly(totals_of(both.receiver).loss_reports, 1);
        assert_exactly(totals_of(both.receiver).packets_lost, 500);
    }
}

TEST(a_skip_with_no_backlog_reports_nothing)
{
    const pair both = open_pair("", services[0], "");
    assert_true(pgm_skip_backlog(both.receiver, NULL));
    expect_live(&both);
    assert_false(pgm_skip_backlog(both.source, NULL));
    assert_string_equal(pgm_last_error(), "the socket only sends");
    assert_false(pgm_skip_backlog(both.receiver, &(pgm_tsi_t){ .sport = 1 }));
    assert_false(pgm_get_lag(both.receiver, NULL, NULL, 0));
}

TEST(each_source_has_its_own_lag_and_report)
{
    const pair both = open_pair("", services[0], "");
    pgm_sock_t *other = must_open(sim_add_host(both.world), "", PGM_SENDER);
    const pgm_tsi_t tsi = sim_tsi(other);
    feed(&both, both.source, 10);
    feed(&both, other, 30);
    assert_exactly(lag_of(both.receiver, &tsi).messages, 30);
    assert_true(pgm_skip_backlog(both.receiver, &tsi));
    assert_exactly(lag_of(both.receiver, NULL).messages, 10);
    assert_true(pgm_skip_backlog(both.receiver, NULL));
    const char *words = read_all(both.receiver);
    assert_true(g_str_equal(words, "lost:1+10 lost:0+30") ||
                g_str_equal(words, "lost:0+30 lost:1+10"));
}

TEST(a_skip_asks_for_no_gap_and_keeps_the_end_of_the_stream)
{
    script play = with_gap("events=on");
    assert_true(pgm_skip_backlog(play.sock, NULL));
    assert_none(&play, PGM_NAK, BACK_OFF);
    say_data(&play, PGM_RDATA, 1);
    say_data(&play, PGM_ODATA, 3);
    pgm_packet fin = spm_packet(&play, 4);
    fin.has |= PGM_HAS_FIN;
    say(&play, &fin);
    assert_true(pgm_skip_backlog(play.sock, NULL));
    assert_reads(&play, "lost:1+3 ended");
}

TEST(a_skip_takes_the_rest_of_a_bundle_and_leaves_what_was_received)
{
    const char *const orders[] = { "order=sequence", "order=arrival" };
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        const pair both = open_pair("bundle=on&bundle-delay=1s", services[0], orders[i]);
        struct pgm_message had[3];
        size_t count;
        feed(&both, both.source, 20);
        assert_int_equal(pgm_recv_batch(both.receiver, had, 3, 0, &count), PGM_IO_STATUS_NORMAL);
        assert_true(pgm_skip_backlog(both.receiver, NULL));
        send_text(both.source, "takes the place of a freed buffer");
        sim_run_for(both.world, 2 * SIM_SECOND);
        assert_memory_equal(had[0].data, "0123456789", 10);
        assert_exactly(expect_loss(both.receiver, 1, 1).messages, 17);
        expect_text(both.receiver, "takes the place of a freed buffer");
    }
}

TEST(a_message_that_is_still_arriving_survives_a_skip)
{
    static const char long_message[200000];
    const pair both = open_pair("rate=10Mbit&nonblock=on", services[0], "");
    feed(&both, both.source, 5);
    assert_int_equal(pgm_send(both.source, long_message, sizeof long_message, NULL),
                     PGM_IO_STATUS_NORMAL);
    sim_run_for(both.world, 50 * SIM_MS);
    assert_true(pgm_skip_backlog(both.receiver, NULL));
    sim_run_for(both.world, SIM_SECOND);
    assert_string_equal(read_all(both.receiver), "lost:1+5 <200000 bytes>");
}

TEST(what_a_full_kernel_dropped_is_skipped_too_and_not_repaired)
{
    const char *const options[] = { "receive-buffer=64KiB", "receive-buffer=64KiB&max-age=50ms" };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        const pair both = open_pair("", "service=off", options[i]);
        feed(&both, both.source, 2000);
        assert_at_least(both.host->overflows, 1000);
        assert_true(i == 1 || pgm_skip_backlog(both.receiver, NULL));
        const struct pgm_event loss = expect_loss(both.receiver, 1, 2000);
        assert_exactly(loss.causes,
                       (i ? PGM_LOSS_TOO_OLD : PGM_LOSS_SKIPPED) | PGM_LOSS_KERNEL_DROPS);
        expect_live(&both);
        assert_exactly(stats_of(both.source).repairs_sent, 0);
    }
}

TEST(a_program_that_stalls_past_max_age_finds_one_report)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++) {
        const pair both = open_pair("", services[i], "max-age=50ms");
        feed(&both, both.source, 1000);
        sim_run_for(both.world, 50 * SIM_MS);
        const struct pgm_event loss = expect_loss(both.receiver, 1, 1000);
        assert_exactly(loss.causes, PGM_LOSS_TOO_OLD);
        assert_exactly(loss.messages, 1000);
        expect_live(&both);
        struct pgm_event log[4];
        assert_int_equal(pgm_get_loss_log(both.receiver, log, 4), 1);
        assert_exactly(log[0].count, 1000);
    }
}

TEST(a_shorter_stall_loses_nothing_and_a_longer_one_holds_no_memory)
{
    const pair both = open_pair("", services[0], "max-age=50ms");
    feed(&both, both.source, 49);
    for (int read = 0; read < 49; read++)
        expect_text(both.receiver, "0123456789");
    feed(&both, both.source, 1000);
    assert_at_most(totals_of(both.receiver).window_packets, 50);
}

TEST(one_gap_does_not_cost_the_data_behind_it)
{
    const pair both = open_pair("", services[0], "max-age=50ms");
    sim_drop(both.world, both.host, SIM_ANY, 1, 1000);
    feed(&both, both.source, 3);
    assert_exactly(expect_loss(both.receiver, 1, 1).causes, PGM_LOSS_BUDGET);
    assert_string_equal(read_all(both.receiver), "0123456789 0123456789");
}

/* The ledger accounts for every packet, and the judge for every cause and every message's age. */
TEST(slow_and_stalled_readers_stay_live_in_any_stream)
{
    const char *const streams[] = { "--size 100",
                                    "--size 10-100 --options bundle=on",
                                    "--size 10-6000",
                                    "--size 10-3000 --options fec=8+1",
                                    "--size 10-3000 --options order=arrival",
                                    "--size 500 --buffer 32KiB --options service=off&batch=off",
                                    "--size 500 --options flow=on",
                                    "--size 10-2000 --api classic-blocking" };
    const char *const ways[] = { "--options max-age=30ms",
                                 "--skip-at 30ms --options timestamps=on" };
    for (size_t i = 0; i < G_N_ELEMENTS(streams) * 2; i++) {
        const run *done = simulate("--judge --seed %zu --sources 2 --receivers 2 --messages 1500 "
                                   "--interval 0-1ms --loss 2%% --options rate=1Gbit --for "
                                   "r1:read-time=1ms --at 200ms+300ms:r2:stall %s %s",
                                   i + 1, streams[i / 2], ways[i % 2]);
        for (int r = 0; r < 2; r++) {
            assert_has(done->receivers[r].loss_causes, i % 2 ? PGM_LOSS_SKIPPED : PGM_LOSS_TOO_OLD);
            assert_at_least(done->receivers[r].messages, 400);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(the_lag_counts_what_the_library_and_the_kernel_hold),
        SIM_TEST(the_lag_counts_messages_in_bundles_and_fragments),
        SIM_TEST(a_skip_gives_one_report_and_then_the_live_edge),
        SIM_TEST(a_skip_with_no_backlog_reports_nothing),
        SIM_TEST(each_source_has_its_own_lag_and_report),
        SIM_TEST(a_skip_asks_for_no_gap_and_keeps_the_end_of_the_stream),
        SIM_TEST(a_skip_takes_the_rest_of_a_bundle_and_leaves_what_was_received),
        SIM_TEST(a_message_that_is_still_arriving_survives_a_skip),
        SIM_TEST(what_a_full_kernel_dropped_is_skipped_too_and_not_repaired),
        SIM_TEST(a_program_that_stalls_past_max_age_finds_one_report),
        SIM_TEST(a_shorter_stall_loses_nothing_and_a_longer_one_holds_no_memory),
        SIM_TEST(one_gap_does_not_cost_the_data_behind_it),
        SIM_TEST(slow_and_stalled_readers_stay_live_in_any_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
