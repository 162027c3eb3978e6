#include "protocol/send/spread.h"

#include "base/fan_out.h"
#include "protocol/send/source.h"

#include <math.h>
#include <stdlib.h>

#define LOSS_MEMORY (60 * PGM_SECOND)
#define LONGEST_AT_RATE 200e3 /* with no pace, receivers expect repairs without delay */
#define HASTE 0.9             /* so that a round is over before the next */

enum { SLICE_BYTES = 3000 }; /* any queue holds two packets */

void pgm_spread_free(pgm_spread *spread)
{
    free(spread->bytes);
}

static double time_per_destination(const pgm_source *source)
{
    const pgm_spread *spread = &source->spread;
    const double bytes = (double)spread->round_bytes;
    const double at_rate =
        fmax(source->data_rate.us_per_unit, source->total_rate.us_per_unit) * bytes;
    const double time =
        fmax(source->pace.bucket.us_per_unit * bytes, fmin(at_rate, LONGEST_AT_RATE));
    return source->is_unpaced ? 0 : HASTE * time / (double)spread->destinations;
}

/* As many as would leave together anyway, in a paced multicast stream of the same total rate. */
static size_t next_slice(const pgm_source *source, uint64_t elapsed)
{
    const pgm_spread *spread = &source->spread;
    const size_t left = spread->destinations - spread->served;
    const double each = time_per_destination(source);
    const double span = (double)pgm_clamp(elapsed, PGM_BUCKET_ADVANCE_US, PGM_PACE_DEPTH_US);
    if (each * (double)left <= span)
        return left;
    return pgm_clamp(pgm_max((uint64_t)(span / each), SLICE_BYTES / spread->round_bytes), 1, left);
}

static bool has_copies(const pgm_outgoing *packet)
{
    return !packet->to && !(packet->flags & PGM_OUT_GROUP_ONLY);
}

bool pgm_spread_is_overtaken(const pgm_source *source, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (has_copies(&source->collected[i]))
            return true;
    }
    return false;
}

static void address(const pgm_spread *spread, pgm_outgoing *packet)
{
    packet->needed_by = (uint16_t)((spread->first + spread->served) % spread->destinations + 1);
    packet->copies = (uint16_t)spread->slice;
}

static bool make_room(pgm_spread *spread)
{
    if (spread->capacity >= spread->round_bytes)
        return true;
    free(spread->bytes);
    spread->bytes = malloc(spread->round_bytes);
    spread->capacity = spread->bytes ? spread->round_bytes : 0;
    return spread->bytes != NULL;
}

static bool is_wanted(const pgm_source *source)
{
    const uint64_t needed_at = source->repairs.needed_at;
    return source->pace.rate || (needed_at && source->context->now < needed_at + LOSS_MEMORY);
}

void pgm_spread_plan(pgm_source *source, size_t count)
{
    pgm_spread *spread = &source->spread;
    spread->slice = spread->slice_sent = spread->served = spread->round_bytes = 0;
    spread->destinations = source->audience.count;
    if (count > PGM_MAX_SPREAD_PACKETS || !is_wanted(source))
        return;
    const pgm_outgoing *leader = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!has_copies(&source->collected[i]))
            continue;
        leader = leader ? leader : &source->collected[i];
        spread->round_bytes += source->context->ip_overhead + source->collected[i].length;
    }
    const size_t slice = leader ? next_slice(source, 0) : spread->destinations;
    if (slice == spread->destinations || !make_room(spread))
        return;
    spread->first = pgm_fan_out_first(&spread->turn, spread->destinations, leader);
    spread->slice = slice;
    for (size_t i = 0; i < count; i++)
        address(spread, &source->collected[i]);
}

static void end_slice(pgm_source *source)
{
    pgm_spread *spread = &source->spread;
    spread->served += spread->slice;
    spread->served_at = source->context->now;
    spread->last_slice = spread->slice;
    spread->slice = spread->slice_sent = 0;
    if (spread->served < spread->destinations)
        return;
    spread->count = 0;
    spread->is_awaited = false;
}

void pgm_spread_begin(pgm_source *source, size_t count)
{
    pgm_spread *spread = &source->spread;
    spread->before = pgm_spread_progress(source);
    uint8_t *next = spread->bytes;
    for (size_t i = 0; i < count; i++) {
        if (!has_copies(&source->collected[i]))
            continue;
        pgm_outgoing *kept = &spread->packets[spread->count++];
        *kept = source->collected[i];
        kept->bytes = memcpy(next, kept->bytes, kept->length);
        kept->flags |= PGM_OUT_COPIES_ONLY | PGM_OUT_LATER_COPIES;
        next += kept->length;
    }
    end_slice(source);
    /* A repair would hurry the round into a burst, which draws more repairs. */
    if (source->pace.rate == 0 && pgm_spread_is_unfinished(spread) &&
        count > pgm_source_staged_repairs(source) &&
        spread->served_at >= spread->holds_repairs_until)
        spread->holds_repairs_until = spread->served_at + (uint64_t)(time_per_destination(source) *
                                                                     (double)spread->destinations);
}

uint64_t pgm_spread_deadline(const pgm_source *source)
{
    const pgm_spread *spread = &source->spread;
    if (!pgm_spread_is_unfinished(spread))
        return PGM_NEVER;
    return spread->served_at +
           (uint64_t)(time_per_destination(source) * (double)spread->last_slice);
}

const pgm_outgoing *pgm_spread_collect(pgm_source *source, bool is_hurried, size_t *count)
{
    pgm_spread *spread = &source->spread;
    const uint64_t now = source->context->now;
    if (!pgm_spread_is_unfinished(spread) || (!is_hurried && now < pgm_spread_deadline(source)))
        return NULL;
    if (spread->slice_sent == 0)
        spread->slice = is_hurried ? spread->destinations - spread->served
                                   : next_slice(source, now - spread->served_at);
    uint8_t *bytes = spread->bytes;
    for (size_t i = 0; i < spread->count; bytes += spread->packets[i++].length) {
        address(spread, &spread->packets[i]);
        /* Or the wait here would pass for a queue on the path. */
        if (source->congestion)
            pgm_packet_restamp(bytes, spread->packets[i].length, (uint32_t)now);
    }
    *count = spread->count - spread->slice_sent;
    return &spread->packets[spread->slice_sent];
}

void pgm_spread_sent(pgm_source *source, size_t count)
{
    pgm_spread *spread = &source->spread;
    spread->slice_sent += count;
    if (spread->slice_sent == spread->count)
        end_slice(source);
}

pgm_progress_mark pgm_spread_progress(const pgm_source *source)
{
    if (pgm_spread_is_unfinished(&source->spread))
        return source->spread.before;
    return (pgm_progress_mark){ source->sent_end, source->tally,
                                pgm_labels_first_unsent_position(source) };
}
