/* Text that is safe to show, and quantities for people to read. */
#include "tool.h"

#include <math.h>
#include <string.h>

#define NOT_UTF8 ((gunichar)0xffffffffU)

/* Decodes the character at text and stores its length, which is 1 for NOT_UTF8. */
static gunichar decode(const char *text, const char *end, size_t *length)
{
    gunichar character = *text == '\0' ? 0 : g_utf8_get_char_validated(text, end - text);
    bool valid = g_unichar_validate(character);
    *length = valid ? (size_t)g_unichar_to_utf8(character, NULL) : 1;
    return valid ? character : NOT_UTF8;
}

bool tool_steers_display(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static const char *end_of(const char *text, gssize length)
{
    return text + (length < 0 ? strlen(text) : (size_t)length);
}

char *tool_printable(const char *text, gssize length)
{
    GString *safe = g_string_new(NULL);
    size_t step = 0;
    for (const char *end = end_of(text, length); text < end; text += step) {
        gunichar character = decode(text, end, &step);
        if (character != NOT_UTF8 && !tool_steers_display(character)) {
            g_string_append_unichar(safe, character);
            continue;
        }
        for (size_t i = 0; i < step; i++)
            g_string_append_printf(safe, "\\x%02x", (unsigned char)text[i]);
    }
    return g_string_free(safe, FALSE);
}

char *tool_replaced(const char *text, const char *old, const char *replacement)
{
    g_auto(GStrv) parts = g_strsplit(text, old, -1);
    return g_strjoinv(replacement, parts);
}

/* Three significant digits, in the first of `units` (each 1,000 times the last) that fits. */
static struct tool_text scaled(double value, const char *const *units)
{
    struct tool_text result = { "-" };
    if (!isfinite(value))
        return result;
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && units[unit + 1] != NULL; unit++)
        value /= 1000;
    int decimals = 2;
    if (unit == 0 || fabs(value) >= 99.95)
        decimals = 0;
    else if (fabs(value) >= 9.995)
        decimals = 1;
    g_snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, units[unit]);
    return result;
}

struct tool_text tool_size(uint64_t bytes)
{
    static const char *const units[] = { " B", " kB", " MB", " GB", " TB", " PB", " EB", NULL };
    return scaled((double)bytes, units);
}

struct tool_text tool_rate(double bytes_per_second)
{
    static const char *const units[] = { " bit/s", " kbit/s", " Mbit/s", " Gbit/s", NULL };
    return scaled(bytes_per_second * 8, units);
}

struct tool_text tool_count(double count)
{
    static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", NULL };
    return scaled(count, units);
}

struct tool_text tool_duration(double seconds)
{
    static const char *const units[] = { " ns", " us", " ms", " s", NULL };
    if (seconds == 0)
        return (struct tool_text){ "0 s" };
    if (!isfinite(seconds) || seconds < 59.95)
        return scaled(seconds * 1e9, units);

    struct tool_text result;
    long long whole = llround(fmin(seconds, 1e15));
    long long minutes = whole / 60;
    long long hours = minutes / 60;
    if (hours == 0)
        g_snprintf(result.text, sizeof result.text, "%lldm%02llds", minutes, whole % 60);
    else if (hours < 48)
        g_snprintf(result.text, sizeof result.text, "%lldh%02lldm", hours, minutes % 60);
    else
        g_snprintf(result.text, sizeof result.text, "%lldd%02lldh", hours / 24, hours % 24);
    return result;
}
