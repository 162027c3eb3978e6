/* Rebuilding lost packets from parity (RFC 3208, appendix A).
 *
 * Parity waits, outside the window, until its group lacks no more packets than there is parity for.
 * Parity of a group that was still filling covers only its first members, and is used only with
 * other parity that covers the same ones. */
#include "protocol/parity_meta.h"
#include "protocol/receive/peer.h"
#include "wire/checksum.h"

#define IDLE_TIME (10 * PGM_MS)
#define GROUP_WAIT (100 * PGM_MS)
#define SHORTEST_WAIT 200

enum { BUCKETS = 256, MAX_HELD = 4096, HEADROOM = 48, REQUESTS = 4, FOREIGN_REQUESTS = 2 };

void pgm_peer_set_parity(pgm_peer *peer, const pgm_packet *spm)
{
    const uint32_t size = spm->has & PGM_HAS_PARITY_PRM ? spm->parity_group_size : 1;
    const bool is_valid = size >= 2 && size <= PGM_FEC_MAX_GROUP && (size & (size - 1)) == 0;
    if (peer->window.group_size != (is_valid ? size : 1))
        pgm_peer_drop_parity(peer);
    peer->window.group_size = is_valid ? size : 1;
    peer->parity.modes = is_valid ? spm->parity_modes : 0;
}

void pgm_peer_drop_parity(pgm_peer *peer)
{
    for (size_t i = 0; peer->parity.count > 0 && i < BUCKETS; i++) {
        for (pgm_skb *skb; (skb = pgm_skb_queue_pop(&peer->parity.buckets[i]));) {
            pgm_skb_release(&peer->receiver->pool, skb);
            peer->parity.count--;
        }
    }
}

static uint64_t group_of(const pgm_peer *peer, uint64_t sqn)
{
    return sqn & ~(uint64_t)(peer->window.group_size - 1);
}

/* In the RFC's own scheme a short group is closed, and its other numbers go unused. */
void pgm_peer_close_group(pgm_peer *peer, uint64_t end, uint32_t members)
{
    const uint64_t group = group_of(peer, end);
    if (members == 0 || end != group + members)
        return;
    peer->parity.short_end = pgm_max(peer->parity.short_end, end);
    for (uint64_t sqn = end; sqn < group + peer->window.group_size; sqn++)
        pgm_rxw_void(&peer->window, sqn);
}

static pgm_skb_queue *bucket_of(const pgm_peer *peer, uint64_t group)
{
    return &peer->parity.buckets[group / peer->window.group_size % BUCKETS];
}

/* Lists the held parity that covers this many members of the group. */
static unsigned find_parity(const pgm_peer *peer, uint64_t group, unsigned members, pgm_skb **found)
{
    unsigned count = 0;
    pgm_skb *skb = peer->parity.count > 0 ? bucket_of(peer, group)->first : NULL;
    for (; skb && count < PGM_FEC_MAX_GROUP; skb = pgm_skb_queue_next(skb)) {
        if (pgm_notes(skb)->sqn == group && pgm_notes(skb)->parity.members == members)
            found[count++] = skb;
    }
    return count;
}

/* Lists the members that are not here. *wanted counts those that the reader has yet to pass. */
static unsigned find_erasures(const pgm_peer *peer, uint64_t group, unsigned members,
                              uint8_t *erased, unsigned *wanted)
{
    unsigned count = 0;
    *wanted = 0;
    for (unsigned i = 0; i < members; i++) {
        if (pgm_rxw_packet(&peer->window, group + i))
            continue;
        erased[count++] = (uint8_t)i;
        *wanted += group + i >= peer->window.next;
    }
    return count;
}

/* Drops the group's parity that covers at most `members`, and any of groups that are read. */
static void prune(pgm_peer *peer, uint64_t group, unsigned members)
{
    pgm_skb_queue *bucket = bucket_of(peer, group);
    pgm_skb_queue kept = { 0 };
    for (pgm_skb *skb; (skb = pgm_skb_queue_pop(bucket));) {
        const pgm_skb_notes *notes = pgm_notes(skb);
        if (notes->sqn + notes->parity.members <= peer->window.next ||
            (notes->sqn == group && notes->parity.members <= members)) {
            pgm_skb_release(&peer->receiver->pool, skb);
            peer->parity.count--;
        } else {
            pgm_skb_queue_push(&kept, skb);
        }
    }
    *bucket = kept;
}

