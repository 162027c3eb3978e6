/* The second stage: blocks into segments. */
#include "base/numbers.h"
#include "journal/writing.h"

#include <stdlib.h>

enum { MOST_PIECES = 64, MOST_RECYCLED = 64, RUN_BYTES = 256 << 10 };

/* A journal that grows by so much in so short a time would flood the kernel's cache. */
enum { STRIDE_BYTES = 8 << 20, STRIDE_NS = 125000000 };

static bool fail_on_segment(pgm_journal_writer *writer, int result, const char *verb,
                            pgm_error_t **error)
{
    g_autofree char *path =
        pgm_segment_path(&writer->folder, writer->scribe.first, PGM_SEGMENT_SUFFIX);
    return pgm_disk_fail(error, result, verb, path);
}

void pgm_scribe_close(pgm_journal_writer *writer)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    if (scribe->file >= 0)
        disk->close(disk, scribe->file);
    if (scribe->index >= 0)
        disk->close(disk, scribe->index);
    scribe->file = scribe->index = -1;
}

static bool start_segment(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    pgm_ledger *ledger = &writer->ledger;
    g_autofree char *path = pgm_segment_path(&writer->folder, scribe->first, PGM_SEGMENT_SUFFIX);
    if (scribe->file < 0 && (scribe->file = disk->open(disk, path, PGM_FILE_WRITE)) < 0)
        return pgm_disk_fail(error, scribe->file, "create", path);
    uint8_t bytes[PGM_SEGMENT_HEAD];
    pgm_segment_head_encode(
        bytes, &(pgm_segment_head){ writer->identity, scribe->first, scribe->time_ns });
    const int result =
        disk->write(disk, scribe->file, &(struct iovec){ bytes, sizeof bytes }, 1, 0);
    if (result < 0)
        return pgm_disk_fail(error, result, "write", path);
    scribe->offset = sizeof bytes;
    scribe->is_name_unsynced = true;

    pthread_mutex_lock(&ledger->mutex);
    GArray *segments = ledger->segments;
    if (segments->len == 0 || pgm_segment_at(segments, segments->len - 1) < scribe->first)
        g_array_append_val(segments, scribe->first);
    ledger->progress.bytes += sizeof bytes;
    ledger->roll_at = UINT64_MAX;
    if (writer->options.retain_bytes || writer->options.retain_ns)
        ledger->expire_at = 0;
    pthread_mutex_unlock(&ledger->mutex);
    return true;
}

static bool sync_own_segment(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    int result = scribe->file >= 0 ? disk->sync(disk, scribe->file) : 0;
    if (result == 0 && scribe->is_name_unsynced)
        result = disk->sync_folder(disk, writer->folder.path);
    scribe->is_name_unsynced = false;
    if (result == 0)
        return true;
    g_autofree char *path = pgm_segment_path(&writer->folder, scribe->first, PGM_SEGMENT_SUFFIX);
    return pgm_writer_break(writer, result, path, error);
}

bool pgm_scribe_roll(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    pgm_scribe_close(writer);
    scribe->first = scribe->position;
    scribe->offset = scribe->index_size = scribe->indexed_at = 0;
    return start_segment(writer, error);
}

/* A failure costs only time when seeking. Returns the bytes that it added. */
static size_t add_to_index(pgm_journal_writer *writer, const pgm_block *block)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    if (scribe->offset <
        scribe->indexed_at + pgm_min(PGM_INDEX_SPACING, writer->options.segment_size / 4))
        return 0;
    scribe->indexed_at = scribe->offset;
    if (scribe->index < 0) {
        g_autofree char *path = pgm_segment_path(&writer->folder, scribe->first, PGM_INDEX_SUFFIX);
        scribe->index = disk->open(disk, path, PGM_FILE_WRITE);
    }
    uint8_t bytes[PGM_INDEX_ENTRY];
    pgm_index_encode(bytes, &(pgm_index_entry){ block->position, block->time_ns, scribe->offset });
    if (scribe->index < 0 ||
        disk->write(disk, scribe->index, &(struct iovec){ bytes, sizeof bytes }, 1,
                    scribe->index_size) < 0)
        return 0;
    scribe->index_size += sizeof bytes;
    return sizeof bytes;
}

/* Readers may see a position as soon as it is written, so it must be reserved before that. */
static bool reserve_positions(pgm_journal_writer *writer, uint64_t end, pgm_error_t **error)
{
    const uint64_t reserve = writer->options.reserve;
    if (writer->identity.is_copy || end + reserve / 2 <= writer->scribe.reserved_end)
        return true;
    pthread_mutex_lock(&writer->state.mutex);
    writer->state.saved.reserved_end = end + reserve;
    const bool is_saved = pgm_save_state(writer, 2, error);
    pthread_mutex_unlock(&writer->state.mutex);
    if (is_saved)
        writer->scribe.reserved_end = end + reserve;
    return is_saved;
}

static size_t size_of(const pgm_draft *draft)
{
    return PGM_BLOCK_HEAD + draft->block.length;
}

/* Segments are named after their first positions, so one that has taken none cannot end. */
static bool needs_new_segment(const pgm_journal_writer *writer, const pgm_draft *draft,
                              uint64_t offset)
{
    return offset + size_of(draft) > writer->options.segment_size &&
           draft->block.position > writer->scribe.first;
}

