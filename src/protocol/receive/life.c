#include "protocol/receive/life.h"

#include "config/options.h"
#include "protocol/receive/peer.h"

/* Three of the 30-second ambient SPMs that libpgm programs usually choose. */
#define DEFAULT_SILENCE (95 * PGM_SECOND)
#define SILENCE_AFTER_FIN (3 * PGM_SECOND)
#define SILENCE_BEFORE_CALL (11 * PGM_SECOND)
#define LONGEST_FIN_WAIT (20 * PGM_SECOND)
#define AUTO_EXPIRY (15 * PGM_SECOND)
#define LONGEST_EXPIRY (86400 * PGM_SECOND)
#define LINGER_MEMORY (60 * PGM_SECOND)
#define PROVEN_AFTER (500 * PGM_MS)

enum { PROVEN_AFTER_PACKETS = 32, SPMS_BEFORE_GONE = 16, CALLS_HEARD = 4 };

void pgm_peer_hear(pgm_peer *peer)
{
    peer->life.heard_at = peer->context->now;
    if (peer->life.is_silent || peer->life.ending == PGM_BY_ABSENCE) {
        if (peer->life.ending == PGM_BY_ABSENCE)
            pgm_peer_end(peer, PGM_NOT_ENDING);
        peer->life.is_silent = peer->life.has_heir = false;
        peer->stats->state = PGM_SOURCE_ACTIVE;
        pgm_peer_mark_ready(peer);
    }
    if (pgm_node_is_chained(&peer->entry.in_standing) && !peer->life.is_over &&
        (peer->life.heard_at >= peer->life.met_at + PROVEN_AFTER ||
         peer->stats->data_packets >= PROVEN_AFTER_PACKETS))
        pgm_node_remove(&peer->entry.in_standing);
}

void pgm_peer_end(pgm_peer *peer, pgm_ending ending)
{
    static const uint64_t states[] = { [PGM_NOT_ENDING] = PGM_SOURCE_ACTIVE,
                                       [PGM_BY_FIN] = PGM_SOURCE_ENDED,
                                       [PGM_BY_RST] = PGM_SOURCE_ABORTED,
                                       [PGM_BY_ABSENCE] = PGM_SOURCE_GONE };
    /* Its last word will never be confirmed now, and must not go unreported. */
    if (ending == PGM_BY_ABSENCE)
        pgm_peer_note_missing(peer, peer->edges.claimed_end);
    if (ending == PGM_BY_RST || ending == PGM_BY_ABSENCE)
        pgm_rxw_give_up_below(&peer->window, peer->window.end, PGM_LOSS_SOURCE_GONE);
    peer->life.ending = ending;
    peer->life.is_over = false;
    peer->stats->state = states[ending];
    pgm_node_remove(&peer->entry.in_standing);
    pgm_peer_mark_ready(peer);
    pgm_peer_touch(peer);
}

/* It keeps its place in the stream, so that stray or later packets are not delivered twice. */
void pgm_peer_retire(pgm_peer *peer)
{
    peer->life.is_over = true;
    peer->delivery.told_silent = peer->life.is_silent = peer->life.ending == PGM_BY_ABSENCE;
    peer->feedback.spmr.at = peer->presence.greet_at = 0;
    peer->reports.at = peer->context->now;
    pgm_peer_drop_parity(peer);
    pgm_rxw_clear(&peer->window);
    pgm_chain_append(&peer->receiver->peers.retired, &peer->entry.in_standing);
    if (peer->life.predecessor) /* only one that is ignored gets here ahead of its turn */
        peer->life.predecessor->life.successor = NULL;
    if (peer->life.successor) {
        peer->life.successor->life.predecessor = NULL;
        pgm_peer_mark_ready(peer->life.successor);
    }
    peer->life.predecessor = peer->life.successor = NULL;
    pgm_peer_touch(peer);
}

/* Of any packet, even one that told us nothing. */
static uint64_t last_word(const pgm_peer *peer)
{
    return pgm_max(peer->life.heard_at,
                   pgm_max(peer->paths.each[0].heard_at, peer->paths.each[1].heard_at));
}

/* One late SPM counts until the next, unless it was read with others, as after a pause of our own.
 * Until it has been answered, a receiver cannot tell a long queue from clocks that disagree. */
uint64_t pgm_peer_extra_patience(const pgm_peer *peer)
{
    const uint64_t known = pgm_crowding_patience(&peer->receiver->crowding);
    if (!peer->spm.came_alone)
        return known;
    const uint64_t delay = peer->presence.least_delay;
    const bool is_in_doubt = !peer->naks.timing.was_answered && peer->window.gap_count > 0 &&
                             delay > PGM_LONGEST_TRIP / 2 && delay <= PGM_LONGEST_QUEUE;
    return pgm_max(known,
                   pgm_time_to_get_through(peer->naks.timing.queued +
                                           (is_in_doubt ? delay - PGM_LONGEST_TRIP / 2 : 0)));
}

static uint64_t silence_of(const pgm_peer *peer)
{
    if (peer->context->config->silence)
        return peer->context->config->silence;
    return peer->spm.has_session
               ? pgm_max(peer->spm.session.ambient_ms * PGM_MS * 7 / 2, 50 * PGM_MS)
               : DEFAULT_SILENCE;
}

