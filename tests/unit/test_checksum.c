#include "wire/checksum.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { LONGEST = 65535, GUARD = 0xa5 };

static uint32_t plain_sum(const uint8_t *bytes, size_t length)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < length; i += 2) {
        uint16_t word = 0;
        memcpy(&word, bytes + i, i + 1 < length ? 2 : 1);
        sum += word;
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return sum;
}

static void fill(uint8_t *bytes, size_t length, unsigned seed)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)rand_r(&seed);
}

static void check_all_variants(const uint8_t *from, size_t length, size_t to_offset)
{
    static uint8_t buffer[LONGEST + 64];
    uint8_t *to = buffer + 1 + to_offset;
    const uint32_t expected = plain_sum(from, length);
    size_t count;
    const pgm_checksum_variant *variants = pgm_checksum_variants(&count);

    for (size_t i = 0; i < count; i++) {
        memset(to - 1, GUARD, length + 2);
        assert_int_equal(variants[i].sum(from, length), expected);
        assert_int_equal(variants[i].copy(to, from, length), expected);
        assert_memory_equal(to, from, length);
        assert_true(to[-1] == GUARD && to[length] == GUARD);
    }
}

static void rfc_1071_example(void **state)
{
    (void)state;
    const uint8_t bytes[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7 };
    const uint16_t sum = (uint16_t)pgm_checksum(bytes, sizeof bytes);
    assert_memory_equal(&sum, "\xdd\xf2", 2);
}

/* Each source ends with its allocation, so that a sanitizer sees a read past it. */
static void any_length_at_any_alignment(void **state)
{
    (void)state;
    for (size_t length = 0; length < 300; length++) {
        for (size_t offset = 1; offset <= 32; offset++) {
            uint8_t *block = malloc(offset + length);
            fill(block, offset + length, (unsigned)(length * 32 + offset));
            check_all_variants(block + offset, length, (offset * 7 + length) % 32);
            free(block);
        }
    }
}

static void longest_inputs_do_not_overflow(void **state)
{
    (void)state;
    static uint8_t bytes[LONGEST];
    for (size_t length = LONGEST - 40; length <= LONGEST; length++) {
        memset(bytes, 0xff, length);
        check_all_variants(bytes, length, 0);
        fill(bytes, length, (unsigned)length);
        check_all_variants(bytes, length, 3);
    }
}

static void sums_join_at_any_split(void **state)
{
    (void)state;
    uint8_t bytes[201];
    uint8_t copy[sizeof bytes];
    fill(bytes, sizeof bytes, 1);
    for (size_t split = 0; split <= sizeof bytes; split++) {
        const uint32_t second = pgm_checksum_copy(copy, bytes + split, sizeof bytes - split);
        assert_int_equal(pgm_checksum_join(pgm_checksum(bytes, split), second, split),
                         plain_sum(bytes, sizeof bytes));
    }
}

static void vectors_are_used_where_the_processor_has_them(void **state)
{
    (void)state;
    size_t count;
    const pgm_checksum_variant *variants = pgm_checksum_variants(&count);
#if defined(__x86_64__)
    assert_string_equal(variants[count - 1].name,
                        __builtin_cpu_supports("avx2") ? "avx2" : "scalar");
#elif defined(__AARCH64EL__)
    assert_string_equal(variants[count - 1].name, "neon");
#endif
    assert_string_equal(variants[0].name, "scalar");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rfc_1071_example),
        cmocka_unit_test(any_length_at_any_alignment),
        cmocka_unit_test(longest_inputs_do_not_overflow),
        cmocka_unit_test(sums_join_at_any_split),
        cmocka_unit_test(vectors_are_used_where_the_processor_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
