/* libpgm's send calls. */
#include "base/log.h"
#include "engine/admission.h"

static int report(int status, size_t bytes, size_t *sent)
{
    if (status == PGM_IO_STATUS_NORMAL && sent)
        *sent = bytes;
    return status;
}

int pgm_send(pgm_sock_t *sock, const void *message, size_t length, size_t *sent)
{
    if (!message && length > 0)
        return pgm_refuse("the message is NULL");
    const struct pgm_iovec piece = { (void *)message, length };
    if (pgm_send_into_bundle(sock, &piece))
        return report(PGM_IO_STATUS_NORMAL, length, sent);
    pgm_send_call call;
    const int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    return report(pgm_send_end(&call, pgm_send_message(&call, &piece, length)), length, sent);
}

/* The caller cannot be told how many messages were taken, so it is all of them or none. */
static int send_vector(pgm_send_call *call, const struct pgm_iovec *messages, size_t count,
                       size_t length)
{
    size_t done = 0;
    int status = pgm_send_make_room(call, length);
    if (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send_each(call, messages, count, &done);
    if (done == 0 || status == PGM_IO_STATUS_EOF)
        return status;
    for (; done < count; done++)
        pgm_send_later(call, &messages[done], messages[done].iov_len);
    /* With no thread, the rest would wait for a call that may never come. */
    pgm_sock_t *sock = call->sock;
    if (!sock->service &&
        length <= (size_t)PGM_MAX_FRAGMENTS * PGM_MAX_FRAGMENTS * sock->sizes.fragment)
        pgm_backlog_force(sock->source);
    return PGM_IO_STATUS_NORMAL;
}

int pgm_sendv(pgm_sock_t *sock, const struct pgm_iovec *pieces, unsigned count, bool is_one_message,
              size_t *sent)
{
    if (count > PGM_MAX_FRAGMENTS || (!pieces && count > 0))
        return pgm_refuse("a vector must be of at most 16 pieces, and not NULL");
    if (count == 0)
        return pgm_send(sock, NULL, 0, sent);
    size_t length = 0;
    size_t longest = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!pieces[i].iov_base && pieces[i].iov_len > 0)
            return pgm_refuse("a piece of the vector is NULL");
        length = pgm_later(length, pieces[i].iov_len);
        longest = pgm_max(longest, pieces[i].iov_len);
    }
    pgm_send_call call;
    int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    /* A piece that is too long fails the call before any other is sent. */
    if (is_one_message || longest > sock->sizes.message)
        status = pgm_send_message(&call, pieces, is_one_message ? length : longest);
    else
        status = send_vector(&call, pieces, count, length);
    return report(pgm_send_end(&call, status), length, sent);
}

/* The window has a layout of its own, leaner for small packets, so the buffers are
 * copied in the pass that sums them and then released. */
int pgm_send_skbv(pgm_sock_t *sock, struct pgm_sk_buff_t **buffers, unsigned count,
                  bool is_one_message, size_t *sent)
{
    struct pgm_iovec pieces[PGM_MAX_FRAGMENTS] = { 0 };
    if (count > PGM_MAX_FRAGMENTS || (!buffers && count > 0))
        return pgm_refuse("a vector must be of at most 16 buffers, and not NULL");
    for (unsigned i = 0; i < count; i++) {
        if (!buffers[i])
            return pgm_refuse("a buffer of the vector is NULL");
        pieces[i] = (struct pgm_iovec){ buffers[i]->data, buffers[i]->len };
    }
    const int status = pgm_sendv(sock, pieces, count, is_one_message, sent);
    for (unsigned i = 0; status == PGM_IO_STATUS_NORMAL && i < count; i++)
        pgm_free_skb(buffers[i]);
    return status;
}

/* libpgm's figures, which its programs reserve. */
size_t pgm_pkt_offset(bool is_fragment, sa_family_t pgmcc_family)
{
    if (pgmcc_family == 0)
        return is_fragment ? 44U : 24U;
    return (is_fragment ? 57U : 44U) + (pgmcc_family == AF_INET6 ? 12U : 0U);
}
