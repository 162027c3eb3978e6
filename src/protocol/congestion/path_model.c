#include "protocol/congestion/path_model.h"

#include "base/datagram.h"
#include "protocol/round_trip.h"
#include "wire/packet.h"

#include <math.h>

#define SHORTEST_PERIOD 10e3 /* a busy host pauses for some milliseconds */
#define SHORTEST_OPENING_PERIOD 1e3
#define LEAST_NOISE 1e3
#define LEAST_CLIMBING_QUEUE 4e3
#define OPENING_GAIN 2.0
#define LARGE_PATH_GAIN 1.7
#define PROBE_GAIN 1.25
#define GENTLE_GAIN 1.1
#define DIP_GAIN 0.75
#define DIP_PERIODS 1.0
#define DIP_INTERVAL PGM_SECOND
#define BOLD_GAIN 1.5
#define CLIMBING_YIELD 0.6
#define SHARED_STEP 0.1 /* of the line's rate */
#define SMALL_SHARE 0.2
#define WHOLE_LINE 0.85
#define LEAST_GAIN 0.5
#define CRUISE_GAIN 0.995
#define LOSS_RISE 0.03
#define NOTABLE_LOSS 0.01
#define LONGEST_LOSSY_PERIOD 500e3
#define RESUMING_GAIN 1.12
#define FULL_USE 0.8
#define OVERLOAD 1.05
#define COLLAPSE (1.0 / 3)
#define FLOOD_LOSS 0.5
#define DEEPEST_CUT (1.0 / 16)

enum {
    FIRST_PACKETS = 16,
    PERIOD_PACKETS = 16,
    LARGE_PATH_PACKETS = 512,
    LOSSY_PERIOD_PACKETS = 96,
    PERIODS_BETWEEN_DIPS = 24,
    REPORTS_A_PERIOD = 4,
    TELLING_LOSSES = 48, /* packets; more than a burst takes */
    STRAINED_ROUNDS = 3,
    ROUNDS_BETWEEN_PROBES = 4,
    LOSS_MEMORY = 16 /* rounds */
};

void pgm_model_restart(pgm_path_model *model)
{
    *model = (pgm_path_model){ .packet = model->packet,
                               .most_rate = model->most_rate,
                               .lossy_rate = model->lossy_rate,
                               .packets_a_report = model->packets_a_report,
                               .cause = PGM_CAUSE_STARTING,
                               .is_opening = true,
                               .gain = OPENING_GAIN };
}

static void age_rates(pgm_path_model *model)
{
    memmove(model->best + 1, model->best, sizeof model->best - sizeof *model->best);
    model->best[0] = 0;
}

void pgm_model_change_receiver(pgm_path_model *model)
{
    if (model->best[0] > 0)
        age_rates(model);
    model->sampler.count = 0;
    model->rivalry = (pgm_rivalry){ 0 };
    model->usual_loss = 0;
    model->heavy_rounds = 0;
    model->heavy_best = 0;
}

static double opening_pace(const pgm_path_model *model)
{
    return FIRST_PACKETS * model->packet * 1e6 / fmax(model->empty_trip, SHORTEST_OPENING_PERIOD);
}

static double packet_time(const pgm_path_model *model)
{
    const double rate = model->estimate > 0 ? model->estimate : opening_pace(model);
    return model->packet * 1e6 / rate;
}

/* A queue that is shorter than this may be none. */
static double noise_of(const pgm_path_model *model)
{
    const double line_rate = model->rivalry.line_rate;
    const double packet =
        line_rate > model->estimate ? model->packet * 1e6 / line_rate : packet_time(model);
    return fmax(fmax(LEAST_NOISE, model->empty_trip / 16), 1.5 * packet);
}

static bool has_queue(const pgm_path_model *model, uint64_t queue)
{
    return (double)queue > noise_of(model);
}

