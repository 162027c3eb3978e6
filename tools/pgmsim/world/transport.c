/* The simulated kernel's side of one socket: its buffers, timer and signals. */
#include "world/internal.h"

#include <errno.h>

enum {
    STOCK_BUFFER = 212992,
    ENDPOINT_BUFFER = 4 << 20,
    PACKET_OVERHEAD = 768, /* what the kernel charges a buffer beside the bytes */
    READ_BATCH = 64,
    MAX_COALESCED = 65000,
    FIRST_OWN_PORT = 40000,
    RUNAWAY_CLOCK_READS = 100000000
};

static sim_socket *socket_of(pgm_transport *transport)
{
    return (sim_socket *)transport;
}

static uint32_t buffer_size(const sim_socket *socket, uint32_t asked)
{
    if (asked > 0)
        return asked;
    return socket->config->habits.starts_from_libpgm_values ? STOCK_BUFFER : ENDPOINT_BUFFER;
}

static void size_receive_buffer(sim_socket *socket)
{
    struct pgm_socket_stats *stats = socket->stats;
    stats->receive_buffer_wanted = buffer_size(socket, socket->config->receive_buffer);
    stats->receive_buffer = MIN(stats->receive_buffer_wanted, socket->host->max_receive_buffer);
}

static bool on_bind(pgm_transport *self, const pgm_config *config, struct pgm_socket_stats *stats,
                    uint32_t interface, const pgm_addr *address, pgm_error_t **error)
{
    (void)interface;
    (void)address;
    sim_socket *socket = socket_of(self);
    sim_machine *machine = sim_machine_of(socket->host);
    if (config->busy_poll) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL,
                      "busy-poll cannot be simulated: spinning takes no virtual time");
        return false;
    }
    if (!socket->config)
        g_ptr_array_add(machine->sockets, socket);
    socket->config = config;
    socket->stats = stats;
    socket->own_port = (uint16_t)(FIRST_OWN_PORT + machine->next_port++ % 20000);
    self->path_count = config->redundant[0] ? 2 : 1;
    for (unsigned path = 0; path < self->path_count; path++)
        self->addresses[path] = sim_host_address(socket->host, socket->family, path);
    self->interface_mtu = socket->host->mtu;
    g_strlcpy(self->interface_name, "sim0", sizeof self->interface_name);
    g_array_set_size(socket->destinations, 0);
    g_array_append_vals(socket->destinations, config->to.items, config->to.count);
    size_receive_buffer(socket);
    return true;
}

static bool on_membership(pgm_transport *self, const pgm_membership *request, pgm_error_t **error)
{
    return sim_socket_change_membership(socket_of(self), request, error);
}

static bool on_connect(pgm_transport *self, const pgm_addr *send_group, pgm_error_t **error)
{
    (void)error;
    sim_socket *socket = socket_of(self);
    if (send_group)
        socket->send_group = *send_group;
    socket->send_group.port = (uint16_t)socket->config->multicast_port;
    socket->world->last_connected = socket;
    size_receive_buffer(socket);
    return true;
}

static bool on_set_destinations(pgm_transport *self, const pgm_addr *destinations, size_t count)
{
    sim_socket *socket = socket_of(self);
    g_array_set_size(socket->destinations, 0);
    g_array_append_vals(socket->destinations, destinations, (guint)count);
    return true;
}

static void on_writable(void *data)
{
    sim_socket *socket = data;
    socket->is_full = false;
    sim_socket_notify(socket);
}

/* As in the kernel, a full send buffer is writable again once half of it has left. */
static bool has_room(sim_socket *socket)
{
    const uint64_t span_ns = buffer_size(socket, socket->config->send_buffer) *
                             UINT64_C(1000000000) / socket->host->card_rate;
    if (socket->sent_until_ns <= socket->world->now * 1000 + span_ns)
        return true;
    socket->is_full = true;
    sim_alarm_set(&socket->writable, (socket->sent_until_ns - span_ns / 2) / 1000 + 1);
    return false;
}

static bool takes_path(const sim_socket *socket, const pgm_outgoing *packet, unsigned path)
{
    return (packet->path == PGM_ALL_PATHS || packet->path == path) &&
           path < socket->transport.path_count && !socket->host->is_down[path];
}

