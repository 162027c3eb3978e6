/* The receiving side of a socket (RFC 3208, section 6).
 *
 *   take      a packet; its source's peer is marked for attention
 *   run       once for each batch of packets, and at the deadline: finds gaps, fires timers, and
 *             queues NAKs and other requests in the context's outbox
 *   peek      the next message or event, from each source in turn
 *   consume   moves on; the message's buffers stay valid until reclaim
 *
 * Peers sit in a hash table by TSI and a heap by deadline; nothing scans them all.
 * Does no I/O, reads no clock and takes no lock. */
#ifndef PGM_PROTOCOL_RECEIVE_RECEIVER_H
#define PGM_PROTOCOL_RECEIVE_RECEIVER_H

#include "base/chain.h"
#include "base/hash_index.h"
#include "protocol/receive/assembly.h"
#include "protocol/receive/subscriptions.h"

/* What a struct pgm_msgv_t can hold, and so all that a libpgm program is sure to get past. */
enum { PGM_MAX_VECTOR_MESSAGE = PGM_MAX_FRAGMENTS * UINT16_MAX };

typedef struct pgm_peer pgm_peer;

/* What the program gets next. */
typedef struct pgm_item {
    pgm_peer *peer; /* NULL if there is nothing */
    bool is_event;
    pgm_tsi_t tsi;
    const uint8_t *data; /* NULL while the message is in several parts */
    size_t length;
    uint32_t index;   /* in its bundle */
    uint32_t bundled; /* messages in its bundle, or 0 */
    pgm_assembly message;
    struct pgm_event event;
} pgm_item;

typedef struct pgm_peer_table {
    pgm_hash_index index;
    pgm_peer **heap; /* of all peers, the earliest deadline first */
    uint32_t count;
    pgm_peer *last_found;
    pgm_node unproven; /* heard only briefly, oldest first */
    pgm_node retired;  /* ended or gone, and read to the end */
} pgm_peer_table;

typedef struct pgm_receiver {
    pgm_context *context;
    void *sock; /* for the buffers that programs see */
    uint32_t id;
    uint64_t listening_since; /* it cannot have missed the start of a younger source */
    uint64_t kernel_dropped_at;
    pgm_skb_pool pool;
    pgm_peer_table peers;
    pgm_node touched; /* peers that the next run must look at */
    pgm_node ready;   /* peers that may have something to deliver */
    pgm_item item;
    pgm_skb_queue lent;
    pgm_subscriptions subscriptions;
} pgm_receiver;

/* NULL when out of memory. */
pgm_receiver *pgm_receiver_new(pgm_context *context, void *sock);
void pgm_receiver_free(pgm_receiver *receiver);

/* Takes ODATA or RDATA, and verifies its checksum while copying it. */
void pgm_receiver_take_data(pgm_receiver *receiver, const pgm_packet *packet, const uint8_t *bytes,
                            size_t length, const pgm_incoming *origin);

/* Takes any other packet, already verified. */
void pgm_receiver_take(pgm_receiver *receiver, const pgm_packet *packet,
                       const pgm_incoming *origin);

/* False while the outbox is too full for a run to do anything. */
bool pgm_receiver_can_run(const pgm_receiver *receiver);
void pgm_receiver_run(pgm_receiver *receiver);
uint64_t pgm_receiver_deadline(const pgm_receiver *receiver);

/* NULL if there is nothing. */
pgm_item *pgm_receiver_peek(pgm_receiver *receiver);
void pgm_receiver_consume(pgm_receiver *receiver);

/* Consumes the item, a message in one piece, and as much of the rest of its bundle as fits.
 * Returns how many views it wrote: at least one. */
struct pgm_message;
size_t pgm_receiver_hand_over(pgm_receiver *receiver, struct pgm_message *views, size_t capacity);

/* Sets the peeked message's `data`. False when out of memory. */
bool pgm_receiver_flatten(pgm_receiver *receiver);

/* An empty buffer that lasts until reclaim, or NULL when out of memory. */
pgm_skb *pgm_receiver_lend(pgm_receiver *receiver, size_t size);

static inline void pgm_receiver_reclaim(pgm_receiver *receiver)
{
    if (receiver->lent.first)
        pgm_skb_queue_release(&receiver->lent, &receiver->pool);
}

/* False if there is no such source. */
bool pgm_receiver_ignore(pgm_receiver *receiver, const pgm_tsi_t *tsi);

/* Tells the next source that waits for this receiver, from *cursor on (0 at first), that it is
 * leaving. False once all are told. */
bool pgm_receiver_take_leave(pgm_receiver *receiver, uint32_t *cursor);

#endif
