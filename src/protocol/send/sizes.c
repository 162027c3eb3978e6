#include "protocol/send/sizes.h"

#include "protocol/congestion/congestion.h"

#include <pgm/msgv.h>

bool pgm_source_sizes(const pgm_context *context, pgm_sizes *sizes)
{
    const pgm_config *config = context->config;
    const size_t congestion = pgm_congestion_option_size(context);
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
