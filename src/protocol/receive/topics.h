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
