#include "protocol/receive/numbering.h"

#include "protocol/receive/peer.h"

void pgm_peer_take_positions(pgm_peer *peer, const pgm_positions *positions)
{
    pgm_numbering *numbering = &peer->numbering;
    numbering->stream = positions->stream;
    numbering->lead = (pgm_landmark){ peer->spm.end, positions->next };
    if (numbering->passed.position == 0 && peer->spm.end == peer->window.next) {
        numbering->passed = numbering->lead;
        numbering->run_from = numbering->lead.position;
    }
    if (peer->spm.has_session && !(peer->spm.session.flags & PGM_SESSION_WRAPPED))
        numbering->first =
            (pgm_landmark){ pgm_sqn_unwrap(peer->spm.session.first_sqn, peer->spm.end),
                            positions->first };
}

void pgm_peer_learn_of_journal(pgm_peer *peer, const pgm_packet *spm)
{
    const pgm_splice *splice = peer->receiver->splice;
    peer->numbering.has_journal = splice && spm->has & PGM_HAS_POSITIONS && spm->positions.stream &&
                                  (spm->positions.is_served || splice->has_journal);
}

bool pgm_peer_wants_history(const pgm_peer *peer)
{
    return peer->context->config->join == PGM_JOIN_OLDEST && !peer->numbering.has_journal;
}

void pgm_peer_pass_facts(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const size_t last = notes->flags & PGM_SKB_BUNDLE ? pgm_skb_messages(skb) - 1 : 0;
    const pgm_facts facts = pgm_skb_message_facts(skb, last);
    if (facts.position == 0)
        return;
    if (peer->numbering.run_from == 0)
        peer->numbering.run_from =
            pgm_skb_facts(skb).position + (pgm_skb_messages(skb) == 0 && !notes->is_gap);
    peer->numbering.stream = facts.stream;
    peer->numbering.is_sparse = facts.has & PGM_FACT_SPARSE;
    peer->numbering.passed =
        (pgm_landmark){ notes->sqn + 1, facts.position + (notes->is_gap ? facts.gap.messages : 1) };
}

uint64_t pgm_peer_position_at(const pgm_peer *peer, uint64_t sqn)
{
    const pgm_numbering *numbering = &peer->numbering;
    if (numbering->passed.sqn == sqn && numbering->passed.position)
        return numbering->passed.position;
    pgm_skb *skb = pgm_rxw_packet(&peer->window, sqn);
    if (skb)
        return pgm_skb_facts(skb).position;
    if (numbering->lead.sqn == sqn)
        return numbering->lead.position;
    return numbering->first.sqn == sqn ? numbering->first.position : 0;
}

bool pgm_peer_loss_lacks_end(const pgm_peer *peer)
{
    return peer->numbering.lost_from && pgm_peer_position_at(peer, peer->window.next) == 0;
}

bool pgm_peer_place_loss(pgm_peer *peer, struct pgm_event *loss)
{
    pgm_numbering *numbering = &peer->numbering;
    const uint64_t end = pgm_peer_position_at(peer, peer->window.next);
    pgm_skb *next = pgm_rxw_packet(&peer->window, peer->window.next);
    if (next && end) {
        const pgm_facts facts = pgm_skb_facts(next);
        loss->stream = numbering->stream = facts.stream;
        numbering->is_sparse = facts.has & PGM_FACT_SPARSE;
    }
    loss->position = numbering->lost_from;
    loss->end_position = end ? pgm_max(end, numbering->passed.position) : 0;
    if (loss->end_position < loss->position)
        loss->end_position = 0;
    if (loss->end_position)
        numbering->passed = (pgm_landmark){ peer->window.next, loss->end_position };
    numbering->lost_from = 0;
    return loss->position && loss->end_position && !numbering->is_sparse;
}
