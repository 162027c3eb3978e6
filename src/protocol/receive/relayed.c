#include "protocol/receive/relayed.h"

#include "base/log.h"
#include "protocol/receive/peer.h"

enum { MOST_ANSWERS = 3 };

static bool is_same_way(const pgm_route *known, const pgm_packet *packet)
{
    const uint8_t count = packet->has & PGM_HAS_ROUTE ? packet->route.count : 0;
    return count == known->count &&
           memcmp(known->steps, packet->route.steps, count * sizeof *known->steps) == 0;
}

static bool is_from(const pgm_addr *address, const pgm_incoming *origin)
{
    return pgm_addr_same_host(address, &origin->from) && address->port == origin->from.port;
}

static bool is_rival_spm(pgm_peer *peer, const pgm_packet *spm, const pgm_incoming *origin)
{
    pgm_relayed *relayed = &peer->relayed;
    const bool has_ended = peer->life.ending == PGM_BY_FIN || peer->life.ending == PGM_BY_RST;
    const bool is_known_rival = is_from(&relayed->rival, origin);
    if (is_same_way(&relayed->route, spm) ||
        (peer->context->now >= peer->life.heard_at + PGM_RIVAL_PATIENCE &&
         !(has_ended && is_known_rival)))
        return false;
    char address[PGM_ADDRESS_STRLEN];
    if (relayed->rival.family == AF_UNSPEC)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "the stream from %s also comes from %s, and that copy is dropped; relays may form "
                "a loop",
                peer->stats->address, pgm_addr_format(&origin->from, address, sizeof address));
    relayed->rival = origin->from;
    return true;
}

static bool is_of_other_session(const pgm_peer *peer, const pgm_packet *data)
{
    pgm_facts facts;
    return data->has & PGM_HAS_FACTS && !(data->flags & PGM_OPT_PARITY) &&
           data->facts[0] & PGM_FACT_HOP &&
           pgm_facts_read(data->facts, data->facts_length, &facts) &&
           (peer->relayed.route.count == 0 || facts.relay_tag != (uint16_t)peer->spm.session.nonce);
}

bool pgm_peer_is_rival(pgm_peer *peer, const pgm_packet *packet, const pgm_incoming *origin)
{
    const pgm_relayed *relayed = &peer->relayed;
    if (!peer->spm.has_come || packet->type == PGM_POLL)
        return false;
    const bool is_rival = packet->type == PGM_SPM
                              ? is_rival_spm(peer, packet, origin)
                              : relayed->rival.family && is_from(&relayed->rival, origin);
    peer->context->stats->dropped_looped += is_rival;
    if (is_rival || packet->type == PGM_SPM ||
        !(relayed->poll.is_from_restart || is_of_other_session(peer, packet)))
        return is_rival;
    peer->context->stats->dropped_foreign++;
    pgm_peer_want_spm(peer);
    pgm_peer_touch(peer);
    return true;
}

void pgm_peer_take_route(pgm_peer *peer, const pgm_packet *spm)
{
    peer->relayed.is_resuming &= spm->route.token == peer->relayed.route.token;
    peer->relayed.route = spm->route;
    peer->relayed.reached_sqn = spm->route.flags & PGM_ROUTE_REACHED ? peer->spm.end : 0;
    peer->relayed.poll.is_from_restart = false;
}

static bool is_before(pgm_hop a, pgm_hop b)
{
    return a.sqn == b.sqn ? a.ordinal < b.ordinal : (int32_t)(a.sqn - b.sqn) < 0;
}

static pgm_hop hop_of(pgm_skb *skb, unsigned index)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const pgm_facts first = pgm_skb_facts(skb);
    pgm_fact_table table;
    if (!(first.has & PGM_FACT_HOP))
        return (pgm_hop){ notes->flags & PGM_SKB_PIECE ? notes->fragment.first_sqn : skb->sequence,
                          (uint16_t)index };
    if (!(notes->flags & PGM_SKB_BUNDLE) || !pgm_skb_fact_table(skb, first.has, &table))
        return first.hop;
    return pgm_table_hop(&table, index, &first);
}

/* False for a fragment that does not end its message, and for a repeat. */
static bool move_past(const pgm_relayed *relayed, pgm_hop_mark *mark, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    const uint32_t length = notes->is_hollow ? skb->len : notes->length;
    if (notes->flags & PGM_SKB_PIECE && notes->fragment.offset + length < notes->fragment.total)
        return false;
    const unsigned last = notes->flags & PGM_SKB_BUNDLE ? pgm_skb_messages(skb) - 1 : 0;
    const pgm_facts facts = pgm_skb_message_facts(skb, last);
    pgm_hop hop = hop_of(skb, last);
    hop.ordinal += !notes->is_gap;
    mark->sqn = notes->sqn + 1;
    if (relayed->is_resuming && is_before(hop, mark->hop))
        return false;
    mark->is_known = true;
    mark->hop = hop;
    mark->position = facts.position ? facts.position + (notes->is_gap ? facts.gap.messages : 1) : 0;
    return true;
}

