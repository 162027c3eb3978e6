#include "protocol/receive/topics.h"

#include "protocol/receive/peer.h"

#include <pgm/ext.h>

bool pgm_topics_spare_payload(const pgm_receiver *receiver, const pgm_peer *peer,
                              const pgm_packet *packet)
{
    /* Parity needs every member of its group, and only an SPM says whether there is any. */
    if (packet->is_private || packet->flags & PGM_OPT_PARITY || !peer || !peer->spm.has_come ||
        peer->window.group_size > 1)
        return false;
    pgm_facts facts = { 0 };
    return (!(packet->has & PGM_HAS_FACTS) ||
            pgm_facts_read(packet->facts, packet->facts_length, &facts)) &&
           !(facts.has & PGM_FACT_GAP) &&
           !pgm_prefix_set_matches(receiver->topics, facts.topic, facts.topic_length);
}

bool pgm_topics_want(const pgm_receiver *receiver, pgm_skb *skb)
{
    const pgm_facts facts = pgm_skb_facts(skb);
    return pgm_prefix_set_matches(receiver->topics, facts.topic, facts.topic_length);
}

/* Matches the topics from this index up to the next multiple of 64. Neighbours often share one. */
static void sift(const pgm_prefix_set *topics, pgm_item *item, uint32_t from)
{
    const pgm_fact_table table = item->table;
    const uint32_t end = (uint32_t)pgm_min(item->bundled, (from | (PGM_TEXTS_AT_ONCE - 1)) + 1);
    struct pgm_iovec texts[PGM_TEXTS_AT_ONCE];
    uint64_t repeats = 0;
    size_t count = 0;
    uint32_t index = from;
    do {
        uint8_t length;
        const uint8_t *topic = pgm_table_topic(&table, index, &length);
        if (count == 0 || topic != texts[count - 1].iov_base)
            texts[count++] = (struct pgm_iovec){ (void *)topic, length };
        else
            repeats |= UINT64_C(1) << (index - from);
    } while (++index < end);
    uint64_t wanted = pgm_prefix_set_match_each(topics, texts, count);
    /* Each repeat, from the lowest up, gets a copy of the bit below it. */
    for (; repeats; repeats &= repeats - 1) {
        const uint64_t below = (repeats & -repeats) - 1;
        wanted = (wanted & below) | (wanted << 1 & ~below);
    }
    item->wanted = wanted << from % PGM_TEXTS_AT_ONCE;
    item->sifted = end;
}

static bool is_wanted(const pgm_prefix_set *topics, pgm_item *item, uint32_t index)
{
    if (index >= item->sifted)
        sift(topics, item, index);
    return item->wanted >> index % PGM_TEXTS_AT_ONCE & 1;
}

static bool seek_in_bundle(const pgm_prefix_set *topics, pgm_item *item)
{
    while (!is_wanted(topics, item, item->index)) {
        if (!pgm_item_step(item))
            return false;
    }
    return true;
}

bool pgm_topics_seek(pgm_peer *peer, pgm_item *item)
{
    pgm_skb *first = item->message.parts[0];
    const uint32_t from = item->index;
    if (item->bundled && !item->sifted) {
        const unsigned has = pgm_skb_facts(first).has;
        if (!(has & PGM_FACT_TOPIC) || !pgm_skb_fact_table(first, has, &item->table))
            item->index = item->bundled;
    }
    const bool is_found =
        item->bundled ? item->index < item->bundled && seek_in_bundle(peer->receiver->topics, item)
                      : pgm_topics_want(peer->receiver, first);
    peer->stats->messages_filtered += item->bundled ? item->index - from : !is_found;
    return is_found;
}

size_t pgm_topics_hand_over(const pgm_prefix_set *topics, pgm_item *item,
                            const struct pgm_message *model, struct pgm_message *views,
                            size_t capacity)
{
    /* Copies, which stay in registers while views are written. */
    const uint8_t *data = item->data;
    size_t length = item->length;
    uint32_t index = item->index;
    size_t count = 0;
    for (;;) {
        if (is_wanted(topics, item, index)) {
            if (count == capacity)
                break;
            views[count++] = (struct pgm_message){ data,           length, model->tsi,
                                                   model->sqn,     index,  model->arrival_ns,
                                                   model->reserved };
        }
        if (++index == item->bundled)
            break;
        data += length + PGM_BUNDLE_PREFIX;
        length = pgm_bundle_read_prefix(data - PGM_BUNDLE_PREFIX);
    }
    item->peer->stats->messages_delivered += count;
    item->peer->stats->messages_filtered += index - item->index - count;
    item->data = data;
    item->length = length;
    item->index = index;
    return count;
}
