/* Compares a folder with the manifest, and decides what each entry needs. */
#include "update.h"

#include "mounts.h"

#include <errno.h>
#include <unistd.h>

struct survey {
    GHashTable *claimed; /* the files with several names that earlier entries keep */
    GHashTable *copies;  /* "original volume" to the entry that stands in for it there */
    GArray *volumes;     /* those around the entry at hand, the outermost first */
};

static bool has_content(const struct manifest *manifest, const struct entry *file,
                        const struct fingerprint *print)
{
    if (print == NULL || print->count != file->piece_count)
        return false;
    for (uint32_t i = 0; i < print->count; i++) {
        const struct piece *piece = PIECE(manifest, file->first_piece + i);
        const struct extent *extent = &print->extents[i];
        if (piece->length != extent->length || (piece->chunk == NONE) != extent->is_hole ||
            (!extent->is_hole &&
             !digest_equal(&extent->digest, &CHUNK(manifest, piece->chunk)->digest)))
            return false;
    }
    return true;
}

static enum action judge_file(struct update *update, const struct entry *entry,
                              const struct stat *status, GHashTable *claimed)
{
    struct fingerprint *print = index_find(&update->index, entry->path, status);
    if (print == NULL &&
        (print = fingerprint_read(&update->beneath, entry->path, &update->is_cancelled)) != NULL)
        index_put(&update->index, entry->path, print);
    if (!has_content(update->manifest, entry, print))
        return ACTION_MAKE;
    const bool is_same = update_has_attributes(update, entry, status);
    if (status->st_nlink == 1)
        return is_same ? ACTION_KEEP : ACTION_RETOUCH;
    /* Its other names may be outside the folder, so it is never changed in place. */
    return is_same &&
                   g_hash_table_add(claimed, g_strdup_printf("%jx %jx", (uintmax_t)status->st_dev,
                                                             (uintmax_t)status->st_ino))
               ? ACTION_KEEP
               : ACTION_MAKE;
}

static enum action judge_hard_link(struct update *update, const struct entry *link,
                                   const struct stat *status)
{
    struct stat original;
    return update->tasks[link->original].action != ACTION_MAKE &&
                   beneath_stat(&update->beneath, ENTRY(update->manifest, link->original)->path,
                                &original) &&
                   original.st_dev == status->st_dev && original.st_ino == status->st_ino
               ? ACTION_KEEP
               : ACTION_MAKE;
}

static bool may_delete(const struct update *update)
{
    return update->policy->deletes && update->manifest->flags == 0;
}

static void judge_existing_link(struct update *update, uint32_t index, const struct stat *status)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    char target[LONGEST_PATH + 1] = "";
    if (readlinkat(beneath_parent(&update->beneath, entry->path), path_name(entry->path), target,
                   LONGEST_PATH) < 0)
        return;
    if (entry->kind == KIND_SYMLINK && strcmp(target, entry->target) == 0 &&
        update_has_attributes(update, entry, status))
        update->tasks[index].action = ACTION_KEEP;
    else if (link_leads_out(entry->path, target) && !update->policy->allows_outside_links &&
             !may_delete(update))
        update_fail(update, index,
                    "is refused: a link that leads out of the folder is there already, which only "
                    "recv --delete or --outside-links replaces");
}

static void refuse_mounted(struct update *update, uint32_t index)
{
    update_fail(update, index, "is refused: something is mounted in its place");
}

static void judge_existing_folder(struct update *update, uint32_t index, const struct stat *status,
                                  struct survey *survey)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    const dev_t device = VOLUME(update, update->tasks[index].volume)->device;
    const bool is_mounted = update_is_mounted(update, entry->path, status, device);
    if (entry->kind == KIND_FOLDER) {
        if (is_mounted) {
            const uint32_t volume = volume_add(update, entry->path, status->st_dev);
            g_array_append_val(survey->volumes, volume);
        }
        struct stat retimed = *status;
        retimed.st_mtim = entry->modified;
        update->tasks[index].action = update_has_attributes(update, entry, status) ? ACTION_KEEP
                                      : update_has_attributes(update, entry, &retimed)
                                          ? ACTION_RETIME
                                          : ACTION_RETOUCH;
        return;
    }
    g_autoptr(GPtrArray) names = beneath_list(&update->beneath, entry->path);
    if (is_mounted || mounts_are_at_or_within(update->mounts, entry->path))
        refuse_mounted(update, index);
    else if (names != NULL && names->len > 0 && !may_delete(update))
        update_fail(update, index, "is refused: a folder is in its place, and is not empty");
}

static uint32_t volume_around(const struct update *update, const char *path, GArray *volumes)
{
    for (; volumes->len > 0; g_array_set_size(volumes, volumes->len - 1)) {
        const uint32_t volume = g_array_index(volumes, uint32_t, volumes->len - 1);
        if (path_is_within(path, VOLUME(update, volume)->top))
            return volume;
    }
    return 0;
}

