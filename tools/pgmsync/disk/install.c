/* Puts whole files in their places, and makes the rest of the tree. Functions that return a bool
 * set errno on failure. */
#include "update.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Up to so many changes are synced one by one. More are quicker with the whole file system. */
enum { FEW_CHANGES = 32 };

static bool sync_and_close(int fd)
{
    const bool is_synced = fd >= 0 && fsync(fd) == 0;
    close_if_open(&fd);
    return is_synced;
}

static bool is_new_file(const struct update *update, uint32_t entry)
{
    return update->tasks[entry].action == ACTION_MAKE &&
           ENTRY(update->manifest, entry)->kind == KIND_FILE;
}

static bool sync_open_volume(struct update *update)
{
    return syncfs(update->partial) == 0;
}

static bool sync_new_files(struct update *update)
{
    bool is_done = update->outcome.changed <= FEW_CHANGES;
    for (uint32_t i = 0; is_done && i < update->manifest->entries->len; i++) {
        if (!is_new_file(update, i))
            continue;
        const struct partial_place file = partial_place_of(update, i);
        const int fd = openat(file.folder, file.name, O_RDONLY | O_CLOEXEC);
        is_done = fd >= 0;
        if (is_done && !sync_and_close(fd))
            return false;
    }
    return is_done || volumes_visit(update, sync_open_volume);
}

static uint32_t count_work(const struct update *update)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < update->manifest->entries->len; i++)
        count += update->tasks[i].action > ACTION_KEEP;
    return count;
}

/* Its name, mode and time. The content of a new file is on disk already. */
static bool sync_entry(struct update *update, uint32_t index)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    const bool is_new = update->tasks[index].action == ACTION_MAKE;
    if (is_new && !sync_and_close(openat(beneath_parent(&update->beneath, entry->path), ".",
                                         O_RDONLY | O_CLOEXEC)))
        return false;
    return (is_new && entry->kind != KIND_FOLDER) ||
           sync_and_close(beneath_open(&update->beneath, entry->path, O_RDONLY | O_NONBLOCK));
}

/* The folder's own, and any that are mounted within it. */
static bool sync_file_systems(struct update *update)
{
    bool is_synced = syncfs(update->beneath.root) == 0;
    for (uint32_t i = 1; is_synced && i < update->volumes->len; i++) {
        int fd = beneath_open(&update->beneath, VOLUME(update, i)->top, O_RDONLY | O_DIRECTORY);
        is_synced = fd >= 0 && syncfs(fd) == 0;
        close_if_open(&fd);
    }
    return is_synced;
}

static bool sync_names(struct update *update)
{
    bool is_done = count_work(update) <= FEW_CHANGES && update->outcome.deleted == 0;
    for (uint32_t i = 0; is_done && i < update->manifest->entries->len; i++)
        is_done = update->tasks[i].action <= ACTION_KEEP || sync_entry(update, i);
    return is_done || sync_file_systems(update);
}

/* Only an empty folder is in the way of a rename, once its extras have gone. */
static bool move_into_place(struct update *update, int from, const char *name, const char *path)
{
    if (renameat(from, name, beneath_parent(&update->beneath, path), path_name(path)) == 0)
        return true;
    if (errno != EISDIR)
        return false;
    extras_delete(update, path);
    const int parent = beneath_parent(&update->beneath, path);
    return unlinkat(parent, path_name(path), AT_REMOVEDIR) == 0 &&
           renameat(from, name, parent, path_name(path)) == 0;
}

static bool copy_pieces(const struct manifest *manifest, const struct entry *file, int from, int to)
{
    uint8_t *data = g_malloc(LONGEST_CHUNK);
    bool is_copied = true;
    for (uint32_t i = 0; i < file->piece_count && is_copied; i++) {
        const struct piece *piece = PIECE(manifest, file->first_piece + i);
        is_copied =
            piece->chunk == NONE || (read_exactly(from, data, piece->length, piece->offset) &&
                                     write_exactly(to, data, piece->length, piece->offset));
    }
    g_free(data);
    return is_copied && ftruncate(to, (off_t)file->size) == 0;
}

