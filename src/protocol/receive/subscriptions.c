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

uint64_t pgm_subscription_retry(const struct pgm_subscription *subscription)
{
    return pgm_clamp(subscription->beat, RETRY_INTERVAL, PGM_SUBSCRIPTION_RENEWAL / 2);
}

void pgm_subscription_take(struct pgm_subscription *subscription, const pgm_context *context,
                           const pgm_packet *packet, const pgm_addr *from)
{
    const uint64_t now = context->now;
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
}

struct pgm_subscription *pgm_subscriptions_find(pgm_subscriptions *subscriptions,
                                                const pgm_addr *from)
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
    struct pgm_subscription *subscription = pgm_subscriptions_find(subscriptions, from);
    if (!subscription)
        return false;
    pgm_subscription_take(subscription, subscriptions->context, packet, from);
    subscriptions->deadline = pgm_min(subscriptions->deadline, subscription->request_at);
    return true;
}

void pgm_subscriptions_hear_beat(pgm_subscriptions *subscriptions, const pgm_addr *from,
                                 uint64_t beat)
{
    struct pgm_subscription *subscription = pgm_subscriptions_find(subscriptions, from);
    if (subscription)
        subscription->beat = beat;
}

void pgm_subscriptions_hurry(pgm_subscriptions *subscriptions, const pgm_addr *from)
{
    struct pgm_subscription *subscription = pgm_subscriptions_find(subscriptions, from);
    if (subscription)
        subscriptions->deadline = subscription->request_at = subscriptions->context->now;
}

/* Sources that know of us already must not wait for a newcomer each time that we look for more. */
static void request(pgm_context *context, struct pgm_subscription *subscription, const pgm_addr *to)
{
    const uint64_t known_at = pgm_max(subscription->stream_answered_at, subscription->search_after);
    const bool is_search =
        known_at > subscription->answered_at && context->now < known_at + PGM_SUBSCRIPTION_LIFE;
    pgm_post_subscription(context, NULL, PGM_SUBSCRIBE_REQUEST,
                          is_search ? PGM_COOKIE_OF_PROBE : subscription->cookie, to);
    /* A source that multicasts starts without us, and its window is all the time that we have. */
    const bool is_racing = context->config->tries_multicast && subscription->answered_at == 0 &&
                           subscription->beat == 0;
    subscription->request_at =
        context->now + (is_racing ? RETRY_INTERVAL / 2 : pgm_subscription_retry(subscription));
}

void pgm_subscriptions_run(pgm_subscriptions *subscriptions)
{
    pgm_context *context = subscriptions->context;
    if (context->now < subscriptions->deadline)
        return;
    subscriptions->deadline = PGM_NEVER;
    for (uint32_t i = 0; i < context->config->from.count; i++) {
        struct pgm_subscription *subscription = &subscriptions->each[i];
        subscription->request_at = pgm_max(subscription->request_at, subscription->search_after);
        if (context->now >= subscription->request_at && !pgm_outbox_is_full(context))
            request(context, subscription, &context->config->from.items[i]);
        subscriptions->deadline =
            pgm_min(subscriptions->deadline, pgm_max(subscription->request_at, context->now));
    }
}

void pgm_subscriptions_cancel(pgm_subscriptions *subscriptions)
{
    pgm_context *context = subscriptions->context;
    for (uint32_t i = 0; i < context->config->from.count; i++) {
        if (subscriptions->each[i].answered_at)
            pgm_post_subscription(context, NULL, PGM_SUBSCRIBE_CANCEL,
                                  subscriptions->each[i].cookie, &context->config->from.items[i]);
    }
}
