/* Journals on the host's disk, with their real threads. Sockets use ipc, and so no network. */
#include "journal/reader.h"
#include "support.h"

#include <glib/gstdio.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOST_TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

enum { PATIENCE_MS = 60000 };

static char *folder;

static int make_folder(void **state)
{
    (void)state;
    folder = g_dir_make_tmp("journal-XXXXXX", NULL);
    return folder ? 0 : -1;
}

static void remove_file(void *unused, const char *name)
{
    (void)unused;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
}

static int remove_folder(void **state)
{
    (void)state;
    pgm_host_disk.list(&pgm_host_disk, folder, remove_file, NULL);
    const int result = rmdir(folder);
    g_free(folder);
    return result;
}

static pgm_sock_t *open_socket(int role, const char *options)
{
    g_autofree char *endpoint = g_strdup_printf("ipc://%s?journal=%s&linger=1ms&%s",
                                                strrchr(folder, '/') + 1, folder, options);
    pgm_sock_t *sock = pgm_open(endpoint, role, NULL);
    if (!sock)
        fail_msg("%s", pgm_last_error());
    return sock;
}

static void await_input(pgm_sock_t *sock)
{
    assert_int_equal(poll(&(struct pollfd){ pgm_fd(sock), POLLIN, 0 }, 1, PATIENCE_MS), 1);
    pgm_service(sock);
}

/* Each message starts with its position. */
static void send_numbers(pgm_sock_t *source, uint64_t first, uint64_t last)
{
    uint64_t message[40] = { 0 };
    for (message[0] = first; message[0] <= last;) {
        const int status = pgm_send(source, message, 8 + message[0] % 300, NULL);
        if (status == PGM_IO_STATUS_NORMAL)
            message[0]++;
        else if (status == PGM_IO_STATUS_RATE_LIMITED)
            await_input(source);
        else
            fail_msg("status %d: %s", status, pgm_last_error());
    }
}

static pgm_journal_summary summarize(void)
{
    pgm_journal_summary summary = { 0 };
    pgm_journal_reader *reader = pgm_journal_reader_open(&pgm_host_disk, folder, NULL);
    assert_true(reader && pgm_journal_summarize(reader, &summary, NULL));
    pgm_journal_reader_close(reader);
    return summary;
}

TEST(test_what_is_sent_leaves_with_no_further_call)
{
    static const char *const ways[] = { "batch=on", "service=off&bundle=off&batch=off",
                                        "nonblock=on&bundle=off", "sync=always" };
    pgm_sock_t *receiver = open_socket(PGM_RECEIVER, "timeout=60s");
    uint64_t sent = 0;
    uint64_t received = 0;
    for (size_t way = 0; way < G_N_ELEMENTS(ways); way++) {
        pgm_sock_t *source = open_socket(PGM_SENDER, ways[way]);
        /* A source without a thread lets readers in only during its calls. */
        while (pgm_get_sources(receiver, NULL, 0, sizeof(struct pgm_source_stats)) <= way) {
            pgm_service(source);
            pgm_service(receiver);
            g_thread_yield();
        }
        for (uint64_t burst = 1; burst < 10000; burst *= 3) {
            send_numbers(source, sent + 1, sent + burst);
            for (sent += burst; received < sent;) {
                struct pgm_message message;
                assert_int_equal(pgm_recv_batch(receiver, &message, 1, 0, &(size_t){ 0 }),
                                 PGM_IO_STATUS_NORMAL);
                assert_memory_equal(message.data, &(uint64_t){ ++received }, sizeof received);
            }
            assert_int_equal(summarize().end, sent + 1);
        }
        assert_true(pgm_close(source, true));
    }
    pgm_close(receiver, false);
}

enum { FOLLOWED = 150000 };

/* Returns NULL, or what was wrong. */
static void *follow(void *reader)
{
    pgm_journal_seek(reader, 1);
    for (uint64_t next = 1; next <= FOLLOWED;) {
        pgm_record records[16];
        const int count = pgm_journal_read(reader, records, G_N_ELEMENTS(records), NULL);
        if (count < 0)
            return "an error";
        if (count == 0)
            g_thread_yield();
        for (const pgm_record *record = records; record < records + count;
             next += record++->count) {
            if (record->position != next ||
                (pgm_record_is_hole(record) && record->kind != PGM_RECORD_EXPIRED))
                return "a hole";
            if (record->kind == PGM_RECORD_MESSAGE && memcmp(record->data, &next, sizeof next) != 0)
                return "a wrong message";
        }
        if (next % 16 == 0)
            pgm_journal_seek(reader, next);
    }
    return NULL;
}

TEST(test_a_reader_takes_no_race_with_writing_or_retention_for_damage)
{
    pgm_sock_t *source = open_socket(PGM_SENDER, "retain=1MB&sync=5ms");
    pgm_journal_reader *reader = pgm_journal_reader_open(&pgm_host_disk, folder, NULL);
    GThread *follower = g_thread_new("follower", follow, reader);
    send_numbers(source, 1, FOLLOWED / 2);
    assert_true(pgm_close(source, true));
    source = open_socket(PGM_SENDER, "retain=1MB&sync=never");
    send_numbers(source, FOLLOWED / 2 + 1, FOLLOWED);
    assert_true(pgm_close(source, false));
    const char *wrong = g_thread_join(follower);
    assert_string_equal(wrong ? wrong : "nothing", "nothing");
    assert_at_most(pgm_journal_measure(reader), 1000000);
    pgm_journal_reader_close(reader);
}

static void expect_success(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(test_a_program_that_exits_without_closing_loses_nothing)
{
    char *command[] = { "/proc/self/exe", folder, NULL };
    int status;
    assert_true(g_spawn_sync(NULL, command, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL));
    assert_int_equal(status, 0);
    assert_int_equal(summarize().end, 5001);
}

TEST(test_a_child_process_does_not_keep_the_journal_locked)
{
    pgm_sock_t *source = open_socket(PGM_SENDER, "sync=1s");
    int ends[2];
    char byte = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        _exit(write(ends[1], &byte, 1) != 1 || read(ends[1], &byte, 1) != 0);
    }
    assert_int_equal(read(ends[0], &byte, 1), 1);
    assert_true(pgm_close(source, false));
    assert_true(pgm_close(open_socket(PGM_SENDER, "sync=1s"), false));
    close(ends[0]);
    close(ends[1]);
    expect_success(child);
}

int main(int count, char **arguments)
{
    if (count > 1) {
        folder = arguments[1];
        send_numbers(open_socket(PGM_SENDER, "sync=never"), 1, 5000);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        HOST_TEST(test_what_is_sent_leaves_with_no_further_call),
        HOST_TEST(test_a_reader_takes_no_race_with_writing_or_retention_for_damage),
        HOST_TEST(test_a_program_that_exits_without_closing_loses_nothing),
        HOST_TEST(test_a_child_process_does_not_keep_the_journal_locked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