/* Gives rebuilt bytes the header that they were sent with, and stores them as if they had come. */
static void adopt(pgm_peer *peer, pgm_skb *skb, uint64_t sqn, const pgm_fec_symbol *symbol,
                  pgm_skb *parity, unsigned flags)
{
    const unsigned coded = pgm_notes(parity)->flags;
    pgm_packet packet;
    pgm_packet_begin(peer->context, &packet, PGM_RDATA, &peer->tsi);
    packet.sqn = (uint32_t)sqn;
    packet.trail = (uint32_t)pgm_min(peer->trail, sqn);
    packet.is_private = coded & PGM_SKB_BUNDLE && symbol->meta[PGM_META_BUNDLE];
    packet.payload_length =
        coded & PGM_SKB_CODED_LENGTH ? pgm_get16(symbol->meta + PGM_META_LENGTH) : symbol->length;
    if (coded & PGM_SKB_HAS_FRAGMENT && pgm_meta_fragment(symbol->meta, &packet.fragment))
        packet.has = PGM_HAS_FRAGMENT;

    const size_t offset = HEADROOM - pgm_packet_header_size(&packet);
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
    return pgm_member_symbol(pgm_skb_payload(skb), notes->length,
                             notes->flags & PGM_SKB_HAS_FRAGMENT ? &notes->fragment : NULL,
                             notes->flags & PGM_SKB_BUNDLE);
}

