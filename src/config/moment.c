#include "config/moment.h"

#include "base/numbers.h"
#include "config/text.h"
#include "config/values.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define MONTH "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
#define DAY "(\\d\\d?)(?:st|nd|rd|th|\\.)?"

enum { LONGEST_TEXT = 100, PARTS = 6, NOT_GIVEN = -1 };

static const char expected[] = "write a time such as 2026-03-01T09:30:00Z, 09:30 or 10min ago";
static const char impossible[] = "there is no such date or time";

typedef struct calendar_time {
    int year; /* 0 if there is no date */
    int month;
    int day;
    int hour; /* or NOT_GIVEN */
    int minute;
    double second;
    char zone[8]; /* as GLib takes it, or "" */
} calendar_time;

typedef char part[LONGEST_TEXT + 1];

/* If the pattern is in the text, blanks it there and stores its groups. */
static bool cut_out(char *text, const char *pattern, part parts[PARTS])
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, text, 0, &match))
        return false;
    for (int i = 0; i < PARTS; i++) {
        g_autofree char *group = g_match_info_fetch(match, i + 1);
        g_strlcpy(parts[i], group ? group : "", sizeof(part));
    }
    int start = 0;
    int end = 0;
    g_match_info_fetch_pos(match, 0, &start, &end);
    memset(text + start, ' ', (size_t)(end - start));
    return true;
}

static int number_in(const char *digits)
{
    return (int)strtol(digits, NULL, 10);
}

static int month_named(const char *name)
{
    static const char names[] = "jan feb mar apr may jun jul aug sep oct nov dec";
    return (int)(strstr(names, name) - names) / 4 + 1;
}

static const char *read_age(const char *number, const char *unit, uint64_t *age)
{
    g_autofree char *one = g_strconcat("1", strcmp(unit, "m") == 0 ? "min" : unit, NULL);
    uint64_t length = 0;
    if (pgm_parse_time(one, &length) != NULL)
        return expected;
    *age += (uint64_t)MIN(g_ascii_strtod(number, NULL) * (double)length, 0x1p56);
    return NULL;
}

/* "1h30min ago", "-90m" or "90 minutes". */
static const char *read_ages(char *text, bool is_marked, uint64_t *age)
{
    part parts[PARTS];
    while (cut_out(text, "([\\d.]+) *([a-z]+)", parts)) {
        if (!is_marked && strcmp(parts[1], "m") == 0 && *age == 0)
            return "m could be minutes or millions; write it as in 10min or 10000000";
        if (read_age(parts[0], parts[1], age) != NULL)
            return expected;
    }
    return NULL;
}

static const char *read_clock(char *text, calendar_time *time)
{
    part parts[PARTS];
    if (!cut_out(
            text,
            "(?:(?<=\\d)[t_]|\\b)(\\d\\d?):(\\d\\d)(?::(\\d\\d(?:[.,]\\d+)?))? *(?:([ap])\\.?m\\b"
            "\\.?)?",
            parts) &&
        !cut_out(text, "(?<=\\d{8})t(\\d\\d)(\\d\\d)(\\d\\d(?:[.,]\\d+)?)?", parts) &&
        !cut_out(text, "\\b(\\d\\d?)()() *([ap])\\.?m\\b\\.?", parts))
        return NULL;
    time->hour = number_in(parts[0]);
    time->minute = number_in(parts[1]);
    time->second = g_ascii_strtod(g_strdelimit(parts[2], ",", '.'), NULL);
    if (parts[3][0] && (time->hour < 1 || time->hour > 12))
        return impossible;
    if (parts[3][0])
        time->hour = time->hour % 12 + (parts[3][0] == 'p' ? 12 : 0);
    return NULL;
}

static const char *read_zone(char *text, calendar_time *time)
{
    part parts[PARTS];
    if (cut_out(text, "(?:\\b(?:utc|gmt)|(?<= ))([+-])(\\d\\d?):?(\\d\\d)?(?!\\d)", parts)) {
        if (number_in(parts[1]) > 14 || number_in(parts[2]) > 59)
            return "there is no such time zone";
        g_snprintf(time->zone, sizeof time->zone, "%s%02d:%02d", parts[0], number_in(parts[1]),
                   number_in(parts[2]));
    }
    if (cut_out(text, "(?<![a-z])(z|utc|gmt)\\b", parts) && !time->zone[0])
        g_strlcpy(time->zone, "Z", sizeof time->zone);
    return NULL;
}

