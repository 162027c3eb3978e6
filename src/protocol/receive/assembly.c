#include "protocol/receive/assembly.h"

#include "base/numbers.h"

enum { FIRST_COPY_SIZE = 128 << 10, GROWTH = 8 };

void pgm_assembly_clear(pgm_assembly *assembly, pgm_skb_pool *pool)
{
    while (assembly->count > 0)
        pgm_skb_release(pool, assembly->parts[--assembly->count]);
}

static bool copy_into_new_buffer(pgm_assembly *assembly, pgm_skb_pool *pool, size_t size)
{
    pgm_skb *copy = pgm_skb_new(pool, size);
    if (!copy)
        return false;
    uint8_t *to = pgm_skb_payload(copy);
    for (unsigned i = 0; i < assembly->count; i++) {
        pgm_skb *part = assembly->parts[i];
        const size_t length = assembly->is_copy ? assembly->length : pgm_notes(part)->length;
        memcpy(to, pgm_skb_payload(part), length);
        to += length;
    }
    copy->tstamp = assembly->parts[0]->tstamp;
    pgm_assembly_clear(assembly, pool);
    assembly->parts[assembly->count++] = copy;
    assembly->is_copy = true;
    return true;
}

bool pgm_assembly_flatten(pgm_assembly *assembly, pgm_skb_pool *pool)
{
    return assembly->count == 1 || copy_into_new_buffer(assembly, pool, assembly->length);
}

bool pgm_assembly_add(pgm_assembly *assembly, pgm_skb_pool *pool, pgm_skb *skb)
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
        assembly->parts[assembly->count++] = pgm_skb_hold(skb);
    } else {
        if (!assembly->is_copy || sizeof(pgm_skb) + length > assembly->parts[0]->truesize) {
            const size_t size = pgm_min(pgm_max(GROWTH * length, FIRST_COPY_SIZE), assembly->total);
            if (!pgm_skb_pool_allows(pool, size, size) ||
                !copy_into_new_buffer(assembly, pool, size))
                return false;
        }
        memcpy(pgm_skb_payload(assembly->parts[0]) + assembly->length, pgm_skb_payload(skb),
               notes->length);
    }
    assembly->length = (uint32_t)length;
    return true;
}
