/* What the steps of an update share. */
#include "update.h"

#include "progress.h"

#include <fcntl.h>
#include <unistd.h>

enum { FAILURES_SHOWN = 20 };

struct opened {
    char *folder;
    mode_t mode;
};

struct update *update_new(const struct policy *policy, struct manifest *manifest, int root)
{
    struct update *update = g_new0(struct update, 1);
    update->policy = policy;
    update->manifest = manifest;
    update->tasks = g_new0(struct task, manifest->entries->len);
    update->extras = g_ptr_array_new_with_free_func(g_free);
    update->put_off = g_ptr_array_new_with_free_func(g_free);
    update->volumes = g_array_new(FALSE, FALSE, sizeof(struct volume));
    update->leftovers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    update->opened = g_array_new(FALSE, FALSE, sizeof(struct opened));
    update->lacking = bits_new(manifest->chunks->len);
    update->partial = update->fd = -1;
    beneath_init(&update->beneath, root);
    beneath_init(&update->nursery, -1);
    return update;
}

void update_free(struct update *update)
{
    close_if_open(&update->fd);
    volume_leave(update);
    beneath_forget(&update->beneath);
    index_clear(&update->index);
    bits_free(&update->written);
    bits_free(&update->lacking);
    g_ptr_array_unref(update->extras);
    g_ptr_array_unref(update->put_off);
    g_clear_pointer(&update->mounts, g_hash_table_unref);
    g_array_unref(update->volumes);
    g_array_unref(update->leftovers);
    g_array_unref(update->opened);
    g_free(update->tasks);
    g_free(update);
}

void update_fail(struct update *update, uint32_t entry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *path = entry != NONE ? ENTRY(update->manifest, entry)->path : NULL;
    g_autofree char *cause =
        path != NULL ? g_strconcat(path[0] ? path : "the folder", " ", text, NULL) : g_strdup(text);
    if (entry != NONE) {
        update->outcome.changed -= update->tasks[entry].action >= ACTION_RETOUCH;
        update->tasks[entry].action = ACTION_SKIP;
    }
    outcome_fail(&update->outcome, cause);
    if (update->outcome.failures <= FAILURES_SHOWN)
        complain("%s", cause);
}

bool update_has_attributes(const struct update *update, const struct entry *entry,
                           const struct stat *status)
{
    /* A folder's set-id bits are this host's business. */
    const mode_t bits = entry->kind == KIND_FOLDER ? PLAIN_MODE_BITS : ALL_MODE_BITS;
    return time_equal(entry->modified, status->st_mtim) &&
           (entry->kind == KIND_SYMLINK || (status->st_mode & bits) == entry->mode) &&
           (!update->policy->sets_owners ||
            (status->st_uid == entry->user && status->st_gid == entry->group));
}

bool update_set_attributes(const struct update *update, const struct entry *entry, int fd)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, entry->modified };
    return (!update->policy->sets_owners || fchown(fd, entry->user, entry->group) == 0) &&
           fchmod(fd, entry->mode) == 0 && futimens(fd, times) == 0;
}

bool change_mode(int fd, mode_t mode)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fchmodat(fd, ".", mode, 0) == 0 || chmod(path, mode) == 0;
}

static int open_folder(struct update *update, const char *folder)
{
    return folder[0] != '\0' ? beneath_open(&update->beneath, folder, O_PATH | O_DIRECTORY)
                             : dup(update->beneath.root);
}

static bool gets_mode_from_manifest(const struct update *update, const char *folder)
{
    const uint32_t entry = manifest_find(update->manifest, folder);
    return entry != NONE && ENTRY(update->manifest, entry)->kind == KIND_FOLDER &&
           update->tasks[entry].action != ACTION_SKIP;
}

void update_open_up(struct update *update, const char *folder)
{
    struct stat status;
    int fd = open_folder(update, folder);
    if (fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
        change_mode(fd, (status.st_mode & ALL_MODE_BITS) | S_IRWXU) &&
        !gets_mode_from_manifest(update, folder)) {
        const struct opened opened = { g_strdup(folder), status.st_mode & ALL_MODE_BITS };
        g_array_append_val(update->opened, opened);
    }
    close_if_open(&fd);
}

void update_close_up(struct update *update)
{
    for (guint i = update->opened->len; i-- > 0;) {
        const struct opened *opened = &g_array_index(update->opened, struct opened, i);
        int fd = open_folder(update, opened->folder);
        if (fd >= 0)
            (void)change_mode(fd, opened->mode);
        close_if_open(&fd);
        g_free(opened->folder);
    }
    g_array_set_size(update->opened, 0);
}

/* A subvolume is in no table, and an overlay's files have devices of their own. */
bool update_is_mounted(const struct update *update, const char *path, const struct stat *status,
                       dev_t outer_device)
{
    return (S_ISDIR(status->st_mode) && status->st_dev != outer_device) ||
           g_hash_table_contains(update->mounts, path);
}
