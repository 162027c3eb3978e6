/* How many repairs one receiver may have, so that it hurts neither itself nor the others.
 *
 * They go no faster than its path has shown that it can take (reception.h). Under `total-rate`, the
 * receivers that need most share a tenth of it while data is waiting. One whose path is hopeless is
 * written off: congestion control does not follow it, and the end of the stream does not wait. */
#ifndef PGM_PROTOCOL_SEND_RATIONS_H
#define PGM_PROTOCOL_SEND_RATIONS_H

#include "protocol/send/roster.h"
#include "protocol/send/transmit_window.h"

typedef struct pgm_source pgm_source;

typedef struct pgm_rations {
    pgm_bucket needy;
    uint64_t data_waits_until; /* for `total-rate` */
    uint64_t repairs;
    uint64_t repaired_at;
    unsigned since_spm;    /* repairs */
    uint64_t late_repairs; /* after the FIN, to receivers that are not lossy */
    uint64_t late_time;    /* that their pace gave to those */
} pgm_rations;

void pgm_rations_init(pgm_rations *rations, const pgm_config *config);

/* For a request that has just joined its queue. */
void pgm_rations_note_request(const pgm_source *source, pgm_member *member, uint64_t sqn);

/* 0 if the member may have the repair at the head of its queue now, else when to ask again. */
uint64_t pgm_rations_wait(pgm_source *source, pgm_member *member);

/* For a repair that was just staged, of `bytes` on the wire. */
void pgm_rations_charge(pgm_source *source, pgm_member *member, uint16_t payload, size_t bytes);

/* Whether its queue may be so slow that others must not rely on it. */
bool pgm_rations_are_short(const pgm_source *source, const pgm_member *member);

/* Whether the packet has been repaired so often that it should wait for a sign of a better path. */
bool pgm_rations_are_spent(const pgm_source *source, pgm_member *member,
                           const pgm_tx_packet *packet);

bool pgm_is_written_off(const pgm_source *source, const pgm_member *member);

/* Whether it is written off, and the stream has ended. */
bool pgm_is_dismissed(const pgm_source *source, const pgm_member *member);

/* Whether sending it this packet would be in vain. */
bool pgm_rations_refuse(const pgm_source *source, const pgm_member *member,
                        const pgm_tx_packet *packet);

#endif
