/* Descriptors: which are ready, whom that wakes, and whether waking does any good. */
#include "world/internal.h"

/* This many wakes in quick succession, with no packet or message to show for them, are a spin.
 * More may be for events, which a task reads unseen. */
enum { SPIN_WAKES = 40, SPIN_WAKES_FOR_EVENTS = 5000, SPIN_GAP = 20 };

unsigned sim_socket_ready(const sim_socket *socket)
{
    unsigned ready = socket->signals;
    if (socket->queue.length > 0 || (socket->companion && socket->companion->queue.length > 0))
        ready |= SIM_PACKETS;
    if (ready & SIM_PACKETS || socket->timer_deadline <= socket->world->now)
        ready |= SIM_FD(RECEIVE);
    if (ready & (SIM_FD(RECEIVE) | SIM_FD(PENDING)))
        ready |= SIM_FD(ANY);
    if (ready & (SIM_FD(PENDING) | SIM_FD(STOP)))
        ready |= SIM_FD(RESULT);
    if (!socket->is_full)
        ready |= SIM_FD(SEND);
    return ready;
}

void sim_socket_notify(sim_socket *socket)
{
    const unsigned ready = sim_socket_ready(socket);
    const uint64_t soon = socket->world->now + MAX(socket->host->wake_delay, 1);
    for (sim_watch *watch = socket->watches; watch; watch = watch->next) {
        const uint64_t time = MAX(soon, watch->paused_until);
        if ((ready & watch->descriptors) && time < watch->wake.deadline)
            sim_alarm_set(&watch->wake, time);
    }
}

void sim_socket_count_wake(sim_socket *socket)
{
    const uint64_t now = socket->world->now;
    socket->host->wakes++;
    if (now - socket->last_wake > socket->host->wake_delay + SPIN_GAP)
        socket->idle_wakes = 0;
    socket->last_wake = now;
    if (++socket->idle_wakes >=
        (socket->signals & SIM_FD(PENDING) ? SPIN_WAKES_FOR_EVENTS : SPIN_WAKES))
        sim_fail(socket->world,
                 "a socket on host %u spins: woken %u times for nothing (ready: %#x)",
                 socket->host->number, socket->idle_wakes, sim_socket_ready(socket));
}

void sim_note_progress(sim_world *world, pgm_sock_t *sock)
{
    ((sim_socket *)g_hash_table_lookup(world->socket_by_sock, sock))->idle_wakes = 0;
}

void sim_watch_attach(sim_watch *watch, sim_socket *socket, unsigned descriptors)
{
    watch->socket = socket;
    watch->descriptors = descriptors;
    watch->next = socket->watches;
    socket->watches = watch;
    sim_socket_notify(socket);
}

void sim_watch_detach(sim_watch *watch)
{
    if (!watch->socket)
        return;
    sim_watch **link = &watch->socket->watches;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
    watch->socket = NULL;
}

static void on_wake(void *data)
{
    sim_watch *watch = data;
    sim_socket *socket = watch->socket;
    if (!socket || !(sim_socket_ready(socket) & watch->descriptors))
        return;
    const uint64_t earliest = MAX(watch->paused_until, socket->host->frozen_until);
    if (earliest > socket->world->now) {
        sim_alarm_set(&watch->wake, earliest);
        return;
    }
    sim_socket_count_wake(socket);
    if (watch->on_ready(watch->data))
        socket->idle_wakes = 0;
    sim_socket_notify(socket);
}

sim_watch *sim_watch_new(sim_socket *socket, unsigned descriptors, bool (*on_ready)(void *),
                         void *data)
{
    sim_watch *watch = sim_allocate(socket->world, sizeof *watch);
    watch->on_ready = on_ready;
    watch->data = data;
    sim_alarm_init(&watch->wake, socket->world, on_wake, watch);
    sim_watch_attach(watch, socket, descriptors);
    return watch;
}

sim_watch *sim_add_watch(sim_world *world, pgm_sock_t *sock, unsigned descriptors,
                         bool (*on_ready)(void *data), void *data)
{
    return sim_watch_new(sim_socket_of(world, sock), descriptors, on_ready, data);
}

void sim_pause_watch(sim_watch *watch, uint64_t until)
{
    watch->paused_until = until;
    if (watch->socket)
        sim_socket_notify(watch->socket);
}

unsigned sim_ready(sim_world *world, pgm_sock_t *sock, unsigned descriptors)
{
    return sim_socket_ready(sim_socket_of(world, sock)) & descriptors;
}
