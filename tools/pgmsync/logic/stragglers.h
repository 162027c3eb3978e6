/* Finds the receivers that hold up a pass, and has the source go on without them.
 *
 * A source at the pace of its slowest receiver cannot see that the others could go faster, so it
 * tries: it excuses those that lag most, one and then twice as many at each look, but never over
 * half of those that need the pass. If the rate doubles, those who then fall behind stay excused
 * until the next pass. If not, all are heeded again, and they have lost nothing.
 * Does no I/O and reads no clock. */
#ifndef PGMSYNC_STRAGGLERS_H
#define PGMSYNC_STRAGGLERS_H

#include "campaign.h"

#include <pgm/stats.h>

typedef void excuser(void *owner, uint32_t receiver, bool is_excused);

struct stragglers {
    excuser *excuse;
    void *owner;
    GArray *on_trial;
    uint64_t looked_at;
    uint64_t packets; /* that the source had sent by then */
    uint64_t held_us;
    uint64_t chunk_bytes;
    uint32_t pass;
    double usual_rate; /* in packets a microsecond, before the trial */
    unsigned step;     /* looks since the trial began; 0 if there is none */
    unsigned last_step;
    uint64_t next_trial_at;
    uint64_t rest;
};

struct stragglers stragglers_new(excuser *excuse, void *owner);
void stragglers_free(struct stragglers *stragglers);

bool stragglers_are_due(const struct stragglers *stragglers, const struct campaign *campaign,
                        uint64_t now);

/* Sorts `receivers`, which are those of pgm_get_receivers(). */
void stragglers_look(struct stragglers *stragglers, const struct campaign *campaign,
                     const struct pgm_socket_stats *source, struct pgm_receiver_stats *receivers,
                     size_t count, uint64_t now);

#endif
