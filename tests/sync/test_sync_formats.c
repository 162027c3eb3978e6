/* pgmsync's paths, chunks, compression and formats. */
#include "logic/fingerprint.h"
#include "rehearsal.h"

static GBytes *sample(const char *name)
{
    g_autofree char *path = g_strconcat(SAMPLES, name, NULL);
    char *bytes = NULL;
    gsize length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    return g_bytes_new_take(bytes, length);
}

TEST(a_manifest_of_version_1_is_read_and_written_as_it_was)
{
    g_autoptr(GBytes) kept = sample("manifest-1");
    gsize length = 0;
    const uint8_t *bytes = g_bytes_get_data(kept, &length);
    char *cause = NULL;
    struct manifest *manifest = manifest_parse(bytes, length, &cause);
    assert_non_null(manifest);
    const struct entry *file = ENTRY(manifest, manifest_find(manifest, "folder/file"));
    assert_int_equal(file->mode, 0640);
    assert_int_equal(file->modified.tv_sec, -86400);
    assert_int_equal(file->size, 5 + (1ULL << 40) + 5);
    assert_int_equal(manifest->chunks->len, 1);
    assert_true(digest_matches(&CHUNK(manifest, 0)->digest, "hello", 5));
    assert_string_equal(ENTRY(manifest, manifest_find(manifest, "link"))->target, "folder/file");
    assert_ptr_equal(
        ENTRY(manifest, ENTRY(manifest, manifest_find(manifest, "folder.2"))->original), file);
    g_autoptr(GByteArray) again = manifest_encode(manifest);
    assert_int_equal(again->len, length);
    assert_memory_equal(again->data, bytes, length);
    manifest_free(manifest);

    while (length-- > 0) {
        assert_null(manifest_parse(bytes, length, &cause));
        assert_non_null(cause);
        g_free(cause);
    }
}

TEST(an_index_of_version_1_is_read_and_a_damaged_one_is_not)
{
    g_autoptr(GBytes) kept = sample("index-1");
    gsize length = 0;
    uint8_t *bytes = (uint8_t *)g_bytes_get_data(kept, &length);
    GTree *index = fingerprints_parse(bytes, length);
    assert_non_null(index);
    struct fingerprint *print = g_tree_lookup(index, "folder/file");
    const struct stat file = { .st_mode = S_IFREG,
                               .st_ino = 77,
                               .st_size = 4101,
                               .st_mtim = { 1000, 1 },
                               .st_ctim = { 2000, 2 } };
    assert_true(stamp_matches(&print->stamp, &file));
    assert_true(print->extents[0].is_hole && digest_matches(&print->extents[1].digest, "hello", 5));
    print->is_current = true;
    g_autoptr(GByteArray) again = fingerprints_encode(index);
    assert_int_equal(again->len, length);
    assert_memory_equal(again->data, bytes, length);
    g_tree_unref(index);

    for (size_t at = 0; at < length; at++) {
        bytes[at] ^= 2;
        assert_null(fingerprints_parse(bytes, length));
        bytes[at] ^= 2;
        assert_null(fingerprints_parse(bytes, at));
    }
}

TEST(only_links_that_surely_stay_inside_pass)
{
    const char *const inside[][2] = { { "a", "b" },        { "a", "." },     { "a/b", "../c" },
                                      { "a/b", ".//../" }, { "a", "..b/c" }, { "a/b/c", "../.." } };
    const char *const outside[][2] = { { "a", "/" },        { "a", ".." },
                                       { "a/b", "../.." },  { "a/b", "./.././.." },
                                       { "a/b", "c/../d" }, { "a", "b/.." } };
    for (size_t i = 0; i < G_N_ELEMENTS(inside); i++) {
        assert_false(link_leads_out(inside[i][0], inside[i][1]));
        assert_true(link_leads_out(outside[i][0], outside[i][1]));
    }
}

TEST(patterns_match_names_paths_and_folders)
{
    const struct {
        const char *pattern, *path;
        bool is_folder, is_excluded;
    } cases[] = {
        { "*.o", "a/b.o", false, true },   { "*.o", "a/b.ok", false, false },
        { "/b", "a/b", false, false },     { "/b", "b", false, true },
        { "./b", "b", false, true },       { "logs/", "a/logs", true, true },
        { "logs/", "logs", false, false }, { "a/*", "a/b", false, true },
        { "a/*", "c/a/b", false, false },  { "*", ".hidden", false, true },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) patterns = g_ptr_array_new();
        g_ptr_array_add(patterns, (gpointer)cases[i].pattern);
        assert_int_equal(path_is_excluded(patterns, cases[i].path, cases[i].is_folder),
                         cases[i].is_excluded);
    }
}

