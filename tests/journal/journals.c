#include "journals.h"

#include <inttypes.h>
#include <stdio.h>

sim_disk *disk;
pgm_journal_writer *writer;
pgm_journal_reader *reader;
uint64_t now_ns;
size_t longest;

static const char *const topics[] = { "", "", "prices.eur", "prices.usd", "x" };

int new_disk(void **state)
{
    disk = sim_disk_new(state && *state ? *(uint64_t *)*state : 1);
    now_ns = 1700000000 * SECOND_NS;
    longest = 200;
    return 0;
}

int free_disk(void **state)
{
    (void)state;
    kill_writer();
    pgm_journal_reader_close(g_steal_pointer(&reader));
    sim_disk_free(disk);
    return 0;
}

bool try_writer(const pgm_journal_options *options, pgm_error_t **error)
{
    writer = pgm_journal_writer_open(&disk->calls, FOLDER, options, now_ns, error);
    return writer && (pgm_journal_get_progress(writer).stream ||
                      pgm_journal_begin(writer, 0, 0, now_ns, error));
}

void open_writer(pgm_journal_options options)
{
    pgm_error_t *error = NULL;
    if (!try_writer(&options, &error))
        fail_msg("%s", error->message);
}

void close_writer(void)
{
    assert_true(pgm_journal_writer_close(g_steal_pointer(&writer), NULL));
}

void kill_writer(void)
{
    pgm_journal_writer_abandon(g_steal_pointer(&writer));
}

void open_reader(void)
{
    pgm_error_t *error = NULL;
    pgm_journal_reader_close(reader);
    if (!(reader = pgm_journal_reader_open(&disk->calls, FOLDER, &error)))
        fail_msg("%s", error->message);
}

static const char *topic_at(uint64_t position)
{
    return topics[position / 3 % G_N_ELEMENTS(topics)];
}

/* Its first byte is the epoch. For g_free(). */
static uint8_t *message_at(uint64_t position, uint32_t epoch, size_t *length)
{
    uint64_t state = position * 1000 + (uint8_t)epoch;
    *length = 1 + sim_random(&state) % longest;
    uint8_t *bytes = g_malloc(*length + sizeof state);
    for (size_t at = 0; at < *length; at += sizeof state)
        memcpy(bytes + at, &(uint64_t){ sim_random(&state) }, sizeof state);
    bytes[0] = (uint8_t)epoch;
    return bytes;
}

void append_messages(uint64_t count)
{
    const uint32_t epoch = pgm_journal_get_progress(writer).epoch;
    while (count-- > 0) {
        const uint64_t position = pgm_journal_next_position(writer);
        const char *topic = topic_at(position);
        size_t length;
        g_autofree uint8_t *bytes = message_at(position, epoch, &length);
        const struct pgm_iovec pieces[] = { { bytes, length / 3 },
                                            { NULL, 0 },
                                            { bytes + length / 3, length - length / 3 } };
        assert_true(pgm_journal_append(writer, now_ns, topic, strlen(topic), pieces, length));
    }
}

void write_messages(uint64_t count)
{
    append_messages(count);
    const uint64_t ticket = pgm_journal_submit(writer);
    assert_true(pgm_journal_write(writer, now_ns, NULL));
    assert_int_equal(pgm_journal_written_ticket(writer), ticket);
}

void check_message(const pgm_record *record, uint32_t epoch)
{
    size_t length;
    g_autofree uint8_t *bytes = message_at(record->position, epoch, &length);
    assert_int_equal(record->length, length);
    assert_int_equal(memcmp(record->data, bytes, length), 0);
    assert_int_equal(record->topic_length, strlen(topic_at(record->position)));
    assert_int_equal(memcmp(record->topic, topic_at(record->position), record->topic_length), 0);
}

const char *read_rest(void)
{
    static const char *const names[] = { NULL,   NULL,       "started", "ended",  "aborted",
                                         "lost", "reserved", "expired", "damaged" };
    static GString *text;
    text = text ? g_string_truncate(text, 0) : g_string_new(NULL);
    pgm_record records[7];
    pgm_record before = { 0 };
    size_t run_at = 0;
    int count;
    while ((count = pgm_journal_read(reader, records, G_N_ELEMENTS(records), NULL)) > 0) {
        for (const pgm_record *record = records; record < records + count; before = *record++) {
            const uint64_t last = record->position + record->count - 1;
            assert_true(!before.kind || record->position == before.position + before.count);
            assert_true(record->time_ns >= before.time_ns);
            if (record->kind != PGM_RECORD_MESSAGE) {
                g_string_append_printf(text, " %s", names[record->kind]);
                if (record->count)
                    g_string_append_printf(text, ":%" PRIu64 "-%" PRIu64, record->position, last);
                continue;
            }
            check_message(record, *(const uint8_t *)record->data);
            if (before.kind != PGM_RECORD_MESSAGE) {
                g_string_append_printf(text, " %" PRIu64 "-", last);
                run_at = text->len;
            }
            g_string_append_printf(g_string_truncate(text, run_at), "%" PRIu64, last);
        }
    }
    assert_int_equal(count, 0);
    return text->str + (text->len > 0);
}

pgm_journal_summary summary(void)
{
    pgm_journal_summary result;
    assert_true(pgm_journal_summarize(reader, &result, NULL));
    return result;
}

const char *path_of(uint64_t first, const char *suffix)
{
    static char path[100];
    (void)snprintf(path, sizeof path, FOLDER "/%020" PRIu64 "%s", first, suffix);
    return path;
}

void expect_error(pgm_error_t **error, const char *words)
{
    assert_non_null(*error);
    if (!strstr((*error)->message, words))
        fail_msg("\"%s\" lacks \"%s\"", (*error)->message, words);
    pgm_clear_error(error);
}
