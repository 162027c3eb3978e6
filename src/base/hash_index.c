#include "base/hash_index.h"

#include <stdlib.h>

static uint64_t rotate(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static void mix(uint64_t v[4], int rounds)
{
    while (rounds-- > 0) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

uint64_t pgm_keyed_hash(uint64_t secret, const void *bytes, size_t length)
{
    const uint8_t *input = bytes;
    uint64_t v[4] = { secret ^ 0x736f6d6570736575, ~secret ^ 0x646f72616e646f6d,
                      secret ^ 0x6c7967656e657261, ~secret ^ 0x7465646279746573 };
    for (size_t at = 0; at <= length; at += 8) {
        uint64_t word = length - at < 8 ? (uint64_t)length << 56 : 0;
        for (size_t i = 0; i < 8 && at + i < length; i++)
            word |= (uint64_t)input[at + i] << 8 * i;
        v[3] ^= word;
        mix(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    mix(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

bool pgm_hash_index_init(pgm_hash_index *index, size_t capacity)
{
    size_t size = 1;
    while (size < capacity)
        size *= 2;
    index->buckets = calloc(size, sizeof(pgm_hashed *));
    index->mask = size - 1;
    return index->buckets != NULL;
}

void pgm_hash_index_free(pgm_hash_index *index)
{
    free(index->buckets);
    index->buckets = NULL;
}

void pgm_hash_index_add(pgm_hash_index *index, pgm_hashed *entry, uint64_t hash)
{
    entry->hash = hash;
    entry->next = index->buckets[hash & index->mask];
    index->buckets[hash & index->mask] = entry;
}

void pgm_hash_index_remove(pgm_hash_index *index, pgm_hashed *entry)
{
    pgm_hashed **place = &index->buckets[entry->hash & index->mask];
    while (*place && *place != entry)
        place = &(*place)->next;
    if (*place)
        *place = entry->next;
}

pgm_hashed *pgm_hash_index_find(const pgm_hash_index *index, uint64_t hash,
                                const pgm_hashed *previous)
{
    pgm_hashed *entry = previous ? previous->next : index->buckets[hash & index->mask];
    while (entry && entry->hash != hash)
        entry = entry->next;
    return entry;
}