void pgm_peer_move_mark(pgm_peer *peer, pgm_skb *skb)
{
    if (move_past(&peer->relayed, &peer->relayed.mark, skb))
        peer->relayed.is_resuming = false;
}

pgm_hop_mark pgm_peer_final_mark(const pgm_peer *peer, const pgm_route *route)
{
    const pgm_relayed *relayed = &peer->relayed;
    const pgm_rxw *window = &peer->window;
    if (relayed->route.count == 0 || route->token != relayed->route.token ||
        !peer->join.is_started || peer->delivery.loss_causes || peer->life.ending == PGM_BY_RST ||
        (peer->life.is_over && peer->life.ending != PGM_BY_FIN))
        return (pgm_hop_mark){ 0 };
    pgm_hop_mark mark = relayed->mark;
    uint64_t sqn = window->next;
    for (pgm_skb *skb; (skb = pgm_rxw_packet(window, sqn)); sqn++)
        move_past(relayed, &mark, skb);
    /* What was delivered ahead of its turn would come again. */
    if (peer->context->config->order == PGM_ORDER_ARRIVAL && sqn < window->stored_end)
        return (pgm_hop_mark){ 0 };
    const pgm_hop reached = { relayed->route.reached, 0 };
    if (sqn == relayed->reached_sqn && !(relayed->is_resuming && is_before(reached, mark.hop)))
        return (pgm_hop_mark){ true, reached, sqn,
                               pgm_max(mark.position, pgm_peer_position_at(peer, sqn)) };
    mark.is_known &= (int32_t)((uint32_t)mark.sqn - relayed->route.since) > 0 ||
                     relayed->route.since == peer->spm.session.first_sqn;
    return mark;
}

void pgm_peer_take_resume_poll(pgm_peer *peer, const pgm_packet *poll, const pgm_incoming *origin)
{
    pgm_context *context = peer->context;
    pgm_relayed *relayed = &peer->relayed;
    if (!(poll->has & PGM_HAS_ROUTE) || relayed->route.count == 0 ||
        poll->sqn == peer->spm.session.nonce)
        return;
    if (poll->sqn != relayed->poll.sqn)
        relayed->poll.answers = 0;
    relayed->poll.sqn = poll->sqn;
    relayed->poll.is_from_restart |= is_same_way(&relayed->route, poll);
    if (context->config->passive || poll->route.token != relayed->route.token ||
        relayed->poll.answer_at || relayed->poll.answers == MOST_ANSWERS)
        return;
    relayed->poll.from = origin->from;
    relayed->poll.path = origin->path;
    if (!context->link.sources_read_their_sending_port)
        relayed->poll.from.port = poll->route.request_port;
    relayed->poll.answer_at =
        context->now + 1 +
        (uint64_t)(pgm_random_fraction(context) * (double)context->config->spmr_backoff);
}

bool pgm_peer_answer_resume_poll(pgm_peer *peer, pgm_packet *answer)
{
    pgm_relayed *relayed = &peer->relayed;
    if (relayed->poll.answer_at == 0 || peer->context->now < relayed->poll.answer_at)
        return false;
    relayed->poll.answer_at = 0;
    relayed->poll.answers++;
    const pgm_hop_mark mark = pgm_peer_final_mark(peer, &relayed->route);
    pgm_packet_begin(peer->context, answer, PGM_POLR, &peer->tsi);
    answer->port = peer->port;
    answer->has = PGM_HAS_RESUME;
    answer->sqn = relayed->poll.sqn;
    answer->poll.round = 0;
    answer->resume_sqn = mark.hop.sqn;
    return mark.is_known;
}

unsigned pgm_peer_count_repeats(pgm_peer *peer, pgm_skb *skb)
{
    pgm_relayed *relayed = &peer->relayed;
    if (pgm_notes(skb)->is_gap)
        return !is_before(relayed->mark.hop, hop_of(skb, 0));
    const unsigned messages = pgm_skb_messages(skb);
    unsigned count = 0;
    for (unsigned end = messages; count < end;) {
        const unsigned middle = (count + end) / 2;
        if (is_before(hop_of(skb, middle), relayed->mark.hop))
            count = middle + 1;
        else
            end = middle;
    }
    return count;
}