/* Among few packets the best sample has no loss, however overloaded the path. */
static double period_packets(const pgm_path_model *model)
{
    if (model->is_opening)
        return PERIOD_PACKETS / 2.0;
    const double affordable = LONGEST_LOSSY_PERIOD / packet_time(model);
    const bool is_lossy = model->usual_loss > NOTABLE_LOSS || model->probe.is_gentle;
    return is_lossy && !has_queue(model, model->probe.queue) && model->rivalry.pace == 0
               ? fmax(fmin(LOSSY_PERIOD_PACKETS, affordable), PERIOD_PACKETS)
               : PERIOD_PACKETS;
}

/* Long enough for the path to answer, and for a rate to be measured. */
static double period_of(const pgm_path_model *model)
{
    if (model->is_opening)
        return fmax(model->empty_trip, SHORTEST_OPENING_PERIOD);
    const double packets = fmax(period_packets(model), 2 * model->packets_a_report);
    return fmax(fmax(model->empty_trip, SHORTEST_PERIOD), packets * packet_time(model));
}

double pgm_model_report_interval(const pgm_path_model *model)
{
    const double packets =
        model->is_opening ? model->packets_a_report / 8 : model->packets_a_report;
    const double shortest = model->is_opening ? SHORTEST_OPENING_PERIOD : SHORTEST_PERIOD;
    return fmax(fmax(model->empty_trip, shortest) / REPORTS_A_PERIOD, packets * packet_time(model));
}

double pgm_model_probe_queue(const pgm_path_model *model)
{
    return noise_of(model) + fmax((PROBE_GAIN - 1) * period_of(model), LEAST_NOISE);
}

static double kept_share(const pgm_path_model *model)
{
    return 1 - fmin(model->usual_loss, PGM_HEAVY_LOSS);
}

/* Heavy loss lowers the estimate without end, as less arrives at any rate. That stops where TCP's
 * smallest window would, unless the path has not shown that it can deliver so much. */
static double least_rate(const pgm_path_model *model)
{
    const double trip = (double)model->latest.round_trip;
    const double trickle = model->packet * 1e6 / fmax(2 * trip, 1e6);
    return model->heavy_best == 0 ? trickle
                                  : fmax(trickle, fmin(fmin(model->lossy_rate, model->heavy_best),
                                                       2 * model->packet * 1e6 / trip));
}

static double cruising_pace(const pgm_path_model *model)
{
    const double queue = (double)model->latest.queue;
    const double most = queue > period_of(model) ? model->latest_rate
                        : model->is_flooding
                            ? fmax(model->latest_rate / FLOOD_LOSS, DEEPEST_CUT * model->estimate)
                            : model->estimate;
    const double rate = fmin(model->estimate, most);
    const double excess = fmax(queue - noise_of(model) / 2, 0);
    const double lag =
        fmax(fmax(model->empty_trip, SHORTEST_PERIOD), 2 * pgm_model_report_interval(model));
    return rate * fmax(CRUISE_GAIN - excess / (2 * lag), LEAST_GAIN);
}

/* A climb overshoots for a round trip, and few queues hold as much again as a long, fast path. */
static double climbing_gain(const pgm_path_model *model)
{
    const double held = model->estimate * model->empty_trip / 1e6;
    return held > LARGE_PATH_PACKETS * model->packet ? fmin(model->gain, LARGE_PATH_GAIN)
                                                     : model->gain;
}

static double wanted_pace(const pgm_path_model *model, uint64_t now)
{
    /* On a very slow link, the first flight is still queued when its first packets are reported. */
    if (model->is_opening && model->estimate == 0 && model->latest.queue >= PGM_LONG_QUEUE)
        return 0;
    if (model->is_opening)
        return fmax(climbing_gain(model) * model->estimate / kept_share(model),
                    opening_pace(model));
    if (model->rivalry.pace > 0)
        return model->rivalry.pace;
    if (now < model->dip_ends)
        return fmin(model->dip_gain * model->estimate, cruising_pace(model));
    if (model->phase == PGM_CLIMBING || (model->phase == PGM_PROBING && now < model->probe.ends))
        return (model->phase == PGM_CLIMBING ? climbing_gain(model) * model->estimate
                                             : model->gain * model->probe.estimate) /
               kept_share(model);
    return cruising_pace(model);
}

