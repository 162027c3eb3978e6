/* A source with `journal`, in virtual time. */
#include "journals.h"

#include <errno.h>

#define JOURNAL "journal=" FOLDER "&rate=unlimited"
#define SOURCE_TEST(name) cmocka_unit_test_setup_teardown(name, start_world, end_world)

static sim_world *world;
static sim_host *host;
static pgm_sock_t *listener;
static GPtrArray *heard; /* by position: topic and data, or NULL */
static uint64_t heard_stream;
static unsigned heard_events[32];
static unsigned seeds = 12;

static void free_bytes(void *bytes)
{
    if (bytes)
        g_byte_array_unref(bytes);
}

static GByteArray *joined(const char *topic, size_t topic_length, const void *data, size_t length)
{
    GByteArray *bytes =
        g_byte_array_append(g_byte_array_new(), &(uint8_t){ (uint8_t)topic_length }, 1);
    if (topic_length > 0)
        g_byte_array_append(bytes, (const uint8_t *)topic, (guint)topic_length);
    return length > 0 ? g_byte_array_append(bytes, data, (guint)length) : bytes;
}

static void hear_message(const struct pgm_message *message)
{
    struct pgm_message_info info;
    assert_true(pgm_get_message_info(message, &info, sizeof info));
    heard_stream = heard_stream ? heard_stream : info.stream;
    assert_true(info.stream != 0 && info.stream == heard_stream);
    assert_between(info.position, 1, 1e6);
    g_ptr_array_set_size(heard, (int)MAX(heard->len, info.position + 1));
    assert_null(heard->pdata[info.position]);
    heard->pdata[info.position] =
        joined(info.topic, info.topic_length, message->data, message->length);
}

static bool hear(void *sock)
{
    struct pgm_message message;
    struct pgm_event event;
    size_t count;
    const int status = pgm_recv_batch(sock, &message, 1, MSG_DONTWAIT, &count);
    if (status == PGM_IO_STATUS_NORMAL)
        hear_message(&message);
    else if ((status == PGM_IO_STATUS_EVENT || status == PGM_IO_STATUS_RESET) &&
             pgm_last_event(sock, &event))
        heard_events[event.type]++;
    else
        return false;
    return true;
}

static void start_world_from(uint64_t seed)
{
    world = new_world(seed);
    disk = sim_disk_of(world);
    host = sim_add_host(world);
    heard = g_ptr_array_new_with_free_func(free_bytes);
    heard_stream = 0;
    memset(heard_events, 0, sizeof heard_events);
    listener = must_open(sim_add_host(world), "events=on", PGM_RECEIVER);
    sim_add_watch(world, listener, SIM_FD(ANY), hear, listener);
}

static int start_world(void **state)
{
    (void)state;
    start_world_from(1);
    return 0;
}

static int end_world(void **state)
{
    pgm_journal_reader_close(g_steal_pointer(&reader));
    end_simulation(state);
    g_ptr_array_unref(heard);
    return 0;
}

static uint64_t newest_heard(void)
{
    return MAX(heard->len, 1) - 1;
}

/* Checks that the journal has all that was heard, and returns how many messages it has. */
static uint64_t compare_with_journal(void)
{
    open_reader();
    uint64_t messages = 0;
    pgm_record record;
    while (pgm_journal_read(reader, &record, 1, NULL) > 0) {
        assert_false(pgm_record_is_hole(&record));
        messages += record.count;
        if (record.kind != PGM_RECORD_MESSAGE || record.position >= heard->len ||
            !heard->pdata[record.position])
            continue;
        const GByteArray *expected = heard->pdata[record.position];
        g_autoptr(GByteArray) kept =
            joined(record.topic, record.topic_length, record.data, record.length);
        assert_int_equal(kept->len, expected->len);
        assert_int_equal(memcmp(kept->data, expected->data, kept->len), 0);
    }
    assert_at_least(messages, newest_heard());
    assert_true(heard_stream == 0 || summary().stream == heard_stream);
    return messages;
}

static pgm_record last_record(void)
{
    open_reader();
    pgm_record last = { 0 };
    for (pgm_record record; pgm_journal_read(reader, &record, 1, NULL) > 0;)
        last = record;
    return last;
}

static struct pgm_socket_stats stats_of(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats;
    assert_true(pgm_get_stats(sock, &stats, sizeof stats));
    return stats;
}

static void kill_source(pgm_sock_t *source)
{
    disk->is_frozen = true;
    pgm_close(source, false);
    disk->is_frozen = false;
}

