#include "protocol/send/parity.h"

#include "protocol/parity_meta.h"
#include "protocol/send/source.h"
#include "wire/checksum.h"

enum { HEADROOM = 80 };

typedef struct group {
    uint64_t first;
    unsigned count;
    uint16_t longest;
    bool has_unequal_lengths;
    bool has_fragments;
    bool has_bundles;
    uint8_t longest_facts;
    pgm_fec_symbol members[PGM_FEC_MAX_GROUP];
} group;

static bool gather(const pgm_source *source, uint64_t first, unsigned count, group *group)
{
    group->first = first;
    group->count = count;
    group->longest = group->longest_facts = 0;
    group->has_unequal_lengths = group->has_fragments = group->has_bundles = false;
    for (unsigned i = 0; i < count; i++) {
        pgm_tx_packet *packet = pgm_txw_get(&source->txw, first + i);
        if (!packet)
            return false;
        const pgm_fragment *fragment = packet->fragment.total ? &packet->fragment : NULL;
        group->members[i] =
            pgm_member_symbol(pgm_tx_payload(packet), packet->length, fragment, packet->is_bundle);
        if (source->context->config->send_timestamps)
            pgm_put64(group->members[i].meta + PGM_META_SENT, pgm_tx_sent(packet));
        uint8_t facts = 0;
        if (packet->has_facts && pgm_tx_facts(source, packet, &facts))
            group->longest_facts = (uint8_t)pgm_max(group->longest_facts, facts);
        group->has_unequal_lengths |= packet->length != group->members[0].length;
        group->has_fragments |= fragment != NULL;
        group->has_bundles |= packet->is_bundle;
        group->longest = (uint16_t)pgm_max(group->longest, packet->length);
    }
    return true;
}

static void encode_facts(const pgm_source *source, const group *group, unsigned index,
                         uint8_t *coded)
{
    pgm_fec_symbol members[PGM_FEC_MAX_GROUP];
    for (unsigned i = 0; i < group->count; i++) {
        pgm_tx_packet *packet = pgm_txw_get(&source->txw, group->first + i);
        uint8_t length = 0;
        uint8_t *body = packet->has_facts ? pgm_tx_facts(source, packet, &length) : coded;
        members[i] = (pgm_fec_symbol){ .payload = body, .length = length };
    }
    pgm_fec_encode(source->context->config->fec_group, index, members, group->count,
                   &(pgm_fec_symbol){ .payload = coded, .length = group->longest_facts });
}

static pgm_parity *encode(pgm_source *source, const group *group, uint8_t type, unsigned index)
{
    const pgm_context *context = source->context;
    const unsigned k = context->config->fec_group;
    const size_t headroom =
        HEADROOM + (group->longest_facts ? PGM_FACTS_HEAD + (size_t)group->longest_facts : 0);
    const size_t size =
        pgm_trash_round(sizeof(pgm_parity) + headroom + group->longest + PGM_CODED_LENGTH_SIZE);
    pgm_parity *parity = pgm_trash_take(&source->txw.trash, size);
    if (!parity)
        return NULL;
    pgm_fec_symbol symbol = { .payload = parity->room + headroom, .length = group->longest };
    pgm_fec_encode(k, index, group->members, group->count, &symbol);

    pgm_packet packet;
    pgm_packet_begin(context, &packet, type, &context->tsi);
    packet.flags = PGM_OPT_PARITY;
    packet.is_private = group->has_bundles || group->count < k || context->config->fec_is_auto;
    packet.sqn = (uint32_t)group->first | (index & (k - 1));
    packet.trail = (uint32_t)source->txw.trail;
    packet.payload_length = group->longest;
    if (group->has_unequal_lengths) {
        packet.flags |= PGM_OPT_VAR_PKTLEN;
        memcpy(symbol.payload + group->longest, symbol.meta + PGM_META_LENGTH,
               PGM_CODED_LENGTH_SIZE);
        packet.payload_length += PGM_CODED_LENGTH_SIZE;
    }
    memcpy(packet.coded_fragment, symbol.meta, PGM_META_FRAGMENT_SIZE);
    packet.coded_bundle = symbol.meta[PGM_META_BUNDLE];
    packet.sent_ns = pgm_get64(symbol.meta + PGM_META_SENT);
    packet.parity_group = index >> __builtin_ctz(k);
    packet.current_group_size = group->count;
    packet.has = (group->has_fragments ? PGM_HAS_CODED_FRAGMENT : 0U) |
                 (group->has_bundles ? PGM_HAS_CODED_BUNDLE : 0U) |
                 (context->config->send_timestamps ? PGM_HAS_SENT : 0U) |
                 (index >= k ? PGM_HAS_PARITY_GRP : 0U) |
                 (group->count < k ? PGM_HAS_CURR_TGSIZE : 0U);
    uint8_t facts[PGM_MAX_FACTS];
    if (group->longest_facts > 0) {
        encode_facts(source, group, index, facts);
        packet.facts = facts;
        packet.facts_length = group->longest_facts;
        packet.has |= PGM_HAS_FACTS;
    }

    const size_t header = pgm_packet_header_size(&packet);
    if ((context->config->fec_is_auto || group->longest_facts > 0) &&
        header + packet.payload_length > pgm_packet_room(context)) {
        pgm_trash_put(&source->txw.trash, parity, size);
        return NULL;
    }
    *parity = (pgm_parity){ .after = group->first + group->count,
                            .block_size = size,
                            .start = symbol.payload - header,
                            .length = (uint16_t)(header + packet.payload_length) };
    pgm_packet_build(&packet, pgm_checksum(symbol.payload, packet.payload_length), parity->start);
    return parity;
}

