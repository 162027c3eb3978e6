/* Messages whose size and every byte follow from their number, and what all peers share. */
#ifndef INTEROP_PATTERN_H
#define INTEROP_PATTERN_H

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Sixteen fragments hold this over every transport. */
enum { PATTERN_LARGEST = 22000 };

static inline uint32_t pattern_mix(uint32_t value)
{
    value = (value ^ value >> 16) * 0x7feb352dU + 1;
    value = (value ^ value >> 15) * 0x846ca68bU;
    return value ^ value >> 16;
}

/* Small, every size around a full packet of any transport, and fragmented. */
static inline size_t pattern_size(uint32_t number)
{
    switch (number % 4) {
    case 0:
        return 1 + number / 4 % 64;
    case 1:
        return 1400 + number / 4 % 64;
    case 2:
        return 1 + pattern_mix(number) % 1400;
    default:
        return 1464 + pattern_mix(number) % (PATTERN_LARGEST - 1464);
    }
}

static inline void pattern_fill(uint8_t *bytes, size_t size, uint32_t number)
{
    const uint32_t seed = pattern_mix(number);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)pattern_mix(seed + (uint32_t)i);
}

static inline bool pattern_matches(const uint8_t *bytes, size_t size, uint32_t number)
{
    const uint32_t seed = pattern_mix(number);
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != (uint8_t)pattern_mix(seed + (uint32_t)i))
            return false;
    return true;
}

static inline G_GNUC_PRINTF(2, 3) void require(bool condition, const char *format, ...)
{
    if (condition)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_printerr("failed: %s\n", g_strdup_vprintf(format, arguments));
    va_end(arguments);
    _Exit(1);
}

static inline void require_message(const uint8_t *bytes, size_t size, uint32_t number)
{
    require(size == pattern_size(number) && pattern_matches(bytes, size, number),
            "message %u is wrong: %zu bytes, expected %zu", number, size, pattern_size(number));
}

static volatile sig_atomic_t stopping;

static inline void note_stop(int number)
{
    stopping = number;
}

/* SIGTERM asks for a clean end. Output is by the line, because tests wait for it. */
static inline void start_peer(void)
{
    const struct sigaction action = { .sa_handler = note_stop };
    sigaction(SIGTERM, &action, NULL);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
}

#endif
