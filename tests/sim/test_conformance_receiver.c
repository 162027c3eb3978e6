/* A receiver against RFC 3208. Tests with terse names are OpenPGM's conformance scenarios. */
#include "script.h"

#define SLOW_TIMERS "nak-backoff=100ms&nak-repeat=400ms&nak-data-wait=2s"

/* Data that may not be the stream's first waits this long for an SPM. */
#define HOLD (251 * SIM_MS)

static void check_reception(uint8_t type)
{
    const uint32_t numbers[] = { 0, 90000 };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const script play = with_receiver("");
        say_data(&play, type, numbers[i]);
        pass(&play, numbers[i] ? HOLD : 0);
        assert_reads(&play, numbers[i] ? "90000" : "0");
        say_data(&play, PGM_ODATA, numbers[i] + 1);
        assert_reads(&play, numbers[i] ? "90001" : "1");
        assert_none(&play, PGM_NAK, SIM_SECOND);
    }
}

static void check_jump(uint8_t type)
{
    script play = with_receiver("");
    const pgm_packet own = sim_peer_packet(play.peer, PGM_NAK);
    say_spm(&play, 0);
    say_data(&play, PGM_ODATA, 0);
    say_data(&play, type, 2);
    const sim_packet *request = expect(&play, PGM_NAK, BACK_OFF);
    assert_int_equal(request->pgm.sqn, 1);
    assert_int_equal(request->pgm.has, 0);
    assert_memory_equal(&request->pgm.tsi, &own.tsi, sizeof own.tsi);
    assert_same_host(request->to, own.nla);
    assert_same_host(request->pgm.nla, own.nla);
    assert_same_host(request->pgm.group, own.group);
}

static void check_completion(uint8_t type)
{
    const script play = with_gap("");
    expect(&play, PGM_NAK, BACK_OFF);
    assert_reads(&play, "");
    say_data(&play, type, 1);
    assert_reads(&play, "1 2");
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
}

/* From the moment that the gap shows. */
static uint64_t time_to_nak(const script *play)
{
    const uint64_t start = sim_now(play->world);
    return expect(play, PGM_NAK, 5 * SIM_SECOND)->time - start;
}

TEST(odata_reception)
{
    check_reception(PGM_ODATA);
}

TEST(rdata_reception)
{
    check_reception(PGM_RDATA);
}

TEST(spm_reception)
{
    script play = with_receiver("");
    pgm_packet empty = spm_packet(&play, 90000);
    empty.trail = 90000;
    say(&play, &empty);
    assert_none(&play, SIM_ANY, SIM_SECOND);
    say_data(&play, PGM_ODATA, 90000);
    assert_reads(&play, "90000");
}

TEST(odata_jump)
{
    check_jump(PGM_ODATA);
}

TEST(rdata_jump)
{
    check_jump(PGM_RDATA);
}

TEST(spm_jump)
{
    script play = with_receiver("");
    play.spm_sqn = 3200;
    say_spm(&play, 0);
    play.spm_sqn = 1;
    say_spm(&play, 1);
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
}

TEST(spm_jump2)
{
    script play = with_receiver("");
    play.spm_sqn = UINT32_MAX;
    say_spm(&play, 0);
    say_spm(&play, 1);
    assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, 0);
}

TEST(odata_completion)
{
    check_completion(PGM_ODATA);
}

TEST(rdata_completion)
{
    check_completion(PGM_RDATA);
}

TEST(ncf_suppression)
{
    const script play = with_gap(SLOW_TIMERS);
    say_ncf(&play, 1);
    assert_between(time_to_nak(&play), 2 * SIM_SECOND, 2101 * SIM_MS);
}

TEST(outofwindow_ncf)
{
    const script play = with_gap(SLOW_TIMERS);
    say_ncf(&play, 0);
    say_ncf(&play, 2);
    say_ncf(&play, 1000);
    assert_at_most(time_to_nak(&play), 100 * SIM_MS);
    assert_int_equal(totals_of(play.sock).gaps, 1);
}

TEST(ncf_cancellation)
{
    const script play = with_gap(SLOW_TIMERS "&ncf-retries=3");
    expect(&play, PGM_NAK, BACK_OFF);
    for (int retry = 0; retry < 3; retry++)
        assert_between(time_to_nak(&play), 400 * SIM_MS, 500 * SIM_MS);
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
    assert_reads(&play, "lost:1+1 2");
    assert_lost_for(&play, PGM_LOSS_RETRIES_SPENT);
}

TEST(nak_cancellation)
{
    const script play = with_gap(SLOW_TIMERS "&data-retries=3&ncf-retries=1");
    expect(&play, PGM_NAK, BACK_OFF);
    for (int retry = 0; retry < 3; retry++) {
        say_ncf(&play, 1);
        assert_between(time_to_nak(&play), 2 * SIM_SECOND - MOMENT, 2101 * SIM_MS);
    }
    say_ncf(&play, 1);
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
    assert_reads(&play, "lost:1+1 2");
    assert_lost_for(&play, PGM_LOSS_RETRIES_SPENT);
}

