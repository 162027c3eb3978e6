/* Writing, reading, seeking and retention, with nothing going wrong. */
#include "journals.h"

#include <inttypes.h>

static const pgm_journal_options small = { .segment_size = 16 << 10, .sync_ns = SECOND_NS };

static void tend_for(uint64_t duration_ns)
{
    const uint64_t end = now_ns + duration_ns;
    for (uint64_t due_at; (due_at = pgm_journal_tend_at(writer, now_ns)) <= end;) {
        now_ns = MAX(now_ns, due_at);
        assert_true(pgm_journal_tend(writer, now_ns, NULL));
    }
    now_ns = end;
}

static pgm_record next_record(void)
{
    pgm_record record;
    assert_int_equal(pgm_journal_read(reader, &record, 1, NULL), 1);
    return record;
}

TEST(test_a_reader_follows_a_writer_across_segments_and_restarts)
{
    open_writer(small);
    open_reader();
    const uint64_t stream = summary().stream;
    assert_string_equal(read_rest(), "started");
    append_messages(3);
    assert_string_equal(read_rest(), "");
    write_messages(2);
    assert_string_equal(read_rest(), "1-5");
    write_messages(995);
    assert_true(pgm_journal_append_note(writer, &(pgm_record){ .kind = PGM_RECORD_ENDED }));
    assert_false(summary().is_closed);
    close_writer();
    assert_string_equal(read_rest(), "6-1000 ended");
    assert_true(summary().is_closed);
    open_writer(small);
    write_messages(10);
    kill_writer();
    open_writer(small);
    write_messages(10);
    assert_string_equal(read_rest(), "started 1001-1010 started 1011-1020");
    const pgm_journal_summary found = summary();
    assert_int_equal(found.stream, stream);
    assert_int_equal(found.epoch, 3);
    assert_int_equal(found.first, 1);
    assert_int_equal(found.end, 1021);
    assert_at_least(found.segments, 6);
}

TEST(test_a_second_writer_is_refused)
{
    open_writer(small);
    pgm_error_t *error = NULL;
    assert_null(pgm_journal_writer_open(&disk->calls, FOLDER, &small, now_ns, &error));
    assert_int_equal(error->code, PGM_ERROR_NOTUNIQ);
    expect_error(&error, "another source or recorder is writing the journal in /journal");
    assert_null(pgm_journal_reader_open(&disk->calls, "/elsewhere", &error));
    expect_error(&error, "there is no journal in /elsewhere");
}

TEST(test_messages_of_every_size_come_back)
{
    static const size_t sizes[] = { 0, 1, 31, 32, 0, 4095, 4096, 65536, 300000, 16 << 20, 0, 5 };
    g_autofree uint8_t *bytes = g_malloc(16 << 20);
    for (size_t i = 0; i < 16 << 20; i++)
        bytes[i] = (uint8_t)(i * 7 + i / 4093);
    struct pgm_iovec messages[G_N_ELEMENTS(sizes)];
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        messages[i] = (struct pgm_iovec){ sizes[i] ? bytes : NULL, sizes[i] };
    g_autofree char *topic = g_strnfill(PGM_JOURNAL_MAX_TOPIC, 't');
    open_writer(small);
    assert_int_equal(pgm_journal_append_each(writer, now_ns, topic, strlen(topic), messages,
                                             G_N_ELEMENTS(sizes)),
                     G_N_ELEMENTS(sizes));
    assert_false(pgm_journal_make_room(writer, (16 << 20) + 1));
    close_writer();
    open_reader();
    next_record();
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const pgm_record record = next_record();
        assert_int_equal(record.length, sizes[i]);
        assert_int_equal(record.time_ns, now_ns);
        assert_int_equal(record.topic_length, PGM_JOURNAL_MAX_TOPIC);
        assert_int_equal(memcmp(record.data, bytes, sizes[i]), 0);
    }
}

