#include "protocol/send/ncf.h"

enum { MIN_NCFS_PER_SECOND = 200, MAX_NCFS_PER_SECOND = 10000, BYTES_PER_NCF = 1500 };

void pgm_ncfs_init(pgm_ncfs *ncfs, const pgm_config *config)
{
    const uint64_t repairs = config->repair_rate ? config->repair_rate : config->total_rate;
    pgm_bucket_set_rate(&ncfs->rate, pgm_clamp(repairs ? repairs / BYTES_PER_NCF : UINT64_MAX,
                                               MIN_NCFS_PER_SECOND, MAX_NCFS_PER_SECOND));
    ncfs->rate.paid_until = 1; /* starts full */
}

void pgm_ncfs_flush(pgm_ncfs *ncfs, pgm_context *context)
{
    const unsigned count = ncfs->count;
    ncfs->count = 0;
    if (count == 0 || pgm_bucket_wait(&ncfs->rate, context->now) ||
        context->now < ncfs->sent_at + 2 * ncfs->spacing)
        return;
    ncfs->sent_at = context->now;
    pgm_bucket_charge(&ncfs->rate, 1, context->now);
    ncfs->packet.list_length = (uint8_t)(count - 1);
    ncfs->packet.has = count > 1 ? PGM_HAS_NAK_LIST : 0;
    const pgm_recipients *to = &ncfs->recipients;
    pgm_post(context, &ncfs->packet, to->guest.family ? &to->guest : NULL, PGM_ALL_PATHS,
             PGM_OUT_ROUTER_ALERT | to->flags);
    context->stats->ncfs_sent++;
}

void pgm_ncfs_add(pgm_ncfs *ncfs, pgm_context *context, const pgm_packet *nak, uint32_t sqn,
                  const pgm_recipients *recipients)
{
    pgm_packet *ncf = &ncfs->packet;
    const uint8_t flags = nak->flags & PGM_OPT_PARITY;
    if (ncfs->count > 0 && (ncfs->count >= pgm_request_limit(context, ncf) || ncf->flags != flags ||
                            !pgm_recipients_equal(recipients, &ncfs->recipients)))
        pgm_ncfs_flush(ncfs, context);
    if (ncfs->count == 0) {
        pgm_packet_begin(context, ncf, PGM_NCF, &context->tsi);
        ncf->flags = flags;
        ncf->is_private = flags && context->config->fec_is_auto;
        ncf->sqn = sqn;
        ncf->nla = context->addresses[0];
        ncf->group = context->group;
        ncfs->recipients = *recipients;
        ncfs->count = 1;
        return;
    }
    bool is_listed = ncf->sqn == sqn;
    for (unsigned i = 0; i + 1 < ncfs->count; i++)
        is_listed |= ncf->list[i] == sqn;
    if (!is_listed)
        ncf->list[ncfs->count++ - 1] = sqn;
}
