#include "svg.h"

#include "output.h"

#include <inttypes.h>
#include <math.h>

enum {
    WIDTH = 1000,
    LEFT = 130,
    RIGHT = 970,
    TOP = 56,
    BOTTOM = 376,
    STRIP_HEIGHT = 26,
    STRIP_BARS = 210,
    AXIS_ROOM = 56,
    PANEL_HEIGHT = BOTTOM + SERIES_COUNT * STRIP_HEIGHT + AXIS_ROOM
};

/* Colours that stay apart for the colour-blind, and a shape each for where marks overlap. */
static const struct style {
    const char *name;
    const char *colour;
    const char *shape; /* a path from the mark's centre */
} styles[SERIES_COUNT] = {
    [SERIES_DATA] = { "ODATA", "#0072b2", "m-.5 0h1" },
    [SERIES_MISSING] = { "missing", "#d55e00", "m-3-3l6 6m0-6l-6 6" },
    [SERIES_NAK] = { "NAKed", "#e69f00", "m0-3l3 5h-6z" },
    [SERIES_REPAIR] = { "RDATA", "#009e73", "m-2-2h4v4h-4z" },
    [SERIES_PARITY] = { "parity", "#cc79a7", "m0-2l2 2l-2 2l-2-2z" },
};

struct panel {
    GString *svg;
    const struct plot *plot;
    struct cell totals[SERIES_COUNT];
    double from_s; /* the time axis */
    double to_s;
    double lowest; /* the axis of positions */
    double highest;
};

static double x_of(const struct panel *panel, double second)
{
    return LEFT + (RIGHT - LEFT) * (second - panel->from_s) / (panel->to_s - panel->from_s);
}

static double y_of(const struct panel *panel, double position)
{
    return BOTTOM - (BOTTOM - TOP) * (position - panel->lowest) / (panel->highest - panel->lowest);
}

/* 1, 2 or 5 times a power of ten, for about 8 ticks. */
static double tick_step(double span)
{
    const double rough = span / 8;
    const double power = pow(10, floor(log10(rough)));
    const double digit = rough / power;
    return power * (digit > 5 ? 10 : digit > 2 ? 5 : digit > 1 ? 2 : 1);
}

static void draw_axes(const struct panel *panel)
{
    const int strips_end = PANEL_HEIGHT - AXIS_ROOM + 4;
    double step = tick_step(panel->to_s - panel->from_s);
    const int decimals = (int)MAX(0, -floor(log10(step)));
    for (int64_t i = (int64_t)ceil(panel->from_s / step); (double)i * step <= panel->to_s; i++) {
        const double x = x_of(panel, (double)i * step);
        g_string_append_printf(panel->svg,
                               "<path class='grid' d='M%.1f %dV%d'/>"
                               "<text x='%.1f' y='%d' text-anchor='middle'>%.*f</text>\n",
                               x, TOP, strips_end, x, strips_end + 15, decimals, (double)i * step);
    }
    step = MAX(1, tick_step(panel->highest - panel->lowest));
    for (int64_t i = (int64_t)ceil(panel->lowest / step); (double)i * step <= panel->highest; i++) {
        const double y = y_of(panel, (double)i * step);
        g_string_append_printf(panel->svg,
                               "<path class='grid' d='M%d %.1fH%d'/>"
                               "<text x='%d' y='%.1f' text-anchor='end'>%" PRIu32 "</text>\n",
                               LEFT, y, RIGHT, LEFT - 8, y + 4, (uint32_t)(i * (int64_t)step));
    }
    g_string_append_printf(
        panel->svg,
        "<text x='%d' y='%d' text-anchor='middle'>seconds from the start of the capture</text>\n"
        "<text transform='translate(24 %d) rotate(-90)' text-anchor='middle'>sequence number"
        "</text>\n",
        (LEFT + RIGHT) / 2, strips_end + 34, (TOP + BOTTOM) / 2);
}

static void begin_marks(GString *svg, enum series series, const char *class)
{
    g_string_append_printf(svg, "<path class='%s %s' stroke='%s' stroke-width='%s' d='", class,
                           styles[series].name, styles[series].colour,
                           series == SERIES_DATA ? "2.5" : "1.2");
}

static void draw_marks(const struct panel *panel, enum series series)
{
    const struct plot *plot = panel->plot;
    const char *shape = styles[series].shape;
    begin_marks(panel->svg, series, "marks");
    for (size_t column = 0; column < plot->columns; column++) {
        const struct cell *cell = &plot->cells[series][column];
        if (cell->count == 0)
            continue;
        const double x = LEFT + (RIGHT - LEFT) * ((double)column + 0.5) / (double)plot->columns;
        const double low = y_of(panel, (double)cell->range.first);
        const double high = y_of(panel, (double)cell->range.last);
        g_string_append_printf(panel->svg, "M%.1f %.1f%s", x, low, shape);
        if (low - high < 1)
            continue;
        g_string_append_printf(panel->svg, "M%.1f %.1f%s", x, high, shape);
        if (series == SERIES_DATA || series == SERIES_MISSING)
            g_string_append_printf(panel->svg, "M%.1f %.1fV%.1f", x, low, high);
    }
    g_string_append(panel->svg, "'/>\n");
}

