/* The receive path: reading the network when nothing is held, and waiting. */
#include "engine/delivery.h"

#include "engine/catching_up.h"

#define STEP_INTERVAL (PGM_MS / 2)

enum { TAKEN_PER_CLOCK = 16, MAX_STEPS = 64 };

/* Over ipc, a trial must last until a peer that slept has answered, or neither would ever spin. */
enum { LOCAL_SPIN_FACTOR = 3 };

static int take_next(pgm_sock_t *sock)
{
    if (!pgm_news_take(&sock->context.news, &sock->last_event)) {
        const pgm_item *item = pgm_receiver_peek(sock->receiver);
        if (!item->is_event)
            return PGM_IO_STATUS_NORMAL;
        sock->last_event = item->event;
        pgm_receiver_consume(sock->receiver);
    }
    if (sock->last_event.type != PGM_EVENT_LOSS)
        return PGM_IO_STATUS_EVENT;
    sock->repeats_reset = sock->config.abort_on_reset;
    return PGM_IO_STATUS_RESET;
}

static int idle_status(const pgm_sock_t *sock)
{
    return sock->source || sock->receiver->peers.heap.count > 0 ||
                   pgm_sock_deadline(sock) != PGM_NEVER
               ? PGM_IO_STATUS_TIMER_PENDING
               : PGM_IO_STATUS_WOULD_BLOCK;
}

/* A program that works through held messages must not starve the timers, nor let the kernel's
 * buffer overflow, which would bring it the next backlog. */
static void keep_up(pgm_sock_t *sock)
{
    if (sock->receiver->taken - sock->taken_at_clock < TAKEN_PER_CLOCK)
        return;
    sock->taken_at_clock = sock->receiver->taken;
    pgm_sock_read_clock(sock);
    if (sock->context.now < sock->stepped_at + STEP_INTERVAL)
        return;
    for (int step = 0; step < MAX_STEPS && pgm_sock_attend(sock); step++)
        continue;
}

/* Times what is about to be handed over, and drops it if it is too old. False if nothing is left.
 */
static bool check_age(pgm_sock_t *sock)
{
    if (!sock->context.needs_time_of_day || !sock->receiver)
        return true;
    pgm_sock_read_clock(sock);
    while (pgm_receiver_peeks_stale(sock->receiver))
        pgm_sock_skip_stale(sock);
    return pgm_sock_has_item(sock);
}

/* Reads until there is something, or the kernel has no more. */
static bool read_network(pgm_sock_t *sock)
{
    for (int step = 0; step < MAX_STEPS; step++) {
        const bool has_more = pgm_sock_attend(sock);
        if (pgm_sock_has_item(sock) && check_age(sock))
            return true;
        if (!has_more)
            break;
    }
    return false;
}

static uint64_t time_to_spin(const pgm_sock_t *sock)
{
    if (sock->world->is_simulated)
        return 0;
    if (!sock->config.spins_when_dense)
        return sock->config.busy_poll;
    return pgm_spinner_allowance(&sock->spinner) *
           (pgm_config_is_local(&sock->config) ? LOCAL_SPIN_FACTOR : 1);
}

/* NORMAL once there is an item. */
static int await_item(pgm_sock_t *sock, pgm_error_t **error)
{
    const pgm_config *config = &sock->config;
    const pgm_context *context = &sock->context;
    const uint64_t limit = config->timeout ? pgm_later(context->now, config->timeout) : PGM_NEVER;
    const uint64_t spin_until = pgm_later(context->now, time_to_spin(sock));
    while (context->now < limit && !pgm_sock_take_wake(sock, PGM_FD_WAKE_READER)) {
        bool was_signalled = false;
        sock->is_spinning = context->now < spin_until;
        if (sock->is_spinning) {
            pgm_sock_settle(sock);
            if (pgm_sock_watch_memory(sock) && pgm_sock_has_item(sock) && check_age(sock))
                return PGM_IO_STATUS_NORMAL;
            pgm_sock_give_way(sock);
        } else {
            pgm_sock_note_call(sock);
            was_signalled = pgm_sock_wait(sock, true, limit);
        }
        if (pgm_sock_is_stopping(sock))
            return PGM_IO_STATUS_EOF;
        if (read_network(sock))
            return PGM_IO_STATUS_NORMAL;
        if (was_signalled && config->habits.signal_ends_wait) {
            pgm_set_error(error, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_INTR,
                          "a signal interrupted the wait for a message");
            return PGM_IO_STATUS_ERROR;
        }
    }
    return idle_status(sock);
}

static int block(pgm_sock_t *sock, pgm_error_t **error)
{
    const uint64_t began = sock->context.now;
    const int status = await_item(sock, error);
    pgm_spinner_note(&sock->spinner, sock->context.now - began, !sock->is_spinning);
    sock->is_spinning = false;
    return status == PGM_IO_STATUS_NORMAL ? take_next(sock) : status;
}

int pgm_receive_await(pgm_sock_t *sock, int flags, pgm_error_t **error)
{
    pgm_sock_note_call(sock);
    if (pgm_sock_is_stopping(sock))
        return PGM_IO_STATUS_EOF;
    if (sock->receiver)
        pgm_receiver_reclaim(sock->receiver);
    if (pgm_sock_catching_up(sock))
        pgm_catching_up_reclaim(sock, !sock->repeats_reset);
    if (sock->repeats_reset) {
        sock->repeats_reset = sock->config.abort_on_reset;
        return PGM_IO_STATUS_RESET;
    }
    if (sock->receiver && pgm_sock_has_item(sock)) {
        keep_up(sock);
        if (check_age(sock))
            return take_next(sock);
    }
    if (read_network(sock))
        return take_next(sock);
    const bool blocks = !sock->config.nonblocking && !(flags & MSG_DONTWAIT);
    pgm_sock_note_idle(sock, blocks);
    if (!blocks)
        return idle_status(sock);

    sock->readers++;
    const int status = block(sock, error);
    if (--sock->readers == 0 && sock->is_closing)
        pthread_cond_broadcast(&sock->changed);
    return status;
}

int pgm_receive_fail_for_memory(pgm_error_t **error)
{
    pgm_set_error(error, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_NOMEM,
                  "no memory to hand over the message; repeat the call to try again");
    return PGM_IO_STATUS_ERROR;
}

int pgm_receive_end(pgm_sock_t *sock, int status)
{
    /* A program that keeps reading does better by itself than with the service thread's help. */
    if (sock->awaits_results && status == PGM_IO_STATUS_NORMAL) {
        sock->attended_at = sock->context.now;
        if (sock->service_stands_back && sock->is_behind && !pgm_sock_has_item(sock))
            pgm_sock_attend(sock);
    }
    if (status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_TIMER_PENDING)
        sock->has_shown_input = false;
    /* Reading may have called for a report to the source, or made room to ask it for more. */
    if (sock->receiver)
        pgm_receiver_peek(sock->receiver);
    if (sock->receiver && (pgm_chain_first(&sock->receiver->touched) ||
                           (pgm_sock_catching_up(sock) && pgm_catching_up_is_touched(sock)))) {
        pgm_sock_read_clock(sock);
        /* Timers that run on old news would ask again for repairs that the kernel holds. */
        if (sock->context.now >= sock->stepped_at + STEP_INTERVAL)
            pgm_sock_step(sock);
        else
            pgm_sock_run(sock);
    }
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    return status;
}
