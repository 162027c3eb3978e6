#include "config/values.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct quantity {
    double number;
    bool has_point; /* a whole number has none: 1.000 may have meant a thousand */
    char unit[24];  /* as typed, less its spaces */
} quantity;

typedef struct unit {
    const char *names; /* each between spaces */
    uint64_t scale;
} unit;

static bool is_one_of(const char *word, const char *names)
{
    size_t length = strlen(word);
    for (const char *at = names; at != NULL && at[1] != '\0'; at = strchr(at + 1, ' ')) {
        if (g_ascii_strncasecmp(at + 1, word, length) == 0 && at[length + 1] == ' ')
            return true;
    }
    return false;
}

static bool is_word(const char *text, const char *names)
{
    char word[16];
    text += strspn(text, " \t");
    return g_strlcpy(word, text, sizeof word) < sizeof word && !strchr(g_strchomp(word), ' ') &&
           is_one_of(word, names);
}

/* Stricter than strtod(), which also reads "inf", "nan" and hexadecimal fractions. */
static size_t number_length(const char *text)
{
    if (g_ascii_strncasecmp(text, "0x", 2) == 0 && g_ascii_isxdigit(text[2]))
        return 2 + strspn(text + 2, DIGITS "abcdefABCDEF");
    size_t length = strspn(text, DIGITS);
    if (text[length] == '.' && g_ascii_isdigit(text[length + 1]))
        length += 1 + strspn(text + length + 1, DIGITS);
    if (length > 0 && g_ascii_tolower(text[length]) == 'e') {
        size_t digits = length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');
        if (g_ascii_isdigit(text[digits]))
            length = digits + strspn(text + digits, DIGITS);
    }
    return length;
}

static const char *read_quantity(const char *text, quantity *read, const char *expected)
{
    text += strspn(text, " \t");
    if (text[0] == '-' && number_length(text + 1) > 0)
        return "it cannot be negative";
    text += text[0] == '+';

    char digits[48] = { 0 };
    size_t length = number_length(text);
    if (length == 0 || length >= sizeof digits)
        return expected;
    memcpy(digits, text, length);
    read->number = g_ascii_strtod(digits, NULL);
    read->has_point = strchr(digits, '.') != NULL && strpbrk(digits, "eE") == NULL;
    text += length;
    if (text[0] != '\0' && strchr(", '_.", text[0]) != NULL && g_ascii_isdigit(text[1]))
        return "write the number with no separators, and a point for decimals, as in 1500 or 12.5";

    memset(read->unit, 0, sizeof read->unit);
    for (size_t used = 0; *text != '\0'; text++) {
        if (used == sizeof read->unit - 1)
            return expected;
        if (!g_ascii_isspace(*text))
            read->unit[used++] = *text;
    }
    return NULL;
}

static const char *round_to_whole(double exact, uint64_t *value)
{
    if (exact >= 0x1p62)
        return "it is too large";
    if (exact > 0 && exact < 0.5)
        return "it is too small to tell from 0";
    *value = (uint64_t)llround(exact);
    return NULL;
}

static const char *require_whole(double exact, uint64_t *value, const char *expected)
{
    return fabs(exact - round(exact)) > 1e-6 ? expected : round_to_whole(exact, value);
}

/* Steps over k, M, G or T and an optional i, and returns what they multiply by. */
static double read_prefix(const char **text, double base)
{
    static const char letters[] = "kmgt";
    const char *letter = **text != '\0' ? strchr(letters, g_ascii_tolower(**text)) : NULL;
    if (letter == NULL)
        return 1;
    if (g_ascii_tolower(*++*text) == 'i') {
        base = 1024;
        ++*text;
    }
    return pow(base, (double)(letter - letters + 1));
}

const char *pgm_parse_flag(const char *text, bool *value)
{
    bool is_on = is_word(text, " on yes true 1 enable enabled ");
    if (!is_on && !is_word(text, " off no false 0 disable disabled "))
        return "write on or off";
    *value = is_on;
    return NULL;
}

const char *pgm_parse_count(const char *text, uint64_t *value)
{
    static const char expected[] = "write a whole number";
    quantity read;
    const char *problem = read_quantity(text, &read, expected);
    if (problem != NULL)
        return problem;
    const char *rest = read.unit;
    double scale = read_prefix(&rest, 1000);
    if (*rest != '\0' || (scale == 1 && read.has_point))
        return expected;
    return require_whole(read.number * scale, value, expected);
}

const char *pgm_parse_size(const char *text, uint64_t *value)
{
    static const char expected[] = "write a size in bytes, such as 1400, 256KiB or 64MiB";
    quantity read;
    const char *problem = read_quantity(text, &read, expected);
    if (problem != NULL)
        return problem;
    const char *rest = read.unit;
    double scale = read_prefix(&rest, strlen(rest) == 1 ? 1024 : 1000);
    if (*rest != '\0' && !is_one_of(rest, " b byte bytes "))
        return expected;
    if (scale == 1)
        return read.has_point ? expected : require_whole(read.number, value, expected);
    return round_to_whole(read.number * scale, value);
}

