#include "protocol/send/reach.h"

#include "protocol/send/source.h"

#define REACH_MEMORY (60 * PGM_SECOND)
#define MAX_REACH (60 * PGM_SECOND)
#define MAX_ECHO (4 * PGM_SECOND) /* a receiver that was paused reads an SPM late */
#define OVERDUE (100 * PGM_MS)
#define NEWSWORTHY (10 * PGM_MS)

enum {
    PACKETS_PER_MARK = 128,
    CLOCK_DRIFT = 5000, /* two clocks differ by less than one part in this */
    /* So many come only when the clocks of the group disagree, and then they all look far. */
    ENOUGH_GREETINGS = 1024
};

void pgm_reach_notice_pause(pgm_source *source)
{
    pgm_reach *reach = &source->reach;
    const uint64_t now = source->context->now;
    if (now > pgm_later(pgm_max(pgm_spm_deadline(&source->spm), reach->awake_at), OVERDUE)) {
        reach->paused_at = reach->awake_at;
        reach->woke_at = now;
    }
    reach->awake_at = now;
}

uint64_t pgm_reach_time_unread(const pgm_source *source, const pgm_packet *request)
{
    const pgm_reach *reach = &source->reach;
    const uint64_t now = source->context->now;
    const uint64_t age = request->has & PGM_HAS_ECHO ? pgm_age_of_echo(request, now) : 0;
    const uint64_t from = pgm_max(now - pgm_min(age, now), reach->paused_at);
    return reach->woke_at - pgm_min(from, reach->woke_at);
}

static uint64_t trip_of(const pgm_source *source, const pgm_packet *request, uint64_t unread)
{
    const uint64_t told = request->has & PGM_HAS_RECEIVER ? request->receiver.round_trip_us : 0;
    if (!(request->has & PGM_HAS_ECHO))
        return pgm_min(told, MAX_ECHO);
    const uint64_t most =
        source->relief.pace ? MAX_REACH : pgm_clamp(2 * told, MAX_ECHO, MAX_REACH);
    return pgm_clamp(pgm_age_of_echo(request, source->context->now) - unread, 1, most);
}

pgm_reach_news pgm_reach_take(pgm_source *source, const pgm_packet *request)
{
    pgm_reach *reach = &source->reach;
    const uint64_t now = source->context->now;
    const uint64_t trip = trip_of(source, request, pgm_reach_time_unread(source, request));
    const bool is_greeting = request->type == PGM_SPMR && request->has & PGM_HAS_ECHO &&
                             !(request->has & (PGM_HAS_PROGRESS | PGM_HAS_INTAKE)) &&
                             request->echo.flags == 0 && reach->greetings < ENOUGH_GREETINGS;
    reach->greetings += is_greeting;
    /* All the others are about to greet as well, and the SPM that stops them may be lost. */
    const bool is_urgent = (trip && reach->longest == 0) ||
                           (is_greeting && (reach->greetings & (reach->greetings - 1)) == 0);
    if (trip == 0 || (trip < reach->longest && now < reach->measured_at + REACH_MEMORY))
        return is_urgent ? PGM_TELL_AT_ONCE : PGM_NO_NEWS;
    const bool is_news = trip > reach->longest / 4 * 5 + NEWSWORTHY;
    if (trip < reach->longest) {
        reach->former = reach->longest;
        reach->shrunk_at = now;
    }
    reach->longest = trip;
    reach->measured_at = now;
    return is_urgent ? PGM_TELL_AT_ONCE : is_news ? PGM_TELL_SOON : PGM_NO_NEWS;
}

/* Whoever is still far away needs the next SPM and a round trip to say so. */
uint64_t pgm_reach_trip(const pgm_source *source)
{
    const pgm_reach *reach = &source->reach;
    const pgm_context *context = source->context;
    const uint64_t doubt = pgm_later(2 * reach->former, context->config->ambient_spm);
    return pgm_max(reach->longest, context->now - reach->shrunk_at < doubt ? reach->former : 0);
}

