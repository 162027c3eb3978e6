/* Measures the path from a source that stamps its packets with OPT_PACE, for OPT_DELIVERY: what has
 * arrived of what was sent, the queue on the way, and the rate of the bottleneck itself. It also
 * says when that is worth a report. The receiver that the source follows reports at the interval
 * that the stamps name. Any other speaks only in an election, or if it fares worse than the stamps
 * say that one does, and then after a back-off in which the stamps may catch up. Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_GAUGE_H
#define PGM_PROTOCOL_RECEIVE_GAUGE_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_gauge {
    bool is_active;
    bool is_followed;
    unsigned unstamped_calls; /* PGMCC's calls for a volunteer since the newest stamp */
    double draw;              /* its place in every back-off, from 0 to 1 */

    /* With two lanes, the better one counts. */
    uint32_t arrived;
    uint32_t arrived_since[PGM_MAX_PATHS];

    /* The newest stamp. */
    pgm_pace_stamp stamp;
    uint32_t arrived_at_stamp;
    uint64_t stamped_at;
    uint32_t reported_sent;

    /* Delays are the difference of two clocks, so only their own differences have a meaning. */
    uint32_t least_delays[2]; /* in this era and the one before */
    uint64_t era_began;
    uint32_t era_packets;
    uint32_t span_delay; /* the least in this span, which lasts for one interval */
    uint32_t former_span_delay;
    uint64_t span_ends;
    uint32_t span_packets;
    uint32_t former_span_packets;

    struct {
        uint64_t began;
        uint32_t sent;
        uint32_t arrived;
        double latest;
        double lasting; /* the lesser of the last two stretches */
        double usual;
    } loss;

    struct {
        uint64_t began; /* 0 between trains */
        uint64_t last_at;
        uint32_t bytes;
        uint16_t rate; /* as on the wire */
    } train;

    uint64_t report_at; /* or 0 */
    uint64_t backoff_began;
    uint64_t quiet_until;
} pgm_gauge;

/* For a packet whose `bytes` are already in arrived_since[lane]. The time that it is known to have
 * `waited` to be read is not taken for a queue. */
void pgm_peer_take_stamp(pgm_peer *peer, const pgm_packet *data, uint32_t bytes, unsigned lane,
                         uint32_t waited);

/* Whether packets come so thick that the reports at the stamps' interval are all the source needs.
 */
bool pgm_peer_gauge_is_busy(const pgm_peer *peer);

/* Whether a report is to be sent now. */
bool pgm_peer_gauge_is_due(pgm_peer *peer);

/* Adds the option, if the source wants it. */
void pgm_peer_add_delivery(pgm_peer *peer, pgm_packet *packet);

#endif
