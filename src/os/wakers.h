/* Descriptors that wake sleeping calls. A call borrows one for as long as it sleeps, so a process
 * has as many as it has threads asleep at once, however many sockets it has. No call here locks. */
#ifndef PGM_OS_WAKERS_H
#define PGM_OS_WAKERS_H

#include <stdatomic.h>
#include <stdbool.h>

typedef struct pgm_wakers pgm_wakers;

typedef struct pgm_waker {
    int fd;
    _Atomic(const void *) borrower; /* NULL while it is free */
    atomic_uint reasons;
    struct pgm_waker *next;
} pgm_waker;

/* The process's pool, or NULL when out of memory. */
pgm_wakers *pgm_wakers_get(void);
void pgm_wakers_put(pgm_wakers *pool);

/* A waker that pgm_wakers_wake() makes readable for any of the bits of `reasons`. Tries `likely`
 * first, which is NULL or from an earlier call. NULL when out of descriptors. */
pgm_waker *pgm_wakers_borrow(pgm_wakers *pool, pgm_waker *likely, const void *borrower,
                             unsigned reasons);
void pgm_waker_return(pgm_waker *waker, bool was_readable);

/* Safe in a signal handler. A late one may wake the next borrower for nothing. */
void pgm_wakers_wake(pgm_wakers *pool, const void *borrower, unsigned reason);

#endif
