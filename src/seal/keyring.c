#include "seal/keyring.h"

#include "base/hash_index.h"
#include "wire/checksum.h"

#include <stdlib.h>

enum {
    LABEL_TIME_BITS = 10, /* a label lasts about a second */
    KEPT_SETS = 64,
    KEPT_IN_A_SET = 8,
    /* Of the common header, the type, flags and length are encrypted, and the checksum is left out.
     */
    HIDDEN_SIZE = 4,
    OMITTED_SIZE = PGM_COMMON_HEADER_SIZE - HIDDEN_SIZE
};

/* What a label vouches for: a header, but for what changes from packet to packet. */
typedef struct labelled {
    uint8_t bytes[PGM_SEALED_HEADER_SIZE];
} labelled;

/* Keys stay here whether or not they opened anything, so a salt costs one derivation. */
typedef struct kept_set {
    struct kept_key {
        pgm_salt salt;
        pgm_sender_key key;
    } each[KEPT_IN_A_SET];
    unsigned added;
} kept_set;

struct pgm_keyring {
    const pgm_keys *keys;
    uint32_t generation;
    uint64_t secret;
    uint64_t serials;
    uint64_t derivations;
    pgm_cipher sealer;
    pgm_cipher opener;
    pgm_cipher labeller;
    pgm_cipher_key label_keys[PGM_MAX_KEYS];

    pgm_sender_key own;
    labelled own_labelled;
    uint16_t own_label;

    kept_set kept[KEPT_SETS];
};

pgm_keyring *pgm_keyring_new(const pgm_keys *keys, uint64_t secret)
{
    pgm_keyring *ring = calloc(1, sizeof *ring);
    if (!ring)
        return NULL;
    ring->keys = keys;
    ring->secret = secret;
    ring->generation = 1;
    if (pgm_cipher_init(&ring->sealer, true, PGM_NONCE_SIZE) &&
        pgm_cipher_init(&ring->opener, false, PGM_NONCE_SIZE) &&
        pgm_cipher_init(&ring->labeller, true, sizeof(labelled)))
        return ring;
    pgm_keyring_free(ring);
    return NULL;
}

void pgm_keyring_free(pgm_keyring *ring)
{
    if (!ring)
        return;
    pgm_cipher_free(&ring->sealer);
    pgm_cipher_free(&ring->opener);
    pgm_cipher_free(&ring->labeller);
    pgm_wipe(ring, sizeof *ring);
    free(ring);
}

void pgm_keyring_renew(pgm_keyring *ring)
{
    ring->generation++;
    pgm_wipe(ring->label_keys, sizeof ring->label_keys);
    pgm_wipe(ring->kept, sizeof ring->kept);
}

uint64_t pgm_keyring_derivations(const pgm_keyring *ring)
{
    return ring->derivations;
}

static bool derive(pgm_keyring *ring, unsigned place, const pgm_salt *salt, pgm_bytes purpose,
                   pgm_cipher_key *derived)
{
    const bool is_derived =
        pgm_derive(&ring->keys->each[place], (pgm_bytes){ salt->bytes, PGM_SALT_SIZE }, purpose,
                   &derived->key);
    derived->serial = is_derived ? ++ring->serials : 0;
    return is_derived;
}

static bool derive_sender_key(pgm_keyring *ring, unsigned place, const pgm_sealed *header,
                              pgm_sender_key *key)
{
    static const char words[] = "pgmcast 1 seal";
    uint8_t purpose[sizeof words - 1 + 2 + 4];
    key->epoch = pgm_epoch_of(header->mark.count);
    key->generation = ring->generation;
    key->port = header->port;
    key->place = (uint8_t)place;
    memcpy(purpose, words, sizeof words - 1);
    memcpy(purpose + sizeof words - 1, &header->port, 2);
    pgm_put32(purpose + sizeof words - 1 + 2, key->epoch);
    return derive(ring, place, &header->mark.salt, (pgm_bytes){ purpose, sizeof purpose },
                  &key->cipher_key);
}

static labelled labelled_part(const pgm_sealed *header)
{
    pgm_sealed lasting = *header;
    labelled part;
    lasting.label = 0;
    lasting.time_ms = header->time_ms >> LABEL_TIME_BITS << LABEL_TIME_BITS;
    lasting.mark.count = header->mark.count >> PGM_EPOCH_BITS << PGM_EPOCH_BITS;
    lasting.binding = header->is_upstream ? 0 : header->binding;
    pgm_sealed_write(&lasting, part.bytes);
    return part;
}

/* Only a holder of the key can make a label, and checking one costs far less than a derivation. */
static bool make_label(pgm_keyring *ring, unsigned place, const labelled *part, uint16_t *label)
{
    static const uint8_t words[] = "pgmcast 1 label";
    static const pgm_salt zeros;
    pgm_cipher_key *key = &ring->label_keys[place];
    uint8_t tag[PGM_TAG_SIZE];
    if ((!key->serial &&
         !derive(ring, place, &zeros, (pgm_bytes){ words, sizeof words - 1 }, key)) ||
        !pgm_encrypt(&ring->labeller, key, part->bytes, (pgm_bytes){ 0 }, tag, 0))
        return false;
    *label = pgm_get16(tag);
    return true;
}

static bool has_label_of(pgm_keyring *ring, unsigned place, const pgm_sealed *header)
{
    const labelled part = labelled_part(header);
    uint16_t label = 0;
    return make_label(ring, place, &part, &label) && label == header->label;
}

bool pgm_keyring_knows(pgm_keyring *ring, const pgm_sealed *header)
{
    unsigned place = 0;
    while (place < ring->keys->count && !has_label_of(ring, place, header))
        place++;
    return place < ring->keys->count;
}

