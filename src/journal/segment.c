#include "journal/segment.h"

#include "base/numbers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { READ_AHEAD = 256 << 10, SECTOR = 4096, LARGEST_INDEX = 1 << 20, MAGIC_SIZE = 4 };

int pgm_segment_open(pgm_segment *segment, uint64_t first)
{
    pgm_disk *disk = segment->folder->disk;
    g_autofree char *path = pgm_segment_path(segment->folder, first, PGM_SEGMENT_SUFFIX);
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return file;
    if (segment->path)
        disk->close(disk, segment->file);
    g_free(segment->path);
    segment->path = g_steal_pointer(&path);
    segment->file = file;
    segment->first = first;
    segment->length = 0;
    return 0;
}

void pgm_segment_close(pgm_segment *segment)
{
    if (segment->path)
        segment->folder->disk->close(segment->folder->disk, segment->file);
    g_free(segment->path);
    free(segment->window);
    *segment = (pgm_segment){ .folder = segment->folder, .salt = segment->salt };
}

bool pgm_segment_check(pgm_segment *segment, pgm_error_t **error)
{
    const int failure = segment->failure;
    segment->failure = 0;
    return failure == 0 || pgm_disk_fail(error, failure, "read", segment->path);
}

uint64_t pgm_segment_size(pgm_segment *segment)
{
    const int64_t size = segment->folder->disk->size(segment->folder->disk, segment->file);
    if (size >= 0)
        return (uint64_t)size;
    segment->failure = (int)size;
    return 0;
}

static int64_t read_round_bad_sectors(pgm_segment *segment, size_t length)
{
    pgm_disk *disk = segment->folder->disk;
    const uint64_t end = pgm_min(pgm_segment_size(segment), segment->start + length);
    uint64_t at = segment->start;
    for (size_t step; at < end; at += step) {
        uint8_t *to = segment->window + (at - segment->start);
        step = pgm_min(end - at, SECTOR - at % SECTOR);
        const int64_t result = disk->read(disk, segment->file, to, step, at);
        if (result < 0 && result != -EIO)
            return result;
        if (result != (int64_t)step) {
            memset(to, 0, step);
            segment->has_bad_sector = true;
        }
    }
    return (int64_t)(at - segment->start);
}

static const uint8_t *in_window(const pgm_segment *segment, uint64_t offset, size_t length)
{
    return offset >= segment->start && offset + length <= segment->start + segment->length
               ? segment->window + (offset - segment->start)
               : NULL;
}

/* NULL if the file ends before these bytes do. */
static const uint8_t *fetch(pgm_segment *segment, uint64_t offset, size_t length)
{
    const uint8_t *bytes = in_window(segment, offset, length);
    if (bytes || segment->failure)
        return bytes;
    pgm_disk *disk = segment->folder->disk;
    const size_t wanted = pgm_max(length, READ_AHEAD);
    if (length > READ_AHEAD && pgm_segment_size(segment) < offset + length)
        return NULL;
    if (wanted > segment->capacity) {
        free(segment->window);
        segment->window = malloc(wanted);
        segment->capacity = segment->window ? wanted : 0;
    }
    segment->start = offset;
    int64_t result = segment->window
                         ? disk->read(disk, segment->file, segment->window, wanted, offset)
                         : -ENOMEM;
    if (result == -EIO)
        result = read_round_bad_sectors(segment, wanted);
    if (result < 0)
        segment->failure = (int)result;
    segment->length = result > 0 ? (size_t)result : 0;
    return in_window(segment, offset, length);
}

static bool take_head(const pgm_segment *segment, const uint8_t *bytes, uint64_t offset,
                      pgm_found_block *found)
{
    const pgm_block_place place = { segment->salt, segment->first, offset };
    found->offset = offset;
    return bytes && pgm_block_decode(bytes, &place, &found->block) &&
           found->block.position >= segment->first;
}

static bool take_body(const uint8_t *head, pgm_found_block *found)
{
    if (!head)
        return false;
    found->body = head + PGM_BLOCK_HEAD;
    return pgm_crc32c(found->body, found->block.length) == found->block.body_crc;
}

