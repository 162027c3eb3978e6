/* The source's half of PGMCC (draft-ietf-rmt-bb-pgmcc-03): a window that opens and closes as
 * TCP's does, driven by the ACKs of the receiver with the worst path, the acker.
 *
 * With no acker, data asks for one and flows at `fallback-rate`, so nothing ever stalls. Under a
 * floor, data that the window refuses still flows at `min-rate`. */
#include "protocol/congestion/congestion.h"
#include "protocol/round_trip.h"

#include <math.h>
#include <stdlib.h>

#define MIN_TIMEOUT PGM_MS
#define MAX_TIMEOUT PGM_SECOND
#define MAX_ROUND_TRIP (600 * PGM_SECOND)
#define ACKER_PATIENCE (250 * PGM_MS)
#define ELECTION_PATIENCE (500 * PGM_MS)
#define LONG_PATH (2 * PGM_MS)
#define SWITCH_MARGIN (0.75 * 0.75)

enum {
    MIN_WINDOW = 2,
    FIRST_WINDOW = 4,
    FIRST_THRESHOLD = 256,
    MAX_WINDOW = 16384,
    REORDERING = 3, /* packets that must overtake one before it counts as lost */
    BITMAP_BITS = 32,
    TIMEOUTS_BEFORE_ELECTION = 4,
    FLOOR_SCORE_LIMIT = 32
};

typedef struct pgmcc {
    pgm_congestion_control base;
    pgm_context *context;
    pgm_known_receiver *acker; /* NULL during an election */
    pgm_addr acker_address;
    uint16_t former_serial; /* of the acker before, whose ACKs are still on their way */
    double acker_slowness;
    uint64_t acker_since; /* the first packet that names it */
    uint64_t electing_since;

    double window; /* packets */
    double threshold;
    uint64_t acked_end;
    uint64_t judged_end; /* losses below this have had their effect */
    uint64_t probes;     /* packets allowed past the window to draw an ACK */
    uint64_t heard_at;
    unsigned timeouts;
    pgm_round_trip round_trip;
    uint64_t shortest_trip;

    pgm_bucket fallback;
    pgm_bucket floor;
    unsigned floor_score;
} pgmcc;

static void set_state(pgmcc *control, enum pgm_congestion_state state)
{
    const pgm_config *config = control->context->config;
    const uint64_t limit = config->rate ? config->rate : config->total_rate;
    const uint64_t fallback = pgm_max(config->fallback_rate, config->min_rate);
    const bool has_fallen_back =
        state == PGM_CONGESTION_NO_FEEDBACK && fallback > 0 && (limit == 0 || fallback < limit);
    control->context->stats->rate_limit = has_fallen_back ? fallback : limit;
    control->context->stats->congestion_state = state;
    control->context->stats->congestion_window = control->acker ? (uint64_t)control->window : 0;
    if (!control->acker)
        control->context->stats->congestion_rate = fallback;
}

static void call_election(pgmcc *control)
{
    if (control->acker)
        control->acker->stats->flags &= ~(uint32_t)PGM_RECEIVER_ACKER;
    control->acker = NULL;
    control->acker_address = (pgm_addr){ .family = control->context->addresses[0].family };
    control->electing_since = 0;
    control->base.deadline = PGM_NEVER;
    control->window = FIRST_WINDOW;
    control->threshold = FIRST_THRESHOLD;
    control->floor_score = 0;
    pgm_bucket_set_rate(&control->base.repairs, 0);
    set_state(control, PGM_CONGESTION_FOLLOWING);
}

static pgm_congestion_control *create(pgm_context *context, uint64_t first_sqn)
{
    const pgm_config *config = context->config;
    pgmcc *control = malloc(sizeof *control);
    if (!control)
        return NULL;
    *control = (pgmcc){ .base.controller = &pgm_pgmcc, .context = context, .acked_end = first_sqn };
    pgm_bucket_set_rate(&control->fallback, pgm_max(config->fallback_rate, config->min_rate));
    pgm_bucket_set_rate(&control->floor, config->min_rate);
    context->stats->congestion_controller = PGM_CONTROLLER_PGMCC;
    context->stats->congestion_cause = context->stats->congestion_queue_us = 0;
    call_election(control);
    return &control->base;
}

static void destroy(pgm_congestion_control *congestion)
{
    free(congestion);
}

static size_t option_size(const pgm_context *context)
{
    return context->addresses[0].family == AF_INET6 ? 28 : 16;
}

static void stamp(const pgm_congestion_control *congestion, pgm_packet *data, uint64_t bytes_ahead)
{
    (void)bytes_ahead;
    const pgmcc *control = (const pgmcc *)congestion;
    if (data->type != PGM_ODATA)
        return;
    data->has |= PGM_HAS_PGMCC_DATA;
    data->pgmcc.timestamp = (uint32_t)control->context->now;
    data->pgmcc.address = control->acker_address;
}

