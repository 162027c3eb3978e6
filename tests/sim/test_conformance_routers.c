/* A receiver beside PGM routers and designated repairers, and polls (RFC 3208, appendix D). */
#include "script.h"
#include "wire/checksum.h"
#include "wire/layout.h"

#define POLL_BACK_OFF (50 * SIM_MS)

enum { OPT_NAK_BO_IVL = 0x04, OPT_REDIRECT = 0x07, OPT_NBR_UNREACH = 0x0b, OPT_UNASSIGNED = 0x55 };

/* Multicasts a packet that has no options with one that our builder does not know. */
static void say_with_option(const script *play, sim_peer *sender, pgm_packet packet, uint8_t type,
                            uint8_t extensibility, const uint8_t *body, uint8_t body_length)
{
    uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    packet.has = PGM_HAS_PAD;
    packet.pad_length = (uint8_t)(PGM_OPTION_HEAD_SIZE + body_length);
    const size_t header = pgm_packet_build(&packet, 0, bytes);
    uint8_t *option = bytes + header - packet.pad_length;
    option[0] = PGM_OPT_END | type;
    option[2] = extensibility;
    memcpy(option + PGM_OPTION_HEAD_SIZE, body, body_length);
    if (packet.payload_length > 0)
        memcpy(bytes + header, packet.payload, packet.payload_length);
    const size_t length = header + packet.payload_length;
    pgm_put16(bytes + PGM_AT_CHECKSUM, 0);
    const uint16_t sum = (uint16_t)~pgm_checksum(bytes, length);
    memcpy(bytes + PGM_AT_CHECKSUM, &sum, sizeof sum);
    sim_peer_send_bytes(sender, NULL, bytes, length);
    pass(play, MOMENT);
}

/* A router keeps the source's address on what it forwards, and puts its own in the path. */
static void say_spm_through(script *play, const sim_peer *router, uint32_t end)
{
    pgm_packet spm = spm_packet(play, end);
    spm.nla = sim_peer_address(router);
    say(play, &spm);
}

static script with_stream(const char *options)
{
    script play = with_receiver(options);
    say_spm(&play, 0);
    return play;
}

static pgm_packet poll_packet(const script *play, uint32_t sqn, uint16_t round)
{
    pgm_packet poll = sim_peer_packet(play->peer, PGM_POLL);
    poll.sqn = sqn;
    poll.poll.round = round;
    poll.poll.backoff_us = POLL_BACK_OFF;
    return poll;
}

static size_t count_responses(const script *play, const pgm_packet *poll)
{
    sim_peer_clear(play->peer);
    say(play, poll);
    pass(play, POLL_BACK_OFF + MOMENT);
    return sim_peer_count(play->peer, PGM_POLR);
}

TEST(naks_go_to_the_path_of_the_newest_spm_and_name_the_source)
{
    script play = with_receiver("");
    const pgm_addr source = sim_peer_address(play.peer);
    sim_peer *routers[] = { add_peer(&play), add_peer(&play) };
    for (uint32_t sqn = 0; sqn < 2; sqn++) {
        say_spm_through(&play, routers[sqn], sqn);
        say_spm_through(&play, routers[sqn], sqn + 1);
        play.spm_sqn -= 2;
        say_spm_through(&play, routers[1 - sqn], sqn);
        play.spm_sqn += 2;
        const sim_packet *request = sim_peer_expect(routers[sqn], PGM_NAK, BACK_OFF);
        assert_non_null(request);
        assert_int_equal(request->pgm.sqn, sqn);
        assert_same_host(request->pgm.nla, source);
        say_data(&play, PGM_RDATA, sqn);
    }
    assert_reads(&play, "0 1");
    assert_none(&play, PGM_NAK, SIM_SECOND);
}

TEST(an_spm_that_lags_behind_the_data_gives_only_its_path)
{
    script play = with_gap("");
    sim_peer *router = add_peer(&play);
    say_spm_through(&play, router, 1);
    assert_non_null(sim_peer_expect(router, PGM_NAK, BACK_OFF));
    say_data(&play, PGM_RDATA, 1);
    assert_reads(&play, "1 2");
}

