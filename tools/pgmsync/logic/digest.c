#include "digest.h"

#include <openssl/evp.h>
#include <string.h>

/* OpenSSL 3 would otherwise look it up for each digest, which takes longer than a small file. */
static gpointer find_sha256(G_GNUC_UNUSED gpointer unused)
{
#if OPENSSL_VERSION_NUMBER >= 0x30000000L
    return EVP_MD_fetch(NULL, "SHA256", NULL);
#else
    return (gpointer)EVP_sha256();
#endif
}

struct digest digest_of(const void *data, size_t length)
{
    static GOnce once = G_ONCE_INIT;
    const EVP_MD *sha256 = g_once(&once, find_sha256, NULL);
    struct digest digest;
    if (sha256 == NULL || !EVP_Digest(data, length, digest.bytes, NULL, sha256, NULL))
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
