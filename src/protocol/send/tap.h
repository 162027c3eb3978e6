/* For a journal: something that gets each message as that gets its position, and must have it safe
 * before it may leave. The window then has two more marks:
 *
 *   sent_end <= written_end <= submitted_end <= txw.end */
#ifndef PGM_PROTOCOL_SEND_TAP_H
#define PGM_PROTOCOL_SEND_TAP_H

#include "protocol/send/labels.h"

#include <pgm/msgv.h>

enum { PGM_MAX_UNWRITTEN = 1024 };

typedef struct pgm_tap pgm_tap;

/* The messages have the topic in `labels.next`. */
struct pgm_tap {
    /* False when out of memory. After true, take() cannot fail. */
    bool (*make_room)(pgm_tap *self, size_t length);
    void (*take)(pgm_tap *self, const struct pgm_iovec *pieces, size_t length);

    /* These two may run out of memory. The first returns how many it took. */
    size_t (*take_each)(pgm_tap *self, const struct pgm_iovec *messages, size_t count);
    bool (*take_gap)(pgm_tap *self, const pgm_declared_gap *gap);
};

/* The tap's owner moves the marks. */
typedef struct pgm_tapped {
    pgm_tap *tap;         /* or NULL */
    uint64_t written_end; /* UINT64_MAX if there has never been one */
    uint64_t submitted_end;
    size_t most_unwritten; /* packets; with so many, nothing is admitted */
    bool is_stuck;         /* so an abort does not wait for them */
} pgm_tapped;

#endif
