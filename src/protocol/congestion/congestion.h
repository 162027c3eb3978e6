/* A source's congestion control: one table of functions, and one file for each controller.
 *
 * A controller sees the context, sequence numbers and what receivers send, and nothing of the
 * source. The source itself keeps from flooding any one receiver (send/flight.h, send/rations.h).
 * To add one, define its table and let pgm_congestion_controller() choose it. */
#ifndef PGM_PROTOCOL_CONGESTION_CONGESTION_H
#define PGM_PROTOCOL_CONGESTION_CONGESTION_H

#include "protocol/known_receiver.h"
#include "protocol/token_bucket.h"

typedef struct pgm_controller pgm_controller;

/* The first member of each controller's own state. The controller keeps it up to date. */
typedef struct pgm_congestion_control {
    const pgm_controller *controller;
    uint64_t deadline;  /* for run(); PGM_NEVER if there is none */
    pgm_bucket repairs; /* in packets; the source obeys and charges it */
    uint64_t pace;      /* bytes a second for all that the source sends (send/pace.h); 0: none */
} pgm_congestion_control;

/* `sent_end` is past the last packet sent. */
struct pgm_controller {
    /* NULL when out of memory. */
    pgm_congestion_control *(*create)(pgm_context *context, uint64_t first_sqn);
    void (*destroy)(pgm_congestion_control *congestion);

    /* 0 if the packet numbered `sqn` may be sent now, else the latest time at which to ask again.
     */
    uint64_t (*wait)(const pgm_congestion_control *congestion, uint64_t sqn);

    /* That packet has entered the transmit window. `bytes` counts all its headers. */
    void (*charge)(pgm_congestion_control *congestion, uint64_t sqn, size_t bytes);

    /* Adds the controller's option, of option_size() bytes, to ODATA that is about to leave. */
    void (*stamp)(const pgm_congestion_control *congestion, pgm_packet *data);
    size_t (*option_size)(const pgm_context *context);

    /* Takes every ACK, NAK and report of progress. */
    void (*take)(pgm_congestion_control *congestion, pgm_known_receiver *from,
                 const pgm_packet *packet, uint64_t sent_end);

    /* The receiver's path is hopeless: it is not to be followed, and nothing of it is taken. */
    void (*forget)(pgm_congestion_control *congestion, const pgm_known_receiver *receiver);

    /* Called whenever data was sent, and at the deadline or sooner. */
    void (*run)(pgm_congestion_control *congestion, uint64_t sent_end);
};

extern const pgm_controller pgm_pgmcc;

/* The one that the options ask for; NULL if congestion control is off. */
static inline const pgm_controller *pgm_congestion_controller(const pgm_config *config)
{
    return config->congestion == PGM_FOLLOW_NOBODY ? NULL : &pgm_pgmcc;
}

/* What it adds to each packet of new data. */
static inline size_t pgm_congestion_option_size(const pgm_context *context)
{
    const pgm_controller *controller = pgm_congestion_controller(context->config);
    return controller ? controller->option_size(context) : 0;
}

#endif
