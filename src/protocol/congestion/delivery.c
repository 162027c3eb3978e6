/* The controller that paces at the slowest receiver's delivery rate (docs/congestion.md). This file
 * chooses the receiver to follow, checks its reports, and keeps the pace within the user's limits.
 * path_model.h finds the rate.
 *
 * With nobody to follow, data asks for a volunteer and flows at `fallback-rate`. */
#include "protocol/congestion/congestion.h"
#include "protocol/congestion/path_model.h"
#include "protocol/round_trip.h"
#include "wire/scale.h"

#include <stdlib.h>

#define LONGEST_TRIP (1800 * PGM_SECOND) /* the clock in a stamp wraps */
#define FOLLOWED_PATIENCE (250 * PGM_MS)
#define ELECTION_PATIENCE (500 * PGM_MS)
#define FLOOR_PATIENCE (500 * PGM_MS)
#define SHORTEST_TRAIN 2e3
#define LONGEST_RIVAL_QUEUE (2 * PGM_SECOND)
#define UNLIMITED 125e9
#define LOSS_MARGIN 0.05

enum {
    OPTION_SIZE = 16,
    UNANSWERED_PACKETS = 8,
    TRAIN_PACKETS = 6,
    PACKETS_BETWEEN_TRAINS = 32,
    FEWEST_PACKETS_A_REPORT = 4,
    MOST_PACKETS_A_REPORT = 192,
    RANK_OF_A_CROWD = 8, /* one of a few receivers often draws a lower one by chance */
    RECEIVERS_A_PACKET =
        4 /* in a crowd, each so many receivers put reports a packet further apart */
};

typedef struct delivery {
    pgm_congestion_control base;
    pgm_context *context;
    uint64_t began;
    pgm_path_model model;
    pgm_pace_stamp stamp;

    pgm_known_receiver *followed; /* NULL during an election */
    uint16_t former_serial;
    uint64_t unanswered_since; /* when more was sent than it should leave unreported; or 0 */
    uint64_t sent_when_heard;
    uint64_t electing_since; /* or 0, before any data */
    double electing_pace;
    double longest_queue; /* that it has lately reported */
    uint8_t loss;
    bool has_met_namesake;

    pgm_bucket floor;
    uint64_t below_floor_since; /* or 0 */

    uint64_t train_ends; /* or 0 */
    uint64_t train_began;
    uint64_t sent_before_train;
} delivery;

static uint64_t limit_of(const pgm_config *config)
{
    return config->rate ? config->rate : config->total_rate;
}

static void call_election(delivery *control)
{
    const double fallback = (double)control->context->config->fallback_rate;
    control->electing_pace = fallback;
    control->electing_since = 0;
    if (control->followed) {
        control->followed->stats->flags &= ~(uint32_t)PGM_RECEIVER_ACKER;
        control->former_serial = control->followed->serial;
        control->electing_since = control->context->now;
        control->electing_pace =
            fmin(pgm_model_pace(&control->model, control->context->now), fallback);
    }
    control->followed = NULL;
    control->stamp = (pgm_pace_stamp){ .interval = pgm_time_to_code(10 * PGM_MS) };
    control->below_floor_since = control->unanswered_since = control->train_ends = 0;
}

bool pgm_congestion_may_change(const pgm_config *config)
{
    return config->congestion != PGM_FOLLOW_BY_DELIVERY;
}

static size_t option_size(const pgm_context *context)
{
    (void)context;
    return OPTION_SIZE;
}

/* Receivers of release 1.0.0 answer only PGMCC's call for a volunteer, so every other packet of an
 * election makes that one. */
static void stamp(const pgm_congestion_control *congestion, pgm_packet *data, uint64_t bytes_ahead)
{
    const delivery *control = (const delivery *)congestion;
    const pgm_context *context = control->context;
    if (!control->followed && data->type == PGM_ODATA && data->sqn % 2 &&
        pgm_congestion_may_change(context->config)) {
        data->has |= PGM_HAS_PGMCC_DATA;
        data->pgmcc.timestamp = (uint32_t)context->now;
        data->pgmcc.address = (pgm_addr){ .family = context->addresses[0].family };
        return;
    }
    data->has |= PGM_HAS_PACE;
    data->pace = control->stamp;
    data->pace.clock_us = (uint32_t)context->now;
    data->pace.sent = (uint32_t)(congestion->sent_bytes + bytes_ahead);
}

