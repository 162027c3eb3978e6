/* Loss reports. Packets that leave the window's head undelivered join the peer's one open report,
 * until that becomes the item. A skip's report can grow even then, so that a program that stalls
 * for long finds only one. */
#ifndef PGM_PROTOCOL_RECEIVE_LOSSES_H
#define PGM_PROTOCOL_RECEIVE_LOSSES_H

#include "protocol/receive/delivery.h"

/* Moves the window's head past this packet, which lies there. */
void pgm_peer_pass_packet(pgm_peer *peer, pgm_skb *skb);

/* Call before the window moves past what is lost. Any message that is half assembled goes too. */
void pgm_peer_begin_loss(pgm_peer *peer, uint32_t causes);

/* Each moves the window, keeping the report for the program: past the packet at its head; past
 * what is given up there; and past what lies below skip.end, as far as one report can reach. */
void pgm_peer_lose_head(pgm_peer *peer, uint32_t causes);
void pgm_peer_pass_losses(pgm_peer *peer);
void pgm_peer_pass_skipped(pgm_peer *peer);

/* For a skip: takes back the whole messages that are in line for the program, the item included. */
void pgm_peer_withdraw_messages(pgm_peer *peer);

/* Whether the open report had better wait for more. */
bool pgm_peer_loss_may_grow(const pgm_peer *peer);

/* Each fills the item and returns true: with the open report, or with that of join.missed. */
bool pgm_peer_report_loss(pgm_peer *peer, pgm_item *item);
bool pgm_peer_report_missed_start(pgm_peer *peer, pgm_item *item);

/* The program has taken this event of the peer's. */
void pgm_peer_close_report(pgm_peer *peer, struct pgm_event *event);

#endif
