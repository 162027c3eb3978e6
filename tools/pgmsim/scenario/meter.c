#include "scenario/meter.h"

#include "scenario/run.h"

#include <math.h>

/* The counts of one link. */
typedef struct link_reading {
    uint64_t packets;
    uint64_t dropped;
    sim_waits waits;
} link_reading;

typedef struct reading {
    uint64_t time;
    uint64_t data;
    uint64_t feedback;
    GArray *bytes; /* for each flow */
    link_reading *links;
} reading;

struct meter {
    run *run;
    GPtrArray *flows; /* of nodes */
    GPtrArray *links;
    reading first;
    reading latest;
    bool is_stopped;
    figures whole;
    GArray *steps;
};

static uint64_t bytes_from(const node *source, const node *receiver, GArray *heard)
{
    const size_t size = sizeof(struct pgm_source_stats);
    g_array_set_size(heard, (guint)pgm_get_sources(receiver->sock, NULL, 0, size));
    pgm_get_sources(receiver->sock, (void *)heard->data, heard->len, size);
    for (guint i = 0; source->stream && i < heard->len; i++) {
        const struct pgm_source_stats *each = &g_array_index(heard, struct pgm_source_stats, i);
        if (memcmp(&each->tsi, &source->stream->tsi, sizeof each->tsi) == 0)
            return each->data_bytes;
    }
    return 0;
}

static uint64_t bytes_of(const run *owner, const node *flow)
{
    if (!flow->is_source)
        return flow->tcp ? sim_tcp_bytes(flow->tcp) : 0;
    GArray *heard = g_array_new(false, false, sizeof(struct pgm_source_stats));
    uint64_t least = UINT64_MAX;
    for (uint64_t i = 0; i < owner->plan->receivers; i++) {
        const node *receiver = &owner->receivers[i];
        const uint64_t bytes = receiver->sock ? bytes_from(flow, receiver, heard) : UINT64_MAX;
        least = MIN(least, bytes);
    }
    g_array_unref(heard);
    return least == UINT64_MAX ? 0 : least;
}

static reading take_reading(const meter *self)
{
    const run *owner = self->run;
    const reading taken = { .time = sim_now(owner->world) - SIM_START,
                            .data = owner->data.packets,
                            .feedback = owner->naks.packets + owner->feedback.packets,
                            .bytes = g_array_new(false, false, sizeof(uint64_t)),
                            .links = g_new(link_reading, self->links->len) };
    for (guint i = 0; i < self->flows->len; i++) {
        const uint64_t bytes = bytes_of(owner, self->flows->pdata[i]);
        g_array_append_val(taken.bytes, bytes);
    }
    for (guint i = 0; i < self->links->len; i++) {
        const sim_link *link = self->links->pdata[i];
        taken.links[i] = (link_reading){ link->packets, link->dropped, *link->waits };
    }
    return taken;
}

static void clear_reading(reading *old)
{
    if (old->bytes)
        g_array_unref(old->bytes);
    g_free(old->links);
}

static uint64_t wait_within(const sim_waits *before, const sim_waits *after, double share)
{
    uint64_t total = 0;
    for (size_t i = 0; i < SIM_WAIT_BUCKETS; i++)
        total += after->counts[i] - before->counts[i];
    size_t bucket = 0;
    for (uint64_t seen = 0;; bucket++) {
        seen += after->counts[bucket] - before->counts[bucket];
        if ((double)seen >= share * (double)total)
            return bucket ? (uint64_t)exp2((double)bucket / SIM_WAIT_STEPS) : 0;
    }
}

static void compare_link(figures *result, const link_reading *before, const link_reading *after)
{
    const uint64_t median = wait_within(&before->waits, &after->waits, 0.5);
    const uint64_t p99 = wait_within(&before->waits, &after->waits, 0.99);
    if (median > result->queue_median ||
        (median == result->queue_median && p99 > result->queue_p99)) {
        result->queue_median = median;
        result->queue_p99 = p99;
    }
    const uint64_t offered = MAX(after->packets - before->packets, 1);
    result->loss = MAX(result->loss, (double)(after->dropped - before->dropped) / (double)offered);
}

