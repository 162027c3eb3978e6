/* Receive window of one source: a power-of-two array indexed by sequence number.
 *
 *   base .. next - 1   read, and kept only because parity may still need them
 *   next .. end - 1    known to exist: each a packet, missing, or given up
 *
 * A missing packet gets a placeholder (a gap) that waits in one of three queues, each sorted by
 * deadline, so timer work looks only at their heads. Placeholders are made on demand, oldest
 * first and at most max_gaps at a time, so a jump of any size costs bounded time and memory.
 * Does no I/O, reads no clock and takes no lock. The struct must not move once initialised. */
#ifndef PGM_PROTOCOL_RECEIVE_RECEIVE_WINDOW_H
#define PGM_PROTOCOL_RECEIVE_RECEIVE_WINDOW_H

#include "base/chain.h"
#include "buffer/skb_pool.h"

enum {
    PGM_MAX_GAPS = 4096, /* at first */
    PGM_MAX_GAPS_ON_A_LONG_PATH = 1 << 17,
    /* One read from the kernel can bring more than a small window holds, so packets that need no
     * repair may exceed the limit on packets by this many. */
    PGM_RXW_SLACK = 2048
};

typedef enum pgm_gap_state {
    PGM_GAP_BACK_OFF,
    PGM_GAP_WAIT_NCF,
    PGM_GAP_WAIT_DATA,
    PGM_GAP_STATES
} pgm_gap_state;

typedef struct pgm_gap {
    pgm_node by_deadline;
    pgm_node by_age;
    uint64_t sqn;
    uint64_t found_at;
    uint64_t known_end; /* the window's end at that time */
    uint64_t deadline;
    uint64_t ticket; /* orders requests, as the source's queue does */
    uint64_t asked_at;
    uint64_t confirmed_at; /* by the source's NCF, for the present wait; else 0 */
    uint64_t spent_at;     /* when its last NAK had gone unanswered; 0 before */
    uint32_t ncf_tries;
    uint32_t data_tries;
    uint32_t requests;
    pgm_gap_state state;
} pgm_gap;

typedef enum pgm_insert_result {
    PGM_INSERTED,
    PGM_INSERT_DUPLICATE,
    PGM_INSERT_FULL,
    PGM_INSERT_NO_MEMORY
} pgm_insert_result;

typedef enum pgm_slot_kind {
    PGM_SLOT_MISSING, /* or not yet known of */
    PGM_SLOT_PACKET,
    PGM_SLOT_LOST,
    PGM_SLOT_VOID /* a number that the source skipped */
} pgm_slot_kind;

typedef struct pgm_rxw_slot {
    union {
        pgm_skb *skb;
        pgm_gap *gap; /* of a missing packet, or NULL */
    };
    pgm_slot_kind kind;
    uint32_t causes;
} pgm_rxw_slot;

typedef struct pgm_rxw {
    pgm_rxw_slot *slots;
    uint64_t size;
    uint64_t base;
    uint64_t next;
    uint64_t end;
    uint64_t stored_end; /* past the highest packet stored */
    uint64_t used_end;   /* past the highest slot written */
    uint64_t scanned;    /* whatever is missing below this has a gap or is given up */
    uint64_t lost_below; /* whatever is missing below this is given up, for lost_causes */
    uint32_t lost_causes;
    uint32_t earlier_causes; /* those of what was given up before, below earlier_below */
    uint64_t earlier_below;
    uint32_t group_size; /* read packets stay until their group is read; 1 without parity */
    uint32_t gap_count;
    uint32_t awaited; /* gaps that are past their back-off */
    uint32_t max_gaps;
    uint32_t largest_buffer;
    uint64_t stored;          /* packets */
    uint64_t unread_messages; /* that start in packets from `next` on, and are not delivered */
    uint64_t unread_bytes;    /* the payload of such packets */
    uint64_t bytes;
    uint64_t max_packets;
    uint64_t max_bytes;
    pgm_node queues[PGM_GAP_STATES];
    pgm_node by_age;
    pgm_gap *last_scheduled;
    pgm_skb_pool *pool;
} pgm_rxw;

void pgm_rxw_init(pgm_rxw *rxw, pgm_skb_pool *pool, uint64_t start, uint64_t max_packets,
                  uint64_t max_bytes);

/* Raises the limits for a path that holds so many packets; with a `max_bytes` of 0, only that on
 * gaps. */
void pgm_rxw_fit(pgm_rxw *rxw, uint64_t path_packets, uint64_t max_bytes);

