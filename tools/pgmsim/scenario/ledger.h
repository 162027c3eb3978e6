/* The invariant: each message is delivered once, intact and in order, or it is reported lost;
 * never both, and never neither.
 *
 * The ledger learns which packets carry which messages by watching the wire, so that it can check
 * empty messages too, and loss reports, which count packets. A breach goes to sim_fail(). */
#ifndef PGMSIM_LEDGER_H
#define PGMSIM_LEDGER_H

#include "world/sim.h"

#include <glib.h>

typedef struct ledger_message {
    uint64_t due; /* when the program meant to send it; if it sends flat out, when it left */
    uint32_t length;
    uint32_t first_packet; /* counted from the stream's first */
    uint32_t packet_count;
} ledger_message;

/* All that one socket sends. */
typedef struct ledger_stream {
    sim_world *world;
    unsigned index;
    pgm_tsi_t tsi;
    uint64_t began; /* when its first packet left; PGM_NEVER until then */
    uint32_t first_sqn;
    GArray *messages;       /* offered by the program */
    uint32_t messages_sent; /* those of them that are on the wire, at least in part */
    GArray *packets;
} ledger_stream;

/* What one receiving socket has had from each stream. */
typedef struct ledger_book {
    sim_world *world;
    const char *name;
    uint64_t opened;
    bool is_in_order;
    bool starts_live;
    uint32_t free_places; /* under `max-sources`, if no stream were ever forgotten */
    GPtrArray *accounts;  /* by stream index */
} ledger_book;

ledger_stream *ledger_stream_new(sim_world *world, unsigned index, pgm_tsi_t tsi);
void ledger_stream_free(void *stream);

/* Enters the stream's next message and returns its bytes, which last for ever. */
const uint8_t *ledger_offer(ledger_stream *stream, size_t length, uint64_t due);

/* For each packet of the stream that its source sends, and each that reaches any host. */
void ledger_sent(ledger_stream *stream, const pgm_packet *packet);
void ledger_arrived(ledger_stream *stream, const pgm_packet *packet);

/* The first message with a part in the packet at this position. */
const ledger_message *ledger_message_in(const ledger_stream *stream, uint32_t position);

/* Packets whose first copy reached nobody. */
uint64_t ledger_shared_losses(const ledger_stream *stream);

ledger_book *ledger_book_new(sim_world *world, const char *name, const pgm_config *config);
void ledger_book_free(ledger_book *book);

/* For each packet of the stream that the receiving library reads. */
void ledger_heard(ledger_book *book, ledger_stream *stream, const pgm_packet *packet);

/* Counts a repair that the library reads. False once there have been too many to be of use. */
bool ledger_count_repair(ledger_book *book, ledger_stream *stream);

/* Checks and enters a message. `index` is its place in a bundle, or -1 if the call does not tell.
 * Returns its entry, valid until the next offer, or NULL after a breach. */
const ledger_message *ledger_delivered(ledger_book *book, ledger_stream *stream, uint32_t sqn,
                                       int64_t index, const struct pgm_iovec *parts, size_t count);

/* Checks and enters a loss or other news. Returns how many messages it declares lost. */
uint64_t ledger_event(ledger_book *book, ledger_stream *stream, const struct pgm_event *event);

/* True if the receiver knows of a packet that is neither delivered nor reported; stores its sqn. */
bool ledger_is_owed(ledger_book *book, ledger_stream *stream, uint32_t *sqn);

/* True if a message sent since the receiver could start is not delivered, whether it knows so or
 * not; stores the sqn. */
bool ledger_is_incomplete(ledger_book *book, ledger_stream *stream, uint32_t *sqn);

/* True if it heard nothing of a stream that sent a message after it opened, and so never had a
 * place to start from; stores that message's sqn. */
bool ledger_went_unheard(ledger_book *book, ledger_stream *stream, uint32_t *sqn);

/* True if it has had every message from the stream's first, however late it started. */
bool ledger_has_all(ledger_book *book, ledger_stream *stream);

#endif
