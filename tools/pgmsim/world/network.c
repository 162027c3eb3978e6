/* The network: each path is one switch, with a link to it and a link from it for every host. */
#include "world/insider.h"

#include <math.h>

enum { IPV4_HEADER = 20, IPV6_HEADER = 40, UDP_HEADER = 8 };

size_t sim_header_size(int family, bool is_raw)
{
    return (size_t)(family == AF_INET6 ? IPV6_HEADER : IPV4_HEADER) + (is_raw ? 0 : UDP_HEADER);
}

pgm_addr sim_host_address(const sim_host *host, int family, unsigned path)
{
    pgm_addr address = { .family = (uint16_t)family };
    const size_t end = family == AF_INET6 ? 16 : 4;
    address.bytes[0] = family == AF_INET6 ? 0xfd : 10;
    address.bytes[family == AF_INET6 ? 3 : 1] =
        (uint8_t)(path + 1 + PGM_MAX_PATHS * (host->number >> 16));
    address.bytes[end - 2] = (uint8_t)(host->number >> 8);
    address.bytes[end - 1] = (uint8_t)host->number;
    return address;
}

unsigned sim_host_number(const pgm_addr *address)
{
    const size_t end = address->family == AF_INET6 ? 16 : 4;
    const unsigned network = MAX(address->bytes[address->family == AF_INET6 ? 3 : 1], 1) - 1U;
    return network / PGM_MAX_PATHS << 16 | (unsigned)address->bytes[end - 2] << 8 |
           address->bytes[end - 1];
}

static sim_machine *find_machine(const sim_world *world, const pgm_addr *address, unsigned path)
{
    const unsigned number = sim_host_number(address);
    if (number == 0 || number > world->machines->len)
        return NULL;
    sim_machine *machine = world->machines->pdata[number - 1];
    const pgm_addr own = sim_host_address(&machine->host, address->family, path);
    return pgm_addr_same_host(&own, address) ? machine : NULL;
}

/* Bursts follow Gilbert's model: two states, of which one loses everything. */
static bool is_lost(sim_link *link, uint64_t *random)
{
    if (link->burst <= 1 || link->loss <= 0 || link->loss >= 1)
        return sim_chance(random, link->loss);
    const double leave = MIN(1 / link->burst, (1 - link->loss) / link->loss);
    const double enter = leave * link->loss / (1 - link->loss);
    if (sim_chance(random, link->is_in_burst ? leave : enter))
        link->is_in_burst = !link->is_in_burst;
    return link->is_in_burst;
}

static size_t size_on_wire(const sim_datagram *datagram)
{
    return datagram->packet.length +
           sim_header_size(datagram->packet.from.family, datagram->is_raw);
}

static bool pass_policer(sim_link *link, size_t bytes, uint64_t time)
{
    if (link->policed_rate == 0)
        return true;
    const uint64_t start_ns = MAX(link->policed_until_ns, time * 1000);
    if ((double)(start_ns - time * 1000) * (double)link->policed_rate / 1e9 >
        (double)link->policed_burst)
        return false;
    link->policed_until_ns = start_ns + bytes * UINT64_C(1000000000) / link->policed_rate;
    return true;
}

static void note_wait(sim_waits *waits, uint64_t time)
{
    const size_t bucket = (size_t)ceil(log2((double)MAX(time, 1)) * SIM_WAIT_STEPS);
    waits->counts[MIN(bucket, SIM_WAIT_BUCKETS - 1)]++;
}

/* Moves *time to when the packet is through. False if the queue has no room. */
static bool pass_bottleneck(sim_link *link, size_t bytes, uint64_t *time)
{
    if (link->rate == 0)
        return true;
    const uint64_t start_ns = MAX(link->busy_until_ns, *time * 1000);
    if ((double)(start_ns - *time * 1000) * (double)link->rate / 1e9 > (double)link->queue)
        return false;
    if (link->waits)
        note_wait(link->waits, start_ns / 1000 - *time);
    link->busy_until_ns = start_ns + bytes * UINT64_C(1000000000) / link->rate;
    *time = link->busy_until_ns / 1000;
    return true;
}

bool sim_link_carry(sim_host *host, sim_link *link, unsigned path, size_t bytes, uint64_t *time)
{
    uint64_t *random = &host->world->random;
    link->packets++;
    if (link->is_cut || host->is_down[path] || is_lost(link, random) ||
        (link->mtu && bytes > link->mtu) || !pass_policer(link, bytes, *time) ||
        !pass_bottleneck(link, bytes, time)) {
        link->dropped++;
        return false;
    }
    *time += link->delay + (link->jitter ? sim_random(random) % (link->jitter + 1) : 0);
    *time = link->last_arrival = MAX(*time, link->last_arrival);
    return true;
}