/* Frees all that the window holds. It can be used again, and remembers `next` and `end`. */
void pgm_rxw_clear(pgm_rxw *rxw);

/* Notes that every packet below `end` was sent. */
static inline void pgm_rxw_extend(pgm_rxw *rxw, uint64_t end)
{
    if (end > rxw->end)
        rxw->end = end;
}

/* Stores the packet at its notes' sqn, ending any gap there, and takes over the caller's hold if
 * the result is PGM_INSERTED. The packet at `next` is never refused as PGM_INSERT_FULL. */
pgm_insert_result pgm_rxw_insert(pgm_rxw *rxw, pgm_skb *skb);

/* Whether a packet of the size seen so far would be stored at sqn. */
bool pgm_rxw_has_room(const pgm_rxw *rxw, uint64_t sqn);

/* The same, once all that is awaited has come. */
bool pgm_rxw_has_room_to_ask(const pgm_rxw *rxw, uint64_t sqn);

/* How many packets of that size the window holds without refusing one, if `sharers` windows have
 * been promised as much, and `held` that have left this one are still in memory. */
uint64_t pgm_rxw_capacity(const pgm_rxw *rxw, uint64_t sharers, uint64_t held);

/* Marks a missing packet as one that was never sent. */
void pgm_rxw_void(pgm_rxw *rxw, uint64_t sqn);

static inline pgm_rxw_slot *pgm_rxw_slot_at(const pgm_rxw *rxw, uint64_t sqn)
{
    return sqn >= rxw->base && sqn < rxw->used_end ? &rxw->slots[sqn & (rxw->size - 1)] : NULL;
}

static inline pgm_slot_kind pgm_rxw_kind(const pgm_rxw *rxw, uint64_t sqn)
{
    const pgm_rxw_slot *slot = pgm_rxw_slot_at(rxw, sqn);
    if (slot && slot->kind != PGM_SLOT_MISSING)
        return slot->kind;
    return sqn < rxw->lost_below ? PGM_SLOT_LOST : PGM_SLOT_MISSING;
}

/* These return NULL if there is none. The window keeps its hold. */
static inline pgm_skb *pgm_rxw_packet(const pgm_rxw *rxw, uint64_t sqn)
{
    const pgm_rxw_slot *slot = pgm_rxw_slot_at(rxw, sqn);
    return slot && slot->kind == PGM_SLOT_PACKET ? slot->skb : NULL;
}

static inline pgm_gap *pgm_rxw_gap(const pgm_rxw *rxw, uint64_t sqn)
{
    const pgm_rxw_slot *slot = pgm_rxw_slot_at(rxw, sqn);
    return slot && slot->kind == PGM_SLOT_MISSING ? slot->gap : NULL;
}

static inline pgm_gap *pgm_rxw_first_gap(const pgm_rxw *rxw, pgm_gap_state state)
{
    return PGM_OWNER(pgm_chain_first(&rxw->queues[state]), pgm_gap, by_deadline);
}

static inline pgm_gap *pgm_rxw_last_gap(const pgm_rxw *rxw, pgm_gap_state state)
{
    return PGM_OWNER(pgm_chain_last(&rxw->queues[state]), pgm_gap, by_deadline);
}

static inline pgm_gap *pgm_rxw_oldest_gap(const pgm_rxw *rxw)
{
    return PGM_OWNER(pgm_chain_first(&rxw->by_age), pgm_gap, by_age);
}

/* Makes a gap, for the caller to schedule, for the lowest missing packet that has none. NULL if
 * there is no such packet, or no room for it yet. */
pgm_gap *pgm_rxw_open_gap(pgm_rxw *rxw, uint64_t now);

void pgm_rxw_schedule(pgm_rxw *rxw, pgm_gap *gap, pgm_gap_state state, uint64_t deadline);

/* `causes` holds enum pgm_loss_cause bits. Both free gaps. A packet that arrives before the
 * reader has passed its place is still taken. */
void pgm_rxw_give_up(pgm_rxw *rxw, pgm_gap *gap, uint32_t causes);
void pgm_rxw_give_up_below(pgm_rxw *rxw, uint64_t sqn, uint32_t causes);

/* Marks a packet from `next` on as delivered ahead of its turn, or takes that back. */
void pgm_rxw_set_delivered(pgm_rxw *rxw, pgm_skb *skb, bool is_delivered);

/* Moves `next` past the packet or void there. */
void pgm_rxw_advance(pgm_rxw *rxw);

/* Moves `next` past all that is given up there, and returns the causes. */
uint32_t pgm_rxw_skip_lost(pgm_rxw *rxw);

#endif
