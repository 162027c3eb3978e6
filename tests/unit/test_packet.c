#include "wire/bundle.h"
#include "wire/checksum.h"
#include "wire/layout.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { ROOM = 2048 };

struct bytes {
    uint8_t at[ROOM];
    size_t length;
};

static struct bytes from_hex(const char *hex)
{
    struct bytes bytes = { .length = 0 };
    for (; *hex; hex++) {
        if (*hex == ' ')
            continue;
        bytes.at[bytes.length++] =
            (uint8_t)(g_ascii_xdigit_value(hex[0]) * 16 + g_ascii_xdigit_value(hex[1]));
        hex++;
    }
    return bytes;
}

static struct bytes build(const pgm_packet *packet, const void *payload)
{
    struct bytes bytes;
    const size_t header = pgm_packet_header_size(packet);
    const uint32_t sum = pgm_checksum_copy(bytes.at + header, payload, packet->payload_length);
    assert_int_equal(pgm_packet_build(packet, sum, bytes.at), header);
    bytes.length = header + packet->payload_length;
    assert_true(pgm_packet_verify(bytes.at, bytes.length));
    return bytes;
}

/* The checksum is written as 0000 in `hex`; build() has verified it. */
static void assert_layout(pgm_packet packet, const char *payload, const char *hex)
{
    packet.tsi = (pgm_tsi_t){ { { 1, 2, 3, 4, 5, 6 } }, htobe16(0xaaaa) };
    packet.port = htobe16(7500);
    packet.payload_length = (uint16_t)strlen(payload);
    struct bytes built = build(&packet, payload);
    const struct bytes expected = from_hex(hex);
    pgm_put16(built.at + PGM_AT_CHECKSUM, 0);
    assert_int_equal(built.length, expected.length);
    assert_memory_equal(built.at, expected.at, expected.length);
}

static void standard_packets_have_the_rfc_layout(void **state)
{
    (void)state;
    assert_layout((pgm_packet){ .type = PGM_ODATA, .sqn = 7, .trail = 2 }, "abc",
                  "aaaa 1d4c 04 00 0000 010203040506 0003 00000007 00000002 616263");
    assert_layout(
        (pgm_packet){ .type = PGM_RDATA, .has = PGM_HAS_FRAGMENT, .fragment = { 5, 6, 9 } }, "a",
        "aaaa 1d4c 05 01 0000 010203040506 0001 00000000 00000000"
        "00040014 81100000 00000005 00000006 00000009 61");
    assert_layout((pgm_packet){ .type = PGM_NAK,
                                .sqn = 1,
                                .nla = { { 10, 0, 0, 1 }, .family = AF_INET },
                                .group = { { 239, 1, 1, 1 }, .family = AF_INET },
                                .has = PGM_HAS_NAK_LIST,
                                .list_length = 2,
                                .list = { 3, 4 } },
                  "",
                  "1d4c aaaa 08 03 0000 010203040506 0000 00000001 00010000 0a000001"
                  "00010000 ef010101 00040010 820c0000 00000003 00000004");
}

/* These bytes are in docs/wire.md, and every later release must read them. */
static void extensions_have_the_documented_layout(void **state)
{
    (void)state;
    assert_layout((pgm_packet){ .type = PGM_SPM,
                                .has = PGM_HAS_SESSION | PGM_HAS_FIN,
                                .session = { 1, 2, 3, 4, 5, 6, PGM_SESSION_FLOW } },
                  "",
                  "aaaa 1d4c 00 01 0000 010203040506 0000 00000000 00000000 00000000 00010000"
                  "00000000 00040020 0e040000"
                  "a0180001 00000001 00000002 00000003 00000004 0005 0006");
    assert_layout((pgm_packet){ .type = PGM_SPMR,
                                .has = PGM_HAS_TIMING | PGM_HAS_ECHO,
                                .timing = { 1, 2, 3, 4, 5, PGM_TIMING_LAST_CALL },
                                .echo = { 6, PGM_ECHO_STAY } },
                  "",
                  "1d4c aaaa 0c 01 0000 010203040506 0000 00040020"
                  "26140004 00000001 00000002 00000003 0004 0005 a7080001 00000006");
    assert_layout((pgm_packet){ .type = PGM_SPMR,
                                .has = PGM_HAS_RECEIVER | PGM_HAS_PROGRESS | PGM_HAS_SUBSCRIBE,
                                .receiver = { 1, 2, 0 },
                                .progress = { 3, 4, PGM_PROGRESS_LEAVING },
                                .subscribe = { 0x0102030405060708, PGM_SUBSCRIBE_ACCEPTED } },
                  "",
                  "1d4c aaaa 0c 01 0000 010203040506 0000 00040028 210c0000 00000001 00000002"
                  "220c0004 00000003 00000004 a30c0002 0102030405060708");
    assert_layout(
        (pgm_packet){ .type = PGM_ODATA, .has = PGM_HAS_PACE, .pace = { 1, 2, 3, 4, 5, 6, true } },
        "ab",
        "aaaa 1d4c 04 01 0000 010203040506 0002 00000000 00000000"
        "00040014 ae100084 00000001 00000002 0003 05 06 6162");
    assert_layout((pgm_packet){ .type = PGM_SPMR,
                                .has = PGM_HAS_DELIVERY,
                                .delivery = { 1, 2, 3, 4, 5, 6, 7, 8, 9 } },
                  "",
                  "1d4c aaaa 0c 01 0000 010203040506 0000 00040024"
                  "af200000 00000001 00000002 00000003 00000004 00000005 00000006 0007 08 09");
    assert_layout((pgm_packet){ .type = PGM_RDATA,
                                .is_private = true,
                                .flags = PGM_OPT_PARITY,
                                .has = PGM_HAS_PAD | PGM_HAS_CODED_BUNDLE,
                                .pad_length = 5,
                                .coded_bundle = 0x77 },
                  "ab",
                  "aaaa 1d4c 07 81 0000 010203040506 0002 00000000 00000000"
                  "0004000d 2405000000 a5040877 6162");
}