static uint64_t wait_for_floor(const pgm_congestion_control *congestion, uint64_t sqn)
{
    (void)sqn;
    const delivery *control = (const delivery *)congestion;
    return pgm_bucket_wait(&control->floor, control->context->now);
}

static void charge(pgm_congestion_control *congestion, uint64_t sqn, size_t bytes)
{
    (void)sqn;
    delivery *control = (delivery *)congestion;
    const double packet = control->model.packet;
    control->model.packet += ((double)bytes - packet) / ((double)bytes > packet ? 2 : 32);
    pgm_bucket_charge(&control->floor, bytes, control->context->now);
}

/* The gate lets out at once what a very high pace allows, and has it paid for at the usual one. */
static double with_train(delivery *control, double pace)
{
    const uint64_t now = control->context->now;
    const double packet = control->model.packet;
    const double sent = (double)(control->base.sent_bytes - control->sent_before_train);
    const double length = fmax(SHORTEST_TRAIN, TRAIN_PACKETS * packet * 1e6 / pace);
    if (control->train_ends && (now >= control->train_ends || sent >= length * pace / 1e6)) {
        control->train_ends = 0;
        control->model.trains_end = now;
    } else if (now - control->train_began >= pgm_rivalry_train_interval(&control->model.rivalry) &&
               sent >= PACKETS_BETWEEN_TRAINS * packet && !control->train_ends) {
        control->train_began = now;
        control->train_ends = now + (uint64_t)(length / 2);
        control->sent_before_train = control->base.sent_bytes;
    }
    control->stamp.is_in_train = control->train_ends != 0;
    return control->train_ends ? pace * length / PGM_BUCKET_ADVANCE_US : pace;
}

/* `min-rate` is for new data, so near it repairs get as much again. Returns the pace for both. */
static double with_floor(delivery *control, double pace)
{
    const pgm_config *config = control->context->config;
    const double floor = (double)config->min_rate;
    const uint64_t now = control->context->now;
    const uint64_t each = pace < 2 * floor ? (uint64_t)fmax(pace, floor) : 0;
    pgm_bucket_set_rate(&control->floor, each);
    pgm_bucket_set_rate(&control->base.repairs, each ? each / config->mtu + 1 : 0);
    if (!control->followed || control->model.is_opening || control->model.estimate >= 0.9 * floor ||
        control->model.strained_rounds == 0)
        control->below_floor_since = 0;
    else if (control->below_floor_since == 0)
        control->below_floor_since = now;
    return fmax(pace, 2 * floor);
}

static bool is_at_floor(const delivery *control)
{
    return control->below_floor_since &&
           control->context->now >= control->below_floor_since + FLOOR_PATIENCE;
}

static bool has_no_feedback(const delivery *control)
{
    return !control->followed && control->electing_since &&
           control->context->now >=
               control->electing_since + ELECTION_PATIENCE + 4 * control->model.latest.round_trip;
}

static void publish(const delivery *control, double pace)
{
    const pgm_config *config = control->context->config;
    struct pgm_socket_stats *stats = control->context->stats;
    const uint64_t limit = limit_of(config);
    const bool is_alone = has_no_feedback(control);
    stats->rate_limit =
        is_alone && (limit == 0 || config->fallback_rate < limit) ? config->fallback_rate : limit;
    stats->congestion_state = is_alone               ? PGM_CONGESTION_NO_FEEDBACK
                              : is_at_floor(control) ? PGM_CONGESTION_AT_FLOOR
                                                     : PGM_CONGESTION_FOLLOWING;
    stats->congestion_rate =
        pgm_min(pgm_max((uint64_t)pace, config->min_rate), limit ? limit : UINT64_MAX);
    stats->congestion_cause = control->followed ? control->model.cause : PGM_CAUSE_NONE;
    stats->congestion_queue_us = control->followed ? control->model.latest.queue : 0;
}

static void set_pace(delivery *control)
{
    const pgm_config *config = control->context->config;
    const uint64_t now = control->context->now;
    double pace = control->followed          ? pgm_model_pace(&control->model, now)
                  : has_no_feedback(control) ? (double)config->fallback_rate
                                             : control->electing_pace;
    publish(control, pace);
    if (config->min_rate)
        pace = with_floor(control, pace);
    if (is_at_floor(control))
        pgm_leave_behind(control->context, control->followed);
    control->base.deadline = PGM_NEVER;
    control->base.extra_flight =
        2 * (uint64_t)(control->model.packets_a_report - FEWEST_PACKETS_A_REPORT);
    if (control->followed && control->model.rivalry.is_on)
        control->base.extra_flight +=
            (uint64_t)(pace * (double)pgm_min(control->model.latest.queue, LONGEST_RIVAL_QUEUE) /
                       1e6 / control->model.packet);
    if (control->followed) {
        pace = with_train(control, pace);
        control->base.deadline = pgm_min(pgm_model_deadline(&control->model, now),
                                         control->train_ends ? control->train_ends : PGM_NEVER);
    }
    control->base.pace = (uint64_t)fmax(pace, 1);
}

