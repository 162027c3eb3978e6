/* Source path messages: ambient, heartbeat, on request, and those that end a stream.
 * All go to the context's outbox, one for each path. */
#ifndef PGM_PROTOCOL_SEND_SPM_H
#define PGM_PROTOCOL_SEND_SPM_H

#include "base/numbers.h"

typedef struct pgm_source pgm_source;

/* A time is PGM_NEVER while no such SPM is due. */
typedef struct pgm_spm_schedule {
    uint32_t sqn;
    uint32_t nonce;
    uint32_t crowd; /* as last announced */
    uint32_t heartbeat;
    uint64_t started_at;
    uint64_t first_data_at; /* 0 before */
    uint64_t ambient_at;
    uint64_t heartbeat_at;
    uint64_t loss_heartbeat_at;
    uint64_t least_heartbeat; /* interval */
    uint64_t reply_at;
    uint64_t replied_at; /* 0 if never */
} pgm_spm_schedule;

/* Queues the SPMs that open a stream. */
void pgm_spm_start(pgm_source *source);
void pgm_spm_send(pgm_source *source);

/* Schedules one soon. Requests that come close together share it. */
void pgm_spm_request(pgm_source *source);
void pgm_spm_restart_heartbeat(pgm_source *source);

/* Sends one if any kind is due. */
void pgm_spm_run(pgm_source *source);

static inline uint64_t pgm_spm_deadline(const pgm_spm_schedule *spm)
{
    return pgm_min(pgm_min(spm->ambient_at, spm->loss_heartbeat_at),
                   pgm_min(spm->heartbeat_at, spm->reply_at));
}

#endif
