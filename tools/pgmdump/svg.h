/* Draws a panel for each source that has a plot. */
#ifndef PGMDUMP_SVG_H
#define PGMDUMP_SVG_H

#include "sources.h"

/* Times are shown from `origin_ns`. Free the result with g_free(). */
char *svg_draw(const struct sources *sources, int64_t origin_ns);

#endif
