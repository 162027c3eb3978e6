#include "protocol/send/bundling.h"

#include "protocol/send/source.h"
#include "wire/bundle.h"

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
    packet->sum = pgm_pack_sum(source, packet, packet->length);
    pgm_pack_append(source, pgm_txw_fit(&source->txw, packet), 0);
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
    pgm_source_count_messages(source, taken);
    return taken;
}

static size_t bundle_size(const pgm_source *source, const pgm_facts *facts)
{
    const size_t room = pgm_pack_room(source, source->sizes.bundle, facts);
    const size_t wanted = source->context->config->bundle_size;
    return wanted ? pgm_min(wanted, room) : room;
}

static bool open_bundle(pgm_source *source)
{
    pgm_open_bundle *bundle = &source->bundle;
    if (!pgm_table_open(&bundle->table, &source->labels, source->sizes.bundle))
        return false;
    bundle->size = bundle_size(source, &bundle->table.facts);
    bundle->packet = pgm_pack_prepare(source, 0, bundle->size, &bundle->table.facts);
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
    pgm_source_count_messages(source, 1);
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

pgm_admission pgm_source_add_to_bundle(pgm_source *source, const struct pgm_iovec *piece,
                                       size_t length)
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

bool pgm_source_is_for_bundle(const pgm_source *source, size_t length)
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
    if (source->bundle.packet || !pgm_pack_is_in_step(source) || !config->bundle ||
        config->bundle_waits || has_delays != config->send_timestamps ||
        length > source->sizes.message)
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
    pgm_tx_packet *packet = pgm_pack_prepare(source, 0, length, &facts);
    if (!packet)
        return PGM_ADMISSION_NO_MEMORY;
    const struct pgm_iovec piece = { (void *)payload, length };
    packet->is_bundle = true;
    packet->length = (uint16_t)length;
    packet->sum =
        pgm_pack_copy(source, &(pgm_pieces){ .piece = &piece }, pgm_tx_payload(packet), length);
    if (source->context->config->send_timestamps)
        pgm_tx_set_sent(packet, source->sent_ns);
    pgm_pack_append(source, packet, 0);
    pgm_source_count_messages(source, pgm_bundle_read_prefix(payload));
    return PGM_ADMITTED;
}
