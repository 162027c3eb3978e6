/* One source as a receiver knows it, and what the files of the receiver call in each other. */
#ifndef PGM_PROTOCOL_RECEIVE_PEER_H
#define PGM_PROTOCOL_RECEIVE_PEER_H

#include "protocol/receive/nak_timing.h"
#include "protocol/receive/receive_window.h"
#include "protocol/receive/receiver.h"

typedef enum pgm_ending { PGM_NOT_ENDING, PGM_BY_FIN, PGM_BY_RST, PGM_BY_ABSENCE } pgm_ending;

typedef struct pgm_peer_path {
    pgm_addr upstream; /* where requests go */
    pgm_addr source;
    uint64_t heard_at;
} pgm_peer_path;

struct pgm_peer {
    pgm_tsi_t tsi;
    pgm_receiver *receiver;
    pgm_context *context;
    struct pgm_source_stats *stats;
    pgm_hashed hashed;
    pgm_node in_touched;
    pgm_node in_ready;
    pgm_node in_standing; /* unproven or retired */
    uint32_t heap_index;
    uint64_t deadline;
    /* After a restart under the same TSI, the new stream waits until the old one is read. */
    pgm_peer *predecessor;
    pgm_peer *successor;

    pgm_addr group;
    pgm_peer_path paths[PGM_MAX_PATHS];
    uint8_t path; /* for requests */
    uint64_t met_at;
    uint64_t heard_at;
    uint64_t data_heard_at;

    /* What SPMs have said */
    bool has_spm;
    bool has_session; /* it runs pgmcast */
    pgm_session session;
    uint32_t former_nonce;
    uint32_t spm_sqn;
    uint64_t spm_at; /* when that number came */
    uint64_t trail;

    /* Data that comes first is held, outside the window, until an SPM says where to start. */
    bool is_started;
    bool is_from_first; /* delivery starts at the source's first packet */
    bool joined_late;   /* so the rest of a message cut by `start` is not a loss */
    uint64_t start;
    uint32_t missed; /* packets before `start` that were owed, and await their report */
    struct {
        pgm_skb_queue packets;
        uint64_t bytes;
        uint64_t lowest;
        uint64_t until;
    } held;
    pgm_rxw window;
    uint64_t claimed_end; /* a far jump or an outage that only one packet has shown */
    uint64_t claimed_at;
    uint64_t kernel_drops_from;
    uint64_t kernel_drops_end;
    uint64_t overflow_end;

    struct {
        pgm_nak_timing timing;
        uint64_t not_before;
        uint64_t tickets;
        uint64_t served_ticket;
        uint64_t served_at;        /* when a repair last filled a gap of ours */
        uint64_t backlog_found_at; /* the oldest gap that was repaired lately, and when */
        uint64_t backlog_served_at;
        uint64_t repair_heard_at; /* anyone's */
        uint64_t probe_sqn;       /* the request being timed */
        uint64_t probe_at;
        uint64_t repaired_sqn; /* to see if its original still comes */
        uint64_t repaired_found_at;
    } naks;

    struct {
        uint8_t modes;
        uint32_t count;
        pgm_skb_queue *buckets; /* by group */
        uint64_t short_end;     /* where the latest short group ends */
    } parity;

    /* Delivery */
    pgm_skb_queue early; /* first packets of whole messages, with order=arrival */
    pgm_assembly assembly;
    uint64_t loss_from; /* packets from here to the window's next await their report */
    uint32_t loss_causes;
    uint64_t loss_at;
    bool told_started;
    bool is_silent;
    bool told_silent;
    pgm_ending ending;
    uint8_t abort_code;
    bool is_over; /* the program has had the ending */
    bool is_ignored;

    /* Requests and reports; each time is 0 if none is due */
    uint64_t spmr_at;
    unsigned spmr_tries;
    struct {
        uint64_t at;
        uint64_t next; /* as last reported */
        uint64_t sent_at;
    } progress;
    struct {
        bool is_active;
        bool is_acker;
        uint32_t highest;
        uint32_t bitmap;
        uint32_t loss; /* in 2^24ths */
        uint32_t timestamp;
        uint64_t stamped_at;
        unsigned unacked;
        uint64_t at;
    } acks;
    struct {
        bool has_round_zero;
        uint32_t sqn;
        uint16_t round;
        pgm_addr to;
        uint64_t at;
    } poll;
};

/* The earlier of a deadline and a time that is 0 for none. */
static inline uint64_t pgm_sooner(uint64_t deadline, uint64_t time)
{
    return time ? pgm_min(deadline, time) : deadline;
}

static inline void pgm_peer_touch(pgm_peer *peer)
{
    if (!pgm_node_is_chained(&peer->in_touched))
        pgm_chain_append(&peer->receiver->touched, &peer->in_touched);
}

static inline void pgm_peer_mark_ready(pgm_peer *peer)
{
    if (!pgm_node_is_chained(&peer->in_ready))
        pgm_chain_append(&peer->receiver->ready, &peer->in_ready);
}

/* table.c */
bool pgm_peer_table_init(pgm_receiver *receiver);
void pgm_peer_table_free(pgm_receiver *receiver);
pgm_peer *pgm_peer_find(pgm_receiver *receiver, const pgm_tsi_t *tsi);

/* NULL, with the drop counted, at the limit or when out of memory. */
pgm_peer *pgm_peer_add(pgm_receiver *receiver, const pgm_tsi_t *tsi, const pgm_incoming *origin);