double pgm_model_pace(const pgm_path_model *model, uint64_t now)
{
    return fmin(fmax(wanted_pace(model, now), least_rate(model)), model->most_rate);
}

uint64_t pgm_model_deadline(const pgm_path_model *model, uint64_t now)
{
    if (now < model->dip_ends)
        return model->dip_ends;
    return model->phase == PGM_PROBING && now < model->probe.ends ? model->probe.ends : PGM_NEVER;
}

static void remember_rounds(pgm_path_model *model, unsigned count)
{
    double best = 0;
    for (unsigned i = 0; i < PGM_MODEL_ROUNDS; i++) {
        model->best[i] = i < count ? model->best[i] : 0;
        best = fmax(best, model->best[i]);
    }
    if (best > 0)
        model->estimate = best;
}

/* Its part of a bottleneck that it has had to share, and so has measured; else 1. */
static double share_of(const pgm_path_model *model)
{
    const double line_rate = model->rivalry.line_rate;
    return model->estimate < WHOLE_LINE * line_rate ? model->estimate / line_rate : 1;
}

/* Sources that share a line all add the same rate, and all give up the same part to the queue, so
 * they come to equal shares. */
static double probing_gain(const pgm_path_model *model)
{
    if (share_of(model) < 1 && has_queue(model, model->probe.queue))
        return fmin(1 + SHARED_STEP / share_of(model), BOLD_GAIN);
    return model->probe.is_gentle ? GENTLE_GAIN : PROBE_GAIN;
}

static void cruise(pgm_path_model *model, enum pgm_congestion_cause cause, double chance)
{
    model->phase = PGM_CRUISING;
    model->is_opening = false;
    model->cause = cause;
    /* A slow source has long rounds, and must not probe less often than those it shares with. */
    const double brevity =
        cause == PGM_CAUSE_QUEUE ? fmax(model->empty_trip, SHORTEST_PERIOD) / period_of(model) : 1;
    model->probe.rounds_to_wait = (unsigned)ceil(fmin(brevity, (1 + 3 * share_of(model)) / 4) *
                                                 (ROUNDS_BETWEEN_PROBES - 1 + 3 * chance));
    if (cause == PGM_CAUSE_DROPS && !has_queue(model, model->probe.queue))
        model->probe.rounds_to_wait += ROUNDS_BETWEEN_PROBES; /* each probe is lost outright */
    model->probe.is_gentle = cause == PGM_CAUSE_DROPS;
}

/* A source that joined a queue takes it for part of the path, and would crowd out those that know
 * better. So each empties the queue after its start, and all do so together by the time of day. */
static void begin_dip(pgm_path_model *model, uint64_t now, double gain, double chance)
{
    cruise(model, model->cause, chance);
    model->probe.rounds_to_wait = (unsigned)pgm_max(model->probe.rounds_to_wait, 3);
    model->dip_gain = gain;
    model->dip_ends = now + (uint64_t)(DIP_PERIODS * period_of(model));
}

static bool is_time_for_dip(const pgm_path_model *model, uint64_t now)
{
    uint64_t interval = DIP_INTERVAL;
    while ((double)interval < PERIODS_BETWEEN_DIPS * period_of(model))
        interval *= 2;
    return model->phase != PGM_CLIMBING && model->rivalry.pace == 0 &&
           has_queue(model, model->probe.queue) &&
           (now + model->wall_offset) / interval !=
               (model->taken_at + model->wall_offset) / interval;
}

static void begin_probe(pgm_path_model *model, uint64_t now)
{
    model->phase = PGM_PROBING;
    model->gain = probing_gain(model);
    model->pushed_until = model->probe.ends = now + (uint64_t)period_of(model);
    model->probe.estimate = model->estimate;
    model->probe.loss = 0;
    model->probe.new_queue = 0;
}

static void begin_climb(pgm_path_model *model, double gain)
{
    model->phase = PGM_CLIMBING;
    model->gain = gain;
    model->flat_rounds = model->climbed_rounds = 0;
    model->lossy_since = 0;
}

