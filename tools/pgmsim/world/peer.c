/* The scripted peer: a host that sends what a test tells it to, and keeps what it hears. */
#include "wire/checksum.h"
#include "world/internal.h"

#include <arpa/inet.h>

struct sim_peer {
    sim_host *host;
    int family;
    GQueue captured;
    GQueue returned;
};

sim_peer *sim_add_peer(sim_world *world, int family)
{
    sim_peer *peer = g_new0(sim_peer, 1);
    peer->host = sim_add_host(world);
    peer->family = family;
    sim_machine_of(peer->host)->peer = peer;
    sim_groups_add_peer(&world->groups, peer->host);
    return peer;
}

void sim_peer_clear(sim_peer *peer)
{
    sim_datagrams_release(&peer->captured);
    sim_datagrams_release(&peer->returned);
}

void sim_peer_free(sim_peer *peer)
{
    sim_peer_clear(peer);
    g_free(peer);
}

sim_host *sim_peer_host(const sim_peer *peer)
{
    return peer->host;
}

pgm_addr sim_peer_address(const sim_peer *peer)
{
    return sim_host_address(peer->host, peer->family, 0);
}

pgm_addr sim_group(int family)
{
    pgm_addr group = { .family = (uint16_t)family };
    inet_pton(family, family == AF_INET6 ? SIM_GROUP6 : SIM_GROUP, group.bytes);
    return group;
}

void sim_peer_send_bytes(sim_peer *peer, const pgm_addr *to, const void *bytes, size_t length)
{
    sim_packet envelope = {
        .time = peer->host->world->now,
        .sender = peer->host,
        .from = sim_peer_address(peer),
        .to = to ? *to : sim_group(peer->family),
    };
    envelope.from.port = SIM_PORT;
    sim_datagram *datagram = sim_datagram_new(&envelope, bytes, length);
    if (sim_passes_filters(&datagram->packet, SIM_SENT, peer->host))
        sim_transmit(datagram, envelope.time);
    sim_datagram_release(datagram);
}

void sim_peer_send(sim_peer *peer, const pgm_addr *to, const pgm_packet *packet)
{
    const size_t length = packet->payload_length;
    uint8_t *bytes = g_malloc(pgm_packet_header_size(packet) + length);
    const size_t header =
        pgm_packet_build(packet, length ? pgm_checksum(packet->payload, length) : 0, bytes);
    if (length > 0)
        memcpy(bytes + header, packet->payload, length);
    sim_peer_send_bytes(peer, to, bytes, header + length);
    g_free(bytes);
}

pgm_packet sim_peer_packet(const sim_peer *peer, uint8_t type)
{
    const unsigned number = peer->host->number;
    return (pgm_packet){
        .type = type,
        .tsi = { { { 'p', 'e', 'e', 'r', (uint8_t)(number >> 8), (uint8_t)number } }, htons(1000) },
        .port = htons(SIM_PORT),
        .nla = sim_peer_address(peer),
        .group = sim_group(peer->family),
    };
}

void sim_peer_capture(sim_peer *peer, const sim_datagram *datagram)
{
    sim_datagram *copy = sim_datagram_copy(datagram);
    copy->packet.time = peer->host->world->now;
    g_queue_push_tail(&peer->captured, copy);
}

static bool has_type(const GList *item, int type)
{
    const sim_packet *packet = &((const sim_datagram *)item->data)->packet;
    return type == SIM_ANY || (packet->is_valid && packet->pgm.type == type);
}

typedef struct search {
    sim_peer *peer;
    int type;
    GList *last_seen;
} search;

static bool find_next(void *data)
{
    search *state = data;
    GList *item = state->last_seen ? state->last_seen->next : state->peer->captured.head;
    for (; item; item = item->next) {
        state->last_seen = item;
        if (has_type(item, state->type))
            return true;
    }
    return false;
}

const sim_packet *sim_peer_expect(sim_peer *peer, int type, uint64_t limit)
{
    search state = { peer, type, NULL };
    if (!sim_run_until(peer->host->world, find_next, &state, limit))
        return NULL;
    g_queue_unlink(&peer->captured, state.last_seen);
    g_queue_push_tail_link(&peer->returned, state.last_seen);
    return &((const sim_datagram *)state.last_seen->data)->packet;
}

size_t sim_peer_count(const sim_peer *peer, int type)
{
    size_t count = 0;
    for (const GList *item = peer->captured.head; item; item = item->next)
        count += has_type(item, type);
    return count;
}
