/* A simulated socket's life, and its clock, timer and signals. */
#include "world/internal.h"

enum { RUNAWAY_CLOCK_READS = 100000000 };

static sim_socket *socket_of(pgm_poller *poller)
{
    return (sim_socket *)poller;
}

static uint64_t on_now(pgm_poller *self)
{
    sim_world *world = socket_of(self)->world;
    if (++world->clock_reads > RUNAWAY_CLOCK_READS)
        g_error("a call on host %u spins on the clock", socket_of(self)->host->number);
    return world->now;
}

static uint64_t on_wall_clock(pgm_poller *self)
{
    const sim_world *world = socket_of(self)->world;
    return world->now + world->wall_offset + (uint64_t)socket_of(self)->host->clock_error;
}

static pgm_clock_state on_clock_state(pgm_poller *self, bool is_wanted)
{
    (void)is_wanted;
    const sim_host *host = socket_of(self)->host;
    return (pgm_clock_state){ host->number, !host->is_unsynchronised };
}

static void on_wait(pgm_poller *self, unsigned descriptors, uint64_t deadline)
{
    sim_socket *socket = socket_of(self);
    if (sim_chance(&socket->world->random, socket->host->early_wake))
        return;
    sim_block(socket->world, socket, descriptors | SIM_PACKETS | SIM_FD(STOP), deadline);
    sim_socket_count_wake(socket);
}

static void on_timer(void *data)
{
    sim_socket_notify(data);
}

static void on_set_timer(pgm_poller *self, uint64_t deadline)
{
    sim_socket *socket = socket_of(self);
    socket->timer_deadline = deadline;
    sim_alarm_set(&socket->timer, deadline);
}

static void on_signal(pgm_poller *self, pgm_descriptor which, bool raised)
{
    sim_socket *socket = socket_of(self);
    self->raised = (self->raised & ~(1U << which)) | (unsigned)raised << which;
    if (raised) {
        socket->signals |= 1U << which;
        sim_socket_notify(socket);
    } else {
        socket->signals &= ~(1U << which);
    }
}

static int on_descriptor(pgm_poller *self, pgm_descriptor which)
{
    return SIM_FIRST_DESCRIPTOR + (int)(socket_of(self)->index * SIM_DESCRIPTORS + which);
}

static void on_watch_also(pgm_poller *self, pgm_poller *other)
{
    socket_of(self)->companion = socket_of(other);
    socket_of(other)->owner = socket_of(self);
}

static void on_destroy(pgm_poller *self)
{
    sim_socket *socket = socket_of(self);
    while (socket->watches)
        sim_watch_detach(socket->watches);
    g_hash_table_remove(socket->world->socket_by_sock, socket->sock);
    socket->sock = NULL;
    sim_datagrams_release(&socket->queue);
    g_queue_clear(&socket->drops_before);
    g_queue_clear(&socket->arrivals);
    g_array_unref(socket->memberships);
    g_array_unref(socket->destinations);
    g_array_unref(socket->incoming);
    g_ptr_array_unref(socket->reading);
    g_ptr_array_unref(socket->coalesced);
}

sim_socket *sim_socket_new(sim_host *host)
{
    static const pgm_poller_ops ops = {
        .now = on_now,
        .wall_clock = on_wall_clock,
        .clock_state = on_clock_state,
        .wait = on_wait,
        .set_timer = on_set_timer,
        .signal = on_signal,
        .descriptor = on_descriptor,
        .watch_also = on_watch_also,
        .destroy = on_destroy,
    };
    sim_world *world = host->world;
    sim_socket *socket = g_new(sim_socket, 1);
    *socket = (sim_socket){
        .poller = { .ops = &ops, .seed = sim_random(&world->random) },
        .world = world,
        .host = host,
        .index = world->sockets->len,
        .memberships = g_array_new(false, false, sizeof(sim_membership)),
        .destinations = g_array_new(false, false, sizeof(pgm_addr)),
        .reading = g_ptr_array_new_with_free_func(sim_datagram_release),
        .coalesced = g_ptr_array_new_with_free_func(g_free),
        .incoming = g_array_new(false, false, sizeof(pgm_incoming)),
        .timer_deadline = PGM_NEVER,
    };
    sim_alarm_init(&socket->timer, world, on_timer, socket);
    g_ptr_array_add(world->sockets, socket);
    return socket;
}