static bool get_head(pgm_segment *segment, uint64_t offset, pgm_found_block *found)
{
    return take_head(segment, fetch(segment, offset, PGM_BLOCK_HEAD), offset, found);
}

static bool get_body(pgm_segment *segment, pgm_found_block *found)
{
    return take_body(fetch(segment, found->offset, PGM_BLOCK_HEAD + found->block.length), found);
}

bool pgm_segment_peek(pgm_segment *segment, uint64_t offset, pgm_found_block *found)
{
    return take_head(segment, in_window(segment, offset, PGM_BLOCK_HEAD), offset, found) &&
           take_body(in_window(segment, offset, PGM_BLOCK_HEAD + found->block.length), found);
}

bool pgm_segment_get(pgm_segment *segment, uint64_t offset, pgm_found_block *found)
{
    if (pgm_segment_peek(segment, offset, found))
        return true;
    /* The window may hold a torn tail that a new writer has since replaced. */
    segment->length = 0;
    return get_head(segment, offset, found) && get_body(segment, found);
}

bool pgm_segment_find(pgm_segment *segment, uint64_t offset, pgm_found_block *found)
{
    if (pgm_segment_get(segment, offset, found))
        return true;
    for (const uint8_t *bytes; (bytes = fetch(segment, offset, PGM_BLOCK_HEAD));) {
        const size_t rest = segment->start + segment->length - offset;
        const uint8_t *magic = memmem(bytes, rest, PGM_BLOCK_MAGIC, MAGIC_SIZE);
        offset += magic ? (size_t)(magic - bytes) : rest - MAGIC_SIZE;
        if (!magic || !get_head(segment, offset, found))
            offset++;
        else if (get_body(segment, found))
            return true;
        else
            offset = pgm_block_end(found);
    }
    return false;
}

/* The index is never synced and has no checksum: only the block that it points to is believed. */
bool pgm_segment_look_up(pgm_segment *segment, uint64_t position, uint64_t time_ns,
                         pgm_found_block *found)
{
    pgm_disk *disk = segment->folder->disk;
    g_autofree char *path = pgm_segment_path(segment->folder, segment->first, PGM_INDEX_SUFFIX);
    const int file = disk->open(disk, path, PGM_FILE_READ);
    if (file < 0)
        return false;
    const int64_t whole = disk->size(disk, file);
    const size_t size = (size_t)CLAMP(whole, 0, LARGEST_INDEX);
    g_autofree uint8_t *bytes = g_try_malloc(size);
    const int64_t length = bytes ? disk->read(disk, file, bytes, size, 0) : 0;
    disk->close(disk, file);
    const uint64_t end = pgm_segment_size(segment);
    for (int64_t place = length / PGM_INDEX_ENTRY; place-- > 0;) {
        const pgm_index_entry entry = pgm_index_decode(bytes + place * PGM_INDEX_ENTRY);
        if (entry.position < position && entry.time_ns < time_ns && entry.offset < end &&
            entry.offset >= PGM_SEGMENT_HEAD && get_head(segment, entry.offset, found) &&
            found->block.position == entry.position && found->block.time_ns == entry.time_ns &&
            get_body(segment, found))
            return true;
    }
    return false;
}

bool pgm_segment_find_last(pgm_segment *segment, pgm_found_block *found)
{
    if (!pgm_segment_look_up(segment, UINT64_MAX, UINT64_MAX, found) &&
        !pgm_segment_find(segment, PGM_SEGMENT_HEAD, found))
        return false;
    for (pgm_found_block next; pgm_segment_find(segment, pgm_block_end(found), &next);)
        *found = next;
    return true;
}

bool pgm_segment_breaks_off_at(pgm_segment *segment, uint64_t offset)
{
    const uint64_t size = pgm_segment_size(segment);
    pgm_found_block found;
    return size < offset + PGM_BLOCK_HEAD ||
           (get_head(segment, offset, &found) && size < pgm_block_end(&found));
}
