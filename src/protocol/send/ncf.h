/* NAK confirmations. Requests that were read together share one NCF, and NCFs have a rate limit of
 * their own, so that a storm of NAKs is not answered by another. */
#ifndef PGM_PROTOCOL_SEND_NCF_H
#define PGM_PROTOCOL_SEND_NCF_H

#include "protocol/send/routing.h"
#include "protocol/token_bucket.h"

typedef struct pgm_ncfs {
    pgm_packet packet; /* being filled, if count > 0 */
    unsigned count;
    pgm_recipients recipients;
    pgm_bucket rate;
    uint64_t spacing; /* the least that the path allows */
    uint64_t sent_at;
} pgm_ncfs;

/* For a zeroed struct. */
void pgm_ncfs_init(pgm_ncfs *ncfs, const pgm_config *config);

/* Adds one of a NAK's requests. May first flush those before it. */
void pgm_ncfs_add(pgm_ncfs *ncfs, pgm_context *context, const pgm_packet *nak, uint32_t sqn,
                  const pgm_recipients *recipients);

/* Queues the NCF being filled, or drops it if that would exceed the rate. */
void pgm_ncfs_flush(pgm_ncfs *ncfs, pgm_context *context);

#endif
