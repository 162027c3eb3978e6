#include "journal/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_DIGITS = 20 };

char *pgm_state_path(const pgm_folder *folder)
{
    return g_strconcat(folder->path, "/journal.state", NULL);
}

char *pgm_segment_path(const pgm_folder *folder, uint64_t first, const char *suffix)
{
    return g_strdup_printf("%s/%0*" PRIu64 "%s", folder->path, NAME_DIGITS, first, suffix);
}

bool pgm_disk_fail(pgm_error_t **error, int64_t result, const char *verb, const char *path)
{
    const int reason = (int)-result;
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET,
                  reason == EACCES || reason == EPERM ? PGM_ERROR_PERM : PGM_ERROR_FAILED,
                  "cannot %s %s: %s", verb, path, g_strerror(reason));
    return false;
}

bool pgm_fail_too_new(pgm_error_t **error, const char *path)
{
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                  "%s is in the format of a later release; this one reads version %d", path,
                  PGM_JOURNAL_VERSION);
    return false;
}

static void note_segment(void *segments, const char *name)
{
    if (strspn(name, "0123456789") != NAME_DIGITS ||
        strcmp(name + NAME_DIGITS, PGM_SEGMENT_SUFFIX) != 0)
        return;
    const uint64_t first = strtoull(name, NULL, 10);
    if (first > 0 && first <= PGM_MAX_POSITION)
        g_array_append_val(segments, first);
}

static int compare_positions(const void *left, const void *right)
{
    const uint64_t *a = left;
    const uint64_t *b = right;
    return (*a > *b) - (*a < *b);
}

GArray *pgm_list_segments(const pgm_folder *folder, pgm_error_t **error)
{
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const int result = folder->disk->list(folder->disk, folder->path, note_segment, segments);
    if (result < 0 && result != -ENOENT) {
        pgm_disk_fail(error, result, "list", folder->path);
        return NULL;
    }
    g_array_sort(segments, compare_positions);
    return g_steal_pointer(&segments);
}

size_t pgm_segment_before(const GArray *segments, uint64_t position)
{
    size_t place = 0;
    while (place + 1 < segments->len && pgm_segment_at(segments, place + 1) < position)
        place++;
    return place;
}

static uint64_t file_bytes(const pgm_folder *folder, uint64_t first, const char *suffix)
{
    pgm_disk *disk = folder->disk;
    g_autofree char *path = pgm_segment_path(folder, first, suffix);
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return 0;
    const int64_t size = disk->size(disk, file);
    disk->close(disk, file);
    return size > 0 ? (uint64_t)size : 0;
}

bool pgm_segment_exists(const pgm_folder *folder, uint64_t first)
{
    return file_bytes(folder, first, PGM_SEGMENT_SUFFIX) > 0;
}

uint64_t pgm_segment_bytes(const pgm_folder *folder, uint64_t first)
{
    return file_bytes(folder, first, PGM_SEGMENT_SUFFIX) +
           file_bytes(folder, first, PGM_INDEX_SUFFIX);
}

pgm_head_verdict pgm_read_segment_head(const pgm_folder *folder, uint64_t first,
                                       pgm_segment_head *head)
{
    pgm_disk *disk = folder->disk;
    g_autofree char *path = pgm_segment_path(folder, first, PGM_SEGMENT_SUFFIX);
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return PGM_HEAD_BAD;
    uint8_t bytes[PGM_SEGMENT_HEAD];
    const int64_t length = disk->read(disk, file, bytes, sizeof bytes, 0);
    disk->close(disk, file);
    return length == sizeof bytes ? pgm_segment_head_decode(bytes, head) : PGM_HEAD_BAD;
}

bool pgm_read_state(const pgm_folder *folder, pgm_journal_state *state, bool *is_found,
                    pgm_error_t **error)
{
    pgm_disk *disk = folder->disk;
    g_autofree char *path = pgm_state_path(folder);
    *is_found = false;
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return file == -ENOENT || pgm_disk_fail(error, file, "open", path);
    int64_t failure = 0;
    bool is_too_new = false;
    for (uint64_t offset = 0; offset <= PGM_STATE_SPACING; offset += PGM_STATE_SPACING) {
        uint8_t bytes[PGM_STATE_SIZE];
        pgm_journal_state copy;
        const int64_t length = disk->read(disk, file, bytes, sizeof bytes, offset);
        const pgm_head_verdict verdict =
            length == sizeof bytes ? pgm_state_decode(bytes, &copy) : PGM_HEAD_BAD;
        failure = length < 0 ? length : failure;
        is_too_new |= verdict == PGM_HEAD_TOO_NEW;
        if (verdict == PGM_HEAD_GOOD && (!*is_found || copy.serial > state->serial)) {
            *state = copy;
            *is_found = true;
        }
    }
    disk->close(disk, file);
    if (is_too_new)
        return pgm_fail_too_new(error, path);
    return *is_found || failure == 0 || pgm_disk_fail(error, failure, "read", path);
}

bool pgm_salvage_identity(const pgm_folder *folder, const GArray *segments,
                          pgm_journal_identity *identity, pgm_error_t **error)
{
    for (size_t place = segments->len; place-- > 0;) {
        pgm_segment_head head;
        const pgm_head_verdict verdict =
            pgm_read_segment_head(folder, pgm_segment_at(segments, place), &head);
        if (verdict == PGM_HEAD_TOO_NEW)
            return pgm_fail_too_new(error, folder->path);
        if (verdict == PGM_HEAD_GOOD) {
            *identity = head.identity;
            return true;
        }
    }
    pgm_set_error(
        error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
        "the journal in %s is beyond reading: journal.state and the start of every segment "
        "are damaged",
        folder->path);
    return false;
}