TEST(test_a_seek_finds_every_position_and_time)
{
    const uint64_t began = now_ns;
    open_writer(small);
    for (unsigned i = 0; i < 600; i++) {
        now_ns += 10;
        if (i % 7 == 0)
            write_messages(1);
        else
            append_messages(1);
    }
    close_writer();
    open_reader();
    for (uint64_t position = 2; position <= 600; position++) {
        pgm_journal_seek(reader, position);
        const pgm_record record = next_record();
        assert_int_equal(record.position, position);
        assert_int_equal(record.time_ns, began + 10 * position);
        uint64_t found;
        bool is_cut_short;
        assert_true(pgm_journal_seek_time(reader, record.time_ns - position % 10, &found,
                                          &is_cut_short, NULL));
        assert_int_equal(found, position);
        assert_false(is_cut_short);
        assert_int_equal(next_record().position, position);
    }
    pgm_journal_seek(reader, 605);
    assert_string_equal(read_rest(), "");
    open_writer(small);
    write_messages(10);
    assert_string_equal(read_rest(), "605-610");
}

TEST(test_time_never_goes_back)
{
    open_writer(small);
    write_messages(1);
    const uint64_t latest = now_ns;
    now_ns -= 3600 * SECOND_NS;
    write_messages(1);
    close_writer();
    open_writer(small);
    write_messages(1);
    open_reader();
    assert_string_equal(read_rest(), "started 1-2 started 3-3");
    assert_int_equal(summary().last_time_ns, latest);
}

TEST(test_opening_and_seeking_read_little_of_a_large_journal)
{
    const pgm_journal_options options = { .segment_size = 8 << 20, .sync_ns = PGM_SYNC_NEVER };
    longest = 4000;
    open_writer(options);
    for (unsigned i = 0; i < 1500; i++, now_ns++)
        write_messages(10);
    kill_writer();
    disk->bytes_read = 0;
    open_writer(options);
    assert_at_most(disk->bytes_read, 1 << 20);
    open_reader();
    disk->bytes_read = 0;
    pgm_journal_seek(reader, 7777);
    assert_int_equal(next_record().position, 7777);
    assert_at_most(disk->bytes_read, 1 << 20);
    disk->bytes_read = 0;
    uint64_t position;
    assert_true(pgm_journal_seek_time(reader, now_ns - 300, &position, &(bool){ 0 }, NULL));
    assert_int_equal(position, 12001);
    assert_at_most(disk->bytes_read, 2 << 20);
}

TEST(test_retention_by_size_keeps_nearly_that_much_and_no_more)
{
    const pgm_journal_options options = { .retain_bytes = 256 << 10, .sync_ns = SECOND_NS };
    open_writer(options);
    open_reader();
    assert_string_equal(read_rest(), "started");
    for (unsigned i = 0; i < 1000; i++) {
        if (i == 500) {
            close_writer();
            open_writer(options);
        }
        write_messages(20);
        tend_for(1000);
        assert_between(pgm_journal_measure(reader), i < 200 ? 0 : 190 << 10, 256 << 10);
        assert_int_equal(pgm_journal_get_progress(writer).bytes, pgm_journal_measure(reader));
    }
    const uint64_t first = summary().first;
    assert_int_equal(pgm_journal_get_progress(writer).first, first);
    g_autofree char *rest = g_strdup_printf("-%" PRIu64 " %" PRIu64 "-20000", first - 1, first);
    /* It can finish the file that it has open. */
    const char *text = read_rest();
    assert_true(g_str_has_prefix(text, "1-") && strstr(text, " expired:"));
    assert_true(g_str_has_suffix(text, rest));
    pgm_journal_seek(reader, 7);
    g_autofree char *expected = g_strconcat("expired:7", rest, NULL);
    assert_string_equal(read_rest(), expected);
    uint64_t position;
    bool is_cut_short;
    assert_true(pgm_journal_seek_time(reader, 5, &position, &is_cut_short, NULL));
    assert_int_equal(position, first);
    assert_true(is_cut_short);
}

TEST(test_retention_by_age_also_empties_an_idle_journal)
{
    open_writer((pgm_journal_options){ .retain_ns = 80 * SECOND_NS, .sync_ns = SECOND_NS });
    open_reader();
    for (unsigned second = 1; second <= 300; second++) {
        write_messages(1);
        tend_for(SECOND_NS);
        assert_between(second + 1 - summary().first, MIN(second, 79), 91);
    }
    tend_for(90 * SECOND_NS);
    assert_int_equal(pgm_journal_tend_at(writer, now_ns), UINT64_MAX);
    pgm_journal_seek(reader, 1);
    assert_string_equal(read_rest(), "expired:1-300");
    close_writer();
    open_writer(small);
    write_messages(1);
    assert_string_equal(read_rest(), "started 301-301");
}

