/* Replies from receivers to a source's program, and receivers that the program excuses. */
#include "sealed_support.h"

static void expect_reply(pgm_sock_t *source, const char *text)
{
    struct pgm_reply reply;
    assert_true(pgm_recv_reply(source, &reply, sizeof reply));
    assert_int_equal(reply.length, strlen(text));
    assert_memory_equal(reply.data, text, reply.length);
}

static void try_link(const char *sending, const char *receiving, const char *key)
{
    sim_world *world = new_world(1);
    g_autofree char *source_options = g_strconcat("replies=4&events=on&", sending, "&", key, NULL);
    g_autofree char *receiver_options = g_strconcat("flow=on&", receiving, "&", key, NULL);
    pgm_sock_t *source = must_open(sim_add_host(world), source_options, PGM_SENDER);
    pgm_sock_t *receiver = must_open(sim_add_host(world), receiver_options, PGM_RECEIVER);
    sim_run_for(world, 2 * SIM_SECOND);
    const pgm_tsi_t tsi = sim_tsi(source);
    uint8_t longest[PGM_MAX_REPLY];
    for (size_t i = 0; i < sizeof longest; i++)
        longest[i] = (uint8_t)(i * 7);
    assert_true(pgm_send_reply(receiver, &tsi, longest, sizeof longest));
    assert_true(pgm_send_reply(receiver, &tsi, "odd", 3));
    while (next_event(source).type != PGM_EVENT_REPLY)
        continue;
    sim_run_for(world, SIM_MS);

    struct pgm_reply reply;
    struct pgm_receiver_stats known;
    assert_true(pgm_recv_reply(source, &reply, sizeof reply));
    assert_int_equal(reply.length, sizeof longest);
    assert_memory_equal(reply.data, longest, sizeof longest);
    assert_memory_equal(&reply.tsi, &tsi, sizeof tsi);
    assert_int_equal(pgm_get_receivers(source, &known, 1, sizeof known), 1);
    assert_int_equal(reply.receiver, known.id);
    assert_string_equal(reply.address, known.address);
    expect_reply(source, "odd");
    assert_false(pgm_recv_reply(source, &reply, sizeof reply));
}

TEST(a_reply_arrives_by_multicast_and_unicast_plain_and_sealed)
{
    const char *const keys[] = { "", write_keys(0, "1") };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        try_link("flow=on", "", keys[i]);
        try_link("flow=on&unicast=on", "unicast=on&from=10.1.0.1", keys[i]);
        try_link("flow=on&to=10.1.0.2", "unicast=on", keys[i]);
        try_link("flow=on", "from=10.1.0.1", keys[i]);
    }
}

TEST(a_source_holds_only_so_many_and_tells_of_them_once)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "replies=2&events=on", PGM_SENDER);
    pgm_sock_t *deaf = must_open(sim_add_host(world), "", PGM_SENDER);
    const pgm_tsi_t tsi = sim_tsi(source);
    const pgm_tsi_t deaf_tsi = sim_tsi(deaf);
    struct pgm_reply reply;
    struct pgm_message unused;
    size_t count = 0;
    sim_run_for(world, SIM_SECOND);
    for (uint64_t round = 1; round <= 2; round++) {
        for (const char *letter = "abc"; *letter; letter++)
            assert_true(pgm_send_reply(receiver, &tsi, letter, 1));
        sim_run_for(world, SIM_MS);
        assert_int_equal(next_event(source).type, PGM_EVENT_REPLY);
        assert_int_not_equal(pgm_recv_batch(source, &unused, 1, MSG_DONTWAIT, &count),
                             PGM_IO_STATUS_EVENT);
        expect_reply(source, "a");
        expect_reply(source, "b");
        assert_false(pgm_recv_reply(source, &reply, sizeof reply));
        assert_int_equal(counters_of(source).replies_dropped, round);
        assert_int_equal(counters_of(source).replies_received, 2 * round);
    }
    assert_true(pgm_send_reply(receiver, &deaf_tsi, "a", 1));
    sim_run_for(world, SIM_MS);
    assert_false(pgm_recv_reply(deaf, &reply, sizeof reply));
    assert_non_null(strstr(pgm_last_error(), "option replies"));
    assert_int_equal(counters_of(deaf).replies_dropped, 1);
}

