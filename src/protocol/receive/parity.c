#include "protocol/receive/parity.h"

#include "fec/reed_solomon.h"
#include "protocol/receive/peer.h"

#define IDLE_TIME (10 * PGM_MS)
#define GROUP_WAIT (100 * PGM_MS)
#define SHORTEST_WAIT 200
#define SHORTEST_REPORT_INTERVAL (100 * PGM_MS)

enum { BUCKETS = 256, MAX_HELD = 4096, REQUESTS = 4, FOREIGN_REQUESTS = 2 };

static bool is_group_size(uint32_t size)
{
    return size >= 2 && size <= PGM_FEC_MAX_GROUP && (size & (size - 1)) == 0;
}

void pgm_peer_set_parity(pgm_peer *peer, const pgm_packet *spm)
{
    const uint32_t size =
        spm->has & (PGM_HAS_PARITY_PRM | PGM_HAS_PARITY_OFFER) ? spm->parity_group_size : 1;
    const bool is_offered = spm->has & PGM_HAS_PARITY_OFFER;
    const uint32_t stride = is_offered ? spm->offer.stride : size;
    const bool is_valid = is_group_size(size) && is_group_size(stride) && stride <= size;
    if (peer->window.group_size != (is_valid ? size : 1))
        pgm_peer_drop_parity(peer);
    peer->window.group_size = is_valid ? size : 1;
    peer->parity.modes = is_valid ? spm->parity_modes : 0;
    peer->parity.stride = is_valid ? stride : 1;
    peer->parity.is_offered = is_offered;
    peer->parity.first_sqn = is_offered ? spm->offer.first_sqn : 0;
    peer->parity.report_interval =
        is_offered ? pgm_max(spm->offer.report_ms * PGM_MS, SHORTEST_REPORT_INTERVAL) : 0;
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

void pgm_peer_free_parity(pgm_peer *peer)
{
    pgm_peer_drop_parity(peer);
    free(peer->parity.buckets);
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

pgm_skb *pgm_peer_first_parity(const pgm_peer *peer, uint64_t group)
{
    return bucket_of(peer, group)->first;
}

unsigned pgm_peer_find_parity(const pgm_peer *peer, uint64_t group, unsigned members,
                              pgm_skb **found)
{
    unsigned count = 0;
    pgm_skb *skb = peer->parity.count > 0 ? bucket_of(peer, group)->first : NULL;
    for (; skb && count < PGM_FEC_MAX_GROUP; skb = pgm_skb_queue_next(skb)) {
        if (pgm_notes(skb)->sqn == group && pgm_notes(skb)->parity.members == members)
            found[count++] = skb;
    }
    return count;
}

unsigned pgm_peer_find_erasures(const pgm_peer *peer, uint64_t group, unsigned members,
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

void pgm_peer_prune_parity(pgm_peer *peer, uint64_t group, unsigned members)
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

bool pgm_peer_hold_parity(pgm_peer *peer, pgm_skb *skb)
{
    const pgm_skb_notes *notes = pgm_notes(skb);
    uint8_t erased[PGM_FEC_MAX_GROUP];
    unsigned wanted;
    pgm_peer_find_erasures(peer, notes->sqn, notes->parity.members, erased, &wanted);
    if (wanted == 0 || !pgm_rxw_has_room(&peer->window, pgm_max(notes->sqn, peer->window.next)))
        return false;
    if (!peer->parity.buckets && !(peer->parity.buckets = calloc(BUCKETS, sizeof(pgm_skb_queue))))
        return false;
    pgm_peer_prune_parity(peer, notes->sqn, 0);
    if (peer->parity.count >= MAX_HELD ||
        (uint64_t)peer->parity.count * skb->truesize > peer->window.max_bytes / 2)
        pgm_peer_drop_parity(peer);
    pgm_skb *held[PGM_FEC_MAX_GROUP];
    for (unsigned count = pgm_peer_find_parity(peer, notes->sqn, notes->parity.members, held);
         count-- > 0;) {
        if (pgm_notes(held[count])->parity.index == notes->parity.index)
            return false;
    }
    pgm_skb_queue_push(bucket_of(peer, notes->sqn), skb);
    peer->parity.count++;
    return true;
}

bool pgm_peer_is_parity_to_come(const pgm_peer *peer, uint64_t sqn)
{
    return peer->parity.modes & PGM_PARITY_PRM_PRO && peer->life.ending == PGM_NOT_ENDING &&
           peer->window.end <= group_of(peer, sqn) + peer->window.group_size;
}

/* The source sets the interval by the receivers that it knows, so only those speak. */
bool pgm_peer_take_parity_report(pgm_peer *peer)
{
    pgm_held_parity *parity = &peer->parity;
    if (!parity->is_offered || !(parity->modes & PGM_PARITY_PRM_PRO) ||
        peer->stats->naks_sent == 0 ||
        peer->stats->rebuilt_from_parity == parity->reported_rebuilt ||
        peer->context->now <
            pgm_max(peer->reports.sent_at, peer->naks.asked_at) + parity->report_interval)
        return false;
    parity->reported_rebuilt = peer->stats->rebuilt_from_parity;
    return true;
}

uint64_t pgm_peer_parity_wait(const pgm_peer *peer, const pgm_gap *gap)
{
    const pgm_context *context = peer->context;
    const uint64_t budget = context->config->budget;
    const uint64_t age = context->now - gap->found_at;
    const uint64_t span =
        peer->parity.modes & PGM_PARITY_PRM_OND ? peer->window.group_size : peer->parity.stride;
    /* Proactive parity comes before the next group does. */
    const uint64_t awaited =
        (gap->sqn & ~(span - 1)) + span + (peer->parity.modes & PGM_PARITY_PRM_PRO ? 1 : 0);
    if (peer->parity.modes == 0 || peer->window.end >= awaited ||
        peer->life.ending != PGM_NOT_ENDING ||
        context->now >= peer->parity.data_heard_at + IDLE_TIME ||
        age >= (budget ? pgm_min(budget / 4, GROUP_WAIT) : GROUP_WAIT))
        return 0;
    return pgm_max(age / 4, SHORTEST_WAIT);
}

unsigned pgm_peer_parity_need(const pgm_peer *peer, const pgm_gap *gap)
{
    const uint32_t size = peer->window.group_size;
    const uint64_t group = group_of(peer, gap->sqn);
    if (!(peer->parity.modes & PGM_PARITY_PRM_OND) || group + size > peer->window.end ||
        group < pgm_max(peer->edges.trail, peer->window.base) ||
        (peer->parity.is_offered && (int32_t)((uint32_t)group - peer->parity.first_sqn) < 0) ||
        gap->requests + gap->data_tries / 2 >=
            (peer->spm.has_session ? REQUESTS : FOREIGN_REQUESTS))
        return 0;
    pgm_skb *held[PGM_FEC_MAX_GROUP];
    uint8_t erased[PGM_FEC_MAX_GROUP];
    unsigned wanted;
    const unsigned erasures = pgm_peer_find_erasures(peer, group, size, erased, &wanted);
    const unsigned parity = pgm_peer_find_parity(peer, group, size, held);
    const unsigned need = erasures > parity ? erasures - parity : 0;
    return need <= pgm_min(wanted, PGM_FEC_MAX_BLOCK - size) ? need : 0;
}
