/* Creating and closing sockets. */
#include "base/log.h"
#include "base/log_handler.h"
#include "engine/catching_up.h"
#include "engine/keeper.h"
#include "engine/replay_server.h"
#include "os/thread.h"

#include <glib.h>
#include <time.h>

pgm_sock_t *pgm_sock_new(pgm_world *world, int family, int protocol, const pgm_config *config,
                         pgm_error_t **error)
{
    pgm_sock_t *sock = calloc(1, sizeof *sock);
    if (!sock) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory for a socket");
        return NULL;
    }
    sock->world = world;
    sock->poller = world->new_poller(world, error);
    if (sock->poller)
        sock->link_factory = world->new_link_factory(world, sock->poller, family, protocol, error);
    if (!sock->link_factory) {
        if (sock->poller)
            sock->poller->ops->destroy(sock->poller);
        free(sock);
        return NULL;
    }
    pgm_mutex_init(&sock->mutex);
    pthread_cond_init(&sock->changed, NULL);
    atomic_init(&sock->references, 1);
    sock->family = family;
    sock->config = *config;
    sock->context.config = &sock->config;
    pgm_context_seed(&sock->context, sock->poller->seed);
    pgm_chain_init(&sock->early_memberships);
    pgm_batcher_init(&sock->batcher);
    sock->reader_wakes_at = sock->writer_wakes_at = sock->timer_at = sock->refers_at = PGM_NEVER;
    pgm_registry_add(sock);
    return sock;
}

void pgm_sock_retain(pgm_sock_t *sock)
{
    atomic_fetch_add(&sock->references, 1);
}

static void release_kernel_objects(pgm_sock_t *sock)
{
    if (sock->catching_up && sock->config.part == PGM_PART_OWN)
        pgm_catching_up_free(sock->catching_up);
    pgm_links_close(&sock->links);
    pgm_key_file_close(sock->key_file);
    g_free(sock->finish_failure);
    if (sock->link_factory)
        sock->link_factory->destroy(sock->link_factory);
    sock->poller->ops->destroy(sock->poller);
    if (sock->context.store)
        pgm_stats_free(sock->context.store);
}

void pgm_sock_release(pgm_sock_t *sock)
{
    if (pgm_sock_is_inherited(sock) || atomic_fetch_sub(&sock->references, 1) > 1)
        return;
    release_kernel_objects(sock);
    pthread_cond_destroy(&sock->changed);
    pthread_mutex_destroy(&sock->mutex);
    free(sock);
}

static void end_blocked_calls(pgm_sock_t *sock)
{
    pgm_poller *poller = sock->poller;
    sock->is_closing = true;
    if (sock->readers == 0 && sock->current_turn == sock->next_turn)
        return;
    poller->ops->signal(poller, PGM_FD_STOP, true);
    while (sock->readers > 0 || sock->current_turn != sock->next_turn)
        pthread_cond_wait(&sock->changed, &sock->mutex);
    poller->ops->signal(poller, PGM_FD_STOP, false);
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

/* False if its journal has failed. */
static bool shut_down(pgm_sock_t *sock, bool flush)
{
    pgm_sock_read_clock(sock);
    pgm_catching_up_stop(sock);
    if (sock->config.part == PGM_PART_REPLAY_SERVER)
        pgm_replay_server_end_replays(sock->server);
    if (sock->receiver)
        take_leave(sock);
    if (!sock->keeper && sock->context.stats->journal_failing)
        pgm_set_last_error("the journal had failed when the stream was finished");
    if (sock->source && flush)
        pgm_sock_finish(sock);
    pgm_sock_send_held_data(sock);
    if (sock->keeper)
        pgm_keeper_stop(sock);
    pgm_source_free(sock->source);
    sock->source = NULL;
    pgm_seal_free(sock->seal);
    sock->seal = NULL;
    /* Wakes any GSource, which then removes itself. */
    if (atomic_load(&sock->references) > 1) {
        sock->poller->ops->set_timer(sock->poller, sock->context.now);
        sock->poller->ops->signal(sock->poller, PGM_FD_PENDING, true);
    }
    return !sock->context.stats->journal_failing;
}

static void stop_server(const pgm_sock_t *sock)
{
    if (sock->config.part == PGM_PART_OWN)
        pgm_replay_server_stop(sock->server);
}

bool pgm_sock_close(pgm_sock_t *sock, bool flush)
{
    if (!sock)
        return pgm_fail("the socket is NULL");
    if (pgm_sock_is_inherited(sock)) {
        /* The parent's threads may have been anywhere in it, so its memory is left alone. */
        stop_server(sock);
        pgm_registry_remove(sock);
        release_kernel_objects(sock);
        return true;
    }
    if (!pgm_sock_enter(sock))
        return false;
    end_blocked_calls(sock);
    const bool is_kept = sock->stage != PGM_CONNECTED || shut_down(sock, flush);
    sock->stage = PGM_CLOSED;
    pgm_sock_drop_early_memberships(sock);
    pgm_replies_free(&sock->context.replies);
    free(sock->context.news.events);
    sock->context.news = (pgm_news){ 0 };
    pgm_sock_leave(sock);

    pgm_registry_remove(sock);
    stop_server(sock);
    if (sock->service)
        sock->world->stop_service(sock->world, sock->service);
    if (sock->news_service)
        sock->world->stop_news(sock->world, sock->news_service);
    /* Calls that were waiting for the lock find the socket closed. */
    while (atomic_load(&sock->contenders) > 0)
        nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
    pgm_sock_lock(sock);
    pgm_sock_leave(sock);
    pgm_sock_release(sock);
    pgm_log_settle();
    return is_kept;
}

void pgm_close_at_shutdown(void)
{
    for (pgm_sock_t *sock; (sock = pgm_registry_take_for_shutdown());)
        pgm_sock_close(sock, false);
}

void pgm_sock_wake(pgm_sock_t *sock, int roles)
{
    if (!sock || pgm_sock_is_inherited(sock))
        return;
    atomic_fetch_add(&sock->contenders, 1); /* as for an interrupt */
    if (roles & PGM_RECEIVER)
        sock->poller->ops->signal(sock->poller, PGM_FD_WAKE_READER, true);
    if (roles & PGM_SENDER)
        sock->poller->ops->signal(sock->poller, PGM_FD_WAKE_WRITER, true);
    atomic_fetch_sub(&sock->contenders, 1);
}

void pgm_sock_interrupt(pgm_sock_t *sock)
{
    if (!sock || pgm_sock_is_inherited(sock))
        return;
    /* Another thread may close the socket as soon as it sees EOF, and closing waits for this. */
    atomic_fetch_add(&sock->contenders, 1);
    atomic_store(&sock->is_interrupted, true);
    sock->poller->ops->signal(sock->poller, PGM_FD_STOP, true);
    atomic_fetch_sub(&sock->contenders, 1);
}
