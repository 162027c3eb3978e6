#include "protocol/context.h"

#include "base/hash_index.h"
#include "base/log.h"

#include <stdlib.h>

void pgm_context_seed(pgm_context *context, uint64_t seed)
{
    /* Random numbers show on the wire, and must not lead back to the secret. */
    context->secret = seed;
    context->random_state = pgm_keyed_hash(seed, "", 0);
}

/* SplitMix64: eight bytes of state, where a simulation holds thousands of sockets. */
uint64_t pgm_random(pgm_context *context)
{
    uint64_t value = context->random_state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

double pgm_random_fraction(pgm_context *context)
{
    return (double)(pgm_random(context) >> 11) * 0x1p-53;
}

void pgm_packet_begin(const pgm_context *context, pgm_packet *packet, uint8_t type,
                      const pgm_tsi_t *source)
{
    packet->type = type;
    packet->flags = 0;
    packet->is_private = false;
    packet->tsi = *source;
    packet->port = context->port;
    packet->has = 0;
    packet->payload_length = 0;
    packet->list_length = 0;
}

size_t pgm_packet_room(const pgm_context *context)
{
    const pgm_config *config = context->config;
    /* IP cuts up a libpgm program's packets, whose sizes must stay those of libpgm. */
    const bool has_alert = config->router_alert && context->addresses[0].family == AF_INET &&
                           !config->habits.sends_ip_fragments;
    const size_t overhead = context->ip_overhead + (has_alert ? PGM_ROUTER_ALERT_SIZE : 0U);
    return config->mtu - pgm_min(config->mtu, overhead);
}

unsigned pgm_request_limit(const pgm_context *context, const pgm_packet *packet)
{
    const size_t option_heads = 8; /* OPT_LENGTH and the list's own */
    const size_t used = pgm_packet_header_size(packet) + option_heads;
    const size_t room = pgm_packet_room(context) - pgm_min(pgm_packet_room(context), used);
    return 1 + (unsigned)pgm_min(room / sizeof(uint32_t), PGM_MAX_NAK_LIST);
}

static size_t build_to_fit(const pgm_context *context, const pgm_packet *packet, uint8_t *bytes)
{
    const uint32_t spare[] = { packet->type == PGM_NAK ? PGM_HAS_DELIVERY : 0, PGM_HAS_INTAKE,
                               PGM_HAS_ECHO, PGM_HAS_DELIVERY,
                               packet->type == PGM_NAK ? PGM_HAS_PGMCC_FEEDBACK : 0 };
    const size_t room = pgm_packet_room(context);
    size_t length = pgm_packet_build(packet, 0, bytes);
    if (length <= room)
        return length;
    pgm_packet shorter = *packet;
    for (size_t i = 0; length > room && i < sizeof spare / sizeof *spare; i++) {
        shorter.has &= ~spare[i];
        length = pgm_packet_build(&shorter, 0, bytes);
    }
    return length;
}

void pgm_post_bytes(pgm_context *context, const uint8_t *bytes, size_t length, const pgm_addr *to,
                    uint8_t path)
{
    pgm_outbox *outbox = &context->outbox;
    if (pgm_outbox_is_full(context))
        return;
    const size_t at = outbox->count++;
    if (to)
        outbox->storage[at].to = *to;
    outbox->packets[at] = (pgm_outgoing){
        .bytes = memcpy(outbox->storage[at].bytes, bytes, length),
        .to = to ? &outbox->storage[at].to : NULL,
        .length = (uint16_t)length,
        .path = path,
    };
}

void pgm_post(pgm_context *context, const pgm_packet *packet, const pgm_addr *to, uint8_t path,
              uint8_t flags)
{
    uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    if (pgm_outbox_is_full(context))
        return;
    pgm_post_bytes(context, bytes, build_to_fit(context, packet, bytes), to, path);
    context->outbox.packets[context->outbox.count - 1].flags = flags;
}

void pgm_outbox_remove(pgm_outbox *outbox, size_t count)
{
    outbox->count -= count;
    for (size_t at = 0; count > 0 && at < outbox->count; at++) {
        outbox->storage[at] = outbox->storage[at + count];
        outbox->packets[at] = outbox->packets[at + count];
        outbox->packets[at].bytes = outbox->storage[at].bytes;
        if (outbox->packets[at].to)
            outbox->packets[at].to = &outbox->storage[at].to;
    }
}

static bool is_routine(uint32_t type)
{
    return type == PGM_EVENT_SOURCE_STARTED || type == PGM_EVENT_SOURCE_ENDED ||
           type == PGM_EVENT_RECEIVER_JOINED || type == PGM_EVENT_REPLY ||
           type == PGM_EVENT_CATCHING_UP || type == PGM_EVENT_LIVE;
}

void pgm_record_event(pgm_context *context, struct pgm_event *event)
{
    event->time_us = context->now + context->wall_offset;
    if (event->type == PGM_EVENT_LOSS)
        pgm_stats_log_loss(context->store, event);
    const int level = is_routine(event->type) ? PGM_LOG_LEVEL_MINOR : PGM_LOG_LEVEL_WARNING;
    if (level < pgm_min_log_level || context->config->part != PGM_PART_OWN)
        return;
    char text[400];
    pgm_log(level, PGM_LOG_ROLE_SESSION, "%s", pgm_event_describe(event, text, sizeof text));
}

static bool make_room(pgm_news *news)
{
    if (news->end < news->capacity)
        return true;
    if (news->first > 0) {
        news->end -= news->first;
        memmove(news->events, news->events + news->first, news->end * sizeof *news->events);
        news->first = 0;
        return true;
    }
    const size_t capacity = news->capacity ? 2 * news->capacity : 4;
    struct pgm_event *events =
        capacity <= PGM_MAX_NEWS ? realloc(news->events, capacity * sizeof *events) : NULL;
    if (!events)
        return false;
    news->events = events;
    news->capacity = capacity;
    return true;
}

void pgm_announce(pgm_context *context, struct pgm_event *event)
{
    pgm_record_event(context, event);
    if (context->config->events && make_room(&context->news))
        context->news.events[context->news.end++] = *event;
}

void pgm_announce_own(pgm_context *context, uint32_t type, const pgm_addr *address, uint32_t code)
{
    struct pgm_event event = { .type = type, .tsi = context->tsi, .code = code };
    pgm_addr_format(address ? address : &context->addresses[0], event.address,
                    sizeof event.address);
    pgm_announce(context, &event);
}

bool pgm_news_take(pgm_news *news, struct pgm_event *event)
{
    if (news->first == news->end)
        return false;
    *event = news->events[news->first++];
    return true;
}
