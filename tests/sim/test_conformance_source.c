/* A source against RFC 3208. Tests with terse names are OpenPGM's conformance scenarios. */
#include "script.h"

static void assert_payload(const sim_packet *packet, const char *text)
{
    assert_int_equal(packet->pgm.payload_length, strlen(text));
    assert_memory_equal(packet->pgm.payload, text, strlen(text));
}

static script with_nak_list(void)
{
    const script play = with_source("");
    send_numbers(&play, 5);
    pgm_packet nak = request_packet(&play, PGM_NAK, 1);
    nak.has = PGM_HAS_NAK_LIST;
    nak.list[nak.list_length++] = 2;
    nak.list[nak.list_length++] = 4;
    ask(&play, &nak);
    return play;
}

static void ask_for(const script *play, uint8_t type, uint32_t sqn)
{
    const pgm_packet request = request_packet(play, type, sqn);
    ask(play, &request);
}

TEST(spm)
{
    const script play = with_source("");
    const pgm_tsi_t tsi = sim_tsi(play.sock);
    const pgm_addr group = sim_group(play.address.family);
    for (uint32_t sqn = 0; sqn < 3; sqn++) {
        const sim_packet *heard = expect(&play, PGM_SPM, MOMENT);
        assert_int_equal(heard->pgm.sqn, sqn);
        assert_int_equal(heard->pgm.trail, heard->pgm.lead + 1);
        assert_memory_equal(&heard->pgm.tsi, &tsi, sizeof tsi);
        assert_same_host(heard->pgm.nla, play.address);
        assert_same_host(heard->to, group);
    }
}

TEST(ambient_spm)
{
    const script play = with_source("spm=100ms&heartbeat=50ms");
    sim_peer_clear(play.peer);
    for (int i = 0; i < 1050; i++) {
        send_text(play.sock, "steady");
        pass(&play, SIM_MS);
    }
    assert_int_equal(sim_peer_count(play.peer, PGM_SPM), 10);
}

TEST(heartbeat_spm)
{
    const script play = with_source("spm=30s");
    for (uint32_t sqn = 0; sqn < 2; sqn++) {
        send_numbers(&play, 1);
        uint64_t interval = 0;
        for (int beat = 0; beat < 4; beat++) {
            const uint64_t before = sim_now(play.world);
            assert_int_equal(expect(&play, PGM_SPM, 5 * SIM_SECOND)->pgm.lead, sqn);
            assert_at_least(sim_now(play.world) - before, interval);
            interval = sim_now(play.world) - before;
        }
    }
}

TEST(spmr)
{
    const script play = with_source("");
    sim_peer_clear(play.peer);
    assert_none(&play, PGM_SPM, 500 * SIM_MS);
    ask_for(&play, PGM_SPMR, 0);
    expect(&play, PGM_SPM, MOMENT);
}

TEST(spmr_after_spm)
{
    const script play = with_source("heartbeat=500ms");
    send_numbers(&play, 1);
    expect(&play, PGM_SPM, SIM_SECOND);
    ask_for(&play, PGM_SPMR, 0);
    assert_int_equal(expect(&play, PGM_SPM, MOMENT)->pgm.lead, 0);
}

TEST(odata)
{
    const script play = with_source("");
    send_text(play.sock, "hello");
    const sim_packet *data = expect(&play, PGM_ODATA, MOMENT);
    assert_payload(data, "hello");
    assert_int_equal(data->pgm.trail, 0);
    assert_true(data->bytes[6] || data->bytes[7]); /* the checksum */
}

TEST(odata_number)
{
    const script play = with_source("");
    for (int i = 0; i < 1000; i++)
        send_text(play.sock, "next");
    for (uint32_t sqn = 0; sqn < 1000; sqn++)
        assert_int_equal(expect(&play, PGM_ODATA, 10 * MOMENT)->pgm.sqn, sqn);
}

TEST(odata_rate)
{
    const script play = with_source("rate=1500B/s");
    const size_t overhead = play.address.family == AF_INET ? 28 : 48;
    const uint64_t start = sim_now(play.world);
    size_t bytes = 0;
    while (sim_now(play.world) < start + 20 * SIM_SECOND) {
        send_text(play.sock, "at a crawl");
        bytes += overhead + expect(&play, PGM_ODATA, MOMENT)->length;
    }
    assert_between(bytes, 20 * 1400, 20 * 1649);
}

