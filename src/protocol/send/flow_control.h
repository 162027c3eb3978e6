/* The source's half of flow control. Congestion control sees the path but not the reader, so
 * receivers that want everything report how far they have read, and the source neither outruns
 * their windows nor drops what they have yet to read.
 *
 * One that holds the source up for `evict` without getting further is no longer waited for, until
 * it recovers. Getting further is storing a packet or taking a message, over a path that is not
 * hopeless. A stream opens with a roll call, in which the window keeps all it can, because the
 * first reports are still on their way. */
#ifndef PGM_PROTOCOL_SEND_FLOW_CONTROL_H
#define PGM_PROTOCOL_SEND_FLOW_CONTROL_H

#include "protocol/send/roster.h"
#include "protocol/send/transmit_window.h"

typedef struct pgm_flow_control {
    pgm_context *context;
    const pgm_txw *txw;
    const uint64_t *tally; /* the source's */
    uint64_t packet_time;  /* at the pace that relieves a swamped link; or 0 */
    uint64_t repair_time;  /* that the limits give to one repair */
    pgm_node readers;
    /* The least of the readers' marks. They only rise, so a stale value errs on the safe side and
     * the readers are walked only when it gets in the way. */
    uint64_t read_end;
    uint64_t room_end;
    uint64_t held_since;    /* 0 while the source is not waiting */
    uint32_t confirmations; /* readers that have had all of it */
    uint32_t failures;      /* readers that are not waited for, and lack part of the stream */

    uint64_t opened_at;
    uint64_t roll_call_ends;
    uint64_t roll_call_bytes;
    uint64_t guest_due_at; /* one that multicast does not reach will have reported by then */
    bool has_heard_reader;

    /* The stretch of time over which the rate is compared with `min-rate`. */
    uint64_t trial_began;
    uint64_t trial_bytes;
    uint64_t trial_held;
} pgm_flow_control;

void pgm_flow_init(pgm_flow_control *flow, pgm_context *context, const pgm_txw *txw,
                   const uint64_t *tally);
void pgm_flow_report(pgm_flow_control *flow, pgm_member *member, const pgm_packet *packet);

/* Stops waiting for a receiver at the program's word, or starts again. */
void pgm_flow_excuse(pgm_flow_control *flow, pgm_member *member, bool is_excused);

/* Stops waiting for a receiver that is known to be gone. */
void pgm_flow_lose(pgm_flow_control *flow, pgm_member *member);

/* Prolongs the roll call, if it is still on, for a receiver that has only now found the source. */
void pgm_flow_expect_stranger(pgm_flow_control *flow);

/* The oldest packet that a reader may need. A small window grows for the roll call, so that the
 * readers who have answered need not wait. */
static inline uint64_t pgm_flow_keep_from(const pgm_flow_control *flow)
{
    const pgm_txw *txw = flow->txw;
    if (flow->context->now >= flow->roll_call_ends)
        return flow->read_end;
    if (txw->bytes < flow->roll_call_bytes)
        return 0;
    /* Only the surplus goes, so that each block is used again while it is in the cache. */
    const uint64_t surplus = 1 + (txw->bytes - flow->roll_call_bytes) / PGM_TRASH_COARSE_STEP;
    return pgm_min(flow->read_end, txw->trail + surplus);
}

/* 0 if another packet may enter the window, else the latest time at which to ask again. */
uint64_t pgm_flow_wait(pgm_flow_control *flow);

/* The same for the end of the stream: 0 once no reader has anything left to confirm. */
uint64_t pgm_flow_wait_for_end(pgm_flow_control *flow);

#endif