TEST(spmr_from_odata)
{
    script play = with_receiver("");
    const pgm_addr source = sim_peer_address(play.peer);
    say_data(&play, PGM_ODATA, 90000);
    const sim_packet *to_neighbours = expect(&play, PGM_SPMR, BACK_OFF);
    assert_true(pgm_addr_is_multicast(&to_neighbours->to));
    assert_has(to_neighbours->flags, PGM_OUT_ONE_HOP);
    assert_same_host(expect(&play, PGM_SPMR, MOMENT)->to, source);
    assert_none(&play, PGM_SPMR, 19 * SIM_MS);
    assert_same_host(expect(&play, PGM_SPMR, BACK_OFF)->to, source);
    say_spm(&play, 90001);
    assert_reads(&play, "90000");
    assert_none(&play, PGM_SPMR, 5 * SIM_SECOND);
}

TEST(spmr_suppression)
{
    script play = with_receiver("spmr-backoff=250ms");
    const pgm_packet request = sim_peer_packet(play.peer, PGM_SPMR);
    sim_peer *neighbour = add_peer(&play);
    say_data(&play, PGM_ODATA, 0);
    sim_peer_send(neighbour, NULL, &request);
    pass(&play, 250 * SIM_MS);
    say_spm(&play, 1);
    pass(&play, 5 * SIM_SECOND);
    assert_int_equal(play.host->out[0].packets, 0);
}

TEST(apdu)
{
    uint8_t message[5000];
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (uint8_t)(i % 251);
    const char *const orders[] = { "order=sequence", "order=arrival" };
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        script play = with_receiver(orders[i]);
        say_spm(&play, 0);
        for (uint32_t sqn = 5; sqn-- > 0;) {
            assert_reads(&play, "");
            pgm_packet piece = data_packet(&play, PGM_ODATA, sqn);
            piece.has = PGM_HAS_FRAGMENT;
            piece.fragment = (pgm_fragment){ 0, sqn * 1000, sizeof message };
            piece.payload = message + piece.fragment.offset;
            piece.payload_length = 1000;
            say(&play, &piece);
        }
        uint8_t copy[sizeof message + 1];
        size_t length = 0;
        assert_int_equal(pgm_recv(play.sock, copy, sizeof copy, MSG_DONTWAIT, &length, NULL),
                         PGM_IO_STATUS_NORMAL);
        assert_int_equal(length, sizeof message);
        assert_memory_equal(copy, message, length);
    }
}

TEST(duplicates_and_data_from_before_the_start_are_discarded)
{
    script play = with_receiver("");
    say_spm(&play, 5);
    const uint32_t numbers[] = { 4, 5, 5, 7, 7, 6, 5, 4 };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        say_data(&play, i % 2 ? PGM_RDATA : PGM_ODATA, numbers[i]);
    assert_reads(&play, "5 6 7");
    assert_none(&play, PGM_NAK, SIM_SECOND);
}

TEST(no_nak_is_sent_before_an_spm)
{
    script play = with_receiver("");
    say_data(&play, PGM_ODATA, 0);
    say_data(&play, PGM_ODATA, 2);
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
    say_spm(&play, 3);
    assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, 1);
}

TEST(a_trail_that_passes_a_gap_ends_its_naks)
{
    for (int by_spm = 0; by_spm < 2; by_spm++) {
        script play = with_gap("");
        expect(&play, PGM_NAK, BACK_OFF);
        pgm_packet packet = by_spm ? spm_packet(&play, 3) : data_packet(&play, PGM_ODATA, 3);
        packet.trail = 2;
        say(&play, &packet);
        assert_reads(&play, by_spm ? "lost:1+1 2" : "lost:1+1 2 3");
        assert_lost_for(&play, PGM_LOSS_OUT_OF_WINDOW);
        assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
    }
}

TEST(a_neighbours_nak_suppresses_ours)
{
    const script play = with_gap(SLOW_TIMERS);
    pgm_packet request = sim_peer_packet(play.peer, PGM_NAK);
    request.sqn = 1;
    sim_peer_send(add_peer(&play), NULL, &request);
    expect(&play, PGM_NAK, MOMENT); /* the neighbour's */
    assert_at_least(time_to_nak(&play), 2 * SIM_SECOND);
}

TEST(endless_confirmations_cannot_hold_a_gap_for_ever)
{
    const script play = with_gap("nak-backoff=10ms&nak-data-wait=100ms&data-retries=3");
    for (int i = 0; i < 5000; i++)
        say_ncf(&play, 1);
    assert_reads(&play, "lost:1+1 2");
}

