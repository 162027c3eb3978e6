/* What one source's stream lacked at the capture point, and what became of it.
 * Positions are sequence numbers carried past their wrap, in 64 bits. */
#ifndef PGMDUMP_GAPS_H
#define PGMDUMP_GAPS_H

#include "durations.h"
#include "record.h"

#include <glib.h>

enum { LISTED_RANGES = 16 };

struct range {
    int64_t first;
    int64_t last;
};

struct gaps {
    bool has_started;
    int64_t start; /* the first position that the capture should hold */
    int64_t lead;  /* the highest known to be sent */
    int64_t trail;
    uint32_t group_size; /* of FEC, or 0 */
    uint64_t sent;       /* by all the runs of the source that are settled */

    /* In packets: missing = reordered + repaired + rebuilt + unrepaired + pending. */
    uint64_t missing;
    uint64_t reordered; /* its ODATA came after all */
    uint64_t repaired;
    uint64_t rebuilt; /* enough parity came */
    uint64_t unrepaired;
    uint64_t pending; /* too near the end of the capture to tell */
    uint64_t count;   /* runs of missing packets */
    uint64_t longest;
    uint64_t latest; /* the length of the last of them, which SPMs may reveal bit by bit */
    uint64_t duplicates;
    struct durations repair_times;
    struct range unrepaired_ranges[LISTED_RANGES];
    uint64_t unrepaired_range_count; /* may exceed the list */

    GTree *open;
    struct parity_tally *parity;
};

/* Follows a sound packet. Returns the gap that it revealed, or an empty range (last < first). */
struct range gaps_add(struct gaps *gaps, const struct record *record);

/* The position nearest to the lead. */
int64_t gaps_position(const struct gaps *gaps, uint32_t sqn);

/* Settles the open gaps as of `end_ns`, and frees them. A later packet starts a new stream. */
void gaps_settle(struct gaps *gaps, int64_t end_ns);

#endif
