/* The bytes of a journal's files, as docs/journal-format.md gives them. Does no I/O and reads no
 * clock. */
#ifndef PGM_JOURNAL_FORMAT_H
#define PGM_JOURNAL_FORMAT_H

#include "journal/record.h"

enum {
    PGM_JOURNAL_VERSION = 1,
    PGM_STATE_SIZE = 72,
    PGM_STATE_SPACING = 4096, /* of its two copies, so that they share no sector */
    PGM_SEGMENT_HEAD = 48,
    PGM_BLOCK_HEAD = 56,
    PGM_INDEX_ENTRY = 24,
    PGM_MAX_FRAMING = 4 + 10 + 1 + PGM_JOURNAL_MAX_TOPIC, /* of one message */
    PGM_MAX_BLOCK_BODY = PGM_JOURNAL_MAX_MESSAGE + PGM_MAX_FRAMING
};

#define PGM_BLOCK_MAGIC "PGJB"
#define PGM_MAX_POSITION (UINT64_C(1) << 63)

/* A power cut passes over at least half as many. */
#define PGM_DEFAULT_RESERVE (UINT64_C(1) << 32)

typedef enum pgm_head_verdict { PGM_HEAD_GOOD, PGM_HEAD_BAD, PGM_HEAD_TOO_NEW } pgm_head_verdict;

typedef struct pgm_journal_identity {
    uint64_t stream;
    uint64_t salt; /* in each block's checksum, so that no message can pass for a block */
    bool is_copy;
} pgm_journal_identity;

typedef struct pgm_journal_state {
    pgm_journal_identity identity;
    uint64_t serial; /* the copy with the higher one counts */
    uint64_t synced_end;
    uint64_t reserved_end;
    uint64_t cache_life; /* of the disk, when the journal was last opened */
    uint32_t epoch;
    bool is_closed;
} pgm_journal_state;

typedef struct pgm_segment_head {
    pgm_journal_identity identity;
    uint64_t first;
    uint64_t time_before_ns; /* of the last record in earlier segments, or 0 */
} pgm_segment_head;

/* A run of messages, or one record of another kind. */
typedef struct pgm_block {
    pgm_record_kind kind;
    bool is_estimate;
    uint16_t index;
    uint32_t code;
    uint32_t length; /* of the body */
    uint32_t body_crc;
    uint64_t position;
    uint64_t count;
    uint64_t time_ns; /* of its last record */
    pgm_tsi_t source;
} pgm_block;

/* A block is valid only where it was written. */
typedef struct pgm_block_place {
    uint64_t salt;
    uint64_t segment;
    uint64_t offset;
} pgm_block_place;

typedef struct pgm_index_entry {
    uint64_t position;
    uint64_t time_ns;
    uint64_t offset;
} pgm_index_entry;

uint32_t pgm_crc32c(const void *bytes, size_t length);

void pgm_state_encode(uint8_t *bytes, const pgm_journal_state *state);
pgm_head_verdict pgm_state_decode(const uint8_t *bytes, pgm_journal_state *state);

void pgm_segment_head_encode(uint8_t *bytes, const pgm_segment_head *head);
pgm_head_verdict pgm_segment_head_decode(const uint8_t *bytes, pgm_segment_head *head);

void pgm_block_encode(uint8_t *bytes, const pgm_block *block, const pgm_block_place *place);
bool pgm_block_decode(const uint8_t *bytes, const pgm_block_place *place, pgm_block *block);

void pgm_index_encode(uint8_t *bytes, const pgm_index_entry *entry);
pgm_index_entry pgm_index_decode(const uint8_t *bytes);

/* A message in a body starts with a number: its length, shifted past these two bits. They say that
 * a step in time, and a new topic, come before the data. */
enum { PGM_HAS_TIME = 1, PGM_HAS_TOPIC = 2, PGM_LENGTH_SHIFT = 2 };

static inline uint8_t *pgm_put_varint(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

/* Decodes the message at *at over the one before it in *record, whose time and topic it may keep,
 * and moves *at past it. False if it does not end by `end`. */
bool pgm_message_decode(const uint8_t **at, const uint8_t *end, pgm_record *record);

#endif
