#include "protocol/send/output.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"

static pgm_outgoing to_group(const uint8_t *bytes, size_t length, uint8_t flags)
{
    return (pgm_outgoing){
        .bytes = bytes, .length = (uint16_t)length, .flags = flags, .path = PGM_ALL_PATHS
    };
}

/* Adds an option that the packet can do without, unless the packet would outgrow the MTU. */
static void add_if_it_fits(const pgm_context *context, pgm_packet *header, uint32_t option)
{
    header->has |= option;
    if (pgm_packet_header_size(header) + header->payload_length > pgm_packet_room(context))
        header->has &= ~option;
}

static pgm_outgoing build(pgm_source *source, uint8_t type, uint64_t sqn, pgm_tx_packet *packet)
{
    const pgm_context *context = source->context;
    pgm_packet *header = &source->header;
    pgm_packet_begin(context, header, type, &context->tsi);
    header->is_private = packet->is_bundle;
    header->sqn = (uint32_t)sqn;
    header->trail = (uint32_t)source->txw.trail;
    /* libpgm marks no first packet, so receivers take a window that holds only 0 for a beginning.
     */
    if (header->sqn == 0 && header->trail == 0 && sqn != source->first_sqn)
        header->trail--;
    header->payload_length = packet->length;
    if (packet->fragment.total) {
        header->has = PGM_HAS_FRAGMENT | (packet->pad_length ? PGM_HAS_PAD : 0U);
        header->fragment = packet->fragment;
        header->pad_length = packet->pad_length;
    }
    if (context->config->send_timestamps) {
        header->has |= PGM_HAS_SENT;
        header->sent_ns = pgm_tx_sent(packet);
    }
    if (packet->has_facts) {
        header->has |= PGM_HAS_FACTS;
        header->facts = pgm_tx_facts(source, packet, &header->facts_length);
    }
    if (source->congestion)
        source->congestion->controller->stamp(source->congestion, header, source->collected_bytes);
    if (sqn == source->first_sqn)
        add_if_it_fits(context, header, PGM_HAS_SYN);
    /* Once OpenPGM has discarded a fragment, it loses all data that carries no option. */
    if (source->marks_data && header->has == 0 && !packet->is_bundle) {
        header->pad_length = PGM_OPTION_HEAD;
        add_if_it_fits(context, header, PGM_HAS_PAD);
    }
    const size_t size = header->has ? pgm_packet_header_size(header) : PGM_DATA_HEADER_SIZE;
    uint8_t *start = pgm_tx_payload(packet) - size;
    header->pace.sent += (uint32_t)(context->ip_overhead + size + packet->length);
    pgm_packet_build(header, packet->sum, start);
    return to_group(start, size + packet->length, type == PGM_RDATA ? PGM_OUT_ROUTER_ALERT : 0);
}

/* Packets leave as a run only if they have the very same `to`. */
static void address_repairs(pgm_source *source)
{
    const pgm_recipients *shared = NULL;
    for (size_t i = 0; i < source->repairs.staged_count; i++) {
        const pgm_recipients *own = &source->repairs.staged[i].recipients;
        shared = shared && pgm_recipients_equal(shared, own) ? shared : own;
        source->collected[i].to = shared->guest.family ? &shared->guest : NULL;
        source->collected[i].flags |= shared->flags;
    }
}

static void note_collected(pgm_source *source, size_t index)
{
    source->collected_bytes += source->context->ip_overhead + source->collected[index].length;
}

static size_t collect_repairs(pgm_source *source)
{
    if (source->context->config->txw_age)
        pgm_source_trim(source);
    pgm_repair_stage(source);
    size_t count = 0;
    for (size_t i = 0; i < source->repairs.staged_count; i++) {
        const pgm_staged_repair repair = source->repairs.staged[i];
        pgm_tx_packet *packet = pgm_txw_get(&source->txw, repair.sqn);
        if (!packet && !repair.parity)
            continue;
        source->repairs.staged[count] = repair;
        source->collected[count++] =
            repair.parity
                ? to_group(repair.parity->start, repair.parity->length, PGM_OUT_ROUTER_ALERT)
                : build(source, PGM_RDATA, repair.sqn, packet);
        source->collected[count - 1].needed_by = repair.needed_by;
        note_collected(source, count - 1);
    }
    return source->repairs.staged_count = count;
}

static pgm_parity *parity_due(pgm_node *link, uint64_t sqn)
{
    pgm_parity *parity = PGM_OWNER(link, pgm_parity, link);
    return parity && parity->after <= sqn ? parity : NULL;
}

