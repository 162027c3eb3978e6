/* What a send call has taken from the program but the limits keep out of the window for now: the
 * rest of a long message, or of a vector. So a call takes all that it is offered or nothing, and a
 * refusal leaves no state behind. No other message enters while there is a backlog, which therefore
 * never holds more than one call's. */
#ifndef PGM_PROTOCOL_SEND_BACKLOG_H
#define PGM_PROTOCOL_SEND_BACKLOG_H

#include "base/datagram.h"
#include "protocol/send/admission.h"

typedef struct pgm_backlog {
    uint8_t *bytes; /* mostly never touched, and so never resident */
    size_t capacity;
    size_t start; /* of the first message */
    size_t end;
    size_t lengths[PGM_MAX_FRAGMENTS + 1]; /* a vector, and a reservation made before it */
    unsigned first;
    unsigned count;
    uint64_t sent_ns;         /* of the call that left it */
    uint8_t topic[UINT8_MAX]; /* of the first message; a call with a topic leaves only one */
    uint8_t topic_length;
    uint64_t retry_at;
    bool passes_limits;
} pgm_backlog;

static inline bool pgm_backlog_is_empty(const pgm_backlog *backlog)
{
    return backlog->count == 0;
}

/* Makes sure that it can hold this many bytes in all, before anything is taken that could not be
 * given back. False when out of memory. */
bool pgm_backlog_make_room(pgm_backlog *backlog, size_t size);

/* Copies a message to its end. One that is partly in the window goes on from there. */
void pgm_backlog_keep(pgm_source *source, const struct pgm_iovec *pieces, size_t length);

/* Moves what it can into the window. PGM_ADMITTED once the backlog is empty. */
pgm_admission pgm_backlog_admit(pgm_source *source);

/* Moves it all in at once, and leaves later messages to make up for that. */
void pgm_backlog_force(pgm_source *source);

/* When that should be tried again. */
static inline uint64_t pgm_backlog_deadline(const pgm_backlog *backlog)
{
    return pgm_backlog_is_empty(backlog) ? PGM_NEVER : backlog->retry_at;
}

/* Drops what is left in it too. */
void pgm_backlog_free(pgm_backlog *backlog);

#endif
