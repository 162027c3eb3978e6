#include "plot.h"

struct plot *plot_new(int64_t start_ns)
{
    struct plot *plot = g_new0(struct plot, 1);
    plot->start_ns = start_ns;
    plot->column_ns = 1000;
    return plot;
}

void cell_merge(struct cell *cell, struct cell other)
{
    if (cell->count == 0) {
        *cell = other;
    } else if (other.count > 0) {
        cell->count += other.count;
        cell->range.first = MIN(cell->range.first, other.range.first);
        cell->range.last = MAX(cell->range.last, other.range.last);
    }
}

static void widen_columns(struct plot *plot)
{
    for (size_t series = 0; series < SERIES_COUNT; series++) {
        struct cell *cells = plot->cells[series];
        for (size_t column = 1; column < PLOT_COLUMNS; column++) {
            cell_merge(&cells[column / 2], cells[column]);
            cells[column].count = 0;
        }
    }
    plot->column_ns *= 2;
    plot->columns = (plot->columns + 1) / 2;
}

void plot_add(struct plot *plot, enum series series, int64_t time_ns, struct range range)
{
    const int64_t since_ns = MAX(time_ns - plot->start_ns, 0);
    while (since_ns / plot->column_ns >= PLOT_COLUMNS)
        widen_columns(plot);
    const size_t column = (size_t)(since_ns / plot->column_ns);
    plot->columns = MAX(plot->columns, column + 1);
    cell_merge(&plot->cells[series][column],
               (struct cell){ (uint64_t)(range.last - range.first + 1), range });
}
