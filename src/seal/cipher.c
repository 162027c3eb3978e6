#include "seal/cipher.h"

#include "wire/sealed.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <stdatomic.h>

#if OPENSSL_VERSION_NUMBER >= 0x30000000L
#include <openssl/core_names.h>
#include <openssl/params.h>
#endif

static atomic_bool has_ended;

static bool is_usable(void)
{
    return !atomic_load_explicit(&has_ended, memory_order_relaxed);
}

/* Sockets send to the very end of a process, so libcrypto is asked to outlast them. It cannot if
 * the program has used it first. OpenSSL 4 no longer ends at exit. */
void pgm_crypto_start(void (*at_end)(void))
{
    static atomic_bool has_started;
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
#if OPENSSL_VERSION_NUMBER < 0x40000000L
    if (!atomic_exchange(&has_started, true))
        OPENSSL_atexit(at_end);
#else
    (void)has_started;
    (void)at_end;
#endif
}

void pgm_crypto_end(void)
{
    atomic_store(&has_ended, true);
}

/* Each use of ERR_ keeps our failures out of the queue that the program's own TLS reads. */
bool pgm_cipher_init(pgm_cipher *cipher, bool encrypts, size_t nonce_size)
{
    *cipher = (pgm_cipher){ 0 };
    if (!is_usable())
        return false;
    ERR_set_mark();
    EVP_CIPHER_CTX *context = cipher->context = EVP_CIPHER_CTX_new();
    const bool is_made =
        context && EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, NULL, NULL, encrypts) == 1 &&
        EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, (int)nonce_size, NULL) == 1;
    ERR_pop_to_mark();
    return is_made;
}

void pgm_cipher_free(pgm_cipher *cipher)
{
    if (is_usable())
        EVP_CIPHER_CTX_free(cipher->context);
}

static bool begin(pgm_cipher *cipher, const pgm_cipher_key *key, const uint8_t *nonce,
                  pgm_bytes associated)
{
    const uint8_t *new_key = cipher->serial == key->serial ? NULL : key->key.bytes;
    int length = 0;
    cipher->serial = 0;
    if (!is_usable() || key->serial == 0 ||
        EVP_CipherInit_ex(cipher->context, NULL, NULL, new_key, nonce, -1) != 1)
        return false;
    cipher->serial = key->serial;
    return associated.length == 0 ||
           EVP_CipherUpdate(cipher->context, NULL, &length, associated.start,
                            (int)associated.length) == 1;
}

/* OpenSSL 3 turns a control into parameters, at a twentieth of a packet's cost. */
static bool move_tag(EVP_CIPHER_CTX *context, uint8_t *tag, bool is_made_here)
{
#if OPENSSL_VERSION_NUMBER >= 0x30000000L
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, PGM_TAG_SIZE), OSSL_PARAM_END
    };
    return (is_made_here ? EVP_CIPHER_CTX_get_params(context, parameters)
                         : EVP_CIPHER_CTX_set_params(context, parameters)) == 1;
#else
    return EVP_CIPHER_CTX_ctrl(context,
                               is_made_here ? EVP_CTRL_AEAD_GET_TAG : EVP_CTRL_AEAD_SET_TAG,
                               PGM_TAG_SIZE, tag) == 1;
#endif
}

bool pgm_encrypt(pgm_cipher *cipher, const pgm_cipher_key *key, const uint8_t *nonce,
                 pgm_bytes associated, uint8_t *text, size_t length)
{
    EVP_CIPHER_CTX *context = cipher->context;
    int written = 0;
    return begin(cipher, key, nonce, associated) &&
           (length == 0 || EVP_EncryptUpdate(context, text, &written, text, (int)length) == 1) &&
           (size_t)written == length &&
           EVP_EncryptFinal_ex(context, text + length, &written) == 1 &&
           move_tag(context, text + length, true);
}

bool pgm_decrypt(pgm_cipher *cipher, const pgm_cipher_key *key, const uint8_t *nonce,
                 pgm_bytes associated, pgm_bytes sealed, uint8_t *text)
{
    EVP_CIPHER_CTX *context = cipher->context;
    uint8_t tag[PGM_TAG_SIZE];
    int written = 0;
    memcpy(tag, sealed.start + sealed.length, sizeof tag);
    return begin(cipher, key, nonce, associated) &&
           EVP_DecryptUpdate(context, text, &written, sealed.start, (int)sealed.length) == 1 &&
           (size_t)written == sealed.length && move_tag(context, tag, false) &&
           EVP_DecryptFinal_ex(context, text + written, &written) == 1;
}

bool pgm_derive(const pgm_key *from, pgm_bytes salt, pgm_bytes purpose, pgm_key *derived)
{
    if (!is_usable())
        return false;
    ERR_set_mark();
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    size_t length = sizeof derived->bytes;
    const bool is_derived =
        context && EVP_PKEY_derive_init(context) > 0 &&
        EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) > 0 &&
        EVP_PKEY_CTX_set1_hkdf_salt(context, salt.start, (int)salt.length) > 0 &&
        EVP_PKEY_CTX_set1_hkdf_key(context, from->bytes, (int)sizeof from->bytes) > 0 &&
        EVP_PKEY_CTX_add1_hkdf_info(context, purpose.start, (int)purpose.length) > 0 &&
        EVP_PKEY_derive(context, derived->bytes, &length) > 0 && length == sizeof derived->bytes;
    EVP_PKEY_CTX_free(context);
    ERR_pop_to_mark();
    return is_derived;
}

void pgm_wipe(void *bytes, size_t length)
{
    OPENSSL_cleanse(bytes, length);
}
