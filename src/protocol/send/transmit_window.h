/* Transmit window: data kept for repair (RFC 3208, section 3.3), as a power-of-two array of
 * pointers indexed by sequence number. Holds trail .. end - 1. Does no I/O, reads no clock and
 * takes no lock. */
#ifndef PGM_PROTOCOL_SEND_TRANSMIT_WINDOW_H
#define PGM_PROTOCOL_SEND_TRANSMIT_WINDOW_H

#include "buffer/arena.h"
#include "buffer/trash_stack.h"
#include "wire/packet.h"

/* One block: these notes, room for the header, which is written at each send, and the
 * payload. */
typedef struct pgm_tx_packet {
    uint64_t stored_at;
    uint64_t repaired_at;
    uint64_t parity_at;    /* this and the other parity fields: in a group's first packet */
    pgm_fragment fragment; /* total is 0 in a whole message */
    uint32_t block_size;
    uint16_t payload_at;
    uint16_t length;
    uint16_t sum;         /* of the payload */
    uint16_t queue_depth; /* requests that were ahead of its repair */
    uint16_t asked_by;    /* the serial number of the latest receiver to ask */
    uint8_t pad_length;
    bool is_bundle : 1;
    bool has_facts : 1; /* see labels.h */
    bool is_in_arena : 1;
    bool is_wanted : 1;
    bool waits_on_rations : 1; /* only in the queues of receivers that are held back */
    bool is_for_group : 1;     /* these three: its next repair, or else its latest; see routing.h */
    bool is_for_a_guest : 1;
    bool is_for_all_guests : 1;
    uint8_t repairs; /* stops at 255 */
    uint8_t parity_next;
    uint8_t parity_wanted;
    uint8_t parity_recent;
} pgm_tx_packet;

typedef struct pgm_txw {
    pgm_tx_packet **slots;
    uint64_t mask;
    uint64_t trail;
    uint64_t end;
    uint64_t bytes;
    uint64_t max_packets;
    uint64_t max_bytes;
    pgm_trash_stack trash; /* serves a small window, whose blocks stay in the cache */
    pgm_arena arena;
    uint64_t lap_began; /* these two time how fast the arena fills */
    uint64_t lap_bytes;
} pgm_txw;

void pgm_txw_init(pgm_txw *txw, uint64_t first_sqn, uint64_t max_packets, uint64_t max_bytes);
void pgm_txw_free(pgm_txw *txw);

/* A packet with zeroed notes for the caller to fill and then append or discard. If the window is
 * full, first drops its oldest packets, but none from `keep_from` on: the window then outgrows its
 * limits until the next trim. Returns NULL when out of memory. */
pgm_tx_packet *pgm_txw_prepare(pgm_txw *txw, size_t headroom, size_t capacity, uint64_t keep_from);

/* The same, for a packet that may be kept for any time while others pass it. */
pgm_tx_packet *pgm_txw_prepare_aside(pgm_txw *txw, size_t headroom, size_t capacity,
                                     uint64_t keep_from);

/* Frees the room beyond `length` in the packet that pgm_txw_prepare() gave last, if that is worth
 * it. Returns where the packet now is. */
pgm_tx_packet *pgm_txw_fit(pgm_txw *txw, pgm_tx_packet *packet);

/* Gives the packet the number `end`. Cannot fail for either of the two packets prepared last. */
void pgm_txw_append(pgm_txw *txw, pgm_tx_packet *packet);
void pgm_txw_discard(pgm_txw *txw, pgm_tx_packet *packet);

/* Drops packets below `keep_from` that are over the limits or were stored before `oldest`. */
void pgm_txw_trim(pgm_txw *txw, uint64_t keep_from, uint64_t oldest);

static inline bool pgm_txw_is_full(const pgm_txw *txw)
{
    return txw->end - txw->trail >= txw->max_packets || txw->bytes >= txw->max_bytes;
}

/* NULL outside the window. Valid until the window next changes. */
static inline pgm_tx_packet *pgm_txw_get(const pgm_txw *txw, uint64_t sqn)
{
    return sqn >= txw->trail && sqn < txw->end ? txw->slots[sqn & txw->mask] : NULL;
}

static inline uint8_t *pgm_tx_payload(pgm_tx_packet *packet)
{
    return (uint8_t *)packet + packet->payload_at;
}

#endif
