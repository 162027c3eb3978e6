/* Numbers that travel as logarithms: code n stands for 2^(n / steps). */
#ifndef PGM_WIRE_SCALE_H
#define PGM_WIRE_SCALE_H

#include <math.h>
#include <stdint.h>

enum {
    PGM_TIME_STEPS = 4, /* microseconds, in 7 bits */
    PGM_MOST_TIME_CODE = 127,
    PGM_RATE_STEPS = 1024 /* bytes a second, in 16 bits */
};

/* Rounds up. */
static inline uint8_t pgm_time_to_code(double microseconds)
{
    return (uint8_t)fmin(ceil(log2(fmax(microseconds, 1)) * PGM_TIME_STEPS), PGM_MOST_TIME_CODE);
}

static inline uint64_t pgm_time_of_code(uint8_t code)
{
    static const uint32_t steps[PGM_TIME_STEPS] = { 65536, 77936, 92682, 110218 };
    return (uint64_t)steps[code % PGM_TIME_STEPS] << (code & PGM_MOST_TIME_CODE) / PGM_TIME_STEPS >>
           16;
}

/* Code 0 is for no rate. */
static inline uint16_t pgm_rate_to_code(double rate)
{
    return (uint16_t)fmin(log2(fmax(rate, 1)) * PGM_RATE_STEPS, UINT16_MAX);
}

static inline double pgm_rate_of_code(uint16_t code)
{
    return code ? exp2((double)code / PGM_RATE_STEPS) : 0;
}

#endif
