/* True packets, sent again: they deliver nothing and change nothing. */
#include "sealed_support.h"

static sim_world *world;
static GPtrArray *tape;

static void begin(void)
{
    world = new_world(1);
    sim_audit_sealing(world);
    tape = start_recording(world);
}

static pgm_sock_t *open_alone(const char *options, int roles)
{
    return open_sealed(sim_add_host(world), options, roles);
}

static void send_some(pgm_sock_t *source, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        send_text(source, "message");
        sim_run_for(world, SIM_MS);
    }
    sim_run_for(world, 200 * SIM_MS);
}

static size_t sources_of(pgm_sock_t *sock)
{
    return pgm_get_sources(sock, NULL, 0, sizeof(struct pgm_source_stats));
}

/* A classic socket can be given the TSI that an earlier one had. */
static pgm_sock_t *open_with_fixed_tsi(sim_host *host)
{
    pgm_sock_t *sock = sim_open_classic(host, sim_key_option(), PGM_SENDER, AF_INET, 1000);
    assert_non_null(sock);
    return sock;
}

static void serve(pgm_sock_t *classic, uint64_t time)
{
    for (uint64_t i = 0; i < time / SIM_MS; i++) {
        sim_run_for(world, SIM_MS);
        pgm_service(classic);
    }
}

TEST(within_a_session_both_ways)
{
    begin();
    pgm_sock_t *receiver = open_alone("flow=on", PGM_RECEIVER);
    pgm_sock_t *source = open_alone("flow=on", PGM_SENDER);
    sim_drop(world, NULL, PGM_ODATA, 3, 1);
    send_some(source, 10);
    assert_exactly(drain(receiver), 10);
    sim_run_for(world, 5 * SIM_SECOND + 500 * SIM_MS);

    const struct pgm_socket_stats before = counters_of(source);
    const unsigned count = tape->len;
    play_back(world, tape, count, PGM_SEALED_DOWNSTREAM);
    play_back(world, tape, count, PGM_SEALED_UPSTREAM);
    assert_exactly(drain(receiver), 0);
    assert_at_least(before.naks_received, 1);
    assert_exactly(counters_of(source).naks_received, before.naks_received);
    assert_exactly(counters_of(source).challenges_answered, before.challenges_answered);
    assert_exactly(counters_of(source).dropped_replayed + counters_of(receiver).dropped_replayed,
                   count - 1); /* the packet that was lost is only late */
}

TEST(a_whole_session_to_a_later_receiver)
{
    begin();
    pgm_sock_t *first = open_alone("", PGM_RECEIVER);
    pgm_sock_t *source = open_alone("", PGM_SENDER);
    send_some(source, 10);
    assert_exactly(drain(first), 10);
    pgm_close(source, true);

    pgm_sock_t *later = open_alone("events=on", PGM_RECEIVER);
    for (unsigned count = tape->len, round = 0; round < 40; round++) {
        play_back(world, tape, count, PGM_SEALED_DOWNSTREAM);
        sim_run_for(world, SIM_SECOND);
    }
    assert_exactly(drain(later) + sources_of(later), 0);
    assert_at_least(counters_of(later).sources_unproven, 1);
    assert_at_most(counters_of(later).challenges_sent, 30);
}

TEST(the_past_of_a_live_session_to_a_later_receiver)
{
    begin();
    pgm_sock_t *source = open_alone("", PGM_SENDER);
    send_some(source, 10);
    const unsigned past = tape->len;
    sim_run_for(world, 5 * SIM_MS);

    pgm_sock_t *later = open_alone("", PGM_RECEIVER);
    play_back(world, tape, past, PGM_SEALED_DOWNSTREAM);
    assert_exactly(counters_of(source).challenges_answered, 1);
    assert_exactly(counters_of(later).dropped_replayed, past);
    send_some(source, 3);
    play_back(world, tape, past, PGM_SEALED_DOWNSTREAM);
    assert_exactly(drain(later), 3);
}

TEST(an_earlier_session_with_the_same_tsi_both_ways)
{
    begin();
    sim_host *host = sim_add_host(world);
    sim_host *listener = sim_add_host(world);
    pgm_sock_t *receiver = open_sealed(listener, "", PGM_RECEIVER);
    pgm_sock_t *earlier = open_with_fixed_tsi(host);
    serve(earlier, 5 * SIM_MS);
    sim_drop(world, listener, PGM_ODATA, 0, 1);
    send_text(earlier, "repaired");
    serve(earlier, 500 * SIM_MS);
    assert_exactly(drain(receiver), 1);
    assert_at_least(counters_of(earlier).naks_received, 1);
    listener->in[0].is_cut = true; /* so these are new to the receiver */
    for (int i = 0; i < 3; i++)
        send_text(earlier, "kept back");
    pgm_close(earlier, false);
    sim_run_for(world, SIM_SECOND);
    listener->in[0].is_cut = false;

    const unsigned past = tape->len;
    pgm_sock_t *later = open_with_fixed_tsi(host);
    send_text(later, "first");
    serve(later, 50 * SIM_MS);
    play_back(world, tape, past, PGM_SEALED_DOWNSTREAM);
    play_back(world, tape, past, PGM_SEALED_UPSTREAM);
    send_text(later, "second");
    serve(later, 50 * SIM_MS);
    expect_text(receiver, "first");
    expect_text(receiver, "second");
    assert_exactly(drain(receiver), 0);
    assert_exactly(counters_of(later).naks_received, 0);
    assert_exactly(counters_of(later).challenges_answered, 1);
    assert_at_least(counters_of(later).dropped_forged, 2);
}

