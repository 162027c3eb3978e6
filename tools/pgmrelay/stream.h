/* One stream on its way through a relay, from its first SPM to the last of its outputs' endings.
 *
 *   meeting     waits for an SPM, which tells the stream's route and how its source sends
 *   asking      only if it began before the relay did: polls for receivers of a former run, and
 *               takes the input back to the first message that any of them lacks
 *   flowing     hands each message to each output
 *   ending      each output ends as the source did, once it has sent all
 *
 * A durable source that restarts has a new TSI, and so is another of these. Its messages wait on
 * each output for those of the run before. */
#ifndef PGMRELAY_STREAM_H
#define PGMRELAY_STREAM_H

#include "output.h"
#include "site.h"

typedef struct relay_stream relay_stream;

/* Takes over `former`, an earlier session with that TSI, or NULL. Receivers can follow only one, so
 * each output ends that before it begins this. */
relay_stream *stream_new(relay_site *site, const pgm_tsi_t *tsi, relay_stream *former);
void stream_free(relay_stream *stream);

void stream_take(relay_stream *stream, const pgm_parcel *parcels, size_t count);
void stream_take_event(relay_stream *stream, const struct pgm_event *event);
void stream_flush(relay_stream *stream);

/* For one of its sockets that is ready. True if that did some good. */
bool stream_attend(relay_stream *stream, pgm_sock_t *sock);

/* Returns when to call it again, or 0 if the stream is over. */
uint64_t stream_run(relay_stream *stream);

bool stream_has_ended(const relay_stream *stream);

#endif
