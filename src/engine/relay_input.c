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

void pgm_relay_wrap(const struct pgm_message *message, pgm_parcel *parcel)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI has only an integer to keep it in */
    pgm_skb *first = (pgm_skb *)(uintptr_t)message->reserved;
    parcel->data = message->data;
    parcel->length = message->length;
    parcel->sent_ns = pgm_skb_sent_ns(first, message->index);
    parcel->facts = pgm_skb_message_facts(first, message->index);
    parcel->facts.has &= (uint8_t)~PGM_FACT_GAP;
    parcel->facts.hop.sqn = message->sqn;
    parcel->is_for_bundle = pgm_notes(first)->flags & PGM_SKB_BUNDLE;
}
