/* The buffers of received packets, and the account of a receiving socket's memory.
 *
 * Programs may take references to a buffer from any thread, so `users` is atomic. All of the
 * library's own references count as one user and are kept, without atomics, in `holds`. */
#ifndef PGM_BUFFER_SKB_POOL_H
#define PGM_BUFFER_SKB_POOL_H

#include "buffer/trash_stack.h"
#include "wire/bundle.h"
#include "wire/facts.h"
#include "wire/packet.h"

#include <pgm/skbuff.h>

typedef struct pgm_sk_buff_t pgm_skb;

enum pgm_skb_flag {
    PGM_SKB_HAS_FRAGMENT = 1, /* carries OPT_FRAGMENT */
    PGM_SKB_PIECE = 2,        /* and is less than the whole message */
    PGM_SKB_BUNDLE = 4,
    PGM_SKB_REPAIR = 8,
    PGM_SKB_REBUILT = 16,
    PGM_SKB_DELIVERED = 32, /* ahead of its turn */
    PGM_SKB_CODED_LENGTH = 64,
    PGM_SKB_ASIDE = 128 /* lies in the memory that is set aside */
};

/* What the library knows of a buffer. A program may move `data` and `len`, but not these. */
typedef struct __attribute__((may_alias)) pgm_skb_notes {
    uint64_t sqn; /* of parity: its group's first */
    uint64_t arrival_ns;
    union {
        struct {
            pgm_fragment fragment;
            uint32_t run_packets; /* at either end of a run of neighbouring pieces */
            uint32_t run_bytes;
        };
        struct {
            uint8_t meta[16];
            uint8_t index;
            uint8_t members;
        } parity;
        uint8_t sent[8]; /* in the copy of a message, which has no header to hold that */
    };
    /* Where the time of sending and OPT_FACTS lie, from the start of the pgm_skb; 0: nowhere. */
    uint16_t sent_at;
    uint16_t facts_at;
    uint16_t payload_at;
    uint16_t length;
    uint8_t holds;
    uint8_t flags;
    uint8_t path;
    bool has_delays : 1; /* a bundle that says when each message was sent */
    bool is_gap : 1;     /* it stands for messages that the source declares missing */
    bool is_hollow : 1;  /* nobody wanted its topic, so only `len` tells of its payload */
} pgm_skb_notes;

_Static_assert(sizeof(pgm_skb_notes) <= sizeof(((pgm_skb *)0)->cb), "the notes lie in cb");

/* First in, first out. A buffer is in one queue at a time. Starts zeroed. */
typedef struct pgm_skb_queue {
    pgm_skb *first;
    pgm_skb *last;
} pgm_skb_queue;

/* A receiver that holds more than this finds its buffers gone from the cache. */
enum { PGM_CACHED_BYTES = 1 << 20 };

typedef struct pgm_skb_pool {
    pgm_trash_stack trash;
    uint64_t shrinks_at; /* when the trash is next cut back; 0 if it need not be */
    uint64_t bytes;      /* buffers that the library holds, and what else the windows charge here */
    uint64_t max_bytes;  /* the limit, less what is set aside */
    uint64_t reserve;    /* what each source may take even when the pool is nearly full */

    /* Room for one long message to be put together, however full the windows are. */
    uint64_t limit;
    uint32_t aside_for;   /* the length of message that it holds */
    unsigned aside_users; /* buffers: two while a copy grows */
    bool is_aside_clear;  /* the windows have made way for it */
} pgm_skb_pool;

void pgm_skb_pool_init(pgm_skb_pool *pool, uint64_t max_bytes, uint32_t max_sources);

/* Fresh pages cost more than the packets in them, and one backlog is often followed by another. So
 * the buffers of a large one are kept for a while. Call it often, and at `shrinks_at`. */
void pgm_skb_pool_review(pgm_skb_pool *pool, uint64_t now);

/* Whether a source that already has `held` bytes may take `more`. The last quarter of the pool is
 * kept for sources that hold little, so that a few cannot starve the rest. */
static inline bool pgm_skb_pool_allows(const pgm_skb_pool *pool, uint64_t held, uint64_t more)
{
    const uint64_t limit = held < pool->reserve ? pool->max_bytes : pool->max_bytes / 4 * 3;
    return pool->bytes + more <= limit;
}