size_t pgm_source_collect(pgm_source *source, size_t data_limit)
{
    source->collected_bytes = 0;
    size_t count = collect_repairs(source);
    address_repairs(source);
    const uint64_t repair_bytes = source->collected_bytes;
    uint64_t sqn = source->sent_end;
    const uint64_t end = sqn + pgm_min(data_limit, pgm_source_sendable(source));
    pgm_node *link = pgm_chain_first(&source->proactive.waiting);
    const size_t allowance = pgm_pace_allowance(&source->pace, source->context->now);
    for (; count < PGM_MAX_COLLECTED && source->collected_bytes - repair_bytes < allowance;
         note_collected(source, count - 1)) {
        const pgm_parity *parity = parity_due(link, sqn);
        if (parity) {
            source->collected[count++] = to_group(parity->start, parity->length, 0);
            link = pgm_chain_after(&source->proactive.waiting, link);
        } else if (sqn < end) {
            source->collected[count++] =
                build(source, PGM_ODATA, sqn, pgm_txw_get(&source->txw, sqn));
            sqn++;
        } else {
            break;
        }
    }
    return count;
}

static void note_repairs_sent(pgm_source *source, size_t count)
{
    struct pgm_socket_stats *stats = source->context->stats;
    for (size_t i = 0; i < count; i++) {
        stats->repair_bytes_sent += source->context->ip_overhead + source->collected[i].length;
        if (source->repairs.staged[i].parity) {
            stats->parity_sent++;
            pgm_parity_discard(source, source->repairs.staged[i].parity);
        }
    }
    stats->repairs_sent += count;
    source->repairs.staged_count -= count;
    memmove(source->repairs.staged, source->repairs.staged + count,
            source->repairs.staged_count * sizeof *source->repairs.staged);
}

static void charge_pace(pgm_source *source, size_t first, size_t end)
{
    const pgm_context *context = source->context;
    size_t bytes = 0;
    for (size_t i = first; i < end; i++)
        bytes += context->ip_overhead + source->collected[i].length;
    pgm_pace_charge_data(&source->pace, bytes, context->now);
    /* Admission does not count every option to the byte. */
    if (pgm_source_unsent(source) == 0 && !pgm_chain_first(&source->proactive.waiting))
        source->pace.unsent_bytes = 0;
}

/* A controller finds its pace from the data that arrives. Were these to come out of that pace, less
 * data would arrive, and the pace would follow it down. */
void pgm_source_sent_control(pgm_source *source, const pgm_outgoing *packets, size_t count)
{
    const pgm_context *context = source->context;
    if (source->pace.rate == 0 || source->pace.rate != source->relief.pace)
        return;
    for (size_t i = 0; i < count; i++) {
        if (packets[i].path == 0 || packets[i].path == PGM_ALL_PATHS)
            pgm_pace_charge_control(&source->pace, context->ip_overhead + packets[i].length,
                                    context->config->mtu, context->now);
    }
}

static void log_repairs(pgm_source *source, size_t count)
{
    uint64_t sent_bytes = source->congestion ? source->congestion->sent_bytes : 0;
    for (size_t i = 0; i < pgm_min(count, source->repairs.staged_count); i++) {
        const size_t bytes = source->context->ip_overhead + source->collected[i].length;
        pgm_routing_note_sent(&source->routing, &source->repairs.staged[i].recipients,
                              source->tally + i, sent_bytes, bytes);
        sent_bytes += bytes;
    }
}

void pgm_source_sent(pgm_source *source, size_t count)
{
    struct pgm_socket_stats *stats = source->context->stats;
    if (source->spread.slice > 0 && !pgm_spread_is_unfinished(&source->spread))
        pgm_spread_begin(source, count);
    log_repairs(source, count);
    source->tally += count;
    for (size_t i = 0; source->congestion && i < count; i++)
        source->congestion->sent_bytes +=
            source->context->ip_overhead + source->collected[i].length;
    const size_t repairs = pgm_min(count, source->repairs.staged_count);
    if (repairs > 0)
        note_repairs_sent(source, repairs);

    const uint64_t first = source->sent_end;
    for (size_t i = repairs; i < count; i++) {
        pgm_parity *parity =
            parity_due(pgm_chain_first(&source->proactive.waiting), source->sent_end);
        if (parity) {
            stats->parity_sent++;
            pgm_parity_discard(source, parity);
        } else {
            stats->data_bytes_sent += pgm_txw_get(&source->txw, source->sent_end++)->length;
        }
    }
    if (source->pace.rate && count > repairs)
        charge_pace(source, repairs, count);
    if (source->sent_end == first)
        return;
    stats->data_packets_sent += source->sent_end - first;
    source->data_sent_at = source->context->now;
    if (first == source->first_sqn)
        source->spm.first_data_at = source->data_sent_at;
    pgm_roster_note_data(&source->roster, (size_t)(source->sent_end - first));
    pgm_spm_restart_heartbeat(source);
    if (source->congestion)
        source->congestion->controller->run(source->congestion, source->sent_end);
    pgm_source_trim(source);
}
