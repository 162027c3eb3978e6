/* The last five minutes of a socket, or of a host, in a few figures. */
#ifndef MONITOR_HISTORY_H
#define MONITOR_HISTORY_H

#include <glib.h>
#include <stdint.h>

enum { HISTORY_SECONDS = 300, HISTORY_SLOTS = 150 };

/* Each is a rate a second, but for the backlog, which is the highest that was seen. */
typedef enum trend {
    TREND_SENT,     /* bytes */
    TREND_RECEIVED, /* bytes */
    TREND_REPAIRS,
    TREND_LOST,
    TREND_BACKLOG,
    TREND_COUNT
} trend;

/* Free it with g_free(). */
typedef struct history history;

history *history_new(void);

/* The figures held from one time of the monotonic clock to a later one. */
void history_add(history *self, int64_t from_us, int64_t to_us, const double figures[TREND_COUNT]);

/* Fills `count` equal steps, which must divide HISTORY_SLOTS. The last is the one that is under
 * way. A step in which nobody was looking is NAN. Returns the highest, or 0. */
double history_read(const history *self, trend which, double *steps, int count);

#endif
