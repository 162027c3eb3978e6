#include "protocol/receive/receiver.h"

#include "protocol/receive/data.h"
#include "protocol/receive/describe.h"
#include "protocol/receive/peer.h"
#include "wire/bundle.h"
#include "wire/checksum.h"

#include <pgm/ext.h>

#define RUN_INTERVAL PGM_MS

/* What one peer may post in a run, NAKs aside. */
enum { OUTBOX_MARGIN = 8 };

pgm_receiver *pgm_receiver_new(pgm_context *context, void *sock)
{
    pgm_receiver *receiver = calloc(1, sizeof *receiver);
    if (!receiver)
        return NULL;
    receiver->context = context;
    receiver->sock = sock;
    receiver->id = context->receiver_id = (uint32_t)pgm_max((uint32_t)pgm_random(context), 1);
    if (context->config->relay.id)
        receiver->id = context->receiver_id = context->config->relay.id;
    receiver->listening_since = context->now;
    pgm_skb_pool_init(&receiver->pool, context->config->max_memory, context->config->max_sources);
    pgm_chain_init(&receiver->touched);
    pgm_chain_init(&receiver->ready);
    pgm_chain_init(&receiver->starved);
    pgm_chain_init(&receiver->stale);
    context->needs_time_of_day |= context->config->max_age != 0;
    pgm_subscriptions_init(&receiver->subscriptions, context);
    pgm_fallback_init(&receiver->fallback, context, &receiver->subscriptions);
    if (!pgm_peer_table_init(receiver)) {
        pgm_receiver_free(receiver);
        return NULL;
    }
    return receiver;
}

void pgm_receiver_free(pgm_receiver *receiver)
{
    if (!receiver)
        return;
    pgm_receiver_reclaim(receiver);
    pgm_assembly_clear(&receiver->item.message, &receiver->pool);
    pgm_peer_table_free(receiver);
    pgm_fallback_free(&receiver->fallback);
    pgm_prefix_set_free(receiver->topics);
    pgm_trash_empty(&receiver->pool.trash);
    free(receiver);
}

/* The next packet of a sound stream only puts deadlines off, so its run can be left to a later one.
 * That is worth it where no system call has brought the packet. */
static bool changes_no_timer(const pgm_peer *peer, const pgm_packet *packet)
{
    return packet->type == PGM_ODATA && (packet->has & ~(uint32_t)PGM_HAS_FACTS) == 0 &&
           packet->flags == 0 && peer->context->now < peer->ran_at + RUN_INTERVAL &&
           peer->join.is_started && packet->sqn == (uint32_t)peer->window.end &&
           peer->window.next == peer->window.end && !peer->life.is_silent &&
           !peer->context->needs_time_of_day;
}

static bool may_have_rival(const pgm_peer *peer, const pgm_packet *packet)
{
    return packet->has & (PGM_HAS_FACTS | PGM_HAS_ROUTE) || peer->relayed.route.count > 0 ||
           peer->relayed.rival.family;
}

static pgm_peer *meet(pgm_receiver *receiver, const pgm_packet *packet, const pgm_incoming *origin,
                      bool may_be_new)
{
    pgm_peer *peer = pgm_peer_find(receiver, &packet->tsi);
    if (peer && may_have_rival(peer, packet) && pgm_peer_is_rival(peer, packet, origin))
        return NULL;
    if (!peer && may_be_new)
        peer = pgm_peer_add(receiver, &packet->tsi, origin);
    if (receiver->context->config->from.count > 0) {
        const bool is_by_unicast = pgm_fallback_hear(&receiver->fallback, packet, origin);
        if (peer)
            peer->stats->by_unicast = is_by_unicast;
    }
    if (peer && peer->life.is_ignored) {
        receiver->context->stats->dropped_filtered++;
        return NULL;
    }
    if (peer) {
        peer->port = packet->port;
        peer->paths.each[origin->path].heard_at = receiver->context->now;
        if (!origin->is_intact || !changes_no_timer(peer, packet))
            pgm_peer_touch(peer);
    }
    return peer;
}