/* Sets `bytes` aside for messages of up to `length`, unless that would leave too little. */
void pgm_skb_pool_set_aside(pgm_skb_pool *pool, uint32_t length, uint64_t bytes);

/* Whether a message of that length can have the memory that is set aside. */
bool pgm_skb_pool_has_aside(pgm_skb_pool *pool, uint32_t length);

/* Moves a new buffer into that memory's account. */
void pgm_skb_put_aside(pgm_skb_pool *pool, pgm_skb *skb);

/* An empty buffer with one hold and room for `size` bytes, or NULL when out of memory. */
pgm_skb *pgm_skb_new(pgm_skb_pool *pool, size_t size);

/* Drops one hold. After the last, the buffer is recycled unless the program still uses it. */
void pgm_skb_release(pgm_skb_pool *pool, pgm_skb *skb);

/* Marks where the payload lies, for the library and for the program. */
void pgm_skb_set_payload(pgm_skb *skb, size_t offset, size_t length);

static inline pgm_skb_notes *pgm_notes(pgm_skb *skb)
{
    return (pgm_skb_notes *)skb->cb;
}

static inline uint8_t *pgm_skb_payload(pgm_skb *skb)
{
    return (uint8_t *)(skb + 1) + pgm_notes(skb)->payload_at;
}

/* When a packet reached this host, in microseconds since 1970: by the kernel's word, if it gave it.
 */
static inline uint64_t pgm_skb_arrival(pgm_skb *skb)
{
    return pgm_notes(skb)->arrival_ns ? pgm_notes(skb)->arrival_ns / 1000 : skb->tstamp;
}

/* When the message with this index in the buffer was sent, since 1970; 0 if it does not say. */
static inline uint64_t pgm_skb_sent_ns(pgm_skb *skb, size_t index)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    if (notes->sent_at == 0)
        return 0;
    const uint64_t delay =
        notes->has_delays
            ? pgm_get32(pgm_skb_payload(skb) + pgm_bundle_delay_at(notes->length, index))
            : 0;
    return pgm_get64((uint8_t *)skb + notes->sent_at) + delay * 1000;
}

/* How many messages start in a packet of data. */
static inline unsigned pgm_skb_messages(pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    if (notes->flags & PGM_SKB_BUNDLE)
        return pgm_bundle_read_prefix(pgm_skb_payload(skb));
    return !(notes->flags & PGM_SKB_PIECE) || notes->fragment.first_sqn == skb->sequence;
}

/* The body of its OPT_FACTS, which it must have. */
static inline uint8_t *pgm_skb_facts_body(pgm_skb *skb, uint8_t *length)
{
    uint8_t *option = (uint8_t *)skb + pgm_notes(skb)->facts_at;
    *length = (uint8_t)(option[1] - PGM_FACTS_HEAD);
    return option + PGM_FACTS_HEAD;
}

/* Those of a packet of data, and of one of its messages. `has` is 0 if there are none. */
pgm_facts pgm_skb_facts(pgm_skb *skb);
pgm_facts pgm_skb_message_facts(pgm_skb *skb, size_t index);

/* That of a bundle whose facts have these bits. False if there is no room for it. */
bool pgm_skb_fact_table(pgm_skb *skb, unsigned has, pgm_fact_table *table);

static inline pgm_skb *pgm_skb_hold(pgm_skb *skb)
{
    pgm_notes(skb)->holds++;
    return skb;
}

static inline pgm_skb *pgm_skb_queue_next(const pgm_skb *skb)
{
    return skb->link_.data;
}

static inline void pgm_skb_queue_push(pgm_skb_queue *queue, pgm_skb *skb)
{
    skb->link_.data = NULL;
    if (queue->first)
        queue->last->link_.data = skb;
    else
        queue->first = skb;
    queue->last = skb;
}

/* NULL if it is empty. */
static inline pgm_skb *pgm_skb_queue_pop(pgm_skb_queue *queue)
{
    pgm_skb *skb = queue->first;
    if (skb)
        queue->first = pgm_skb_queue_next(skb);
    return skb;
}

/* Empties the queue, dropping a hold on each. */
void pgm_skb_queue_release(pgm_skb_queue *queue, pgm_skb_pool *pool);

#endif
