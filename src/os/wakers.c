#include "os/wakers.h"

#include "os/shared.h"
#include "os/system.h"

#include <stdlib.h>
#include <sys/eventfd.h>

/* The list only grows, which is what lets a signal handler walk it. */
struct pgm_wakers {
    pgm_shared shared;
    _Atomic(pgm_waker *) first;
};

static pgm_shared *create(void)
{
    pgm_wakers *pool = calloc(1, sizeof *pool);
    return (pgm_shared *)pool;
}

static void close_all(pgm_shared *shared)
{
    for (pgm_waker *waker = ((pgm_wakers *)shared)->first; waker; waker = waker->next)
        pgm_close_descriptor(&waker->fd);
}

static void destroy(pgm_shared *shared)
{
    close_all(shared);
    for (pgm_waker *waker = ((pgm_wakers *)shared)->first, *next; waker; waker = next) {
        next = waker->next;
        free(waker);
    }
    free(shared);
}

pgm_wakers *pgm_wakers_get(void)
{
    static const pgm_shared_kind kind = { create, destroy, close_all };
    return (pgm_wakers *)pgm_shared_get(&kind, 0);
}

void pgm_wakers_put(pgm_wakers *pool)
{
    pgm_shared_put((pgm_shared *)pool);
}

static bool take(pgm_waker *waker, const void *borrower)
{
    const void *nobody = NULL;
    return waker && atomic_compare_exchange_strong(&waker->borrower, &nobody, borrower);
}

static pgm_waker *take_any(pgm_wakers *pool, const void *borrower)
{
    for (pgm_waker *waker = pool->first; waker; waker = waker->next) {
        if (take(waker, borrower))
            return waker;
    }
    pgm_waker *added = calloc(1, sizeof *added);
    if (!added || (added->fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0) {
        free(added);
        return NULL;
    }
    added->borrower = borrower;
    while (!atomic_compare_exchange_weak(&pool->first, &added->next, added))
        continue;
    return added;
}

pgm_waker *pgm_wakers_borrow(pgm_wakers *pool, pgm_waker *likely, const void *borrower,
                             unsigned reasons)
{
    pgm_waker *waker = take(likely, borrower) ? likely : take_any(pool, borrower);
    if (waker)
        waker->reasons = reasons;
    return waker;
}

void pgm_waker_return(pgm_waker *waker, bool was_readable)
{
    eventfd_t count = 0;
    if (was_readable)
        (void)eventfd_read(waker->fd, &count);
    atomic_store_explicit(&waker->borrower, NULL, memory_order_release);
}

void pgm_wakers_wake(pgm_wakers *pool, const void *borrower, unsigned reason)
{
    for (pgm_waker *waker = pool->first; waker; waker = waker->next) {
        if (waker->borrower == borrower && (waker->reasons & reason))
            (void)eventfd_write(waker->fd, 1);
    }
}