static void expect_refusal(pgm_sock_t *sock, const pgm_tsi_t *tsi, size_t length, const char *cause)
{
    static const uint8_t zeros[PGM_MAX_REPLY + 1];
    assert_false(pgm_send_reply(sock, tsi, zeros, length));
    assert_non_null(strstr(pgm_last_error(), cause));
}

TEST(a_reply_that_cannot_go_is_refused_with_the_cause)
{
    sim_world *world = new_world(1);
    pgm_sock_t *receiver = must_open(sim_add_host(world), "mtu=256", PGM_RECEIVER);
    pgm_sock_t *passive = must_open(sim_add_host(world), "passive=on", PGM_RECEIVER);
    pgm_sock_t *source = must_open(sim_add_host(world), "replies=2", PGM_SENDER);
    const pgm_tsi_t tsi = sim_tsi(source);
    sim_run_for(world, SIM_SECOND);
    expect_refusal(receiver, &tsi, 0, "1 to 360 bytes");
    expect_refusal(receiver, &tsi, PGM_MAX_REPLY + 1, "1 to 360 bytes");
    expect_refusal(receiver, &tsi, 250, "mtu");
    expect_refusal(receiver, NULL, 1, "NULL");
    expect_refusal(receiver, &(pgm_tsi_t){ .sport = 1 }, 1, "no such source");
    expect_refusal(passive, &tsi, 1, "passive");
    expect_refusal(source, &tsi, 1, "only sends");
    assert_true(pgm_ignore_source(receiver, &tsi));
    expect_refusal(receiver, &tsi, 1, "ignores");
}

static bool discard(void *sock)
{
    struct pgm_message messages[64];
    size_t count = 0;
    const int status = pgm_recv_batch(sock, messages, G_N_ELEMENTS(messages), MSG_DONTWAIT, &count);
    return status == PGM_IO_STATUS_NORMAL || status == PGM_IO_STATUS_RESET;
}

static void flood(void *source)
{
    static const uint8_t message[1300];
    while (pgm_send(source, message, sizeof message, NULL) == PGM_IO_STATUS_NORMAL)
        continue;
}

/* After some time to settle. */
static double rate_from(sim_world *world, pgm_sock_t *source)
{
    sim_run_for(world, 3 * SIM_SECOND);
    const uint64_t before = counters_of(source).data_bytes_sent;
    sim_run_for(world, SIM_SECOND);
    return (double)(counters_of(source).data_bytes_sent - before);
}

TEST(an_excused_receiver_does_not_set_the_pace_until_it_is_heeded_again)
{
    sim_world *world = new_world(1);
    for (int megabits = 2; megabits <= 20; megabits *= 10) {
        sim_host *host = sim_add_host(world);
        host->in[0].rate = (uint64_t)(megabits * MBIT);
        host->in[0].queue = 30000;
        pgm_sock_t *receiver = must_open(host, "flow=on&service=off", PGM_RECEIVER);
        sim_add_watch(world, receiver, SIM_FD(ANY), discard, receiver);
    }
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, "congestion=on&window=2MiB", PGM_SENDER);
    sim_spawn(host, flood, source);
    assert_between(rate_from(world, source), 1 * MBIT, 2.2 * MBIT);

    struct pgm_receiver_stats known[2];
    assert_int_equal(pgm_get_receivers(source, known, 2, sizeof *known), 2);
    const size_t slow = strcmp(known[0].address, "10.1.0.1") == 0 ? 0 : 1;
    assert_true(pgm_excuse_receiver(source, known[slow].id, true));
    assert_between(rate_from(world, source), 12 * MBIT, 20 * MBIT);
    (void)pgm_get_receivers(source, known, 2, sizeof *known);
    assert_has(known[slow].flags, PGM_RECEIVER_EXCUSED);

    assert_true(pgm_excuse_receiver(source, known[slow].id, false));
    assert_at_most(rate_from(world, source), 2.2 * MBIT);
    assert_false(pgm_excuse_receiver(source, 0, true));
    assert_false(pgm_excuse_receiver(source, known[0].id ^ known[1].id, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEALED_TEST(a_reply_arrives_by_multicast_and_unicast_plain_and_sealed),
        SIM_TEST(a_source_holds_only_so_many_and_tells_of_them_once),
        SIM_TEST(a_reply_that_cannot_go_is_refused_with_the_cause),
        SIM_TEST(an_excused_receiver_does_not_set_the_pace_until_it_is_heeded_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
