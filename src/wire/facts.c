#include "wire/facts.h"

#include "wire/bundle.h"

#define EXACT_GAP UINT32_C(0x80000000)

enum { NUMBER_SIZE = 8, HOP_SIZE = 8, GAP_SIZE = 12 };

static size_t size_without_topic(unsigned has)
{
    return 1U + (has & PGM_FACT_POSITION ? NUMBER_SIZE : 0U) +
           (has & PGM_FACT_STREAM ? NUMBER_SIZE : 0U) + (has & PGM_FACT_HOP ? HOP_SIZE : 0U) +
           (has & PGM_FACT_TOPIC ? 1U : 0U) + (has & PGM_FACT_GAP ? GAP_SIZE : 0U);
}

size_t pgm_facts_size(const pgm_facts *facts)
{
    return facts->has ? size_without_topic(facts->has) + facts->topic_length : 0;
}

void pgm_facts_write(const pgm_facts *facts, uint8_t *body)
{
    uint8_t *at = body;
    *at++ = facts->has;
    if (facts->has & PGM_FACT_POSITION)
        at = pgm_put64(at, facts->position);
    if (facts->has & PGM_FACT_STREAM)
        at = pgm_put64(at, facts->stream);
    if (facts->has & PGM_FACT_HOP)
        at = pgm_put16(pgm_put32(pgm_put16(at, facts->relay_tag), facts->hop.sqn),
                       facts->hop.ordinal);
    if (facts->has & PGM_FACT_TOPIC)
        *at++ = facts->topic_length;
    if (facts->topic_length > 0)
        memcpy(at, facts->topic, facts->topic_length);
    if (facts->has & PGM_FACT_GAP)
        pgm_put32(pgm_put64(at + facts->topic_length, facts->gap.messages),
                  (facts->gap.causes & ~EXACT_GAP) | (facts->gap.is_exact ? EXACT_GAP : 0));
}

bool pgm_facts_read(const uint8_t *body, size_t length, pgm_facts *facts)
{
    const uint8_t has = body[0];
    const uint8_t *at = body + 1;
    const size_t fixed = size_without_topic(has);
    if (fixed > length)
        return false;
    *facts = (pgm_facts){ .has = has };
    if (has & PGM_FACT_POSITION) {
        facts->position = pgm_get64(at);
        at += NUMBER_SIZE;
    }
    if (has & PGM_FACT_STREAM) {
        facts->stream = pgm_get64(at);
        at += NUMBER_SIZE;
    }
    if (has & PGM_FACT_HOP) {
        facts->relay_tag = pgm_get16(at);
        facts->hop = (pgm_hop){ pgm_get32(at + 2), pgm_get16(at + 6) };
        at += HOP_SIZE;
    }
    if (has & PGM_FACT_TOPIC) {
        if (fixed + *at > length)
            return false;
        facts->topic_length = *at++;
        facts->topic = facts->topic_length > 0 ? at : NULL;
        at += facts->topic_length;
    }
    if (has & PGM_FACT_GAP) {
        const uint32_t causes = pgm_get32(at + NUMBER_SIZE);
        facts->gap = (pgm_declared_gap){ pgm_get64(at), causes & ~EXACT_GAP, causes & EXACT_GAP };
    }
    return true;
}

bool pgm_table_find(pgm_fact_table *table, unsigned has, const uint8_t *bundle, size_t length,
                    bool has_delays)
{
    table->row_size = pgm_row_size(has);
    const size_t tail =
        pgm_bundle_read_prefix(bundle) * (table->row_size + (has_delays ? PGM_BUNDLE_DELAY : 0));
    if (tail > length)
        return false;
    table->before = length - tail;
    table->rows = bundle + table->before;
    return true;
}

pgm_hop pgm_table_hop(const pgm_fact_table *table, size_t index, const pgm_facts *facts)
{
    const uint8_t *cells = table->rows + (facts->has & PGM_FACT_TOPIC ? PGM_CELL_SIZE : 0);
    const uint16_t step = pgm_get16(cells + index * table->row_size);
    if (step == 0)
        return (pgm_hop){ facts->hop.sqn, (uint16_t)(facts->hop.ordinal + index) };
    size_t first = index;
    while (first > 0 && pgm_get16(cells + (first - 1) * table->row_size) == step)
        first--;
    return (pgm_hop){ facts->hop.sqn + step, (uint16_t)(index - first) };
}

void pgm_table_apply(const pgm_fact_table *table, size_t index, pgm_facts *facts)
{
    const uint8_t *cell = table->rows + index * table->row_size;
    if (facts->has & PGM_FACT_TOPIC) {
        facts->topic = pgm_table_topic(table, index, &facts->topic_length);
        cell += PGM_CELL_SIZE;
    }
    if (facts->has & PGM_FACT_HOP) {
        facts->hop.sqn += pgm_get16(cell);
        cell += PGM_CELL_SIZE;
    }
    if (facts->has & PGM_FACT_POSITION)
        facts->position += facts->has & PGM_FACT_SPARSE ? pgm_get16(cell) : index;
}
