/* Calls that overlap, come late, or cannot take what has come. */
#include "support.h"

enum { OVER_AN_ENTRY = PGM_MAX_FRAGMENTS * UINT16_MAX + 1 };

typedef struct pair {
    sim_world *world;
    sim_host *source_host;
    pgm_sock_t *source;
    pgm_sock_t *receiver;
    int status;
} pair;

static uint8_t bytes[OVER_AN_ENTRY];

static pair open_pair(const char *source_options, bool is_receiver_classic)
{
    pair self = { .world = new_world(1) };
    sim_host *far = sim_add_host(self.world);
    self.receiver = is_receiver_classic ? sim_open_classic(far, "", PGM_RECEIVER, AF_INET, 0)
                                        : must_open(far, "", PGM_RECEIVER);
    self.source_host = sim_add_host(self.world);
    self.source = must_open(self.source_host, source_options, PGM_SENDER);
    return self;
}

static void send_twice(void *data)
{
    pair *self = data;
    pgm_send(self->source, bytes, 1000, NULL);
    self->status = pgm_send(self->source, bytes, 1000, NULL);
}

TEST(an_abort_ends_a_blocked_send)
{
    pair self = open_pair("rate=100kbit&heartbeat=none", false);
    struct pgm_socket_stats stats;
    sim_spawn(self.source_host, send_twice, &self);
    sim_run_for(self.world, 10 * SIM_MS);
    assert_true(pgm_abort(self.source, 1));
    sim_run_for(self.world, SIM_SECOND);
    assert_int_equal(self.status, PGM_IO_STATUS_EOF);
    assert_true(pgm_get_stats(self.source, &stats, sizeof stats));
    assert_int_equal(stats.messages_sent, 1);
}

/* libzmq aborts on ERROR, and no libpgm program knows how to get past such a message. */
TEST(a_libpgm_program_is_told_that_a_message_too_large_for_it_is_lost)
{
    pair self = open_pair("rate=100Mbit", true);
    assert_int_equal(pgm_send(self.source, bytes, OVER_AN_ENTRY, NULL), PGM_IO_STATUS_NORMAL);
    send_text(self.source, "next");

    struct pgm_msgv_t entry;
    struct pgm_event loss = { 0 };
    size_t length = 0;
    while ((self.status = pgm_recvmsg(self.receiver, &entry, 0, &length, NULL)) ==
           PGM_IO_STATUS_RESET)
        pgm_last_event(self.receiver, &loss);
    assert_int_equal(self.status, PGM_IO_STATUS_NORMAL);
    assert_int_equal(length, strlen("next"));
    assert_has(loss.causes, PGM_LOSS_TOO_LARGE);
}

TEST(ignoring_a_source_drops_what_is_held_from_before_its_restarts)
{
    pair self = open_pair("", false);
    pgm_tsi_t tsi;
    for (int life = 0; life < 3; life++) {
        pgm_sock_t *source = sim_open_classic(self.source_host, "", PGM_SENDER, AF_INET, 42);
        send_text(source, "unwanted");
        tsi = sim_tsi(source);
        pgm_close(source, life == 1);
        sim_run_for(self.world, 200 * SIM_MS);
    }
    assert_true(pgm_ignore_source(self.receiver, &tsi));
    send_text(self.source, "another");
    expect_text(self.receiver, "another");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(an_abort_ends_a_blocked_send),
        SIM_TEST(a_libpgm_program_is_told_that_a_message_too_large_for_it_is_lost),
        SIM_TEST(ignoring_a_source_drops_what_is_held_from_before_its_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