TEST(test_sync_says_when_data_is_safe)
{
    open_writer(small);
    write_messages(5);
    tend_for(SECOND_NS - 1);
    assert_int_equal(pgm_journal_get_progress(writer).synced_end, 1);
    tend_for(1);
    assert_int_equal(pgm_journal_get_progress(writer).synced_end, 6);
    const uint64_t syncs = disk->syncs;
    tend_for(100 * SECOND_NS);
    assert_int_equal(disk->syncs, syncs);
    write_messages(1);
    now_ns -= 3600 * SECOND_NS;
    tend_for(2 * SECOND_NS);
    assert_int_equal(pgm_journal_get_progress(writer).synced_end, 7);
    close_writer();
    open_writer((pgm_journal_options){ .sync_ns = 0 });
    write_messages(5);
    assert_int_equal(pgm_journal_get_progress(writer).synced_end, 12);
}

TEST(test_a_copy_keeps_the_stream_its_positions_and_its_losses)
{
    writer = pgm_journal_writer_open(&disk->calls, FOLDER, &small, now_ns, NULL);
    open_reader();
    assert_int_equal(summary().stream, 0);
    assert_string_equal(read_rest(), "");
    assert_true(pgm_journal_begin(writer, 77, 500, now_ns, NULL));
    write_messages(3);
    const pgm_record loss = { .kind = PGM_RECORD_LOST, .count = 10, .code = PGM_LOSS_BUDGET };
    assert_true(pgm_journal_append_note(writer, &loss));
    write_messages(2);
    assert_string_equal(read_rest(), "started 500-502 lost:503-512 513-514");
    pgm_journal_seek(reader, 508);
    assert_string_equal(read_rest(), "lost:508-512 513-514");
    tend_for(SECOND_NS);
    kill_writer();
    sim_disk_cut_power(disk);
    open_writer(small);
    assert_int_equal(pgm_journal_next_position(writer), 515);
    assert_int_equal(pgm_journal_get_progress(writer).stream, 77);
}

static uint64_t uncached;

static void note_uncached(G_GNUC_UNUSED pgm_disk *self, G_GNUC_UNUSED int file, uint64_t length)
{
    uncached = length;
}

static void write_mebibytes(unsigned count, uint64_t interval_ns)
{
    static char bytes[1 << 20];
    for (; count > 0; count--, now_ns += interval_ns) {
        assert_true(pgm_journal_append(writer, now_ns, "", 0,
                                       &(struct pgm_iovec){ bytes, sizeof bytes }, sizeof bytes));
        pgm_journal_submit(writer);
        assert_true(pgm_journal_write(writer, now_ns, NULL));
        if (pgm_journal_tend_at(writer, now_ns) <= now_ns)
            assert_true(pgm_journal_tend(writer, now_ns, NULL));
    }
}

TEST(test_only_a_fast_journal_leaves_the_cache_and_its_newest_bytes_stay)
{
    disk->calls.uncache = note_uncached;
    open_writer((pgm_journal_options){ .sync_ns = 100 * SECOND_NS });
    write_mebibytes(25, SECOND_NS / 50);
    assert_exactly(uncached, 0);
    write_mebibytes(7, SECOND_NS / 200);
    assert_between(uncached, 16 << 20, 17 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_a_reader_follows_a_writer_across_segments_and_restarts),
        JOURNAL_TEST(test_a_second_writer_is_refused),
        JOURNAL_TEST(test_messages_of_every_size_come_back),
        JOURNAL_TEST(test_a_seek_finds_every_position_and_time),
        JOURNAL_TEST(test_time_never_goes_back),
        JOURNAL_TEST(test_opening_and_seeking_read_little_of_a_large_journal),
        JOURNAL_TEST(test_retention_by_size_keeps_nearly_that_much_and_no_more),
        JOURNAL_TEST(test_retention_by_age_also_empties_an_idle_journal),
        JOURNAL_TEST(test_sync_says_when_data_is_safe),
        JOURNAL_TEST(test_only_a_fast_journal_leaves_the_cache_and_its_newest_bytes_stay),
        JOURNAL_TEST(test_a_copy_keeps_the_stream_its_positions_and_its_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
