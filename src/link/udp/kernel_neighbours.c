/* Unicast destinations that do not answer ARP or neighbour discovery.
 *
 * The kernel keeps 208 KiB of packets for each such host, for three seconds at a time, and charges
 * them to the socket that all destinations share. A few would fill it and stop the stream. So when
 * packets pile up the neighbour table is read, and those hosts get none until they answer. */
#include "link/udp/kernel.h"

#include "os/netlink.h"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

enum {
    PILE_BYTES = 32 << 10,
    REVIEW_INTERVAL_US = 10000,
    ANSWER_TIME_US = 20000, /* for which a host that may be alive holds up the others */
};

static void note_silent_host(const pgm_addr *host, bool is_sought, void *data)
{
    pgm_kernel *kernel = data;
    for (size_t i = 0; i < kernel->destination_count; i++) {
        if (pgm_addr_same_host(&kernel->destinations[i].peer, host))
            kernel->destinations[i].table_states |= is_sought ? NUD_INCOMPLETE : NUD_FAILED;
    }
}

/* A failed entry that a probe did not revive is left over from a route that is no longer used. */
static pgm_reach next_reach(const pgm_route *route)
{
    if (route->table_states & NUD_INCOMPLETE)
        return PGM_REACH_SOUGHT;
    const bool was_sought = route->reach == PGM_REACH_SOUGHT || route->reach == PGM_REACH_PROBE_DUE;
    return route->table_states && was_sought ? PGM_REACH_PROBE_DUE : PGM_REACH_OPEN;
}

static bool is_piling_up(const pgm_kernel *kernel)
{
    int queued = 0;
    return ioctl(kernel->paths[0].sender, SIOCOUTQ, &queued) == 0 && queued > PILE_BYTES;
}

void pgm_neighbours_review(pgm_kernel *kernel)
{
    pgm_neighbours *neighbours = &kernel->neighbours;
    const uint64_t now = pgm_kernel_now(&kernel->public);
    if (now < neighbours->review_at || !(neighbours->has_silent || is_piling_up(kernel)))
        return;
    pgm_list_silent_neighbours(kernel->family, note_silent_host, kernel);
    neighbours->has_silent = false;
    for (size_t i = 0; i < kernel->destination_count; i++) {
        pgm_route *route = &kernel->destinations[i];
        const pgm_reach reach = next_reach(route);
        if (reach != PGM_REACH_OPEN && route->reach == PGM_REACH_OPEN)
            neighbours->awaited_until = now + ANSWER_TIME_US;
        neighbours->has_silent |= reach != PGM_REACH_OPEN;
        route->reach = reach;
        route->table_states = 0;
    }
    neighbours->are_awaited = neighbours->has_silent && now < neighbours->awaited_until;
    neighbours->review_at = now + (neighbours->are_awaited ? 0 : REVIEW_INTERVAL_US);
}
