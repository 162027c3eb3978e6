/* A set of prefixes that tells whether a text starts with one of them, in a time that does not grow
 * with their number: a binary search over their lengths, with one probe of a hash table a step. */
#ifndef PGM_BASE_PREFIX_SET_H
#define PGM_BASE_PREFIX_SET_H

#include <pgm/msgv.h>
#include <stdbool.h>
#include <stdint.h>

enum { PGM_MAX_PREFIXES = 1 << 20, PGM_TEXTS_AT_ONCE = 64 };

typedef struct pgm_prefix_set pgm_prefix_set;

/* Copies the prefixes, each of at most 255 bytes. NULL when out of memory. */
pgm_prefix_set *pgm_prefix_set_new(const struct pgm_iovec *prefixes, size_t count);
void pgm_prefix_set_free(pgm_prefix_set *set);

/* True if it holds the empty prefix. */
bool pgm_prefix_set_matches_all(const pgm_prefix_set *set);

bool pgm_prefix_set_matches(const pgm_prefix_set *set, const uint8_t *text, size_t length);

/* The same for up to PGM_TEXTS_AT_ONCE, with bit i of the result for texts[i]. A large set does not
 * stay in the cache, and this way the waits for memory overlap. */
uint64_t pgm_prefix_set_match_each(const pgm_prefix_set *set, const struct pgm_iovec *texts,
                                   size_t count);

#endif
