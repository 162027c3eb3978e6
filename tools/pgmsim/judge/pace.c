/* Rule 2: a healthy receiver finishes within a factor of the time that it needs alone, or that
 * those need whom the user chose to wait for. */
#include "judge/rules.h"
#include "protocol/round_trip.h"

#include <math.h>

#define PACE_FACTOR 2
#define CONGESTION_FACTOR                                                   \
    4 /* the rate that it finds depends much on where the first losses fall \
       */
#define HEALTHY_FAILURE 0.25
#define TIME_TO_GIVE_UP (30 * SIM_SECOND)

/* Times are counted from the start of the run. */
typedef struct runner {
    bool is_sick;
    bool is_waited_for;
    uint64_t messages;
    uint64_t finish;
    uint64_t least; /* the sources' own limits allow no earlier finish */
    uint64_t slack; /* for chance, and for the repairs of others */
    uint64_t alone; /* 0: not yet measured */
    uint64_t messages_alone;
} runner;

struct pace {
    const scenario *plan;
    unsigned factor;
    uint64_t waits;         /* for receivers that are waited for, but pause or never get there */
    uint64_t followed_time; /* on the worst path that congestion control follows */
    runner runners[];
};

static uint64_t least_time(const party *source)
{
    const node_plan *plan = source->node->plan;
    const uint64_t rate = lower_rate(source->config.rate, source->config.total_rate);
    const uint64_t messages = source->stream->messages_sent;
    return plan->start + plan->idle +
           MAX(time_to_send(source->bytes - MIN(source->bytes, source->config.mtu), rate),
               plan->interval.least * (messages - (messages > 0)));
}

static uint64_t count_losses(const view *seen)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < seen->fates->len; i++)
        count += copies_lost(seen, i);
    return count;
}

/* Each receiver has a right to its repairs, but a hopeless one only to what the others leave. */
static uint64_t fair_repairs(const GArray *paths, const party *source)
{
    uint64_t count = 0;
    for (guint i = 0; i < paths->len; i++) {
        const path *way = &g_array_index(paths, path, i);
        if (way->source == source && !way->is_hopeless)
            count += count_losses(way->seen);
    }
    return count;
}

/* Mathis's bound for a TCP that sends as many packets. A run alone can be far quicker: a short
 * stream is over at `fallback-rate` before a far receiver's first ACK comes. */
static uint64_t tcp_time(const path *way)
{
    return (uint64_t)((double)way->seen->fates->len * (double)way->shortest_trip *
                      sqrt(way->loss / 1.5));
}

static void enter_path(pace *self, const path *way, uint64_t repairs)
{
    const node *receiver = way->receiver->node;
    const party *source = way->source;
    const pgm_config *config = &source->config;
    runner *entry = &self->runners[receiver - receiver->run->receivers];
    const bool is_followed = config->congestion && !way->receiver->config.passive;
    const uint64_t fan_out = config->unicast || copies_sent_by(source) > 1 ? source->bytes : 0;
    path fair = path_of(way->seen, repairs);
    const bool had_losses = way->failure > 0 || count_losses(way->seen) > 0;
    entry->is_sick |= way->is_overloaded || way->failure > HEALTHY_FAILURE ||
                      way->receiver->closed_at != PGM_NEVER || way->receiver->config.passive ||
                      source->was_killed ||
                      (linger_ran_out(source) && way->seen->reports->len > 0) ||
                      way->receiver->opened_at >= source->opened_at || way->has_staged_pause;
    entry->least = MAX(entry->least, least_time(source));
    entry->slack = MAX(
        entry->slack,
        (had_losses ? fair.repair_time + 2 * config->ambient_spm
                    : fair.try_time + time_to_send(repairs * config->mtu, fair.bytes_a_second)) +
            time_to_send(fan_out, fair.bytes_a_second));
    if (config->congestion)
        self->factor = CONGESTION_FACTOR;
    if (is_followed && !way->is_hopeless && !config->min_rate)
        self->followed_time = MAX(self->followed_time, tcp_time(way));
    /* The user chose to follow a link that is so narrow, as far down as `min-rate`. */
    if (is_followed && way->is_overloaded && config->min_rate)
        self->followed_time =
            MAX(self->followed_time, PACE_FACTOR * time_to_send(source->bytes, config->min_rate));
    if (way->is_waited_for || is_followed) {
        const bool gets_there = !way->is_hopeless || way->seen->reports->len == 0;
        const bool may_vanish = !gets_there || way->receiver->closed_at != PGM_NEVER;
        entry->is_waited_for |= gets_there;
        const uint64_t paused = MIN(time_within(way->pauses, source->opened_at, source->closed_at),
                                    way->pauses->len * config->evict);
        self->waits +=
            (may_vanish ? 2 * config->evict : 0) + (gets_there ? paused + fair.repair_time : 0);
    }
    path_clear(&fair);
}

