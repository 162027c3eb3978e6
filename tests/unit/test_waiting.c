/* How waits end: in pgm_fd(), in a GSource and in blocked calls. The sockets and threads are real,
 * and talk by unicast over loopback. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "loopback.h"

#include "engine/sock.h"

#include <pgm/gsource.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum { PATIENCE_MS = 20000 };

static gboolean receive_one(pgm_sock_t *sock, gpointer status)
{
    char byte;
    *(int *)status = pgm_recv(sock, &byte, 1, MSG_DONTWAIT, NULL, NULL);
    return *(int *)status == PGM_IO_STATUS_NORMAL;
}

static gboolean close_socket(pgm_sock_t *sock, G_GNUC_UNUSED gpointer unused)
{
    return pgm_close(sock, false);
}

static gboolean give_up(G_GNUC_UNUSED gpointer unused)
{
    fail_msg("the source stayed in the loop");
    return G_SOURCE_REMOVE;
}

static GSource *attach(pgm_sock_t *sock, pgm_gsource_func callback, void *data)
{
    GSource *source = pgm_gsource_new(sock);
    g_source_set_callback(source, (GSourceFunc)(void (*)(void))callback, data, NULL);
    g_source_attach(source, NULL);
    return source;
}

static void run_until_removed(GSource *source)
{
    const guint timeout = g_timeout_add(PATIENCE_MS, give_up, NULL);
    while (!g_source_is_destroyed(source))
        g_main_context_iteration(NULL, TRUE);
    g_source_remove(timeout);
    g_source_unref(source);
}

TEST(an_interrupt_wakes_a_program_that_polls)
{
    pgm_sock_t *sock = open_on(free_port(), "unicast=on&service=off", PGM_RECEIVER);
    struct pollfd polled = { .fd = pgm_fd(sock), .events = POLLIN };
    assert_int_equal(poll(&polled, 1, 0), 0);
    pgm_interrupt(sock);
    assert_int_equal(poll(&polled, 1, 0), 1);
    assert_true(pgm_service(sock));
    pgm_close(sock, false);
}

TEST(an_interrupt_reaches_the_callback)
{
    int status = PGM_IO_STATUS_ERROR;
    pgm_sock_t *sock = open_on(free_port(), "unicast=on&service=off", PGM_RECEIVER);
    GSource *source = attach(sock, receive_one, &status);
    pgm_interrupt(sock);
    run_until_removed(source);
    assert_int_equal(status, PGM_IO_STATUS_EOF);
    pgm_close(sock, false);
}

TEST(a_source_with_no_callback_rests_and_leaves_with_its_socket)
{
    pgm_sock_t *sock = open_on(free_port(), "unicast=on&service=off", PGM_RECEIVER);
    GSource *source = attach(sock, NULL, NULL);
    pgm_interrupt(sock);
    g_main_context_iteration(NULL, FALSE);
    g_main_context_iteration(NULL, FALSE);
    assert_false(g_main_context_iteration(NULL, FALSE));
    pgm_close(sock, false);
    run_until_removed(source);
}

TEST(a_callback_may_close_its_socket)
{
    const unsigned port = free_port();
    pgm_sock_t *receiver = open_on(port, "unicast=on&service=off", PGM_RECEIVER);
    pgm_sock_t *sender = open_on(port, "to=127.0.0.1", PGM_SENDER);
    GSource *source = attach(receiver, close_socket, NULL);
    assert_int_equal(pgm_send(sender, "x", 1, NULL), PGM_IO_STATUS_NORMAL);
    run_until_removed(source);
    pgm_close(sender, false);
}

static gpointer receive_until_refused(gpointer sock)
{
    char byte;
    int status = PGM_IO_STATUS_NORMAL;
    while (status == PGM_IO_STATUS_NORMAL)
        status = pgm_recv(sock, &byte, 1, 0, NULL, NULL);
    return GINT_TO_POINTER(status);
}

static gpointer send_for_minutes(gpointer sock)
{
    static const char message[100000];
    return GINT_TO_POINTER(pgm_send(sock, message, sizeof message, NULL));
}

static gpointer finish(gpointer sock)
{
    return GINT_TO_POINTER(pgm_finish(sock));
}

static void await_calls(pgm_sock_t *sock, unsigned count)
{
    for (unsigned inside = 0; inside < count; g_usleep(100)) {
        pgm_sock_lock(sock);
        inside = sock->readers + (sock->next_turn - sock->current_turn);
        pgm_sock_leave(sock);
    }
}

TEST(a_close_ends_every_blocked_call)
{
    for (int round = 0; round < 20; round++) {
        const char *options = round % 2 ? "unicast=on&rate=1kbit&linger=1h"
                                        : "unicast=on&rate=1kbit&linger=1h&service=off";
        pgm_sock_t *sock = open_on(free_port(), options, PGM_SENDER | PGM_RECEIVER);
        GThread *const threads[] = { g_thread_new(NULL, receive_until_refused, sock),
                                     g_thread_new(NULL, send_for_minutes, sock),
                                     g_thread_new(NULL, send_for_minutes, sock) };
        await_calls(sock, 3);
        GThread *finisher = g_thread_new(NULL, finish, sock);
        await_calls(sock, 4);
        assert_true(pgm_close(sock, false));
        for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
            assert_int_equal(GPOINTER_TO_INT(g_thread_join(threads[i])), PGM_IO_STATUS_EOF);
        assert_null(g_thread_join(finisher));
    }
}

/* Until the service thread has read a packet for it. */
static void await_service(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats = { 0 };
    for (int waited = 0; stats.packets_received == 0; waited++, g_usleep(1000)) {
        assert_true(waited < PATIENCE_MS);
        assert_true(pgm_get_stats(sock, &stats, sizeof stats));
    }
}

