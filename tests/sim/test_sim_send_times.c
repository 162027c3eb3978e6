/* send-timestamps: each message's time, the percentiles, and doubts about the clocks. */
#include "script.h"

#include "engine/sock.h"

typedef struct feed {
    sim_world *world;
    sim_host *here;
    sim_host *there;
    pgm_sock_t *receiver;
    pgm_sock_t *source;
    uint64_t received;
} feed;

static uint64_t time_of_day_ns(pgm_sock_t *sock)
{
    return sock->poller->ops->wall_clock(sock->poller) * 1000;
}

/* Each message starts with the time at which it was sent. */
static bool read_and_check(void *data)
{
    feed *self = data;
    struct pgm_message messages[7];
    size_t count = 0;
    const int status = pgm_recv_batch(self->receiver, messages, 7, MSG_DONTWAIT, &count);
    assert_int_not_equal(status, PGM_IO_STATUS_RESET);
    for (size_t i = 0; i < count; i++) {
        struct pgm_message_info info;
        assert_true(pgm_get_message_info(&messages[i], &info, sizeof info));
        assert_memory_equal(messages[i].data, &info.sent_ns, sizeof info.sent_ns);
    }
    self->received += count;
    return count > 0;
}

static void open_hosts(feed *self, uint64_t delay)
{
    *self = (feed){ .world = new_world(1) };
    self->here = sim_add_host(self->world);
    self->there = sim_add_host(self->world);
    self->here->in[0].delay = self->here->out[0].delay = delay;
}

static void open_sockets(feed *self, const char *options)
{
    g_autofree char *stamped = g_strconcat("send-timestamps=on&", options, NULL);
    self->receiver = must_open(self->here, options, PGM_RECEIVER);
    self->source = must_open(self->there, stamped, PGM_SENDER);
    sim_add_watch(self->world, self->receiver, SIM_FD(RESULT), read_and_check, self);
}

static void send_some(feed *self, unsigned count, size_t longest, uint64_t interval)
{
    static uint64_t bytes[5000];
    uint64_t random = 1;
    for (unsigned i = 0; i < count; i++) {
        bytes[0] = time_of_day_ns(self->source);
        const size_t length = sizeof *bytes + sim_random(&random) % (longest - sizeof *bytes);
        assert_int_equal(pgm_send(self->source, bytes, length, NULL), PGM_IO_STATUS_NORMAL);
        sim_run_for(self->world, interval);
    }
}

