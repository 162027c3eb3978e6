/* Floods of invented sources, receivers and requests, beside a real stream. */
#include "buffer/trash_stack.h"
#include "heap.h"
#include "script.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* A source of the library's that counts, and what one receiver has had of it. */
typedef struct stream {
    sim_host *host;
    pgm_sock_t *source;
    pgm_tsi_t tsi;
    uint32_t sent;
    uint32_t received;
} stream;

static stream open_stream(sim_world *world, const char *options)
{
    sim_host *host = sim_add_host(world);
    pgm_sock_t *source = must_open(host, options, PGM_SENDER);
    return (stream){ .host = host, .source = source, .tsi = sim_tsi(source) };
}

static void send_next(stream *real)
{
    uint32_t message[250] = { real->sent++ };
    assert_int_equal(pgm_send(real->source, message, sizeof message, NULL), PGM_IO_STATUS_NORMAL);
}

/* Reads all there is. The real stream must come once, whole and in order. */
static void follow(pgm_sock_t *receiver, stream *real)
{
    for (;;) {
        struct pgm_message message;
        struct pgm_event loss;
        size_t count = 0;
        const int status = pgm_recv_batch(receiver, &message, 1, MSG_DONTWAIT, &count);
        if (status == PGM_IO_STATUS_RESET) {
            assert_true(pgm_last_event(receiver, &loss));
            assert_false(pgm_tsi_equal(&loss.tsi, &real->tsi));
        } else if (status != PGM_IO_STATUS_NORMAL) {
            assert_int_not_equal(status, PGM_IO_STATUS_ERROR);
            return;
        } else if (pgm_tsi_equal(&message.tsi, &real->tsi)) {
            assert_memory_equal(message.data, &real->received, sizeof real->received);
            real->received++;
        }
    }
}

static void follow_for(const script *play, pgm_sock_t *receiver, stream *real, uint64_t duration)
{
    for (uint64_t time = 0; time < duration; time += 10 * SIM_MS) {
        pass(play, 10 * SIM_MS);
        follow(receiver, real);
        sim_peer_clear(play->peer);
    }
}

/* A receiver that has followed a stream for a second. Memory is measured from here. */
static script with_established(const char *options, stream *real)
{
    const script play = with_receiver(options);
    *real = open_stream(play.world, "");
    for (int i = 0; i < 10; i++) {
        send_next(real);
        follow_for(&play, play.sock, real, 100 * SIM_MS);
    }
    heap = (heap_watch){ 0 };
    return play;
}

static void send_as(const script *play, pgm_packet *packet, uint32_t invented)
{
    memcpy(packet->tsi.gsi.identifier, &invented, sizeof invented);
    sim_peer_send(play->peer, &play->address, packet);
}

static void check_that_a_new_source_gets_in(const script *play)
{
    stream newcomer = open_stream(play->world, "");
    send_next(&newcomer);
    follow_for(play, play->sock, &newcomer, 3 * SIM_SECOND);
    assert_int_equal(newcomer.received, 1);
}

TEST(a_million_invented_sources)
{
    enum { INVENTED = 1000000, AT_ONCE = 500 };
    stream real;
    const script play = with_established("", &real);
    for (uint32_t invented = 0; invented < INVENTED;) {
        for (int i = 0; i < AT_ONCE; i++, invented++) {
            pgm_packet packet = sim_peer_packet(play.peer, invented % 3 ? PGM_ODATA : PGM_SPM);
            packet.sqn = invented % 2 ? invented : 0;
            send_as(&play, &packet, invented);
        }
        if (invented % (10 * AT_ONCE) == 0) {
            sim_drop(play.world, play.host, PGM_ODATA, real.sent, real.sent % 20 == 0);
            send_next(&real);
        }
        follow_for(&play, play.sock, &real, 10 * SIM_MS);
    }
    follow_for(&play, play.sock, &real, 2 * SIM_SECOND);
    assert_int_equal(real.received, real.sent);
    assert_at_least(totals_of(play.sock).repairs_received, 5);
    assert_at_least(stats_of(play.sock).dropped_source_limit, 0.98 * INVENTED);
    assert_at_most(pgm_get_sources(play.sock, NULL, 0, sizeof(struct pgm_source_stats)), 1024);
    assert_at_most(heap.peak, 3 * MIB);
    assert_at_most(heap.calls, 0.04 * INVENTED);
    assert_at_most(play.host->out[0].packets, 0.1 * INVENTED);
    check_that_a_new_source_gets_in(&play);
}