static void decode(pgm_peer *peer, uint64_t group, unsigned members, const uint8_t *erased,
                   pgm_skb **held, unsigned erasures, unsigned flags)
{
    pgm_fec_symbol symbols[PGM_FEC_MAX_GROUP];
    pgm_fec_symbol parity[PGM_FEC_MAX_GROUP];
    uint8_t indexes[PGM_FEC_MAX_GROUP];
    pgm_skb *rebuilt[PGM_FEC_MAX_GROUP];
    const uint16_t length = pgm_notes(held[0])->length;
    bool is_possible = true;
    for (unsigned i = 0; i < members; i++) {
        pgm_skb *skb = pgm_rxw_packet(&peer->window, group + i);
        if (skb) {
            symbols[i] = symbol_of_member(skb);
            is_possible &= symbols[i].length <= length;
        }
    }
    for (unsigned i = 0; i < erasures; i++) {
        const pgm_skb_notes *notes = pgm_notes(held[i]);
        parity[i] =
            (pgm_fec_symbol){ .payload = pgm_skb_payload(held[i]), .length = notes->length };
        memcpy(parity[i].meta, notes->parity.meta, PGM_FEC_META_SIZE);
        indexes[i] = notes->parity.index;
        rebuilt[i] = pgm_skb_new(&peer->receiver->pool, (size_t)HEADROOM + length);
        is_possible &= rebuilt[i] && notes->length == length;
        if (rebuilt[i])
            symbols[erased[i]] =
                (pgm_fec_symbol){ .payload = (uint8_t *)rebuilt[i]->head + HEADROOM,
                                  .length = length };
    }
    is_possible = is_possible && pgm_fec_decode(peer->window.group_size, symbols, members, erased,
                                                parity, indexes, erasures);
    for (unsigned i = 0; i < erasures; i++) {
        if (is_possible)
            adopt(peer, rebuilt[i], group + erased[i], &symbols[erased[i]], held[0], flags);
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
    const unsigned erasures = find_erasures(peer, group, members, erased, &wanted);
    if (wanted > 0 && find_parity(peer, group, members, held) < erasures)
        return false;
    if (wanted > 0)
        decode(peer, group, members, erased, held, erasures, flags);
    prune(peer, group, members);
    return true;
}

void pgm_peer_rebuild(pgm_peer *peer, uint64_t sqn, unsigned flags)
{
    const uint64_t group = group_of(peer, sqn);
    unsigned tried = 0;
    for (pgm_skb *skb = bucket_of(peer, group)->first; skb;) {
        const unsigned members = pgm_notes(skb)->sqn == group ? pgm_notes(skb)->parity.members : 0;
        const bool is_used =
            members > 0 && members != tried && rebuild_members(peer, group, members, flags);
        tried = is_used ? 0 : (members ? members : tried);
        skb = is_used ? bucket_of(peer, group)->first : pgm_skb_queue_next(skb);
    }
}

/* False if it is malformed. */
static bool describe_parity(const pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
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

static bool is_worth_holding(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    uint8_t erased[PGM_FEC_MAX_GROUP];
    unsigned wanted;
    find_erasures(peer, notes->sqn, notes->parity.members, erased, &wanted);
    if (wanted == 0 || !pgm_rxw_has_room(&peer->window, pgm_max(notes->sqn, peer->window.next)))
        return false;
    if (!peer->parity.buckets && !(peer->parity.buckets = calloc(BUCKETS, sizeof(pgm_skb_queue))))
        return false;
    prune(peer, notes->sqn, 0);
    if (peer->parity.count >= MAX_HELD ||
        (uint64_t)peer->parity.count * skb->truesize > peer->window.max_bytes / 2)
        pgm_peer_drop_parity(peer);
    pgm_skb *held[PGM_FEC_MAX_GROUP];
    for (unsigned count = find_parity(peer, notes->sqn, notes->parity.members, held);
         count-- > 0;) {
        if (pgm_notes(held[count])->parity.index == notes->parity.index)
            return false;
    }
    return true;
}

void pgm_peer_take_parity(pgm_peer *peer, pgm_skb *skb, const pgm_packet *packet)
{
    pgm_rxw *window = &peer->window;
    const pgm_skb_notes *notes = pgm_notes(skb);
    peer->stats->parity_received++;
    bool is_usable = peer->is_started && window->group_size > 1;
    if (is_usable && !describe_parity(peer, skb, packet)) {
        peer->context->stats->dropped_malformed++;
        is_usable = false;
    }
    const uint64_t group = notes->sqn;
    const uint64_t end = group + notes->parity.members;
    if (is_usable && peer->is_over && end > window->end)
        pgm_peer_end(peer, PGM_NOT_ENDING);
    if (is_usable && pgm_peer_believe(peer, end)) {
        pgm_peer_note_missing(peer, end);
        if (!packet->is_private)
            pgm_peer_close_group(peer, end, notes->parity.members);
        if (packet->type == PGM_RDATA)
            peer->naks.repair_heard_at = peer->context->now;
        pgm_peer_mark_ready(peer);
        if (is_worth_holding(peer, skb)) {
            pgm_skb_queue_push(bucket_of(peer, group), skb);
            peer->parity.count++;
            pgm_peer_rebuild(peer, group, notes->flags);
            return;
        }
    }
    pgm_skb_release(&peer->receiver->pool, skb);
}

uint64_t pgm_peer_parity_wait(const pgm_peer *peer, const pgm_gap *gap)
{
    const pgm_context *context = peer->context;
    const uint64_t budget = context->config->budget;
    const uint64_t age = context->now - gap->found_at;
    /* Proactive parity comes before the next group does. */
    const uint64_t awaited = group_of(peer, gap->sqn) + peer->window.group_size +
                             (peer->parity.modes & PGM_PARITY_PRM_PRO ? 1 : 0);
    if (peer->parity.modes == 0 || peer->window.end >= awaited || peer->ending != PGM_NOT_ENDING ||
        context->now >= peer->data_heard_at + IDLE_TIME ||
        age >= (budget ? pgm_min(budget / 4, GROUP_WAIT) : GROUP_WAIT))
        return 0;
    return pgm_max(age / 4, SHORTEST_WAIT);
}

unsigned pgm_peer_parity_need(const pgm_peer *peer, const pgm_gap *gap)
{
    const uint32_t size = peer->window.group_size;
    const uint64_t group = group_of(peer, gap->sqn);
    if (!(peer->parity.modes & PGM_PARITY_PRM_OND) || group + size > peer->window.end ||
        group < pgm_max(peer->trail, peer->window.base) ||
        gap->requests + gap->data_tries / 2 >= (peer->has_session ? REQUESTS : FOREIGN_REQUESTS))
        return 0;
    pgm_skb *held[PGM_FEC_MAX_GROUP];
    uint8_t erased[PGM_FEC_MAX_GROUP];
    unsigned wanted;
    const unsigned erasures = find_erasures(peer, group, size, erased, &wanted);
    const unsigned parity = find_parity(peer, group, size, held);
    const unsigned need = erasures > parity ? erasures - parity : 0;
    return need <= pgm_min(wanted, PGM_FEC_MAX_BLOCK - size) ? need : 0;
}
