/* Virtual time: a heap of events, and the timers built on it. */
#include "world/internal.h"

static bool is_before(const sim_event *a, const sim_event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void sim_schedule(sim_world *world, uint64_t time, void (*run)(void *, sim_datagram *),
                  void *target, sim_datagram *datagram)
{
    if (world->event_count == world->event_capacity) {
        world->event_capacity = MAX(64, 2 * world->event_capacity);
        world->events = g_renew(sim_event, world->events, world->event_capacity);
    }
    if (datagram)
        datagram->references++;
    const sim_event event = { MAX(time, world->now), world->event_order++, run, target, datagram };
    size_t at = world->event_count++;
    for (; at > 0 && is_before(&event, &world->events[(at - 1) / 2]); at = (at - 1) / 2)
        world->events[at] = world->events[(at - 1) / 2];
    world->events[at] = event;
}

static sim_event take_first(sim_world *world)
{
    sim_event *events = world->events;
    const sim_event first = events[0];
    const sim_event last = events[--world->event_count];
    size_t at = 0;
    for (size_t child = 1; child < world->event_count; child = 2 * at + 1) {
        if (child + 1 < world->event_count && is_before(&events[child + 1], &events[child]))
            child++;
        if (!is_before(&events[child], &last))
            break;
        events[at] = events[child];
        at = child;
    }
    events[at] = last;
    return first;
}

/* Runs the next event, if there is one by `limit`. */
bool sim_step(sim_world *world, uint64_t limit)
{
    if (sim_is_over(world) || world->event_count == 0 || world->events[0].time > limit)
        return false;
    const sim_event event = take_first(world);
    world->now = event.time;
    world->clock_reads = 0;
    event.run(event.target, event.datagram);
    if (event.datagram)
        sim_datagram_release(event.datagram);
    return true;
}

void sim_discard_events(sim_world *world)
{
    for (size_t i = 0; i < world->event_count; i++)
        if (world->events[i].datagram)
            sim_datagram_release(world->events[i].datagram);
    g_free(world->events);
}

uint64_t sim_now(const sim_world *world)
{
    return world->now;
}

uint64_t sim_deadline(const sim_world *world, uint64_t duration)
{
    return duration > PGM_NEVER - world->now ? PGM_NEVER : world->now + duration;
}

bool sim_run_until(sim_world *world, bool (*done)(void *data), void *data, uint64_t limit)
{
    const uint64_t deadline = sim_deadline(world, limit);
    while (!done || !done(data)) {
        if (!sim_step(world, deadline)) {
            if (!sim_is_over(world) && deadline != PGM_NEVER)
                world->now = MAX(world->now, deadline);
            return false;
        }
    }
    return true;
}

void sim_run_for(sim_world *world, uint64_t duration)
{
    sim_run_until(world, NULL, NULL, duration);
}

static void on_alarm_event(void *target, sim_datagram *none)
{
    (void)none;
    sim_alarm *alarm = target;
    if (alarm->scheduled != alarm->world->now)
        return;
    alarm->scheduled = PGM_NEVER;
    if (alarm->deadline > alarm->world->now) {
        sim_alarm_set(alarm, alarm->deadline);
        return;
    }
    alarm->deadline = PGM_NEVER;
    alarm->ring(alarm->data);
}

void sim_alarm_init(sim_alarm *alarm, sim_world *world, void (*ring)(void *), void *data)
{
    *alarm = (sim_alarm){ world, PGM_NEVER, PGM_NEVER, ring, data };
}

void sim_alarm_set(sim_alarm *alarm, uint64_t deadline)
{
    alarm->deadline = MAX(deadline, alarm->world->now);
    if (alarm->deadline < alarm->scheduled) {
        alarm->scheduled = alarm->deadline;
        sim_schedule(alarm->world, alarm->deadline, on_alarm_event, alarm, NULL);
    }
}

void sim_after(sim_world *world, uint64_t delay, void (*callback)(void *data), void *data)
{
    sim_alarm *alarm = sim_allocate(world, sizeof *alarm);
    sim_alarm_init(alarm, world, callback, data);
    sim_alarm_set(alarm, sim_deadline(world, delay));
}

void sim_step_wall_clock(sim_world *world, int64_t step)
{
    world->wall_offset += (uint64_t)step;
}

/* SplitMix64: unlike GRand, one word of state, and the same in every release of GLib. */
uint64_t sim_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

bool sim_chance(uint64_t *state, double probability)
{
    return probability > 0 && (double)(sim_random(state) >> 11) * 0x1p-53 < probability;
}
