/* Statistics that the protocol does not need, but by which tools tell a fault from its look-alikes:
 * a slow reader from a gap, and unanswered NAKs from a source that has left. */
#ifndef PGM_PROTOCOL_RECEIVE_EVIDENCE_H
#define PGM_PROTOCOL_RECEIVE_EVIDENCE_H

#include <stdint.h>

typedef struct pgm_peer pgm_peer;

typedef struct pgm_evidence {
    uint64_t heard_at; /* as last published */
} pgm_evidence;

/* Call at each run, before NAKs are sent. */
void pgm_peer_publish_hearing(pgm_peer *peer);

/* Call once its deadline is set. One that passes shows that nobody calls the library. */
void pgm_peer_publish_deadline(pgm_peer *peer);

/* When the message that the program is to read next arrived, by the wall clock. 0 if the program
 * has read all that it can. */
uint64_t pgm_peer_unread_since(const pgm_peer *peer);

#endif
