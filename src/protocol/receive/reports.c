#include "protocol/receive/reports.h"

#include "protocol/receive/peer.h"

#define NEWS_DELAY (10 * PGM_MS)
#define LONGEST_NEWS_DELAY (50 * PGM_MS) /* well within what a source lets be on its way */
#define KEEPALIVE (500 * PGM_MS)
#define BACKLOG_INTERVAL (100 * PGM_MS)

enum {
    PACKETS_PER_REPORT = 256,
    BYTES_PER_REPORT = 512 << 10,
    FEWEST_PACKETS_PER_REPORT = 4,
    KEEPALIVES_PER_EVICT = 16,
    BACKLOG_GAPS = 16,
    MOST_KEPT_FOR_RESTART = 8192,
    LAST_WORDS = 8,
    LEAVING_COPIES = 4
};

bool pgm_peer_reports_progress(const pgm_peer *peer)
{
    return peer->context->config->flow && peer->spm.has_session &&
           (peer->life.is_chosen || !peer->context->config->chooses) &&
           peer->spm.session.flags & PGM_SESSION_FLOW && !peer->context->config->passive;
}

bool pgm_peer_may_be_waited_for(const pgm_peer *peer)
{
    const pgm_config *config = peer->context->config;
    return peer->spm.has_come ? pgm_peer_reports_progress(peer) : config->flow && !config->passive;
}

static void set_share(pgm_peer *peer, bool has_share)
{
    peer->receiver->sharers += (uint32_t)has_share - peer->reports.has_share;
    peer->reports.has_share = has_share;
}

void pgm_peer_return_share(pgm_peer *peer)
{
    set_share(peer, false);
}

static uint64_t capacity_of(const pgm_peer *peer)
{
    return pgm_rxw_capacity(&peer->window, pgm_max(peer->receiver->sharers, 1),
                            peer->delivery.assembly.count);
}

static bool holds_whole_stream(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    return peer->life.ending == PGM_BY_FIN && !peer->delivery.loss_causes &&
           peer->stats->data_packets >= window->end - peer->join.start;
}

/* A relay that restarts asks again for what its receivers lacked, which the source must still have.
 */
static uint64_t kept_for_restart(const pgm_peer *peer)
{
    const uint64_t trail = pgm_min(peer->edges.trail, peer->window.next);
    return pgm_min((peer->window.next - trail) / 2, MOST_KEPT_FOR_RESTART);
}

static bool awaits_verdict(const pgm_peer *peer)
{
    return peer->life.ending == PGM_BY_FIN &&
           (pgm_peer_feeds_relay(peer) ? peer->relayed.verdict == PGM_NO_VERDICT
                                       : peer->numbering.splicing == PGM_STILL_SPLICING);
}

static bool is_incomplete(const pgm_peer *peer)
{
    if (pgm_peer_feeds_relay(peer))
        return peer->relayed.verdict == PGM_NOT_ALL_DELIVERED;
    if (peer->numbering.splicing != PGM_NOT_SPLICED)
        return peer->numbering.splicing == PGM_SPLICED_PART;
    return !pgm_peer_began_at_first(peer) || peer->stats->packets_lost > 0;
}

static void add_progress(const pgm_peer *peer, pgm_packet *packet, uint8_t flags)
{
    const bool is_done =
        peer->life.is_over && peer->life.ending == PGM_BY_FIN && !awaits_verdict(peer);
    const bool holds_all =
        peer->context->is_lingering && holds_whole_stream(peer) &&
        (peer->numbering.splicing != PGM_STILL_SPLICING || pgm_peer_began_at_first(peer));
    packet->has |= PGM_HAS_PROGRESS;
    /* A message that has left the window to be next is still unread, if nobody will come for it. */
    const pgm_item *unread = flags & PGM_PROGRESS_LEAVING ? pgm_peer_peeked_message(peer) : NULL;
    packet->progress.next_sqn =
        (uint32_t)pgm_min(peer->window.next, unread ? unread->message.first_sqn : UINT64_MAX);
    packet->progress.window = (uint32_t)capacity_of(peer);
    if (pgm_peer_feeds_relay(peer) && !peer->life.is_over) {
        packet->progress.next_sqn -= (uint32_t)kept_for_restart(peer);
        packet->progress.window += (uint32_t)kept_for_restart(peer);
    }
    packet->progress.flags = (uint8_t)(flags | (is_done ? PGM_PROGRESS_DONE : 0) |
                                       (is_incomplete(peer) ? PGM_PROGRESS_INCOMPLETE : 0) |
                                       (holds_all ? PGM_PROGRESS_HOLDS_ALL : 0));
}

/* Nothing answers a report, so nothing would show that a path is dead on the way back. */
static void send_report(pgm_peer *peer, uint8_t flags)
{
    pgm_packet report;
    pgm_peer_begin_request(peer, &report, PGM_SPMR);
    if (pgm_peer_reports_progress(peer))
        add_progress(peer, &report, flags);
    /* Its outputs evict those who stall, so a relay that waits for them is not stalled itself. */
    if (peer->relayed.is_held ||
        (pgm_peer_feeds_relay(peer) && peer->life.is_over && awaits_verdict(peer)))
        peer->intake.turns++;
    pgm_peer_add_intake(peer, &report);
    pgm_peer_add_delivery(peer, &report);
    pgm_peer_post_on_all_paths(peer, &report);
    peer->reports.next = peer->window.next;
    peer->reports.intake = pgm_peer_intake(peer);
    peer->reports.sent_at = peer->context->now;
}

