#include "protocol/receive/subscriptions.h"

#include "base/log.h"
#include "protocol/handshake.h"

#include <pgm/event.h>

#define RETRY_INTERVAL (100 * PGM_MS)
#define SHORTEST_INTERVAL PGM_MS

void pgm_subscriptions_init(pgm_subscriptions *subscriptions, pgm_context *context)
{
    subscriptions->context = context;
    subscriptions->deadline = context->config->from.count > 0 ? context->now : PGM_NEVER;
}

static void take_answer(pgm_subscriptions *subscriptions, struct pgm_subscription *subscription,
                        const pgm_packet *packet, const pgm_addr *from)
{
    const uint64_t now = subscriptions->context->now;
    const bool is_refused = packet->subscribe.step == PGM_SUBSCRIBE_FULL;
    if (is_refused && !subscription->was_refused) {
        char address[PGM_ADDRESS_STRLEN];
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "The source at %s takes no more subscribers; raise its `subscribers`",
                pgm_addr_format(from, address, sizeof address));
    }
    subscription->was_refused = is_refused;
    subscription->cookie = packet->subscribe.cookie;
    subscription->request_at =
        packet->subscribe.step == PGM_SUBSCRIBE_CHALLENGE
            ? pgm_min(subscription->request_at,
                      pgm_max(now, subscription->answered_at + SHORTEST_INTERVAL))
            : now + PGM_SUBSCRIPTION_RENEWAL;
    subscription->answered_at = now;
    subscriptions->deadline = pgm_min(subscriptions->deadline, subscription->request_at);
}

static struct pgm_subscription *find(pgm_subscriptions *subscriptions, const pgm_addr *from)
{
    const pgm_addr_list *sources = &subscriptions->context->config->from;
    for (uint32_t i = 0; i < sources->count; i++) {
        const pgm_addr *source = &sources->items[i];
        if (pgm_addr_same_host(source, from) && (source->port == from->port || source->port == 0))
            return &subscriptions->each[i];
    }
    return NULL;
}

bool pgm_subscriptions_take(pgm_subscriptions *subscriptions, const pgm_packet *packet,
                            const pgm_addr *from)
{
    struct pgm_subscription *subscription = find(subscriptions, from);
    if (subscription)
        take_answer(subscriptions, subscription, packet, from);
    return subscription != NULL;
}

void pgm_subscriptions_hear_beat(pgm_subscriptions *subscriptions, const pgm_addr *from,
                                 uint64_t beat)
{
    struct pgm_subscription *subscription = find(subscriptions, from);
    if (subscription)
        subscription->beat = beat;
}

void pgm_subscriptions_hurry(pgm_subscriptions *subscriptions, const pgm_addr *from)
{
    struct pgm_subscription *subscription = find(subscriptions, from);
    if (subscription)
        subscriptions->deadline = subscription->request_at = subscriptions->context->now;
}

void pgm_subscriptions_run(pgm_subscriptions *subscriptions)
{
    pgm_context *context = subscriptions->context;
    if (context->now < subscriptions->deadline)
        return;
    subscriptions->deadline = PGM_NEVER;
    for (uint32_t i = 0; i < context->config->from.count; i++) {
        struct pgm_subscription *subscription = &subscriptions->each[i];
        if (context->now >= subscription->request_at && !pgm_outbox_is_full(context)) {
            pgm_post_subscription(context, PGM_SUBSCRIBE_REQUEST, subscription->cookie,
                                  &context->config->from.items[i]);
            subscription->request_at = context->now + pgm_clamp(subscription->beat, RETRY_INTERVAL,
                                                                PGM_SUBSCRIPTION_RENEWAL / 2);
        }
        subscriptions->deadline =
            pgm_min(subscriptions->deadline, pgm_max(subscription->request_at, context->now));
    }
}

void pgm_subscriptions_cancel(pgm_subscriptions *subscriptions)
{
    pgm_context *context = subscriptions->context;
    for (uint32_t i = 0; i < context->config->from.count; i++) {
        if (subscriptions->each[i].answered_at)
            pgm_post_subscription(context, PGM_SUBSCRIBE_CANCEL, subscriptions->each[i].cookie,
                                  &context->config->from.items[i]);
    }
}
