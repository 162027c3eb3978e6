#include "journal/cursor.h"

#include "base/log.h"
#include "journal/folder.h"
#include "wire/bytes.h"

#include <errno.h>

#define MAGIC "PGMCURSR"

enum {
    VERSION = 1,
    MAGIC_SIZE = 8,
    AT_VERSION = 8,
    AT_LENGTH = 10,
    AT_SERIAL = 12,
    HEAD_SIZE = 20,
    PLACE_SIZE = 20,
    CRC_SIZE = 4,
    SPACING = 4096, /* of the two copies, so that they share no sector */
    IS_DETACHED = 1
};

struct pgm_cursor {
    pgm_disk *disk;
    char *path;
    int file;
    uint64_t serial; /* of the latest copy, whose lowest bit says where that lies */
    pgm_places synced;
};

static size_t encode(uint8_t *bytes, const pgm_places *places, uint64_t serial)
{
    memcpy(bytes, MAGIC, MAGIC_SIZE);
    pgm_put16(bytes + AT_VERSION, VERSION);
    uint8_t *at = pgm_put64(bytes + AT_SERIAL, serial);
    for (unsigned i = 0; i < places->count; i++) {
        const pgm_place *place = &places->each[i];
        at = pgm_put64(pgm_put64(at, place->stream), place->next);
        at = pgm_put32(at, place->is_detached ? IS_DETACHED : 0);
    }
    const size_t length = (size_t)(at - bytes);
    pgm_put16(bytes + AT_LENGTH, (uint16_t)length);
    pgm_put32(at, pgm_crc32c(bytes, length));
    return length + CRC_SIZE;
}

static pgm_head_verdict decode(const uint8_t *bytes, pgm_places *places, uint64_t *serial)
{
    const size_t length = pgm_get16(bytes + AT_LENGTH);
    if (memcmp(bytes, MAGIC, MAGIC_SIZE) != 0 || length < HEAD_SIZE ||
        length > SPACING - CRC_SIZE || pgm_get32(bytes + length) != pgm_crc32c(bytes, length))
        return PGM_HEAD_BAD;
    if (pgm_get16(bytes + AT_VERSION) > VERSION)
        return PGM_HEAD_TOO_NEW;
    const size_t count = (length - HEAD_SIZE) / PLACE_SIZE;
    if (count > PGM_MAX_STREAMS)
        return PGM_HEAD_BAD;
    *serial = pgm_get64(bytes + AT_SERIAL);
    places->count = (unsigned)count;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = bytes + HEAD_SIZE + i * PLACE_SIZE;
        places->each[i] =
            (pgm_place){ pgm_get64(at), pgm_get64(at + 8), pgm_get32(at + 16) & IS_DETACHED };
    }
    return PGM_HEAD_GOOD;
}

/* libzmq takes PGM_ERROR_INVAL for a bug of its own. */
static bool refuse(const pgm_cursor *cursor, const char *why, pgm_error_t **error)
{
    g_autofree char *shown = g_strescape(cursor->path, NULL);
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                  "cannot use the cursor \"%s\": %s", shown, why);
    return false;
}

static bool check(const pgm_cursor *cursor, int64_t result, pgm_error_t **error)
{
    return result >= 0 || refuse(cursor, g_strerror((int)-result), error);
}

static bool is_blank(const uint8_t *bytes, size_t length)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0;
}

