#include "protocol/send/labels.h"

#include "protocol/send/source.h"

pgm_facts pgm_labels_for_bundle(const pgm_labels *labels)
{
    pgm_facts facts = labels->next;
    facts.has |= labels->has_had_topics ? PGM_FACT_TOPIC : 0;
    facts.topic = NULL;
    facts.topic_length = 0;
    return facts;
}

bool pgm_table_open(pgm_open_table *table, const pgm_labels *labels, size_t largest_bundle)
{
    table->facts = pgm_labels_for_bundle(labels);
    table->row_size = pgm_row_size(table->facts.has);
    table->rows_length = table->topics_length = 0;
    if (table->row_size > 0 && !table->room && (table->room = malloc(2 * largest_bundle)))
        table->rows = table->room + largest_bundle;
    return table->row_size == 0 || table->room;
}

static bool has_new_topic(const pgm_open_table *table, const pgm_facts *next)
{
    const uint8_t *latest = table->rows - table->topics_length;
    return next->topic_length > 0 && (table->topics_length == 0 || *latest != next->topic_length ||
                                      memcmp(latest + 1, next->topic, next->topic_length) != 0);
}

size_t pgm_table_need(const pgm_open_table *table, const pgm_facts *next)
{
    const pgm_facts *first = &table->facts;
    if (next->has & ~first->has || next->hop.sqn - first->hop.sqn > UINT16_MAX ||
        next->position - first->position > UINT16_MAX)
        return UINT16_MAX;
    return table->row_size +
           (table->row_size > 0 && has_new_topic(table, next) ? 1U + next->topic_length : 0);
}

void pgm_table_add(pgm_open_table *table, const pgm_facts *next)
{
    const pgm_facts *first = &table->facts;
    uint8_t *cell = table->rows + table->rows_length;
    if (has_new_topic(table, next)) {
        table->topics_length += 1U + next->topic_length;
        uint8_t *topic = table->rows - table->topics_length;
        *topic = next->topic_length;
        memcpy(topic + 1, next->topic, next->topic_length);
    }
    if (first->has & PGM_FACT_TOPIC)
        cell = pgm_put16(cell, next->topic_length > 0 ? (uint16_t)table->topics_length : 0);
    if (first->has & PGM_FACT_HOP)
        cell = pgm_put16(cell, (uint16_t)(next->hop.sqn - first->hop.sqn));
    if (first->has & PGM_FACT_SPARSE)
        pgm_put16(cell, (uint16_t)(next->position - first->position));
    table->rows_length += table->row_size;
}

static uint8_t *place_of_facts(const pgm_source *source, pgm_tx_packet *packet)
{
    return (uint8_t *)(packet + 1) +
           (source->context->config->send_timestamps ? PGM_STAMP_ROOM : 0);
}

void pgm_tx_set_facts(const pgm_source *source, pgm_tx_packet *packet, const pgm_facts *facts)
{
    uint8_t *place = place_of_facts(source, packet);
    *place = (uint8_t)pgm_facts_size(facts);
    pgm_facts_write(facts, place + 1);
    packet->has_facts = true;
}

uint8_t *pgm_tx_facts(const pgm_source *source, pgm_tx_packet *packet, uint8_t *length)
{
    uint8_t *place = place_of_facts(source, packet);
    *length = *place;
    return place + 1;
}

uint64_t pgm_labels_first_unsent_position(const pgm_source *source)
{
    pgm_tx_packet *packet = pgm_txw_get(&source->txw, source->sent_end);
    if (!packet)
        return source->bundle.packet ? source->bundle.table.facts.position
                                     : source->labels.next.position;
    pgm_facts facts;
    uint8_t length = 0;
    const uint8_t *body = packet->has_facts ? pgm_tx_facts(source, packet, &length) : NULL;
    return body && pgm_facts_read(body, length, &facts) ? facts.position : 0;
}

void pgm_labels_describe(const pgm_source *source, uint64_t next, pgm_packet *spm)
{
    const pgm_labels *labels = &source->labels;
    if (!(labels->next.has & PGM_FACT_POSITION))
        return;
    spm->positions = (pgm_positions){ labels->next.stream, labels->first_position, next,
                                      source->context->stats->catch_up_port != 0 };
    spm->has |= PGM_HAS_POSITIONS;
    if (spm->positions.next == 0 || pgm_packet_header_size(spm) > pgm_packet_room(source->context))
        spm->has &= ~(uint32_t)PGM_HAS_POSITIONS;
}
