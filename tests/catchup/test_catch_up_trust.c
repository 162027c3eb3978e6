/* Whom a journal is served to: proof of address, and keys. */
#include "parties.h"
#include "sealed_support.h"
#include "wire/catch_up.h"

#include <arpa/inet.h>

enum { SERVER_PORT = 7600 };

static party *publisher_with(const char *options)
{
    g_autofree char *all = g_strconcat("catch-up-port=7600&window=10&", options, NULL);
    party *publisher = start_publisher(new_party(), all);
    publish(publisher, 1000);
    return publisher;
}

static void say(sim_peer *peer, const party *server, const pgm_catch_up *message)
{
    uint8_t bytes[PGM_CATCH_UP_SIZE];
    pgm_addr to = sim_host_address(server->host, AF_INET, 0);
    to.port = SERVER_PORT;
    pgm_catch_up_write(message, htons(DEFAULT_DATA_DESTINATION_PORT), bytes);
    sim_peer_send_bytes(peer, &to, bytes, sizeof bytes);
}

static pgm_catch_up answer_to(sim_peer *peer, const party *server, const pgm_catch_up *message)
{
    pgm_catch_up answer = { 0 };
    say(peer, server, message);
    const sim_packet *packet = sim_peer_expect(peer, PGM_SPMR, SIM_SECOND);
    assert_true(packet && pgm_catch_up_read(packet->bytes, packet->length, &answer));
    assert_int_equal(packet->length, PGM_CATCH_UP_SIZE);
    return answer;
}

static bool count_private(const sim_packet *packet, enum sim_stage stage,
                          G_GNUC_UNUSED sim_host *host, void *bytes)
{
    *(size_t *)bytes += stage == SIM_SENT && packet->from.port == SERVER_PORT ? packet->length : 0;
    return true;
}

TEST(an_address_is_proved_before_anything_is_replayed)
{
    party *publisher = publisher_with("");
    sim_peer *asker = sim_add_peer(world, AF_INET);
    sim_peer *other = sim_add_peer(world, AF_INET);
    static size_t sent;
    sent = 0;
    sim_add_filter(world, count_private, &sent);
    const pgm_catch_up greeting =
        answer_to(asker, publisher, &(pgm_catch_up){ .step = PGM_CATCH_UP_QUESTION });
    pgm_catch_up request = { .step = PGM_CATCH_UP_REQUEST,
                             .mtu = 1500,
                             .stream = greeting.stream,
                             .ticket = 0x1235,
                             .position = 1 };
    assert_exactly(answer_to(asker, publisher, &request).position, 0);
    request.cookie = greeting.cookie;
    assert_exactly(answer_to(other, publisher, &request).position, 0);
    sim_run_for(world, 10 * SIM_SECOND);
    assert_exactly(sent, 3 * PGM_CATCH_UP_SIZE);
    assert_exactly(stats_of(publisher).replays_served, 0);

    say(asker, publisher, &request);
    sim_run_for(world, SIM_SECOND);
    assert_exactly(stats_of(publisher).replays, 1);
    sim_run_for(world, 10 * SIM_SECOND);
    assert_exactly(stats_of(publisher).replays, 0);
    sim_run_for(world, 120 * SIM_SECOND);
    assert_exactly(answer_to(asker, publisher, &request).position, 0);
}

TEST(the_end_of_a_journal_is_never_told_from_memory)
{
    party *publisher = publisher_with("");
    sim_peer *asker = sim_add_peer(world, AF_INET);
    pgm_catch_up question =
        answer_to(asker, publisher, &(pgm_catch_up){ .step = PGM_CATCH_UP_QUESTION });
    question.step = PGM_CATCH_UP_QUESTION;
    for (question.position = 1001; question.position < 1005; question.position++) {
        assert_exactly(answer_to(asker, publisher, &question).end, question.position);
        begin_publishing(publisher, 1, 0);
        sim_run_for(world, 400);
    }
}

TEST(any_fields_draw_at_most_an_answer_or_a_replay)
{
    party *publisher = publisher_with("");
    sim_peer *asker = sim_add_peer(world, AF_INET);
    const pgm_catch_up greeting =
        answer_to(asker, publisher, &(pgm_catch_up){ .step = PGM_CATCH_UP_QUESTION });
    const uint64_t odd[] = { 0, 1, 1000, 1001, 1002, INT64_MAX, UINT64_MAX };
    uint64_t dice = 1;
    for (int i = 0; i < 400; i++) {
        say(asker, publisher,
            &(pgm_catch_up){ .step = (uint8_t)(sim_random(&dice) % 6),
                             .flags = (uint8_t)sim_random(&dice),
                             .mtu = (uint16_t)odd[sim_random(&dice) % G_N_ELEMENTS(odd)],
                             .stream = greeting.stream,
                             .cookie = greeting.cookie,
                             .ticket = sim_random(&dice),
                             .position = odd[sim_random(&dice) % G_N_ELEMENTS(odd)] });
        sim_run_for(world, SIM_MS);
        assert_at_most(stats_of(publisher).replays, 1);
    }
    await_position(start_subscriber(new_party(), "join=1"), 1000);
}

