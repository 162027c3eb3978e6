/* The sending side of a socket (RFC 3208, section 5).
 *
 *   offer     cuts or bundles a message into the transmit window, if the limits allow
 *   take      a NAK, SPMR or ACK
 *   run       timers: queues SPMs and NCFs in the context's outbox
 *   collect   what is ready for the wire: repairs, then new data with its parity
 *   sent      how much of that the network took; the rest is collected again
 *
 * Limits are charged when data enters the window, and only the pace (pace.h) holds back what is in
 * it. When to send is otherwise up to the caller. Does no I/O, reads no clock and takes no lock.
 *
 * Each part has a header of its own, and calls only those on later lines:
 *
 *   source
 *   backlog
 *   admission, output
 *   bundling
 *   gate, packing
 *   repair
 *   inquiry
 *   rations
 *   flight
 *   spm, parity
 *   parity_policy
 *   ending
 *   spread
 *   reach
 *   retention, ncf, flow_control, sizes
 *   routing
 *   audience
 *   tap
 *   labels, relaying
 *   stamps
 *   roster, transmit_window
 *   relief
 *   reception, pace */
#ifndef PGM_PROTOCOL_SEND_SOURCE_H
#define PGM_PROTOCOL_SEND_SOURCE_H

#include "protocol/congestion/congestion.h"
#include "protocol/send/admission.h"
#include "protocol/send/audience.h"
#include "protocol/send/backlog.h"
#include "protocol/send/ending.h"
#include "protocol/send/flight.h"
#include "protocol/send/flow_control.h"
#include "protocol/send/inquiry.h"
#include "protocol/send/output.h"
#include "protocol/send/pace.h"
#include "protocol/send/parity_policy.h"
#include "protocol/send/rations.h"
#include "protocol/send/reach.h"
#include "protocol/send/relaying.h"
#include "protocol/send/repair.h"
#include "protocol/send/sizes.h"
#include "protocol/send/spm.h"
#include "protocol/send/spread.h"
#include "protocol/send/stamps.h"
#include "protocol/send/tap.h"

struct pgm_source {
    pgm_context *context;
    pgm_txw txw;
    uint64_t first_sqn;
    uint64_t sent_end; /* packets from here to the window's end are unsent */
    uint64_t data_sent_at;
    uint64_t tally; /* packets of data, repair and parity that were sent */

    pgm_sizes sizes;
    size_t packet_overhead; /* headers of a plain data packet, IP included */
    size_t headroom;
    bool marks_data; /* a fragment was sent, so all data carries an option */

    /* Limits */
    pgm_bucket data_rate;
    pgm_bucket repair_rate;
    pgm_bucket total_rate;
    pgm_congestion_control *congestion; /* NULL if it is off */
    pgm_relief relief;
    pgm_pace pace;
    bool is_unpaced; /* for good: what it holds must leave now or never */
    pgm_flight flight;
    pgm_flow_control flow;
    pgm_rations rations;
    uint64_t resume_at;    /* after a refusal: the latest time at which to offer again */
    bool was_held_by_flow; /* in the latest wait for receivers */

    /* Messages on their way in */
    uint64_t sent_ns; /* of those that are offered, for the caller to set with send-timestamps */
    pgm_labels labels;
    pgm_fragment partial; /* the next of a message that is partly in; total is 0 if none is */
    pgm_backlog backlog;
    pgm_open_bundle bundle;
    pgm_tx_packet *reserved;
    pgm_tapped tapped;

    /* Packets on their way out */
    pgm_repairs repairs;
    pgm_parity_policy parity;
    pgm_proactive_parity proactive;
    pgm_spm_schedule spm;
    pgm_outgoing collected[PGM_MAX_COLLECTED];
    uint64_t collected_bytes;
    pgm_spread spread;
    pgm_packet header;

    /* Receivers */
    pgm_roster roster;
    pgm_audience audience;
    pgm_routing routing;
    pgm_reach reach;
    pgm_inquiry inquiry;
    pgm_relaying relaying;

    /* The end of the stream */
    bool is_finishing; /* takes no more data */
    bool is_aborted;
    uint8_t abort_code;
    uint64_t fin_sent_at; /* the first; 0 before */
    pgm_last_call last_call;
};

/* Queues the opening SPMs; with `journal`, attaching the tap does. NULL when out of memory. */
pgm_source *pgm_source_new(pgm_context *context);
void pgm_source_free(pgm_source *source);

/* Before the first message, which gets that position in that stream. */
void pgm_source_attach_tap(pgm_source *source, pgm_tap *tap, uint64_t stream, uint64_t position);

/* Ends a relay's wait, and numbers its packets from the one on its input that it starts with. False
 * when out of memory. */
bool pgm_source_begin_relaying(pgm_source *source, uint32_t first_sqn);

static inline void pgm_source_count_messages(pgm_source *source, size_t count)
{
    source->context->stats->messages_sent += count;
    pgm_labels_pass(&source->labels, count);
}

static inline void pgm_source_charge_data(pgm_source *source, size_t bytes)
{
    pgm_bucket_charge(&source->data_rate, bytes, source->context->now);
    pgm_bucket_charge(&source->total_rate, bytes, source->context->now);
    if (source->pace.rate)
        source->pace.unsent_bytes += bytes;
}

static inline size_t pgm_source_unsent(const pgm_source *source)
{
    return (size_t)(source->txw.end - source->sent_end);
}

/* Those of them that no journal holds back. */
static inline size_t pgm_source_sendable(const pgm_source *source)
{
    return (size_t)(pgm_min(source->txw.end, source->tapped.written_end) - source->sent_end);
}

/* Those that wait for nothing but the caller's batching. */
static inline size_t pgm_source_batched(const pgm_source *source)
{
    return (size_t)(source->txw.end - pgm_max(source->sent_end, source->tapped.submitted_end));
}

/* 0 unless the pace holds unsent data back; then when that may leave. */
static inline uint64_t pgm_source_paced_until(const pgm_source *source)
{
    return source->pace.rate && pgm_source_sendable(source) > 0
               ? pgm_pace_data_wait(&source->pace, source->context->now)
               : 0;
}

/* How many of the packets last collected are repairs, which come first. */
static inline size_t pgm_source_staged_repairs(const pgm_source *source)
{
    return source->repairs.staged_count;
}

void pgm_source_take(pgm_source *source, const pgm_packet *packet, const pgm_addr *from);
void pgm_source_run(pgm_source *source);

/* pgm_excuse_receiver(). */
bool pgm_source_excuse(pgm_source *source, uint32_t id, bool is_excused);

/* For a link with connections: a receiver has made one; or nothing more can come from one. */
void pgm_source_greet_receiver(pgm_source *source);
void pgm_source_lose_receiver(pgm_source *source, const pgm_addr *process, bool has_died);

/* When run or collect next has work, unsent data aside. */
uint64_t pgm_source_deadline(const pgm_source *source);

/* For a source that is about to go, with no time to wait for its pace. */
void pgm_source_lift_pace(pgm_source *source);

/* Announces the end once all data is sent. */
void pgm_source_finish(pgm_source *source);
void pgm_source_abort(pgm_source *source, uint8_t code);

#endif