TEST(a_confirmation_and_a_repair_may_come_from_another_address)
{
    script play = with_gap("nak-repeat=10ms&nak-data-wait=2s");
    sim_peer *repairer = add_peer(&play);
    pgm_packet answer = expect(&play, PGM_NAK, BACK_OFF)->pgm;
    answer.type = PGM_NCF;
    sim_peer_send(repairer, NULL, &answer);
    assert_none(&play, PGM_NAK, SIM_SECOND);
    answer = data_packet(&play, PGM_RDATA, 1);
    sim_peer_send(repairer, NULL, &answer);
    pass(&play, MOMENT);
    assert_reads(&play, "1 2");

    say_data(&play, PGM_ODATA, 4);
    assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, 3);
    assert_int_equal(sim_peer_count(repairer, PGM_NAK), 0);
}

TEST(a_redirection_or_a_null_nak_neither_moves_nor_answers_a_nak)
{
    const script play = with_gap("nak-backoff=10ms&nak-repeat=50ms&nak-data-wait=2s");
    sim_peer *repairer = add_peer(&play);
    pgm_packet null_nak = expect(&play, PGM_NAK, BACK_OFF)->pgm;
    null_nak.type = PGM_NNAK;
    sim_peer_send(repairer, NULL, &null_nak);

    const pgm_addr address = sim_peer_address(repairer);
    const bool is_ipv4 = address.family == AF_INET;
    uint8_t nla[4 + sizeof address.bytes] = { 0, is_ipv4 ? 1 : 2 };
    memcpy(nla + 4, address.bytes, sizeof address.bytes);
    say_with_option(&play, repairer, sim_peer_packet(play.peer, PGM_POLR), OPT_REDIRECT, 0, nla,
                    is_ipv4 ? 8 : 20);
    assert_int_equal(expect(&play, PGM_NAK, BACK_OFF)->pgm.sqn, 1);
    assert_int_equal(sim_peer_count(repairer, PGM_NAK), 0);
    assert_int_equal(stats_of(play.sock).dropped_malformed + stats_of(play.sock).dropped_checksum,
                     0);
}

TEST(unknown_options_are_skipped_whatever_their_extensibility_bits)
{
    const uint8_t body[8] = { 0, 0, 0, 1 };
    script play = with_receiver("");
    say_with_option(&play, play.peer, spm_packet(&play, 0), OPT_NAK_BO_IVL, 0, body, 8);
    for (uint8_t bits = 0; bits < 4; bits++)
        say_with_option(&play, play.peer, data_packet(&play, PGM_ODATA, bits), OPT_UNASSIGNED, bits,
                        body, (uint8_t)(2 * bits));
    assert_reads(&play, "0 1 2 3");
    assert_int_equal(totals_of(play.sock).spms_received, 1);
}

TEST(the_void_window_of_a_router_that_is_cut_off_is_ignored)
{
    script play = with_gap("");
    say_with_option(&play, play.peer, spm_packet(&play, 0x80000001), OPT_NBR_UNREACH, 0,
                    (const uint8_t *)"", 0);
    say_data(&play, PGM_RDATA, 1);
    say_data(&play, PGM_ODATA, 3);
    assert_reads(&play, "1 2 3");
    assert_int_equal(totals_of(play.sock).gaps, 1);
}

TEST(a_poll_draws_one_response_to_its_path_after_a_random_delay)
{
    const script play = with_stream("");
    sim_peer *router = add_peer(&play);
    uint64_t shortest = UINT64_MAX;
    uint64_t longest = 0;
    for (uint32_t sqn = 0; sqn < 50; sqn++) {
        pgm_packet poll = poll_packet(&play, sqn, 0);
        poll.nla = sim_peer_address(router);
        const uint64_t start = sim_now(play.world);
        assert_int_equal(count_responses(&play, &poll), 0);
        assert_int_equal(sim_peer_count(router, PGM_POLR), 1);
        const sim_packet *response = sim_peer_expect(router, PGM_POLR, 0);
        assert_int_equal(response->pgm.sqn, sqn);
        assert_int_equal(response->pgm.poll.round, 0);
        assert_memory_equal(&response->pgm.tsi, &poll.tsi, sizeof poll.tsi);
        shortest = MIN(shortest, response->time - start);
        longest = MAX(longest, response->time - start);
    }
    assert_at_most(shortest, 0.25 * POLL_BACK_OFF);
    assert_at_least(longest, 0.75 * POLL_BACK_OFF);
}

