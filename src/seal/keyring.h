/* The construction of docs/wire.md: from the keys of a key file to sealed packets and back. It
 * knows nothing of replay, and pgmdump uses it too. */
#ifndef PGM_SEAL_KEYRING_H
#define PGM_SEAL_KEYRING_H

#include "seal/allowance.h"
#include "seal/cipher.h"
#include "wire/sealed.h"

/* The key of one sender for one epoch. Starts zeroed, and its owner wipes it. */
typedef struct pgm_sender_key {
    pgm_cipher_key cipher_key;
    uint32_t epoch;
    uint32_t generation; /* of the key file */
    uint16_t port;
    uint8_t place; /* in that file */
} pgm_sender_key;

typedef struct pgm_keyring pgm_keyring;

/* `keys` outlive it, and `secret` is for its hash table. NULL if libcrypto or memory fails. */
pgm_keyring *pgm_keyring_new(const pgm_keys *keys, uint64_t secret);
void pgm_keyring_free(pgm_keyring *ring);

/* After the keys have changed. */
void pgm_keyring_renew(pgm_keyring *ring);

uint64_t pgm_keyring_derivations(const pgm_keyring *ring);

/* Writes `length` + PGM_SEAL_OVERHEAD bytes, and sets the header's label. Every call on a ring has
 * the same salt, and a count that no other had. `source` is for an upstream packet. */
bool pgm_keyring_seal(pgm_keyring *ring, pgm_sealed *header, const pgm_mark *source,
                      const uint8_t *plain, size_t length, uint8_t *sealed);

/* Whether one of the keys made the label. That is a hint: 1 in 65,536 wrong keys passes. */
bool pgm_keyring_knows(pgm_keyring *ring, const pgm_sealed *header);

typedef enum pgm_opening { PGM_OPENED, PGM_WRONG_KEY, PGM_FORGED, PGM_OVER_ALLOWANCE } pgm_opening;

/* A packet for which pgm_is_sealed() holds, on its way to being opened. */
typedef struct pgm_envelope {
    pgm_sealed header;
    const uint8_t *bytes;
    size_t length;
    pgm_mark source;          /* of an upstream packet: the transmission that it echoes */
    pgm_allowance *allowance; /* for deriving a key, or NULL for no limit */
    uint64_t now;
    bool has_paid; /* out of that */
} pgm_envelope;

/* Writes the PGM packet, PGM_SEAL_OVERHEAD bytes shorter, with a right checksum. It first tries
 * *key, which is kept for this salt or is zeroed, and on success leaves the key there. */
pgm_opening pgm_keyring_open(pgm_keyring *ring, pgm_envelope *envelope, pgm_sender_key *key,
                             uint8_t *plain);

#endif
