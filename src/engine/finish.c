/* Ending a stream, with a FIN and a while of repairs. */
#include "base/log.h"
#include "engine/keeper.h"
#include "engine/replay_server.h"

#include <glib.h>

/* Returns when to look again, or 0 once the wait is over, with its outcome in *is_served. */
static uint64_t review_linger(pgm_sock_t *sock, bool is_cut_short, bool *is_served)
{
    pgm_source *source = sock->source;
    const uint64_t now = sock->context.now;
    const bool is_replaying =
        sock->config.linger > 0 && now < pgm_replay_server_needed_until(sock->server);
    const bool awaits_readers =
        source->fin_sent_at
            ? !source->is_aborted && (pgm_flow_wait_for_end(&source->flow) || is_replaying)
            : sock->blockage == PGM_SENT &&
                  (source->pace.rate || pgm_spread_is_unfinished(&source->spread));
    const uint64_t quiet_at = pgm_source_quiet_at(source);
    *is_served = !awaits_readers && now >= quiet_at;
    if (awaits_readers)
        sock->linger_began = now;
    else if (*is_served)
        return 0;
    const uint64_t limit = pgm_source_linger_end(source, sock->linger_began);
    if (is_cut_short || (!awaits_readers && now >= limit)) {
        *is_served = !awaits_readers && quiet_at != PGM_NEVER && !pgm_source_is_needed(source);
        return 0;
    }
    return awaits_readers ? now + PGM_REPORT_POLL
                          : pgm_min(pgm_min(limit, quiet_at), now + PGM_REPORT_POLL);
}

static void begin_linger(pgm_sock_t *sock)
{
    pgm_source_finish(sock->source);
    if (sock->keeper)
        pgm_keeper_write_now(sock, true);
    if (sock->journal_failure && sock->source->tapped.written_end < sock->source->txw.end)
        pgm_source_abort(sock->source, 0);
    sock->context.is_lingering = true;
    sock->linger_began = sock->context.now;
}

static void conclude(pgm_sock_t *sock, bool is_all_in, bool is_served)
{
    sock->context.is_lingering = false;
    sock->is_finished = true;
    if (sock->keeper && !pgm_keeper_stop(sock))
        return;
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
}

bool pgm_sock_finish(pgm_sock_t *sock)
{
    if (sock->finish_failure)
        pgm_set_last_error(sock->finish_failure);
    if (sock->is_finished)
        return sock->finished_well;
    sock->refusal = PGM_ADMITTED;
    sock->can_resume = false;
    pgm_sock_read_clock(sock);
    const bool is_all_in = pgm_sock_await_backlog(sock, true);
    begin_linger(sock);
    const bool was_closing = sock->is_closing; /* another thread's close cuts this short */
    bool is_served;
    for (;;) {
        pgm_sock_transmit(sock, SIZE_MAX);
        pgm_sock_attend(sock);
        const uint64_t wake_at = review_linger(
            sock, atomic_load(&sock->is_interrupted) || sock->is_closing != was_closing,
            &is_served);
        if (wake_at == 0)
            break;
        pgm_sock_wait(sock, false, wake_at);
    }
    conclude(sock, is_all_in, is_served);
    if (!sock->finished_well && !sock->finish_failure)
        sock->finish_failure = g_strdup(pgm_last_error());
    return sock->finished_well;
}

void pgm_sock_work_on_finish(pgm_sock_t *sock)
{
    sock->refusal = PGM_ADMITTED;
    sock->can_resume = false;
    pgm_sock_read_clock(sock);
    if (sock->is_finished ||
        (pgm_sock_has_backlog(sock) && pgm_sock_clear_way(sock) != PGM_ADMITTED))
        return;
    if (!sock->context.is_lingering)
        begin_linger(sock);
    pgm_sock_transmit(sock, SIZE_MAX);
    pgm_sock_attend(sock);
    bool is_served;
    if (review_linger(sock, false, &is_served) == 0)
        conclude(sock, true, is_served);
}
