#include "protocol/replies.h"

#include "protocol/context.h"

#include <pgm/reply.h>
#include <stdlib.h>

struct pgm_held_reply {
    struct pgm_held_reply *next;
    struct pgm_reply reply;
};

void pgm_replies_add(pgm_context *context, const pgm_packet *packet, const pgm_addr *from)
{
    pgm_replies *replies = &context->replies;
    struct pgm_held_reply *held =
        replies->count < context->config->replies && packet->payload_length <= PGM_MAX_REPLY
            ? calloc(1, sizeof *held)
            : NULL;
    if (!held) {
        context->stats->replies_dropped++;
        return;
    }
    context->stats->replies_received++;
    held->reply.tsi = packet->tsi;
    held->reply.receiver = packet->sqn;
    held->reply.length = packet->payload_length;
    pgm_addr_format(from, held->reply.address, sizeof held->reply.address);
    memcpy(held->reply.data, packet->payload, packet->payload_length);
    *(replies->first ? &replies->last->next : &replies->first) = held;
    replies->last = held;
    replies->count++;
    if (!replies->is_announced)
        pgm_announce_own(context, PGM_EVENT_REPLY, from, 0);
    replies->is_announced = true;
}

bool pgm_replies_take(pgm_replies *replies, struct pgm_reply *reply)
{
    struct pgm_held_reply *held = replies->first;
    replies->is_announced = held != NULL;
    if (!held)
        return false;
    *reply = held->reply;
    replies->first = held->next;
    replies->count--;
    free(held);
    return true;
}

void pgm_replies_free(pgm_replies *replies)
{
    for (struct pgm_reply unread; pgm_replies_take(replies, &unread);)
        continue;
}
