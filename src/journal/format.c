#include "journal/format.h"

#include "wire/bytes.h"

#include <isa-l/crc.h>

#define STATE_MAGIC "PGMJSTAT"
#define SEGMENT_MAGIC "PGMJSEGM"

enum { MAGIC_SIZE = 8, CRC_SIZE = 4, IS_COPY = 1, IS_CLOSED = 2, IS_ESTIMATE = 1 };

static uint32_t extend_crc(uint32_t crc, const void *bytes, size_t length)
{
    return ~crc32_iscsi((unsigned char *)bytes, (int)length, ~crc);
}

uint32_t pgm_crc32c(const void *bytes, size_t length)
{
    return extend_crc(0, bytes, length);
}

/* The state and a segment start alike. In every version, the first checksum covers the same bytes,
 * so that a newer file can be told from a damaged one. */
static uint8_t *put_identity(uint8_t *bytes, const char *magic,
                             const pgm_journal_identity *identity, unsigned flags)
{
    memcpy(bytes, magic, MAGIC_SIZE);
    uint8_t *at = pgm_put16(bytes + MAGIC_SIZE, PGM_JOURNAL_VERSION);
    at = pgm_put16(at, (uint16_t)(flags | (identity->is_copy ? IS_COPY : 0)));
    return pgm_put64(pgm_put64(at, identity->stream), identity->salt);
}

static void put_crc(uint8_t *bytes, size_t size)
{
    pgm_put32(bytes + size - CRC_SIZE, pgm_crc32c(bytes, size - CRC_SIZE));
}

static pgm_head_verdict get_identity(const uint8_t *bytes, size_t size, const char *magic,
                                     pgm_journal_identity *identity)
{
    if (memcmp(bytes, magic, MAGIC_SIZE) != 0 ||
        pgm_get32(bytes + size - CRC_SIZE) != pgm_crc32c(bytes, size - CRC_SIZE))
        return PGM_HEAD_BAD;
    if (pgm_get16(bytes + 8) != PGM_JOURNAL_VERSION)
        return PGM_HEAD_TOO_NEW;
    *identity = (pgm_journal_identity){ .is_copy = pgm_get16(bytes + 10) & IS_COPY,
                                        .stream = pgm_get64(bytes + 12),
                                        .salt = pgm_get64(bytes + 20) };
    return PGM_HEAD_GOOD;
}

void pgm_state_encode(uint8_t *bytes, const pgm_journal_state *state)
{
    uint8_t *at =
        put_identity(bytes, STATE_MAGIC, &state->identity, state->is_closed ? IS_CLOSED : 0);
    at = pgm_put64(pgm_put64(at, state->serial), state->synced_end);
    at = pgm_put64(pgm_put64(at, state->reserved_end), state->cache_life);
    pgm_put32(pgm_put32(at, state->epoch), 0);
    put_crc(bytes, PGM_STATE_SIZE);
}

pgm_head_verdict pgm_state_decode(const uint8_t *bytes, pgm_journal_state *state)
{
    const pgm_head_verdict verdict =
        get_identity(bytes, PGM_STATE_SIZE, STATE_MAGIC, &state->identity);
    if (verdict != PGM_HEAD_GOOD)
        return verdict;
    state->is_closed = pgm_get16(bytes + 10) & IS_CLOSED;
    state->serial = pgm_get64(bytes + 28);
    state->synced_end = pgm_get64(bytes + 36);
    state->reserved_end = pgm_get64(bytes + 44);
    state->cache_life = pgm_get64(bytes + 52);
    state->epoch = pgm_get32(bytes + 60);
    return state->synced_end <= PGM_MAX_POSITION && state->reserved_end <= PGM_MAX_POSITION
               ? PGM_HEAD_GOOD
               : PGM_HEAD_BAD;
}

void pgm_segment_head_encode(uint8_t *bytes, const pgm_segment_head *head)
{
    uint8_t *at = put_identity(bytes, SEGMENT_MAGIC, &head->identity, 0);
    pgm_put64(pgm_put64(at, head->first), head->time_before_ns);
    put_crc(bytes, PGM_SEGMENT_HEAD);
}

