/* With the service thread, pgm_fd() and a GSource wake a program only for a result. The sockets and
 * threads are real, and talk by unicast over loopback. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "loopback.h"

#include <pgm/ext.h>
#include <pgm/gsource.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum { PATIENCE_MS = 20000, MESSAGES = 100, LONGEST = 9000 };

typedef struct feed {
    pgm_sock_t *receiver;
    pgm_sock_t *source;
    GThread *sender;
    unsigned received;
} feed;

static gpointer send_all(gpointer source)
{
    static const char bytes[LONGEST];
    for (unsigned i = 0; i < MESSAGES; i++)
        pgm_send(source, bytes, i % 2 ? LONGEST : 10, NULL);
    return NULL;
}

/* Most packets bring no message: they are SPMs, fragments, or data behind a gap. */
static feed start_feed(void)
{
    const unsigned port = free_port();
    feed self = { .receiver = open_on(port, "unicast=on&drop=10%", PGM_RECEIVER) };
    self.source = open_on(port, "to=127.0.0.1&rate=20Mbit&spm=5ms", PGM_SENDER);
    self.sender = g_thread_new("sender", send_all, self.source);
    return self;
}

static void end_feed(feed *self)
{
    struct pgm_source_stats stats;
    g_thread_join(self->sender);
    assert_true(pgm_get_source_totals(self->receiver, &stats, sizeof stats));
    assert_true(stats.repairs_received > 0 && stats.spms_received > 0);
    pgm_close(self->source, false);
    pgm_close(self->receiver, false);
}

static bool take_one(feed *self)
{
    struct pgm_message message;
    size_t count = 0;
    pgm_recv_batch(self->receiver, &message, 1, MSG_DONTWAIT, &count);
    self->received += (unsigned)count;
    return count == 1;
}

TEST(each_wake_up_of_poll_brings_a_message)
{
    feed self = start_feed();
    struct pollfd polled = { .fd = pgm_fd(self.receiver), .events = POLLIN };
    while (self.received < MESSAGES) {
        assert_int_equal(poll(&polled, 1, PATIENCE_MS), 1);
        assert_true(take_one(&self));
    }
    assert_int_equal(poll(&polled, 1, 30), 0);
    pgm_interrupt(self.receiver);
    assert_int_equal(poll(&polled, 1, 0), 1);
    end_feed(&self);
}

static int watch_edges(pgm_sock_t *sock)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLET };
    const int set = epoll_create1(EPOLL_CLOEXEC);
    assert_int_equal(epoll_ctl(set, EPOLL_CTL_ADD, pgm_fd(sock), &event), 0);
    return set;
}

static void await_edge(int set)
{
    assert_int_equal(epoll_wait(set, &(struct epoll_event){ 0 }, 1, PATIENCE_MS), 1);
}

TEST(a_program_that_reads_to_the_end_on_each_edge_misses_none)
{
    feed self = start_feed();
    const int set = watch_edges(self.receiver);
    while (self.received < MESSAGES) {
        await_edge(set);
        assert_true(take_one(&self));
        while (take_one(&self)) {
        }
    }
    close(set);
    end_feed(&self);
}

static gpointer send_until_refused(gpointer sock)
{
    static const char bytes[1000];
    while (pgm_send(sock, bytes, sizeof bytes, NULL) == PGM_IO_STATUS_NORMAL) {
    }
    return NULL;
}

/* The receiver sends too, to a port where nobody listens. */
static feed open_both_ways(void)
{
    const unsigned port = free_port();
    g_autofree char *options =
        g_strdup_printf("unicast=on&to=127.0.0.1:%u&rate=1Mbit&nonblock=on", free_port());
    feed self = { .receiver = open_on(port, options, PGM_SENDER | PGM_RECEIVER) };
    self.source = open_on(port, "to=127.0.0.1", PGM_SENDER);
    return self;
}

