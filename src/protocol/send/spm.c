#include "protocol/send/spm.h"

#include "config/options.h"
#include "protocol/send/retention.h"
#include "protocol/send/source.h"

#define REPLY_INTERVAL (10 * PGM_MS)
#define FIRST_FIN_INTERVAL (2 * PGM_MS)
#define LOSS_MEMORY PGM_SECOND
#define LONGEST_PACED_GAP (100 * PGM_MS)

enum { OPENING_SPMS = 3, SPMS_PER_QUEUE = 8 };

/* At a low rate, SPMs that the user did not time are this many of their own lengths apart. */
enum { AMBIENT_SPACING = 10, HEARTBEAT_SPACING = 4 };

/* Those that the user timed give way only to congestion control. */
static uint64_t at_least_spaced(const pgm_source *source, int option, uint64_t spacing)
{
    return spacing * (pgm_config_origin(source->context->config, option) == PGM_FROM_DEFAULT
                          ? pgm_spm_interval(source)
                          : pgm_path_spacing(source));
}

/* A round trip that is longer than any path is a queue, which these SPMs must not keep full. */
static uint64_t ambient_interval(const pgm_source *source)
{
    const uint64_t queued =
        source->reach.longest - pgm_min(source->reach.longest, PGM_LONGEST_TRIP);
    const uint64_t least = pgm_max(at_least_spaced(source, PGM_SO_SPM, AMBIENT_SPACING),
                                   pgm_min(queued / SPMS_PER_QUEUE, 2 * PGM_SECOND));
    return pgm_max(source->context->config->ambient_spm, pgm_min(least, PGM_LONGEST_SPM_SPACING));
}

static uint32_t saturated_ms(uint64_t time)
{
    return (uint32_t)pgm_min(time / PGM_MS, UINT32_MAX);
}

/* A stream begins with its first data, or an empty one with its end. Whoever opens while the source
 * is still idle has missed nothing, and so is owed everything. */
static uint64_t age_of_stream(const pgm_source *source)
{
    const uint64_t began_at =
        source->spm.first_data_at ? source->spm.first_data_at : source->fin_sent_at;
    return began_at ? source->context->now - began_at : 0;
}

static uint8_t session_flags(const pgm_source *source)
{
    return (uint8_t)((source->context->config->flow ? PGM_SESSION_FLOW : 0) |
                     (source->sent_end - source->first_sqn > INT32_MAX ? PGM_SESSION_WRAPPED : 0) |
                     (pgm_spread_is_unfinished(&source->spread) ? PGM_SESSION_SPREADING : 0));
}

static pgm_session describe_session(pgm_source *source)
{
    source->spm.crowd = pgm_roster_crowd(&source->roster);
    pgm_session session = {
        .nonce = source->spm.nonce,
        .age_ms = saturated_ms(age_of_stream(source)),
        .first_sqn = (uint32_t)source->first_sqn,
        .ambient_ms = saturated_ms(ambient_interval(source) + PGM_MS - 1),
        .crowd = (uint16_t)pgm_min(source->spm.crowd, UINT16_MAX),
        .flags = session_flags(source),
    };
    if (source->repairs.first_requests > 0) {
        session.duplicates = (uint16_t)pgm_min(16 + 16 * (uint64_t)source->repairs.echoed_requests /
                                                        source->repairs.first_requests,
                                               UINT16_MAX);
        source->repairs.first_requests = source->repairs.echoed_requests = 0;
    }
    return session;
}

static uint8_t tally_flags(const pgm_source *source)
{
    const unsigned receivers = (unsigned)pgm_clamp(source->roster.count, 1, UINT16_MAX);
    return (uint8_t)((31 - __builtin_clz(receivers)) << PGM_TALLY_CROWD_SHIFT |
                     (source->congestion ? PGM_TALLY_LIMITS_FLIGHT : 0));
}