static bool is_in_window(const pgmcc *control, uint64_t sqn)
{
    return sqn < control->acked_end + (uint64_t)control->window + control->probes;
}

static uint64_t wait_for_window(const pgm_congestion_control *congestion, uint64_t sqn)
{
    const pgmcc *control = (const pgmcc *)congestion;
    const uint64_t now = control->context->now;
    if (!control->acker)
        return pgm_bucket_wait(&control->fallback, now);
    if (is_in_window(control, sqn))
        return 0;
    return control->context->config->min_rate ? pgm_bucket_wait(&control->floor, now) : PGM_NEVER;
}

static void charge(pgm_congestion_control *congestion, uint64_t sqn, size_t bytes)
{
    pgmcc *control = (pgmcc *)congestion;
    const uint64_t now = control->context->now;
    if (!control->acker) {
        pgm_bucket_charge(&control->fallback, bytes, now);
        return;
    }
    if (control->context->config->min_rate == 0)
        return;

    /* Running above the floor earns no more than a moment's grace. */
    pgm_bucket_forgive(&control->floor, now + PGM_BUCKET_DEPTH_US);
    pgm_bucket_charge(&control->floor, bytes, now);
    if (is_in_window(control, sqn))
        control->floor_score -= control->floor_score > 0;
    else
        control->floor_score += control->floor_score < 2 * FLOOR_SCORE_LIMIT;
    if (control->floor_score == 0) {
        set_state(control, PGM_CONGESTION_FOLLOWING);
    } else if (control->floor_score >= FLOOR_SCORE_LIMIT) {
        set_state(control, PGM_CONGESTION_AT_FLOOR);
        pgm_leave_behind(control->context, control->acker);
    }
}

/* The square of the inverse of what TCP would get on such a path (section 2.4). */
static double slowness(uint64_t round_trip, uint16_t loss_rate)
{
    const double loss = loss_rate / 65536.0;
    const double factor = (double)round_trip * (1 + 9 * loss * (1 + 32 * loss * loss));
    return factor * factor * loss;
}

static void appoint(pgmcc *control, pgm_known_receiver *receiver, const pgm_packet *packet,
                    uint64_t sent_end)
{
    if (control->acker) {
        control->acker->stats->flags &= ~(uint32_t)PGM_RECEIVER_ACKER;
        control->former_serial = control->acker->serial;
    } else {
        control->acked_end = sent_end;
        control->round_trip = (pgm_round_trip){ 0 };
    }
    receiver->stats->flags |= PGM_RECEIVER_ACKER;
    control->acker = receiver;
    control->acker_address = packet->pgmcc.address;
    control->acker_since = control->judged_end = sent_end;
    control->heard_at = control->context->now;
    control->timeouts = 0;
    control->shortest_trip = MAX_ROUND_TRIP;
    set_state(control, control->floor_score >= FLOOR_SCORE_LIMIT ? PGM_CONGESTION_AT_FLOOR
                                                                 : PGM_CONGESTION_FOLLOWING);
}

static bool shows_new_loss(const pgmcc *control, uint64_t highest, uint32_t bitmap)
{
    for (unsigned back = REORDERING; back < BITMAP_BITS; back++) {
        if (highest - back >= control->judged_end && !(bitmap >> back & 1))
            return true;
    }
    return false;
}

/* The first threshold suits a LAN. A long path that has shown no loss and no queue has more room
 * than one packet for each round trip would find in minutes. */
static bool has_room_to_spare(const pgmcc *control)
{
    return control->threshold == FIRST_THRESHOLD && control->shortest_trip >= LONG_PATH &&
           control->round_trip.smoothed < control->shortest_trip + control->shortest_trip / 8;
}

static double growth_for(const pgmcc *control, double acked)
{
    if (control->window < control->threshold)
        return fmin(acked, control->window);
    return has_room_to_spare(control) ? fmin(acked, control->window) / 4
                                      : fmin(acked / control->window, 1);
}

