/* Which controller a source uses. */
#include "config/options.h"
#include "protocol/congestion/congestion.h"

/* Holds a report with every option, or a NAK with those that the controller needs. */
enum { ROOM_FOR_REPORTS = 140 };

const pgm_controller *pgm_congestion_controller(const pgm_context *context)
{
    const pgm_config *config = context->config;
    if (config->congestion == PGM_FOLLOW_NOBODY)
        return NULL;
    if (config->congestion == PGM_FOLLOW_BY_DELIVERY)
        return &pgm_delivery_controller;

    const bool wants_pgmcc = config->congestion == PGM_FOLLOW_BY_PGMCC ||
                             pgm_config_origin(config, PGM_SO_CONGESTION) == PGM_FROM_LIBPGM;
    return wants_pgmcc || pgm_packet_room(context) < ROOM_FOR_REPORTS ? &pgm_pgmcc
                                                                      : &pgm_delivery_controller;
}

size_t pgm_congestion_option_size(const pgm_context *context)
{
    const pgm_controller *controller = pgm_congestion_controller(context);
    if (!controller)
        return 0;
    return pgm_max(controller->option_size(context),
                   pgm_congestion_may_change(context->config) ? pgm_pgmcc.option_size(context) : 0);
}

/* A receiver that can measure its path echoes the source's clock in all that it sends. */
pgm_congestion_control *pgm_congestion_adapt(pgm_congestion_control *congestion,
                                             pgm_context *context, const pgm_packet *feedback,
                                             uint64_t sent_end)
{
    if (congestion->controller == &pgm_pgmcc || feedback->has & (PGM_HAS_ECHO | PGM_HAS_DELIVERY) ||
        !pgm_congestion_may_change(context->config))
        return congestion;
    pgm_congestion_control *successor = pgm_pgmcc.create(context, sent_end);
    if (!successor)
        return congestion;
    congestion->controller->destroy(congestion);
    return successor;
}
