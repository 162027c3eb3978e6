#include "protocol/receive/losses.h"

#include "protocol/receive/describe.h"
#include "protocol/receive/peer.h"

#define LOSS_HOLD (100 * PGM_MS)
#define POSITION_HOLD (15 * PGM_SECOND) /* outlasts the requests for one packet */

void pgm_peer_pass_packet(pgm_peer *peer, pgm_skb *skb)
{
    if (pgm_notes(skb)->facts_at)
        pgm_peer_pass_facts(peer, skb);
    if (peer->relayed.route.count > 0)
        pgm_peer_move_mark(peer, skb);
    pgm_rxw_advance(&peer->window);
}

void pgm_peer_begin_loss(pgm_peer *peer, uint32_t causes)
{
    pgm_delivery *delivery = &peer->delivery;
    if (delivery->loss_causes == 0) {
        delivery->loss_from =
            delivery->assembly.count > 0 ? delivery->assembly.first_sqn : peer->window.next;
        delivery->loss_at = peer->context->now;
        peer->numbering.lost_from = delivery->assembly.count > 0
                                        ? pgm_skb_facts(delivery->assembly.parts[0]).position
                                        : pgm_peer_position_at(peer, peer->window.next);
        pgm_lost_messages_begin(peer, delivery->loss_from, &delivery->assembly);
    }
    delivery->loss_causes |= causes;
    peer->relayed.mark.is_known &= peer->relayed.is_resuming;
    pgm_assembly_clear(&delivery->assembly, &peer->receiver->pool);
}

void pgm_peer_lose_head(pgm_peer *peer, uint32_t causes)
{
    pgm_delivery *delivery = &peer->delivery;
    pgm_skb *skb = pgm_rxw_packet(&peer->window, peer->window.next);
    const uint32_t begun = delivery->begun_sqn == peer->window.next ? delivery->begun_messages : 0;
    const bool opens_report = delivery->loss_causes == 0;
    if (pgm_notes(skb)->is_gap) {
        const pgm_facts facts = pgm_skb_facts(skb);
        pgm_peer_begin_loss(peer, causes | facts.gap.causes | PGM_LOSS_DECLARED);
        pgm_lost_messages_add_gap(peer, pgm_notes(skb)->sqn, &facts.gap);
    } else {
        pgm_peer_begin_loss(peer, causes);
        pgm_lost_messages_add(peer, skb);
    }
    if (pgm_notes(skb)->flags & PGM_SKB_BUNDLE)
        delivery->lost_messages.count += pgm_skb_messages(skb) - 1 - begun;
    if (peer->relayed.is_resuming && peer->numbering.lost_from)
        peer->numbering.lost_from = pgm_max(peer->numbering.lost_from, peer->relayed.mark.position);
    if (begun > 0 && opens_report)
        peer->numbering.lost_from = pgm_skb_message_facts(skb, begun).position;
    pgm_peer_pass_packet(peer, skb);
}

void pgm_peer_pass_losses(pgm_peer *peer)
{
    if (pgm_rxw_kind(&peer->window, peer->window.next) != PGM_SLOT_LOST)
        return;
    pgm_peer_begin_loss(peer, peer->delivery.assembly.count > 0 ? PGM_LOSS_INCOMPLETE : 0);
    peer->delivery.loss_causes |= pgm_rxw_skip_lost(&peer->window);
    pgm_peer_mark_ready(peer);
}

static void record(pgm_peer *peer, struct pgm_event *loss)
{
    /* A splice reports only what no journal makes good. */
    if (peer->is_stand_in || (peer->receiver->splice && peer->numbering.stream))
        return;
    peer->stats->loss_reports++;
    pgm_record_event(peer->context, loss);
}

static bool is_of_skip(const struct pgm_event *event)
{
    return event->type == PGM_EVENT_LOSS && event->causes & PGM_SKIP_CAUSES;
}

void pgm_peer_close_report(pgm_peer *peer, struct pgm_event *event)
{
    if (is_of_skip(event))
        record(peer, event);
}

bool pgm_peer_report_missed_start(pgm_peer *peer, pgm_item *item)
{
    struct pgm_event *loss = &item->event;
    pgm_peer_describe(peer, PGM_EVENT_LOSS, loss);
    loss->sqn = peer->spm.session.first_sqn;
    loss->count = peer->join.missed;
    loss->causes = peer->context->config->passive ? PGM_LOSS_PASSIVE : PGM_LOSS_NO_SPM;
    loss->position = peer->numbering.first.position;
    loss->end_position = loss->position ? pgm_peer_position_at(peer, peer->join.start) : 0;
    peer->stats->packets_uncounted += loss->count;
    peer->stats->packets_lost += loss->count;
    const uint64_t dropped_at = peer->receiver->kernel_dropped_at;
    if (dropped_at && dropped_at + peer->spm.session.age_ms * PGM_MS >= peer->life.met_at)
        loss->causes |= PGM_LOSS_KERNEL_DROPS;
    peer->join.missed = 0;
    record(peer, loss);
    return item->is_event = true;
}

static void blame_kernel(pgm_peer *peer)
{
    if (peer->delivery.loss_causes && peer->delivery.loss_from < peer->edges.kernel_drops_end &&
        peer->window.next > peer->edges.kernel_drops_from)
        peer->delivery.loss_causes |= PGM_LOSS_KERNEL_DROPS;
}

