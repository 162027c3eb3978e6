/* Damaged files, and disks that fill up or fail. */
#include "journal/format.h"
#include "journals.h"

#include <errno.h>
#include <inttypes.h>

static const pgm_journal_options options = { .sync_ns = SECOND_NS, .reserve = 1000 };

static GByteArray *segment(uint64_t first)
{
    return sim_disk_file(disk, path_of(first, ".seg"));
}

/* Three blocks of ten messages. Stores where each starts, and the end. */
static void write_blocks(size_t offsets[4])
{
    open_writer(options);
    offsets[0] = segment(1)->len;
    for (unsigned i = 1; i <= 3; i++) {
        write_messages(10);
        offsets[i] = segment(1)->len;
    }
}

static const char *read_all(void)
{
    open_reader();
    return read_rest();
}

TEST(test_a_change_to_any_byte_is_named_and_costs_only_its_block)
{
    longest = 20;
    size_t at[4];
    write_blocks(at);
    close_writer();
    const struct {
        size_t start, end;
        const char *text;
    } parts[] = { { 0, PGM_SEGMENT_HEAD, "damaged started 1-30" },
                  { PGM_SEGMENT_HEAD, at[0], "damaged 1-30" },
                  { at[0], at[1], "started damaged:1-10 11-30" },
                  { at[1], at[2], "started 1-10 damaged:11-20 21-30" },
                  { at[2], at[3], "started 1-20 damaged:21-30" } };
    for (size_t part = 0; part < G_N_ELEMENTS(parts); part++) {
        for (size_t offset = parts[part].start; offset < parts[part].end; offset++) {
            segment(1)->data[offset] ^= 0x10;
            assert_string_equal(read_all(), parts[part].text);
            const pgm_journal_damage damage = pgm_journal_last_damage(reader);
            assert_string_equal(damage.path, path_of(1, ".seg"));
            assert_int_equal(damage.offset, parts[part].start);
            assert_int_equal(damage.length, parts[part].end - parts[part].start);
            segment(1)->data[offset] ^= 0x10;
        }
    }
}

TEST(test_a_torn_tail_is_no_damage_and_is_cut_off)
{
    size_t at[4];
    write_blocks(at);
    kill_writer();
    g_byte_array_set_size(segment(1), (guint)at[3] - 1);
    assert_string_equal(read_all(), "started 1-20");
    assert_int_equal(pgm_journal_loose_bytes(reader), at[3] - 1 - at[2]);
    open_writer(options);
    write_messages(2);
    assert_string_equal(read_rest(), "started 21-22");
    assert_int_equal(pgm_journal_loose_bytes(reader), 0);
}

TEST(test_positions_that_were_synced_are_not_used_again_when_their_bytes_are_gone)
{
    size_t at[4];
    write_blocks(at);
    close_writer();
    g_byte_array_set_size(segment(1), (guint)at[2]);
    assert_string_equal(read_all(), "started 1-20 damaged:21-30");
    open_writer(options);
    write_messages(2);
    assert_string_equal(read_rest(), "started 31-32");
    assert_string_equal(read_all(), "started 1-20 damaged:21-30 started 31-32");
}

TEST(test_a_power_cut_passes_over_the_reserved_positions)
{
    size_t at[4];
    write_blocks(at);
    assert_true(pgm_journal_tend(writer, now_ns + SECOND_NS, NULL));
    kill_writer();
    sim_disk_cut_power(disk);
    open_writer(options);
    write_messages(2);
    assert_string_equal(read_all(), "started 1-30 reserved:31-1000 started 1001-1002");
}

TEST(test_a_missing_segment_is_damage)
{
    open_writer((pgm_journal_options){ .segment_size = 16 << 10 });
    uint64_t firsts[3];
    for (unsigned found = 0; found < 3;) {
        const uint64_t position = pgm_journal_next_position(writer);
        write_messages(5);
        if (segment(position))
            firsts[found++] = position;
    }
    assert_int_equal(disk->calls.remove(&disk->calls, path_of(firsts[1], ".seg")), 0);
    g_autofree char *expected = g_strdup_printf(
        "started 1-%" PRIu64 " damaged:%" PRIu64 "-%" PRIu64 " %" PRIu64 "-%" PRIu64, firsts[1] - 1,
        firsts[1], firsts[2] - 1, firsts[2], firsts[2] + 4);
    assert_string_equal(read_all(), expected);
}

TEST(test_a_sector_that_cannot_be_read_costs_only_its_blocks)
{
    longest = 4000;
    size_t at[4];
    write_blocks(at);
    close_writer();
    g_autofree char *path = g_strdup(path_of(1, ".seg"));
    disk->bad_path = path;
    disk->bad_offset = (at[1] + at[2]) / 2;
    disk->bad_length = 1;
    assert_string_equal(read_all(), "started 1-10 damaged:11-20 21-30");
}