static pgm_send_result refusal(sim_socket *socket, const pgm_outgoing *packet)
{
    const size_t size = packet->length + sim_header_size(socket->family, socket->is_raw);
    if (socket->config->mtu > 0 && size > socket->config->mtu)
        sim_fail(socket->world, "host %u sends %zu bytes with an mtu of %u", socket->host->number,
                 size, socket->config->mtu);
    if (size > socket->host->mtu) {
        errno = EMSGSIZE;
        return PGM_SEND_TOO_BIG;
    }
    if (!packet->to && socket->host->is_down[0] &&
        (socket->transport.path_count == 1 || socket->host->is_down[1])) {
        errno = ENETUNREACH;
        return PGM_SEND_LINK_DOWN;
    }
    if (!has_room(socket)) {
        errno = EAGAIN;
        return PGM_SEND_FULL;
    }
    if (sim_chance(&socket->world->random, socket->host->no_buffer)) {
        errno = ENOBUFS;
        return PGM_SEND_NO_BUFFER;
    }
    return PGM_SENT;
}

static void address_envelope(const sim_socket *socket, sim_packet *envelope, const pgm_addr *to,
                             unsigned path)
{
    envelope->from = socket->transport.addresses[path];
    envelope->from.port = socket->is_raw ? 0 : socket->own_port;
    envelope->to = *to;
    envelope->path = (uint8_t)path;
    if (envelope->to.port == 0)
        envelope->to.port = (uint16_t)(pgm_addr_is_multicast(to) ? socket->config->multicast_port
                                                                 : socket->config->unicast_port);
}

static void send_copy(sim_socket *socket, sim_datagram *original, const pgm_addr *to, unsigned path,
                      bool is_first)
{
    sim_datagram *datagram = is_first ? original : sim_datagram_copy(original);
    const bool is_multicast = pgm_addr_is_multicast(to);
    const size_t size = original->packet.length + sim_header_size(socket->family, socket->is_raw);
    address_envelope(socket, &datagram->packet, to, path);
    socket->sent_until_ns = MAX(socket->sent_until_ns, socket->world->now * 1000) +
                            size * UINT64_C(1000000000) / socket->host->card_rate;
    if (!is_multicast || socket->config->ttl != 0)
        sim_transmit(datagram, socket->sent_until_ns / 1000);
    if (is_multicast && socket->config->loop != 0 && sim_machine_of(socket->host)->sockets->len > 1)
        sim_loop_back(datagram);
    if (!is_first)
        sim_datagram_release(datagram);
}

static void send_packet(sim_socket *socket, const pgm_outgoing *packet)
{
    const pgm_addr *targets = packet->to ? packet->to : &socket->send_group;
    unsigned target_count = 1;
    sim_packet envelope = { .time = socket->world->now,
                            .sender = socket->host,
                            .flags = packet->flags };
    address_envelope(socket, &envelope, targets, packet->path == 1);
    if (!packet->to && socket->config->unicast) {
        targets = (const pgm_addr *)(void *)socket->destinations->data;
        target_count = socket->destinations->len;
    }
    sim_datagram *datagram = sim_datagram_new(&envelope, packet->bytes, packet->length);
    datagram->is_raw = socket->is_raw;
    if (!datagram->packet.is_valid)
        sim_fail(socket->world, "host %u sends a malformed packet", socket->host->number);
    if (sim_passes_filters(&datagram->packet, SIM_SENT, socket->host)) {
        unsigned copies = 0;
        for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
            for (unsigned i = 0; i < target_count && takes_path(socket, packet, path); i++)
                send_copy(socket, datagram, &targets[i], path, copies++ == 0);
    }
    sim_datagram_release(datagram);
}

static size_t on_send(pgm_transport *self, const pgm_outgoing *packets, size_t count,
                      pgm_send_result *result)
{
    sim_socket *socket = socket_of(self);
    *result = PGM_SENT;
    if (socket->is_mute || sim_is_over(socket->world))
        return count;
    socket->stats->send_calls++;
    for (size_t i = 0; i < count; i++) {
        *result = refusal(socket, &packets[i]);
        if (*result != PGM_SENT) {
            socket->stats->send_errors += *result != PGM_SEND_FULL;
            return i;
        }
        socket->idle_wakes = 0;
        send_packet(socket, &packets[i]);
    }
    return count;
}

