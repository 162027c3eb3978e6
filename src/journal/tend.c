/* The third stage: syncing, the state, retention, and the kernel's cache. */
#include "base/numbers.h"
#include "journal/writing.h"

#include <errno.h>

#define RETRY PGM_NS_PER_SECOND

enum { CACHED_BYTES = 16 << 20, UNCACHED_SEGMENTS = 3 };

bool pgm_writer_note_failure(pgm_journal_writer *writer)
{
    pthread_mutex_lock(&writer->ledger.mutex);
    writer->ledger.progress.failures++;
    pthread_mutex_unlock(&writer->ledger.mutex);
    return false;
}

bool pgm_writer_is_sound(pgm_journal_writer *writer, pgm_error_t **error)
{
    pthread_mutex_lock(&writer->ledger.mutex);
    const char *fatal = writer->ledger.fatal;
    pthread_mutex_unlock(&writer->ledger.mutex);
    if (fatal)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED, "%s", fatal);
    return !fatal;
}

bool pgm_writer_break(pgm_journal_writer *writer, int result, const char *path, pgm_error_t **error)
{
    pthread_mutex_lock(&writer->ledger.mutex);
    if (!writer->ledger.fatal)
        writer->ledger.fatal = g_strdup_printf("cannot sync %s: %s", path, g_strerror(-result));
    pthread_mutex_unlock(&writer->ledger.mutex);
    /* The next writer must then assume the worst, as after a power cut. */
    pthread_mutex_lock(&writer->state.mutex);
    writer->state.saved.cache_life = 0;
    pgm_save_state(writer, 2, NULL);
    pthread_mutex_unlock(&writer->state.mutex);
    return pgm_writer_is_sound(writer, error);
}

/* The copies take turns, so that one is always whole. */
bool pgm_save_state(pgm_journal_writer *writer, unsigned copies, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_state_file *state = &writer->state;
    while (copies-- > 0) {
        uint8_t bytes[PGM_STATE_SIZE];
        state->saved.serial++;
        pgm_state_encode(bytes, &state->saved);
        int result = disk->write(disk, state->file, &(struct iovec){ bytes, sizeof bytes }, 1,
                                 state->saved.serial % 2 * PGM_STATE_SPACING);
        if (result == 0)
            result = disk->sync(disk, state->file);
        if (result < 0) {
            state->saved.serial--;
            g_autofree char *path = pgm_state_path(&writer->folder);
            return pgm_disk_fail(error, result, "write", path);
        }
    }
    return true;
}

static GArray *segments_between(pgm_ledger *ledger, uint64_t position, uint64_t end)
{
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const GArray *all = ledger->segments;
    for (size_t place = pgm_segment_before(all, position);
         place < all->len && pgm_segment_at(all, place) < end; place++)
        g_array_append_vals(chosen, &g_array_index(all, uint64_t, place), 1);
    return chosen;
}

static bool sync_segment(pgm_journal_writer *writer, uint64_t first, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    g_autofree char *path = pgm_segment_path(&writer->folder, first, PGM_SEGMENT_SUFFIX);
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return pgm_disk_fail(error, file, "open", path);
    const int result = disk->sync(disk, file);
    disk->close(disk, file);
    return result == 0 || pgm_writer_break(writer, result, path, error);
}

bool pgm_sync_segments(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_ledger *ledger = &writer->ledger;
    pthread_mutex_lock(&ledger->mutex);
    const uint64_t from = ledger->progress.synced_end;
    const uint64_t end = ledger->progress.written_end;
    g_autoptr(GArray) unsynced = segments_between(ledger, from, UINT64_MAX);
    pthread_mutex_unlock(&ledger->mutex);
    for (size_t place = 0; place < unsynced->len; place++) {
        if (!sync_segment(writer, pgm_segment_at(unsynced, place), error))
            return false;
    }
    const bool has_new_name =
        unsynced->len > 0 && pgm_segment_at(unsynced, unsynced->len - 1) >= from;
    const int result = has_new_name ? disk->sync_folder(disk, writer->folder.path) : 0;
    if (result < 0)
        return pgm_disk_fail(error, result, "sync", writer->folder.path);
    pthread_mutex_lock(&ledger->mutex);
    ledger->progress.synced_end = pgm_max(ledger->progress.synced_end, end);
    ledger->progress.syncs++;
    pthread_mutex_unlock(&ledger->mutex);
    return true;
}

