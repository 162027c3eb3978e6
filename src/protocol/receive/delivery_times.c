#include "protocol/receive/delivery_times.h"

#include "protocol/receive/peer.h"

#define TURN (10 * PGM_SECOND)
#define PUBLISHING_INTERVAL (100 * PGM_MS)

/* Times under 2 * STEPS us have a bucket each. From there on, each doubling has STEPS of them. */
enum { STEP_BITS = 4, STEPS = 1 << STEP_BITS, BUCKETS = (33 - STEP_BITS) * STEPS };

typedef struct histogram {
    uint64_t count;
    uint32_t longest;
    uint32_t doubts; /* that spoil what it holds, even after the clocks are mended */
    uint32_t buckets[BUCKETS];
} histogram;

struct pgm_delivery_times {
    uint64_t turned_at;
    uint64_t published_at;
    histogram now;
    histogram before;
};

static unsigned bucket_of(uint32_t time)
{
    const unsigned shift = 31 - (unsigned)__builtin_clz(time | STEPS) - STEP_BITS;
    return shift * STEPS + (time >> shift);
}

static uint64_t middle_of(unsigned bucket)
{
    const unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static void publish_percentiles(const pgm_delivery_times *times, struct pgm_source_stats *stats)
{
    static const uint64_t per_mille[] = { 500, 900, 990, 999 };
    uint64_t *const values[] = { &stats->delivery_p50_us, &stats->delivery_p90_us,
                                 &stats->delivery_p99_us, &stats->delivery_p999_us };
    const uint64_t count = times->now.count + times->before.count;
    const uint64_t longest = pgm_max(times->now.longest, times->before.longest);
    uint64_t below = 0;
    for (unsigned bucket = 0, next = 0; bucket < BUCKETS; bucket++) {
        below += (uint64_t)times->now.buckets[bucket] + times->before.buckets[bucket];
        for (; next < sizeof values / sizeof *values && below * 1000 >= count * per_mille[next];
             next++)
            *values[next] = pgm_min(middle_of(bucket), longest);
    }
    stats->delivery_max_us = longest;
}

void pgm_peer_publish_times(pgm_peer *peer, bool is_urgent)
{
    pgm_delivery_times *times = peer->delivery_times;
    const uint64_t now = peer->context->now;
    if (!times || (!is_urgent && now < times->published_at + PUBLISHING_INTERVAL))
        return;
    times->published_at = now;
    publish_percentiles(times, peer->stats);
    const uint32_t doubts = pgm_peer_clock_doubts(peer);
    times->now.doubts |= doubts & (PGM_CLOCK_NEGATIVE_TIMES | PGM_CLOCK_OVER_ROUND_TRIP);
    peer->stats->clock_doubts =
        pgm_peer_shares_clock(peer) ? 0 : doubts | times->now.doubts | times->before.doubts;
}

static void turn(pgm_delivery_times *times, uint64_t now)
{
    times->before = now < times->turned_at + 2 * TURN ? times->now : (histogram){ 0 };
    times->now = (histogram){ 0 };
    times->turned_at = now;
}

static void add(pgm_peer *peer, histogram *to, uint64_t sent)
{
    const uint64_t now = pgm_time_of_day(peer->context);
    const uint32_t time = (uint32_t)pgm_min(now - pgm_min(now, sent), UINT32_MAX);
    if (sent > now) {
        to->doubts |= PGM_CLOCK_NEGATIVE_TIMES;
        peer->stats->negative_times++;
    }
    to->buckets[bucket_of(time)]++;
    to->count++;
    to->longest = (uint32_t)pgm_max(to->longest, time);
    peer->stats->messages_timed++;
    peer->stats->delivery_time_us += time;
}

void pgm_peer_time_delivery(pgm_peer *peer, pgm_skb *skb, size_t index, size_t count)
{
    const uint64_t now = peer->context->now;
    const bool is_first = !peer->delivery_times;
    if (peer->is_stand_in)
        return;
    if (is_first && !(peer->delivery_times = calloc(1, sizeof *peer->delivery_times)))
        return;
    pgm_delivery_times *times = peer->delivery_times;
    if (is_first || now >= times->turned_at + TURN)
        turn(times, now);
    for (size_t i = index; i < index + count; i++)
        add(peer, &times->now, pgm_skb_sent_ns(skb, i) / 1000);
    pgm_peer_publish_times(peer, is_first);
}
