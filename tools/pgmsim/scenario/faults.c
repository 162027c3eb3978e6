/* Carries out the faults of a scenario at their times. */
#include "scenario/run.h"

typedef struct injection {
    const fault *fault;
    node *node;
} injection;

/* Faults may overlap, so a link works again only when the last that covers it has ended. */
static void count_link_fault(node *target, enum action action, int change)
{
    sim_host *host = target->host;
    int *active = target->link_faults;
    active[action] += change;
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++) {
        const enum action own_cut = path == 0 ? ACTION_CUT_FIRST : ACTION_CUT_SECOND;
        host->in[path].is_cut = active[ACTION_CUT] > 0 || active[own_cut] > 0;
        host->out[path].is_cut = host->in[path].is_cut || active[ACTION_MUTE] > 0;
        host->in[path].blocks_multicast = host->out[path].blocks_multicast =
            active[ACTION_NO_MULTICAST] > 0 || target->plan->lacks_multicast;
        host->is_down[path] = active[ACTION_DOWN] > 0;
    }
}

static void end_program(node *target, enum action action, uint64_t restart_at)
{
    if (!target->sock || target->is_killed)
        return;
    if (action == ACTION_ABORT)
        pgm_abort(target->sock, 1);
    sim_crash(target->run->world, target->sock);
    target->is_killed = true;
    target->restart_at = restart_at;
    if (!target->is_source)
        receiver_stop(target);
}

static void begin(void *data)
{
    const fault *planned = ((injection *)data)->fault;
    node *target = ((injection *)data)->node;
    const uint64_t now = sim_now(target->run->world);
    const uint64_t end = planned->duration == PGM_NEVER ? now : now + planned->duration;
    if (planned->action == ACTION_FREEZE) {
        target->host->frozen_until = MAX(target->host->frozen_until, end);
    } else if (planned->action == ACTION_STALL) {
        target->busy_until = MAX(target->busy_until, end);
        if (target->watch)
            sim_pause_watch(target->watch, target->busy_until);
    } else if (planned->action >= ACTION_KILL) {
        end_program(target, planned->action, planned->action == ACTION_RESTART ? end : 0);
    } else {
        count_link_fault(target, planned->action, 1);
    }
}

static void end(void *data)
{
    const fault *planned = ((injection *)data)->fault;
    node *target = ((injection *)data)->node;
    if (planned->action < ACTION_FREEZE)
        count_link_fault(target, planned->action, -1);
    if (planned->action == ACTION_RESTART && !target->is_source && target->restart_at) {
        target->restart_at = 0;
        receiver_start(target);
    }
}

void run_schedule_faults(run *self)
{
    for (unsigned i = 0; i < self->plan->faults->len; i++) {
        const fault *planned = &g_array_index(self->plan->faults, fault, i);
        const bool is_lasting = planned->duration == PGM_NEVER;
        const uint64_t over = planned->time + (is_lasting ? 0 : planned->duration);
        injection *injections = g_new(injection, planned->node_count);
        g_ptr_array_add(self->injections, injections);
        self->quiet_after = MAX(self->quiet_after, SIM_START + over);
        for (unsigned n = 0; n < planned->node_count; n++) {
            injections[n] = (injection){ planned, &self->sources[planned->first_node + n] };
            sim_after(self->world, planned->time, begin, &injections[n]);
            if (!is_lasting || planned->action == ACTION_RESTART)
                sim_after(self->world, over, end, &injections[n]);
        }
    }
}
