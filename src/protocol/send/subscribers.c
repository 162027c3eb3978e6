#include "protocol/send/subscribers.h"

#include "base/hash_index.h"

#include <stdlib.h>

#define COOKIE_PERIOD (60 * PGM_SECOND)

bool pgm_subscribers_init(pgm_subscribers *subscribers, pgm_context *context)
{
    const pgm_config *config = context->config;
    *subscribers = (pgm_subscribers){ .context = context, .deadline = PGM_NEVER };
    if (config->max_subscribers == 0)
        return true;
    const size_t capacity = (size_t)config->to.count + config->max_subscribers;
    subscribers->destinations = calloc(capacity, sizeof *subscribers->destinations);
    subscribers->renewed_at = calloc(capacity, sizeof *subscribers->renewed_at);
    if (!subscribers->destinations || !subscribers->renewed_at)
        return false;
    subscribers->count = config->to.count;
    memcpy(subscribers->destinations, config->to.items, config->to.count * sizeof(pgm_addr));
    return true;
}

void pgm_subscribers_free(pgm_subscribers *subscribers)
{
    free(subscribers->destinations);
    free(subscribers->renewed_at);
}

void pgm_post_subscription(pgm_context *context, uint8_t step, uint64_t cookie, const pgm_addr *to)
{
    static const pgm_tsi_t nobody;
    pgm_packet packet;
    pgm_packet_begin(context, &packet, PGM_SPMR, &nobody);
    packet.has = PGM_HAS_SUBSCRIBE;
    packet.subscribe.step = step;
    packet.subscribe.cookie = cookie;
    pgm_post(context, &packet, to, 0, 0);
}

static uint64_t cookie_for(const pgm_context *context, const pgm_addr *address, uint64_t period)
{
    uint64_t input[4] = { period, address->port };
    memcpy(&input[2], address->bytes, sizeof address->bytes);
    return pgm_keyed_hash(context->secret, input, sizeof input);
}

static void set_count(pgm_subscribers *subscribers, size_t count)
{
    subscribers->count = count;
    subscribers->context->stats->subscribers = count - subscribers->context->config->to.count;
    subscribers->has_changed = true;
}

static void remove_at(pgm_subscribers *subscribers, size_t at)
{
    set_count(subscribers, subscribers->count - 1);
    subscribers->destinations[at] = subscribers->destinations[subscribers->count];
    subscribers->renewed_at[at] = subscribers->renewed_at[subscribers->count];
}

bool pgm_subscribers_take(pgm_subscribers *subscribers, const pgm_packet *packet,
                          const pgm_addr *from)
{
    pgm_context *context = subscribers->context;
    const pgm_config *config = context->config;
    const uint64_t period = context->now / COOKIE_PERIOD;
    const uint64_t cookie = cookie_for(context, from, period);
    const bool is_request = packet->subscribe.step == PGM_SUBSCRIBE_REQUEST;
    if (packet->subscribe.cookie != cookie &&
        packet->subscribe.cookie != cookie_for(context, from, period - 1)) {
        if (is_request)
            pgm_post_subscription(context, PGM_SUBSCRIBE_CHALLENGE, cookie, from);
        return false;
    }

    size_t at = config->to.count;
    while (at < subscribers->count && !(pgm_addr_same_host(&subscribers->destinations[at], from) &&
                                        subscribers->destinations[at].port == from->port))
        at++;
    const bool is_new = at >= subscribers->count;
    if (!is_request) {
        if (!is_new)
            remove_at(subscribers, at);
        return false;
    }
    if (is_new && context->stats->subscribers >= config->max_subscribers) {
        pgm_post_subscription(context, PGM_SUBSCRIBE_FULL, cookie, from);
        return false;
    }
    if (is_new) {
        subscribers->destinations[at] = *from;
        set_count(subscribers, at + 1);
    }
    subscribers->renewed_at[at] = context->now;
    subscribers->deadline = pgm_min(subscribers->deadline, context->now + PGM_SUBSCRIPTION_LIFE);
    pgm_post_subscription(context, PGM_SUBSCRIBE_ACCEPTED, cookie, from);
    return is_new;
}

void pgm_subscribers_run(pgm_subscribers *subscribers)
{
    const pgm_context *context = subscribers->context;
    if (context->now < subscribers->deadline)
        return;
    subscribers->deadline = PGM_NEVER;
    for (size_t at = subscribers->count; at-- > context->config->to.count;) {
        const uint64_t end = subscribers->renewed_at[at] + PGM_SUBSCRIPTION_LIFE;
        if (end <= context->now)
            remove_at(subscribers, at);
        else
            subscribers->deadline = pgm_min(subscribers->deadline, end);
    }
}
