/* Messages into the transmit window: whole, cut into fragments, or bundled. The limits of rate,
 * congestion and flow are applied here, as each packet enters. */
#ifndef PGM_PROTOCOL_SEND_ADMISSION_H
#define PGM_PROTOCOL_SEND_ADMISSION_H

#include "protocol/send/labels.h"
#include <pgm/msgv.h>

enum { PGM_MAX_UNSENT = 256 };

typedef enum pgm_admission {
    PGM_ADMITTED,
    PGM_WAIT_FOR_RATE,
    PGM_WAIT_FOR_RECEIVERS, /* congestion or flow control */
    PGM_WAIT_FOR_OUTPUT,    /* too much is unsent */
    PGM_WAIT_FOR_JOURNAL,   /* or unwritten */
    PGM_ADMISSION_NO_MEMORY
} pgm_admission;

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

/* The message is `length` bytes, at most sizes.message, in pieces. One of over 16 fragments may
 * enter in parts. The caller must then offer the same one again, put it in the backlog, or abandon
 * it. */
pgm_admission pgm_source_offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length);

/* "This stream, from this position": numbers the next message, and declares no gap. A `stream` of 0
 * leaves that as it is. There must be no backlog. */
void pgm_source_number_from(pgm_source *source, uint64_t stream, uint64_t position);

/* That of the next message, or 0 if the stream has none. Those in the backlog have yet to get one.
 */
uint64_t pgm_source_next_position(const pgm_source *source);

/* Puts a packet into the window that stands for missing messages, and moves the position on. */
pgm_admission pgm_source_declare_gap(pgm_source *source, const pgm_declared_gap *gap);

/* sizes.whole and sizes.fragment beside these facts; 0 if `mtu` leaves no room for them. */
size_t pgm_source_whole_size(const pgm_source *source, const pgm_facts *facts);
size_t pgm_source_fragment_size(const pgm_source *source, const pgm_facts *facts);

/* Receivers will report the fragments that have entered as lost. */
void pgm_source_abandon_message(pgm_source *source);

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

/* Whether the next packet would be admitted. Sets resume_at if not. */
pgm_admission pgm_source_gate(pgm_source *source);

/* `length` is at most sizes.fragment; a commit's is at most that of the reservation. */
pgm_admission pgm_source_reserve(pgm_source *source, size_t length, void **buffer);
pgm_admission pgm_source_commit(pgm_source *source, size_t length);
void pgm_source_end_reservation(pgm_source *source);

/* 0 if the rate lets the open bundle leave, else when it will. */
uint64_t pgm_source_bundle_wait(const pgm_source *source);

/* Puts the open bundle, if any, into the window. */
void pgm_source_close_bundle(pgm_source *source);

#endif