/* Until an SPM says whether it is the session that we forgot, its old repairs must start nothing.
 */
static bool may_be_repeat(pgm_receiver *receiver, const pgm_packet *packet)
{
    if (packet->type != PGM_RDATA || receiver->forgotten.count == 0)
        return false;
    const pgm_peer *peer = pgm_peer_find(receiver, &packet->tsi);
    return !(peer && peer->join.is_started) &&
           pgm_forgotten_had(&receiver->forgotten, &packet->tsi, packet->sqn);
}

/* A replay has flow control for a reader that waits for a processor. A longer time may be a step of
 * the clock. */
static uint32_t time_unread(const pgm_context *context, const pgm_incoming *origin)
{
    const uint64_t time = pgm_time_of_day(context) - origin->arrival_ns / 1000;
    return context->config->part == PGM_PART_REPLAY_READER && time < PGM_SECOND ? (uint32_t)time
                                                                                : 0;
}

void pgm_receiver_take_data(pgm_receiver *receiver, const pgm_packet *packet, const uint8_t *bytes,
                            size_t length, const pgm_incoming *origin)
{
    struct pgm_socket_stats *stats = receiver->context->stats;
    const bool is_hollow =
        receiver->topics &&
        pgm_topics_spare_payload(receiver, pgm_peer_find(receiver, &packet->tsi), packet);
    pgm_skb *skb = pgm_skb_new(&receiver->pool, is_hollow ? packet->header_length : length);
    if (!skb) {
        stats->dropped_no_memory++;
        return;
    }
    const bool is_parity = packet->flags & PGM_OPT_PARITY;
    pgm_peer *peer = NULL;
    if (origin->is_intact || is_hollow)
        memcpy(skb->head, bytes, is_hollow ? packet->header_length : length);
    if (!origin->is_intact && (is_hollow ? pgm_checksum(bytes, length)
                                         : pgm_checksum_copy(skb->head, bytes, length)) != 0xffff)
        stats->dropped_checksum++;
    else if (!pgm_describe_data(receiver, skb, packet, 0))
        stats->dropped_malformed++;
    else if (!may_be_repeat(receiver, packet))
        peer = meet(receiver, packet, origin, !is_parity);
    if (!peer) {
        pgm_skb_release(&receiver->pool, skb);
        return;
    }
    if (is_hollow) {
        pgm_skb_set_payload(skb, packet->header_length, 0);
        pgm_notes(skb)->is_hollow = true;
        skb->len = packet->payload_length;
    }
    pgm_notes(skb)->arrival_ns = origin->arrival_ns;
    pgm_notes(skb)->path = origin->path;
    const uint8_t lane = pgm_lane_of(receiver->context, origin);
    pgm_intake_note(&peer->intake, packet, lane);
    const uint32_t wire_bytes = receiver->context->ip_overhead + (uint32_t)length;
    peer->gauge.arrived_since[lane] += wire_bytes;
    if (packet->has & PGM_HAS_PACE)
        pgm_peer_take_stamp(peer, packet, wire_bytes, lane, time_unread(receiver->context, origin));
    if (packet->has & PGM_HAS_PGMCC_DATA && !is_parity && !peer->join.is_started)
        pgm_peer_take_congestion_option(peer, packet);
    if (is_parity)
        pgm_peer_take_parity(peer, skb, packet);
    else if (peer->join.is_started)
        pgm_peer_take_data(peer, skb, packet);
    else
        pgm_peer_take_first_data(peer, skb, packet);
}

