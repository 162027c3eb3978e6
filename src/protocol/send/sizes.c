#include "protocol/send/sizes.h"

#include "protocol/congestion/congestion.h"
#include "protocol/send/stamps.h"

#include <pgm/msgv.h>

static bool has_fixed_parity(const pgm_config *config)
{
    return config->fec_group && !config->fec_is_auto;
}

/* The same on every SPM of a stream, or receivers would take a change for a restart. */
static uint32_t choose_spm_options(const pgm_context *context)
{
    const pgm_config *config = context->config;
    const uint32_t wanted[] = { PGM_HAS_SESSION, PGM_HAS_TIMING, PGM_HAS_TALLY,
                                config->send_timestamps ? PGM_HAS_CLOCK : 0U };
    pgm_packet spm = { .type = PGM_SPM, .nla = context->addresses[0] };
    spm.has = PGM_HAS_FIN | (config->offer_history ? PGM_HAS_JOIN : 0U) |
              (has_fixed_parity(config) ? PGM_HAS_PARITY_PRM : 0U);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        spm.has |= wanted[i];
        if (pgm_packet_header_size(&spm) > pgm_packet_room(context)) {
            spm.has &= ~wanted[i];
            break;
        }
    }
    return spm.has & ~(uint32_t)PGM_HAS_FIN;
}

static size_t stamp_size(const pgm_config *config)
{
    return config->send_timestamps ? PGM_STAMP_OPTION : 0;
}

size_t pgm_data_options_size(const pgm_context *context)
{
    return pgm_congestion_option_size(context) + stamp_size(context->config);
}

/* Whole messages keep their size, since a program may have cut them to fit. The parity of equal
 * ones needs no more room than they do, and a group whose parity would not fit gets none. */
static void leave_room_for_auto_parity(const pgm_context *context, pgm_sizes *sizes)
{
    const size_t room = pgm_packet_room(context);
    const size_t header =
        PGM_DATA_HEADER_SIZE + PGM_AUTO_PARITY_OVERHEAD + stamp_size(context->config);
    const pgm_packet spm = { .type = PGM_SPM,
                             .nla = context->addresses[0],
                             .has = sizes->spm_options | PGM_HAS_FIN | PGM_HAS_PARITY_OFFER };
    sizes->can_offer_parity = context->config->fec_is_auto && spm.has & PGM_HAS_TALLY &&
                              pgm_packet_header_size(&spm) <= room;
    if (!sizes->can_offer_parity)
        return;
    sizes->fragment = pgm_min(sizes->fragment, room - header);
    sizes->bundle = pgm_min(sizes->bundle, room - header);
}

bool pgm_source_sizes(const pgm_context *context, pgm_sizes *sizes)
{
    const pgm_config *config = context->config;
    const size_t options = pgm_data_options_size(context);
    const size_t room = pgm_packet_room(context);
    const size_t parity = has_fixed_parity(config) ? PGM_PARITY_OVERHEAD + stamp_size(config) : 0;
    const size_t in_whole = pgm_max(options ? PGM_OPTION_HEAD + options : 0, parity);
    const size_t in_fragment = pgm_max(PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION + options, parity);
    sizes->spm_options = choose_spm_options(context);
    const bool needs_session =
        config->can_send && (config->flow || config->congestion || config->unicast);
    if (room <= PGM_DATA_HEADER_SIZE + in_fragment ||
        (needs_session && !(sizes->spm_options & PGM_HAS_SESSION)))
        return false;
    sizes->whole = sizes->bundle = room - PGM_DATA_HEADER_SIZE - in_whole;
    sizes->fragment = room - PGM_DATA_HEADER_SIZE - in_fragment;
    leave_room_for_auto_parity(context, sizes);
    const size_t classic = sizes->fragment * pgm_min(PGM_MAX_FRAGMENTS, config->txw_packets);
    sizes->message = config->max_message ? config->max_message
                                         : pgm_min(pgm_max(classic, sizes->whole), PGM_MAX_APDU);
    return true;
}
