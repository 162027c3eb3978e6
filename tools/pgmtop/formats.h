/* A look at the host, for programs. docs/monitoring.md describes both formats. */
#ifndef PGMTOP_FORMATS_H
#define PGMTOP_FORMATS_H

#include "watch.h"

/* One line, with its newline. */
GString *format_json(const host_view *host);

/* Prometheus's text format. */
GString *format_metrics(const host_view *host);

#endif
