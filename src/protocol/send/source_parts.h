/* What the files of the source call in each other. */
#ifndef PGM_PROTOCOL_SEND_SOURCE_PARTS_H
#define PGM_PROTOCOL_SEND_SOURCE_PARTS_H

#include "protocol/send/source.h"

/* Sizes on the wire. */
enum {
    PGM_OPTION_HEAD = 4, /* also all of OPT_LENGTH, OPT_SYN and the shortest OPT_PAD */
    PGM_FRAGMENT_OPTION = 16,
    PGM_MAX_PAD = 64,
    /* Options that a parity packet may need, and its coded length. */
    PGM_PARITY_OVERHEAD = PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION + PGM_OPTION_HEAD + 8 + 8 + 2
};

/* source.c */

/* The oldest packet that the window must not drop. */
uint64_t pgm_source_keep_from(const pgm_source *source);
void pgm_source_trim(pgm_source *source);

/* spm.c */
void pgm_spm_start(pgm_source *source);
void pgm_spm_send(pgm_source *source);
void pgm_spm_request(pgm_source *source);
void pgm_spm_restart_heartbeat(pgm_source *source);
void pgm_spm_run(pgm_source *source);

/* repair.c */
void pgm_repair_take_nak(pgm_source *source, pgm_member *member, const pgm_packet *nak);
void pgm_repair_confirm(pgm_source *source);

/* 0 if a repair may be sent now, else when; PGM_NEVER if none is wanted. */
uint64_t pgm_repair_wait(const pgm_source *source);

/* Moves requests to source->staged while the limits allow. */
void pgm_repair_stage(pgm_source *source);

/* parity.c */

/* Makes the next on-demand parity of a whole group; NULL if it has left the window. */
pgm_parity *pgm_parity_for_repair(pgm_source *source, uint64_t group);

/* Queues proactive parity for the newest group, as far as it is filled. */
void pgm_parity_protect(pgm_source *source);

/* When the newest group stops waiting to be filled. */
uint64_t pgm_parity_deadline(const pgm_source *source);
void pgm_parity_discard(pgm_source *source, pgm_parity *parity);

static inline void pgm_source_charge_data(pgm_source *source, size_t bytes)
{
    pgm_bucket_charge(&source->data_rate, bytes, source->context->now);
    pgm_bucket_charge(&source->total_rate, bytes, source->context->now);
}

#endif
