#include "index.h"

#include "logic/manifest.h"
#include "progress.h"
#include "tool.h"

#include <errno.h>
#include <unistd.h>

enum { BUFFER = 4 * LONGEST_CHUNK, SMALLEST_HOLE = 512, TRIES = 3 };

/* A file's times move in steps of up to these. */
enum { TICK_US = 12000, COARSE_TICK_US = 2000000 };

void index_load(struct index *index, const char *folder)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    g_autofree char *bytes = NULL;
    gsize length = 0;
    *index =
        (struct index){ .file = g_build_filename(g_get_user_cache_dir(), "pgmsync", name, NULL) };
    if (g_file_get_contents(index->file, &bytes, &length, NULL))
        index->fingerprints = fingerprints_parse((const uint8_t *)bytes, length);
    if (index->fingerprints == NULL)
        index->fingerprints = fingerprints_new();
}

void index_clear(struct index *index)
{
    g_clear_pointer(&index->file, g_free);
    g_clear_pointer(&index->fingerprints, g_tree_unref);
}

struct fingerprint *index_find(struct index *index, const char *path, const struct stat *file)
{
    struct fingerprint *print = g_tree_lookup(index->fingerprints, path);
    if (print == NULL || !stamp_matches(&print->stamp, file))
        return NULL;
    print->is_current = true;
    return print;
}

void index_put(struct index *index, const char *path, struct fingerprint *print)
{
    print->is_current = index->has_changed = true;
    g_tree_replace(index->fingerprints, g_strdup(path), print);
}

static gboolean check_if_unseen(gpointer path, gpointer value, gpointer beneath)
{
    struct fingerprint *print = value;
    struct stat file;
    print->is_current = print->is_current ||
                        (beneath_stat(beneath, path, &file) && stamp_matches(&print->stamp, &file));
    return FALSE;
}

void index_save(struct index *index, struct beneath *beneath)
{
    static atomic_bool has_complained;
    if (!index->has_changed)
        return;
    index->has_changed = false;
    g_tree_foreach(index->fingerprints, check_if_unseen, beneath);
    g_autoptr(GByteArray) bytes = fingerprints_encode(index->fingerprints);
    g_autofree char *folder = g_path_get_dirname(index->file);
    g_autoptr(GError) error = NULL;
    if (g_mkdir_with_parents(folder, 0700) == 0 &&
        g_file_set_contents(index->file, (const char *)bytes->data, bytes->len, &error))
        return;
    const char *cause = error != NULL ? error->message : g_strerror(errno);
    if (!atomic_exchange(&has_complained, true))
        complain("cannot keep an index in %s (%s), so every file is read each time; set "
                 "XDG_CACHE_HOME to a folder that can be written",
                 folder, cause);
}

struct reading {
    int fd;
    uint8_t *buffer;
    GArray *extents;
    const atomic_bool *is_cancelled;
};

static bool add_chunks(const struct reading *reading, uint64_t offset, uint64_t end)
{
    while (offset < end) {
        const size_t filled = MIN(end - offset, BUFFER);
        const size_t reserve = filled == end - offset ? 0 : LONGEST_CHUNK - 1;
        errno = ECANCELED;
        if (*reading->is_cancelled || !read_exactly(reading->fd, reading->buffer, filled, offset))
            return false;
        size_t at = 0;
        while (filled - at > reserve) {
            const size_t length = chunk_length(reading->buffer + at, filled - at);
            const struct extent chunk = { length, false, digest_of(reading->buffer + at, length) };
            g_array_append_val(reading->extents, chunk);
            at += length;
        }
        offset += at;
    }
    return true;
}

static uint64_t seek(int fd, uint64_t from, int what, uint64_t size)
{
    const off_t found = size >= SMALLEST_HOLE ? lseek(fd, (off_t)from, what) : -1;
    if (found >= 0)
        return CLAMP((uint64_t)found, from + (what == SEEK_HOLE), size);
    return what == SEEK_HOLE || (size >= SMALLEST_HOLE && errno == ENXIO) ? size : from;
}

static bool add_extents(const struct reading *reading, uint64_t size)
{
    for (uint64_t offset = 0; offset < size;) {
        const uint64_t data = seek(reading->fd, offset, SEEK_DATA, size);
        const struct extent hole = { .length = data - offset, .is_hole = true };
        if (hole.length > 0)
            g_array_append_val(reading->extents, hole);
        offset = data < size ? seek(reading->fd, data, SEEK_HOLE, size) : size;
        if (!add_chunks(reading, data, offset))
            return false;
    }
    return true;
}

static int64_t age_us(const struct stat *file)
{
    return g_get_real_time() - file->st_ctim.tv_sec * G_USEC_PER_SEC - file->st_ctim.tv_nsec / 1000;
}

static struct fingerprint *read_once(struct reading *reading)
{
    struct stat before;
    struct stat after;
    if (fstat(reading->fd, &before) != 0)
        return NULL;
    /* A write within the same tick would leave the stamp as it is. */
    const int64_t age = age_us(&before);
    if (age > -TICK_US && age < TICK_US)
        g_usleep((gulong)(TICK_US - age));
    reading->buffer = g_realloc(reading->buffer, MIN((size_t)before.st_size, BUFFER));
    g_array_set_size(reading->extents, 0);
    if (!add_extents(reading, (uint64_t)before.st_size)) {
        errno = errno == ENODATA ? ESTALE : errno;
        return NULL;
    }
    const struct stamp stamp = stamp_of(&before);
    if (fstat(reading->fd, &after) != 0 || !stamp_matches(&stamp, &after)) {
        errno = ESTALE;
        return NULL;
    }
    struct fingerprint *print = fingerprint_new(reading->extents->len);
    print->stamp = stamp;
    print->is_doubtful = before.st_ctim.tv_nsec == 0 && age < COARSE_TICK_US;
    for (uint32_t i = 0; i < print->count; i++)
        print->extents[i] = g_array_index(reading->extents, struct extent, i);
    return print;
}

struct fingerprint *fingerprint_read(struct beneath *beneath, const char *path,
                                     const atomic_bool *is_cancelled)
{
    struct reading reading = { .fd = beneath_open_file(beneath, path),
                               .is_cancelled = is_cancelled };
    if (reading.fd < 0)
        return NULL;
    reading.extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
    struct fingerprint *print = read_once(&reading);
    for (int tries = 1; print == NULL && errno == ESTALE && tries < TRIES; tries++)
        print = read_once(&reading);
    const int error = errno;
    g_array_unref(reading.extents);
    g_free(reading.buffer);
    close_if_open(&reading.fd);
    errno = error;
    return print;
}
