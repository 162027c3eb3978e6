/* Sequence numbers against time, in a fixed number of columns that widen as the capture goes on. */
#ifndef PGMDUMP_PLOT_H
#define PGMDUMP_PLOT_H

#include "gaps.h"

enum series { SERIES_DATA, SERIES_MISSING, SERIES_NAK, SERIES_REPAIR, SERIES_PARITY, SERIES_COUNT };

enum { PLOT_COLUMNS = 2048 };

struct cell {
    uint64_t count;
    struct range range; /* the lowest and highest position, if there is any */
};

struct plot {
    int64_t start_ns;
    int64_t column_ns;
    size_t columns; /* in use */
    struct cell cells[SERIES_COUNT][PLOT_COLUMNS];
};

/* Free it with g_free(). */
struct plot *plot_new(int64_t start_ns);
void plot_add(struct plot *plot, enum series series, int64_t time_ns, struct range range);

void cell_merge(struct cell *cell, struct cell other);

#endif
