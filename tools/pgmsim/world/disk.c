#include "world/disk.h"

#include "base/numbers.h"
#include "world/sim.h"

#include <errno.h>

enum { SECTOR = 512, LARGEST_FILE = 1 << 30, USUAL_LATENCY_US = 20 };

typedef struct file {
    GByteArray *bytes;
    GByteArray *synced;
    size_t clean; /* the two agree up to here */
    uint64_t number;
    bool is_locked;
    unsigned references;
} file;

typedef struct handle {
    file *file;
    char *path;
    uint64_t life;
    bool has_lock;
} handle;

typedef struct memory_disk {
    sim_disk shown;
    GTree *names; /* these two: from a path to a file */
    GTree *synced_names;
    GPtrArray *handles;
    uint64_t random;
    uint64_t life;
} memory_disk;

static file *retain(file *it)
{
    it->references++;
    return it;
}

static void release(void *data)
{
    file *it = data;
    if (--it->references > 0)
        return;
    g_byte_array_unref(it->bytes);
    g_byte_array_unref(it->synced);
    g_free(it);
}

static int compare_paths(const void *a, const void *b, void *unused)
{
    (void)unused;
    return strcmp(a, b);
}

static GTree *new_names(void)
{
    return g_tree_new_full(compare_paths, NULL, g_free, release);
}

static void set_name(GTree *names, const char *path, file *it)
{
    if (it)
        g_tree_insert(names, g_strdup(path), retain(it));
    else
        g_tree_remove(names, path);
}

static gboolean add_path(void *path, void *value, void *paths)
{
    (void)value;
    g_ptr_array_add(paths, g_strdup(path));
    return FALSE;
}

/* Those that are there now, and then those that were synced. */
static GPtrArray *all_paths(memory_disk *disk)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_tree_foreach(disk->names, add_path, paths);
    g_tree_foreach(disk->synced_names, add_path, paths);
    return paths;
}

/* NULL unless the path is in that folder. */
static const char *name_in(const char *folder, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return strcmp(folder, ".") == 0 ? path : NULL;
    const size_t length = strlen(folder);
    return g_str_has_prefix(path, folder) && path + length <= slash + 1 &&
                   path + length + strspn(path + length, "/") == slash + 1
               ? slash + 1
               : NULL;
}

/* Counts a change, and says whether it is still made. */
static bool may_change(memory_disk *disk)
{
    if (disk->shown.is_frozen)
        return false;
    if (disk->shown.freezes_in > 0 && --disk->shown.freezes_in == 0)
        disk->shown.is_frozen = true;
    return true;
}

static handle *handle_of(pgm_disk *self, int number)
{
    const memory_disk *disk = (memory_disk *)self;
    handle *it = disk->handles->pdata[number];
    return !disk->shown.is_frozen && it->life == disk->life ? it : NULL;
}

static void resize(GByteArray *bytes, size_t size)
{
    const size_t before = bytes->len;
    g_byte_array_set_size(bytes, (guint)size);
    if (size > before)
        memset(bytes->data + before, 0, size - before);
}

static int open_file(pgm_disk *self, const char *path, pgm_file_mode mode)
{
    memory_disk *disk = (memory_disk *)self;
    file *it = g_tree_lookup(disk->names, path);
    if (disk->shown.is_frozen)
        return -EIO;
    if (!it && mode == PGM_FILE_READ)
        return -ENOENT;
    if (!it) {
        may_change(disk);
        it = g_new(file, 1);
        *it = (file){ g_byte_array_new(), g_byte_array_new(), .number = sim_random(&disk->random) };
        set_name(disk->names, path, it);
    }
    handle *made = g_new(handle, 1);
    *made = (handle){ retain(it), g_strdup(path), disk->life, false };
    guint number;
    if (!g_ptr_array_find(disk->handles, NULL, &number)) {
        number = disk->handles->len;
        g_ptr_array_add(disk->handles, NULL);
    }
    disk->handles->pdata[number] = made;
    return (int)number;
}

static void close_file(pgm_disk *self, int number)
{
    handle *it = g_steal_pointer(&((memory_disk *)self)->handles->pdata[number]);
    it->file->is_locked &= !it->has_lock;
    release(it->file);
    g_free(it->path);
    g_free(it);
}