TEST(test_a_journal_inside_a_message_is_not_taken_for_records)
{
    size_t at[4];
    write_blocks(at);
    g_autoptr(GBytes) copy = g_bytes_new(segment(1)->data, segment(1)->len);
    const struct pgm_iovec message = { (void *)g_bytes_get_data(copy, NULL), at[3] };
    assert_true(pgm_journal_append(writer, now_ns, NULL, 0, &message, message.iov_len));
    write_messages(0);
    write_messages(2);
    segment(1)->data[at[3]] = 0;
    assert_string_equal(read_all(), "started 1-30 damaged:31-31 32-33");
}

TEST(test_a_wrong_index_misleads_no_seek)
{
    open_writer((pgm_journal_options){ .segment_size = 64 << 10 });
    for (unsigned i = 0; i < 100; i++)
        write_messages(5);
    GByteArray *index = sim_disk_file(disk, path_of(1, ".idx"));
    assert_at_least(index->len, 2 * PGM_INDEX_ENTRY);
    open_reader();
    for (size_t offset = 0; offset < index->len; offset++) {
        index->data[offset] ^= 0x81;
        pgm_journal_seek(reader, 333);
        assert_string_equal(read_rest(), "333-500");
        index->data[offset] ^= 0x81;
    }
}

TEST(test_either_copy_of_the_state_is_enough_and_so_is_neither)
{
    size_t at[4];
    write_blocks(at);
    const uint64_t stream = pgm_journal_get_progress(writer).stream;
    close_writer();
    GByteArray *bytes = sim_disk_file(disk, FOLDER "/journal.state");
    for (size_t copy = 0; copy < 2; copy++) {
        bytes->data[copy * PGM_STATE_SPACING + 20] ^= 1;
        open_writer(options);
        assert_int_equal(pgm_journal_next_position(writer), 31);
        close_writer();
    }
    memset(bytes->data, 0, bytes->len);
    assert_string_equal(read_all(), "started 1-30 started started");
    assert_true(summary().has_lost_state);
    open_writer(options);
    assert_int_equal(pgm_journal_get_progress(writer).stream, stream);
    assert_at_least(pgm_journal_next_position(writer), 1031);
}

TEST(test_a_reader_notices_that_the_journal_was_wiped)
{
    size_t at[4];
    write_blocks(at);
    close_writer();
    assert_string_equal(read_all(), "started 1-30");
    disk->calls.remove(&disk->calls, FOLDER "/journal.state");
    disk->calls.remove(&disk->calls, path_of(1, ".seg"));
    open_writer(options);
    pgm_error_t *error = NULL;
    assert_int_equal(pgm_journal_read(reader, &(pgm_record){ 0 }, 1, &error), -1);
    expect_error(&error, "replaced by that of another stream");
}

TEST(test_a_full_disk_is_an_error_and_loses_nothing)
{
    open_writer((pgm_journal_options){ .segment_size = 16 << 10, .sync_ns = SECOND_NS });
    append_messages(1000);
    const uint64_t ticket = pgm_journal_submit(writer);
    pgm_error_t *error = NULL;
    open_reader();
    for (disk->capacity = 5000; !pgm_journal_write(writer, now_ns, &error); disk->capacity += 37) {
        expect_error(&error, "No space left on device");
        assert_true(pgm_journal_written_ticket(writer) < ticket);
        assert_null(strstr(read_rest(), "damaged"));
    }
    assert_at_least(pgm_journal_get_progress(writer).failures, 1000);
    assert_string_equal(read_all(), "started 1-1000");
}

TEST(test_a_sync_that_fails_is_final_and_counts_as_a_power_cut)
{
    size_t at[4];
    write_blocks(at);
    disk->sync_error = EIO;
    pgm_error_t *error = NULL;
    assert_false(pgm_journal_tend(writer, now_ns + SECOND_NS, &error));
    expect_error(&error, "cannot sync /journal/00000000000000000001.seg: Input/output error");
    disk->sync_error = 0;
    append_messages(1);
    assert_false(pgm_journal_writer_close(g_steal_pointer(&writer), &error));
    expect_error(&error, "cannot sync");
    open_writer(options);
    assert_int_equal(pgm_journal_next_position(writer), 1001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(test_a_change_to_any_byte_is_named_and_costs_only_its_block),
        JOURNAL_TEST(test_a_torn_tail_is_no_damage_and_is_cut_off),
        JOURNAL_TEST(test_positions_that_were_synced_are_not_used_again_when_their_bytes_are_gone),
        JOURNAL_TEST(test_a_power_cut_passes_over_the_reserved_positions),
        JOURNAL_TEST(test_a_missing_segment_is_damage),
        JOURNAL_TEST(test_a_sector_that_cannot_be_read_costs_only_its_blocks),
        JOURNAL_TEST(test_a_journal_inside_a_message_is_not_taken_for_records),
        JOURNAL_TEST(test_a_wrong_index_misleads_no_seek),
        JOURNAL_TEST(test_either_copy_of_the_state_is_enough_and_so_is_neither),
        JOURNAL_TEST(test_a_reader_notices_that_the_journal_was_wiped),
        JOURNAL_TEST(test_a_full_disk_is_an_error_and_loses_nothing),
        JOURNAL_TEST(test_a_sync_that_fails_is_final_and_counts_as_a_power_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