pgm_head_verdict pgm_segment_head_decode(const uint8_t *bytes, pgm_segment_head *head)
{
    head->first = pgm_get64(bytes + 28);
    head->time_before_ns = pgm_get64(bytes + 36);
    return get_identity(bytes, PGM_SEGMENT_HEAD, SEGMENT_MAGIC, &head->identity);
}

static uint32_t block_crc(const uint8_t *bytes, const pgm_block_place *place)
{
    uint8_t prefix[24];
    pgm_put64(pgm_put64(pgm_put64(prefix, place->salt), place->segment), place->offset);
    return extend_crc(pgm_crc32c(prefix, sizeof prefix), bytes, PGM_BLOCK_HEAD - CRC_SIZE);
}

void pgm_block_encode(uint8_t *bytes, const pgm_block *block, const pgm_block_place *place)
{
    memcpy(bytes, PGM_BLOCK_MAGIC, sizeof PGM_BLOCK_MAGIC - 1);
    bytes[4] = (uint8_t)block->kind;
    bytes[5] = block->is_estimate ? IS_ESTIMATE : 0;
    uint8_t *at = pgm_put16(bytes + 6, block->index);
    at = pgm_put32(pgm_put32(at, block->length), block->code);
    at = pgm_put64(pgm_put64(pgm_put64(at, block->position), block->count), block->time_ns);
    memcpy(at, &block->source, sizeof block->source);
    at = pgm_put32(at + sizeof block->source, block->body_crc);
    pgm_put32(at, block_crc(bytes, place));
}

static bool makes_sense(const pgm_block *block)
{
    if (block->position == 0 || block->position > PGM_MAX_POSITION ||
        block->count > PGM_MAX_POSITION - block->position)
        return false;
    switch (block->kind) {
    case PGM_RECORD_MESSAGE:
        return block->count > 0 && block->count <= block->length &&
               block->length <= PGM_MAX_BLOCK_BODY;
    case PGM_RECORD_STARTED:
    case PGM_RECORD_ENDED:
    case PGM_RECORD_ABORTED:
        return block->count == 0 && block->length == 0;
    case PGM_RECORD_LOST:
    case PGM_RECORD_RESERVED:
        return block->count > 0 && block->length == 0;
    default:
        return false;
    }
}

bool pgm_block_decode(const uint8_t *bytes, const pgm_block_place *place, pgm_block *block)
{
    if (pgm_get32(bytes + PGM_BLOCK_HEAD - CRC_SIZE) != block_crc(bytes, place))
        return false;
    *block = (pgm_block){ .kind = bytes[4],
                          .is_estimate = bytes[5] & IS_ESTIMATE,
                          .index = pgm_get16(bytes + 6),
                          .length = pgm_get32(bytes + 8),
                          .code = pgm_get32(bytes + 12),
                          .position = pgm_get64(bytes + 16),
                          .count = pgm_get64(bytes + 24),
                          .time_ns = pgm_get64(bytes + 32),
                          .body_crc = pgm_get32(bytes + 48) };
    memcpy(&block->source, bytes + 40, sizeof block->source);
    return makes_sense(block);
}

void pgm_index_encode(uint8_t *bytes, const pgm_index_entry *entry)
{
    pgm_put64(pgm_put64(pgm_put64(bytes, entry->position), entry->time_ns), entry->offset);
}

pgm_index_entry pgm_index_decode(const uint8_t *bytes)
{
    return (pgm_index_entry){ pgm_get64(bytes), pgm_get64(bytes + 8), pgm_get64(bytes + 16) };
}

static bool get_varint(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        const uint8_t byte = *(*at)++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool pgm_message_decode(const uint8_t **at, const uint8_t *end, pgm_record *record)
{
    uint64_t lead;
    uint64_t step = 0;
    if (!get_varint(at, end, &lead) || (lead & PGM_HAS_TIME && !get_varint(at, end, &step)))
        return false;
    record->time_ns += step;
    if (lead & PGM_HAS_TOPIC) {
        if (*at == end || **at >= end - *at)
            return false;
        record->topic_length = *(*at)++;
        record->topic = (const char *)*at;
        *at += record->topic_length;
    }
    if (lead >> PGM_LENGTH_SHIFT > (size_t)(end - *at))
        return false;
    record->length = lead >> PGM_LENGTH_SHIFT;
    record->data = *at;
    *at += record->length;
    return true;
}