void pgm_receiver_take(pgm_receiver *receiver, const pgm_packet *packet, const pgm_incoming *origin)
{
    if (packet->type == PGM_SPM && packet->lead + 1 - packet->trail > INT32_MAX) {
        receiver->context->stats->dropped_malformed++;
        return;
    }
    const bool is_from_receiver = packet->type == PGM_NAK || packet->type == PGM_SPMR;
    pgm_peer *peer = is_from_receiver ? pgm_peer_find(receiver, &packet->tsi)
                                      : meet(receiver, packet, origin, packet->type == PGM_SPM);
    if (!peer || peer->life.is_ignored)
        return;
    pgm_peer_touch(peer);
    if (packet->type == PGM_SPM)
        pgm_peer_take_spm(peer, packet, origin);
    else if (packet->type == PGM_NCF || packet->type == PGM_NAK)
        pgm_peer_take_ncf(peer, packet);
    else if (packet->type == PGM_SPMR)
        pgm_peer_overhear_spmr(peer);
    else if (packet->type == PGM_POLL && packet->poll.subtype == PGM_POLL_RESUME)
        pgm_peer_take_resume_poll(peer, packet, origin);
    else if (packet->type == PGM_POLL)
        pgm_peer_take_poll(peer, packet);
}

bool pgm_receiver_take_answer(pgm_receiver *receiver, const pgm_packet *packet,
                              const pgm_addr *from)
{
    return pgm_tsi_is_nobody(&packet->tsi)
               ? pgm_subscriptions_take(&receiver->subscriptions, packet, from)
               : pgm_fallback_take(&receiver->fallback, packet, from);
}

static void publish_gauges(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    struct pgm_source_stats *stats = peer->stats;
    if (!peer->join.is_started)
        return;
    stats->window_packets = window->end - window->next;
    stats->window_bytes = window->bytes;
    stats->window_percent = pgm_min(pgm_max(stats->window_packets * 100 / window->max_packets,
                                            window->bytes * 100 / window->max_bytes),
                                    100);
    stats->missing = window->gap_count;
    stats->unread_since_us = pgm_peer_unread_since(peer);
    stats->round_trip_us = peer->naks.timing.round_trip.smoothed;
    stats->nak_backoff_us = pgm_nak_backoff_limit(&peer->naks.timing, peer->context->config);
}

static void run_peer(pgm_peer *peer)
{
    pgm_node_remove(&peer->in_touched);
    pgm_peer_notice_pause(peer);
    peer->ran_at = peer->context->now;
    if (!peer->join.is_started && peer->context->now >= peer->join.held.until)
        pgm_peer_join_without_spm(peer);
    pgm_peer_publish_hearing(peer);
    const pgm_fate fate = pgm_peer_run_life(peer);
    if (fate == PGM_PEER_CAN_BE_FORGOTTEN) {
        pgm_peer_forget(peer);
        return;
    }
    if (fate == PGM_PEER_EXPIRED)
        pgm_peer_abandon(peer);
    else if (fate == PGM_PEER_FELL_SILENT)
        pgm_peer_look_for_heir(peer);
    pgm_peer_check_kernel_drops(peer);
    pgm_peer_run_skip(peer);
    pgm_peer_run_feedback(peer);
    pgm_packet claim;
    if (pgm_peer_answer_resume_poll(peer, &claim))
        pgm_post(peer->context, &claim, &peer->relayed.poll.from, peer->relayed.poll.path, 0);
    pgm_peer_run_reports(peer);
    pgm_peer_run_naks(peer);
    pgm_peer_run_presence(peer);
    pgm_peer_publish_times(peer, false);
    if (peer->delivery.loss_causes || peer->delivery.starved_since ||
        pgm_rxw_kind(&peer->window, peer->window.next) == PGM_SLOT_LOST)
        pgm_peer_mark_ready(peer);
    publish_gauges(peer);
    pgm_node_remove(&peer->in_touched);
    const uint64_t claims_at =
        peer->relayed.poll.answer_at ? peer->relayed.poll.answer_at : PGM_NEVER;
    const uint64_t speaks_at = pgm_min(
        claims_at, pgm_min(pgm_peer_feedback_deadline(peer), pgm_peer_presence_deadline(peer)));
    const uint64_t gives_up_at = pgm_min(pgm_peer_nak_deadline(peer), pgm_peer_skip_deadline(peer));
    pgm_peer_set_deadline(peer, pgm_min(pgm_min(gives_up_at, speaks_at),
                                        peer->join.is_started ? pgm_peer_life_deadline(peer)
                                                              : peer->join.held.until));
    pgm_peer_publish_deadline(peer);
}

