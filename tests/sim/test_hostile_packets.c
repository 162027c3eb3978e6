/* Single packets that are broken, foreign or false, in the middle of a stream. */
#include "heap.h"
#include "script.h"
#include "wire/layout.h"

#include <arpa/inet.h>

enum { KIB = 1 << 10, MIB = 1 << 20, FAR = INT32_MAX - 100 };

/* A stream whose packet 0 is read. Memory is measured from here. */
static script with_stream(const char *options)
{
    script play = with_receiver(options);
    say_spm(&play, 0);
    say_data(&play, PGM_ODATA, 0);
    read_all(play.sock);
    heap = (heap_watch){ 0 };
    return play;
}

static void say_piece(const script *play, uint32_t sqn, pgm_fragment fragment, uint16_t length)
{
    static const uint8_t bytes[1000];
    pgm_packet piece = data_packet(play, PGM_ODATA, sqn);
    piece.has = PGM_HAS_FRAGMENT;
    piece.fragment = fragment;
    piece.payload = bytes;
    piece.payload_length = length;
    say(play, &piece);
}

static void say_far(script *play, uint8_t type, uint32_t sqn)
{
    pgm_packet packet = type == PGM_SPM ? spm_packet(play, sqn + 1) : data_packet(play, type, sqn);
    packet.trail = sqn;
    say(play, &packet);
}

TEST(a_jump_of_two_billion_is_dropped_and_the_stream_goes_on)
{
    const uint8_t types[] = { PGM_ODATA, PGM_RDATA, PGM_SPM };
    for (size_t i = 0; i < sizeof types; i++) {
        script play = with_stream("");
        const uint32_t numbers[] = { FAR, FAR, FAR + 1, FAR + 2, INT32_MAX, (1U << 31) + 200 };
        for (size_t j = 0; j < G_N_ELEMENTS(numbers); j++)
            say_far(&play, types[i], numbers[j]);
        say_data(&play, PGM_ODATA, 1);
        pass(&play, SIM_SECOND);
        say_far(&play, types[i], 1U << 31);
        say_data(&play, PGM_ODATA, 2);
        assert_reads(&play, "1 2");
        assert_int_equal(stats_of(play.sock).dropped_sequence_jump, 6);
        assert_none(&play, PGM_NAK, 10 * SIM_SECOND);
        assert_at_most(play.host->out[0].packets, 30);
        assert_at_most(heap.peak, 4 * KIB);
    }
}

TEST(a_jump_that_the_source_keeps_to_is_one_loss_report)
{
    script play = with_stream("");
    for (uint32_t i = 0; i < 4; i++) {
        say_far(&play, PGM_ODATA, FAR + i);
        pass(&play, 40 * SIM_MS);
    }
    assert_reads(&play, "lost:1+2147483549 2147483550");
    assert_at_most(heap.peak, 4 * KIB);
}

TEST(two_billion_missing_packets_cost_bounded_memory_and_requests)
{
    script play = with_stream("");
    for (int i = 0; i < 2; i++) {
        say_spm(&play, FAR);
        pass(&play, BACK_OFF);
    }
    assert_int_equal(totals_of(play.sock).gaps, FAR - 1);
    pass(&play, 60 * SIM_SECOND);
    assert_reads(&play, "lost:1+2147483546");
    assert_at_most(heap.peak, MIB);
    assert_at_most(play.host->out[0].packets, 51 * (4096.0 / 63 + 2));
    assert_at_most(play.host->wakes, 500);
    say_data(&play, PGM_ODATA, FAR);
    assert_reads(&play, "2147483547");
}

TEST(a_jump_in_spm_numbers_does_not_shut_out_the_real_spms)
{
    script play = with_stream("events=on");
    pgm_packet wild = spm_packet(&play, 1);
    wild.sqn = FAR;
    wild.nla = sim_peer_address(add_peer(&play));
    say(&play, &wild);
    pass(&play, 2 * SIM_SECOND);
    pgm_packet last = spm_packet(&play, 2);
    last.has = PGM_HAS_FIN;
    say(&play, &last);
    assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, 1);
    say_data(&play, PGM_RDATA, 1);
    assert_reads(&play, "1 ended");
}

