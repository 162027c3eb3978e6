/* Nothing can be renamed or linked into another volume, so each has its own PARTIAL_FOLDER. Only
 * one of those is open at a time, however many there are. */
#include "update.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

uint32_t volume_add(struct update *update, const char *top, dev_t device)
{
    const struct volume volume = { .top = top, .device = device };
    g_array_append_val(update->volumes, volume);
    return update->volumes->len - 1;
}

char *volume_partial_path(const struct volume *volume)
{
    return path_join(volume->top, PARTIAL_FOLDER);
}

void volume_leave(struct update *update)
{
    beneath_forget(&update->nursery);
    close_if_open(&update->nursery.root);
    close_if_open(&update->partial);
}

bool volume_enter(struct update *update, uint32_t index)
{
    if (update->partial >= 0 && update->open_volume == index)
        return true;
    volume_leave(update);
    update->open_volume = index;
    g_autofree char *path = volume_partial_path(VOLUME(update, index));
    struct stat status;
    update->partial = beneath_open(&update->beneath, path, O_RDONLY | O_DIRECTORY);
    if (update->partial < 0)
        return false;
    if (fstat(update->partial, &status) != 0 || status.st_uid != geteuid() ||
        fchmod(update->partial, 0700 | (status.st_mode & S_ISGID)) != 0) {
        close_if_open(&update->partial);
        errno = EPERM;
        return false;
    }
    (void)nursery_open(update);
    return true;
}

static int make_at(int top)
{
    return mkdirat(top, PARTIAL_FOLDER, 0700);
}

static int remove_at(int top)
{
    return unlinkat(top, PARTIAL_FOLDER, AT_REMOVEDIR);
}

/* A read-only top is open only for this moment, since the transfer may never come to its end. */
static bool change_top(struct update *update, const struct volume *volume, int (*change)(int top))
{
    g_autofree char *path = volume_partial_path(volume);
    int top = beneath_parent(&update->beneath, path);
    if (top < 0 || change(top) == 0)
        return top >= 0;
    struct stat status;
    if (errno != EACCES || fstat(top, &status) != 0)
        return false;
    const mode_t mode = status.st_mode & ALL_MODE_BITS;
    if (!change_mode(top, mode | S_IRWXU)) {
        errno = EACCES;
        return false;
    }
    const bool is_done = change(top) == 0;
    const int error = errno;
    (void)change_mode(top, mode);
    errno = error;
    return is_done;
}

/* Returns NULL, or the cause to g_free(). */
static char *prepare(struct update *update, uint32_t index, bool is_needed)
{
    struct volume *volume = VOLUME(update, index);
    if (is_needed && !change_top(update, volume, make_at) && errno != EEXIST)
        return g_strconcat("cannot write to the folder: ", g_strerror(errno), NULL);
    volume->has_partial = volume_enter(update, index);
    return is_needed && !volume->has_partial
               ? g_strdup(PARTIAL_FOLDER " is in the way: it is not a folder of this user's")
               : NULL;
}

static bool is_staged(const struct update *update, uint32_t entry)
{
    const enum kind kind = ENTRY(update->manifest, entry)->kind;
    return update->tasks[entry].action == ACTION_MAKE && (kind == KIND_FILE || kind == KIND_FOLDER);
}

bool volumes_prepare(struct update *update)
{
    const guint entries = update->manifest->entries->len;
    struct bits needed = bits_new(update->volumes->len);
    for (uint32_t i = 0; i < entries && !update->is_dry_run; i++) {
        if (is_staged(update, i))
            bits_set(&needed, update->tasks[i].volume, true);
    }
    for (uint32_t i = 1; i < update->volumes->len; i++)
        g_free(prepare(update, i, bits_has(&needed, i)));
    /* A top may be another user's. What goes beneath it then waits in the root's, to be copied. */
    for (uint32_t i = 0; i < entries && !update->is_dry_run; i++) {
        if (is_staged(update, i) && !VOLUME(update, update->tasks[i].volume)->has_partial) {
            update->tasks[i].volume = 0;
            bits_set(&needed, 0, true);
        }
    }
    g_autofree char *cause = prepare(update, 0, bits_has(&needed, 0));
    bits_free(&needed);
    if (cause != NULL)
        update_fail(update, NONE, "%s", cause);
    return cause == NULL;
}

bool volumes_have_partial(const struct update *update)
{
    for (uint32_t i = 0; i < update->volumes->len; i++) {
        if (VOLUME(update, i)->has_partial)
            return true;
    }
    return false;
}

bool volumes_visit(struct update *update, bool (*visit)(struct update *update))
{
    for (uint32_t i = 0; i < update->volumes->len; i++) {
        if (VOLUME(update, i)->has_partial && (!volume_enter(update, i) || !visit(update)))
            return false;
    }
    return true;
}

static void empty_partial(struct update *update, const struct volume *volume)
{
    nursery_remove(update);
    g_autofree char *path = volume_partial_path(volume);
    g_autoptr(GPtrArray) names = beneath_list(&update->beneath, path);
    for (guint i = 0; names != NULL && i < names->len; i++)
        (void)unlinkat(update->partial, names->pdata[i], 0);
}

void volumes_clean(struct update *update, bool keeps_files)
{
    close_if_open(&update->fd);
    for (uint32_t i = 0; i < update->volumes->len && !update->is_dry_run; i++) {
        struct volume *volume = VOLUME(update, i);
        if (!volume->has_partial)
            continue;
        if (!keeps_files && volume_enter(update, i))
            empty_partial(update, volume);
        (void)change_top(update, volume, remove_at);
        volume->has_partial = false;
    }
    volume_leave(update);
}