TEST(nak)
{
    const script play = with_source("");
    send_numbers(&play, 3);
    ask_for(&play, PGM_NAK, 1);
    const sim_packet *repair = expect(&play, PGM_RDATA, MOMENT);
    assert_int_equal(repair->pgm.sqn, 1);
    assert_payload(repair, "1");
    assert_true(pgm_addr_is_multicast(&repair->to));
    assert_none(&play, PGM_RDATA, SIM_SECOND);
}

TEST(ncf)
{
    const script play = with_source("");
    const pgm_addr group = sim_group(play.address.family);
    send_numbers(&play, 3);
    ask_for(&play, PGM_NAK, 1);
    const sim_packet *confirmation = expect(&play, PGM_NCF, MOMENT);
    assert_int_equal(confirmation->pgm.sqn, 1);
    assert_same_host(confirmation->pgm.nla, play.address);
    assert_same_host(confirmation->pgm.group, group);
    assert_same_host(confirmation->to, group);
}

TEST(nak_list)
{
    const script play = with_nak_list();
    assert_payload(expect(&play, PGM_RDATA, MOMENT), "1");
    assert_payload(expect(&play, PGM_RDATA, MOMENT), "2");
    assert_payload(expect(&play, PGM_RDATA, MOMENT), "4");
    assert_none(&play, PGM_RDATA, SIM_SECOND);
}

TEST(ncf_list)
{
    const script play = with_nak_list();
    const pgm_packet *confirmation = &expect(&play, PGM_NCF, MOMENT)->pgm;
    assert_int_equal(confirmation->sqn, 1);
    assert_int_equal(confirmation->list_length, 2);
    assert_int_equal(confirmation->list[0], 2);
    assert_int_equal(confirmation->list[1], 4);
    assert_none(&play, PGM_NCF, SIM_SECOND);
}

TEST(nak_repeat)
{
    const script play = with_source("");
    send_numbers(&play, 3);
    for (int i = 0; i < 1000; i++) {
        ask_for(&play, PGM_NAK, 1);
        assert_payload(expect(&play, PGM_RDATA, MOMENT), "1");
        sim_peer_clear(play.peer);
        pass(&play, SIM_MS); /* the hold-off */
    }
}

TEST(confirmations_go_before_spms_and_both_before_data)
{
    const script play = with_source("heartbeat=500ms");
    send_numbers(&play, 3);
    play.host->frozen_until = sim_now(play.world) + MOMENT;
    ask_for(&play, PGM_SPMR, 0);
    ask_for(&play, PGM_NAK, 1);
    const uint8_t order[] = { PGM_NCF, PGM_SPM, PGM_RDATA };
    for (size_t i = 0; i < sizeof order; i++)
        assert_int_equal(expect(&play, SIM_ANY, 2 * MOMENT)->pgm.type, order[i]);
}

TEST(a_nak_outside_the_window_draws_a_confirmation_and_the_trail)
{
    const script play = with_source("window=4&heartbeat=500ms");
    send_numbers(&play, 10);
    ask_for(&play, PGM_NAK, 5);
    assert_int_equal(expect(&play, PGM_NCF, MOMENT)->pgm.sqn, 5);
    assert_int_equal(expect(&play, PGM_SPM, MOMENT)->pgm.trail, 6);
    ask_for(&play, PGM_NAK, 10);
    assert_none(&play, PGM_RDATA, SIM_SECOND);
}

TEST(fragments_are_contiguous_and_state_their_place)
{
    static const char message[5000];
    const script play = with_source("");
    send_numbers(&play, 1);
    assert_int_equal(pgm_send(play.sock, message, sizeof message, NULL), PGM_IO_STATUS_NORMAL);
    for (uint32_t sqn = 1, offset = 0; offset < sizeof message; sqn++) {
        const pgm_packet *piece = &expect(&play, PGM_ODATA, 10 * MOMENT)->pgm;
        assert_has(piece->has, PGM_HAS_FRAGMENT);
        assert_int_equal(piece->sqn, sqn);
        assert_int_equal(piece->fragment.first_sqn, 1);
        assert_int_equal(piece->fragment.offset, offset);
        assert_int_equal(piece->fragment.total, sizeof message);
        offset += piece->payload_length;
    }
}

