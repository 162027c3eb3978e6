/* Test messages that a receiver can verify without knowing what was sent.
 *
 * All little-endian: a 32-bit sequence number, then 64 bits that hold, from the lowest, the send
 * time (40, nanoseconds), the pattern (6), the kind (2) and a check (16) over all of those and the
 * message's length. The rest is the named pattern. */
#ifndef PGMPERF_MESSAGE_H
#define PGMPERF_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MESSAGE_MIN = 12, MESSAGE_MAX = 16 << 20, MESSAGE_PATTERNS = 64 };

/* An END carries the number of messages sent before it. */
enum message_kind { MESSAGE_DATA, MESSAGE_END, MESSAGE_PING, MESSAGE_PONG };

struct message {
    uint32_t sequence;
    unsigned pattern;
    enum message_kind kind;
    uint64_t sent_ns;
};

/* Call once, before the rest. */
void message_init(void);

/* Writes a pattern, which then serves for any length up to `length`. */
void message_fill(uint8_t *bytes, size_t length, unsigned pattern);

/* Writes the header over bytes that hold message->pattern. */
void message_stamp(uint8_t *bytes, size_t length, const struct message *message);

/* Checks every byte, and on success fills in *message. */
bool message_verify(const uint8_t *bytes, size_t length, struct message *message);

/* Nanoseconds since it was sent: right within nine minutes either way. */
int64_t message_age(const struct message *message, uint64_t now_ns);

/* A length from smallest to largest, evenly spread and the same on every run. */
size_t message_length(uint32_t sequence, size_t smallest, size_t largest);

#endif
