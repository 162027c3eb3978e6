#include "protocol/receive/assembly.h"

#include "base/numbers.h"

enum { SMALLEST_COPY = 16 << 10, GROWTH = 8, ALIGNMENT = 16 };

void pgm_assembly_clear(pgm_assembly *assembly, pgm_skb_pool *pool)
{
    while (assembly->count > 0)
        pgm_skb_release(pool, assembly->parts[--assembly->count]);
}

static bool copy_into_new_buffer(pgm_assembly *assembly, pgm_skb_pool *pool, size_t size)
{
    const uint16_t facts_at = pgm_notes(assembly->parts[0])->facts_at;
    const uint8_t *facts = (uint8_t *)assembly->parts[0] + facts_at;
    const size_t facts_room = facts_at ? (facts[1] + ALIGNMENT - 1U) / ALIGNMENT * ALIGNMENT : 0;
    pgm_skb *copy = pgm_skb_new(pool, facts_room + size);
    if (!copy)
        return false;
    if (facts_at) {
        memcpy(copy->head, facts, facts[1]);
        pgm_notes(copy)->facts_at = sizeof *copy;
        pgm_notes(copy)->payload_at = (uint16_t)facts_room;
    }
    uint8_t *to = pgm_skb_payload(copy);
    for (unsigned i = 0; i < assembly->count; i++) {
        pgm_skb *part = assembly->parts[i];
        const size_t length = assembly->is_copy ? assembly->length : pgm_notes(part)->length;
        memcpy(to, pgm_skb_payload(part), length);
        to += length;
    }
    copy->tstamp = assembly->parts[0]->tstamp;
    if (pgm_notes(assembly->parts[0])->sent_at) {
        pgm_put64(pgm_notes(copy)->sent, pgm_skb_sent_ns(assembly->parts[0], 0));
        pgm_notes(copy)->sent_at = (uint16_t)(pgm_notes(copy)->sent - (uint8_t *)copy);
    }
    pgm_assembly_clear(assembly, pool);
    assembly->parts[assembly->count++] = copy;
    assembly->is_copy = true;
    return true;
}

bool pgm_assembly_flatten(pgm_assembly *assembly, pgm_skb_pool *pool)
{
    return assembly->count == 1 || copy_into_new_buffer(assembly, pool, assembly->length);
}

static bool is_of_long_message(const pgm_skb_notes *piece)
{
    const pgm_fragment *fragment = &piece->fragment;
    return piece->flags & PGM_SKB_PIECE && fragment->offset + piece->length < fragment->total &&
           fragment->total > (uint32_t)PGM_MAX_FRAGMENTS * piece->length;
}

void pgm_assembly_foresee(pgm_skb_pool *pool, const pgm_skb_notes *piece)
{
    const uint32_t total = piece->fragment.total;
    /* While a copy grows, the one before it is there too. */
    if (is_of_long_message(piece))
        pgm_skb_pool_set_aside(pool, total, (uint64_t)total + total / GROWTH);
}

/* Copies leave alone what flow control has promised to the sources, unless they must not wait. */
static bool has_spare(const pgm_skb_pool *pool, size_t size)
{
    return pool->bytes + size <= pool->max_bytes / 16 * 3;
}

static bool grow(pgm_assembly *assembly, pgm_skb_pool *pool, size_t length, bool can_wait)
{
    size_t size = assembly->total;
    while (size / GROWTH >= pgm_max(length, SMALLEST_COPY))
        size /= GROWTH;
    const bool is_spare = has_spare(pool, size);
    const bool goes_aside = pgm_notes(assembly->parts[0])->flags & PGM_SKB_ASIDE ||
                            (!is_spare && pgm_skb_pool_has_aside(pool, assembly->total));
    if (!goes_aside && !is_spare)
        size = pgm_min(size, 2 * length);
    if (!goes_aside && !is_spare && (can_wait || !pgm_skb_pool_allows(pool, size, size)))
        return false;
    if (!copy_into_new_buffer(assembly, pool, size))
        return false;
    if (goes_aside)
        pgm_skb_put_aside(pool, assembly->parts[0]);
    return true;
}

bool pgm_assembly_add(pgm_assembly *assembly, pgm_skb_pool *pool, pgm_skb *skb, bool can_wait)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    if (assembly->count == 0) {
        assembly->is_copy = false;
        assembly->length = 0;
        assembly->total = notes->flags & PGM_SKB_PIECE ? notes->fragment.total : notes->length;
        assembly->first_sqn = notes->sqn;
        assembly->arrival_ns = notes->arrival_ns;
    }
    const size_t length = (size_t)assembly->length + notes->length;
    if (!assembly->is_copy && assembly->count < PGM_MAX_FRAGMENTS) {
        /* A message that will have to wait had better do so in the window. */
        if (can_wait && is_of_long_message(notes) && !has_spare(pool, assembly->total))
            return false;
        assembly->parts[assembly->count++] = pgm_skb_hold(skb);
    } else {
        pgm_skb *first = assembly->parts[0];
        if ((!assembly->is_copy ||
             sizeof(pgm_skb) + pgm_notes(first)->payload_at + length > first->truesize) &&
            !grow(assembly, pool, length, can_wait))
            return false;
        memcpy(pgm_skb_payload(assembly->parts[0]) + assembly->length, pgm_skb_payload(skb),
               notes->length);
    }
    assembly->whole_at = pgm_skb_arrival(skb);
    assembly->length = (uint32_t)length;
    return true;
}