static void take_ack(pgmcc *control, const pgm_packet *ack, uint64_t sent_end)
{
    const uint64_t highest = pgm_sqn_unwrap(ack->sqn, sent_end);
    if (highest >= sent_end || highest < control->acked_end)
        return;
    const double acked = (double)(highest + 1 - control->acked_end);
    const bool was_in_use = (double)(sent_end - control->acked_end) * 2 >= control->window;
    control->acked_end = highest + 1;
    control->probes = 0;
    control->timeouts = 0;
    control->base.deadline = PGM_NEVER;

    if (shows_new_loss(control, highest, ack->ack_bitmap)) {
        control->window = control->threshold = fmax(control->window / 2, MIN_WINDOW);
        control->judged_end = sent_end;
    } else if (was_in_use && highest >= control->judged_end) {
        control->window = fmin(control->window + growth_for(control, acked), MAX_WINDOW);
    }
    control->context->stats->congestion_window = (uint64_t)control->window;

    /* Repairs have no ACKs, so they are paced by what the window says of the path. */
    const double pace = 2e6 * control->window / (double)pgm_max(control->round_trip.smoothed, 1);
    const pgm_config *config = control->context->config;
    control->context->stats->congestion_rate = (uint64_t)(pace / 2) * config->mtu;
    pgm_bucket_set_rate(&control->base.repairs,
                        pgm_max((uint64_t)pace, config->min_rate / config->mtu) + 1);
}

/* One silence is more often a lost ACK or a late receiver than congestion: it draws only a probe.
 */
static void time_out(pgmcc *control, uint64_t sent_end)
{
    control->base.deadline = PGM_NEVER;
    if (++control->timeouts >= TIMEOUTS_BEFORE_ELECTION &&
        control->context->now >= control->heard_at + ACKER_PATIENCE) {
        call_election(control);
        return;
    }
    if (control->timeouts == 3) {
        control->threshold = fmax(control->window / 2, MIN_WINDOW);
        control->window = MIN_WINDOW;
        control->judged_end = sent_end;
    }
    const uint64_t in_flight = sent_end - control->acked_end;
    control->probes = in_flight + 1 - pgm_min(in_flight, (uint64_t)control->window);
}

static void run(pgm_congestion_control *congestion, uint64_t sent_end)
{
    pgmcc *control = (pgmcc *)congestion;
    const uint64_t now = control->context->now;
    if (!control->acker) {
        if (control->electing_since == 0 && sent_end > control->acked_end)
            control->electing_since = now;
        if (control->electing_since && now >= control->electing_since + ELECTION_PATIENCE)
            set_state(control, PGM_CONGESTION_NO_FEEDBACK);
        return;
    }
    if (now >= control->base.deadline) {
        time_out(control, sent_end);
    } else if (control->base.deadline == PGM_NEVER && sent_end > control->acked_end &&
               (control->timeouts == 0 || !is_in_window(control, sent_end))) {
        const uint64_t base = pgm_max(pgm_round_trip_timeout(&control->round_trip), MIN_TIMEOUT);
        control->base.deadline =
            now + pgm_min(base << pgm_min(control->timeouts, 10), pgm_max(base, MAX_TIMEOUT));
    }
}

static void take_feedback(pgm_congestion_control *congestion, pgm_known_receiver *receiver,
                          const pgm_packet *packet, uint64_t sent_end)
{
    pgmcc *control = (pgmcc *)congestion;
    const uint64_t now = control->context->now;
    if (!(packet->has & PGM_HAS_PGMCC_FEEDBACK) ||
        packet->pgmcc.address.family != control->acker_address.family ||
        pgm_addr_is_unspecified(&packet->pgmcc.address))
        return;
    if (packet->has & PGM_HAS_PROGRESS && packet->progress.flags & PGM_PROGRESS_LEAVING) {
        if (receiver == control->acker)
            call_election(control);
        return;
    }
    const uint64_t round_trip = (uint32_t)((uint32_t)now - packet->pgmcc.timestamp);
    if (round_trip > MAX_ROUND_TRIP)
        return;

    const double theirs = slowness(round_trip, packet->pgmcc.loss_rate);
    if (!control->acker ||
        (receiver != control->acker && theirs * SWITCH_MARGIN > control->acker_slowness))
        appoint(control, receiver, packet, sent_end);
    if (receiver == control->acker) {
        pgm_round_trip_add(&control->round_trip, round_trip);
        control->shortest_trip = pgm_min(control->shortest_trip, round_trip);
        control->acker_slowness =
            slowness(pgm_max(control->round_trip.smoothed, round_trip), packet->pgmcc.loss_rate);
        control->heard_at = now;
    }
    if (packet->type == PGM_ACK && (receiver == control->acker ||
                                    (receiver->serial == control->former_serial &&
                                     pgm_sqn_unwrap(packet->sqn, sent_end) < control->acker_since)))
        take_ack(control, packet, sent_end);
    run(congestion, sent_end);
}

static void forget(pgm_congestion_control *congestion, const pgm_known_receiver *receiver)
{
    pgmcc *control = (pgmcc *)congestion;
    if (receiver == control->acker)
        call_election(control);
}

const pgm_controller pgm_pgmcc = {
    .create = create,
    .destroy = destroy,
    .wait = wait_for_window,
    .charge = charge,
    .stamp = stamp,
    .option_size = option_size,
    .take = take_feedback,
    .forget = forget,
    .run = run,
};
