#include "protocol/receive/delivery.h"

#include "protocol/receive/describe.h"
#include "protocol/receive/peer.h"
#include "wire/bundle.h"

#define MEMORY_PATIENCE (3 * PGM_SECOND) /* for a message that holds what is set aside */

static uint32_t message_limit(const pgm_peer *peer)
{
    const uint32_t limit = peer->context->config->max_message;
    return limit ? limit : PGM_MAX_VECTOR_MESSAGE;
}

/* True if the program wants to hear of it. */
static bool report(pgm_peer *peer, pgm_item *item, uint32_t type, uint32_t code)
{
    pgm_peer_describe(peer, type, &item->event);
    item->event.code = code;
    if (type == PGM_EVENT_SOURCE_STARTED)
        item->event.sqn = (uint32_t)peer->join.start;
    pgm_record_event(peer->context, &item->event);
    return item->is_event = peer->context->config->events;
}

/* False if the program wants none of it. */
static bool present(pgm_peer *peer, pgm_item *item)
{
    const pgm_assembly *message = &item->message;
    item->is_event = false;
    item->index = item->bundled = 0;
    item->length = message->length;
    item->data = message->count == 1 ? pgm_skb_payload(message->parts[0]) : NULL;
    if (item->data && pgm_notes(message->parts[0])->flags & PGM_SKB_BUNDLE) {
        item->bundled = pgm_bundle_read_prefix(item->data);
        item->length = pgm_bundle_read_prefix(item->data + PGM_BUNDLE_PREFIX);
        item->data += (size_t)2 * PGM_BUNDLE_PREFIX;
    }
    item->sifted = 0;
    if (peer->relayed.is_resuming) {
        for (unsigned repeats = pgm_peer_count_repeats(peer, message->parts[0]); repeats-- > 0;)
            pgm_item_step(item);
        peer->relayed.is_resuming = false;
    }
    if (!peer->receiver->topics || pgm_topics_seek(peer, item))
        return true;
    pgm_assembly_clear(&item->message, &peer->receiver->pool);
    return false;
}

static bool is_of_message(pgm_skb *skb, uint32_t first_sqn, uint32_t total)
{
    const pgm_skb_notes *notes = skb ? pgm_notes(skb) : NULL;
    return notes && !notes->is_gap &&
           (notes->flags & (PGM_SKB_PIECE | PGM_SKB_DELIVERED)) == PGM_SKB_PIECE &&
           notes->fragment.first_sqn == first_sqn && notes->fragment.total == total;
}

/* Joins the piece to the runs on either side. Returns the message's first packet if it is whole. */
static pgm_skb *join_runs(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const pgm_fragment fragment = notes->fragment;
    uint64_t first = notes->sqn;
    uint64_t last = notes->sqn;
    uint64_t bytes = notes->length;
    pgm_skb *before = pgm_rxw_packet(&peer->window, first - 1);
    pgm_skb *after = pgm_rxw_packet(&peer->window, last + 1);
    if (is_of_message(before, fragment.first_sqn, fragment.total)) {
        first -= pgm_notes(before)->run_packets;
        bytes += pgm_notes(before)->run_bytes;
    }
    if (is_of_message(after, fragment.first_sqn, fragment.total)) {
        last += pgm_notes(after)->run_packets;
        bytes += pgm_notes(after)->run_bytes;
    }
    /* A run whose start is read belongs to the message at the head, which needs no help. */
    pgm_skb *ends[2] = { first >= peer->window.next ? pgm_rxw_packet(&peer->window, first) : NULL,
                         pgm_rxw_packet(&peer->window, last) };
    for (int i = 0; i < 2; i++) {
        if (ends[i]) {
            pgm_notes(ends[i])->run_packets = (uint32_t)(last - first + 1);
            pgm_notes(ends[i])->run_bytes = (uint32_t)pgm_min(bytes, UINT32_MAX);
        }
    }
    return (uint32_t)first == fragment.first_sqn && bytes == fragment.total && notes->length > 0
               ? ends[0]
               : NULL;
}

