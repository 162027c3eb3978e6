/* A node's links as its flags describe them, their changes over time, and its TCP flow. */
#include "scenario/run.h"

typedef struct rewiring {
    const link_change *change;
    run *run;
} rewiring;

static void wire_source(sim_link *in, sim_link *out, const node_plan *plan)
{
    in->delay = out->delay = 0;
    out->loss = plan->shared_loss;
    out->burst = plan->burst;
    out->rate = plan->bottleneck;
    out->queue = plan->queue;
}

static void wire_either_way(sim_link *link, const node_plan *plan)
{
    link->delay = plan->delay;
    link->jitter = plan->jitter;
    link->burst = plan->burst;
    link->reorder = plan->reorder;
    link->duplicate = plan->duplicate;
    link->corrupt = plan->corrupt;
}

static void wire_receiver(sim_link *in, sim_link *out, const node_plan *plan)
{
    wire_either_way(in, plan);
    wire_either_way(out, plan);
    out->loss = plan->return_loss;
    in->loss = plan->loss;
    in->rate = plan->bandwidth;
    in->mtu = plan->port_mtu;
    in->queue = plan->queue;
    in->policed_rate = plan->policer;
    in->policed_burst = plan->policer_burst;
}

static void wire(node *target)
{
    sim_host *host = target->host;
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
        (target->is_source ? wire_source : wire_receiver)(&host->in[path], &host->out[path],
                                                          &target->wiring);
}

static void start_tcp(void *data)
{
    node *target = data;
    if (target->run->sources_done < target->run->plan->sources)
        target->tcp = sim_add_tcp(target->run->sources->host, target->host, target->plan->tcp);
}

void node_wire(node *self)
{
    self->wiring = *self->plan;
    wire(self);
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
        self->host->in[path].blocks_multicast = self->host->out[path].blocks_multicast =
            self->plan->lacks_multicast;
    if (self->plan->tcp)
        sim_after(self->run->world, self->plan->tcp_start, start_tcp, self);
}

static void rewire(void *data)
{
    const link_change *change = ((rewiring *)data)->change;
    for (unsigned i = 0; i < change->node_count; i++) {
        node *target = &((rewiring *)data)->run->sources[change->first_node + i];
        scenario_apply_change(change, &target->wiring);
        wire(target);
    }
}

void run_schedule_changes(run *self)
{
    for (unsigned i = 0; i < self->plan->changes->len; i++) {
        rewiring *planned = g_new(rewiring, 1);
        *planned = (rewiring){ &g_array_index(self->plan->changes, link_change, i), self };
        g_ptr_array_add(self->injections, planned);
        sim_after(self->world, planned->change->time, rewire, planned);
    }
}

void run_end_tcp(run *self)
{
    for (uint64_t i = 0; i < self->plan->receivers; i++)
        if (self->receivers[i].tcp)
            sim_stop_tcp(self->receivers[i].tcp);
}
