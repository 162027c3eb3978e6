#include "protocol/receive/gauge.h"

#include "protocol/receive/peer.h"
#include "wire/scale.h"

#define ERA (10 * PGM_SECOND) /* clocks drift apart, and routes change */
#define SHORTEST_TRAIN 300
#define BACKOFF_BIAS 10.0
#define LOSS_RISE 0.06

enum {
    LARGEST_HEADERS = 48,
    BUSY_SPAN_PACKETS = 16,
    ERA_PACKETS = 512,
    STRETCH_PACKETS = 32,
    STRETCH_SPANS = 2,
    LOSS_MEMORY = 32, /* stretches */
    TRIPS_OF_BACKOFF = 3,
    LONGEST_BACKOFF = 2 * PGM_SECOND
};

static uint32_t lesser(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0 ? a : b;
}

static uint32_t arrived_so_far(const pgm_gauge *gauge)
{
    return gauge->arrived + (uint32_t)pgm_max(gauge->arrived_since[0], gauge->arrived_since[1]);
}

/* The least of a whole span, so that jitter and a late reader do not pass for a queue. */
static uint32_t queue_of(const pgm_gauge *gauge)
{
    const int32_t queue = (int32_t)(lesser(gauge->span_delay, gauge->former_span_delay) -
                                    lesser(gauge->least_delays[0], gauge->least_delays[1]));
    return queue > 0 ? (uint32_t)queue : 0;
}

static bool is_losing(const pgm_gauge *gauge)
{
    return gauge->loss.lasting > fmin(gauge->loss.usual + LOSS_RISE, PGM_HEAVY_LOSS);
}

static bool has_something_to_say(const pgm_gauge *gauge)
{
    const pgm_pace_stamp *stamp = &gauge->stamp;
    return stamp->followed == 0 || queue_of(gauge) > pgm_time_of_code(stamp->queue_bar) ||
           (is_losing(gauge) && gauge->loss.lasting * 256 > stamp->loss_bar);
}

/* News that another has spoken takes a round trip, with the queue as it is now. */
static uint64_t time_for_news(const pgm_peer *peer)
{
    const uint64_t reach = peer->spm.timing.reach_ms * PGM_MS;
    const uint64_t trip = reach ? reach : 2 * peer->presence.least_delay;
    return pgm_min(trip + queue_of(&peer->gauge), PGM_LONGEST_TRIP);
}

/* Few of any number of receivers speak early, and the news of that silences the rest. */
static uint64_t end_of_backoff(const pgm_peer *peer)
{
    const pgm_gauge *gauge = &peer->gauge;
    const uint64_t trip = time_for_news(peer);
    const uint64_t catching_up =
        gauge->stamp.followed ? trip + 2 * pgm_time_of_code(gauge->stamp.interval) : 0;
    const uint64_t limit = pgm_max(pgm_min(TRIPS_OF_BACKOFF * trip, LONGEST_BACKOFF),
                                   peer->context->config->first_backoff);
    const double fraction = log1p(gauge->draw * expm1(BACKOFF_BIAS)) / BACKOFF_BIAS;
    return gauge->backoff_began + catching_up + (uint64_t)(fraction * (double)limit);
}

static void measure_loss(pgm_gauge *gauge, const pgm_context *context, uint64_t interval)
{
    const uint32_t sent = gauge->stamp.sent - gauge->loss.sent;
    if (sent < STRETCH_PACKETS * context->config->mtu ||
        context->now < gauge->loss.began + STRETCH_SPANS * interval)
        return;
    const double loss = fmax(1 - (double)(gauge->arrived - gauge->loss.arrived) / sent, 0);
    gauge->loss.usual += (gauge->loss.latest - gauge->loss.usual) / LOSS_MEMORY;
    gauge->loss.lasting = fmin(loss, gauge->loss.latest);
    gauge->loss.latest = loss;
    gauge->loss.began = context->now;
    gauge->loss.sent = gauge->stamp.sent;
    gauge->loss.arrived = gauge->arrived;
}