pace *pace_new(const run *finished, const GArray *paths)
{
    const uint64_t count = finished->plan->receivers;
    const GPtrArray *sources = finished->witness->sources;
    pace *self = g_malloc0(sizeof *self + count * sizeof(runner));
    self->plan = finished->plan;
    self->factor = PACE_FACTOR;
    for (guint n = 0; n < sources->len; n++) {
        const uint64_t repairs = fair_repairs(paths, sources->pdata[n]);
        for (guint i = 0; i < paths->len; i++)
            if (g_array_index(paths, path, i).source == sources->pdata[n])
                enter_path(self, &g_array_index(paths, path, i), repairs);
    }
    for (uint64_t i = 0; i < count; i++) {
        const node *receiver = &finished->receivers[i];
        self->runners[i].messages = receiver->messages;
        self->runners[i].finish = receiver->messages ? receiver->last_time - SIM_START : 0;
    }
    return self;
}

static uint64_t time_alone(pace *self, uint64_t index)
{
    runner *entry = &self->runners[index];
    if (entry->alone)
        return entry->alone;
    scenario plan = *self->plan;
    plan.is_judged = plan.is_traced = plan.expects_all = false;
    plan.only_receiver = index + 1;
    run *solo = run_new(&plan);
    run_to_end(solo);
    entry->messages_alone = solo->receivers[index].messages;
    entry->alone = MAX(solo->receivers[index].last_time, SIM_START + 1) - SIM_START;
    run_free(solo);
    return entry->alone;
}

/* Runs no scenario that cannot change the answer. */
static void judge_runner(pace *self, uint64_t index, verdict *found)
{
    const runner *entry = &self->runners[index];
    const uint64_t slack = entry->slack + self->waits + self->followed_time;
    if (entry->is_sick || entry->finish <= self->factor * entry->least + slack)
        return;
    uint64_t needed = time_alone(self, index);
    if (entry->messages_alone < entry->messages)
        return;
    for (uint64_t i = 0; i < self->plan->receivers; i++)
        if (i != index && self->runners[i].is_waited_for &&
            entry->finish > self->factor * needed + slack)
            needed += time_alone(self, i);
    if (entry->finish > self->factor * needed + slack)
        verdict_add(found, RULE_PACE,
                    "r%" G_GUINT64_FORMAT " finished at %.3f s, and alone at %.3f s; the limit is "
                    "%u times %.3f s and %.3f s more",
                    index + 1, (double)entry->finish / 1e6, (double)entry->alone / 1e6,
                    self->factor, (double)needed / 1e6, (double)slack / 1e6);
}

void pace_judge_and_free(pace *self, verdict *found)
{
    const uint64_t count = self->plan->receivers;
    for (uint64_t i = 0; count > 1 && i < count && !found->breaches[RULE_PACE]; i++)
        judge_runner(self, i, found);
    g_free(self);
}

/* Healthy or not, a receiver must not sit on what it has once nothing more can come. */
void judge_last_delivery(const path *way, verdict *found)
{
    const node *receiver = way->receiver->node;
    const pgm_config *config = &way->receiver->config;
    const uint64_t closed = way->source->closed_at;
    const uint64_t last = way->seen->last_delivery_at;
    /* A source that dies is missed only after several of its SPMs, or packets at its rate; and any
     * source only after many, on a path that loses much. */
    const pgm_config *sending = &way->source->config;
    const uint64_t interval = MAX(MAX(sending->ambient_spm, way->source->repair_interval),
                                  time_to_send(sending->mtu, sending->rate));
    const uint64_t unnoticed = way->failure > HEALTHY_FAILURE ? 16 * interval
                               : way->source->was_killed      ? 4 * interval
                                                              : 0;
    const uint64_t limit = TIME_TO_GIVE_UP + unnoticed + pgm_time_to_get_through(way->queue_time) +
                           config->budget + (way->is_waited_for ? config->evict : 0) +
                           ((uint64_t)config->ncf_retries + config->data_retries) * way->try_time +
                           receiver->messages * receiver->plan->read_time +
                           time_within(way->pauses, closed, last) -
                           time_within(way->outages, closed, last) +
                           time_within(way->outages, closed, way->seen->last_read_at);
    if (last > closed && last - closed > limit)
        verdict_add(found, RULE_PACE,
                    "%s got its last message of %s %.3f s after that closed; the limit is %.3f s",
                    receiver->name, way->source->node->name, (double)(last - closed) / 1e6,
                    (double)limit / 1e6);
}
