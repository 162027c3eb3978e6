#include "config/keys.h"

#include <glib.h>
#include <string.h>

enum { KEY_DIGITS = 2 * PGM_KEY_SIZE };
enum { BEFORE_KEY, IN_KEY, AFTER_KEY, IN_COMMENT };

void pgm_key_parser_start(pgm_key_parser *parser, pgm_keys *keys)
{
    *parser = (pgm_key_parser){ .keys = keys, .line = 1 };
    memset(keys, 0, sizeof *keys);
}

static bool refuse(pgm_key_parser *parser, const char *why)
{
    g_snprintf(parser->problem, sizeof parser->problem, "line %u %s", parser->line, why);
    return false;
}

static bool end_line(pgm_key_parser *parser)
{
    static const pgm_key zeros;
    pgm_keys *keys = parser->keys;
    if (parser->digits > 0 && parser->digits != KEY_DIGITS) {
        char why[64];
        g_snprintf(why, sizeof why, "has %u hexadecimal digits, and a key has %d", parser->digits,
                   KEY_DIGITS);
        return refuse(parser, why);
    }
    if (parser->digits > 0 && memcmp(&keys->each[keys->count++], &zeros, sizeof zeros) == 0)
        return refuse(parser, "has a key of zeros, which is no secret");
    parser->line++;
    parser->digits = 0;
    parser->state = BEFORE_KEY;
    return true;
}

static bool take_digit(pgm_key_parser *parser, int value)
{
    pgm_keys *keys = parser->keys;
    if (parser->state == AFTER_KEY)
        return refuse(parser, "has a blank inside a key, or two keys; write one key a line");
    if (keys->count == PGM_MAX_KEYS)
        return refuse(parser, "has a ninth key, and a file holds at most 8");
    if (parser->digits < KEY_DIGITS) {
        uint8_t *byte = &keys->each[keys->count].bytes[parser->digits / 2];
        *byte = (uint8_t)(*byte << 4 | value);
    }
    parser->digits++;
    parser->state = IN_KEY;
    return true;
}

static bool take_character(pgm_key_parser *parser, uint8_t c)
{
    const bool ends_pair = c == '\n' && parser->follows_return;
    parser->follows_return = c == '\r';
    if (c == '\n' || c == '\r')
        return ends_pair || end_line(parser);
    if (parser->state == IN_COMMENT)
        return true;
    if (g_ascii_isxdigit(c))
        return take_digit(parser, g_ascii_xdigit_value((char)c));
    if (c == '#')
        parser->state = IN_COMMENT;
    else if (c != ' ' && c != '\t')
        return refuse(parser, "has a character that is not a hexadecimal digit");
    else if (parser->state == IN_KEY)
        parser->state = AFTER_KEY;
    return true;
}

/* Files that were joined with cat have a byte-order mark on any line. */
static bool take_byte(pgm_key_parser *parser, uint8_t byte)
{
    static const uint8_t mark[] = { 0xef, 0xbb, 0xbf };
    const size_t offset = parser->offset++;
    if (offset < 2 && byte >= 0xfe && parser->is_wide == (offset == 1)) {
        parser->is_wide = true;
        return true;
    }
    if (parser->is_wide && byte == 0)
        return true;
    if (parser->mark_left > 0)
        return byte == mark[sizeof mark - parser->mark_left--] ||
               refuse(parser, "has a character that is not a hexadecimal digit");
    if (parser->state == BEFORE_KEY && byte == mark[0]) {
        parser->mark_left = sizeof mark - 1;
        return true;
    }
    return take_character(parser, byte);
}

bool pgm_key_parser_feed(pgm_key_parser *parser, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (parser->offset == PGM_MAX_KEY_FILE)
            return refuse(parser, "goes past the 64 KiB that a key file may have");
        if (!take_byte(parser, bytes[i]))
            return false;
    }
    return true;
}

bool pgm_key_parser_end(pgm_key_parser *parser)
{
    if (!end_line(parser))
        return false;
    if (parser->keys->count == 0)
        g_strlcpy(parser->problem,
                  parser->offset ? "it holds no key, only comments or blank lines" : "it is empty",
                  sizeof parser->problem);
    return parser->keys->count > 0;
}