static void take_open_report(pgm_peer *peer, struct pgm_event *loss)
{
    const uint64_t end = peer->window.next;
    pgm_peer_describe(peer, PGM_EVENT_LOSS, loss);
    loss->time_us = pgm_time_of_day(peer->context);
    loss->sqn = (uint32_t)peer->delivery.loss_from;
    loss->count = end - peer->delivery.loss_from;
    blame_kernel(peer);
    loss->causes = peer->delivery.loss_causes;
    if (peer->delivery.loss_from < peer->edges.overflow_end)
        loss->causes |= PGM_LOSS_OVERFLOW;
    pgm_lost_messages_report(peer, end, loss);
    peer->relayed.was_incomplete = true;
    peer->stats->packets_lost += loss->count;
    peer->delivery.loss_causes = 0;
}

bool pgm_peer_report_loss(pgm_peer *peer, pgm_item *item)
{
    take_open_report(peer, &item->event);
    if (!is_of_skip(&item->event))
        record(peer, &item->event);
    return item->is_event = true;
}

/* The trail that caused a loss may yet pass the gap right behind it, and one report should do. */
bool pgm_peer_loss_may_grow(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    if (peer->context->now < peer->skip.report_at && peer->life.ending == PGM_NOT_ENDING)
        return true;
    /* Nothing else can be delivered meanwhile, so it costs no time to wait for an exact count. */
    if (pgm_peer_loss_lacks_end(peer) && !peer->life.is_silent &&
        (window->next < window->end || peer->life.ending == PGM_NOT_ENDING) &&
        peer->context->now < peer->delivery.loss_at + POSITION_HOLD)
        return true;
    return peer->delivery.loss_causes & PGM_LOSS_OUT_OF_WINDOW && window->next < window->end &&
           pgm_rxw_kind(window, window->next) == PGM_SLOT_MISSING &&
           peer->context->now < peer->delivery.loss_at + LOSS_HOLD &&
           peer->context->config->budget == 0;
}

/* It was delivered ahead of its turn, so its packets are still in the window. */
static void put_back(pgm_peer *peer, const pgm_item *item)
{
    const uint64_t first = item->message.first_sqn;
    const pgm_skb_notes *notes = pgm_notes(pgm_rxw_packet(&peer->window, first));
    const uint64_t end = first + (notes->flags & PGM_SKB_PIECE ? notes->run_packets : 1);
    for (uint64_t sqn = first; sqn < end; sqn++)
        pgm_rxw_set_delivered(&peer->window, pgm_rxw_packet(&peer->window, sqn), false);
    if (item->index > 0) {
        peer->delivery.begun_sqn = first;
        peer->delivery.begun_messages = item->index;
    }
}

void pgm_peer_withdraw_messages(pgm_peer *peer)
{
    pgm_delivery *delivery = &peer->delivery;
    pgm_item *item = pgm_peer_peeked_message(peer);
    delivery->early.first = NULL;
    if (!item)
        return;
    if (item->message.first_sqn >= peer->window.next) {
        put_back(peer, item);
    } else {
        pgm_peer_begin_loss(peer, peer->skip.cause);
        delivery->loss_from = item->message.first_sqn;
        peer->numbering.lost_from =
            pgm_skb_message_facts(item->message.parts[0], item->index).position;
        delivery->lost_messages.count += item->bundled ? item->bundled - item->index : 1;
    }
    /* The program may be reading earlier messages of the same bundle. */
    if (item->index > 0)
        pgm_skb_queue_push(&peer->receiver->lent, pgm_skb_hold(item->message.parts[0]));
    pgm_assembly_clear(&item->message, &peer->receiver->pool);
    item->peer = NULL;
}

static void grow_peeked_report(pgm_peer *peer)
{
    pgm_item *item = &peer->receiver->item;
    struct pgm_event *loss = &item->event;
    if (item->peer != peer || !item->is_event || !is_of_skip(loss) ||
        peer->delivery.loss_causes == 0 ||
        loss->sqn + (uint32_t)loss->count != (uint32_t)peer->delivery.loss_from)
        return;
    struct pgm_event more;
    take_open_report(peer, &more);
    loss->time_us = more.time_us;
    loss->count += more.count;
    loss->end_position = more.end_position;
    loss->messages += more.messages;
    loss->causes |= more.causes;
    loss->code &= more.code;
}

void pgm_peer_pass_skipped(pgm_peer *peer)
{
    pgm_rxw *window = &peer->window;
    pgm_delivery *delivery = &peer->delivery;
    if (delivery->assembly.count > 0 && delivery->assembly.first_sqn < peer->skip.end)
        pgm_peer_begin_loss(peer, peer->skip.cause);
    while (window->next < peer->skip.end) {
        const pgm_slot_kind kind = pgm_rxw_kind(window, window->next);
        pgm_skb *skb = pgm_rxw_packet(window, window->next);
        if (kind == PGM_SLOT_LOST)
            pgm_peer_pass_losses(peer);
        else if (skb && !(pgm_notes(skb)->flags & PGM_SKB_DELIVERED))
            pgm_peer_lose_head(peer, peer->skip.cause);
        else if (skb && delivery->loss_causes == 0)
            pgm_peer_pass_packet(peer, skb);
        else if (kind != PGM_SLOT_MISSING && delivery->loss_causes == 0)
            pgm_rxw_advance(window);
        else
            break;
        pgm_node_remove(&delivery->in_starved);
        delivery->starved_since = 0;
    }
    grow_peeked_report(peer);
}
