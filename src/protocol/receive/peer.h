/* One source as a receiver knows it. Each part has a header with its state and its contract. A part
 * may look at any of the state, but calls only parts on later lines:
 *
 *   live_edge
 *   receiver
 *   spm, data, skip
 *   table, rebuild
 *   join
 *   store
 *   delivery, naks
 *   losses, topics
 *   giving_up
 *   life
 *   relayed
 *   edges, parity, presence, reports
 *   witness
 *   delivery_times
 *   clocks, feedback, describe, paths, evidence, lag, lost_messages
 *   fallback, numbering
 *   gauge, intake, receive_window, assembly, nak_timing, subscriptions */
#ifndef PGM_PROTOCOL_RECEIVE_PEER_H
#define PGM_PROTOCOL_RECEIVE_PEER_H

#include "protocol/receive/clocks.h"
#include "protocol/receive/delivery_times.h"
#include "protocol/receive/edges.h"
#include "protocol/receive/evidence.h"
#include "protocol/receive/feedback.h"
#include "protocol/receive/gauge.h"
#include "protocol/receive/intake.h"
#include "protocol/receive/join.h"
#include "protocol/receive/life.h"
#include "protocol/receive/losses.h"
#include "protocol/receive/naks.h"
#include "protocol/receive/numbering.h"
#include "protocol/receive/parity.h"
#include "protocol/receive/paths.h"
#include "protocol/receive/presence.h"
#include "protocol/receive/receiver.h"
#include "protocol/receive/relayed.h"
#include "protocol/receive/reports.h"
#include "protocol/receive/skip.h"
#include "protocol/receive/spm.h"

struct pgm_peer {
    pgm_tsi_t tsi;
    uint16_t port; /* the socket's own, unless its link has no ports */
    pgm_receiver *receiver;
    pgm_context *context;
    struct pgm_source_stats *stats;
    bool is_stand_in; /* only lends a splice's item its receiver and its statistics */
    uint64_t ran_at;
    pgm_node in_touched;
    pgm_node in_ready;

    pgm_table_entry entry;
    pgm_paths paths;
    pgm_life life;
    pgm_spms_heard spm;
    pgm_joining join;
    pgm_rxw window;
    pgm_edges edges;
    pgm_evidence evidence;
    pgm_naks naks;
    pgm_held_parity parity;
    pgm_delivery delivery;
    pgm_numbering numbering;
    pgm_skip skip;
    pgm_clocks clocks;
    pgm_delivery_times *delivery_times;
    pgm_feedback feedback;
    pgm_intake_count intake;
    pgm_gauge gauge;
    pgm_reports reports;
    pgm_presence presence;
    pgm_relayed relayed;
};

/* The item, if it is a message of this source's; else NULL. */
static inline pgm_item *pgm_peer_peeked_message(const pgm_peer *peer)
{
    pgm_item *item = &peer->receiver->item;
    return item->peer == peer && !item->is_event ? item : NULL;
}

static inline bool pgm_peer_feeds_relay(const pgm_peer *peer)
{
    return peer->context->config->relay.id != 0;
}

/* Whether the program has had the stream from its source's first message on. */
static inline bool pgm_peer_began_at_first(const pgm_peer *peer)
{
    const pgm_relayed *relayed = &peer->relayed;
    return relayed->is_spliced
               ? !relayed->was_incomplete
               : peer->join.is_from_first && !(relayed->route.flags & PGM_ROUTE_LATE);
}

/* Has the next run look at it. */
static inline void pgm_peer_touch(pgm_peer *peer)
{
    if (!pgm_node_is_chained(&peer->in_touched))
        pgm_chain_append(&peer->receiver->touched, &peer->in_touched);
}

/* Has the next peek look at it. */
static inline void pgm_peer_mark_ready(pgm_peer *peer)
{
    if (!pgm_node_is_chained(&peer->in_ready))
        pgm_chain_append(&peer->receiver->ready, &peer->in_ready);
}

#endif
