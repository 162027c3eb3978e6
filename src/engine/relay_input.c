#include "engine/delivery.h"
#include "engine/relay.h"
#include "protocol/receive/peer.h"

pgm_addr pgm_relay_address(pgm_sock_t *sock)
{
    return sock->context.addresses[0];
}

/* Locks the socket, unless it returns NULL. */
static pgm_peer *enter(pgm_sock_t *input, const pgm_tsi_t *tsi)
{
    if (!pgm_sock_enter_connected(input))
        return NULL;
    pgm_peer *peer = pgm_peer_find(input->receiver, tsi);
    if (!peer)
        pgm_sock_leave(input);
    return peer;
}

static void leave(pgm_sock_t *input, pgm_peer *peer)
{
    pgm_peer_touch(peer);
    pgm_receive_end(input, PGM_IO_STATUS_NORMAL);
}

bool pgm_relay_describe(pgm_sock_t *input, const pgm_tsi_t *tsi, pgm_upstream *upstream)
{
    const pgm_peer *peer = enter(input, tsi);
    if (!peer)
        return false;
    while (peer->life.predecessor)
        peer = peer->life.predecessor;
    const pgm_session *session = &peer->spm.session;
    *upstream = (pgm_upstream){
        .has_spoken = peer->spm.has_come,
        .is_pgmcast = peer->spm.has_session,
        .waits = session->flags & PGM_SESSION_FLOW && input->config.flow && !input->config.passive,
        .controls_congestion = peer->intake.tally_flags & PGM_TALLY_LIMITS_FLIGHT,
        .sends_times = peer->clocks.samples > 0,
        .nonce = session->nonce,
        .spm_interval = session->ambient_ms * PGM_MS,
        .route = peer->relayed.route,
        .is_from_first = pgm_peer_began_at_first(peer),
        .is_ending = peer->life.ending != PGM_NOT_ENDING,
        .is_drained = input->receiver->item.peer != peer && peer->delivery.assembly.count == 0 &&
                      !peer->delivery.loss_causes && !peer->relayed.owes_splice &&
                      !peer->relayed.cut && !peer->relayed.is_resuming,
        .next = (uint32_t)peer->window.next,
        .end = (uint32_t)peer->window.end,
        .address = peer->paths.each[peer->paths.current].source,
        .rival = peer->relayed.rival,
    };
    pgm_sock_leave(input);
    return true;
}

void pgm_relay_hold(pgm_sock_t *input, const pgm_tsi_t *tsi, bool is_held)
{
    pgm_peer *peer = enter(input, tsi);
    if (!peer)
        return;
    for (pgm_peer *session = peer; session; session = session->life.predecessor) {
        session->relayed.is_held = is_held;
        pgm_peer_mark_ready(session);
    }
    leave(input, peer);
}

void pgm_relay_rewind(pgm_sock_t *input, const pgm_tsi_t *tsi, uint32_t sqn)
{
    pgm_peer *peer = enter(input, tsi);
    if (!peer)
        return;
    if (peer->relayed.is_held && !peer->relayed.is_spliced)
        pgm_peer_join_earlier(peer, sqn);
    leave(input, peer);
}

void pgm_relay_confirm(pgm_sock_t *input, const pgm_tsi_t *tsi, bool has_all_arrived)
{
    pgm_peer *peer = enter(input, tsi);
    if (!peer)
        return;
    peer->relayed.verdict = has_all_arrived ? PGM_ALL_DELIVERED : PGM_NOT_ALL_DELIVERED;
    peer->reports.at = input->context.now;
    leave(input, peer);
}

static void take_parcel(pgm_receiver *receiver, const pgm_item *item, pgm_parcel *parcel)
{
    pgm_skb *first = item->message.parts[0];
    const pgm_skb_notes *notes = pgm_notes(first);
    const bool is_whole_bundle = item->bundled > 0 && item->index == 0 && !receiver->topics;
    parcel->sent_ns = pgm_skb_sent_ns(first, item->index);
    parcel->facts =
        is_whole_bundle ? pgm_skb_facts(first) : pgm_skb_message_facts(first, item->index);
    parcel->facts.has &= (uint8_t)~PGM_FACT_GAP;
    parcel->facts.hop.sqn = (uint32_t)item->message.first_sqn;
    parcel->is_for_bundle = item->bundled > 0;
    parcel->bundled = is_whole_bundle ? (uint16_t)item->bundled : 0;
    parcel->has_delays = is_whole_bundle && notes->has_delays;
    parcel->data = is_whole_bundle ? pgm_skb_payload(first) : item->data;
    parcel->length = is_whole_bundle ? notes->length : item->length;
    /* Delays count from the time in the header, which is the first message's only by custom. */
    if (parcel->has_delays)
        parcel->sent_ns = pgm_get64((uint8_t *)first + notes->sent_at);
    if (is_whole_bundle)
        pgm_receiver_consume_bundle(receiver);
    else
        pgm_receiver_consume(receiver);
}

int pgm_relay_read(pgm_sock_t *input, pgm_parcel *parcels, pgm_tsi_t *tsis, size_t capacity,
                   size_t *count)
{
    *count = 0;
    if (!pgm_sock_enter_connected(input))
        return PGM_IO_STATUS_ERROR;
    const int status = pgm_receive_await(input, 0, NULL);
    if (status != PGM_IO_STATUS_NORMAL)
        return pgm_receive_end(input, status);
    size_t taken = 0;
    for (const pgm_item *item; taken < capacity && (item = pgm_receive_peek(input)) &&
                               (item->data || pgm_receiver_flatten(input->receiver));
         taken++) {
        tsis[taken] = item->tsi;
        take_parcel(input->receiver, item, &parcels[taken]);
    }
    *count = taken;
    return pgm_receive_end(input, taken > 0 ? status : pgm_receive_fail_for_memory(NULL));
}
