/* What a receiver learns from SPMs: the way back, the window's edges, restarts and endings. */
#ifndef PGM_PROTOCOL_RECEIVE_SPM_H
#define PGM_PROTOCOL_RECEIVE_SPM_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_spms_heard {
    bool has_come;
    bool has_session; /* the source runs pgmcast */
    pgm_session session;
    bool came_alone; /* the latest with OPT_TIMING, a while after the packet before it */
    bool has_timing;
    pgm_timing timing; /* zeros if not */
    uint64_t timed_at;
    uint64_t arrived_at;     /* earlier than that, if it waited in the socket through a pause */
    uint64_t woke_at;        /* from this process's latest pause */
    uint64_t called_since;   /* the first SPM of the last call, if that is on */
    uint64_t sent_per_heard; /* SPMs, in sixteenths */
    uint64_t end;            /* past the lead of the latest that was believed */
    bool follows_restart;
    uint32_t former_nonce; /* of the stream before a restart */
    uint32_t sqn;
    uint64_t at; /* when that number came */
} pgm_spms_heard;

/* Notes a pause of this process, if the peer's timer is long overdue. */
void pgm_peer_notice_pause(pgm_peer *peer);

/* If the SPM shows a restart, a new peer takes this one's place, and this one may be freed. */
void pgm_peer_take_spm(pgm_peer *peer, const pgm_packet *spm, const pgm_incoming *origin);

#endif
