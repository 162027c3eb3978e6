/* The sending side of a socket (RFC 3208, section 5).
 *
 *   offer     cuts or bundles a message into the transmit window, if the limits allow
 *   take      a NAK, SPMR or ACK
 *   run       timers: queues SPMs and NCFs in the context's outbox
 *   collect   what is ready for the wire: repairs, then new data with its parity
 *   sent      how much of that the network took; the rest is collected again
 *
 * Limits are charged when data enters the window, so all that is in it may be sent at once, and
 * when is up to the caller. Does no I/O, reads no clock and takes no lock. */
#ifndef PGM_PROTOCOL_SEND_SOURCE_H
#define PGM_PROTOCOL_SEND_SOURCE_H

#include "protocol/congestion/pgmcc.h"
#include "protocol/send/audience.h"
#include "protocol/send/flow_control.h"

#include <pgm/msgv.h>

enum { PGM_MAX_UNSENT = 256, PGM_MAX_STAGED_REPAIRS = 64, PGM_MAX_COLLECTED = 384 };

typedef enum pgm_admission {
    PGM_ADMITTED,
    PGM_WAIT_FOR_RATE,
    PGM_WAIT_FOR_RECEIVERS, /* congestion or flow control */
    PGM_WAIT_FOR_OUTPUT,    /* too much is unsent */
    PGM_ADMISSION_NO_MEMORY
} pgm_admission;

typedef struct pgm_sizes {
    size_t whole;    /* the largest message that needs no fragments */
    size_t fragment; /* the payload of a full fragment */
    size_t message;
} pgm_sizes;

/* A parity packet, built and waiting to be sent. */
typedef struct pgm_parity {
    pgm_node link;
    uint64_t after; /* follows the data below this number */
    size_t block_size;
    uint8_t *start;
    uint16_t length;
    uint8_t room[];
} pgm_parity;

typedef struct pgm_staged_repair {
    uint64_t sqn;
    pgm_parity *parity; /* or NULL for the packet itself */
} pgm_staged_repair;

typedef struct pgm_source {
    pgm_context *context;
    pgm_txw txw;
    pgm_sizes sizes;
    uint64_t first_sqn;
    uint64_t sent_end; /* packets from here to the window's end are unsent */
    uint64_t data_sent_at;
    uint64_t resume_at; /* after a refusal: the latest time at which to offer again */
    pgm_bucket data_rate;
    pgm_bucket repair_rate;
    pgm_bucket total_rate;

    /* Messages on their way in */
    size_t packet_overhead; /* headers of a plain data packet, IP included */
    size_t headroom;
    bool marks_data; /* a fragment was sent, so all data carries an option */
    struct {
        pgm_fragment next; /* total is 0 unless a message is partly in the window */
        uint32_t fingerprint;
        uint64_t digest;       /* of the checksums of its fragments so far */
        bool may_have_changed; /* a refusal went back to the program */
    } partial;
    struct {
        pgm_tx_packet *packet; /* not yet in the window; NULL if none is open */
        size_t size;
        size_t length;
        size_t count;
        uint64_t opened_at;
    } bundle;
    pgm_tx_packet *reserved;

    /* Packets on their way out */
    pgm_staged_repair staged[PGM_MAX_STAGED_REPAIRS];
    size_t staged_count;
    pgm_node proactive;
    uint64_t protected_end; /* data below this has had its proactive parity */
    pgm_outgoing collected[PGM_MAX_COLLECTED];
    pgm_packet header;

    /* Repair requests */
    pgm_roster roster;
    pgm_packet ncf; /* being filled, if ncf_count > 0 */
    unsigned ncf_count;
    pgm_bucket ncf_rate;
    uint64_t nak_heard_at;
    pgm_round_trip round_trip; /* of those that receivers report */
    uint32_t first_requests;   /* since the last SPM that told of them */
    uint32_t echoed_requests;

    struct {
        uint32_t sqn;
        uint32_t nonce;
        uint32_t crowd; /* as last announced */
        uint32_t heartbeat;
        uint64_t started_at;
        uint64_t ambient_at;
        uint64_t heartbeat_at;
        uint64_t reply_at;
        uint64_t replied_at;
    } spm;

    bool is_finishing; /* takes no more data */
    bool is_aborted;
    uint8_t abort_code;
    uint64_t fin_sent_at; /* the first; 0 before */

    pgm_congestion_control congestion;
    pgm_flow_control flow;
    pgm_audience audience;
} pgm_source;

/* False if `mtu` leaves no room for data. */
bool pgm_source_sizes(const pgm_context *context, pgm_sizes *sizes);

/* Queues the opening SPMs. NULL when out of memory. */
pgm_source *pgm_source_new(pgm_context *context);
void pgm_source_free(pgm_source *source);

/* The message is `length` bytes, at most sizes.message, in pieces. One of over 16 fragments may
 * enter in parts: offering it again goes on with it, and offering another abandons it. */
pgm_admission pgm_source_offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length);

/* A short cut for offering many: adds leading messages to the open bundle for as long as that is
 * all there is to do, and returns how many. Call it straight after an offer was admitted. */
size_t pgm_source_extend_bundle(pgm_source *source, const struct pgm_iovec *messages, size_t count);

/* Whether the next packet would be admitted. Sets resume_at if not. */
pgm_admission pgm_source_gate(pgm_source *source);

/* `length` is at most sizes.fragment; a commit's is at most that of the reservation. */
pgm_admission pgm_source_reserve(pgm_source *source, size_t length, void **buffer);
pgm_admission pgm_source_commit(pgm_source *source, size_t length);

/* Puts the open bundle, if any, into the window. */
void pgm_source_close_bundle(pgm_source *source);

static inline size_t pgm_source_unsent(const pgm_source *source)
{
    return (size_t)(source->txw.end - source->sent_end);
}

/* How many of the packets last collected are repairs, which come first. */
static inline size_t pgm_source_staged_repairs(const pgm_source *source)
{
    return source->staged_count;
}

/* When a repair was last asked for or made; 0 if never. */
static inline uint64_t pgm_source_needed_at(const pgm_source *source)
{
    return source->nak_heard_at;
}

void pgm_source_take(pgm_source *source, const pgm_packet *packet, const pgm_addr *from);
void pgm_source_run(pgm_source *source);

/* When run or collect next has work, unsent data aside. */
uint64_t pgm_source_deadline(const pgm_source *source);

/* Fills source->collected, with at most `data_limit` packets of new data, and returns the count.
 * Call pgm_source_sent() before anything else. */
size_t pgm_source_collect(pgm_source *source, size_t data_limit);
void pgm_source_sent(pgm_source *source, size_t count);

/* Announces the end once all data is sent. */
void pgm_source_finish(pgm_source *source);
void pgm_source_abort(pgm_source *source, uint8_t code);

/* After pgm_source_finish(): when nobody will have wanted a repair for long enough to leave. */
uint64_t pgm_source_quiet_at(const pgm_source *source);

#endif
