/* The readable header of a sealed packet, and the two packets that exist only inside one
 * (docs/wire.md, "Sealed packets"). */
#ifndef PGM_WIRE_SEALED_H
#define PGM_WIRE_SEALED_H

#include "wire/layout.h"

enum {
    PGM_SEALED_DOWNSTREAM = 0x0e,
    PGM_SEALED_UPSTREAM = 0x0f,
    PGM_CHALLENGE = 0x10,
    PGM_ANSWER = 0x11
};

enum {
    PGM_SALT_SIZE = 16,
    PGM_TAG_SIZE = 16,
    PGM_SEALED_HEADER_SIZE = 44,
    PGM_SEAL_OVERHEAD = 48,
    PGM_EPOCH_BITS = 22,
    PGM_COUNT_BITS = 48,
    PGM_TIME_BITS = 40
};

enum {
    PGM_SEALED_AT_TIME_TOP = 5,
    PGM_SEALED_AT_LABEL = 6,
    PGM_SEALED_AT_TIME = 14,
    PGM_SEALED_AT_COUNT = 18,
    PGM_SEALED_AT_SALT = 24,
    PGM_SEALED_AT_BINDING = 40
};

/* After the common header, a challenge has a token and a mark, and an answer has tokens. */
enum {
    PGM_TOKEN_ID_SIZE = 8,
    PGM_TOKEN_SIZE = PGM_TOKEN_ID_SIZE + 4,
    PGM_MARK_SIZE = PGM_SALT_SIZE + 8,
    PGM_CHALLENGE_SIZE = PGM_COMMON_HEADER_SIZE + PGM_TOKEN_SIZE + PGM_MARK_SIZE
};

typedef struct pgm_salt {
    uint8_t bytes[PGM_SALT_SIZE];
} pgm_salt;

/* One transmission of one socket, among all that there have ever been. */
typedef struct pgm_mark {
    pgm_salt salt;
    uint64_t count;
} pgm_mark;

typedef struct pgm_sealed {
    pgm_tsi_t tsi; /* these two as in pgm_packet */
    uint16_t port;
    bool is_upstream;
    uint16_t label;
    uint64_t time_ms; /* the low PGM_TIME_BITS of the sender's time of day */
    pgm_mark mark;
    uint32_t binding; /* downstream, the group's code; upstream, the low bits of a source's count */
} pgm_sealed;

static inline bool pgm_is_sealed(const uint8_t *bytes, size_t length)
{
    return length >= PGM_COMMON_HEADER_SIZE + PGM_SEAL_OVERHEAD && length <= UINT16_MAX &&
           (bytes[PGM_AT_TYPE] == PGM_SEALED_DOWNSTREAM ||
            bytes[PGM_AT_TYPE] == PGM_SEALED_UPSTREAM);
}

static inline bool pgm_salt_equal(const pgm_salt *a, const pgm_salt *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline uint32_t pgm_epoch_of(uint64_t count)
{
    return (uint32_t)(count >> PGM_EPOCH_BITS);
}

/* How many milliseconds the first of two sealed times is after the second. */
static inline int64_t pgm_sealed_time_since(uint64_t time_ms, uint64_t other_ms)
{
    enum { SPARE = 64 - PGM_TIME_BITS };
    return (int64_t)((time_ms - other_ms) << SPARE) / (INT64_C(1) << SPARE);
}

/* The TSI and the port of any packet with a common header, sealed or not. */
void pgm_read_names(const uint8_t *bytes, pgm_tsi_t *tsi, uint16_t *port);

/* A common header with no options, checksum or length. Returns its end. */
uint8_t *pgm_put_names(uint8_t *bytes, uint8_t type, const pgm_tsi_t *tsi, uint16_t port);

/* Each handles PGM_SEALED_HEADER_SIZE bytes. */
void pgm_sealed_read(const uint8_t *bytes, pgm_sealed *header);
void pgm_sealed_write(const pgm_sealed *header, uint8_t *bytes);

/* And these PGM_MARK_SIZE. */
pgm_mark pgm_mark_read(const uint8_t *bytes);
void pgm_mark_write(const pgm_mark *mark, uint8_t *bytes);

/* For IPv4 this is the address itself. */
uint32_t pgm_group_code(const pgm_addr *group);

/* The count whose low bits an upstream packet echoes, given a recent one of the same source. */
uint64_t pgm_echoed_count(const pgm_sealed *header, uint64_t near);

#endif