static void randomise(GRand *random, void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)g_rand_int(random);
}

static pgm_addr random_address(GRand *random)
{
    pgm_addr addr = { .family = g_rand_boolean(random) ? AF_INET : AF_INET6 };
    randomise(random, addr.bytes, addr.family == AF_INET ? 4 : 16);
    return addr;
}

static pgm_packet random_packet(GRand *random)
{
    static const uint8_t types[] = { PGM_SPM, PGM_POLL, PGM_POLR, PGM_ODATA, PGM_RDATA,
                                     PGM_NAK, PGM_NNAK, PGM_NCF,  PGM_SPMR,  PGM_ACK };
    pgm_packet packet;
    randomise(random, &packet, sizeof packet);
    packet.type = types[g_rand_int(random) % sizeof types];
    packet.is_private = pgm_type_is_data(packet.type) && g_rand_boolean(random);
    packet.flags &= PGM_OPT_PARITY | PGM_OPT_VAR_PKTLEN;
    packet.has &= g_rand_int(random) % 4 ? 2U * PGM_HAS_CODED_BUNDLE - 1 : 0;
    packet.has &= ~(packet.flags & PGM_OPT_PARITY ? 0U + PGM_HAS_FRAGMENT : PGM_HAS_CODED_FRAGMENT);
    packet.payload_length = pgm_type_is_data(packet.type) ? packet.payload_length % 200 : 0;
    packet.nla = random_address(random);
    packet.group = random_address(random);
    packet.pgmcc.address = random_address(random);
    packet.rst_no_repairs = g_rand_boolean(random);
    packet.parity_modes &= PGM_PARITY_PRM_MASK;
    packet.pad_length = MAX(packet.pad_length, 4);
    packet.list_length %= PGM_MAX_NAK_LIST + 1;
    return packet;
}

/* Parses from a block of the exact size, so that a sanitizer sees a read past it. */
static pgm_parse_result parse_prefix(const struct bytes *bytes, size_t length)
{
    uint8_t *exact = g_malloc(length);
    if (length > 0)
        memcpy(exact, bytes->at, length);
    pgm_packet packet;
    const pgm_parse_result result = pgm_packet_parse(exact, length, &packet);
    g_free(exact);
    return result;
}

static void random_packets_survive_a_round_trip(void **state)
{
    (void)state;
    GRand *random = g_rand_new_with_seed(3208);
    for (int round = 0; round < 5000; round++) {
        uint8_t payload[200];
        randomise(random, payload, sizeof payload);
        const pgm_packet sent = random_packet(random);
        struct bytes first = build(&sent, payload);

        pgm_packet got = random_packet(random);
        assert_int_equal(pgm_packet_parse(first.at, first.length, &got), PGM_PARSED);
        assert_int_equal(got.has, sent.has);
        assert_int_equal(got.header_length + got.payload_length, first.length);
        if (got.has & PGM_HAS_CODED_FRAGMENT)
            assert_memory_equal(first.at + got.fragment_at, sent.coded_fragment, 13);
        const struct bytes second = build(&got, got.payload);
        assert_int_equal(second.length, first.length);
        assert_memory_equal(second.at, first.at, first.length);

        assert_int_equal(parse_prefix(&first, g_rand_int(random) % got.header_length),
                         PGM_PARSE_TRUNCATED);
        first.at[PGM_AT_GSI + g_rand_int(random) % (first.length - PGM_AT_GSI)] ^= 0x10;
        assert_false(pgm_packet_verify(first.at, first.length));
    }
    g_rand_free(random);
}

