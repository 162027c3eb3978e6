#include "protocol/send/ending.h"

#include "config/options.h"
#include "protocol/send/source.h"

#include <math.h>

#define SHORTEST_BEAT (50 * PGM_MS)
#define LONGEST_BEAT (2800 * PGM_MS) /* release 1.0.0 takes 3 s of silence for the end */
#define CALL_PAUSE (300 * PGM_MS)
#define FIN_TIME (30 * PGM_MS)
#define USUAL_ROUND (300 * PGM_MS) /* libzmq's receivers repeat a NAK within this */
#define LONGEST_BACKOFF PGM_SECOND
#define NEARBY (20 * PGM_MS)
#define SATELLITE_WAIT (900 * PGM_MS)
#define FARTHEST_WAIT (PGM_LONGEST_TRIP + 100 * PGM_MS)
#define LONGEST_ROUNDS (1800 * PGM_SECOND)
#define OUTAGE_WAIT (10 * PGM_SECOND)

enum {
    CALLS = 7,
    OPENING_TRIPS = 3, /* for a far receiver to subscribe, and then to ask */
    SPARE_BEATS = 4,
    SPM_SHARE = 3,        /* they take at most one part in this of the rate */
    BACKOFF_TRIPS = 24,   /* release 1.0.0 backs off for up to so many in a crowd */
    ROUNDS = 32,          /* of asking and repairing, on a path that loses half */
    WINDOWS_TO_REPAIR = 3 /* more than that goes to a path that takes nothing */
};

/* On a long path, an ending that drags on may mean that these SPMs are what fills the queue. */
uint64_t pgm_ending_beat(const pgm_source *source)
{
    const uint64_t reach = source->reach.longest;
    const uint64_t dragged = reach > CALL_PAUSE ? source->last_call.dragged : 0;
    const uint64_t copies = reach > PGM_LONGEST_TRIP ? pgm_max(source->audience.count, 1) : 1;
    const uint64_t for_path = pgm_max(reach * copies / 16, dragged / 32);
    return pgm_clamp(pgm_max(SPM_SHARE * pgm_spm_interval(source), for_path), SHORTEST_BEAT,
                     source->relief.pace ? PGM_LONGEST_SPM_SPACING : LONGEST_BEAT);
}

uint64_t pgm_ending_spare_spacing(const pgm_source *source)
{
    return SPARE_BEATS * (pgm_ending_beat(source) - SHORTEST_BEAT);
}

static bool is_linger_set(const pgm_config *config)
{
    return pgm_config_origin(config, PGM_SO_LINGER) > PGM_FROM_PROFILE;
}

bool pgm_ending_is_patient(const pgm_source *source)
{
    const pgm_config *config = source->context->config;
    return !is_linger_set(config) || config->linger > LONGEST_BEAT;
}

void pgm_ending_take(pgm_source *source, const pgm_packet *request)
{
    pgm_last_call *call = &source->last_call;
    const uint64_t now = source->context->now;
    if (request->has & PGM_HAS_ECHO) {
        if (request->echo.flags & PGM_ECHO_STAY)
            source->repairs.needed_at = now;
    } else if (request->type == PGM_NAK) {
        const uint64_t trip = request->has & PGM_HAS_RECEIVER
                                  ? pgm_min(request->receiver.round_trip_us, PGM_LONGEST_TRIP)
                                  : 0;
        call->deaf_asked_at = now;
        call->deaf_round =
            pgm_max(call->deaf_round,
                    USUAL_ROUND + 2 * trip + pgm_min(BACKOFF_TRIPS * trip, LONGEST_BACKOFF));
    }
}

void pgm_ending_note_return(pgm_source *source)
{
    if (source->fin_sent_at && source->context->now < source->fin_sent_at + OUTAGE_WAIT)
        source->last_call.down_at = source->context->now;
}

static bool has_repairs_to_send(const pgm_source *source)
{
    return source->repairs.staged_count > 0 || pgm_spread_is_unfinished(&source->spread) ||
           pgm_roster_has_requests(&source->roster);
}

/* A message leaves in one burst, however low the rate. A link that is only as fast as the rate
 * holds it, and all SPMs behind it, until then. A short round trip rules such a link out. */
static uint64_t drained_at(const pgm_source *source)
{
    return source->reach.longest > NEARBY
               ? (uint64_t)fmax(source->data_rate.paid_until, source->total_rate.paid_until)
               : 0;
}

static uint64_t call_begins_at(const pgm_source *source)
{
    return source->repairs.needed_at ? source->repairs.needed_at + CALL_PAUSE : 0;
}

static bool is_call_on(const pgm_source *source)
{
    return source->last_call.sent_at && source->last_call.follows == source->repairs.needed_at;
}

static bool is_call_complete(const pgm_source *source)
{
    return is_call_on(source) && source->last_call.length >= (CALLS - 1) * pgm_ending_beat(source);
}

/* A beat that grew after the call was complete would open it again. */
static void note_drag(pgm_source *source)
{
    pgm_last_call *call = &source->last_call;
    const uint64_t now = source->context->now;
    if (source->fin_sent_at && !is_call_complete(source))
        call->dragged += now - pgm_max(call->dragged_until, source->fin_sent_at);
    call->dragged_until = now;
}

