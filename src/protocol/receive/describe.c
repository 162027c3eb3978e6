#include "protocol/receive/describe.h"

#include "protocol/parity_meta.h"
#include "protocol/receive/peer.h"
#include "wire/bundle.h"
#include "wire/layout.h"

/* So that 16 bits reach any option from the start of its buffer. */
enum { LONGEST_HEADER = UINT16_MAX - 1024 };

/* Facts that make no sense are taken for another vendor's option. */
static void check_facts(pgm_skb *skb, const pgm_packet *packet)
{
    pgm_skb_notes *notes = pgm_notes(skb);
    pgm_facts facts;
    pgm_fact_table table;
    if (!pgm_facts_read(packet->facts, packet->facts_length, &facts) ||
        (notes->flags & PGM_SKB_BUNDLE && !pgm_skb_fact_table(skb, facts.has, &table)))
        notes->facts_at = 0;
    else
        notes->is_gap = facts.has & PGM_FACT_GAP && pgm_skb_messages(skb) == 0;
}

static bool describe_payload(pgm_receiver *receiver, pgm_skb *skb, const pgm_packet *packet,
                             size_t offset)
{
    pgm_skb_notes *notes = pgm_notes(skb);
    uint8_t *header = (uint8_t *)skb->head + offset;
    skb->sock = receiver->sock;
    skb->tstamp = receiver->context->now + receiver->context->wall_offset;
    skb->tsi = packet->tsi;
    skb->sequence = packet->sqn;
    skb->pgm_header = (struct pgm_header *)header;
    skb->pgm_data = (struct pgm_data *)(header + PGM_COMMON_HEADER_SIZE);
    pgm_skb_set_payload(skb, offset + packet->header_length, packet->payload_length);
    notes->flags = packet->type == PGM_RDATA ? PGM_SKB_REPAIR : 0;
    if (packet->has & PGM_HAS_SENT) {
        notes->sent_at = (uint16_t)(header + packet->sent_at - (uint8_t *)skb);
        receiver->context->needs_time_of_day = true;
    }
    if (packet->has & PGM_HAS_FACTS)
        notes->facts_at = (uint16_t)(pgm_skb_payload(skb) - (uint8_t *)skb -
                                     (packet->payload - packet->facts) - PGM_FACTS_HEAD);
    if (packet->flags & PGM_OPT_PARITY)
        return true;

    if (packet->has & PGM_HAS_FRAGMENT) {
        skb->pgm_opt_fragment = (struct pgm_opt_fragment *)(header + packet->fragment_at);
        notes->fragment = packet->fragment;
        notes->flags |= PGM_SKB_HAS_FRAGMENT;
        if (packet->fragment.total == packet->payload_length)
            return !packet->is_private;
        notes->flags |= PGM_SKB_PIECE;
        return !packet->is_private && packet->fragment.total > packet->payload_length &&
               (int32_t)(packet->sqn - packet->fragment.first_sqn) >= 0;
    }
    if (!packet->is_private)
        return true;
    notes->flags |= PGM_SKB_BUNDLE;
    if (!pgm_bundle_is_valid(pgm_skb_payload(skb), packet->payload_length))
        return false;
    notes->has_delays = notes->sent_at && pgm_skb_messages(skb) * PGM_BUNDLE_DELAY <= notes->length;
    return true;
}

bool pgm_describe_data(pgm_receiver *receiver, pgm_skb *skb, const pgm_packet *packet,
                       size_t offset)
{
    if (packet->header_length > LONGEST_HEADER || !describe_payload(receiver, skb, packet, offset))
        return false;
    if (packet->has & PGM_HAS_FACTS && !(packet->flags & PGM_OPT_PARITY))
        check_facts(skb, packet);
    return true;
}

void pgm_peer_describe(const pgm_peer *peer, uint32_t type, struct pgm_event *event)
{
    *event =
        (struct pgm_event){ .type = type, .tsi = peer->tsi, .sqn = (uint32_t)peer->window.next };
    event->stream = peer->numbering.stream;
    memcpy(event->address, peer->stats->address, sizeof event->address);
}

bool pgm_describe_parity(const pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    pgm_skb_notes *notes = pgm_notes(skb);
    const uint32_t size = peer->window.group_size;
    const uint32_t members = packet->has & PGM_HAS_CURR_TGSIZE ? packet->current_group_size : size;
    const uint64_t index =
        (packet->sqn & (size - 1)) +
        (packet->has & PGM_HAS_PARITY_GRP ? (uint64_t)packet->parity_group * size : 0);
    if (members == 0 || members > size || index >= PGM_FEC_MAX_BLOCK - size)
        return false;
    notes->sqn = pgm_sqn_unwrap(packet->sqn & ~(size - 1), peer->window.end);
    notes->parity.members = (uint8_t)members;
    notes->parity.index = (uint8_t)index;
    if (packet->has & PGM_HAS_CODED_FRAGMENT) {
        notes->flags |= PGM_SKB_HAS_FRAGMENT;
        memcpy(notes->parity.meta, packet->coded_fragment, PGM_META_FRAGMENT_SIZE);
    }
    if (packet->has & PGM_HAS_CODED_BUNDLE) {
        notes->flags |= PGM_SKB_BUNDLE;
        notes->parity.meta[PGM_META_BUNDLE] = packet->coded_bundle;
    }
    if (packet->flags & PGM_OPT_VAR_PKTLEN) {
        if (notes->length < PGM_CODED_LENGTH_SIZE)
            return false;
        notes->flags |= PGM_SKB_CODED_LENGTH;
        notes->length -= PGM_CODED_LENGTH_SIZE;
        memcpy(notes->parity.meta + PGM_META_LENGTH, pgm_skb_payload(skb) + notes->length,
               PGM_CODED_LENGTH_SIZE);
    }
    return true;
}
