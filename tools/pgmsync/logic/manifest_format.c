/* A manifest as bytes; docs/pgmsync-formats.md has the layout. */
#include "bytes.h"
#include "manifest.h"

#include <sys/stat.h>

enum { PIECE_NEW_CHUNK, PIECE_OLD_CHUNK, PIECE_HOLE, PIECE_TYPE_BITS = 2 };

static void put_pieces(GByteArray *to, const struct manifest *manifest, const struct entry *file)
{
    put_number(to, file->piece_count);
    for (uint32_t i = file->first_piece; i < file->first_piece + file->piece_count; i++) {
        const struct piece *piece = PIECE(manifest, i);
        if (piece->chunk == NONE) {
            put_number(to, piece->length << PIECE_TYPE_BITS | PIECE_HOLE);
        } else if (CHUNK(manifest, piece->chunk)->first_use != i) {
            put_number(to, (uint64_t)piece->chunk << PIECE_TYPE_BITS | PIECE_OLD_CHUNK);
        } else {
            put_number(to, piece->length << PIECE_TYPE_BITS | PIECE_NEW_CHUNK);
            put_bytes(to, &CHUNK(manifest, piece->chunk)->digest, sizeof(struct digest));
        }
    }
}

static void put_entry(GByteArray *to, const struct manifest *manifest, const struct entry *entry)
{
    put_byte(to, entry->kind);
    put_text(to, entry->path);
    if (entry->kind == KIND_HARD_LINK) {
        put_number(to, entry->original);
        return;
    }
    put_number(to, entry->mode);
    put_number(to, entry->user);
    put_number(to, entry->group);
    put_number(to, (uint64_t)entry->modified.tv_sec);
    put_number(to, (uint64_t)entry->modified.tv_nsec);
    if (entry->kind == KIND_FILE)
        put_pieces(to, manifest, entry);
    else if (entry->kind == KIND_SYMLINK)
        put_text(to, entry->target);
}

GByteArray *manifest_encode(const struct manifest *manifest)
{
    GByteArray *to = g_byte_array_new();
    put_number(to, manifest->flags);
    put_number(to, manifest->patterns->len);
    for (guint i = 0; i < manifest->patterns->len; i++)
        put_text(to, manifest->patterns->pdata[i]);
    put_number(to, manifest->entries->len);
    for (guint i = 0; i < manifest->entries->len && to->len <= LONGEST_MANIFEST; i++)
        put_entry(to, manifest, ENTRY(manifest, i));
    return to;
}

/* Each function below returns NULL, or what is wrong with the entry at hand. */
struct parser {
    struct reader reader;
    struct manifest *manifest;
    char path[LONGEST_PATH + 1];
    char target[LONGEST_PATH + 1];
};

static const char *take_piece(struct parser *parser)
{
    struct manifest *manifest = parser->manifest;
    const uint64_t tag = take_number(&parser->reader);
    const uint64_t type = tag & ((1U << PIECE_TYPE_BITS) - 1);
    uint64_t length = tag >> PIECE_TYPE_BITS;
    uint32_t chunk = NONE;
    if (type == PIECE_NEW_CHUNK) {
        const void *digest = take_bytes(&parser->reader, sizeof(struct digest));
        if (digest == NULL)
            return "is cut short";
        if (length > LONGEST_CHUNK)
            return "has a chunk of over 256 KiB";
        chunk = manifest_add_chunk(manifest, digest, (uint32_t)length);
    } else if (type == PIECE_OLD_CHUNK && length < manifest->chunks->len) {
        chunk = (uint32_t)length;
        length = CHUNK(manifest, chunk)->length;
    } else if (type != PIECE_HOLE) {
        return "names a chunk that there is not";
    }
    if (length == 0)
        return "has an empty piece";
    if (length > LARGEST_FILE - ENTRY(manifest, manifest->entries->len - 1)->size)
        return "is larger than 1 PiB";
    manifest_add_piece(manifest, chunk, length);
    return NULL;
}

static const char *take_pieces(struct parser *parser)
{
    const uint64_t count = take_number(&parser->reader);
    if (count > MOST_PIECES - parser->manifest->pieces->len)
        return "brings the tree to over 25,000,000 chunks";
    const char *fault = NULL;
    for (uint64_t i = 0; i < count && fault == NULL; i++)
        fault = take_piece(parser);
    return fault;
}

