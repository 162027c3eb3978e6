/* Socket buffers: one packet each, for sending and receiving without a copy.
 *
 *     head <= data <= tail <= end, and the payload is the `len` bytes from data to tail.
 *
 * Nothing here blocks. Any thread may take or drop a reference; the other calls need the buffer to
 * themselves. */
#ifndef PGM_SKBUFF_H
#define PGM_SKBUFF_H

#include <string.h>

#include <pgm/atomic.h>
#include <pgm/list.h>
#include <pgm/mem.h>
#include <pgm/packet.h>
#include <pgm/time.h>
#include <pgm/tsi.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libpgm's names. */

struct pgm_sock_t;

struct pgm_sk_buff_t {
    pgm_list_t link_;
    struct pgm_sock_t *sock;
    pgm_time_t tstamp; /* when it was received */
    pgm_tsi_t tsi;     /* its source */
    uint32_t sequence; /* its sequence number; in a loss report, the number of packets lost */
    uint32_t __padding;
    char cb[48]; /* the library's */
    uint16_t len;
    unsigned zero_padded : 1;
    unsigned __padding2 : 31;

    /* Parts of a received packet, between head and data, or NULL. */
    struct pgm_header *pgm_header;
    struct pgm_opt_fragment *pgm_opt_fragment;
    struct pgm_opt_pgmcc_data *pgm_opt_pgmcc_data;
    struct pgm_data *pgm_data;

    void *head;
    void *data;
    void *tail;
    void *end;
    uint32_t truesize;       /* this struct and the bytes from head to end */
    volatile uint32_t users; /* references */
};

/* Fields of a fragment, in network order, as in skb->of_apdu_len. */
#define of_apdu_first_sqn pgm_opt_fragment->opt_sqn
#define of_frag_offset pgm_opt_fragment->opt_frag_off
#define of_apdu_len pgm_opt_fragment->opt_frag_len

/* Log and abort. The inline calls below end here when a program runs past its own buffer. */
void pgm_skb_over_panic(const struct pgm_sk_buff_t *skb, uint16_t length) PGM_GNUC_NORETURN;
void pgm_skb_under_panic(const struct pgm_sk_buff_t *skb, uint16_t length) PGM_GNUC_NORETURN;

/* True if the buffer has a reference, and its pointers and length agree. */
bool pgm_skb_is_valid(const struct pgm_sk_buff_t *skb) PGM_GNUC_PURE PGM_GNUC_WARN_UNUSED_RESULT;

/* Returns an empty buffer of `size` bytes, whose one reference is the caller's. */
PGM_GNUC_WARN_UNUSED_RESULT static inline struct pgm_sk_buff_t *pgm_alloc_skb(uint16_t size)
{
    const size_t whole = sizeof(struct pgm_sk_buff_t) + size;
    struct pgm_sk_buff_t *skb = (struct pgm_sk_buff_t *)pgm_malloc(whole);
    char *bytes = (char *)(skb + 1);

    memset(skb, 0, pgm_mem_gc_friendly ? whole : sizeof *skb);
    skb->zero_padded = pgm_mem_gc_friendly;
    skb->head = bytes;
    skb->data = bytes;
    skb->tail = bytes;
    skb->end = bytes + size;
    skb->truesize = (uint32_t)whole;
    skb->users = 1;
    return skb;
}

/* Takes a reference, and returns skb. */
static inline struct pgm_sk_buff_t *pgm_skb_get(struct pgm_sk_buff_t *skb)
{
    pgm_atomic_inc32(&skb->users);
    return skb;
}

/* Drops a reference. The last one frees the buffer. */
static inline void pgm_free_skb(struct pgm_sk_buff_t *skb)
{
    const uint32_t references = pgm_atomic_exchange_and_add32(&skb->users, ~0U);

    if (references == 1)
        pgm_free(skb);
}

/* Free bytes before the payload, and after it. */
static inline uint16_t pgm_skb_headroom(const struct pgm_sk_buff_t *skb)
{
    return (uint16_t)((const char *)skb->data - (const char *)skb->head);
}

