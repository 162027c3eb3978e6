#include "protocol/receive/witness.h"

#include "protocol/receive/peer.h"

#define BACKOFF (100 * PGM_MS)

enum {
    STRETCH = 256, /* packets, between the two snapshots */
    LEAST_SILENCED = 8,
    /* A crybaby asks for a tenth of the stream, and for four times what others do. */
    STREAM_SHARE = 20,
    FACTOR = 4
};

static bool misses_the_same(const pgm_witness_counts *now, const pgm_witness_counts *then)
{
    const uint64_t silenced = now->silenced - then->silenced;
    return silenced >= pgm_max(LEAST_SILENCED, (now->packets - then->packets) / STREAM_SHARE) &&
           silenced >= (now->requested - then->requested) / 2 &&
           silenced >= (now->unneeded - then->unneeded) / FACTOR;
}

void pgm_peer_hear_inquiry(pgm_peer *peer)
{
    pgm_witness *witness = &peer->presence.witness;
    const struct pgm_source_stats *stats = peer->stats;
    const pgm_witness_counts now = { stats->data_packets, stats->naks_suppressed,
                                     stats->packets_requested, stats->duplicates };
    if (!(peer->spm.timing.flags & PGM_TIMING_ASKS_WITNESS))
        witness->answer_at = 0;
    else if (witness->answer_at == 0 &&
             (misses_the_same(&now, &witness->older) || misses_the_same(&now, &witness->newer)))
        witness->answer_at =
            peer->context->now + 1 + (uint64_t)(pgm_late_fraction(peer->context) * BACKOFF);
    if (now.packets - witness->newer.packets >= STRETCH) {
        witness->older = witness->newer;
        witness->newer = now;
    }
}