static void a_checksum_of_zero_is_never_sent(void **state)
{
    (void)state;
    for (uint32_t sqn = 0; sqn <= UINT16_MAX; sqn++) {
        const pgm_packet packet = { .type = PGM_ODATA, .sqn = sqn };
        uint8_t header[PGM_DATA_HEADER_SIZE];
        pgm_packet_build(&packet, 0, header);
        assert_int_not_equal(pgm_get16(header + PGM_AT_CHECKSUM), 0);
        assert_int_equal(pgm_checksum(header, sizeof header), 0xffff);
    }
}

#define HEAD(type_and_flags, tsdu_length) "aaaa1d4c" type_and_flags "1234 010203040506" tsdu_length
#define DATA(flags, tsdu_length) HEAD("04" flags, tsdu_length) "00000001 00000000"
#define SPM(tsdu_length) HEAD("0000", tsdu_length) "00000001 00000000 00000000"

static void odd_packets_get_the_right_verdict(void **state)
{
    (void)state;
    static const struct {
        const char *what;
        pgm_parse_result result;
        const char *hex;
    } cases[] = {
        { "TSDU length with headers", PGM_PARSED, DATA("00", "001a") "6162" },
        { "the same on an SPM", PGM_PARSED, SPM("0024") "00010000 0a000001" },
        { "unknown option", PGM_PARSED, DATA("01", "0000") "00040008 f004ffff" },
        { "another vendor's 0x20", PGM_PARSED, DATA("01", "0000") "00040008 a0040000" },
        { "no end mark", PGM_PARSED, DATA("01", "0000") "00040008 0e04a600" },
        { "no acker", PGM_PARSED, DATA("01", "0000") "00040014 92100000 000000010000000000000000" },
        { "payload cut", PGM_PARSE_TRUNCATED, DATA("00", "0003") "6162" },
        { "options cut", PGM_PARSE_TRUNCATED, DATA("01", "0000") "00040009 8e040000" },
        { "payload too long", PGM_PARSE_MALFORMED, DATA("00", "0001") "6162" },
        { "option of length 0", PGM_PARSE_MALFORMED, DATA("01", "0000") "00040008 8e000000" },
        { "option past the total", PGM_PARSE_MALFORMED, DATA("01", "0001") "00040008 8e05000000" },
        { "total too small", PGM_PARSE_MALFORMED, DATA("01", "0004") "00040000" },
        { "no OPT_LENGTH", PGM_PARSE_MALFORMED, DATA("01", "0000") "8e040004" },
        { "short fragment", PGM_PARSE_MALFORMED, DATA("01", "0000") "00040008 81040000" },
        { "ragged list", PGM_PARSE_MALFORMED, DATA("01", "0000") "00040009 8205000000" },
        { "unknown family", PGM_PARSE_MALFORMED, SPM("0000") "00030000 0a000001" },
        { "unknown type", PGM_PARSE_UNKNOWN_TYPE, HEAD("0300", "0000") },
        { "later version", PGM_PARSE_UNKNOWN_TYPE, HEAD("4400", "0000") "00000001 00000000" },
        { "unchecked data", PGM_PARSE_NO_CHECKSUM,
          "aaaa1d4c 0400 0000 010203040506 0000 00000001 00000000" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct bytes bytes = from_hex(cases[i].hex);
        const pgm_parse_result result = parse_prefix(&bytes, bytes.length);
        if (result != cases[i].result)
            fail_msg("%s: result %d", cases[i].what, result);
    }
}

static bool is_bundle(const char *hex)
{
    const struct bytes bytes = from_hex(hex);
    return pgm_bundle_is_valid(bytes.at, bytes.length);
}

static void bundles_lie_inside_their_payload(void **state)
{
    (void)state;
    assert_true(is_bundle("0002 0001 61 0000"));
    assert_true(is_bundle("0001 0001 61 000000"));
    assert_false(is_bundle("0000"));
    assert_false(is_bundle("0001 0002 61"));
    assert_false(is_bundle("0002 0001 61 00"));
    assert_false(is_bundle("00"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(standard_packets_have_the_rfc_layout),
        cmocka_unit_test(extensions_have_the_documented_layout),
        cmocka_unit_test(random_packets_survive_a_round_trip),
        cmocka_unit_test(a_checksum_of_zero_is_never_sent),
        cmocka_unit_test(odd_packets_get_the_right_verdict),
        cmocka_unit_test(bundles_lie_inside_their_payload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