/* Packets no longer find it; it stays until it is read. */
void pgm_peer_detach(pgm_peer *peer);
void pgm_peer_remove(pgm_peer *peer);

/* Removes one that may yet be heard again. */
void pgm_peer_forget(pgm_peer *peer);
void pgm_peer_set_deadline(pgm_peer *peer, uint64_t deadline);

/* life.c */

/* Notes a packet that shows the source to be alive. */
void pgm_peer_hear(pgm_peer *peer);
void pgm_peer_end(pgm_peer *peer, pgm_ending ending);

/* The program has read to the end. */
void pgm_peer_retire(pgm_peer *peer);
void pgm_peer_ignore(pgm_peer *peer);
uint64_t pgm_peer_life_deadline(const pgm_peer *peer);

/* Returns false if the peer was removed. */
bool pgm_peer_run_life(pgm_peer *peer);
void pgm_peer_describe(const pgm_peer *peer, uint32_t type, struct pgm_event *event);

/* join.c */

/* Takes over the caller's hold. */
void pgm_peer_take_first_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);
void pgm_peer_join_by_spm(pgm_peer *peer, const pgm_packet *spm);
void pgm_peer_join_without_spm(pgm_peer *peer);

/* The first SPM came after delivery began. */
void pgm_peer_review_join(pgm_peer *peer);

/* data.c */

/* Fills in the notes and public fields of a buffer whose packet starts at `offset`. False if the
 * packet contradicts itself. */
bool pgm_describe_data(pgm_receiver *receiver, pgm_skb *skb, const pgm_packet *packet,
                       size_t offset);

/* Both take over the caller's hold. */
void pgm_peer_take_data(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);
void pgm_peer_store(pgm_peer *peer, pgm_skb *skb);

/* Believes that the source has sent all below `end`, unless that is far ahead and unconfirmed. */
bool pgm_peer_believe(pgm_peer *peer, uint64_t end);

/* Notes that all below `end` was sent and has not come. */
void pgm_peer_note_missing(pgm_peer *peer, uint64_t end);

/* Whether nothing from `end` on is known to have been sent. */
bool pgm_peer_is_at_end(const pgm_peer *peer, uint32_t end);

/* True if the source's trail has passed all that we hold. */
bool pgm_peer_is_outrun(const pgm_peer *peer, uint64_t trail);
void pgm_peer_note_trail(pgm_peer *peer, uint64_t trail);

/* spm.c */
void pgm_peer_take_spm(pgm_peer *peer, const pgm_packet *spm, const pgm_incoming *origin);

/* naks.c */

/* Learns from a gap that `flags` (enum pgm_skb_flag) say how it was filled. */
void pgm_peer_note_filled(pgm_peer *peer, const pgm_gap *gap, unsigned flags);

/* Takes an NCF, or another receiver's NAK. */
void pgm_peer_take_ncf(pgm_peer *peer, const pgm_packet *ncf);
void pgm_peer_run_naks(pgm_peer *peer);
uint64_t pgm_peer_nak_deadline(const pgm_peer *peer);

/* parity.c */
void pgm_peer_set_parity(pgm_peer *peer, const pgm_packet *spm);

/* Notes that the packet below `end` is the last of a group of this size, if that is a short one. */
void pgm_peer_close_group(pgm_peer *peer, uint64_t end, uint32_t members);

/* Takes over the caller's hold. */
void pgm_peer_take_parity(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet);

/* Rebuilds the group of `sqn` if there is now enough of it. */
void pgm_peer_rebuild(pgm_peer *peer, uint64_t sqn, unsigned flags);

/* How long to wait for the rest of a gap's group and its parity before asking; 0 for no longer. */
uint64_t pgm_peer_parity_wait(const pgm_peer *peer, const pgm_gap *gap);

/* How many parity packets to ask for; 0 to ask for the packet itself. */
unsigned pgm_peer_parity_need(const pgm_peer *peer, const pgm_gap *gap);
void pgm_peer_drop_parity(pgm_peer *peer);

/* delivery.c */

/* With order=arrival: queues the message that this stored packet completes, if any. */
void pgm_peer_offer_early(pgm_peer *peer, pgm_skb *skb);

/* Moves the window past what is given up at its head, keeping the report for the program. */
void pgm_peer_pass_losses(pgm_peer *peer);

/* Fills the item with the peer's next message or event, if it has one. */
bool pgm_peer_deliver(pgm_peer *peer, pgm_item *item);

/* feedback.c */

/* Starts a packet for the source, with our identity if it understands that. */
void pgm_peer_begin_request(pgm_peer *peer, pgm_packet *packet, uint8_t type);
void pgm_peer_post(pgm_peer *peer, const pgm_packet *packet, uint8_t flags);
void pgm_peer_want_spm(pgm_peer *peer);
void pgm_peer_overhear_spmr(pgm_peer *peer);
void pgm_peer_take_poll(pgm_peer *peer, const pgm_packet *poll);
void pgm_peer_take_congestion_option(pgm_peer *peer, const pgm_packet *data);
bool pgm_peer_reports_progress(const pgm_peer *peer);
void pgm_peer_run_feedback(pgm_peer *peer);
uint64_t pgm_peer_feedback_deadline(const pgm_peer *peer);
void pgm_peer_take_leave(pgm_peer *peer);

#endif
