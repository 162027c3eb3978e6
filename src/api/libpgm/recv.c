/* libpgm's receive calls. */
#include "base/log.h"
#include "engine/delivery.h"

#include <arpa/inet.h>

/* With no `reason`, pgm_last_error() has it. */
static int refuse(pgm_error_t **error, int code, const char *reason)
{
    if (reason)
        pgm_refuse(reason);
    pgm_explain_failure(error, PGM_ERROR_DOMAIN_RECV, code);
    return PGM_IO_STATUS_ERROR;
}

static void set_loss_error(const pgm_sock_t *sock, pgm_error_t **error)
{
    char text[400];
    pgm_set_error(error, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_CONNRESET, "%s",
                  pgm_event_describe(&sock->last_event, text, sizeof text));
}

/* The caller frees the report, but libzmq then reads it, so we too hold it until the next call. */
static int report_loss(pgm_sock_t *sock, struct pgm_msgv_t *entry, int flags, pgm_error_t **error)
{
    if (!(flags & MSG_ERRQUEUE)) {
        set_loss_error(sock, error);
        return PGM_IO_STATUS_RESET;
    }
    pgm_skb *skb = pgm_receiver_lend(sock->receiver, 0);
    if (!skb) {
        sock->repeats_reset = true;
        return pgm_receive_fail_for_memory(error);
    }
    skb->sock = sock;
    skb->tstamp = sock->last_event.time_us;
    skb->tsi = sock->last_event.tsi;
    skb->sequence = (uint32_t)pgm_min(sock->last_event.count, UINT32_MAX);
    entry->msgv_skb[0] = pgm_skb_get(skb);
    entry->msgv_len = 1;
    return PGM_IO_STATUS_RESET;
}

static bool copy_to_entry(pgm_sock_t *sock, const pgm_item *item, struct pgm_msgv_t *entry)
{
    const pgm_assembly *message = &item->message;
    entry->msgv_len = 0;
    for (size_t at = 0; at < item->length || entry->msgv_len == 0;) {
        const size_t length = pgm_min(item->length - at, UINT16_MAX);
        pgm_skb *skb = pgm_receiver_lend(sock->receiver, length);
        if (!skb)
            return false;
        memcpy(skb->head, item->data + at, length);
        pgm_skb_set_payload(skb, 0, length);
        skb->sock = sock;
        skb->tstamp = message->parts[0]->tstamp;
        skb->tsi = item->tsi;
        skb->sequence = (uint32_t)message->first_sqn;
        entry->msgv_skb[entry->msgv_len++] = skb;
        at += length;
    }
    return true;
}

/* A message that is part of a bundle, or was too long to keep in its packets, is copied. So is one
 * that stays, because the socket may drop it while the program looks. */
static bool fill_entry(pgm_sock_t *sock, const pgm_item *item, bool stays, struct pgm_msgv_t *entry)
{
    const pgm_assembly *message = &item->message;
    if (stays || item->bundled > 0 || message->is_copy)
        return pgm_receiver_flatten(sock->receiver) && copy_to_entry(sock, item, entry);
    entry->msgv_len = message->count;
    memcpy(entry->msgv_skb, message->parts, message->count * sizeof(pgm_skb *));
    return true;
}

static bool fits_in_entry(const pgm_item *item)
{
    return item->length <= PGM_MAX_VECTOR_MESSAGE;
}

static int fill_entries(pgm_sock_t *sock, struct pgm_msgv_t *entries, size_t count, bool peeks,
                        size_t *received, pgm_error_t **error)
{
    size_t taken = 0;
    size_t bytes = 0;
    const pgm_item *item = NULL;
    while (taken < count && (item = pgm_receive_peek(sock)) && fits_in_entry(item) &&
           fill_entry(sock, item, peeks, &entries[taken])) {
        bytes += item->length;
        taken++;
        if (peeks)
            break;
        pgm_receiver_consume(sock->receiver);
    }
    if (taken < count)
        entries[taken].msgv_len = 0;
    if (taken == 0 && item && !fits_in_entry(item)) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_RANGE,
                      "a message of %zu bytes does not fit a struct pgm_msgv_t; read it with "
                      "pgm_recv() or pgm_recv_batch(), or lower `max-message`",
                      item->length);
        return PGM_IO_STATUS_ERROR;
    }
    if (taken == 0)
        return pgm_receive_fail_for_memory(error);
    if (received)
        *received = bytes;
    return PGM_IO_STATUS_NORMAL;
}

