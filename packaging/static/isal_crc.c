/* ISA-L's CRC-32C, for the static library: by the processor's own instruction where there is one.
 */
#include <isa-l/crc.h>
#include <stdint.h>
#include <string.h>

#define REFLECTED_POLYNOMIAL 0x82f63b78U

#if defined(__x86_64__)
#include <immintrin.h>
#define HAS_INSTRUCTION __builtin_cpu_supports("sse4.2")
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define ADD_WORD(crc, word) ((crc) = (uint32_t)_mm_crc32_u64(crc, word))
#elif defined(__aarch64__)
#include <sys/auxv.h>
#define HAS_INSTRUCTION (getauxval(AT_HWCAP) & (1 << 7)) /* HWCAP_CRC32 */
#define WITH_INSTRUCTION
#define ADD_WORD(crc, word) \
    __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word))
#else
#define HAS_INSTRUCTION 0
#define WITH_INSTRUCTION
#define ADD_WORD(crc, word) (void)0
#endif

/* Takes as many whole words as there are, and returns their length. */
WITH_INSTRUCTION static size_t add_words(uint32_t *sum, const uint8_t *bytes, size_t length)
{
    uint32_t crc = *sum;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        ADD_WORD(crc, word);
    }
    *sum = crc;
    return at;
}

unsigned crc32_iscsi(unsigned char *bytes, int length, unsigned initial)
{
    uint32_t crc = initial;
    for (size_t at = HAS_INSTRUCTION ? add_words(&crc, bytes, (size_t)length) : 0;
         at < (size_t)length; at++) {
        crc ^= bytes[at];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? REFLECTED_POLYNOMIAL : 0);
    }
    return crc;
}
