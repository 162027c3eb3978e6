#include "support.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST = 16 << 20 };

const char *fresh_name(void)
{
    static char name[64];
    (void)snprintf(name, sizeof name, "test-%d-%08x", getpid(), g_random_int());
    return name;
}

pgm_sock_t *try_open(const char *name, int roles, const char *options)
{
    g_autofree char *endpoint =
        g_strdup_printf("ipc://%s?events=on&timeout=%dms&%s", name, PATIENCE_MS, options);
    return pgm_open(endpoint, roles, NULL);
}

static pgm_sock_t *must_open(const char *name, int roles, const char *options)
{
    pgm_sock_t *sock = try_open(name, roles, options);
    if (!sock)
        fail_msg("%s", pgm_last_error());
    return sock;
}

pgm_sock_t *open_source(const char *name, const char *options)
{
    return must_open(name, PGM_SENDER, options);
}

pgm_sock_t *open_reader(const char *name, const char *options)
{
    return must_open(name, PGM_RECEIVER, options);
}

void expect_refusal(const char *endpoint, int roles, const char *words)
{
    pgm_error_t *error = NULL;
    assert_null(pgm_open(endpoint, roles, &error));
    if (!strstr(error->message, words))
        fail_msg("%s: %s", endpoint, error->message);
    pgm_error_free(error);
}

static uint64_t word_of(uint64_t number, size_t place)
{
    return number + place * UINT64_C(0x9e3779b97f4a7c15);
}

int send_number(pgm_sock_t *source, uint64_t number, size_t size)
{
    static uint64_t words[LARGEST / sizeof(uint64_t)];
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = word_of(number, i);
    return pgm_send(source, words, size, NULL);
}

void send_numbers(pgm_sock_t *source, uint64_t first, uint64_t end, size_t size)
{
    for (uint64_t number = first; number < end; number++)
        assert_int_equal(send_number(source, number, size), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_flush(source), PGM_IO_STATUS_NORMAL);
}

static uint64_t number_of(const struct pgm_message *message)
{
    uint64_t number = UINT64_MAX;
    for (size_t i = 0; i < message->length / sizeof number; i++) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)message->data + i * sizeof word, sizeof word);
        if (i == 0)
            number = word;
        else if (word != word_of(number, i))
            return UINT64_MAX;
    }
    return number;
}

item next_item(pgm_sock_t *sock, int flags)
{
    struct pgm_message message;
    size_t count = 0;
    item next = { .status = pgm_recv_batch(sock, &message, 1, flags, &count) };
    if (next.status == PGM_IO_STATUS_NORMAL) {
        next.number = number_of(&message);
        next.size = message.length;
    } else if (next.status == PGM_IO_STATUS_EVENT || next.status == PGM_IO_STATUS_RESET) {
        (void)pgm_last_event(sock, &next.event);
    }
    return next;
}

void expect_numbers(pgm_sock_t *reader, uint64_t first, uint64_t end)
{
    while (first < end) {
        const item next = next_item(reader, 0);
        if (next.status == PGM_IO_STATUS_EVENT)
            continue;
        assert_int_equal(next.status, PGM_IO_STATUS_NORMAL);
        assert_int_equal(next.number, first);
        first++;
    }
}

struct pgm_event expect_event(pgm_sock_t *sock, uint32_t type)
{
    for (;;) {
        const item next = next_item(sock, 0);
        if (next.event.type == type)
            return next.event;
        assert_int_equal(next.status, PGM_IO_STATUS_EVENT);
    }
}

struct pgm_socket_stats stats_of(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats = { 0 };
    assert_true(pgm_get_stats(sock, &stats, sizeof stats));
    return stats;
}

pid_t start_child(void)
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        /* Or a failure would run the remaining tests a second time. */
        (void)setenv("CMOCKA_TEST_ABORT", "1", 1);
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    return child;
}

void expect_success(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

void kill_child(pid_t child)
{
    int status = 0;
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

unsigned count_entries(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    assert_non_null(listing);
    unsigned count = 0;
    while (g_dir_read_name(listing))
        count++;
    return count;
}

unsigned count_mappings(void)
{
    g_autofree char *maps = NULL;
    assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
    unsigned count = 0;
    for (const char *at = maps; (at = strstr(at + 1, "memfd:pgmcast-r"));)
        count++;
    return count;
}