int pgm_recvmsgv(pgm_sock_t *sock, struct pgm_msgv_t *messages, size_t count, int flags,
                 size_t *received, pgm_error_t **error)
{
    if (!messages || count == 0)
        return refuse(error, PGM_ERROR_INVAL, "there is no room for a message");
    if (!pgm_sock_enter_connected(sock))
        return refuse(error, PGM_ERROR_BADF, NULL);
    int status = pgm_receive_await(sock, flags, error);
    if (status == PGM_IO_STATUS_NORMAL)
        status = fill_entries(sock, messages, count, flags & MSG_PEEK, received, error);
    else if (status == PGM_IO_STATUS_RESET)
        status = report_loss(sock, messages, flags, error);
    return pgm_receive_end(sock, status);
}

int pgm_recvmsg(pgm_sock_t *sock, struct pgm_msgv_t *message, int flags, size_t *received,
                pgm_error_t **error)
{
    return pgm_recvmsgv(sock, message, 1, flags, received, error);
}

static size_t copy_out(const pgm_item *item, uint8_t *buffer, size_t size)
{
    const size_t length = pgm_min(item->length, size);
    for (size_t done = 0, part = 0; done < length; part++) {
        pgm_skb *skb = item->message.parts[part];
        const size_t step = item->data ? length : pgm_min(pgm_notes(skb)->length, length - done);
        memcpy(buffer + done, item->data ? item->data : pgm_skb_payload(skb), step);
        done += step;
    }
    return length;
}

static void note_cut(pgm_sock_t *sock, size_t length, size_t size)
{
    sock->context.stats->messages_truncated++;
    char text[100];
    (void)snprintf(text, sizeof text, "a message of %zu bytes was cut to fit a buffer of %zu",
                   length, size);
    pgm_set_last_error(text);
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION, "%s", text);
}

int pgm_recvfrom(pgm_sock_t *sock, void *buffer, size_t size, int flags, size_t *received,
                 struct pgm_sockaddr_t *from, socklen_t *from_length, pgm_error_t **error)
{
    if (!buffer && size > 0)
        return refuse(error, PGM_ERROR_INVAL, "the buffer is NULL");
    if (from && from_length && *from_length != sizeof *from)
        return refuse(error, PGM_ERROR_INVAL,
                      "the place for the source is not a struct pgm_sockaddr_t");
    if (!pgm_sock_enter_connected(sock))
        return refuse(error, PGM_ERROR_BADF, NULL);
    const int status = pgm_receive_await(sock, flags, error);
    if (status == PGM_IO_STATUS_RESET)
        set_loss_error(sock, error);
    if (status != PGM_IO_STATUS_NORMAL)
        return pgm_receive_end(sock, status);

    const pgm_item *item = pgm_receiver_peek(sock->receiver);
    const size_t length = copy_out(item, buffer, size);
    if (received)
        *received = flags & MSG_TRUNC ? item->length : length;
    if (from)
        *from = (struct pgm_sockaddr_t){ ntohs(sock->context.port),
                                         { item->tsi.gsi, ntohs(item->tsi.sport) } };
    if (flags & MSG_PEEK)
        return pgm_receive_end(sock, status);
    if (length < item->length)
        note_cut(sock, item->length, size);
    pgm_receiver_consume(sock->receiver);
    return pgm_receive_end(sock, status);
}

int pgm_recv(pgm_sock_t *sock, void *buffer, size_t size, int flags, size_t *received,
             pgm_error_t **error)
{
    return pgm_recvfrom(sock, buffer, size, flags, received, NULL, NULL, error);
}
