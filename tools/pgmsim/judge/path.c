#include "judge/path.h"

#include "config/options.h"

#include <math.h>

#define TRY_SLACK (250 * SIM_MS)
#define TRIPS_PER_TRY 2
#define SWITCH_TIME (250 * SIM_MS)
#define SWITCH_TRIPS 4
#define SPM_BYTES 116.0
#define NEGLIGIBLE 1e-6

bool user_set(const party *who, int option)
{
    return pgm_config_origin(&who->config, option) != PGM_FROM_DEFAULT;
}

uint64_t time_to_send(uint64_t bytes, uint64_t rate)
{
    return rate ? (uint64_t)((double)bytes * 1e6 / (double)rate) : 0;
}

uint64_t lower_rate(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

uint64_t time_within(const GArray *periods, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;
    for (guint i = 0; i < periods->len; i++) {
        const period each = g_array_index(periods, period, i);
        if (MIN(each.to, to) > MAX(each.from, from))
            sum += MIN(MIN(each.to, to) - MAX(each.from, from), PGM_NEVER / 1024);
    }
    return sum;
}

bool path_gave_a_chance(const path *way, uint64_t from, uint64_t to)
{
    return !way->is_hopeless && from < to &&
           to - from > way->repair_time + time_within(way->outages, from, to);
}

static bool may_need_unicast(const party *receiver)
{
    const GArray *faults = receiver->node->run->plan->faults;
    bool is_at_risk = !receiver->config.tries_multicast || receiver->node->plan->lacks_multicast;
    for (guint i = 0; i < faults->len; i++)
        is_at_risk |= g_array_index(faults, fault, i).action == ACTION_NO_MULTICAST;
    return receiver->config.from.count > 0 && is_at_risk;
}

uint64_t copies_sent_by(const party *source)
{
    const run *simulation = source->node->run;
    const GPtrArray *parties = simulation->witness->parties;
    if (source->config.unicast)
        return simulation->plan->receivers;
    uint64_t copies = 1;
    for (guint i = 0; source->config.max_subscribers > 0 && i < parties->len; i++)
        copies += may_need_unicast(parties->pdata[i]);
    return copies;
}

/* The rate that a source keeps to whatever its links do, with its repairs and the SPMs that
 * the user timed. */
static double insisted_rate(const party *source)
{
    const pgm_config *config = &source->config;
    const node_plan *plan = source->node->plan;
    const uint64_t card = source->node->host->card_rate;
    const double copies = (double)copies_sent_by(source);
    const double spms =
        user_set(source, PGM_SO_SPM) ? SPM_BYTES * 1e6 / (double)config->ambient_spm : 0;
    if (config->congestion != PGM_FOLLOW_NOBODY)
        return 2 * (double)config->min_rate + spms * (plan->bottleneck ? copies : 1);
    const uint64_t both =
        config->rate && config->repair_rate ? config->rate + config->repair_rate : 0;
    const double offered = spms + (double)lower_rate(lower_rate(both, config->total_rate), card);
    return plan->bottleneck ? offered * copies : offered;
}

static bool is_overloaded(const party *source, const party *receiver)
{
    const GPtrArray *sources = source->node->run->witness->sources;
    const uint64_t bottleneck = source->node->plan->bottleneck;
    const uint64_t bandwidth = receiver->node->plan->bandwidth;
    double all = 0;
    for (guint i = 0; i < sources->len; i++)
        all += insisted_rate(sources->pdata[i]);
    /* Congestion control cannot follow a receiver that says nothing. */
    if (bandwidth && receiver->config.passive)
        return true;
    return (bottleneck && insisted_rate(source) > (double)bottleneck) ||
           (bandwidth && all > (double)bandwidth);
}

bool strikes(const fault *staged, const party *who)
{
    return (unsigned)(who->node - who->node->run->sources) - staged->first_node <
           staged->node_count;
}

period period_of(const fault *staged)
{
    return (period){ SIM_START + staged->time, staged->duration == PGM_NEVER
                                                   ? PGM_NEVER
                                                   : SIM_START + staged->time + staged->duration };
}

static bool is_on_path(const path *way, const fault *staged)
{
    return strikes(staged, way->source) || strikes(staged, way->receiver);
}

/* With two paths, a cut of the first is an outage only where it meets a cut of the second. */
static void add_double_cuts(path *way, const GArray *faults, period first)
{
    for (guint i = 0; i < faults->len; i++) {
        const fault *other = &g_array_index(faults, fault, i);
        const period second = period_of(other);
        const period both = { MAX(first.from, second.from), MIN(first.to, second.to) };
        if (other->action == ACTION_CUT_SECOND && is_on_path(way, other) && both.from < both.to)
            g_array_append_val(way->outages, both);
    }
}

static bool can_fall_back(const path *way)
{
    return way->receiver->config.from.count > 0 && way->source->config.max_subscribers > 0;
}

/* Where unicast can stand in, dead multicast excuses only the time to notice and to subscribe. */
static void add_switch(path *way, period span)
{
    const node_plan *plan = way->receiver->node->plan;
    span.to = MIN(span.to, span.from + SWITCH_TIME + SWITCH_TRIPS * 2 * plan->delay);
    if (way->receiver->config.tries_multicast)
        g_array_append_val(way->outages, span);
}

static void find_outages(path *way)
{
    const GArray *faults = way->source->node->run->plan->faults;
    const bool has_two_paths = *way->source->config.redundant && *way->receiver->config.redundant;
    const period before_opening = { 0, way->receiver->opened_at };
    if (way->receiver->opened_at >= way->source->opened_at)
        g_array_append_val(way->outages, before_opening);
    for (guint i = 0; i < faults->len; i++) {
        const fault *staged = &g_array_index(faults, fault, i);
        const period span = period_of(staged);
        if (!is_on_path(way, staged) || staged->action >= ACTION_KILL ||
            staged->action == ACTION_CUT_SECOND)
            continue;
        if (staged->action == ACTION_NO_MULTICAST && can_fall_back(way))
            add_switch(way, span);
        else if (staged->action == ACTION_CUT_FIRST && has_two_paths)
            add_double_cuts(way, faults, span);
        else if (staged->action == ACTION_STALL && way->receiver->config.service_thread)
            g_array_append_val(way->pauses, span);
        else
            g_array_append_val(way->outages, span);
    }
    way->has_staged_pause = way->pauses->len + way->outages->len > 0;
    /* Losses that only the source's own flood caused excuse nothing. */
    if (way->failure > 0 || way->is_overloaded)
        g_array_append_vals(way->outages, way->seen->dead_runs->data, way->seen->dead_runs->len);
    g_array_append_vals(way->pauses, way->outages->data, way->outages->len);
}

static void find_times(path *way, uint64_t group_losses)
{
    const node_plan *from = way->source->node->plan;
    const node_plan *to = way->receiver->node->plan;
    const pgm_config *sending = &way->source->config;
    const pgm_config *receiving = &way->receiver->config;
    const uint64_t card = way->source->node->host->card_rate;
    const uint64_t links = lower_rate(lower_rate(from->bottleneck, to->bandwidth), card);
    const uint64_t copies = copies_sent_by(way->source);
    const uint64_t queued = time_to_send(from->queue, from->bottleneck) +
                            time_to_send(to->queue, to->bandwidth) +
                            time_to_send(MIN(way->source->bytes * copies, 4 << 20), card);
    const uint64_t timers = receiving->nak_backoff + sending->holdoff +
                            MAX(receiving->nak_repeat, receiving->nak_data_wait) +
                            (receiving->service_thread ? 0 : 2 * to->read_time);
    const double tries = way->failure > 0 && !way->is_hopeless
                             ? ceil(log(NEGLIGIBLE) / log(way->failure)) * MAX(to->burst, 1)
                             : 1;
    way->queue_time =
        time_to_send(from->queue, from->bottleneck) + time_to_send(to->queue, to->bandwidth);
    way->shortest_trip = 2 * to->delay;
    way->bytes_a_second =
        lower_rate(lower_rate(sending->repair_rate, sending->total_rate), MAX(links / copies, 1));
    way->try_time = TRIPS_PER_TRY * (2 * (to->delay + to->jitter) + queued) + timers + TRY_SLACK;
    way->repair_time = (uint64_t)(tries + 1) * way->try_time +
                       2 * time_to_send((group_losses + 1) * sending->mtu, way->bytes_a_second);
}

path path_of(view *seen, uint64_t group_losses)
{
    const party *source = seen->source;
    const party *receiver = seen->receiver;
    const node_plan *to = receiver->node->plan;
    const bool is_too_narrow = to->port_mtu && to->port_mtu < source->config.mtu;
    const double down = !is_too_narrow * (1 - source->node->plan->shared_loss) * (1 - to->loss) *
                        (1 - to->corrupt) * (1 - receiver->config.drop_ppm / 1e6);
    const double up =
        (1 - to->return_loss) * (1 - to->corrupt) * (1 - source->config.drop_ppm / 1e6);
    path way = {
        .seen = seen,
        .source = source,
        .receiver = receiver,
        .loss = 1 - down,
        .failure = 1 - down * up,
        .is_overloaded = is_overloaded(source, receiver),
        .is_waited_for = source->config.flow && receiver->config.flow && !receiver->config.passive,
        .outages = g_array_new(false, false, sizeof(period)),
        .pauses = g_array_new(false, false, sizeof(period)),
    };
    way.is_hopeless = way.is_overloaded || way.failure >= HOPELESS_FAILURE;
    find_outages(&way);
    find_times(&way, group_losses);
    return way;
}

void path_clear(path *way)
{
    g_array_unref(way->outages);
    g_array_unref(way->pauses);
}