/* By any of the send calls. Returns how many messages were taken. */
static size_t send_somehow(pgm_sock_t *source, uint64_t *random)
{
    static uint8_t noise[60000];
    static const size_t longest_of[] = { 40, 40, 40, 300, 1500, 1500, 5000, 50000 };
    for (size_t i = 0; noise[0] == 0 && i < sizeof noise; i++)
        noise[sizeof noise - 1 - i] = (uint8_t)(sim_random(&(uint64_t){ i }) | 1);
    const size_t most = longest_of[sim_random(random) % G_N_ELEMENTS(longest_of)];
    const unsigned count = 1 + (unsigned)(sim_random(random) % (most > 5000 ? 2 : 16));
    struct pgm_iovec pieces[16];
    for (unsigned i = 0; i < count; i++)
        pieces[i] =
            (struct pgm_iovec){ noise + sim_random(random) % 10000, sim_random(random) % most };
    const struct pgm_send_info info = { .topic = "a.topic",
                                        .topic_length = sim_random(random) % 8 };
    size_t sent = 0;
    void *room;
    switch (sim_random(random) % 6) {
    case 0:
        return pgm_send(source, pieces->iov_base, pieces->iov_len, NULL) == PGM_IO_STATUS_NORMAL;
    case 1:
        return pgm_sendv(source, pieces, count, true, NULL) == PGM_IO_STATUS_NORMAL;
    case 2:
        return pgm_sendv(source, pieces, count, false, NULL) == PGM_IO_STATUS_NORMAL ? count : 0;
    case 3:
        pgm_send_batch(source, pieces, count, &sent);
        return sent;
    case 4:
        pgm_send_messages(source, pieces, count, &info, sizeof info, &sent);
        return sent;
    default:
        if (pgm_send_reserve(source, 1000, &room) != PGM_IO_STATUS_NORMAL)
            return 0;
        memcpy(room, pieces->iov_base, 1000);
        return pgm_send_commit(source, pieces->iov_len % 1000) == PGM_IO_STATUS_NORMAL;
    }
}

static const char *const companions[] = {
    "",
    "&bundle=on",
    "&bundle=on&bundle-delay=300us&send-timestamps=on",
    "&batch=off&service=off",
    "&nonblock=on&rate=50Mbit",
    "&fec=8+2&bundle=on",
    "&congestion=on&fallback-rate=100Mbit",
    "&sync=always&flow=on",
};

static pgm_sock_t *open_source(unsigned number)
{
    const char *more = companions[number % G_N_ELEMENTS(companions)];
    g_autofree char *options =
        g_strconcat(strstr(more, "&rate") ? "journal=" FOLDER : JOURNAL, more, NULL);
    return must_open(host, options, PGM_SENDER);
}

TEST(test_every_send_call_is_kept_and_a_restart_goes_on)
{
    uint64_t random = 1;
    uint64_t sent = 0;
    for (unsigned life = 0; life < G_N_ELEMENTS(companions); life++) {
        pgm_sock_t *source = open_source(life);
        for (unsigned call = 0; call < 150; call++) {
            sent += send_somehow(source, &random);
            sim_run_for(world, sim_random(&random) % 100);
        }
        assert_true(pgm_finish(source));
        assert_int_equal(stats_of(source).journal_synced, sent);
        assert_int_equal(stats_of(source).journal_epoch, life + 1);
        assert_true(pgm_close(source, false));
        sim_run_for(world, SIM_SECOND);
        assert_int_equal(newest_heard(), sent);
        assert_int_equal(compare_with_journal(), sent);
        assert_int_equal(last_record().kind, PGM_RECORD_ENDED);
        assert_true(summary().is_closed);
    }
    assert_int_equal(heard_events[PGM_EVENT_LOSS], 0);
    assert_null(sim_failure(world));
}

TEST(test_a_source_that_is_killed_has_sent_nothing_that_its_journal_lacks)
{
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        end_world(NULL);
        start_world_from(seed);
        uint64_t random = seed;
        host->out[0].loss = 0.03;
        for (unsigned life = 0; life < 8; life++) {
            disk->calls.latency_us = 1 + sim_random(&random) % 2000;
            pgm_sock_t *source = open_source((unsigned)sim_random(&random));
            for (uint64_t calls = 1 + sim_random(&random) % 60; calls > 0; calls--) {
                sim_run_for(world, sim_random(&random) % 300);
                send_somehow(source, &random);
            }
            kill_source(source);
            sim_run_for(world, 10 * SIM_MS);
            compare_with_journal();
        }
        assert_at_least(newest_heard(), 20);
        assert_null(sim_failure(world));
    }
}

