#include "link/udp/destinations.h"

#include "os/clock.h"
#include "os/netlink.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum {
    PILE_BYTES = 32 << 10,
    REVIEW_INTERVAL_US = 10000,
    ANSWER_TIME_US = 20000 /* for which a host that may be alive holds up the others */
};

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

void pgm_destinations_note(pgm_destinations *destinations, const pgm_incoming *datagram)
{
    destinations->recent[slot_of(&datagram->from)] =
        (pgm_destination){ .peer = datagram->from, .local = datagram->to };
}

static const pgm_destination *find_route(const pgm_destinations *destinations, const pgm_addr *peer)
{
    for (size_t i = 0; i < destinations->count; i++)
        if (is_same_peer(&destinations->each[i].peer, peer))
            return &destinations->each[i];
    return NULL;
}

pgm_destination pgm_destination_for(const pgm_destinations *destinations, const pgm_addr *peer)
{
    const pgm_destination *recent = &destinations->recent[slot_of(peer)];
    if (is_same_peer(&recent->peer, peer))
        return *recent;
    const pgm_destination *known = find_route(destinations, peer);
    return known ? *known : (pgm_destination){ .peer = *peer };
}

bool pgm_destinations_set(pgm_destinations *destinations, const pgm_addr *peers, size_t count)
{
    pgm_destination *routes = calloc(count + 1, sizeof *routes);
    if (!routes)
        return false;
    for (size_t i = 0; i < count; i++) {
        const pgm_destination *known = find_route(destinations, &peers[i]);
        routes[i] = pgm_destination_for(destinations, &peers[i]);
        routes[i].owed = known ? known->owed : 0;
    }
    free(destinations->each);
    destinations->each = routes;
    destinations->count = count;
    destinations->review_at = 0;
    return true;
}

void pgm_destinations_free(pgm_destinations *destinations)
{
    free(destinations->each);
}

static void note_silent_host(const pgm_addr *host, bool is_sought, void *data)
{
    const pgm_destinations *destinations = data;
    for (size_t i = 0; i < destinations->count; i++) {
        pgm_destination *route = &destinations->each[i];
        if (pgm_addr_same_host(&route->peer, host))
            *(is_sought ? &route->is_sought : &route->is_given_up) = true;
    }
}

/* A failed entry that a probe did not revive is left over from a route that is no longer used. */
static pgm_reach next_reach(const pgm_destination *route)
{
    if (route->is_sought)
        return PGM_REACH_SOUGHT;
    const bool was_sought = route->reach == PGM_REACH_SOUGHT || route->reach == PGM_REACH_PROBE_DUE;
    return route->is_given_up && was_sought ? PGM_REACH_PROBE_DUE : PGM_REACH_OPEN;
}

static bool is_piling_up(int fd)
{
    int queued = 0;
    return ioctl(fd, SIOCOUTQ, &queued) == 0 && queued > PILE_BYTES;
}

void pgm_destinations_review(pgm_destinations *destinations, int fd, int family)
{
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    if (now < destinations->review_at || !(destinations->has_silent || is_piling_up(fd)))
        return;
    pgm_list_silent_neighbours(family, note_silent_host, destinations);

    destinations->has_silent = false;
    for (size_t i = 0; i < destinations->count; i++) {
        pgm_destination *route = &destinations->each[i];
        const pgm_reach reach = next_reach(route);
        if (reach != PGM_REACH_OPEN && route->reach == PGM_REACH_OPEN)
            destinations->awaited_until = now + ANSWER_TIME_US;
        destinations->has_silent |= reach != PGM_REACH_OPEN;
        route->reach = reach;
        route->is_sought = route->is_given_up = false;
    }
    destinations->are_awaited = destinations->has_silent && now < destinations->awaited_until;
    destinations->review_at = now + (destinations->are_awaited ? 0 : REVIEW_INTERVAL_US);
}