void pgm_peer_offer_early(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const uint32_t length = notes->flags & PGM_SKB_PIECE ? notes->fragment.total : notes->length;
    if (notes->is_hollow || notes->is_gap || peer->relayed.is_resuming)
        return;
    pgm_skb *first = notes->flags & PGM_SKB_PIECE ? join_runs(peer, skb) : skb;
    if (first && pgm_notes(first)->sqn >= peer->skip.end &&
        (length <= message_limit(peer) || notes->flags & PGM_SKB_BUNDLE))
        pgm_skb_queue_push(&peer->delivery.early, first);
}

/* Without the memory for it now, the message waits for its turn. */
static bool deliver_early(pgm_peer *peer, pgm_item *item)
{
    pgm_skb_pool *pool = &peer->receiver->pool;
    const pgm_skb_notes *notes = pgm_notes(pgm_skb_queue_pop(&peer->delivery.early));
    const uint64_t end = notes->sqn + (notes->flags & PGM_SKB_PIECE ? notes->run_packets : 1);
    const uint64_t total = notes->flags & PGM_SKB_PIECE ? notes->fragment.total : notes->length;
    uint64_t length = 0;
    for (uint64_t sqn = notes->sqn; sqn < end; sqn++) {
        pgm_skb *skb = pgm_rxw_packet(&peer->window, sqn);
        if (!skb || (length += pgm_notes(skb)->length) > total ||
            !pgm_assembly_add(&item->message, pool, skb, pool->aside_users > 0)) {
            pgm_assembly_clear(&item->message, pool);
            return false;
        }
    }
    for (uint64_t sqn = notes->sqn; sqn < end; sqn++)
        pgm_rxw_set_delivered(&peer->window, pgm_rxw_packet(&peer->window, sqn), true);
    return present(peer, item);
}

void pgm_peer_foresee_message(pgm_peer *peer, const pgm_skb_notes *piece)
{
    if (piece->fragment.total <= message_limit(peer))
        pgm_assembly_foresee(&peer->receiver->pool, piece);
}

/* The program's next call frees what it has. A source that waits for us gives time for more: for
 * the messages of other sources to be put together and read. */
static bool is_memory_to_come(const pgm_peer *peer)
{
    const pgm_receiver *receiver = peer->receiver;
    if (peer->delivery.assembly.total > receiver->pool.aside_for)
        return false;
    return receiver->lent.first ||
           (pgm_peer_reports_progress(peer) &&
            (receiver->pool.aside_users > 0 || receiver->ready.next != receiver->ready.prev));
}

static void set_starved(pgm_peer *peer, bool is_starved)
{
    pgm_delivery *delivery = &peer->delivery;
    if (is_starved && !pgm_node_is_chained(&delivery->in_starved))
        pgm_chain_append(&peer->receiver->starved, &delivery->in_starved);
    if (!is_starved)
        pgm_node_remove(&delivery->in_starved);
    if (!is_starved || delivery->starved_since == 0)
        delivery->starved_since = is_starved ? peer->context->now : 0;
}

/* Takes the next piece of the message under assembly. True if that completes it. */
static bool take_piece(pgm_peer *peer, pgm_item *item, pgm_skb *skb)
{
    pgm_assembly *assembly = &peer->delivery.assembly;
    pgm_skb_pool *pool = &peer->receiver->pool;
    const uint64_t since = peer->delivery.starved_since;
    const bool can_wait = pool->aside_users > 0 && is_memory_to_come(peer) &&
                          (since == 0 || peer->context->now < since + MEMORY_PATIENCE);
    const bool is_added = pgm_assembly_add(assembly, pool, skb, can_wait);
    if (!is_added || since)
        set_starved(peer, !is_added && is_memory_to_come(peer));
    if (!is_added) {
        if (!peer->delivery.starved_since)
            pgm_peer_lose_head(peer, PGM_LOSS_NO_MEMORY);
        return false;
    }
    peer->receiver->assembled++;
    peer->relayed.is_resuming = false;
    pgm_peer_pass_packet(peer, skb);
    if (assembly->length < assembly->total)
        return false;
    item->message = *assembly;
    assembly->count = 0;
    return present(peer, item);
}

/* Whether the packet starts, or goes on with, a message that is not to be put together. */
static bool is_unwanted(const pgm_peer *peer, pgm_skb *skb, bool is_orphan)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    if (is_orphan)
        return !notes->is_gap && peer->delivery.unwanted_sqn &&
               notes->fragment.first_sqn == (uint32_t)peer->delivery.unwanted_sqn;
    return notes->is_hollow ||
           (peer->receiver->topics && !(notes->flags & (PGM_SKB_BUNDLE | PGM_SKB_DELIVERED)) &&
            (notes->flags & PGM_SKB_PIECE || notes->length > message_limit(peer)) &&
            !pgm_topics_want(peer->receiver, skb));
}

