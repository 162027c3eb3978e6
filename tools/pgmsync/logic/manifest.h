/* What a tree holds. Entries are in the order of path_compare(), and the first is the folder
 * itself. A file is a row of pieces, each a hole or one of the distinct chunks. */
#ifndef PGMSYNC_MANIFEST_H
#define PGMSYNC_MANIFEST_H

#include "chunking.h"
#include "digest.h"
#include "paths.h"

#include <time.h>

enum {
    MOST_ENTRIES = 10000000,
    MOST_PIECES = 25000000,
    LONGEST_MANIFEST = 1 << 30,
    MOST_PATTERNS = 256,
    LONGEST_PATTERN = 255
};
#define LARGEST_FILE (UINT64_C(1) << 50)
#define NONE UINT32_MAX

/* Without the set-id bits, and with them. */
enum { PLAIN_MODE_BITS = 01777, ALL_MODE_BITS = 07777 };

enum kind { KIND_FOLDER = 'd', KIND_FILE = 'f', KIND_SYMLINK = 'l', KIND_HARD_LINK = 'h' };

enum manifest_flag {
    MANIFEST_ONE_FILE = 1, /* says nothing of the folder, or of what else is in it */
    MANIFEST_PARTIAL = 2   /* the sender had to leave something out, so nothing may be deleted */
};

struct entry {
    const char *path;
    const char *target; /* of a symbolic link */
    struct timespec modified;
    uint64_t size;
    uint32_t first_piece;
    uint32_t piece_count;
    uint32_t original; /* of a hard link: an earlier file */
    uint32_t user;
    uint32_t group;
    uint16_t mode;
    uint8_t kind;
};

struct piece {
    uint64_t offset;
    uint64_t length;
    uint32_t entry;
    uint32_t chunk;    /* NONE for a hole */
    uint32_t next_use; /* the next piece with this chunk, or NONE */
};

struct chunk {
    struct digest digest;
    uint32_t length;
    uint32_t first_use;
    uint32_t last_use;
};

struct manifest {
    unsigned flags;
    GPtrArray *patterns; /* that the sender excluded */
    GArray *entries;
    GArray *pieces;
    GArray *chunks;
    GStringChunk *texts;
};

#define ENTRY(manifest, index) (&g_array_index((manifest)->entries, struct entry, index))
#define PIECE(manifest, index) (&g_array_index((manifest)->pieces, struct piece, index))
#define CHUNK(manifest, index) (&g_array_index((manifest)->chunks, struct chunk, index))

struct manifest *manifest_new(void);
void manifest_free(struct manifest *manifest);

/* These copy their texts. A piece goes to the end of the latest entry. */
void manifest_add_pattern(struct manifest *manifest, const char *pattern);
void manifest_add_entry(struct manifest *manifest, const struct entry *entry);
uint32_t manifest_add_chunk(struct manifest *manifest, const struct digest *digest,
                            uint32_t length);
void manifest_add_piece(struct manifest *manifest, uint32_t chunk, uint64_t length);

/* Turns a hard link into a file like its original. False if that would make too many pieces. */
bool manifest_make_copy(struct manifest *manifest, uint32_t link);

/* The index of the entry with that path, or NONE. */
uint32_t manifest_find(const struct manifest *manifest, const char *path);

/* manifest_format.c */

GByteArray *manifest_encode(const struct manifest *manifest);

/* Trusts nothing. Returns NULL, and in *cause a text to g_free(), unless every entry is safe to
 * make beneath a folder. Where symbolic links lead is left to the caller. */
struct manifest *manifest_parse(const uint8_t *bytes, size_t length, char **cause);

#endif
