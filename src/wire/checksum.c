/* Each variant is one inline body, compiled once to sum and once to copy and sum. */
#include "wire/checksum.h"

#include <stdbool.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Returns `size` bytes, at most 8, as the start of a native word that is otherwise zero. */
ALWAYS_INLINE uint64_t move_word(uint8_t *to, const uint8_t *from, size_t at, size_t size,
                                 bool copies)
{
    uint64_t word = 0;
    memcpy(&word, from + at, size);
    if (copies)
        memcpy(to + at, &word, size);
    return (word & UINT32_MAX) + (word >> 32);
}

/* The unfolded sum of bytes at .. length - 1. `at` is even. */
ALWAYS_INLINE uint64_t scalar(uint8_t *to, const uint8_t *from, size_t at, size_t length,
                              bool copies)
{
    uint64_t sum = 0;
    for (; at + 16 <= length; at += 16)
        sum += move_word(to, from, at, 8, copies) + move_word(to, from, at + 8, 8, copies);
    if (length - at >= 8) {
        sum += move_word(to, from, at, 8, copies);
        at += 8;
    }
    if (length - at >= 4) {
        sum += move_word(to, from, at, 4, copies);
        at += 4;
    }
    if (length - at >= 2) {
        sum += move_word(to, from, at, 2, copies);
        at += 2;
    }
    return at < length ? sum + move_word(to, from, at, 1, copies) : sum;
}

static uint32_t sum_scalar(const void *bytes, size_t length)
{
    return pgm_checksum_fold(scalar(NULL, bytes, 0, length, false));
}

static uint32_t copy_scalar(void *to, const void *from, size_t length)
{
    return pgm_checksum_fold(scalar(to, from, 0, length, true));
}

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define VECTOR_NAME "avx2"

static bool has_vectors(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2");
}

/* `whole` adds 32-bit lanes and may wrap; `upper` adds their upper halves and cannot. The sum of
 * the lower halves follows from the two, which saves an instruction for each vector. */
struct lanes {
    __m256i whole;
    __m256i upper;
};

AVX2 ALWAYS_INLINE __m256i move_vector(uint8_t *to, const uint8_t *from, size_t at, bool copies)
{
    const __m256i vector = _mm256_loadu_si256((const __m256i *)(from + at));
    if (copies)
        _mm256_storeu_si256((__m256i *)(to + at), vector);
    return vector;
}

AVX2 ALWAYS_INLINE void add_vector(struct lanes *lanes, __m256i vector)
{
    lanes->whole = _mm256_add_epi32(lanes->whole, vector);
    lanes->upper = _mm256_add_epi32(lanes->upper, _mm256_srli_epi32(vector, 16));
}

AVX2 ALWAYS_INLINE uint32_t vectors(uint8_t *to, const uint8_t *from, size_t length, bool copies)
{
    if (length < 32)
        return pgm_checksum_fold(scalar(to, from, 0, length, copies));

    const size_t even = length & ~(size_t)1;
    struct lanes lanes = { _mm256_setzero_si256(), _mm256_setzero_si256() };
    size_t at = 0;
    for (; at + 128 <= even; at += 128) {
        add_vector(&lanes, move_vector(to, from, at, copies));
        add_vector(&lanes, move_vector(to, from, at + 32, copies));
        add_vector(&lanes, move_vector(to, from, at + 64, copies));
        add_vector(&lanes, move_vector(to, from, at + 96, copies));
    }
    for (; at + 32 <= even; at += 32)
        add_vector(&lanes, move_vector(to, from, at, copies));
    if (at < even) {
        /* The last vector overlaps the one before: keep only its new words. */
        const __m256i from_end =
            _mm256_set_epi16(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        const __m256i is_new = _mm256_cmpgt_epi16(_mm256_set1_epi16((short)(even - at)), from_end);
        add_vector(&lanes, _mm256_and_si256(move_vector(to, from, even - 32, copies), is_new));
    }

    const __m256i lower = _mm256_sub_epi32(lanes.whole, _mm256_slli_epi32(lanes.upper, 16));
    const __m256i eight = _mm256_add_epi32(lower, lanes.upper);
    const __m128i four =
        _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    const uint64_t two = (uint64_t)_mm_cvtsi128_si64(four) + (uint64_t)_mm_extract_epi64(four, 1);
    return pgm_checksum_fold(two + (even < length ? move_word(to, from, even, 1, copies) : 0));
}

#define VECTOR_TARGET AVX2

#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>
#include <sys/auxv.h>

#define VECTOR_NAME "neon"
#define VECTOR_TARGET

static bool has_vectors(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMD;
}

ALWAYS_INLINE uint32x4_t add_vector(uint32x4_t sum, uint8_t *to, const uint8_t *from, size_t at,
                                    bool copies)
{
    const uint8x16_t vector = vld1q_u8(from + at);
    if (copies)
        vst1q_u8(to + at, vector);
    return vpadalq_u16(sum, vreinterpretq_u16_u8(vector));
}

ALWAYS_INLINE uint32_t vectors(uint8_t *to, const uint8_t *from, size_t length, bool copies)
{
    uint32x4_t a = vdupq_n_u32(0);
    uint32x4_t b = a;
    uint32x4_t c = a;
    uint32x4_t d = a;
    size_t at = 0;
    for (; at + 64 <= length; at += 64) {
        a = add_vector(a, to, from, at, copies);
        b = add_vector(b, to, from, at + 16, copies);
        c = add_vector(c, to, from, at + 32, copies);
        d = add_vector(d, to, from, at + 48, copies);
    }
    for (; at + 16 <= length; at += 16)
        a = add_vector(a, to, from, at, copies);
    const uint64_t sum = vaddlvq_u32(vaddq_u32(vaddq_u32(a, b), vaddq_u32(c, d)));
    return pgm_checksum_fold(sum + scalar(to, from, at, length, copies));
}
#endif

#ifdef VECTOR_NAME
VECTOR_TARGET static uint32_t sum_vectors(const void *bytes, size_t length)
{
    return vectors(NULL, bytes, length, false);
}

VECTOR_TARGET static uint32_t copy_vectors(void *to, const void *from, size_t length)
{
    return vectors(to, from, length, true);
}
#endif

static const pgm_checksum_variant variants[] = {
    { "scalar", sum_scalar, copy_scalar },
#ifdef VECTOR_NAME
    { VECTOR_NAME, sum_vectors, copy_vectors },
#endif
};

static const pgm_checksum_variant *chosen = variants;

#ifdef VECTOR_NAME
__attribute__((constructor)) static void choose_variant(void)
{
    if (has_vectors())
        chosen = &variants[1];
}
#endif

const pgm_checksum_variant *pgm_checksum_variants(size_t *count)
{
    *count = (size_t)(chosen - variants) + 1;
    return variants;
}

uint32_t pgm_checksum(const void *bytes, size_t length)
{
    return chosen->sum(bytes, length);
}

uint32_t pgm_checksum_copy(void *to, const void *from, size_t length)
{
    return chosen->copy(to, from, length);
}
