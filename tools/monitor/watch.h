/* Successive looks at the host, from which come rates and findings. */
#ifndef MONITOR_WATCH_H
#define MONITOR_WATCH_H

#include "reader.h"

/* Starts zeroed. */
typedef struct watch {
    host_view *latest;
    host_view *baseline; /* what `lately` is measured from; none at first */
    host_view *next_baseline;
} watch;

/* Takes over a view from host_view_scan() as watch->latest, completes it, and sorts its sockets,
 * sources and receivers, worst first. A socket that was not seen before is measured from its
 * opening. */
void watch_advance(watch *self, host_view *view);
void watch_clear(watch *self);

/* Comparisons that put the worst first. */
int compare_sources(const source_view *a, const source_view *b);
int compare_receivers(const receiver_view *a, const receiver_view *b);

/* A count from `recent`, as a rate. */
double per_second(const socket_view *socket, uint64_t count);

/* The receiver's part of the repair requests that the socket got lately. */
double receiver_share_percent(const socket_view *socket, const receiver_view *receiver);

/* Adds to socket->findings what its counters have shown lately, worst first. */
void find_symptoms(socket_view *socket, int64_t now_us);

#endif
