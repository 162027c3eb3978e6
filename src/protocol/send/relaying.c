#include "protocol/send/relaying.h"

#include "protocol/send/source.h"

void pgm_relaying_ask(pgm_source *source)
{
    pgm_context *context = source->context;
    pgm_packet poll = { .poll.subtype = PGM_POLL_RESUME, .route = source->relaying.route };
    pgm_packet_begin(context, &poll, PGM_POLL, &context->tsi);
    poll.has = PGM_HAS_ROUTE;
    poll.sqn = source->spm.nonce;
    for (unsigned path = 0; path < context->path_count; path++) {
        poll.nla = context->addresses[path];
        pgm_post(context, &poll, NULL, (uint8_t)path, 0);
    }
}

void pgm_relaying_take_claim(pgm_source *source, const pgm_packet *answer)
{
    pgm_claims *claims = &source->relaying.claims;
    if (answer->type != PGM_POLR || !(answer->has & PGM_HAS_RESUME) ||
        answer->sqn != source->spm.nonce)
        return;
    if (claims->count == 0 || (int32_t)(answer->resume_sqn - claims->lowest) < 0)
        claims->lowest = answer->resume_sqn;
    if (claims->count++ == 0 || (int32_t)(answer->resume_sqn - claims->highest) > 0)
        claims->highest = answer->resume_sqn;
}

void pgm_relaying_describe(const pgm_source *source, pgm_packet *spm)
{
    const pgm_relaying *relaying = &source->relaying;
    if (relaying->route.count == 0)
        return;
    spm->has |= PGM_HAS_ROUTE;
    spm->route = relaying->route;
    if (relaying->is_idle && pgm_source_unsent(source) == 0 && !source->bundle.packet &&
        pgm_backlog_is_empty(&source->backlog))
        spm->route.flags |= PGM_ROUTE_REACHED;
}