TEST(a_jump_does_not_spoil_congestion_feedback)
{
    const script play = with_stream("");
    const uint32_t numbers[] = { 1, FAR, 2, 3 };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        pgm_packet data = data_packet(&play, PGM_ODATA, numbers[i]);
        data.has = PGM_HAS_PGMCC_DATA;
        data.pgmcc.address = play.address;
        say(&play, &data);
        pass(&play, MOMENT);
    }
    for (uint32_t sqn = 1; sqn <= 3; sqn++) {
        const pgm_packet *ack = &expect(&play, PGM_ACK, 0)->pgm;
        assert_int_equal(ack->sqn, sqn);
        assert_int_equal(ack->pgmcc.loss_rate, 0);
    }
}

TEST(a_false_total_length_reserves_nothing_and_costs_its_own_packets)
{
    const struct {
        uint32_t total;
        uint32_t cause;
    } cases[] = { { UINT32_MAX, PGM_LOSS_TOO_LARGE },
                  { 16 * MIB + 1, PGM_LOSS_TOO_LARGE },
                  { 16 * MIB, PGM_LOSS_INCOMPLETE },
                  { 19500, PGM_LOSS_INCOMPLETE } };
    const char *const orders[] = { "order=sequence", "order=arrival" };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        const script play = with_stream(orders[i % 2]);
        for (uint32_t piece = 0; piece < 20; piece++)
            say_piece(&play, 1 + piece, (pgm_fragment){ 1, piece * 1000, cases[i / 2].total },
                      1000);
        say_data(&play, PGM_ODATA, 21);
        const char *words = read_all(play.sock);
        assert_true(strstr(words, "21") && !strstr(words, "bytes"));
        assert_int_equal(totals_of(play.sock).packets_lost, 20);
        assert_true(latest_causes(play.sock) & cases[i / 2].cause);
        assert_at_most(heap.peak, 200 * KIB);
    }
}

TEST(a_message_that_never_ends_is_held_only_up_to_the_limit)
{
    const script play = with_stream("max-message=100000");
    for (uint32_t piece = 0; piece < 5000; piece++) {
        say_piece(&play, 1 + piece, (pgm_fragment){ 1, 0, 100000 }, piece < 2500 ? 0 : 999);
        assert_null(strstr(read_all(play.sock), "bytes"));
    }
    say_data(&play, PGM_ODATA, 5001);
    assert_reads(&play, "5001");
    assert_int_equal(totals_of(play.sock).packets_lost, 5000);
    assert_at_most(heap.peak, 200 * KIB);
}

TEST(a_packet_that_contradicts_itself_is_malformed_and_can_be_repaired)
{
    script play = with_stream("");
    say_piece(&play, 1, (pgm_fragment){ 1, 0, 10 }, 1000);
    say_piece(&play, 1, (pgm_fragment){ 2, 0, 2000 }, 1000);
    pgm_packet packet = data_packet(&play, PGM_ODATA, 1);
    packet.is_private = true; /* a bundle too short for its count */
    say(&play, &packet);
    packet = spm_packet(&play, 1);
    packet.trail = 5;
    say(&play, &packet);
    assert_int_equal(stats_of(play.sock).dropped_malformed, 4);
    say_data(&play, PGM_RDATA, 1);
    assert_reads(&play, "1");
}

static uint64_t all_drops(pgm_sock_t *sock)
{
    const struct pgm_socket_stats stats = stats_of(sock);
    return stats.dropped_truncated + stats.dropped_checksum + stats.dropped_malformed +
           stats.dropped_unknown_type + stats.dropped_foreign + stats.dropped_filtered;
}

static void say_bytes(const script *play, const uint8_t *bytes, size_t length)
{
    sim_peer_send_bytes(play->peer, &play->address, bytes, length);
    pass(play, MOMENT);
}

