/* Whether a receiver that asks for most repairs is the only one to miss those packets.
 *
 * The first NAK for a packet silences the others, so under loss that all share, the quickest
 * receiver may be the only one that is ever heard. Before it is called a crybaby, SPMs therefore
 * ask whether anyone misses the same (receive/witness.h). One answer ends the question for a while.
 */
#ifndef PGM_PROTOCOL_SEND_INQUIRY_H
#define PGM_PROTOCOL_SEND_INQUIRY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pgm_source pgm_source;
struct pgm_receiver_stats;

typedef struct pgm_inquiry {
    uint64_t open_until;   /* SPMs ask until then; each NAK of a suspect puts it off */
    uint64_t shared_until; /* someone has answered */
    uint64_t asked_at;     /* the latest of the early SPMs */
    unsigned asks;
    unsigned closings_left;
} pgm_inquiry;

/* For each NAK of a receiver that stands out. Sets or clears its PGM_RECEIVER_CRYBABY. */
void pgm_inquiry_suspect(pgm_source *source, struct pgm_receiver_stats *receiver);
void pgm_inquiry_take_answer(pgm_source *source);

static inline bool pgm_inquiry_is_open(const pgm_inquiry *inquiry, uint64_t now)
{
    return now < inquiry->open_until;
}

#endif
