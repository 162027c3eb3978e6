#include "protocol/send/transmit_window.h"

#include <string.h>

enum {
    FIRST_SLOTS = 64,
    PREPARED_AT_ONCE = 2,
    PAYLOAD_ALIGNMENT = 16,
    SMALL_WINDOW = 3 << 20,
    FETCH_AHEAD = 8,
    LAP_BYTES = 512 << 10,
    FAST_LAP_US = 8000
};

void pgm_txw_init(pgm_txw *txw, uint64_t first_sqn, uint64_t max_packets, uint64_t max_bytes)
{
    *txw = (pgm_txw){
        .trail = first_sqn, .end = first_sqn, .max_packets = max_packets, .max_bytes = max_bytes
    };
}

static void drop_oldest(pgm_txw *txw)
{
    pgm_tx_packet *packet = txw->slots[txw->trail++ & txw->mask];
    if (txw->trail + FETCH_AHEAD < txw->end)
        __builtin_prefetch(txw->slots[(txw->trail + FETCH_AHEAD) & txw->mask]);
    txw->bytes -= packet->block_size;
    pgm_txw_discard(txw, packet);
}

void pgm_txw_free(pgm_txw *txw)
{
    while (txw->trail < txw->end)
        drop_oldest(txw);
    pgm_trash_empty(&txw->trash);
    pgm_arena_free(&txw->arena);
    free(txw->slots);
    txw->slots = NULL;
}

static bool grow(pgm_txw *txw)
{
    const uint64_t size = txw->slots ? 2 * (txw->mask + 1) : FIRST_SLOTS;
    pgm_tx_packet **slots = malloc(size * sizeof(pgm_tx_packet *));
    if (!slots)
        return false;
    for (uint64_t sqn = txw->trail; txw->slots && sqn < txw->end; sqn++)
        slots[sqn & (size - 1)] = txw->slots[sqn & txw->mask];
    free(txw->slots);
    txw->slots = slots;
    txw->mask = size - 1;
    return true;
}

static pgm_tx_packet *prepare(pgm_txw *txw, size_t headroom, size_t capacity, uint64_t keep_from,
                              bool is_in_arena)
{
    const size_t payload_at = (sizeof(pgm_tx_packet) + headroom + PAYLOAD_ALIGNMENT - 1) &
                              ~(size_t)(PAYLOAD_ALIGNMENT - 1);
    const size_t size = pgm_trash_round(payload_at + capacity);
    while (pgm_txw_is_full(txw) && txw->trail < keep_from && txw->trail < txw->end)
        drop_oldest(txw);
    if (txw->end - txw->trail + PREPARED_AT_ONCE > txw->mask && !grow(txw))
        return NULL;
    pgm_tx_packet *packet =
        is_in_arena ? pgm_arena_take(&txw->arena, size) : pgm_trash_take(&txw->trash, size);
    if (packet)
        *packet = (pgm_tx_packet){ .block_size = (uint32_t)size,
                                   .payload_at = (uint16_t)payload_at,
                                   .is_in_arena = is_in_arena };
    return packet;
}

pgm_tx_packet *pgm_txw_prepare(pgm_txw *txw, size_t headroom, size_t capacity, uint64_t keep_from)
{
    return prepare(txw, headroom, capacity, keep_from, txw->bytes > SMALL_WINDOW);
}

pgm_tx_packet *pgm_txw_prepare_aside(pgm_txw *txw, size_t headroom, size_t capacity,
                                     uint64_t keep_from)
{
    return prepare(txw, headroom, capacity, keep_from, false);
}

pgm_tx_packet *pgm_txw_fit(pgm_txw *txw, pgm_tx_packet *packet)
{
    const size_t used = (size_t)packet->payload_at + packet->length;
    const size_t size = pgm_trash_round(used);
    if (2 * size > packet->block_size)
        return packet;
    if (packet->is_in_arena) {
        pgm_arena_shorten(&txw->arena, packet->block_size - size);
    } else {
        pgm_tx_packet *smaller = pgm_trash_take(&txw->trash, size);
        if (!smaller)
            return packet;
        memcpy(smaller, packet, used);
        pgm_txw_discard(txw, packet);
        packet = smaller;
    }
    packet->block_size = (uint32_t)size;
    return packet;
}

void pgm_txw_append(pgm_txw *txw, pgm_tx_packet *packet)
{
    txw->slots[txw->end++ & txw->mask] = packet;
    txw->bytes += packet->block_size;
    if (packet->is_in_arena && (txw->lap_bytes += packet->block_size) >= LAP_BYTES) {
        txw->arena.fills_fast = packet->stored_at < txw->lap_began + FAST_LAP_US;
        txw->lap_began = packet->stored_at;
        txw->lap_bytes = 0;
    }
}

void pgm_txw_discard(pgm_txw *txw, pgm_tx_packet *packet)
{
    if (packet->is_in_arena)
        pgm_arena_put(&txw->arena, packet);
    else if (txw->bytes > SMALL_WINDOW)
        free(packet);
    else
        pgm_trash_put(&txw->trash, packet, packet->block_size);
}

void pgm_txw_trim(pgm_txw *txw, uint64_t keep_from, uint64_t oldest)
{
    while (txw->trail < keep_from && txw->trail < txw->end) {
        const pgm_tx_packet *packet = txw->slots[txw->trail & txw->mask];
        const bool is_surplus = txw->end - txw->trail > txw->max_packets ||
                                txw->bytes - packet->block_size >= txw->max_bytes;
        if (!is_surplus && packet->stored_at >= oldest)
            break;
        drop_oldest(txw);
    }
}