static bool is_in_doubt(const pgm_path_model *model)
{
    return model->proven == 0 || model->estimate < COLLAPSE * model->proven;
}

/* A policer lets a burst through before it drops, so only the last sample shows its rate. */
static void discount_burst(pgm_path_model *model)
{
    const double most = fmax(model->latest_rate, model->probe.estimate);
    for (unsigned i = 0; i < PGM_MODEL_ROUNDS; i++)
        model->best[i] = fmin(model->best[i], most);
    model->estimate = fmin(model->estimate, most);
}

/* Trouble that comes while the program sends no more than before is not the climb's doing. Drops
 * may be bad luck, so they prove a limit only by stopping the next climb too. */
static void end_climb(pgm_path_model *model, const pgm_sample *sample,
                      enum pgm_congestion_cause cause, double chance)
{
    if (cause == PGM_CAUSE_DROPS)
        discount_burst(model);
    if (cause == PGM_CAUSE_DROPS && model->estimate > PROBE_GAIN * model->probe.estimate)
        model->proven = 0;
    else if (sample->sent_rate * kept_share(model) > OVERLOAD * model->estimate)
        model->proven = model->estimate;
    cruise(model, cause, chance);
}

static void judge_probe(pgm_path_model *model, double chance)
{
    const double yield = (model->estimate / model->probe.estimate - 1) / (model->gain - 1);
    model->probe.queue = model->probe.new_queue;
    const bool met_queue = has_queue(model, model->probe.queue);
    if (!met_queue && yield > CLIMBING_YIELD) {
        begin_climb(model, share_of(model) == 1 ? PROBE_GAIN : fmin(model->gain, PROBE_GAIN));
        return;
    }
    const bool has_lost = model->probe.loss > model->usual_loss + LOSS_RISE;
    if (has_lost && !met_queue)
        discount_burst(model);
    cruise(model, has_lost ? PGM_CAUSE_DROPS : PGM_CAUSE_QUEUE, chance);
}

static bool has_lost_many(const pgm_path_model *model, const pgm_sample *sample, double share)
{
    return sample->loss > share && (double)sample->lost_bytes > TELLING_LOSSES * model->packet;
}

/* A burst of losses stays in the samples for half a period, and an overloaded path for good. */
static void judge_climb(pgm_path_model *model, const pgm_sample *sample, bool is_record,
                        double chance)
{
    const uint64_t sent_at = model->latest.sent_at;
    const double period = period_of(model);
    /* While nearly all still arrives, the source has a small share of a queue that others fill. */
    const double limit = fmax(LEAST_CLIMBING_QUEUE, 2 * noise_of(model));
    const bool is_keeping_up = model->is_opening && sample->drained > FULL_USE * sample->sent_rate;
    if ((double)model->latest.queue > (is_keeping_up ? 4 * limit : limit)) {
        end_climb(model, sample, PGM_CAUSE_QUEUE, chance);
        return;
    }
    const double excess = sample->loss - fmin(model->usual_loss, PGM_HEAVY_LOSS / 2);
    if (excess < 0.1 || is_record) {
        model->lossy_since = 0;
        return;
    }
    if (model->lossy_since == 0)
        model->lossy_since = sent_at;
    if (has_lost_many(model, sample, PGM_HEAVY_LOSS) ||
        (double)(sent_at - model->lossy_since) >
            fmax(period, 2 * PERIOD_PACKETS * model->packet * 1e6 / sample->sent_rate))
        end_climb(model, sample, PGM_CAUSE_DROPS, chance);
}

static void end_climbing_round(pgm_path_model *model, const pgm_sample *whole, double chance)
{
    const bool has_grown = model->estimate > model->round.estimate * (1 + (model->gain - 1) / 4);
    model->flat_rounds = has_grown ? 0 : model->flat_rounds + 1;
    if (model->flat_rounds >= (model->is_opening ? 3 : 2))
        end_climb(model, whole, PGM_CAUSE_QUEUE, chance);
    else if (has_grown && ++model->climbed_rounds > (is_in_doubt(model) ? 1U : 3U))
        model->gain = fmin(model->gain * PROBE_GAIN, OPENING_GAIN);
}

