/* Decides where each packet goes (the group on each path, each unicast destination, or one address)
 * and what a refusal means. Where there are several ways, the best of them sets the pace. */
#include "link/udp/kernel.h"

#include "base/log.h"

#include <glib.h>

/* Each destination gets this many packets before the next has its turn. */
enum { FAN_OUT_PACKETS = 64 };

/* This many for each of several dead hosts could fill the socket within one round. */
enum { MANY_PACKETS = 8 };

static pgm_send_result classify(int reason)
{
    switch (reason) {
    case EAGAIN:
        return PGM_SEND_FULL;
    case ENOBUFS:
    case ENOMEM:
        return PGM_SEND_NO_BUFFER;
    case EMSGSIZE:
        return PGM_SEND_TOO_BIG;
    default:
        return PGM_SEND_LINK_DOWN;
    }
}

static bool is_passing(int reason)
{
    return classify(reason) == PGM_SEND_FULL || classify(reason) == PGM_SEND_NO_BUFFER;
}

/* Each of these returns how many packets are dealt with; if that is not all, errno says why. */

static size_t send_on_path(pgm_kernel *kernel, unsigned number, const pgm_route *to,
                           const pgm_outgoing *packets, size_t count)
{
    pgm_path *path = &kernel->paths[number];
    if (!path->is_up) {
        errno = ENETDOWN;
        return 0;
    }
    const size_t sent = pgm_transmit(kernel, path, to, packets, count);
    /* PGM_FD_SEND is the first path's socket, and says nothing of another. */
    if (sent < count && errno == EAGAIN && number > 0)
        errno = ENOBUFS;
    return sent;
}

static size_t send_on_all_paths(pgm_kernel *kernel, const pgm_route *to,
                                const pgm_outgoing *packets, size_t count)
{
    size_t best = 0;
    int reason = ENETDOWN;
    for (unsigned i = 0; i < kernel->public.path_count; i++) {
        const size_t sent = send_on_path(kernel, i, to, packets, count);
        if (sent > best || (sent == best && classify(reason) == PGM_SEND_LINK_DOWN))
            reason = errno;
        best = MAX(best, sent);
        if (best == count && !pgm_addr_is_multicast(&to->peer))
            break;
    }
    errno = reason;
    return best;
}

static void warn_of_mtu(pgm_kernel *kernel, const pgm_addr *destination)
{
    char text[PGM_ADDRESS_STRLEN];
    if (!kernel->has_warned_of_mtu)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the path to %s refuses packets of mtu=%u; set a smaller mtu",
                pgm_addr_format(destination, text, sizeof text), kernel->config->mtu);
    kernel->has_warned_of_mtu = true;
}

static size_t send_to_destination(pgm_kernel *kernel, pgm_route *to, const pgm_outgoing *packets,
                                  size_t count)
{
    if (to == kernel->destinations || count >= MANY_PACKETS || to->reach != PGM_REACH_OPEN)
        pgm_neighbours_review(kernel);
    if (to->reach == PGM_REACH_OPEN)
        return send_on_path(kernel, 0, to, packets, count);
    if (kernel->neighbours.are_awaited) {
        errno = ENOBUFS;
        return 0;
    }
    if (to->reach == PGM_REACH_PROBE_DUE && send_on_path(kernel, 0, to, packets, 1) == 1)
        to->reach = PGM_REACH_PROBED;
    kernel->stats->send_errors++;
    return count;
}

/* When the socket fills half way, the next try goes on from there. Starting again would favour the
 * first destinations, and might never reach the last. */
static size_t fan_out(pgm_kernel *kernel, const pgm_outgoing *packets, size_t count)
{
    pgm_fan_out state = { .count = count };
    memcpy(state.head, packets->bytes, MIN(packets->length, sizeof state.head));
    if (kernel->unfinished.count > 0 && kernel->unfinished.count <= count &&
        memcmp(state.head, kernel->unfinished.head, sizeof state.head) == 0) {
        state = kernel->unfinished;
        kernel->unfinished.count = 0;
    }
    int reason = EHOSTUNREACH;
    for (; state.next_destination < kernel->destination_count; state.next_destination++) {
        pgm_route *to = &kernel->destinations[state.next_destination];
        const size_t sent =
            state.sent_to_next + send_to_destination(kernel, to, &packets[state.sent_to_next],
                                                     state.count - state.sent_to_next);
        if (sent < state.count && is_passing(errno)) {
            state.sent_to_next = sent;
            kernel->unfinished = state;
            return 0;
        }
        if (sent < state.count && sent >= state.reached)
            reason = errno;
        if (sent < state.count && errno == EMSGSIZE)
            warn_of_mtu(kernel, &to->peer);
        state.reached = MAX(state.reached, sent);
        state.sent_to_next = 0;
    }
    errno = state.reached == state.count ? 0 : reason;
    return state.reached;
}

static size_t send_to_destinations(pgm_kernel *kernel, const pgm_outgoing *packets, size_t count)
{
    if (kernel->destination_count == 0)
        return count;
    if (kernel->destination_count == 1)
        return send_on_path(kernel, 0, kernel->destinations, packets, count);
    size_t done = 0;
    do {
        done += fan_out(kernel, &packets[done], MIN(count - done, FAN_OUT_PACKETS));
    } while (done < count && errno == 0);
    return done;
}

static bool has_other_path(const pgm_kernel *kernel, unsigned number)
{
    return kernel->public.path_count > 1 && kernel->paths[1 - number].is_up;
}

/* The packets have the same `to` and `path`. */
static size_t send_alike(pgm_kernel *kernel, const pgm_outgoing *packets, size_t count)
{
    if (kernel->config->unicast && !packets->to)
        return send_to_destinations(kernel, packets, count);
    if (kernel->config->unicast && pgm_addr_is_multicast(packets->to))
        return count;

    pgm_route own_route;
    const pgm_route *to = &kernel->to_group;
    if (packets->to) {
        own_route = pgm_route_to(kernel, packets->to);
        to = &own_route;
    }
    const bool has_own_path = packets->path < kernel->public.path_count;
    const size_t sent = has_own_path ? send_on_path(kernel, packets->path, to, packets, count)
                                     : send_on_all_paths(kernel, to, packets, count);
    if (sent == count || errno == EMSGSIZE)
        return sent;
    if (packets->to && !is_passing(errno))
        return count;
    /* One path, dead or full, must not hold up the other. */
    return has_own_path && has_other_path(kernel, packets->path) ? count : sent;
}

static bool is_every_path_down(const pgm_kernel *kernel)
{
    return !kernel->paths[0].is_up && !has_other_path(kernel, 0);
}

size_t pgm_kernel_send(pgm_transport *self, const pgm_outgoing *packets, size_t count,
                       pgm_send_result *result)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (is_every_path_down(kernel))
        pgm_links_check(kernel);
    size_t done = 0;
    while (done < count) {
        const pgm_outgoing *first = &packets[done];
        size_t alike = 1;
        while (done + alike < count && first[alike].to == first->to &&
               first[alike].path == first->path)
            alike++;
        const size_t sent = send_alike(kernel, first, alike);
        done += sent;
        if (sent < alike) {
            const int reason = errno;
            *result = classify(reason);
            if (*result == PGM_SEND_LINK_DOWN)
                pgm_links_check(kernel);
            errno = reason;
            return done;
        }
    }
    *result = PGM_SENT;
    return done;
}
