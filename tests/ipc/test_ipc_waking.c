/* A ring shows its packets only to a reader that asks: every way to wait must ask, and be woken. */
#include "support.h"

#include <pgm/gsource.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROUNDS = 1500 };

/* No timer may come to the rescue of a wake-up that was lost. */
#define NO_TIMERS "heartbeat=none&spm=1h&loop=off&bundle=off&"

typedef item (*waiter)(pgm_sock_t *sock);

static bool is_result(item next)
{
    return next.status != PGM_IO_STATUS_WOULD_BLOCK && next.status != PGM_IO_STATUS_TIMER_PENDING;
}

static item by_blocking(pgm_sock_t *sock)
{
    return next_item(sock, 0);
}

static item by_polling(pgm_sock_t *sock)
{
    item next;
    do
        assert_int_equal(poll(&(struct pollfd){ pgm_fd(sock), POLLIN, 0 }, 1, PATIENCE_MS), 1);
    while (!is_result(next = next_item(sock, MSG_DONTWAIT)));
    return next;
}

static gboolean take_item(pgm_sock_t *sock, gpointer next)
{
    *(item *)next = next_item(sock, MSG_DONTWAIT);
    return G_SOURCE_CONTINUE;
}

static item by_main_loop(pgm_sock_t *sock)
{
    item next = { .status = PGM_IO_STATUS_WOULD_BLOCK };
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GSource) source = pgm_gsource_new(sock);
    g_source_set_callback(source, (GSourceFunc)(void (*)(void))take_item, &next, NULL);
    g_source_attach(source, context);
    while (!is_result(next))
        g_main_context_iteration(context, TRUE);
    g_source_destroy(source);
    return next;
}

/* The answers come at all moments of the other side's going to sleep. */
static void echo(const char *name)
{
    pgm_sock_t *sock = try_open(name, PGM_SENDER | PGM_RECEIVER, NO_TIMERS);
    for (uint64_t number = 0; number < ROUNDS; number++) {
        const gint64 until = g_get_monotonic_time() + g_random_int_range(0, 1 << number % 8);
        while (g_get_monotonic_time() < until)
            continue;
        send_numbers(sock, number, number + 1, USUAL_SIZE);
        expect_numbers(sock, number, number + 1);
    }
    _exit(0);
}

static void play(waiter wait, const char *options)
{
    const char *name = fresh_name();
    g_autofree char *all = g_strconcat(NO_TIMERS, options, NULL);
    pgm_sock_t *sock = try_open(name, PGM_SENDER | PGM_RECEIVER, all);
    const pid_t child = start_child();
    if (child == 0)
        echo(name);
    for (uint64_t number = 0; number < ROUNDS;) {
        const item next = wait(sock);
        if (next.status == PGM_IO_STATUS_EVENT)
            continue;
        assert_int_equal(next.status, PGM_IO_STATUS_NORMAL);
        assert_int_equal(next.number, number);
        send_numbers(sock, number, number + 1, USUAL_SIZE);
        number++;
    }
    expect_success(child);
    assert_true(pgm_close(sock, false));
}

static void a_blocked_call_is_woken(void **state)
{
    (void)state;
    play(by_blocking, "");
    play(by_blocking, "service=off&busy-poll=off");
}

static void a_descriptor_is_made_readable(void **state)
{
    (void)state;
    play(by_polling, "");
    play(by_polling, "service=off");
}

static void a_main_loop_is_woken(void **state)
{
    (void)state;
    play(by_main_loop, "");
    play(by_main_loop, "service=off");
}

static long count_sleeps(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

static void idle_sockets_neither_wake_nor_spin(void **state)
{
    (void)state;
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "nobody-sends", NULL);
    pgm_sock_t *lonely[] = { open_reader(path, ""), open_reader(fresh_name(), "") };
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "timeout=500ms");
    pgm_sock_t *source = open_source(name, "spm=1h");
    send_numbers(source, 0, 1000, USUAL_SIZE);
    expect_numbers(reader, 0, 1000);
    assert_false(is_result(by_blocking(reader)));

    const long sleeps = count_sleeps();
    const clock_t busy = clock();
    assert_false(is_result(by_blocking(reader)));
    assert_in_range(count_sleeps() - sleeps, 1, 5);
    assert_true(clock() - busy < CLOCKS_PER_SEC / 10);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
    assert_true(pgm_close(lonely[0], false) && pgm_close(lonely[1], false));
    assert_int_equal(rmdir(folder), 0);
}

static void a_reader_that_does_not_sleep_costs_the_source_no_system_call(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "service=off");
    pgm_sock_t *source = open_source(name, "");
    for (uint64_t number = 0; number < 100; number++) {
        send_numbers(source, number, number + 1, USUAL_SIZE);
        expect_numbers(reader, number, number + 1);
    }
    assert_int_equal(stats_of(source).send_calls, 0);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocked_call_is_woken),
        cmocka_unit_test(a_descriptor_is_made_readable),
        cmocka_unit_test(a_main_loop_is_woken),
        cmocka_unit_test(idle_sockets_neither_wake_nor_spin),
        cmocka_unit_test(a_reader_that_does_not_sleep_costs_the_source_no_system_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
