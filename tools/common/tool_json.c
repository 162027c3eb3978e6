/* The library is json-c because it can print a number's own digits. A double cannot hold a time in
 * nanoseconds, nor a signed integer every count. */
#include "tool_json.h"

#include "tool.h"

#include <float.h>
#include <inttypes.h>
#include <json.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void require_memory(bool has_memory)
{
    if (!has_memory)
        tool_fail("out of memory");
}

/* A NULL value is JSON's null. */
static void add_or_null(tool_json *parent, const char *key, tool_json *value)
{
    const unsigned flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT;
    require_memory((key ? json_object_object_add_ex(parent, key, value, flags)
                        : json_object_array_add(parent, value)) == 0);
}

static tool_json *add(tool_json *parent, const char *key, tool_json *value)
{
    require_memory(value != NULL);
    add_or_null(parent, key, value);
    return value;
}

tool_json *tool_json_new(void)
{
    tool_json *document = json_object_new_object();
    require_memory(document != NULL);
    return document;
}

tool_json *tool_json_object(tool_json *parent, const char *key)
{
    return add(parent, key, json_object_new_object());
}

tool_json *tool_json_array(tool_json *parent, const char *key)
{
    return add(parent, key, json_object_new_array());
}

/* Valid until the document is freed. */
static const char *serialized(tool_json *document)
{
    const char *json = json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);
    require_memory(json != NULL);
    return json;
}

void tool_json_embed(tool_json *parent, const char *key, tool_json *document)
{
    char *json = strdup(serialized(document));
    require_memory(json != NULL);
    json_object_put(document);
    tool_json *holder = add(parent, key, json_object_new_string(""));
    json_object_set_serializer(holder, json_object_userdata_to_json_string, json,
                               json_object_free_userdata);
}

void tool_json_bool(tool_json *parent, const char *key, bool value)
{
    add(parent, key, json_object_new_boolean(value));
}

void tool_json_count(tool_json *parent, const char *key, uint64_t value)
{
    if (value <= INT64_MAX) {
        add(parent, key, json_object_new_int64((int64_t)value));
        return;
    }
    /* json_object_new_uint64() is newer than RHEL 8's json-c. */
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRIu64, value);
    add(parent, key, json_object_new_double_s((double)value, digits));
}

void tool_json_fixed(tool_json *parent, const char *key, uint64_t value, int decimals)
{
    uint64_t one = 1;
    for (int i = 0; i < decimals; i++)
        one *= 10;
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRIu64 ".%0*" PRIu64, value / one, decimals, value % one);
    add(parent, key, json_object_new_double_s((double)value / (double)one, digits));
}

void tool_json_real(tool_json *parent, const char *key, double value, const char *format)
{
    if (!isfinite(value)) {
        add_or_null(parent, key, NULL);
        return;
    }
    char digits[DBL_MAX_10_EXP + G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, format, value);
    add(parent, key, json_object_new_double_s(value, digits));
}

void tool_json_text(tool_json *parent, const char *key, const char *text)
{
    if (text == NULL) {
        add_or_null(parent, key, NULL);
        return;
    }
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    add(parent, key, json_object_new_string(mended ? mended : text));
}

static void append_escape(GString *text, gunichar character)
{
    if (character > 0xffff) {
        g_string_append_printf(text, "\\u%04x", 0xd800 + ((character - 0x10000) >> 10));
        character = 0xdc00 + (character & 0x3ff);
    }
    g_string_append_printf(text, "\\u%04x", character);
}

/* JSON asks no escape for these characters, so json-c writes none. They occur only in strings. */
static void append_made_safe(GString *text, const char *json)
{
    const char *copied = json;
    for (const char *at = json; *at != '\0';) {
        if ((unsigned char)*at < 0x7f && *at != '<') {
            at++;
            continue;
        }
        const gunichar character = g_utf8_get_char(at);
        const char *next = g_utf8_next_char(at);
        if (character == '<' || tool_steers_display(character)) {
            g_string_append_len(text, copied, at - copied);
            append_escape(text, character);
            copied = next;
        }
        at = next;
    }
    g_string_append(text, copied);
}

void tool_json_finish(tool_json *document, GString *text)
{
    append_made_safe(text, serialized(document));
    g_string_append_c(text, '\n');
    json_object_put(document);
}

void tool_json_print(tool_json *document)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tool_json_finish(document, text);
    (void)fputs(text->str, stdout);
}