TEST(only_the_first_packet_and_its_repair_carry_syn)
{
    const script play = with_source("first-sqn=7");
    for (uint32_t sqn = 7; sqn < 9; sqn++) {
        const uint32_t syn = sqn == 7 ? PGM_HAS_SYN : 0;
        send_text(play.sock, "data");
        assert_int_equal(expect(&play, PGM_ODATA, MOMENT)->pgm.has & PGM_HAS_SYN, syn);
        ask_for(&play, PGM_NAK, sqn);
        assert_int_equal(expect(&play, PGM_RDATA, MOMENT)->pgm.has & PGM_HAS_SYN, syn);
    }
    assert_false(expect(&play, PGM_SPM, 0)->pgm.has & PGM_HAS_SYN);
}

TEST(every_spm_after_the_close_carries_fin)
{
    const script play = with_source("");
    send_numbers(&play, 3);
    const uint64_t closed_at = sim_now(play.world);
    assert_true(pgm_finish(play.sock));
    const sim_packet *heard = expect(&play, PGM_SPM, 0);
    assert_at_most(heard->time - closed_at, MOMENT);
    assert_at_least(sim_peer_count(play.peer, PGM_SPM), 3);
    for (; heard; heard = sim_peer_expect(play.peer, PGM_SPM, 0)) {
        assert_has(heard->pgm.has, PGM_HAS_FIN);
        assert_int_equal(heard->pgm.lead, 2);
    }
}

TEST(every_spm_after_an_abort_carries_rst_and_repairs_stop)
{
    const script play = with_source("");
    send_numbers(&play, 3);
    assert_true(pgm_abort(play.sock, 42));
    for (int i = 0; i < 10; i++) {
        const pgm_packet *heard = &expect(&play, PGM_SPM, i ? BACK_OFF : MOMENT)->pgm;
        assert_int_equal(heard->has & (PGM_HAS_RST | PGM_HAS_FIN), PGM_HAS_RST);
        assert_int_equal(heard->rst_code, 42);
        assert_true(heard->rst_no_repairs);
    }
    ask_for(&play, PGM_NAK, 1);
    assert_none(&play, PGM_RDATA, SIM_SECOND);
}

TEST(join_is_offered_only_with_history)
{
    script play = with_source("");
    assert_false(expect(&play, PGM_SPM, 0)->pgm.has & PGM_HAS_JOIN);
    play = with_source("history=on&window=4");
    send_numbers(&play, 10);
    const pgm_packet *heard = &expect(&play, PGM_SPM, SIM_SECOND)->pgm;
    assert_has(heard->has, PGM_HAS_JOIN);
    assert_int_equal(heard->join_min, 6);
}

TEST(null_naks_and_poll_responses_draw_nothing)
{
    const script play = with_source("heartbeat=500ms");
    send_numbers(&play, 3);
    ask_for(&play, PGM_NNAK, 1);
    ask_for(&play, PGM_POLR, 1);
    assert_none(&play, SIM_ANY, BACK_OFF);
    assert_at_least(stats_of(play.sock).packets_received, 2);
    assert_int_equal(stats_of(play.sock).dropped_malformed, 0);
    ask_for(&play, PGM_NAK, 1);
    assert_payload(expect(&play, PGM_RDATA, MOMENT), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(spm),
        SIM_TEST(ambient_spm),
        SIM_TEST(heartbeat_spm),
        SIM_TEST(spmr),
        SIM_TEST(spmr_after_spm),
        SIM_TEST(odata),
        SIM_TEST(odata_number),
        SIM_TEST(odata_rate),
        SIM_TEST(nak),
        SIM_TEST(ncf),
        SIM_TEST(nak_list),
        SIM_TEST(ncf_list),
        SIM_TEST(nak_repeat),
        SIM_TEST(confirmations_go_before_spms_and_both_before_data),
        SIM_TEST(a_nak_outside_the_window_draws_a_confirmation_and_the_trail),
        SIM_TEST(fragments_are_contiguous_and_state_their_place),
        SIM_TEST(only_the_first_packet_and_its_repair_carry_syn),
        SIM_TEST(every_spm_after_the_close_carries_fin),
        SIM_TEST(every_spm_after_an_abort_carries_rst_and_repairs_stop),
        SIM_TEST(join_is_offered_only_with_history),
        SIM_TEST(null_naks_and_poll_responses_draw_nothing),
    };
    return run_on_each_kind_of_socket(tests, G_N_ELEMENTS(tests));
}
