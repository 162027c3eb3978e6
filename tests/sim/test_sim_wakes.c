/* Ending one wait without ending the socket, and messages that do not fit the buffer. */
#include "support.h"

typedef struct pair {
    sim_world *world;
    sim_host *hosts[2];
    pgm_sock_t *source;
    pgm_sock_t *receiver;
    int status;
} pair;

enum { RUNNING = -1 };

static char bytes[100000];

static pair open_pair(const char *options)
{
    pair self = { .world = new_world(1), .status = RUNNING };
    self.receiver = must_open(self.hosts[1] = sim_add_host(self.world), "", PGM_RECEIVER);
    self.source = must_open(self.hosts[0] = sim_add_host(self.world), options, PGM_SENDER);
    return self;
}

static void receive_once(void *data)
{
    pair *self = data;
    self->status = pgm_recv(self->receiver, bytes, sizeof bytes, 0, NULL, NULL);
}

static void send_until_refused(void *data)
{
    pair *self = data;
    int status = PGM_IO_STATUS_NORMAL;
    while (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send(self->source, bytes, 1000, NULL);
    self->status = status;
}

TEST(a_wake_ends_one_receive_and_the_socket_goes_on)
{
    pair self = open_pair("");
    sim_spawn(self.hosts[1], receive_once, &self);
    pgm_wake(self.receiver, PGM_SENDER);
    sim_run_for(self.world, SIM_SECOND);
    assert_int_equal(self.status, RUNNING);
    pgm_wake(self.receiver, PGM_RECEIVER);
    sim_run_for(self.world, SIM_MS);
    assert_int_equal(self.status, PGM_IO_STATUS_TIMER_PENDING);
    send_text(self.source, "later");
    expect_text(self.receiver, "later");
}

TEST(a_wake_that_comes_early_is_not_missed)
{
    pair self = open_pair("");
    pgm_wake(self.receiver, PGM_RECEIVER);
    receive_once(&self);
    assert_int_not_equal(self.status, PGM_IO_STATUS_NORMAL);
    send_text(self.source, "later");
    expect_text(self.receiver, "later");
}

TEST(a_wake_ends_one_send)
{
    pair self = open_pair("rate=1kbit");
    sim_spawn(self.hosts[0], send_until_refused, &self);
    sim_run_for(self.world, SIM_SECOND);
    pgm_wake(self.source, PGM_SENDER);
    sim_run_for(self.world, SIM_MS);
    assert_int_equal(self.status, PGM_IO_STATUS_RATE_LIMITED);
    send_text(self.source, "later");
}

TEST(a_wake_in_the_middle_of_a_message_shows_in_the_next_send)
{
    pair self = open_pair("rate=100kbit");
    pgm_wake(self.source, PGM_SENDER);
    assert_int_equal(pgm_send(self.source, bytes, sizeof bytes, NULL), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_send(self.source, "x", 1, NULL), PGM_IO_STATUS_RATE_LIMITED);
}

TEST(a_send_on_a_dead_link_times_out_and_says_why)
{
    pair self = open_pair("send-timeout=2s&rate=unlimited");
    const uint64_t start = sim_now(self.world);
    self.hosts[0]->is_down[0] = true;
    send_until_refused(&self);
    assert_int_equal(self.status, PGM_IO_STATUS_RATE_LIMITED);
    assert_between(sim_now(self.world) - start, 2 * SIM_SECOND, 2.1 * SIM_SECOND);
    assert_non_null(strstr(pgm_last_error(), "the link is down"));
}

TEST(timeouts_change_between_calls_even_if_the_environment_gave_them)
{
    setenv("PGM_OPTIONS", "timeout=1h&send-timeout=1h", 1);
    pair self = open_pair("rate=unlimited");
    unsetenv("PGM_OPTIONS");
    self.hosts[0]->is_down[0] = true;
    for (uint64_t limit = 100 * SIM_MS; limit < SIM_SECOND; limit *= 3) {
        assert_true(
            pgm_setsockopt(self.receiver, IPPROTO_PGM, PGM_SO_TIMEOUT, &limit, sizeof limit));
        assert_true(
            pgm_setsockopt(self.source, IPPROTO_PGM, PGM_SO_SEND_TIMEOUT, &limit, sizeof limit));
        const uint64_t start = sim_now(self.world);
        receive_once(&self);
        assert_between(sim_now(self.world) - start, limit, limit + 10 * SIM_MS);
        send_until_refused(&self);
        assert_between(sim_now(self.world) - start, 2 * limit, 2 * limit + 20 * SIM_MS);
    }
}

TEST(a_message_that_has_begun_when_time_runs_out_is_taken_whole)
{
    pair self = open_pair("send-timeout=100ms&rate=1Mbit");
    size_t length = 0;
    assert_int_equal(pgm_send(self.source, bytes, sizeof bytes, NULL), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_send(self.source, "x", 1, NULL), PGM_IO_STATUS_RATE_LIMITED);
    assert_int_equal(pgm_recv(self.receiver, bytes, sizeof bytes, 0, &length, NULL),
                     PGM_IO_STATUS_NORMAL);
    assert_int_equal(length, sizeof bytes);
}

static size_t receive_into_four(const pair *self, int flags)
{
    size_t length = 0;
    assert_int_equal(pgm_recv(self->receiver, bytes, 4, flags, &length, NULL),
                     PGM_IO_STATUS_NORMAL);
    return length;
}

TEST(a_message_that_is_cut_shows)
{
    const pair self = open_pair("");
    struct pgm_socket_stats stats;
    send_text(self.source, "0123456789");
    send_text(self.source, "abcdef");
    send_text(self.source, "fits");
    assert_int_equal(receive_into_four(&self, MSG_PEEK | MSG_TRUNC), 10);
    assert_int_equal(receive_into_four(&self, MSG_TRUNC), 10);
    assert_memory_equal(bytes, "0123", 4);
    assert_int_equal(receive_into_four(&self, 0), 4);
    assert_non_null(strstr(pgm_last_error(), "6 bytes was cut"));
    assert_int_equal(receive_into_four(&self, MSG_TRUNC), 4);
    assert_true(pgm_get_stats(self.receiver, &stats, sizeof stats));
    assert_int_equal(stats.messages_truncated, 2);
}

static size_t receive_vector(const pair *self, int flags)
{
    struct pgm_msgv_t entries[3];
    size_t length = 0;
    assert_int_equal(pgm_recvmsgv(self->receiver, entries, flags ? 3 : 1, flags, &length, NULL),
                     PGM_IO_STATUS_NORMAL);
    assert_true(!flags || entries[1].msgv_len == 0);
    assert_int_equal(*(char *)entries[0].msgv_skb[0]->data, length % 128);
    return length;
}

TEST(no_receive_call_takes_a_message_that_it_was_asked_to_leave)
{
    static const size_t lengths[] = { 10, 20, 5000, sizeof bytes };
    const pair self = open_pair("bundle=on&bundle-delay=1ms");
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        bytes[0] = (char)(lengths[i] % 128);
        assert_int_equal(pgm_send(self.source, bytes, lengths[i], NULL), PGM_IO_STATUS_NORMAL);
    }
    sim_run_for(self.world, SIM_SECOND);
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        assert_int_equal(
            pgm_recv_batch(self.receiver, &(struct pgm_message){ 0 }, 1, MSG_PEEK, &(size_t){ 0 }),
            PGM_IO_STATUS_ERROR);
        assert_int_equal(receive_vector(&self, MSG_PEEK), lengths[i]);
        assert_int_equal(receive_vector(&self, MSG_PEEK), lengths[i]);
        assert_int_equal(receive_vector(&self, 0), lengths[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_wake_ends_one_receive_and_the_socket_goes_on),
        SIM_TEST(a_wake_that_comes_early_is_not_missed),
        SIM_TEST(a_wake_ends_one_send),
        SIM_TEST(a_wake_in_the_middle_of_a_message_shows_in_the_next_send),
        SIM_TEST(a_send_on_a_dead_link_times_out_and_says_why),
        SIM_TEST(timeouts_change_between_calls_even_if_the_environment_gave_them),
        SIM_TEST(a_message_that_has_begun_when_time_runs_out_is_taken_whole),
        SIM_TEST(a_message_that_is_cut_shows),
        SIM_TEST(no_receive_call_takes_a_message_that_it_was_asked_to_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
