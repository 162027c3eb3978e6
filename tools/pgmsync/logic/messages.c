#include "messages.h"

#include <pgm/reply.h>

static const uint8_t magic[] = { 'p', 'g', 'm', 's' };

enum { LONGEST_RANGE = 10 };

void put_header(GByteArray *to, uint8_t type, uint64_t transfer)
{
    put_bytes(to, magic, sizeof magic);
    put_byte(to, EXCHANGE_VERSION);
    put_byte(to, type);
    put_id(to, transfer);
}

bool take_header(struct reader *reader, struct header *header)
{
    const uint8_t *start = take_bytes(reader, sizeof magic);
    header->version = take_byte(reader);
    header->type = take_byte(reader);
    header->transfer = take_id(reader);
    return !reader->has_failed && memcmp(start, magic, sizeof magic) == 0;
}

void put_call(GByteArray *to, const struct call *call)
{
    put_number(to, call->serial);
    put_number(to, call->flags);
    put_number(to, call->spread_us);
    put_number(to, call->period_us);
    put_number(to, call->manifest_length);
    put_bytes(to, &call->manifest_digest, sizeof call->manifest_digest);
}

bool take_call(struct reader *reader, struct call *call)
{
    call->serial = take_at_most(reader, UINT32_MAX);
    call->flags = take_at_most(reader, UINT32_MAX);
    call->spread_us = take_at_most(reader, 60 * SECOND);
    call->period_us = take_at_most(reader, 600 * SECOND);
    call->manifest_length = take_number(reader);
    const uint8_t *digest = take_bytes(reader, sizeof call->manifest_digest);
    if (digest != NULL)
        memcpy(&call->manifest_digest, digest, sizeof call->manifest_digest);
    return digest != NULL;
}

void put_block_list(GByteArray *to, const struct block *block)
{
    put_number(to, block->count);
    for (uint32_t i = 0, next = 0; i < block->count; next = block->items[i++].chunk + 1)
        put_number(to,
                   (uint64_t)(block->items[i].chunk - next) << 1 | block->items[i].is_withdrawn);
}

bool take_block_list(struct reader *reader, struct block *block, uint32_t chunk_count)
{
    block->count = take_at_most(reader, MOST_CHUNKS_IN_A_BLOCK);
    for (uint32_t i = 0, next = 0; i < block->count; next = block->items[i++].chunk + 1) {
        const uint64_t item = take_number(reader);
        if (item >> 1 >= chunk_count - next)
            return false;
        block->items[i].chunk = next + (uint32_t)(item >> 1);
        block->items[i].is_withdrawn = item & 1;
    }
    return !reader->has_failed;
}

void outcome_fail(struct outcome *outcome, const char *cause)
{
    if (outcome->failures++ > 0)
        return;
    const size_t length = g_strlcpy(outcome->cause, cause, sizeof outcome->cause);
    const size_t head = LONGEST_CAUSE / 4;
    const size_t tail = LONGEST_CAUSE - head - strlen("...");
    if (length > LONGEST_CAUSE)
        g_snprintf(outcome->cause + head, sizeof outcome->cause - head, "...%s",
                   cause + length - tail);
}

void put_status(GByteArray *to, const struct status *status)
{
    put_id(to, status->run);
    put_id(to, status->host);
    put_number(to, status->sequence);
    put_number(to, status->call);
    put_number(to, status->stage);
    put_number(to, status->lacking);
    put_text(to, status->name);
    put_number(to, status->outcome.needed_bytes);
    put_number(to, status->outcome.changed);
    put_number(to, status->outcome.deleted);
    put_number(to, status->outcome.failures);
    put_text(to, status->outcome.cause);
}

bool take_status(struct reader *reader, struct status *status)
{
    status->run = take_id(reader);
    status->host = take_id(reader);
    status->sequence = take_at_most(reader, UINT32_MAX);
    status->call = take_at_most(reader, UINT32_MAX);
    status->stage = take_at_most(reader, STAGE_FAILED);
    status->lacking = take_number(reader);
    take_text(reader, status->name, sizeof status->name);
    status->outcome.needed_bytes = take_number(reader);
    status->outcome.changed = take_at_most(reader, UINT32_MAX);
    status->outcome.deleted = take_at_most(reader, UINT32_MAX);
    status->outcome.failures = take_at_most(reader, UINT32_MAX);
    take_text(reader, status->outcome.cause, sizeof status->outcome.cause);
    return !reader->has_failed;
}

void put_want(GByteArray *to, const struct want *want)
{
    put_id(to, want->run);
    put_number(to, want->call);
    put_number(to, want->is_for_manifest);
}

bool take_want(struct reader *reader, struct want *want)
{
    want->run = take_id(reader);
    want->call = take_at_most(reader, UINT32_MAX);
    want->is_for_manifest = take_at_most(reader, 1);
    return !reader->has_failed;
}

uint32_t put_ranges(GByteArray *to, const struct bits *set, uint32_t from)
{
    uint32_t first = bits_find(set, from, true);
    for (uint32_t end = 0; first < set->size && to->len + LONGEST_RANGE <= PGM_MAX_REPLY;) {
        put_number(to, first - end);
        end = bits_find(set, first, false);
        put_number(to, end - first);
        first = bits_find(set, end, true);
    }
    return first;
}

bool take_range(struct reader *reader, uint32_t limit, uint32_t *first, uint32_t *end)
{
    *first = *end + take_at_most(reader, limit - *end);
    *end = *first + take_at_most(reader, limit - *first);
    return !reader->has_failed;
}
