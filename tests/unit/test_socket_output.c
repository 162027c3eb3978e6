/* What a send call accepted must leave, whatever the program, the kernel and the scheduler do next.
 * The simulator has no exit, and no time passes in it while a call runs. So here a real socket gets
 * a clock and a kernel that the test controls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/sock.h"
#include "loop/worlds.h"

#include <arpa/inet.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define WITH_KERNEL(name) cmocka_unit_test_setup_teardown(name, start_kernel, stop_kernel)

enum { TYPE_AT = 4, STREAM = 200 };

/* Shared with child processes. */
static struct {
    pgm_poller_ops ops;
    pgm_link_ops link_ops;
    int sink; /* takes the opening SPMs */
    uint64_t now;
    uint64_t timer;
    int refusal;
    uint64_t refuses_until;
    uint64_t packet_time; /* for which it refuses after each data packet */
    unsigned data_packets;
} * kernel;

static uint64_t read_clock(pgm_poller *self __attribute__((unused)))
{
    return kernel->now;
}

static void set_timer(pgm_poller *self __attribute__((unused)), uint64_t deadline)
{
    kernel->timer = deadline;
}

static void pass_time(pgm_poller *self __attribute__((unused)),
                      unsigned descriptors __attribute__((unused)), uint64_t deadline)
{
    kernel->now = pgm_max(kernel->now + 1, deadline);
}

static size_t take_packets(pgm_link *self __attribute__((unused)), const pgm_outgoing *packets,
                           size_t count)
{
    size_t taken = 0;
    for (; taken < count && kernel->now >= kernel->refuses_until; taken++) {
        if (packets[taken].bytes[TYPE_AT] != PGM_SPM) {
            kernel->data_packets++;
            kernel->refuses_until = kernel->now + kernel->packet_time;
        }
    }
    errno = kernel->refusal;
    kernel->now += 10;
    return taken;
}