static bool has_made_quick_stride(pgm_scribe *scribe, uint64_t now_ns)
{
    if (scribe->ticket - scribe->stride_ticket < STRIDE_BYTES)
        return false;
    const bool is_quick = now_ns - scribe->stride_ns <= STRIDE_NS;
    scribe->stride_ticket = scribe->ticket;
    scribe->stride_ns = now_ns;
    return is_quick;
}

static void publish(pgm_journal_writer *writer, pgm_draft *written, uint64_t bytes, uint64_t now_ns)
{
    const pgm_journal_options *options = &writer->options;
    pgm_scribe *scribe = &writer->scribe;
    pgm_ledger *ledger = &writer->ledger;
    pgm_draft *surplus = NULL;
    pthread_mutex_lock(&ledger->mutex);
    for (pgm_draft *next; written && written != scribe->taken.first; written = next) {
        const bool is_kept =
            written->capacity == PGM_BLOCK_CAPACITY && ledger->recycled_count < MOST_RECYCLED;
        pgm_draft **stack = is_kept ? &ledger->recycled : &surplus;
        ledger->recycled_count += is_kept;
        next = written->next;
        written->next = *stack;
        *stack = written;
    }
    ledger->progress.bytes += bytes;
    ledger->progress.written_end = scribe->position;
    if (options->sync_ns == 0) {
        ledger->progress.synced_end = scribe->position;
        ledger->progress.syncs++;
        ledger->note_at = pgm_min(ledger->note_at, now_ns + PGM_NS_PER_SECOND);
    } else {
        ledger->sync_at = pgm_min(ledger->sync_at, pgm_later(now_ns, options->sync_ns));
    }
    if (has_made_quick_stride(scribe, now_ns) && options->sync_ns != PGM_SYNC_NEVER &&
        writer->folder.disk->uncache)
        ledger->uncache_at = 0;
    if (options->retain_ns && scribe->position > scribe->first)
        ledger->roll_at =
            pgm_min(ledger->roll_at, pgm_later(now_ns, options->retain_ns / PGM_SEGMENTS_RETAINED));
    pthread_mutex_unlock(&ledger->mutex);
    atomic_store(&writer->written_ticket, scribe->ticket);
    for (pgm_draft *next; surplus; surplus = next) {
        next = surplus->next;
        free(surplus);
    }
}

/* As many blocks as one call of the disk should take. */
static bool write_run(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    pgm_draft *const first = scribe->taken.first;
    if (needs_new_segment(writer, first, scribe->offset) && !pgm_scribe_roll(writer, error))
        return false;
    if (scribe->offset == 0 && !start_segment(writer, error))
        return false;
    const bool syncs = writer->options.sync_ns == 0;
    struct iovec pieces[MOST_PIECES];
    pgm_block_place place = { writer->identity.salt, scribe->first, scribe->offset };
    pgm_draft *draft = first;
    size_t count = 0;
    uint64_t end;
    do {
        draft->block.body_crc = pgm_crc32c(draft->bytes + PGM_BLOCK_HEAD, draft->block.length);
        pgm_block_encode(draft->bytes, &draft->block, &place);
        pieces[count++] = (struct iovec){ draft->bytes, size_of(draft) };
        place.offset += size_of(draft);
        end = draft->block.position + draft->block.count;
        draft = draft->next;
    } while (draft && count < MOST_PIECES && (syncs || place.offset < scribe->offset + RUN_BYTES) &&
             !needs_new_segment(writer, draft, place.offset));
    if (!reserve_positions(writer, end, error))
        return false;
    const int result = disk->write(disk, scribe->file, pieces, count, scribe->offset);
    if (result < 0)
        return fail_on_segment(writer, result, "write", error);
    if (syncs && !sync_own_segment(writer, error))
        return false;
    uint64_t bytes = 0;
    for (const pgm_draft *written = first; written != draft; written = written->next) {
        bytes += size_of(written) + add_to_index(writer, &written->block);
        scribe->offset += size_of(written);
        scribe->ticket += size_of(written);
        scribe->time_ns = written->block.time_ns;
    }
    scribe->position = end;
    scribe->taken.first = draft;
    publish(writer, first, bytes, now_ns);
    return true;
}

bool pgm_journal_write(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    pthread_mutex_lock(&scribe->mutex);
    pthread_mutex_lock(&writer->ledger.mutex);
    pgm_drafts_move(&scribe->taken, &writer->ledger.submitted);
    pthread_mutex_unlock(&writer->ledger.mutex);
    bool is_written = pgm_writer_is_sound(writer, error);
    while (is_written && scribe->taken.first)
        is_written = write_run(writer, now_ns, error) || pgm_writer_note_failure(writer);
    pthread_mutex_unlock(&scribe->mutex);
    return is_written;
}

uint64_t pgm_journal_written_ticket(const pgm_journal_writer *writer)
{
    return atomic_load(&writer->written_ticket);
}

pgm_journal_progress pgm_journal_get_progress(pgm_journal_writer *writer)
{
    pgm_ledger *ledger = &writer->ledger;
    pthread_mutex_lock(&ledger->mutex);
    pgm_journal_progress progress = ledger->progress;
    progress.first =
        ledger->segments->len > 0 ? pgm_segment_at(ledger->segments, 0) : progress.written_end;
    pthread_mutex_unlock(&ledger->mutex);
    return progress;
}
