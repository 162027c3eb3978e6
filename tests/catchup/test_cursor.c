/* The cursor's file. */
#include "journal/cursor.h"
#include "journal/format.h"
#include "parties.h"
#include "wire/bytes.h"

#include <errno.h>

#define PATH "/state/cursor"

static pgm_places places;

static pgm_cursor *open_cursor(pgm_error_t **error)
{
    return pgm_cursor_open(&sim_disk_of(world)->calls, PATH, &places, error);
}

static GByteArray *put_file(const void *bytes, size_t length)
{
    if (!sim_disk_file(sim_disk_of(world), PATH))
        pgm_cursor_close(open_cursor(NULL));
    GByteArray *file = sim_disk_file(sim_disk_of(world), PATH);
    return g_byte_array_append(g_byte_array_set_size(file, 0), bytes, (guint)length);
}

static GByteArray *put_sample(void)
{
    g_autofree char *bytes = NULL;
    size_t length = 0;
    assert_true(g_file_get_contents(SAMPLES "/cursor-1", &bytes, &length, NULL));
    return put_file(bytes, length);
}

static void expect_refusal(const char *words)
{
    pgm_error_t *error = NULL;
    assert_null(open_cursor(&error));
    assert_non_null(strstr(error->message, words));
    assert_non_null(strstr(error->message, PATH));
    pgm_error_free(error);
}

TEST(the_sample_of_version_1_opens)
{
    put_sample();
    pgm_cursor_close(open_cursor(NULL));
    assert_int_equal(places.count, 2);
    assert_true(places.each[0].stream == 0x0123456789abcdef && places.each[0].next == 5000000001 &&
                !places.each[0].is_detached);
    assert_true(places.each[1].stream == 0xfedcba9876543210 && places.each[1].next == 43 &&
                places.each[1].is_detached);
}

TEST(a_damaged_copy_leaves_the_one_before)
{
    for (size_t at = 0; at < 64; at++) {
        put_sample()->data[4096 + at] ^= 0x10;
        pgm_cursor_close(open_cursor(NULL));
        assert_int_equal(places.count, 2);
        assert_exactly(places.each[1].next, 42);
    }
}

TEST(anything_else_is_refused_and_left_alone)
{
    GByteArray *file = put_sample();
    file->data[30] ^= 1;
    file->data[4096 + 30] ^= 1;
    expect_refusal("damaged");

    file = put_sample();
    pgm_put16(file->data + 8, 2);
    pgm_put32(file->data + 60, pgm_crc32c(file->data, 60));
    expect_refusal("later release");

    file = put_file("1234\r\n", 6);
    expect_refusal("some other file");
    assert_int_equal(file->len, 6);
}

TEST(after_a_power_cut_it_is_never_ahead_and_knows_its_stream)
{
    for (uint64_t round = 1; round <= 200; round++) {
        const uint64_t before = places.count && round > 1 ? places.each[0].next : 0;
        pgm_cursor *cursor = open_cursor(NULL);
        assert_non_null(cursor);
        assert_int_equal(places.count, round > 1);
        assert_true(round == 1 || places.each[0].next <= before);
        for (uint64_t step = 0; step <= round % 5; step++) {
            pgm_places_advance(&places, (pgm_place){ 7, 10 * round + step, false });
            assert_true(pgm_cursor_save(cursor, &places, NULL));
        }
        sim_disk_cut_power(sim_disk_of(world));
        pgm_cursor_close(cursor);
    }
}

TEST(the_stream_that_is_still_for_longest_makes_way)
{
    places.count = 0;
    for (uint64_t stream = 1; stream <= PGM_MAX_STREAMS + 1; stream++) {
        pgm_places_advance(&places, (pgm_place){ stream, 1, false });
        pgm_places_advance(&places, (pgm_place){ 1, stream, false });
    }
    assert_int_equal(places.count, PGM_MAX_STREAMS);
    assert_true(pgm_places_find(&places, 1) && !pgm_places_find(&places, 2));
}

TEST(a_failing_disk_shows_and_stops_no_message)
{
    party *publisher = start_publisher(new_party(), "");
    publish(publisher, 100);
    party *reader = start_subscriber(new_party(), "cursor=" PATH);
    sim_disk_of(world)->write_error = ENOSPC;
    await_position(reader, 100);
    assert_exactly(stats_of(reader).cursor_failing, 1);
    assert_false(pgm_save_cursor(reader->sock, NULL));
    sim_disk_of(world)->write_error = 0;
    sim_run_for(world, 2 * SIM_SECOND);
    assert_exactly(stats_of(reader).cursor_failing, 0);
    kill_party(reader);
    pgm_cursor_close(open_cursor(NULL));
    assert_exactly(places.each[0].next, 101);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(the_sample_of_version_1_opens),
        CATCH_UP_TEST(a_damaged_copy_leaves_the_one_before),
        CATCH_UP_TEST(anything_else_is_refused_and_left_alone),
        CATCH_UP_TEST(after_a_power_cut_it_is_never_ahead_and_knows_its_stream),
        CATCH_UP_TEST(the_stream_that_is_still_for_longest_makes_way),
        CATCH_UP_TEST(a_failing_disk_shows_and_stops_no_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