static const char *check_place(const struct manifest *manifest, const struct entry *entry)
{
    if (manifest->entries->len == 0)
        return entry->kind == KIND_FOLDER && entry->path[0] == '\0'
                   ? NULL
                   : "stands where the folder itself should";
    const char *fault = path_fault(entry->path);
    if (fault != NULL)
        return fault;
    if (path_compare(ENTRY(manifest, manifest->entries->len - 1)->path, entry->path) >= 0)
        return manifest_find(manifest, entry->path) != NONE ? "is a duplicate" : "is out of order";

    char folder[LONGEST_PATH + 1];
    g_strlcpy(folder, entry->path, path_folder_length(entry->path) + 1);
    const uint32_t parent = manifest_find(manifest, folder);
    if (parent != NONE && ENTRY(manifest, parent)->kind == KIND_SYMLINK)
        return "lies behind a symbolic link";
    return parent != NONE && ENTRY(manifest, parent)->kind == KIND_FOLDER
               ? NULL
               : "is in no folder of the manifest";
}

static const char *take_original(struct parser *parser, struct entry *link)
{
    const uint64_t original = take_number(&parser->reader);
    if (original >= parser->manifest->entries->len ||
        ENTRY(parser->manifest, original)->kind != KIND_FILE)
        return "is a hard link to no earlier file";
    link->original = (uint32_t)original;
    return NULL;
}

static const char *take_attributes(struct parser *parser, struct entry *entry)
{
    struct reader *reader = &parser->reader;
    const uint64_t mode = take_number(reader);
    entry->mode = (uint16_t)mode;
    entry->user = take_at_most(reader, UINT32_MAX - 1);
    entry->group = take_at_most(reader, UINT32_MAX - 1);
    entry->modified.tv_sec = (time_t)take_number(reader);
    entry->modified.tv_nsec = take_at_most(reader, 999999999);
    if (mode > ALL_MODE_BITS)
        return "has the mode of a device or another special file";
    if (mode & (S_ISUID | S_ISGID))
        return "has a set-id bit";
    if (entry->kind != KIND_SYMLINK)
        return NULL;
    take_text(reader, parser->target, sizeof parser->target);
    entry->target = parser->target;
    return parser->target[0] == '\0' && !reader->has_failed ? "is a link to nothing" : NULL;
}

static const char *take_entry(struct parser *parser)
{
    struct entry entry = { .kind = take_byte(&parser->reader), .path = parser->path };
    take_text(&parser->reader, parser->path, sizeof parser->path);
    if (parser->reader.has_failed)
        return "has a path that is cut short, holds a NUL or is over 4,095 bytes long";
    if (entry.kind != KIND_FOLDER && entry.kind != KIND_FILE && entry.kind != KIND_SYMLINK &&
        entry.kind != KIND_HARD_LINK)
        return "is a device or another special file";
    const char *fault = check_place(parser->manifest, &entry);
    if (fault == NULL)
        fault = entry.kind == KIND_HARD_LINK ? take_original(parser, &entry)
                                             : take_attributes(parser, &entry);
    if (fault != NULL)
        return fault;
    manifest_add_entry(parser->manifest, &entry);
    if (entry.kind == KIND_FILE)
        fault = take_pieces(parser);
    return fault == NULL && parser->reader.has_failed ? "is cut short, or has a number out of range"
                                                      : fault;
}

/* Returns NULL, or a cause to free. */
static char *take_manifest(struct parser *parser)
{
    struct reader *reader = &parser->reader;
    parser->manifest->flags = take_at_most(reader, MANIFEST_ONE_FILE | MANIFEST_PARTIAL);
    for (uint32_t left = take_at_most(reader, MOST_PATTERNS); left > 0; left--) {
        take_text(reader, parser->path, LONGEST_PATTERN + 1);
        manifest_add_pattern(parser->manifest, parser->path);
    }
    const uint64_t count = take_number(reader);
    if (reader->has_failed)
        return g_strdup("its flags or patterns are malformed");
    if (count == 0 || count > MOST_ENTRIES)
        return g_strdup_printf("it has %" G_GUINT64_FORMAT " entries, not 1 to 10,000,000", count);
    for (uint64_t i = 0; i < count; i++) {
        const char *fault = take_entry(parser);
        if (fault != NULL)
            return g_strdup_printf("%s %s", parser->path[0] ? parser->path : "an entry", fault);
    }
    return reader->left > 0 ? g_strdup("it goes on after its last entry") : NULL;
}

struct manifest *manifest_parse(const uint8_t *bytes, size_t length, char **cause)
{
    struct parser parser = { .reader = { bytes, length, false }, .manifest = manifest_new() };
    *cause = take_manifest(&parser);
    if (*cause == NULL)
        return parser.manifest;
    manifest_free(parser.manifest);
    return NULL;
}
