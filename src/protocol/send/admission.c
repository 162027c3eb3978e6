#include "protocol/send/admission.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"

enum { MARK_SIZE = 2 * PGM_OPTION_HEAD };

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
    pgm_pieces from = { .piece = pieces, .offset = next->offset };
    while (next->offset < length) {
        const pgm_admission admission =
            enters_whole && next->offset > 0 ? PGM_ADMITTED : pgm_source_gate(source);
        const size_t taken = pgm_min(size, length - next->offset);
        const uint8_t pad = next->offset + taken == length ? pad_length : 0;
        const size_t options = PGM_FRAGMENT_OPTION + (size_t)pad;
        pgm_tx_packet *packet = admission == PGM_ADMITTED
                                    ? pgm_pack_prepare(source, options, taken, &source->labels.next)
                                    : NULL;
        if (!packet)
            return admission == PGM_ADMITTED ? PGM_ADMISSION_NO_MEMORY : admission;
        next->total = (uint32_t)length;
        packet->fragment = *next;
        packet->pad_length = pad;
        packet->length = (uint16_t)taken;
        packet->sum = pgm_pack_copy(source, &from, pgm_tx_payload(packet), taken);
        source->marks_data = true;
        pgm_pack_append(source, packet, PGM_OPTION_HEAD + options);
        next->offset += (uint32_t)taken;
    }
    next->total = 0;
    pgm_source_count_messages(source, 1);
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
    pgm_tx_packet *packet = pgm_pack_prepare(source, PGM_FRAGMENT_OPTION, 1, &labels.next);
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
    pgm_pack_append(source, packet, PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION);
    source->labels.widest = labels.widest;
    if (labels.next.has & PGM_FACT_POSITION)
        source->labels.next.position += gap->messages;
    return PGM_ADMITTED;
}

static void append_whole(pgm_source *source, pgm_tx_packet *packet, size_t length, uint32_t sum)
{
    packet->length = (uint16_t)length;
    packet->sum = (uint16_t)sum;
    pgm_pack_append(source, packet, source->marks_data && !packet->has_facts ? MARK_SIZE : 0);
    pgm_source_count_messages(source, 1);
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
    pgm_tx_packet *packet = pgm_pack_prepare(source, 0, length, &source->labels.next);
    if (!packet)
        return PGM_ADMISSION_NO_MEMORY;
    append_whole(
        source, packet, length,
        pgm_pack_copy(source, &(pgm_pieces){ .piece = pieces }, pgm_tx_payload(packet), length));
    return PGM_ADMITTED;
}

static pgm_admission offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length)
{
    if (source->partial.total == 0 && pgm_source_is_for_bundle(source, length) &&
        !must_be_cut(source, length))
        return pgm_source_add_to_bundle(source, pieces, length);
    pgm_source_close_bundle(source);
    if (!pgm_pack_is_in_step(source))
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
    if (source->labels.next.has || pgm_source_is_for_bundle(source, length)) {
        const struct pgm_iovec piece = { pgm_tx_payload(packet), length };
        source->backlog.passes_limits = true;
        const pgm_admission admission =
            pgm_source_is_for_bundle(source, length) && !source->tapped.tap
                ? pgm_source_add_to_bundle(source, &piece, length)
                : pgm_source_offer(source, &piece, length);
        source->backlog.passes_limits = false;
        pgm_source_abandon_message(source);
        pgm_txw_discard(&source->txw, packet);
        return admission;
    }
    pgm_source_close_bundle(source);
    append_whole(source, packet, length, pgm_pack_sum(source, packet, length));
    return PGM_ADMITTED;
}
