/* All that sealing asks of libcrypto: AES-256-GCM, and HKDF with SHA-256. */
#ifndef PGM_SEAL_CIPHER_H
#define PGM_SEAL_CIPHER_H

#include "config/keys.h"

enum { PGM_NONCE_SIZE = 12 };

typedef struct pgm_bytes {
    const uint8_t *start;
    size_t length;
} pgm_bytes;

/* A derived key. Equal serials, which are above 0, promise equal keys. */
typedef struct pgm_cipher_key {
    pgm_key key;
    uint64_t serial;
} pgm_cipher_key;

/* Keeps the schedule of the key that it used last. It either encrypts or decrypts. */
typedef struct pgm_cipher {
    struct evp_cipher_ctx_st *context;
    uint64_t serial;
} pgm_cipher;

/* Before the first cipher. `at_end` is called if the program shuts libcrypto down, as it may at
 * exit, and is the last that may use a cipher. It must call pgm_crypto_end(). */
void pgm_crypto_start(void (*at_end)(void));

/* From now on every function below fails. */
void pgm_crypto_end(void);

bool pgm_cipher_init(pgm_cipher *cipher, bool encrypts, size_t nonce_size);

/* Also for a cipher that is zeroed, or that failed to start. */
void pgm_cipher_free(pgm_cipher *cipher);

/* In place, and the tag follows the text. */
bool pgm_encrypt(pgm_cipher *cipher, const pgm_cipher_key *key, const uint8_t *nonce,
                 pgm_bytes associated, uint8_t *text, size_t length);

/* The tag follows `sealed`. On failure `text` holds bytes that nobody may look at. */
bool pgm_decrypt(pgm_cipher *cipher, const pgm_cipher_key *key, const uint8_t *nonce,
                 pgm_bytes associated, pgm_bytes sealed, uint8_t *text);

bool pgm_derive(const pgm_key *from, pgm_bytes salt, pgm_bytes purpose, pgm_key *derived);

void pgm_wipe(void *bytes, size_t length);

#endif
