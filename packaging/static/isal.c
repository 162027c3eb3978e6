/* ISA-L's multiplication in GF(256), for the static library. A factor's table holds its products
 * with each low half of a byte and then with each high half, which one shuffle looks up at once. */
#include <isa-l/erasure_code.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { POLYNOMIAL = 0x11d, HALVES = 16, TABLE_SIZE = 2 * HALVES };

static uint8_t product(unsigned left, unsigned right)
{
    unsigned sum = 0;
    for (; right > 0; right >>= 1) {
        sum ^= right & 1 ? left : 0;
        left = left & 0x80 ? (left << 1) ^ POLYNOMIAL : left << 1;
    }
    return (uint8_t)sum;
}

void ec_init_tables(int k, int rows, unsigned char *factors, unsigned char *tables)
{
    for (int i = 0; i < k * rows; i++, tables += TABLE_SIZE) {
        for (unsigned half = 0; half < HALVES; half++) {
            tables[half] = product(factors[i], half);
            tables[HALVES + half] = product(factors[i], half << 4);
        }
    }
}

/* Each add_vectors() takes as many whole vectors as there are, and returns their length. */
#if defined(__x86_64__)
__attribute__((target("avx2"))) static size_t add_avx2(uint8_t *to, const uint8_t *from,
                                                       size_t length, const uint8_t *table)
{
    const __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
    const __m256i high =
        _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + HALVES)));
    const __m256i mask = _mm256_set1_epi8(0x0f);
    size_t at = 0;
    for (; at + sizeof mask <= length; at += sizeof mask) {
        const __m256i bytes = _mm256_loadu_si256((const void *)(from + at));
        const __m256i products = _mm256_shuffle_epi8(low, bytes & mask) ^
                                 _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & mask);
        _mm256_storeu_si256((void *)(to + at), _mm256_loadu_si256((void *)(to + at)) ^ products);
    }
    return at;
}

static size_t add_vectors(uint8_t *to, const uint8_t *from, size_t length, const uint8_t *table)
{
    return __builtin_cpu_supports("avx2") ? add_avx2(to, from, length, table) : 0;
}
#elif defined(__aarch64__)
static size_t add_vectors(uint8_t *to, const uint8_t *from, size_t length, const uint8_t *table)
{
    const uint8x16_t low = vld1q_u8(table);
    const uint8x16_t high = vld1q_u8(table + HALVES);
    size_t at = 0;
    for (; at + sizeof low <= length; at += sizeof low) {
        const uint8x16_t bytes = vld1q_u8(from + at);
        const uint8x16_t products =
            vqtbl1q_u8(low, bytes & vdupq_n_u8(0x0f)) ^ vqtbl1q_u8(high, vshrq_n_u8(bytes, 4));
        vst1q_u8(to + at, vld1q_u8(to + at) ^ products);
    }
    return at;
}
#else
#define add_vectors(to, from, length, table) 0
#endif

void ec_encode_data_update(int length, int k, int rows, int column, unsigned char *tables,
                           unsigned char *from, unsigned char **sums)
{
    for (int row = 0; row < rows; row++) {
        const uint8_t *table = tables + (row * k + column) * TABLE_SIZE;
        uint8_t *to = sums[row];
        for (size_t at = add_vectors(to, from, (size_t)length, table); at < (size_t)length; at++)
            to[at] ^= table[from[at] & 0x0f] ^ table[HALVES + (from[at] >> 4)];
    }
}