TEST(test_a_message_leaves_only_once_it_is_written)
{
    disk->calls.latency_us = 50 * SIM_MS;
    pgm_sock_t *source = must_open(host, JOURNAL, PGM_SENDER);
    const uint64_t began = sim_now(world);
    send_text(source, "one");
    assert_int_equal(sim_now(world), began);
    sim_run_for(world, 49 * SIM_MS);
    assert_int_equal(stats_of(source).data_packets_sent, 0);
    sim_run_for(world, 2 * SIM_MS);
    assert_int_equal(newest_heard(), 1);
    send_text(source, "two");
    assert_int_equal(pgm_flush(source), PGM_IO_STATUS_NORMAL);
    assert_int_equal(compare_with_journal(), 2);
    assert_int_equal(stats_of(source).journal_synced, 0);
    sim_run_for(world, SIM_SECOND);
    assert_int_equal(stats_of(source).journal_synced, 2);
}

TEST(test_a_slow_disk_holds_the_sender_back)
{
    disk->calls.latency_us = 100 * SIM_MS;
    pgm_sock_t *source = must_open(host, JOURNAL, PGM_SENDER);
    for (unsigned i = 0; i < 3000; i++)
        send_text(source, "x");
    assert_between(stats_of(source).journal_limited_us, 150 * SIM_MS, 310 * SIM_MS);
    assert_true(pgm_close(source, false));
    source = must_open(host, JOURNAL "&nonblock=on", PGM_SENDER);
    uint64_t sent = 3000;
    int status;
    while ((status = pgm_send(source, "y", 1, NULL)) == PGM_IO_STATUS_NORMAL)
        sent++;
    assert_int_equal(status, PGM_IO_STATUS_RATE_LIMITED);
    sim_run_for(world, 300 * SIM_MS);
    assert_int_equal(newest_heard(), sent);
    assert_int_equal(pgm_send(source, "y", 1, NULL), PGM_IO_STATUS_NORMAL);
}

TEST(test_a_full_disk_fails_the_sends_and_leaves_no_hole)
{
    disk->capacity = 20000;
    pgm_sock_t *source = must_open(host, JOURNAL, PGM_SENDER);
    uint64_t sent = 0;
    while (pgm_send(source, &sent, sizeof sent, NULL) == PGM_IO_STATUS_NORMAL && sent < 100000)
        sent++;
    assert_string_equal(pgm_last_error(),
                        "the journal has failed: cannot write "
                        "/journal/00000000000000000001.seg: No space left on device");
    assert_int_equal(pgm_flush(source), PGM_IO_STATUS_ERROR);
    sim_run_for(world, SIM_SECOND);
    assert_true(stats_of(source).journal_failing);
    assert_at_most(compare_with_journal(), sent - 1);
    disk->capacity = 0;
    sim_run_for(world, SIM_SECOND);
    send_text(source, "more");
    assert_true(pgm_close(source, true));
    assert_int_equal(compare_with_journal(), sent + 1);
    assert_int_equal(newest_heard(), sent + 1);
    assert_int_equal(heard_events[PGM_EVENT_LOSS], 0);
}

TEST(test_a_stream_that_ends_with_messages_unwritten_is_aborted)
{
    pgm_sock_t *source = must_open(host, JOURNAL, PGM_SENDER);
    send_text(source, "one");
    sim_run_for(world, SIM_MS);
    disk->write_error = EIO;
    send_text(source, "two");
    assert_false(pgm_finish(source));
    assert_non_null(strstr(pgm_last_error(), "Input/output error"));
    assert_false(pgm_close(source, true));
    sim_run_for(world, SIM_SECOND);
    assert_int_equal(newest_heard(), 1);
    assert_int_equal(heard_events[PGM_EVENT_SOURCE_ABORTED], 1);
    assert_int_equal(heard_events[PGM_EVENT_SOURCE_ENDED], 0);
}

TEST(test_aborts_and_declared_gaps_are_kept)
{
    pgm_sock_t *source = must_open(host, JOURNAL, PGM_SENDER);
    assert_int_equal(pgm_declare_gap(source, 5, true, PGM_LOSS_BUDGET), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_declare_gap(source, 0, false, 0), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_flush(source), PGM_IO_STATUS_NORMAL);
    open_reader();
    assert_string_equal(read_rest(), "started lost:1-5 lost:6-6");
    send_text(source, "one");
    assert_true(pgm_abort(source, 9));
    assert_true(pgm_close(source, false));
    sim_run_for(world, SIM_SECOND);
    assert_int_equal(newest_heard(), 7);
    assert_int_equal(heard_events[PGM_EVENT_SOURCE_ABORTED], 1);
    assert_int_equal(last_record().kind, PGM_RECORD_ABORTED);
    assert_int_equal(last_record().code, 9);
}

TEST(test_with_sync_always_a_power_cut_takes_nothing_that_was_sent)
{
    pgm_sock_t *source = must_open(host, JOURNAL "&sync=always", PGM_SENDER);
    for (unsigned i = 0; i < 50; i++) {
        send_text(source, "safe");
        sim_run_for(world, 30);
    }
    kill_source(source);
    sim_disk_cut_power(disk);
    sim_run_for(world, SIM_MS);
    assert_at_least(newest_heard(), 45);
    compare_with_journal();
    source = must_open(host, JOURNAL, PGM_SENDER);
    assert_at_least(stats_of(source).journal_written, UINT32_MAX);
}