static int64_t read_file(pgm_disk *self, int number, void *bytes, size_t length, uint64_t offset)
{
    sim_disk *shown = (sim_disk *)self;
    const handle *it = handle_of(self, number);
    if (!it)
        return -EIO;
    const GByteArray *all = it->file->bytes;
    if (offset >= all->len || length == 0)
        return 0;
    length = pgm_min(length, all->len - offset);
    if (g_strcmp0(shown->bad_path, it->path) == 0 && offset + length > shown->bad_offset &&
        offset < shown->bad_offset + shown->bad_length)
        return -EIO;
    memcpy(bytes, all->data + offset, length);
    shown->bytes_read += length;
    return (int64_t)length;
}

static gboolean add_size(void *path, void *it, void *sum)
{
    (void)path;
    *(uint64_t *)sum += ((file *)it)->bytes->len;
    return FALSE;
}

/* How large this file may become. */
static uint64_t largest_size(memory_disk *disk, const file *it)
{
    uint64_t used = 0;
    if (disk->shown.capacity == 0)
        return LARGEST_FILE;
    g_tree_foreach(disk->names, add_size, &used);
    return it->bytes->len + disk->shown.capacity - pgm_min(used, disk->shown.capacity);
}

static int write_file(pgm_disk *self, int number, const struct iovec *pieces, size_t count,
                      uint64_t offset)
{
    memory_disk *disk = (memory_disk *)self;
    const handle *it = handle_of(self, number);
    if (!it || disk->shown.write_error)
        return it ? -disk->shown.write_error : -EIO;
    uint64_t end = offset;
    for (size_t i = 0; i < count; i++)
        end += pieces[i].iov_len;
    uint64_t reached = pgm_clamp(largest_size(disk, it->file), offset, end);
    may_change(disk);
    if (disk->shown.is_frozen)
        reached = offset + sim_random(&disk->random) % (reached - offset + 1);
    GByteArray *bytes = it->file->bytes;
    it->file->clean = pgm_min(it->file->clean, pgm_min(offset, bytes->len));
    if (reached > offset && reached > bytes->len)
        resize(bytes, reached);
    for (size_t step; offset < reached; offset += step, pieces++) {
        step = pgm_min(pieces->iov_len, reached - offset);
        if (step > 0)
            memcpy(bytes->data + offset, pieces->iov_base, step);
    }
    if (disk->shown.is_frozen)
        return -EIO;
    return reached < end ? -ENOSPC : 0;
}

static void settle(file *it)
{
    const size_t size = it->bytes->len;
    resize(it->synced, size);
    if (it->clean < size)
        memcpy(it->synced->data + it->clean, it->bytes->data + it->clean, size - it->clean);
    it->clean = size;
}

static int sync_file(pgm_disk *self, int number)
{
    memory_disk *disk = (memory_disk *)self;
    const handle *it = handle_of(self, number);
    if (!it || disk->shown.sync_error)
        return it ? -disk->shown.sync_error : -EIO;
    may_change(disk);
    settle(it->file);
    disk->shown.syncs++;
    return 0;
}

static int64_t size_of_file(pgm_disk *self, int number)
{
    const handle *it = handle_of(self, number);
    return it ? (int64_t)it->file->bytes->len : -EIO;
}

static int truncate_file(pgm_disk *self, int number, uint64_t size)
{
    const handle *it = handle_of(self, number);
    if (!it || size > LARGEST_FILE)
        return -EIO;
    may_change((memory_disk *)self);
    it->file->clean = pgm_min(it->file->clean, size);
    resize(it->file->bytes, size);
    return 0;
}

static int lock_file(pgm_disk *self, int number)
{
    handle *it = handle_of(self, number);
    if (!it || (it->file->is_locked && !it->has_lock))
        return it ? -EWOULDBLOCK : -EIO;
    it->file->is_locked = it->has_lock = true;
    return 0;
}

/* Every folder is always there. */
static int make_folder(pgm_disk *self, const char *folder)
{
    (void)folder;
    return ((sim_disk *)self)->is_frozen ? -EIO : 0;
}

static int list_folder(pgm_disk *self, const char *folder, pgm_name_visitor *visit, void *visitor)
{
    memory_disk *disk = (memory_disk *)self;
    if (disk->shown.is_frozen)
        return -EIO;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_tree_foreach(disk->names, add_path, paths);
    /* Backwards, so that nobody can rely on the order. */
    for (guint i = paths->len; i-- > 0;) {
        const char *name = name_in(folder, paths->pdata[i]);
        if (name)
            visit(visitor, name);
    }
    return 0;
}

static int rename_file(pgm_disk *self, const char *from, const char *to)
{
    memory_disk *disk = (memory_disk *)self;
    file *it = g_tree_lookup(disk->names, from);
    if (!may_change(disk))
        return -EIO;
    if (!it)
        return -ENOENT;
    if (to)
        set_name(disk->names, to, it);
    if (g_strcmp0(from, to) != 0)
        set_name(disk->names, from, NULL);
    return 0;
}