TEST(every_cut_and_every_flipped_bit_is_counted_once)
{
    const uint8_t types[] = { PGM_ODATA, PGM_SPM, PGM_NCF, PGM_POLL, PGM_NAK };
    for (size_t i = 0; i < sizeof types; i++) {
        const script play = types[i] == PGM_NAK ? with_source("") : with_stream("");
        pgm_packet packet = types[i] == PGM_NAK ? request_packet(&play, PGM_NAK, 0)
                                                : sim_peer_packet(play.peer, types[i]);
        packet.sqn = 1;
        packet.has = PGM_HAS_FIN;
        uint8_t bytes[PGM_MAX_CONTROL_SIZE];
        const size_t length = pgm_packet_build(&packet, 0, bytes);
        sim_peer_clear(play.peer);
        for (size_t cut = 0; cut < length; cut++)
            say_bytes(&play, bytes, cut);
        assert_int_equal(stats_of(play.sock).dropped_truncated, length);
        for (size_t bit = 0; bit < 8 * length; bit++) {
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            say_bytes(&play, bytes, length);
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        assert_int_equal(all_drops(play.sock), 9 * length);
        assert_at_least(stats_of(play.sock).dropped_checksum, 4 * length);
        assert_int_equal(sim_peer_count(play.peer, SIM_ANY), 0);
        assert_reads(&play, "");
    }
}

TEST(packets_that_are_not_ours_are_counted_by_reason)
{
    const script play = with_stream("");
    pgm_packet packet = sim_peer_packet(play.peer, PGM_ODATA);
    packet.sqn = 1;
    uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    const size_t length = pgm_packet_build(&packet, 0, bytes);
    pgm_put16(bytes + PGM_AT_CHECKSUM, 0);
    say_bytes(&play, bytes, length);
    assert_int_equal(stats_of(play.sock).dropped_checksum, 1);

    const uint8_t unknown[] = { 0x03, 0x0f, 0x40 | PGM_ODATA };
    for (size_t i = 0; i < sizeof unknown; i++) {
        bytes[PGM_AT_TYPE] = unknown[i];
        say_bytes(&play, bytes, length);
    }
    assert_int_equal(stats_of(play.sock).dropped_unknown_type, 3);

    packet.port = htons(SIM_PORT + 1);
    say(&play, &packet);
    packet = sim_peer_packet(play.peer, PGM_NAK);
    ask(&play, &packet);
    say_data(&play, PGM_ODATA, 1);
    assert_int_equal(stats_of(play.sock).dropped_foreign, 2);
    assert_int_equal(all_drops(play.sock), 6);
    assert_reads(&play, "1");
}

TEST(a_filter_keeps_out_a_sender_that_borrows_a_name)
{
    /* The scripted source is host 1, the socket host 2. */
    const char *const filters[] = { "source=10.1.0.1", "block=10.1.0.3" };
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        script play = with_stream(filters[i]);
        sim_peer *stranger = add_peer(&play);
        pgm_packet packet = spm_packet(&play, 5);
        packet.has = PGM_HAS_RST;
        sim_peer_send(stranger, &play.address, &packet);
        packet = data_packet(&play, PGM_ODATA, 1);
        packet.payload = (const uint8_t *)"X";
        sim_peer_send(stranger, &play.address, &packet);
        say_data(&play, PGM_ODATA, 1);
        assert_reads(&play, "1");
        assert_int_equal(stats_of(play.sock).dropped_filtered, 2);
    }
}

TEST(a_source_does_not_answer_a_blocked_host)
{
    const script play = with_source("block=10.1.0.1");
    send_numbers(&play, 1);
    const pgm_packet nak = request_packet(&play, PGM_NAK, 0);
    ask(&play, &nak);
    assert_none(&play, PGM_RDATA, BACK_OFF);
    assert_int_equal(stats_of(play.sock).dropped_filtered, 1);
    sim_peer_send(add_peer(&play), &play.address, &nak);
    expect(&play, PGM_RDATA, MOMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_jump_of_two_billion_is_dropped_and_the_stream_goes_on),
        SIM_TEST(a_jump_that_the_source_keeps_to_is_one_loss_report),
        SIM_TEST(two_billion_missing_packets_cost_bounded_memory_and_requests),
        SIM_TEST(a_jump_in_spm_numbers_does_not_shut_out_the_real_spms),
        SIM_TEST(a_jump_does_not_spoil_congestion_feedback),
        SIM_TEST(a_false_total_length_reserves_nothing_and_costs_its_own_packets),
        SIM_TEST(a_message_that_never_ends_is_held_only_up_to_the_limit),
        SIM_TEST(a_packet_that_contradicts_itself_is_malformed_and_can_be_repaired),
        SIM_TEST(every_cut_and_every_flipped_bit_is_counted_once),
        SIM_TEST(packets_that_are_not_ours_are_counted_by_reason),
        SIM_TEST(a_filter_keeps_out_a_sender_that_borrows_a_name),
        SIM_TEST(a_source_does_not_answer_a_blocked_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