static inline uint16_t pgm_skb_tailroom(const struct pgm_sk_buff_t *skb)
{
    return (uint16_t)((const char *)skb->end - (const char *)skb->tail);
}

/* Leaves room for headers in an empty buffer. Aborts if it has none. */
static inline void pgm_skb_reserve(struct pgm_sk_buff_t *skb, uint16_t length)
{
    if (PGM_UNLIKELY((char *)skb->end - (char *)skb->tail < length))
        pgm_skb_over_panic(skb, length);
    skb->tail = (char *)skb->tail + length;
    skb->data = (char *)skb->data + length;
    if (PGM_UNLIKELY((char *)skb->data < (char *)skb->head))
        pgm_skb_under_panic(skb, length);
}

/* Lengthens the payload, and returns the new bytes to fill. Aborts if they do not fit. */
static inline void *pgm_skb_put(struct pgm_sk_buff_t *skb, uint16_t length)
{
    char *added = (char *)skb->tail;

    if (PGM_UNLIKELY((char *)skb->end - added < length))
        pgm_skb_over_panic(skb, length);
    skb->tail = added + length;
    skb->len = (uint16_t)(skb->len + length);
    return added;
}

/* pgm_skb_pull() without its check. */
static inline void *__pgm_skb_pull(struct pgm_sk_buff_t *skb, uint16_t length)
{
    skb->data = (char *)skb->data + length;
    skb->len = (uint16_t)(skb->len - length);
    return skb->data;
}

/* Drops the payload's first bytes and returns its new start, or NULL if it is too short. */
static inline void *pgm_skb_pull(struct pgm_sk_buff_t *skb, uint16_t length)
{
    return length <= skb->len ? __pgm_skb_pull(skb, length) : NULL;
}

/* For pgm_skb_copy(): the place in `copy` that matches a place in `skb`. */
static inline void *pgm_skb_same_place_(struct pgm_sk_buff_t *copy, const struct pgm_sk_buff_t *skb,
                                        const void *place)
{
    return place ? (char *)(copy + 1) + ((const char *)place - (const char *)skb->head) : NULL;
}

/* Returns a copy with its own bytes, whose one reference is the caller's. */
PGM_GNUC_WARN_UNUSED_RESULT static inline struct pgm_sk_buff_t *
pgm_skb_copy(const struct pgm_sk_buff_t *skb)
{
    const size_t size = (size_t)((const char *)skb->end - (const char *)skb->head);
    struct pgm_sk_buff_t *copy = (struct pgm_sk_buff_t *)pgm_malloc(sizeof *copy + size);

    memcpy(copy, skb, offsetof(struct pgm_sk_buff_t, pgm_header));
    memcpy(copy + 1, skb->head, size);
    copy->zero_padded = 0;
    copy->pgm_header = (struct pgm_header *)pgm_skb_same_place_(copy, skb, skb->pgm_header);
    copy->pgm_opt_fragment =
        (struct pgm_opt_fragment *)pgm_skb_same_place_(copy, skb, skb->pgm_opt_fragment);
    copy->pgm_opt_pgmcc_data =
        (struct pgm_opt_pgmcc_data *)pgm_skb_same_place_(copy, skb, skb->pgm_opt_pgmcc_data);
    copy->pgm_data = (struct pgm_data *)pgm_skb_same_place_(copy, skb, skb->pgm_data);
    copy->head = copy + 1;
    copy->data = pgm_skb_same_place_(copy, skb, skb->data);
    copy->tail = pgm_skb_same_place_(copy, skb, skb->tail);
    copy->end = pgm_skb_same_place_(copy, skb, skb->end);
    copy->truesize = (uint32_t)(sizeof *copy + size);
    copy->users = 1;
    return copy;
}

/* Clears up to `length` bytes after the payload, the first time that it is called. */
static inline void pgm_skb_zero_pad(struct pgm_sk_buff_t *skb, uint16_t length)
{
    const uint16_t room = pgm_skb_tailroom(skb);

    if (!skb->zero_padded)
        memset(skb->tail, 0, length < room ? length : room);
    skb->zero_padded = 1;
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

PGM_END_DECLS

/* libpgm programs count on getting the socket calls from here. */
#include <pgm/socket.h>

#endif
