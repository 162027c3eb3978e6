#include "protocol/receive/rebuild.h"

#include "protocol/parity_meta.h"
#include "protocol/receive/describe.h"
#include "protocol/receive/peer.h"
#include "protocol/receive/store.h"
#include "wire/checksum.h"

enum { HEADROOM = 64 };

/* Gives rebuilt bytes the header that they were sent with, and stores them as if they had come. */
static void adopt(pgm_peer *peer, pgm_skb *skb, uint64_t sqn, const pgm_fec_symbol *symbol,
                  const pgm_fec_symbol *facts, pgm_skb *parity, unsigned flags)
{
    const unsigned coded = pgm_notes(parity)->flags;
    pgm_packet packet;
    pgm_packet_begin(peer->context, &packet, PGM_RDATA, &peer->tsi);
    packet.sqn = (uint32_t)sqn;
    packet.trail = (uint32_t)pgm_min(peer->edges.trail, sqn);
    packet.is_private = coded & PGM_SKB_BUNDLE && symbol->meta[PGM_META_BUNDLE];
    packet.payload_length =
        coded & PGM_SKB_CODED_LENGTH ? pgm_get16(symbol->meta + PGM_META_LENGTH) : symbol->length;
    if (coded & PGM_SKB_HAS_FRAGMENT && pgm_meta_fragment(symbol->meta, &packet.fragment))
        packet.has = PGM_HAS_FRAGMENT;
    packet.sent_ns = pgm_get64(symbol->meta + PGM_META_SENT);
    packet.has |= pgm_notes(parity)->sent_at ? PGM_HAS_SENT : 0U;
    packet.facts = facts->payload;
    packet.facts_length = (uint8_t)facts->length;
    packet.has |= facts->length > 0 && facts->payload[0] ? PGM_HAS_FACTS : 0U;

    const size_t offset =
        (size_t)(symbol->payload - (uint8_t *)skb->head) - pgm_packet_header_size(&packet);
    uint8_t *header = (uint8_t *)skb->head + offset;
    bool is_sound = packet.payload_length <= symbol->length && sqn >= peer->window.next;
    if (is_sound) {
        const size_t length =
            pgm_packet_build(&packet, pgm_checksum(symbol->payload, packet.payload_length),
                             header) +
            packet.payload_length;
        is_sound = pgm_packet_parse(header, length, &packet) == PGM_PARSED &&
                   pgm_describe_data(peer->receiver, skb, &packet, offset);
    }
    if (!is_sound) {
        pgm_skb_release(&peer->receiver->pool, skb);
        return;
    }
    pgm_skb_notes *notes = pgm_notes(skb);
    notes->sqn = sqn;
    notes->arrival_ns = pgm_notes(parity)->arrival_ns;
    notes->flags = (uint8_t)((notes->flags & ~(unsigned)PGM_SKB_REPAIR) | PGM_SKB_REBUILT |
                             (flags & PGM_SKB_REPAIR));
    pgm_peer_store(peer, skb);
}

static pgm_fec_symbol symbol_of_member(pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    pgm_fec_symbol symbol =
        pgm_member_symbol(pgm_skb_payload(skb), notes->length,
                          notes->flags & PGM_SKB_HAS_FRAGMENT ? &notes->fragment : NULL,
                          notes->flags & PGM_SKB_BUNDLE);
    pgm_put64(symbol.meta + PGM_META_SENT, pgm_skb_sent_ns(skb, 0));
    return symbol;
}

static pgm_fec_symbol symbol_of_facts(pgm_skb *skb)
{
    uint8_t length = 0;
    uint8_t *body = pgm_notes(skb)->facts_at ? pgm_skb_facts_body(skb, &length) : skb->head;
    return (pgm_fec_symbol){ .payload = body, .length = length };
}

/* Facts are coded as a second payload. `symbols` has the room for those that are erased. */
static bool decode_facts(const pgm_peer *peer, uint64_t group, pgm_fec_symbol *symbols,
                         unsigned members, const uint8_t *erased, pgm_skb **held,
                         const uint8_t *indexes, unsigned erasures)
{
    pgm_fec_symbol parity[PGM_FEC_MAX_GROUP];
    const uint16_t length = symbol_of_facts(held[0]).length;
    bool is_possible = true;
    for (unsigned i = 0; i < members; i++) {
        pgm_skb *skb = pgm_rxw_packet(&peer->window, group + i);
        if (skb)
            symbols[i] = symbol_of_facts(skb);
        /* A rebuilt packet's facts may end in the zeros of a wider group. */
        symbols[i].length = (uint16_t)pgm_min(symbols[i].length, length);
    }
    for (unsigned i = 0; i < erasures; i++) {
        parity[i] = symbol_of_facts(held[i]);
        is_possible &= parity[i].length == length;
    }
    return is_possible && pgm_fec_decode(peer->window.group_size, symbols, members, erased, parity,
                                         indexes, erasures);
}