/* It carries packets both ways, so even a challenge would get through. */
static bool tunnel(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *player)
{
    (void)host;
    if (stage != SIM_SENT || !pgm_addr_is_multicast(&packet->to))
        return true;
    sim_packet like = *packet;
    uint8_t bytes[2000];
    like.to = sim_group(AF_INET);
    memcpy(bytes, packet->bytes, packet->length);
    pgm_put16(bytes + 2, SIM_PORT);
    sim_inject(player, &like, bytes, packet->length);
    return true;
}

TEST(another_live_stream_with_the_same_key)
{
    static const char *const others[] = { "epgm://239.192.0.2:7500", "epgm://239.192.0.1:7501" };
    begin();
    pgm_sock_t *receiver = open_alone("", PGM_RECEIVER);
    pgm_sock_t *passive = open_alone("passive=on", PGM_RECEIVER);
    sim_add_filter(world, tunnel, sim_add_host(world));
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_autofree char *endpoint = g_strconcat(others[i], "?", sim_key_option(), NULL);
        const uint64_t before = counters_of(receiver).packets_received;
        send_some(must_open(sim_add_host(world), endpoint, PGM_SENDER), 10);
        assert_at_least(counters_of(receiver).packets_received - before, 13);
    }
    assert_exactly(drain(receiver) + drain(passive) + sources_of(receiver) + sources_of(passive),
                   0);
    assert_exactly(counters_of(receiver).challenges_sent, 0);
}

TEST(to_a_passive_receiver_beyond_max_skew)
{
    begin();
    pgm_sock_t *in_time = open_alone("passive=on", PGM_RECEIVER);
    pgm_sock_t *source = open_alone("", PGM_SENDER);
    send_some(source, 10);
    assert_exactly(drain(in_time), 10);
    assert_exactly(counters_of(in_time).send_calls, 0);
    pgm_close(source, true);
    sim_run_for(world, 11 * SIM_SECOND);

    pgm_sock_t *later = open_alone("passive=on", PGM_RECEIVER);
    play_back(world, tape, tape->len, PGM_SEALED_DOWNSTREAM);
    assert_exactly(drain(later) + sources_of(later) + drain(in_time), 0);
    assert_exactly(counters_of(later).dropped_clock_skew, tape->len);
    assert_between(counters_of(later).clock_skew_ms, 11000, 13000);
}

TEST(a_subscription_and_its_cancelling)
{
    begin();
    pgm_sock_t *source = open_alone("unicast=on", PGM_SENDER);
    pgm_sock_t *gone = open_alone("from=10.1.0.1&unicast=on", PGM_RECEIVER);
    sim_run_for(world, 5 * SIM_MS);
    assert_exactly(counters_of(source).subscribers, 1);
    pgm_close(gone, true);
    sim_run_for(world, 5 * SIM_MS);
    const uint64_t answers = counters_of(source).challenges_answered;
    play_back(world, tape, tape->len, PGM_SEALED_UPSTREAM);
    assert_exactly(counters_of(source).subscribers, 0);
    assert_exactly(counters_of(source).challenges_answered, answers);
}

/* The sources come one after another, and fill the table of a receiver with max-sources=1. */
TEST(a_session_that_a_full_table_has_forgotten)
{
    enum { TABLE = 1026 };
    begin();
    sim_host *host = sim_add_host(world);
    pgm_sock_t *receiver = open_alone("max-sources=1&peer-expiry=50ms", PGM_RECEIVER);
    pgm_sock_t *first = open_alone("spm=1000s&heartbeat=1ms", PGM_SENDER);
    send_some(first, 5);
    assert_exactly(drain(receiver), 5);
    const unsigned past = tape->len;
    for (int i = 0; i < TABLE + 10; i++) {
        pgm_sock_t *passing = open_sealed(host, "", PGM_SENDER);
        sim_run_for(world, 100 * SIM_MS);
        pgm_close(passing, false);
    }
    sim_run_for(world, 100 * SIM_SECOND);
    drain(receiver);

    const uint64_t answers = counters_of(first).challenges_answered;
    play_back(world, tape, past, PGM_SEALED_DOWNSTREAM);
    assert_exactly(counters_of(first).challenges_answered, answers + 1);
    assert_exactly(drain(receiver), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEALED_TEST(within_a_session_both_ways),
        SEALED_TEST(a_whole_session_to_a_later_receiver),
        SEALED_TEST(the_past_of_a_live_session_to_a_later_receiver),
        SEALED_TEST(an_earlier_session_with_the_same_tsi_both_ways),
        SEALED_TEST(another_live_stream_with_the_same_key),
        SEALED_TEST(to_a_passive_receiver_beyond_max_skew),
        SEALED_TEST(a_subscription_and_its_cancelling),
        SEALED_TEST(a_session_that_a_full_table_has_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