static bool is_partial_folder(const struct update *update, uint32_t index)
{
    const char *path = ENTRY(update->manifest, index)->path;
    return strcmp(path_name(path), PARTIAL_FOLDER) == 0 &&
           path_folder_length(path) == strlen(VOLUME(update, update->tasks[index].volume)->top);
}

/* A file's first name in each other volume becomes a copy, and the rest there link to that. */
static void keep_link_within_volume(struct update *update, uint32_t index, GHashTable *copies)
{
    struct entry *link = ENTRY(update->manifest, index);
    const struct task *original = &update->tasks[link->original];
    const uint32_t volume = update->tasks[index].volume;
    if (original->action == ACTION_SKIP || original->volume == volume)
        return;
    g_autofree char *key = g_strdup_printf("%u %u", link->original, volume);
    const uint32_t copy = GPOINTER_TO_UINT(g_hash_table_lookup(copies, key));
    if (copy != 0)
        link->original = copy;
    else if (manifest_make_copy(update->manifest, index))
        g_hash_table_insert(copies, g_steal_pointer(&key), GUINT_TO_POINTER(index));
}

static void judge(struct update *update, uint32_t index, bool is_in_new_folder,
                  struct survey *survey)
{
    const struct entry *entry = ENTRY(update->manifest, index);
    struct task *task = &update->tasks[index];
    struct stat status;
    task->action = ACTION_MAKE;
    task->volume = volume_around(update, entry->path, survey->volumes);
    update->outcome.changed++;
    if (entry->kind == KIND_HARD_LINK)
        keep_link_within_volume(update, index, survey->copies);
    if (is_partial_folder(update, index))
        update_fail(update, index, "is refused: it is where a receiver keeps unfinished files");
    else if (entry->kind == KIND_SYMLINK && !update->policy->allows_outside_links &&
             link_leads_out(entry->path, entry->target))
        update_fail(update, index,
                    "is refused: it is a link that may lead out of the folder, which only recv "
                    "--outside-links allows");
    else if (entry->kind == KIND_HARD_LINK && update->tasks[entry->original].action == ACTION_SKIP)
        update_fail(update, index, "is a hard link to a file that is not stored");
    else if (is_in_new_folder || !beneath_stat(&update->beneath, entry->path, &status))
        return;
    else if (S_ISLNK(status.st_mode))
        judge_existing_link(update, index, &status);
    else if (S_ISDIR(status.st_mode))
        judge_existing_folder(update, index, &status, survey);
    else if (S_ISREG(status.st_mode) && entry->kind == KIND_FILE)
        task->action = (uint8_t)judge_file(update, entry, &status, survey->claimed);
    else if (entry->kind == KIND_HARD_LINK)
        task->action = (uint8_t)judge_hard_link(update, entry, &status);
    if (task->action == ACTION_MAKE && g_hash_table_contains(update->mounts, entry->path))
        refuse_mounted(update, index);
    update->outcome.changed -= task->action == ACTION_KEEP || task->action == ACTION_RETIME;
}

static void judge_extras(struct update *update)
{
    if (update->manifest->flags & MANIFEST_ONE_FILE ||
        (!update->policy->deletes && !update->must_delete))
        return;
    extras_find(update);
    if (update->extras->len == 0 || may_delete(update))
        return;
    update_fail(update, NONE, "%s is not the sender's, and stays: %s",
                (const char *)update->extras->pdata[0],
                update->policy->deletes ? "the sender could not read all of its tree"
                                        : "only recv --delete allows deleting");
    g_ptr_array_set_size(update->extras, 0);
}

void update_survey(struct update *update, const char *folder)
{
    const struct manifest *manifest = update->manifest;
    g_autoptr(GHashTable) claimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) volumes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct survey survey = { claimed, copies, volumes };
    const char *skipped = NULL;
    const char *new_folder = NULL;
    struct stat root = { 0 };
    (void)fstat(update->beneath.root, &root);
    index_load(&update->index, folder);
    update->mounts = mounts_find(&update->beneath, folder);
    (void)volume_add(update, "", root.st_dev);
    /* Others may let this user write to their folder, but not set its mode or time. */
    if (!(manifest->flags & MANIFEST_ONE_FILE) && (root.st_uid == geteuid() || geteuid() == 0))
        judge(update, 0, false, &survey);
    for (uint32_t i = 1; i < manifest->entries->len && !update->is_cancelled; i++) {
        const struct entry *entry = ENTRY(manifest, i);
        if (path_is_within(entry->path, skipped))
            continue;
        const bool is_new = path_is_within(entry->path, new_folder);
        if (!path_is_excluded(update->policy->patterns, entry->path, entry->kind == KIND_FOLDER))
            judge(update, i, is_new, &survey);
        if (update->tasks[i].action == ACTION_SKIP)
            skipped = entry->path;
        else if (update->tasks[i].action == ACTION_MAKE && !is_new)
            new_folder = entry->path;
    }
    judge_extras(update);
    update->outcome.deleted = update->is_dry_run ? update->extras->len : 0;
}