TEST(sources_that_hoard_share_max_memory_and_leave_room_for_the_modest)
{
    static const uint8_t bytes[1400];
    stream real;
    const script play = with_established("max-memory=16MiB&max-sources=64", &real);
    /* Packet 1 never comes, so all that follows it is held. */
    for (uint32_t sqn = 0; sqn < 1000; sqn += sqn ? 1 : 2) {
        pgm_packet packet = data_packet(&play, PGM_ODATA, sqn);
        packet.payload = bytes;
        packet.payload_length = sizeof bytes;
        for (uint32_t invented = 0; invented < 50; invented++)
            send_as(&play, &packet, invented);
        if (sqn % 10 == 0) {
            send_next(&real);
            follow_for(&play, play.sock, &real, 10 * SIM_MS);
            assert_int_equal(real.received, real.sent);
        }
    }
    assert_between(heap.peak, 8 * MIB, 17 * MIB);
    check_that_a_new_source_gets_in(&play);
}

TEST(sources_that_claim_huge_gaps_share_max_memory)
{
    stream real;
    script play = with_established("max-memory=16MiB&max-sources=256&retries=3", &real);
    pgm_packet claim = spm_packet(&play, 1U << 30);
    claim.has = PGM_HAS_JOIN;
    for (uint32_t invented = 0; invented < 250; invented++)
        send_as(&play, &claim, invented);
    for (int i = 0; i < 20; i++) {
        sim_drop(play.world, play.host, PGM_ODATA, real.sent, i % 2);
        send_next(&real);
        follow_for(&play, play.sock, &real, 50 * SIM_MS);
        assert_int_equal(real.received, real.sent);
    }
    assert_between(heap.peak, MIB, 16 * MIB + PGM_TRASH_MAX_BYTES);
}

TEST(one_source_is_held_to_its_window)
{
    static const uint8_t bytes[1400];
    script play = with_receiver("receive-window=1MiB");
    say_spm(&play, 0);
    heap = (heap_watch){ 0 };
    pgm_packet packet = data_packet(&play, PGM_ODATA, 0);
    packet.payload = bytes;
    packet.payload_length = sizeof bytes;
    for (; packet.sqn < 5000; packet.sqn++)
        say(&play, &packet);
    assert_between(heap.peak, 512 * KIB, MIB + 64 * KIB);
    assert_at_least(stats_of(play.sock).dropped_window_full, 4000);
}

TEST(a_source_that_lingers_is_not_forgotten_and_delivered_again)
{
    const char *const options[] = { "max-sources=1", "max-sources=1&join=oldest" };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        script play = with_receiver(options[i]);
        pgm_packet fin = spm_packet(&play, 1);
        fin.has = PGM_HAS_FIN | PGM_HAS_SESSION;
        fin.session = (pgm_session){ .nonce = 1, .ambient_ms = 1000 };
        say_data(&play, PGM_ODATA, 0);
        say(&play, &fin);
        assert_reads(&play, "0");
        for (uint32_t invented = 0; invented < 10; invented++) {
            pgm_packet brief = spm_packet(&play, 0);
            brief.has = PGM_HAS_FIN;
            send_as(&play, &brief, invented);
            pass(&play, 50 * SIM_MS);
            assert_reads(&play, "");
            fin.sqn++;
            fin.session.age_ms += 50;
            say(&play, &fin);
            say_data(&play, PGM_RDATA, 0);
            assert_reads(&play, "");
        }
        pass(&play, SIM_SECOND);
        check_that_a_new_source_gets_in(&play);
    }
}

TEST(a_short_expiry_does_not_forget_a_source_that_may_still_linger)
{
    script play = with_receiver("peer-expiry=400ms");
    pgm_packet fin = spm_packet(&play, 1);
    fin.has = PGM_HAS_FIN | PGM_HAS_SESSION;
    fin.session = (pgm_session){ .nonce = 1, .ambient_ms = 100 };
    say_data(&play, PGM_ODATA, 0);
    say(&play, &fin);
    assert_reads(&play, "0");
    pass(&play, 5 * SIM_SECOND);
    say_data(&play, PGM_RDATA, 0);
    assert_reads(&play, "");
    pass(&play, 60 * SIM_SECOND);
    assert_int_equal(pgm_get_sources(play.sock, NULL, 0, sizeof(struct pgm_source_stats)), 0);
}

/* For two seconds, 50,000 requests a second reach a source whose one real receiver loses a packet
 * in twenty. Returns the source's statistics at the end of the flood. */
