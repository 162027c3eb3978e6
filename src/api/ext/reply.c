/* Replies from receivers, and excusing one of them. */
#include "base/log.h"
#include "base/sized.h"
#include "engine/sock.h"

bool pgm_send_reply(pgm_sock_t *sock, const pgm_tsi_t *tsi, const void *data, size_t length)
{
    if (!tsi || !data)
        return pgm_fail("the source to reply to, or the reply, is NULL");
    if (length == 0 || length > PGM_MAX_REPLY)
        return pgm_fail("a reply has 1 to %d bytes, not %zu", PGM_MAX_REPLY, length);
    if (!pgm_sock_enter_receiver(sock))
        return false;
    pgm_sock_read_clock(sock);
    const char *refusal = pgm_receiver_reply(sock->receiver, tsi, data, length);
    pgm_sock_transmit(sock, 0);
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    return !refusal || pgm_fail("%s", refusal);
}

bool pgm_recv_reply(pgm_sock_t *sock, struct pgm_reply *reply, size_t size)
{
    if (!reply)
        return pgm_fail("the place for the reply is NULL");
    if (!pgm_sock_enter_connected(sock))
        return false;
    struct pgm_reply whole;
    const bool has_one = pgm_replies_take(&sock->context.replies, &whole);
    const bool takes_any = sock->config.replies > 0;
    pgm_sock_leave(sock);
    if (!has_one)
        return pgm_fail(takes_any ? "no reply is waiting" : "the socket needs the option replies");
    pgm_copy_sized(reply, size, &whole, sizeof whole);
    return true;
}

bool pgm_excuse_receiver(pgm_sock_t *sock, uint32_t receiver, bool is_excused)
{
    if (!pgm_sock_enter_connected(sock))
        return false;
    pgm_sock_read_clock(sock);
    const bool is_known = sock->source && pgm_source_excuse(sock->source, receiver, is_excused);
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    return is_known || pgm_fail("the socket does not send, or knows of no such receiver");
}