void pgm_reach_note_repair(pgm_source *source)
{
    pgm_reach *reach = &source->reach;
    if (source->tally < reach->marks[reach->newest_mark].tally + PACKETS_PER_MARK)
        return;
    reach->newest_mark = (reach->newest_mark + 1) % PGM_REPAIR_MARKS;
    reach->marks[reach->newest_mark].tally = source->tally;
    reach->marks[reach->newest_mark].time = source->context->now;
}

/* An echo tells of the queue that the last SPM met, which may have grown since. A receiver that is
 * still getting packets from long before a repair has not had that repair's turn. */
static uint64_t time_of_queued_repairs(const pgm_source *source, const pgm_reception *asker)
{
    const uint64_t now = source->context->now;
    uint64_t longest = 0;
    if (asker->reached_at != now || asker->lossy_since)
        return 0;
    for (unsigned i = 0; i < PGM_REPAIR_MARKS; i++) {
        if (source->reach.marks[i].tally >= asker->passed + PACKETS_PER_MARK)
            longest = pgm_max(longest, now + 1 - source->reach.marks[i].time);
    }
    return longest;
}

uint64_t pgm_reach_crossing(const pgm_source *source, const pgm_reception *asker,
                            const pgm_packet *nak)
{
    const uint64_t trip = nak->has & PGM_HAS_ECHO ? trip_of(source, nak, 0) : 0;
    return pgm_max(trip - pgm_min(trip, source->context->config->ambient_spm / CLOCK_DRIFT),
                   time_of_queued_repairs(source, asker));
}

static uint64_t time_to_send(uint64_t bytes, uint64_t rate)
{
    return rate ? bytes * PGM_SECOND / rate : 0;
}

uint64_t pgm_repair_interval(const pgm_source *source)
{
    const pgm_context *context = source->context;
    const pgm_config *config = context->config;
    const struct pgm_socket_stats *stats = context->stats;
    const uint64_t data =
        stats->data_packets_sent
            ? source->packet_overhead + stats->data_bytes_sent / stats->data_packets_sent
            : config->mtu;
    /* Parity is as long as the longest packet of its group. */
    const uint64_t bytes =
        pgm_max(data, stats->repair_bytes_sent / pgm_max(stats->repairs_sent, 1));
    return pgm_max(
        pgm_max(time_to_send(bytes, config->repair_rate), time_to_send(bytes, config->total_rate)),
        pgm_max(time_to_send(bytes, source->pace.rate),
                source->congestion ? (uint64_t)source->congestion->repairs.us_per_unit : 0));
}

uint64_t pgm_path_spacing(const pgm_source *source)
{
    const uint64_t bytes = source->context->ip_overhead + PGM_SPM_BYTES;
    return pgm_max(pgm_max(time_to_send(bytes, source->pace.rate),
                           time_to_send(2 * bytes, source->relief.pace)),
                   pgm_flight_control_spacing(&source->flight, source->audience.count));
}

uint64_t pgm_spm_interval(const pgm_source *source)
{
    const pgm_context *context = source->context;
    const uint64_t bytes = context->ip_overhead + PGM_SPM_BYTES;
    return pgm_max(pgm_max(time_to_send(bytes, context->stats->rate_limit),
                           time_to_send(bytes, context->config->total_rate)),
                   pgm_path_spacing(source));
}

pgm_timing pgm_reach_describe(const pgm_source *source)
{
    const pgm_context *context = source->context;
    const pgm_reach *reach = &source->reach;
    return (pgm_timing){
        .clock_us = (uint32_t)context->now,
        .wall_ms = (uint32_t)((context->now + context->wall_offset) / PGM_MS),
        .repair_us = (uint32_t)pgm_min(pgm_repair_interval(source), UINT32_MAX),
        .reach_ms = (uint16_t)((reach->longest + PGM_MS - 1) / PGM_MS),
        .flags = (uint8_t)((reach->longest == 0 ? PGM_TIMING_ASKS_ANYONE : 0) |
                           (reach->greetings < ENOUGH_GREETINGS ? PGM_TIMING_ASKS_FAR : 0)),
    };
}