bool pgm_receiver_can_run(const pgm_receiver *receiver)
{
    return receiver->context->outbox.count + OUTBOX_MARGIN <= PGM_OUTBOX_SIZE;
}

void pgm_receiver_run(pgm_receiver *receiver)
{
    const pgm_context *context = receiver->context;
    const pgm_peer_table *table = &receiver->peers;
    pgm_skb_pool_review(&receiver->pool, context->now);
    pgm_subscriptions_run(&receiver->subscriptions);
    pgm_fallback_run(&receiver->fallback);
    while (pgm_receiver_can_run(receiver)) {
        pgm_peer *peer = PGM_OWNER(pgm_chain_first(&receiver->touched), pgm_peer, in_touched);
        if (!peer && pgm_heap_earliest(&table->heap) <= context->now)
            peer = pgm_peer_at(table, 0);
        if (!peer)
            break;
        run_peer(peer);
    }
}

uint64_t pgm_receiver_deadline(const pgm_receiver *receiver)
{
    if (pgm_chain_first(&receiver->touched) || pgm_chain_first(&receiver->stale))
        return receiver->context->now;
    const uint64_t asks_at = pgm_min(receiver->subscriptions.deadline, receiver->fallback.deadline);
    const uint64_t shrinks_at = receiver->pool.shrinks_at ? receiver->pool.shrinks_at : PGM_NEVER;
    return pgm_min(pgm_min(asks_at, shrinks_at), pgm_heap_earliest(&receiver->peers.heap));
}

pgm_item *pgm_receiver_peek_peers(pgm_receiver *receiver)
{
    pgm_item *item = &receiver->item;
    for (pgm_node *link; !item->peer && (link = pgm_chain_first(&receiver->ready));) {
        pgm_peer *peer = PGM_OWNER(link, pgm_peer, in_ready);
        const uint64_t next = peer->window.next;
        if (pgm_peer_deliver(peer, item)) {
            item->peer = peer;
            item->tsi = peer->tsi;
            if (receiver->ready.prev != link)
                pgm_chain_append(&receiver->ready, link);
        } else {
            pgm_node_remove(link);
            publish_gauges(peer);
        }
        /* Reading makes room for repairs, and is news under flow control. */
        if (peer->life.is_over ||
            (peer->window.next != next &&
             (peer->window.scanned < peer->window.end || pgm_peer_reports_progress(peer))))
            pgm_peer_touch(peer);
    }
    return item->peer ? item : NULL;
}

static void lend_message(pgm_receiver *receiver)
{
    pgm_item *item = &receiver->item;
    for (unsigned i = 0; i < item->message.count; i++)
        pgm_skb_queue_push(&item->peer->receiver->lent, item->message.parts[i]);
    item->message.count = 0;
    if (!item->peer->is_stand_in)
        item->peer->stats->unread_since_us = pgm_peer_unread_since(item->peer);
    item->peer = NULL;
}

void pgm_receiver_consume(pgm_receiver *receiver)
{
    pgm_item *item = &receiver->item;
    pgm_peer *peer = item->peer;
    if (item->is_event) {
        const uint32_t type = item->event.type;
        item->peer = NULL;
        pgm_peer_close_report(peer, &item->event);
        /* The source may have come back while its ending waited for the program. */
        if ((type == PGM_EVENT_SOURCE_ENDED || type == PGM_EVENT_SOURCE_ABORTED ||
             type == PGM_EVENT_SOURCE_GONE) &&
            peer->life.ending != PGM_NOT_ENDING && peer->window.next == peer->window.end)
            pgm_peer_retire(peer);
        return;
    }
    if (pgm_notes(item->message.parts[0])->sent_at)
        pgm_peer_time_delivery(peer, item->message.parts[0], item->index, 1);
    peer->stats->messages_delivered++;
    receiver->taken++;
    if (!pgm_item_step(item) || (receiver->topics && !pgm_topics_seek(peer, item)))
        lend_message(receiver);
}

