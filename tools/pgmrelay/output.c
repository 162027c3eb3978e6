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
    if (output->overflow.has || (may_drop && output->queue_bytes >= QUEUE_BYTES))
        count_as_lost(output, &parcel->facts);
    else
        keep(output, parcel);
}

static size_t forward(relay_output *output, const pgm_parcel *parcels, size_t count)
{
    size_t sent = 0;
    if (output->stage == OUTPUT_SENDING && count > 0)
        (void)pgm_relay_forward(output->sock, parcels, count, &sent);
    output->has_unflushed |= sent > 0;
    return sent;
}

static size_t choose(const relay_end *to, const pgm_parcel *parcels, size_t count,
                     pgm_parcel *chosen)
{
    size_t taken = 0;
    for (const pgm_parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        const pgm_facts *facts = &parcel->facts;
        if (to->topics && !(facts->has & PGM_FACT_GAP) &&
            !pgm_prefix_set_matches(to->topics, facts->topic, facts->topic_length))
            continue;
        chosen[taken] = *parcel;
        chosen[taken].facts.gap.is_exact &= !to->topics || facts->position == 0;
        chosen[taken++].is_for_bundle |= to->finished.bundle;
    }
    return taken;
}

void output_take(relay_output *output, const pgm_parcel *parcels, size_t count, bool may_drop)
{
    pgm_parcel chosen[PARCELS_AT_ONCE];
    if (output->stage == OUTPUT_DONE)
        return;
    if (output->to->topics || output->to->finished.bundle) {
        count = choose(output->to, parcels, count, chosen);
        parcels = chosen;
    }
    for (size_t i = output_is_idle(output) ? forward(output, parcels, count) : 0; i < count; i++)
        keep_or_drop(output, &parcels[i], may_drop);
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
