/* Streams over ipc: who starts first, how many there are, and readers that fall behind. */
#include "link/ipc/place.h"
#include "support.h"

#include <glib/gstdio.h>
#include <sys/resource.h>
#include <unistd.h>

static void close_all(pgm_sock_t **socks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_true(pgm_close(socks[i], false));
}

/* With no thread, the reader does nothing until the source has come and gone. */
static void a_reader_that_was_first_gets_all_of_a_source_that_is_gone_at_once(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "service=off");
    for (uint64_t run = 0; run < 3; run++) {
        pgm_sock_t *source = open_source(name, "");
        send_numbers(source, 0, 1000, USUAL_SIZE);
        assert_true(pgm_close(source, run == 1));
        assert_int_equal(expect_event(reader, PGM_EVENT_SOURCE_STARTED).code, 1);
        expect_numbers(reader, 0, 1000);
        expect_event(reader, run == 1 ? PGM_EVENT_SOURCE_ENDED : PGM_EVENT_SOURCE_GONE);
    }
    close_all(&reader, 1);
}

static void a_late_reader_gets_what_is_sent_once_it_is_open_or_asks_for_history(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *source = open_source(name, "service=off");
    send_numbers(source, 0, 100, USUAL_SIZE);
    g_usleep(5000); /* a source's age is told in milliseconds */
    pgm_sock_t *socks[] = { open_reader(name, ""), open_reader(name, "join=oldest"), source };
    send_numbers(source, 100, 200, USUAL_SIZE);
    struct pgm_source_stats history = { 0 };
    EVENTUALLY((pgm_service(source), pgm_get_source_totals(socks[1], &history, sizeof history),
                history.data_packets == stats_of(source).data_packets_sent));
    expect_numbers(socks[0], 100, 200);
    expect_numbers(socks[1], 0, 200);
    close_all(socks, 3);
}

static void more_readers_than_there_are_doors_all_find_the_source(void **state)
{
    (void)state;
    enum { READERS = PGM_IPC_DOORS + 8 };
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = files.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    if (files.rlim_max < 8 * READERS)
        skip();
    const char *name = fresh_name();
    pgm_sock_t *readers[READERS];
    for (size_t i = 0; i < READERS; i++)
        readers[i] = open_reader(name, "stats=off");
    pgm_sock_t *source = open_source(name, "ipc-size=4MiB");
    send_numbers(source, 0, 100, USUAL_SIZE);
    for (size_t i = 0; i < READERS; i++)
        expect_numbers(readers[i], 0, 100);
    EVENTUALLY(stats_of(source).local_readers == READERS);
    close_all(readers, READERS);
    EVENTUALLY(stats_of(source).local_readers == 0);
    assert_int_not_equal(next_item(source, MSG_DONTWAIT).status, PGM_IO_STATUS_EVENT);
    close_all(&source, 1);
}

static void a_reader_over_the_limit_gets_in_when_another_leaves(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *first = open_reader(name, "");
    pgm_sock_t *socks[] = { open_source(name, "max-receivers=1"), open_reader(name, "") };
    send_numbers(socks[0], 0, 10, USUAL_SIZE);
    expect_numbers(first, 0, 10);
    assert_int_equal(stats_of(socks[1]).packets_received, 0);
    close_all(&first, 1);
    expect_numbers(socks[1], 0, 10);
    close_all(socks, 2);
}

static void sources_share_a_name_and_hear_themselves_unless_loop_is_off(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *socks[] = { try_open(name, PGM_SENDER | PGM_RECEIVER, ""),
                            try_open(name, PGM_SENDER | PGM_RECEIVER, "loop=off"),
                            open_reader(name, "") };
    send_numbers(socks[1], 0, 10, USUAL_SIZE);
    expect_numbers(socks[0], 0, 10);
    expect_numbers(socks[2], 0, 10);
    send_numbers(socks[0], 10, 20, USUAL_SIZE);
    for (size_t i = 0; i < 3; i++)
        expect_numbers(socks[i], 10, 20);
    close_all(socks, 3);
}

static void a_name_takes_only_so_many_sources(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *sources[PGM_IPC_SEATS];
    for (size_t i = 0; i < PGM_IPC_SEATS; i++)
        sources[i] = open_source(name, "ipc-size=4MiB");
    g_autofree char *endpoint = g_strconcat("ipc://", name, NULL);
    expect_refusal(endpoint, PGM_SENDER, "already has 64 sources");
    pgm_sock_t *reader = open_reader(name, "");
    send_numbers(sources[PGM_IPC_SEATS - 1], 0, 3, USUAL_SIZE);
    expect_numbers(reader, 0, 3);
    close_all(sources, PGM_IPC_SEATS);
    close_all(&reader, 1);
}

