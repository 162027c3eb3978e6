#include "os/shared.h"

#include <pthread.h>
#include <sys/stat.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pgm_node all = { &all, &all };

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void disown_all(void)
{
    for (pgm_node *node; (node = pgm_chain_first(&all));) {
        pgm_shared *shared = PGM_OWNER(node, pgm_shared, node);
        pgm_node_remove(node);
        shared->is_inherited = true;
        shared->kind->disown(shared);
    }
    unlock();
}

static void watch_for_fork(void)
{
    pthread_atfork(lock, unlock, disown_all);
}

/* Without /proc, all namespaces count as one. */
static uint64_t network_of_thread(void)
{
    struct stat status;
    return stat("/proc/thread-self/ns/net", &status) == 0 ? status.st_ino : 0;
}

/* Joins the users of the one that exists, or else of `made`, which may be NULL. */
static pgm_shared *join(const pgm_shared *wanted, pgm_shared *made)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    pgm_shared *found = NULL;
    lock();
    for (pgm_node *node = pgm_chain_first(&all); node && !found;
         node = pgm_chain_after(&all, node)) {
        pgm_shared *shared = PGM_OWNER(node, pgm_shared, node);
        if (shared->kind == wanted->kind && shared->network == wanted->network &&
            shared->variant == wanted->variant)
            found = shared;
    }
    if (!found && made) {
        found = made;
        *made = *wanted;
        pgm_chain_append(&all, &made->node);
    }
    if (found)
        found->users++;
    unlock();
    return found;
}

/* Making and freeing happen outside the lock, because one kind may use another. */
pgm_shared *pgm_shared_get(const pgm_shared_kind *kind, uint64_t variant)
{

    const pgm_shared wanted = { .kind = kind, .network = network_of_thread(), .variant = variant };
    pgm_shared *found = join(&wanted, NULL);
    pgm_shared *made = found ? NULL : kind->create();
    if (made && (found = join(&wanted, made)) != made)
        kind->destroy(made);
    return found;
}

pgm_shared *pgm_shared_adopt(const pgm_shared_kind *kind, pgm_shared *made)
{
    return made ? join(&(pgm_shared){ .kind = kind, .variant = (uintptr_t)made }, made) : NULL;
}

void pgm_shared_put(pgm_shared *shared)
{
    if (!shared || shared->is_inherited)
        return;
    lock();
    const bool is_last = --shared->users == 0;
    if (is_last)
        pgm_node_remove(&shared->node);
    unlock();
    if (is_last)
        shared->kind->destroy(shared);
}
