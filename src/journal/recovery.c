/* Opening a journal for writing, after whatever ended its last writer, and closing it. */
#include "base/numbers.h"
#include "journal/segment.h"
#include "journal/writing.h"
#include "os/thread.h"

#include <errno.h>
#include <stdlib.h>

enum { SMALLEST_SEGMENT = 16 << 10, LARGEST_SEGMENT = 128 << 20 };

static pgm_journal_writer *new_writer(pgm_disk *disk, const char *folder,
                                      const pgm_journal_options *given)
{
    pgm_journal_writer *writer = g_new0(pgm_journal_writer, 1);
    pgm_journal_options *options = &writer->options;
    *options = *given;
    if (options->segment_size == 0)
        options->segment_size = options->retain_bytes
                                    ? pgm_clamp(options->retain_bytes / PGM_SEGMENTS_RETAINED,
                                                SMALLEST_SEGMENT, LARGEST_SEGMENT)
                                    : LARGEST_SEGMENT;
    if (options->reserve == 0)
        options->reserve = PGM_DEFAULT_RESERVE;
    writer->folder = (pgm_folder){ disk, g_strdup(folder) };
    writer->scribe.file = writer->scribe.index = writer->state.file = -1;
    writer->ledger.sync_at = writer->ledger.note_at = writer->ledger.roll_at = UINT64_MAX;
    writer->ledger.uncache_at = UINT64_MAX;
    pthread_mutex_init(&writer->scribe.mutex, NULL);
    pthread_mutex_init(&writer->state.mutex, NULL);
    pgm_mutex_init(&writer->ledger.mutex);
    return writer;
}

static void free_drafts(pgm_draft *draft)
{
    for (pgm_draft *next; draft; draft = next) {
        next = draft->next;
        free(draft);
    }
}

void pgm_journal_writer_disown(pgm_journal_writer *writer)
{
    if (writer->state.file >= 0)
        writer->folder.disk->close(writer->folder.disk, writer->state.file);
    writer->state.file = -1;
}

void pgm_journal_writer_abandon(pgm_journal_writer *writer)
{
    if (!writer)
        return;
    pgm_scribe_close(writer);
    pgm_journal_writer_disown(writer);
    free(writer->appender.open);
    free_drafts(writer->appender.closed.first);
    free_drafts(writer->appender.spares);
    free_drafts(writer->ledger.submitted.first);
    free_drafts(writer->ledger.recycled);
    free_drafts(writer->scribe.taken.first);
    if (writer->ledger.segments)
        g_array_unref(writer->ledger.segments);
    pthread_mutex_destroy(&writer->scribe.mutex);
    pthread_mutex_destroy(&writer->state.mutex);
    pthread_mutex_destroy(&writer->ledger.mutex);
    g_free(writer->ledger.fatal);
    g_free(writer->folder.path);
    g_free(writer);
}

static bool lock_folder(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    g_autofree char *path = pgm_state_path(&writer->folder);
    int result = disk->make_folder(disk, writer->folder.path);
    if (result < 0)
        return pgm_disk_fail(error, result, "make the folder", writer->folder.path);
    if ((writer->state.file = disk->open(disk, path, PGM_FILE_WRITE)) < 0)
        return pgm_disk_fail(error, writer->state.file, "open", path);
    result = disk->lock(disk, writer->state.file);
    if (result == -EWOULDBLOCK) {
        pgm_set_error(
            error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOTUNIQ,
            "another source or recorder is writing the journal in %s; each needs a folder "
            "of its own",
            writer->folder.path);
        return false;
    }
    return result == 0 || pgm_disk_fail(error, result, "lock", path);
}

static bool sync_names(pgm_journal_writer *writer, pgm_error_t **error)
{
    const int result = writer->folder.disk->sync_folder(writer->folder.disk, writer->folder.path);
    return result == 0 || pgm_disk_fail(error, result, "sync", writer->folder.path);
}

/* What the last segment holds. */
typedef struct tail {
    uint64_t offset; /* past its last valid block */
    uint64_t size;
    bool is_mangled; /* in a way that the death of a process cannot explain */
} tail;