static figures compare(const meter *self, const reading *before, const reading *after)
{
    figures result = {
        .from = before->time,
        .to = after->time,
        .flows = g_new(flow_figures, self->flows->len),
        .flow_count = self->flows->len,
        .feedback = (double)(after->feedback - before->feedback) /
                    (double)MAX(after->data - before->data, 1),
    };
    double sum = 0;
    double squares = 0;
    for (unsigned i = 0; i < result.flow_count; i++) {
        const uint64_t earlier = g_array_index(before->bytes, uint64_t, i);
        const uint64_t bytes = MAX(g_array_index(after->bytes, uint64_t, i), earlier) - earlier;
        const double goodput = (double)bytes * 1e6 / (double)(result.to - result.from);
        result.flows[i] = (flow_figures){ .who = self->flows->pdata[i], .goodput = goodput };
        sum += goodput;
        squares += goodput * goodput;
    }
    for (unsigned i = 0; sum > 0 && i < result.flow_count; i++)
        result.flows[i].share = result.flows[i].goodput / sum;
    result.fairness = sum > 0 ? sum * sum / squares / result.flow_count : 0;
    for (guint i = 0; i < self->links->len; i++)
        compare_link(&result, &before->links[i], &after->links[i]);
    return result;
}

static void end_step(void *data)
{
    meter *self = data;
    if (self->is_stopped)
        return;
    const reading now = take_reading(self);
    const figures step = compare(self, self->latest.bytes ? &self->latest : &self->first, &now);
    g_array_append_val(self->steps, step);
    clear_reading(&self->latest);
    self->latest = now;
    sim_after(self->run->world, self->run->plan->timeline, end_step, self);
}

static void begin(void *data)
{
    meter *self = data;
    if (self->is_stopped)
        return;
    self->first = take_reading(self);
    if (self->run->plan->timeline)
        sim_after(self->run->world, self->run->plan->timeline, end_step, self);
}

meter *meter_new(run *owner)
{
    const scenario *plan = owner->plan;
    if (plan->measure == PGM_NEVER && plan->timeline == 0)
        return NULL;
    meter *self = g_new(meter, 1);
    *self = (meter){ .run = owner,
                     .flows = g_ptr_array_new(),
                     .links = g_ptr_array_new(),
                     .steps = g_array_new(false, false, sizeof(figures)) };
    for (uint64_t i = 0; i < plan->sources + plan->receivers; i++) {
        node *each = &owner->sources[i];
        sim_link *link = each->is_source ? each->host->out : each->host->in;
        link->waits = g_new0(sim_waits, 1);
        g_ptr_array_add(self->links, link);
        if (each->is_source || each->plan->tcp)
            g_ptr_array_add(self->flows, each);
    }
    sim_after(owner->world, plan->measure == PGM_NEVER ? 0 : plan->measure, begin, self);
    return self;
}

void meter_stop(meter *self)
{
    if (!self || self->is_stopped)
        return;
    self->is_stopped = true;
    reading last = take_reading(self);
    if (self->first.bytes && last.time > self->first.time)
        self->whole = compare(self, &self->first, &last);
    clear_reading(&last);
}

void meter_free(meter *self)
{
    if (!self)
        return;
    for (guint i = 0; i < self->links->len; i++) {
        sim_link *link = self->links->pdata[i];
        g_free(link->waits);
        link->waits = NULL;
    }
    for (guint i = 0; i < self->steps->len; i++)
        g_free(g_array_index(self->steps, figures, i).flows);
    g_free(self->whole.flows);
    clear_reading(&self->first);
    clear_reading(&self->latest);
    g_array_unref(self->steps);
    g_ptr_array_unref(self->links);
    g_ptr_array_unref(self->flows);
    g_free(self);
}

const figures *meter_whole(const meter *self)
{
    return self->whole.flows ? &self->whole : NULL;
}

const GArray *meter_steps(const meter *self)
{
    return self->steps;
}
