#include "buffer/skb_pool.h"

#include "base/numbers.h"

#define BACKLOG_MEMORY PGM_SECOND

enum { FREED_AT_ONCE = 256 };

void pgm_skb_pool_init(pgm_skb_pool *pool, uint64_t max_bytes, uint32_t max_sources)
{
    *pool = (pgm_skb_pool){ .max_bytes = max_bytes,
                            .reserve = max_bytes / 4 / max_sources,
                            .limit = max_bytes };
}

void pgm_skb_pool_review(pgm_skb_pool *pool, uint64_t now)
{
    if (pool->bytes > PGM_TRASH_MAX_BYTES) {
        pool->trash.more_bytes = (size_t)(pool->limit / 8);
        pool->shrinks_at = now + BACKLOG_MEMORY;
    } else if (pool->shrinks_at && now >= pool->shrinks_at) {
        pool->trash.more_bytes = 0;
        pgm_trash_shrink(&pool->trash, FREED_AT_ONCE);
        pool->shrinks_at = pool->trash.bytes > PGM_TRASH_MAX_BYTES ? now + PGM_MS : 0;
    }
}

void pgm_skb_pool_set_aside(pgm_skb_pool *pool, uint32_t length, uint64_t bytes)
{
    if (bytes > pool->limit / 8 * 7)
        return;
    pool->aside_for = length;
    pool->max_bytes = pool->limit - bytes;
    pool->is_aside_clear = pool->bytes <= pool->max_bytes;
}

bool pgm_skb_pool_has_aside(pgm_skb_pool *pool, uint32_t length)
{
    pool->is_aside_clear |= pool->bytes <= pool->max_bytes;
    return pool->is_aside_clear && pool->aside_users == 0 && length <= pool->aside_for;
}

void pgm_skb_put_aside(pgm_skb_pool *pool, pgm_skb *skb)
{
    pgm_notes(skb)->flags |= PGM_SKB_ASIDE;
    pool->bytes -= skb->truesize;
    pool->aside_users++;
}

pgm_skb *pgm_skb_new(pgm_skb_pool *pool, size_t size)
{
    /* A copy of this is faster than the string instruction that compilers pick for memset. */
    static const pgm_skb blank = { .users = 1 };
    const size_t rounded = pgm_trash_round(sizeof(pgm_skb) + size);
    pgm_skb *skb = pgm_trash_take(&pool->trash, rounded);
    if (!skb)
        return NULL;
    if (pool->bytes > PGM_CACHED_BYTES)
        pgm_trash_fetch(&pool->trash, rounded);
    memcpy(skb, &blank, sizeof blank);
    skb->head = skb->data = skb->tail = skb + 1;
    skb->end = (char *)skb + rounded;
    skb->truesize = (uint32_t)rounded;
    pgm_notes(skb)->holds = 1;
    pool->bytes += rounded;
    return skb;
}

void pgm_skb_release(pgm_skb_pool *pool, pgm_skb *skb)
{
    if (--pgm_notes(skb)->holds > 0)
        return;
    const size_t size = skb->truesize;
    if (pgm_notes(skb)->flags & PGM_SKB_ASIDE)
        pool->aside_users--;
    else
        pool->bytes -= size;
    if (__atomic_load_n(&skb->users, __ATOMIC_ACQUIRE) == 1 ||
        __atomic_sub_fetch(&skb->users, 1, __ATOMIC_ACQ_REL) == 0)
        pgm_trash_put(&pool->trash, skb, size);
}

void pgm_skb_set_payload(pgm_skb *skb, size_t offset, size_t length)
{
    pgm_notes(skb)->payload_at = (uint16_t)offset;
    pgm_notes(skb)->length = skb->len = (uint16_t)length;
    skb->data = pgm_skb_payload(skb);
    skb->tail = pgm_skb_payload(skb) + length;
}

pgm_facts pgm_skb_facts(pgm_skb *skb)
{
    pgm_facts facts = { 0 };
    uint8_t length = 0;
    const uint8_t *body = pgm_notes(skb)->facts_at ? pgm_skb_facts_body(skb, &length) : NULL;
    if (body)
        pgm_facts_read(body, length, &facts);
    return facts;
}

bool pgm_skb_fact_table(pgm_skb *skb, unsigned has, pgm_fact_table *table)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    return pgm_table_find(table, has, pgm_skb_payload(skb), notes->length, notes->has_delays);
}

pgm_facts pgm_skb_message_facts(pgm_skb *skb, size_t index)
{
    pgm_facts facts = pgm_skb_facts(skb);
    pgm_fact_table table;
    if (facts.has && pgm_notes(skb)->flags & PGM_SKB_BUNDLE &&
        pgm_skb_fact_table(skb, facts.has, &table))
        pgm_table_apply(&table, index, &facts);
    return facts;
}

void pgm_skb_queue_release(pgm_skb_queue *queue, pgm_skb_pool *pool)
{
    for (pgm_skb *skb; (skb = pgm_skb_queue_pop(queue));)
        pgm_skb_release(pool, skb);
}
