/* The receive calls that libpgm lacks. */
#include "base/log.h"
#include "base/sized.h"
#include "engine/delivery.h"

int pgm_recv_batch(pgm_sock_t *sock, struct pgm_message *messages, size_t capacity, int flags,
                   size_t *count)
{
    if (!count)
        return pgm_refuse("the place for the count is NULL");
    *count = 0;
    if (!messages || capacity == 0)
        return pgm_refuse("there is no room for a message");
    if (flags & MSG_PEEK)
        return pgm_refuse("pgm_recv_batch() cannot leave messages unread; peek with pgm_recv()");
    if (!pgm_sock_enter_connected(sock))
        return PGM_IO_STATUS_ERROR;
    const int status = pgm_receive_await(sock, flags, NULL);
    if (status != PGM_IO_STATUS_NORMAL)
        return pgm_receive_end(sock, status);
    size_t taken = 0;
    for (const pgm_item *item; taken < capacity && (item = pgm_receive_peek(sock)) &&
                               (item->data || pgm_receiver_flatten(sock->receiver));) {
        taken += pgm_receiver_hand_over(sock->receiver, messages + taken, capacity - taken);
    }
    *count = taken;
    return pgm_receive_end(sock, taken > 0 ? status : pgm_receive_fail_for_memory(NULL));
}

bool pgm_get_message_info(const struct pgm_message *message, struct pgm_message_info *info,
                          size_t size)
{
    if (!message || !info)
        return pgm_fail("the message, or the place for its information, is NULL");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI has only an integer to keep it in */
    pgm_skb *first = (pgm_skb *)(uintptr_t)message->reserved;
    struct pgm_message_info whole = { 0 };
    if (first) {
        const pgm_facts facts = pgm_skb_message_facts(first, message->index);
        whole = (struct pgm_message_info){ pgm_skb_sent_ns(first, message->index),
                                           (const char *)facts.topic, facts.topic_length,
                                           facts.position, facts.stream };
    }
    pgm_copy_sized(info, size, &whole, sizeof whole);
    return true;
}

bool pgm_last_event(pgm_sock_t *sock, struct pgm_event *event)
{
    if (!event)
        return pgm_fail("the place for the event is NULL");
    if (!pgm_sock_enter(sock))
        return false;
    const bool has_event = sock->last_event.type != 0;
    if (has_event)
        *event = sock->last_event;
    pgm_sock_leave(sock);
    return has_event;
}

bool pgm_follow_source(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    if (!tsi)
        return pgm_fail("the source to follow is NULL");
    if (!pgm_sock_enter_receiver(sock))
        return false;
    const bool is_known = pgm_receiver_follow(sock->receiver, tsi);
    pgm_receive_end(sock, PGM_IO_STATUS_NORMAL);
    return is_known || pgm_fail("the socket knows of no such source, or ignores it");
}

bool pgm_ignore_source(pgm_sock_t *sock, const pgm_tsi_t *tsi)
{
    if (!tsi)
        return pgm_fail("the source to ignore is NULL");
    if (!pgm_sock_enter_receiver(sock))
        return false;
    const bool is_known = pgm_receiver_ignore(sock->receiver, tsi);
    pgm_sock_transmit(sock, 0);
    pgm_receive_end(sock, PGM_IO_STATUS_NORMAL);
    return is_known || pgm_fail("the socket knows of no such source");
}
