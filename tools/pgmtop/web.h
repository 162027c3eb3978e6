/* The read-only web server: the page, /stats.json and /metrics. */
#ifndef PGMTOP_WEB_H
#define PGMTOP_WEB_H

#include <glib.h>

/* Serves on "PORT" (loopback) or "ADDRESS:PORT" until asked to stop. Returns the exit status. */
int web_serve(const char *where, gint64 interval_us);

#endif
