/* Moments, as people type them. */
#include "base/numbers.h"
#include "config/moment.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define HOUR (3600 * PGM_SECOND)
#define MORNING (1772357400 * PGM_SECOND) /* 2026-03-01T09:30:00Z, a Sunday */
#define NOW (MORNING + 3 * HOUR)

static void reads(const char *text, uint64_t expected)
{
    uint64_t moment = 0;
    const char *problem = pgm_parse_moment(text, NOW, &moment);
    if (problem || moment != expected)
        fail_msg("\"%s\" is off by %jd us (%s)", text, (intmax_t)(moment - expected),
                 problem ? problem : "accepted");
}

static void refuses(const char *text, const char *cause)
{
    uint64_t moment = 7;
    const char *problem = pgm_parse_moment(text, NOW, &moment);
    if (!problem || !strstr(problem, cause) || moment != 7)
        fail_msg("\"%s\" gave: %s", text, problem ? problem : "a time");
}

static void every_spelling_gives_the_same_moment(G_GNUC_UNUSED void **state)
{
    g_auto(GStrv) spellings = g_strsplit(
        "2026-03-01T09:30:00Z|2026-03-01t09:30z|2026-03-01 09:30 UTC|20260301T093000Z|"
        "2026-03-01T10:30:00+01:00|2026-03-01 04:30 -0500|2026-03-01T15:00+05:30|"
        "2026-03-01 11:30 GMT+2|2026-03-01T09:30:00.000Z|2026-03-01 10:30|2026/3/1 10:30|"
        "2026-03-01_10:30| 2026\u201103\u201101\u00a010:30\r\n|\"2026-03-01 10:30\"|1.3.2026 10:30|"
        "1 March 2026 10:30|1st Mar 2026, 10:30 a.m.|01-MAR-2026 10:30|March 1, 2026 at 10:30 AM|"
        "Sun, 01 Mar 2026 09:30:00 +0000|Sun Mar  1 09:30:00 UTC 2026|10:30|9:30Z|today 10:30|"
        "@1772357400|3h ago|-3h|now-180m|3 hours|180 min ago|2h60m ago|0.125 days ago|3 hrs ago",
        "|", -1);
    for (char **text = spellings; *text; text++)
        reads(*text, MORNING);
    reads("2026-03-01T09:30:00,25Z", MORNING + 250 * PGM_MS);
    reads("2026-03-01 10:30 pm", MORNING + 12 * HOUR);
    reads("13/03/2026 10:30", MORNING + 288 * HOUR);
    reads("03/13/2026 10:30", MORNING + 288 * HOUR);
    reads("NOW", NOW);
    reads("1 week ago", NOW - 168 * HOUR);
}

static void a_day_starts_at_local_midnight(G_GNUC_UNUSED void **state)
{
    const uint64_t midnight = MORNING - 21 * HOUR / 2;
    reads("2026-03-01", midnight);
    reads("Today", midnight);
    reads("yesterday", midnight - 24 * HOUR);
    reads("yesterday 9am", midnight - 15 * HOUR);
    reads("12:00 am", midnight);
    reads("23:00", midnight - HOUR);
}

static void the_hour_that_comes_twice_is_the_first(G_GNUC_UNUSED void **state)
{
    reads("2025-10-26 02:30", 1761438600 * PGM_SECOND);
}

static void what_is_unclear_is_refused_with_its_cause(G_GNUC_UNUSED void **state)
{
    refuses("01/03/2026", "the day or the month");
    refuses("10m", "minutes or millions");
    refuses("2026-03-01 09:30 CST", "time zones");
    refuses("2026-02-30", "no such date");
    refuses("25:00", "no such date or time");
    refuses("13:00 pm", "no such date or time");
    refuses("09:30 +25:00", "no such time zone");
    refuses("1969-12-31", "before 1970");
    refuses("", "write a time");
    refuses("soon", "write a time");
    refuses("3 fortnights ago", "write a time");
    refuses("2026-03-01 and more", "write a time");
    refuses("\xff\xfe", "write a time");
}

int main(void)
{
    g_setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_moment),
        cmocka_unit_test(a_day_starts_at_local_midnight),
        cmocka_unit_test(the_hour_that_comes_twice_is_the_first),
        cmocka_unit_test(what_is_unclear_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
