/* Parity against RFC 3208, appendix A, in groups of four. Tests with terse names are OpenPGM's
 * conformance scenarios. */
#include "protocol/parity_meta.h"
#include "script.h"

enum { GROUP = 4, LONGEST = 1200 };

static pgm_packet parity_spm(script *play, uint32_t end, uint8_t modes)
{
    pgm_packet spm = spm_packet(play, end);
    spm.has = PGM_HAS_PARITY_PRM;
    spm.parity_group_size = GROUP;
    spm.parity_modes = modes;
    return spm;
}

static script with_parity_on_demand(const char *options)
{
    script play = with_receiver(options);
    const pgm_packet spm = parity_spm(&play, 0, PGM_PARITY_PRM_OND);
    say(&play, &spm);
    return play;
}

static void describe_texts(const script *play, const char *const *texts, unsigned count,
                           pgm_packet *members)
{
    for (unsigned i = 0; i < count; i++) {
        members[i] = data_packet(play, PGM_ODATA, i);
        members[i].payload = (const uint8_t *)texts[i];
        members[i].payload_length = (uint16_t)strlen(texts[i]);
    }
}

static void say_parity(const script *play, const pgm_packet *members, unsigned count,
                       unsigned index)
{
    uint8_t bytes[LONGEST + PGM_CODED_LENGTH_SIZE];
    pgm_fec_symbol symbols[GROUP];
    pgm_fec_symbol coded = { .payload = bytes };
    pgm_packet parity = data_packet(play, PGM_RDATA, members[0].sqn + index % GROUP);
    parity.flags = PGM_OPT_PARITY;
    for (unsigned i = 0; i < count; i++) {
        const bool is_piece = members[i].has & PGM_HAS_FRAGMENT;
        symbols[i] = pgm_member_symbol((uint8_t *)members[i].payload, members[i].payload_length,
                                       is_piece ? &members[i].fragment : NULL, false);
        coded.length = MAX(coded.length, symbols[i].length);
        parity.has |= is_piece ? PGM_HAS_CODED_FRAGMENT : 0U;
        parity.flags |= symbols[i].length != symbols[0].length ? PGM_OPT_VAR_PKTLEN : 0;
    }
    pgm_fec_encode(GROUP, index, symbols, count, &coded);
    memcpy(parity.coded_fragment, coded.meta, PGM_META_FRAGMENT_SIZE);
    memcpy(bytes + coded.length, coded.meta + PGM_META_LENGTH, PGM_CODED_LENGTH_SIZE);
    parity.payload = bytes;
    parity.payload_length = coded.length;
    if (parity.flags & PGM_OPT_VAR_PKTLEN)
        parity.payload_length += PGM_CODED_LENGTH_SIZE;
    parity.has |=
        (count < GROUP ? PGM_HAS_CURR_TGSIZE : 0U) | (index < GROUP ? 0U : PGM_HAS_PARITY_GRP);
    parity.current_group_size = count;
    parity.parity_group = index / GROUP;
    say(play, &parity);
}

static void expect_parity_nak(const script *play, uint32_t group, unsigned count)
{
    const pgm_packet *request = &expect(play, PGM_NAK, BACK_OFF)->pgm;
    assert_has(request->flags, PGM_OPT_PARITY);
    assert_int_equal(request->sqn, group + count - 1);
}

static void ask_for_parity(const script *play, unsigned count)
{
    pgm_packet request = request_packet(play, PGM_NAK, count - 1);
    request.flags = PGM_OPT_PARITY;
    ask(play, &request);
}

TEST(on_demand_spm)
{
    const char *const options[] = { "fec=4", "fec=4+1", "fec=4+1&fec-on-demand=off" };
    const uint8_t modes[] = { PGM_PARITY_PRM_OND, PGM_PARITY_PRM_OND | PGM_PARITY_PRM_PRO,
                              PGM_PARITY_PRM_PRO };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        const script play = with_source(options[i]);
        const pgm_packet *spm = &expect(&play, PGM_SPM, MOMENT)->pgm;
        assert_has(spm->has, PGM_HAS_PARITY_PRM);
        assert_int_equal(spm->parity_group_size, GROUP);
        assert_int_equal(spm->parity_modes, modes[i]);
    }
}

