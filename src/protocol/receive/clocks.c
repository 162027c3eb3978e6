#include "protocol/receive/clocks.h"

#include "protocol/receive/peer.h"

#define ONE_READ PGM_MS /* SPMs that waited together are one sample */
#define HOST_DELAY 100  /* what waking up may add to the way here */

enum { STRETCH = 8, TELLING_SAMPLES = 4 };

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

void pgm_peer_take_clock(pgm_peer *peer, const pgm_source_clock *told, const pgm_incoming *origin)
{
    pgm_context *context = peer->context;
    pgm_clocks *clocks = &peer->clocks;
    const uint64_t arrival =
        origin->arrival_ns ? origin->arrival_ns / 1000 : pgm_time_of_day(context);
    const int64_t transit = (int64_t)(arrival - told->time_ns / 1000);
    context->needs_time_of_day = context->needs_clock_state = true;
    clocks->source = told->state;
    if (clocks->samples == 0 || context->now >= clocks->sampled_at + ONE_READ) {
        if (clocks->samples % STRETCH == 0) {
            clocks->least_transit[1] = clocks->samples ? clocks->least_transit[0] : transit;
            clocks->least_transit[0] = transit;
        }
        clocks->samples++;
        clocks->sampled_at = context->now;
    }
    clocks->least_transit[0] = lesser(clocks->least_transit[0], transit);
}

bool pgm_peer_shares_clock(const pgm_peer *peer)
{
    return peer->clocks.source.host != 0 && peer->clocks.source.host == peer->context->clock.host;
}

uint32_t pgm_peer_clock_doubts(const pgm_peer *peer)
{
    const pgm_clocks *clocks = &peer->clocks;
    const pgm_nak_timing *timing = &peer->naks.timing;
    if (pgm_peer_shares_clock(peer))
        return 0;
    const int64_t transit = lesser(clocks->least_transit[0], clocks->least_transit[1]);
    const uint64_t trip = timing->round_trip.smoothed ? timing->round_trip.smoothed : timing->reach;
    const bool is_too_long = trip && clocks->samples >= TELLING_SAMPLES &&
                             transit > (int64_t)(trip + trip / 4 + HOST_DELAY);
    return (transit < 0 ? PGM_CLOCK_NEGATIVE_TIMES : 0U) |
           (is_too_long ? PGM_CLOCK_OVER_ROUND_TRIP : 0U) |
           (clocks->source.is_synchronised ? 0U : PGM_CLOCK_SOURCE_UNSYNCHRONISED) |
           (peer->context->clock.is_synchronised ? 0U : PGM_CLOCK_RECEIVER_UNSYNCHRONISED);
}
