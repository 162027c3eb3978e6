/* The set of prefixes, against a search of the whole list. */
#include "base/prefix_set.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MOST = 300, LONGEST = 40 };

/* Few letters, and texts that grow out of each other, make for near misses. */
static size_t draw_text(GRand *random, uint8_t *text, const struct pgm_iovec *model)
{
    const size_t length = (size_t)g_rand_int_range(random, 1, LONGEST);
    for (size_t i = 0; i < length; i++) {
        const bool is_copied = model && i < model->iov_len && g_rand_int_range(random, 0, 20) > 0;
        text[i] =
            is_copied ? ((uint8_t *)model->iov_base)[i] : (uint8_t)g_rand_int_range(random, 0, 5);
    }
    return length;
}

static void it_agrees_with_a_search_of_the_list(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned outcomes[2] = { 0 };
    for (size_t count = 0; count < MOST; count += 1 + count / 8) {
        uint8_t bytes[MOST][LONGEST];
        struct pgm_iovec prefixes[MOST];
        for (size_t i = 0; i < count; i++)
            prefixes[i] =
                (struct pgm_iovec){ bytes[i],
                                    draw_text(random, bytes[i], i % 3 ? &prefixes[i / 2] : NULL) };
        pgm_prefix_set *set = pgm_prefix_set_new(prefixes, count);
        assert_false(pgm_prefix_set_matches(set, NULL, 0));
        uint8_t text_bytes[PGM_TEXTS_AT_ONCE][LONGEST];
        struct pgm_iovec texts[PGM_TEXTS_AT_ONCE];
        uint64_t expected = 0;
        for (size_t trial = 0; trial < 1000; trial++) {
            const size_t at = trial % PGM_TEXTS_AT_ONCE;
            uint8_t *text = text_bytes[at];
            const size_t length = draw_text(random, text, count ? &prefixes[trial % count] : NULL);
            bool is_expected = false;
            for (size_t i = 0; i < count; i++)
                is_expected |= prefixes[i].iov_len <= length &&
                               memcmp(bytes[i], text, prefixes[i].iov_len) == 0;
            assert_int_equal(pgm_prefix_set_matches(set, text, length), is_expected);
            outcomes[is_expected]++;
            texts[at] = (struct pgm_iovec){ text, length };
            expected = (at > 0 ? expected : 0) | (uint64_t)is_expected << at;
            assert_int_equal(pgm_prefix_set_match_each(set, texts, at + 1), expected);
        }
        pgm_prefix_set_free(set);
    }
    assert_true(outcomes[0] > 5000 && outcomes[1] > 5000);
}

static void the_empty_prefix_matches_everything(void **state)
{
    (void)state;
    pgm_prefix_set *set = pgm_prefix_set_new((struct pgm_iovec[]){ { "a", 1 }, { NULL, 0 } }, 2);
    assert_true(pgm_prefix_set_matches_all(set));
    assert_true(pgm_prefix_set_matches(set, NULL, 0));
    assert_true(pgm_prefix_set_matches(set, (const uint8_t *)"b", 1));
    assert_int_equal(
        pgm_prefix_set_match_each(set, (struct pgm_iovec[]){ { "b", 1 }, { NULL, 0 } }, 2), 3);
    pgm_prefix_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_search_of_the_list),
        cmocka_unit_test(the_empty_prefix_matches_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
