#include "protocol/send/admission.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"
#include "wire/bundle.h"
#include "wire/checksum.h"

enum { MARK_SIZE = 2 * PGM_OPTION_HEAD, JOURNAL_RETRY_US = 1000 };

/* A position in a message that is in pieces. */
typedef struct reader {
    const struct pgm_iovec *piece;
    size_t offset;
} reader;

/* Takes up to `most` bytes that lie together, and stores how many in *length. */
static const uint8_t *read_span(reader *from, size_t most, size_t *length)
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

static uint16_t sum_of(const pgm_source *source, pgm_tx_packet *packet, size_t length)
{
    return needs_checksum(source) ? (uint16_t)pgm_checksum(pgm_tx_payload(packet), length) : 0;
}

/* Returns the checksum of what it copied. */
static uint16_t read_into(const pgm_source *source, reader *from, uint8_t *to, size_t length)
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

pgm_admission pgm_source_gate(pgm_source *source)
{
    const pgm_context *context = source->context;
    if (source->backlog.passes_limits)
        return PGM_ADMITTED;
    if (source->spread.is_awaited) {
        source->resume_at = pgm_spread_deadline(source);
        return PGM_WAIT_FOR_RECEIVERS;
    }
    const uint64_t pace_wait =
        source->pace.rate ? pgm_pace_admission_wait(&source->pace, context->now) : 0;
    const pgm_tapped *tapped = &source->tapped;
    if (pgm_source_sendable(source) >= (tapped->tap ? PGM_MAX_UNWRITTEN : PGM_MAX_UNSENT) &&
        pace_wait == 0)
        return PGM_WAIT_FOR_OUTPUT;
    if (tapped->tap && source->txw.end - tapped->written_end >= tapped->most_unwritten) {
        source->resume_at = context->now + JOURNAL_RETRY_US;
        return PGM_WAIT_FOR_JOURNAL;
    }
    const uint64_t total_wait = pgm_bucket_wait(&source->total_rate, context->now);
    if (total_wait)
        source->rations.data_waits_until = total_wait + PGM_BUCKET_DEPTH_US;
    source->resume_at = pgm_max(pgm_bucket_wait(&source->data_rate, context->now), total_wait);
    if (source->resume_at)
        return PGM_WAIT_FOR_RATE;
    if (context->config->flow)
        source->resume_at = pgm_flow_wait(&source->flow);
    const bool is_held_by_flow = source->resume_at != 0;
    if (source->resume_at == 0 && source->congestion)
        source->resume_at =
            source->congestion->controller->wait(source->congestion, source->txw.end);
    if (source->resume_at == 0 && source->congestion)
        source->resume_at = pgm_flight_wait(source);
    if (source->resume_at == 0)
        source->resume_at = pace_wait;
    if (source->resume_at == 0)
        return PGM_ADMITTED;
    source->was_held_by_flow = is_held_by_flow;
    return PGM_WAIT_FOR_RECEIVERS;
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
static size_t room_beside(const pgm_source *source, size_t size, const pgm_facts *facts)
{
    const size_t cost = facts_cost(source, facts);
    if (cost == 0)
        return size;
    return less(size, cost + (pgm_data_options_size(source->context) ? 0 : PGM_OPTION_HEAD));
}

size_t pgm_source_whole_size(const pgm_source *source, const pgm_facts *facts)
{
    return room_beside(source, source->sizes.whole, facts);
}

size_t pgm_source_fragment_size(const pgm_source *source, const pgm_facts *facts)
{
    return less(source->sizes.fragment, facts_cost(source, facts));
}

static pgm_tx_packet *prepare(pgm_source *source, size_t options, size_t capacity,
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

static void count_messages(pgm_source *source, size_t count)
{
    source->context->stats->messages_sent += count;
    pgm_labels_pass(&source->labels, count);
}

/* `options` counts the bytes of those that only some packets carry. */
static void append(pgm_source *source, pgm_tx_packet *packet, size_t options)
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

static size_t delays_size(const pgm_open_bundle *bundle)
{
    return bundle->delay_size * bundle->count;
}

/* What follows the messages and their padding. */
static size_t tail_size(const pgm_open_bundle *bundle)
{
    return pgm_table_length(&bundle->table) + delays_size(bundle);
}

uint64_t pgm_source_bundle_wait(const pgm_source *source)
{
    const uint64_t now = source->context->now;
    return pgm_max(pgm_bucket_wait(&source->data_rate, now),
                   pgm_bucket_wait(&source->total_rate, now));
}

void pgm_source_close_bundle(pgm_source *source)
{
    pgm_tx_packet *packet = source->bundle.packet;
    if (!packet)
        return;
    source->bundle.packet = NULL;
    /* Messages that left one by one may use up a rate that has room for them all in bundles. */
    source->bundle.may_open_early = !source->context->config->bundle_waits &&
                                    source->bundle.length < source->bundle.size &&
                                    pgm_source_bundle_wait(source) == 0;
    pgm_bundle_write_prefix(pgm_tx_payload(packet), source->bundle.count);
    const size_t delays = delays_size(&source->bundle);
    if (delays > 0)
        memmove(pgm_tx_payload(packet) + source->bundle.length - delays,
                pgm_tx_payload(packet) + source->bundle.size - delays, delays);
    const pgm_open_table *table = &source->bundle.table;
    if (table->row_size > 0)
        memcpy(pgm_tx_payload(packet) + source->bundle.length - tail_size(&source->bundle),
               table->rows - table->topics_length, pgm_table_length(table));
    packet->is_bundle = true;
    packet->length = (uint16_t)source->bundle.length;
    packet->sum = sum_of(source, packet, packet->length);
    append(source, pgm_txw_fit(&source->txw, packet), 0);
}

/* Only packets of equal size share a system call, which is worth some padding. */
static void close_full_bundle(pgm_source *source)
{
    const size_t slack = source->bundle.size - source->bundle.length;
    if (slack <= source->bundle.size / 4) {
        memset(pgm_tx_payload(source->bundle.packet) + source->bundle.length -
                   tail_size(&source->bundle),
               0, slack);
        source->bundle.length += slack;
    }
    pgm_source_close_bundle(source);
}

/* With no room for even half of another such message, a bundle need not wait for one. */
static bool is_nearly_full(size_t used, size_t size, size_t length)
{
    return used + PGM_BUNDLE_PREFIX + length > size + length / 2;
}

size_t pgm_source_extend_bundle(pgm_source *source, const struct pgm_iovec *messages, size_t count)
{
    if (!source->bundle.packet || source->bundle.delay_size || source->bundle.table.row_size)
        return 0;
    uint8_t *payload = pgm_tx_payload(source->bundle.packet);
    const size_t size = source->bundle.size;
    const size_t longest = pgm_min(size, source->sizes.message);
    size_t used = source->bundle.length;
    size_t taken = 0;
    for (; taken < count; taken++) {
        const size_t length = messages[taken].iov_len;
        const size_t after = used + PGM_BUNDLE_PREFIX + length;
        if (!messages[taken].iov_base || length > longest || after > size ||
            is_nearly_full(after, size, length))
            break;
        pgm_bundle_write_prefix(payload + used, length);
        memcpy(payload + used + PGM_BUNDLE_PREFIX, messages[taken].iov_base, length);
        used = after;
    }
    pgm_tap *tap = source->tapped.tap;
    for (const size_t kept = tap ? tap->take_each(tap, messages, taken) : taken; taken > kept;)
        used -= PGM_BUNDLE_PREFIX + messages[--taken].iov_len;
    source->bundle.length = used;
    source->bundle.count += taken;
    count_messages(source, taken);
    return taken;
}

static size_t bundle_size(const pgm_source *source, const pgm_facts *facts)
{
    const size_t room = room_beside(source, source->sizes.bundle, facts);
    const size_t wanted = source->context->config->bundle_size;
    return wanted ? pgm_min(wanted, room) : room;
}

static bool open_bundle(pgm_source *source)
{
    pgm_open_bundle *bundle = &source->bundle;
    if (!pgm_table_open(&bundle->table, &source->labels, source->sizes.bundle))
        return false;
    bundle->size = bundle_size(source, &bundle->table.facts);
    bundle->packet = prepare(source, 0, bundle->size, &bundle->table.facts);
    bundle->length = PGM_BUNDLE_PREFIX;
    bundle->count = 0;
    bundle->opened_at = source->context->now;
    return bundle->packet != NULL;
}

static size_t need_in_bundle(const pgm_source *source, size_t length)
{
    const pgm_open_bundle *bundle = &source->bundle;
    const pgm_facts *next = &source->labels.next;
    return PGM_BUNDLE_PREFIX + length + bundle->delay_size +
           (next->has | bundle->table.facts.has ? pgm_table_need(&bundle->table, next) : 0);
}

/* Starts a message for which the open bundle has `needed` bytes, and returns where its data goes.
 */
static uint8_t *place_in_bundle(pgm_source *source, size_t length, size_t needed)
{
    pgm_open_bundle *bundle = &source->bundle;
    uint8_t *at = pgm_tx_payload(bundle->packet) + bundle->length - tail_size(bundle);
    if (bundle->table.row_size > 0)
        pgm_table_add(&bundle->table, &source->labels.next);
    if (bundle->delay_size)
        pgm_tx_stamp_bundled(bundle->packet, bundle->size, bundle->count, source->sent_ns);
    pgm_bundle_write_prefix(at, length);
    bundle->length += needed;
    bundle->count++;
    count_messages(source, 1);
    return at + PGM_BUNDLE_PREFIX;
}

bool pgm_source_slip_into_bundle(pgm_source *source, const void *data, size_t length)
{
    const pgm_open_bundle *bundle = &source->bundle;
    if (!bundle->packet || !data || length > source->sizes.message || source->tapped.tap)
        return false;
    const size_t needed = need_in_bundle(source, length);
    if (bundle->length + needed > bundle->size ||
        is_nearly_full(bundle->length + needed, bundle->size, length))
        return false;
    memcpy(place_in_bundle(source, length, needed), data, length);
    return true;
}

static pgm_admission add_to_bundle(pgm_source *source, const struct pgm_iovec *piece, size_t length)
{
    size_t needed = need_in_bundle(source, length);
    if (source->bundle.packet && source->bundle.length + needed > source->bundle.size)
        close_full_bundle(source);
    if (!source->bundle.packet) {
        const pgm_admission admission = pgm_source_gate(source);
        if (admission != PGM_ADMITTED &&
            !(admission == PGM_WAIT_FOR_RATE && source->bundle.may_open_early))
            return admission;
        if (!open_bundle(source))
            return PGM_ADMISSION_NO_MEMORY;
        needed = need_in_bundle(source, length);
    }
    uint8_t *at = place_in_bundle(source, length, needed);
    for (size_t done = 0; done < length; done += piece++->iov_len) {
        if (piece->iov_len > 0)
            memcpy(at + done, piece->iov_base, piece->iov_len);
    }
    if (is_nearly_full(source->bundle.length, source->bundle.size, length))
        close_full_bundle(source);
    return PGM_ADMITTED;
}

/* How to cut a message. With batching, all fragments come out the same size on the wire, the last
 * one padded, so that a run of packets need not end with each message. */
static size_t plan_fragments(const pgm_source *source, size_t length, uint8_t *pad_length)
{
    const size_t full = pgm_max(pgm_source_fragment_size(source, &source->labels.next), 1);
    const size_t count = (length + full - 1) / full;
    *pad_length = 0;
    if (!source->context->config->batch)
        return full;
    for (size_t size = (length + count - 1) / count; size <= full; size++) {
        const size_t slack = size * count - length;
        if (slack > PGM_MAX_PAD || slack >= size)
            break;
        if (slack == 0 || slack >= PGM_OPTION_HEAD) {
            *pad_length = (uint8_t)slack;
            return size;
        }
    }
    return full;
}

static pgm_admission add_fragments(pgm_source *source, const struct pgm_iovec *pieces,
                                   size_t length)
{
    pgm_fragment *next = &source->partial;
    if (next->total == 0)
        *next = (pgm_fragment){ .first_sqn = (uint32_t)source->txw.end };
    uint8_t pad_length;
    const size_t size = plan_fragments(source, length, &pad_length);
    const bool enters_whole = length <= PGM_MAX_FRAGMENTS * size;
    reader from = { .piece = pieces, .offset = next->offset };
    while (next->offset < length) {
        const pgm_admission admission =
            enters_whole && next->offset > 0 ? PGM_ADMITTED : pgm_source_gate(source);
        const size_t taken = pgm_min(size, length - next->offset);
        const uint8_t pad = next->offset + taken == length ? pad_length : 0;
        const size_t options = PGM_FRAGMENT_OPTION + (size_t)pad;
        pgm_tx_packet *packet = admission == PGM_ADMITTED
                                    ? prepare(source, options, taken, &source->labels.next)
                                    : NULL;
        if (!packet)
            return admission == PGM_ADMITTED ? PGM_ADMISSION_NO_MEMORY : admission;
        next->total = (uint32_t)length;
        packet->fragment = *next;
        packet->pad_length = pad;
        packet->length = (uint16_t)taken;
        packet->sum = read_into(source, &from, pgm_tx_payload(packet), taken);
        source->marks_data = true;
        append(source, packet, PGM_OPTION_HEAD + options);
        next->offset += (uint32_t)taken;
    }
    next->total = 0;
    count_messages(source, 1);
    return PGM_ADMITTED;
}

void pgm_source_abandon_message(pgm_source *source)
{
    if (source->partial.total)
        pgm_labels_pass(&source->labels, 1);
    source->partial.total = 0;
}

void pgm_source_number_from(pgm_source *source, uint64_t stream, uint64_t position)
{
    pgm_facts *next = &source->labels.next;
    const bool is_new_stream = stream && stream != next->stream;
    if (is_new_stream || (position != next->position && !(next->has & PGM_FACT_SPARSE)))
        pgm_source_close_bundle(source);
    if (source->txw.end == source->first_sqn && !source->bundle.packet)
        source->labels.first_position = position;
    next->has |= PGM_FACT_POSITION | (stream ? PGM_FACT_STREAM : 0);
    next->stream = stream ? stream : next->stream;
    next->position = position;
}

uint64_t pgm_source_next_position(const pgm_source *source)
{
    return source->labels.next.position;
}

/* It is the second half of a message that has no first, so any receiver takes it for a loss. */
pgm_admission pgm_source_declare_gap(pgm_source *source, const pgm_declared_gap *gap)
{
    pgm_source_close_bundle(source);
    const pgm_admission admission = pgm_source_gate(source);
    if (admission != PGM_ADMITTED)
        return admission;
    pgm_labels labels = source->labels;
    pgm_labels_set_topic(&labels, NULL, 0);
    labels.next.has |= PGM_FACT_GAP;
    labels.next.gap = *gap;
    pgm_tx_packet *packet = prepare(source, PGM_FRAGMENT_OPTION, 1, &labels.next);
    if (!packet)
        return PGM_ADMISSION_NO_MEMORY;
    if (source->tapped.tap && !source->tapped.tap->take_gap(source->tapped.tap, gap)) {
        pgm_txw_discard(&source->txw, packet);
        return PGM_ADMISSION_NO_MEMORY;
    }
    packet->fragment =
        (pgm_fragment){ .first_sqn = (uint32_t)source->txw.end - 1, .offset = 1, .total = 2 };
    packet->length = 1;
    *pgm_tx_payload(packet) = 0;
    source->marks_data = true;
    /* Gaps are rare, and must not take room from all later data. */
    append(source, packet, PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION);
    source->labels.widest = labels.widest;
    if (labels.next.has & PGM_FACT_POSITION)
        source->labels.next.position += gap->messages;
    return PGM_ADMITTED;
}

static void append_whole(pgm_source *source, pgm_tx_packet *packet, size_t length, uint32_t sum)
{
    packet->length = (uint16_t)length;
    packet->sum = (uint16_t)sum;
    append(source, packet, source->marks_data && !packet->has_facts ? MARK_SIZE : 0);
    count_messages(source, 1);
}

static bool is_for_bundle(const pgm_source *source, size_t length)
{
    const pgm_open_bundle *bundle = &source->bundle;
    if (!source->context->config->bundle || bundle->is_bypassed)
        return false;
    const size_t framed = length + (size_t)2 * PGM_BUNDLE_PREFIX + bundle->delay_size;
    const pgm_facts facts = pgm_labels_for_bundle(&source->labels);
    const size_t topic = source->labels.next.topic_length;
    return framed + pgm_row_size(facts.has) + (topic ? 1 + topic : 0) <=
           bundle_size(source, &facts);
}

static bool must_be_cut(const pgm_source *source, size_t length)
{
    const pgm_facts *facts = &source->labels.next;
    if (length + PGM_FACTS_HEAD + PGM_MAX_FACTS <= source->sizes.fragment)
        return false;
    const size_t whole = pgm_source_whole_size(source, facts);
    if (length > whole)
        return true;
    if (!source->marks_data || length <= pgm_source_fragment_size(source, facts))
        return false;
    /* The parity of a group that holds a fragment carries that option, whatever its longest member.
     */
    if (source->parity.is_automatic && (source->parity.proactive || source->parity.is_on_demand))
        return true;
    return !facts->has && !source->congestion && !source->context->config->send_timestamps &&
           length + MARK_SIZE > whole;
}

static pgm_admission add_alone(pgm_source *source, const struct pgm_iovec *pieces, size_t length)
{
    if (source->partial.total || must_be_cut(source, length))
        return add_fragments(source, pieces, length);

    const pgm_admission admission = pgm_source_gate(source);
    if (admission != PGM_ADMITTED)
        return admission;
    pgm_tx_packet *packet = prepare(source, 0, length, &source->labels.next);
    if (!packet)
        return PGM_ADMISSION_NO_MEMORY;
    append_whole(source, packet, length,
                 read_into(source, &(reader){ .piece = pieces }, pgm_tx_payload(packet), length));
    return PGM_ADMITTED;
}

/* While a relay's packets keep the numbers that they had on its input, their hops go without
 * saying, and so a full packet still fits. */
static bool is_in_step(const pgm_source *source)
{
    const pgm_facts *next = &source->labels.next;
    const uint32_t sqn =
        source->partial.total ? source->partial.first_sqn : (uint32_t)source->txw.end;
    return next->has & PGM_FACT_HOP && next->hop.sqn == sqn && next->hop.ordinal == 0;
}

/* Being in step, it needs no hops, and so its table stays as it is. */
static pgm_facts facts_of_adopted(const pgm_source *source, unsigned has)
{
    pgm_facts facts = pgm_labels_for_bundle(&source->labels);
    facts.has = (uint8_t)((facts.has & ~(unsigned)(PGM_FACT_HOP | PGM_FACT_TOPIC)) |
                          (has & PGM_FACT_TOPIC));
    return facts;
}

bool pgm_source_can_adopt_bundle(const pgm_source *source, size_t length, unsigned has,
                                 bool has_delays)
{
    const pgm_config *config = source->context->config;
    if (source->bundle.packet || !is_in_step(source) || !config->bundle || config->bundle_waits ||
        has_delays != config->send_timestamps || length > source->sizes.message)
        return false;
    const pgm_facts facts = facts_of_adopted(source, has);
    return !((has | facts.has) & (PGM_FACT_HOP | PGM_FACT_SPARSE)) &&
           length <= bundle_size(source, &facts);
}

pgm_admission pgm_source_adopt_bundle(pgm_source *source, const uint8_t *payload, size_t length,
                                      unsigned has)
{
    const pgm_admission admission = pgm_source_gate(source);
    if (admission != PGM_ADMITTED)
        return admission;
    const pgm_facts facts = facts_of_adopted(source, has);
    pgm_tx_packet *packet = prepare(source, 0, length, &facts);
    if (!packet)
        return PGM_ADMISSION_NO_MEMORY;
    const struct pgm_iovec piece = { (void *)payload, length };
    packet->is_bundle = true;
    packet->length = (uint16_t)length;
    packet->sum = read_into(source, &(reader){ .piece = &piece }, pgm_tx_payload(packet), length);
    if (source->context->config->send_timestamps)
        pgm_tx_set_sent(packet, source->sent_ns);
    append(source, packet, 0);
    count_messages(source, pgm_bundle_read_prefix(payload));
    return PGM_ADMITTED;
}

static pgm_admission offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length)
{
    if (source->partial.total == 0 && is_for_bundle(source, length) && !must_be_cut(source, length))
        return add_to_bundle(source, pieces, length);
    pgm_source_close_bundle(source);
    if (!is_in_step(source))
        return add_alone(source, pieces, length);
    source->labels.next.has &= (uint8_t)~PGM_FACT_HOP;
    const pgm_admission admission = add_alone(source, pieces, length);
    source->labels.next.has |= PGM_FACT_HOP;
    return admission;
}

pgm_admission pgm_source_offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length)
{
    pgm_tap *tap = source->tapped.tap;
    const bool is_for_tap = tap && source->partial.total == 0;
    if (is_for_tap && !tap->make_room(tap, length))
        return PGM_ADMISSION_NO_MEMORY;
    const pgm_admission admission = offer(source, pieces, length);
    if (is_for_tap && (admission == PGM_ADMITTED || source->partial.total > 0))
        tap->take(tap, pieces, length);
    return admission;
}

