/* A hash table of fixed size for keys that come off the network. Its entries live inside their
 * owners, so adding one cannot fail, and the hash is keyed, so a sender cannot pick collisions. */
#ifndef PGM_BASE_HASH_INDEX_H
#define PGM_BASE_HASH_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pgm_hashed {
    struct pgm_hashed *next;
    uint64_t hash;
} pgm_hashed;

typedef struct pgm_hash_index {
    pgm_hashed **buckets;
    size_t mask;
} pgm_hash_index;

/* SipHash-2-4: reveals nothing of `secret`. */
uint64_t pgm_keyed_hash(uint64_t secret, const void *bytes, size_t length);

/* False when out of memory. */
bool pgm_hash_index_init(pgm_hash_index *index, size_t capacity);
void pgm_hash_index_free(pgm_hash_index *index);

void pgm_hash_index_add(pgm_hash_index *index, pgm_hashed *entry, uint64_t hash);

/* Does nothing if the entry is not there. */
void pgm_hash_index_remove(pgm_hash_index *index, pgm_hashed *entry);

/* The next entry with this hash after `previous`, or the first for NULL. */
pgm_hashed *pgm_hash_index_find(const pgm_hash_index *index, uint64_t hash,
                                const pgm_hashed *previous);

#endif
