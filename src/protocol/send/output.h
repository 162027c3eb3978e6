/* Packets out of the transmit window: writes their headers and accounts for what was sent. */
#ifndef PGM_PROTOCOL_SEND_OUTPUT_H
#define PGM_PROTOCOL_SEND_OUTPUT_H

#include "base/datagram.h"

typedef struct pgm_source pgm_source;

enum { PGM_MAX_COLLECTED = 384 };

/* Fills source->collected, with at most `data_limit` packets of new data, and returns the count.
 * Call pgm_source_sent() before anything else. */
size_t pgm_source_collect(pgm_source *source, size_t data_limit);
void pgm_source_sent(pgm_source *source, size_t count);

/* For packets that have left the outbox. */
void pgm_source_sent_control(pgm_source *source, const pgm_outgoing *packets, size_t count);

#endif
