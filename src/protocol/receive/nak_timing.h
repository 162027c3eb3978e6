/* How long a receiver waits before it asks for a repair, and then for the answer.
 *
 * The back-off starts long enough for a huge group and shrinks to a multiple of the round trip that
 * depends on how many receivers the source hears from. It is drawn with an exponential bias towards
 * its end, so that of thousands who share a loss only a handful are early. A timer that the
 * program sets is used as it is. */
#ifndef PGM_PROTOCOL_RECEIVE_NAK_TIMING_H
#define PGM_PROTOCOL_RECEIVE_NAK_TIMING_H

#include "protocol/context.h"
#include "protocol/round_trip.h"

#define PGM_LONGEST_QUEUE (300 * PGM_SECOND)

typedef struct pgm_nak_timing {
    pgm_round_trip round_trip;
    pgm_round_trip repair_lag; /* from an NCF to its repair */
    uint64_t caution;          /* what is left of `first-backoff` */
    uint64_t timeout;
    uint64_t reach;           /* the longest round trip that the source knows of; 0 for none */
    uint64_t repair_interval; /* at the source's rate, if it has said */
    /* How long SPMs wait in queues on the way, by how much later they come than the quickest. */
    uint64_t queued;
    uint64_t steady_queued; /* seen twice, so not the work of a pause of our own */
    uint32_t least_offset;  /* of our clock from the source's */
    uint64_t clock_heard_at;
    uint64_t reordering;    /* how late original data has come */
    uint64_t window_lasts;  /* the source's, once it is full; else 0 */
    double spread;          /* grows while the source hears duplicate NAKs */
    uint64_t unanswered_at; /* when a first request last drew no NCF; 0: never */
    uint32_t crowd;
    bool was_answered; /* ever; until then nothing is known of the path */
    bool had_repair;   /* since the last time-out */
} pgm_nak_timing;

void pgm_nak_timing_init(pgm_nak_timing *timing, const pgm_config *config);

/* A first request was answered after `elapsed`; or was not answered in time. */
void pgm_nak_timing_answered(pgm_nak_timing *timing, uint64_t elapsed);
void pgm_nak_timing_timed_out(pgm_nak_timing *timing);

/* A request that had been repeated was answered, `elapsed` after the first. */
void pgm_nak_timing_answered_late(pgm_nak_timing *timing, uint64_t elapsed);

/* True if a repair that took this long tells of the source's queue, and not of the path. */
bool pgm_nak_waited_its_turn(const pgm_nak_timing *timing, uint64_t elapsed);

/* A gap was filled by its original, this late; or by a repair. */
void pgm_nak_timing_reordered(pgm_nak_timing *timing, uint64_t lateness);
void pgm_nak_timing_repaired(pgm_nak_timing *timing);

void pgm_nak_timing_hear(pgm_nak_timing *timing, const pgm_session *session);
void pgm_nak_timing_hear_pace(pgm_nak_timing *timing, const pgm_timing *told, uint64_t now);

/* Before any answer: the wall clocks suggest that an SPM takes this long to come. */
void pgm_nak_timing_guess(pgm_nak_timing *timing, uint64_t delay);

/* To tell the source; 0 if not known. A short queue is too little of the path to stand for it. */
static inline uint64_t pgm_nak_round_trip(const pgm_nak_timing *timing)
{
    return pgm_max(timing->round_trip.smoothed,
                   timing->steady_queued > PGM_SECOND ? timing->steady_queued : 0);
}

/* The longest that an answer can take, as the path is now. */
static inline uint64_t pgm_nak_answer_time(const pgm_nak_timing *timing)
{
    return pgm_max(timing->timeout, timing->steady_queued + timing->steady_queued / 4);
}

/* From 0 to 1, with that bias. */
double pgm_late_fraction(pgm_context *context);

uint64_t pgm_nak_backoff_limit(const pgm_nak_timing *timing, const pgm_config *config);
uint64_t pgm_nak_backoff(const pgm_nak_timing *timing, pgm_context *context);

/* Whether to send a NAK twice. That is for a long path with room to spare, where the NAK repeats a
 * request or others have lately been lost. */
bool pgm_nak_wants_twin(const pgm_nak_timing *timing, bool is_repeat, uint64_t now);

/* The wait for a repair that the source has confirmed, going by how soon others have followed their
 * NCFs. PGM_NEVER if that is not known. */
uint64_t pgm_nak_repair_patience(const pgm_nak_timing *timing);

/* The wait for an answer about a gap of this age; `fixed` is the program's own, or 0. */
uint64_t pgm_nak_patience(const pgm_nak_timing *timing, uint64_t fixed, uint64_t age,
                          bool is_hurried);

#endif
