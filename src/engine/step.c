/* The one service step, shared by the send calls, the receive calls and the GSource. */
#include "engine/sock.h"

enum { MAX_ROUNDS = 4 };

void pgm_sock_read_clock(pgm_sock_t *sock)
{
    pgm_transport *transport = sock->transport;
    const uint64_t now = sock->context.now = transport->ops->now(transport);
    if (sock->wall_read_at == 0 || now >= sock->wall_read_at + PGM_SECOND) {
        sock->context.wall_offset = transport->ops->wall_clock(transport) - now;
        sock->wall_read_at = now;
    }
}

void pgm_sock_run(pgm_sock_t *sock)
{
    pgm_context *context = &sock->context;
    if (sock->source && context->now >= pgm_sock_held_until(sock)) {
        if (sock->blockage == PGM_SENT && pgm_source_unsent(sock->source) > 0)
            pgm_batcher_timed_out(&sock->batcher);
        pgm_sock_transmit_all(sock);
    }
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (sock->source)
            pgm_source_run(sock->source);
        if (sock->receiver)
            pgm_receiver_run(sock->receiver);
        const bool may_have_more = context->outbox.count > PGM_OUTBOX_SIZE / 2;
        pgm_sock_transmit(sock, 0);
        if (!may_have_more || sock->blockage != PGM_SENT)
            break;
    }
}

bool pgm_sock_step(pgm_sock_t *sock)
{
    const pgm_incoming *datagrams = NULL;
    bool has_more = false;
    const size_t count = sock->transport->ops->receive(sock->transport, &datagrams, &has_more);
    pgm_sock_read_clock(sock);
    sock->stepped_at = sock->context.now;
    if (sock->receiver && sock->context.stats->kernel_drops != sock->kernel_drops) {
        sock->kernel_drops = sock->context.stats->kernel_drops;
        sock->receiver->kernel_dropped_at = sock->context.now;
    }
    for (size_t i = 0; i < count; i++)
        pgm_sock_take(sock, &datagrams[i]);
    pgm_sock_run(sock);
    return has_more;
}

bool pgm_sock_attend(pgm_sock_t *sock)
{
    const bool has_more = pgm_sock_step(sock);
    sock->attended_at = sock->context.now;
    return has_more;
}

uint64_t pgm_sock_deadline(const pgm_sock_t *sock)
{
    uint64_t deadline = sock->receiver ? pgm_receiver_deadline(sock->receiver) : PGM_NEVER;
    /* A budget runs out whether or not NAKs can leave. */
    if (sock->blockage != PGM_SENT)
        return sock->receiver && pgm_receiver_can_run(sock->receiver)
                   ? pgm_min(deadline, sock->retry_at)
                   : sock->retry_at;
    if (sock->source)
        deadline = pgm_min(deadline,
                           pgm_min(pgm_source_deadline(sock->source), pgm_sock_held_until(sock)));
    return deadline;
}
