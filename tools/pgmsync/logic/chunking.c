#include "chunking.h"

#include <glib.h>

/* One place in 2^16 is a cut. */
#define CUT_BELOW (UINT64_C(1) << 48)

/* A fixed random number for each byte, from SplitMix64. */
static gpointer fill_gear(gpointer table)
{
    for (uint64_t byte = 0; byte < 256; byte++) {
        uint64_t value = (byte + 1) * 0x9e3779b97f4a7c15;
        value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
        value = (value ^ value >> 27) * 0x94d049bb133111eb;
        ((uint64_t *)table)[byte] = value ^ value >> 31;
    }
    return table;
}

size_t chunk_length(const uint8_t *data, size_t length)
{
    static uint64_t table[256];
    static GOnce once = G_ONCE_INIT;
    const uint64_t *gear = g_once(&once, fill_gear, table);
    const size_t end = MIN(length, LONGEST_CHUNK);
    /* Each byte is shifted out after 64 more, so the hash is that of a sliding window. */
    uint64_t hash = 0;
#pragma GCC unroll 8
    for (size_t at = SHORTEST_CHUNK; at < end; at++) {
        hash = (hash << 1) + gear[data[at]];
        if (G_UNLIKELY(hash < CUT_BELOW))
            return at + 1;
    }
    return end;
}
