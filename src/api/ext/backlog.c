/* Measuring and dropping what a receiver has yet to read. */
#include "base/log.h"
#include "base/sized.h"
#include "engine/catching_up.h"
#include "engine/delivery.h"

static bool leave_receiver(pgm_sock_t *sock, bool is_known)
{
    pgm_receive_end(sock, PGM_IO_STATUS_NORMAL);
    return is_known || pgm_fail("the socket knows of no such source, or ignores it");
}

bool pgm_get_lag(pgm_sock_t *sock, const pgm_tsi_t *tsi, struct pgm_lag *lag, size_t size)
{
    if (!lag)
        return pgm_fail("the place for the lag is NULL");
    if (!pgm_sock_enter_receiver(sock))
        return false;
    struct pgm_lag whole = { 0 };
    pgm_sock_drain(sock);
    pgm_sock_step(sock);
    const bool is_known = pgm_receiver_lag(sock->receiver, tsi, &whole);
    if (pgm_sock_catching_up(sock))
        whole.messages += pgm_splicer_backlog(sock->catching_up->splicer, tsi);
    if (is_known)
        pgm_copy_sized(lag, size, &whole, sizeof whole);
    return leave_receiver(sock, is_known);
}

bool pgm_skip_backlog(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    return pgm_sock_enter_receiver(sock) && leave_receiver(sock, pgm_sock_skip(sock, tsi));
}