/* Only a slow link takes longer than any path, so one false report cannot keep a fast pace up. */
static uint64_t time_to_answer(const delivery *control)
{
    const uint64_t time =
        control->model.latest.round_trip + pgm_time_of_code(control->stamp.interval);
    const bool is_fast = control->base.pace > control->context->config->fallback_rate;
    return is_fast ? pgm_min(time, PGM_LONGEST_TRIP) : time;
}

static void check_silence(delivery *control)
{
    const uint64_t now = control->context->now;
    const pgm_path_model *model = &control->model;
    if (control->unanswered_since == 0) {
        if ((double)(control->base.sent_bytes - control->sent_when_heard) >=
            UNANSWERED_PACKETS * model->packet)
            control->unanswered_since = now;
    } else if (now >= control->unanswered_since + FOLLOWED_PATIENCE + 4 * time_to_answer(control)) {
        call_election(control);
    }
}

static void run(pgm_congestion_control *congestion, uint64_t sent_end)
{
    (void)sent_end;
    delivery *control = (delivery *)congestion;
    if (control->followed)
        check_silence(control);
    else if (control->electing_since == 0 && congestion->sent_bytes > 0)
        control->electing_since = control->context->now;
    set_pace(control);
}

/* False for a report of packets that were never sent. */
static bool read_mark(const delivery *control, const pgm_delivery_report *report, pgm_mark *mark)
{
    const uint64_t now = control->context->now;
    const uint64_t age = (uint32_t)((uint32_t)now - report->stamp_us);
    const uint64_t sent_since = (uint32_t)((uint32_t)control->base.sent_bytes - report->sent);
    if (age > pgm_min(LONGEST_TRIP, now - control->began) ||
        sent_since > pgm_min(control->base.sent_bytes, INT32_MAX))
        return false;
    const uint64_t round_trip = pgm_max(age - pgm_min(age, report->held_us), 1);
    *mark = (pgm_mark){ .sent_at = now - age,
                        .sent = control->base.sent_bytes - sent_since,
                        .arrived_at = report->clock_us,
                        .arrived = report->arrived,
                        .queue = pgm_min(report->queue_us, round_trip),
                        .round_trip = round_trip,
                        .line_rate = pgm_rate_of_code(report->line_rate) };
    return true;
}

static bool is_fresh(const delivery *control, const pgm_mark *mark)
{
    return mark->sent_at + 2 * mark->round_trip + ELECTION_PATIENCE >= control->context->now;
}

static bool fares_worse(const delivery *control, const pgm_mark *mark, uint8_t loss)
{
    return is_fresh(control, mark) && (mark->queue > pgm_time_of_code(control->stamp.queue_bar) ||
                                       loss > control->stamp.loss_bar);
}

static void follow(delivery *control, pgm_known_receiver *receiver)
{
    if (control->followed)
        control->followed->stats->flags &= ~(uint32_t)PGM_RECEIVER_ACKER;
    if (!control->followed &&
        (receiver->serial != control->former_serial || has_no_feedback(control)))
        pgm_model_restart(&control->model);
    else
        pgm_model_change_receiver(&control->model);
    receiver->stats->flags |= PGM_RECEIVER_ACKER;
    control->followed = receiver;
    control->stamp.followed = pgm_followed_tag(receiver->stats->id);
    control->model.latest.sent = control->model.latest.sent_at = 0;
    control->below_floor_since = 0;
}

/* The bars that another receiver must pass to be heard. */
static void raise_bars(delivery *control, const pgm_mark *mark, uint8_t loss)
{
    const pgm_path_model *model = &control->model;
    const double kept = 1 - (double)LOSS_MARGIN;
    control->longest_queue = fmax(control->longest_queue * kept, (double)mark->queue);
    control->loss = (uint8_t)fmax(control->loss * kept, loss);
    control->stamp.queue_bar =
        pgm_time_to_code(control->longest_queue + pgm_model_probe_queue(model));
    control->stamp.loss_bar =
        (uint8_t)fmin(fmax(control->loss, 256 * model->usual_loss) + 256 * LOSS_MARGIN, UINT8_MAX);
    control->stamp.interval = pgm_time_to_code(0.9 * pgm_model_report_interval(model));
}