TEST(a_poll_with_a_mask_matches_one_value_of_its_bits)
{
    const script play = with_stream("");
    size_t responses = 0;
    for (uint32_t value = 0; value < 16; value++) {
        pgm_packet poll = poll_packet(&play, value, 0);
        poll.poll.mask = 0x00f00000;
        poll.poll.random = value * 0x11111111;
        responses += count_responses(&play, &poll);
    }
    assert_int_equal(responses, 1);
}

TEST(later_rounds_of_a_poll_are_only_for_those_who_heard_the_first)
{
    const script play = with_stream("");
    const struct {
        uint32_t sqn;
        uint16_t round;
        size_t responses;
    } polls[] = { { 0, 1, 0 }, { 5, 0, 1 }, { 6, 1, 0 }, { 7, 0, 1 }, { 7, 2, 1 } };
    for (size_t i = 0; i < G_N_ELEMENTS(polls); i++) {
        const pgm_packet poll = poll_packet(&play, polls[i].sqn, polls[i].round);
        assert_int_equal(count_responses(&play, &poll), polls[i].responses);
    }
    assert_int_equal(expect(&play, PGM_POLR, 0)->pgm.poll.round, 2);
}

TEST(a_new_poll_cancels_the_response_to_the_last)
{
    const script play = with_stream("");
    pgm_packet poll = poll_packet(&play, 1, 0);
    poll.poll.backoff_us = 10 * SIM_SECOND;
    say(&play, &poll);
    poll = poll_packet(&play, 2, 1);
    say(&play, &poll);
    assert_none(&play, PGM_POLR, 11 * SIM_SECOND);
}

TEST(polls_for_repairers_or_of_unknown_kinds_or_with_no_path_are_ignored)
{
    script play = with_stream("");
    pgm_packet poll = poll_packet(&play, 1, 0);
    for (poll.poll.subtype = 1; poll.poll.subtype < 3; poll.poll.subtype++)
        assert_int_equal(count_responses(&play, &poll), 0);
    poll.poll.subtype = PGM_POLL_GENERAL;
    poll.nla = poll.group;
    count_responses(&play, &poll);
    poll.nla = (pgm_addr){ .family = poll.group.family };
    count_responses(&play, &poll);
    assert_int_equal(play.host->out[0].packets, 0);

    play = with_stream("passive=on");
    poll = poll_packet(&play, 1, 0);
    assert_int_equal(count_responses(&play, &poll), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(naks_go_to_the_path_of_the_newest_spm_and_name_the_source),
        SIM_TEST(an_spm_that_lags_behind_the_data_gives_only_its_path),
        SIM_TEST(a_confirmation_and_a_repair_may_come_from_another_address),
        SIM_TEST(a_redirection_or_a_null_nak_neither_moves_nor_answers_a_nak),
        SIM_TEST(unknown_options_are_skipped_whatever_their_extensibility_bits),
        SIM_TEST(the_void_window_of_a_router_that_is_cut_off_is_ignored),
        SIM_TEST(a_poll_draws_one_response_to_its_path_after_a_random_delay),
        SIM_TEST(a_poll_with_a_mask_matches_one_value_of_its_bits),
        SIM_TEST(later_rounds_of_a_poll_are_only_for_those_who_heard_the_first),
        SIM_TEST(a_new_poll_cancels_the_response_to_the_last),
        SIM_TEST(polls_for_repairers_or_of_unknown_kinds_or_with_no_path_are_ignored),
    };
    return run_on_each_kind_of_socket(tests, G_N_ELEMENTS(tests));
}
