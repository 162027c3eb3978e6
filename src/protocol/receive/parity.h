/* The parity that a peer holds, and how much more to ask for. See rebuild.h for its use.
 *
 * Parity waits, outside the window, until its group lacks no more packets than there is parity for.
 * Parity of a group that was still filling covers only its first members, and is used only with
 * other parity that covers the same ones. */
#ifndef PGM_PROTOCOL_RECEIVE_PARITY_H
#define PGM_PROTOCOL_RECEIVE_PARITY_H

#include "protocol/receive/receive_window.h"
#include "wire/packet.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_held_parity {
    uint8_t modes;      /* that the source offers */
    bool is_offered;    /* in OPT_PARITY_OFFER, so it comes and goes */
    uint32_t stride;    /* proactive parity follows every so many packets */
    uint32_t first_sqn; /* of an offer */
    uint64_t report_interval;
    uint64_t reported_rebuilt;
    uint32_t count;
    pgm_skb_queue *buckets; /* by group; NULL until first needed */
    uint64_t short_end;     /* where the latest short group ends */
    uint64_t data_heard_at; /* ODATA: while it flows, a group may yet be filled */
} pgm_held_parity;

/* Learns the size of groups and the modes. */
void pgm_peer_set_parity(pgm_peer *peer, const pgm_packet *spm);

/* Notes that the packet below `end` is the last of a group of this size, if that is a short one. */
void pgm_peer_close_group(pgm_peer *peer, uint64_t end, uint32_t members);

/* Takes over the caller's hold and returns true, if the packet may be of use. */
bool pgm_peer_hold_parity(pgm_peer *peer, pgm_skb *skb);

/* The head of a queue that has all of the group's parity, among other groups'. */
pgm_skb *pgm_peer_first_parity(const pgm_peer *peer, uint64_t group);

/* Lists the held parity that covers this many members of the group. */
unsigned pgm_peer_find_parity(const pgm_peer *peer, uint64_t group, unsigned members,
                              pgm_skb **found);

/* Lists the members that are not here. *wanted counts those that the reader has yet to pass. */
unsigned pgm_peer_find_erasures(const pgm_peer *peer, uint64_t group, unsigned members,
                                uint8_t *erased, unsigned *wanted);

/* Drops the group's parity that covers at most `members`, and any of groups that are read. */
void pgm_peer_prune_parity(pgm_peer *peer, uint64_t group, unsigned members);

void pgm_peer_drop_parity(pgm_peer *peer);
void pgm_peer_free_parity(pgm_peer *peer);

/* Whether the source has yet to send the proactive parity of this packet's whole group. */
bool pgm_peer_is_parity_to_come(const pgm_peer *peer, uint64_t sqn);

/* True once for each report that a source needs, to know of the loss that its parity hides. */
bool pgm_peer_take_parity_report(pgm_peer *peer);

/* How long to wait for the rest of a gap's group and its parity before asking; 0 for no longer. */
uint64_t pgm_peer_parity_wait(const pgm_peer *peer, const pgm_gap *gap);

/* How many parity packets to ask for; 0 to ask for the packet itself. */
unsigned pgm_peer_parity_need(const pgm_peer *peer, const pgm_gap *gap);

#endif