static void an_overtaken_reader_is_repaired_from_the_window(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *socks[] = { open_reader(name, "service=off"), open_source(name, "") };
    send_numbers(socks[1], 0, 1, USUAL_SIZE);
    expect_numbers(socks[0], 0, 1);
    send_numbers(socks[1], 1, 2, 16 << 20);
    send_numbers(socks[1], 2, 10000, 1000);
    expect_numbers(socks[0], 1, 10000);
    assert_true(stats_of(socks[0]).kernel_drops > 0);
    close_all(socks, 2);
}

static void a_reader_that_is_too_slow_is_told_exactly_what_it_lost(void **state)
{
    (void)state;
    enum { SENT = 30000 };
    const char *name = fresh_name();
    pgm_sock_t *socks[] = { open_reader(name, "service=off"),
                            open_source(name, "window=1MiB&bundle=off") };
    send_numbers(socks[1], 0, 1, 1000);
    expect_numbers(socks[0], 0, 1);
    send_numbers(socks[1], 1, SENT, 1000);
    uint64_t lost = 0;
    for (uint64_t number = 1; number < SENT;) {
        const item next = next_item(socks[0], 0);
        if (next.status == PGM_IO_STATUS_RESET) {
            assert_int_equal(next.event.sqn, number);
            assert_true(next.event.causes & PGM_LOSS_KERNEL_DROPS);
            lost += next.event.count;
        } else {
            assert_int_equal(next.status, PGM_IO_STATUS_NORMAL);
            assert_int_equal(next.number, number);
        }
        number += next.status == PGM_IO_STATUS_RESET ? next.event.count : 1;
    }
    assert_in_range(lost, SENT / 2, SENT - 1000);
    close_all(socks, 2);
}

static void with_flow_a_slow_reader_is_waited_for_and_never_overtaken(void **state)
{
    (void)state;
    const char *name = fresh_name();
    const size_t sizes[] = { 8, USUAL_SIZE, 1400, 4200, 100000 };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        pgm_sock_t *socks[] = { open_reader(name, "flow=on&service=off"),
                                open_source(name, "flow=on&evict=1h&nonblock=on&ipc-size=4MiB") };
        uint64_t sent = 1;
        send_numbers(socks[1], 0, sent, sizes[i]);
        expect_numbers(socks[0], 0, sent);
        expect_event(socks[1], PGM_EVENT_RECEIVER_JOINED);
        for (int round = 0; round < 3; round++) {
            const uint64_t read = sent;
            EVENTUALLY(send_number(socks[1], sent, sizes[i]) == PGM_IO_STATUS_NORMAL);
            while (send_number(socks[1], ++sent, sizes[i]) == PGM_IO_STATUS_NORMAL)
                assert_true((sent - read) * sizes[i] < 3 << 20);
            expect_numbers(socks[0], read, sent);
        }
        assert_int_equal(stats_of(socks[0]).kernel_drops, 0);
        close_all(socks, 2);
    }
}

static void repair_parity_and_congestion_control_work_as_on_a_network(void **state)
{
    (void)state;
    const char *options[] = { "", "fec=8+2", "congestion=on", "batch=off&mtu=1500" };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        const char *name = fresh_name();
        pgm_sock_t *socks[] = { open_reader(name, "drop=10%"), open_source(name, options[i]) };
        send_numbers(socks[1], 0, 200, 6000);
        expect_numbers(socks[0], 0, 200);
        assert_true(stats_of(socks[0]).dropped_on_purpose > 0);
        close_all(socks, 2);
    }
}

static char *make_key_file(void)
{
    char *path = NULL;
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, fresh_name(), -1);
    const int fd = g_file_open_tmp(NULL, &path, NULL);
    assert_int_equal(write(fd, key, strlen(key)), strlen(key));
    close(fd);
    return path;
}

static void a_sealed_stream_reaches_only_readers_with_the_key(void **state)
{
    (void)state;
    g_autofree char *path = make_key_file();
    g_autofree char *key = g_strconcat("drop=5%&key-file=", path, NULL);
    const char *name = fresh_name();
    pgm_sock_t *socks[] = { open_reader(name, key), open_reader(name, ""), open_source(name, key) };
    send_numbers(socks[2], 0, 200, 6000);
    expect_numbers(socks[0], 0, 200);
    EVENTUALLY(stats_of(socks[1]).dropped_sealed > 0);
    assert_int_not_equal(next_item(socks[1], MSG_DONTWAIT).status, PGM_IO_STATUS_NORMAL);
    close_all(socks, 3);
    g_unlink(path);
}

