/* SHA-256, by which chunks and manifests are known. */
#ifndef PGMSYNC_DIGEST_H
#define PGMSYNC_DIGEST_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[32];
};

struct digest digest_of(const void *data, size_t length);
bool digest_matches(const struct digest *digest, const void *data, size_t length);

/* For a GHashTable whose keys were computed on this host, and so cannot have been chosen. */
guint digest_hash(gconstpointer digest);
gboolean digest_equal(gconstpointer one, gconstpointer other);

#endif
