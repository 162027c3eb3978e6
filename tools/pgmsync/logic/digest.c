#include "digest.h"

#include <openssl/evp.h>
#include <string.h>

struct digest digest_of(const void *data, size_t length)
{
    struct digest digest;
    if (!EVP_Digest(data, length, digest.bytes, NULL, EVP_sha256(), NULL))
        g_error("libcrypto cannot compute SHA-256");
    return digest;
}

bool digest_matches(const struct digest *digest, const void *data, size_t length)
{
    const struct digest actual = digest_of(data, length);
    return digest_equal(digest, &actual);
}

guint digest_hash(gconstpointer digest)
{
    guint hash = 0;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

gboolean digest_equal(gconstpointer one, gconstpointer other)
{
    return memcmp(one, other, sizeof(struct digest)) == 0;
}
