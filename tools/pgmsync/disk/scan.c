/* Walks a sender's tree, reads the files that the index does not know, and makes the manifest. */
#include "tree.h"

#include "tool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 8 };

struct find {
    struct entry entry; /* a hard link's `original` is an index among the finds */
    struct fingerprint *print;
    int error;      /* from reading it */
    bool is_unread; /* the index does not know it */
    uint32_t place; /* in the manifest, or NONE */
};

struct scan {
    struct tree *tree;
    const GPtrArray *patterns;
    const atomic_bool *is_cancelled;
    struct beneath beneath;
    GStringChunk *texts;
    GArray *finds;
    GHashTable *linked; /* "device inode" to the first find that has them */
    atomic_uint next_to_read;
};

#define FIND(scan, index) (&g_array_index((scan)->finds, struct find, index))

static void leave_out(struct scan *scan, const char *path, int error)
{
    if (scan->tree->only_name != NULL || path[0] == '\0')
        tool_fail("cannot read %s/%s: %s", scan->tree->folder, path,
                  error == ESTALE ? "it keeps changing" : g_strerror(error));
    g_autofree char *cause = error == ESTALE
                                 ? g_strdup("is left out: it changed each time that it was read")
                                 : g_strconcat("cannot be read: ", g_strerror(error), NULL);
    tree_add_problem(scan->tree, path, cause);
    scan->tree->manifest->flags |= MANIFEST_PARTIAL;
}

static bool describe_link(struct scan *scan, struct entry *entry)
{
    char target[LONGEST_PATH + 1];
    const ssize_t length = readlinkat(beneath_parent(&scan->beneath, entry->path),
                                      path_name(entry->path), target, LONGEST_PATH);
    if (length <= 0)
        return false;
    entry->kind = KIND_SYMLINK;
    entry->target = g_string_chunk_insert_len(scan->texts, target, length);
    return true;
}

