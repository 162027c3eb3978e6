/* The socket's lock. Nobody ever spins for it: see pgm_mutex_init(). */
#include "base/log.h"
#include "base/log_handler.h"
#include "engine/sock.h"
#include "os/clock.h"

enum { PATIENCE_US = 200 };

static void hold_log(const pgm_sock_t *sock)
{
    const bool is_running = sock->stage == PGM_CONNECTED && !sock->world->is_simulated;
    pgm_log_hold(is_running ? PGM_LOG_BY_THREAD : PGM_LOG_AFTER_UNLOCK);
}

void pgm_sock_lock(pgm_sock_t *sock)
{
    if (pthread_mutex_trylock(&sock->mutex) != 0) {
        atomic_fetch_add(&sock->contenders, 1);
        pthread_mutex_lock(&sock->mutex);
        atomic_fetch_sub(&sock->contenders, 1);
    }
    hold_log(sock);
}

bool pgm_sock_try_lock(pgm_sock_t *sock)
{
    if (pthread_mutex_trylock(&sock->mutex) != 0)
        return false;
    hold_log(sock);
    return true;
}

bool pgm_sock_lock_unless_busy(pgm_sock_t *sock)
{
    bool is_locked = pthread_mutex_trylock(&sock->mutex) == 0;
    if (!is_locked) {
        const struct timespec limit = pgm_to_timespec(pgm_clock_read(CLOCK_REALTIME) + PATIENCE_US);
        atomic_fetch_add(&sock->contenders, 1);
        is_locked = pthread_mutex_timedlock(&sock->mutex, &limit) == 0;
        atomic_fetch_sub(&sock->contenders, 1);
    }
    if (is_locked)
        hold_log(sock);
    return is_locked;
}

void pgm_sock_leave(pgm_sock_t *sock)
{
    pthread_mutex_unlock(&sock->mutex);
    pgm_log_release();
}

void pgm_sock_give_way(pgm_sock_t *sock)
{
    if (atomic_load_explicit(&sock->contenders, memory_order_relaxed) == 0)
        return;
    pgm_sock_leave(sock);
    pgm_sock_lock(sock);
}

bool pgm_sock_enter(pgm_sock_t *sock)
{
    if (!sock)
        return pgm_fail("the socket is NULL");
    if (pgm_sock_is_inherited(sock))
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

bool pgm_sock_enter_receiver(pgm_sock_t *sock)
{
    if (!pgm_sock_enter_connected(sock))
        return false;
    if (sock->receiver)
        return true;
    pgm_sock_leave(sock);
    return pgm_fail("the socket only sends");
}