/* Sets the scribe's place and time. */
static bool examine_tail(pgm_journal_writer *writer, tail *found, pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    const GArray *segments = writer->ledger.segments;
    pgm_segment segment = { .folder = &writer->folder, .salt = writer->identity.salt };
    scribe->first = scribe->position = pgm_segment_at(segments, segments->len - 1);
    const int result = pgm_segment_open(&segment, scribe->first);
    if (result < 0) {
        g_autofree char *path =
            pgm_segment_path(&writer->folder, scribe->first, PGM_SEGMENT_SUFFIX);
        return pgm_disk_fail(error, result, "open", path);
    }
    pgm_found_block last;
    found->size = pgm_segment_size(&segment);
    if (pgm_segment_find_last(&segment, &last)) {
        found->offset = pgm_block_end(&last);
        scribe->position = last.block.position + last.block.count;
        scribe->time_ns = last.block.time_ns;
    }
    found->is_mangled =
        !pgm_segment_breaks_off_at(&segment, pgm_max(found->offset, PGM_SEGMENT_HEAD));
    if (segment.has_bad_sector && found->is_mangled)
        segment.failure = -EIO;
    for (size_t place = segments->len; !segment.failure && scribe->time_ns == 0 && place-- > 0;) {
        pgm_segment_head head;
        const uint64_t first = pgm_segment_at(segments, place);
        if (pgm_segment_open(&segment, first) == 0 && pgm_segment_find_last(&segment, &last))
            scribe->time_ns = last.block.time_ns;
        else if (pgm_read_segment_head(&writer->folder, first, &head) == PGM_HEAD_GOOD)
            scribe->time_ns = head.time_before_ns;
    }
    const bool is_read = pgm_segment_check(&segment, error);
    pgm_segment_close(&segment);
    return is_read;
}

/* Entries of the index that point past the cut do no harm: each is checked against its block. */
static bool cut_tail(pgm_journal_writer *writer, const tail *found, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_scribe *scribe = &writer->scribe;
    g_autofree char *path = pgm_segment_path(&writer->folder, scribe->first, PGM_SEGMENT_SUFFIX);
    if ((scribe->file = disk->open(disk, path, PGM_FILE_WRITE)) < 0)
        return pgm_disk_fail(error, scribe->file, "open", path);
    const int result =
        found->size > found->offset ? disk->truncate(disk, scribe->file, found->offset) : 0;
    if (result < 0)
        return pgm_disk_fail(error, result, "cut the torn tail off", path);
    const uint64_t bytes = pgm_segment_bytes(&writer->folder, scribe->first);
    scribe->offset = found->offset;
    scribe->index_size =
        (bytes - pgm_min(found->offset, bytes)) / PGM_INDEX_ENTRY * PGM_INDEX_ENTRY;
    writer->ledger.progress.bytes = bytes;
    return true;
}

/* Positions up to the state's mark were synced. If the files lack some, that is damage: it stays as
 * it is for readers to report, and a new segment starts after it. */
static bool find_end(pgm_journal_writer *writer, bool *is_mangled, pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    const uint64_t synced_end = pgm_max(writer->state.saved.synced_end, 1);
    tail found = { 0 };
    if (writer->ledger.segments->len > 0 && !examine_tail(writer, &found, error))
        return false;
    *is_mangled = found.is_mangled || scribe->position < synced_end;
    if (scribe->position >= synced_end)
        return cut_tail(writer, &found, error);
    scribe->first = scribe->position = synced_end;
    return true;
}

static bool start_epoch(pgm_journal_writer *writer, uint64_t resume_at, uint64_t now_ns,
                        pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    pgm_journal_state *state = &writer->state.saved;
    pgm_journal_progress *progress = &writer->ledger.progress;
    writer->ledger.unmeasured_end = scribe->first;
    writer->appender.position = progress->written_end = scribe->position;
    writer->appender.time_ns = scribe->time_ns;
    progress->synced_end = state->synced_end;
    if (!pgm_sync_segments(writer, error))
        return false;
    /* Until the positions that are passed over are on record, a crash must lead here again. */
    const bool skips = resume_at > scribe->position;
    state->identity = writer->identity;
    state->epoch++;
    state->is_closed = false;
    state->synced_end = scribe->position;
    state->reserved_end = scribe->reserved_end = resume_at + writer->options.reserve;
    state->cache_life =
        skips ? 0 : writer->folder.disk->cache_life(writer->folder.disk, writer->state.file);
    progress->stream = writer->identity.stream;
    progress->is_copy = writer->identity.is_copy;
    progress->epoch = state->epoch;
    const pgm_record skipped = { .kind = PGM_RECORD_RESERVED,
                                 .count = resume_at - scribe->position,
                                 .time_ns = now_ns,
                                 .is_estimate = true };
    /* A copy may go on with messages that were sent before now. */
    const pgm_record started = { .kind = PGM_RECORD_STARTED,
                                 .code = state->epoch,
                                 .time_ns = writer->identity.is_copy ? 0 : now_ns };
    if (!pgm_journal_append_note(writer, &skipped) || !pgm_journal_append_note(writer, &started))
        return pgm_disk_fail(error, -ENOMEM, "open", writer->folder.path);
    pgm_journal_submit(writer);
    if (!pgm_save_state(writer, 2, error) || !pgm_journal_write(writer, now_ns, error))
        return false;
    if (!skips)
        return true;
    state->cache_life = writer->folder.disk->cache_life(writer->folder.disk, writer->state.file);
    return pgm_save_state(writer, 2, error);
}

