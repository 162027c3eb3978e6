/* What a relay needs of its sockets beyond the public calls. They are opened with a pgm_relay_role:
 * one input, which receives, and for each stream a source on each output. Each call takes the
 * socket's lock itself, and none blocks.
 *
 * The input holds each stream after PGM_EVENT_SOURCE_STARTED until it is let go, and confirms its
 * end only with a verdict. PGM_EVENT_SOURCE_RESUMED with a `code` of 1 says that a relay before
 * this one has restarted, and so the stream's packets are numbered anew. */
#ifndef PGM_ENGINE_RELAY_H
#define PGM_ENGINE_RELAY_H

#include "engine/parcel.h"
#include "protocol/send/relaying.h"

#include <pgm/ext.h>

typedef struct pgm_upstream {
    bool has_spoken; /* an SPM has come, which the rest of this group depends on */
    bool is_pgmcast;
    bool waits; /* for this receiver, under flow control, once it is followed */
    bool controls_congestion;
    bool sends_times;
    uint32_t nonce;
    uint64_t spm_interval;
    pgm_route route;

    bool is_from_first;
    bool is_ending;
    bool is_drained; /* the program has had all that began below `next` */
    uint32_t next;
    uint32_t end;
    pgm_addr address;
    pgm_addr rival; /* from which it also comes, if that has a family */
} pgm_upstream;

/* The socket's own, on its first path. */
pgm_addr pgm_relay_address(pgm_sock_t *sock);

/* The input. The first is false if the stream is not known, and the others then do nothing. */
bool pgm_relay_describe(pgm_sock_t *input, const pgm_tsi_t *tsi, pgm_upstream *upstream);
void pgm_relay_hold(pgm_sock_t *input, const pgm_tsi_t *tsi, bool is_held);
void pgm_relay_rewind(pgm_sock_t *input, const pgm_tsi_t *tsi, uint32_t sqn);
void pgm_relay_confirm(pgm_sock_t *input, const pgm_tsi_t *tsi, bool has_all_arrived);

/* As pgm_recv_batch(), with the stream of each parcel in `tsis`. */
int pgm_relay_read(pgm_sock_t *input, pgm_parcel *parcels, pgm_tsi_t *tsis, size_t capacity,
                   size_t *count);

/* An output that has yet to begin: polls, and returns the answers so far. */
pgm_claims pgm_relay_ask(pgm_sock_t *output, const pgm_route *route);

/* With `is_sparse`, positions may be left out with no gap. False, with pgm_last_error() set, if it
 * cannot. */
bool pgm_relay_begin(pgm_sock_t *output, const pgm_route *route, uint32_t first_sqn,
                     bool is_sparse);

/* As pgm_send_batch(). A message that the output can never carry leaves as a gap. It may have
 * taken a part of the bundle at which it stops, so the next call must begin with that. */
int pgm_relay_forward(pgm_sock_t *output, const pgm_parcel *parcels, size_t count, size_t *sent);

/* Hops from now on are of another session of the input. */
void pgm_relay_set_token(pgm_sock_t *output, uint32_t token);

typedef struct pgm_output_news {
    bool is_idle; /* it has been given all that began below `reached` */
    uint32_t reached;
    bool is_silent;
    uint64_t queue_bytes;
    uint64_t messages_dropped;
} pgm_output_news;

typedef struct pgm_output_state {
    bool is_link_down;
    uint32_t readers; /* that it waits for, or that have confirmed the stream */
    uint32_t confirmations;
} pgm_output_state;

pgm_output_state pgm_relay_update(pgm_sock_t *output, const pgm_output_news *news);

/* pgm_finish() in steps: call it every few milliseconds until it returns true. */
bool pgm_relay_finish(pgm_sock_t *output, bool *went_well);

/* pgm_abort(), for which receivers report PGM_EVENT_SOURCE_GONE if the source `has_vanished`. */
void pgm_relay_abort(pgm_sock_t *output, unsigned code, bool has_vanished);

#endif
