/* Reading other users' sockets takes root, which a web server should not have. So a child process
 * keeps the privileges and does the reading, and all that it accepts is one byte. */
#ifndef PGMTOP_COLLECTOR_H
#define PGMTOP_COLLECTOR_H

#include <glib.h>

typedef enum document { DOCUMENT_JSON = 'j', DOCUMENT_METRICS = 'm' } document;

/* Forks, so call it before any thread starts. Returns the channel, whose closing ends the child.
 * The child looks at the host when asked, but at most once an interval. Exits on failure. */
int collector_start(gint64 interval_us);

/* Blocks for the answer. NULL if the child is gone. */
GBytes *collector_fetch(int channel, document wanted);

#endif
