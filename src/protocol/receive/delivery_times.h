/* The time from a source's send call to the receive call, as percentiles in its statistics. Two
 * histograms take turns, so the percentiles cover the latest 10 to 20 s in which messages came. */
#ifndef PGM_PROTOCOL_RECEIVE_DELIVERY_TIMES_H
#define PGM_PROTOCOL_RECEIVE_DELIVERY_TIMES_H

#include "buffer/skb_pool.h"

typedef struct pgm_peer pgm_peer;

/* Made for a source's first timed message; to free(). */
typedef struct pgm_delivery_times pgm_delivery_times;

/* The program is taking `count` messages from `index` on, of a buffer that has a time of sending.
 */
void pgm_peer_time_delivery(pgm_peer *peer, pgm_skb *skb, size_t index, size_t count);

/* Brings the statistics up to date; unless `is_urgent`, only a few times a second. */
void pgm_peer_publish_times(pgm_peer *peer, bool is_urgent);

#endif