/* Only SPMs that leave count, so a source that was paused or cut off does not wake up to leave. */
bool pgm_ending_call(pgm_source *source)
{
    pgm_last_call *call = &source->last_call;
    const pgm_context *context = source->context;
    note_drag(source);
    if (source->fin_sent_at == 0)
        call->repairs_before = context->stats->repairs_sent;
    else if (context->stats->link_down && context->now < source->fin_sent_at + OUTAGE_WAIT)
        call->down_at = context->now;
    if (source->fin_sent_at == 0 || source->is_aborted || has_repairs_to_send(source) ||
        context->now < call_begins_at(source))
        return false;
    const uint64_t beat = pgm_ending_beat(source);
    if (!is_call_on(source) || context->stats->link_down) {
        call->follows = source->repairs.needed_at;
        call->length = 0;
        call->sent_at = context->now;
    } else if (call->length < (CALLS - 1) * beat) {
        call->length += pgm_min(context->now - call->sent_at, beat);
        call->sent_at = context->now;
    }
    return true;
}

static uint64_t call_ends_at(const pgm_source *source)
{
    const pgm_last_call *call = &source->last_call;
    const uint64_t needed = (CALLS - 1) * pgm_ending_beat(source);
    if (is_call_complete(source))
        return call->sent_at;
    return pgm_max(source->context->now, call_begins_at(source)) + needed -
           (is_call_on(source) ? call->length : 0);
}

/* Nothing that the source has heard can rule out a receiver that is too far away to have answered.
 * It waits for the farthest, unless it knows whom to expect, or no router lets its packets pass. */
static uint64_t strangers_heard_at(const pgm_source *source)
{
    const pgm_config *config = source->context->config;
    const uint64_t reach = source->reach.longest;
    const bool is_brief = config->habits.ends_after_one_fin;
    uint64_t wait = FARTHEST_WAIT;
    if (pgm_addr_is_loopback(&source->context->addresses[0]) ||
        (config->audience && source->flow.confirmations >= config->audience))
        wait = 0;
    else if (config->ttl <= 1 && !config->unicast && !source->repairs.needed_at &&
             reach <= NEARBY && !is_linger_set(config))
        wait = is_brief && reach > 0 ? 0 : SATELLITE_WAIT;
    return pgm_max(source->spm.started_at, source->reach.stranger_at) + wait;
}

uint64_t pgm_source_quiet_at(const pgm_source *source)
{
    if (source->fin_sent_at == 0 || has_repairs_to_send(source))
        return PGM_NEVER;
    const pgm_last_call *call = &source->last_call;
    const bool is_brief = source->context->config->habits.ends_after_one_fin;
    const uint64_t announced = source->fin_sent_at + (is_brief ? 0 : FIN_TIME);
    if (source->data_sent_at == 0 || source->is_aborted)
        return announced;
    const uint64_t trip = pgm_reach_trip(source);
    const uint64_t needed_at = source->repairs.needed_at;
    /* For a libpgm program on a path that has lost nothing, the heartbeats were call enough. */
    const uint64_t called_at = is_brief && needed_at == 0
                                   ? source->data_sent_at + (CALLS - 1) * pgm_ending_beat(source)
                                   : call_ends_at(source);
    const bool may_be_deaf = call->deaf_asked_at && needed_at &&
                             call->deaf_asked_at + OUTAGE_WAIT > pgm_min(needed_at, announced);
    const uint64_t deaf_quiet_at =
        may_be_deaf ? pgm_max(source->data_sent_at, needed_at) + 2 * call->deaf_round : 0;
    return pgm_max(pgm_max(announced, pgm_max(called_at, drained_at(source)) + trip),
                   pgm_max(deaf_quiet_at, strangers_heard_at(source)));
}

bool pgm_source_is_needed(const pgm_source *source)
{
    return source->repairs.needed_at && source->context->now < call_begins_at(source) +
                                                                   2 * pgm_ending_beat(source) +
                                                                   source->reach.longest;
}

uint64_t pgm_source_send_patience(const pgm_source *source)
{
    const pgm_config *config = source->context->config;
    return is_linger_set(config) ? config->linger : pgm_max(config->linger, OUTAGE_WAIT);
}

uint64_t pgm_source_linger_end(const pgm_source *source, uint64_t began)
{
    const pgm_config *config = source->context->config;
    const struct pgm_socket_stats *stats = source->context->stats;
    if (is_linger_set(config) || source->fin_sent_at == 0)
        return pgm_later(began, pgm_source_send_patience(source));
    const uint64_t interval = pgm_repair_interval(source);
    const uint64_t round =
        2 * pgm_reach_trip(source) + interval + pgm_ending_beat(source) - SHORTEST_BEAT;
    const uint64_t repairs =
        pgm_min(stats->repairs_sent - source->last_call.repairs_before + stats->repairs_queued,
                WINDOWS_TO_REPAIR * (source->txw.end - source->txw.trail));
    const uint64_t from = pgm_max(pgm_max(began, pgm_max(source->fin_sent_at, drained_at(source))),
                                  source->last_call.down_at);
    const uint64_t opening_end = source->spm.started_at + OPENING_TRIPS * FARTHEST_WAIT;
    return pgm_max(pgm_later(from, config->linger) + pgm_min(ROUNDS * round, LONGEST_ROUNDS) +
                       repairs * interval + source->rations.late_time,
                   pgm_min(strangers_heard_at(source), opening_end));
}