static void cross(sim_host *host, sim_link *link, sim_datagram *datagram, uint64_t time,
                  void (*then)(void *host, sim_datagram *))
{
    sim_world *world = host->world;
    uint64_t *random = &world->random;
    if ((link->blocks_multicast && pgm_addr_is_multicast(&datagram->packet.to)) ||
        !sim_link_carry(host, link, datagram->packet.path, size_on_wire(datagram), &time)) {
        sim_trace_packet(&datagram->packet, "lost at", host);
        return;
    }
    if (sim_chance(random, link->duplicate))
        sim_schedule(world, time + sim_random(random) % (link->reorder_delay + 1), then, host,
                     datagram);
    if (sim_chance(random, link->reorder))
        time += sim_random(random) % (link->reorder_delay + 1);
    /* A second flipped bit could undo the first in the checksum, which PGM cannot notice. */
    if (datagram->packet.is_valid && sim_chance(random, link->corrupt)) {
        sim_datagram *damaged = sim_datagram_copy(datagram);
        const uint64_t bit = sim_random(random) % (8 * damaged->packet.length);
        damaged->bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
        sim_datagram_parse(damaged);
        sim_trace_packet(&datagram->packet, "damaged at", host);
        sim_schedule(world, time, then, host, damaged);
        sim_datagram_release(damaged);
        return;
    }
    sim_schedule(world, time, then, host, datagram);
}

static bool is_reachable(const sim_socket *socket, const sim_datagram *datagram)
{
    const sim_packet *packet = &datagram->packet;
    /* A scripted peer speaks to raw and UDP sockets alike. */
    return socket->family == packet->to.family && packet->path < socket->link_count &&
           (socket->is_raw == datagram->is_raw || sim_machine_of(packet->sender)->peer);
}

static bool hears_group(const sim_socket *socket, const sim_datagram *datagram)
{
    const uint16_t port = datagram->packet.to.port;
    return is_reachable(socket, datagram) &&
           (port == 0 || socket->is_raw || port == socket->config->multicast_port) &&
           sim_socket_is_member(socket, &datagram->packet);
}

/* As the kernel does, gives a unicast datagram to one UDP socket, and to every raw one. */
static void deliver_unicast(const sim_machine *machine, sim_datagram *datagram)
{
    const uint16_t port = datagram->packet.to.port;
    const uint8_t type = datagram->packet.pgm.type;
    const bool is_upstream = pgm_is_sealed(datagram->bytes, datagram->packet.length)
                                 ? datagram->bytes[PGM_AT_TYPE] == PGM_SEALED_UPSTREAM
                                 : type != PGM_SPM && type != PGM_ODATA && type != PGM_RDATA &&
                                       type != PGM_NCF && type != PGM_POLL;
    sim_socket *chosen = NULL;
    int best_fit = 0;
    for (unsigned i = 0; i < machine->sockets->len; i++) {
        sim_socket *socket = machine->sockets->pdata[i];
        const pgm_config *config = socket->config;
        int fit = 0;
        if (!is_reachable(socket, datagram))
            continue;
        if (socket->is_raw)
            sim_socket_enqueue(socket, datagram);
        else if (port == socket->own_port)
            fit = 3;
        else if (port == 0 || port == config->unicast_port || port == config->multicast_port)
            fit = (is_upstream ? config->can_send : config->can_receive) ? 2 : 1;
        if (fit > best_fit) {
            best_fit = fit;
            chosen = socket;
        }
    }
    if (chosen)
        sim_socket_enqueue(chosen, datagram);
}

static void arrive(void *target, sim_datagram *datagram)
{
    sim_machine *machine = target;
    if (!sim_passes_filters(&datagram->packet, SIM_ARRIVED, &machine->host))
        return;
    if (machine->peer)
        sim_peer_capture(machine->peer, datagram);
    if (!pgm_addr_is_multicast(&datagram->packet.to)) {
        deliver_unicast(machine, datagram);
        return;
    }
    for (unsigned i = 0; i < machine->sockets->len; i++)
        if (hears_group(machine->sockets->pdata[i], datagram))
            sim_socket_enqueue(machine->sockets->pdata[i], datagram);
}

static bool has_listener(const sim_machine *machine, const sim_datagram *datagram)
{
    for (unsigned i = 0; i < machine->sockets->len; i++)
        if (hears_group(machine->sockets->pdata[i], datagram))
            return true;
    return machine->peer && datagram->packet.path == 0;
}

static void reach_switch(void *target, sim_datagram *datagram)
{
    const sim_host *sender = target;
    const sim_world *world = sender->world;
    const unsigned path = datagram->packet.path;
    if (!pgm_addr_is_multicast(&datagram->packet.to)) {
        sim_machine *machine = find_machine(world, &datagram->packet.to, path);
        if (machine)
            cross(&machine->host, &machine->host.in[path], datagram, world->now, arrive);
        return;
    }
    const GArray *hosts = sim_groups_hosts(&world->groups, &datagram->packet.to);
    for (unsigned i = 0; i < hosts->len; i++) {
        sim_machine *machine = world->machines->pdata[g_array_index(hosts, unsigned, i) - 1];
        if (&machine->host != sender && has_listener(machine, datagram))
            cross(&machine->host, &machine->host.in[path], datagram, world->now, arrive);
    }
}

void sim_loop_back(sim_datagram *datagram)
{
    sim_host *host = datagram->packet.sender;
    sim_schedule(host->world, host->world->now, arrive, host, datagram);
}

void sim_transmit(sim_datagram *datagram, uint64_t departure)
{
    sim_host *host = datagram->packet.sender;
    const unsigned path = datagram->packet.path;
    if (find_machine(host->world, &datagram->packet.to, path) == sim_machine_of(host))
        sim_loop_back(datagram);
    else
        cross(host, &host->out[path], datagram, departure, reach_switch);
}