TEST(nak_lists_are_ordered_and_hold_at_most_63)
{
    /* Retries of old gaps fall due together with newer gaps, across the wrap. */
    const uint32_t first = UINT32_MAX - 50;
    script play = with_receiver("nak-backoff=10ms&nak-repeat=15ms");
    pgm_packet packet = spm_packet(&play, first);
    packet.trail = first;
    say(&play, &packet);
    for (uint32_t i = 1; i <= 20; i++) {
        packet = data_packet(&play, PGM_ODATA, first + 50 * i);
        packet.trail = first;
        say(&play, &packet);
        play.host->frozen_until = sim_now(play.world) + (i % 3 ? 0 : 30 * SIM_MS);
        pass(&play, 11 * SIM_MS);
    }
    pass(&play, BACK_OFF);
    unsigned longest = 0;
    for (const sim_packet *heard; (heard = sim_peer_expect(play.peer, PGM_NAK, 0));) {
        const pgm_packet *request = &heard->pgm;
        const unsigned length = request->has & PGM_HAS_NAK_LIST ? request->list_length : 0;
        for (unsigned i = 0; i < length; i++)
            assert_at_least((int32_t)(request->list[i] - (i ? request->list[i - 1] : request->sqn)),
                            1);
        longest = MAX(longest, length);
    }
    assert_int_equal(longest, 62);
}

TEST(join_sets_how_far_back_a_late_receiver_asks)
{
    const struct {
        const char *options;
        uint32_t trail;
        uint32_t start;
    } cases[] = { { "", 0, 7 }, { "", 8, 8 }, { "join=live", 0, 10 }, { "join=oldest", 3, 3 } };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        script play = with_receiver(cases[i].options);
        pgm_packet offer = spm_packet(&play, 10);
        offer.has = PGM_HAS_JOIN;
        offer.join_min = 7;
        offer.trail = cases[i].trail;
        say(&play, &offer);
        pass(&play, BACK_OFF);
        say_data(&play, PGM_ODATA, 11);
        assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, cases[i].start);
    }
}

TEST(syn_tells_the_first_packet_from_a_late_start)
{
    for (int has_syn = 0; has_syn < 2; has_syn++) {
        const script play = with_receiver("events=on");
        pgm_packet data = data_packet(&play, PGM_ODATA, 500);
        data.has = has_syn ? PGM_HAS_SYN : 0;
        say(&play, &data);
        pass(&play, has_syn ? 0 : HOLD);
        assert_reads(&play, has_syn ? "first:500 500" : "late:500 500");
    }
}

TEST(fin_ends_the_stream_once_it_is_repaired)
{
    for (int by_spm = 0; by_spm < 2; by_spm++) {
        script play = with_gap("events=on");
        pgm_packet last = by_spm ? spm_packet(&play, 4) : data_packet(&play, PGM_ODATA, 3);
        last.has = PGM_HAS_FIN;
        say(&play, &last);
        expect(&play, PGM_NAK, BACK_OFF);
        assert_reads(&play, "");
        say_data(&play, PGM_RDATA, 3);
        say_data(&play, PGM_RDATA, 1);
        assert_reads(&play, "1 2 3 ended");
        say_data(&play, PGM_RDATA, 0);
        last = spm_packet(&play, 4);
        last.has = PGM_HAS_FIN;
        say(&play, &last);
        assert_reads(&play, "");
    }
}

TEST(rst_aborts_the_stream_and_ends_its_naks)
{
    script play = with_gap("events=on");
    pgm_packet reset = spm_packet(&play, 4);
    reset.has = PGM_HAS_RST;
    reset.rst_code = 9;
    reset.rst_no_repairs = true;
    say(&play, &reset);
    assert_reads(&play, "lost:1+1 2 lost:3+1 aborted:9");
    assert_lost_for(&play, PGM_LOSS_SOURCE_GONE);
    assert_none(&play, PGM_NAK, 5 * SIM_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(odata_reception),
        SIM_TEST(rdata_reception),
        SIM_TEST(spm_reception),
        SIM_TEST(odata_jump),
        SIM_TEST(rdata_jump),
        SIM_TEST(spm_jump),
        SIM_TEST(spm_jump2),
        SIM_TEST(odata_completion),
        SIM_TEST(rdata_completion),
        SIM_TEST(ncf_suppression),
        SIM_TEST(outofwindow_ncf),
        SIM_TEST(ncf_cancellation),
        SIM_TEST(nak_cancellation),
        SIM_TEST(spmr_from_odata),
        SIM_TEST(spmr_suppression),
        SIM_TEST(apdu),
        SIM_TEST(duplicates_and_data_from_before_the_start_are_discarded),
        SIM_TEST(no_nak_is_sent_before_an_spm),
        SIM_TEST(a_trail_that_passes_a_gap_ends_its_naks),
        SIM_TEST(a_neighbours_nak_suppresses_ours),
        SIM_TEST(endless_confirmations_cannot_hold_a_gap_for_ever),
        SIM_TEST(nak_lists_are_ordered_and_hold_at_most_63),
        SIM_TEST(join_sets_how_far_back_a_late_receiver_asks),
        SIM_TEST(syn_tells_the_first_packet_from_a_late_start),
        SIM_TEST(fin_ends_the_stream_once_it_is_repaired),
        SIM_TEST(rst_aborts_the_stream_and_ends_its_naks),
    };
    return run_on_each_kind_of_socket(tests, G_N_ELEMENTS(tests));
}
