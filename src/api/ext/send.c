/* The send calls that libpgm lacks. */
#include "base/log.h"
#include "engine/admission.h"

int pgm_send_batch(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count, size_t *sent)
{
    size_t done = 0;
    pgm_send_call call;
    int status =
        messages || count == 0 ? pgm_send_begin(&call, sock) : pgm_refuse("the messages are NULL");
    if (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send_end(&call, pgm_send_each(&call, messages, count, &done));
    if (sent)
        *sent = done;
    return status;
}

int pgm_send_reserve(pgm_sock_t *sock, size_t length, void **buffer)
{
    pgm_send_call call;
    int status =
        buffer ? pgm_send_begin(&call, sock) : pgm_refuse("the place for the buffer is NULL");
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    const size_t limit = pgm_min(sock->sizes.fragment, sock->sizes.message);
    if (length > limit) {
        pgm_fail("a reservation of %zu bytes is over this socket's limit of %zu", length, limit);
        status = PGM_IO_STATUS_ERROR;
    }
    while (status == PGM_IO_STATUS_NORMAL) {
        pgm_admission admission = pgm_sock_clear_way(sock);
        if (admission == PGM_ADMITTED)
            admission = pgm_source_reserve(sock->source, length, buffer);
        if (admission == PGM_ADMITTED)
            break;
        status = pgm_send_make_way(&call, admission);
    }
    return pgm_send_end(&call, status);
}

static int commit_later(pgm_send_call *call, size_t length)
{
    pgm_source *source = call->sock->source;
    const struct pgm_iovec message = { pgm_tx_payload(source->reserved), length };
    const int status = pgm_send_make_room(call, source->backlog.end + length);
    if (status == PGM_IO_STATUS_NORMAL)
        pgm_send_later(call, &message, length);
    pgm_source_end_reservation(source);
    return status;
}

int pgm_send_commit(pgm_sock_t *sock, size_t length)
{
    pgm_send_call call;
    int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    const pgm_tx_packet *reserved = sock->source->reserved;
    if (!reserved)
        status = pgm_refuse("there is nothing to commit; call pgm_send_reserve() first");
    else if (length > reserved->length)
        status = pgm_refuse("the message is longer than its reservation");
    else if (pgm_source_fragment_size(sock->source, &sock->source->labels.next) == 0)
        status = pgm_refuse("`mtu` leaves no room for data beside its position");
    else if (pgm_sock_has_backlog(sock)) /* another thread has sent since the reservation */
        status = commit_later(&call, length);
    else if (pgm_source_commit(sock->source, length) != PGM_ADMITTED)
        status = pgm_refuse("no memory for the message");
    return pgm_send_end(&call, status);
}

int pgm_flush(pgm_sock_t *sock)
{
    pgm_send_call call;
    int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    if (!call.has_fresh_time)
        pgm_sock_read_clock(sock);
    call.has_fresh_time = true;
    pgm_sock_transmit_all(sock);
    status = pgm_send_drain(&call);
    return pgm_send_end(&call, pgm_send_may_repeat(status) ? PGM_IO_STATUS_WOULD_BLOCK : status);
}
