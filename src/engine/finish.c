/* Ending a stream, with a FIN and a while of repairs. */
#include "base/log.h"
#include "engine/keeper.h"

/* Reports can reach another thread, which has no way to wake this one. */
#define REPORT_POLL (20 * PGM_MS)

static bool linger(pgm_sock_t *sock)
{
    pgm_source *source = sock->source;
    const pgm_context *context = &sock->context;
    const bool was_closing = sock->is_closing; /* another thread's close cuts this short */
    uint64_t began = context->now;
    for (;;) {
        pgm_sock_transmit(sock, SIZE_MAX);
        pgm_sock_attend(sock);
        const bool awaits_readers =
            source->fin_sent_at ? !source->is_aborted && pgm_flow_wait_for_end(&source->flow)
                                : sock->blockage == PGM_SENT && source->pace.rate;
        const uint64_t quiet_at = pgm_source_quiet_at(source);
        if (awaits_readers)
            began = context->now;
        else if (context->now >= quiet_at)
            return true;
        const uint64_t limit = pgm_source_linger_end(source, began);
        if (atomic_load(&sock->is_interrupted) || (!awaits_readers && context->now >= limit) ||
            sock->is_closing != was_closing)
            return !awaits_readers && quiet_at != PGM_NEVER && !pgm_source_is_needed(source);
        const uint64_t poll_at = context->now + REPORT_POLL;
        pgm_sock_wait(sock, false,
                      awaits_readers ? poll_at : pgm_min(pgm_min(limit, quiet_at), poll_at));
    }
}

bool pgm_sock_finish(pgm_sock_t *sock)
{
    if (sock->is_finished)
        return sock->finished_well;
    sock->refusal = PGM_ADMITTED;
    sock->can_resume = false;
    pgm_sock_read_clock(sock);
    const bool is_all_in = pgm_sock_await_backlog(sock, true);
    pgm_source_finish(sock->source);
    if (sock->keeper)
        pgm_keeper_write_now(sock, true);
    if (sock->journal_failure && sock->source->tapped.written_end < sock->source->txw.end)
        pgm_source_abort(sock->source, 0);
    sock->context.is_lingering = true;
    const bool is_served = linger(sock);
    sock->context.is_lingering = false;
    sock->is_finished = true;
    if (sock->keeper && !pgm_keeper_stop(sock))
        return false;
    if (pgm_sock_seal_failure(sock))
        pgm_set_last_error(pgm_sock_seal_failure(sock));
    else if (pgm_sock_is_walled_in(sock))
        pgm_set_last_error("this host's own firewall refused the stream's packets on output");
    else if (!is_all_in || sock->source->fin_sent_at == 0 || sock->lost_data_to_mtu)
        pgm_set_last_error("the stream ended with data that the network would not take");
    else if (sock->source->flow.failures > 0)
        pgm_set_last_error("a receiver did not confirm the whole stream");
    else if (sock->context.stats->link_down && sock->source->data_sent_at >= sock->link_down_at &&
             !sock->source->flow.has_heard_reader)
        pgm_set_last_error("the link is down, so the end of the stream reached only this host");
    else if (!is_served)
        pgm_set_last_error("the stream ended while receivers still wanted repairs or had yet to "
                           "confirm it");
    else if (sock->source->is_aborted)
        pgm_set_last_error("the stream was aborted");
    else
        sock->finished_well = true;
    return sock->finished_well;
}