static void note_loss(pgm_path_model *model, const pgm_sample *whole, bool is_strained)
{
    model->heavy_rounds = whole->loss > PGM_HEAVY_LOSS ? model->heavy_rounds + 1 : 0;
    /* Were each lucky round to end the spell, the next would begin lower, and so on without end. */
    if (has_queue(model, model->round.least_queue) ||
        (model->heavy_rounds == 0 && model->usual_loss < PGM_HEAVY_LOSS / 2))
        model->heavy_best = 0;
    else if (model->heavy_rounds >= 2)
        model->heavy_best = fmax(model->heavy_best, whole->delivered);
    const bool was_cruising = model->round.first.sent_at >= model->pushed_until;
    if (whole->loss < model->usual_loss ||
        (!has_queue(model, model->round.longest_queue) && (was_cruising || !is_strained)))
        model->usual_loss +=
            (fmin(whole->loss, 2 * PGM_HEAVY_LOSS) - model->usual_loss) / LOSS_MEMORY;
}

/* Old rates are no guide to a path that is overloaded. */
static unsigned rounds_to_remember(const pgm_path_model *model)
{
    if (model->strained_rounds >= 2 &&
        (double)model->round.least_queue > 1.5 * pgm_model_probe_queue(model))
        return 2;
    return model->strained_rounds >= STRAINED_ROUNDS ? STRAINED_ROUNDS : PGM_MODEL_ROUNDS;
}

static void begin_round(pgm_path_model *model, uint64_t now)
{
    model->round.first = model->latest;
    model->round.began = now;
    model->round.estimate = model->estimate;
    model->round.least_queue = model->round.least_trip = UINT64_MAX;
    model->round.longest_queue = 0;
    model->round.least_pace = pgm_model_pace(model, now);
}

/* A round in which the program sent less than it might says nothing against the estimate. */
static void end_round(pgm_path_model *model, uint64_t now, double chance)
{
    const pgm_sample whole = pgm_sample_between(&model->round.first, &model->latest);
    const bool is_queued = has_queue(model, model->round.least_queue);
    const bool is_strained =
        is_queued || whole.loss > fmin(model->usual_loss + LOSS_RISE, PGM_HEAVY_LOSS);
    const double allowed = model->phase == PGM_CLIMBING
                               ? model->round.estimate
                               : fmin(model->round.least_pace, model->estimate);
    const bool is_full = whole.sent_rate >= FULL_USE * allowed;
    const bool is_calm = !is_strained && !has_queue(model, model->round.longest_queue) &&
                         model->usual_loss < PGM_HEAVY_LOSS / 2 && now >= model->dip_ends;
    model->strained_rounds = is_strained ? model->strained_rounds + 1 : 0;
    note_loss(model, &whole, is_strained);
    remember_rounds(model, rounds_to_remember(model));
    if (is_full || is_strained)
        age_rates(model);
    const double former_pace = model->rivalry.pace;
    const bool had_rival = former_pace > 0;
    const pgm_rivalry_round summary = { .sample = whole,
                                        .queue = (double)model->round.least_queue,
                                        .fall = (double)model->round.first.queue -
                                                (double)model->latest.queue,
                                        .trip = (double)model->round.least_trip,
                                        .noise = noise_of(model),
                                        .length = (double)(now - model->round.began),
                                        .estimate = model->estimate,
                                        .line_rate = model->latest.line_rate,
                                        .time_of_day = now + model->wall_offset };
    if (!model->is_opening)
        pgm_rivalry_take(&model->rivalry, &summary);
    if (had_rival) {
        memset(model->best, 0, sizeof model->best);
        model->estimate = model->best[1] = former_pace * RESUMING_GAIN;
    }
    if (model->rivalry.pace > 0 || had_rival)
        cruise(model, model->rivalry.is_on ? PGM_CAUSE_OTHERS : PGM_CAUSE_QUEUE, chance);
    else if (model->heavy_rounds >= STRAINED_ROUNDS)
        cruise(model, PGM_CAUSE_HEAVY_LOSS, chance);
    else if (model->phase == PGM_CLIMBING &&
             whole.sent_rate >=
                 (model->is_opening || is_in_doubt(model) ? (1 + climbing_gain(model)) / 2 : 1) *
                     allowed)
        end_climbing_round(model, &whole, chance);
    else if (model->phase == PGM_CRUISING && is_in_doubt(model) && is_calm) {
        begin_climb(model, BOLD_GAIN);
        model->probe.estimate = model->estimate;
        model->cause = PGM_CAUSE_STARTING;
    } else if (model->phase == PGM_CRUISING && model->probe.rounds_to_wait > 0)
        model->probe.rounds_to_wait--;
    if (model->phase == PGM_CRUISING && model->probe.rounds_to_wait == 0 && is_full &&
        (double)model->latest.queue <=
            (share_of(model) < SMALL_SHARE ? pgm_model_probe_queue(model) : noise_of(model)) &&
        model->rivalry.pace == 0)
        begin_probe(model, now);
    begin_round(model, now);
}