static void fit_window(pgm_peer *peer, uint64_t interval)
{
    const pgm_config *config = peer->context->config;
    const uint64_t trip = pgm_min(peer->spm.timing.reach_ms * PGM_MS, PGM_LONGEST_TRIP);
    if (peer->join.is_started && interval >= PGM_MS && pgm_peer_gauge_is_busy(peer))
        pgm_rxw_fit(&peer->window, peer->gauge.former_span_packets * trip / interval,
                    config->receive_window_grows ? config->max_memory : 0);
}

static void begin_span(pgm_peer *peer, uint32_t delay)
{
    pgm_gauge *gauge = &peer->gauge;
    const uint64_t now = peer->context->now;
    const uint64_t interval = pgm_time_of_code(gauge->stamp.interval);
    gauge->former_span_delay = now < gauge->span_ends + interval ? gauge->span_delay : delay;
    gauge->span_delay = delay;
    gauge->former_span_packets = gauge->span_packets;
    gauge->span_packets = 0;
    gauge->span_ends = now + interval;
    gauge->arrived = arrived_so_far(gauge);
    memset(gauge->arrived_since, 0, sizeof gauge->arrived_since);
    measure_loss(gauge, peer->context, interval);
    fit_window(peer, interval);
    if (now >= gauge->era_began + ERA && gauge->era_packets >= ERA_PACKETS) {
        gauge->least_delays[1] = gauge->least_delays[0];
        gauge->least_delays[0] = delay;
        gauge->era_began = now;
        gauge->era_packets = 0;
    }
    if (gauge->is_followed) {
        gauge->report_at = now;
    } else if (gauge->report_at == 0 && has_something_to_say(gauge)) {
        gauge->backoff_began = pgm_max(now, gauge->quiet_until);
        gauge->report_at = end_of_backoff(peer);
    }
}

/* Packets that left together arrive as far apart as the bottleneck takes for each. */
static void measure_train(pgm_gauge *gauge, uint32_t bytes, bool follows_loss, uint64_t now)
{
    if (!gauge->stamp.is_in_train) {
        const uint64_t time = gauge->train.last_at - gauge->train.began;
        if (time >= SHORTEST_TRAIN)
            gauge->train.rate = pgm_rate_to_code(gauge->train.bytes * 1e6 / (double)time);
        gauge->train.began = gauge->train.bytes = 0;
        return;
    }
    /* What was lost in between may have had its time at the bottleneck, or not. */
    if (gauge->train.began == 0 || follows_loss) {
        gauge->train.began = now;
        gauge->train.bytes = 0;
    }
    gauge->train.last_at = now;
    gauge->train.bytes += now > gauge->train.began ? bytes : 0;
}

static void activate(pgm_peer *peer, const pgm_pace_stamp *stamp, uint32_t bytes, uint32_t delay)
{
    pgm_gauge *gauge = &peer->gauge;
    gauge->is_active = true;
    gauge->loss.arrived = arrived_so_far(gauge);
    peer->feedback.acks.at = 0;
    gauge->draw = pgm_random_fraction(peer->context);
    gauge->least_delays[0] = gauge->least_delays[1] = delay;
    gauge->era_began = peer->context->now;
    gauge->loss.sent = stamp->sent;
    gauge->stamp.sent = gauge->reported_sent = stamp->sent - bytes;
}

