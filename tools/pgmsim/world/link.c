/* A simulated socket's links, which share its receive buffer and its memberships. */
#include "base/fan_out.h"
#include "world/insider.h"

#include <errno.h>

enum {
    STOCK_BUFFER = 212992,
    ENDPOINT_BUFFER = 4 << 20,
    PACKET_OVERHEAD = 768, /* what the kernel charges a buffer beside the bytes */
    READ_BATCH = 64,
    MAX_COALESCED = 65000,
    FIRST_OWN_PORT = 40000
};

static sim_socket *socket_of(const pgm_link *link)
{
    return ((const sim_socket_link *)link)->socket;
}

static sim_socket *program_socket(sim_socket *socket)
{
    return socket->owner ? socket->owner : socket;
}

static unsigned path_of(const pgm_link *link)
{
    return (unsigned)((const sim_socket_link *)link - socket_of(link)->links);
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

static bool on_membership(pgm_link *self, const pgm_membership *request, pgm_error_t **error)
{
    return path_of(self) > 0 || sim_socket_change_membership(socket_of(self), request, error);
}

static void on_shut_out(pgm_link *self, const pgm_addr *source)
{
    ((sim_socket_link *)self)->shut_out = *source;
}

static bool on_connect(pgm_link *self, const pgm_addr *send_group, pgm_error_t **error)
{
    (void)error;
    sim_socket *socket = socket_of(self);
    if (send_group)
        socket->send_group = *send_group;
    socket->send_group.port = (uint16_t)socket->config->multicast_port;
    size_receive_buffer(socket);
    return true;
}

static bool on_set_destinations(pgm_link *self, const pgm_addr *destinations, size_t count)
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
static bool has_room(sim_socket *socket, unsigned path)
{
    const uint64_t span_ns = buffer_size(socket, socket->config->send_buffer) *
                             UINT64_C(1000000000) / socket->host->card_rate;
    if (socket->links[path].sent_until_ns <= socket->world->now * 1000 + span_ns)
        return true;
    if (path > 0)
        return false;
    socket->is_full = true;
    sim_alarm_set(&socket->writable, (socket->links[path].sent_until_ns - span_ns / 2) / 1000 + 1);
    return false;
}

/* Returns 0 or an errno. */
static int refusal(sim_socket *socket, unsigned path, const pgm_outgoing *packet)
{
    const bool has_alert = packet->flags & PGM_OUT_ROUTER_ALERT && socket->config->router_alert &&
                           socket->family == AF_INET && !socket->config->habits.sends_ip_fragments;
    const size_t size =
        packet->length + sim_header_size(socket->family, socket->is_raw) + (has_alert ? 4 : 0);
    if (socket->config->mtu > 0 && size > socket->config->mtu)
        sim_fail(socket->world, "host %u sends %zu bytes with an mtu of %u", socket->host->number,
                 size, socket->config->mtu);
    if (size > socket->host->mtu)
        return EMSGSIZE;
    if (socket->host->is_down[path])
        return ENETUNREACH;
    if (!has_room(socket, path))
        return EAGAIN;
    return sim_chance(&socket->world->random, socket->host->no_buffer) ? ENOBUFS : 0;
}

static void address_envelope(const sim_socket *socket, sim_packet *envelope, const pgm_addr *to,
                             unsigned path)
{
    envelope->from = socket->links[path].public.address;
    envelope->from.port = socket->is_raw ? 0 : socket->own_port;
    /* A source that multicasts serves its guests from the port where it takes requests. */
    if (!socket->is_raw && !socket->config->unicast && socket->config->can_send &&
        !pgm_addr_is_multicast(to) && to->port != 0)
        envelope->from.port = (uint16_t)socket->config->unicast_port;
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
    socket->links[path].sent_until_ns =
        MAX(socket->links[path].sent_until_ns, socket->world->now * 1000) +
        size * UINT64_C(1000000000) / socket->host->card_rate;
    if (!is_multicast || socket->config->ttl != 0)
        sim_transmit(datagram, socket->links[path].sent_until_ns / 1000);
    if (is_multicast && socket->config->loop != 0 &&
        ((socket->config->can_send && socket->config->can_receive) ||
         sim_machine_of(socket->host)->sockets->len > 1))
        sim_loop_back(datagram);
    if (!is_first)
        sim_datagram_release(datagram);
}

/* Filters see a packet being sent once, however many links carry it. */
static void send_packet(sim_socket *socket, unsigned path, const pgm_outgoing *packet, bool is_copy)
{
    const pgm_addr *targets = packet->to ? packet->to : &socket->send_group;
    unsigned target_count = 1;
    sim_packet envelope = { .time = socket->world->now,
                            .sender = socket->host,
                            .flags = packet->flags };
    address_envelope(socket, &envelope, targets, path);
    const bool has_group = !socket->config->unicast && !socket->config->relay.has_only_guests &&
                           !(packet->flags & PGM_OUT_COPIES_ONLY);
    if (!packet->to) {
        targets = (const pgm_addr *)(void *)socket->destinations->data;
        target_count = packet->flags & PGM_OUT_GROUP_ONLY ? 0 : socket->destinations->len;
    }
    const bool has_key = socket->config->key_file[0] != '\0';
    const bool is_well_sealed = has_key && sim_insider_check(socket, packet, is_copy);
    sim_datagram *datagram = sim_datagram_new(&envelope, packet->bytes, packet->length);
    datagram->is_raw = socket->is_raw;
    if (!(has_key ? is_well_sealed : datagram->packet.is_valid))
        sim_fail(socket->world, "host %u sends a malformed packet", socket->host->number);
    if (is_copy || packet->flags & PGM_OUT_LATER_COPIES ||
        sim_passes_filters(&datagram->packet, SIM_SENT, socket->host)) {
        const bool is_multicast = !packet->to && has_group;
        if (is_multicast)
            send_copy(socket, datagram, &socket->send_group, path, true);
        const size_t first =
            target_count > 1 ? pgm_fan_out_first(&socket->turn, target_count, packet) : 0;
        for (size_t i = 0; i < target_count && i < pgm_fan_out_count(target_count, packet); i++)
            send_copy(socket, datagram, &targets[(first + i) % target_count], path,
                      i == 0 && !is_multicast);
    }
    sim_datagram_release(datagram);
}

static size_t on_send(pgm_link *self, const pgm_outgoing *packets, size_t count)
{
    sim_socket *socket = socket_of(self);
    if (program_socket(socket)->is_mute || sim_is_over(socket->world))
        return count;
    socket->stats->send_calls++;
    const unsigned path = path_of(self);
    const size_t copies =
        path > 0 && packets->path == PGM_ALL_PATHS ? socket->sent_by_first_link : 0;
    size_t sent = 0;
    for (; sent < count && (errno = refusal(socket, path, &packets[sent])) == 0; sent++) {
        program_socket(socket)->idle_wakes = 0;
        send_packet(socket, path, &packets[sent], sent < copies);
    }
    socket->stats->send_errors += sent < count && errno != EAGAIN;
    socket->sent_by_first_link = sent;
    return sent;
}

void sim_socket_enqueue(sim_socket *socket, sim_datagram *datagram)
{
    if (socket->queued_bytes >= socket->stats->receive_buffer) {
        socket->untold_drops++;
        socket->host->overflows++;
        sim_trace_packet(&datagram->packet, "overflowed at", socket->host);
        return;
    }
    datagram->references++;
    socket->queued_bytes += datagram->packet.length + PACKET_OVERHEAD;
    g_queue_push_tail(&socket->queue, datagram);
    if (socket->config->timestamps)
        g_queue_push_tail(&socket->arrivals, GUINT_TO_POINTER((uint32_t)socket->world->now));
    g_queue_push_tail(&socket->drops_before, GUINT_TO_POINTER(socket->untold_drops));
    socket->untold_drops = 0;
    if (socket->queue.length == 1)
        sim_socket_notify(program_socket(socket));
}

static sim_datagram *dequeue(sim_socket *socket)
{
    sim_datagram *datagram = g_queue_pop_head(&socket->queue);
    g_queue_pop_head(&socket->arrivals);
    socket->queued_bytes -= datagram->packet.length + PACKET_OVERHEAD;
    socket->stats->kernel_drops += GPOINTER_TO_UINT(g_queue_pop_head(&socket->drops_before));
    g_ptr_array_add(socket->reading, datagram);
    if (socket->config->key_file[0] == '\0' && !datagram->packet.plain)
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
           next->is_forwarded == incoming->is_forwarded &&
           memcmp(&next->packet.from, &incoming->from, sizeof(pgm_addr)) == 0 &&
           pgm_addr_same_host(&next->packet.to, &incoming->to);
}

/* Of the first in the queue, as the kernel stamps it. */
static uint64_t arrival_ns_of(sim_socket *socket)
{
    const sim_world *world = socket->world;
    const uint32_t waited =
        (uint32_t)world->now - GPOINTER_TO_UINT(g_queue_peek_head(&socket->arrivals));
    return socket->config->timestamps
               ? (socket->poller.ops->wall_clock(&socket->poller) - waited) * 1000
               : 0;
}

static pgm_incoming read_datagram(sim_socket *socket)
{
    const unsigned first = socket->reading->len;
    const uint64_t arrival_ns = arrival_ns_of(socket);
    const sim_datagram *datagram = dequeue(socket);
    const sim_packet *packet = &datagram->packet;
    pgm_incoming incoming = {
        .bytes = packet->bytes,
        .length = (uint32_t)packet->length,
        .segment = (uint32_t)packet->length,
        .from = packet->from,
        .to = packet->to,
        .arrival_ns = arrival_ns,
        .path = packet->path,
        .is_forwarded = datagram->is_forwarded,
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

/* The first link reads for all, in the order of arrival. */
static pgm_arrivals on_receive(pgm_link *self, bool is_spinning)
{
    (void)is_spinning;
    sim_socket *socket = socket_of(self);
    if (path_of(self) > 0)
        return (pgm_arrivals){ 0 };
    if (socket->reading->len > 0) {
        g_ptr_array_set_size(socket->reading, 0);
        g_ptr_array_set_size(socket->coalesced, 0);
        g_array_set_size(socket->incoming, 0);
    }
    while (socket->queue.length > 0 && socket->incoming->len < READ_BATCH) {
        const pgm_incoming incoming = read_datagram(socket);
        g_array_append_val(socket->incoming, incoming);
        program_socket(socket)->idle_wakes = 0;
    }
    return (pgm_arrivals){ .datagrams = (const pgm_incoming *)(void *)socket->incoming->data,
                           .count = socket->incoming->len,
                           .may_have_more = socket->incoming->len == READ_BATCH };
}

static void on_count_drops(pgm_link *self)
{
    sim_socket *socket = socket_of(self);
    socket->stats->kernel_drops += socket->untold_drops;
    socket->untold_drops = 0;
}

static void on_forward(pgm_link *self, const pgm_incoming *origin, const uint8_t *bytes,
                       size_t length)
{
    sim_socket *socket = socket_of(self);
    const GPtrArray *neighbours = sim_machine_of(socket->host)->sockets;
    const sim_packet envelope = { .time = socket->world->now,
                                  .sender = socket->host,
                                  .from = origin->from,
                                  .to = origin->to,
                                  .path = origin->path };
    if (socket->is_raw)
        return;
    sim_datagram *datagram = sim_datagram_new(&envelope, bytes, length);
    datagram->is_forwarded = true;
    for (unsigned i = 0; i < neighbours->len; i++) {
        sim_socket *other = neighbours->pdata[i];
        if (other != socket && other->config->can_send && other->family == socket->family)
            sim_socket_enqueue(other, datagram);
    }
    sim_datagram_release(datagram);
}

static bool is_up(const pgm_link *self)
{
    return !socket_of(self)->host->is_down[path_of(self)];
}

static void on_destroy(pgm_link *self)
{
    sim_socket *socket = socket_of(self);
    if (path_of(self) > 0)
        return;
    g_ptr_array_remove(sim_machine_of(socket->host)->sockets, socket);
    socket->config = NULL;
    sim_socket_leave_all(socket);
}

static pgm_link describe_link(const sim_socket *socket, unsigned path)
{
    static const pgm_link_ops ops = { .membership = on_membership,
                                      .connect = on_connect,
                                      .shut_out = on_shut_out,
                                      .set_destinations = on_set_destinations,
                                      .send = on_send,
                                      .receive = on_receive,
                                      .count_drops = on_count_drops,
                                      .forward = on_forward,
                                      .is_up = is_up,
                                      .destroy = on_destroy };
    const bool is_unicast = socket->config->unicast;
    return (pgm_link){ .ops = &ops,
                       .scheme = socket->is_raw ? "pgm" : "epgm",
                       .traits = { .receivers_hear_each_other = !is_unicast,
                                   .spms_name_the_way_back = !is_unicast,
                                   .sources_read_their_sending_port = is_unicast },
                       .address = sim_host_address(socket->host, socket->family, path),
                       .port = socket->own_port,
                       .mtu = socket->host->mtu,
                       .header_size = (uint32_t)sim_header_size(socket->family, socket->is_raw),
                       .interface = path + 1,
                       .interface_name = "sim0",
                       .descriptors = { .output = -1, .interface_news = -1 } };
}

static unsigned open_links(pgm_link_factory *self, const pgm_link_request *request,
                           pgm_link *links[PGM_MAX_PATHS], pgm_error_t **error)
{
    sim_socket *socket = PGM_OWNER(self, sim_socket, factory);
    sim_machine *machine = sim_machine_of(socket->host);
    const pgm_config *config = request->config;
    if (config->busy_poll) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL,
                      "busy-poll cannot be simulated: spinning takes no virtual time");
        return 0;
    }
    g_ptr_array_add(machine->sockets, socket);
    socket->config = config;
    socket->stats = request->stats;
    socket->own_port = (uint16_t)(FIRST_OWN_PORT + machine->next_port++ % 20000);
    if (config->part == PGM_PART_REPLAY_SERVER && config->multicast_port)
        socket->own_port = (uint16_t)config->multicast_port;
    socket->link_count = config->redundant[0] ? 2 : 1;
    for (unsigned path = 0; path < socket->link_count; path++) {
        socket->links[path] =
            (sim_socket_link){ .public = describe_link(socket, path), .socket = socket };
        links[path] = &socket->links[path].public;
    }
    on_set_destinations(links[0], config->to.items, config->to.count);
    size_receive_buffer(socket);
    return socket->link_count;
}

static void keep_factory(pgm_link_factory *self)
{
    (void)self;
}

pgm_link_factory *sim_socket_link_factory(sim_socket *socket, int family, int protocol)
{
    socket->family = family;
    socket->is_raw = protocol == IPPROTO_PGM;
    socket->factory = (pgm_link_factory){ .open = open_links, .destroy = keep_factory };
    sim_alarm_init(&socket->writable, socket->world, on_writable, socket);
    return &socket->factory;
}