/* Unless the user says otherwise, a source that speaks rarely is not gone before it is silent. */
static uint64_t expiry_of(const pgm_peer *peer)
{
    const pgm_config *config = peer->context->config;
    const uint64_t silence = peer->spm.session.ambient_ms * PGM_MS * 7;
    const uint64_t least = config->peer_expiry ? config->peer_expiry : AUTO_EXPIRY;
    const bool is_fixed =
        config->peer_expiry && pgm_config_origin(config, PGM_SO_PEER_EXPIRY) != PGM_FROM_DEFAULT;
    return pgm_later(last_word(peer), is_fixed ? least
                                               : pgm_max(least, pgm_min(silence, LONGEST_EXPIRY)) +
                                                     pgm_peer_extra_patience(peer));
}

/* Silence is then more likely an outage than its leaving. */
static bool meant_to_stay(const pgm_peer *peer)
{
    const pgm_spms_heard *heard = &peer->spm;
    const bool has_called_enough =
        heard->timing.flags & PGM_TIMING_LAST_CALL && last_word(peer) == heard->timed_at &&
        heard->timed_at - heard->called_since >= CALLS_HEARD * heard->timing.beat_ms * PGM_MS;
    return heard->timing.flags & PGM_TIMING_STAYS && !has_called_enough;
}

/* A source that lingers repeats its FIN, of which a bad path brings only a few. Under flow control
 * it may stay for long. */
static uint64_t silence_after_fin(const pgm_peer *peer)
{
    const pgm_spms_heard *heard = &peer->spm;
    const uint64_t spacing =
        heard->timing.beat_ms * PGM_MS * pgm_max(heard->sent_per_heard, 16) / 16;
    const bool may_stay =
        heard->timing.flags & PGM_TIMING_STAYS || heard->session.flags & PGM_SESSION_FLOW;
    const uint64_t longest =
        pgm_max(LONGEST_FIN_WAIT, may_stay ? SPMS_BEFORE_GONE * heard->timing.beat_ms * PGM_MS : 0);
    return pgm_max(pgm_max(pgm_min(SPMS_BEFORE_GONE * spacing, longest),
                           meant_to_stay(peer) ? SILENCE_BEFORE_CALL : SILENCE_AFTER_FIN),
                   pgm_peer_reports_progress(peer) ? peer->context->config->evict : 0);
}

static bool lacks_data(const pgm_peer *peer)
{
    return peer->window.gap_count > 0 || peer->window.scanned < peer->window.end;
}

uint64_t pgm_peer_silent_for(const pgm_peer *peer)
{
    return peer->life.is_silent ? peer->context->now - last_word(peer) : 0;
}

bool pgm_peer_seems_gone(const pgm_peer *peer, uint64_t since)
{
    return peer->life.has_heir || pgm_peer_silent_for(peer) >=
                                      pgm_max(SILENCE_AFTER_FIN + pgm_peer_extra_patience(peer) / 4,
                                              (peer->context->now - since) / 2);
}

/* The heir may be another program, so what a paused source could still repair is waited for. */
static uint64_t gone_at(const pgm_peer *peer)
{
    return peer->life.has_heir && !lacks_data(peer) ? peer->context->now : expiry_of(peer);
}

uint64_t pgm_peer_life_deadline(const pgm_peer *peer)
{
    const uint64_t expiry = expiry_of(peer);
    if (peer->life.ending == PGM_NOT_ENDING)
        return peer->life.is_silent
                   ? gone_at(peer)
                   : pgm_min(expiry, pgm_later(peer->life.heard_at, silence_of(peer)));
    if (peer->life.ending == PGM_BY_FIN && lacks_data(peer))
        return pgm_min(expiry, pgm_later(last_word(peer),
                                         silence_after_fin(peer) + pgm_peer_extra_patience(peer)));
    const bool can_go = peer->life.is_over && peer->life.ending != PGM_BY_ABSENCE &&
                        !pgm_node_is_chained(&peer->in_ready);
    /* Forgotten while it still lingers, its repairs for others would pass for a new stream. */
    const uint64_t remembered = peer->spm.has_session ? peer->life.heard_at + LINGER_MEMORY : 0;
    return can_go ? pgm_max(expiry, remembered) : PGM_NEVER;
}

pgm_fate pgm_peer_run_life(pgm_peer *peer)
{
    const pgm_context *context = peer->context;
    if (context->now < pgm_peer_life_deadline(peer))
        return PGM_PEER_STAYS;
    if (peer->life.is_over)
        return PGM_PEER_CAN_BE_FORGOTTEN;
    pgm_peer_mark_ready(peer);
    if (peer->life.ending == PGM_BY_FIN) {
        pgm_rxw_give_up_below(&peer->window, peer->window.end, PGM_LOSS_SOURCE_GONE);
        return PGM_PEER_STAYS;
    }
    if (context->now >= gone_at(peer))
        return PGM_PEER_EXPIRED;
    peer->life.is_silent = true;
    peer->stats->state = PGM_SOURCE_SILENT;
    return PGM_PEER_FELL_SILENT;
}