TEST(a_socket_that_stays_locked_does_not_hold_up_the_others_of_its_thread)
{
    const unsigned ports[] = { free_port(), free_port() };
    pgm_sock_t *receivers[2];
    pgm_sock_t *senders[2];
    for (int i = 0; i < 2; i++)
        receivers[i] = open_on(ports[i], "unicast=on", PGM_RECEIVER);
    pgm_sock_lock(receivers[0]);
    for (int i = 0; i < 2; i++)
        senders[i] = open_on(ports[i], "to=127.0.0.1&service=off", PGM_SENDER);
    await_service(receivers[1]);
    pgm_sock_leave(receivers[0]);
    await_service(receivers[0]);
    for (int i = 0; i < 2; i++)
        assert_true(pgm_close(senders[i], false) && pgm_close(receivers[i], false));
}

static pgm_sock_t *to_wake;

static void wake_reader(G_GNUC_UNUSED int number)
{
    pgm_wake(to_wake, PGM_RECEIVER);
}

static gpointer receive_once(gpointer sock)
{
    char byte;
    return GINT_TO_POINTER(pgm_recv(sock, &byte, 1, 0, NULL, NULL));
}

TEST(a_signal_handler_ends_one_receive_at_a_time)
{
    to_wake = open_on(free_port(), "unicast=on", PGM_RECEIVER);
    assert_true(pgm_fd(to_wake) >= 0);
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = wake_reader }, NULL), 0);
    for (int round = 0; round < 5; round++) {
        GThread *reader = g_thread_new(NULL, receive_once, to_wake);
        await_calls(to_wake, 1);
        assert_int_equal(raise(SIGUSR1), 0);
        assert_int_equal(GPOINTER_TO_INT(g_thread_join(reader)), PGM_IO_STATUS_WOULD_BLOCK);
    }
    assert_true(pgm_close(to_wake, false));
}

static pthread_mutex_t programs_mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint lines_begun;
static atomic_uint lines_done;

static void log_under_mutex(G_GNUC_UNUSED int level, G_GNUC_UNUSED const char *line,
                            G_GNUC_UNUSED void *closure)
{
    lines_begun++;
    pthread_mutex_lock(&programs_mutex);
    lines_done++;
    pthread_mutex_unlock(&programs_mutex);
}

/* Every call here would hang if the handler ran under a lock, in the caller or in the service
 * thread. */
