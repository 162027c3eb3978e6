#include "protocol/send/gate.h"

#include "protocol/send/source.h"

enum { JOURNAL_RETRY_US = 1000 };

pgm_admission pgm_source_gate(pgm_source *source)
{
    const pgm_context *context = source->context;
    if (source->backlog.passes_limits)
        return PGM_ADMITTED;
    if (source->spread.is_awaited) {
        source->resume_at = pgm_spread_deadline(source);
        return PGM_WAIT_FOR_RECEIVERS;
    }
    const uint64_t pace_wait =
        source->pace.rate ? pgm_pace_admission_wait(&source->pace, context->now) : 0;
    const pgm_tapped *tapped = &source->tapped;
    if (pgm_source_sendable(source) >= (tapped->tap ? PGM_MAX_UNWRITTEN : PGM_MAX_UNSENT) &&
        pace_wait == 0)
        return PGM_WAIT_FOR_OUTPUT;
    if (tapped->tap && source->txw.end - tapped->written_end >= tapped->most_unwritten) {
        source->resume_at = context->now + JOURNAL_RETRY_US;
        return PGM_WAIT_FOR_JOURNAL;
    }
    const uint64_t total_wait = pgm_bucket_wait(&source->total_rate, context->now);
    if (total_wait)
        source->rations.data_waits_until = total_wait + PGM_BUCKET_DEPTH_US;
    source->resume_at = pgm_max(pgm_bucket_wait(&source->data_rate, context->now), total_wait);
    if (source->resume_at)
        return PGM_WAIT_FOR_RATE;
    if (context->config->flow)
        source->resume_at = pgm_flow_wait(&source->flow);
    const bool is_held_by_flow = source->resume_at != 0;
    if (source->resume_at == 0 && source->congestion)
        source->resume_at =
            source->congestion->controller->wait(source->congestion, source->txw.end);
    if (source->resume_at == 0 && source->congestion)
        source->resume_at = pgm_flight_wait(source);
    if (source->resume_at == 0)
        source->resume_at = pace_wait;
    if (source->resume_at == 0)
        return PGM_ADMITTED;
    source->was_held_by_flow = is_held_by_flow;
    return PGM_WAIT_FOR_RECEIVERS;
}
