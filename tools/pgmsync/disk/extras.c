/* What a receiver's folder holds and the manifest does not. */
#include "update.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool is_protected(const struct update *update, const char *path, bool is_folder)
{
    return path_fault(path) != NULL ||
           path_is_excluded(update->policy->patterns, path, is_folder) ||
           path_is_excluded(update->manifest->patterns, path, is_folder);
}

/* Returns whether all in the folder is to go. Leaves alone whatever is mounted, unless the manifest
 * names it as a folder. */
/* NOLINTNEXTLINE(misc-no-recursion): path_fault() bounds the depth */
static bool search(struct update *update, const char *folder, dev_t device, bool is_top)
{
    g_autoptr(GPtrArray) names = beneath_list(&update->beneath, folder);
    bool is_emptied = true;
    for (guint i = 0; names != NULL && i < names->len && !update->is_cancelled; i++) {
        g_autofree char *path = path_join(folder, names->pdata[i]);
        const uint32_t entry = manifest_find(update->manifest, path);
        const enum action action = entry != NONE ? update->tasks[entry].action : ACTION_SKIP;
        struct stat status;
        if (entry != NONE &&
            (action == ACTION_SKIP ||
             (action != ACTION_MAKE && ENTRY(update->manifest, entry)->kind != KIND_FOLDER)))
            continue;
        if ((is_top && strcmp(names->pdata[i], PARTIAL_FOLDER) == 0) ||
            !beneath_stat(&update->beneath, path, &status))
            continue;
        const bool is_mounted = update_is_mounted(update, path, &status, device);
        const bool is_folder = S_ISDIR(status.st_mode);
        const bool is_named = entry != NONE && ENTRY(update->manifest, entry)->kind == KIND_FOLDER;
        const bool stays =
            (entry == NONE && is_protected(update, path, is_folder)) || (is_mounted && !is_named);
        if (stays || (is_folder && !search(update, path, status.st_dev, is_mounted)))
            is_emptied = false;
        else if (entry == NONE)
            g_ptr_array_add(update->extras, g_steal_pointer(&path));
    }
    return is_emptied;
}

void extras_find(struct update *update)
{
    (void)search(update, "", VOLUME(update, 0)->device, true);
}

static bool delete_one(struct update *update, const char *path)
{
    const int parent = beneath_parent(&update->beneath, path);
    return parent >= 0 &&
           (unlinkat(parent, path_name(path), 0) == 0 ||
            (errno == EISDIR && unlinkat(parent, path_name(path), AT_REMOVEDIR) == 0));
}

static void delete_extra(struct update *update, const char *path)
{
    bool is_gone = delete_one(update, path);
    if (!is_gone && errno == EACCES) {
        g_autofree char *folder = g_strndup(path, path_folder_length(path));
        update_open_up(update, folder);
        is_gone = delete_one(update, path);
    }
    if (is_gone)
        update->outcome.deleted++;
    else if (errno != ENOENT && errno != ENOTDIR)
        update_fail(update, NONE, "%s cannot be deleted: %s", path, g_strerror(errno));
}

/* Around a path of the manifest, they are in its order. */
static guint first_within(const GPtrArray *extras, const char *prefix)
{
    guint low = 0;
    for (guint high = extras->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (path_compare(extras->pdata[middle], prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void extras_delete(struct update *update, const char *within)
{
    const GPtrArray *extras = update->extras;
    g_autofree char *prefix = path_join(within, "");
    for (guint i = first_within(extras, prefix);
         i < extras->len && g_str_has_prefix(extras->pdata[i], prefix); i++)
        delete_extra(update, extras->pdata[i]);
    beneath_forget(&update->beneath);
}