static void decode(pgm_peer *peer, uint64_t group, unsigned members, const uint8_t *erased,
                   pgm_skb **held, unsigned erasures, unsigned flags)
{
    pgm_fec_symbol symbols[PGM_FEC_MAX_GROUP];
    pgm_fec_symbol parity[PGM_FEC_MAX_GROUP];
    uint8_t indexes[PGM_FEC_MAX_GROUP];
    pgm_skb *rebuilt[PGM_FEC_MAX_GROUP];
    const uint16_t length = pgm_notes(held[0])->length;
    pgm_fec_symbol facts[PGM_FEC_MAX_GROUP];
    const uint16_t facts_length = symbol_of_facts(held[0]).length;
    /* Rebuilt facts wait in front of the header, which will have a copy of them. */
    const size_t headroom = HEADROOM + (facts_length ? PGM_FACTS_HEAD + 2U * facts_length : 0);
    bool is_possible = true;
    for (unsigned i = 0; i < members; i++) {
        pgm_skb *skb = pgm_rxw_packet(&peer->window, group + i);
        if (skb) {
            symbols[i] = symbol_of_member(skb);
            is_possible &= symbols[i].length <= length && !pgm_notes(skb)->is_hollow;
        }
    }
    for (unsigned i = 0; i < erasures; i++) {
        const pgm_skb_notes *notes = pgm_notes(held[i]);
        parity[i] =
            (pgm_fec_symbol){ .payload = pgm_skb_payload(held[i]), .length = notes->length };
        memcpy(parity[i].meta, notes->parity.meta, sizeof notes->parity.meta);
        pgm_put64(parity[i].meta + PGM_META_SENT, pgm_skb_sent_ns(held[i], 0));
        indexes[i] = notes->parity.index;
        rebuilt[i] = pgm_skb_new(&peer->receiver->pool, headroom + length);
        is_possible &= rebuilt[i] && notes->length == length;
        if (!rebuilt[i])
            continue;
        uint8_t *room = rebuilt[i]->head;
        facts[erased[i]] = (pgm_fec_symbol){ .payload = room, .length = facts_length };
        symbols[erased[i]] = (pgm_fec_symbol){ .payload = room + headroom, .length = length };
    }
    if (is_possible && facts_length > 0)
        is_possible = decode_facts(peer, group, facts, members, erased, held, indexes, erasures);
    is_possible = is_possible && pgm_fec_decode(peer->window.group_size, symbols, members, erased,
                                                parity, indexes, erasures);
    for (unsigned i = 0; i < erasures; i++) {
        if (is_possible)
            adopt(peer, rebuilt[i], group + erased[i], &symbols[erased[i]], &facts[erased[i]],
                  held[0], flags);
        else if (rebuilt[i])
            pgm_skb_release(&peer->receiver->pool, rebuilt[i]);
    }
}

/* True if it used up some parity. */
static bool rebuild_members(pgm_peer *peer, uint64_t group, unsigned members, unsigned flags)
{
    pgm_skb *held[PGM_FEC_MAX_GROUP];
    uint8_t erased[PGM_FEC_MAX_GROUP];
    unsigned wanted;
    const unsigned erasures = pgm_peer_find_erasures(peer, group, members, erased, &wanted);
    if (wanted > 0 && pgm_peer_find_parity(peer, group, members, held) < erasures)
        return false;
    if (wanted > 0)
        decode(peer, group, members, erased, held, erasures, flags);
    pgm_peer_prune_parity(peer, group, members);
    return true;
}

void pgm_peer_rebuild(pgm_peer *peer, uint64_t sqn, unsigned flags)
{
    const uint64_t group = sqn & ~(uint64_t)(peer->window.group_size - 1);
    unsigned tried = 0;
    for (pgm_skb *skb = pgm_peer_first_parity(peer, group); skb;) {
        const unsigned members = pgm_notes(skb)->sqn == group ? pgm_notes(skb)->parity.members : 0;
        const bool is_used =
            members > 0 && members != tried && rebuild_members(peer, group, members, flags);
        tried = is_used ? 0 : (members ? members : tried);
        skb = is_used ? pgm_peer_first_parity(peer, group) : pgm_skb_queue_next(skb);
    }
}
