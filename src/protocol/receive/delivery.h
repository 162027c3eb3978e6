/* From a peer's window to messages and events, in the order that the program is to see them.
 *
 * Every packet from the start of delivery leaves the window's head in exactly one of four ways:
 * in a message, in a loss report, passed over for its topic, or marked as delivered ahead of its
 * turn. A report takes in all the packets of a damaged message, and comes before whatever follows
 * it. */
#ifndef PGM_PROTOCOL_RECEIVE_DELIVERY_H
#define PGM_PROTOCOL_RECEIVE_DELIVERY_H

#include "base/chain.h"
#include "protocol/receive/assembly.h"
#include "protocol/receive/lost_messages.h"
#include <pgm/event.h>

typedef struct pgm_peer pgm_peer;

/* What a struct pgm_msgv_t can hold, and so all that a libpgm program is sure to get past. */
enum { PGM_MAX_VECTOR_MESSAGE = PGM_MAX_FRAGMENTS * UINT16_MAX };

/* What the program gets next. */
typedef struct pgm_item {
    pgm_peer *peer; /* NULL if there is nothing */
    bool is_event;
    pgm_tsi_t tsi;
    const uint8_t *data; /* NULL while the message is in several parts */
    size_t length;
    uint32_t index;   /* in its bundle */
    uint32_t bundled; /* messages in its bundle, or 0 */
    uint32_t sifted;  /* with topics: the index at which `wanted` ends; `table` is set unless 0 */
    uint64_t wanted;  /* a bit for each message, by its index modulo 64 */
    pgm_fact_table table;
    pgm_assembly message;
    struct pgm_event event;
} pgm_item;

typedef struct pgm_delivery {
    pgm_skb_queue early; /* first packets of whole messages, with order=arrival */
    pgm_assembly assembly;
    uint64_t loss_from; /* packets from here to the window's next await their report */
    uint32_t loss_causes;
    uint64_t loss_at;
    uint64_t begun_sqn; /* a bundle of which the program had `begun_messages` before a skip */
    uint32_t begun_messages;
    uint64_t unwanted_sqn; /* where the latest message began that was passed over for its topic */
    pgm_lost_messages lost_messages;
    pgm_node in_starved;
    uint64_t starved_since; /* the head has waited for memory, and none was freed; or 0 */
    bool told_started;
    bool told_silent;
} pgm_delivery;

/* With order=arrival: queues the message that this stored packet completes, if any. */
void pgm_peer_offer_early(pgm_peer *peer, pgm_skb *skb);

/* Keeps memory for the message that an arriving piece belongs to. */
void pgm_peer_foresee_message(pgm_peer *peer, const pgm_skb_notes *piece);

/* Fills the item with the peer's next message or event, if it has one. */
bool pgm_peer_deliver(pgm_peer *peer, pgm_item *item);

/* Lets go of the messages that are queued or half assembled, and of any claim to memory. */
void pgm_peer_drop_deliveries(pgm_peer *peer);

#endif