/* For a place that no rename reaches from where the file has waited. */
static bool make_copy(struct update *update, uint32_t index, int parent, const char *name)
{
    const struct entry *file = ENTRY(update->manifest, index);
    const struct partial_place partial = partial_place_of(update, index);
    (void)fchmodat(partial.folder, partial.name, 0600, 0);
    int from = openat(partial.folder, partial.name, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool is_made = to >= 0 && copy_pieces(update->manifest, file, from, to) &&
                         update_set_attributes(update, file, to) && fsync(to) == 0;
    close_if_open(&from);
    close_if_open(&to);
    return is_made;
}

static bool set_owner_and_time(const struct update *update, const struct entry *entry, int parent,
                               const char *name)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, entry->modified };
    return (!update->policy->sets_owners ||
            fchownat(parent, name, entry->user, entry->group, AT_SYMLINK_NOFOLLOW) == 0) &&
           utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool make_beside(struct update *update, uint32_t index, int parent, const char *name)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    if (entry->kind == KIND_FILE)
        return make_copy(update, index, parent, name);
    if (entry->kind == KIND_SYMLINK)
        return symlinkat(entry->target, parent, name) == 0 &&
               set_owner_and_time(update, entry, parent, name);
    const char *original = ENTRY(update->manifest, entry->original)->path;
    return linkat(beneath_parent(&update->beneath, original), path_name(original), parent, name,
                  0) == 0;
}

static bool make_and_move(struct update *update, uint32_t index)
{
    const char *path = ENTRY(update->manifest, index)->path;
    g_autofree char *name = g_strdup_printf(".pgmsync-%08x%08x", g_random_int(), g_random_int());
    const int borrowed = beneath_parent(&update->beneath, path);
    int parent = borrowed < 0 ? -1 : fcntl(borrowed, F_DUPFD_CLOEXEC, 0);
    if (parent < 0)
        return false;
    const bool is_made =
        make_beside(update, index, parent, name) && move_into_place(update, parent, name, path);
    const int error = errno;
    /* A rename between two names of one file leaves both. */
    (void)unlinkat(parent, name, 0);
    close_if_open(&parent);
    errno = error;
    return is_made;
}

static bool make_folder(struct update *update, const char *path)
{
    struct stat status;
    const int parent = beneath_parent(&update->beneath, path);
    if (parent < 0 || mkdirat(parent, path_name(path), 0700) == 0)
        return parent >= 0;
    if (errno != EEXIST || !beneath_stat(&update->beneath, path, &status))
        return false;
    return S_ISDIR(status.st_mode) || (unlinkat(parent, path_name(path), 0) == 0 &&
                                       mkdirat(parent, path_name(path), 0700) == 0);
}

static bool retouch_file(struct update *update, const struct entry *file)
{
    int fd = beneath_open_file(&update->beneath, file->path);
    if (fd < 0 && errno == EACCES) {
        /* Its owner may not read it. */
        struct stat status;
        fd = beneath_open(&update->beneath, file->path, O_PATH);
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
            (void)change_mode(fd, S_IRUSR);
        close_if_open(&fd);
        fd = beneath_open_file(&update->beneath, file->path);
    }
    const bool is_done = fd >= 0 && update_set_attributes(update, file, fd);
    close_if_open(&fd);
    return is_done;
}

/* If this fails, what is in it goes one by one. */
static bool move_whole_folder(struct update *update, uint32_t index)
{
    const char *path = ENTRY(update->manifest, index)->path;
    const struct partial_place folder = partial_place_of(update, index);
    return renameat(folder.folder, folder.name, beneath_parent(&update->beneath, path),
                    folder.name) == 0;
}

static bool place(struct update *update, uint32_t index)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    const enum action action = update->tasks[index].action;
    if (entry->kind == KIND_FOLDER) {
        if (action == ACTION_MAKE && !make_folder(update, entry->path))
            return false;
        update_open_up(update, entry->path);
        return true;
    }
    if (action != ACTION_MAKE)
        return action == ACTION_KEEP || retouch_file(update, entry);
    if (entry->kind != KIND_FILE)
        return make_and_move(update, index);
    const struct partial_place file = partial_place_of(update, index);
    update->tasks[index].has_stamp = false;
    return beneath_parent(&update->beneath, entry->path) >= 0 &&
           (move_into_place(update, file.folder, file.name, entry->path) ||
            (errno == EXDEV && make_and_move(update, index)));
}