static void pass_over_message(pgm_peer *peer, uint64_t first_sqn)
{
    peer->delivery.unwanted_sqn = first_sqn;
    peer->stats->messages_filtered++;
    pgm_assembly_clear(&peer->delivery.assembly, &peer->receiver->pool);
    set_starved(peer, false);
}

/* True if the packet holds only what the relay's former session has given. */
static bool pass_repeats(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const unsigned repeats = pgm_peer_count_repeats(peer, skb);
    if (repeats == 0 || repeats < pgm_skb_messages(skb) || peer->delivery.loss_causes)
        return false;
    peer->delivery.unwanted_sqn = notes->sqn;
    pgm_peer_pass_packet(peer, skb);
    return true;
}

/* Deals with the packet at the head of the window. True if that gave an item. */
static bool take_head(pgm_peer *peer, pgm_item *item, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const pgm_assembly *assembly = &peer->delivery.assembly;
    if (peer->relayed.is_resuming && pass_repeats(peer, skb))
        return false;
    if (assembly->count > 0 && notes->is_hollow &&
        is_of_message(skb, (uint32_t)assembly->first_sqn, assembly->total))
        pass_over_message(peer, assembly->first_sqn);
    if (assembly->count > 0) {
        if (is_of_message(skb, (uint32_t)assembly->first_sqn, assembly->total) &&
            notes->length <= assembly->total - assembly->length)
            return take_piece(peer, item, skb);
        pgm_peer_begin_loss(peer, PGM_LOSS_INCOMPLETE);
    }

    const bool is_piece = notes->flags & PGM_SKB_PIECE;
    const bool is_orphan = is_piece && notes->fragment.first_sqn != (uint32_t)notes->sqn;
    const bool is_too_large =
        !(notes->flags & PGM_SKB_BUNDLE) &&
        (is_piece ? notes->fragment.total : notes->length) > message_limit(peer);
    if (notes->is_gap) {
        pgm_peer_lose_head(peer, 0);
        return false;
    }
    if (notes->sqn >= peer->skip.end && is_unwanted(peer, skb, is_orphan)) {
        if (peer->delivery.loss_causes)
            return pgm_peer_report_loss(peer, item);
        if (!is_orphan)
            pass_over_message(peer, notes->sqn);
        pgm_peer_pass_packet(peer, skb);
        return false;
    }
    if (is_orphan && peer->join.is_late && notes->sqn == peer->join.start) {
        peer->join.start++;
        pgm_peer_pass_packet(peer, skb);
        return false;
    }
    if (notes->sqn < peer->skip.end && !(notes->flags & PGM_SKB_DELIVERED)) {
        pgm_peer_lose_head(peer, peer->skip.cause);
        return false;
    }
    if (!(notes->flags & PGM_SKB_DELIVERED) && (is_orphan || is_too_large)) {
        pgm_peer_lose_head(peer, is_too_large ? PGM_LOSS_TOO_LARGE : PGM_LOSS_INCOMPLETE);
        return false;
    }
    if (peer->delivery.loss_causes)
        return pgm_peer_report_loss(peer, item);
    if (notes->flags & PGM_SKB_DELIVERED) {
        pgm_peer_pass_packet(peer, skb);
        return false;
    }
    if (is_piece)
        return take_piece(peer, item, skb);
    pgm_assembly_add(&item->message, &peer->receiver->pool, skb, false);
    const bool is_presented = present(peer, item);
    pgm_peer_pass_packet(peer, skb);
    return is_presented;
}

static bool is_at_cut(const pgm_peer *peer)
{
    return peer->relayed.cut && peer->window.next >= peer->relayed.cut;
}