static int start_kernel(void **state __attribute__((unused)))
{
    const struct sockaddr_in loopback = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    kernel = mmap(NULL, sizeof *kernel, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    kernel->sink = socket(AF_INET, SOCK_DGRAM, 0);
    return bind(kernel->sink, (const struct sockaddr *)&loopback, sizeof loopback);
}

static int stop_kernel(void **state __attribute__((unused)))
{
    pgm_use_world(NULL);
    close(kernel->sink);
    return munmap(kernel, sizeof *kernel);
}

static pgm_sock_t *open_source(const char *options)
{
    struct sockaddr_in sink = { 0 };
    char endpoint[200];
    assert_int_equal(getsockname(kernel->sink, (void *)&sink, &(socklen_t){ sizeof sink }), 0);
    (void)snprintf(endpoint, sizeof endpoint,
                   "epgm://127.0.0.1;239.192.0.1:7500?to=127.0.0.1:%u&rate=unlimited&%s",
                   ntohs(sink.sin_port), options);
    pgm_sock_t *sock = pgm_open(endpoint, PGM_SENDER, NULL);
    assert_non_null(sock);
    kernel->now = sock->context.now;
    kernel->ops = *sock->poller->ops;
    kernel->ops.now = read_clock;
    kernel->ops.set_timer = set_timer;
    kernel->ops.wait = pass_time;
    kernel->link_ops = *sock->links.each[0]->ops;
    kernel->link_ops.send = take_packets;
    sock->links.each[0]->ops = &kernel->link_ops;
    sock->poller->ops = &kernel->ops;
    kernel->data_packets = 0;
    kernel->refuses_until = kernel->packet_time = 0;
    return sock;
}

static void send_some(pgm_sock_t *sock, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(pgm_send(sock, "hello", 5, NULL), PGM_IO_STATUS_NORMAL);
}

/* The kernel takes 200 ms over what the socket has accepted. */
static pgm_sock_t *open_backed_up_source(int refusal)
{
    pgm_sock_t *sock = open_source("service=off&nonblock=on&linger=0");
    struct pgm_iovec messages[10];
    for (size_t i = 0; i < 10; i++)
        messages[i] = (struct pgm_iovec){ "hello", 5 };
    kernel->refusal = refusal;
    kernel->packet_time = 20 * PGM_MS;
    assert_int_equal(pgm_send_batch(sock, messages, 10, NULL), PGM_IO_STATUS_NORMAL);
    assert_int_equal(kernel->data_packets, 1);
    return sock;
}

TEST(closing_waits_for_a_kernel_that_is_slow_or_short_of_buffers)
{
    for (int flush = 0; flush < 2; flush++) {
        pgm_close(open_backed_up_source(EAGAIN), flush);
        assert_int_equal(kernel->data_packets, 10);
        pgm_close(open_backed_up_source(ENOBUFS), flush);
        assert_int_equal(kernel->data_packets, 10);
    }
}

TEST(closing_gives_up_on_a_kernel_that_takes_nothing)
{
    pgm_sock_t *sock = open_backed_up_source(EAGAIN);
    const uint64_t began = kernel->now;
    kernel->refuses_until = PGM_NEVER;
    pgm_close(sock, false);
    assert_in_range(kernel->now - began, 1, 200 * PGM_MS);
}

TEST(exit_waits_as_closing_does)
{
    (void)fflush(NULL);
    const pid_t child = fork();
    if (child == 0)
        exit(open_backed_up_source(EAGAIN) == NULL);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(kernel->data_packets, 10);
}

TEST(with_no_thread_a_blocking_send_waits_for_buffers)
{
    pgm_sock_t *sock = open_source("service=off&batch=off");
    kernel->refusal = ENOBUFS;
    kernel->refuses_until = kernel->now + 5 * PGM_MS;
    send_some(sock, 1);
    assert_int_equal(kernel->data_packets, 1);
    pgm_close(sock, false);
}

TEST(with_no_thread_a_later_send_releases_a_bundle_that_is_overdue)
{
    pgm_sock_t *sock = open_source("service=off&bundle=on");
    for (int i = 0; i < 20; i++, kernel->now += PGM_SECOND)
        send_some(sock, 1);
    assert_in_range(kernel->data_packets, 10, 20);
    pgm_close(sock, false);
}

TEST(with_no_thread_a_later_send_releases_a_batch_that_is_overdue)
{
    pgm_sock_t *sock = open_source("service=off");
    unsigned sent = STREAM;
    send_some(sock, STREAM);
    for (; kernel->data_packets + 1 != sent && sent < 2 * STREAM; sent++)
        send_some(sock, 1);
    assert_int_equal(kernel->data_packets + 1, sent);
    kernel->now += PGM_SECOND;
    send_some(sock, 1);
    assert_int_equal(kernel->data_packets, sent + 1);
    pgm_close(sock, false);
}

static void *start_no_thread(pgm_world *self, pgm_sock_t *sock __attribute__((unused)),
                             pgm_error_t **error __attribute__((unused)))
{
    return self;
}

static void stop_no_thread(pgm_world *self, void *service)
{
    assert_ptr_equal(self, service);
}

TEST(a_service_thread_that_stood_back_is_woken_however_late_a_call_ends)
{
    static pgm_world world;
    world = pgm_host_world;
    world.start_service = start_no_thread;
    world.stop_service = stop_no_thread;
    pgm_use_world(&world);
    pgm_sock_t *sock = open_source("");
    pgm_service(sock);
    assert_int_equal(pgm_sock_serve(sock), PGM_WATCH_TIMER);

    kernel->now += 10 * PGM_MS;
    assert_int_equal(pgm_flush(sock), PGM_IO_STATUS_NORMAL);
    assert_in_range(kernel->timer, 0, kernel->now);

    assert_int_equal(pgm_sock_serve(sock), PGM_WATCH_PACKETS);
    assert_in_range(kernel->timer, kernel->now + 100 * PGM_MS, PGM_NEVER);
    pgm_close(sock, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_KERNEL(exit_waits_as_closing_does),
        WITH_KERNEL(closing_waits_for_a_kernel_that_is_slow_or_short_of_buffers),
        WITH_KERNEL(closing_gives_up_on_a_kernel_that_takes_nothing),
        WITH_KERNEL(with_no_thread_a_blocking_send_waits_for_buffers),
        WITH_KERNEL(with_no_thread_a_later_send_releases_a_bundle_that_is_overdue),
        WITH_KERNEL(with_no_thread_a_later_send_releases_a_batch_that_is_overdue),
        WITH_KERNEL(a_service_thread_that_stood_back_is_woken_however_late_a_call_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
