/* A set of the numbers below `size`. */
#ifndef PGMSYNC_BITS_H
#define PGMSYNC_BITS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct bits {
    uint64_t *words;
    uint32_t size;
    uint32_t count;
};

static inline struct bits bits_new(uint32_t size)
{
    return (struct bits){ .words = g_new0(uint64_t, size / 64 + 1), .size = size };
}

static inline void bits_free(struct bits *bits)
{
    g_free(bits->words);
    *bits = (struct bits){ 0 };
}

static inline bool bits_has(const struct bits *bits, uint32_t number)
{
    return number < bits->size && bits->words[number / 64] >> number % 64 & 1;
}

/* Returns whether that changed the set. */
static inline bool bits_set(struct bits *bits, uint32_t number, bool is_in)
{
    if (number >= bits->size || bits_has(bits, number) == is_in)
        return false;
    bits->words[number / 64] ^= UINT64_C(1) << number % 64;
    bits->count = is_in ? bits->count + 1 : bits->count - 1;
    return true;
}

/* The first number at or after `from` that is in the set, or that is not; else `end`. */
static inline uint32_t bits_find_below(const struct bits *bits, uint32_t from, uint32_t end,
                                       bool is_in)
{
    for (; from < end; from = (from | 63) + 1) {
        const uint64_t word = bits->words[from / 64];
        const uint64_t rest = (is_in ? word : ~word) >> from % 64;
        if (rest != 0)
            return MIN(from + (uint32_t)__builtin_ctzll(rest), end);
    }
    return end;
}

static inline uint32_t bits_find(const struct bits *bits, uint32_t from, bool is_in)
{
    return bits_find_below(bits, from, bits->size, is_in);
}

#endif
