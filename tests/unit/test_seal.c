/* The parts of sealing that need no socket. */
#include "seal/requesters.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <glib.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)
#define HALF "000102030405060708090a0b0c0d0e0f"
#define KEY HALF "101112131415161718191a1b1c1d1e1f"

static pgm_keys keys;
static pgm_key_parser parser;

static bool parse(const char *text, size_t length)
{
    pgm_key_parser_start(&parser, &keys);
    for (size_t i = 0; i < length; i++) {
        if (!pgm_key_parser_feed(&parser, (const uint8_t *)text + i, 1))
            return false;
    }
    return pgm_key_parser_end(&parser);
}

static void assert_holds_the_key(void)
{
    assert_int_equal(keys.count, 1);
    for (int i = 0; i < PGM_KEY_SIZE; i++)
        assert_int_equal(keys.each[0].bytes[i], i);
}

TEST(key_files_are_read_as_people_save_them)
{
    static const char *const texts[] = {
        KEY,
        KEY "\r\n",
        "# caf\xc3\xa9\r" KEY "\r",
        "\xef\xbb\xbf" KEY "\n",
        "# one\n\xef\xbb\xbf" KEY "\n",
        "\n\n \t" KEY "\t # the key\n\n",
        "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F#",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        assert_true(parse(texts[i], strlen(texts[i])));
        assert_holds_the_key();
    }
    for (size_t is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
        static const char line[] = KEY "\r\n";
        char wide[2 * sizeof line] = { 0 };
        wide[is_big_endian] = (char)0xff;
        wide[1 - is_big_endian] = (char)0xfe;
        for (size_t i = 0; line[i]; i++)
            wide[2 + 2 * i + is_big_endian] = line[i];
        assert_true(parse(wide, sizeof wide));
        assert_holds_the_key();
    }
}

