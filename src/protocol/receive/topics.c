#include "protocol/receive/topics.h"

#include "protocol/receive/peer.h"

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

static bool seek_in_bundle(const pgm_prefix_set *topics, pgm_item *item)
{
    const uint8_t *refused = NULL;
    do {
        uint8_t length;
        const uint8_t *topic = pgm_table_topic(&item->table, item->index, &length);
        if (topic && topic != refused &&
            (topic == item->wanted || pgm_prefix_set_matches(topics, topic, length))) {
            item->wanted = topic;
            return true;
        }
        refused = topic;
    } while (pgm_item_step(item));
    return false;
}

bool pgm_topics_seek(pgm_peer *peer, pgm_item *item)
{
    pgm_skb *first = item->message.parts[0];
    const uint32_t from = item->index;
    if (item->bundled && !item->wanted) {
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