void pgm_receiver_consume_bundle(pgm_receiver *receiver)
{
    const pgm_item *item = &receiver->item;
    const uint32_t count = item->bundled - item->index;
    if (pgm_notes(item->message.parts[0])->sent_at)
        pgm_peer_time_delivery(item->peer, item->message.parts[0], item->index, count);
    item->peer->stats->messages_delivered += count;
    receiver->taken++;
    lend_message(receiver);
}

pgm_prefix_set *pgm_receiver_swap_topics(pgm_receiver *receiver, pgm_prefix_set *topics)
{
    pgm_item *item = &receiver->item;
    pgm_prefix_set *former = receiver->topics;
    receiver->topics = topics;
    if (pgm_prefix_set_matches_all(topics)) {
        pgm_prefix_set_free(topics);
        receiver->topics = NULL;
    }
    if (receiver->splice)
        receiver->splice->change_topics(receiver->splice);
    item->sifted = 0;
    if (receiver->topics && item->peer && !item->is_event && !pgm_topics_seek(item->peer, item))
        lend_message(receiver);
    return former;
}

static uint64_t handle_of(const pgm_item *item)
{
    pgm_skb *first = item->message.parts[0];
    return pgm_notes(first)->sent_at || pgm_notes(first)->facts_at ? (uintptr_t)first : 0;
}

static size_t hand_over_wanted(pgm_receiver *receiver, struct pgm_message *views, size_t capacity)
{
    pgm_item *item = &receiver->item;
    struct pgm_message view = { .tsi = item->tsi,
                                .sqn = (uint32_t)item->message.first_sqn,
                                .arrival_ns = item->message.arrival_ns,
                                .reserved = handle_of(item) };
    size_t count = 0;
    if (item->sifted && !pgm_notes(item->message.parts[0])->sent_at) {
        count = pgm_topics_hand_over(receiver->topics, item, &view, views, capacity);
        receiver->taken++;
        if (item->index == item->bundled)
            lend_message(receiver);
        return count;
    }
    do {
        views[count] = view;
        views[count].data = item->data;
        views[count].length = item->length;
        views[count].index = item->index;
        pgm_receiver_consume(receiver);
    } while (++count < capacity && item->peer);
    return count;
}

size_t pgm_receiver_hand_over(pgm_receiver *receiver, struct pgm_message *views, size_t capacity)
{
    pgm_item *item = &receiver->item;
    if (receiver->topics)
        return hand_over_wanted(receiver, views, capacity);
    const size_t count = item->bundled ? pgm_min(item->bundled - item->index, capacity) : 1;
    const pgm_tsi_t tsi = item->tsi;
    const uint32_t sqn = (uint32_t)item->message.first_sqn;
    const uint64_t arrival_ns = item->message.arrival_ns;
    pgm_skb *first = item->message.parts[0];
    const uint64_t handle = handle_of(item);
    if (pgm_notes(first)->sent_at && count > 1)
        pgm_peer_time_delivery(item->peer, first, item->index, count - 1);
    const uint8_t *data = item->data;
    size_t length = item->length;
    uint32_t index = item->index;
    for (size_t i = 0;; index++) {
        views[i] = (struct pgm_message){ data, length, tsi, sqn, index, arrival_ns, handle };
        if (++i == count)
            break;
        data += length + PGM_BUNDLE_PREFIX;
        length = pgm_bundle_read_prefix(data - PGM_BUNDLE_PREFIX);
    }
    item->data = data;
    item->length = length;
    item->index = index;
    item->peer->stats->messages_delivered += count - 1;
    pgm_receiver_consume(receiver);
    return count;
}

bool pgm_receiver_flatten(pgm_receiver *receiver)
{
    pgm_item *item = &receiver->item;
    if (item->data)
        return true;
    if (!pgm_assembly_flatten(&item->message, &item->peer->receiver->pool))
        return false;
    item->data = pgm_skb_payload(item->message.parts[0]);
    return true;
}

