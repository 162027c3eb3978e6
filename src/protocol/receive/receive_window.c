#include "protocol/receive/receive_window.h"

#include "protocol/round_trip.h"

enum { FIRST_SLOTS = 16, FETCH_AHEAD = 4, USUAL_BUFFER = 1728 };

void pgm_rxw_init(pgm_rxw *rxw, pgm_skb_pool *pool, uint64_t start, uint64_t max_packets,
                  uint64_t max_bytes)
{
    *rxw = (pgm_rxw){ .base = start,
                      .next = start,
                      .end = start,
                      .stored_end = start,
                      .used_end = start,
                      .scanned = start,
                      .lost_below = start,
                      .group_size = 1,
                      .max_gaps = PGM_MAX_GAPS,
                      .max_packets = max_packets,
                      .max_bytes = max_bytes,
                      .pool = pool };
    for (int state = 0; state < PGM_GAP_STATES; state++)
        pgm_chain_init(&rxw->queues[state]);
    pgm_chain_init(&rxw->by_age);
}

/* `change` is 1 or -1. */
static void count_unread(pgm_rxw *rxw, pgm_skb *skb, int64_t change)
{
    rxw->unread_messages += (uint64_t)(change * pgm_skb_messages(skb));
    rxw->unread_bytes += (uint64_t)(change * pgm_notes(skb)->length);
}

static size_t gap_block_size(void)
{
    return pgm_trash_round(sizeof(pgm_gap));
}

static void empty_slot(pgm_rxw *rxw, pgm_rxw_slot *slot)
{
    if (slot->kind == PGM_SLOT_PACKET) {
        rxw->bytes -= slot->skb->truesize;
        rxw->stored--;
        pgm_skb_release(rxw->pool, slot->skb);
    } else if (slot->kind == PGM_SLOT_MISSING && slot->gap) {
        rxw->awaited -= slot->gap->state != PGM_GAP_BACK_OFF;
        pgm_node_remove(&slot->gap->by_deadline);
        pgm_node_remove(&slot->gap->by_age);
        if (rxw->last_scheduled == slot->gap)
            rxw->last_scheduled = NULL;
        pgm_trash_put(&rxw->pool->trash, slot->gap, gap_block_size());
        rxw->pool->bytes -= gap_block_size();
        rxw->gap_count--;
    }
    *slot = (pgm_rxw_slot){ .kind = PGM_SLOT_MISSING };
}

static void release_below(pgm_rxw *rxw, uint64_t sqn)
{
    for (; rxw->base < pgm_min(sqn, rxw->used_end); rxw->base++)
        empty_slot(rxw, &rxw->slots[rxw->base & (rxw->size - 1)]);
    rxw->base = pgm_max(rxw->base, sqn);
    rxw->used_end = pgm_max(rxw->used_end, rxw->base);
}

static void replace_slots(pgm_rxw *rxw, pgm_rxw_slot *slots, uint64_t size)
{
    const uint64_t growth = (size - rxw->size) * sizeof *slots; /* modulo 2^64 when it shrinks */
    rxw->bytes += growth;
    rxw->pool->bytes += growth;
    free(rxw->slots);
    rxw->slots = slots;
    rxw->size = size;
}

void pgm_rxw_clear(pgm_rxw *rxw)
{
    release_below(rxw, rxw->used_end);
    replace_slots(rxw, NULL, 0);
    rxw->unread_messages = rxw->unread_bytes = 0;
    rxw->base = rxw->stored_end = rxw->used_end = rxw->scanned = rxw->next;
}

static uint64_t size_to_reach(const pgm_rxw *rxw, uint64_t sqn)
{
    uint64_t size = pgm_max(rxw->size, FIRST_SLOTS);
    while (sqn - rxw->base >= size)
        size *= 2;
    return size;
}

