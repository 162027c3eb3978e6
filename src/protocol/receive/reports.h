/* A receiver's reports: under flow control, how far it has read and how much it can hold; and
 * what it gets, also while congestion control follows it or it works off a backlog of requests. */
#ifndef PGM_PROTOCOL_RECEIVE_REPORTS_H
#define PGM_PROTOCOL_RECEIVE_REPORTS_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_reports {
    uint64_t at; /* when the next is due, or 0 */
    uint64_t sent_at;
    uint64_t interval;
    uint64_t next;       /* as last reported */
    pgm_intake intake;   /* likewise */
    uint64_t last_words; /* reports since the stream ended */
    bool has_share;      /* of the socket's memory */
} pgm_reports;

/* Whether both ends want flow control. */
bool pgm_peer_reports_progress(const pgm_peer *peer);

/* The same, or no SPM has yet said that the source is without flow control. */
bool pgm_peer_may_be_waited_for(const pgm_peer *peer);

/* Whether it is one of so many that its news can wait. */
bool pgm_peer_reports_sparingly(const pgm_peer *peer);

void pgm_peer_run_reports(pgm_peer *peer);

/* Tells a source that waits for this receiver, or follows it, to stop. */
void pgm_peer_take_leave(pgm_peer *peer);

/* Leaves the source's share of the memory to the others. */
void pgm_peer_return_share(pgm_peer *peer);

#endif
