/* The inside of a stream, which only stream.c and output_life.c see. */
#ifndef PGMRELAY_STREAM_STATE_H
#define PGMRELAY_STREAM_STATE_H

#include "stream.h"

typedef enum stream_stage { MEETING, ASKING, FLOWING, ENDING } stream_stage;

struct relay_stream {
    relay_site *site;
    GList in_site;
    pgm_tsi_t tsi;
    relay_stream *former; /* while it has something left to send */
    bool is_superseded;   /* so what the input knows under that TSI is no longer of this */
    char name[PGM_TSISTRLEN];
    stream_stage stage;
    uint64_t stage_began;
    uint64_t polled_at;
    pgm_upstream upstream;
    uint32_t first_sqn;
    uint32_t end_when_met;
    uint64_t durable_id; /* with the next two, 0 until a message has told it */
    uint64_t first_position;
    uint64_t latest_position;
    bool is_held;
    bool is_followed;
    bool is_silent;
    bool is_whole; /* on the input, or else for the receivers of a former run */
    bool has_claims;
    bool has_verdict;
    bool has_told_rival;
    struct pgm_event ending;
    size_t count;
    relay_output outputs[];
};

#define FOR_EACH_OUTPUT(output, stream)               \
    for (relay_output * (output) = (stream)->outputs; \
         (output) < (stream)->outputs + (stream)->count; (output)++)

static inline uint64_t now_of(const relay_stream *stream)
{
    return stream->site->host->now(stream->site->host);
}

#endif