/* The state's mark is what tells damage at the journal's end from a torn tail. */
static bool note_synced_end(pgm_journal_writer *writer, pgm_error_t **error)
{
    const uint64_t synced_end = pgm_journal_get_progress(writer).synced_end;
    pthread_mutex_lock(&writer->state.mutex);
    writer->state.saved.synced_end = synced_end;
    const bool is_saved = pgm_save_state(writer, 1, error);
    pthread_mutex_unlock(&writer->state.mutex);
    return is_saved;
}

static bool roll(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_scribe *scribe = &writer->scribe;
    pthread_mutex_lock(&scribe->mutex);
    /* A write that has failed has left a part of itself, and must go on in the same place. */
    const bool is_rolled =
        scribe->taken.first || scribe->position == scribe->first || pgm_scribe_roll(writer, error);
    pthread_mutex_unlock(&scribe->mutex);
    return is_rolled;
}

static void measure(pgm_journal_writer *writer)
{
    pgm_ledger *ledger = &writer->ledger;
    pthread_mutex_lock(&ledger->mutex);
    g_autoptr(GArray) unmeasured = segments_between(ledger, 0, ledger->unmeasured_end);
    ledger->unmeasured_end = 0;
    pthread_mutex_unlock(&ledger->mutex);
    uint64_t bytes = 0;
    for (size_t place = 0; place < unmeasured->len; place++)
        bytes += pgm_segment_bytes(&writer->folder, pgm_segment_at(unmeasured, place));
    pthread_mutex_lock(&ledger->mutex);
    ledger->progress.bytes += bytes;
    pthread_mutex_unlock(&ledger->mutex);
}

static uint64_t segment_at(pgm_ledger *ledger, size_t place)
{
    pthread_mutex_lock(&ledger->mutex);
    const uint64_t first =
        place < ledger->segments->len ? pgm_segment_at(ledger->segments, place) : 0;
    pthread_mutex_unlock(&ledger->mutex);
    return first;
}

/* When the oldest segment is to go. The one that is being written never does. */
static uint64_t oldest_expires_at(pgm_journal_writer *writer)
{
    const pgm_journal_options *options = &writer->options;
    if (segment_at(&writer->ledger, 1) == 0)
        return UINT64_MAX;
    if (options->retain_bytes &&
        pgm_journal_get_progress(writer).bytes + options->segment_size > options->retain_bytes)
        return 0;
    uint64_t first;
    for (size_t place = 1; options->retain_ns && (first = segment_at(&writer->ledger, place));
         place++) {
        pgm_segment_head head;
        if (pgm_read_segment_head(&writer->folder, first, &head) == PGM_HEAD_GOOD)
            return pgm_later(head.time_before_ns, options->retain_ns);
    }
    return UINT64_MAX;
}

static bool remove_oldest(pgm_journal_writer *writer, pgm_error_t **error)
{
    pgm_disk *disk = writer->folder.disk;
    pgm_ledger *ledger = &writer->ledger;
    const uint64_t first = segment_at(ledger, 0);
    const uint64_t bytes = pgm_segment_bytes(&writer->folder, first);
    g_autofree char *index = pgm_segment_path(&writer->folder, first, PGM_INDEX_SUFFIX);
    g_autofree char *path = pgm_segment_path(&writer->folder, first, PGM_SEGMENT_SUFFIX);
    disk->remove(disk, index);
    const int result = disk->remove(disk, path);
    if (result < 0 && result != -ENOENT)
        return pgm_disk_fail(error, result, "remove", path);
    pthread_mutex_lock(&ledger->mutex);
    g_array_remove_index(ledger->segments, 0);
    ledger->progress.bytes -= pgm_min(bytes, ledger->progress.bytes);
    pthread_mutex_unlock(&ledger->mutex);
    return true;
}

/* Memory that has just been freed costs less to write into than any other, and the next sync finds
 * less to do. The newest bytes stay, for readers that follow. */
