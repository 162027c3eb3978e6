/* Questions about a socket: for the option calls, and the statistics. */
#include "base/log.h"
#include "engine/sock.h"

#define LONGEST_REMAINDER (60 * PGM_SECOND)

pgm_stage pgm_sock_stage(const pgm_sock_t *sock)
{
    return sock->stage;
}

int pgm_sock_family(const pgm_sock_t *sock)
{
    return sock->family;
}

pgm_config *pgm_sock_config(pgm_sock_t *sock)
{
    return &sock->config;
}

void pgm_sock_set_send_group(pgm_sock_t *sock, const pgm_addr *group)
{
    sock->context.group = *group;
}

const pgm_addr *pgm_sock_send_group(const pgm_sock_t *sock)
{
    return &sock->context.group;
}

void pgm_sock_sizes(const pgm_sock_t *sock, size_t *whole, size_t *fragment, size_t *message)
{
    *whole = sock->sizes.whole;
    *fragment = sock->sizes.fragment;
    *message = sock->sizes.message;
}

int pgm_sock_descriptor(pgm_sock_t *sock, pgm_descriptor which)
{
    sock->is_polled |= which == PGM_FD_RECEIVE || which == PGM_FD_ANY;
    return sock->transport->ops->descriptor(sock->transport, which);
}

/* When the time is rounded up, the descriptors still wake the program on time, and the rate limit
 * makes up for the oversleeping. */
static uint64_t remaining(pgm_sock_t *sock, uint64_t deadline)
{
    const uint64_t now = sock->transport->ops->now(sock->transport);
    const uint64_t time = pgm_min(deadline - pgm_min(deadline, now), LONGEST_REMAINDER);
    return sock->config.habits.rounds_waits_to_ms ? (time + PGM_MS - 1) / PGM_MS * PGM_MS : time;
}

uint64_t pgm_sock_time_remain(pgm_sock_t *sock)
{
    return remaining(sock, pgm_sock_deadline(sock));
}

uint64_t pgm_sock_rate_remain(pgm_sock_t *sock)
{
    if (sock->refusal == PGM_ADMITTED || sock->can_resume)
        return 0;
    const uint64_t time = remaining(
        sock, sock->refusal == PGM_WAIT_FOR_OUTPUT ? sock->retry_at : sock->source->resume_at);
    /* An ACK may come at any time. */
    return sock->refusal == PGM_WAIT_FOR_RECEIVERS ? pgm_min(time, PGM_MS) : time;
}

/* The store, with the socket locked; or NULL. */
static pgm_stats_store *enter_store(pgm_sock_t *sock, const void *to, size_t capacity)
{
    if (!to && capacity > 0) {
        pgm_fail("the place for the statistics is NULL");
        return NULL;
    }
    if (!pgm_sock_enter(sock))
        return NULL;
    if (sock->stage != PGM_CREATED)
        return sock->context.store;
    pgm_sock_leave(sock);
    pgm_fail("the socket has no statistics until it is bound");
    return NULL;
}

bool pgm_get_stats(pgm_sock_t *sock, struct pgm_socket_stats *stats, size_t size)
{
    const pgm_stats_store *store = enter_store(sock, stats, 1);
    if (!store)
        return false;
    pgm_stats_copy_socket(store, stats, size);
    pgm_sock_leave(sock);
    return true;
}

bool pgm_get_source_totals(pgm_sock_t *sock, struct pgm_source_stats *totals, size_t size)
{
    const pgm_stats_store *store = enter_store(sock, totals, 1);
    if (!store)
        return false;
    pgm_stats_copy_totals(store, totals, size);
    pgm_sock_leave(sock);
    return true;
}

size_t pgm_get_sources(pgm_sock_t *sock, struct pgm_source_stats *sources, size_t capacity,
                       size_t size)
{
    const pgm_stats_store *store = enter_store(sock, sources, capacity);
    if (!store)
        return 0;
    const size_t count = pgm_stats_copy_sources(store, sources, capacity, size);
    pgm_sock_leave(sock);
    return count;
}

size_t pgm_get_receivers(pgm_sock_t *sock, struct pgm_receiver_stats *receivers, size_t capacity,
                         size_t size)
{
    const pgm_stats_store *store = enter_store(sock, receivers, capacity);
    if (!store)
        return 0;
    const size_t count = pgm_stats_copy_receivers(store, receivers, capacity, size);
    pgm_sock_leave(sock);
    return count;
}

size_t pgm_get_loss_log(pgm_sock_t *sock, struct pgm_event *losses, size_t capacity)
{
    const pgm_stats_store *store = enter_store(sock, losses, capacity);
    if (!store)
        return 0;
    const size_t count = pgm_stats_copy_losses(store, losses, capacity);
    pgm_sock_leave(sock);
    return count;
}
