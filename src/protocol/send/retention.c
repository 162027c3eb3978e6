#include "protocol/send/retention.h"

#include "protocol/round_trip.h"
#include "protocol/send/source.h"

uint64_t pgm_source_keep_from(const pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint64_t sqn = pgm_min(source->sent_end, pgm_flow_keep_from(&source->flow));
    return source->parity.proactive
               ? pgm_min(sqn, source->txw.end & ~(uint64_t)(config->fec_group - 1))
               : sqn;
}

void pgm_source_fit_window(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint64_t wanted = PGM_TRIPS_IN_A_WINDOW * source->congestion->path_bytes;
    if (!config->send_window_grows || wanted <= source->txw.max_bytes)
        return;
    source->txw.max_bytes = pgm_max(source->txw.max_bytes, pgm_min(wanted, config->max_memory));
    source->txw.max_packets = pgm_max(source->txw.max_packets, source->txw.max_bytes / config->mtu);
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
