/* When a source that has sent its FIN may leave.
 *
 * Once nobody has wanted a repair for a moment, its SPMs carry a last call. A receiver that still
 * lacks data answers that, whatever its own timers are, and the call is off. The source leaves
 * when several calls in a row, and then a round trip to the farthest receiver, brought no answer.
 * It also stays for those who cannot have been heard yet, and for those who do not know the call.
 */
#ifndef PGM_PROTOCOL_SEND_ENDING_H
#define PGM_PROTOCOL_SEND_ENDING_H

#include "wire/packet.h"

typedef struct pgm_source pgm_source;

typedef struct pgm_last_call {
    uint64_t follows;        /* the time of the need that it comes after */
    uint64_t length;         /* the time that its SPMs have covered */
    uint64_t sent_at;        /* of the latest SPM that counted */
    uint64_t deaf_asked_at;  /* the latest NAK of a receiver that does not know the call */
    uint64_t deaf_round;     /* how long such a receiver may take to ask again */
    uint64_t down_at;        /* when a link last kept the FIN from someone */
    uint64_t dragged;        /* the time since the FIN for which no call stood complete */
    uint64_t dragged_until;  /* the latest SPM */
    uint64_t repairs_before; /* the count when the FIN was first sent */
} pgm_last_call;

/* The interval that the SPMs which end a stream settle to. */
uint64_t pgm_ending_beat(const pgm_source *source);

/* The time to leave between packets that a slow path can do without; 0 on a fast one. */
uint64_t pgm_ending_spare_spacing(const pgm_source *source);

/* Whether `linger` lets it stay for longer than receivers would otherwise wait in silence. */
bool pgm_ending_is_patient(const pgm_source *source);

/* Learns from any request. */
void pgm_ending_take(pgm_source *source, const pgm_packet *request);

/* A receiver asks for repairs after a silence, or for the first time. */
void pgm_ending_note_return(pgm_source *source);

/* For an SPM that is being sent: whether it is a last call. Counts it if so. */
bool pgm_ending_call(pgm_source *source);

/* After pgm_source_finish(): when the source may leave if nobody speaks; PGM_NEVER while it has
 * something to send. */
uint64_t pgm_source_quiet_at(const pgm_source *source);

/* Whether a receiver wanted a repair so lately that it may still lack data. */
bool pgm_source_is_needed(const pgm_source *source);

/* How long a closing source waits for a network that takes nothing. */
uint64_t pgm_source_send_patience(const pgm_source *source);

/* When to leave whatever receivers say, for a wait that began at `began`. That is after `linger` if
 * the user set it; if not, the time that the path and the rate take is added. */
uint64_t pgm_source_linger_end(const pgm_source *source, uint64_t began);

#endif