TEST(a_message_is_an_edge_though_another_thread_has_yet_to_send_again)
{
    feed self = open_both_ways();
    const int set = watch_edges(self.receiver);
    g_thread_join(g_thread_new(NULL, send_until_refused, self.receiver));
    await_edge(set);
    assert_false(take_one(&self));
    pgm_send(self.source, "", 1, NULL);
    await_edge(set);
    assert_true(take_one(&self));
    close(set);
    pgm_close(self.source, false);
    pgm_close(self.receiver, false);
}

TEST(room_to_send_is_an_edge_though_a_message_is_unread)
{
    feed self = open_both_ways();
    const int set = watch_edges(self.receiver);
    pgm_send(self.source, "", 1, NULL);
    await_edge(set);
    send_until_refused(self.receiver);
    await_edge(set);
    close(set);
    pgm_close(self.source, false);
    pgm_close(self.receiver, false);
}

static gboolean on_result(G_GNUC_UNUSED pgm_sock_t *sock, gpointer self)
{
    assert_true(take_one(self));
    return G_SOURCE_CONTINUE;
}

TEST(each_dispatch_of_a_gsource_brings_a_message_and_the_close_removes_it)
{
    feed self = start_feed();
    GSource *source = pgm_gsource_new(self.receiver);
    g_source_set_callback(source, (GSourceFunc)(void (*)(void))on_result, &self, NULL);
    g_source_attach(source, NULL);
    unsigned dispatches = 0;
    while (self.received < MESSAGES)
        dispatches += g_main_context_iteration(NULL, TRUE) != 0;
    assert_int_equal(dispatches, MESSAGES);
    end_feed(&self);
    while (!g_source_is_destroyed(source))
        g_main_context_iteration(NULL, TRUE);
    g_source_unref(source);
}

TEST(a_gsource_with_no_callback_rests_and_leaves_with_its_socket)
{
    pgm_sock_t *sock = open_on(free_port(), "unicast=on", PGM_RECEIVER);
    GSource *source = pgm_gsource_new(sock);
    g_source_attach(source, NULL);
    pgm_interrupt(sock);
    while (g_main_context_iteration(NULL, FALSE)) {
    }
    pgm_close(sock, false);
    while (!g_source_is_destroyed(source))
        g_main_context_iteration(NULL, TRUE);
    g_source_unref(source);
}

TEST(a_refused_send_is_woken_when_it_can_go_on)
{
    static const char bytes[1000];
    const unsigned port = free_port();
    pgm_sock_t *receiver = open_on(port, "unicast=on", PGM_RECEIVER);
    pgm_sock_t *source = open_on(port, "to=127.0.0.1&rate=1Mbit&spm=2ms&nonblock=on", PGM_SENDER);
    struct pollfd polled = { .fd = pgm_fd(source), .events = POLLIN };
    for (int round = 0; round < 10; round++) {
        while (pgm_send(source, bytes, sizeof bytes, NULL) == PGM_IO_STATUS_NORMAL) {
        }
        assert_int_equal(poll(&polled, 1, PATIENCE_MS), 1);
        assert_int_equal(pgm_send(source, bytes, sizeof bytes, NULL), PGM_IO_STATUS_NORMAL);
    }
    pgm_close(source, false);
    pgm_close(receiver, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_wake_up_of_poll_brings_a_message),
        cmocka_unit_test(a_program_that_reads_to_the_end_on_each_edge_misses_none),
        cmocka_unit_test(a_message_is_an_edge_though_another_thread_has_yet_to_send_again),
        cmocka_unit_test(room_to_send_is_an_edge_though_a_message_is_unread),
        cmocka_unit_test(each_dispatch_of_a_gsource_brings_a_message_and_the_close_removes_it),
        cmocka_unit_test(a_gsource_with_no_callback_rests_and_leaves_with_its_socket),
        cmocka_unit_test(a_refused_send_is_woken_when_it_can_go_on),
    };
    alarm(3 * PATIENCE_MS / 1000);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
