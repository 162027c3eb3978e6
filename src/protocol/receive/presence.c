#include "protocol/receive/presence.h"

#include "protocol/receive/peer.h"

#define REACH_MARGIN (40 * PGM_MS) /* a last call covers this much anyway */
#define GREETING_INTERVAL (100 * PGM_MS)
#define FRESH (30 * PGM_MS)

enum { MAX_GREETINGS = 5, MAX_PLEAS = 8 };

/* Clocks that disagree make a near source seem far, which costs a greeting and no more: the echo
 * in it gives the source the true round trip. */
static bool seems_out_of_reach(pgm_peer *peer, bool is_first)
{
    const pgm_context *context = peer->context;
    const pgm_timing *timing = &peer->spm.timing;
    const uint32_t wall_ms = (uint32_t)((context->now + context->wall_offset) / PGM_MS);
    const uint64_t delay = pgm_min(wall_ms - timing->wall_ms, timing->wall_ms - wall_ms) * PGM_MS;
    pgm_presence *presence = &peer->presence;
    presence->least_delay = is_first ? delay : pgm_min(presence->least_delay, delay);
    return delay + presence->least_delay > timing->reach_ms * PGM_MS / 4 * 5 + REACH_MARGIN;
}

void pgm_peer_take_timing(pgm_peer *peer, bool is_first)
{
    pgm_context *context = peer->context;
    pgm_presence *presence = &peer->presence;
    const uint8_t flags = peer->spm.timing.flags;
    if (context->config->passive)
        return;
    pgm_peer_hear_inquiry(peer);
    presence->is_called = flags & PGM_TIMING_LAST_CALL;
    const bool is_far = seems_out_of_reach(peer, is_first);
    pgm_nak_timing_guess(&peer->naks.timing, presence->least_delay);
    if (!(flags & PGM_TIMING_ASKS_ANYONE) && !(is_far && flags & PGM_TIMING_ASKS_FAR)) {
        presence->greet_at = 0;
        presence->greetings = 0;
    } else if (presence->greet_at == 0 && presence->greetings < MAX_GREETINGS) {
        presence->greet_at =
            context->now + 1 +
            (uint64_t)(pgm_late_fraction(context) * (double)context->config->spmr_backoff);
    }
}

static void speak(pgm_peer *peer, uint8_t flags)
{
    pgm_packet packet;
    pgm_peer_begin_request(peer, &packet, PGM_SPMR);
    packet.echo.flags = flags;
    pgm_peer_post(peer, &packet, 0);
}

/* A NAK that is about to leave, or has just left, is answer enough. On a long path the call goes on
 * for a round trip after the first answer, and a few of them will do. */
static void answer_call(pgm_peer *peer)
{
    pgm_presence *presence = &peer->presence;
    const pgm_timing *timing = &peer->spm.timing;
    const uint64_t now = peer->context->now;
    const pgm_gap *gap = pgm_rxw_oldest_gap(&peer->window);
    if (!gap || !pgm_rxw_has_room(&peer->window, gap->sqn) ||
        now < pgm_max(gap->found_at, peer->naks.asked_at) + FRESH)
        return;
    if (now >= presence->pleading_since + (timing->reach_ms + 2U * timing->beat_ms) * PGM_MS) {
        presence->pleading_since = now;
        presence->pleas = 0;
    }
    if (presence->pleas++ < MAX_PLEAS)
        speak(peer, PGM_ECHO_STAY);
}

void pgm_peer_run_presence(pgm_peer *peer)
{
    pgm_presence *presence = &peer->presence;
    if (presence->is_called)
        answer_call(peer);
    presence->is_called = false;
    if (presence->witness.answer_at && peer->context->now >= presence->witness.answer_at) {
        presence->witness.answer_at = 0;
        speak(peer, PGM_ECHO_WITNESS);
    }
    if (presence->greet_at == 0 || peer->context->now < presence->greet_at)
        return;
    pgm_paths_choose(&peer->paths, peer->context->now, presence->greetings > 0);
    speak(peer, 0);
    const uint64_t interval = pgm_max(GREETING_INTERVAL, peer->spm.timing.beat_ms * PGM_MS);
    presence->greet_at = ++presence->greetings < MAX_GREETINGS ? peer->context->now + interval : 0;
}

uint64_t pgm_peer_presence_deadline(const pgm_peer *peer)
{
    const uint64_t answer_at = peer->presence.witness.answer_at;
    return pgm_min(peer->presence.greet_at ? peer->presence.greet_at : PGM_NEVER,
                   answer_at ? answer_at : PGM_NEVER);
}