static bool load(pgm_cursor *cursor, pgm_places *places, pgm_error_t **error)
{
    pgm_disk *disk = cursor->disk;
    uint8_t bytes[2 * SPACING + 1] = { 0 };
    const int64_t size = disk->read(disk, cursor->file, bytes, sizeof bytes, 0);
    if (!check(cursor, size, error))
        return false;
    bool is_found = false;
    for (size_t at = 0; at <= SPACING; at += SPACING) {
        pgm_places copy;
        uint64_t serial = 0;
        const pgm_head_verdict verdict = decode(bytes + at, &copy, &serial);
        if (verdict == PGM_HEAD_TOO_NEW)
            return refuse(cursor, "a later release of pgmcast wrote it", error);
        if (verdict == PGM_HEAD_GOOD && (!is_found || serial > cursor->serial)) {
            *places = copy;
            cursor->serial = serial;
            is_found = true;
        }
    }
    if (is_found)
        return true;
    /* A power cut while it was made can leave zeros. */
    if (size < (int64_t)sizeof bytes && is_blank(bytes, sizeof bytes)) {
        cursor->serial = UINT64_MAX;
        return pgm_cursor_save(cursor, places, error);
    }
    const bool was_one =
        !memcmp(bytes, MAGIC, MAGIC_SIZE) || !memcmp(bytes + SPACING, MAGIC, MAGIC_SIZE);
    return refuse(cursor,
                  was_one ? "it is damaged; remove it to start again from where `join` says"
                          : "it is some other file, and is left as it is",
                  error);
}

static bool take_file(pgm_cursor *cursor, pgm_error_t **error)
{
    pgm_disk *disk = cursor->disk;
    g_autofree char *folder = g_path_get_dirname(cursor->path);
    if (!check(cursor, disk->make_folder(disk, folder), error) ||
        !check(cursor, cursor->file = disk->open(disk, cursor->path, PGM_FILE_WRITE), error))
        return false;
    const int locked = disk->lock(disk, cursor->file);
    if (locked == -EWOULDBLOCK)
        return refuse(cursor,
                      "another receiver has it; give each its own, or put {group} and {port} in "
                      "the name",
                      error);
    /* Now, since a program that gives up its privileges may not be able to open the folder later.
     */
    return check(cursor, locked, error) && check(cursor, disk->sync_folder(disk, folder), error);
}

pgm_cursor *pgm_cursor_open(pgm_disk *disk, const char *path, pgm_places *places,
                            pgm_error_t **error)
{
    pgm_cursor *cursor = g_new(pgm_cursor, 1);
    *cursor = (pgm_cursor){ .disk = disk, .path = g_strdup(path), .file = -1 };
    places->count = 0;
    if (!take_file(cursor, error) || !load(cursor, places, error)) {
        pgm_cursor_close(cursor);
        return NULL;
    }
    cursor->synced = *places;
    return cursor;
}

static bool has_new_stream(const pgm_cursor *cursor, const pgm_places *places)
{
    for (unsigned i = 0; i < places->count; i++) {
        if (!pgm_places_find(&cursor->synced, places->each[i].stream))
            return true;
    }
    return false;
}

static int sync_file(pgm_cursor *cursor, const pgm_places *places)
{
    const int result = cursor->disk->sync(cursor->disk, cursor->file);
    if (result == 0)
        cursor->synced = *places;
    return result;
}

static int write_copy(pgm_cursor *cursor, const pgm_places *places)
{
    uint8_t bytes[HEAD_SIZE + PGM_MAX_STREAMS * PLACE_SIZE + CRC_SIZE];
    const uint64_t serial = cursor->serial + 1;
    const struct iovec copy = { bytes, encode(bytes, places, serial) };
    const int result =
        cursor->disk->write(cursor->disk, cursor->file, &copy, 1, serial % 2 * SPACING);
    if (result == 0)
        cursor->serial = serial;
    return result;
}

bool pgm_cursor_save(pgm_cursor *cursor, const pgm_places *places, pgm_error_t **error)
{
    const bool must_last = cursor->serial == UINT64_MAX || has_new_stream(cursor, places);
    int result = write_copy(cursor, places);
    /* Both copies, since later writes may tear either. */
    if (result == 0 && must_last && (result = write_copy(cursor, places)) == 0)
        result = sync_file(cursor, places);
    return check(cursor, result, error);
}

void pgm_cursor_disown(pgm_cursor *cursor)
{
    if (cursor->file >= 0)
        cursor->disk->close(cursor->disk, cursor->file);
    cursor->file = -1;
}

void pgm_cursor_close(pgm_cursor *cursor)
{
    if (!cursor)
        return;
    pgm_cursor_disown(cursor);
    g_free(cursor->path);
    g_free(cursor);
}
