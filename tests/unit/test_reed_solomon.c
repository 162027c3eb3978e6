#include "fec/reed_solomon.h"

#include <glib.h>
#include <isa-l/erasure_code.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static uint8_t parity_byte(unsigned k, unsigned index, uint8_t *bytes)
{
    pgm_fec_symbol members[PGM_FEC_MAX_GROUP];
    for (unsigned i = 0; i < k; i++)
        members[i] = (pgm_fec_symbol){ &bytes[i], 1, { bytes[i] } };
    uint8_t result;
    pgm_fec_symbol parity = { .payload = &result, .length = 1 };
    pgm_fec_encode(k, index, members, k, &parity);
    assert_int_equal(parity.meta[0], result);
    return result;
}

static uint8_t coefficient(unsigned k, unsigned index, unsigned member)
{
    uint8_t unit[PGM_FEC_MAX_GROUP] = { 0 };
    unit[member] = 1;
    return parity_byte(k, index, unit);
}

static void matches_what_openpgm_sends(void **state)
{
    (void)state;
    const uint8_t rows[2][4] = { { 119, 64, 56, 14 }, { 199, 167, 13, 108 } };
    for (unsigned i = 0; i < 8; i++)
        assert_int_equal(coefficient(4, i / 4, i % 4), rows[i / 4][i % 4]);
    uint8_t bytes[] = { 4, 5, 6, 7 };
    assert_int_equal(parity_byte(4, 0, bytes), 0x26);
    assert_int_equal(parity_byte(4, 1, bytes), 0x0d);
}

/* G = V (top of V)^-1 means that coding column c of V's top gives column c of its other rows. */
static void is_the_systematic_vandermonde_code(void **state)
{
    (void)state;
    for (unsigned k = 2; k <= PGM_FEC_MAX_GROUP; k *= 2) {
        uint8_t column[PGM_FEC_MAX_BLOCK];
        memset(column, 1, sizeof column);
        for (unsigned c = 0; c < k; c++) {
            for (unsigned row = k + c % 7; row < PGM_FEC_MAX_BLOCK; row += 7)
                assert_int_equal(parity_byte(k, row - k, column), column[row]);
            uint8_t point = 0;
            for (unsigned row = 0; row < PGM_FEC_MAX_BLOCK; row++) {
                column[row] = gf_mul(column[row], point);
                point = row == 0 ? 1 : gf_mul(point, 2);
            }
        }
    }
}

static unsigned below(GRand *random, unsigned limit)
{
    return g_rand_int(random) % limit;
}

static void choose(GRand *random, uint8_t *chosen, unsigned count, unsigned out_of)
{
    uint8_t all[PGM_FEC_MAX_BLOCK];
    for (unsigned i = 0; i < sizeof all; i++)
        all[i] = (uint8_t)i;
    for (unsigned i = 0; i < count; i++) {
        const unsigned pick = i + below(random, out_of - i);
        chosen[i] = all[pick];
        all[pick] = all[i];
    }
}

static pgm_fec_symbol random_symbol(GRand *random, unsigned length)
{
    pgm_fec_symbol symbol = { .payload = g_malloc(length), .length = (uint16_t)length };
    for (unsigned i = 0; i < length; i++)
        symbol.payload[i] = (uint8_t)g_rand_int(random);
    for (unsigned i = 0; i < PGM_FEC_META_SIZE; i++)
        symbol.meta[i] = (uint8_t)g_rand_int(random);
    return symbol;
}

static void lose_and_rebuild(GRand *random)
{
    const unsigned k = 2U << below(random, 7);
    const unsigned count = below(random, 2) ? k : 1 + below(random, k);
    const unsigned longest = 1 + below(random, below(random, 4) ? 100 : 1500);
    const unsigned erasures = 1 + below(random, MIN(count, PGM_FEC_MAX_BLOCK - k));
    pgm_fec_symbol sent[PGM_FEC_MAX_GROUP] = { 0 };
    pgm_fec_symbol got[PGM_FEC_MAX_GROUP];
    pgm_fec_symbol parity[PGM_FEC_MAX_GROUP];
    uint8_t erased[PGM_FEC_MAX_GROUP];
    uint8_t indexes[PGM_FEC_MAX_GROUP];

    for (unsigned i = 0; i < count; i++)
        got[i] = sent[i] =
            random_symbol(random, below(random, 2) ? longest : below(random, longest));
    choose(random, erased, erasures, count);
    choose(random, indexes, erasures, PGM_FEC_MAX_BLOCK - k);
    for (unsigned i = 0; i < erasures; i++) {
        parity[i] = random_symbol(random, longest);
        pgm_fec_encode(k, indexes[i], sent, count, &parity[i]);
        got[erased[i]] = random_symbol(random, longest);
    }

    assert_true(pgm_fec_decode(k, got, count, erased, parity, indexes, erasures));
    for (unsigned i = 0; i < erasures; i++) {
        const pgm_fec_symbol *original = &sent[erased[i]];
        const pgm_fec_symbol *rebuilt = &got[erased[i]];
        assert_memory_equal(rebuilt->meta, original->meta, PGM_FEC_META_SIZE);
        for (unsigned at = 0; at < longest; at++)
            assert_int_equal(rebuilt->payload[at],
                             at < original->length ? original->payload[at] : 0);
        g_free(rebuilt->payload);
        g_free(parity[i].payload);
    }
    for (unsigned i = 0; i < count; i++)
        g_free(sent[i].payload);
}

static void any_k_packets_rebuild_a_group(void **state)
{
    (void)state;
    GRand *random = g_rand_new_with_seed(3208);
    for (int round = 0; round < 600; round++)
        lose_and_rebuild(random);
    g_rand_free(random);
}

static bool decodes(unsigned k, uint8_t lost_a, uint8_t lost_b, uint8_t index_a, uint8_t index_b)
{
    pgm_fec_symbol members[3] = { 0 };
    pgm_fec_symbol parity[2] = { 0 };
    return pgm_fec_decode(k, members, 3, (uint8_t[]){ lost_a, lost_b }, parity,
                          (uint8_t[]){ index_a, index_b }, 2);
}

static void bad_indexes_are_refused(void **state)
{
    (void)state;
    assert_true(decodes(4, 0, 2, 0, 250));
    assert_false(decodes(4, 0, 2, 0, 251));
    assert_false(decodes(4, 0, 2, 5, 5));
    assert_false(decodes(4, 1, 1, 0, 1));
    assert_false(decodes(4, 0, 3, 0, 1));
    assert_false(decodes(2, 0, 1, 0, 1));
    assert_false(decodes(6, 0, 1, 0, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_what_openpgm_sends),
        cmocka_unit_test(is_the_systematic_vandermonde_code),
        cmocka_unit_test(any_k_packets_rebuild_a_group),
        cmocka_unit_test(bad_indexes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
