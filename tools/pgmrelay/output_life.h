/* One output of a stream, from opening its socket to ending as the source did.
 *
 * An output that may lead back to where the stream has been listens there before it sends. */
#ifndef PGMRELAY_OUTPUT_LIFE_H
#define PGMRELAY_OUTPUT_LIFE_H

#include "stream.h"

/* One that cannot be opened says why, once, and is tried again when it runs. */
void open_output(relay_stream *stream, relay_output *output);

/* Takes it through whichever of its stages are due. */
void run_output(relay_stream *stream, relay_output *output);

/* For good, with whatever it has not sent. */
void close_output(relay_stream *stream, relay_output *output);

/* Whether an earlier run of the same durable stream has yet to leave by this output. */
bool must_yield(const relay_stream *stream, const relay_output *output);

#endif