void pgm_receiver_release_lent(pgm_receiver *receiver)
{
    pgm_skb_queue_release(&receiver->lent, &receiver->pool);
    for (pgm_node *link; (link = pgm_chain_first(&receiver->starved));) {
        pgm_peer *peer = PGM_OWNER(link, pgm_peer, delivery.in_starved);
        pgm_node_remove(link);
        peer->delivery.starved_since = receiver->context->now;
        pgm_peer_mark_ready(peer);
    }
}

pgm_skb *pgm_receiver_lend(pgm_receiver *receiver, size_t size)
{
    pgm_skb *skb = pgm_skb_new(&receiver->pool, size);
    if (skb)
        pgm_skb_queue_push(&receiver->lent, skb);
    return skb;
}

bool pgm_receiver_follow(pgm_receiver *receiver, const pgm_tsi_t *tsi)
{
    pgm_peer *peer = pgm_peer_find(receiver, tsi);
    if (!peer || peer->life.is_ignored)
        return false;
    peer->life.is_chosen = true;
    peer->reports.at = receiver->context->now;
    pgm_peer_touch(peer);
    return true;
}

const char *pgm_receiver_reply(pgm_receiver *receiver, const pgm_tsi_t *tsi, const void *data,
                               size_t length)
{
    if (receiver->context->config->passive)
        return "a passive socket sends nothing";
    pgm_peer *peer = pgm_peer_find(receiver, tsi);
    if (!peer || peer->life.is_ignored)
        return "the socket knows of no such source, or ignores it";
    return pgm_peer_post_reply(peer, data, length) ? NULL : "the reply does not fit the mtu";
}

static void ignore_peer(pgm_peer *peer)
{
    pgm_peer_take_leave(peer);
    pgm_peer_abandon(peer);
    peer->life.is_ignored = true;
    pgm_peer_drop_deliveries(peer);
    pgm_node_remove(&peer->in_ready);
    pgm_peer_retire(peer);
    pgm_node_remove(&peer->in_touched);
    pgm_peer_set_deadline(peer, PGM_NEVER);
    pgm_peer_publish_deadline(peer);
    peer->stats->unread_since_us = 0;
}

bool pgm_receiver_ignore(pgm_receiver *receiver, const pgm_tsi_t *tsi)
{
    pgm_peer *peer = pgm_peer_find(receiver, tsi);
    if (!peer)
        return false;
    for (pgm_peer *former; peer; peer = former) {
        former = peer->life.predecessor;
        /* The program may be reading earlier messages of the same bundle. */
        if (receiver->item.peer == peer)
            lend_message(receiver);
        ignore_peer(peer);
    }
    return true;
}

void pgm_receiver_publish(pgm_receiver *receiver)
{
    for (uint32_t i = 0; receiver->context->needs_time_of_day && i < receiver->peers.heap.count;
         i++)
        pgm_peer_publish_times(pgm_peer_at(&receiver->peers, i), true);
}

void pgm_receiver_lose_source(pgm_receiver *receiver, const pgm_addr *process)
{
    for (uint32_t place = 0; place < receiver->peers.heap.count; place++) {
        pgm_peer *peer = pgm_peer_at(&receiver->peers, place);
        if (!pgm_addr_is_process(&peer->paths.each[0].source, process) || peer->life.is_over)
            continue;
        /* The stream's source lives on, and a relay may come back. */
        if (peer->relayed.route.count > 0 && peer->life.ending == PGM_NOT_ENDING)
            continue;
        if (peer->life.ending == PGM_NOT_ENDING) {
            pgm_peer_abandon(peer);
        } else {
            pgm_rxw_give_up_below(&peer->window, peer->window.end, PGM_LOSS_SOURCE_GONE);
            pgm_peer_mark_ready(peer);
            pgm_peer_touch(peer);
        }
    }
}

bool pgm_receiver_take_leave(pgm_receiver *receiver, uint32_t *cursor)
{
    if (*cursor < receiver->peers.heap.count) {
        pgm_peer_take_leave(pgm_peer_at(&receiver->peers, (uint32_t)(*cursor)++));
        return true;
    }
    pgm_subscriptions_cancel(&receiver->subscriptions);
    pgm_fallback_cancel(&receiver->fallback);
    return false;
}
