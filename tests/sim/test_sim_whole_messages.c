/* A send call takes all that it is offered or nothing, whatever comes between its tries. */
#include "support.h"

enum { LARGE = 200000 };

typedef struct pair {
    sim_world *world;
    sim_host *source_host;
    pgm_sock_t *source;
    pgm_sock_t *receiver;
} pair;

static uint8_t bytes[LARGE];

static pair open_pair(const char *options)
{
    pair self = { .world = new_world(1) };
    self.receiver = must_open(sim_add_host(self.world), "timeout=60s&congestion=on", PGM_RECEIVER);
    self.source_host = sim_add_host(self.world);
    self.source = must_open(self.source_host, options, PGM_SENDER);
    return self;
}

static bool offer(const pair *self, const void *message, size_t length)
{
    const int status = pgm_send(self->source, message, length, NULL);
    assert_int_not_equal(status, PGM_IO_STATUS_ERROR);
    return status == PGM_IO_STATUS_NORMAL;
}

static bool offer_large(const pair *self, char filling)
{
    memset(bytes + 1000, filling, LARGE - 1000); /* they all begin alike */
    const bool is_taken = offer(self, bytes, LARGE);
    memset(bytes + 1000, '?', LARGE - 1000);
    return is_taken;
}

static void expect_large(const pair *self, char filling)
{
    struct pgm_message message;
    size_t count = 0;
    assert_int_equal(pgm_recv_batch(self->receiver, &message, 1, 0, &count), PGM_IO_STATUS_NORMAL);
    assert_int_equal(message.length, LARGE);
    memset(bytes + 1000, filling, LARGE - 1000);
    assert_memory_equal(message.data, bytes, LARGE);
}

TEST(large_messages_arrive_among_heartbeats_exactly_as_they_were_taken)
{
    static const char *const limits[] = { "rate=20Mbit", "rate=20Mbit&bundle=on", "congestion=on",
                                          "rate=unlimited&flow=on&window=50" };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        g_autofree char *options = g_strconcat("nonblock=on&", limits[i], NULL);
        g_autoptr(GString) taken = g_string_new("");
        const pair self = open_pair(options);
        for (unsigned turn = 0, large = 0; large < 5; turn++) {
            const char filling = (char)('A' + turn % 26); /* no try repeats the one before */
            if (offer_large(&self, filling)) {
                g_string_append_c(taken, filling);
                large++;
            }
            if (offer(&self, "h", 1))
                g_string_append_c(taken, 'h');
            sim_run_for(self.world, SIM_MS);
            assert_at_most(turn, 10000);
        }
        for (const char *what = taken->str; *what; what++) {
            if (*what == 'h')
                expect_text(self.receiver, "h");
            else
                expect_large(&self, *what);
        }
    }
}

TEST(a_vector_is_taken_once_and_nothing_comes_between_its_messages)
{
    const pair self = open_pair("rate=100kbit&nonblock=on");
    const struct pgm_iovec vector[] = { { "1", 1 }, { "2", 1 }, { "3", 1 } };
    assert_int_equal(pgm_sendv(self.source, vector, 3, false, NULL), PGM_IO_STATUS_NORMAL);
    assert_int_equal(pgm_sendv(self.source, vector, 3, false, NULL), PGM_IO_STATUS_RATE_LIMITED);
    while (!offer(&self, "h", 1))
        sim_run_for(self.world, SIM_MS);
    for (const char *text = "123h"; *text; text++)
        expect_text(self.receiver, (char[]){ *text, 0 });
}

TEST(the_rest_of_a_message_keeps_to_the_rate)
{
    const pair self = open_pair("rate=1Mbit&nonblock=on");
    const uint64_t start = sim_now(self.world);
    assert_true(offer_large(&self, 'a'));
    assert_int_equal(pgm_flush(self.source), PGM_IO_STATUS_WOULD_BLOCK);
    expect_large(&self, 'a');
    assert_between(sim_now(self.world) - start, 1.6 * SIM_SECOND, 1.8 * SIM_SECOND);
    assert_int_equal(pgm_flush(self.source), PGM_IO_STATUS_NORMAL);
}

