/* Numbers and strings, to and from bytes. A number takes seven bits a byte, lowest first. */
#ifndef PGMSYNC_BYTES_H
#define PGMSYNC_BYTES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* After the first failure, everything reads as zero or NULL. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool has_failed;
};

static inline const uint8_t *take_bytes(struct reader *reader, uint64_t length)
{
    reader->has_failed |= length > reader->left;
    if (reader->has_failed)
        return NULL;
    reader->at += length;
    reader->left -= length;
    return reader->at - length;
}

static inline uint8_t take_byte(struct reader *reader)
{
    const uint8_t *byte = take_bytes(reader, 1);
    return byte != NULL ? *byte : 0;
}

static inline uint64_t take_number(struct reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = take_byte(reader);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return reader->has_failed ? 0 : number;
    }
    reader->has_failed = true;
    return 0;
}

static inline uint32_t take_at_most(struct reader *reader, uint32_t most)
{
    const uint64_t number = take_number(reader);
    reader->has_failed |= number > most;
    return reader->has_failed ? 0 : (uint32_t)number;
}

/* Eight bytes, big-endian. */
static inline uint64_t take_id(struct reader *reader)
{
    uint64_t id = 0;
    const uint8_t *bytes = take_bytes(reader, sizeof id);
    if (bytes != NULL)
        memcpy(&id, bytes, sizeof id);
    return GUINT64_FROM_BE(id);
}

/* Fails, and leaves `text` empty, if it has a NUL or does not fit. */
static inline void take_text(struct reader *reader, char *text, size_t size)
{
    const size_t length = take_at_most(reader, (uint32_t)size - 1);
    const uint8_t *bytes = take_bytes(reader, length);
    reader->has_failed |= bytes == NULL || memchr(bytes, 0, length) != NULL;
    text[reader->has_failed ? 0 : length] = '\0';
    if (!reader->has_failed)
        memcpy(text, bytes, length);
}

static inline void put_bytes(GByteArray *to, const void *bytes, size_t length)
{
    g_byte_array_append(to, bytes, (guint)length);
}

static inline void put_byte(GByteArray *to, uint8_t byte)
{
    put_bytes(to, &byte, 1);
}

static inline void put_number(GByteArray *to, uint64_t number)
{
    uint8_t bytes[10];
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (uint8_t)(number | 0x80);
    bytes[length++] = (uint8_t)number;
    put_bytes(to, bytes, length);
}

static inline void put_id(GByteArray *to, uint64_t id)
{
    id = GUINT64_TO_BE(id);
    put_bytes(to, &id, sizeof id);
}

static inline void put_text(GByteArray *to, const char *text)
{
    put_number(to, strlen(text));
    put_bytes(to, text, strlen(text));
}

#endif
