#include "tree.h"

#include "progress.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static void clear_problem(gpointer data)
{
    const struct problem *problem = data;
    g_free(problem->path);
    g_free(problem->cause);
}

void tree_open(struct tree *tree, const char *path)
{
    struct stat status;
    *tree = (struct tree){ .folder = realpath(path, NULL) };
    if (tree->folder == NULL || stat(tree->folder, &status) != 0)
        tool_fail("cannot read %s: %s", path, g_strerror(errno));
    if (S_ISREG(status.st_mode)) {
        g_autofree char *file = tree->folder;
        tree->only_name = g_path_get_basename(file);
        tree->folder = g_path_get_dirname(file);
    } else if (!S_ISDIR(status.st_mode)) {
        tool_fail("%s is neither a folder nor a file; pgmcat sends pipes and devices", path);
    }
    tree->root =
        open(tree->folder, (tree->only_name ? O_PATH : O_RDONLY) | O_DIRECTORY | O_CLOEXEC);
    if (tree->root < 0)
        tool_fail("cannot read %s: %s", path, g_strerror(errno));
    tree->fingerprints = g_ptr_array_new();
    tree->problems = g_array_new(FALSE, FALSE, sizeof(struct problem));
    g_array_set_clear_func(tree->problems, clear_problem);
    index_load(&tree->index, tree->folder);
}

void tree_close(struct tree *tree)
{
    struct beneath beneath;
    beneath_init(&beneath, tree->root);
    index_save(&tree->index, &beneath);
    beneath_forget(&beneath);
    index_clear(&tree->index);
    manifest_free(tree->manifest);
    g_ptr_array_unref(tree->fingerprints);
    g_array_unref(tree->problems);
    g_free(tree->folder);
    g_free(tree->only_name);
    close_if_open(&tree->root);
}

void tree_add_problem(struct tree *tree, const char *path, const char *cause)
{
    const struct problem problem = { g_strdup(path), g_strdup(cause) };
    g_array_append_val(tree->problems, problem);
    complain("%s %s", path, cause);
}

void tree_note_change(struct tree *tree, uint32_t entry, const char *cause)
{
    struct fingerprint *print = tree->fingerprints->pdata[entry];
    if (!print->is_current)
        return;
    /* Its stamp may be the same, as after a write through a mapping. */
    print->is_current = false;
    print->is_doubtful = tree->index.has_changed = true;
    tree_add_problem(tree, ENTRY(tree->manifest, entry)->path, cause);
}

bool tree_is_stale(const struct tree *tree, uint32_t entry, const struct stat *file)
{
    const struct fingerprint *print = tree->fingerprints->pdata[entry];
    struct stamp stamp = print->stamp;
    stamp.changed = file->st_ctim; /* which a new link or mode moves too */
    return !stamp_matches(&stamp, file);
}

void tree_check_again(struct tree *tree)
{
    struct beneath beneath;
    beneath_init(&beneath, tree->root);
    for (uint32_t i = 0; i < tree->manifest->entries->len; i++) {
        const struct entry *entry = ENTRY(tree->manifest, i);
        struct stat file;
        if (entry->kind == KIND_FILE &&
            (!beneath_stat(&beneath, entry->path, &file) || tree_is_stale(tree, i, &file)))
            tree_note_change(tree, i, CHANGED_WHILE_SENT);
    }
    beneath_forget(&beneath);
}
