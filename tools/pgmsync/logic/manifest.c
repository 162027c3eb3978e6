#include "manifest.h"

#include <stdlib.h>

struct manifest *manifest_new(void)
{
    struct manifest *manifest = g_new0(struct manifest, 1);
    manifest->patterns = g_ptr_array_new();
    manifest->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    manifest->pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    manifest->chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk));
    manifest->texts = g_string_chunk_new(1 << 16);
    return manifest;
}

void manifest_free(struct manifest *manifest)
{
    if (manifest == NULL)
        return;
    g_ptr_array_unref(manifest->patterns);
    g_array_unref(manifest->entries);
    g_array_unref(manifest->pieces);
    g_array_unref(manifest->chunks);
    g_string_chunk_free(manifest->texts);
    g_free(manifest);
}

void manifest_add_pattern(struct manifest *manifest, const char *pattern)
{
    g_ptr_array_add(manifest->patterns, g_string_chunk_insert(manifest->texts, pattern));
}

void manifest_add_entry(struct manifest *manifest, const struct entry *entry)
{
    struct entry copy = *entry;
    copy.path = g_string_chunk_insert(manifest->texts, entry->path);
    if (entry->target != NULL)
        copy.target = g_string_chunk_insert(manifest->texts, entry->target);
    copy.size = copy.piece_count = 0;
    copy.first_piece = manifest->pieces->len;
    g_array_append_val(manifest->entries, copy);
}

uint32_t manifest_add_chunk(struct manifest *manifest, const struct digest *digest, uint32_t length)
{
    const struct chunk chunk = { *digest, length, NONE, NONE };
    g_array_append_val(manifest->chunks, chunk);
    return manifest->chunks->len - 1;
}

static void add_piece_to(struct manifest *manifest, uint32_t entry, uint32_t chunk, uint64_t length)
{
    const uint32_t index = manifest->pieces->len;
    struct entry *file = ENTRY(manifest, entry);
    const struct piece piece = { file->size, length, entry, chunk, NONE };
    g_array_append_val(manifest->pieces, piece);
    file->size += length;
    file->piece_count++;
    if (chunk == NONE)
        return;
    struct chunk *used = CHUNK(manifest, chunk);
    if (used->first_use == NONE)
        used->first_use = index;
    else
        PIECE(manifest, used->last_use)->next_use = index;
    used->last_use = index;
}

void manifest_add_piece(struct manifest *manifest, uint32_t chunk, uint64_t length)
{
    add_piece_to(manifest, manifest->entries->len - 1, chunk, length);
}

bool manifest_make_copy(struct manifest *manifest, uint32_t link)
{
    struct entry *entry = ENTRY(manifest, link);
    const struct entry *original = ENTRY(manifest, entry->original);
    if (original->piece_count > MOST_PIECES - manifest->pieces->len)
        return false;
    const char *path = entry->path;
    *entry = *original;
    entry->path = path;
    entry->size = entry->piece_count = 0;
    entry->first_piece = manifest->pieces->len;
    for (uint32_t i = 0; i < original->piece_count; i++) {
        const struct piece piece = *PIECE(manifest, original->first_piece + i);
        add_piece_to(manifest, link, piece.chunk, piece.length);
    }
    return true;
}

static int compare_with_entry(const void *path, const void *entry)
{
    return path_compare(path, ((const struct entry *)entry)->path);
}

uint32_t manifest_find(const struct manifest *manifest, const char *path)
{
    const struct entry *found = bsearch(path, manifest->entries->data, manifest->entries->len,
                                        sizeof *found, compare_with_entry);
    return found != NULL ? (uint32_t)(found - ENTRY(manifest, 0)) : NONE;
}