/* The slot, with the array grown to reach it. NULL when out of memory. */
static pgm_rxw_slot *claim_slot(pgm_rxw *rxw, uint64_t sqn)
{
    if (sqn - rxw->base >= rxw->size) {
        const uint64_t size = size_to_reach(rxw, sqn);
        pgm_rxw_slot *slots = calloc(size, sizeof *slots);
        if (!slots)
            return NULL;
        for (uint64_t old = rxw->base; old < rxw->used_end; old++)
            slots[old & (size - 1)] = rxw->slots[old & (rxw->size - 1)];
        replace_slots(rxw, slots, size);
    }
    rxw->used_end = pgm_max(rxw->used_end, sqn + 1);
    return &rxw->slots[sqn & (rxw->size - 1)];
}

static bool fits(const pgm_rxw *rxw, uint64_t sqn, uint64_t bytes)
{
    if (sqn == rxw->next)
        return true;
    /* Parity rebuilds these together with the head, and would be spent on that one alone. */
    if ((sqn ^ rxw->next) < rxw->group_size && pgm_skb_pool_allows(rxw->pool, rxw->bytes, bytes))
        return true;
    const bool needs_no_repair = sqn == rxw->scanned && rxw->gap_count == 0;
    if (sqn - rxw->next >= rxw->max_packets + (needs_no_repair ? PGM_RXW_SLACK : 0))
        return false;
    if (sqn - rxw->base >= rxw->size)
        bytes += (size_to_reach(rxw, sqn) - rxw->size) * sizeof *rxw->slots;
    /* New data leaves room for the repairs that it waits for, or they could come only one by one.
     */
    const uint64_t span = sqn - pgm_min(sqn, pgm_max(rxw->next, rxw->lost_below));
    const uint64_t kept = pgm_clamp((span - pgm_min(span, rxw->stored)) * rxw->largest_buffer,
                                    rxw->max_bytes / 8, rxw->max_bytes / 4 * 3);
    const uint64_t limit = rxw->max_bytes - (sqn < rxw->stored_end ? 0 : kept);
    return rxw->bytes + bytes <= limit && pgm_skb_pool_allows(rxw->pool, rxw->bytes, bytes);
}

static uint64_t expected_buffer(const pgm_rxw *rxw)
{
    return rxw->largest_buffer ? rxw->largest_buffer : USUAL_BUFFER;
}

void pgm_rxw_fit(pgm_rxw *rxw, uint64_t path_packets, uint64_t max_bytes)
{
    const uint64_t packets = PGM_TRIPS_IN_A_WINDOW * path_packets;
    rxw->max_gaps =
        (uint32_t)pgm_clamp(path_packets / 4, rxw->max_gaps, PGM_MAX_GAPS_ON_A_LONG_PATH);
    rxw->max_bytes =
        pgm_max(rxw->max_bytes, pgm_min(packets * expected_buffer(rxw) / 3 * 4, max_bytes));
    rxw->max_packets = pgm_max(rxw->max_packets, pgm_min(packets, max_bytes / USUAL_BUFFER));
}

bool pgm_rxw_has_room(const pgm_rxw *rxw, uint64_t sqn)
{
    return fits(rxw, sqn, expected_buffer(rxw));
}

bool pgm_rxw_has_room_to_ask(const pgm_rxw *rxw, uint64_t sqn)
{
    return fits(rxw, sqn, (rxw->awaited + UINT64_C(1)) * expected_buffer(rxw));
}

uint64_t pgm_rxw_capacity(const pgm_rxw *rxw, uint64_t sharers, uint64_t held)
{
    const uint64_t each = pgm_max(expected_buffer(rxw), USUAL_BUFFER) + 2 * sizeof *rxw->slots;
    const uint64_t bytes = pgm_min(rxw->max_bytes, rxw->pool->max_bytes / 4 * 3 / sharers) / 4 * 3;
    return pgm_clamp(bytes / each - pgm_min(bytes / each, held), 1, rxw->max_packets);
}