static bool is_current(const pgm_keyring *ring, const pgm_sender_key *key, const pgm_sealed *header)
{
    return key->cipher_key.serial && key->generation == ring->generation &&
           key->epoch == pgm_epoch_of(header->mark.count) && key->port == header->port;
}

/* What AES-GCM takes besides the key and the text. */
typedef struct parameters {
    uint8_t nonce[PGM_NONCE_SIZE];
    pgm_bytes associated;
    uint8_t with_source[PGM_SEALED_HEADER_SIZE + PGM_MARK_SIZE];
} parameters;

static void set_parameters(parameters *self, const pgm_sealed *header, const uint8_t *sealed,
                           const pgm_mark *source)
{
    pgm_put64(pgm_put32(self->nonce, 0), header->mark.count);
    self->associated = (pgm_bytes){ sealed, PGM_SEALED_HEADER_SIZE };
    if (!header->is_upstream)
        return;
    memcpy(self->with_source, sealed, PGM_SEALED_HEADER_SIZE);
    pgm_mark_write(source, self->with_source + PGM_SEALED_HEADER_SIZE);
    self->associated = (pgm_bytes){ self->with_source, sizeof self->with_source };
}

static bool prepare_own_key(pgm_keyring *ring, const pgm_sealed *header)
{
    const labelled part = labelled_part(header);
    if (!is_current(ring, &ring->own, header)) {
        ring->own_labelled = (labelled){ 0 };
        if (!derive_sender_key(ring, 0, header, &ring->own))
            return false;
    }
    if (memcmp(&part, &ring->own_labelled, sizeof part) != 0 &&
        !make_label(ring, 0, &part, &ring->own_label))
        return false;
    ring->own_labelled = part;
    return true;
}

bool pgm_keyring_seal(pgm_keyring *ring, pgm_sealed *header, const pgm_mark *source,
                      const uint8_t *plain, size_t length, uint8_t *sealed)
{
    /* A forked child has no keys, and must not repeat its parent's counts. */
    if (ring->keys->count == 0 || header->mark.count >> PGM_COUNT_BITS ||
        !prepare_own_key(ring, header))
        return false;
    header->label = ring->own_label;
    pgm_sealed_write(header, sealed);
    uint8_t *text = sealed + PGM_SEALED_HEADER_SIZE;
    memcpy(text, plain + PGM_AT_TYPE, 2);
    memcpy(text + 2, plain + PGM_AT_TSDU_LENGTH, length - PGM_AT_TSDU_LENGTH);
    parameters how;
    set_parameters(&how, header, sealed, source);
    return pgm_encrypt(&ring->sealer, &ring->own.cipher_key, how.nonce, how.associated, text,
                       length - OMITTED_SIZE);
}

static bool open_with(pgm_keyring *ring, const pgm_envelope *envelope, const pgm_sender_key *key,
                      uint8_t *plain)
{
    const pgm_sealed *header = &envelope->header;
    const size_t length = envelope->length - PGM_SEAL_OVERHEAD;
    const pgm_bytes text = { envelope->bytes + PGM_SEALED_HEADER_SIZE, length - OMITTED_SIZE };
    parameters how;
    set_parameters(&how, header, envelope->bytes, &envelope->source);
    if (!pgm_decrypt(&ring->opener, &key->cipher_key, how.nonce, how.associated, text,
                     plain + OMITTED_SIZE))
        return false;
    uint8_t hidden[HIDDEN_SIZE];
    memcpy(hidden, plain + OMITTED_SIZE, sizeof hidden);
    pgm_put_names(plain, hidden[0], &header->tsi, header->port);
    plain[PGM_AT_FLAGS] = hidden[1];
    memcpy(plain + PGM_AT_TSDU_LENGTH, hidden + 2, 2);
    pgm_put_checksum(plain, pgm_checksum(plain, length));
    return true;
}

/* NULL if it would have to be derived, and the allowance forbids that. */
static const pgm_sender_key *find_key(pgm_keyring *ring, pgm_envelope *envelope, unsigned place)
{
    const pgm_sealed *header = &envelope->header;
    const pgm_salt *salt = &header->mark.salt;
    kept_set *set = &ring->kept[pgm_keyed_hash(ring->secret, salt, sizeof *salt) % KEPT_SETS];
    for (const struct kept_key *kept = set->each; kept < set->each + KEPT_IN_A_SET; kept++) {
        if (pgm_salt_equal(&kept->salt, salt) && kept->key.place == place &&
            is_current(ring, &kept->key, header))
            return &kept->key;
    }
    if (envelope->allowance && !pgm_allowance_take(envelope->allowance, envelope->now))
        return NULL;
    envelope->has_paid = envelope->allowance != NULL;
    ring->derivations++;
    struct kept_key *kept = &set->each[set->added++ % KEPT_IN_A_SET];
    kept->salt = *salt;
    return derive_sender_key(ring, place, header, &kept->key) ? &kept->key : NULL;
}

pgm_opening pgm_keyring_open(pgm_keyring *ring, pgm_envelope *envelope, pgm_sender_key *key,
                             uint8_t *plain)
{
    const pgm_sealed *header = &envelope->header;
    const bool is_tried = is_current(ring, key, header);
    if (is_tried && open_with(ring, envelope, key, plain))
        return PGM_OPENED;
    pgm_opening result = PGM_WRONG_KEY;
    for (unsigned place = 0; place < ring->keys->count; place++) {
        if (!has_label_of(ring, place, header))
            continue;
        result = PGM_FORGED;
        if (is_tried && key->place == place)
            continue;
        const pgm_sender_key *found = find_key(ring, envelope, place);
        if (!found) {
            result = PGM_OVER_ALLOWANCE;
        } else if (open_with(ring, envelope, found, plain)) {
            *key = *found;
            return PGM_OPENED;
        }
    }
    return result;
}