static void describe_file(struct scan *scan, struct find *find, const struct stat *status)
{
    if (status->st_nlink > 1) {
        g_autofree char *key =
            g_strdup_printf("%jx %jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
        find->entry.kind = KIND_HARD_LINK;
        find->entry.original = GPOINTER_TO_UINT(g_hash_table_lookup(scan->linked, key));
        if (find->entry.original != 0)
            return;
        g_hash_table_insert(scan->linked, g_steal_pointer(&key),
                            GUINT_TO_POINTER(scan->finds->len));
    }
    if (status->st_mode & (S_ISUID | S_ISGID))
        tree_add_problem(scan->tree, find->entry.path, "is sent without its set-id bit");
    find->entry.kind = KIND_FILE;
    find->print = index_find(&scan->tree->index, find->entry.path, status);
    find->is_unread = find->print == NULL;
}

/* Returns whether it is a folder to go into. */
static bool add_find(struct scan *scan, const char *path)
{
    struct stat status;
    if (!beneath_stat(&scan->beneath, path, &status)) {
        leave_out(scan, path, errno);
        return false;
    }
    if (path[0] != '\0' && path_is_excluded(scan->patterns, path, S_ISDIR(status.st_mode)))
        return false;
    if (path[0] != '\0' && path_fault(path) != NULL) {
        g_autofree char *cause = g_strconcat("is left out: it ", path_fault(path), NULL);
        tree_add_problem(scan->tree, path, cause);
        return false;
    }
    if (scan->finds->len == MOST_ENTRIES)
        tool_fail("%s has over 10,000,000 entries; send it in parts", scan->tree->folder);
    struct find find = { .entry = { .path = g_string_chunk_insert(scan->texts, path),
                                    .kind = KIND_FOLDER,
                                    .mode = status.st_mode & PLAIN_MODE_BITS,
                                    .user = status.st_uid,
                                    .group = status.st_gid,
                                    .modified = status.st_mtim } };
    if (S_ISREG(status.st_mode)) {
        describe_file(scan, &find, &status);
    } else if (S_ISLNK(status.st_mode) && !describe_link(scan, &find.entry)) {
        leave_out(scan, path, errno);
        return false;
    } else if (!S_ISLNK(status.st_mode) && !S_ISDIR(status.st_mode)) {
        tree_add_problem(scan->tree, path, "is left out: it is a device, a pipe or a socket");
        return false;
    }
    g_array_append_val(scan->finds, find);
    return S_ISDIR(status.st_mode);
}

/* NOLINTNEXTLINE(misc-no-recursion): path_fault() bounds the depth */
static void walk(struct scan *scan, const char *folder)
{
    g_autoptr(GPtrArray) names = beneath_list(&scan->beneath, folder);
    if (names == NULL)
        leave_out(scan, folder, errno);
    for (guint i = 0; names != NULL && i < names->len && !*scan->is_cancelled; i++) {
        g_autofree char *path = path_join(folder, names->pdata[i]);
        if (strcmp(path, PARTIAL_FOLDER) != 0 && add_find(scan, path))
            walk(scan, path);
    }
}

static gpointer read_files(gpointer data)
{
    struct scan *scan = data;
    struct beneath beneath;
    beneath_init(&beneath, scan->tree->root);
    for (guint i; (i = scan->next_to_read++) < scan->finds->len && !*scan->is_cancelled;) {
        struct find *find = FIND(scan, i);
        if (!find->is_unread)
            continue;
        find->print = fingerprint_read(&beneath, find->entry.path, scan->is_cancelled);
        find->error = errno;
    }
    beneath_forget(&beneath);
    return NULL;
}

static void read_in_parallel(struct scan *scan)
{
    GThread *threads[MOST_THREADS];
    const guint count = MIN(g_get_num_processors(), MOST_THREADS);
    for (guint i = 0; i < count; i++)
        threads[i] = g_thread_new("read", read_files, scan);
    for (guint i = 0; i < count; i++)
        g_thread_join(threads[i]);
    for (guint i = 0; i < scan->finds->len; i++) {
        const struct find *find = FIND(scan, i);
        if (!find->is_unread || find->print == NULL)
            continue;
        index_put(&scan->tree->index, find->entry.path, find->print);
        scan->tree->files_read++;
    }
}

static void add_pieces(struct tree *tree, const struct fingerprint *print, GHashTable *numbers)
{
    if (print->stamp.size > LARGEST_FILE ||
        print->count > MOST_PIECES - tree->manifest->pieces->len)
        tool_fail("%s has over 25,000,000 chunks, or a file of over 1 PiB; send it in parts",
                  tree->folder);
    for (const struct extent *extent = print->extents; extent < print->extents + print->count;
         extent++) {
        gpointer chunk = GUINT_TO_POINTER(NONE);
        if (!extent->is_hole &&
            !g_hash_table_lookup_extended(numbers, &extent->digest, NULL, &chunk)) {
            chunk = GUINT_TO_POINTER(
                manifest_add_chunk(tree->manifest, &extent->digest, (uint32_t)extent->length));
            g_hash_table_insert(numbers, (gpointer)&extent->digest, chunk);
        }
        manifest_add_piece(tree->manifest, GPOINTER_TO_UINT(chunk), extent->length);
        tree->bytes += extent->is_hole ? 0 : extent->length;
    }
    tree->files++;
}

static void fill_manifest(struct scan *scan)
{
    struct tree *tree = scan->tree;
    g_autoptr(GHashTable) numbers = g_hash_table_new(digest_hash, digest_equal);
    for (guint i = 0; i < scan->finds->len; i++) {
        struct find *find = FIND(scan, i);
        const struct find *file =
            find->entry.kind == KIND_HARD_LINK ? FIND(scan, find->entry.original) : find;
        if (file->entry.kind == KIND_FILE && file->print == NULL) {
            leave_out(scan, find->entry.path, file->error);
            continue;
        }
        find->place = tree->manifest->entries->len;
        find->entry.original = file->place;
        if (find->print != NULL)
            find->entry.modified = find->print->stamp.modified;
        manifest_add_entry(tree->manifest, &find->entry);
        g_ptr_array_add(tree->fingerprints, find->print);
        if (find->print != NULL)
            add_pieces(tree, find->print, numbers);
    }
}

void tree_scan(struct tree *tree, const GPtrArray *patterns, const atomic_bool *is_cancelled)
{
    struct scan scan = { .tree = tree,
                         .patterns = patterns,
                         .is_cancelled = is_cancelled,
                         .texts = g_string_chunk_new(1 << 16),
                         .finds = g_array_new(FALSE, FALSE, sizeof(struct find)),
                         .linked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
    beneath_init(&scan.beneath, tree->root);
    tree->manifest = manifest_new();
    tree->manifest->flags = tree->only_name != NULL ? MANIFEST_ONE_FILE : 0;
    for (guint i = 0; i < patterns->len; i++)
        manifest_add_pattern(tree->manifest, patterns->pdata[i]);
    (void)add_find(&scan, "");
    if (tree->only_name != NULL)
        (void)add_find(&scan, tree->only_name);
    else
        walk(&scan, "");
    read_in_parallel(&scan);
    if (*is_cancelled)
        g_clear_pointer(&tree->manifest, manifest_free);
    else
        fill_manifest(&scan);
    index_save(&tree->index, &scan.beneath);
    beneath_forget(&scan.beneath);
    g_hash_table_unref(scan.linked);
    g_array_unref(scan.finds);
    g_string_chunk_free(scan.texts);
}
