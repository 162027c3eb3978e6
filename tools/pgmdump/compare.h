/* Matches the packets of two captures, whatever their clocks, in bounded memory. */
#ifndef PGMDUMP_COMPARE_H
#define PGMDUMP_COMPARE_H

#include "flow.h"
#include "reader.h"

struct comparison {
    GPtrArray *flows;
    int64_t offset_ns;  /* B's stamp less A's for one packet: clock error plus time in flight */
    uint64_t untracked; /* packets of flows beyond the limit */
};

/* A first reading, to find the offset. False if no ODATA or SPM is in both. */
bool compare_align(struct reader *readers[SIDES], struct comparison *comparison);

/* A second reading, from the start. The caller unrefs comparison->flows. */
void compare_match(struct reader *readers[SIDES], struct comparison *comparison);

/* Prints the result. Returns true if packets vanished. */
bool compare_report(const struct comparison *comparison, char *const names[SIDES]);

#endif
