/* Folders that are new to a host grow out of sight, with their small files under their real names,
 * so that one rename puts all of that in place. Whatever is in the nursery then goes with it, so it
 * is swept of all that this update does not want there, and each file is written afresh. */
#include "update.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NURSERY "new"

static bool is_written_at_once(const struct manifest *manifest, const struct entry *file)
{
    return file->piece_count == 0 ||
           (file->piece_count == 1 && PIECE(manifest, file->first_piece)->chunk != NONE);
}

void nursery_plan(struct update *update)
{
    const char *new_folder = NULL;
    for (uint32_t i = 1; i < update->manifest->entries->len; i++) {
        const struct entry *entry = ENTRY(update->manifest, i);
        if (update->tasks[i].action != ACTION_MAKE)
            continue;
        const bool is_inside = path_is_within(entry->path, new_folder);
        if (entry->kind == KIND_FOLDER && !is_inside)
            new_folder = entry->path;
        update->tasks[i].is_nursed =
            entry->kind == KIND_FOLDER ||
            (is_inside && entry->kind == KIND_FILE && is_written_at_once(update->manifest, entry));
    }
}

bool nursery_open(struct update *update)
{
    if (update->nursery.root < 0 && update->partial >= 0)
        update->nursery.root =
            openat(update->partial, NURSERY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return update->nursery.root >= 0;
}

static bool is_wanted(const struct update *update, uint32_t entry, const struct stat *status)
{
    if (entry == NONE || update->tasks[entry].action == ACTION_SKIP)
        return false;
    return ENTRY(update->manifest, entry)->kind == KIND_FOLDER
               ? S_ISDIR(status->st_mode)
               : S_ISREG(status->st_mode) && update->tasks[entry].is_nursed &&
                     update->tasks[entry].volume == update->open_volume;
}

/* NOLINTNEXTLINE(misc-no-recursion): beneath.h bounds the length of a path */
static bool sweep(struct update *update, const char *folder, bool keeps)
{
    struct beneath *nursery = &update->nursery;
    g_autoptr(GPtrArray) names = beneath_list(nursery, folder);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = path_join(folder, names->pdata[i]);
        const uint32_t entry = keeps ? manifest_find(update->manifest, path) : NONE;
        struct stat status;
        if (!beneath_stat(nursery, path, &status))
            return false;
        const bool stays = is_wanted(update, entry, &status);
        const bool is_folder = S_ISDIR(status.st_mode);
        if (is_folder && !sweep(update, path, stays))
            return false;
        if (stays && !is_folder)
            partial_add_leftover(update, entry, &status);
        if (!stays && !update->is_dry_run &&
            unlinkat(beneath_parent(nursery, path), path_name(path),
                     is_folder ? AT_REMOVEDIR : 0) != 0)
            return false;
    }
    return names != NULL;
}

bool nursery_sweep(struct update *update)
{
    return !nursery_open(update) || sweep(update, "", true);
}

static bool make_one(struct beneath *nursery, const char *path)
{
    const int parent = beneath_parent(nursery, path);
    return parent >= 0 && (mkdirat(parent, path_name(path), 0700) == 0 || errno == EEXIST);
}

static bool make_with_parents(struct beneath *nursery, const char *path)
{
    if (make_one(nursery, path))
        return true;
    for (const char *slash = path; (slash = strchr(slash, '/')) != NULL; slash++) {
        g_autofree char *parent = g_strndup(path, (gsize)(slash - path));
        if (!make_one(nursery, parent))
            return false;
    }
    return make_one(nursery, path);
}

static bool make_nursery(struct update *update)
{
    return update->nursery.root >= 0 ||
           ((mkdirat(update->partial, NURSERY, 0700) == 0 || errno == EEXIST) &&
            nursery_open(update));
}

bool nursery_make_folders(struct update *update)
{
    for (uint32_t i = 1; i < update->manifest->entries->len; i++) {
        const struct entry *entry = ENTRY(update->manifest, i);
        if (!update->tasks[i].is_nursed || entry->kind != KIND_FOLDER)
            continue;
        if (!volume_enter(update, update->tasks[i].volume) || !make_nursery(update))
            return false;
        if (!make_with_parents(&update->nursery, entry->path))
            update_fail(update, i, "cannot be made: %s", g_strerror(errno));
    }
    return true;
}

static int create(struct beneath *nursery, const struct entry *file)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const int parent = beneath_parent(nursery, file->path);
    const char *name = path_name(file->path);
    const int fd = parent >= 0 ? openat(parent, name, flags, file->mode) : -1;
    return fd < 0 && errno == EEXIST && unlinkat(parent, name, 0) == 0
               ? openat(parent, name, flags, file->mode)
               : fd;
}

bool nursery_write(struct update *update, uint32_t entry, const uint8_t *data)
{
    const struct entry *file = ENTRY(update->manifest, entry);
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, file->modified };
    struct stat status;
    int fd =
        volume_enter(update, update->tasks[entry].volume) ? create(&update->nursery, file) : -1;
    /* Most files are born with the right mode and owner. */
    if (fd < 0 || !write_exactly(fd, data, file->size, 0) || futimens(fd, times) != 0 ||
        fstat(fd, &status) != 0 ||
        (!update_has_attributes(update, file, &status) &&
         (!update_set_attributes(update, file, fd) || fstat(fd, &status) != 0))) {
        close_if_open(&fd);
        return false;
    }
    update->tasks[entry].stamp = stamp_of(&status);
    update->tasks[entry].has_stamp = true;
    return close(fd) == 0;
}

void nursery_remove(struct update *update)
{
    beneath_forget(&update->nursery);
    if (nursery_open(update) && sweep(update, "", false))
        (void)unlinkat(update->partial, NURSERY, AT_REMOVEDIR);
}
