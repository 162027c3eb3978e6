#include "message.h"

#include <glib.h>
#include <string.h>

/* The period is prime, so that no two fragments of a message look alike. */
enum { PERIOD = 4093, PATTERN_STEP = 16, TIME_BITS = 40, KIND_SHIFT = 46, CHECK_SHIFT = 48 };
#define TIME_MASK ((UINT64_C(1) << TIME_BITS) - 1)
#define FIELDS_MASK ((UINT64_C(1) << CHECK_SHIFT) - 1)
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

static uint8_t noise[PERIOD + MESSAGE_PATTERNS * PATTERN_STEP];

void message_init(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        state = state * GOLDEN + 1;
        noise[i] = (uint8_t)(state >> 56);
    }
}

static uint64_t check_of(uint64_t fields, uint32_t sequence, size_t length)
{
    const uint64_t mixed = ((uint64_t)length << 32 | sequence) * GOLDEN;
    return ((mixed ^ mixed >> 32 ^ fields) * GOLDEN) >> CHECK_SHIFT;
}

void message_fill(uint8_t *bytes, size_t length, unsigned pattern)
{
    for (size_t at = MESSAGE_MIN; at < length; at += PERIOD)
        memcpy(bytes + at, noise + (size_t)pattern * PATTERN_STEP, MIN(length - at, PERIOD));
}

void message_stamp(uint8_t *bytes, size_t length, const struct message *message)
{
    const uint64_t fields = (message->sent_ns & TIME_MASK) |
                            (uint64_t)message->pattern << TIME_BITS |
                            (uint64_t)message->kind << KIND_SHIFT;
    const uint64_t check = check_of(fields, message->sequence, length);
    const uint64_t word = GUINT64_TO_LE(fields | check << CHECK_SHIFT);
    const uint32_t sequence = GUINT32_TO_LE(message->sequence);
    memcpy(bytes, &sequence, sizeof sequence);
    memcpy(bytes + sizeof sequence, &word, sizeof word);
}

bool message_verify(const uint8_t *bytes, size_t length, struct message *message)
{
    uint32_t sequence;
    uint64_t word;
    if (length < MESSAGE_MIN)
        return false;
    memcpy(&sequence, bytes, sizeof sequence);
    memcpy(&word, bytes + sizeof sequence, sizeof word);
    word = GUINT64_FROM_LE(word);
    *message = (struct message){
        .sequence = GUINT32_FROM_LE(sequence),
        .pattern = (unsigned)(word >> TIME_BITS) % MESSAGE_PATTERNS,
        .kind = (enum message_kind)(word >> KIND_SHIFT & 3),
        .sent_ns = word & TIME_MASK,
    };
    if (word >> CHECK_SHIFT != check_of(word & FIELDS_MASK, message->sequence, length))
        return false;
    const uint8_t *expected = noise + (size_t)message->pattern * PATTERN_STEP;
    for (size_t at = MESSAGE_MIN; at < length; at += PERIOD)
        if (memcmp(bytes + at, expected, MIN(length - at, PERIOD)) != 0)
            return false;
    return true;
}

int64_t message_age(const struct message *message, uint64_t now_ns)
{
    const int64_t age = (int64_t)((now_ns - message->sent_ns) & TIME_MASK);
    return age > (int64_t)(TIME_MASK / 2) ? age - (int64_t)TIME_MASK - 1 : age;
}

size_t message_length(uint32_t sequence, size_t smallest, size_t largest)
{
    uint64_t mixed = sequence * GOLDEN;
    mixed = (mixed ^ mixed >> 32) * GOLDEN;
    return smallest + (size_t)((mixed >> 32) * (largest - smallest + 1) >> 32);
}