void sim_socket_enqueue(sim_socket *socket, sim_datagram *datagram)
{
    if (socket->queued_bytes >= socket->stats->receive_buffer) {
        socket->stats->kernel_drops++;
        sim_trace_packet(&datagram->packet, "overflowed at", socket->host);
        return;
    }
    datagram->references++;
    socket->queued_bytes += datagram->packet.length + PACKET_OVERHEAD;
    g_queue_push_tail(&socket->queue, datagram);
    if (socket->queue.length == 1)
        sim_socket_notify(socket);
}

static sim_datagram *dequeue(sim_socket *socket)
{
    sim_datagram *datagram = g_queue_pop_head(&socket->queue);
    socket->queued_bytes -= datagram->packet.length + PACKET_OVERHEAD;
    g_ptr_array_add(socket->reading, datagram);
    sim_passes_filters(&datagram->packet, SIM_READ, socket->host);
    return datagram;
}

/* Whether UDP_GRO would add the next packet to those of `incoming`, which were sent at `time`. */
static bool can_coalesce(sim_socket *socket, const pgm_incoming *incoming, uint64_t time)
{
    const sim_datagram *next = g_queue_peek_head(&socket->queue);
    return next && socket->config->offload && !socket->is_raw && next->packet.time == time &&
           next->packet.length > 0 && next->packet.length <= incoming->segment &&
           incoming->length % incoming->segment == 0 &&
           incoming->length + next->packet.length <= MAX_COALESCED &&
           next->is_relayed == incoming->is_relayed &&
           memcmp(&next->packet.from, &incoming->from, sizeof(pgm_addr)) == 0 &&
           pgm_addr_same_host(&next->packet.to, &incoming->to);
}

static pgm_incoming read_datagram(sim_socket *socket)
{
    const unsigned first = socket->reading->len;
    const sim_datagram *datagram = dequeue(socket);
    const sim_packet *packet = &datagram->packet;
    const sim_world *world = socket->world;
    pgm_incoming incoming = {
        .bytes = packet->bytes,
        .length = (uint32_t)packet->length,
        .segment = (uint32_t)packet->length,
        .from = packet->from,
        .to = packet->to,
        .arrival_ns = socket->config->timestamps ? (world->now + world->wall_offset) * 1000 : 0,
        .path = packet->path,
        .is_relayed = datagram->is_relayed,
    };
    incoming.to.port = 0;
    while (can_coalesce(socket, &incoming, packet->time))
        incoming.length += (uint32_t)dequeue(socket)->packet.length;
    if (incoming.length > incoming.segment) {
        uint8_t *joined = g_malloc(incoming.length);
        for (unsigned i = first; i < socket->reading->len; i++) {
            const sim_datagram *part = socket->reading->pdata[i];
            memcpy(joined + (size_t)(i - first) * incoming.segment, part->bytes,
                   part->packet.length);
        }
        g_ptr_array_add(socket->coalesced, joined);
        incoming.bytes = joined;
    }
    return incoming;
}

static size_t on_receive(pgm_transport *self, const pgm_incoming **datagrams, bool *more)
{
    sim_socket *socket = socket_of(self);
    if (socket->reading->len > 0) {
        g_ptr_array_set_size(socket->reading, 0);
        g_ptr_array_set_size(socket->coalesced, 0);
        g_array_set_size(socket->incoming, 0);
    }
    while (socket->queue.length > 0 && socket->incoming->len < READ_BATCH) {
        const pgm_incoming incoming = read_datagram(socket);
        g_array_append_val(socket->incoming, incoming);
        socket->idle_wakes = 0;
    }
    *datagrams = (const pgm_incoming *)(void *)socket->incoming->data;
    *more = socket->incoming->len == READ_BATCH;
    return socket->incoming->len;
}