TEST(nak_parity)
{
    const uint8_t as_openpgm_codes_them[] = { 0x26, 0x0d };
    const script play = with_source("fec=4");
    for (uint8_t byte = 4; byte < 8; byte++)
        assert_int_equal(pgm_send(play.sock, &byte, 1, NULL), PGM_IO_STATUS_NORMAL);
    pass(&play, MOMENT);
    ask_for_parity(&play, 2);
    const pgm_packet *ncf = &expect(&play, PGM_NCF, MOMENT)->pgm;
    assert_has(ncf->flags, PGM_OPT_PARITY);
    assert_int_equal(ncf->sqn, 1);
    for (uint32_t index = 0; index < 2; index++) {
        const pgm_packet *parity = &expect(&play, PGM_RDATA, MOMENT)->pgm;
        assert_int_equal(parity->flags, PGM_OPT_PARITY);
        assert_false(parity->is_private);
        assert_int_equal(parity->sqn, index);
        assert_int_equal(parity->payload_length, 1);
        assert_int_equal(parity->payload[0], as_openpgm_codes_them[index]);
    }
    assert_none(&play, PGM_RDATA, SIM_SECOND);
}

TEST(parity_follows_its_group_and_each_packet_has_a_new_index)
{
    const char *const texts[] = { "a", "bb", "cccc", "d" };
    const script play = with_source("fec=4+2");
    for (size_t i = 0; i < GROUP; i++)
        send_text(play.sock, texts[i]);
    for (size_t i = 0; i < GROUP; i++)
        assert_int_equal(expect(&play, PGM_ODATA, MOMENT)->pgm.flags, 0);
    ask_for_parity(&play, 4);
    for (uint32_t index = 0; index < 6; index++) {
        const pgm_packet *parity = &expect(&play, index < 2 ? PGM_ODATA : PGM_RDATA, MOMENT)->pgm;
        assert_int_equal(parity->flags, PGM_OPT_PARITY | PGM_OPT_VAR_PKTLEN);
        assert_int_equal(parity->payload_length, 4 + 2);
        assert_int_equal(parity->sqn, index % GROUP);
        assert_int_equal(parity->has, index < GROUP ? 0 : PGM_HAS_PARITY_GRP);
        assert_true(index < GROUP || parity->parity_group == 1);
    }
}

TEST(parity_naks_for_one_group_are_merged)
{
    const script play = with_source("fec=4");
    send_numbers(&play, GROUP);
    play.host->frozen_until = sim_now(play.world) + MOMENT;
    ask_for_parity(&play, 2);
    ask_for_parity(&play, 3);
    ask_for_parity(&play, 1);
    pass(&play, BACK_OFF);
    assert_int_equal(sim_peer_count(play.peer, PGM_RDATA), 3);
}

TEST(odata_jump_parity)
{
    const script play = with_parity_on_demand("nak-backoff=1ms");
    say_data(&play, PGM_ODATA, 0);
    say_data(&play, PGM_ODATA, 2);
    assert_none(&play, PGM_NAK, 5 * SIM_MS);
    say_data(&play, PGM_ODATA, 4);
    expect_parity_nak(&play, 0, 2);
}

static void check_completion(const char *const texts[GROUP], unsigned index)
{
    const script play = with_parity_on_demand("");
    pgm_packet members[GROUP];
    describe_texts(&play, texts, GROUP, members);
    say(&play, &members[0]);
    say(&play, &members[3]);
    expect_parity_nak(&play, 0, 2);
    say_parity(&play, members, GROUP, index);
    say_parity(&play, members, GROUP, index);
    assert_reads(&play, texts[0]);
    say_parity(&play, members, GROUP, 1);
    g_autofree char *rest = g_strjoin(" ", texts[1], texts[2], texts[3], NULL);
    assert_reads(&play, rest);
    assert_none(&play, PGM_NAK, SIM_SECOND);
}

TEST(rdata_completion_parity)
{
    const char *const texts[] = { "red", "tan", "ash", "sky" };
    check_completion(texts, 0);
    check_completion(texts, GROUP + 1);
}

TEST(rdata_completion_parity_var_pktlen)
{
    check_completion((const char *const[]){ "red", "a", "vermilion", "teal" }, 0);
}

TEST(apdu_parity)
{
    uint8_t message[6000];
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (uint8_t)(i % 251);
    for (uint32_t missing = 0; missing < GROUP; missing++) {
        const script play = with_parity_on_demand("");
        pgm_packet pieces[sizeof message / LONGEST];
        for (uint32_t sqn = 0; sqn < G_N_ELEMENTS(pieces); sqn++) {
            pieces[sqn] = data_packet(&play, PGM_ODATA, sqn);
            pieces[sqn].has = PGM_HAS_FRAGMENT;
            pieces[sqn].fragment = (pgm_fragment){ 0, sqn * LONGEST, sizeof message };
            pieces[sqn].payload = message + pieces[sqn].fragment.offset;
            pieces[sqn].payload_length = LONGEST;
            if (sqn != missing)
                say(&play, &pieces[sqn]);
        }
        expect_parity_nak(&play, 0, 1);
        say_parity(&play, pieces, GROUP, 0);
        uint8_t copy[sizeof message + 1];
        size_t length = 0;
        assert_int_equal(pgm_recv(play.sock, copy, sizeof copy, MSG_DONTWAIT, &length, NULL),
                         PGM_IO_STATUS_NORMAL);
        assert_int_equal(length, sizeof message);
        assert_memory_equal(copy, message, length);
    }
}

