/* Before a socket ends: what send calls accepted must not stay behind in it. */
#include "engine/keeper.h"

#define KERNEL_PATIENCE (100 * PGM_MS) /* for it to take one more packet */

/* The messages have no sequence numbers yet, so only an abort can tell receivers of them. */
static void give_up_backlog(pgm_sock_t *sock)
{
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
            "the stream is aborted, because it ends with accepted data still held back");
    pgm_source_abort(sock->source, 0);
    pgm_sock_transmit(sock, SIZE_MAX);
    pgm_sock_run(sock);
}

bool pgm_sock_await_backlog(pgm_sock_t *sock, bool is_patient)
{
    const pgm_context *context = &sock->context;
    const bool was_closing = sock->is_closing; /* another thread's close cuts this short */
    const uint64_t patience = pgm_max(pgm_source_send_patience(sock->source), KERNEL_PATIENCE);
    uint64_t seen_end = sock->source->txw.end;
    uint64_t limit = pgm_later(context->now, patience);
    /* At exit, another thread may close the socket during a wait. */
    while (pgm_sock_has_backlog(sock)) {
        const pgm_admission admission = pgm_sock_clear_way(sock);
        if (admission == PGM_WAIT_FOR_JOURNAL)
            pgm_keeper_write_now(sock, is_patient);
        pgm_sock_transmit(sock, SIZE_MAX);
        if (admission == PGM_ADMITTED)
            break;
        if (admission == PGM_WAIT_FOR_JOURNAL && !sock->journal_failure)
            continue;
        if (is_patient && (sock->source->txw.end != seen_end || admission == PGM_WAIT_FOR_RATE ||
                           admission == PGM_WAIT_FOR_RECEIVERS))
            limit = pgm_later(context->now, patience);
        seen_end = sock->source->txw.end;
        if (context->now >= limit || atomic_load(&sock->is_interrupted) ||
            sock->is_closing != was_closing) {
            give_up_backlog(sock);
            return false;
        }
        pgm_sock_wait(sock, false, context->now + PGM_REPORT_POLL);
        if (sock->source)
            pgm_sock_attend(sock);
    }
    return true;
}

void pgm_sock_send_held_data(pgm_sock_t *sock)
{
    if (!sock->source)
        return;
    pgm_sock_read_clock(sock);
    pgm_sock_await_backlog(sock, false);
    if (!sock->source)
        return;
    pgm_source_lift_pace(sock->source);
    if (sock->keeper)
        pgm_keeper_write_now(sock, false);
    pgm_sock_transmit_all(sock);
    /* An abort is announced after the data, which may have waited for the journal. */
    if (sock->keeper && sock->source->is_aborted)
        pgm_sock_run(sock);
    uint64_t seen_progress = 0;
    uint64_t limit = 0;
    while (sock->source && pgm_sock_is_short_of_buffers(sock) && pgm_sock_is_backed_up(sock)) {
        /* A link that owes copies to many hosts makes calls, although no more data leaves. */
        const uint64_t progress = sock->source->sent_end + sock->context.stats->send_calls;
        if (progress != seen_progress) {
            seen_progress = progress;
            limit = sock->context.now + KERNEL_PATIENCE;
        }
        /* Once interrupted, no wait sleeps. */
        if (sock->context.now >= limit || atomic_load(&sock->is_interrupted))
            break;
        pgm_sock_wait(sock, false, limit);
        if (sock->source)
            pgm_sock_step(sock);
    }
}
