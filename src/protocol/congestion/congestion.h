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
    uint64_t deadline;     /* for run(); PGM_NEVER if there is none */
    pgm_bucket repairs;    /* in packets; the source obeys and charges it */
    uint64_t pace;         /* bytes a second of data, repairs and parity (send/pace.h); 0: none */
    uint64_t extra_flight; /* packets in a queue that others keep full, or between sparse reports
                              (send/flight.h) */
    uint64_t path_bytes;   /* what the path holds, or 0 if the controller cannot tell */
    uint64_t sent_bytes; /* of data, repairs and parity, with IP headers; the source counts them */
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

    /* Adds the controller's option, if it has one for this ODATA or RDATA, which is about to leave
     * behind `bytes_ahead` that are not yet in sent_bytes. The source adds the packet's own to
     * pace.sent. */
    void (*stamp)(const pgm_congestion_control *congestion, pgm_packet *data, uint64_t bytes_ahead);
    size_t (*option_size)(const pgm_context *context);

    /* Takes every ACK, NAK and report of progress. */
    void (*take)(pgm_congestion_control *congestion, pgm_known_receiver *from,
                 const pgm_packet *packet, uint64_t sent_end);

    /* The receiver's path is hopeless: it is not to be followed, and nothing of it is taken. */
    void (*forget)(pgm_congestion_control *congestion, const pgm_known_receiver *receiver);

    /* Called whenever data was sent, and at the deadline or sooner. */
    void (*run)(pgm_congestion_control *congestion, uint64_t sent_end);
};

extern const pgm_controller pgm_delivery_controller;
extern const pgm_controller pgm_pgmcc;

/* The one to start with; NULL if congestion control is off. */
const pgm_controller *pgm_congestion_controller(const pgm_context *context);

/* Whether the options let PGMCC take over. */
bool pgm_congestion_may_change(const pgm_config *config);

/* Returns `congestion`, or PGMCC in its place for good if the feedback is from a receiver that
 * cannot report enough. */
pgm_congestion_control *pgm_congestion_adapt(pgm_congestion_control *congestion,
                                             pgm_context *context, const pgm_packet *feedback,
                                             uint64_t sent_end);

/* The most that a controller adds to a packet of data. */
size_t pgm_congestion_option_size(const pgm_context *context);

#endif