static void take_sample(pgm_path_model *model, const pgm_sample *sample, double chance)
{
    const double rate = has_queue(model, sample->least_queue)
                            ? fmax(sample->delivered, fmin(sample->drained, model->estimate))
                            : fmin(sample->delivered, sample->sent_rate * kept_share(model));
    if (model->latest.sent_at < model->trains_end + (uint64_t)period_of(model))
        return;
    const bool is_record = rate > 1.02 * model->estimate;
    model->latest_rate = fmin(rate, model->most_rate);
    model->best[0] = fmax(model->best[0], model->latest_rate);
    model->estimate = fmax(model->estimate, model->latest_rate);
    model->proven = model->proven > 0 ? fmax(model->proven, model->estimate) : 0;
    model->is_flooding = has_lost_many(model, sample, FLOOD_LOSS);
    if (model->phase == PGM_CLIMBING && model->estimate > 0)
        judge_climb(model, sample, is_record, chance);
    if (model->phase != PGM_PROBING)
        return;
    model->probe.loss = fmax(model->probe.loss, sample->loss);
    model->probe.new_queue = pgm_max(model->probe.new_queue, model->latest.queue);
    if (model->latest.sent_at >= model->probe.ends)
        judge_probe(model, chance);
}

void pgm_model_take(pgm_path_model *model, const pgm_mark *mark, uint64_t now, double chance)
{
    const bool was_opening = model->is_opening;
    const bool is_first = model->sampler.count == 0;
    const double empty_trip =
        (double)(mark->round_trip - pgm_min(mark->queue, mark->round_trip - 1));
    model->empty_trip +=
        (empty_trip - model->empty_trip) / (is_first || empty_trip < model->empty_trip ? 1 : 16);
    model->latest = *mark;
    if (model->phase == PGM_CLIMBING)
        model->pushed_until = now;
    if (is_first)
        begin_round(model, now);
    const double period = period_of(model);
    const double packets = period_packets(model) / 2;
    pgm_sample sample;
    if (pgm_sampler_take(&model->sampler, mark, (uint64_t)(period * 0.45),
                         (uint64_t)(packets * model->packet), &sample))
        take_sample(model, &sample, chance);
    if (was_opening && !model->is_opening && has_queue(model, mark->queue))
        begin_dip(model, now, LEAST_GAIN, chance);
    else if (is_time_for_dip(model, now))
        begin_dip(model, now, DIP_GAIN, chance);
    model->taken_at = now;
    model->round.least_queue = pgm_min(model->round.least_queue, mark->queue);
    model->round.least_trip = pgm_min(model->round.least_trip, mark->round_trip);
    model->round.longest_queue = pgm_max(model->round.longest_queue, mark->queue);
    model->round.least_pace = fmin(model->round.least_pace, pgm_model_pace(model, now));
    const double length = (double)(now - model->round.began);
    if (mark->sent_at + (uint64_t)(period / 8) >= model->round.began && length >= 0.9 * period &&
        (double)(mark->sent - model->round.first.sent) >= packets * model->packet)
        end_round(model, now, chance);
}
