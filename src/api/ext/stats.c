/* The calls that copy out statistics. */
#include "base/log.h"
#include "engine/sock.h"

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

/* The same, with the records of its sources brought up to date. */
static pgm_stats_store *enter_sources(pgm_sock_t *sock, const void *to, size_t capacity)
{
    pgm_stats_store *store = enter_store(sock, to, capacity);
    if (store && sock->receiver)
        pgm_receiver_publish(sock->receiver);
    return store;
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
    const pgm_stats_store *store = enter_sources(sock, totals, 1);
    if (!store)
        return false;
    pgm_stats_copy_totals(store, totals, size);
    pgm_sock_leave(sock);
    return true;
}

size_t pgm_get_sources(pgm_sock_t *sock, struct pgm_source_stats *sources, size_t capacity,
                       size_t size)
{
    const pgm_stats_store *store = enter_sources(sock, sources, capacity);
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