static void a_network_source_serves_both_kinds_of_reader_from_one_window(void **state)
{
    (void)state;
    g_autofree char *path = make_key_file();
    g_autofree char *key = g_strconcat("key-file=", path, NULL);
    const char *const both[] = { "", key };
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        const int port = g_random_int_range(20000, 30000);
        const char *name = fresh_name();
        g_autofree char *network = g_strdup_printf(
            "epgm://lo;239.192.77.1:%d?ttl=0&rate=200Mbit&timeout=100s&%s", port, both[i]);
        g_autofree char *twofold = g_strdup_printf("%s&ipc=%s-{group}-{port}", network, name);
        g_autofree char *local = g_strdup_printf("%s-239.192.77.1-%d", name, port);
        g_autofree char *lossy = g_strconcat("drop=10%&", both[i], NULL);
        pgm_sock_t *socks[] = { open_reader(local, lossy), pgm_open(twofold, PGM_RECEIVER, NULL),
                                pgm_open(twofold, PGM_SENDER, NULL) };
        assert_non_null(socks[2]);
        expect_refusal(twofold, PGM_SENDER, "another socket has the ipc name");
        send_numbers(socks[2], 0, 200, 2000);
        expect_numbers(socks[0], 0, 200);
        expect_numbers(socks[1], 0, 200);
        assert_int_equal(stats_of(socks[2]).messages_sent, 200);
        assert_true(stats_of(socks[2]).repairs_sent > 0);
        close_all(socks, 3);
    }
    g_unlink(path);
}

static void what_cannot_work_is_refused_at_open(void **state)
{
    (void)state;
    g_autofree char *letters = g_strnfill(PGM_IPC_LONGEST_PATH, 'x');
    g_autofree char *long_name = g_strconcat("ipc://", letters, NULL);
    g_autofree char *long_path = g_strconcat("ipc:///", letters, NULL);
    const char *const cases[][2] = {
        { "ipc://", "the name is missing" },
        { "ipc:prices", "should start with ipc://" },
        { "ipc://two words", "is not a name" },
        { "ipc://prices@1", "is not a name" },
        { "ipc://prices&flow=on", "a ? goes between" },
        { "ipc://feed-{port}", "only `ipc` takes them" },
        { "ipc:///tmp/", "ends in the name of the socket file" },
        { "ipc:///no/such/folder/feed", "cannot use the folder" },
        { long_name, "more than 90 bytes" },
        { long_path, "more than 104 bytes" },
        { "ipc://x?redundant=eth1", "`redundant` is for a socket on a network" },
        { "ipc://x?to=127.0.0.1", "`to` is for" },
        { "ipc://x?from=127.0.0.1", "`from` is for" },
        { "ipc://x?unicast=on", "`unicast` is for" },
        { "ipc://x?subscribers=3", "`subscribers` is for" },
        { "ipc://x?source=127.0.0.1", "`source` is for" },
        { "ipc://x?block=127.0.0.1", "`block` is for" },
        { "ipc://x?ipc=y", "`ipc` is for" },
        { "ipc://x?ipc-size=5MiB", "a power of two" },
        { "ipc://x?ipc-access=all", "user, group or any" },
        { "epgm://lo;239.192.77.1:7500?ipc=feed-{host}", "the placeholders are" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_refusal(cases[i][0], PGM_SENDER, cases[i][1]);
}

static void the_environment_may_hold_options_that_are_meant_for_other_sockets(void **state)
{
    (void)state;
    const char *name = fresh_name();
    g_setenv("PGM_OPTIONS", "ipc=elsewhere&redundant=eth1&to=127.0.0.1&source=10.0.0.1", TRUE);
    pgm_sock_t *socks[] = { try_open(name, PGM_RECEIVER, ""), try_open(name, PGM_SENDER, "") };
    g_unsetenv("PGM_OPTIONS");
    send_numbers(socks[1], 0, 3, USUAL_SIZE);
    expect_numbers(socks[0], 0, 3);
    close_all(socks, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_was_first_gets_all_of_a_source_that_is_gone_at_once),
        cmocka_unit_test(a_late_reader_gets_what_is_sent_once_it_is_open_or_asks_for_history),
        cmocka_unit_test(more_readers_than_there_are_doors_all_find_the_source),
        cmocka_unit_test(a_reader_over_the_limit_gets_in_when_another_leaves),
        cmocka_unit_test(sources_share_a_name_and_hear_themselves_unless_loop_is_off),
        cmocka_unit_test(a_name_takes_only_so_many_sources),
        cmocka_unit_test(an_overtaken_reader_is_repaired_from_the_window),
        cmocka_unit_test(a_reader_that_is_too_slow_is_told_exactly_what_it_lost),
        cmocka_unit_test(with_flow_a_slow_reader_is_waited_for_and_never_overtaken),
        cmocka_unit_test(repair_parity_and_congestion_control_work_as_on_a_network),
        cmocka_unit_test(a_sealed_stream_reaches_only_readers_with_the_key),
        cmocka_unit_test(a_network_source_serves_both_kinds_of_reader_from_one_window),
        cmocka_unit_test(what_cannot_work_is_refused_at_open),
        cmocka_unit_test(the_environment_may_hold_options_that_are_meant_for_other_sockets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
