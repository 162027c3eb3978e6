/* The stored format. samples/ holds a journal of each version, which every later release must read
 * and go on writing; none of them may ever change. */
#include "journal/format.h"
#include "journals.h"
#include "wire/bytes.h"

#define FIRST_SAMPLE SAMPLES "/version-1"
#define SAMPLE_TEXT                                                                       \
    "started 1-120 lost:121-127 128-130 ended started 131-135 reserved:136-1130 started " \
    "1131-1132 aborted"

static const pgm_journal_options options = { .segment_size = 8 << 10, .reserve = 1000 };

static void add_note(pgm_record note)
{
    assert_true(pgm_journal_append_note(writer, &note));
}

static void write_sample(void)
{
    open_writer(options);
    pgm_journal_set_source(writer, &(pgm_tsi_t){ { { 1, 2, 3, 4, 5, 6 } }, htobe16(7) });
    for (unsigned i = 0; i < 12; i++) {
        append_messages(4);
        now_ns += 1500;
        write_messages(6);
    }
    add_note((pgm_record){
        .kind = PGM_RECORD_LOST, .count = 7, .code = PGM_LOSS_BUDGET, .is_estimate = true });
    append_messages(3);
    add_note((pgm_record){ .kind = PGM_RECORD_ENDED });
    close_writer();
    open_writer(options);
    write_messages(5);
    kill_writer();
    sim_disk_cut_power(disk);
    open_writer(options);
    append_messages(2);
    add_note((pgm_record){ .kind = PGM_RECORD_ABORTED, .code = 9 });
    close_writer();
}

static void load_file(void *sample, const char *name)
{
    g_autofree char *from = g_build_filename(sample, name, NULL);
    g_autofree char *to = g_build_filename(FOLDER, name, NULL);
    g_autofree char *bytes = NULL;
    size_t length;
    if (!g_file_get_contents(from, &bytes, &length, NULL))
        return;
    const int file = disk->calls.open(&disk->calls, to, PGM_FILE_WRITE);
    assert_int_equal(disk->calls.write(&disk->calls, file, &(struct iovec){ bytes, length }, 1, 0),
                     0);
    disk->calls.close(&disk->calls, file);
}

static void save_file(void *folder, const char *name)
{
    g_autofree char *from = g_build_filename(FOLDER, name, NULL);
    g_autofree char *to = g_build_filename(folder, name, NULL);
    const GByteArray *bytes = sim_disk_file(disk, from);
    assert_true(g_file_set_contents(to, (const char *)bytes->data, bytes->len, NULL));
}

TEST(test_the_checksum_is_crc32c)
{
    assert_int_equal(pgm_crc32c("123456789", 9), 0xe3069283);
}

TEST(test_the_sample_of_version_1_is_read_in_place)
{
    reader = pgm_journal_reader_open(&pgm_host_disk, FIRST_SAMPLE, NULL);
    assert_non_null(reader);
    assert_string_equal(read_rest(), SAMPLE_TEXT);
    assert_int_equal(summary().epoch, 3);
    assert_true(summary().is_closed);
    uint64_t position;
    assert_true(
        pgm_journal_seek_time(reader, now_ns + UINT64_C(1500) * 11, &position, &(bool){ 0 }, NULL));
    assert_int_equal(position, 105);
    pgm_record record;
    assert_int_equal(pgm_journal_read(reader, &record, 1, NULL), 1);
    assert_string_equal(pgm_tsi_print(&record.source), "1.2.3.4.5.6.7");
}

TEST(test_the_sample_of_version_1_can_be_written_on)
{
    assert_int_equal(pgm_host_disk.list(&pgm_host_disk, FIRST_SAMPLE, load_file, FIRST_SAMPLE), 0);
    open_writer(options);
    write_messages(2);
    open_reader();
    assert_string_equal(read_rest(), SAMPLE_TEXT " started 1133-1134");
}

TEST(test_a_later_version_is_refused_and_left_alone)
{
    write_sample();
    uint8_t *bytes = sim_disk_file(disk, FOLDER "/journal.state")->data;
    pgm_put16(bytes + 8, PGM_JOURNAL_VERSION + 1);
    pgm_put32(bytes + PGM_STATE_SIZE - 4, pgm_crc32c(bytes, PGM_STATE_SIZE - 4));
    pgm_error_t *error = NULL;
    assert_null(pgm_journal_reader_open(&disk->calls, FOLDER, &error));
    expect_error(&error, "journal.state is in the format of a later release");
    assert_false(try_writer(&options, &error));
    expect_error(&error, "later release");
}

/* With a folder as its argument, it writes a sample of today's version there. */
int main(int count, char **arguments)
{
    if (count > 1) {
        new_disk(NULL);
        write_sample();
        disk->calls.list(&disk->calls, FOLDER, save_file, arguments[1]);
        return free_disk(NULL);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_checksum_is_crc32c),
        JOURNAL_TEST(test_the_sample_of_version_1_is_read_in_place),
        JOURNAL_TEST(test_the_sample_of_version_1_can_be_written_on),
        JOURNAL_TEST(test_a_later_version_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