/* A source that limits its flight starts with a few packets, and doubles that as they arrive. */
static bool has_much_arrived(const pgm_peer *peer, const pgm_intake *intake)
{
    return peer->intake.tally_flags & PGM_TALLY_LIMITS_FLIGHT &&
           intake->arrived - peer->reports.intake.arrived >=
               pgm_clamp(peer->stats->data_packets / 8, FEWEST_PACKETS_PER_REPORT,
                         PACKETS_PER_REPORT);
}

static bool has_read_much(const pgm_peer *peer, uint64_t read)
{
    return read > 0 && (read >= pgm_min(capacity_of(peer) / 4, PACKETS_PER_REPORT) ||
                        read * peer->stats->largest_packet >= BYTES_PER_REPORT);
}

/* A crowd tells its news less often, or its reports would outnumber the data at any modest rate. */
static uint64_t news_delay(const pgm_peer *peer)
{
    const uint64_t receivers = UINT64_C(1) << (peer->intake.tally_flags >> PGM_TALLY_CROWD_SHIFT);
    return peer->life.ending == PGM_NOT_ENDING
               ? pgm_clamp(receivers * PGM_MS, NEWS_DELAY, LONGEST_NEWS_DELAY)
               : NEWS_DELAY;
}

bool pgm_peer_reports_sparingly(const pgm_peer *peer)
{
    return news_delay(peer) > NEWS_DELAY;
}

static void report_steadily(pgm_peer *peer)
{
    pgm_reports *reports = &peer->reports;
    const uint64_t now = peer->context->now;
    const bool is_finished =
        (peer->life.is_over && !awaits_verdict(peer)) || peer->life.ending == PGM_BY_ABSENCE;
    const pgm_intake intake = pgm_peer_intake(peer);
    const uint64_t read = peer->window.next - reports->next;
    const bool is_news = read > 0 || intake.passed != reports->intake.passed ||
                         intake.gains != reports->intake.gains || reports->sent_at == 0;
    set_share(peer, !is_finished && pgm_peer_reports_progress(peer));
    if (is_news)
        reports->at =
            pgm_min(reports->sent_at + news_delay(peer), reports->at ? reports->at : PGM_NEVER);
    if (!(reports->at && now >= reports->at) && !has_much_arrived(peer, &intake) &&
        !has_read_much(peer, read))
        return;
    const bool follows_pause = now > reports->sent_at + 2 * KEEPALIVE;
    send_report(peer, 0);
    /* News is soon repeated, because a source that missed it would be waiting. */
    const uint64_t keepalive =
        pgm_clamp(peer->context->config->evict / KEEPALIVES_PER_EVICT, NEWS_DELAY, KEEPALIVE);
    reports->interval =
        pgm_min(is_news ? news_delay(peer) * 5 / 2 : 2 * reports->interval, keepalive);
    /* After those, only an SPM draws another. A slow source sends few, so each draws several. */
    reports->last_words = is_finished && !follows_pause ? reports->last_words + 1 : 0;
    reports->at = reports->last_words >= LAST_WORDS ? 0 : now + reports->interval;
}

/* Those whose requests others made stay quiet, or a loss that all share would raise a storm. */
static void report_backlog(pgm_peer *peer)
{
    const pgm_gap *oldest = pgm_rxw_oldest_gap(&peer->window);
    peer->reports.at = 0;
    if (peer->window.gap_count >= BACKLOG_GAPS && peer->intake.has_tally && oldest->requests > 0 &&
        peer->context->now >=
            pgm_max(peer->reports.sent_at, peer->naks.asked_at) + BACKLOG_INTERVAL &&
        pgm_peer_intake(peer).passed != peer->reports.intake.passed)
        send_report(peer, 0);
}

void pgm_peer_run_reports(pgm_peer *peer)
{
    if (pgm_peer_gauge_is_due(peer))
        send_report(peer, 0);
    const bool is_followed = (peer->feedback.acks.is_acker || peer->gauge.is_followed) &&
                             peer->intake.has_tally &&
                             (peer->life.ending == PGM_NOT_ENDING || peer->window.gap_count > 0) &&
                             !peer->life.is_silent;
    if (peer->relayed.cut)
        peer->reports.at = 0;
    else if (pgm_peer_reports_progress(peer) || (is_followed && !pgm_peer_gauge_is_busy(peer)))
        report_steadily(peer);
    else
        report_backlog(peer);
    if (pgm_peer_take_parity_report(peer))
        send_report(peer, 0);
}

void pgm_peer_take_leave(pgm_peer *peer)
{
    /* A relay that stops is an outage, which the source's `evict` may outlast. */
    if (pgm_peer_feeds_relay(peer) && peer->life.is_chosen)
        return;
    if (peer->life.ending == PGM_BY_ABSENCE || peer->life.ending == PGM_BY_RST)
        return;
    if ((peer->feedback.acks.is_acker || peer->gauge.is_followed) && peer->spm.has_session &&
        peer->life.ending == PGM_NOT_ENDING) {
        pgm_packet ack;
        pgm_peer_begin_ack(peer, &ack);
        add_progress(peer, &ack, PGM_PROGRESS_LEAVING);
        pgm_peer_post(peer, &ack, 0);
    }
    for (int copy = 0; copy < LEAVING_COPIES && pgm_peer_reports_progress(peer); copy++)
        send_report(peer, PGM_PROGRESS_LEAVING);
}