TEST(test_each_source_needs_a_folder_of_its_own)
{
    must_open(host, "journal=/all/{group}-{port}", PGM_SENDER);
    assert_non_null(sim_disk_file(disk, "/all/" SIM_GROUP "-7500/journal.state"));
    g_setenv("PGM_OPTIONS", "journal=/all/{group}-{port}&retain=1GB", TRUE);
    pgm_sock_t *second = sim_open(host, "", PGM_SENDER);
    g_autofree char *refusal = g_strdup(pgm_last_error());
    pgm_sock_t *receiver = sim_open(host, "", PGM_RECEIVER);
    g_unsetenv("PGM_OPTIONS");
    assert_null(second);
    assert_non_null(
        strstr(refusal, "another source or recorder is writing the journal in /all/239"));
    assert_non_null(receiver);
}

TEST(test_a_recorders_copy_is_not_for_a_source)
{
    writer = pgm_journal_writer_open(&disk->calls, FOLDER, &(pgm_journal_options){ 0 }, 1, NULL);
    assert_true(pgm_journal_begin(writer, 77, 5, 1, NULL));
    close_writer();
    assert_null(sim_open(host, JOURNAL, PGM_SENDER));
    assert_non_null(strstr(pgm_last_error(), "a recorder's copy"));
}

TEST(test_retain_bounds_the_journal)
{
    static const char message[1000];
    pgm_sock_t *source = must_open(host, JOURNAL "&retain=1MB,1min", PGM_SENDER);
    for (unsigned i = 0; i < 3000; i++) {
        assert_int_equal(pgm_send(source, message, sizeof message, NULL), PGM_IO_STATUS_NORMAL);
        sim_run_for(world, 50);
    }
    assert_between(stats_of(source).journal_bytes, 700000, 1000000);
    assert_between(stats_of(source).journal_first, 2000, 2400);
    sim_run_for(world, 70 * SIM_SECOND);
    assert_int_equal(stats_of(source).journal_first, 3001);
}

TEST(test_values_are_read_as_typed_or_refused_with_the_reason)
{
    static const char *const cases[][2] = {
        { "retain=10 gb", NULL },
        { "retain=7 Days, 1.5TiB", NULL },
        { "retain=ALL", NULL },
        { "sync=Always", NULL },
        { "sync=off", NULL },
        { "sync=250 ms", NULL },
        { "retain=30m", "minutes or megabytes" },
        { "retain=1000000", "a unit" },
        { "retain=1,5GB", "a point" },
        { "retain=1h,2h", "one size and one age" },
        { "retain=5kB", "at least 1MB" },
        { "retain=off", "or all" },
        { "sync=1", "with its unit" },
        { "journal=on", "write a path" },
        { "catch-up-journal=yes", "write a path" },
        { "cursor=on", "write a path" },
        { "journal=/j/{name}", "{group} and {port}" },
        { "journal=none&sync=1s", "add journal=DIR" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *options = g_strconcat(
            g_str_has_prefix(cases[i][0], "journal") ? "" : JOURNAL "&", cases[i][0], NULL);
        pgm_sock_t *source = sim_open(host, options, PGM_SENDER);
        if (cases[i][1] ? source || !strstr(pgm_last_error(), cases[i][1]) : !source)
            fail_msg("%s: %s", options, source ? "was taken" : pgm_last_error());
        if (source)
            pgm_close(source, false);
    }
}

/* The argument is the number of seeds, each of which kills a source eight times. */
int main(int count, char **arguments)
{
    if (count > 1)
        seeds = (unsigned)g_ascii_strtoull(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        SOURCE_TEST(test_every_send_call_is_kept_and_a_restart_goes_on),
        SOURCE_TEST(test_a_source_that_is_killed_has_sent_nothing_that_its_journal_lacks),
        SOURCE_TEST(test_a_message_leaves_only_once_it_is_written),
        SOURCE_TEST(test_a_slow_disk_holds_the_sender_back),
        SOURCE_TEST(test_a_full_disk_fails_the_sends_and_leaves_no_hole),
        SOURCE_TEST(test_a_stream_that_ends_with_messages_unwritten_is_aborted),
        SOURCE_TEST(test_aborts_and_declared_gaps_are_kept),
        SOURCE_TEST(test_with_sync_always_a_power_cut_takes_nothing_that_was_sent),
        SOURCE_TEST(test_each_source_needs_a_folder_of_its_own),
        SOURCE_TEST(test_a_recorders_copy_is_not_for_a_source),
        SOURCE_TEST(test_retain_bounds_the_journal),
        SOURCE_TEST(test_values_are_read_as_typed_or_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
