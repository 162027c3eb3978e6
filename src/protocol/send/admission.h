/* Messages into the transmit window: whole, cut into fragments, or bundled. */
#ifndef PGM_PROTOCOL_SEND_ADMISSION_H
#define PGM_PROTOCOL_SEND_ADMISSION_H

#include "protocol/send/bundling.h"

/* The message is `length` bytes, at most sizes.message, in pieces. One of over 16 fragments may
 * enter in parts. The caller must then offer the same one again, put it in the backlog, or abandon
 * it. */
pgm_admission pgm_source_offer(pgm_source *source, const struct pgm_iovec *pieces, size_t length);

/* "This stream, from this position": numbers the next message, and declares no gap. A `stream` of 0
 * leaves that as it is. There must be no backlog. */
void pgm_source_number_from(pgm_source *source, uint64_t stream, uint64_t position);

/* That of the next message, or 0 if the stream has none. Those in the backlog have yet to get one.
 */
uint64_t pgm_source_next_position(const pgm_source *source);

/* Puts a packet into the window that stands for missing messages, and moves the position on. */
pgm_admission pgm_source_declare_gap(pgm_source *source, const pgm_declared_gap *gap);

/* Receivers will report the fragments that have entered as lost. */
void pgm_source_abandon_message(pgm_source *source);

/* `length` is at most sizes.fragment; a commit's is at most that of the reservation. */
pgm_admission pgm_source_reserve(pgm_source *source, size_t length, void **buffer);
pgm_admission pgm_source_commit(pgm_source *source, size_t length);
void pgm_source_end_reservation(pgm_source *source);

#endif