static bool deliver_in_order(pgm_peer *peer, pgm_item *item)
{
    pgm_rxw *window = &peer->window;
    for (pgm_slot_kind kind;
         !is_at_cut(peer) && (kind = pgm_rxw_kind(window, window->next)) != PGM_SLOT_MISSING;) {
        if (kind == PGM_SLOT_PACKET) {
            if (take_head(peer, item, pgm_rxw_packet(window, window->next)))
                return true;
            if (peer->delivery.starved_since)
                break;
        } else if (kind == PGM_SLOT_LOST) {
            pgm_peer_pass_losses(peer);
        } else if (peer->delivery.loss_causes) {
            break;
        } else {
            pgm_rxw_advance(window);
        }
    }
    if (is_at_cut(peer))
        return peer->delivery.loss_causes && pgm_peer_report_loss(peer, item);
    if (peer->life.ending != PGM_NOT_ENDING && window->next == window->end &&
        peer->delivery.assembly.count > 0)
        pgm_peer_begin_loss(peer, PGM_LOSS_INCOMPLETE | PGM_LOSS_SOURCE_GONE);
    return peer->delivery.loss_causes && !pgm_peer_loss_may_grow(peer) &&
           pgm_peer_report_loss(peer, item);
}

static bool deliver_ending(pgm_peer *peer, pgm_item *item)
{
    static const uint32_t types[] = { [PGM_BY_FIN] = PGM_EVENT_SOURCE_ENDED,
                                      [PGM_BY_RST] = PGM_EVENT_SOURCE_ABORTED,
                                      [PGM_BY_ABSENCE] = PGM_EVENT_SOURCE_GONE };
    if (is_at_cut(peer)) {
        pgm_peer_drop_deliveries(peer);
        peer->window.next = peer->window.end;
    }
    if (peer->life.ending == PGM_NOT_ENDING || peer->life.is_over ||
        peer->window.next < peer->window.end)
        return false;
    const bool has_vanished = peer->relayed.route.flags & PGM_ROUTE_GONE;
    if (!peer->relayed.cut && !peer->relayed.has_told_end &&
        report(peer, item, types[has_vanished ? PGM_BY_ABSENCE : peer->life.ending],
               peer->life.ending == PGM_BY_RST ? peer->life.abort_code : 0))
        return true;
    pgm_peer_retire(peer);
    return false;
}

/* The new session of a relay began beyond where the old one was left. */
static void begin_missed_splice(pgm_peer *peer)
{
    peer->relayed.has_missed = false;
    pgm_peer_begin_loss(peer, PGM_LOSS_SOURCE_GONE);
    peer->numbering.lost_from = peer->relayed.mark.position;
    peer->delivery.lost_messages.has_open_gap = peer->relayed.mark.position == 0;
}

bool pgm_peer_deliver(pgm_peer *peer, pgm_item *item)
{
    if (!peer->join.is_started || peer->life.predecessor)
        return false;
    if (!peer->delivery.told_started) {
        peer->delivery.told_started = true;
        peer->relayed.is_held = pgm_peer_feeds_relay(peer);
        if (report(peer, item, PGM_EVENT_SOURCE_STARTED, pgm_peer_began_at_first(peer)))
            return true;
    }
    if (peer->relayed.is_held)
        return false;
    if (peer->relayed.owes_splice) {
        peer->relayed.owes_splice = peer->delivery.told_silent = false;
        return report(peer, item, PGM_EVENT_SOURCE_RESUMED, 1);
    }
    if (peer->relayed.has_missed)
        begin_missed_splice(peer);
    if (peer->join.missed > 0)
        return pgm_peer_report_missed_start(peer, item);
    if (peer->delivery.told_silent && !peer->life.is_silent) {
        peer->delivery.told_silent = false;
        if (report(peer, item, PGM_EVENT_SOURCE_RESUMED, 0))
            return true;
    }
    while (peer->delivery.early.first) {
        if (deliver_early(peer, item))
            return true;
    }
    if (deliver_in_order(peer, item))
        return true;
    if (peer->life.is_silent && !peer->delivery.told_silent && !peer->relayed.cut) {
        peer->delivery.told_silent = true;
        if (report(peer, item, PGM_EVENT_SOURCE_SILENT, 0))
            return true;
    }
    return deliver_ending(peer, item);
}

void pgm_peer_drop_deliveries(pgm_peer *peer)
{
    peer->delivery.early.first = NULL;
    set_starved(peer, false);
    pgm_peer_return_share(peer);
    pgm_assembly_clear(&peer->delivery.assembly, &peer->receiver->pool);
}
