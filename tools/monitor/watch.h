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
 * opening. One that is no longer there stays in `ended` for HISTORY_SECONDS. */
void watch_advance(watch *self, host_view *view);
void watch_clear(watch *self);

/* Comparisons that put the worst first. */
int compare_sources(const source_view *a, const source_view *b);
int compare_receivers(const receiver_view *a, const receiver_view *b);

/* A count from `recent`, as a rate. */
double per_second(const socket_view *socket, uint64_t count);

/* The receiver's part of the repair requests that the socket got lately. */
double receiver_share_percent(const socket_view *socket, const receiver_view *receiver);

/* What a source waits for most, by counters such as `recent` that span `seconds`. */
typedef enum brake { BRAKE_RATE, BRAKE_FLOW, BRAKE_CONGESTION } brake;
typedef struct braking {
    brake by;
    double percent; /* of the time, for all three together */
} braking;
braking source_braking(const struct pgm_socket_stats *gained, double seconds);

/* Why a source under congestion control goes no faster, as a word and as a sentence. */
typedef struct congestion_reason {
    const char *word;
    const char *sentence;
} congestion_reason;
congestion_reason source_congestion_reason(const struct pgm_socket_stats *gained, double seconds);

/* The receiver that it follows, or NULL. */
const receiver_view *source_followed(const socket_view *socket);

/* Whether a socket that receives has yet to hear any source but its own. */
bool has_heard_nothing(const socket_view *socket);

/* Sets the fix for a socket buffer that overflows: an option, net.core.rmem_max (now `limit`) or
 * both, by which of them keeps it small. */
void advise_larger_buffer(finding *found, uint64_t size, uint64_t wanted, uint64_t limit);

/* Adds to socket->findings what its counters have shown lately, worst first. */
void find_symptoms(socket_view *socket, const host_view *host);

#endif
