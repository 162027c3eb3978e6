/* The facts (wire/facts.h) that a source gives its messages: topics, positions, and a relay's hops.
 * A packet keeps its own in front of the room for its header, after any time of sending. */
#ifndef PGM_PROTOCOL_SEND_LABELS_H
#define PGM_PROTOCOL_SEND_LABELS_H

#include "protocol/send/stamps.h"
#include "wire/facts.h"

typedef struct pgm_source pgm_source;

typedef struct pgm_labels {
    pgm_facts next;          /* of the next message */
    uint64_t first_position; /* of the session's first packet, or 0 */
    size_t widest;           /* the longest body so far */
    bool has_had_topics;
} pgm_labels;

/* Of the open bundle. Rows grow up from the middle of `room`, and topics down. */
typedef struct pgm_open_table {
    pgm_facts facts;
    uint8_t *room;
    uint8_t *rows;
    size_t row_size;
    size_t rows_length;
    size_t topics_length;
} pgm_open_table;

/* The topic of the messages that are offered from now on. It is not copied. */
static inline void pgm_labels_set_topic(pgm_labels *labels, const void *topic, uint8_t length)
{
    labels->next.topic = topic;
    labels->next.topic_length = length;
    labels->next.has =
        (uint8_t)((labels->next.has & ~(unsigned)PGM_FACT_TOPIC) | (length ? PGM_FACT_TOPIC : 0U));
    labels->has_had_topics |= length > 0;
}

static inline void pgm_labels_pass(pgm_labels *labels, uint64_t messages)
{
    if (labels->next.has & PGM_FACT_POSITION)
        labels->next.position += messages;
    labels->next.hop.ordinal = (uint16_t)(labels->next.hop.ordinal + messages);
}

/* What a bundle that the next message opened would say of all its messages. */
pgm_facts pgm_labels_for_bundle(const pgm_labels *labels);

/* False when out of memory. */
bool pgm_table_open(pgm_open_table *table, const pgm_labels *labels, size_t largest_bundle);

/* The bytes that the next message would add to the table; UINT16_MAX if it cannot be in it. */
size_t pgm_table_need(const pgm_open_table *table, const pgm_facts *next);
void pgm_table_add(pgm_open_table *table, const pgm_facts *next);

static inline size_t pgm_table_length(const pgm_open_table *table)
{
    return table->topics_length + table->rows_length;
}

/* What a packet with such a body needs for it in all, in front of its payload. */
static inline size_t pgm_tx_facts_room(size_t body)
{
    return body ? 1 + body + PGM_FACTS_HEAD + body : 0;
}

void pgm_tx_set_facts(const pgm_source *source, pgm_tx_packet *packet, const pgm_facts *facts);

/* The body, of a packet with `has_facts`. */
uint8_t *pgm_tx_facts(const pgm_source *source, pgm_tx_packet *packet, uint8_t *length);

/* 0 if the stream has no positions. */
uint64_t pgm_labels_first_unsent_position(const pgm_source *source);

/* Adds OPT_POSITIONS to an SPM, if the stream has them and there is room. `next` follows its lead.
 */
void pgm_labels_describe(const pgm_source *source, uint64_t next, pgm_packet *spm);

#endif
