/* What a relay hands from its input to its outputs. */
#ifndef PGM_ENGINE_PARCEL_H
#define PGM_ENGINE_PARCEL_H

#include "wire/bundle.h"
#include "wire/facts.h"

/* A message, a whole bundle, or a gap if the facts have one. Their hop names the packet on the
 * input. */
typedef struct pgm_parcel {
    const void *data;
    size_t length;
    uint64_t sent_ns;
    pgm_facts facts;
    uint16_t bundled; /* unless 0, `data` is the valid payload of a bundle of so many messages */
    bool has_delays;  /* in that payload */
    bool is_for_bundle;
} pgm_parcel;

/* Walks through the messages of a parcel. One that is no bundle gives itself. */
typedef struct pgm_unpacker {
    pgm_parcel message;
    unsigned taken;
    const pgm_parcel *whole;
    const uint8_t *next;
    pgm_fact_table table;
} pgm_unpacker;

static inline void pgm_unpack_begin(pgm_unpacker *self, const pgm_parcel *parcel)
{
    *self = (pgm_unpacker){ .message = *parcel, .whole = parcel };
    if (parcel->bundled == 0)
        return;
    self->message.bundled = 0;
    self->next = (const uint8_t *)parcel->data + PGM_BUNDLE_PREFIX;
    if (!pgm_table_find(&self->table, parcel->facts.has, parcel->data, parcel->length,
                        parcel->has_delays))
        self->table.rows = NULL;
}

/* Sets `message`. False at the end. */
static inline bool pgm_unpack(pgm_unpacker *self)
{
    const pgm_parcel *whole = self->whole;
    pgm_parcel *message = &self->message;
    const unsigned index = self->taken++;
    if (index >= whole->bundled)
        return index == 0;
    message->length = pgm_bundle_read_prefix(self->next);
    message->data = self->next + PGM_BUNDLE_PREFIX;
    self->next += PGM_BUNDLE_PREFIX + message->length;
    if (whole->has_delays)
        message->sent_ns =
            whole->sent_ns + UINT64_C(1000) * pgm_get32((const uint8_t *)whole->data +
                                                        pgm_bundle_delay_at(whole->length, index));
    if (whole->facts.has && self->table.rows) {
        message->facts.position = whole->facts.position;
        pgm_table_apply(&self->table, index, &message->facts);
        message->facts.hop = whole->facts.hop;
    }
    return true;
}

#endif
