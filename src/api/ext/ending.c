/* Ending a stream, well or as failed, and ending the calls on a socket. */
#include "base/log.h"
#include "engine/admission.h"

bool pgm_finish(pgm_sock_t *sock)
{
    if (!pgm_take_turn(sock))
        return false;
    const bool went_well =
        sock->is_closing ? pgm_fail("the socket is being closed") : pgm_sock_finish(sock);
    pgm_sock_settle(sock);
    pgm_end_turn(sock);
    return went_well;
}

bool pgm_abort(pgm_sock_t *sock, unsigned code)
{
    if (code > 63)
        return pgm_fail("the code of an abort is from 0 to 63, not %u", code);
    if (!pgm_sock_enter_connected(sock))
        return false;
    const bool can_send = sock->source != NULL;
    if (can_send) {
        pgm_sock_read_clock(sock);
        pgm_source_abort(sock->source, (uint8_t)code);
        pgm_sock_transmit(sock, SIZE_MAX);
        pgm_sock_run(sock);
        pgm_sock_settle(sock);
    }
    pgm_sock_leave(sock);
    return can_send || pgm_fail("the socket only receives");
}

void pgm_interrupt(pgm_sock_t *sock)
{
    pgm_sock_interrupt(sock);
}

void pgm_wake(pgm_sock_t *sock, int roles)
{
    pgm_sock_wake(sock, roles);
}
