/* Row r of a block, member or parity, is the value at a point x(r) of the one polynomial of degree
 * below k that passes through the members. So encoding and decoding are both Lagrange interpolation
 * from k known rows, and no matrix is built or inverted. Products are sums of logarithms. */
#include "fec/reed_solomon.h"

#include <isa-l/erasure_code.h>
#include <pthread.h>
#include <string.h>

enum {
    POLYNOMIAL = 0x11d,
    ORDER = 255,
    GROUP_SIZES = 8,
    MULTIPLIER_SIZE = 32,
    VECTOR_SIZE = 64 /* ISA-L works byte by byte on anything shorter */
};

static struct {
    uint8_t logarithm[256]; /* 0 for 0, which drops a row's own factor from a product */
    uint8_t point[PGM_FEC_MAX_BLOCK];
    /* [log2 k][r]: the logarithm of the product of x(r) - x(m) over the members m. */
    uint8_t weight[GROUP_SIZES][PGM_FEC_MAX_BLOCK];
    uint8_t multiplier[ORDER][MULTIPLIER_SIZE]; /* ISA-L's table, by logarithm */
} field;

static pthread_once_t field_once = PTHREAD_ONCE_INIT;

static unsigned log_distance(unsigned row, unsigned other)
{
    return field.logarithm[field.point[row] ^ field.point[other]];
}

static void make_field(void)
{
    unsigned value = 1;
    for (unsigned power = 0; power < ORDER; power++) {
        uint8_t element = (uint8_t)value;
        field.logarithm[element] = (uint8_t)power;
        if (power + 1 < PGM_FEC_MAX_BLOCK)
            field.point[power + 1] = element;
        ec_init_tables(1, 1, &element, field.multiplier[power]);
        value = value & 0x80 ? (value << 1) ^ POLYNOMIAL : value << 1;
    }
    for (unsigned row = 0; row < PGM_FEC_MAX_BLOCK; row++) {
        unsigned sum = 0;
        unsigned member = 0;
        for (unsigned bits = 0; bits < GROUP_SIZES; bits++) {
            for (; member < 1U << bits; member++)
                sum += log_distance(row, member);
            field.weight[bits][row] = (uint8_t)(sum % ORDER);
        }
    }
}

/* The k known rows are the members, with each erased one replaced by a parity row. */
struct basis {
    unsigned k;
    const uint8_t *erased;
    const uint8_t *indexes;
    unsigned erasures;
};

static unsigned weight_of(const struct basis *basis, unsigned row)
{
    unsigned sum = field.weight[__builtin_ctz(basis->k)][row];
    for (unsigned i = 0; i < basis->erasures; i++)
        sum += ORDER - log_distance(row, basis->erased[i]) +
               log_distance(row, basis->k + basis->indexes[i]);
    return sum % ORDER;
}

/* A known row that is not all zeros. */
struct term {
    const pgm_fec_symbol *symbol;
    unsigned row;
    unsigned weight;
};

static struct term make_term(const struct basis *basis, const pgm_fec_symbol *symbol, unsigned row)
{
    return (struct term){ symbol, row, weight_of(basis, row) };
}

/* ISA-L returns with the upper halves of the AVX registers in use, which makes each SSE
 * instruction after it very slow on some processors. */
static void leave_avx(void)
{
#if defined(__x86_64__) && !defined(__AVX__)
    if (__builtin_cpu_supports("avx"))
        __asm__ volatile("vzeroupper");
#endif
}

static void multiply_add(uint8_t *to, uint8_t *from, size_t length, unsigned logarithm)
{
    if (length > 0)
        ec_encode_data_update((int)length, 1, 1, 0, field.multiplier[logarithm], from, &to);
    leave_avx();
}

static void interpolate(const struct term *terms, unsigned count, struct term target,
                        pgm_fec_symbol *result)
{
    uint8_t meta_sum[VECTOR_SIZE] = { 0 };
    uint8_t meta[VECTOR_SIZE] = { 0 };

    if (result->length > 0)
        memset(result->payload, 0, result->length);
    for (const struct term *term = terms; term < terms + count; term++) {
        const unsigned factor =
            (target.weight + 2 * ORDER - term->weight - log_distance(target.row, term->row)) %
            ORDER;
        multiply_add(result->payload, term->symbol->payload, term->symbol->length, factor);
        memcpy(meta, term->symbol->meta, PGM_FEC_META_SIZE);
        multiply_add(meta_sum, meta, sizeof meta, factor);
    }
    memcpy(result->meta, meta_sum, PGM_FEC_META_SIZE);
}

void pgm_fec_encode(unsigned k, unsigned index, const pgm_fec_symbol *members, unsigned count,
                    pgm_fec_symbol *parity)
{
    const struct basis basis = { .k = k };
    struct term terms[PGM_FEC_MAX_GROUP];

    pthread_once(&field_once, make_field);
    for (unsigned i = 0; i < count; i++)
        terms[i] = make_term(&basis, &members[i], i);
    interpolate(terms, count, make_term(&basis, parity, k + index), parity);
}

bool pgm_fec_decode(unsigned k, pgm_fec_symbol *members, unsigned count, const uint8_t *erased,
                    pgm_fec_symbol *parity, const uint8_t *indexes, unsigned erasures)
{
    if (k < 2 || k > PGM_FEC_MAX_GROUP || (k & (k - 1)) || count > k)
        return false;
    bool is_named[PGM_FEC_MAX_BLOCK] = { false };
    for (unsigned i = 0; i < erasures; i++) {
        const unsigned row = k + indexes[i];
        if (erased[i] >= count || row >= PGM_FEC_MAX_BLOCK || is_named[erased[i]] || is_named[row])
            return false;
        is_named[erased[i]] = is_named[row] = true;
    }

    const struct basis basis = { k, erased, indexes, erasures };
    struct term terms[PGM_FEC_MAX_GROUP];
    unsigned known = 0;
    pthread_once(&field_once, make_field);
    for (unsigned i = 0; i < count; i++)
        if (!is_named[i])
            terms[known++] = make_term(&basis, &members[i], i);
    for (unsigned i = 0; i < erasures; i++)
        terms[known++] = make_term(&basis, &parity[i], k + indexes[i]);
    for (unsigned i = 0; i < erasures; i++) {
        pgm_fec_symbol *lost = &members[erased[i]];
        lost->length = parity->length;
        interpolate(terms, known, make_term(&basis, lost, erased[i]), lost);
    }
    return true;
}
