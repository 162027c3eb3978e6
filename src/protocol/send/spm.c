#include "protocol/send/spm.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"

#define REPLY_INTERVAL (10 * PGM_MS)
#define FIRST_FIN_INTERVAL (2 * PGM_MS)
#define LAST_FIN_INTERVAL (50 * PGM_MS)

enum { OPENING_SPMS = 3 };

static uint32_t saturated_ms(uint64_t time)
{
    return (uint32_t)pgm_min(time / PGM_MS, UINT32_MAX);
}

static pgm_session describe_session(pgm_source *source)
{
    const pgm_context *context = source->context;
    source->spm.crowd = pgm_roster_crowd(&source->roster);
    pgm_session session = {
        .nonce = source->spm.nonce,
        .age_ms = saturated_ms(context->now - source->spm.started_at),
        .first_sqn = (uint32_t)source->first_sqn,
        .ambient_ms = saturated_ms(context->config->ambient_spm + PGM_MS - 1),
        .crowd = (uint16_t)pgm_min(source->spm.crowd, UINT16_MAX),
        .flags =
            (uint8_t)((context->config->flow ? PGM_SESSION_FLOW : 0) |
                      (source->sent_end - source->first_sqn > INT32_MAX ? PGM_SESSION_WRAPPED : 0)),
    };
    if (source->repairs.first_requests > 0) {
        session.duplicates = (uint16_t)pgm_min(16 + 16 * (uint64_t)source->repairs.echoed_requests /
                                                        source->repairs.first_requests,
                                               UINT16_MAX);
        source->repairs.first_requests = source->repairs.echoed_requests = 0;
    }
    return session;
}

void pgm_spm_send(pgm_source *source)
{
    pgm_context *context = source->context;
    const pgm_config *config = context->config;
    pgm_source_trim(source);

    pgm_packet spm;
    pgm_packet_begin(context, &spm, PGM_SPM, &context->tsi);
    spm.sqn = source->spm.sqn++;
    spm.trail = spm.join_min = (uint32_t)source->txw.trail;
    spm.lead = (uint32_t)(source->sent_end - 1);
    spm.session = describe_session(source);
    spm.parity_group_size = config->fec_group;
    spm.parity_modes = (uint8_t)((config->fec_proactive ? PGM_PARITY_PRM_PRO : 0) |
                                 (config->fec_on_demand ? PGM_PARITY_PRM_OND : 0));
    spm.rst_code = source->abort_code;
    spm.rst_no_repairs = true;
    spm.has = PGM_HAS_SESSION | (config->offer_history ? PGM_HAS_JOIN : 0U) |
              (config->fec_group && spm.parity_modes ? PGM_HAS_PARITY_PRM : 0U);
    if (source->fin_sent_at)
        spm.has |= source->is_aborted ? PGM_HAS_RST : PGM_HAS_FIN;

    for (unsigned path = 0; path < context->path_count; path++) {
        spm.nla = context->addresses[path];
        pgm_post(context, &spm, NULL, (uint8_t)path, PGM_OUT_ROUTER_ALERT);
    }
    context->stats->spms_sent++;
    source->spm.ambient_at = pgm_later(context->now, config->ambient_spm);
    if (source->spm.reply_at != PGM_NEVER)
        source->spm.replied_at = context->now;
    source->spm.reply_at = PGM_NEVER;
}

void pgm_spm_start(pgm_source *source)
{
    source->spm.nonce = (uint32_t)pgm_random(source->context);
    source->spm.started_at = source->context->now;
    source->spm.heartbeat_at = source->spm.reply_at = PGM_NEVER;
    for (int i = 0; i < OPENING_SPMS; i++)
        pgm_spm_send(source);
}

void pgm_spm_request(pgm_source *source)
{
    source->spm.reply_at =
        source->spm.replied_at ? source->spm.replied_at + REPLY_INTERVAL : source->context->now;
}

static void schedule_heartbeat(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint32_t beat = source->spm.heartbeat;
    uint64_t interval = beat < config->heartbeat_count ? config->heartbeats[beat] : PGM_NEVER;
    if (source->fin_sent_at)
        interval = pgm_min(FIRST_FIN_INTERVAL << pgm_min(beat, 8), LAST_FIN_INTERVAL);
    source->spm.heartbeat_at = pgm_later(source->context->now, interval);
}

void pgm_spm_restart_heartbeat(pgm_source *source)
{
    source->spm.heartbeat = 0;
    schedule_heartbeat(source);
}

void pgm_spm_run(pgm_source *source)
{
    const uint64_t now = source->context->now;
    const bool is_heartbeat = now >= source->spm.heartbeat_at;
    if (is_heartbeat || now >= source->spm.ambient_at || now >= source->spm.reply_at)
        pgm_spm_send(source);
    if (is_heartbeat) {
        source->spm.heartbeat++;
        schedule_heartbeat(source);
    }
}