static void post(pgm_source *source)
{
    pgm_context *context = source->context;
    const pgm_progress_mark sent = pgm_spread_progress(source);
    pgm_packet spm;
    pgm_packet_begin(context, &spm, PGM_SPM, &context->tsi);
    spm.sqn = source->spm.sqn++;
    spm.trail = spm.join_min = (uint32_t)pgm_min(source->txw.trail, sent.sent_end);
    spm.lead = (uint32_t)(sent.sent_end - 1);
    spm.session = describe_session(source);
    spm.timing = pgm_reach_describe(source);
    spm.timing.beat_ms = (uint16_t)(pgm_ending_beat(source) / PGM_MS);
    spm.timing.flags |= pgm_ending_call(source) ? PGM_TIMING_LAST_CALL : 0;
    spm.timing.flags |= pgm_ending_is_patient(source) ? PGM_TIMING_STAYS : 0;
    spm.timing.flags |=
        pgm_inquiry_is_open(&source->inquiry, context->now) ? PGM_TIMING_ASKS_WITNESS : 0;
    spm.clock = (pgm_source_clock){ pgm_time_of_day(context) * 1000, context->clock };
    spm.tally.sent = (uint32_t)sent.tally;
    spm.tally.flags = tally_flags(source);
    spm.rst_code = source->abort_code;
    spm.rst_no_repairs = true;
    spm.has = source->sizes.spm_options;
    pgm_parity_policy_describe(source, &spm);
    if (source->fin_sent_at)
        spm.has |= source->is_aborted ? PGM_HAS_RST : PGM_HAS_FIN;
    spm.nla = context->addresses[0];
    pgm_relaying_describe(source, &spm);
    pgm_labels_describe(source, sent.position, &spm);

    for (unsigned path = 0; path < context->path_count; path++) {
        spm.nla = context->addresses[path];
        pgm_post(context, &spm, NULL, (uint8_t)path, PGM_OUT_ROUTER_ALERT);
    }
    context->stats->spms_sent++;
}

void pgm_spm_send(pgm_source *source)
{
    const pgm_context *context = source->context;
    pgm_source_trim(source);
    if (!pgm_relaying_is_silent(&source->relaying))
        post(source);
    source->spm.ambient_at = pgm_later(context->now, ambient_interval(source));
    source->spm.least_heartbeat = at_least_spaced(source, PGM_SO_HEARTBEAT, HEARTBEAT_SPACING);
    if (source->spm.reply_at != PGM_NEVER)
        source->spm.replied_at = context->now;
    source->spm.reply_at = source->spm.loss_heartbeat_at = PGM_NEVER;
}

void pgm_spm_start(pgm_source *source)
{
    source->spm.started_at = source->context->now;
    source->spm.heartbeat_at = source->spm.reply_at = PGM_NEVER;
    for (int i = 0; i < OPENING_SPMS; i++)
        pgm_spm_send(source);
}

void pgm_spm_request(pgm_source *source)
{
    const uint64_t interval = pgm_max(REPLY_INTERVAL, pgm_spm_interval(source));
    source->spm.reply_at =
        source->spm.replied_at ? source->spm.replied_at + interval : source->context->now;
}

/* While the pace holds the next packet back, the stream has not paused. */
static uint64_t paced_gap(const pgm_source *source)
{
    const uint64_t now = source->context->now;
    const uint64_t next_at = source->pace.rate ? pgm_pace_data_wait(&source->pace, now) : 0;
    return next_at > now ? pgm_min((next_at - now) / 4 * 5, LONGEST_PACED_GAP) : 0;
}

static void schedule_heartbeat(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint32_t beat = source->spm.heartbeat;
    uint64_t interval = beat < config->heartbeat_count ? config->heartbeats[beat] : PGM_NEVER;
    interval = pgm_max(interval, pgm_max(source->spm.least_heartbeat, paced_gap(source)));
    if (source->fin_sent_at)
        interval = pgm_min(pgm_max(FIRST_FIN_INTERVAL << pgm_min(beat, 16),
                                   HEARTBEAT_SPACING * pgm_spm_interval(source)),
                           pgm_ending_beat(source));
    source->spm.heartbeat_at = pgm_later(source->context->now, interval);
}

void pgm_spm_restart_heartbeat(pgm_source *source)
{
    const uint64_t now = source->context->now;
    const uint64_t soon = source->context->config->loss_heartbeat;
    source->spm.heartbeat = 0;
    schedule_heartbeat(source);
    /* At a low rate it waits as long as an SPM takes, so that SPMs cannot crowd out data. */
    if (soon && source->repairs.needed_at && now < source->repairs.needed_at + LOSS_MEMORY)
        source->spm.loss_heartbeat_at =
            now + pgm_max(soon, HEARTBEAT_SPACING * pgm_spm_interval(source));
}

void pgm_spm_run(pgm_source *source)
{
    const uint64_t now = source->context->now;
    const bool is_heartbeat = now >= source->spm.heartbeat_at;
    if (now >= pgm_spm_deadline(&source->spm))
        pgm_spm_send(source);
    if (is_heartbeat) {
        source->spm.heartbeat++;
        schedule_heartbeat(source);
    }
}
