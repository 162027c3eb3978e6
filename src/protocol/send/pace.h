/* The gate at transmission: one rate, in bytes a second, for what a source puts on the wire.
 *
 * A controller sets it through pgm_congestion_control.pace, and 0 opens the gate. Each packet is
 * charged with its IP headers as it leaves, once however many paths or addresses it takes.
 *
 *   SPMs, NCFs      never wait, but are spaced out at a low pace (pgm_spm_interval()); they are
 *                   charged only to the pace of relief.h
 *   repairs         wait in their queues, and go first
 *   data, parity    wait in the window; one packet always gets a turn now and then, so that repairs
 *                   cannot halt the stream
 *
 * Admission takes no more than the gate is about to pass, so only the rest of one message, and its
 * parity, ever waits there. Packets leave in runs of PGM_BUCKET_ADVANCE_US, and a source that wakes
 * late makes up for at most PGM_PACE_DEPTH_US. Starts zeroed, which is open. */
#ifndef PGM_PROTOCOL_SEND_PACE_H
#define PGM_PROTOCOL_SEND_PACE_H

#include "protocol/token_bucket.h"

#include <stddef.h>

enum { PGM_PACE_DEPTH_US = 2000 };

typedef struct pgm_pace {
    uint64_t rate;
    pgm_bucket bucket;
    uint64_t unsent_bytes; /* admitted under a pace, and not yet charged */
    uint64_t data_turn_at;
} pgm_pace;

/* What is still owed is paid at the new rate. */
void pgm_pace_set(pgm_pace *pace, uint64_t rate, uint64_t now);

void pgm_pace_charge(pgm_pace *pace, size_t bytes, uint64_t now);
void pgm_pace_charge_data(pgm_pace *pace, size_t bytes, uint64_t now);

/* Packets that cannot wait run up no more debt than a few of `mtu` would. */
void pgm_pace_charge_control(pgm_pace *pace, size_t bytes, size_t mtu, uint64_t now);

/* Data and parity may leave now for as long as fewer bytes than this have gone before. */
size_t pgm_pace_allowance(const pgm_pace *pace, uint64_t now);

/* Each is 0 if the packet may go now, else when to ask again. */
static inline uint64_t pgm_pace_repair_wait(const pgm_pace *pace, uint64_t now)
{
    return pgm_bucket_wait(&pace->bucket, now);
}

static inline uint64_t pgm_pace_data_wait(const pgm_pace *pace, uint64_t now)
{
    return now < pace->data_turn_at
               ? pgm_min(pgm_bucket_wait(&pace->bucket, now), pace->data_turn_at)
               : 0;
}

/* The same for one that is to enter the window, behind those that are unsent. */
uint64_t pgm_pace_admission_wait(const pgm_pace *pace, uint64_t now);

#endif