TEST(a_flushing_close_sends_the_rest_of_a_message_however_long_that_takes)
{
    const pair self = open_pair("rate=50kbit&nonblock=on&service=off&linger=1s");
    assert_true(offer_large(&self, 'a'));
    assert_true(pgm_close(self.source, true));
    expect_large(&self, 'a');
}

TEST(any_close_waits_for_receivers_that_hold_back_the_rest_of_a_message)
{
    pair self = open_pair("congestion=on&nonblock=on");
    self.source_host->out[0].delay = 80 * SIM_MS;
    assert_true(offer_large(&self, 'a'));
    assert_true(pgm_close(self.source, false));
    expect_large(&self, 'a');
}

TEST(a_stream_that_ends_without_all_that_it_took_is_aborted)
{
    struct pgm_iovec vector[PGM_MAX_FRAGMENTS];
    for (size_t i = 0; i < G_N_ELEMENTS(vector); i++)
        vector[i] = (struct pgm_iovec){ bytes, 1000 };
    for (int is_interrupted = 0; is_interrupted < 2; is_interrupted++) {
        const pair self = open_pair("rate=1kbit&nonblock=on");
        pgm_sock_t *watcher = must_open(sim_add_host(self.world), "events=on", PGM_RECEIVER);
        const uint64_t start = sim_now(self.world);
        assert_int_equal(pgm_sendv(self.source, vector, 16, false, NULL), PGM_IO_STATUS_NORMAL);
        if (is_interrupted) {
            pgm_interrupt(self.source);
            assert_false(pgm_finish(self.source));
        }
        assert_true(pgm_close(self.source, false));
        assert_at_most(sim_now(self.world) - start, 11 * SIM_SECOND);
        assert_int_equal(next_event(watcher).type, PGM_EVENT_SOURCE_STARTED);
        assert_int_equal(next_event(watcher).type, PGM_EVENT_SOURCE_ABORTED);
    }
}

TEST(with_no_thread_a_vector_needs_no_further_call)
{
    const pair self = open_pair("rate=1kbit&nonblock=on&service=off&batch=off");
    const struct pgm_iovec vector[] = { { "1", 1 }, { "2", 1 }, { "3", 1 } };
    assert_int_equal(pgm_sendv(self.source, vector, 3, false, NULL), PGM_IO_STATUS_NORMAL);
    for (const char *text = "123"; *text; text++)
        expect_text(self.receiver, (char[]){ *text, 0 });
}

TEST(a_reservation_does_not_land_inside_a_message)
{
    const pair self = open_pair("rate=1Mbit&nonblock=on");
    void *room = NULL;
    assert_int_equal(pgm_send_reserve(self.source, 1, &room), PGM_IO_STATUS_NORMAL);
    assert_true(offer_large(&self, 'a'));
    *(char *)room = 'r';
    assert_int_equal(pgm_send_commit(self.source, 1), PGM_IO_STATUS_NORMAL);
    expect_large(&self, 'a');
    expect_text(self.receiver, "r");
}

TEST(a_batch_of_bundled_messages_keeps_to_max_message)
{
    const pair self = open_pair("bundle=on&max-message=10");
    const struct pgm_iovec messages[] = { { "short", 5 }, { bytes, 11 }, { "never", 5 } };
    size_t sent = 0;
    assert_int_equal(pgm_send_batch(self.source, messages, 3, &sent), PGM_IO_STATUS_ERROR);
    assert_int_equal(sent, 1);
    assert_non_null(strstr(pgm_last_error(), "max-message"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST_OF_BOTH_CONTROLLERS(
            large_messages_arrive_among_heartbeats_exactly_as_they_were_taken),
        SIM_TEST(a_vector_is_taken_once_and_nothing_comes_between_its_messages),
        SIM_TEST(the_rest_of_a_message_keeps_to_the_rate),
        SIM_TEST(a_flushing_close_sends_the_rest_of_a_message_however_long_that_takes),
        SIM_TEST_OF_BOTH_CONTROLLERS(
            any_close_waits_for_receivers_that_hold_back_the_rest_of_a_message),
        SIM_TEST(a_stream_that_ends_without_all_that_it_took_is_aborted),
        SIM_TEST(with_no_thread_a_vector_needs_no_further_call),
        SIM_TEST(a_reservation_does_not_land_inside_a_message),
        SIM_TEST(a_batch_of_bundled_messages_keeps_to_max_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