/* Among thousands, another receiver often has the followed one's tag, and reports as often. */
static void allow_for_namesake(delivery *control, const pgm_known_receiver *receiver)
{
    if (control->has_met_namesake || receiver == control->followed ||
        pgm_followed_tag(receiver->stats->id) != control->stamp.followed)
        return;
    control->has_met_namesake = true;
    control->model.packets_a_report *= 2;
}

static void take_report(delivery *control, pgm_known_receiver *receiver,
                        const pgm_delivery_report *report)
{
    pgm_context *context = control->context;
    pgm_path_model *model = &control->model;
    pgm_mark mark;
    if (!read_mark(control, report, &mark))
        return;
    /* The best rank that is heard is about the logarithm of the number of receivers. */
    const double crowd =
        report->rank < RANK_OF_A_CROWD ? 1 : exp2((double)pgm_min(report->rank, PGM_MOST_RANK));
    model->packets_a_report =
        fmax(model->packets_a_report, fmin(crowd / RECEIVERS_A_PACKET, MOST_PACKETS_A_REPORT));
    allow_for_namesake(control, receiver);
    const bool is_old_news =
        receiver->serial == control->former_serial && mark.sent <= model->latest.sent;
    if (control->followed
            ? receiver != control->followed && fares_worse(control, &mark, report->loss)
            : !is_old_news)
        follow(control, receiver);
    if (receiver != control->followed || mark.sent <= model->latest.sent ||
        mark.sent_at < model->latest.sent_at)
        return;
    context->stats->acks_received++;
    control->unanswered_since = 0;
    control->sent_when_heard = control->base.sent_bytes;
    model->wall_offset = context->wall_offset;
    pgm_model_take(model, &mark, context->now, pgm_random_fraction(context));
    /* A sample from before an outage to after it would pass for a path that carries nothing. */
    if (!is_fresh(control, &mark) &&
        (double)(control->base.sent_bytes - mark.sent) >= UNANSWERED_PACKETS * model->packet)
        model->sampler.count = 0;
    control->base.path_bytes =
        (uint64_t)(model->estimate * fmin(model->empty_trip, PGM_LONGEST_TRIP) / 1e6);
    raise_bars(control, &mark, report->loss);
}

static void forget(pgm_congestion_control *congestion, const pgm_known_receiver *receiver)
{
    delivery *control = (delivery *)congestion;
    if (receiver != control->followed)
        return;
    call_election(control);
    set_pace(control);
}

static void take_feedback(pgm_congestion_control *congestion, pgm_known_receiver *receiver,
                          const pgm_packet *packet, uint64_t sent_end)
{
    if (packet->has & PGM_HAS_PROGRESS && packet->progress.flags & PGM_PROGRESS_LEAVING)
        forget(congestion, receiver);
    else if (packet->has & PGM_HAS_DELIVERY && receiver->stats->id)
        take_report((delivery *)congestion, receiver, &packet->delivery);
    run(congestion, sent_end);
}

static pgm_congestion_control *create(pgm_context *context, uint64_t first_sqn)
{
    (void)first_sqn;
    const pgm_config *config = context->config;
    delivery *control = malloc(sizeof *control);
    if (!control)
        return NULL;
    /* The source's own limits hold it to `rate`; this one only keeps the estimate sane. */
    const double limit = config->rate && config->repair_rate
                             ? (double)(config->rate + config->repair_rate)
                             : UNLIMITED;
    *control = (delivery){ .base.controller = &pgm_delivery_controller,
                           .context = context,
                           .began = context->now,
                           .model = { .packet = config->mtu,
                                      .most_rate = 2 * limit,
                                      .lossy_rate = (double)config->fallback_rate,
                                      .packets_a_report = FEWEST_PACKETS_A_REPORT } };
    context->stats->congestion_controller = PGM_CONTROLLER_DELIVERY;
    call_election(control);
    set_pace(control);
    return &control->base;
}

static void destroy(pgm_congestion_control *congestion)
{
    delivery *control = (delivery *)congestion;
    call_election(control);
    free(control);
}

const pgm_controller pgm_delivery_controller = {
    .create = create,
    .destroy = destroy,
    .wait = wait_for_floor,
    .charge = charge,
    .stamp = stamp,
    .option_size = option_size,
    .take = take_feedback,
    .forget = forget,
    .run = run,
};