static void uncache(pgm_journal_writer *writer)
{
    pgm_disk *disk = writer->folder.disk;
    pthread_mutex_lock(&writer->ledger.mutex);
    const size_t count = writer->ledger.segments->len;
    pthread_mutex_unlock(&writer->ledger.mutex);
    uint64_t to_keep = CACHED_BYTES;
    for (size_t age = 1; age <= pgm_min(count, UNCACHED_SEGMENTS); age++) {
        g_autofree char *path = pgm_segment_path(
            &writer->folder, segment_at(&writer->ledger, count - age), PGM_SEGMENT_SUFFIX);
        const int file = disk->open(disk, path, PGM_FILE_READ);
        if (file < 0)
            return;
        const int64_t size = disk->size(disk, file);
        const uint64_t kept = size > 0 ? pgm_min(to_keep, (uint64_t)size) : 0;
        if (size > 0)
            disk->uncache(disk, file, (uint64_t)size - kept);
        disk->close(disk, file);
        to_keep -= kept;
    }
}

static void schedule(pgm_ledger *ledger, uint64_t *due_at, uint64_t time_ns)
{
    pthread_mutex_lock(&ledger->mutex);
    *due_at = pgm_min(*due_at, time_ns);
    pthread_mutex_unlock(&ledger->mutex);
}

static bool take_if_due(pgm_ledger *ledger, uint64_t *due_at, uint64_t now_ns)
{
    pthread_mutex_lock(&ledger->mutex);
    const bool is_due = *due_at <= now_ns;
    if (is_due)
        *due_at = UINT64_MAX;
    pthread_mutex_unlock(&ledger->mutex);
    return is_due;
}

static bool try_later(pgm_journal_writer *writer, uint64_t *due_at, uint64_t now_ns)
{
    schedule(&writer->ledger, due_at, now_ns + RETRY);
    return pgm_writer_note_failure(writer);
}

static bool expire(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error)
{
    measure(writer);
    uint64_t expires_at;
    while ((expires_at = oldest_expires_at(writer)) <= now_ns) {
        if (!remove_oldest(writer, error))
            return false;
    }
    schedule(&writer->ledger, &writer->ledger.expire_at, expires_at);
    return true;
}

uint64_t pgm_journal_tend_at(pgm_journal_writer *writer, uint64_t now_ns)
{
    pgm_ledger *ledger = &writer->ledger;
    pthread_mutex_lock(&ledger->mutex);
    /* A clock that is set back must not put a sync off. */
    if (ledger->sync_at != UINT64_MAX)
        ledger->sync_at =
            pgm_min(ledger->sync_at, pgm_later(now_ns + RETRY, writer->options.sync_ns));
    const uint64_t tidy_at =
        pgm_min(pgm_min(ledger->roll_at, ledger->expire_at), ledger->uncache_at);
    const uint64_t due_at =
        ledger->fatal ? UINT64_MAX : pgm_min(pgm_min(ledger->sync_at, ledger->note_at), tidy_at);
    pthread_mutex_unlock(&ledger->mutex);
    return due_at;
}

bool pgm_journal_tend(pgm_journal_writer *writer, uint64_t now_ns, pgm_error_t **error)
{
    pgm_ledger *ledger = &writer->ledger;
    if (!pgm_writer_is_sound(writer, error))
        return false;
    bool is_done = true;
    if (take_if_due(ledger, &ledger->roll_at, now_ns) && !roll(writer, error))
        is_done = try_later(writer, &ledger->roll_at, now_ns);
    /* Before the sync, which need not then write what is about to go. */
    if (take_if_due(ledger, &ledger->expire_at, now_ns) && !expire(writer, now_ns, error))
        is_done = try_later(writer, &ledger->expire_at, now_ns);
    if (take_if_due(ledger, &ledger->uncache_at, now_ns))
        uncache(writer);
    if (take_if_due(ledger, &ledger->sync_at, now_ns)) {
        if (!pgm_sync_segments(writer, error))
            return try_later(writer, &ledger->sync_at, now_ns);
        schedule(ledger, &ledger->note_at,
                 now_ns + PGM_NS_PER_SECOND - pgm_min(writer->options.sync_ns, PGM_NS_PER_SECOND));
    }
    if (take_if_due(ledger, &ledger->note_at, now_ns) && !note_synced_end(writer, error))
        is_done = try_later(writer, &ledger->note_at, now_ns);
    return is_done;
}