static const char *read_date(char *text, calendar_time *time)
{
    part parts[PARTS];
    const char *year = parts[2];
    if (cut_out(text, "\\b(\\d{4})[-/.](\\d\\d?)[-/.](\\d\\d?)(?!\\d)", parts) ||
        cut_out(text, "^(\\d{4})(\\d\\d)(\\d\\d) ", parts)) {
        year = parts[0];
        time->month = number_in(parts[1]);
        time->day = number_in(parts[2]);
    } else if (cut_out(text, "\\b" DAY "[ -]*" MONTH "[ ,-]*(\\d{4})\\b", parts)) {
        time->day = number_in(parts[0]);
        time->month = month_named(parts[1]);
    } else if (cut_out(text, "\\b" MONTH " *" DAY "[ ,]+(\\d{4})\\b", parts)) {
        time->month = month_named(parts[0]);
        time->day = number_in(parts[1]);
    } else if (cut_out(text, "\\b(\\d\\d?)([-/.])(\\d\\d?)[-/.](\\d{4})\\b", parts)) {
        const int first = number_in(parts[0]);
        const int second = number_in(parts[2]);
        const bool is_day_first = first > 12 || parts[1][0] == '.';
        if (!is_day_first && second <= 12 && first != second)
            return "the day or the month could be first; write the date as in 2026-03-01";
        year = parts[3];
        time->day = is_day_first ? first : second;
        time->month = is_day_first ? second : first;
    } else {
        return NULL;
    }
    time->year = number_in(year);
    return time->year < 1970 ? "it is before 1970" : NULL;
}

static GTimeZone *zone_of(const calendar_time *time)
{
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS /* its successor is younger than RHEL 8 */
        return time->zone[0]
        ? g_time_zone_new(time->zone)
        : g_time_zone_new_local();
    G_GNUC_END_IGNORE_DEPRECATIONS
}

/* Where the clocks go back, a time comes twice. The earlier misses nothing. */
static int64_t seconds_of(GDateTime *time)
{
    g_autoptr(GDateTime) earlier = g_date_time_add_hours(time, -1);
    return g_date_time_to_unix(
        earlier && g_date_time_get_hour(earlier) == g_date_time_get_hour(time) ? earlier : time);
}

static const char *place(const calendar_time *time, uint64_t *moment)
{
    g_autoptr(GTimeZone) zone = zone_of(time);
    g_autoptr(GDateTime) minute = g_date_time_new(zone, time->year, time->month, time->day,
                                                  MAX(time->hour, 0), time->minute, 0);
    if (!minute || time->second >= 61)
        return impossible;
    *moment =
        (uint64_t)MAX(seconds_of(minute), 0) * PGM_SECOND + (uint64_t)(time->second * 1e6 + 0.001);
    return NULL;
}

static const char *place_on_day(calendar_time *time, uint64_t now, int days_back, uint64_t *moment)
{
    g_autoptr(GTimeZone) zone = zone_of(time);
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc((int64_t)(now / PGM_SECOND));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
    g_autoptr(GDateTime) day = g_date_time_add_days(local, -days_back);
    g_date_time_get_ymd(day, &time->year, &time->month, &time->day);
    return place(time, moment);
}

static const char *read_calendar(char *text, uint64_t now, uint64_t *moment)
{
    part parts[PARTS];
    calendar_time time = { .hour = NOT_GIVEN };
    const char *problem = read_clock(text, &time);
    if (problem || (problem = read_zone(text, &time)) || (problem = read_date(text, &time)))
        return problem;
    const bool names_day = time.year == 0 && cut_out(text, "\\b(today|yesterday)\\b", parts);
    const int days_back = names_day && parts[0][0] == 'y';
    if (time.year)
        cut_out(text, "\\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\\b", parts);
    cut_out(text, "\\bat\\b", parts);
    const bool has_any = time.year || names_day || time.hour != NOT_GIVEN;
    if (has_any && cut_out(text, "^[ ,\\d]*[a-z]{2,4}t[ ,\\d]*$", parts))
        return "the names of time zones are ambiguous; write the offset, as in +01:00, or UTC";
    if (!has_any || text[strspn(text, " ,")] != '\0')
        return expected;
    if (time.year)
        return place(&time, moment);
    problem = place_on_day(&time, now, days_back, moment);
    return !problem && !names_day && *moment > now ? place_on_day(&time, now, 1, moment) : problem;
}

const char *pgm_parse_moment(const char *text, uint64_t now, uint64_t *moment)
{
    g_autofree char *tidy = pgm_tidy(text);
    g_autofree char *words = g_ascii_strdown(tidy, -1);
    part parts[PARTS];
    uint64_t time = 0;
    const char *problem = NULL;
    if (strlen(words) > LONGEST_TEXT)
        return expected;
    if (strcmp(words, "now") == 0) {
        time = now;
    } else if (cut_out(words, "^@(\\d{1,11}(?:\\.\\d+)?)$", parts)) {
        time = (uint64_t)(g_ascii_strtod(parts[0], NULL) * 1e6 + 0.5);
    } else if (cut_out(words,
                       "^(- *|now *- *)?((?:\\d+(?:\\.\\d+)? *(?![ap]\\.?m|ago|t\\d)[a-z]+ *)+?)( "
                       "ago)?$",
                       parts)) {
        problem = read_ages(parts[1], parts[0][0] || parts[2][0], &time);
        time = now - pgm_min(time, now);
    } else {
        problem = read_calendar(words, now, &time);
    }
    if (!problem)
        *moment = time;
    return problem;
}