static struct pgm_socket_stats flood_source(uint8_t type, bool invents_receivers, uint32_t max_lag)
{
    script play = with_receiver("");
    stream real = open_stream(play.world, "rate=100Mbit&repair-rate=10Mbit&window=2MiB");
    pgm_sock_t *receiver = play.sock;
    play.sock = real.source;
    play.address = sim_host_address(real.host, AF_INET, 0);
    while (real.sent < 1000)
        send_next(&real);
    follow_for(&play, receiver, &real, SIM_SECOND);
    play.host->in[0].loss = 0.05;
    heap = (heap_watch){ 0 };

    uint64_t random = 1;
    pgm_packet request = request_packet(&play, type, 0);
    request.has =
        (type == PGM_NAK ? PGM_HAS_NAK_LIST : 0U) | (invents_receivers ? PGM_HAS_RECEIVER : 0U);
    request.list_length = 8;
    for (int tick = 0; tick < 200; tick++) {
        for (int i = 0; i < 500; i++) {
            request.receiver.id++;
            request.sqn = (uint32_t)sim_random(&random);
            for (unsigned j = 0; j < request.list_length; j++)
                request.list[j] = (uint32_t)(sim_random(&random) % 1000);
            ask(&play, &request);
            pass(&play, 20);
        }
        send_next(&real);
        follow(receiver, &real);
        sim_peer_clear(play.peer);
        assert_at_most(real.sent - real.received, max_lag);
    }
    const struct pgm_socket_stats stats = stats_of(real.source);
    assert_at_most(pgm_get_receivers(real.source, NULL, 0, sizeof(struct pgm_receiver_stats)),
                   1024);
    assert_at_most(heap.peak, 2 * MIB);
    assert_at_most(stats.repair_bytes_sent, 2.05 * 10 * MBIT);
    assert_at_most(stats.ncfs_sent, 2000);
    assert_at_most(stats.spms_sent, 2 * 100 + 3 * 200); /* replies and heartbeats */

    follow_for(&play, receiver, &real, 3 * SIM_SECOND);
    assert_int_equal(real.received, real.sent);
    assert_at_least(totals_of(receiver).repairs_received, 3);
    assert_int_equal(stats_of(real.source).repairs_queued, 0);
    return stats;
}

TEST(a_nak_flood_keeps_to_the_repair_rate_and_delays_nobody)
{
    assert_at_least(flood_source(PGM_NAK, false, 10).naks_received, 99000);
}

TEST(a_nak_flood_from_invented_receivers_loses_no_data)
{
    assert_at_least(flood_source(PGM_NAK, true, 200).naks_received, 99000);
}

TEST(an_spmr_flood_draws_a_hundred_spms_a_second)
{
    assert_at_least(flood_source(PGM_SPMR, false, 10).spmrs_received, 99000);
}

TEST(invented_receivers_hold_up_flow_control_only_until_they_are_evicted)
{
    const script play = with_source("flow=on&evict=1s&max-receivers=16&rate=100Mbit");
    pgm_packet report = request_packet(&play, PGM_SPMR, 0);
    report.has = PGM_HAS_RECEIVER | PGM_HAS_PROGRESS;
    report.progress.window = 1;
    heap = (heap_watch){ 0 };
    for (report.receiver.id = 1; report.receiver.id <= 10000; report.receiver.id++) {
        ask(&play, &report);
        pass(&play, 10);
    }
    pass(&play, MOMENT);
    assert_at_most(heap.peak, 64 * KIB);

    const uint64_t start = sim_now(play.world);
    pgm_sock_t *receiver = must_open(sim_add_host(play.world), "flow=on&join=oldest", PGM_RECEIVER);
    stream real = { .source = play.sock, .tsi = sim_tsi(play.sock) };
    while (real.sent < 100)
        send_next(&real);
    assert_between(sim_now(play.world) - start, 500 * SIM_MS, 3 * SIM_SECOND);
    follow_for(&play, receiver, &real, SIM_SECOND);
    assert_int_equal(real.received, real.sent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_million_invented_sources),
        SIM_TEST(sources_that_hoard_share_max_memory_and_leave_room_for_the_modest),
        SIM_TEST(sources_that_claim_huge_gaps_share_max_memory),
        SIM_TEST(one_source_is_held_to_its_window),
        SIM_TEST(a_source_that_lingers_is_not_forgotten_and_delivered_again),
        SIM_TEST(a_short_expiry_does_not_forget_a_source_that_may_still_linger),
        SIM_TEST(a_nak_flood_keeps_to_the_repair_rate_and_delays_nobody),
        SIM_TEST(a_nak_flood_from_invented_receivers_loses_no_data),
        SIM_TEST(an_spmr_flood_draws_a_hundred_spms_a_second),
        SIM_TEST(invented_receivers_hold_up_flow_control_only_until_they_are_evicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
