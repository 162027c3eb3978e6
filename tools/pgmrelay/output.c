#include "output.h"

#include "config/options.h"

typedef struct kept {
    GList link;
    bool is_token; /* and then the hop's number is that */
    pgm_parcel parcel;
    uint8_t bytes[];
} kept;

static size_t size_of(const pgm_parcel *parcel)
{
    return sizeof(kept) + parcel->facts.topic_length + parcel->length;
}

static kept *keep(relay_output *output, const pgm_parcel *parcel)
{
    const size_t topic_length = parcel->facts.topic_length;
    kept *copy = g_malloc(size_of(parcel));
    *copy = (kept){ .link.data = copy, .parcel = *parcel };
    if (topic_length > 0)
        copy->parcel.facts.topic = memcpy(copy->bytes, parcel->facts.topic, topic_length);
    if (parcel->length > 0)
        copy->parcel.data = memcpy(copy->bytes + topic_length, parcel->data, parcel->length);
    g_queue_push_tail_link(&output->queue, &copy->link);
    output->queue_bytes += size_of(parcel);
    return copy;
}

static void drop_first(relay_output *output)
{
    kept *first = g_queue_pop_head_link(&output->queue)->data;
    output->queue_bytes -= size_of(&first->parcel);
    g_free(first);
}

void output_drop_queue(relay_output *output)
{
    while (output->queue.length > 0)
        drop_first(output);
    output->overflow.has = 0;
}

static void count_as_lost(relay_output *output, const pgm_facts *facts)
{
    pgm_facts *overflow = &output->overflow;
    const bool is_gap = facts->has & PGM_FACT_GAP;
    const uint64_t messages = is_gap ? facts->gap.messages : 1;
    if (!overflow->has)
        *overflow = (pgm_facts){ .has = (uint8_t)(PGM_FACT_GAP | (facts->has & PGM_FACT_SPARSE)),
                                 .position = facts->position,
                                 .stream = facts->stream,
                                 .gap = { .causes = PGM_LOSS_OVERFLOW, .is_exact = true } };
    overflow->hop = facts->hop;
    overflow->gap.messages += messages;
    if (overflow->position && facts->position) {
        const uint64_t span = facts->position + messages - overflow->position;
        overflow->gap.is_exact &= span == overflow->gap.messages;
        overflow->gap.messages = span;
    }
    overflow->gap.causes |= is_gap ? facts->gap.causes : 0;
    overflow->gap.is_exact &= !is_gap || facts->gap.is_exact;
    output->dropped += !is_gap;
    output->is_whole = false;
}

void output_take_end(relay_output *output, uint32_t end)
{
    if (!output->overflow.has)
        return;
    output->overflow.hop.sqn = end;
    keep(output, &(pgm_parcel){ .facts = output->overflow });
    output->overflow.has = 0;
}

void output_take_token(relay_output *output, uint32_t token)
{
    if (output->stage == OUTPUT_DONE)
        return;
    output_take_end(output, output->overflow.hop.sqn + 1);
    keep(output, &(pgm_parcel){ .facts.hop.sqn = token })->is_token = true;
    output_drain(output);
}

/* A gap ends with a packet of the input, so that the hops after it are as they would have been. */
static void keep_or_drop(relay_output *output, const pgm_parcel *parcel, bool may_drop)
{
    if (output->overflow.has && output->queue_bytes <= QUEUE_BYTES / 2 &&
        parcel->facts.hop.sqn != output->overflow.hop.sqn)
        output_take_end(output, parcel->facts.hop.sqn);
    if (!output->overflow.has && !(may_drop && output->queue_bytes >= QUEUE_BYTES)) {
        keep(output, parcel);
        return;
    }
    pgm_unpacker each;
    for (pgm_unpack_begin(&each, parcel); pgm_unpack(&each);)
        count_as_lost(output, &each.message.facts);
}

static size_t forward(relay_output *output, const pgm_parcel *parcels, size_t count)
{
    size_t sent = 0;
    if (output->stage == OUTPUT_SENDING && !output->yields && count > 0)
        (void)pgm_relay_forward(output->sock, parcels, count, &sent);
    output->has_unflushed |= sent > 0;
    return sent;
}

static void send_or_keep(relay_output *output, const pgm_parcel *parcels, size_t count,
                         bool may_drop)
{
    for (size_t i = output_is_idle(output) ? forward(output, parcels, count) : 0; i < count; i++)
        keep_or_drop(output, &parcels[i], may_drop);
}

static bool is_wanted(const relay_end *to, const pgm_facts *facts)
{
    return !to->topics || facts->has & PGM_FACT_GAP ||
           pgm_prefix_set_matches(to->topics, facts->topic, facts->topic_length);
}

/* For an output that has topics, or that bundles whatever it can. */
typedef struct choice {
    relay_output *output;
    bool may_drop;
    size_t count;
    pgm_parcel parcels[PARCELS_AT_ONCE];
} choice;

static void choose(choice *chosen, const pgm_parcel *parcel)
{
    const relay_end *to = chosen->output->to;
    if (!is_wanted(to, &parcel->facts))
        return;
    pgm_parcel *copy = &chosen->parcels[chosen->count++];
    *copy = *parcel;
    copy->facts.gap.is_exact &= !to->topics || parcel->facts.position == 0;
    copy->is_for_bundle |= to->finished.bundle;
    if (chosen->count < G_N_ELEMENTS(chosen->parcels))
        return;
    send_or_keep(chosen->output, chosen->parcels, chosen->count, chosen->may_drop);
    chosen->count = 0;
}

static void take_chosen(relay_output *output, const pgm_parcel *parcels, size_t count,
                        bool may_drop)
{
    choice chosen;
    chosen.output = output;
    chosen.may_drop = may_drop;
    chosen.count = 0;
    for (const pgm_parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        pgm_unpacker each;
        if (!output->to->topics || parcel->bundled == 0)
            choose(&chosen, parcel);
        else
            for (pgm_unpack_begin(&each, parcel); pgm_unpack(&each);)
                choose(&chosen, &each.message);
    }
    send_or_keep(output, chosen.parcels, chosen.count, may_drop);
}

void output_take(relay_output *output, const pgm_parcel *parcels, size_t count, bool may_drop)
{
    if (output->stage == OUTPUT_DONE)
        return;
    if (output->to->topics || output->to->finished.bundle)
        take_chosen(output, parcels, count, may_drop);
    else
        send_or_keep(output, parcels, count, may_drop);
}

bool output_drain(relay_output *output)
{
    const guint before = output->queue.length;
    while (output->stage == OUTPUT_SENDING && output->queue.head) {
        pgm_parcel parcels[PARCELS_AT_ONCE / 8];
        size_t count = 0;
        const GList *link = output->queue.head;
        for (; link && !((kept *)link->data)->is_token && count < G_N_ELEMENTS(parcels);
             link = link->next)
            parcels[count++] = ((kept *)link->data)->parcel;
        if (count == 0) {
            output->route.token = ((kept *)link->data)->parcel.facts.hop.sqn;
            pgm_relay_set_token(output->sock, output->route.token);
        }
        const size_t sent = count > 0 ? forward(output, parcels, count) : 1;
        for (size_t i = 0; i < sent; i++)
            drop_first(output);
        if (sent < count)
            break;
    }
    output_flush(output);
    return output->queue.length < before;
}

void output_flush(relay_output *output)
{
    if (!output->has_unflushed || output->queue.length > 0 || output->stage != OUTPUT_SENDING)
        return;
    output->has_unflushed = false;
    if (!output->to->finished.bundle_waits)
        (void)pgm_flush(output->sock);
}
