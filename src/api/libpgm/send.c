/* The public send calls. */
#include "base/hash_index.h"
#include "base/log.h"
#include "engine/admission.h"

enum { FINGERPRINT_BYTES = 2048 };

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
    pgm_send_call call;
    const int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    sock->vector_done = 0;
    const struct pgm_iovec piece = { (void *)message, length };
    return report(pgm_send_end(&call, pgm_send_message(&call, &piece, length)), length, sent);
}

/* Goes on from messages[*done]. */
static int send_each(pgm_send_call *call, const struct pgm_iovec *messages, size_t count,
                     size_t *done)
{
    for (; *done < count; ++*done) {
        const struct pgm_iovec *message = &messages[*done];
        const int status = message->iov_base || message->iov_len == 0
                               ? pgm_send_message(call, message, message->iov_len)
                               : pgm_refuse("a message is NULL");
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        *done += pgm_source_extend_bundle(call->sock->source, message + 1, count - *done - 1);
    }
    return PGM_IO_STATUS_NORMAL;
}

int pgm_send_batch(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count, size_t *sent)
{
    size_t done = 0;
    pgm_send_call call;
    int status =
        messages || count == 0 ? pgm_send_begin(&call, sock) : pgm_refuse("the messages are NULL");
    if (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send_end(&call, send_each(&call, messages, count, &done));
    if (sent)
        *sent = done;
    return status;
}

static bool may_repeat(int status)
{
    return status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_RATE_LIMITED ||
           status == PGM_IO_STATUS_CONGESTION;
}

/* Tells a refused vector that is repeated from another one. */
static uint64_t fingerprint(const struct pgm_iovec *messages, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t length = messages[i].iov_len;
        hash = pgm_keyed_hash(hash + length, length > 0 ? messages[i].iov_base : "",
                              pgm_min(length, FINGERPRINT_BYTES));
    }
    return hash;
}

/* The caller is not told how many messages of a refused vector were taken, so the socket knows. */
static int send_vector(pgm_send_call *call, const struct pgm_iovec *messages, size_t count)
{
    pgm_sock_t *sock = call->sock;
    size_t done = sock->vector_done;
    if (done > 0 && (done >= count || fingerprint(messages, done) != sock->vector_fingerprint))
        done = 0;
    const int status = send_each(call, messages, count, &done);
    sock->vector_done = may_repeat(status) ? done : 0;
    sock->vector_fingerprint = fingerprint(messages, sock->vector_done);
    return status;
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
        status = send_vector(&call, pieces, count);
    if (!may_repeat(status))
        sock->vector_done = 0;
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
        const pgm_admission admission = pgm_sock_is_backed_up(sock)
                                            ? PGM_WAIT_FOR_OUTPUT
                                            : pgm_source_reserve(sock->source, length, buffer);
        if (admission == PGM_ADMITTED)
            break;
        status = pgm_send_make_way(&call, admission);
    }
    return pgm_send_end(&call, status);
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
    return pgm_send_end(&call, may_repeat(status) ? PGM_IO_STATUS_WOULD_BLOCK : status);
}
