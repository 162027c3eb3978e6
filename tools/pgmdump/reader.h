/* Finds the PGM packets in a capture: over IP, on any UDP port, and inside super-packets. */
#ifndef PGMDUMP_READER_H
#define PGMDUMP_READER_H

#include "filter.h"
#include "record.h"

struct reader;

struct reader_totals {
    uint64_t frames;
    uint64_t packets;  /* before the filter */
    uint64_t selected; /* after it */
    int64_t first_ns;  /* of any frame */
    int64_t last_ns;
    pgm_addr elsewhere; /* where the first source that the filter left out sends to */
    uint16_t elsewhere_port;
};

/* Takes over the capture. The filter must outlive the reader. */
struct reader *reader_new(struct capture *capture, const struct filter *filter);

/* The next packet that the filter selects, or NULL at the end. */
const struct record *reader_next(struct reader *reader);

const struct reader_totals *reader_totals(const struct reader *reader);

/* As capture_close(). */
bool reader_close(struct reader *reader, bool report);

#endif
