#include "protocol/send/packing.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"
#include "wire/checksum.h"

/* Takes up to `most` bytes that lie together, and stores how many in *length. */
static const uint8_t *read_span(pgm_pieces *from, size_t most, size_t *length)
{
    while (from->offset >= from->piece->iov_len)
        from->offset -= from->piece++->iov_len;
    const uint8_t *bytes = (const uint8_t *)from->piece->iov_base + from->offset;
    *length = pgm_min(most, from->piece->iov_len - from->offset);
    from->offset += *length;
    return bytes;
}

static bool needs_checksum(const pgm_source *source)
{
    return !source->context->link.keeps_packets_intact;
}

uint16_t pgm_pack_sum(const pgm_source *source, pgm_tx_packet *packet, size_t length)
{
    return needs_checksum(source) ? (uint16_t)pgm_checksum(pgm_tx_payload(packet), length) : 0;
}

uint16_t pgm_pack_copy(const pgm_source *source, pgm_pieces *from, uint8_t *to, size_t length)
{
    uint32_t sum = 0;
    for (size_t done = 0, step; done < length; done += step) {
        const uint8_t *bytes = read_span(from, length - done, &step);
        if (needs_checksum(source))
            sum = pgm_checksum_join(sum, pgm_checksum_copy(to + done, bytes, step), done);
        else
            memcpy(to + done, bytes, step);
    }
    return (uint16_t)sum;
}

/* Parity carries the longest facts of its group beside the longest payload. */
static size_t facts_cost(const pgm_source *source, const pgm_facts *facts)
{
    const size_t own = facts->has ? pgm_facts_size(facts) : 0;
    const size_t body =
        source->context->config->fec_group ? pgm_max(own, source->labels.widest) : own;
    return body ? PGM_FACTS_HEAD + body : 0;
}

static size_t less(size_t size, size_t cost)
{
    return size - pgm_min(size, cost);
}

/* The first option of a packet brings OPT_LENGTH with it. */
size_t pgm_pack_room(const pgm_source *source, size_t size, const pgm_facts *facts)
{
    const size_t cost = facts_cost(source, facts);
    if (cost == 0)
        return size;
    return less(size, cost + (pgm_data_options_size(source->context) ? 0 : PGM_OPTION_HEAD));
}

size_t pgm_source_whole_size(const pgm_source *source, const pgm_facts *facts)
{
    return pgm_pack_room(source, source->sizes.whole, facts);
}

size_t pgm_source_fragment_size(const pgm_source *source, const pgm_facts *facts)
{
    return less(source->sizes.fragment, facts_cost(source, facts));
}

pgm_tx_packet *pgm_pack_prepare(pgm_source *source, size_t options, size_t capacity,
                                const pgm_facts *facts)
{
    const size_t body = facts->has ? pgm_facts_size(facts) : 0;
    pgm_tx_packet *packet =
        pgm_txw_prepare(&source->txw, source->headroom + options + pgm_tx_facts_room(body),
                        capacity, pgm_source_keep_from(source));
    if (packet && body)
        pgm_tx_set_facts(source, packet, facts);
    return packet;
}

void pgm_pack_append(pgm_source *source, pgm_tx_packet *packet, size_t options)
{
    const pgm_context *context = source->context;
    const pgm_config *config = context->config;
    size_t bytes = source->packet_overhead + options + packet->length;
    if (packet->has_facts) {
        uint8_t body;
        pgm_tx_facts(source, packet, &body);
        source->labels.widest = pgm_max(source->labels.widest, body);
        bytes += PGM_FACTS_HEAD + (size_t)body +
                 (options || pgm_data_options_size(context) ? 0 : PGM_OPTION_HEAD);
    }
    pgm_source_charge_data(source, bytes);
    if (source->congestion)
        source->congestion->controller->charge(source->congestion, source->txw.end, bytes);
    if (config->min_rate)
        pgm_flight_charge(&source->flight, bytes, context->now);
    packet->stored_at = context->now;
    if (config->send_timestamps && !packet->is_bundle)
        pgm_tx_set_sent(packet, source->sent_ns);
    pgm_txw_append(&source->txw, packet);
    if (source->parity.proactive && (source->txw.end & (source->parity.stride - 1)) == 0)
        pgm_parity_protect(source);
}

bool pgm_pack_is_in_step(const pgm_source *source)
{
    const pgm_facts *next = &source->labels.next;
    const uint32_t sqn =
        source->partial.total ? source->partial.first_sqn : (uint32_t)source->txw.end;
    return next->has & PGM_FACT_HOP && next->hop.sqn == sqn && next->hop.ordinal == 0;
}