const char *pgm_parse_time(const char *text, uint64_t *value)
{
    static const char expected[] = "write a time with its unit, such as 250us, 5ms, 2s or 1min";
    static const unit units[] = {
        { " us usec usecs \u00b5s \u03bcs microsecond microseconds ", 1 },
        { " ms msec msecs millisecond milliseconds ", 1000 },
        { " s sec secs second seconds ", 1000000 },
        { " min mins minute minutes ", 60000000 },
        { " h hr hrs hour hours ", 3600000000 },
        { " d day days ", 86400000000 },
        { " w week weeks ", 604800000000 },
    };
    quantity read;
    const char *problem = read_quantity(text, &read, expected);
    if (problem != NULL)
        return problem;
    if (read.unit[0] == '\0' && read.number == 0)
        return round_to_whole(0, value);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (is_one_of(read.unit, units[i].names))
            return round_to_whole(read.number * (double)units[i].scale, value);
    }
    return expected;
}

/* Only its case tells b for bits from B for bytes, and case means nothing in "mb/s" or "MBPS". */
static bool has_lost_case(const char *whole, const char *letter)
{
    if (*letter == 'B')
        return letter[1] != '\0' && strpbrk(whole, "abcdefghijklmnopqrstuvwxyz") == NULL;
    return strchr("mgt", whole[0]) != NULL && strcmp(letter, "bps") != 0;
}

const char *pgm_parse_rate(const char *text, uint64_t *value)
{
    static const char expected[] = "write a rate with its unit, such as 100Mbit or 12.5MB/s";
    if (is_word(text, " unlimited off none "))
        return round_to_whole(0, value);
    quantity read;
    const char *problem = read_quantity(text, &read, expected);
    if (problem != NULL)
        return problem;
    if (read.number == 0)
        return "nothing could be sent; for no limit, write unlimited";
    if (read.unit[0] == '\0')
        return expected;

    const char *rest = read.unit;
    double amount = read.number * read_prefix(&rest, 1000);
    if (*rest == '\0' || is_one_of(rest, " bit bits bit/s bits/s bit/sec bits/sec bitps "))
        return round_to_whole(amount / 8, value);
    if (is_one_of(rest, " byte bytes byte/s bytes/s byte/sec bytes/sec "))
        return round_to_whole(amount, value);
    if (!is_one_of(rest, " b b/s b/sec bps "))
        return expected;
    if (has_lost_case(read.unit, rest))
        return "that could be bits or bytes; write the unit as in 100Mbit or 12.5MB/s";
    return round_to_whole(*rest == 'B' ? amount : amount / 8, value);
}

const char *pgm_parse_share(const char *text, uint64_t *value)
{
    static const char expected[] = "write a percentage from 0% to 100%, such as 5% or 0.1%";
    quantity read;
    const char *problem = read_quantity(text, &read, expected);
    if (problem != NULL)
        return problem;
    bool is_plain_zero = read.number == 0 && read.unit[0] == '\0';
    if (read.number > 100 || !(is_plain_zero || is_one_of(read.unit, " % percent ")))
        return expected;
    return round_to_whole(read.number * 10000, value);
}

/* In the first unit that divides the value; the last has the scale 1. */
static pgm_value_text format_in(uint64_t value, const unit *units)
{
    while (units->scale > 1 && (value == 0 || value % units->scale != 0))
        units++;
    pgm_value_text result;
    g_snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", value / units->scale,
               units->names);
    return result;
}

pgm_value_text pgm_format_count(uint64_t count)
{
    return format_in(count, &(unit){ "", 1 });
}

pgm_value_text pgm_format_size(uint64_t bytes)
{
    static const unit units[] = {
        { "TiB", UINT64_C(1) << 40 }, { "GiB", 1 << 30 }, { "MiB", 1 << 20 },
        { "KiB", 1 << 10 },           { "B", 1 },
    };
    return format_in(bytes, units);
}

pgm_value_text pgm_format_time(uint64_t microseconds)
{
    static const unit units[] = {
        { "h", 3600000000 },
        { "s", 1000000 },
        { "ms", 1000 },
        { "us", 1 },
    };
    return microseconds == 0 ? pgm_format_count(0) : format_in(microseconds, units);
}

pgm_value_text pgm_format_rate(uint64_t bytes_per_second)
{
    static const unit units[] = {
        { "Gbit", 125000000 },
        { "Mbit", 125000 },
        { "kbit", 125 },
        { "B/s", 1 },
    };
    if (bytes_per_second == 0)
        return (pgm_value_text){ "unlimited" };
    return format_in(bytes_per_second, units);
}

pgm_value_text pgm_format_share(uint64_t parts_per_million)
{
    pgm_value_text result;
    g_ascii_formatd(result.text, sizeof result.text - 1, "%.7g", (double)parts_per_million / 10000);
    g_strlcat(result.text, "%", sizeof result.text);
    return result;
}
