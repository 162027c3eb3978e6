/* What one receiver really gets, as its reports tell (OPT_INTAKE), and what follows from that: how
 * many packets may be on their way to it, how fast it is worth sending it repairs, and whether its
 * path loses nearly everything, or all that is large. Does not act on any of it. Starts zeroed.
 *
 * Packets are counted by the source's tally, which takes in data, repairs and parity. */
#ifndef PGM_PROTOCOL_SEND_RECEPTION_H
#define PGM_PROTOCOL_SEND_RECEPTION_H

#include "protocol/known_receiver.h"
#include "protocol/round_trip.h"
#include "protocol/token_bucket.h"

enum { PGM_FIRST_FLIGHT = 16 };

/* A path that is worth waiting for may seem lossy by chance, but does not seem to lose this much.
 */
enum { PGM_HOPELESS_PERCENT = 85 };

/* A trial of whether repairs that are larger than anything that has arrived can get through. */
typedef struct pgm_size_trial {
    uint16_t payload; /* the least that was tried; 0 if there is no trial */
    uint16_t bytes;   /* of that packet on the wire */
    unsigned tried;   /* in this round */
    unsigned rounds;  /* in which SPMs arrived and none of them did */
    uint64_t tally;   /* past the round's last */
    uint64_t spms_heard;
    uint64_t spms_missed;
    bool has_failed;
} pgm_size_trial;

typedef struct pgm_reception {
    bool has_report;
    pgm_intake latest;
    uint64_t passed;
    uint64_t reached_at; /* when it last told of anything arriving */
    uint64_t arrived;    /* since its first report */
    uint64_t trip;
    uint64_t shortest_trip; /* since the path last seemed to grow longer */
    uint64_t empty_trip;    /* the shortest ever, and no more than any path takes with no queue */

    /* The period over which its rate is being measured */
    uint64_t period_began;
    uint64_t period_passed;
    uint64_t period_arrived;
    bool was_flight_full;

    uint64_t flight;
    uint64_t stuck_since; /* its flight has been full, and nothing has passed; or 0 */
    double pace;          /* of its repairs, in packets a second; 0 for no limit */
    double poor_rate;     /* the best that it has had while lossy */
    double proven_rate;   /* of arrivals, when they last grew markedly */
    double best_rate;     /* of arrivals, ever */
    double credit;        /* packets that it may yet have at speed while lossy */
    pgm_bucket repairs;

    uint64_t unjudged_passed;
    uint64_t unjudged_arrived;
    uint64_t repairs_at_spm; /* the source's count, when it last told of hearing one */
    uint64_t spms_at_spm;    /* likewise */
    uint64_t spm_heard_at;
    uint64_t spms_when_heard;
    bool is_trip_stale; /* it has since missed so many that its echo tells of the past */
    double recent_passed;
    double recent_arrived;
    int64_t suspicion;
    uint64_t suspected_since;
    uint64_t lossy_since; /* or 0 */
    bool is_swamped;      /* so its losses may be the source's doing (relief.h) */

    pgm_size_trial trial;
} pgm_reception;

/* How long ago the source's clock read what this request echoes; 0 if that lies ahead. */
static inline uint64_t pgm_age_of_echo(const pgm_packet *request, uint64_t now)
{
    const int32_t echoed = (int32_t)((uint32_t)now - request->echo.clock_us);
    return echoed > 0 ? (uint64_t)echoed : 0;
}

/* For a packet that has OPT_ECHO and was read as it came, before it is taken. */
void pgm_reception_note_trip(pgm_reception *reception, const pgm_packet *packet, uint64_t now);

/* Takes a packet that has OPT_INTAKE, and keeps the receiver's flags and gauges true. */
void pgm_reception_take(pgm_reception *reception, pgm_context *context, pgm_known_receiver *who,
                        const pgm_packet *packet, uint64_t tally);

/* Notes a repair for it, which brings the tally to `tally`. True if an SPM should follow. */
bool pgm_reception_charge(pgm_reception *reception, uint64_t now, uint16_t payload, size_t bytes,
                          uint64_t tally);

/* 0 if it may have a repair now, else when. */
uint64_t pgm_reception_wait(const pgm_reception *reception, uint64_t now);

/* A queue that was full before our first SPM came shows only in those of other sources. */
static inline uint64_t pgm_reception_queue(const pgm_reception *reception)
{
    const uint64_t queue = reception->trip - reception->empty_trip;
    const bool is_crowded =
        reception->latest.flags & PGM_INTAKE_CROWDED && reception->trip >= PGM_LONG_QUEUE;
    return is_crowded ? pgm_max(queue, PGM_LONG_QUEUE) : reception->is_trip_stale ? 0 : queue;
}

/* Whether it has been lossy for `evict`. The worse a path, the longer the proof takes to come, so
 * that time counts too; but half is always left to cure a path that was merely overloaded. */
static inline bool pgm_has_stayed_lossy(const pgm_reception *reception, const pgm_context *context)
{
    const uint64_t evict = context->config->evict;
    return reception->lossy_since && context->now >= pgm_later(reception->suspected_since, evict) &&
           context->now >= pgm_later(reception->lossy_since, evict / 2);
}

/* How long a path that the data overloaded may go on seeming lossy once the data has stopped. */
static inline uint64_t pgm_time_to_recover(const pgm_reception *reception)
{
    return PGM_SECOND + 4 * reception->trip;
}

#endif