static bool note_asker(const sim_packet *packet, enum sim_stage stage, G_GNUC_UNUSED sim_host *host,
                       void *asker)
{
    if (stage == SIM_SENT && packet->to.port == SERVER_PORT)
        *(pgm_addr *)asker = packet->from;
    return true;
}

TEST(a_stream_that_names_no_source_is_not_taken_for_a_replay)
{
    static pgm_addr asker;
    publisher_with("catch-up-rate=100kbit");
    sim_add_filter(world, note_asker, &asker);
    party *late = start_subscriber(new_party(), "join=1");
    await_position(late, 1);
    sim_peer *stranger = sim_add_peer(world, AF_INET);
    pgm_packet spm = sim_peer_packet(stranger, PGM_SPM);
    spm.tsi = (pgm_tsi_t){ 0 };
    spm.trail = 1;
    sim_peer_send(stranger, &asker, &spm);
    await_position(late, 1000);
    assert_story(late, "catching-up 1-1000 live");
}

TEST(a_stream_that_stays_on_its_host_is_served_only_there)
{
    party *publisher = publisher_with("ttl=0");
    sim_peer *asker = sim_add_peer(world, AF_INET);
    say(asker, publisher, &(pgm_catch_up){ .step = PGM_CATCH_UP_QUESTION });
    assert_null(sim_peer_expect(asker, PGM_SPMR, SIM_SECOND));
    party *neighbour = new_party();
    neighbour->host = publisher->host;
    await_position(start_subscriber(neighbour, "join=1&ttl=0"), 1000);
}

static bool insist_on_sealing(const sim_packet *packet, enum sim_stage stage,
                              G_GNUC_UNUSED sim_host *host, G_GNUC_UNUSED void *data)
{
    if (stage == SIM_SENT && !pgm_is_sealed(packet->bytes, packet->length))
        sim_fail(world, "a packet is not sealed");
    return true;
}

TEST(with_a_key_every_packet_is_sealed)
{
    g_setenv("PGM_OPTIONS", sim_key_option(), true);
    sim_add_filter(world, insist_on_sealing, NULL);
    party *recorder = start_recorder(new_party(), "/recorder", "");
    party *publisher = publisher_with("window=2000");
    kill_party(recorder);
    party *first = new_party();
    first->host->in[0].loss = 0.05;
    begin_publishing(publisher, 1000, SIM_MS);
    await_position(start_subscriber(first, "cursor=/cursor"), 2000);
    assert_exactly(first->messages, 2000);

    kill_party(publisher);
    start_recorder(recorder, "/recorder", NULL);
    party *second = start_subscriber(new_party(), "join=oldest");
    await_position(second, 1000);
    assert_story(second, "catching-up 1-1000 live");
}

TEST(without_the_key_nothing_is_served)
{
    g_autofree char *key = g_strdup(write_keys(0, "1"));
    g_autofree char *other_key =
        g_strconcat(write_keys(1, "2"), "&join=1&catch-up-from=10.1.0.1:7600", NULL);
    party *publisher = publisher_with(key);
    static size_t sent;
    sent = 0;
    sim_add_filter(world, count_private, &sent);
    start_subscriber(new_party(), other_key);
    start_subscriber(new_party(), "join=1&catch-up-from=10.1.0.1:7600");
    sim_run_for(world, 20 * SIM_SECOND);
    assert_exactly(sent, 0);
    assert_exactly(stats_of(publisher).replays_served, 0);
}

TEST(keys_may_change_during_a_replay)
{
    g_setenv("PGM_OPTIONS", write_keys(0, "1"), true);
    publisher_with("catch-up-rate=100kbit");
    party *late = start_subscriber(new_party(), "join=1");
    static const char *const steps[] = { "12", "21", "2" };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        sim_run_for(world, 3 * SIM_SECOND);
        write_keys(0, steps[i]);
    }
    await_position(late, 1000);
    assert_exactly(stats_of(late).replays_asked, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(an_address_is_proved_before_anything_is_replayed),
        CATCH_UP_TEST(the_end_of_a_journal_is_never_told_from_memory),
        CATCH_UP_TEST(any_fields_draw_at_most_an_answer_or_a_replay),
        CATCH_UP_TEST(a_stream_that_names_no_source_is_not_taken_for_a_replay),
        CATCH_UP_TEST(a_stream_that_stays_on_its_host_is_served_only_there),
        CATCH_UP_TEST(with_a_key_every_packet_is_sealed),
        CATCH_UP_TEST(without_the_key_nothing_is_served),
        CATCH_UP_TEST(keys_may_change_during_a_replay),
    };
    return cmocka_run_group_tests(tests, NULL, end_sealed_test);
}