static void on_relay(pgm_transport *self, const pgm_incoming *origin, const uint8_t *bytes,
                     size_t length)
{
    sim_socket *socket = socket_of(self);
    const GPtrArray *neighbours = sim_machine_of(socket->host)->sockets;
    const sim_packet envelope = { .time = socket->world->now,
                                  .sender = socket->host,
                                  .from = origin->from,
                                  .to = origin->to,
                                  .path = origin->path };
    if (socket->is_raw || origin->is_relayed)
        return;
    sim_datagram *datagram = sim_datagram_new(&envelope, bytes, length);
    datagram->is_relayed = true;
    for (unsigned i = 0; i < neighbours->len; i++) {
        sim_socket *other = neighbours->pdata[i];
        if (other != socket && other->config->can_send && other->family == socket->family)
            sim_socket_enqueue(other, datagram);
    }
    sim_datagram_release(datagram);
}

static uint64_t on_now(pgm_transport *self)
{
    sim_world *world = socket_of(self)->world;
    if (++world->clock_reads > RUNAWAY_CLOCK_READS)
        g_error("a call on host %u spins on the clock", socket_of(self)->host->number);
    return world->now;
}

static uint64_t on_wall_clock(pgm_transport *self)
{
    const sim_world *world = socket_of(self)->world;
    return world->now + world->wall_offset;
}

static void on_wait(pgm_transport *self, unsigned descriptors, uint64_t deadline)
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

static void on_set_timer(pgm_transport *self, uint64_t deadline)
{
    sim_socket *socket = socket_of(self);
    socket->timer_deadline = deadline;
    sim_alarm_set(&socket->timer, deadline);
}

static void on_signal(pgm_transport *self, pgm_descriptor which, bool raised)
{
    sim_socket *socket = socket_of(self);
    if (raised) {
        socket->signals |= 1U << which;
        sim_socket_notify(socket);
    } else {
        socket->signals &= ~(1U << which);
    }
}

static int on_descriptor(pgm_transport *self, pgm_descriptor which)
{
    return SIM_FIRST_DESCRIPTOR + (int)(socket_of(self)->index * SIM_DESCRIPTORS + which);
}

static void on_destroy(pgm_transport *self)
{
    sim_socket *socket = socket_of(self);
    while (socket->watches)
        sim_watch_detach(socket->watches);
    g_ptr_array_remove(sim_machine_of(socket->host)->sockets, socket);
    g_hash_table_remove(socket->world->socket_by_sock, socket->sock);
    socket->sock = NULL;
    socket->config = NULL;
    sim_socket_leave_all(socket);
    g_queue_clear_full(&socket->queue, sim_datagram_release);
    g_array_unref(socket->memberships);
    g_array_unref(socket->destinations);
    g_array_unref(socket->incoming);
    g_ptr_array_unref(socket->reading);
    g_ptr_array_unref(socket->coalesced);
}

sim_socket *sim_socket_new(sim_host *host, int family, bool is_raw)
{
    static const pgm_transport_ops ops = {
        .bind = on_bind,
        .membership = on_membership,
        .connect = on_connect,
        .set_destinations = on_set_destinations,
        .send = on_send,
        .receive = on_receive,
        .relay = on_relay,
        .now = on_now,
        .wall_clock = on_wall_clock,
        .wait = on_wait,
        .set_timer = on_set_timer,
        .signal = on_signal,
        .descriptor = on_descriptor,
        .destroy = on_destroy,
    };
    sim_world *world = host->world;
    sim_socket *socket = g_new(sim_socket, 1);
    *socket = (sim_socket){
        .transport = { .ops = &ops, .seed = sim_random(&world->random) },
        .world = world,
        .host = host,
        .family = family,
        .is_raw = is_raw,
        .index = world->sockets->len,
        .memberships = g_array_new(false, false, sizeof(sim_membership)),
        .destinations = g_array_new(false, false, sizeof(pgm_addr)),
        .reading = g_ptr_array_new_with_free_func(sim_datagram_release),
        .coalesced = g_ptr_array_new_with_free_func(g_free),
        .incoming = g_array_new(false, false, sizeof(pgm_incoming)),
        .timer_deadline = PGM_NEVER,
    };
    sim_alarm_init(&socket->writable, world, on_writable, socket);
    sim_alarm_init(&socket->timer, world, on_timer, socket);
    g_ptr_array_add(world->sockets, socket);
    return socket;
}
