/* All open sockets, for what concerns the whole process: fork, exit and the last pgm_shutdown(). */
#include "base/log_handler.h"
#include "engine/catching_up.h"
#include "engine/keeper.h"

#include <time.h>

unsigned pgm_process_generation;

static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;
static pgm_node registry = { &registry, &registry };
static atomic_uint turns;

static void lock_registry(void)
{
    pthread_mutex_lock(&registry_mutex);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry_mutex);
}

/* A copy that nobody reads would take NAKs for as long as the child lives. */
static void start_child(void)
{
    for (pgm_node *node = pgm_chain_first(&registry); node;
         node = pgm_chain_after(&registry, node)) {
        pgm_sock_t *sock = PGM_OWNER(node, pgm_sock_t, in_registry);
        if (!pgm_sock_is_inherited(sock) && sock->stage != PGM_CREATED)
            pgm_links_disown(&sock->links);
        if (!pgm_sock_is_inherited(sock) && sock->keeper)
            pgm_keeper_disown(sock);
        if (!pgm_sock_is_inherited(sock) && sock->catching_up)
            pgm_catching_up_disown(sock->catching_up);
    }
    pgm_process_generation++;
    turns = 0;
    unlock_registry();
}

static void watch_for_fork(void)
{
    pthread_atfork(lock_registry, unlock_registry, start_child);
}

void pgm_registry_add(pgm_sock_t *sock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    lock_registry();
    sock->generation = pgm_process_generation;
    pgm_chain_append(&registry, &sock->in_registry);
    unlock_registry();
}

void pgm_registry_remove(pgm_sock_t *sock)
{
    lock_registry();
    pgm_node_remove(&sock->in_registry);
    turns -= sock->takes_turns && !pgm_sock_is_inherited(sock);
    unlock_registry();
}

void pgm_registry_add_turn(pgm_sock_t *sock)
{
    if (!sock->takes_turns)
        turns++;
    sock->takes_turns = true;
}

unsigned pgm_registry_turns(void)
{
    return atomic_load_explicit(&turns, memory_order_relaxed);
}

pgm_sock_t *pgm_registry_take_for_shutdown(void)
{
    pgm_sock_t *found = NULL;
    lock_registry();
    for (pgm_node *link = pgm_chain_first(&registry); link && !found;) {
        pgm_sock_t *sock = PGM_OWNER(link, pgm_sock_t, in_registry);
        link = pgm_chain_after(&registry, link);
        if (sock->config.habits.closes_at_shutdown) {
            found = sock;
            pgm_node_remove(&sock->in_registry);
        }
    }
    unlock_registry();
    return found;
}

/* Gives up on a lock that stays held: exit() may have been called from inside the library. */
static bool lock_briefly(pthread_mutex_t *mutex)
{
    for (int attempt = 0; attempt < 1000; attempt++) {
        if (pthread_mutex_trylock(mutex) == 0)
            return true;
        nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
    }
    return false;
}

/* A send that returned NORMAL must not be lost in a batch because the program then returned. */
__attribute__((destructor)) static void flush_at_exit(void)
{
    if (!lock_briefly(&registry_mutex))
        return;
    for (pgm_node *link = pgm_chain_first(&registry); link;
         link = pgm_chain_after(&registry, link)) {
        pgm_sock_t *sock = PGM_OWNER(link, pgm_sock_t, in_registry);
        if (pgm_sock_is_inherited(sock) || sock->world->is_simulated || !lock_briefly(&sock->mutex))
            continue;
        pgm_log_hold(PGM_LOG_BY_THREAD);
        pgm_sock_send_held_data(sock);
        if (pgm_sock_catching_up(sock))
            pgm_catching_up_save(sock);
        pgm_sock_leave(sock);
    }
    unlock_registry();
    pgm_log_settle();
}

/* The second pass waits for any call that is still inside libcrypto. */
void pgm_registry_end_sealing(void)
{
    flush_at_exit();
    pgm_crypto_end();
    flush_at_exit();
}