void pgm_source_end_reservation(pgm_source *source)
{
    if (source->reserved)
        pgm_txw_discard(&source->txw, source->reserved);
    source->reserved = NULL;
}

pgm_admission pgm_source_reserve(pgm_source *source, size_t length, void **buffer)
{
    pgm_source_end_reservation(source);
    const pgm_admission admission = pgm_source_gate(source);
    if (admission != PGM_ADMITTED)
        return admission;
    source->reserved =
        pgm_txw_prepare_aside(&source->txw, source->headroom, length, pgm_source_keep_from(source));
    if (!source->reserved)
        return PGM_ADMISSION_NO_MEMORY;
    source->reserved->length = (uint16_t)length;
    *buffer = pgm_tx_payload(source->reserved);
    return PGM_ADMITTED;
}

pgm_admission pgm_source_commit(pgm_source *source, size_t length)
{
    pgm_tx_packet *packet = source->reserved;
    source->reserved = NULL;
    /* The reservation cannot lie in the bundle itself, which a timer may send at any moment. Nor
     * can it know its facts, since other threads may send in between. */
    if (source->labels.next.has || is_for_bundle(source, length)) {
        const struct pgm_iovec piece = { pgm_tx_payload(packet), length };
        source->backlog.passes_limits = true;
        const pgm_admission admission = is_for_bundle(source, length) && !source->tapped.tap
                                            ? add_to_bundle(source, &piece, length)
                                            : pgm_source_offer(source, &piece, length);
        source->backlog.passes_limits = false;
        pgm_source_abandon_message(source);
        pgm_txw_discard(&source->txw, packet);
        return admission;
    }
    pgm_source_close_bundle(source);
    append_whole(source, packet, length, sum_of(source, packet, length));
    return PGM_ADMITTED;
}