void pgm_parity_discard(pgm_source *source, pgm_parity *parity)
{
    pgm_node_remove(&parity->link);
    pgm_trash_put(&source->txw.trash, parity, parity->block_size);
}

void pgm_parity_drop_waiting(pgm_source *source)
{
    const pgm_node *waiting = &source->proactive.waiting;
    for (pgm_node *link = pgm_chain_first(waiting); link;) {
        pgm_parity *parity = PGM_OWNER(link, pgm_parity, link);
        link = pgm_chain_after(waiting, link);
        pgm_parity_discard(source, parity);
    }
}

pgm_parity *pgm_parity_for_repair(pgm_source *source, uint64_t first)
{
    const pgm_config *config = source->context->config;
    group group;
    if (!pgm_parity_policy_serves(source) || !gather(source, first, config->fec_group, &group))
        return NULL;
    pgm_tx_packet *packet = pgm_txw_get(&source->txw, first);
    const unsigned indexes = PGM_FEC_MAX_BLOCK - config->fec_group;
    const unsigned most_proactive =
        config->fec_is_auto ? config->fec_group / 2 : config->fec_proactive;
    const unsigned index = (most_proactive + packet->parity_next) % indexes;
    packet->parity_next = (uint8_t)((packet->parity_next + 1U) % indexes);
    return encode(source, &group, PGM_RDATA, index);
}

/* In a slow stream each packet ends up alone, and must not draw a whole group's parity. Nor does
 * fec=auto ever add more than half. */
static uint64_t count_proactive(pgm_source *source, uint64_t unprotected)
{
    const pgm_config *config = source->context->config;
    const uint64_t count = pgm_min(source->parity.proactive, unprotected);
    if (!config->fec_is_auto)
        return pgm_min(count, PGM_FEC_MAX_BLOCK - config->fec_group);
    const uint64_t credit = pgm_min(source->proactive.credit + unprotected, config->fec_group);
    const uint64_t allowed = pgm_min(count, credit / 2);
    source->proactive.credit = credit - 2 * allowed;
    return allowed;
}

void pgm_parity_protect(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint64_t end = source->txw.end;
    const uint64_t unprotected = end - source->proactive.protected_end;
    source->proactive.protected_end = end;
    if (source->parity.proactive == 0 || unprotected == 0)
        return;
    const uint64_t first = (end - 1) & ~(uint64_t)(config->fec_group - 1);
    group group;
    if (!gather(source, first, (unsigned)(end - first), &group))
        return;
    const uint64_t count = count_proactive(source, unprotected);
    for (unsigned index = 0; index < count; index++) {
        pgm_parity *parity = encode(source, &group, PGM_ODATA, index);
        if (!parity)
            return;
        pgm_chain_append(&source->proactive.waiting, &parity->link);
        pgm_source_charge_data(source, source->context->ip_overhead + parity->length);
    }
}

uint64_t pgm_parity_deadline(const pgm_source *source)
{
    const pgm_context *context = source->context;
    if (source->parity.proactive == 0 || source->proactive.protected_end == source->txw.end ||
        pgm_source_unsent(source) > 0)
        return PGM_NEVER;
    /* Waiting for the rate limit is not being idle. */
    const uint64_t paid = pgm_max(
        pgm_max((uint64_t)source->data_rate.paid_until, (uint64_t)source->total_rate.paid_until),
        (uint64_t)source->pace.bucket.paid_until);
    return pgm_later(pgm_max(source->data_sent_at, paid), context->config->fec_delay);
}
