/* What a source says of a packet's messages besides their bytes: OPT_FACTS, and the table at the
 * end of a bundle for what differs between its messages (docs/wire.md). The *body* of the option is
 * all from its fourth byte on, and may be followed by zeros. */
#ifndef PGM_WIRE_FACTS_H
#define PGM_WIRE_FACTS_H

#include "wire/bytes.h"

enum pgm_fact {
    PGM_FACT_POSITION = 0x01,
    PGM_FACT_STREAM = 0x02,
    PGM_FACT_HOP = 0x04,
    PGM_FACT_TOPIC = 0x08,
    PGM_FACT_GAP = 0x10,
    PGM_FACT_SPARSE = 0x20 /* a relay leaves positions out on purpose */
};

enum { PGM_FACTS_HEAD = 3, PGM_MAX_FACTS = UINT8_MAX - PGM_FACTS_HEAD, PGM_CELL_SIZE = 2 };

/* Where a relay took a message from: the packet in which it began on the relay's input, and how
 * many of that packet's messages the relay passed on before it. */
typedef struct pgm_hop {
    uint32_t sqn;
    uint16_t ordinal;
} pgm_hop;

typedef struct pgm_declared_gap {
    uint64_t messages;
    uint32_t causes;
    bool is_exact;
} pgm_declared_gap;

/* A field is 0 unless `has` holds its bit. */
typedef struct pgm_facts {
    uint8_t has;
    uint8_t topic_length;
    uint16_t relay_tag; /* with the hop: tells one run of one relay from any other */
    const uint8_t *topic;
    uint64_t position;
    uint64_t stream;
    pgm_hop hop;
    pgm_declared_gap gap;
} pgm_facts;

/* Of the body; 0 if there are no facts. */
size_t pgm_facts_size(const pgm_facts *facts);
void pgm_facts_write(const pgm_facts *facts, uint8_t *body);

/* False if the body is too short for what it says that it holds. The topic points into it. */
bool pgm_facts_read(const uint8_t *body, size_t length, pgm_facts *facts);

/* A bundle's table has a row for each message, with a cell for each of these facts that it has. */
static inline size_t pgm_row_size(unsigned has)
{
    return PGM_CELL_SIZE * (size_t)((has & PGM_FACT_TOPIC ? 1 : 0) + (has & PGM_FACT_HOP ? 1 : 0) +
                                    (has & PGM_FACT_SPARSE ? 1 : 0));
}

typedef struct pgm_fact_table {
    const uint8_t *rows;
    size_t row_size;
    size_t before; /* bytes of the payload in front of the rows, which end with the topics */
} pgm_fact_table;

/* In a valid bundle whose facts have these bits. False if there is no room for it. */
bool pgm_table_find(pgm_fact_table *table, unsigned has, const uint8_t *bundle, size_t length,
                    bool has_delays);

/* The first cell of a row tells how far in front of the rows its topic lies. */
static inline const uint8_t *pgm_table_topic(const pgm_fact_table *table, size_t index,
                                             uint8_t *length)
{
    const size_t distance = pgm_get16(table->rows + index * table->row_size);
    const bool is_inside =
        distance > 0 && distance <= table->before && *(table->rows - distance) < distance;
    *length = is_inside ? *(table->rows - distance) : 0;
    return *length > 0 ? table->rows - distance + 1 : NULL;
}

/* That of one message of a bundle whose facts have hops. */
pgm_hop pgm_table_hop(const pgm_fact_table *table, size_t index, const pgm_facts *facts);

/* Turns a bundle's facts into those of one of its messages, but for the hop's ordinal. */
void pgm_table_apply(const pgm_fact_table *table, size_t index, pgm_facts *facts);

#endif