/* Others' repairs, far ahead of what we can ask for yet, would fill a small window and leave room
 * to ask for only one packet a round trip. */
static bool would_crowd_out(const pgm_rxw *rxw, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    return notes->flags & (PGM_SKB_REPAIR | PGM_SKB_REBUILT) &&
           (notes->sqn - rxw->next) * expected_buffer(rxw) > rxw->max_bytes;
}

pgm_insert_result pgm_rxw_insert(pgm_rxw *rxw, pgm_skb *skb)
{
    const uint64_t sqn = pgm_notes(skb)->sqn;
    if (sqn < rxw->next || pgm_rxw_packet(rxw, sqn))
        return PGM_INSERT_DUPLICATE;
    pgm_rxw_extend(rxw, sqn + 1);
    if (skb->truesize > rxw->largest_buffer)
        rxw->largest_buffer = skb->truesize;
    if (!fits(rxw, sqn, skb->truesize) || (sqn > rxw->scanned && would_crowd_out(rxw, skb)))
        return PGM_INSERT_FULL;
    pgm_rxw_slot *slot = claim_slot(rxw, sqn);
    if (!slot)
        return PGM_INSERT_NO_MEMORY;
    empty_slot(rxw, slot);
    *slot = (pgm_rxw_slot){ .skb = skb, .kind = PGM_SLOT_PACKET };
    rxw->bytes += skb->truesize;
    rxw->stored++;
    count_unread(rxw, skb, 1);
    rxw->stored_end = pgm_max(rxw->stored_end, sqn + 1);
    if (sqn == rxw->scanned)
        rxw->scanned++;
    return PGM_INSERTED;
}

void pgm_rxw_void(pgm_rxw *rxw, uint64_t sqn)
{
    if (sqn < rxw->next || pgm_rxw_packet(rxw, sqn) || !fits(rxw, sqn, 0))
        return;
    pgm_rxw_slot *slot = claim_slot(rxw, sqn);
    if (!slot)
        return;
    empty_slot(rxw, slot);
    slot->kind = PGM_SLOT_VOID;
    pgm_rxw_extend(rxw, sqn + 1);
}

pgm_gap *pgm_rxw_open_gap(pgm_rxw *rxw, uint64_t now)
{
    while (rxw->scanned < rxw->end && pgm_rxw_kind(rxw, rxw->scanned) != PGM_SLOT_MISSING)
        rxw->scanned++;
    const uint64_t sqn = rxw->scanned;
    if (sqn >= rxw->end || rxw->gap_count == rxw->max_gaps)
        return NULL;
    /* Asking for more than there is room for would waste the repairs. */
    const uint64_t expected = sqn < rxw->stored_end ? 0 : rxw->gap_count + 1;
    if (!fits(rxw, sqn, expected * expected_buffer(rxw)))
        return NULL;
    pgm_rxw_slot *slot = claim_slot(rxw, sqn);
    pgm_gap *gap = slot ? pgm_trash_take(&rxw->pool->trash, gap_block_size()) : NULL;
    if (!gap)
        return NULL;
    *gap = (pgm_gap){ .sqn = sqn, .found_at = now, .known_end = rxw->end };
    pgm_chain_append(&rxw->by_age, &gap->by_age);
    slot->gap = gap;
    rxw->pool->bytes += gap_block_size();
    rxw->gap_count++;
    rxw->scanned++;
    return gap;
}

static uint64_t deadline_of(pgm_node *link)
{
    return PGM_OWNER(link, pgm_gap, by_deadline)->deadline;
}

