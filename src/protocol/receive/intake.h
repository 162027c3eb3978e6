/* Counts what a receiver really gets of the packets that its source says it sent, for OPT_INTAKE.
 * With two paths, the better one counts. Starts zeroed. */
#ifndef PGM_PROTOCOL_RECEIVE_INTAKE_H
#define PGM_PROTOCOL_RECEIVE_INTAKE_H

#include "protocol/context.h"

typedef struct pgm_peer pgm_peer;

typedef struct pgm_intake_count {
    /* As of the latest SPM */
    bool has_tally;
    uint8_t tally_flags;
    uint32_t tally;
    uint32_t data_end;
    uint32_t spm_sqn;
    uint32_t arrived;
    uint16_t spms_heard;
    uint16_t spms_missed;

    struct {
        uint32_t data;
        uint32_t others;
    } since[PGM_MAX_PATHS];

    /* A path can shrink, so the largest payload is forgotten after two stretches of packets. */
    uint16_t largest;
    uint16_t former_largest;
    uint32_t stretch_tally;

    uint64_t taken;     /* the socket's count of messages, at the latest report */
    uint64_t assembled; /* likewise */
    uint16_t
        turns; /* reports at which this source's data stood in line for the program or memory */
} pgm_intake_count;

static inline void pgm_intake_note(pgm_intake_count *count, const pgm_packet *data, unsigned path)
{
    const bool is_new_data = data->type == PGM_ODATA && !(data->flags & PGM_OPT_PARITY);
    ++*(is_new_data ? &count->since[path].data : &count->since[path].others);
    if (data->payload_length > count->largest)
        count->largest = (uint16_t)data->payload_length;
}

void pgm_intake_take_spm(pgm_intake_count *count, const pgm_packet *spm);

pgm_intake pgm_peer_intake(const pgm_peer *peer);

/* Adds the option if the source wants it. */
void pgm_peer_add_intake(pgm_peer *peer, pgm_packet *packet);

#endif
