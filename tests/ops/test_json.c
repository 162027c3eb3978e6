/* What the programs' JSON makes of awkward numbers and text. */
#include "tool_json.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_prints(tool_json *document, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *line = g_strconcat(expected, "\n", NULL);
    tool_json_finish(document, text);
    assert_string_equal(text->str, line);
}

static void assert_text_becomes(const char *text, const char *quoted)
{
    g_autofree char *expected = g_strdup_printf("{\"text\":\"%s\"}", quoted);
    tool_json *json = tool_json_new();
    tool_json_text(json, "text", text);
    assert_prints(json, expected);
}

static void members_keep_their_order_and_nesting(void **state)
{
    (void)state;
    tool_json *json = tool_json_new();
    tool_json *list = tool_json_array(json, "z");
    tool_json_text(json, "nothing", NULL);
    tool_json_object(json, "a");
    tool_json_bool(tool_json_object(list, NULL), "yes", true);
    tool_json_bool(list, NULL, false);
    assert_prints(json, "{\"z\":[{\"yes\":true},false],\"nothing\":null,\"a\":{}}");
}

static void an_embedded_document_prints_as_if_built_in_place(void **state)
{
    (void)state;
    tool_json *json = tool_json_new();
    tool_json *item = tool_json_new();
    tool_json_text(item, "text", "\"<");
    tool_json_embed(tool_json_array(json, "items"), NULL, item);
    assert_prints(json, "{\"items\":[{\"text\":\"\\\"\\u003c\"}]}");
}

static void counts_are_exact_to_64_bits(void **state)
{
    (void)state;
    tool_json *json = tool_json_new();
    tool_json *list = tool_json_array(json, "n");
    tool_json_count(list, NULL, 0);
    tool_json_count(list, NULL, INT64_MAX);
    tool_json_count(list, NULL, (uint64_t)INT64_MAX + 1);
    tool_json_count(list, NULL, UINT64_MAX);
    assert_prints(json, "{\"n\":[0,9223372036854775807,9223372036854775808,18446744073709551615]}");
}

static void times_keep_every_nanosecond(void **state)
{
    (void)state;
    tool_json *json = tool_json_new();
    tool_json *list = tool_json_array(json, "t");
    tool_json_fixed(list, NULL, UINT64_C(1700000000000000001), 9);
    tool_json_fixed(list, NULL, 50, 6);
    tool_json_fixed(list, NULL, UINT64_MAX, 19);
    assert_prints(json, "{\"t\":[1700000000.000000001,0.000050,1.8446744073709551615]}");
}

static void reals_are_rounded_and_null_unless_finite(void **state)
{
    (void)state;
    const double values[] = { 1.0 / 3, 2, -1e100, NAN, INFINITY, -INFINITY };
    tool_json *json = tool_json_new();
    tool_json *list = tool_json_array(json, "r");
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        tool_json_real(list, NULL, values[i], "%.4g");
    assert_prints(json, "{\"r\":[0.3333,2,-1e+100,null,null,null]}");

    g_autofree char *longest = g_strdup_printf("{\"r\":%.6f}", -DBL_MAX);
    json = tool_json_new();
    tool_json_real(json, "r", -DBL_MAX, "%.6f");
    assert_prints(json, longest);
}

static void text_steers_neither_a_terminal_nor_a_page(void **state)
{
    (void)state;
    assert_text_becomes("epgm://\"\\ é 😀", "epgm://\\\"\\\\ é 😀");
    assert_text_becomes("\x1b[2J\n\x7f\xc2\x9b", "\\u001b[2J\\n\\u007f\\u009b");
    assert_text_becomes("</script><!--", "\\u003c/script>\\u003c!--");
    /* A mark of direction, a line separator, and an invisible tag beyond 16 bits. */
    assert_text_becomes("\xe2\x80\x8f\xe2\x80\xa8\xf3\xa0\x81\x81", "\\u200f\\u2028\\udb40\\udc41");
}

#define REPLACED "\xef\xbf\xbd"

static void each_byte_that_is_not_utf8_is_replaced(void **state)
{
    (void)state;
    assert_text_becomes("x\xffy", "x" REPLACED "y");
    assert_text_becomes("cut \xe2\x82", "cut " REPLACED REPLACED);
    assert_text_becomes("overlong \xc0\xbc", "overlong " REPLACED REPLACED);
    assert_text_becomes("surrogate \xed\xa0\x80", "surrogate " REPLACED REPLACED REPLACED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_keep_their_order_and_nesting),
        cmocka_unit_test(an_embedded_document_prints_as_if_built_in_place),
        cmocka_unit_test(counts_are_exact_to_64_bits),
        cmocka_unit_test(times_keep_every_nanosecond),
        cmocka_unit_test(reals_are_rounded_and_null_unless_finite),
        cmocka_unit_test(text_steers_neither_a_terminal_nor_a_page),
        cmocka_unit_test(each_byte_that_is_not_utf8_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