TEST(a_parity_ncf_suppresses_only_a_request_that_is_no_larger)
{
    for (uint32_t count = 1; count <= 3; count++) {
        const script play = with_parity_on_demand("nak-backoff=100ms&nak-data-wait=2s");
        say_data(&play, PGM_ODATA, 0);
        say_data(&play, PGM_ODATA, 3);
        pgm_packet ncf = data_packet(&play, PGM_NCF, count - 1);
        ncf.flags = PGM_OPT_PARITY;
        ncf.payload_length = 0;
        say(&play, &ncf);
        if (count < 2)
            expect_parity_nak(&play, 0, 2);
        else
            assert_none(&play, PGM_NAK, SIM_SECOND);
    }
}

TEST(a_gap_in_an_idle_partial_group_draws_a_selective_nak)
{
    const script play = with_parity_on_demand("");
    say_data(&play, PGM_ODATA, 1);
    const pgm_packet *request = &expect(&play, PGM_NAK, BACK_OFF)->pgm;
    assert_int_equal(request->flags, 0);
    assert_int_equal(request->sqn, 0);
}

/* Tells that the first group ends after two packets: by the second, or by an SPM after it. */
static void say_short_group(script *play, pgm_packet last, bool by_spm)
{
    if (by_spm) {
        say(play, &last);
        last = parity_spm(play, 2, PGM_PARITY_PRM_OND);
    }
    last.has |= PGM_HAS_CURR_TGSIZE;
    last.current_group_size = 2;
    say(play, &last);
}

TEST(the_numbers_that_a_short_group_skips_are_not_missed)
{
    for (int by_spm = 0; by_spm < 2; by_spm++) {
        script play = with_parity_on_demand("");
        say_data(&play, PGM_ODATA, 0);
        say_short_group(&play, data_packet(&play, PGM_ODATA, 1), by_spm);
        say_data(&play, PGM_ODATA, 4);
        assert_reads(&play, "0 1 4");
        assert_none(&play, PGM_NAK, SIM_SECOND);
    }
}

TEST(a_short_group_is_asked_for_at_full_size_and_rebuilt)
{
    for (int is_told = 0; is_told < 2; is_told++) {
        script play = with_parity_on_demand("");
        pgm_packet members[2];
        describe_texts(&play, (const char *const[]){ "one", "other" }, 2, members);
        if (is_told)
            say_short_group(&play, members[1], false);
        else
            say(&play, &members[1]);
        say_data(&play, PGM_ODATA, 4);
        expect_parity_nak(&play, 0, 3);
        say_parity(&play, members, 2, 0);
        assert_reads(&play, "one other 4");
        assert_none(&play, PGM_NAK, SIM_SECOND);
    }
}

TEST(a_stream_may_end_in_a_short_group)
{
    for (int by_spm = 0; by_spm < 2; by_spm++) {
        script play = with_parity_on_demand("events=on");
        pgm_packet members[2];
        describe_texts(&play, (const char *const[]){ "one", "other" }, 2, members);
        members[1].has = by_spm ? 0 : PGM_HAS_FIN;
        say_short_group(&play, members[1], false);
        say_parity(&play, members, 2, 0);
        pgm_packet fin = parity_spm(&play, 2, PGM_PARITY_PRM_OND);
        fin.has |= PGM_HAS_FIN | PGM_HAS_CURR_TGSIZE;
        fin.current_group_size = 2;
        if (by_spm)
            say(&play, &fin);
        assert_reads(&play, "first:0 one other ended");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(on_demand_spm),
        SIM_TEST(nak_parity),
        SIM_TEST(parity_follows_its_group_and_each_packet_has_a_new_index),
        SIM_TEST(parity_naks_for_one_group_are_merged),
        SIM_TEST(odata_jump_parity),
        SIM_TEST(rdata_completion_parity),
        SIM_TEST(rdata_completion_parity_var_pktlen),
        SIM_TEST(apdu_parity),
        SIM_TEST(a_parity_ncf_suppresses_only_a_request_that_is_no_larger),
        SIM_TEST(a_gap_in_an_idle_partial_group_draws_a_selective_nak),
        SIM_TEST(the_numbers_that_a_short_group_skips_are_not_missed),
        SIM_TEST(a_short_group_is_asked_for_at_full_size_and_rebuilt),
        SIM_TEST(a_stream_may_end_in_a_short_group),
    };
    return run_on_each_kind_of_socket(tests, G_N_ELEMENTS(tests));
}