static bool finish_folder(struct update *update, const struct entry *folder)
{
    struct stat status;
    int fd = beneath_open(&update->beneath, folder->path, O_PATH | O_DIRECTORY);
    const bool is_done = fd >= 0 && fstat(fd, &status) == 0 &&
                         (update_has_attributes(update, folder, &status) ||
                          (set_owner_and_time(update, folder, fd, ".") &&
                           change_mode(fd, folder->mode | (status.st_mode & (S_ISUID | S_ISGID)))));
    close_if_open(&fd);
    return is_done;
}

/* Its stamp has moved, and this spares reading it next time. */
static void remember(struct update *update, uint32_t index)
{
    const struct entry *file = ENTRY(update->manifest, index);
    const struct task *task = &update->tasks[index];
    struct stat status;
    if (!task->has_stamp &&
        (!beneath_stat(&update->beneath, file->path, &status) || !S_ISREG(status.st_mode)))
        return;
    const struct stamp stamp = task->has_stamp ? task->stamp : stamp_of(&status);
    if (stamp.size != file->size || !time_equal(stamp.modified, file->modified))
        return;
    struct fingerprint *print = fingerprint_new(file->piece_count);
    print->stamp = stamp;
    for (uint32_t i = 0; i < print->count; i++) {
        const struct piece *piece = PIECE(update->manifest, file->first_piece + i);
        print->extents[i] = (struct extent){ piece->length, piece->chunk == NONE, { { 0 } } };
        if (piece->chunk != NONE)
            print->extents[i].digest = CHUNK(update->manifest, piece->chunk)->digest;
    }
    index_put(&update->index, file->path, print);
}

static void place_all(struct update *update)
{
    const struct manifest *manifest = update->manifest;
    struct bits touched = bits_new(manifest->entries->len);
    const char *moved = NULL;
    for (uint32_t i = 0; i < manifest->entries->len; i++) {
        const struct entry *entry = ENTRY(manifest, i);
        if (update->tasks[i].action == ACTION_SKIP)
            continue;
        if (entry->kind == KIND_HARD_LINK)
            update->tasks[entry->original].has_stamp = false;
        if (update->tasks[i].is_nursed && path_is_within(entry->path, moved))
            bits_set(&touched, i, true);
        else if (update->tasks[i].is_nursed && entry->kind == KIND_FOLDER &&
                 move_whole_folder(update, i))
            moved = entry->path;
        else if (entry->kind == KIND_HARD_LINK &&
                 update->tasks[entry->original].action == ACTION_SKIP)
            update_fail(update, i, "is a hard link to a file that is not stored");
        else if (!place(update, i))
            update_fail(update, i, "cannot be stored: %s", g_strerror(errno));
        else if (update->tasks[i].action != ACTION_KEEP)
            bits_set(&touched, entry->kind == KIND_HARD_LINK ? entry->original : i, true);
    }
    for (uint32_t i = 0; (i = bits_find(&touched, i, true)) < touched.size; i++) {
        if (ENTRY(manifest, i)->kind == KIND_FILE)
            remember(update, i);
    }
    bits_free(&touched);
}

static void change_tree(struct update *update)
{
    partial_write_put_off(update);
    if ((update->outcome.failures > 0 && !volumes_visit(update, nursery_sweep)) ||
        !sync_new_files(update)) {
        update_fail(update, NONE, "the new files cannot be written to disk: %s", g_strerror(errno));
        update->outcome.changed = 0;
        volumes_clean(update, false);
        return;
    }
    update_open_up(update, "");
    place_all(update);
    volumes_clean(update, false);
    if (update->outcome.failures == 0)
        extras_delete(update, "");
    update_close_up(update);
    /* Last, because a folder's time moves with what is in it, and its mode may shut us out. */
    for (uint32_t i = update->manifest->entries->len; i-- > 0;) {
        const struct entry *entry = ENTRY(update->manifest, i);
        if (entry->kind == KIND_FOLDER && update->tasks[i].action != ACTION_SKIP &&
            !finish_folder(update, entry))
            update_fail(update, i, "cannot get its mode, owner or time: %s", g_strerror(errno));
    }
    if (!sync_names(update))
        update_fail(update, NONE, "the changes cannot be written to disk: %s", g_strerror(errno));
}

void update_install(struct update *update)
{
    if (count_work(update) > 0 || update->extras->len > 0 || volumes_have_partial(update))
        change_tree(update);
    index_save(&update->index, &update->beneath);
}
