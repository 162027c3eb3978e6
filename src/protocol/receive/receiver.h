/* The receiving side of a socket (RFC 3208, section 6).
 *
 *   take      a packet; its source's peer is marked for attention
 *   run       once for each batch of packets, and at the deadline: finds gaps, fires timers, and
 *             queues NAKs and other requests in the context's outbox
 *   peek      the next message or event, from each source in turn
 *   consume   moves on; the message's buffers stay valid until reclaim
 *
 * Each source is a peer (peer.h), kept in a table (table.h); nothing scans them all.
 * Does no I/O, reads no clock and takes no lock. */
#ifndef PGM_PROTOCOL_RECEIVE_RECEIVER_H
#define PGM_PROTOCOL_RECEIVE_RECEIVER_H

#include "protocol/receive/crowding.h"
#include "protocol/receive/delivery.h"
#include "protocol/receive/fallback.h"
#include "protocol/receive/forgotten.h"
#include "protocol/receive/table.h"
#include "protocol/receive/topics.h"

/* What stands between the peers and the program of a receiver that catches up. */
typedef struct pgm_splice {
    pgm_item *(*peek)(struct pgm_splice *self);
    void (*change_topics)(struct pgm_splice *self); /* the receiver has new ones */
    bool has_journal; /* one is served, so history is not to be asked of the whole group */
} pgm_splice;

struct pgm_receiver {
    pgm_context *context;
    void *sock; /* for the buffers that programs see */
    uint32_t id;
    uint64_t listening_since; /* it cannot have missed the start of a younger source */
    uint64_t kernel_dropped_at;
    pgm_skb_pool pool;
    pgm_peer_table peers;
    pgm_forgotten forgotten;
    uint64_t bookmarked_since; /* every forgotten source began before this */
    pgm_node touched;          /* peers that the next run must look at */
    pgm_node ready;            /* peers that may have something to deliver */
    pgm_node starved;          /* peers whose next message waits for memory */
    pgm_node stale;     /* peers whose backlog has outlived `max-age`, for the caller to skip */
    uint32_t sharers;   /* sources under flow control, among which the memory is divided */
    uint64_t taken;     /* grows as the program takes messages */
    uint64_t assembled; /* pieces of messages, from all sources */
    pgm_crowding crowding;
    pgm_prefix_set *topics; /* NULL if every message is wanted */
    pgm_splice *splice;     /* or NULL */
    pgm_item item;
    pgm_skb_queue lent;
    pgm_subscriptions subscriptions;
    pgm_fallback fallback;
};

/* NULL when out of memory. */
pgm_receiver *pgm_receiver_new(pgm_context *context, void *sock);
void pgm_receiver_free(pgm_receiver *receiver);

/* Takes ODATA or RDATA, and verifies its checksum while copying it. */
void pgm_receiver_take_data(pgm_receiver *receiver, const pgm_packet *packet, const uint8_t *bytes,
                            size_t length, const pgm_incoming *origin);

/* Takes any other packet, already verified. */
void pgm_receiver_take(pgm_receiver *receiver, const pgm_packet *packet,
                       const pgm_incoming *origin);

/* Takes an answer to a subscription. False if it is from nobody in `from`. */
bool pgm_receiver_take_answer(pgm_receiver *receiver, const pgm_packet *packet,
                              const pgm_addr *from);

/* False while the outbox is too full for a run to do anything. */
bool pgm_receiver_can_run(const pgm_receiver *receiver);
void pgm_receiver_run(pgm_receiver *receiver);
uint64_t pgm_receiver_deadline(const pgm_receiver *receiver);

/* NULL if there is nothing. */
pgm_item *pgm_receiver_peek_peers(pgm_receiver *receiver);

static inline pgm_item *pgm_receiver_peek(pgm_receiver *receiver)
{
    return receiver->splice ? receiver->splice->peek(receiver->splice)
                            : pgm_receiver_peek_peers(receiver);
}

void pgm_receiver_consume(pgm_receiver *receiver);

/* Consumes the item, which is of a bundle, and all the rest of that. */
void pgm_receiver_consume_bundle(pgm_receiver *receiver);

/* Consumes the item, a message in one piece, and as much of the rest of its bundle as fits.
 * Returns how many views it wrote: at least one. */
struct pgm_message;
size_t pgm_receiver_hand_over(pgm_receiver *receiver, struct pgm_message *views, size_t capacity);

/* Takes over the set, and returns one, or NULL, for the caller to free. */
pgm_prefix_set *pgm_receiver_swap_topics(pgm_receiver *receiver, pgm_prefix_set *topics);

/* Sets the peeked message's `data`. False when out of memory. */
bool pgm_receiver_flatten(pgm_receiver *receiver);

/* An empty buffer that lasts until reclaim, or NULL when out of memory. */
pgm_skb *pgm_receiver_lend(pgm_receiver *receiver, size_t size);

void pgm_receiver_release_lent(pgm_receiver *receiver);

static inline void pgm_receiver_reclaim(pgm_receiver *receiver)
{
    if (receiver->lent.first)
        pgm_receiver_release_lent(receiver);
}

/* Whether the next message may be waiting for the memory of the last. */
static inline bool pgm_receiver_awaits_reclaim(const pgm_receiver *receiver)
{
    return receiver->lent.first && pgm_chain_first(&receiver->starved);
}

/* Posts a reply of at most PGM_MAX_REPLY bytes. Returns NULL, or why it cannot. */
const char *pgm_receiver_reply(pgm_receiver *receiver, const pgm_tsi_t *tsi, const void *data,
                               size_t length);

/* Both return false if there is no such source. */
bool pgm_receiver_follow(pgm_receiver *receiver, const pgm_tsi_t *tsi);
bool pgm_receiver_ignore(pgm_receiver *receiver, const pgm_tsi_t *tsi);

/* For the three that follow, first take all that the links hold. A NULL `tsi` means every source,
 * and one that is not known gives false. `has_lost_newest` is as for pgm_peer_skip(). */
struct pgm_lag;
bool pgm_receiver_lag(pgm_receiver *receiver, const pgm_tsi_t *tsi, struct pgm_lag *lag);
bool pgm_receiver_skip(pgm_receiver *receiver, const pgm_tsi_t *tsi, bool has_lost_newest);
void pgm_receiver_skip_stale(pgm_receiver *receiver, bool has_lost_newest);

/* Whether the next item is a message of a source whose backlog has outlived `max-age`. */
bool pgm_receiver_peeks_stale(pgm_receiver *receiver);

/* Brings up to date those of the sources' statistics that are costly to keep so. */
void pgm_receiver_publish(pgm_receiver *receiver);

/* The link knows that nothing more can come from this process. */
void pgm_receiver_lose_source(pgm_receiver *receiver, const pgm_addr *process);

/* Tells the next source that waits for this receiver, from *cursor on (0 at first), that it is
 * leaving. False once all are told. */
bool pgm_receiver_take_leave(pgm_receiver *receiver, uint32_t *cursor);

#endif
