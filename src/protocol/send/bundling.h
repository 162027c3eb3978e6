/* Small messages that share a packet: the open bundle, and when it closes. */
#ifndef PGM_PROTOCOL_SEND_BUNDLING_H
#define PGM_PROTOCOL_SEND_BUNDLING_H

#include "protocol/send/gate.h"
#include "protocol/send/packing.h"

typedef struct pgm_open_bundle {
    pgm_tx_packet *packet; /* not yet in the window; NULL if none is open */
    size_t size;
    size_t length;
    size_t count;
    size_t delay_size; /* for each message; `length` counts these, which lie at the end of `size` */
    pgm_open_table table; /* `length` counts this too */
    uint64_t opened_at;
    bool may_open_early; /* ahead of the rate, and then wait for it */
    bool is_bypassed;    /* the next message will leave alone anyway */
} pgm_open_bundle;

/* Whether the next message, of this length, goes into a bundle. The second puts it there. */
bool pgm_source_is_for_bundle(const pgm_source *source, size_t length);
pgm_admission pgm_source_add_to_bundle(pgm_source *source, const struct pgm_iovec *piece,
                                       size_t length);

/* A short cut for offering many: adds leading messages to the open bundle for as long as that is
 * all there is to do, and returns how many. Call it straight after an offer was admitted. */
size_t pgm_source_extend_bundle(pgm_source *source, const struct pgm_iovec *messages, size_t count);

/* The same for one message, in a bundle that may have a table or times. False if it did nothing. */
bool pgm_source_slip_into_bundle(pgm_source *source, const void *data, size_t length);

/* Whether a relay can pass on the valid payload of a bundle, which came with these facts, as it is.
 * The second does so. */
bool pgm_source_can_adopt_bundle(const pgm_source *source, size_t length, unsigned has,
                                 bool has_delays);
pgm_admission pgm_source_adopt_bundle(pgm_source *source, const uint8_t *payload, size_t length,
                                      unsigned has);

/* 0 if the rate lets the open bundle leave, else when it will. */
uint64_t pgm_source_bundle_wait(const pgm_source *source);

/* Puts the open bundle, if any, into the window. */
void pgm_source_close_bundle(pgm_source *source);

#endif