TEST(a_log_handler_may_wait_for_a_mutex_that_is_held_around_calls)
{
    const unsigned port = free_port();
    pgm_sock_t *receiver = open_on(port, "unicast=on&timeout=20s", PGM_RECEIVER);
    pgm_sock_t *source = open_on(port, "to=127.0.0.1&bundle=on", PGM_SENDER);
    pgm_log_set_handler(log_under_mutex, NULL);
    pthread_mutex_lock(&programs_mutex);
    pgm_sock_lock(source);
    pgm_announce_own(&source->context, PGM_EVENT_LINK_DOWN, NULL, ENETDOWN);
    pgm_sock_leave(source);
    while (lines_begun == 0)
        g_usleep(100);

    assert_int_equal(pgm_send(source, "x", 1, NULL), PGM_IO_STATUS_NORMAL);
    assert_int_equal(GPOINTER_TO_INT(receive_once(receiver)), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_send(source, NULL, 1, NULL), PGM_IO_STATUS_ERROR);
    assert_true(pgm_close(source, false));
    assert_int_equal(lines_done, 0);
    pthread_mutex_unlock(&programs_mutex);
    while (lines_done < 2)
        g_usleep(100);
    assert_true(pgm_close(receiver, false));
    pgm_log_set_handler(NULL, NULL);
}

static gpointer close_at_the_end(gpointer sock)
{
    char byte;
    while (pgm_recv(sock, &byte, 1, MSG_DONTWAIT, NULL, NULL) != PGM_IO_STATUS_EOF)
        g_thread_yield();
    return GINT_TO_POINTER(pgm_close(sock, false));
}

/* Under the sanitizers, this finds any use of the socket after the close. */
TEST(the_thread_that_is_interrupted_may_close_at_once)
{
    for (int round = 0; round < 20; round++) {
        pgm_sock_t *sock = open_on(free_port(), "unicast=on&service=off", PGM_RECEIVER);
        GThread *thread = g_thread_new(NULL, close_at_the_end, sock);
        pgm_interrupt(sock);
        assert_non_null(g_thread_join(thread));
    }
}

static gpointer serve_once(gpointer sock)
{
    (void)pgm_service(sock);
    return NULL;
}

TEST(one_thread_does_not_take_the_news_that_another_may_send_again)
{
    pgm_sock_t *sock = open_on(free_port(), "to=127.0.0.1&rate=1Mbit&nonblock=on", PGM_SENDER);
    struct pollfd polled = { pgm_fd(sock), POLLIN, 0 };
    static const char message[1000];
    while (pgm_send(sock, message, sizeof message, NULL) == PGM_IO_STATUS_NORMAL)
        continue;
    assert_int_equal(poll(&polled, 1, PATIENCE_MS), 1);
    /* However long this machine takes to start a thread. */
    pgm_sock_lock(sock);
    sock->resumable_at += PATIENCE_MS * PGM_MS;
    pgm_sock_leave(sock);
    g_thread_join(g_thread_new(NULL, serve_once, sock));
    assert_int_equal(poll(&polled, 1, 0), 1);
    (void)pgm_service(sock);
    assert_int_equal(poll(&polled, 1, 0), 0);
    pgm_close(sock, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interrupt_wakes_a_program_that_polls),
        cmocka_unit_test(an_interrupt_reaches_the_callback),
        cmocka_unit_test(a_source_with_no_callback_rests_and_leaves_with_its_socket),
        cmocka_unit_test(a_callback_may_close_its_socket),
        cmocka_unit_test(a_close_ends_every_blocked_call),
        cmocka_unit_test(a_socket_that_stays_locked_does_not_hold_up_the_others_of_its_thread),
        cmocka_unit_test(a_signal_handler_ends_one_receive_at_a_time),
        cmocka_unit_test(a_log_handler_may_wait_for_a_mutex_that_is_held_around_calls),
        cmocka_unit_test(the_thread_that_is_interrupted_may_close_at_once),
        cmocka_unit_test(one_thread_does_not_take_the_news_that_another_may_send_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
