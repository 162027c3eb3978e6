/* Unicast destinations, and which of this host's addresses each of them knows it by.
 *
 * Left alone, the kernel answers from an interface's first address. A peer that wrote to another,
 * and any firewall or NAT on its way, would take that for a stranger. */
#include "link/udp/kernel.h"

#include <stdlib.h>

static bool is_same_peer(const pgm_addr *a, const pgm_addr *b)
{
    return a->port == b->port && pgm_addr_same_host(a, b);
}

static size_t slot_of(const pgm_addr *peer)
{
    size_t hash = peer->port;
    for (size_t i = 0; i < sizeof peer->bytes; i++)
        hash = hash * 31 + peer->bytes[i];
    return hash % PGM_RECENT_ROUTES;
}

void pgm_routes_note(pgm_kernel *kernel, const pgm_incoming *datagram)
{
    kernel->recent_routes[slot_of(&datagram->from)] =
        (pgm_route){ .peer = datagram->from, .local = datagram->to };
}

pgm_route pgm_route_to(const pgm_kernel *kernel, const pgm_addr *peer)
{
    const pgm_route *recent = &kernel->recent_routes[slot_of(peer)];
    if (is_same_peer(&recent->peer, peer))
        return *recent;
    for (size_t i = 0; i < kernel->destination_count; i++)
        if (is_same_peer(&kernel->destinations[i].peer, peer))
            return kernel->destinations[i];
    return (pgm_route){ .peer = *peer };
}

bool pgm_kernel_set_destinations(pgm_transport *self, const pgm_addr *destinations, size_t count)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    pgm_route *routes = calloc(count + 1, sizeof *routes);
    if (!routes)
        return false;
    for (size_t i = 0; i < count; i++)
        routes[i] = pgm_route_to(kernel, &destinations[i]);
    free(kernel->destinations);
    kernel->destinations = routes;
    kernel->destination_count = count;
    kernel->unfinished.count = 0;
    kernel->neighbours.review_at = 0;
    return true;
}
