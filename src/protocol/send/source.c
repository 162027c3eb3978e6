#include "protocol/send/source_parts.h"

/* A receiver repeats a NAK at least every 250 ms: wait for one, or two where there is loss. */
#define QUIET_TIME (300 * PGM_MS)
#define LOSS_MEMORY (5 * PGM_SECOND)
#define FIN_TIME (30 * PGM_MS)

enum { MIN_NCFS_PER_SECOND = 200, MAX_NCFS_PER_SECOND = 10000, BYTES_PER_NCF = 1500 };

static size_t congestion_option_size(const pgm_context *context)
{
    if (context->config->congestion == PGM_FOLLOW_NOBODY)
        return 0;
    return context->addresses[0].family == AF_INET6 ? 28 : 16;
}

bool pgm_source_sizes(const pgm_context *context, pgm_sizes *sizes)
{
    const pgm_config *config = context->config;
    const size_t congestion = congestion_option_size(context);
    const size_t headers = context->ip_overhead + PGM_DATA_HEADER_SIZE;
    const size_t parity = config->fec_group ? PGM_PARITY_OVERHEAD : 0;
    const size_t in_whole = pgm_max(congestion ? PGM_OPTION_HEAD + congestion : 0, parity);
    const size_t in_fragment = pgm_max(PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION + congestion, parity);
    if (config->mtu <= headers + in_fragment)
        return false;
    sizes->whole = config->mtu - headers - in_whole;
    sizes->fragment = config->mtu - headers - in_fragment;
    const size_t classic = sizes->fragment * pgm_min(PGM_MAX_FRAGMENTS, config->txw_packets);
    sizes->message = config->max_message ? config->max_message
                                         : pgm_min(pgm_max(classic, sizes->whole), PGM_MAX_APDU);
    return true;
}

static void set_rates(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    pgm_bucket_set_rate(&source->data_rate, config->rate);
    pgm_bucket_set_rate(&source->repair_rate, config->repair_rate);
    pgm_bucket_set_rate(&source->total_rate, config->total_rate);
    const uint64_t repairs = config->repair_rate ? config->repair_rate : config->total_rate;
    pgm_bucket_set_rate(&source->ncf_rate, pgm_clamp(repairs ? repairs / BYTES_PER_NCF : UINT64_MAX,
                                                     MIN_NCFS_PER_SECOND, MAX_NCFS_PER_SECOND));
    source->ncf_rate.paid_until = 1; /* starts full */
    source->context->stats->rate_limit = config->rate ? config->rate : config->total_rate;
}

pgm_source *pgm_source_new(pgm_context *context)
{
    const pgm_config *config = context->config;
    pgm_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->context = context;
    source->first_sqn = source->sent_end = source->protected_end =
        pgm_sqn_origin(config->first_sqn);
    pgm_source_sizes(context, &source->sizes);
    pgm_txw_init(&source->txw, source->first_sqn, config->txw_packets, config->txw_bytes);
    pgm_chain_init(&source->proactive);
    set_rates(source);

    const size_t congestion = congestion_option_size(context);
    source->packet_overhead = context->ip_overhead + PGM_DATA_HEADER_SIZE +
                              (congestion ? PGM_OPTION_HEAD + congestion : 0);
    source->headroom = PGM_DATA_HEADER_SIZE + 3 * PGM_OPTION_HEAD + congestion;
    source->bundle.size = config->bundle_size ? pgm_min(config->bundle_size, source->sizes.whole)
                                              : source->sizes.whole;

    pgm_congestion_init(&source->congestion, context, source->first_sqn);
    pgm_flow_init(&source->flow, context, &source->txw);
    if (!pgm_roster_init(&source->roster, context) ||
        !pgm_audience_init(&source->audience, context)) {
        pgm_source_free(source);
        return NULL;
    }
    pgm_spm_start(source);
    return source;
}

static void drop_waiting_output(pgm_source *source)
{
    for (size_t i = 0; i < source->staged_count; i++) {
        if (source->staged[i].parity)
            pgm_parity_discard(source, source->staged[i].parity);
    }
    source->staged_count = 0;
    for (pgm_node *link; (link = pgm_chain_first(&source->proactive));)
        pgm_parity_discard(source, PGM_OWNER(link, pgm_parity, link));
}

void pgm_source_free(pgm_source *source)
{
    if (!source)
        return;
    drop_waiting_output(source);
    free(source->bundle.packet);
    free(source->reserved);
    pgm_audience_free(&source->audience);
    pgm_roster_free(&source->roster);
    pgm_txw_free(&source->txw);
    free(source);
}

uint64_t pgm_source_keep_from(const pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint64_t sqn = pgm_min(source->sent_end, source->flow.read_end);
    return config->fec_proactive
               ? pgm_min(sqn, source->txw.end & ~(uint64_t)(config->fec_group - 1))
               : sqn;
}