/* How many there were over time, which marks that lie on one line cannot show. Also the legend. */
static void draw_strip(const struct panel *panel, enum series series)
{
    const struct plot *plot = panel->plot;
    const size_t columns_per_bar = (plot->columns + STRIP_BARS - 1) / STRIP_BARS;
    const double bar_width = (RIGHT - LEFT) * (double)columns_per_bar / (double)plot->columns;
    const int base = BOTTOM + 4 + ((int)series + 1) * STRIP_HEIGHT;
    uint64_t bars[STRIP_BARS] = { 0 };
    uint64_t tallest = 1;
    for (size_t column = 0; column < plot->columns; column++) {
        uint64_t *bar = &bars[column / columns_per_bar];
        *bar += plot->cells[series][column].count;
        tallest = MAX(tallest, *bar);
    }

    begin_marks(panel->svg, series, "key");
    g_string_append_printf(panel->svg,
                           "M14 %d%s'/><text x='24' y='%d'>%s %" PRIu64 "</text>"
                           "<path class='grid' d='M%d %dH%d'/><path fill='%s' d='",
                           base - 8, styles[series].shape, base - 4, styles[series].name,
                           panel->totals[series].count, LEFT, base, RIGHT, styles[series].colour);
    for (size_t i = 0; i < STRIP_BARS; i++) {
        const double x = LEFT + (double)i * bar_width;
        const double height = 2 + (STRIP_HEIGHT - 8) * (double)bars[i] / (double)tallest;
        if (bars[i] > 0)
            g_string_append_printf(panel->svg, "M%.1f %dv-%.1fH%.1fV%dz", x, base, height,
                                   MIN(x + bar_width, RIGHT), base);
    }
    g_string_append(panel->svg, "'/>\n");
}

static void draw_panel(GString *svg, const struct source *source, int64_t origin_ns)
{
    const struct plot *plot = source->plot;
    struct panel panel = { .svg = svg, .plot = plot };
    struct cell all = { 0 };
    for (size_t series = 0; series < SERIES_COUNT; series++) {
        for (size_t column = 0; column < plot->columns; column++)
            cell_merge(&panel.totals[series], plot->cells[series][column]);
        cell_merge(&all, panel.totals[series]);
    }
    const double margin = MAX(0.5, (double)(all.range.last - all.range.first) / 50);
    panel.lowest = (double)all.range.first - margin;
    panel.highest = (double)all.range.last + margin;
    panel.from_s = (double)(plot->start_ns - origin_ns) / 1e9;
    panel.to_s = panel.from_s + (double)plot->column_ns * (double)plot->columns / 1e9;

    g_string_append_printf(svg,
                           "<text class='title' x='%d' y='26'>%s &#8594; %s</text>\n"
                           "<text x='%d' y='44'>TSI %s, port %u; %" PRIu64 " missing here, %" PRIu64
                           " never repaired</text>\n",
                           LEFT, address_label(&source->address).text,
                           address_label(&source->group).text, LEFT, tsi_label(&source->tsi).text,
                           source->port, source->gaps.missing, source->gaps.unrepaired);
    draw_axes(&panel);
    static const enum series back_to_front[] = { SERIES_PARITY, SERIES_NAK, SERIES_REPAIR,
                                                 SERIES_MISSING, SERIES_DATA };
    for (size_t i = 0; i < SERIES_COUNT; i++) {
        draw_marks(&panel, back_to_front[i]);
        draw_strip(&panel, back_to_front[i]);
    }
}

char *svg_draw(const struct sources *sources, int64_t origin_ns)
{
    g_autoptr(GString) panels = g_string_new(NULL);
    int height = 0;
    unsigned left_out = 0;
    for (guint i = 0; i < sources->all->len; i++) {
        const struct source *source = g_ptr_array_index(sources->all, i);
        if (!source->plot) {
            left_out += source->packets[PGM_ODATA] > 0;
            continue;
        }
        g_string_append_printf(panels, "<g transform='translate(0 %d)'>\n", height);
        draw_panel(panels, source, origin_ns);
        g_string_append(panels, "</g>\n");
        height += PANEL_HEIGHT;
    }
    if (height == 0 || left_out > 0) {
        g_string_append_printf(panels, "<text class='title' x='%d' y='%d'>", LEFT, height + 26);
        if (left_out > 0)
            g_string_append_printf(panels, "%u more sources: choose with --source", left_out);
        g_string_append(panels, left_out > 0 ? "</text>\n" : "No PGM data was seen</text>\n");
        height += TOP;
    }
    return g_strdup_printf(
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'>\n"
        "<title>PGM sequence numbers against time</title>\n"
        "<style>text{font:12px sans-serif;fill:#333}.title{font-size:15px;font-weight:bold}"
        ".grid{stroke:#e2e2e2}.marks,.key{fill:none;stroke-linecap:round}</style>\n"
        "<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n",
        WIDTH, height, WIDTH, height, panels->str);
}
