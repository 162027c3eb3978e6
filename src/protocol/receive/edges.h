/* What packets claim about the source's window, its lead and its trail, and how much of that to
 * believe. What is believed extends the receive window, or gives up its oldest gaps. */
#ifndef PGM_PROTOCOL_RECEIVE_EDGES_H
#define PGM_PROTOCOL_RECEIVE_EDGES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pgm_peer pgm_peer;

typedef struct pgm_edges {
    uint64_t trail;
    uint64_t claimed_end; /* a far jump or an outage that only one packet has shown */
    uint64_t claimed_at;
    uint64_t timed_sqn; /* was the lead at that time; the trail will show how long it is kept */
    uint64_t timed_at;

    /* Numbers whose loss may be this host's own fault, for the report to say so */
    uint64_t kernel_drops_from;
    uint64_t kernel_drops_end;
    uint64_t overflow_end;
    uint64_t drops_checked_at; /* those that were noticed before this cost it nothing more */
    uint64_t end_checked_at; /* by new data or an SPM; a repair does not show what came after it */
} pgm_edges;

/* After an outage of over 2^31 packets, new numbers look like old ones. These read a number as a
 * whole lap ahead where no old one could come: on ODATA, if it is further behind than any path
 * delays a packet; as the end that the newest SPM shows, if an earlier SPM showed a later one. */
enum { PGM_MAX_OVERTAKEN = 1 << 24 };

static inline uint64_t pgm_unwrap_original(uint32_t wire_sqn, uint64_t window_end)
{
    return window_end - PGM_MAX_OVERTAKEN + (uint32_t)(wire_sqn - window_end + PGM_MAX_OVERTAKEN);
}

uint64_t pgm_peer_unwrap_lead(const pgm_peer *peer, uint32_t wire_end);

/* For each run: notes which gaps the kernel's latest drops can explain. */
void pgm_peer_check_kernel_drops(pgm_peer *peer);

/* Believes that the source has sent all below `end`, unless that is far ahead and unconfirmed. */
bool pgm_peer_believe(pgm_peer *peer, uint64_t end);

/* The same for a data packet; if it is believed, so is its trail. */
bool pgm_peer_believe_data(pgm_peer *peer, uint64_t sqn, uint32_t wire_trail);

/* Notes that all below `end` was sent and has not come. */
void pgm_peer_note_missing(pgm_peer *peer, uint64_t end);

/* Whether nothing from `end` on is known to have been sent. */
bool pgm_peer_is_at_end(const pgm_peer *peer, uint32_t end);

/* True if the source's trail has passed all that we hold. */
bool pgm_peer_is_outrun(const pgm_peer *peer, uint64_t trail);

/* Gives up what is missing below it. */
void pgm_peer_note_trail(pgm_peer *peer, uint64_t trail);

#endif