void pgm_source_trim(pgm_source *source)
{
    const pgm_context *context = source->context;
    const uint64_t age = context->config->txw_age;
    pgm_txw *txw = &source->txw;
    pgm_txw_trim(txw, pgm_source_keep_from(source),
                 age && age < context->now ? context->now - age : 0);
    context->stats->window_packets = txw->end - txw->trail;
    context->stats->window_bytes = txw->bytes;
    context->stats->window_percent =
        pgm_min(pgm_max((txw->end - txw->trail) * 100 / txw->max_packets,
                        txw->bytes * 100 / txw->max_bytes),
                100);
}

void pgm_source_take(pgm_source *source, const pgm_packet *packet, const pgm_addr *from)
{
    struct pgm_socket_stats *stats = source->context->stats;
    if (packet->has & PGM_HAS_SUBSCRIBE) {
        if (pgm_audience_take(&source->audience, packet, from))
            pgm_spm_request(source);
        return;
    }
    if (packet->type == PGM_SPMR && !(packet->has & PGM_HAS_PROGRESS)) {
        stats->spmrs_received++;
        pgm_spm_request(source);
        return;
    }
    /* Null NAKs and poll responses only inform; this source sends no polls. */
    if (packet->type != PGM_NAK && packet->type != PGM_ACK && packet->type != PGM_SPMR)
        return;

    pgm_member *member = pgm_roster_meet(&source->roster, packet, from);
    if (packet->type == PGM_NAK)
        pgm_repair_take_nak(source, member, packet);
    else if (packet->type == PGM_ACK)
        stats->acks_received++;
    else
        pgm_flow_report(&source->flow, member, packet);
    pgm_congestion_feedback(&source->congestion, member, packet, source->sent_end);
}

static bool owes_first_fin(const pgm_source *source)
{
    return source->is_finishing && source->fin_sent_at == 0 && pgm_source_unsent(source) == 0 &&
           !pgm_chain_first(&source->proactive);
}

void pgm_source_run(pgm_source *source)
{
    pgm_repair_confirm(source);
    pgm_audience_run(&source->audience);
    pgm_congestion_run(&source->congestion, source->sent_end);
    if (source->context->now >= pgm_parity_deadline(source))
        pgm_parity_protect(source);
    if (owes_first_fin(source)) {
        source->fin_sent_at = source->context->now;
        for (int copy = 0; copy < 3; copy++)
            pgm_spm_send(source);
        pgm_spm_restart_heartbeat(source);
    }
    pgm_spm_run(source);
}

uint64_t pgm_source_deadline(const pgm_source *source)
{
    const pgm_parity *parity = PGM_OWNER(pgm_chain_first(&source->proactive), pgm_parity, link);
    if (source->staged_count > 0 || (parity && parity->after <= source->sent_end) ||
        owes_first_fin(source))
        return source->context->now;
    const uint64_t spm =
        pgm_min(source->spm.ambient_at, pgm_min(source->spm.heartbeat_at, source->spm.reply_at));
    const uint64_t others = pgm_min(source->audience.deadline, source->congestion.timeout_at);
    return pgm_min(pgm_min(spm, others),
                   pgm_min(pgm_max(pgm_repair_wait(source), 1), pgm_parity_deadline(source)));
}

void pgm_source_finish(pgm_source *source)
{
    pgm_source_close_bundle(source);
    pgm_parity_protect(source);
    source->is_finishing = true;
}

void pgm_source_abort(pgm_source *source, uint8_t code)
{
    pgm_source_finish(source);
    source->is_aborted = true;
    source->abort_code = code;
    source->fin_sent_at = 0;
    drop_waiting_output(source);
    for (pgm_request request; pgm_roster_dequeue(&source->roster, &request);)
        continue;
}

uint64_t pgm_source_quiet_at(const pgm_source *source)
{
    if (source->fin_sent_at == 0 || source->staged_count > 0 ||
        pgm_roster_has_requests(&source->roster))
        return PGM_NEVER;
    const uint64_t announced =
        source->fin_sent_at + (source->context->config->habits.ends_after_one_fin ? 0 : FIN_TIME);
    if (source->data_sent_at == 0 || source->is_aborted)
        return announced;
    const bool had_loss =
        source->nak_heard_at && source->nak_heard_at + LOSS_MEMORY > source->fin_sent_at;
    const uint64_t quiet =
        (had_loss ? 2 : 1) * QUIET_TIME + pgm_min(4 * source->round_trip.smoothed, PGM_SECOND);
    return pgm_max(announced, pgm_max(source->data_sent_at, source->nak_heard_at) + quiet);
}