void pgm_peer_take_stamp(pgm_peer *peer, const pgm_packet *data, uint32_t bytes, unsigned lane,
                         uint32_t waited)
{
    pgm_gauge *gauge = &peer->gauge;
    const uint64_t now = peer->context->now;
    const uint32_t delay = (uint32_t)now - waited - data->pace.clock_us;
    if (peer->context->config->passive)
        return;
    if (!gauge->is_active)
        activate(peer, &data->pace, bytes, delay);
    /* Nothing is overtaken by so much: the stamp before was false, or the count has wrapped. */
    if ((int32_t)(data->pace.sent - gauge->stamp.sent) <= 0 && now < gauge->stamped_at + PGM_SECOND)
        return;
    /* On another kind of link than the source's, the same packet has other headers. */
    const int32_t missing = (int32_t)(data->pace.sent - gauge->stamp.sent - bytes);
    const bool follows_loss = missing > LARGEST_HEADERS || missing < -LARGEST_HEADERS;
    gauge->arrived_since[lane] += follows_loss ? 0 : (uint32_t)missing;
    const bool was_followed = gauge->is_followed;
    const bool was_elected = gauge->stamp.followed != 0;
    if (data->pace.interval < gauge->stamp.interval)
        gauge->span_ends = pgm_min(gauge->span_ends, now + pgm_time_of_code(data->pace.interval));
    gauge->stamp = data->pace;
    gauge->stamped_at = now;
    gauge->arrived_at_stamp = arrived_so_far(gauge);
    gauge->is_followed = data->pace.followed == pgm_followed_tag(peer->receiver->id);
    gauge->era_packets++;
    gauge->span_packets++;
    gauge->least_delays[0] = lesser(gauge->least_delays[0], delay);
    gauge->span_delay = lesser(gauge->span_delay, delay);
    gauge->unstamped_calls = 0;
    if (data->pace.is_in_train || gauge->train.began)
        measure_train(gauge, bytes, follows_loss, now);
    if (was_followed != gauge->is_followed || was_elected != (data->pace.followed != 0))
        gauge->report_at = gauge->quiet_until = 0;
    if (now >= gauge->span_ends || was_followed != gauge->is_followed)
        begin_span(peer, delay);
    else if (gauge->is_followed && gauge->report_at == 0)
        gauge->report_at = gauge->span_ends + pgm_time_of_code(gauge->stamp.interval);
}

bool pgm_peer_gauge_is_busy(const pgm_peer *peer)
{
    const pgm_gauge *gauge = &peer->gauge;
    return gauge->former_span_packets >= BUSY_SPAN_PACKETS && peer->context->now < gauge->span_ends;
}

bool pgm_peer_gauge_is_due(pgm_peer *peer)
{
    pgm_gauge *gauge = &peer->gauge;
    if (gauge->report_at == 0 || peer->context->now < gauge->report_at)
        return false;
    gauge->report_at = 0;
    if (!peer->spm.has_session || gauge->is_followed)
        return peer->spm.has_session && gauge->reported_sent != gauge->stamp.sent;
    if (!has_something_to_say(gauge))
        return false;
    const uint64_t end = end_of_backoff(peer);
    if (end > peer->context->now) {
        gauge->report_at = end;
        return false;
    }
    gauge->quiet_until = end + time_for_news(peer);
    return true;
}

void pgm_peer_add_delivery(pgm_peer *peer, pgm_packet *packet)
{
    pgm_gauge *gauge = &peer->gauge;
    if (!gauge->is_active)
        return;
    packet->has |= PGM_HAS_DELIVERY;
    packet->delivery = (pgm_delivery_report){
        .stamp_us = gauge->stamp.clock_us,
        .held_us = (uint32_t)pgm_min(peer->context->now - gauge->stamped_at, UINT32_MAX),
        .sent = gauge->stamp.sent,
        .arrived = gauge->arrived_at_stamp,
        .clock_us = (uint32_t)gauge->stamped_at,
        .queue_us = queue_of(gauge),
        .line_rate = gauge->train.rate,
        .loss = is_losing(gauge) ? (uint8_t)fmin(gauge->loss.lasting * 256, UINT8_MAX) : 0,
        .rank = (uint8_t)fmin(-log2(gauge->draw + 0x1p-32), PGM_MOST_RANK),
    };
    if (packet->type == PGM_SPMR)
        gauge->reported_sent = gauge->stamp.sent;
}
