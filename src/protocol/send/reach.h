/* How far away a source's receivers are, and how fast the source can answer them.
 *
 * Each SPM carries the source's clock, and a request echoes it, so every request gives a round
 * trip. The longest is the reach. A receiver with nothing to ask for speaks only if nobody has yet,
 * or if it seems to be beyond the reach (receive/presence.h). */
#ifndef PGM_PROTOCOL_SEND_REACH_H
#define PGM_PROTOCOL_SEND_REACH_H

#include "base/numbers.h"
#include "protocol/send/reception.h"
#include "wire/packet.h"

typedef struct pgm_source pgm_source;

#define PGM_LONGEST_SPM_SPACING (60 * PGM_SECOND) /* that a slow path calls for */

enum { PGM_SPM_BYTES = 88 }; /* with the usual options */

enum { PGM_REPAIR_MARKS = 8 };

typedef struct pgm_reach {
    uint64_t longest; /* 0 until a receiver is heard */
    uint64_t measured_at;
    uint64_t former; /* the reach before it last shrank, and when that was */
    uint64_t shrunk_at;
    uint64_t stranger_at; /* when someone may last have begun to listen, at an unknown distance */
    uint32_t greetings;
    uint64_t awake_at;  /* when the source last ran */
    uint64_t paused_at; /* its latest pause lay between these two */
    uint64_t woke_at;
    struct {
        uint64_t tally; /* of the packets that had left before */
        uint64_t time;
    } marks[PGM_REPAIR_MARKS]; /* some recent repairs */
    unsigned newest_mark;
} pgm_reach;

typedef enum pgm_reach_news { PGM_NO_NEWS, PGM_TELL_SOON, PGM_TELL_AT_ONCE } pgm_reach_news;

/* Before each request and each run of the timers: one that is long overdue shows a pause. */
void pgm_reach_notice_pause(pgm_source *source);

/* How much of this request's round trip it may have spent waiting for a paused source. */
uint64_t pgm_reach_time_unread(const pgm_source *source, const pgm_packet *request);

/* Learns from any request, and says when the receivers should be told the reach. */
pgm_reach_news pgm_reach_take(pgm_source *source, const pgm_packet *request);

/* The longest round trip to allow for now. */
uint64_t pgm_reach_trip(const pgm_source *source);

/* How long after a repair this NAK can have crossed it on the way; 0 if it does not show. */
uint64_t pgm_reach_crossing(const pgm_source *source, const pgm_reception *asker,
                            const pgm_packet *nak);

/* A repair is about to leave. */
void pgm_reach_note_repair(pgm_source *source);

/* The time that the limits give to a usual repair, and to an SPM; 0 if there are none. */
uint64_t pgm_repair_interval(const pgm_source *source);
uint64_t pgm_spm_interval(const pgm_source *source);

/* The part of the latter that comes from the path, and holds whatever the user's timers are. */
uint64_t pgm_path_spacing(const pgm_source *source);

/* All of OPT_TIMING but what concerns the end of the stream. */
pgm_timing pgm_reach_describe(const pgm_source *source);

#endif
