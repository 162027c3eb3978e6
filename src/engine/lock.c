/* The socket's lock. A thread that sends or polls flat out would take an ordinary mutex again
 * before any waiter had woken, so newcomers first let the waiters through. */
#include "base/log.h"
#include "engine/sock.h"

#include <sched.h>

enum { MAX_YIELDS = 200 };

static bool is_contended(pgm_sock_t *sock)
{
    return atomic_load_explicit(&sock->contenders, memory_order_relaxed) > 0;
}

void pgm_sock_lock(pgm_sock_t *sock)
{
    for (int i = 0; i < MAX_YIELDS && is_contended(sock); i++)
        sched_yield();
    if (pthread_mutex_trylock(&sock->mutex) == 0)
        return;
    atomic_fetch_add(&sock->contenders, 1);
    pthread_mutex_lock(&sock->mutex);
    atomic_fetch_sub(&sock->contenders, 1);
}

void pgm_sock_leave(pgm_sock_t *sock)
{
    pthread_mutex_unlock(&sock->mutex);
}

void pgm_sock_give_way(pgm_sock_t *sock)
{
    if (!is_contended(sock))
        return;
    pgm_sock_leave(sock);
    pgm_sock_lock(sock);
}

bool pgm_sock_enter(pgm_sock_t *sock)
{
    if (!sock)
        return pgm_fail("the socket is NULL");
    if (sock->generation != pgm_process_generation)
        return pgm_fail("the socket was opened before fork(); open a new one in this process");
    pgm_sock_lock(sock);
    if (sock->stage != PGM_CLOSED)
        return true;
    pgm_sock_leave(sock);
    return pgm_fail("the socket is closed");
}

bool pgm_sock_enter_connected(pgm_sock_t *sock)
{
    if (!pgm_sock_enter(sock))
        return false;
    if (sock->stage == PGM_CONNECTED)
        return true;
    pgm_sock_leave(sock);
    return pgm_fail("the socket is not connected; call pgm_bind() and pgm_connect() first");
}