static int remove_file(pgm_disk *self, const char *path)
{
    return rename_file(self, path, NULL);
}

static int sync_folder(pgm_disk *self, const char *folder)
{
    memory_disk *disk = (memory_disk *)self;
    if (disk->shown.sync_error)
        return -disk->shown.sync_error;
    if (!may_change(disk))
        return -EIO;
    g_autoptr(GPtrArray) paths = all_paths(disk);
    for (guint i = 0; i < paths->len; i++) {
        if (name_in(folder, paths->pdata[i]))
            set_name(disk->synced_names, paths->pdata[i],
                     g_tree_lookup(disk->names, paths->pdata[i]));
    }
    return 0;
}

static uint64_t cache_life(pgm_disk *self, int number)
{
    const handle *it = handle_of(self, number);
    return it ? (it->file->number + 2 * it->life) | 1 : 0;
}

static uint64_t draw(pgm_disk *self)
{
    return sim_random(&((memory_disk *)self)->random) | 1;
}

sim_disk *sim_disk_new(uint64_t seed)
{
    memory_disk *disk = g_new(memory_disk, 1);
    *disk = (memory_disk){ .shown.calls = { .open = open_file,
                                            .close = close_file,
                                            .read = read_file,
                                            .write = write_file,
                                            .sync = sync_file,
                                            .size = size_of_file,
                                            .truncate = truncate_file,
                                            .lock = lock_file,
                                            .make_folder = make_folder,
                                            .list = list_folder,
                                            .rename = rename_file,
                                            .remove = remove_file,
                                            .sync_folder = sync_folder,
                                            .cache_life = cache_life,
                                            .random = draw,
                                            .latency_us = USUAL_LATENCY_US },
                           .names = new_names(),
                           .synced_names = new_names(),
                           .handles = g_ptr_array_new(),
                           .random = ~seed };
    return &disk->shown;
}

void sim_disk_free(sim_disk *shown)
{
    memory_disk *disk = (memory_disk *)shown;
    for (guint number = 0; number < disk->handles->len; number++) {
        if (disk->handles->pdata[number])
            close_file(&shown->calls, (int)number);
    }
    g_ptr_array_unref(disk->handles);
    g_tree_unref(disk->names);
    g_tree_unref(disk->synced_names);
    g_free(disk);
}

static gboolean tear(void *path, void *value, void *random)
{
    (void)path;
    file *it = value;
    const GByteArray *synced = it->synced;
    const size_t shorter = pgm_min(it->bytes->len, synced->len);
    const size_t longer = pgm_max(it->bytes->len, synced->len);
    const size_t sizes[] = { synced->len, it->bytes->len,
                             shorter + sim_random(random) % (longer - shorter + 1) };
    const double chances[] = { 0, 0.1, 0.5, 1 };
    const size_t size = sizes[sim_random(random) % G_N_ELEMENTS(sizes)];
    const double chance_of_loss = chances[sim_random(random) % G_N_ELEMENTS(chances)];
    const size_t written = it->bytes->len;
    resize(it->bytes, size);
    for (size_t at = it->clean, end; at < size; at = end) {
        end = pgm_min(size, at - at % SECTOR + SECTOR);
        const bool is_lost = sim_chance(random, chance_of_loss);
        for (size_t i = is_lost ? at : pgm_max(at, written); i < end; i++)
            it->bytes->data[i] = i < synced->len ? synced->data[i] : 0;
    }
    settle(it);
    it->is_locked = false;
    return FALSE;
}

void sim_disk_cut_power(sim_disk *shown)
{
    memory_disk *disk = (memory_disk *)shown;
    g_autoptr(GPtrArray) paths = all_paths(disk);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (sim_chance(&disk->random, 0.5))
            set_name(disk->names, path, g_tree_lookup(disk->synced_names, path));
        else
            set_name(disk->synced_names, path, g_tree_lookup(disk->names, path));
    }
    g_tree_foreach(disk->names, tear, &disk->random);
    for (guint number = 0; number < disk->handles->len; number++) {
        if (disk->handles->pdata[number])
            ((handle *)disk->handles->pdata[number])->has_lock = false;
    }
    disk->life++;
    shown->is_frozen = false;
    shown->freezes_in = 0;
}

GByteArray *sim_disk_file(sim_disk *disk, const char *path)
{
    const file *it = g_tree_lookup(((memory_disk *)disk)->names, path);
    return it ? it->bytes : NULL;
}