TEST(cuts_fall_in_the_same_places_soon_after_bytes_are_taken_out)
{
    enum { SIZE = 8 << 20 };
    uint64_t seed = 1;
    g_autofree uint64_t *words = g_malloc(SIZE);
    const uint8_t *data = (const uint8_t *)words;
    for (size_t i = 0; i < SIZE / sizeof *words; i++)
        words[i] = sim_random(&seed);
    struct bits cuts = bits_new(SIZE + 1);
    for (uint32_t at = 0; at < SIZE; bits_set(&cuts, at, true))
        at += (uint32_t)chunk_length(data + at, SIZE - at);
    assert_between((double)SIZE / cuts.count, 100000, 150000);
    for (uint32_t start = 1; start < SIZE / 2; start += 100003) {
        uint32_t at = start;
        while (!bits_has(&cuts, at))
            at += (uint32_t)chunk_length(data + at, SIZE - at);
        assert_at_most(at - start, 1500000);
    }
    bits_free(&cuts);
}

TEST(any_set_survives_being_asked_for_in_replies)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        uint64_t dice = seed;
        struct bits set = bits_new((uint32_t)(sim_random(&dice) % 5000));
        for (uint32_t i = 0; i < set.size; i++)
            bits_set(&set, i, sim_chance(&dice, (double)(seed % 5) / 4));
        struct bits heard = bits_new(set.size);
        for (uint32_t from = 0; from < set.size;) {
            g_autoptr(GByteArray) reply = g_byte_array_new();
            from = put_ranges(reply, &set, from);
            assert_at_most(reply->len, PGM_MAX_REPLY);
            struct reader reader = { reply->data, reply->len, false };
            for (uint32_t first = 0, end = 0; take_range(&reader, set.size, &first, &end);) {
                while (first < end)
                    assert_true(bits_has(&set, first) && bits_set(&heard, first++, true));
            }
        }
        assert_int_equal(heard.count, set.count);
        bits_free(&set);
        bits_free(&heard);
    }
}

TEST(the_longest_status_fits_a_reply_and_keeps_the_end_of_its_cause)
{
    struct status status;
    memset(&status, 0xff, sizeof status);
    memset(status.name, 'n', LONGEST_HOST_NAME);
    status.name[LONGEST_HOST_NAME] = '\0';
    status.stage = STAGE_FAILED;
    status.outcome.failures = 0;
    g_autofree char *cause = g_strdup_printf("%4000d cannot be stored", 1);
    outcome_fail(&status.outcome, cause);
    outcome_fail(&status.outcome, "another");
    assert_true(g_str_has_suffix(status.outcome.cause, "1 cannot be stored"));
    g_autoptr(GByteArray) reply = g_byte_array_new();
    put_header(reply, MESSAGE_STATUS, 1);
    put_status(reply, &status);
    assert_at_most(reply->len, PGM_MAX_REPLY);
}

/* How many of 1,000 payloads are compressed, at 400 MB/s. */
static unsigned count_tries(double shrinks_to, double network_rate)
{
    enum { RAW = 200000 };
    struct thrift thrift = { 0 };
    unsigned tries = 0;
    for (int payload = 0; payload < 1000; payload++) {
        const bool is_tried = thrift_wants_to_try(&thrift);
        const size_t length = is_tried ? (size_t)(RAW * shrinks_to) : RAW;
        if (is_tried)
            thrift_note_try(&thrift, RAW, length, RAW / 400);
        thrift_note_sending(&thrift, length, (uint64_t)((double)length * 1e6 / network_rate));
        tries += is_tried;
    }
    return tries;
}

TEST(compression_is_used_where_it_saves_time)
{
    assert_int_equal(count_tries(0.4, 1000 * MBIT), 1000);
    assert_int_equal(count_tries(0.9, 100 * MBIT), 1000);
    assert_at_most(count_tries(0.9, 1000 * MBIT), 40);
    assert_at_most(count_tries(0.4, 10000 * MBIT), 40);
    assert_at_most(count_tries(1, 1 * MBIT), 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_of_version_1_is_read_and_written_as_it_was),
        cmocka_unit_test(an_index_of_version_1_is_read_and_a_damaged_one_is_not),
        cmocka_unit_test(only_links_that_surely_stay_inside_pass),
        cmocka_unit_test(patterns_match_names_paths_and_folders),
        cmocka_unit_test(cuts_fall_in_the_same_places_soon_after_bytes_are_taken_out),
        cmocka_unit_test(any_set_survives_being_asked_for_in_replies),
        cmocka_unit_test(the_longest_status_fits_a_reply_and_keeps_the_end_of_its_cause),
        cmocka_unit_test(compression_is_used_where_it_saves_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