TEST(each_message_keeps_its_own_time_through_repairs_parity_bundles_and_fragments)
{
    const struct {
        const char *options;
        size_t longest;
    } cases[] = {
        { "rate=1Gbit", 1500 },
        { "rate=1Gbit", 40000 },
        { "rate=1Gbit&order=arrival", 5000 },
        { "bundle=on&bundle-delay=5ms", 200 },
        { "rate=1Gbit&bundle=on&bundle-delay=5ms", 1600 },
        { "rate=1Gbit&fec=8+2", 5000 },
        { "rate=1Gbit&fec=8", 1500 },
        { "rate=1Gbit&fec=4+1&bundle=on&bundle-delay=2ms", 500 },
        { "congestion=on&fec=8+2&mtu=300", 1000 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        feed self;
        open_hosts(&self, 100);
        open_sockets(&self, cases[i].options);
        self.here->in[0].loss = 0.1;
        send_some(&self, 500, cases[i].longest, 300);
        sim_run_for(self.world, 3 * SIM_SECOND);
        const struct pgm_source_stats stats = totals_of(self.receiver);
        assert_exactly(self.received, 500);
        assert_exactly(stats.messages_timed, 500);
        assert_at_least(strstr(cases[i].options, "fec") ? stats.rebuilt_from_parity
                                                        : stats.repairs_received,
                        1);
    }
}

TEST(the_rest_of_a_long_message_keeps_the_time_of_its_own_call)
{
    static uint64_t bytes[20000];
    feed self;
    open_hosts(&self, 100);
    open_sockets(&self, "rate=10Mbit&nonblock=on&fec=8+1");
    self.here->in[0].loss = 0.05;
    for (int sent = 0; sent < 3; sim_run_for(self.world, SIM_MS)) {
        bytes[0] = time_of_day_ns(self.source);
        sent += pgm_send(self.source, bytes, sizeof bytes, NULL) == PGM_IO_STATUS_NORMAL;
    }
    sim_run_for(self.world, SIM_SECOND);
    assert_exactly(self.received, 3);
}

TEST(a_source_that_does_not_ask_sends_no_time)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    send_text(must_open(sim_add_host(world), "", PGM_SENDER), "plain");
    struct pgm_message message;
    struct pgm_message_info info = { .sent_ns = 1 };
    size_t count;
    assert_int_equal(pgm_recv_batch(receiver, &message, 1, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_true(pgm_get_message_info(&message, &info, sizeof info));
    assert_exactly(info.sent_ns, 0);
    assert_exactly(totals_of(receiver).messages_timed + totals_of(receiver).clock_doubts, 0);
    assert_false(pgm_get_message_info(NULL, &info, sizeof info));
}

TEST(percentiles_show_the_path_and_the_repairs_and_then_forget_them)
{
    feed self;
    open_hosts(&self, 2 * SIM_MS);
    open_sockets(&self, "order=arrival");
    self.here->in[0].loss = 0.03;
    send_some(&self, 3000, 100, SIM_MS);
    struct pgm_source_stats stats = totals_of(self.receiver);
    assert_between(stats.delivery_p50_us, 1980, 2120);
    assert_between(stats.delivery_p90_us, 1980, 2120);
    assert_between(stats.delivery_p99_us, 7000, 20000);
    assert_between(stats.delivery_p999_us, stats.delivery_p99_us, stats.delivery_max_us);
    assert_between(stats.delivery_time_us, 2100 * stats.messages_timed,
                   2500 * stats.messages_timed);
    assert_exactly(stats.clock_doubts, 0);
    self.here->in[0].loss = 0;
    send_some(&self, 200, 100, 100 * SIM_MS);
    stats = totals_of(self.receiver);
    assert_between(stats.delivery_max_us, 2000, 2100);
}

TEST(the_wait_for_a_slow_program_counts)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    send_text(must_open(sim_add_host(world), "send-timestamps=on", PGM_SENDER), "waits");
    sim_run_for(world, 700 * SIM_MS);
    expect_text(receiver, "waits");
    assert_exactly(totals_of(receiver).delivery_max_us, 700 * SIM_MS);
    assert_between(totals_of(receiver).delivery_p50_us, 679 * SIM_MS, 700 * SIM_MS);
}

static uint64_t doubts_with(int64_t source_error, bool is_source_unsure, bool is_receiver_unsure)
{
    feed self;
    open_hosts(&self, SIM_MS);
    self.there->clock_error = source_error;
    self.there->is_unsynchronised = is_source_unsure;
    self.here->is_unsynchronised = is_receiver_unsure;
    open_sockets(&self, "rate=1Mbit");
    send_some(&self, 10, 100, 20 * SIM_MS);
    const struct pgm_source_stats stats = totals_of(self.receiver);
    assert_exactly(stats.negative_times, source_error > 1100 ? 10 : 0);
    return stats.clock_doubts;
}

TEST(clocks_that_disagree_or_are_not_kept_right_are_doubted)
{
    assert_exactly(doubts_with(0, false, false), 0);
    assert_exactly(doubts_with(-500, false, false), 0);
    assert_exactly(doubts_with(1500, false, false), PGM_CLOCK_NEGATIVE_TIMES);
    assert_exactly(doubts_with(-4000, false, false), PGM_CLOCK_OVER_ROUND_TRIP);
    assert_exactly(doubts_with(-86400000000, false, false), PGM_CLOCK_OVER_ROUND_TRIP);
    assert_exactly(doubts_with(0, true, false), PGM_CLOCK_SOURCE_UNSYNCHRONISED);
    assert_exactly(doubts_with(0, false, true), PGM_CLOCK_RECEIVER_UNSYNCHRONISED);
}

TEST(a_doubt_lasts_as_long_as_the_times_that_it_spoils)
{
    feed self;
    open_hosts(&self, SIM_MS);
    self.there->clock_error = -50000;
    open_sockets(&self, "rate=1Mbit");
    send_some(&self, 10, 100, 100 * SIM_MS);
    self.there->clock_error = 0;
    send_some(&self, 10, 100, 100 * SIM_MS);
    assert_exactly(totals_of(self.receiver).clock_doubts, PGM_CLOCK_OVER_ROUND_TRIP);
    send_some(&self, 200, 100, 100 * SIM_MS);
    assert_exactly(totals_of(self.receiver).clock_doubts, 0);
    assert_at_most(totals_of(self.receiver).delivery_max_us, 1100);
}

TEST(one_host_is_always_trusted)
{
    feed self;
    open_hosts(&self, SIM_MS);
    self.there = self.here;
    self.here->is_unsynchronised = true;
    open_sockets(&self, "rate=1Mbit");
    send_some(&self, 10, 100, 20 * SIM_MS);
    assert_exactly(totals_of(self.receiver).messages_timed, 10);
    assert_exactly(totals_of(self.receiver).clock_doubts, 0);
}

TEST(a_bundle_too_short_for_its_delays_takes_the_packets_time)
{
    script play = with_receiver("");
    say_spm(&play, 0);
    pgm_packet bundle = data_packet(&play, PGM_ODATA, 0);
    bundle.is_private = true;
    bundle.payload = (const uint8_t *)"\0\2\0\0\0\0";
    bundle.payload_length = 6;
    bundle.has = PGM_HAS_SENT;
    bundle.sent_ns = UINT64_MAX;
    say(&play, &bundle);
    struct pgm_message messages[2];
    struct pgm_message_info info;
    size_t count;
    assert_int_equal(pgm_recv_batch(play.sock, messages, 2, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_true(pgm_get_message_info(&messages[1], &info, sizeof info));
    assert_true(info.sent_ns == UINT64_MAX);
    assert_has(totals_of(play.sock).clock_doubts, PGM_CLOCK_NEGATIVE_TIMES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(each_message_keeps_its_own_time_through_repairs_parity_bundles_and_fragments),
        SIM_TEST(the_rest_of_a_long_message_keeps_the_time_of_its_own_call),
        SIM_TEST(a_source_that_does_not_ask_sends_no_time),
        SIM_TEST(percentiles_show_the_path_and_the_repairs_and_then_forget_them),
        SIM_TEST(the_wait_for_a_slow_program_counts),
        SIM_TEST(clocks_that_disagree_or_are_not_kept_right_are_doubted),
        SIM_TEST(a_doubt_lasts_as_long_as_the_times_that_it_spoils),
        SIM_TEST(one_host_is_always_trusted),
        SIM_TEST(a_bundle_too_short_for_its_delays_takes_the_packets_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
