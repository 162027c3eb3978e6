#include "fingerprint.h"

#include "bytes.h"
#include "manifest.h"

static const char magic[] = "pgmsync index\n";
enum { VERSION = 1 };

struct stamp stamp_of(const struct stat *file)
{
    return (struct stamp){ file->st_ino, (uint64_t)file->st_size, file->st_mtim, file->st_ctim };
}

bool stamp_matches(const struct stamp *stamp, const struct stat *file)
{
    return S_ISREG(file->st_mode) && stamp->inode == file->st_ino &&
           stamp->size == (uint64_t)file->st_size && time_equal(stamp->modified, file->st_mtim) &&
           time_equal(stamp->changed, file->st_ctim);
}

struct fingerprint *fingerprint_new(uint32_t count)
{
    struct fingerprint *print = g_malloc0(sizeof *print + count * sizeof *print->extents);
    print->count = count;
    return print;
}

static gint compare(gconstpointer one, gconstpointer other, G_GNUC_UNUSED gpointer unused)
{
    return strcmp(one, other);
}

GTree *fingerprints_new(void)
{
    return g_tree_new_full(compare, NULL, g_free, g_free);
}

static void put_time(GByteArray *to, struct timespec time)
{
    put_number(to, (uint64_t)time.tv_sec);
    put_number(to, (uint64_t)time.tv_nsec);
}

static gboolean put_record(gpointer path, gpointer value, gpointer to)
{
    const struct fingerprint *print = value;
    if (!print->is_current || print->is_doubtful)
        return FALSE;
    put_text(to, path);
    put_number(to, print->count);
    put_number(to, print->stamp.inode);
    put_time(to, print->stamp.modified);
    put_time(to, print->stamp.changed);
    for (const struct extent *extent = print->extents; extent < print->extents + print->count;
         extent++) {
        put_number(to, extent->length << 1 | extent->is_hole);
        if (!extent->is_hole)
            put_bytes(to, &extent->digest, sizeof extent->digest);
    }
    return FALSE;
}

GByteArray *fingerprints_encode(GTree *fingerprints)
{
    GByteArray *to = g_byte_array_new();
    put_bytes(to, magic, strlen(magic));
    put_number(to, VERSION);
    g_tree_foreach(fingerprints, put_record, to);
    const struct digest digest = digest_of(to->data, to->len);
    put_bytes(to, &digest, sizeof digest);
    return to;
}

static struct timespec take_time(struct reader *reader)
{
    const time_t seconds = (time_t)take_number(reader);
    return (struct timespec){ .tv_sec = seconds, .tv_nsec = take_at_most(reader, 999999999) };
}

static void take_record(struct reader *reader, GTree *fingerprints)
{
    char path[LONGEST_PATH + 1];
    take_text(reader, path, sizeof path);
    struct fingerprint *print =
        fingerprint_new(take_at_most(reader, (uint32_t)MIN(reader->left, MOST_PIECES)));
    g_tree_replace(fingerprints, g_strdup(path), print);
    reader->has_failed |= path_fault(path) != NULL;
    print->stamp.inode = take_number(reader);
    print->stamp.modified = take_time(reader);
    print->stamp.changed = take_time(reader);
    for (struct extent *extent = print->extents; extent < print->extents + print->count; extent++) {
        const uint64_t tag = take_number(reader);
        *extent = (struct extent){ .length = tag >> 1, .is_hole = tag & 1 };
        const uint8_t *digest = extent->is_hole ? NULL : take_bytes(reader, sizeof extent->digest);
        if (digest != NULL)
            memcpy(&extent->digest, digest, sizeof extent->digest);
        reader->has_failed |= extent->length == 0 ||
                              extent->length > (extent->is_hole ? LARGEST_FILE : LONGEST_CHUNK);
        print->stamp.size += extent->length;
    }
}

GTree *fingerprints_parse(const uint8_t *bytes, size_t length)
{
    if (length < strlen(magic) + sizeof(struct digest) || memcmp(bytes, magic, strlen(magic)) != 0)
        return NULL;
    length -= sizeof(struct digest);
    struct reader reader = { bytes + strlen(magic), length - strlen(magic), false };
    if (take_number(&reader) != VERSION ||
        !digest_matches((const struct digest *)(bytes + length), bytes, length))
        return NULL;
    GTree *fingerprints = fingerprints_new();
    while (reader.left > 0 && !reader.has_failed)
        take_record(&reader, fingerprints);
    if (reader.has_failed)
        g_clear_pointer(&fingerprints, g_tree_unref);
    return fingerprints;
}
