#include "base/prefix_set.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* A prefix, or the start of one, which sends the search on to greater lengths. No prefix in the
 * table starts with another, so a search never has to turn back. */
typedef struct entry {
    uint32_t at; /* in `bytes` */
    uint16_t check;
    uint8_t length; /* 0 in a free slot */
    bool is_whole;
} entry;

struct pgm_prefix_set {
    entry *slots;
    size_t mask;
    uint8_t *bytes;
    bool matches_all;
    unsigned length_count;
    uint8_t lengths[UINT8_MAX]; /* rising */
};

static uint64_t load(const uint8_t *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* Holds every byte of a text of up to eight, and else its last eight. */
static inline uint64_t last_word(const uint8_t *text, size_t length)
{
    if (length >= 8)
        return load(text + length - 8, 8);
    if (length >= 4)
        return load(text, 4) << 32 | load(text + length - 4, 4);
    return (uint64_t)text[0] << 16 | (uint64_t)text[length / 2] << 8 | text[length - 1];
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Only the program's own prefixes fill the table, so the hash needs no key. */
static inline uint64_t hash_of(const uint8_t *text, size_t length)
{
    uint64_t hash = length * 0xbf58476d1ce4e5b9;
    for (size_t at = 0; at + 8 < length; at += 8)
        hash = mix(hash, load(text + at, 8));
    return mix(mix(hash, last_word(text, length)), 0);
}

static inline bool are_equal(const uint8_t *a, const uint8_t *b, size_t length)
{
    for (size_t at = 0; at + 8 < length; at += 8) {
        if (load(a + at, 8) != load(b + at, 8))
            return false;
    }
    return last_word(a, length) == last_word(b, length);
}

/* The text's entry, or the free slot for it. */
static inline entry *find(const pgm_prefix_set *set, const uint8_t *text, size_t length,
                          uint64_t hash)
{
    /* Passing the first slot takes no branch, which could not be predicted. */
    const entry *first = &set->slots[hash & set->mask];
    const size_t start = hash + ((first->length != 0) & (first->check != hash >> 48));
    for (size_t place = start & set->mask;; place = (place + 1) & set->mask) {
        entry *slot = &set->slots[place];
        if (slot->length == 0 || (slot->check == hash >> 48 && slot->length == length &&
                                  are_equal(set->bytes + slot->at, text, length)))
            return slot;
    }
}

/* Among the lengths from `low` up to `high`. */
static bool search(const pgm_prefix_set *set, const uint8_t *text, size_t length, unsigned low,
                   unsigned high)
{
    while (low < high) {
        const unsigned middle = (low + high) / 2;
        const size_t tried = set->lengths[middle];
        const entry *slot = tried <= length ? find(set, text, tried, hash_of(text, tried)) : NULL;
        if (slot && slot->is_whole)
            return true;
        if (slot && slot->length > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool pgm_prefix_set_matches(const pgm_prefix_set *set, const uint8_t *text, size_t length)
{
    return set->matches_all || search(set, text, length, 0, set->length_count);
}

uint64_t pgm_prefix_set_match_each(const pgm_prefix_set *set, const struct pgm_iovec *texts,
                                   size_t count)
{
    if (set->length_count == 0)
        return set->matches_all && count > 0 ? UINT64_MAX >> (PGM_TEXTS_AT_ONCE - count) : 0;
    const unsigned middle = set->length_count / 2;
    const size_t tried = set->lengths[middle];
    uint64_t hashes[PGM_TEXTS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = tried <= texts[i].iov_len ? hash_of(texts[i].iov_base, tried) : 0;
        __builtin_prefetch(&set->slots[hashes[i] & set->mask]);
    }
    uint64_t matched = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *text = texts[i].iov_base;
        const size_t length = texts[i].iov_len;
        const entry *slot = tried <= length ? find(set, text, tried, hashes[i]) : NULL;
        const bool matches =
            slot && slot->length > 0
                ? slot->is_whole || search(set, text, length, middle + 1, set->length_count)
                : middle > 0 && search(set, text, length, 0, middle);
        matched |= (uint64_t)matches << i;
    }
    return matched;
}

bool pgm_prefix_set_matches_all(const pgm_prefix_set *set)
{
    return set->matches_all;
}

/* Walks the search for one prefix. Returns how many entries that needs, and with `is_real` adds
 * them.
 */
static size_t lay_path(pgm_prefix_set *set, size_t at, size_t length, bool is_real)
{
    size_t entries = 0;
    for (unsigned low = 0, high = set->length_count; low < high;) {
        const unsigned middle = (low + high) / 2;
        const uint8_t tried = set->lengths[middle];
        if (tried > length) {
            high = middle;
            continue;
        }
        entries++;
        if (is_real) {
            const uint64_t hash = hash_of(set->bytes + at, tried);
            *find(set, set->bytes + at, tried, hash) =
                (entry){ (uint32_t)at, (uint16_t)(hash >> 48), tried, tried == length };
        }
        low = tried == length ? high : middle + 1;
    }
    return entries;
}

static int compare_start(const struct pgm_iovec *a, const struct pgm_iovec *b)
{
    const size_t shared = pgm_min(a->iov_len, b->iov_len);
    return shared > 0 ? memcmp(a->iov_base, b->iov_base, shared) : 0;
}

static int compare(const void *first, const void *second)
{
    const struct pgm_iovec *a = first;
    const struct pgm_iovec *b = second;
    const int order = compare_start(a, b);
    return order ? order : (int)a->iov_len - (int)b->iov_len;
}

/* Sorts them, and returns how many are left without those that start with another. */
static size_t drop_covered(struct pgm_iovec *prefixes, size_t count)
{
    qsort(prefixes, count, sizeof *prefixes, compare);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_start(&prefixes[kept - 1], &prefixes[i]) != 0)
            prefixes[kept++] = prefixes[i];
    }
    return kept;
}

static bool fill(pgm_prefix_set *set, const struct pgm_iovec *prefixes, size_t count)
{
    bool has_length[UINT8_MAX + 1] = { false };
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        has_length[prefixes[i].iov_len] = true;
        bytes += prefixes[i].iov_len;
    }
    set->matches_all = has_length[0];
    for (unsigned length = 1; length <= UINT8_MAX; length++) {
        if (has_length[length])
            set->lengths[set->length_count++] = (uint8_t)length;
    }
    if (set->length_count == 0)
        return true;
    size_t entries = 0;
    for (size_t i = 0; i < count; i++)
        entries += lay_path(set, 0, prefixes[i].iov_len, false);
    while (set->mask < 2 * entries)
        set->mask = 2 * set->mask + 1;
    set->slots = calloc(set->mask + 1, sizeof *set->slots);
    set->bytes = malloc(bytes + 1);
    if (!set->slots || !set->bytes)
        return false;
    for (size_t i = 0, at = 0; i < count; at += prefixes[i++].iov_len) {
        memcpy(set->bytes + at, prefixes[i].iov_base, prefixes[i].iov_len);
        lay_path(set, at, prefixes[i].iov_len, true);
    }
    return true;
}

pgm_prefix_set *pgm_prefix_set_new(const struct pgm_iovec *prefixes, size_t count)
{
    pgm_prefix_set *set = calloc(1, sizeof *set);
    struct pgm_iovec *sorted = malloc((count + 1) * sizeof *sorted);
    if (sorted && count > 0)
        memcpy(sorted, prefixes, count * sizeof *sorted);
    if (!set || !sorted || !fill(set, sorted, drop_covered(sorted, count))) {
        pgm_prefix_set_free(set);
        set = NULL;
    }
    free(sorted);
    return set;
}

void pgm_prefix_set_free(pgm_prefix_set *set)
{
    if (!set)
        return;
    free(set->slots);
    free(set->bytes);
    free(set);
}
