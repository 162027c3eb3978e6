/* How many messages went with a run of lost packets. Unless the stream has positions, this
 * goes by the fragments that did arrive, and by what the source's other packets have been like.
 * A message that spans two reports is counted in the first. */
#ifndef PGM_PROTOCOL_RECEIVE_LOST_MESSAGES_H
#define PGM_PROTOCOL_RECEIVE_LOST_MESSAGES_H

#include "protocol/receive/assembly.h"
#include <pgm/event.h>

typedef struct pgm_peer pgm_peer;

typedef struct pgm_lost_messages {
    uint64_t counted_end; /* packets below this are accounted for */
    uint64_t count;       /* for the coming report, as is the next */
    uint64_t uncounted_packets;
    bool has_open_gap; /* one that was declared with no exact size */
    uint8_t shapes;    /* the enum pgm_skb_flag bits of all packets stored */
} pgm_lost_messages;

/* In order: a loss begins, perhaps with a message that was partly assembled; any packets of it that
 * did arrive are thrown away; and it is reported. */
void pgm_lost_messages_begin(pgm_peer *peer, uint64_t first_sqn, const pgm_assembly *begun);
void pgm_lost_messages_add(pgm_peer *peer, pgm_skb *skb);
void pgm_lost_messages_add_gap(pgm_peer *peer, uint64_t sqn, const pgm_declared_gap *gap);

/* Fills in the report, whose range ends at `end`, and the statistics. */
void pgm_lost_messages_report(pgm_peer *peer, uint64_t end, struct pgm_event *loss);

#endif
