/* Choosing messages by their topics. A packet that nobody wants is stored without its payload where
 * that is safe, and in any case passes the window's head like any other, so that loss, repair and
 * flow control know nothing of topics. */
#ifndef PGM_PROTOCOL_RECEIVE_TOPICS_H
#define PGM_PROTOCOL_RECEIVE_TOPICS_H

#include "base/prefix_set.h"
#include "protocol/receive/delivery.h"

typedef struct pgm_receiver pgm_receiver;

/* Whether the payload of this arriving packet will be of no use. `peer` may be NULL. */
bool pgm_topics_spare_payload(const pgm_receiver *receiver, const pgm_peer *peer,
                              const pgm_packet *packet);

/* Whether the message that this packet, which is no bundle, is of is wanted. */
bool pgm_topics_want(const pgm_receiver *receiver, pgm_skb *skb);

/* Moves the item, a message of this peer's, on to the first of its bundle that is wanted. False if
 * there is none. These three need the receiver to have topics. */
bool pgm_topics_seek(pgm_peer *peer, pgm_item *item);

/* For an item that pgm_topics_seek() has found in a bundle: writes a view like `model` for it and
 * for each later one that is wanted, and returns how many. Leaves the item at the next that is
 * wanted, or with `index` at `bundled`. */
struct pgm_message;
size_t pgm_topics_hand_over(const pgm_prefix_set *topics, pgm_item *item,
                            const struct pgm_message *model, struct pgm_message *views,
                            size_t capacity);

/* Moves the item on to the next message of its bundle. False at the end. */
static inline bool pgm_item_step(pgm_item *item)
{
    if (++item->index >= item->bundled)
        return false;
    item->data += item->length + PGM_BUNDLE_PREFIX;
    item->length = pgm_bundle_read_prefix(item->data - PGM_BUNDLE_PREFIX);
    return true;
}

#endif
