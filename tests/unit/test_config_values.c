/* Numbers with units, as people type them. */
#include "config/text.h"
#include "config/values.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

typedef const char *(*parser)(const char *text, uint64_t *value);

static void reads(parser parse, const char *text, uint64_t expected)
{
    uint64_t value = 0xdead;
    const char *problem = parse(text, &value);
    if (problem != NULL || value != expected)
        fail_msg("\"%s\" gave %ju (%s)", text, (uintmax_t)value, problem ? problem : "accepted");
}

static void refuses(parser parse, const char *text, const char *cause)
{
    uint64_t value = 0xdead;
    const char *problem = parse(text, &value);
    if (problem == NULL || strstr(problem, cause) == NULL || value != 0xdead)
        fail_msg("\"%s\" gave %ju (%s)", text, (uintmax_t)value, problem ? problem : "accepted");
}

static void one_rate_in_many_spellings(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "100Mbit",   "100M",     "100m",       "100 Mbit/s",   "100MBIT",
        "100 Mbps",  "100mbps",  "100Mb/s",    "100Mb",        "12.5MB/s",
        "12.5 MBps", "12.5MB",   "0.1G",       ".1Gbit",       "100000k",
        "1e8bit",    " +100 M ", "100000kb/s", "12500000 B/s", "12.5 Mbytes/sec",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        reads(pgm_parse_rate, spellings[i], 12500000);
    reads(pgm_parse_rate, "1MiB/s", 1 << 20);
    reads(pgm_parse_rate, "Unlimited", 0);
    reads(pgm_parse_rate, "off", 0);
}

static void a_doubtful_rate_is_refused(void **state)
{
    (void)state;
    refuses(pgm_parse_rate, "100mb/s", "bits or bytes");
    refuses(pgm_parse_rate, "100MBPS", "bits or bytes");
    refuses(pgm_parse_rate, "100mb", "bits or bytes");
    refuses(pgm_parse_rate, "100000", "its unit");
    refuses(pgm_parse_rate, "100pps", "its unit");
    refuses(pgm_parse_rate, "12,5MB/s", "separators");
    refuses(pgm_parse_rate, "0", "unlimited");
    refuses(pgm_parse_rate, "1bit", "too small");
    refuses(pgm_parse_rate, "-5M", "negative");
    refuses(pgm_parse_rate, "1e400M", "too large");
}

static void sizes(void **state)
{
    (void)state;
    reads(pgm_parse_size, "1400", 1400);
    reads(pgm_parse_size, "1400 bytes", 1400);
    reads(pgm_parse_size, "64MiB", 64 << 20);
    reads(pgm_parse_size, "64M", 64 << 20);
    reads(pgm_parse_size, "64 mb", 64000000);
    reads(pgm_parse_size, "1.5KiB", 1536);
    refuses(pgm_parse_size, "1.5", "size in bytes");
    refuses(pgm_parse_size, "64Mbit", "size in bytes");
    refuses(pgm_parse_size, "1 400", "separators");
}

static void times(void **state)
{
    (void)state;
    reads(pgm_parse_time, "250us", 250);
    reads(pgm_parse_time, "250 \u00b5s", 250);
    reads(pgm_parse_time, "2.5MS", 2500);
    reads(pgm_parse_time, "3 seconds", 3000000);
    reads(pgm_parse_time, "2min", 120000000);
    reads(pgm_parse_time, "0", 0);
    refuses(pgm_parse_time, "5", "its unit");
    refuses(pgm_parse_time, "5m", "its unit");
    refuses(pgm_parse_time, "0.1us", "too small");
}

static void counts_shares_and_flags(void **state)
{
    (void)state;
    reads(pgm_parse_count, "010", 10);
    reads(pgm_parse_count, "0xffffffff", UINT32_MAX);
    reads(pgm_parse_count, "1.5k", 1500);
    refuses(pgm_parse_count, "5.000", "whole number");
    refuses(pgm_parse_size, "9.000", "size in bytes");
    refuses(pgm_parse_count, "1.5", "whole number");
    refuses(pgm_parse_count, "99999999999999999999", "too large");
    reads(pgm_parse_share, "0.1 %", 1000);
    reads(pgm_parse_share, "0", 0);
    refuses(pgm_parse_share, "0.05", "percentage");
    refuses(pgm_parse_share, "101%", "percentage");

    bool flag = false;
    assert_null(pgm_parse_flag(" Yes ", &flag));
    assert_true(flag);
    assert_null(pgm_parse_flag("FALSE", &flag));
    assert_false(flag);
    assert_non_null(pgm_parse_flag("on yes", &flag));
    assert_non_null(pgm_parse_flag("", &flag));
}

static void no_parser_takes_what_is_not_a_number(void **state)
{
    (void)state;
    static const parser parsers[] = { pgm_parse_count, pgm_parse_size, pgm_parse_time,
                                      pgm_parse_rate, pgm_parse_share };
    static const char *const junk[] = {
        "", " ", ".", "-", "nan", "inf", "M", "0x", "1..2", "\xff"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parsers); i++) {
        for (size_t j = 0; j < G_N_ELEMENTS(junk); j++)
            refuses(parsers[i], junk[j], "write");
    }
}

static void what_is_written_reads_back(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 2000; i++) {
        uint64_t value = (uint64_t)g_rand_int_range(random, 1, 1000000);
        reads(pgm_parse_share, pgm_format_share(value).text, value);
        value *= (uint64_t[]){ 1, 1000, 1024, 125000, 1 << 20, 3600000000 }[i % 6];
        reads(pgm_parse_count, pgm_format_count(value).text, value);
        reads(pgm_parse_size, pgm_format_size(value).text, value);
        reads(pgm_parse_time, pgm_format_time(value).text, value);
        reads(pgm_parse_rate, pgm_format_rate(value).text, value);
    }
}

static void quoted_text_is_safe_and_short(void **state)
{
    (void)state;
    assert_string_equal(pgm_quote("\u00e9\x1b[2J\xff\u202e").text,
                        "\"\u00e9\\x1b[2J\\xff\\xe2\\x80\\xae\"");
    g_autofree char *long_text = g_strnfill(5000, '\n');
    assert_true(g_str_has_suffix(pgm_quote(long_text).text, "\\x0a...\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_rate_in_many_spellings),
        cmocka_unit_test(a_doubtful_rate_is_refused),
        cmocka_unit_test(sizes),
        cmocka_unit_test(times),
        cmocka_unit_test(counts_shares_and_flags),
        cmocka_unit_test(no_parser_takes_what_is_not_a_number),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(quoted_text_is_safe_and_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
