/* The journal's reader, and the writer's recovery, on a small journal that the input edits. An edit
 * can also forge a block with correct checksums, which no blind change would find. */
#include "journal/folder.h"
#include "journal/reader.h"
#include "journal/writer.h"
#include "wire/bytes.h"
#include "world/disk.h"

#include <stdlib.h>

#define FOLDER "/j"

enum { MESSAGES = 60, EDIT_SIZE = 6, MOST_RECORDS = 100000 };
enum { OVERWRITE, CUT, REMOVE, RENAME, SEAL_BLOCK, SEAL_HEAD, EDIT_KINDS };

static const pgm_journal_options options = { .segment_size = 1024, .sync_ns = 5, .reserve = 100 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void write_messages(pgm_journal_writer *writer, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint8_t bytes[40] = { 0 };
        pgm_put64(bytes, pgm_journal_next_position(writer));
        pgm_journal_append(writer, 10 + i, "topic", i % 3,
                           &(struct pgm_iovec){ bytes, sizeof bytes }, sizeof bytes);
        if (i % 3 == 0)
            pgm_journal_submit(writer);
    }
    pgm_journal_submit(writer);
    pgm_journal_write(writer, 100, NULL);
}

static void add_path(void *paths, const char *name)
{
    g_ptr_array_add(paths, g_strconcat(FOLDER "/", name, NULL));
}

/* Takes the first block that starts at or after the offset. */
static void seal_block(GByteArray *file, size_t offset, uint64_t salt, const char *path)
{
    uint8_t *head = memmem(file->data + offset, file->len - offset, PGM_BLOCK_MAGIC, 4);
    if (!head || (offset = (size_t)(head - file->data)) + PGM_BLOCK_HEAD > file->len)
        return;
    const size_t length = MIN(pgm_get32(head + 8), file->len - offset - PGM_BLOCK_HEAD);
    pgm_put32(head + 48, pgm_crc32c(head + PGM_BLOCK_HEAD, length));
    uint8_t covered[24 + 52];
    const uint64_t first = g_ascii_strtoull(path + sizeof FOLDER, NULL, 10);
    memcpy(pgm_put64(pgm_put64(pgm_put64(covered, salt), first), offset), head, 52);
    pgm_put32(head + 52, pgm_crc32c(covered, sizeof covered));
}

/* Returns whether the edit may have forged something. */
static bool edit(sim_disk *disk, uint64_t salt, const char *path, const uint8_t *input)
{
    GByteArray *file = sim_disk_file(disk, path);
    if (!file || file->len == 0)
        return false;
    const size_t offset = pgm_get16(input + 2) % file->len;
    const size_t head_size = g_str_has_suffix(path, ".state") ? PGM_STATE_SIZE : PGM_SEGMENT_HEAD;
    g_autofree char *other = g_strdup_printf(FOLDER "/%020u.seg", input[4]);
    switch (input[0] % EDIT_KINDS) {
    case OVERWRITE:
        memset(file->data + offset, input[4], MIN(1U + input[5] / 16, file->len - offset));
        return false;
    case CUT:
        g_byte_array_set_size(file, (guint)offset);
        return false;
    case REMOVE:
        disk->calls.remove(&disk->calls, path);
        return false;
    case RENAME:
        disk->calls.rename(&disk->calls, path, other);
        return false;
    case SEAL_BLOCK:
        seal_block(file, offset, salt, path);
        return true;
    default:
        if (file->len >= head_size)
            pgm_put32(file->data + head_size - 4, pgm_crc32c(file->data, head_size - 4));
        return true;
    }
}

static void read_from(pgm_journal_reader *reader, uint64_t position, bool is_forged)
{
    pgm_record records[5];
    int count;
    for (unsigned calls = 0; (count = pgm_journal_read(reader, records, 5, NULL)) > 0; calls++) {
        require(calls < MOST_RECORDS);
        for (const pgm_record *record = records; record < records + count; record++) {
            require(position == 0 || record->position == position);
            position = record->position + record->count;
            if (record->kind == PGM_RECORD_DAMAGED)
                require(pgm_journal_last_damage(reader).path);
            if (record->kind != PGM_RECORD_MESSAGE)
                continue;
            (void)pgm_crc32c(record->topic, record->topic_length);
            g_free(memcpy(g_malloc(record->length + 1), record->data, record->length));
            require(is_forged ||
                    (record->length == 40 && pgm_get64(record->data) == record->position));
        }
    }
}

static void read_in_every_way(sim_disk *disk, uint8_t place, bool is_forged)
{
    pgm_journal_reader *reader = pgm_journal_reader_open(&disk->calls, FOLDER, NULL);
    if (!reader)
        return;
    read_from(reader, 0, is_forged);
    pgm_journal_summarize(reader, &(pgm_journal_summary){ 0 }, NULL);
    pgm_journal_seek(reader, place);
    read_from(reader, place, is_forged);
    uint64_t position;
    if (pgm_journal_seek_time(reader, place, &position, &(bool){ 0 }, NULL))
        read_from(reader, position, is_forged);
    pgm_journal_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    if (size == 0)
        return 0;
    sim_disk *disk = sim_disk_new(1);
    pgm_journal_writer *writer = pgm_journal_writer_open(&disk->calls, FOLDER, &options, 1, NULL);
    require(writer && pgm_journal_begin(writer, 0, 0, 1, NULL));
    write_messages(writer, MESSAGES);
    if (input[0] & 1)
        pgm_journal_writer_abandon(writer);
    else
        require(pgm_journal_writer_close(writer, NULL));

    pgm_journal_state state;
    require(pgm_read_state(&(pgm_folder){ &disk->calls, FOLDER }, &state, &(bool){ 0 }, NULL));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    disk->calls.list(&disk->calls, FOLDER, add_path, paths);
    bool is_forged = false;
    for (size_t at = 1; at + EDIT_SIZE <= size; at += EDIT_SIZE)
        is_forged |=
            edit(disk, state.identity.salt, paths->pdata[input[at + 1] % paths->len], input + at);
    read_in_every_way(disk, input[0] / 2, is_forged);

    writer = pgm_journal_writer_open(&disk->calls, FOLDER, &options, 200, NULL);
    if (writer && pgm_journal_get_progress(writer).stream)
        write_messages(writer, 3);
    pgm_journal_writer_abandon(writer);
    read_in_every_way(disk, input[0] / 2, is_forged);
    sim_disk_free(disk);
    return 0;
}
