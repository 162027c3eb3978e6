/* Stands in for the calls that cost.cpp repeats, so that only the callers' work is counted. */
#include <pgm/ext.h>

int pgm_send(pgm_sock_t *sock, const void *message, size_t length, size_t *sent)
{
    (void)sock, (void)message, (void)length, (void)sent;
    return PGM_IO_STATUS_NORMAL;
}

int pgm_send_messages(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count,
                      const struct pgm_send_info *info, size_t size, size_t *sent)
{
    (void)sock, (void)messages, (void)info, (void)size;
    *sent = count;
    return PGM_IO_STATUS_NORMAL;
}

int pgm_recv_batch(pgm_sock_t *sock, struct pgm_message *messages, size_t capacity, int flags,
                   size_t *count)
{
    (void)sock, (void)flags;
    messages[0].length = 1;
    *count = capacity;
    return PGM_IO_STATUS_NORMAL;
}
