/* From NAKs to repairs. A request waits in its receiver's queue (roster.h) until the rate limits
 * allow it, and is then staged, which charges them. It stays staged until the network takes it. */
#ifndef PGM_PROTOCOL_SEND_REPAIR_H
#define PGM_PROTOCOL_SEND_REPAIR_H

#include "protocol/round_trip.h"
#include "protocol/send/ncf.h"
#include "protocol/send/parity.h"
#include "protocol/send/roster.h"

enum { PGM_MAX_STAGED_REPAIRS = 64 };

typedef struct pgm_staged_repair {
    uint64_t sqn;
    pgm_parity *parity; /* or NULL for the packet itself */
    uint16_t needed_by; /* as in pgm_outgoing */
    pgm_recipients recipients;
} pgm_staged_repair;

typedef struct pgm_repairs {
    pgm_staged_repair staged[PGM_MAX_STAGED_REPAIRS];
    size_t staged_count;
    pgm_ncfs ncfs;
    uint64_t needed_at;        /* of the latest useful request or repair */
    pgm_round_trip round_trip; /* of those that receivers report */
    uint64_t crossing;         /* pgm_reach_crossing() of the NAK being taken */
    uint32_t first_requests;   /* since the last SPM that told of them */
    uint32_t echoed_requests;
} pgm_repairs;

/* Queues the NAK's requests, and adds them to the NCF being filled. */
void pgm_repair_take_nak(pgm_source *source, pgm_member *member, const pgm_packet *nak);

/* 0 if a repair may be sent now, else when; PGM_NEVER if none is wanted. */
uint64_t pgm_repair_wait(const pgm_source *source);

/* Stages requests while the limits allow. */
void pgm_repair_stage(pgm_source *source);

#endif