TEST(a_bad_key_file_names_the_line_and_never_the_key)
{
    static const char *const cases[][2] = {
        { "", "empty" },
        { "# " KEY "\n\n", "no key" },
        { "\r\n\r\n" HALF "\r\n", "line 3 has 32 hexadecimal digits" },
        { KEY "0\n", "line 1 has 65" },
        { KEY "\n0x" KEY, "line 2 has a character" },
        { HALF " " HALF, "line 1 has a blank" },
        { "\xef\xbb" KEY, "line 1 has a character" },
        { "0000000000000000000000000000000000000000000000000000000000000000", "zeros" },
        { KEY "\n" KEY "\n" KEY "\n" KEY "\n" KEY "\n" KEY "\n" KEY "\n" KEY "\n" KEY, "line 9" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_false(parse(cases[i][0], strlen(cases[i][0])));
        assert_non_null(strstr(parser.problem, cases[i][1]));
        assert_null(strstr(parser.problem, "0102"));
    }
    g_autofree char *endless = g_strnfill(PGM_MAX_KEY_FILE + 1, '#');
    assert_false(parse(endless, PGM_MAX_KEY_FILE + 1));
    assert_non_null(strstr(parser.problem, "64 KiB"));
}

typedef struct vector {
    GByteArray *plain, *mark, *sealed;
} vector;

static void check_vector(const vector *given)
{
    uint8_t bytes[256];
    pgm_keyring *ring = pgm_keyring_new(&keys, 1);
    pgm_envelope envelope = { .bytes = given->sealed->data, .length = given->sealed->len };
    pgm_sealed_read(envelope.bytes, &envelope.header);
    if (given->mark->len > 0)
        envelope.source = pgm_mark_read(given->mark->data);
    assert_int_equal(pgm_keyring_open(ring, &envelope, &(pgm_sender_key){ 0 }, bytes), PGM_OPENED);
    assert_memory_equal(bytes, given->plain->data, given->plain->len);

    envelope.header.label = 0;
    assert_true(pgm_keyring_seal(ring, &envelope.header, &envelope.source, given->plain->data,
                                 given->plain->len, bytes));
    assert_memory_equal(bytes, given->sealed->data, given->sealed->len);
    pgm_keyring_free(ring);
}

static GByteArray *field(const char *block, const char *name)
{
    GByteArray *bytes = g_byte_array_new();
    const char *at = strstr(block, name);
    for (at = at ? at + strlen(name) : ""; *at && (at[0] != '\n' || at[1] == ' ');) {
        if (g_ascii_isspace(*at++))
            continue;
        const uint8_t byte =
            (uint8_t)(g_ascii_xdigit_value(at[-1]) << 4 | g_ascii_xdigit_value(*at));
        g_byte_array_append(bytes, &byte, 1);
        at++;
    }
    return bytes;
}

TEST(the_vectors_of_the_manual_are_what_the_library_makes)
{
    g_autofree char *page = NULL;
    assert_true(g_file_get_contents(WIRE_PAGE, &page, NULL, NULL));
    g_auto(GStrv) blocks = g_strsplit(strstr(page, "```vectors"), "\n# ", -1);
    assert_non_null(strstr(blocks[0], KEY));
    assert_true(parse(KEY, strlen(KEY)));
    assert_int_equal(g_strv_length(blocks), 6);
    for (char **block = blocks + 1; *block; block++) {
        const vector given = { field(*block, "\nplain "), field(*block, "\nmark "),
                               field(*block, "\nsealed ") };
        check_vector(&given);
        g_byte_array_unref(given.plain);
        g_byte_array_unref(given.mark);
        g_byte_array_unref(given.sealed);
    }
}

TEST(a_window_takes_each_count_once_and_all_that_it_spans)
{
    enum { WORDS = 4, COUNTS = 200000 };
    uint64_t words[WORDS] = { 0 };
    pgm_count_window window = { .words = words, .size = WORDS };
    g_autofree bool *seen = g_new0(bool, COUNTS + 2000);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    while (window.highest < COUNTS) {
        const int ahead = g_rand_int_range(random, 0, 500) == 0 ? 1000 : 4;
        const int64_t drawn = (int64_t)window.highest + g_rand_int_range(random, -300, ahead);
        const uint64_t count = (uint64_t)MAX(drawn, 1);
        const pgm_novelty novelty = pgm_window_judge(&window, count);
        if (novelty == PGM_COUNT_TOO_OLD)
            assert_true(window.highest - count > (WORDS - UINT64_C(1)) * 64);
        else
            assert_int_equal(novelty == PGM_COUNT_SEEN, seen[count]);
        if (novelty == PGM_COUNT_NEW) {
            pgm_window_note(&window, count);
            seen[count] = true;
        }
    }
}

static bool offer(pgm_requesters *table, pgm_addressee *source, uint64_t who, uint64_t count,
                  uint64_t echo)
{
    const pgm_envelope envelope = { .header.mark = { { { (uint8_t)who } }, count },
                                    .source.count = echo };
    pgm_requester *known = pgm_requesters_find(table, &envelope.header.mark.salt, source);
    return !pgm_requester_is_replay(known, source, &envelope) &&
           pgm_requesters_note(table, known, source, &envelope, &(pgm_sender_key){ 0 });
}

TEST(forgetting_a_receiver_reopens_none_of_its_packets)
{
    enum { RECEIVERS = 20, ROUNDS = 30 };
    pgm_requesters table;
    pgm_addressee source = { 0 };
    assert_true(pgm_requesters_init(&table, 4, 1));
    for (uint64_t sent = 0; sent < (uint64_t)RECEIVERS * ROUNDS; sent++) {
        assert_true(offer(&table, &source, sent % RECEIVERS, 1 + sent / RECEIVERS, 1 + sent));
        for (uint64_t old = 0; old <= sent; old++)
            assert_false(offer(&table, &source, old % RECEIVERS, 1 + old / RECEIVERS, 1 + old));
    }
    assert_int_equal(table.count, 4);
    pgm_requesters_free(&table);
}

static bool seal_count(pgm_keyring *ring, uint64_t count, uint8_t *sealed)
{
    static const uint8_t plain[64];
    return pgm_keyring_seal(ring, &(pgm_sealed){ .mark.count = count }, NULL, plain, sizeof plain,
                            sealed);
}

TEST(each_epoch_has_its_own_key_and_counts_never_wrap)
{
    const uint64_t counts[] = { (1 << 22) - 1, 1 << 22, (1 << 22) - 2, (UINT64_C(1) << 48) - 1 };
    uint8_t sealed[64 + PGM_SEAL_OVERHEAD];
    uint8_t plain[64];
    pgm_sender_key key = { 0 };
    assert_true(parse(KEY, strlen(KEY)));
    pgm_keyring *sender = pgm_keyring_new(&keys, 1);
    pgm_keyring *receiver = pgm_keyring_new(&keys, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        const pgm_key before = key.cipher_key.key;
        pgm_envelope envelope = { .bytes = sealed, .length = sizeof sealed };
        assert_true(seal_count(sender, counts[i], sealed));
        pgm_sealed_read(sealed, &envelope.header);
        assert_int_equal(pgm_keyring_open(receiver, &envelope, &key, plain), PGM_OPENED);
        assert_memory_not_equal(&before, &key.cipher_key.key, sizeof before);
    }
    assert_false(seal_count(sender, UINT64_C(1) << 48, sealed));
    pgm_keyring_free(sender);
    pgm_keyring_free(receiver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(key_files_are_read_as_people_save_them),
        cmocka_unit_test(a_bad_key_file_names_the_line_and_never_the_key),
        cmocka_unit_test(the_vectors_of_the_manual_are_what_the_library_makes),
        cmocka_unit_test(a_window_takes_each_count_once_and_all_that_it_spans),
        cmocka_unit_test(forgetting_a_receiver_reopens_none_of_its_packets),
        cmocka_unit_test(each_epoch_has_its_own_key_and_counts_never_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