void pgm_rxw_schedule(pgm_rxw *rxw, pgm_gap *gap, pgm_gap_state state, uint64_t deadline)
{
    pgm_node *queue = &rxw->queues[state];
    pgm_node_remove(&gap->by_deadline);

    /* Gaps mostly move in runs with like deadlines, so the last one shows where to look. */
    pgm_gap *hint = rxw->last_scheduled;
    pgm_node *place = queue->prev;
    if (place != queue && deadline_of(place) > deadline && hint && hint != gap &&
        hint->state == state)
        place = &hint->by_deadline;
    while (place != queue && deadline_of(place) > deadline)
        place = place->prev;
    while (place->next != queue && deadline_of(place->next) <= deadline)
        place = place->next;

    rxw->awaited -= gap->state != PGM_GAP_BACK_OFF;
    rxw->awaited += state != PGM_GAP_BACK_OFF;
    gap->state = state;
    gap->deadline = deadline;
    pgm_node_insert_after(place, &gap->by_deadline);
    rxw->last_scheduled = gap;
}

void pgm_rxw_give_up(pgm_rxw *rxw, pgm_gap *gap, uint32_t causes)
{
    pgm_rxw_slot *slot = &rxw->slots[gap->sqn & (rxw->size - 1)];
    empty_slot(rxw, slot);
    *slot = (pgm_rxw_slot){ .kind = PGM_SLOT_LOST, .causes = causes };
}

void pgm_rxw_give_up_below(pgm_rxw *rxw, uint64_t sqn, uint32_t causes)
{
    if (sqn <= rxw->next || sqn <= rxw->lost_below)
        return;
    for (pgm_gap *gap; (gap = pgm_rxw_oldest_gap(rxw)) && gap->sqn < sqn;)
        pgm_rxw_give_up(rxw, gap, causes);
    if (sqn > rxw->scanned) {
        if (causes != rxw->lost_causes) {
            rxw->earlier_causes =
                (rxw->earlier_below > rxw->next ? rxw->earlier_causes : 0) | rxw->lost_causes;
            rxw->earlier_below = rxw->lost_below;
        }
        rxw->lost_causes = causes;
        rxw->lost_below = rxw->scanned = sqn;
        pgm_rxw_extend(rxw, sqn);
    }
}

static void move_next(pgm_rxw *rxw, uint64_t sqn)
{
    rxw->next = sqn;
    rxw->scanned = pgm_max(rxw->scanned, sqn);
    release_below(rxw, sqn & ~(uint64_t)(rxw->group_size - 1));
}

void pgm_rxw_set_delivered(pgm_rxw *rxw, pgm_skb *skb, bool is_delivered)
{
    pgm_skb_notes *notes = pgm_notes(skb);
    if (((notes->flags & PGM_SKB_DELIVERED) != 0) == is_delivered)
        return;
    notes->flags ^= PGM_SKB_DELIVERED;
    count_unread(rxw, skb, is_delivered ? -1 : 1);
}

void pgm_rxw_advance(pgm_rxw *rxw)
{
    pgm_skb *skb = pgm_rxw_packet(rxw, rxw->next);
    if (skb && !(pgm_notes(skb)->flags & PGM_SKB_DELIVERED))
        count_unread(rxw, skb, -1);
    const pgm_skb *ahead =
        rxw->bytes > PGM_CACHED_BYTES ? pgm_rxw_packet(rxw, rxw->next + FETCH_AHEAD) : NULL;
    if (ahead)
        pgm_fetch(ahead, pgm_min(rxw->largest_buffer, USUAL_BUFFER));
    move_next(rxw, rxw->next + 1);
}

uint32_t pgm_rxw_skip_lost(pgm_rxw *rxw)
{
    uint32_t causes = 0;
    while (pgm_rxw_kind(rxw, rxw->next) == PGM_SLOT_LOST) {
        const pgm_rxw_slot *slot = pgm_rxw_slot_at(rxw, rxw->next);
        const bool is_earlier = rxw->next < rxw->earlier_below;
        const uint32_t of_range = is_earlier ? rxw->earlier_causes : rxw->lost_causes;
        causes |= slot && slot->kind == PGM_SLOT_LOST ? slot->causes : of_range;
        move_next(rxw, slot ? rxw->next + 1 : is_earlier ? rxw->earlier_below : rxw->lost_below);
    }
    return causes;
}
