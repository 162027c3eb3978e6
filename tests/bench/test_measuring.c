/* What pgmperf's figures rest on: the check of a message, the ledger and the histogram. */
#include "histogram.h"
#include "ledger.h"
#include "message.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void any_damage_is_found(void **state)
{
    (void)state;
    static uint8_t bytes[9000];
    static const size_t lengths[] = { MESSAGE_MIN, 13, 64, 1400, sizeof bytes - 1 };
    const struct message sent = { 77, 5, MESSAGE_DATA, 123456789 };
    struct message got;
    message_init();
    message_fill(bytes, sizeof bytes, sent.pattern);
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        message_stamp(bytes, lengths[i], &sent);
        assert_true(message_verify(bytes, lengths[i], &got));
        assert_int_equal(got.sequence, sent.sequence);
        assert_false(message_verify(bytes, lengths[i] - 1, &got));
        assert_false(message_verify(bytes, lengths[i] + 1, &got));
        for (size_t at = 0; at < lengths[i]; at++) {
            bytes[at] ^= (uint8_t)(1U << at % 8);
            assert_false(message_verify(bytes, lengths[i], &got));
            bytes[at] ^= (uint8_t)(1U << at % 8);
        }
    }
}

static void age_survives_the_wrap_of_its_stamp(void **state)
{
    (void)state;
    const struct message message = { .sent_ns = (UINT64_C(1) << 40) - 10 };
    assert_int_equal(message_age(&message, (UINT64_C(7) << 40) + 5), 15);
    assert_int_equal(message_age(&message, (UINT64_C(7) << 40) - 30), -20);
}

static void ledger_agrees_with_a_table_of_flags(void **state)
{
    (void)state;
    enum { COUNT = 5000 };
    static bool seen[COUNT];
    struct ledger ledger = { 0 };
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    uint64_t missing = COUNT;
    for (gint32 i = 0; i < COUNT; i++) {
        const gint32 sequence = g_rand_int_range(dice, MAX(i - 40, 0), MIN(i + 40, COUNT));
        const bool is_duplicate = ledger_add(&ledger, (uint32_t)sequence) == LEDGER_DUPLICATE;
        assert_int_equal(is_duplicate, seen[sequence]);
        missing -= !seen[sequence];
        seen[sequence] = true;
    }
    ledger_end(&ledger, COUNT);
    ledger_close(&ledger);
    assert_int_equal(ledger.missing, missing);
    uint64_t single_losses = 0;
    for (int i = 0; i < COUNT; i++)
        single_losses += !seen[i] && (i == 0 || seen[i - 1]) && (i == COUNT - 1 || seen[i + 1]);
    assert_int_equal(ledger.runs[0], single_losses);
}

static void ledger_crosses_the_wrap_and_stays_bounded(void **state)
{
    (void)state;
    struct ledger ledger = { .next = UINT32_MAX - 1000 };
    const uint32_t gaps = 5 * LEDGER_GAPS;
    for (uint32_t i = 0; i < gaps; i++)
        assert_int_equal(ledger_add(&ledger, (uint32_t)ledger.next + 1), LEDGER_NEW);
    assert_true(ledger.gaps->len <= 2 * LEDGER_GAPS);
    assert_int_equal(ledger_add(&ledger, (uint32_t)ledger.next - 2), LEDGER_LATE);
    ledger_close(&ledger);
    assert_int_equal(ledger.missing, gaps - 1);
    assert_int_equal(ledger.runs[0], gaps - 1);
}

static void percentiles_are_within_one_percent(void **state)
{
    (void)state;
    static struct histogram histogram;
    assert_int_equal(histogram_percentile(&histogram, 0.5), 0);
    for (uint64_t value = 1; value <= 100000; value++)
        histogram_add(&histogram, value, 2);
    assert_int_equal(histogram_percentile(&histogram, 0.001), 100);
    assert_in_range(histogram_percentile(&histogram, 0.5), 50000, 50500);
    assert_in_range(histogram_percentile(&histogram, 0.99), 99000, 99990);
    assert_int_equal(histogram_percentile(&histogram, 1), 100000);
    histogram_add(&histogram, UINT64_MAX, 1);
    assert_int_equal(histogram_percentile(&histogram, 1), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_damage_is_found),
        cmocka_unit_test(age_survives_the_wrap_of_its_stamp),
        cmocka_unit_test(ledger_agrees_with_a_table_of_flags),
        cmocka_unit_test(ledger_crosses_the_wrap_and_stays_bounded),
        cmocka_unit_test(percentiles_are_within_one_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
