/* What is known of the content of files, so that none is read twice: the state that both sides
 * keep. docs/pgmsync-formats.md has the layout. */
#ifndef PGMSYNC_FINGERPRINT_H
#define PGMSYNC_FINGERPRINT_H

#include "digest.h"

#include <sys/stat.h>

/* A file with the same stamp is taken to have the same content. */
struct stamp {
    uint64_t inode;
    uint64_t size;
    struct timespec modified;
    struct timespec changed;
};

struct extent {
    uint64_t length;
    bool is_hole;
    struct digest digest; /* of a chunk */
};

struct fingerprint {
    struct stamp stamp;
    bool is_current;  /* its stamp has been checked in this run */
    bool is_doubtful; /* so it is not kept */
    uint32_t count;
    struct extent extents[];
};

static inline bool time_equal(struct timespec one, struct timespec other)
{
    return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

struct stamp stamp_of(const struct stat *file);
bool stamp_matches(const struct stamp *stamp, const struct stat *file);

/* Zeroed. Free it with g_free(). */
struct fingerprint *fingerprint_new(uint32_t count);

/* An empty tree of fingerprints by path, which owns both. */
GTree *fingerprints_new(void);

/* Those that are current, and not doubtful. */
GByteArray *fingerprints_encode(GTree *fingerprints);

/* NULL if the bytes are damaged, or of another version. */
GTree *fingerprints_parse(const uint8_t *bytes, size_t length);

#endif