static bool resume(pgm_journal_writer *writer, bool has_state, uint64_t now_ns, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_journal_state *state = &writer->state.saved;
    bool is_mangled;
    writer->identity = state->identity;
    if (!find_end(writer, &is_mangled, error))
        return false;
    const uint64_t end = writer->scribe.position;
    if (!has_state)
        state->reserved_end = end + 2 * writer->options.reserve;
    const bool is_cache_whole = state->cache_life != 0 && !is_mangled &&
                                state->cache_life == disk->cache_life(disk, writer->state.file);
    const bool goes_straight_on = state->is_closed || is_cache_whole || writer->identity.is_copy;
    return start_epoch(writer, goes_straight_on ? end : pgm_max(end, state->reserved_end), now_ns,
                       error);
}

/* pgm_journal_begin() was cut short. */
static bool discard_beginning(pgm_journal_writer *writer, pgm_error_t **error)
{
    GArray *segments = writer->ledger.segments;
    for (; segments->len > 0; g_array_set_size(segments, segments->len - 1)) {
        const uint64_t first = pgm_segment_at(segments, segments->len - 1);
        g_autofree char *path = pgm_segment_path(&writer->folder, first, PGM_SEGMENT_SUFFIX);
        const int result = pgm_segment_bytes(&writer->folder, first) > PGM_SEGMENT_HEAD
                               ? -ENOTEMPTY
                               : writer->folder.disk->remove(writer->folder.disk, path);
        if (result < 0)
            return pgm_disk_fail(error, result, "start a journal beside", path);
    }
    return true;
}

static bool load(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error)
{
    pgm_journal_state *state = &writer->state.saved;
    bool has_state;
    if (!pgm_read_state(&writer->folder, state, &has_state, error) ||
        !(writer->ledger.segments = pgm_list_segments(&writer->folder, error)))
        return false;
    if (!has_state && writer->ledger.segments->len > 0 &&
        !pgm_salvage_identity(&writer->folder, writer->ledger.segments, &state->identity, error))
        return false;
    if (state->identity.stream)
        return resume(writer, has_state, now_ns, error);
    state->is_closed = false;
    return discard_beginning(writer, error) && pgm_save_state(writer, 1, error) &&
           sync_names(writer, error);
}

pgm_journal_writer *pgm_journal_writer_open(pgm_disk *disk, const char *folder,
                                            const pgm_journal_options *options, uint64_t now_ns,
                                            pgm_error_t **error)
{
    pgm_journal_writer *writer = new_writer(disk, folder, options);
    if (lock_folder(writer, error) && load(writer, now_ns, error))
        return writer;
    pgm_journal_writer_abandon(writer);
    return NULL;
}

bool pgm_journal_begin(pgm_journal_writer *writer, uint64_t stream, uint64_t first, uint64_t now_ns,
                       pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    writer->identity = (pgm_journal_identity){ .stream = stream ? stream : disk->random(disk),
                                               .salt = disk->random(disk),
                                               .is_copy = stream != 0 };
    first = stream ? pgm_clamp(first, 1, PGM_MAX_POSITION / 2) : 1;
    writer->scribe.position = first;
    /* The segment comes first, since a state with none would mean that some were lost. */
    return pgm_scribe_roll(writer, error) && start_epoch(writer, first, now_ns, error);
}

bool pgm_journal_writer_close(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_journal_state *state = &writer->state.saved;
    const uint64_t now_ns = writer->appender.time_ns;
    pgm_journal_submit(writer);
    bool is_closed = pgm_journal_write(writer, now_ns, error);
    /* What did get written is worth syncing, and retention that fails loses nothing. */
    pgm_journal_tend(writer, now_ns, NULL);
    is_closed &= pgm_writer_is_sound(writer, error) && pgm_sync_segments(writer, error);
    if (is_closed) {
        state->is_closed = true;
        state->synced_end = writer->scribe.position;
        is_closed = pgm_save_state(writer, 2, error);
    }
    pgm_journal_writer_abandon(writer);
    return is_closed;
}
