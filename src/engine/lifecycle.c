/* Creating and closing sockets. */
#include "api/libpgm/habits.h"
#include "base/log.h"
#include "engine/sock.h"

#include <netinet/in.h>
#include <sched.h>

pgm_sock_t *pgm_sock_new(int family, bool is_raw, const pgm_config *config, pgm_error_t **error)
{
    pgm_sock_t *sock = calloc(1, sizeof *sock);
    if (!sock) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory for a socket");
        return NULL;
    }
    sock->world = pgm_current_world();
    sock->transport = sock->world->new_transport(sock->world, family, is_raw, error);
    if (!sock->transport) {
        free(sock);
        return NULL;
    }
    pthread_mutex_init(&sock->mutex, NULL);
    pthread_cond_init(&sock->changed, NULL);
    atomic_init(&sock->references, 1);
    sock->family = family;
    sock->is_raw = is_raw;
    sock->config = *config;
    sock->context.config = &sock->config;
    pgm_context_seed(&sock->context, sock->transport->seed);
    pgm_chain_init(&sock->early_memberships);
    pgm_batcher_init(&sock->batcher);
    sock->reader_wakes_at = sock->writer_wakes_at = sock->timer_at = PGM_NEVER;
    pgm_registry_add(sock);
    return sock;
}

bool pgm_socket(pgm_sock_t **sock, sa_family_t family, int type, int protocol, pgm_error_t **error)
{
    if (!sock)
        return pgm_fail("pgm_socket() needs a place for the socket");
    if (family != AF_INET && family != AF_INET6)
        return pgm_fail("address family %d is neither AF_INET nor AF_INET6", family);
    if (type != SOCK_SEQPACKET)
        return pgm_fail("socket type %d is not SOCK_SEQPACKET", type);
    if (protocol != IPPROTO_UDP && protocol != IPPROTO_PGM)
        return pgm_fail("protocol %d is neither IPPROTO_UDP nor IPPROTO_PGM", protocol);
    pgm_config config;
    pgm_config_init(&config, &pgm_libpgm_habits);
    if (protocol == IPPROTO_PGM)
        config.unicast_port = config.multicast_port = 0;
    pgm_sock_t *created = pgm_sock_new(family, protocol == IPPROTO_PGM, &config, error);
    if (created)
        *sock = created;
    else /* libzmq throws the error away, and then aborts */
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION, "%s", pgm_last_error());
    return created != NULL;
}

void pgm_sock_retain(pgm_sock_t *sock)
{
    atomic_fetch_add(&sock->references, 1);
}

static void release_kernel_objects(pgm_sock_t *sock)
{
    sock->transport->ops->destroy(sock->transport);
    if (sock->context.store)
        pgm_stats_free(sock->context.store);
}

void pgm_sock_release(pgm_sock_t *sock)
{
    if (sock->generation != pgm_process_generation || atomic_fetch_sub(&sock->references, 1) > 1)
        return;
    release_kernel_objects(sock);
    pthread_cond_destroy(&sock->changed);
    pthread_mutex_destroy(&sock->mutex);
    free(sock);
}

static void end_blocked_calls(pgm_sock_t *sock)
{
    pgm_transport *transport = sock->transport;
    sock->is_closing = true;
    if (sock->readers == 0 && sock->current_turn == sock->next_turn)
        return;
    transport->ops->signal(transport, PGM_FD_STOP, true);
    while (sock->readers > 0 || sock->current_turn != sock->next_turn)
        pthread_cond_wait(&sock->changed, &sock->mutex);
    transport->ops->signal(transport, PGM_FD_STOP, false);
}

static void take_leave(pgm_sock_t *sock)
{
    uint32_t cursor = 0;
    for (bool has_more = true; has_more;) {
        has_more = pgm_receiver_take_leave(sock->receiver, &cursor);
        pgm_sock_transmit(sock, 0);
    }
    pgm_receiver_free(sock->receiver);
    sock->receiver = NULL;
}

static void shut_down(pgm_sock_t *sock, bool flush)
{
    pgm_sock_read_clock(sock);
    if (sock->receiver)
        take_leave(sock);
    if (sock->source && flush)
        pgm_sock_finish(sock);
    pgm_sock_send_held_data(sock);
    pgm_source_free(sock->source);
    sock->source = NULL;
    /* Wakes the service thread and any other GSource, which then remove themselves. */
    if (atomic_load(&sock->references) > 1)
        sock->transport->ops->set_timer(sock->transport, sock->context.now);
}

bool pgm_close(pgm_sock_t *sock, bool flush)
{
    if (!sock)
        return pgm_fail("the socket is NULL");
    if (sock->generation != pgm_process_generation) {
        /* The parent's threads may have been anywhere in it, so its memory is left alone. */
        pgm_registry_remove(sock);
        release_kernel_objects(sock);
        return true;
    }
    if (!pgm_sock_enter(sock))
        return false;
    end_blocked_calls(sock);
    if (sock->stage == PGM_CONNECTED)
        shut_down(sock, flush);
    sock->stage = PGM_CLOSED;
    pgm_sock_drop_early_memberships(sock);
    free(sock->context.news.events);
    sock->context.news = (pgm_news){ 0 };
    pgm_sock_leave(sock);

    pgm_registry_remove(sock);
    if (sock->service)
        sock->world->stop_service(sock->world, sock->service);
    /* Calls that were waiting for the lock find the socket closed. */
    while (atomic_load(&sock->contenders) > 0)
        sched_yield();
    pgm_sock_lock(sock);
    pgm_sock_leave(sock);
    pgm_sock_release(sock);
    return true;
}

void pgm_interrupt(pgm_sock_t *sock)
{
    if (!sock || sock->generation != pgm_process_generation)
        return;
    /* Another thread may close the socket as soon as it sees EOF, and closing waits for this. */
    atomic_fetch_add(&sock->contenders, 1);
    atomic_store(&sock->is_interrupted, true);
    sock->transport->ops->signal(sock->transport, PGM_FD_STOP, true);
    atomic_fetch_sub(&sock->contenders, 1);
}
