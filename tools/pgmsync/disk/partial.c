/* Unfinished files. Each is named after its path and content, so one that an earlier run left is
 * either of use or never will be; what is in it counts once it has been verified again. */
#include "update.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* One chunk may fill gigabytes, as the zeros of a disk image do. Such a one waits in memory for the
 * last step, so that the stream is not kept waiting. */
enum { MANY_USES = 256, MOST_PUT_OFF = 128 };

static bool is_to_write(const struct update *update, uint32_t entry)
{
    return update->tasks[entry].action == ACTION_MAKE &&
           ENTRY(update->manifest, entry)->kind == KIND_FILE;
}

struct partial_name {
    char text[2 * sizeof(struct digest) + 1];
};

static struct partial_name partial_name_of(const struct update *update, uint32_t entry)
{
    struct partial_name name = { "" };
    const uint8_t *bytes = update->tasks[entry].name.bytes;
    for (size_t i = 0; i < sizeof(struct digest); i++) {
        name.text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        name.text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    return name;
}

struct partial_place partial_place_of(struct update *update, uint32_t entry)
{
    const char *path = ENTRY(update->manifest, entry)->path;
    (void)volume_enter(update, update->tasks[entry].volume);
    struct partial_place place = { update->partial, "" };
    if (update->tasks[entry].is_nursed) {
        place.folder = beneath_parent(&update->nursery, path);
        g_strlcpy(place.name, path_name(path), sizeof place.name);
    } else {
        g_strlcpy(place.name, partial_name_of(update, entry).text, sizeof place.name);
    }
    return place;
}

static void set_up_task(struct update *update, uint32_t index, GByteArray *scratch)
{
    const struct manifest *manifest = update->manifest;
    const struct entry *file = ENTRY(manifest, index);
    g_byte_array_set_size(scratch, 0);
    put_number(scratch, EXCHANGE_VERSION);
    put_text(scratch, file->path);
    for (uint32_t i = file->first_piece; i < file->first_piece + file->piece_count; i++) {
        const struct piece *piece = PIECE(manifest, i);
        put_number(scratch, piece->length << 1 | (piece->chunk == NONE));
        if (piece->chunk == NONE)
            continue;
        put_bytes(scratch, &CHUNK(manifest, piece->chunk)->digest, sizeof(struct digest));
        bits_set(&update->lacking, piece->chunk, true);
        update->tasks[index].missing++;
    }
    if (!update->tasks[index].is_nursed)
        update->tasks[index].name = digest_of(scratch->data, scratch->len);
}

static bool open_partial(struct update *update, uint32_t entry)
{
    if (update->fd >= 0 && update->open_entry == entry)
        return true;
    close_if_open(&update->fd);
    if (!volume_enter(update, update->tasks[entry].volume))
        return false;
    update->open_entry = entry;
    update->fd = openat(update->partial, partial_name_of(update, entry).text,
                        O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return update->fd >= 0;
}

static bool complete(struct update *update, uint32_t index)
{
    const struct entry *file = ENTRY(update->manifest, index);
    if (update->tasks[index].is_nursed)
        return nursery_write(update, index, NULL);
    const bool ends_in_hole =
        file->piece_count > 0 &&
        PIECE(update->manifest, file->first_piece + file->piece_count - 1)->chunk == NONE;
    if (!open_partial(update, index) ||
        (ends_in_hole && ftruncate(update->fd, (off_t)file->size) != 0) ||
        !update_set_attributes(update, file, update->fd))
        return false;
    /* Some file systems tell of a failed write only here. */
    const int fd = update->fd;
    update->fd = -1;
    return close(fd) == 0;
}

static void fail_to_write(struct update *update, uint32_t entry)
{
    update_fail(update, entry, "cannot be written: %s", g_strerror(errno));
}

/* With no data, the piece is in place already. */
static void put_piece(struct update *update, uint32_t index, const uint8_t *data)
{
    const struct piece *piece = PIECE(update->manifest, index);
    bits_set(&update->written, index, true);
    if (update->is_dry_run)
        return;
    if (update->tasks[piece->entry].is_nursed) {
        if (!nursery_write(update, piece->entry, data))
            fail_to_write(update, piece->entry);
        return;
    }
    if ((data != NULL && (!open_partial(update, piece->entry) ||
                          !write_exactly(update->fd, data, piece->length, piece->offset))) ||
        (--update->tasks[piece->entry].missing == 0 && !complete(update, piece->entry)))
        fail_to_write(update, piece->entry);
}

static void put_chunk(struct update *update, uint32_t chunk, const uint8_t *data)
{
    const struct manifest *manifest = update->manifest;
    bits_set(&update->lacking, chunk, false);
    for (uint32_t use = CHUNK(manifest, chunk)->first_use; use != NONE;
         use = PIECE(manifest, use)->next_use) {
        const uint32_t entry = PIECE(manifest, use)->entry;
        if (!is_to_write(update, entry) || bits_has(&update->written, use))
            continue;
        if (data != NULL)
            put_piece(update, use, data);
        else
            update_fail(update, entry, "changed while it was being sent, or could not be read");
    }
}

struct put_off {
    uint32_t chunk;
    uint8_t data[];
};

static bool has_many_uses(const struct manifest *manifest, uint32_t chunk)
{
    uint32_t use = CHUNK(manifest, chunk)->first_use;
    for (int uses = 0; use != NONE && uses < MANY_USES; uses++)
        use = PIECE(manifest, use)->next_use;
    return use != NONE;
}

void update_take_chunk(struct update *update, uint32_t chunk, const uint8_t *data)
{
    const uint32_t length = CHUNK(update->manifest, chunk)->length;
    if (data == NULL || update->put_off->len == MOST_PUT_OFF ||
        !has_many_uses(update->manifest, chunk)) {
        put_chunk(update, chunk, data);
        return;
    }
    struct put_off *copy = g_malloc(sizeof *copy + length);
    copy->chunk = chunk;
    memcpy(copy->data, data, length);
    g_ptr_array_add(update->put_off, copy);
}

void partial_write_put_off(struct update *update)
{
    for (guint i = 0; i < update->put_off->len; i++) {
        const struct put_off *copy = update->put_off->pdata[i];
        put_chunk(update, copy->chunk, copy->data);
    }
}

static bool read_chunk(const struct update *update, int fd, uint64_t offset, uint32_t number,
                       uint8_t *data)
{
    const struct chunk *chunk = CHUNK(update->manifest, number);
    return read_exactly(fd, data, chunk->length, offset) &&
           digest_matches(&chunk->digest, data, chunk->length);
}

static int open_leftover(struct update *update, uint32_t entry)
{
    if (!volume_enter(update, update->tasks[entry].volume))
        return -1;
    if (update->tasks[entry].is_nursed)
        return beneath_open_file(&update->nursery, ENTRY(update->manifest, entry)->path);
    struct beneath partial;
    beneath_init(&partial, update->partial);
    return beneath_open_file(&partial, partial_name_of(update, entry).text);
}

static void resume(struct update *update, uint32_t index, uint8_t *data)
{
    const struct entry *file = ENTRY(update->manifest, index);
    const bool is_nursed = update->tasks[index].is_nursed;
    int fd = open_leftover(update, index);
    for (uint32_t i = file->first_piece;
         fd >= 0 && i < file->first_piece + file->piece_count && !update->is_cancelled; i++) {
        const struct piece *piece = PIECE(update->manifest, i);
        if (!is_to_write(update, index) || !bits_has(&update->lacking, piece->chunk) ||
            !read_chunk(update, fd, piece->offset, piece->chunk, data))
            continue;
        put_piece(update, i, is_nursed ? data : NULL);
        put_chunk(update, piece->chunk, data);
    }
    close_if_open(&fd);
}

void partial_add_leftover(struct update *update, uint32_t entry, const struct stat *file)
{
    struct volume *volume = VOLUME(update, update->open_volume);
    g_array_append_val(update->leftovers, entry);
    volume->held_bytes += (uint64_t)file->st_blocks * 512;
    volume->held_files++;
}

/* Of the open volume. Removes those that are of no use. */
static bool sort_leftovers(struct update *update)
{
    g_autofree char *path = volume_partial_path(VOLUME(update, update->open_volume));
    g_autoptr(GPtrArray) names = beneath_list(&update->beneath, path);
    if (names == NULL || names->len == 0)
        return true;
    g_autoptr(GHashTable) entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 1; i < update->manifest->entries->len; i++) {
        if (is_to_write(update, i) && !update->tasks[i].is_nursed &&
            update->tasks[i].volume == update->open_volume)
            g_hash_table_insert(entries, g_strdup(partial_name_of(update, i).text),
                                GUINT_TO_POINTER(i));
    }
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        const uint32_t entry = GPOINTER_TO_UINT(g_hash_table_lookup(entries, name));
        struct stat file;
        if (entry != 0 && fstatat(update->partial, name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(file.st_mode) && file.st_nlink == 1 &&
            (uint64_t)file.st_size <= ENTRY(update->manifest, entry)->size &&
            (update->is_dry_run || fchmodat(update->partial, name, 0600, 0) == 0)) {
            partial_add_leftover(update, entry, &file);
        } else if (!update->is_dry_run) {
            (void)unlinkat(update->partial, name, 0);
        }
    }
    return nursery_sweep(update);
}

struct borrowing {
    struct update *update;
    GArray *wanted; /* the numbers of the lacking chunks, in the order of their digests */
    uint8_t *data;
};

static gint by_digest(gconstpointer one, gconstpointer other, gpointer data)
{
    const struct manifest *manifest = data;
    return memcmp(&CHUNK(manifest, *(const uint32_t *)one)->digest,
                  &CHUNK(manifest, *(const uint32_t *)other)->digest, sizeof(struct digest));
}

static uint32_t find_wanted(const struct borrowing *borrowing, const struct digest *digest)
{
    for (guint low = 0, high = borrowing->wanted->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        const uint32_t chunk = g_array_index(borrowing->wanted, uint32_t, middle);
        const int order =
            memcmp(&CHUNK(borrowing->update->manifest, chunk)->digest, digest, sizeof *digest);
        if (order == 0)
            return chunk;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NONE;
}

static gboolean borrow_from(gpointer path, gpointer value, gpointer data)
{
    const struct borrowing *borrowing = data;
    struct update *update = borrowing->update;
    const struct fingerprint *print = value;
    int fd = -1;
    uint64_t offset = 0;
    for (uint32_t i = 0; i < print->count && !update->is_cancelled;
         offset += print->extents[i++].length) {
        const struct extent *extent = &print->extents[i];
        const uint32_t chunk = extent->is_hole ? NONE : find_wanted(borrowing, &extent->digest);
        if (!bits_has(&update->lacking, chunk))
            continue;
        if (fd < 0 && (fd = beneath_open_file(&update->beneath, path)) < 0)
            break;
        if (read_chunk(update, fd, offset, chunk, borrowing->data))
            put_chunk(update, chunk, borrowing->data);
    }
    close_if_open(&fd);
    return update->lacking.count == 0 || update->is_cancelled;
}

/* From any file that the index knows, so that a renamed or copied file is not sent again. */
static void borrow_chunks(struct update *update, uint8_t *data)
{
    const struct bits *lacking = &update->lacking;
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t chunk = 0; (chunk = bits_find(lacking, chunk, true)) < lacking->size; chunk++)
        g_array_append_val(wanted, chunk);
    g_array_sort_with_data(wanted, by_digest, (gpointer)update->manifest);
    g_tree_foreach(update->index.fingerprints, borrow_from,
                   &(struct borrowing){ update, wanted, data });
}

static bool make_ready(struct update *update)
{
    if (!volumes_prepare(update))
        return false;
    if (!volumes_visit(update, sort_leftovers)) {
        update_fail(update, NONE, PARTIAL_FOLDER " cannot be cleared: %s", g_strerror(errno));
        return false;
    }
    if (!space_is_enough(update))
        return false;
    if (!update->is_dry_run && !nursery_make_folders(update)) {
        update_fail(update, NONE, "cannot write to the folder: %s", g_strerror(errno));
        return false;
    }
    return true;
}

bool update_stage(struct update *update)
{
    const struct manifest *manifest = update->manifest;
    g_autoptr(GByteArray) scratch = g_byte_array_new();
    update->written = bits_new(manifest->pieces->len);
    nursery_plan(update);
    for (uint32_t i = 0; i < manifest->entries->len; i++) {
        if (is_to_write(update, i))
            set_up_task(update, i, scratch);
    }
    if (!make_ready(update)) {
        volumes_clean(update, true);
        return false;
    }
    for (uint32_t i = 0; i < manifest->entries->len && !update->is_dry_run; i++) {
        if (is_to_write(update, i) && update->tasks[i].missing == 0 && !complete(update, i))
            fail_to_write(update, i);
    }
    uint8_t *data = g_malloc(LONGEST_CHUNK);
    for (guint i = 0; i < update->leftovers->len; i++)
        resume(update, g_array_index(update->leftovers, uint32_t, i), data);
    if (update->lacking.count > 0 && g_tree_nnodes(update->index.fingerprints) > 0)
        borrow_chunks(update, data);
    g_free(data);
    for (uint32_t chunk = 0; chunk < manifest->chunks->len; chunk++)
        update->outcome.needed_bytes +=
            bits_has(&update->lacking, chunk) ? CHUNK(manifest, chunk)->length : 0;
    return true;
}
